"""The columns of a score, a `let` or a computed decision."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rulewright.engine.deciding.frame.batch import Batch
from rulewright.engine.deciding.frame.cells import Coded, held_values
from rulewright.engine.deciding.frame.functions import UNIX_DAY, as_arrow
from rulewright.engine.deciding.frame.outputs import text_array
from rulewright.engine.lowering.lower import Kind, Matches
from rulewright.engine.snapshot import Layout
from rulewright.grammar import model as m
from rulewright.records.text_columns import TEXT

FEW_LABELS = 2000  # More different texts than this are quicker to hand to Arrow than to prepare for a kernel.


class AnswerColumns:
    """One name's value or several outputs, and under `collect` its rules. They are gathered a batch at a time."""

    def __init__(self, layout: Layout, name: str, compiled: bool) -> None:
        self.plan, self.answer, self.chooser = layout.plan, layout.plan.answers[name], layout.chooser(name)
        self.compiled = compiled
        self.batches: dict[int, dict[str, Any]] = {}  # by first row

    def add(self, rows: slice, batch: Batch) -> None:
        columns = self.batches[rows.start] = {}
        with np.errstate(all="ignore"):
            for part, value in self.answer.values.items():
                suffix, is_whole = "" if part is None else f"_{part}", part in self.answer.whole
                columns[suffix] = _arrow(batch.column(value), self.plan.kind(value), is_whole, self.compiled)
        if isinstance(self.chooser, Matches):
            lists = batch.values[self.chooser.name].packed()
            rules = text_array(lists.items.astype(np.int32), [leaf.name for leaf in self.chooser.leaves], self.compiled)
            columns[_free("_rule", columns)] = _lists(lists, rules)
            columns[_free("_confidence", columns)] = pa.nulls(batch.rows, pa.float64())

    def columns(self) -> Iterator[tuple[str, Any]]:
        """Each column, by the end of its name."""
        parts = [self.batches[start] for start in sorted(self.batches)]
        for suffix in parts[0]:
            pieces = [part[suffix] for part in parts]
            if len({piece.type for piece in pieces}) > 1:  # Some whole number is too large for an integer.
                wide = next(piece.type for piece in pieces if "double" in str(piece.type))
                pieces = [piece.cast(wide, safe=False) for piece in pieces]
            yield suffix, _series(pa.chunked_array(pieces))


def _free(suffix: str, taken: dict[str, Any]) -> str:
    return _free(suffix + "_", taken) if suffix in taken else suffix


def _arrow(cells: Any, kind: Kind, is_whole: bool, compiled: bool) -> pa.Array:
    if m.is_list(kind):
        lists = cells.packed()
        return _lists(lists, _arrow(lists.items, m.item_kind(kind), is_whole, compiled))
    if kind == "timestamp":  # As text, since a column of times has one zone, and each of these has its own offset.
        return pa.array([each and each.isoformat() for each in held_values(cells)], pa.large_string())
    if kind in ("number", "date") and not isinstance(cells, np.ndarray):  # the items of empty lists
        cells = np.empty(0)
    match kind:
        case "text" if isinstance(cells, Coded) and len(cells.labels) <= FEW_LABELS:
            return text_array(cells.codes.astype(np.int32, copy=False), cells.labels, compiled)
        case "text":
            return as_arrow(cells).cast(pa.large_string())
        case "boolean":
            return pa.array(cells.among([True]), mask=cells.codes < 0)
        case "date":
            return pa.array(cells - UNIX_DAY, from_pandas=True).cast(pa.int32()).cast(pa.date32())
    numbers = pa.array(cells + 0.0, from_pandas=True)
    return numbers.cast(pa.int64(), safe=False) if is_whole and not (np.abs(cells) >= 2**63).any() else numbers


def _lists(packed: Any, items: pa.Array) -> pa.Array:
    offsets = np.append(packed.starts, len(items)).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, items, mask=pa.array(packed.sizes < 0))


def _series(column: pa.ChunkedArray) -> Any:
    """A column of the type that a plain decision's outcomes of its kind have."""
    if column.type == pa.large_string():
        return pd.array(column, TEXT, copy=False)
    if column.type == pa.float64():
        return np.require(column.to_numpy(), requirements="W")
    if column.type in (pa.int64(), pa.bool_()):
        return (pd.Int64Dtype() if column.type == pa.int64() else pd.BooleanDtype()).__from_arrow__(column)
    return pd.arrays.ArrowExtensionArray(column)
