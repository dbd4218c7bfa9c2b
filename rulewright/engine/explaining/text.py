"""A result in words: the rules that were tried, the record's values against their tests, and each score's lines."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from math import inf
from typing import Any

from rulewright.engine.deciding.record.answers import worked_out
from rulewright.engine.deciding.record.compile import compile_probe
from rulewright.engine.deciding.record.decided import PROBLEM_SEPARATOR, Decided
from rulewright.engine.lowering.lower import Sum, lower_tests
from rulewright.grammar import model as m
from rulewright.grammar.text.printer import identifier, literal, show
from rulewright.grammar.walk import Leaf, names, walk

MOST_SHOWN = 8  # of the rules passed over in one block, of the candidates, and of a score's trees
MOST_VALUES = 12
WIDEST = 64  # Values line up in a column after tests up to this long.

Row = tuple[str, str]  # a test, and the values that it read


def explain(result: Decided, decisions: list[str]) -> str:
    """These decisions, and then the scores, `let`s and decisions that they read."""
    rulebook = result._row[0].rulebook
    read = [name for name in reversed(rulebook.needs(decisions)) if name in rulebook.reads]
    writer = Writer(result)
    parts = []
    for name in dict.fromkeys([*decisions, *read]):
        if name in rulebook.decisions:
            parts.append(writer.decision(rulebook.decisions[name]))
        elif causes := result._causes(name):
            parts += [f"{identifier(name)} has no value: {PROBLEM_SEPARATOR.join(causes)}"] * (name in decisions)
        elif name in rulebook.lets:
            parts.append(writer.let(rulebook.lets[name]))
        elif name in rulebook.scores and result._value(name) is not None:
            parts.append(writer.score(rulebook.scores[name]))
    return "\n\n".join(parts)


@dataclass
class Writer:
    result: Decided

    def decision(self, decision: m.Decision) -> str:
        name, leaf = identifier(decision.name), self.result._leaf(decision.name)
        if causes := self.result._causes(decision.name):
            return f"{name} has no value: {PROBLEM_SEPARATOR.join(causes)}"
        if decision.policy == "collect":
            return _table(f"{name} = {self._value(decision.name)}", self._every_rule(decision.rules, "  "))
        if leaf is None:
            return _table(f"{name} has no value: no rule matches", self._tried(decision.rules, (), "  "))
        measures = [("confidence", self.result._confidence(decision.name)), ("support", leaf.support)]
        stated = ", ".join(f"{word} {_shown(value, 3)}" for word, value in measures if value is not None)
        rule = identifier(leaf.name) if leaf.rule.name else leaf.name
        outcome = self._value(decision.name) if isinstance(leaf.outcome, m.Node) else literal(leaf.outcome)
        head = f"{name} = {outcome}, by rule {rule}" + (stated and f" ({stated})")
        if decision.policy == "unique":
            rules = self._every_rule(decision.rules, "  ")
        elif decision.policy == "first":
            rules = self._tried(decision.rules, leaf.path, "  ")
        else:
            rules = self._candidates(decision)
        return _table(head, chain(rules, self._workings(leaf.rule, "  "), self._chances(decision)))

    def let(self, let: m.Let) -> str:
        name = f"{identifier(let.name)} {self._is(let.name)}"
        return _table(name, iter([(f"  {show(let.value)}", self._values(let.value))]))

    def _workings(self, rule: m.Rule, indent: str) -> Iterator[Row]:
        """How a rule's outcome was worked out, if it reads anything."""
        if isinstance(rule.then, m.Computed) and names(rule.then):
            yield f"{indent}then {show(rule.then)}", self._values(rule.then)

    def _every_rule(self, block: m.Rules, indent: str) -> Iterator[Row]:
        """Each rule of a block in which all are tried. In a long one, those that fail are only counted."""
        matched = {id(path[0]) for path in self._paths(block)}
        failed = len(block) - len(matched)
        for rule in block:
            if id(rule) in matched:
                yield self._rule(rule, indent, "yes")
                if isinstance(rule.then, m.Block):
                    yield from self._every_rule(rule.then.rules, indent + "  ")
            elif rule.when and failed <= MOST_SHOWN:
                falls_through = isinstance(rule.then, m.Block) and self._truths((rule,))[0]
                yield self._rule(rule, indent, "yes" if falls_through else "no")
                if falls_through and isinstance(rule.then, m.Block):
                    yield from self._every_rule(rule.then.rules, indent + "  ")
        if failed > MOST_SHOWN:
            yield f"{indent}no   {failed:,} other rules", ""

    def _chances(self, decision: m.Decision) -> Iterator[tuple[str, str]]:
        """Each `chance` line, and what it comes to."""
        chances = self.result._stated_chances(decision.name) if decision.chances else None
        for line in decision.chances:
            if chances:
                yield "  " + show(line).removesuffix("."), _shown(sum(chances[each] for each in line.classes), 3)

    def score(self, score: m.Score) -> str:
        step: Sum = self.result._row[0].plan.steps[score.name]
        total = self.result._value(score.name)
        reads = [tuple(names(line)) for line in score.lines if isinstance(line.points, m.Block)]
        # A scorecard has one table of bins for each attribute. Those are what a reader came for, however many.
        is_card = len(set(reads)) == len(reads) and all(len(each) == 1 for each in reads)
        trees = 0 if is_card else len(reads)
        shown = [i for i, line in enumerate(score.lines) if trees <= MOST_SHOWN or not isinstance(line.points, m.Block)]
        points = self._probe([], [step.lines[i] for i in shown], ("points", score.name))
        amounts = [_shown(each, 6) if each <= 0 else "+" + _shown(each, 6) for each in points]
        lines = [self._line(score.lines[i]) for i in shown]
        if trees > MOST_SHOWN:
            amounts.append(f"{total - sum(points):+.6g}")
            lines.append((f"{trees:,} trees", ""))
        width = max(map(len, amounts), default=0)
        rows = ((f"  {amount:>{width}}  {text}", values) for amount, (text, values) in zip(amounts, lines))
        return _table(f"{identifier(score.name)} = {self._value(score.name)}", rows)

    def _line(self, line: m.Line) -> Row:
        if not isinstance(line.points, m.Block):
            return show(m.Line(line.points, line.when)).removesuffix("."), self._values(line)
        tests = [rule.when for rule in next(self._paths(line.points.rules), ()) if rule.when]
        text = " and ".join(show(m.And((test,))) for test in tests)
        return "tree" + (text and f": {text}"), self._values(*tests or [x.when for x in line.points.rules if x.when])

    def _tried(self, block: m.Rules, path: tuple[m.Rule, ...], indent: str) -> Iterator[Row]:
        """The rules of a block up to the one on the path, and so on inwards."""
        passed = block[: next(i for i, rule in enumerate(block) if rule is path[0])] if path else block
        if len(passed) > MOST_SHOWN:
            yield f"{indent}no   {len(passed) - MOST_SHOWN + 1:,} earlier rules", ""
            passed = passed[1 - MOST_SHOWN :]
        for rule, holds in zip(passed, self._truths(passed)):
            yield self._rule(rule, indent, "yes" if holds else "no")
            if holds and isinstance(rule.then, m.Block):  # It fell through.
                yield from self._tried(rule.then.rules, (), indent + "  ")
        if path:
            yield self._rule(path[0], indent, "yes")
            if isinstance(path[0].then, m.Block):
                yield from self._tried(path[0].then.rules, path[1:], indent + "  ")

    def _candidates(self, decision: m.Decision) -> Iterator[Row]:
        """Every rule that matches, the one that fired first, and under `vote` each outcome's total."""
        fired = self.result._leaf(decision.name)
        known = {tuple(map(id, leaf.path)): leaf for leaf in self.result._row[0].leaves(decision.name)}
        found = [known[tuple(map(id, path))] for path in self._paths(decision.rules)]
        for leaf in sorted(found, key=lambda leaf: (leaf is not fired, -leaf.confidence))[:MOST_SHOWN]:
            *above, (text, values) = (self._rule(rule, "  " * i, "yes") for i, rule in enumerate(leaf.path, 1))
            yield from above
            yield f"{text} then {written(leaf)} confidence {_shown(leaf.confidence, 3)}", values
        if len(found) > MOST_SHOWN:
            yield f"  yes  {len(found) - MOST_SHOWN:,} more", ""
        if decision.policy == "vote":
            totals: dict[m.Value, float] = {}
            for leaf in found:
                totals[leaf.outcome] = totals.get(leaf.outcome, 0.0) + leaf.confidence
            yield "  votes: " + ", ".join(f"{literal(x)} {_shown(total, 6)}" for x, total in totals.items()), ""

    def _paths(self, block: m.Rules) -> Iterator[tuple[m.Rule, ...]]:
        """The path to each candidate, in order."""
        matched = False
        for rule, holds in zip(block, self._truths(block)):
            if holds and not (matched and rule.when is None):
                for rest in self._paths(rule.then.rules) if isinstance(rule.then, m.Block) else [()]:
                    matched = True
                    yield (rule, *rest)

    def _rule(self, rule: m.Rule, indent: str, verdict: str) -> Row:
        label = f"{identifier(rule.name)}: " if rule.name else ""
        return f"{indent}{verdict:5}{label}{show(rule.when) if rule.when else 'otherwise'}", self._values(rule.when)

    def _truths(self, rules: m.Rules) -> list[bool]:
        return self._probe([rule.when or m.And(()) for rule in rules], [], tuple(id(rule.when) for rule in rules))

    def _probe(self, tests: list[m.Condition], lines: list[m.Line], key: object = None) -> list[Any]:
        """Each test's truth and each line's points. With a key, the code for that is compiled once."""
        layout = self.result._row[0]
        cache = {} if key is None else layout.cache
        if (Writer, key) not in cache:  # The tests are kept too, so that no other object takes their ids.
            cache[Writer, key] = (
                compile_probe(*lower_tests(layout.plan, tests, layout.snapshot.extension), lines),
                tests,
            )
        return cache[Writer, key][0](self.result)

    def _values(self, *nodes: m.Node | None) -> str:
        read = [f"{identifier(name)} {self._is(name)}" for name in names(*nodes)]
        if len(read) > MOST_VALUES:
            read[MOST_VALUES:] = [f"and {len(read) - MOST_VALUES} more"]
        # A reader should not have to do a test's arithmetic.
        tests = (node for node in walk(*nodes) if isinstance(node, m.Compare))
        sides = [side for test in tests for side in (test.left, test.right) if isinstance(side, m.Arith | m.Call)]
        for side in sides:
            if names(side) and (value := self._worked_out(side)) is not None and not isinstance(value, bool):
                text, vague = show(side), "the sum" if isinstance(side, m.Arith) else f"{side.function}(...)"
                read.append(f"so {text if len(text) <= 40 else vague} = {_shown(value, 15)}")
        return ", ".join(read)

    def _is(self, name: str) -> str:
        value = self.result._value(name)
        if value is None:
            return "is missing"
        attribute = self.result._row[0].plan.inputs.get(name)
        words = attribute and attribute.codes and dict(attribute.codes).get(value)
        return f"= {self._value(name)}" + (f" ({literal(words)})" if words else "")

    def _worked_out(self, node: m.Expr) -> Any:
        """What an expression comes to, without binary dust."""
        return worked_out(self.result, node)

    def _value(self, name: str) -> str:
        # In full: an input of 0.30000000000000004 fails `<= 0.3`, and rounding it would hide why.
        is_score = name in self.result._row[0].rulebook.scores
        return _shown(self._worked_out(m.Name(name)) if is_score else self.result._value(name), 17)


def written(leaf: Leaf) -> str:
    """A rule's outcome as the rule states it."""
    return show(leaf.outcome) if isinstance(leaf.outcome, m.Node) else literal(leaf.outcome)


def _shown(value: Any, digits: int) -> str:
    if value is None:
        return "missing"
    if isinstance(value, list):
        return f"[{', '.join(_shown(item, digits) for item in value)}]"
    if isinstance(value, dict):
        return f"({', '.join(f'{identifier(part)}: {_shown(each, digits)}' for part, each in value.items())})"
    if value in (inf, -inf):
        return "infinity" if value > 0 else "-infinity"
    return show(m.Const(float(f"{value:.{digits}g}") if isinstance(value, float) else value))


def _table(head: str, rows: Iterator[Row]) -> str:
    listed = list(rows)
    width = max((len(text) for text, values in listed if values and len(text) <= WIDEST), default=0)
    return "\n".join([head, *(f"{text:{width}}  [{values}]" if values else text for text, values in listed)])
