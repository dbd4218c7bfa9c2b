"""The tests and scores that the methods propose, worked out on training rows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NoReturn, TypeAlias

import numpy as np

from rulewright.engine.deciding.frame.batch import EVERY_ROW, Batch, cells_of
from rulewright.engine.lowering.lower import lower_tests, reading
from rulewright.extractors.training.dataset import Dataset
from rulewright.grammar import build
from rulewright.grammar import model as m
from rulewright.grammar.walk import names, walk
from rulewright.records.column import Column

Columns: TypeAlias = Mapping[str, Column]
Rows: TypeAlias = np.ndarray | slice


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
    is_listed = holds(m.In(m.Name(column.name), column.attribute.values), {column.name: column})
    return np.where(is_listed, column.data, np.nan)


def cut(column: Column, op: m.Operator, threshold: float) -> m.Compare:
    """`column < threshold` or `column >= threshold`. Whole cells get a whole threshold that parts them alike."""
    whole = column.labels or column.attribute.type != "number"
    return build.compare(column.name, op, column.value(float(np.ceil(threshold)) if whole else threshold))


def holds(condition: m.Condition, columns: Columns, rows: Rows = EVERY_ROW) -> np.ndarray:
    """Whether each row passes a test, as the engine would find it."""
    batch = _batch(condition, columns, rows)
    _, (lowered,) = lower_tests(batch.plan, [condition], _no_facts)
    return batch.test(lowered)


def with_scores(columns: Columns, scores: Iterable[m.Score]) -> dict[str, Column]:
    """The columns, and one more for each score."""
    found = dict(columns)
    for score in scores:
        total = np.zeros(len(next(iter(columns.values())).data))
        for line in score.lines:
            assert not isinstance(line.points, m.Block)
            points = _batch(line.points, columns, EVERY_ROW).expr(line.points)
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


def _batch(node: m.Node, columns: Columns, rows: Rows) -> Batch:
    """These rows of the columns that a node reads, as the engine holds them."""
    read = {name: columns[name] for name in names(node)}
    plan = reading(column.attribute for column in read.values())
    cells = {name: cells_of(column, plan.is_numeric(m.Name(name)), rows) for name, column in read.items()}
    return Batch(plan, len(next(iter(columns.values())).data[rows]), cells)


def _no_facts(atom: m.Atom) -> NoReturn:
    raise TypeError(f"Training rows hold no relation {atom.relation}.")
