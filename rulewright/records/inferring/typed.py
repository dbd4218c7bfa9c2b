"""A file's columns in their types, and what their text showed of how they are written."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulewright.errors import DataError
from rulewright.grammar.model import Attribute
from rulewright.records import notation
from rulewright.records.arrays import clues, holds_any, is_text, settle
from rulewright.records.cells import LARGEST_INTEGER, percent_scale, quoted
from rulewright.records.columns import read_column
from rulewright.records.inferring.column_types import Reading, examine, has_measure, trimmed
from rulewright.records.inferring.locale import SETTING_OF_TYPE, Habits
from rulewright.records.options import ReadOptions
from rulewright.records.text_columns import ARROW_TEXT, TEXT
from rulewright.records.written import ASSUMED, NOTATION

# How `1.234` and `04.03.2024` are read with nothing to go by.
_FAILING_ALL_ELSE = {"decimal": ".", "dates": "dmy"}
_TIME_OF_DAY = r"[1-9]\d?:\d\d|:(0?[1-9]|[1-9]0)"


def typed_columns(
    table: pa.Table,
    cells: Mapping[str, tuple[str, pa.Array]],
    attributes: Mapping[str, Attribute],
    options: ReadOptions,
    separator: str | None,
) -> pd.DataFrame:
    """A file's table as a frame, which remembers for learning how each typed column was written.

    Args:
        table: The file as it was read.
        cells: For each column of the frame, its name in `table` and its cells.
        attributes: Those that are known, by which their columns are read.
        options: What the user said of the file.
        separator: The one that the file has, if it is text.
    """
    declared = {own: attributes[name] for name, (own, _) in cells.items() if name in attributes}
    habits = Habits(lambda: [table], options, separator, declared)
    columns, written = {}, {}
    for name, (own, given) in cells.items():
        attribute, chosen = attributes.get(name), options.of(name)
        if attribute and attribute.type == "text":
            columns[name] = series_of(trimmed(name, given, chosen))
            continue
        if not (is_text(given) or chosen.missing):
            columns[name] = series_of(given)
            continue
        assumed = {}
        if attribute and is_text(given) and (setting := SETTING_OF_TYPE.get(attribute.type)):
            reading = _as_declared(attribute, given, _settled(habits, own, given, setting, chosen))
        else:
            reading = examine(name, given, chosen)
            if reading.column and (setting := SETTING_OF_TYPE.get(reading.column.attribute.type)):
                settled = _settled(habits, own, given, setting, chosen)
                alone = settle(given, setting, chosen)
                if settled not in (chosen, alone):
                    reading = examine(name, given, settled)
                if not getattr(alone, setting):
                    assumed = _assumed(given, setting, settled)
        columns[name] = typed(name, reading, chosen, keep_units=not attribute)
        if (reading.notation or assumed) and columns[name].dtype != TEXT:  # Text still shows its own notation.
            written[name] = reading.notation | assumed
    frame = pd.DataFrame(columns, copy=False)
    if written:
        frame.attrs[NOTATION] = json.dumps(written, ensure_ascii=False)
    return frame


def _assumed(cells: pa.Array, setting: str, settled: ReadOptions) -> dict[str, Any]:
    """For a column that does not settle its own notation, that by which its cells with two readings were read."""
    if next(clues(cells, setting), None) is None:
        return {}
    return {ASSUMED: {setting: getattr(settled, setting) or _FAILING_ALL_ELSE[setting]}}


def _settled(habits: Habits, name: str, cells: pa.Array, setting: str, options: ReadOptions) -> ReadOptions:
    settled = replace(options, **habits.settings(name, cells, setting))
    if settled.in_doubt:  # A frame cannot carry the doubt to whoever reads it next.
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
    elif (
        kind == "boolean" or not ((column.data > np.floor(column.data)) | (np.abs(column.data) > LARGEST_INTEGER)).any()
    ):
        whole = np.nan_to_num(column.data).astype(bool if kind == "boolean" else np.int64)
        series = series_of(pa.array(whole, mask=gaps))
    else:
        series = pd.Series(column.data, copy=False)
    if reading.strays:
        series = series.astype(object)
        series.iloc[list(reading.strays)] = cells.take(list(reading.strays)).to_pylist()
    return series
