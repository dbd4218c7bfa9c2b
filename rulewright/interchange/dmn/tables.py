"""A decision table as a decision of ours.

UNIQUE, FIRST           unique, first
ANY                     unique, with the rows that give one result joined by `or`
PRIORITY                first, with the rows in order of their outputs' priority
COLLECT, RULE ORDER     collect
OUTPUT ORDER            collect, in order of priority
COLLECT MIN, MAX        first, with the rows in order of their outputs, if those are constants
COLLECT SUM, COUNT      a score
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rulewright.grammar import model as m
from rulewright.grammar.checking.declarations import kind
from rulewright.grammar.text.printer import show
from rulewright.interchange.dmn.draft import Draft, is_short, outcome
from rulewright.interchange.dmn.elements import (
    Refusal,
    at,
    child,
    children,
    comments_of,
    description_of,
    name_of,
    ours,
    required,
    text_of,
)
from rulewright.interchange.dmn.item_definitions import ItemType, Types
from rulewright.interchange.feel import functions
from rulewright.interchange.feel import values as v
from rulewright.interchange.feel.reading import ANYTHING, Reader, Scope
from rulewright.interchange.feel.syntax import spaced
from rulewright.interchange.feel.values import NULL, Scalar, Value
from rulewright.interchange.logic import Test, condition, every, negated, some
from rulewright.interchange.xml import Element

Outputs = dict[str | None, Scalar]  # A lone output is under None.

POLICIES: dict[str, m.Policy] = {"UNIQUE": "unique", "ANY": "unique", "FIRST": "first", "PRIORITY": "first"}
POLICIES |= dict.fromkeys(("COLLECT", "RULE ORDER", "OUTPUT ORDER"), "collect")
MAX_REPEATED = 16  # nodes. A longer input is named once, and not written in every rule.
MOST_NAMED = 5  # rows in the name of a rule that joins them, which every result repeats
AGGREGATIONS = ("SUM", "COUNT", "MIN", "MAX")


class Row(NamedTuple):
    number: int
    when: Test
    outputs: Outputs
    element: Element
    comments: m.Comments | None
    joined: tuple[Row, ...] = ()  # the later rows whose tests `when` holds too


class Column(NamedTuple):
    """An output. The first of its lists of `allowed` values gives their priority."""

    name: str | None
    element: Element
    allowed: tuple[Element, ...]


@dataclass
class Table:
    """One table, to be lowered under `name`."""

    element: Element
    name: str
    scope: Scope
    declared: ItemType
    reader: Reader
    types: Types
    draft: Draft
    _disallowed: set[tuple[str | None, str]] = field(default_factory=set)  # an output, and an entry's text

    def lower(self) -> Value:
        """Add the table's statements, and give its value."""
        policy, aggregation = self.element.get("hitPolicy", "UNIQUE"), self.element.get("aggregation")
        if policy not in POLICIES:
            raise Refusal(self.element, f'"{policy}" is not a hit policy. They are {", ".join(POLICIES)}')
        if aggregation and (policy != "COLLECT" or aggregation not in AGGREGATIONS):
            raise Refusal(self.element, f'the hit policy {policy} has no aggregation "{aggregation}"')
        inputs = children(self.element, "input")
        subjects = list(map(self._subject, inputs))
        valid = every(map(self._is_valid, inputs, subjects))
        columns = self._columns(aggregated=bool(aggregation))
        rows, default = self._rows(subjects, columns), self._default(columns)
        if policy in ("PRIORITY", "OUTPUT ORDER"):
            rows = self._by_priority(rows, columns)
        elif policy == "ANY":
            rows = _joined_by_outcome(rows)
        with at(self.element):
            if aggregation:
                return v.choose(valid, self._aggregate(aggregation, rows, default), NULL)
            if POLICIES[policy] != "collect":
                return self._decision(self.name, POLICIES[policy], rows, default, valid)
            if valid is True:
                return self._decision(self.name, "collect", rows, default)
            return v.choose(valid, self._decision(self._helper("matches"), "collect", rows, default), NULL)

    def _helper(self, role: str) -> str:
        return self.draft.spare_name(f"{self.name} {role}")

    def _subject(self, column: Element) -> Value:
        """What an input column tests. If it is long or has a label, it becomes a `let`."""
        expression = required(column, "inputExpression")
        with at(expression, text := text_of(expression)):
            value = self.reader.expression(text, self.scope)
            if isinstance(value, v.Untyped) and (declared := self.types.of(expression)).base:
                value = v.scalar(value, m.LIST_OF * declared.is_list + kind(declared.base))
            label = spaced(column.get("label") or text)
            has_label = label != spaced(text)
            if not has_label and isinstance(value, Scalar | v.Truth) and is_short(value, MAX_REPEATED):
                return value
            return self.draft.named(value, f"{self.name}.{label if has_label else 'input'}", column)

    def _is_valid(self, column: Element, subject: Value) -> Test:
        """Where an input is not among its column's values, the table gives null."""
        tests = child(column, "inputValues")
        if tests is None or not (text := text_of(tests)) or self.types.enforces(subject, text):
            return True
        with at(tests, text):
            if isinstance(subject, Scalar) and self.types.always_passes(subject, text):
                return some([self.reader.tests(text, NULL, {}).true, negated(v.is_null(subject))])
            return self.reader.tests(text, subject, self.scope).true

    def _columns(self, aggregated: bool) -> list[Column]:
        outputs = children(self.element, "output")
        if not outputs or (aggregated and len(outputs) > 1):
            raise Refusal(self.element, "a table with an aggregation has one output" if outputs else "it has no output")
        columns: list[Column] = []
        for each in outputs:
            name = spaced(name_of(each)) if len(outputs) > 1 else None
            if name is not None and any(name == earlier.name for earlier in columns):
                raise Refusal(each, f'two outputs are named "{name}"')
            allowed = [tests for tests in children(each, "outputValues") if text_of(tests)]
            allowed += self.types.of(each).allowed
            if name in self.declared.components:
                allowed += self.types.defined(self.declared.components[str(name)]).allowed
            elif name is None and not aggregated:
                allowed += self.declared.allowed
            columns.append(Column(name, each, tuple(allowed)))
        return columns

    def _rows(self, subjects: Sequence[Value], columns: Sequence[Column]) -> list[Row]:
        # A large table repeats its cells, so each column reads each text once.
        tests: list[dict[str, Test]] = [{} for _ in subjects]
        values: list[dict[str, Scalar]] = [{} for _ in columns]
        rows = []
        for number, rule in enumerate(children(self.element, "rule"), 1):
            inputs, outputs = children(rule, "inputEntry"), children(rule, "outputEntry")
            if (len(inputs), len(outputs)) != (len(subjects), len(columns)):
                has, needs = f"{len(inputs)} and {len(outputs)}", f"{len(subjects)} and {len(columns)}"
                raise Refusal(rule, f"its input and output entries number {has}, and the table's columns {needs}")
            self.draft.charge(len(inputs) + len(outputs))
            cells, given = [], {}
            notes = [description_of(rule), *map(text_of, children(rule, "annotationEntry"))]
            for entry, subject, known in zip(inputs, subjects, tests):
                text = text_of(entry)
                if text not in known:
                    known[text] = self._test(entry, text, subject)
                cells.append(known[text])
            for entry, column, seen in zip(outputs, columns, values):
                text = text_of(entry)
                if text not in seen:
                    seen[text] = self._value(entry, text, column)
                given[column.name] = seen[text]
                if (column.name, text) in self._disallowed:
                    notes.append(f"{text} is not among the values that the output allows, so it is null.")
            if (when := every(cells)) is False:
                notes.append(f"No record can match: {' | '.join(map(text_of, inputs))}")
            rows.append(Row(number, when, given, rule, comments_of(*notes)))
        return rows

    def _test(self, entry: Element, text: str, subject: Value) -> Test:
        self.draft.charge(len(text))
        with at(entry, text):
            test = self.reader.tests(text, subject, self.scope).true
        if not isinstance(test, bool):
            self.draft.admit(test, entry)
        return test

    def _value(self, entry: Element, text: str, column: Column) -> Scalar:
        self.draft.charge(len(text))
        with at(entry, text):
            value = NULL if text in ANYTHING else v.scalar(self.reader.expression(text, self.scope))
            allowed = value if m.is_list(value.kind) else self.types.allowed(value, column.allowed)
            if allowed is NULL and value is not NULL:
                self._disallowed.add((column.name, text))
            return self.draft.as_outcome(allowed, entry)

    def _default(self, columns: Sequence[Column]) -> Outputs | None:
        entries = [child(column.element, "defaultOutputEntry") for column in columns]
        default = {column.name: self._value(each, text_of(each), column) for column, each in zip(columns, entries)}
        return None if all(value is NULL for value in default.values()) else default

    def _by_priority(self, rows: Sequence[Row], columns: Sequence[Column]) -> list[Row]:
        """Outputs are compared from the left, but for those that list no values. Ties keep the table's order."""
        ranks: dict[str | None, dict[m.Value, int]] = {}
        for column in (column for column in columns if column.allowed):
            with at(column.allowed[0], text := text_of(column.allowed[0])):
                listed = [each for each in self.reader.listed(text) or () if each is not NULL]
            constants = [each.constant for each in listed if isinstance(each, Scalar) and each.constant is not None]
            if not constants or len(constants) < len(listed):
                raise Refusal(column.element, "its values give the priority, so they must be a list of constants")
            ranks[column.name] = {value: rank for rank, value in enumerate(dict.fromkeys(constants))}
        if not ranks:
            raise Refusal(self.element, "its hit policy goes by the order of its output values, and it lists none")

        def priority(row: Row) -> list[int]:
            if any(row.outputs[name].constant is None and row.outputs[name] is not NULL for name in ranks):
                raise Refusal(row.element, "its output is computed, so its priority is not known")
            return [rank.get(row.outputs[name].constant, len(rank)) for name, rank in ranks.items()]

        return sorted(rows, key=priority)

    def _decision(
        self, name: str, policy: m.Policy, rows: Sequence[Row], default: Outputs | None, valid: Test = True
    ) -> Value:
        if not rows and not default:
            return v.Items([]) if policy == "collect" else NULL
        rules = []
        for position, row in enumerate(rows, 1):
            is_fallback = row.when is True and policy == "first" and position == len(rows) and not default
            when = None if is_fallback else condition(row.when)
            label = self._rule_name(name, row, position)
            rules.append(m.Rule(when, outcome(row.outputs), label, comments=row.comments))
        if default:
            rules.append(m.Rule(None, outcome(default), self._default_name(name)))
        if valid is not True:
            self.draft.admit(condition(valid), self.element)
            rules = [m.Rule(condition(valid), m.Block(tuple(rules)))]
        gives = [row.outputs for row in rows] + ([default] if default else [])
        return self.draft.decide(m.Decision(name, tuple(rules), policy), gives, self.element)

    def _rule_name(self, decision: str, row: Row, position: int) -> str | None:
        """A row's label, or else its place in the table. Of joined rows any may be the match, so the name has each."""
        rows = (row, *row.joined)
        places = [f"{decision}#{each.number}" for each in rows]
        if any(each.element.get("label") for each in rows):
            label = _any_of([each.element.get("label") or place for each, place in zip(rows, places)])
            if self.draft.take_rule_name(label):
                return label
        return None if position == row.number and not row.joined else _any_of(places)

    def _default_name(self, decision: str) -> str:
        label = ours(self.element, "default")
        return label if label and self.draft.take_rule_name(label) else f"{decision}#default"

    def _aggregate(self, aggregation: str, rows: Sequence[Row], default: Outputs | None) -> Value:
        """Where no row matches, it is the default output, or else a count is 0 and the others are null."""
        outputs = [row.outputs[None] for row in rows]
        unmatched = v.constant(0) if aggregation == "COUNT" else NULL
        if default:
            unmatched = default[None]
        if not rows:
            return unmatched
        if aggregation in ("MIN", "MAX") and all(each.constant is not None for each in outputs):
            if {each.kind for each in outputs} not in ({"number"}, {"date"}):
                raise Refusal(self.element, f"rules take the {aggregation} only of numbers or of dates")
            ordered = sorted(rows, key=lambda row: row.outputs[None].constant, reverse=aggregation == "MAX")
            return self._decision(self.name, "first", ordered, default)
        matched = some(row.when for row in rows)
        if aggregation == "COUNT":
            return v.choose(matched if default else True, self._score(rows, [v.constant(1)] * len(rows)), unmatched)
        if aggregation == "SUM":
            # A score passes over a missing value, but one null makes FEEL's sum null.
            adds_null = some(every([row.when, v.is_null(each)]) for row, each in zip(rows, outputs))
            return v.choose(adds_null, NULL, v.choose(matched, self._score(rows, outputs), unmatched))
        matches = self._decision(self._helper("matches"), "collect", rows, default)
        return functions.call(aggregation.lower(), [matches], {})

    def _score(self, rows: Sequence[Row], points: Sequence[Scalar]) -> Scalar:
        lines = [
            m.Line(each.expr, None if row.when is True else condition(row.when), comments=row.comments)
            for row, each in zip(rows, points)
            if each is not NULL
        ]
        name = self._helper("points")
        self.draft.add(m.Score(name, tuple(lines)), self.element)
        return Scalar(m.Name(name), "number", nullable=False)


def _any_of(names: Sequence[str]) -> str:
    if len(names) > MOST_NAMED:
        names = [*names[: MOST_NAMED - 1], f"{len(names) - MOST_NAMED + 1} more"]
    return " or ".join(names)


def _joined_by_outcome(rows: Sequence[Row]) -> list[Row]:
    """One row for each outcome, so that two rules match only where the table contradicts itself."""
    groups: dict[tuple[str, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(show(each.expr) for each in row.outputs.values()), []).append(row)
    joined = []
    for group in groups.values():
        notes = [line for row in group if row.comments for line in row.comments.above]
        when = some(row.when for row in group)
        joined.append(group[0]._replace(when=when, comments=comments_of(*notes), joined=tuple(group[1:])))
    return joined
