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
from rulewright.grammar.model import Attribute, is_list
from rulewright.hints import FilePath, Table
from rulewright.records.arrays import as_array, is_text
from rulewright.records.cells import check_named_columns, find_columns
from rulewright.records.files.header import column_names
from rulewright.records.files.readers import open_source
from rulewright.records.files.source import Source
from rulewright.records.inferring.column_types import examine, trimmed
from rulewright.records.inferring.typed import series_of, typed, typed_columns, with_settled_columns
from rulewright.records.options import DEFAULTS, ReadOptions

__all__ = ["ReadOptions", "read_table", "typed_frame"]

_TOTAL = re.compile(r"\s*(grand )?(totals?|sum):?\s*", re.IGNORECASE)
_INFINITY = re.compile(r"\s*[+-]?inf(inity)?\s*", re.IGNORECASE)


def read_table(
    source: Table, *, expect: Iterable[str | Attribute] = (), options: ReadOptions | None = None
) -> pd.DataFrame:
    """A table from a CSV, TSV, Parquet, JSON Lines or xlsx file, or from a pandas, polars or Arrow frame.

    A file's column that is all numbers, dates or booleans comes back as such, and any other as text. A frame's cells
    are left as they are, unless only its other columns show how an expected attribute's are written. Column names are
    always distinct strings. Whatever was guessed or left out of a file is told in the frame's `attrs["notes"]`.

    Args:
        source: A file's path, or a frame.
        expect: Names that the header should have. Those found are spelt this way. Give an attribute in place of a
            name, and its column is read as it says.
        options: How the file is written, where it does not show that.
    """
    options, expect = options or DEFAULTS, list(expect)
    wanted = [str(getattr(item, "name", item)) for item in expect]
    if not isinstance(source, str | os.PathLike):
        frame = _as_frame(source)
        names = _respelt(frame.columns, expect)
        check_named_columns(names, options)
        frame = frame if names == list(frame.columns) else frame.set_axis(names, axis=1)
        return with_settled_columns(frame, [item for item in expect if isinstance(item, Attribute)], options)
    with open_source(source, wanted, options) as opened:
        table = _whole(opened)
    opened.require(opened.names)
    table, total_notes = _without_totals(table) if opened.sheetlike else (table, [])
    notes = [*opened.notes, *total_notes]
    check_named_columns(column_names(opened.header), options)
    file_names = {}
    for given, own, name in zip(opened.header, opened.names, _respelt(opened.header, expect)):
        is_pandas_index = own.startswith("__index_level_")
        if (given.strip() or not _is_blank(as_array(table[own]))) and not is_pandas_index:
            file_names[name] = own
    attributes = {item.name: item for item in expect if isinstance(item, Attribute)}
    for name, attribute in list(attributes.items()):
        if attribute.type == "timestamp" or is_list(attribute.type):  # They stay as they are written.
            attributes[name] = Attribute(name, "text", optional=True)
    frame = typed_columns(table, file_names, attributes, options, opened.separator)
    if notes:
        frame.attrs["notes"] = notes
    return frame


def cells_as_given(path: FilePath, wanted: list[str], options: ReadOptions) -> pd.DataFrame:
    """The rows of `read_table`, and any row of totals after them, with no text read as a number or a date."""
    with open_source(path, wanted, options) as opened:
        return _as_frame(_whole(opened))


def _whole(source: Source) -> pa.Table:
    """All the batches, in the types that the file states."""
    columns = pa.Table.from_batches(source.batches(streamed=False)).columns
    return pa.table([column.cast(kind) for column, kind in zip(columns, source.types)], names=source.names)


def is_path(table: object) -> TypeGuard[FilePath]:
    """Whether a table was given as a file, and not as a frame."""
    return isinstance(table, str | os.PathLike)


def typed_frame(frame: Any, options: ReadOptions | None = None) -> pd.DataFrame:
    """Every column, with text that is all numbers, dates or booleans turned into those. A stray word is an error."""
    frame, options = read_table(frame), options or DEFAULTS
    columns, notes = {}, list(frame.attrs.get("notes", ()))
    for name, series in frame.items():
        columns[name] = series.array
        if series.dtype.kind in "OU" or options.of(name).missing or options.text:
            if isinstance(series.dtype, pd.CategoricalDtype) and not options.of(name).missing:
                continue
            reading = examine(name, series, options)
            if reading.strays:
                raise reading.refusal()
            labels = None if reading.column else series_of(trimmed(name, reading.cells, options, notes))
            columns[name] = (typed(name, reading, options) if labels is None else labels).array
    converted = pd.DataFrame(columns, index=frame.index, copy=False)
    if notes:
        converted.attrs["notes"] = notes
    return converted


def without_infinities(frame: pd.DataFrame) -> pd.DataFrame:
    """A file's table with a gap, and a note, for each `inf` among numbers. Learning reads them so too."""
    frame, notes = frame.copy(deep=False), []
    for name, series in list(frame.items()):
        if len(rows := np.flatnonzero(infinite := _infinite(series))):
            frame[name] = series.mask(infinite)
            others = f", as are {len(rows) - 1:,} more" if len(rows) > 1 else ""
            notes.append(f"Row {rows[0] + 1}: `{name}` is infinite. It is read as missing{others}.")
    if notes:
        frame.attrs["notes"] = [*frame.attrs.get("notes", ()), *notes]
    return frame


def _infinite(series: pd.Series) -> np.ndarray:
    if series.dtype.kind == "f":
        return np.isinf(series.to_numpy(float, na_value=np.nan))
    if series.dtype == object:  # Numbers with stray words among them. Labels have a type of text.
        return np.array([isinstance(cell, str) and bool(_INFINITY.fullmatch(cell)) for cell in series], bool)
    return np.zeros(len(series), bool)


def _as_frame(source: Any) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    if hasattr(source, "__arrow_c_stream__"):
        table = pa.table(source)
        columns = dict(enumerate(series_of(as_array(column)) for column in table.columns))
        return pd.DataFrame(columns, copy=False).set_axis(table.column_names, axis=1)
    try:
        if source is not None and not isinstance(source, pd.Series):
            return pd.DataFrame(source)
    except (ValueError, TypeError):
        pass
    raise DataError(
        f"A table is a file's path or a frame of pandas, polars or Arrow, not this {type(source).__name__}."
    )


def _respelt(header: Iterable[Any], expect: list[str | Attribute]) -> list[str]:
    """A distinct name for each column, spelt as it is expected."""
    header = list(header)
    names = column_names(header)
    # This refuses a bare name that is there twice. It is a target, and its copy would give the answer away.
    find_columns(map(str, header), [item for item in expect if isinstance(item, str)], required=False)
    found = find_columns(names, [str(getattr(item, "name", item)) for item in expect], required=False)
    spelling = {actual: name for name, actual in found.items()}
    return [spelling.get(name, name) for name in names]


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
