"""A plan's tests and arithmetic on many rows at once, in numpy.

A number or a date is an array of doubles with NaN for a missing one. Text and booleans are `Coded`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, assert_never

import numpy as np

from rulewright.engine.array_math import ARITHMETIC, FUNCTIONS
from rulewright.engine.lowering.lower import Choice, LoweredRules, number
from rulewright.grammar import model as m
from rulewright.grammar.operators import OPERATORS
from rulewright.records.column import Column

EVERY_ROW = slice(None)
FEW = 6  # Up to this many values, comparing with each beats a look-up.


@dataclass(frozen=True, eq=False)
class Coded:
    """Each row's position among distinct labels, or -1 where it has none."""

    codes: np.ndarray
    labels: Sequence[Any]

    @cached_property
    def positions(self) -> dict[Any, int]:
        return {label: code for code, label in enumerate(self.labels)}

    def __getitem__(self, rows: Any) -> Coded:
        return Coded(self.codes[rows], self.labels)

    def among(self, labels: Iterable[Any]) -> np.ndarray:
        """Whether each row has one of these labels."""
        wanted = [self.positions[label] for label in labels if label in self.positions]
        if len(wanted) <= FEW:
            return _equals_any(self.codes, wanted)
        table = np.zeros(len(self.labels) + 1, bool)
        table[wanted] = True
        return table.take(self.codes)

    def table(self, positions: dict[Any, int], other: int, gap: int) -> np.ndarray:
        """For each code, and lastly for -1, the position that another list gives its label."""
        return np.array([*(positions.get(label, other) for label in self.labels), gap], np.int32)


Cells = np.ndarray | Coded


@dataclass
class Batch:
    """The values of a plan's names in some rows. Callers silence numpy's warnings about NaN and overflow."""

    plan: LoweredRules
    rows: int
    values: dict[str, Any] = field(default_factory=dict)
    bad: dict[str, np.ndarray] = field(default_factory=dict)  # the rows in which each input has a problem

    def rows_without(self, inputs: Iterable[str]) -> np.ndarray:
        """The rows in which any of these inputs has a problem."""
        return np.concatenate([np.empty(0, int), *(self.bad[name] for name in inputs if name in self.bad)])

    def expr(self, node: m.Expr) -> Any:
        """The cells of an expression, or one double where it reads nothing."""
        match node:
            case m.Name(name):
                return self.values[name]
            case m.Const(value):
                return np.float64(number(value))
            case m.Arith(operands, ops):
                first, *rest = operands
                total = self.expr(first)
                for op, operand in zip(ops, map(self.expr, rest)):
                    total = ARITHMETIC[op](total, operand)
                return total
            case m.Call(function, args):
                return FUNCTIONS[function](*map(self.expr, args))
            case m.Var() | m.Aggregate():
                raise TypeError(f"Only a relation's rule may hold {node!r}.")
            case _:
                assert_never(node)

    def cells(self, node: m.Expr) -> Any:
        found = self.expr(node)
        return found if isinstance(found, Coded) or found.ndim else np.full(self.rows, found)

    def test(self, node: m.Condition) -> np.ndarray:
        """Whether it holds in each row, as a new array."""
        match node:
            case m.Compare(left, op, right):
                if not self.plan.is_numeric(left):
                    return self._compare_labels(self.cells(left), op, right)
                one, two = self.cells(left), self.expr(right)
                return (one < two) | (one > two) if op == "!=" else OPERATORS[op](one, two)
            case m.And(parts) | m.Or(parts):
                every = isinstance(node, m.And)
                found = self.test(parts[0]) if parts else np.full(self.rows, every)
                for part in parts[1:]:
                    (np.logical_and if every else np.logical_or)(found, self.test(part), out=found)
                return found
            case m.In(subject, values):
                cells = self.cells(subject)
                if isinstance(cells, Coded):
                    return cells.among(values)
                return (_equals_any if len(values) <= FEW else np.isin)(cells, [*map(number, values)])
            case m.Missing(subject):
                return is_missing(self.cells(subject))
            case m.Not(part):
                return ~self.test(part)
            case m.AtLeast(count, parts):
                total = np.zeros(self.rows, np.min_scalar_type(len(parts)))
                for part in parts:
                    total += self.test(part).view(np.uint8)
                return total >= count
            case m.Atom(relation, args):
                return self._among_facts([*map(self.cells, args)], self.plan.facts[relation])
            case _:
                assert_never(node)

    def _compare_labels(self, cells: Coded, op: str, right: m.Expr) -> np.ndarray:
        if isinstance(right, m.Const):
            same = cells.among([right.value])
            return same if op == "=" else ~same & (cells.codes >= 0)
        other = self.cells(right)
        codes = other.table(cells.positions, len(cells.labels), -1).take(other.codes)
        return OPERATORS[op](cells.codes, codes) & (cells.codes >= 0) & (codes >= 0)

    def _among_facts(self, args: list[Cells], facts: frozenset[tuple[Any, ...]]) -> np.ndarray:
        """Rows and facts are numbered alike, column by column, so that one comparison of integers settles it."""
        keys = np.zeros(self.rows + len(facts), np.int64)
        present = np.ones(self.rows, bool)
        for cells, column in zip(args, zip(*facts)):
            present &= ~is_missing(cells)
            if isinstance(cells, Coded):
                codes = np.append(cells.codes, [cells.positions.get(value, -1) for value in column]) + 1
            else:
                codes = np.unique(np.append(cells, [*map(number, column)]), return_inverse=True)[1]
            keys = np.unique(keys * (int(codes.max()) + 1) + codes, return_inverse=True)[1] if keys.any() else codes
        return present & np.isin(keys[: self.rows], keys[self.rows :])

    def add(self, total: np.ndarray, line: m.Line) -> None:
        """Add a line of a score to the totals."""
        if isinstance(line.points, m.Block):
            for points, rows in self.candidates((m.Rule(line.when, line.points),), first=True):
                total += rows * number(points)
            return
        points = self.expr(line.points)
        if isinstance(line.points, m.Const) and line.when:
            points = self.test(line.when) * points
        elif line.when:
            points = np.where(self.test(line.when), points, 0.0)
        total += np.where(gaps, 0.0, points) if (gaps := np.isnan(points)).any() else points

    def choose(self, choice: Choice) -> np.ndarray:
        """The leaf that fires in each row, or -1."""
        found = self.candidates(choice.rules, first=choice.policy == "first")
        fired = np.full(self.rows, -1, np.min_scalar_type(-len(choice.leaves) - 1))
        if choice.policy == "first":
            for leaf, rows in found:
                fired += rows.view(np.int8) * fired.dtype.type(leaf + 1)
            return fired
        # Under `best`, all the leaves are in one race. Under `vote`, each outcome has its own.
        races: dict[object, _Race] = {}
        for leaf, rows in found:
            key = choice.policy == "vote" and choice.leaves[leaf].outcome
            if key not in races:
                races[key] = _Race(self.rows, len(choice.leaves))
            races[key].enter(leaf, choice.votes[leaf], np.flatnonzero(rows))
        total, earliest = np.zeros(self.rows), np.full(self.rows, len(choice.leaves))
        for race in races.values():
            wins = (race.total > total) | ((race.total == total) & (race.earliest < earliest))
            fired[wins], total[wins], earliest[wins] = race.leader[wins], race.total[wins], race.earliest[wins]
        return fired

    def candidates(self, rules: m.Rules, first: bool) -> Iterator[tuple[Any, np.ndarray]]:
        """Each leaf's number, and the rows in which it is a candidate or, if `first`, the first one."""
        return self._candidates(rules, np.ones(self.rows, bool), np.ones(self.rows, bool), first)

    def _candidates(
        self, rules: m.Rules, inside: np.ndarray, unmatched: np.ndarray, first: bool
    ) -> Iterator[tuple[Any, np.ndarray]]:
        """`unmatched` starts as a copy of `inside`, and loses the rows that get a candidate."""
        for rule in rules:
            if rule.when is None:
                rows = unmatched.copy()
            else:
                rows = self.test(rule.when)
                rows &= unmatched if first else inside
            if not rows.any():
                continue
            if isinstance(rule.then, m.Block):
                left = rows.copy()
                yield from self._candidates(rule.then.rules, rows, left, first)
                rows ^= left
            else:
                yield rule.then, rows
            np.greater(unmatched, rows, out=unmatched)


class _Race:
    """In each row: the candidates' summed confidence, the earliest of them, and the most confident."""

    def __init__(self, rows: int, leaves: int) -> None:
        self.total, self.highest = np.zeros(rows), np.full(rows, -1.0)
        self.earliest, self.leader = np.full(rows, leaves), np.full(rows, -1)

    def enter(self, leaf: int, confidence: float, rows: np.ndarray) -> None:
        self.total[rows] += confidence
        highest = self.highest[rows]
        self.earliest[rows[highest < 0]] = leaf
        ahead = rows[highest < confidence]
        self.highest[ahead], self.leader[ahead] = confidence, leaf


def cells_of(column: Column, numeric: bool, rows: np.ndarray | slice = EVERY_ROW) -> Cells:
    cells = column.data[rows]
    if numeric and not column.labels:
        return cells
    codes = np.fmax(cells, -1).astype(np.int32)  # fmax turns NaN into -1.
    return np.array([*map(number, column.labels), np.nan]).take(codes) if numeric else Coded(codes, column.labels)


def cells_from(values: Sequence[Any], numeric: bool) -> Cells:
    """Python values, with None for a missing one."""
    if numeric:
        return np.array([np.nan if value is None else number(value) for value in values])
    codes: dict[Any, int] = {}
    found = [-1 if value is None else codes.setdefault(value, len(codes)) for value in values]
    return Coded(np.array(found, np.int32), list(codes))


def is_missing(cells: Cells) -> np.ndarray:
    return cells.codes < 0 if isinstance(cells, Coded) else np.isnan(cells)


def _equals_any(cells: np.ndarray, values: list[Any]) -> np.ndarray:
    found = cells == values[0] if values else np.zeros(len(cells), bool)
    for value in values[1:]:
        found |= cells == value
    return found
