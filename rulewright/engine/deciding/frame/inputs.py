"""A table's columns as checked cells, a batch of rows at a time. What is not plainly valid goes to `records`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulewright.engine.deciding.frame.batch import Cells, Coded, cells_of, is_missing
from rulewright.engine.deciding.record.compile import is_table, missing
from rulewright.engine.lowering.lower import limits
from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.records.arrays import as_array, is_numeric, is_text, widened
from rulewright.records.cells import check_named_columns, find_columns, gap_codes
from rulewright.records.columns import read_codes, read_column
from rulewright.records.inferring.locale import SETTING_OF_TYPE, with_frame_notation
from rulewright.records.nested import nested_columns
from rulewright.records.options import DEFAULTS, ReadOptions
from rulewright.records.written import NOTATION, check_read_alike

SAMPLE = 2000  # rows, from which the usual values of an open domain are guessed

Problems = dict[int, str]


def columns(table: Any, wanted: list[str], options: ReadOptions | None = None) -> dict[str, Any]:
    """Each wanted column, in a form that is cheap to slice."""
    if isinstance(table, pa.Table | pa.RecordBatch):
        names = table.schema.names
    elif hasattr(type(table), "columns") and is_table(table):
        names = list(table.columns)
    else:
        hint = " Collect it." if hasattr(table, "collect") else ""
        hint = " Use decide for one record." if hasattr(table, "keys") else hint
        raise DataError(f"Expected a pandas, polars or Arrow table or a path, not a {type(table).__name__}.{hint}")
    if len(set(names)) < len(names):  # The second `age` is `age_2`, as it was when learning.
        from rulewright.records.read import read_table

        return columns(read_table(table), wanted, options)
    check_named_columns(names, options)
    inner = nested_columns(names, [name for name in wanted if "." in name], table.__getitem__)
    flat = find_columns(names, [name for name in wanted if name not in inner])
    found = {name: table[actual] for name, actual in flat.items()}
    if isinstance(table, pd.DataFrame):
        found = {name: x.to_numpy() if isinstance(x.dtype, np.dtype) else x.array for name, x in found.items()}
    return found | inner


def check_frame(table: Any, attributes: Mapping[str, m.Attribute]) -> None:
    """Refuse a frame that was read from its file otherwise than these attributes would have read it."""
    if isinstance(table, pd.DataFrame) and NOTATION in table.attrs and table.columns.is_unique:
        for name, column in find_columns(table.columns, attributes, required=False).items():
            check_read_alike(attributes[name], table[column], by_range=True)


def settled_options(
    table: Any, cells: Mapping[str, Any], attributes: Mapping[str, m.Attribute], options: ReadOptions | None
) -> ReadOptions | None:
    """The options, with what a frame's other columns show of numbers or dates that it holds as text."""
    typed = {name for name, column in cells.items() if isinstance(column, np.ndarray) and column.dtype != object}
    untyped = [each for name, each in attributes.items() if name not in typed and each.type in SETTING_OF_TYPE]
    return with_frame_notation(table, untyped, options or DEFAULTS) if untyped else options


def _check_codes(attribute: m.Attribute, options: ReadOptions) -> None:
    """Refuse a special code that the rules do not know, as they would take it for an amount."""
    for code in options.codes_of(attribute.name) or ():
        if code.value not in attribute.code_values:
            raise DataError(
                f"{code.value} is not among the codes of `{attribute.name}`. A special code is part of what the rules "
                "mean, so declare it in the attribute, or learn them with it."
            )


def _as_doubles(column: Any) -> Any:
    """A column of narrow floats by their binary values, and not their shortest decimals. Any other stays as it is."""
    if isinstance(column, np.ndarray):
        return column.astype(float, copy=False) if column.dtype.kind == "f" else column
    kind = getattr(as_array(column[:1]), "type", None)
    return pc.cast(as_array(column), pa.float64()) if kind in (pa.float32(), pa.float16()) else column


class Reader:
    """One attribute's column."""

    def __init__(self, attribute: m.Attribute, column: Any, options: ReadOptions | None, compiled: bool) -> None:
        if attribute.verbatim and attribute.type == "number":
            column = _as_doubles(column)
        self.attribute, self.column, self.options = attribute, column, (options or DEFAULTS).of(attribute.name)
        _check_codes(attribute, self.options)
        self.numeric = attribute.type not in ("text", "boolean")
        # Where the column is read in one piece: its cells, their problems, and the sorted rows of those.
        self.whole: tuple[Cells, Problems, np.ndarray] | None = None
        self.usual: tuple[Any, ...] = ()  # the texts that a kernel matches, leaving only the others to `records`
        typed = column.dtype.kind in "fiu" if isinstance(column, np.ndarray) else is_numeric(as_array(column[:1]))
        if self.numeric and not typed:
            # The decimal mark and the order in dates are settled by the whole column, so it is read in one piece.
            read, problems = read_column(attribute, column, options)
            self.whole = cells_of(read, True), problems, np.array(sorted(problems), int)
        elif compiled and attribute.type == "text" and is_text(as_array(column[:1])):
            closed = attribute.values and not attribute.open
            self.usual = attribute.values if closed else self._usual(column[:SAMPLE])

    def _usual(self, sample: Any) -> tuple[Any, ...]:
        """The declared values and those of the sample that read as themselves, unless most cells differ."""
        labels = read_codes(self.attribute, sample, self.options)[1]
        same = read_codes(self.attribute, list(labels), self.options)[0] == np.arange(len(labels))
        return labels if same.all() and len(labels) <= len(self.attribute.values) + SAMPLE // 4 else ()

    def read(self, start: int, stop: int) -> tuple[Cells, Problems]:
        """The cells of these rows, in which a bad one is missing, and the problems by position among them."""
        if self.whole:
            every, known, rows = self.whole
            inside = rows[rows.searchsorted(start) : rows.searchsorted(stop)].tolist()
            cells, problems = every[start:stop], {row - start: known[row] for row in inside}
        elif self.numeric:
            given = self.column[start:stop]
            if self._is_clean(given):
                return widened(given), {}
            read, problems = read_column(self.attribute, given, self.options)
            cells = cells_of(read, True)
        else:
            cells, problems = self._labels(as_array(self.column[start:stop]))
        if not self.attribute.optional and (gaps := is_missing(cells)).any():
            problems = dict.fromkeys(np.flatnonzero(gaps).tolist(), missing(self.attribute)) | problems
        return cells, problems

    def _is_clean(self, given: Any) -> bool:
        """Whether every cell is a valid number as it stands, which the least and the greatest are enough to show."""
        attribute = self.attribute
        if not isinstance(given, np.ndarray) or not len(given):
            return False
        has_right_type = attribute.type == "number" or (attribute.type == "integer" and given.dtype.kind != "f")
        if attribute.values or not has_right_type:
            return False
        low, high = limits(attribute)
        least, most = widened(np.array([given.min(), given.max()])).tolist()
        if any(least <= code <= most for code in gap_codes(attribute, self.options).numbers):
            return False
        return low <= least and most <= high  # NaN fails both.

    def _labels(self, array: Any) -> tuple[Coded, Problems]:
        if not self.usual or not is_text(array):
            codes, labels, problems = read_codes(self.attribute, array, self.options)
            return Coded(codes, labels), problems
        from rulewright.engine.deciding.frame.arrow_text import match

        codes, rows = match(array, self.usual)
        if not len(rows):
            return Coded(codes, self.usual), {}
        found, labels, problems = read_codes(self.attribute, array.take(rows), self.options)
        every = {label: code for code, label in enumerate(dict.fromkeys((*self.usual, *labels)))}
        codes = codes.astype(np.int32)
        codes[rows] = Coded(found, labels).table(every, -1, -1).take(found)
        return Coded(codes, tuple(every)), dict(zip(rows[list(problems)].tolist(), problems.values()))
