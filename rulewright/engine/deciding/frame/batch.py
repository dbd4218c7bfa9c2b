"""A plan's tests and expressions on many rows at once, in numpy. `cells.py` says how the values are held."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, assert_never

import numpy as np

from rulewright.engine.array_math import ARITHMETIC, FUNCTIONS
from rulewright.engine.deciding.frame.cells import (
    FEW,
    TRUTHS,
    Cells,
    Coded,
    Lists,
    Texts,
    as_coded,
    cells_from,
    cells_of_kind,
    equals_any,
    held_values,
    is_missing,
    joined,
)
from rulewright.engine.deciding.frame.functions import Constant, apply
from rulewright.engine.deciding.record.decided import PROBLEM_SEPARATOR
from rulewright.engine.lowering.lower import Choice, LoweredRules, Matches, number
from rulewright.grammar import model as m
from rulewright.grammar.functions.table import held
from rulewright.grammar.operators import OPERATORS
from rulewright.grammar.walk import names
from rulewright.records.column import Column

__all__ = ["Batch", "Cells", "Coded", "cells_from", "cells_of", "is_missing"]

EVERY_ROW = slice(None)


@dataclass
class Batch:
    """The values of a plan's names in some rows. Callers silence numpy's warnings about NaN and overflow."""

    plan: LoweredRules
    rows: int
    values: dict[str, Any] = field(default_factory=dict)
    bad: dict[str, np.ndarray] = field(default_factory=dict)  # the rows in which an input or a decision has a problem
    problems: dict[int, str] = field(default_factory=dict)  # all of each row's problems, as one text
    # The results of calls on text, which rules often repeat.
    called: dict[m.Call, Cells] = field(default_factory=dict)

    def add_problems(self, name: str, problems: dict[int, str]) -> None:
        """Note the problems, by row, of an input or a decision."""
        self.bad[name] = np.append(self.rows_without([name]), np.fromiter(problems, int))
        for row, text in problems.items():
            self.problems[row] = self.problems[row] + PROBLEM_SEPARATOR + text if row in self.problems else text

    def rows_without(self, inputs: Iterable[str]) -> np.ndarray:
        """The rows in which any of these inputs has a problem."""
        return np.concatenate([np.empty(0, int), *(self.bad[name] for name in inputs if name in self.bad)])

    def expr(self, node: m.Expr) -> Any:
        """The cells of an expression, or one double where it is a number that reads nothing."""
        match node:
            case m.Name(name):
                return self.values[name]
            case m.Const(value):
                if type(value) in (str, bool):
                    return self._repeated(value, self.plan.kind(node))
                return np.float64(number(value))
            case m.Arith(operands, ops):
                first, *rest = operands
                total = self.expr(first)
                for op, operand in zip(ops, map(self.expr, rest)):
                    total = ARITHMETIC[op](total, operand)
                return total
            case m.Call(function, args) if function in FUNCTIONS:
                return FUNCTIONS[function](*map(self.expr, args))
            case m.Call():
                return self._call(node)
            case m.If(when, m.Const(True), m.Const(False)):
                return Coded(self.test(when).view(np.int8), TRUTHS)
            case m.If(when, then, otherwise):
                return self._either(self.test(when), then, self.expr(otherwise))
            case m.Var() | m.Aggregate():
                raise TypeError(f"Only a relation's rule may hold {node!r}.")
            case _:
                assert_never(node)

    def cells(self, node: m.Expr) -> Any:
        """The cells of an expression, one for each row, with text `Coded`."""
        found = self.column(node)
        return as_coded(found) if isinstance(found, Texts) else found

    def column(self, node: m.Expr) -> Any:
        """The cells of an expression, one for each row."""
        found = self.expr(node)
        return np.full(self.rows, found) if getattr(found, "ndim", None) == 0 else found

    def _repeated(self, value: Any, kind: str) -> Any:
        return cells_of_kind([value], kind)[np.zeros(self.rows, np.intp)]

    def _call(self, node: m.Call) -> Any:
        kind = self.plan.kind(node)
        match node:
            case m.Call("missing"):
                return self._repeated(None, kind)
            case m.Call("coalesce", (*earlier, last)):
                found = self.expr(last)
                for each in map(self.column, reversed(earlier)):
                    found = self._either(~is_missing(each), each, found)
                return found
            case m.Call("pick", (position, *values)):
                return self._pick(np.fmax(self.column(position), -1).astype(np.intp), values, kind)
            case m.Call("pick_each", (positions, *values)):
                lists = self.column(positions).packed()
                owners = lists.owners() if names(*values) else None
                items = self._pick(lists.items.astype(np.intp), values, m.item_kind(kind), owners)
                return replace(lists, items=items)
        if node in self.called:
            return self.called[node]
        found = apply(node.function, [*map(self._argument, node.args)], kind, self.rows)
        if isinstance(found, Texts):
            self.called[node] = found
        return found

    def _argument(self, node: m.Expr) -> Cells | Constant:
        if isinstance(node, m.Const):
            return Constant(held(node.value))
        return self.column(node) if names(node) else Constant(held_values(Batch(self.plan, 1).column(node))[0])

    def _either(self, holds: np.ndarray, then: Any, otherwise: Any) -> Any:
        """In each row, one of two sets of cells. The first may be given as its expression."""
        then = self.expr(then) if isinstance(then, m.Expr) else then
        if isinstance(then, np.ndarray | np.floating):
            return np.where(holds, then, otherwise)
        return joined([then, otherwise])[np.arange(self.rows) + self.rows * ~holds]

    def _pick(self, at: np.ndarray, values: Sequence[m.Expr], kind: str, owners: np.ndarray | None = None) -> Any:
        """The value at each position, or a gap at -1. `owners` gives each position's row, if that is not its place."""
        constants = [value.value if isinstance(value, m.Const) else None for value in values]
        table = cells_of_kind([*constants, None], kind)
        computed = [position for position, value in enumerate(values) if not isinstance(value, m.Const)]
        if not computed:
            return table[at]
        # Each expression is worked out only in the rows that take it, and its cells go after the constants.
        parts, places, count = [table], np.where(at < 0, len(values), at), len(values) + 1
        for position in computed:
            if len(taking := np.flatnonzero(at == position)):
                rows = taking if owners is None else owners[taking]
                read = {name: self.values[name][rows] for name in names(values[position])}
                parts.append(Batch(self.plan, len(rows), read).column(values[position]))
                places[taking] = np.arange(count, count + len(rows))
                count += len(rows)
        return joined(parts)[places]

    def test(self, node: m.Condition) -> np.ndarray:
        """Whether it holds in each row, as a new array."""
        match node:
            case m.Compare(left, op, right):
                if not self.plan.is_numeric(left):
                    return self._compare_labels(self.column(left), op, right)
                one, two = self.cells(left), self.expr(right)
                return (one < two) | (one > two) if op == "!=" else OPERATORS[op](one, two)
            case m.And(parts) | m.Or(parts):
                every = isinstance(node, m.And)
                found = self.test(parts[0]) if parts else np.full(self.rows, every)
                for part in parts[1:]:
                    (np.logical_and if every else np.logical_or)(found, self.test(part), out=found)
                return found
            case m.In(subject, values):
                cells = self.column(subject)
                if isinstance(cells, Coded | Texts):
                    return cells.among(values)
                return (equals_any if len(values) <= FEW else np.isin)(cells, [*map(number, values)])
            case m.Missing(subject):
                return is_missing(self.column(subject))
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

    def _compare_labels(self, given: Coded | Texts, op: str, right: m.Expr) -> np.ndarray:
        if isinstance(right, m.Const):
            same = given.among([right.value])
            return same if op == "=" else ~same & ~is_missing(given)
        cells, other = as_coded(given), self.cells(right)
        codes = other.table(cells.positions, len(cells.labels), -1).take(other.codes)
        return OPERATORS[op](cells.codes, codes) & (cells.codes >= 0) & (codes >= 0)

    def _among_facts(self, args: list[Any], facts: frozenset[tuple[Any, ...]]) -> np.ndarray:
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
            for leaf, rows in found:  # No row has two, and adding is much faster than assigning through a mask.
                fired += rows.view(np.int8) * fired.dtype.type(leaf + 1)
            return fired
        # Under `best`, all the leaves share one tally. Under `vote`, each outcome has its own.
        tallies: dict[object, _Tally] = {}
        for leaf, rows in found:
            key = choice.policy == "vote" and choice.leaves[leaf].outcome
            if key not in tallies:
                tallies[key] = _Tally(self.rows, len(choice.leaves))
            tallies[key].add(leaf, choice.votes[leaf], np.flatnonzero(rows))
        total, earliest = np.zeros(self.rows), np.full(self.rows, len(choice.leaves))
        for tally in tallies.values():
            wins = (tally.total > total) | ((tally.total == total) & (tally.earliest < earliest))
            fired[wins] = tally.strongest[wins]
            total[wins], earliest[wins] = tally.total[wins], tally.earliest[wins]
        return fired

    def matches(self, step: Matches) -> Lists:
        """The leaves that are candidates in each row."""
        sizes, found = np.zeros(self.rows, np.int32), []
        for leaf, holds in self.candidates(step.rules, first=False):
            sizes += holds
            found.append((leaf, np.flatnonzero(holds)))
        lists = Lists.of(sizes, np.empty(sum(len(rows) for _, rows in found)))
        free = lists.starts.copy()  # each row's next free place among the items
        for leaf, rows in found:
            places = free.take(rows)
            lists.items[places] = leaf
            free[rows] = places + 1
        return lists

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
            np.greater(unmatched, rows, out=unmatched)  # This is `unmatched &= ~rows`, with no array between.


class _Tally:
    """In each row: the candidates' summed confidence, the earliest of them, and the most confident."""

    def __init__(self, rows: int, leaves: int) -> None:
        self.total, self.highest = np.zeros(rows), np.full(rows, -1.0)
        self.earliest, self.strongest = np.full(rows, leaves), np.full(rows, -1)

    def add(self, leaf: int, confidence: float, rows: np.ndarray) -> None:
        self.total[rows] += confidence
        highest = self.highest[rows]
        self.earliest[rows[highest < 0]] = leaf
        ahead = rows[highest < confidence]
        self.highest[ahead], self.strongest[ahead] = confidence, leaf


def cells_of(column: Column, numeric: bool, rows: np.ndarray | slice = EVERY_ROW) -> Cells:
    cells = column.data[rows]
    if numeric and not column.labels:
        return cells
    codes = np.fmax(cells, -1).astype(np.int32)  # fmax turns NaN into -1.
    return np.array([*map(number, column.labels), np.nan]).take(codes) if numeric else Coded(codes, column.labels)
