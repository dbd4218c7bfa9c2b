"""A file's columns in their types, and what their text showed of how they are written."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulewright.errors import DataError
from rulewright.grammar.model import Attribute
from rulewright.records import notation
from rulewright.records.arrays import as_array, as_text, holds_any, is_text
from rulewright.records.cells import percent_scale, quoted
from rulewright.records.clues import clues, settle
from rulewright.records.columns import read_column
from rulewright.records.inferring.column_types import Reading, examine, has_measure, trimmed
from rulewright.records.inferring.locale import SETTING_OF_TYPE, TableNotation, with_frame_notation
from rulewright.records.options import ReadOptions
from rulewright.records.text_columns import ARROW_TEXT, TEXT
from rulewright.records.threads import map_columns
from rulewright.records.written import ASSUMED, NOTATION

# How `1.234` and `04.03.2024` are read with nothing to go by.
_DEFAULT_NOTATION = {"decimal": ".", "dates": "dmy"}
# A time other than midnight, which a column of dates would lose.
_TIME_OF_DAY = r"[1-9]\d?:\d\d|:(0?[1-9]|[1-9]0)"


class _Typed(NamedTuple):
    series: pd.Series
    notation: dict[str, Any]  # How its text was written, as in `Reading`.


def typed_columns(
    table: pa.Table,
    file_names: Mapping[str, str],
    attributes: Mapping[str, Attribute],
    options: ReadOptions,
    separator: str | None,
) -> pd.DataFrame:
    """A file's table as a frame, which remembers for learning how each typed column was written.

    Args:
        table: The file as it was read.
        file_names: For each column of the frame, its name in `table`.
        attributes: Those that are known, by which their columns are read.
        options: What the user said of the file.
        separator: The one that the file has, if it is text.
    """
    declared = {own: attributes[name] for name, own in file_names.items() if name in attributes}
    table_notation = TableNotation(lambda: [table], options, separator, declared)

    def read(name: str) -> _Typed:
        own = file_names[name]
        cells = as_array(table[own])
        settled = partial(_settled, table_notation, own, cells, options.of(name))
        return _typed_column(name, cells, attributes.get(name), options.of(name), settled)

    columns = dict(zip(file_names, map_columns(read, file_names, len(table))))
    frame = pd.DataFrame({name: column.series for name, column in columns.items()}, copy=False)
    # A column that stays text still shows its own notation.
    written = {name: each.notation for name, each in columns.items() if each.notation and each.series.dtype != TEXT}
    if written:
        frame.attrs[NOTATION] = json.dumps(written, ensure_ascii=False)
    return frame


def with_settled_columns(frame: pd.DataFrame, attributes: Sequence[Attribute], options: ReadOptions) -> pd.DataFrame:
    """The frame with each column typed whose notation only its other columns show, so that it can be read alone."""
    settled = with_frame_notation(frame, attributes, options)
    for attribute in attributes if settled != options else ():
        name, own = attribute.name, settled.of(attribute.name)
        if name in dict(settled.columns) and name in frame and not own.in_doubt:
            reading = _as_declared(attribute, as_text(frame[name]), own)
            frame = frame.copy(deep=False)
            frame[name] = typed(name, reading, own).array
    return frame


def _typed_column(
    name: str, cells: pa.Array, attribute: Attribute | None, options: ReadOptions, settled: Callable[[str], ReadOptions]
) -> _Typed:
    """One column. `settled` gives the options once the whole table has settled "decimal" or "dates" for it."""
    if attribute and attribute.type == "text":
        # Numbers stay numbers, since only the attribute knows that 7 is "007". So do timestamps and lists.
        is_spelt = is_text(cells) or pa.types.is_dictionary(cells.type)
        return _Typed(series_of(trimmed(name, cells, options) if is_spelt else cells), {})
    if not (is_text(cells) or options.missing):
        return _Typed(series_of(cells), {})
    if attribute and is_text(cells) and (setting := SETTING_OF_TYPE.get(attribute.type)):
        return _Typed(typed(name, _as_declared(attribute, cells, settled(setting)), options), {})

    reading, assumed = examine(name, cells, options), {}
    if reading.column and reading.has_clues:
        setting = SETTING_OF_TYPE[reading.column.attribute.type]
        by_table, by_column = settled(setting), settle(cells, setting, options)
        if by_table not in (options, by_column):
            reading = examine(name, cells, by_table)
        if not getattr(by_column, setting):  # The column does not settle itself, so note how it was read.
            assumed = {ASSUMED: {setting: getattr(by_table, setting) or _DEFAULT_NOTATION[setting]}}
    return _Typed(typed(name, reading, options, keep_units=not attribute), reading.notation | assumed)


def _settled(
    table_notation: TableNotation, name: str, cells: pa.Array, options: ReadOptions, setting: str
) -> ReadOptions:
    settled = replace(options, **table_notation.settings(name, cells, setting))
    if settled.in_doubt and setting == "decimal":  # A frame cannot carry the doubt to whoever reads it next.
        cell, _ = next(clues(cells, setting))
        raise DataError(f"{quoted(cell)} in `{name}` {notation.two_numbers(cell.strip())}.")
    return settled


def _as_declared(attribute: Attribute, cells: pa.Array, options: ReadOptions) -> Reading:
    """The cells in their attribute's notation. Whether their values are valid is left to whoever decides."""
    lenient = replace(attribute, values=(), ordered=False, open=False)
    if attribute.type != "date":
        scale = percent_scale(attribute)
        lenient = replace(lenient, type="number", low=None, high=None, percent=scale)  # type: ignore[arg-type]
    return Reading(cells, *read_column(lenient, cells, options))


def series_of(cells: pa.Array) -> pd.Series:
    """Arrow cells in pandas, where a gap does not make floats of whole numbers, nor objects of booleans."""
    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()} if cells.null_count else {}
    return cells.to_pandas(types_mapper=(ARROW_TEXT | nullable).get, date_as_object=False)


def typed(name: str, reading: Reading, options: ReadOptions, keep_units: bool = False) -> pd.Series:
    """The column in its type, with whatever that would lose left as text."""
    column, cells = reading.column, reading.cells
    if column is None or reading.ambiguous or (keep_units and has_measure(column.attribute)):
        return series_of(trimmed(name, cells, options))
    gaps, kind = np.isnan(column.data), column.attribute.type
    if kind == "date" and not is_text(cells):
        return series_of(pc.if_else(pa.array(gaps), None, cells))
    if kind == "date" and holds_any(cells, b":") and pc.any(pc.match_substring_regex(cells, _TIME_OF_DAY)).as_py():
        return series_of(trimmed(name, cells, options))
    if kind == "date":
        series = column.to_series()
    elif kind == "boolean" or column.is_whole():
        filled = np.where(gaps, 0, column.data) if gaps.any() else column.data
        whole = filled.astype(bool if kind == "boolean" else np.int64)
        series = series_of(pa.array(whole, mask=gaps)) if gaps.any() else pd.Series(whole, copy=False)
    else:
        series = pd.Series(column.data, copy=False)
    if reading.strays:
        series = series.astype(object)
        series.iloc[list(reading.strays)] = cells.take(list(reading.strays)).to_pylist()
    return series
