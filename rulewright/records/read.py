"""A file, or a frame of any library, as a pandas frame."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import Any, TypeGuard

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulewright.errors import DataError
from rulewright.grammar.model import Attribute
from rulewright.hints import FilePath, Table
from rulewright.records.arrays import as_array, holds_any, is_text, settle
from rulewright.records.cells import LARGEST_INTEGER, find_columns
from rulewright.records.files.header import column_names
from rulewright.records.files.readers import open_source
from rulewright.records.inferring.column_types import Reading, examine, trimmed
from rulewright.records.inferring.locale import Habits
from rulewright.records.options import DEFAULTS, ReadOptions
from rulewright.records.text_columns import ARROW_TEXT

__all__ = ["ReadOptions", "read_table", "typed_frame"]

_TOTAL = re.compile(r"\s*(grand )?(totals?|sum):?\s*", re.IGNORECASE)


def read_table(
    source: Table, *, expect: Iterable[str | Attribute] = (), options: ReadOptions | None = None
) -> pd.DataFrame:
    """A table from a CSV, TSV, Parquet, JSON Lines or xlsx file, or from a pandas, polars or Arrow frame.

    A file's column that is all numbers, dates or booleans comes back as such, and any other as text. `expect` holds
    names that the header should have, and those found are spelt that way. Give an attribute in place of a name, and a
    column of its labels stays text. A frame's cells are left as they are. Column names are always distinct strings.
    """
    options, expect = options or DEFAULTS, list(expect)
    wanted = [str(getattr(item, "name", item)) for item in expect]
    if not isinstance(source, str | os.PathLike):
        frame = _as_frame(source)
        names = _respelt(frame.columns, wanted)
        return frame if names == list(frame.columns) else frame.set_axis(names, axis=1)
    with open_source(source, wanted, options) as opened:
        table = pa.Table.from_batches(opened.batches()).cast(pa.schema(zip(opened.names, opened.types)))
    table, notes = _without_totals(table) if opened.sheetlike else (table, [])
    habits = Habits(lambda: [table], options, opened.separator)
    labels = {item.name for item in expect if isinstance(item, Attribute) and item.type == "text"}
    columns = {}
    for given, own, name in zip(opened.header, opened.names, _respelt(opened.header, wanted)):
        cells = as_array(table[own])
        if (not given.strip() and _is_blank(cells)) or own.startswith("__index_level_"):
            continue
        if name in labels or not (is_text(cells) or options.missing):
            columns[name] = _series(trimmed(name, cells, options) if name in labels else cells)
            continue
        reading = examine(name, cells, options)
        if reading.column and reading.column.attribute.type != "boolean":
            setting = "dates" if reading.column.attribute.type == "date" else "decimal"
            settled = habits.options(own, cells, setting)
            reading = (
                examine(name, cells, settled) if settled not in (options, settle(cells, setting, options)) else reading
            )
        columns[name] = _typed(name, reading, options, keep_units=True)
    frame = pd.DataFrame(columns, copy=False)
    if notes:
        frame.attrs["notes"] = notes
    return frame


def is_path(table: object) -> TypeGuard[FilePath]:
    """Whether a table was given as a file, and not as a frame."""
    return isinstance(table, str | os.PathLike)


def typed_frame(frame: Any, options: ReadOptions | None = None) -> pd.DataFrame:
    """Every column, with text that is all numbers, dates or booleans turned into those. A stray word is an error."""
    frame, options = read_table(frame), options or DEFAULTS
    columns, notes = {}, list(frame.attrs.get("notes", ()))
    for name, series in frame.items():
        columns[name] = series.array
        if series.dtype.kind in "OU" or options.missing or options.text:
            if isinstance(series.dtype, pd.CategoricalDtype) and not options.missing:
                continue
            reading = examine(name, series, options)
            if reading.strays:
                raise reading.refusal()
            labels = None if reading.column else _series(trimmed(name, reading.cells, options, notes))
            columns[name] = (_typed(name, reading, options) if labels is None else labels).array
    typed = pd.DataFrame(columns, index=frame.index, copy=False)
    if notes:
        typed.attrs["notes"] = notes
    return typed


def _as_frame(source: Any) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    if hasattr(source, "__arrow_c_stream__"):
        table = pa.table(source)
        columns = dict(enumerate(_series(as_array(column)) for column in table.columns))
        return pd.DataFrame(columns, copy=False).set_axis(table.column_names, axis=1)
    try:
        if source is not None and not isinstance(source, pd.Series):
            return pd.DataFrame(source)
    except (ValueError, TypeError):
        pass
    raise DataError(
        f"A table is a file's path or a frame of pandas, polars or Arrow, not this {type(source).__name__}."
    )


def _respelt(header: Iterable[Any], wanted: list[str]) -> list[str]:
    header = list(header)
    names = column_names(header)
    found = find_columns(["" if name is None else str(name) for name in header], wanted, required=False)
    spelling = {actual: name for name, actual in found.items()}
    return [spelling.get(str(given), name) for given, name in zip(header, names)]


def _series(cells: pa.Array) -> pd.Series:
    """Arrow cells in pandas, where a gap does not make floats of whole numbers, nor objects of booleans."""
    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()} if cells.null_count else {}
    return cells.to_pandas(types_mapper=(ARROW_TEXT | nullable).get, date_as_object=False)


def _typed(name: str, reading: Reading, options: ReadOptions, keep_units: bool = False) -> pd.Series:
    """The column in its type, with whatever that would lose left as text."""
    column, cells = reading.column, reading.cells
    if column is None or reading.ambiguous or (keep_units and column.attribute.unit):
        return _series(trimmed(name, cells, options))
    gaps, kind = np.isnan(column.data), column.attribute.type
    if kind == "date" and not is_text(cells):
        return _series(pc.if_else(pa.array(gaps), None, cells))
    if kind == "date" and holds_any(cells, b":") and pc.any(pc.match_substring_regex(cells, _TIME_OF_DAY)).as_py():
        return _series(trimmed(name, cells, options))
    if kind == "date":
        series = column.to_series()
    elif (
        kind == "boolean" or not ((column.data > np.floor(column.data)) | (np.abs(column.data) > LARGEST_INTEGER)).any()
    ):
        whole = np.nan_to_num(column.data).astype(bool if kind == "boolean" else np.int64)
        series = _series(pa.array(whole, mask=gaps))
    else:
        series = pd.Series(column.data, copy=False)
    if reading.strays:
        series = series.astype(object)
        series.iloc[list(reading.strays)] = cells.take(list(reading.strays)).to_pylist()
    return series


_TIME_OF_DAY = r"[1-9]\d?:\d\d|:(0?[1-9]|[1-9]0)"


def _is_blank(cells: pa.Array) -> bool:
    return cells.null_count == len(cells) or (is_text(cells) and pc.all(pc.utf8_is_space(cells)).as_py())


def _without_totals(table: pa.Table) -> tuple[pa.Table, list[str]]:
    """The table without a last row that says it is a total, unless other rows say so too."""
    for column in table.columns if len(table) > 1 else ():
        if (cell := column[-1].as_py()) is None:
            continue
        if isinstance(cell, str) and _TOTAL.fullmatch(cell) and pc.sum(pc.equal(column, cell)).as_py() == 1:
            return table.slice(0, len(table) - 1), [f'Left out the last row, which is headed "{cell.strip()}".']
        break
    return table, []
