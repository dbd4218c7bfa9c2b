"""Tests and arithmetic on numpy columns. What is not plain doubles is left to `expressions`, a row at a time."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import reduce
from itertools import repeat
from typing import Any

import numpy as np

from rulewright.engine import array_math
from rulewright.engine.chaining.expressions import Tested, in_doubles
from rulewright.engine.chaining.tables import IdTable
from rulewright.engine.chaining.tables_numpy import numbers, per_distinct, to_column, view, where
from rulewright.engine.chaining.values import EXACT, MISSING, Row, Values
from rulewright.grammar import model as m
from rulewright.grammar.operators import RANKING
from rulewright.grammar.walk import variables

Doubles = Mapping[str, np.ndarray]  # each variable's value in each row, with NaN for missing


class _NotDoubles(Exception):
    pass


def doubles(ids: np.ndarray, values: Values) -> np.ndarray | None:
    """A column's values, unless some are not numbers that doubles hold."""
    found = view(values, numbers).take(ids)
    gaps = np.isnan(found)
    return None if gaps.any() and ids[gaps].any() else found


def _columns(node: m.Node, table: IdTable, slots: Mapping[str, int], values: Values) -> Doubles:
    columns = {}
    for name in variables(node):
        if (found := doubles(table.columns[slots[name]], values)) is None:
            raise _NotDoubles
        columns[name] = found
    if not columns:
        raise _NotDoubles
    return columns


def number(expr: m.Expr, columns: Doubles) -> Any:
    """An expression's value in each row. The caller silences numpy's warnings."""
    match expr:
        case m.Const(value) if type(value) is float or (type(value) is int and abs(value) <= EXACT):
            return np.float64(value)
        case m.Var(name):
            return columns[name]
        case m.Call("tidy", (computed, tolerance)):
            found = number(computed, columns)
            is_whole = np.array_equal(np.rint(found), found)
            return found if is_whole else array_math.tidy(found, number(tolerance, columns))
        case m.Call("min" | "max" as function, args) if len(args) > 1:
            return reduce(np.minimum if function == "min" else np.maximum, (number(arg, columns) for arg in args))
        case m.Call("abs" | "magnitude" | "snap" as function, args):
            return array_math.FUNCTIONS[function](*(number(arg, columns) for arg in args))
        case m.Arith(operands, ops):
            total = number(operands[0], columns)
            for op, operand in zip(ops, operands[1:]):
                before, value = total, number(operand, columns)
                total = array_math.ARITHMETIC[op](before, value)
                infinite = np.isinf(total)
                if infinite.any() and (infinite & np.isfinite(before) & np.isfinite(value) & (value != 0)).any():
                    raise OverflowError
            return total
    raise _NotDoubles


def _holds(condition: m.Condition, columns: Doubles) -> np.ndarray:
    if isinstance(condition, m.And | m.Or):
        both = np.logical_and if isinstance(condition, m.And) else np.logical_or
        return reduce(both, (_holds(part, columns) for part in condition.parts))
    if not isinstance(condition, m.Compare):
        raise _NotDoubles
    one, two = number(condition.left, columns), number(condition.right, columns)
    if condition.op in RANKING:
        return RANKING[condition.op](one, two)
    return one == two if condition.op == "=" else (one < two) | (one > two)


def passes(
    table: IdTable, test: Tested, slots: Mapping[str, int], values: Values, by_row: Callable[[Row], bool], ranked: bool
) -> np.ndarray:
    """Which rows pass. `by_row` says so for a row of just the columns in `slots`."""
    match test:
        case m.Missing(m.Var(name)):
            return table.columns[slots[name]] == MISSING
        case m.In(m.Var(name), allowed):
            return np.isin(table.columns[slots[name]], values.ids(allowed))
        case m.Compare(m.Var() | m.Const() as left, "=" | "!=" as op, m.Var() | m.Const() as right) if slots:
            one, two = (
                values.id(x.value) if isinstance(x, m.Const) else table.columns[slots[x.name]] for x in (left, right)
            )
            return (np.equal(one, two) == (op == "=")) & (one != MISSING) & (two != MISSING)
    if not ranked:
        with suppress(_NotDoubles), np.errstate(all="ignore"):
            return _holds(in_doubles(test), _columns(test, table, slots, values))
    return per_distinct(table, list(slots.values()), by_row, bool)


def assign(
    table: IdTable,
    expr: m.Expr,
    slots: Mapping[str, int],
    values: Values,
    by_row: Callable[[Row], Any],
    is_wanted: Callable[[IdTable, np.ndarray], np.ndarray] | None = None,
) -> IdTable:
    """The table with the expression's value in one more column, less the rows in which that is missing.

    `by_row` gives the value for a row of just the columns in `slots`. `is_wanted` may say, from the table and the
    computed numbers, which rows are of any use. To give a number an id is most of the cost.
    """
    if isinstance(expr, m.Var):
        ids = table.columns[slots[expr.name]]
    else:
        try:
            with np.errstate(all="ignore"):
                computed = number(expr, _columns(expr, table, slots, values))
                if is_wanted:
                    wanted = is_wanted(table, computed)
                    table, computed = where(table, wanted), computed[wanted]
                ids = _number_ids(computed, values)
        except _NotDoubles:
            ids = per_distinct(table, list(slots.values()), lambda row: values.computed_id(by_row(row)), np.int32)
    return where(IdTable(table.width + 1, columns=[*table.columns, ids], unique=table.unique), ids != MISSING)


def _number_ids(computed: np.ndarray, values: Values) -> np.ndarray:
    """The id of each double. Each distinct one is looked up once."""
    found, inverse = np.unique(computed, return_inverse=True)
    ids = np.fromiter(map(values.get, found.tolist(), repeat(MISSING)), np.int32, len(found))
    is_new = (ids == MISSING) & ~np.isnan(found)
    is_whole = is_new & (np.rint(found) == found)
    ids[is_whole] = to_column(list(map(values.id, found[is_whole].tolist())))
    fractions = np.flatnonzero(is_new & ~is_whole)
    ids[fractions] = np.arange(len(fractions)) + values.add_new(found.take(fractions).tolist())
    return ids.take(inverse)
