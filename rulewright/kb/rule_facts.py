"""Rules as facts: the built-in relations, and their rows for a rulebook.

Each test is stored once, with the rule that states it, so the facts grow with the rules and not with their depth.
"""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date, datetime
from itertools import count
from typing import Any, assert_never

from rulewright.grammar import model as m
from rulewright.grammar.operators import MIRRORED
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.printer import show
from rulewright.grammar.walk import leaves, names, output_names
from rulewright.kb.sqlite.tables import mixed


def _relation(name: str, /, **columns: Any) -> m.Relation:
    """A relation from types, in which a trailing `?` stands for optional."""
    typed = (
        mixed(column) if kind == "any" else m.Attribute(column, kind.rstrip("?"), optional=kind.endswith("?"))
        for column, kind in columns.items()
    )
    return m.Relation(name, tuple(typed))


_MEASURES = {"support": "integer?", "confidence": "number?"}
_GAINS = {"uplift": "number?", "shift": "number?"}
BUILT_IN = {
    each.name: each
    for each in (
        _relation("rule", name="text", decision="text", outcome="any", **_MEASURES),
        _relation("mentions", rule="text", attribute="text"),
        _relation("rule_place", rule="text", owner="text", parent="text?", position="integer", condition="text?"),
        _relation("rule_test", rule="text", owner="text", test="text", attribute="text?", operator="text", value="any"),
        _relation("rule_output", rule="text", output="text", value="any", expression="text?"),
        _relation("rule_let", name="text", expression="text"),
        _relation("rule_reads", name="text", reads="text"),
        _relation("rule_seen", rule="text", outcome="any", rows="integer"),
        _relation("rule_points", rule="text", score="text", attribute="text?", points="number?"),
        _relation("rule_attribute", attribute="text", type="text", flexible="boolean", cost="number?", per="number?"),
        _relation("rule_reading", attribute="text", setting="text", value="any", words="text?"),
        _relation("rule_decision", decision="text", policy="text", method="text?"),
        _relation("action_rule", rule="text", target="text", old="any", new="any", **_MEASURES, **_GAINS),
        _relation("action_expected", rule="text", shift="number"),
        _relation("action_change", rule="text", attribute="text", old="any", new="any"),
        _relation("network_link", decision="text", source="text", target="text", weight="number"),
    )
}
DESCRIBED = (m.Attribute, m.Score, m.Let, m.Decision, m.Action)


def rule_facts(rulebook: Rulebook) -> dict[str, list[tuple[Any, ...]]]:
    """The facts of each built-in relation."""
    facts = _Facts(rulebook)
    methods = {origin.decision: origin.method for origin in rulebook.origins}
    for a in rulebook.attributes.values():
        facts.attribute(a)
    for score in rulebook.scores.values():
        facts.score(score)
    for let in rulebook.lets.values():
        facts.add("rule_let", let.name, show(let.value))
    facts.rows["rule_reads"] += [(name, read) for name, reads in rulebook.reads.items() for read in reads]
    for decision in rulebook.decisions.values():
        facts.add("rule_decision", decision.name, decision.policy, methods.get(decision.name))
        facts.decision(decision)
    for number, action in enumerate(rulebook.of(m.Action), 1):
        facts.action(action, action.name or f"action#{number}")
    for origin in rulebook.origins:
        for link in origin.network:
            facts.add("network_link", origin.decision, *link)
    return facts.rows


class _Facts:
    def __init__(self, rulebook: Rulebook) -> None:
        self.rows: dict[str, list[tuple[Any, ...]]] = {name: [] for name in BUILT_IN}
        # What reading each name comes to in attributes. Another decision stands for itself, and so for none.
        self.reach = {name: {name: None} for name in rulebook.attributes}
        for name in rulebook.needs([*rulebook.scores, *rulebook.lets]):
            if name in rulebook.scores or name in rulebook.lets:
                self.reach[name] = self._attributes(rulebook.reads[name])

    def add(self, relation: str, *row: Any) -> None:
        self.rows[relation].append(row)

    def _attributes(self, read: list[str]) -> dict[str, None]:
        return {attribute: None for name in read for attribute in self.reach.get(name, ())}

    def _place(self, name: str, owner: str, parent: str | None, position: int, when: m.Condition | None) -> None:
        self.add("rule_place", name, owner, parent, position, when and show(when))
        self.rows["rule_test"] += [(name, owner, *test) for test in _tests(when)]

    def attribute(self, a: m.Attribute) -> None:
        self.add("rule_attribute", a.name, a.type, a.flexible, a.cost, a.per)
        for gap in a.missing:
            self.add("rule_reading", a.name, "missing", gap, None)
        for code in a.codes:
            self.add("rule_reading", a.name, "codes", code.value, code.words)
        for setting, value in (
            ("percent", a.percent),
            ("decimal", a.decimal),
            ("dates", a.dates),
            ("verbatim", a.verbatim),
            ("protected", a.protected),
        ):
            if value:
                self.add("rule_reading", a.name, setting, value, None)

    def decision(self, decision: m.Decision) -> None:
        ends, blocks = iter(leaves(decision)), count(1)

        def visit(block: m.Rules, parent: str | None, above: dict[str, None]) -> None:
            for position, rule in enumerate(block, 1):
                mentioned = above | self._attributes(names(rule.when))
                if isinstance(rule.then, m.Block):
                    name = rule.name or f"{decision.name}#block{next(blocks)}"
                    self._place(name, decision.name, parent, position, rule.when)
                    visit(rule.then.rules, name, mentioned)
                    continue
                leaf = next(ends)
                self._place(leaf.name, decision.name, parent, position, rule.when)
                outcome: m.Value = leaf.outcome
                if isinstance(rule.then, m.Computed):
                    outcome, mentioned = show(rule.then), mentioned | self._attributes(names(rule.then))
                    self._outputs(leaf.name, decision, rule.then)
                self.add("rule", leaf.name, decision.name, outcome, leaf.support, leaf.confidence)
                self.rows["mentions"] += [(leaf.name, attribute) for attribute in mentioned]
                self.rows["rule_seen"] += [(leaf.name, *seen) for seen in rule.seen]

        visit(decision.rules, None, {})

    def _outputs(self, rule: str, decision: m.Decision, then: m.Computed) -> None:
        """Each output by the name that other rules read, with its value if that is plain, and else its expression."""
        outputs: list[tuple[str, m.Expr]]
        if isinstance(then, m.Outputs):
            outputs = [(output_names(decision)[part], value) for part, value in zip(then.names, then.values)]
        else:
            outputs = [(decision.name, then)]
        for name, value in outputs:
            plain = value.value if isinstance(value, m.Const) and not isinstance(value.value, datetime) else None
            self.add("rule_output", rule, name, plain, show(value) if plain is None else None)

    def score(self, score: m.Score) -> None:
        numbers = count(1)

        def visit(parts: tuple[m.Line | m.Rule, ...], parent: str | None) -> None:
            for position, part in enumerate(parts, 1):
                name, points = f"{score.name}#{next(numbers)}", part.points if isinstance(part, m.Line) else part.then
                self._place(name, score.name, parent, position, part.when)
                if isinstance(points, m.Block):
                    visit(points.rules, name)
                else:
                    self.rows["rule_points"] += [(name, score.name, *each) for each in _weights(points)]

        visit(score.lines, None)

    def action(self, action: m.Action, name: str) -> None:
        target, measures = action.effect.attribute, (action.support, action.confidence, action.uplift, action.shift)
        self.add("action_rule", name, *_change(action.effect), *measures)
        if action.expected is not None:
            self.add("action_expected", name, action.expected)
        self.rows["action_change"] += [(name, *_change(change)) for change in action.changes]
        self.rows["rule_test"] += [(name, target, *test) for test in _tests(action.when)]
        read = [*names(action.when), *(change.attribute for change in action.changes)]
        self.rows["mentions"] += [(name, attribute) for attribute in self._attributes(read)]


def _change(change: m.Change) -> tuple[Any, ...]:
    return change.attribute, *(show(side) if isinstance(side, m.Band) else side for side in (change.old, change.new))


def _weights(points: m.Computed | m.Outcome, sign: float = 1.0) -> Iterator[tuple[str | None, float | None]]:
    """Points as a sum: each name with its weight, or with None where it has no single one, and each constant."""
    match points:
        case m.Const(value):
            yield from _weights(value, sign)
        case int() | float():
            yield None, sign * points
        case m.Name(name):
            yield name, sign
        case m.Call("clip", (m.Name(name), m.Const(), m.Const())):  # That is its weight within the range.
            yield name, sign
        case m.Arith((m.Const(int() | float() as weight), other) | (other, m.Const(int() | float() as weight)), "*"):
            yield from _weights(other, sign * weight)
        case m.Arith(operands, ops) if ops[0] in "+-":
            for op, operand in zip("+" + ops, operands):
                yield from _weights(operand, sign if op == "+" else -sign)
        case m.Arith() | m.Call() | m.If() | m.Outputs() | m.Var() | m.Aggregate():
            yield from ((name, None) for name in names(points))
        case str() | date():
            raise TypeError(f"Points are numbers, not {points!r}.")
        case _:
            assert_never(points)


def _tests(condition: m.Condition | None, negated: bool = False) -> Iterator[tuple[Any, ...]]:
    """A row for each test in a condition, and in it for each name and value: text, name, operator and value."""
    values: tuple[Any, ...]
    match condition:
        case None:
            return
        case m.Not(part):
            yield from _tests(part, not negated)
            return
        case m.And(parts) | m.Or(parts) | m.AtLeast(_, parts):
            for part in parts:
                yield from _tests(part, negated)
            return
        case m.Compare(m.Call(function), "=", m.Const(True)):
            operator, values = "holds", (function,)
        case m.Compare(_, op, m.Const(datetime() as moment)):
            operator, values = str(op), (moment.isoformat(),)
        case m.Compare(m.Const(datetime() as moment), op, _):
            operator, values = MIRRORED[op], (moment.isoformat(),)
        case m.Compare(_, op, m.Const(value)):
            operator, values = str(op), (value,)
        case m.Compare(m.Const(value), op, _):
            operator, values = MIRRORED[op], (value,)
        case m.Compare(_, op, _):
            operator, values = op, (None,)
        case m.In(_, listed):
            operator, values = "in", listed
        case m.Missing():
            operator, values = "missing", (None,)
        case m.Atom(relation):
            operator, values = "holds", (relation,)
        case _:
            assert_never(condition)
    text = show(m.Not(condition) if negated else condition)
    subjects: list[Any] = names(condition)
    yield from ((text, name, "not " * negated + operator, each) for name in subjects or [None] for each in values)
