"""The tests and scores that the methods propose, worked out on training rows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from rulewright.extractors.training.dataset import Dataset
from rulewright.grammar import build
from rulewright.grammar import model as m
from rulewright.grammar.partition import OPERATORS
from rulewright.grammar.walk import walk
from rulewright.records.column import Column

Columns: TypeAlias = Mapping[str, Column]
Rows: TypeAlias = np.ndarray | slice
EVERY_ROW = slice(None)
_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply}


def columns_of(data: Dataset) -> dict[str, Column]:
    return {column.name: column for column in data.columns}


def is_ordered(column: Column) -> bool:
    """Whether `<` applies: to numbers, dates and ordered domains."""
    return not column.labels or column.attribute.ordered


def named_cells(column: Column) -> np.ndarray:
    """The cells, with NaN for any that no test may name: a gap, or a rare value that an open domain leaves out."""
    listed = set(column.attribute.values)
    if not (listed and column.labels) or listed.issuperset(column.labels):
        return column.data
    return np.where(_among(column, listed, EVERY_ROW), column.data, np.nan)


def cut(column: Column, op: m.Operator, threshold: float) -> m.Compare:
    """`column < threshold` or `column >= threshold`. Whole cells get a whole threshold that parts them alike."""
    whole = column.labels or column.attribute.type != "number"
    return build.compare(column.name, op, column.value(float(np.ceil(threshold)) if whole else threshold))


def holds(condition: m.Condition, columns: Columns, rows: Rows = EVERY_ROW) -> np.ndarray:
    """Whether each row passes a test."""
    match condition:
        case m.In(m.Name(name), values):
            return _among(columns[name], set(values), rows)
        case m.Compare(m.Name(name), op, m.Const(value)) if columns[name].labels:
            column = columns[name]
            if op == "=":
                return _among(column, {value}, rows)
            order = column.attribute.values if column.attribute.ordered else column.labels
            return _among(column, {v for i, v in enumerate(order) if OPERATORS[op](i, order.index(value))}, rows)
        case m.Compare(left, op, right):
            cells = _number(left, columns, rows)
            return OPERATORS[op](cells, _number(right, columns, rows)) & ~np.isnan(cells)
        case m.Missing(m.Name(name)):
            return np.isnan(columns[name].data[rows])
        case m.Not(part):
            return ~holds(part, columns, rows)
        case m.And(parts) | m.Or(parts) | m.AtLeast(_, parts):
            needed = len(parts) if isinstance(condition, m.And) else getattr(condition, "count", 1)
            return np.sum([holds(part, columns, rows) for part in parts], axis=0) >= needed
    raise AssertionError(condition)


def with_scores(columns: Columns, scores: Iterable[m.Score]) -> dict[str, Column]:
    """The columns, and one more for each score."""
    found = dict(columns)
    for score in scores:
        total = np.zeros(len(next(iter(columns.values())).data))
        for line in score.lines:
            assert not isinstance(line.points, m.Block)
            points = _number(line.points, columns, EVERY_ROW)
            counted = ~np.isnan(points) & (line.when is None or holds(line.when, columns))
            total += np.where(counted, points, 0.0)
        found[score.name] = Column(m.Attribute(score.name, "number"), total)
    return found


def terms(*nodes: m.Node | None) -> int:
    """At most how many terms these nodes add to a rulebook."""
    return sum(
        (len(node.values) - 1) // m.VALUES_PER_TERM if isinstance(node, m.In) else isinstance(node, m.Name)
        for node in walk(*nodes)
    )


def _among(column: Column, values: set[m.Value], rows: Rows) -> np.ndarray:
    cells = column.data[rows]
    if not column.labels:
        return np.isin(cells, np.array(list(values)))
    # fmin sends a gap to the extra place at the end.
    passes = np.array([label in values for label in column.labels] + [False])
    return passes[np.fmin(cells, len(column.labels)).astype(np.intp)]


def _number(expression: m.Expr, columns: Columns, rows: Rows) -> Any:
    match expression:
        case m.Name(name):
            return columns[name].data[rows]
        case m.Const(value):
            return value.toordinal() if hasattr(value, "toordinal") else value
        case m.Arith(operands, ops):
            total = _number(operands[0], columns, rows)
            for op, operand in zip(ops, operands[1:]):
                total = _ARITHMETIC[op](total, _number(operand, columns, rows))
            return total
    raise AssertionError(expression)
