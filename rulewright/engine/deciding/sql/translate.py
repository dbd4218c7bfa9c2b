"""The back end for SQL: a plan as one expression over columns that are named as the attributes."""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, assert_never

from rulewright.engine.deciding.record.compile import missing
from rulewright.engine.deciding.sql.dialects import DIALECTS, Dialect
from rulewright.engine.lowering.lower import Choice, LoweredRules, Sum
from rulewright.engine.snapshot import Snapshot
from rulewright.errors import DataError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.text.printer import identifier
from rulewright.grammar.walk import walk
from rulewright.records.cells import BOOLEANS, LARGEST_INTEGER
from rulewright.records.notation import GAPS, fold

PARTS = ("value", "rule", "confidence", "problem")
MAX_FACTS = 10_000
# Engines limit how deep an expression may be, so longer sums are carried over and deeper blocks written flat.
LONGEST_SUM, DEEPEST_CASE = 150, 6


def to_sql(snapshot: Snapshot, decision: str | None = None, dialect: str = "duckdb", *, part: str = "value") -> str:
    """One expression that gives a decision's value, rule or confidence, or the record's problem; else NULL."""
    dialect = {"postgres": "postgresql"}.get(str(dialect).lower(), str(dialect).lower())
    for what, word, known in (("dialect", dialect, DIALECTS), ("part", part, PARTS)):
        if word not in known:
            raise DataError(f'There is no {what} "{word}".{did_you_mean(word, known)} They are {", ".join(known)}.')
    name = snapshot.rulebook.decision(decision).name
    sql = Translation(snapshot.lowered([name]), DIALECTS[dialect])
    body = sql.problem() if part == "problem" else sql.result(name, part)
    for alias, values in reversed(sql.levels()):
        body = sql.dialect.let(alias, values, body)
    return body


class Translation:
    """A plan in SQL. Each value that is read again is named once, in a level after those that it reads."""

    def __init__(
        self, plan: LoweredRules, dialect: Dialect, columns: Mapping[str, str] | None = None, alias: str = "step"
    ) -> None:
        self.plan, self.dialect, self._alias = plan, dialect, alias
        self._levels: list[dict[str, str]] = []
        self._named: dict[object, tuple[int, str]] = {}
        self._gaps: dict[str, str] = {}
        self._deepest = -1  # The last level that the expression being written reads.
        folded = Counter(name.lower() for name in plan.inputs if dialect.folds_names)
        for name in plan.inputs:
            if folded[name.lower()] > 1:
                raise dialect.refuse(f"{identifier(name)} and another attribute differ only in letter case")
        for name, attribute in plan.inputs.items():
            column = dialect.column((columns or {}).get(name, name))
            value, gap = self._read(attribute, column)
            self._bind(name, value)
            if gap:
                self._gaps[name] = _case([(f"{value} IS NULL", gap)], "FALSE")

    def levels(self) -> list[tuple[str, dict[str, str]]]:
        return [(f"{self._alias}{index}", values) for index, values in enumerate(self._levels)]

    def result(self, decision: str, part: str) -> str:
        step = self._prepare(decision)
        assert isinstance(step, Choice)
        given = [{"value": leaf.outcome, "rule": leaf.name}.get(part, leaf.confidence) for leaf in step.leaves]
        if part == "confidence":
            spelt = [f"NULLIF({self._value(0)}, {self._value(0)})" if v is None else self._value(v) for v in given]
        else:
            spelt = [self.dialect.literal(value) for value in given if value is not None]
        chosen = self._choice(step, spelt.__getitem__, part)
        return _case([(_join("AND", [self._valid(name) for name in step.needs]), chosen)])

    def problem(self) -> str:
        """The first fault of a record."""
        faults = []
        for name, attribute in self.plan.inputs.items():
            if not attribute.optional:
                faults.append((self._gap(name), self.dialect.literal(missing(attribute))))
            faults.append((_fails(self._valid(name)), self.dialect.literal(f"`{name}` has a value that is not valid")))
        return _case(faults) if faults else self.dialect.as_text("NULL")

    # Inputs

    def _read(self, attribute: m.Attribute, column: str) -> tuple[str, str | None]:
        """A column's value, which is NULL for a gap or nonsense, and a test that tells a gap from nonsense."""
        d = self.dialect
        text = d.as_text(column)
        trimmed = d.trim(text)
        if attribute.type == "text":
            values: Any = attribute.values
            shared = Counter(map(fold, values))
            spellings = {s: v for v in values if shared[fold(v)] == 1 for s in (v.lower(), fold(v), fold(v) + ".")}
            near = [(d.text(spelling), d.literal(value)) for spelling, value in spellings.items()]
            other = f"NULLIF({trimmed}, '')"
            other = _case(near, other, subject=f"LOWER({trimmed})") if near else other
            return _case([(self._among(text, values), text)], other) if values else other, None
        gap = f"COALESCE({self._among(f'LOWER({trimmed})', sorted({'', *GAPS}))}, TRUE)"
        if attribute.type == "boolean":
            words = [(d.text(word), d.literal(truth)) for word, truth in BOOLEANS.items()]
            return _case(words, subject=f"LOWER({trimmed})"), gap
        return (d.as_date if attribute.type == "date" else d.as_number)(column), gap

    def _gap(self, name: str) -> str:
        if name not in self._gaps:
            return f"{self._name(name)} IS NULL"
        if (name, "gap") not in self._named:
            self._deepest = -1
            self._bind((name, "gap"), self._gaps[name])
        return self._name((name, "gap"))

    def _valid(self, name: str) -> str:
        a, value = self.plan.inputs[name], self._name(name)
        tests = [f"{value} {op} {self._value(end)}" for op, end in ((">=", a.low), ("<=", a.high)) if end is not None]
        if a.values and not a.open:
            tests.append(self._among(value, a.values))
        elif a.type == "integer":
            tests += [f"ABS({value}) <= {LARGEST_INTEGER}", f"{value} = ROUND({value})"]
        elif a.type == "number":
            tests.append(f"ABS({value}) <= {self._value(sys.float_info.max)}")
        present = _join("AND", tests or [f"{value} IS NOT NULL"])
        return f"({present} OR {self._gap(name)})" if a.optional else present

    # Steps

    def _bind(self, key: object, value: str) -> None:
        level = self._deepest + 1
        self._levels += [{} for _ in range(level + 1 - len(self._levels))]
        field = re.sub("[^a-z0-9]+", "_", f"v{len(self._named)} {key if isinstance(key, str) else ''}".lower())[
            :40
        ].rstrip("_")
        self._levels[level][field] = value
        self._named[key] = level, f"{self._alias}{level}.{field}"

    def _name(self, key: object) -> str:
        level, reference = self._named[key]
        self._deepest = max(self._deepest, level)
        return reference

    def _prepare(self, wanted: str) -> Sum | Choice:
        """Name every step before this one."""
        for name, step in self.plan.steps.items():
            self._deepest = -1
            if name == wanted:
                break
            if name in self._named:
                continue
            if isinstance(step, Sum):
                total = self._sum(name, [self._line(line) for line in step.lines])
                self._bind(name, self.dialect.not_nan(total))
            elif isinstance(step, Choice):
                values = [self._value(leaf.outcome) for leaf in step.leaves]
                self._bind(name, self._choice(step, values.__getitem__, "read"))
            else:
                assert_never(step)
        return self.plan.steps[wanted]

    def _sum(self, key: object, terms: Sequence[str]) -> str:
        total = self._value(0)
        if len(terms) > self.dialect.most_terms:
            for index, term in enumerate(terms):
                self._bind((key, "term", index), term)
            terms = [self._name((key, "term", index)) for index in range(len(terms))]
        for start in range(0, len(terms), LONGEST_SUM):
            if start:
                self._bind((key, start), total)
                total = self._name((key, start))
            total = "(" + "\n    + ".join((total, *terms[start : start + LONGEST_SUM])) + ")"
        return total

    def _line(self, line: m.Line) -> str:
        zero = self._value(0)
        if isinstance(line.points, m.Const):
            points = self._value(line.points.value)
        elif isinstance(line.points, m.Block):
            points = f"COALESCE({self._first(line.points.rules, self._value)}, {zero})"
        else:
            points = f"COALESCE({self._expr(line.points)}, {zero})"
        return _case([(self._test(line.when), points)], zero) if line.when else points

    def _first(self, block: m.Rules, end: Callable[[Any], str], depth: int = 1) -> str:
        def branches(rules: m.Rules, above: list[str]) -> Iterator[tuple[str, str]]:
            for rule in rules:
                tests = [*above, self._test(rule.when)] if rule.when else above
                if not isinstance(rule.then, m.Block):
                    yield _join("AND", tests), end(rule.then)
                elif rule.when and depth < DEEPEST_CASE and _always_ends(rule.then.rules):
                    yield _join("AND", tests), self._first(rule.then.rules, end, depth + 1)
                else:
                    yield from branches(rule.then.rules, tests)

        return _case(list(branches(block, [])))

    def _choice(self, step: Choice, end: Callable[[int], str], purpose: str) -> str:
        if step.policy == "first":
            return self._first(step.rules, end)
        holds = self._candidates(step)
        confidence = [leaf.confidence or 0.0 for leaf in step.leaves]

        def best(among: Sequence[int]) -> str:
            return _case([(holds[index], end(index)) for index in sorted(among, key=lambda index: -confidence[index])])

        if step.policy == "best":
            return best(list(holds))
        parties: dict[m.Value, list[int]] = {}
        for index, leaf in enumerate(step.leaves):
            parties.setdefault(leaf.outcome, []).append(index)
        keys, start = [(step.name, purpose, number) for number in range(len(parties))], self._deepest
        for key, members in zip(keys, parties.values()):
            self._deepest = start
            votes = [_case([(holds[index], self._value(confidence[index]))], self._value(0)) for index in members]
            self._bind((*key, "votes"), self._sum(key, votes))
            self._bind((*key, "first"), _case([(holds[index], str(index)) for index in members]))
        tally = [(self._name((*key, "votes")), self._name((*key, "first"))) for key in keys]
        winners = []
        for (votes_for, first), members in zip(tally, parties.values()):
            beats = [
                f"({f} IS NULL OR {votes_for} > {v} OR {votes_for} = {v} AND {first} < {f})"
                for v, f in tally
                if f != first
            ]
            winners.append((_join("AND", [f"{first} IS NOT NULL", *beats]), best(members)))
        return _case(winners)

    def _candidates(self, step: Choice) -> dict[int, str]:
        """The test under which each leaf is a candidate. Each rule's own test is named, as it is read many times."""
        rules = [node for node in walk(*step.rules) if isinstance(node, m.Rule)]
        tests = {(step.name, id(rule)): self._test(rule.when) for rule in rules if rule.when}
        for key, test in tests.items():
            if key not in self._named:
                self._bind(key, test)

        def gives(rule: m.Rule) -> str:
            """Whether the rule would give a candidate, if the earlier ones of its block gave none."""
            inner = [_join("OR", list(map(gives, rule.then.rules)))] if isinstance(rule.then, m.Block) else []
            return _join("AND", [self._name((step.name, id(rule))), *inner] if rule.when else inner)

        def visit(block: m.Rules, above: list[str]) -> Iterator[tuple[Any, str]]:
            for index, rule in enumerate(block):
                own = (
                    self._name((step.name, id(rule)))
                    if rule.when
                    else _fails(_join("OR", [*map(gives, block[:index])]))
                )
                if isinstance(rule.then, m.Block):
                    yield from visit(rule.then.rules, [*above, own])
                else:
                    yield rule.then, _join("AND", [*above, own])

        return dict(visit(step.rules, []))

    # Conditions. NULL serves as false everywhere but under a negation.

    def _test(self, node: m.Condition) -> str:
        match node:
            case m.Compare(left, op, right):
                return f"{self._expr(left)} {'<>' if op == '!=' else op} {self._expr(right)}"
            case m.In(subject, values):
                return self._among(self._expr(subject), values)
            case m.Missing(subject):
                return f"{self._expr(subject)} IS NULL"
            case m.Not(part):
                return _fails(self._test(part))
            case m.And(parts) | m.Or(parts):
                return _join("AND" if isinstance(node, m.And) else "OR", [self._test(part) for part in parts])
            case m.AtLeast(least, parts):
                return f"{_join('+', [_case([(self._test(part), '1')], '0') for part in parts])} >= {least}"
            case m.Atom():
                return self._among_facts(node)
            case _:
                assert_never(node)

    def _among_facts(self, node: m.Atom) -> str:
        facts = sorted(self.plan.facts[node.relation])
        if len(facts) > MAX_FACTS:
            relation = identifier(node.relation.rpartition("#")[0])
            raise self.dialect.refuse(f"{relation} has more than {MAX_FACTS:,} facts. Join it in as a column")
        args = [self._expr(arg) for arg in node.args]
        if len(args) == 1:
            return self._among(args[0], [fact[0] for fact in facts])
        return _join("OR", [_join("AND", [f"{a} = {self._value(v)}" for a, v in zip(args, fact)]) for fact in facts])

    def _among(self, subject: str, values: Sequence[m.Value]) -> str:
        return f"{subject} IN ({', '.join(map(self._value, values))})"

    def _expr(self, node: m.Expr) -> str:
        match node:
            case m.Name(name):
                return self._name(name)
            case m.Const(value):
                return self._value(value)
            case m.Arith(operands, ops):
                first, *rest = operands
                terms = (
                    f" / NULLIF({x}, 0)" if op == "/" else f" {op} {x}" for op, x in zip(ops, map(self._expr, rest))
                )
                total = f"({self._expr(first)}{''.join(terms)})"
                # One operation on two finite numbers cannot give NaN.
                finite = len(rest) == 1 and all(
                    isinstance(x, m.Const) or (isinstance(x, m.Name) and x.name in self.plan.inputs)
                    for x in node.operands
                )
                return total if finite else self.dialect.not_nan(total)
            case m.Var() | m.Aggregate():
                raise self.dialect.refuse("a variable or an aggregate in a decision")
            case _:
                assert_never(node)

    def _value(self, value: m.Value) -> str:
        """A value as rules compute with it: every number is a double."""
        return self.dialect.literal(float(value) if type(value) is int else value)


def _always_ends(block: m.Rules) -> bool:
    return any(
        not rule.when and (not isinstance(rule.then, m.Block) or _always_ends(rule.then.rules)) for rule in block
    )


def _fails(test: str) -> str:
    return f"(({test}) IS NOT TRUE)"


def _join(word: str, parts: Sequence[str]) -> str:
    if len(parts) > 50:
        return _join(word, list(map(partial(_join, word), (parts[at : at + 50] for at in range(0, len(parts), 50)))))
    return f"({f' {word} '.join(parts)})" if len(parts) > 1 else parts[0] if parts else str(word == "AND").upper()


def _case(branches: Sequence[tuple[str, str]], otherwise: str | None = None, subject: str | None = None) -> str:
    parts = []
    for when, then in branches:
        if when == "TRUE" and not subject:
            otherwise = then
            break
        parts.append(f"WHEN {when} THEN {then}")
    if not parts:
        return otherwise or "NULL"
    gap = "\n    " if len(parts) > 2 and not subject else " "
    return gap.join([f"CASE {subject or ''}".strip(), *parts, *[f"ELSE {otherwise}"] * bool(otherwise)]) + " END"
