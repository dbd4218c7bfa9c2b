"""Terms: the tests and clipped numbers that rules are made of, their values on rows, and their printed form."""

from __future__ import annotations

import math
from collections.abc import Sequence
from datetime import date
from typing import Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np

from rulewright.extractors.training.thresholds import between
from rulewright.grammar import model as m
from rulewright.grammar.build import all_of, compare, one_of
from rulewright.records.column import Column

ABOVE_ZERO = math.nextafter(0, 1)  # `>= ABOVE_ZERO` is written `> 0`

V = TypeVar("V")

Kind: TypeAlias = Literal[">=", "<", "in", "not in", "missing", "present", "rising", "falling"]
SLOPES = {">=": 1, "<": -1, "rising": 1, "falling": -1}
OPPOSITE: dict[Kind, Kind] = {">=": "<", "in": "not in", "missing": "present", "rising": "falling"}
OPPOSITE |= {second: first for first, second in OPPOSITE.items()}


class Term(NamedTuple):
    """One mention of a column: a test, or a *ramp*, which goes between 0 and 1 as a number crosses a range.

    `values` is a threshold, the positions of the listed categories, or the ends of the range.
    """

    column: int
    kind: Kind
    values: tuple[float, ...] = ()

    @property
    def is_ramp(self) -> bool:
        return self.kind in ("rising", "falling")

    @property
    def is_threshold(self) -> bool:
        return self.kind in (">=", "<")

    @property
    def slope(self) -> int:
        """1 if a larger number can only raise the term, -1 if it can only lower it, and else 0."""
        return SLOPES.get(self.kind, 0)

    def of(self, cells: np.ndarray) -> np.ndarray:
        """Whether each cell passes the test, or how far up the ramp it is. A gap is at the foot of a ramp."""
        if self.is_ramp:
            foot, top = self.values[:: self.slope]
            return np.fmin(np.fmax((cells - foot) / (top - foot), 0), 1).astype(np.float32)
        if self.is_threshold:
            return cells >= self.values[0] if self.kind == ">=" else cells < self.values[0]
        found = np.logical_or.reduce([cells == value for value in self.values] or [np.isnan(cells)])
        return found if self.kind in ("in", "missing") else ~found

    def opposite(self) -> Term:
        """One less the term, except that a gap fails a threshold or a ramp from either side."""
        return Term(self.column, OPPOSITE[self.kind], self.values)


Terms: TypeAlias = tuple[Term, ...]


def conjoin(terms: Terms) -> Terms:
    """Terms to be multiplied, in a fixed order, and without a threshold that a stricter one makes needless."""
    if len({term.column for term in terms}) == len(terms):
        return tuple(sorted(terms))
    strictest = {}
    for term in sorted(terms, key=lambda term: term.slope and term.slope * term.values[0]):
        strictest[term._replace(values=()) if term.is_threshold else term] = term
    return tuple(sorted(strictest.values(), key=lambda term: (term.column, -term.slope, term)))


def is_nominal(column: Column) -> bool:
    return bool(column.labels) and not column.attribute.ordered and column.attribute.type != "boolean"


def round_cut(column: Column, low: float, high: float) -> float:
    """The threshold that a person would write, above `low` and at most `high`."""
    if column.attribute.type == "date":
        day = date.fromordinal(int(high))
        starts = day.replace(month=1, day=1), day.replace(day=1), day
        return next(start.toordinal() for start in starts if start.toordinal() > low)
    if low == 0 and column.attribute.type == "number" and not column.labels:
        return ABOVE_ZERO
    return high if column.labels else between(low, high)


def condition(columns: Sequence[Column], terms: Terms) -> m.Condition | None:
    """The tests among these terms, in the rule language and in the user's names and values."""
    return all_of(_condition(columns[term.column], term) for term in terms if not term.is_ramp)


def _condition(column: Column, test: Term) -> m.Condition:
    name, attribute = column.name, column.attribute
    match test.kind:
        case "missing":
            return m.Missing(m.Name(name))
        case "present":
            return m.Not(m.Missing(m.Name(name)))
        case ">=" | "<" if attribute.type == "boolean":
            return compare(name, "=", test.kind == ">=")
        case ">=" | "<" if test.values[0] == ABOVE_ZERO:
            return compare(name, ">" if test.kind == ">=" else "<=", 0)
        case ">=" | "<":
            return compare(name, test.kind, plain_number(column.value(test.values[0])))
    listed = [column.value(code) for code in test.values]
    if test.kind == "in":
        return one_of(name, listed)
    others = [label for label in column.labels if label not in listed]
    if len(others) <= len(listed) and not attribute.open:
        return one_of(name, others)
    return compare(name, "!=", listed[0]) if len(listed) == 1 else m.Not(m.In(m.Name(name), tuple(listed)))


def plain_number(value: V) -> V | int:
    """A whole number without its decimal point."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else value
