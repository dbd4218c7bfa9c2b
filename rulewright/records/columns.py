"""A whole column, read as its attribute says.

Arrow and numpy read the cells that are plainly valid. `read_cell` judges each distinct other one, so the two agree.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulewright.errors import DataError
from rulewright.grammar.model import Attribute, Value
from rulewright.grammar.notes import Note
from rulewright.records.arrays import as_array, distinct, is_numeric, is_text, widened
from rulewright.records.cells import LARGEST_INTEGER, AmbiguousCell, find_columns, gap_codes, read_cell
from rulewright.records.clues import settle
from rulewright.records.column import Column
from rulewright.records.formatted import formatted_numbers
from rulewright.records.options import DEFAULTS, ReadOptions
from rulewright.records.written import check_read_alike

__all__ = ["find_columns", "read_codes", "read_column"]

EPOCH = date(1970, 1, 1).toordinal()
_LARGEST = float(np.finfo(np.float64).max)
_WIDEST_RANGES = {"integer": (-LARGEST_INTEGER, LARGEST_INTEGER), "date": (1, date.max.toordinal())}
_HEAD_CELLS = 100  # They show which quick way of reading a column is worth trying. Every way gives the same values.
_MANY_CELLS = 1000  # Fewer are read as quickly one by one.
_ISO_START = r"^\s*\d{4}-"
_ISO_DATE = r"^\d{4}-\d\d-\d\d$"
_ISO_TIMESTAMP = r"^(\d{4}-\d\d-\d\d)[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?$"


def read_column(attribute: Attribute, cells: Any, options: ReadOptions | None = None) -> tuple[Column, dict[int, str]]:
    """The typed column, and the problem of each bad cell by its position. A bad cell is NaN, as a missing one is.

    Each cell reads as in `read_cell`, with the decimal mark or date order that the column's first clear cell shows.
    """
    check_read_alike(attribute, cells)
    if attribute.values or attribute.type in ("text", "boolean"):
        codes, labels, problems = read_codes(attribute, cells, options)
        return Column(attribute, np.append(np.arange(len(labels), dtype=float), np.nan)[codes], labels), problems
    array = _array(cells)
    options = _settled(attribute, array, options or DEFAULTS)
    data = _plain_dates(array) if attribute.type == "date" else _numbers(attribute, array, options)
    if data is None:
        data, problems = _judge(attribute, array, options, as_double, np.nan)
        return Column(attribute, data), problems
    rows, problems = _rows_to_judge(attribute, array, data, options), {}
    if len(rows):
        data = data.copy()
        data[rows], found = _judge(attribute, array.take(rows), options, as_double, np.nan)
        problems = dict(zip(rows[list(found)].tolist(), found.values()))
    return Column(attribute, data), problems


def read_codes(
    attribute: Attribute, cells: Any, options: ReadOptions | None = None
) -> tuple[np.ndarray, tuple[Value, ...], dict[int, str]]:
    """Each cell's position among the labels (-1 if it is missing or bad), the labels, and the problems.

    The labels are the attribute's values, and then any others that its open domain let in.
    """
    array = as_array(cells)
    known = attribute.values or ((False, True) if attribute.type == "boolean" else ())
    labels = {label: code for code, label in enumerate(known)}
    options = _settled(attribute, array, options or DEFAULTS)
    codes, problems = _judge(attribute, array, options, lambda value: labels.setdefault(value, len(labels)), -1)
    return codes, tuple(labels), problems


def as_double(value: Any) -> float:
    return float(value.toordinal() if isinstance(value, date) else value)


def _array(cells: Any) -> Any:
    """As `as_array`, but numpy's numbers are left as they are, which saves marking their gaps."""
    dtype = getattr(cells, "dtype", None)
    return np.asarray(cells) if isinstance(dtype, np.dtype) and dtype.kind in "fiu" else as_array(cells)


def _settled(attribute: Attribute, array: Any, options: ReadOptions) -> ReadOptions:
    options = options.of(attribute.name)
    if attribute.type in ("text", "boolean") or (isinstance(array, np.ndarray) and array.dtype != object):
        return options
    if attribute.type == "date":
        return settle(array, "dates", replace(options, in_doubt=True) if attribute.dates == "ymd" else options)
    return settle(array, "decimal", options)


def _judge(
    attribute: Attribute, array: Any, options: ReadOptions, code: Callable[[Value], float], gap: float
) -> tuple[np.ndarray, dict[int, str]]:
    """The code of each row's value, and the problems, from one call of `read_cell` for each distinct cell."""
    cells, positions = distinct(as_array(array) if isinstance(array, np.ndarray) and array.dtype != object else array)
    table = np.full(len(cells) + 1, gap, np.int32 if gap == -1 else float)
    faults: dict[int, str] = {}
    for position, cell in enumerate(cells):
        try:
            if (value := read_cell(attribute, cell, options)) is not None:
                table[position] = code(value)
        except AmbiguousCell as error:
            faults[position] = Note(str(error), "ambiguous")
        except DataError as error:
            faults[position] = str(error)
    if not faults:
        return table.take(positions), {}
    bad = np.zeros(len(table), bool)
    bad[list(faults)] = True
    rows = np.flatnonzero(bad[positions])
    return table.take(positions), dict(zip(rows.tolist(), map(faults.__getitem__, positions[rows].tolist())))


def _numbers(attribute: Attribute, array: Any, options: ReadOptions) -> np.ndarray | None:
    """As `_plain_numbers`, but a long column of formatted amounts is read too."""
    mark = _plain_mark(attribute, options)
    if not is_text(array) or len(array) < _MANY_CELLS:
        return _plain_numbers(array, mark)
    head = array[:_HEAD_CELLS]
    if np.isnan(_plain_text_numbers(head, mark)).sum() - head.null_count > _HEAD_CELLS / 4:
        return formatted_numbers(attribute, array, options)
    data = _plain_text_numbers(array, mark)
    unread = np.isnan(data)
    if unread.sum() - array.null_count >= _MANY_CELLS:  # Such as the few amounts that have a thousands mark.
        data = data.copy()
        data[unread] = formatted_numbers(attribute, array.filter(unread), options)
    return data


def _plain_mark(attribute: Attribute, options: ReadOptions) -> str | None:
    """The decimal mark of plainly written cells, or None if only whole numbers are plain."""
    if options.decimal:
        return options.decimal
    # A column that has not settled its mark has only cells such as 1.234, which `read_cell` must judge.
    return None if options.in_doubt or attribute.decimal == "," else "."


def _plain_numbers(array: Any, mark: str | None) -> np.ndarray | None:
    """The cells that are plain numbers, with NaN for the others, or None if the column is not of a kind to hold any."""
    if isinstance(array, np.ndarray):
        return None if array.dtype == object else widened(array)
    if is_numeric(array):
        return widened(array.to_numpy(zero_copy_only=False))
    if pa.types.is_decimal(array.type):  # Through text, since Arrow's own cast is not always to the nearest double.
        return _plain_numbers(array.cast(pa.string()), ".")
    return _plain_text_numbers(array, mark) if is_text(array) else None


def _plain_text_numbers(array: pa.Array, mark: str | None) -> np.ndarray:
    if mark != ".":  # A point may then group thousands, so a cell that has one is made unreadable.
        array = pc.replace_substring(array, ".", "x")
    if mark == ",":
        array = pc.replace_substring(array, ",", ".")
    return _cast(array, pa.float64(), r"^-?\d+(\.\d+)?$").to_numpy(zero_copy_only=False)


def _plain_dates(array: Any) -> np.ndarray | None:
    """Each ISO date's ordinal, with NaN for the other cells, or None if the column is not of a kind to hold any."""
    if isinstance(array, np.ndarray):
        return None
    try:
        if is_text(array):
            head = array[:_HEAD_CELLS]
            if pc.any(pc.match_substring_regex(head, _ISO_START)).as_py() is False:
                return None
            array = _cast(_without_times(array), pa.date32(), _ISO_DATE)
        elif not (pa.types.is_date(array.type) or pa.types.is_timestamp(array.type)):
            return None
        days = array.cast(pa.date32(), safe=False).cast(pa.int32())
    except pa.ArrowInvalid:
        return None
    return np.add(days.to_numpy(zero_copy_only=False), EPOCH, dtype=float)


def _without_times(text: pa.Array) -> pa.Array:
    longest = pc.max(pc.binary_length(text)).as_py() or 0
    return pc.replace_substring_regex(text, _ISO_TIMESTAMP, r"\1") if longest > len("2000-01-01") else text


def _cast(text: pa.Array, to: pa.DataType, pattern: str) -> pa.Array:
    """The text as that type, with null for cells that Arrow cannot read."""
    try:
        text[:_HEAD_CELLS].cast(to)  # Failing is slow, so fail early.
        return text.cast(to)
    except pa.ArrowInvalid:
        text = pc.ascii_trim_whitespace(text)
        return pc.if_else(pc.match_substring_regex(text, pattern), text, None).cast(to)


def _rows_to_judge(attribute: Attribute, array: Any, data: np.ndarray, options: ReadOptions) -> np.ndarray:
    """The rows that hold something, but not plainly a valid value."""
    low, high = _WIDEST_RANGES.get(attribute.type, (-_LARGEST, _LARGEST))
    low = low if attribute.low is None else max(low, as_double(attribute.low))
    high = high if attribute.high is None else min(high, as_double(attribute.high))
    valid = (data >= low) & (data <= high)
    whole = array.dtype.kind != "f" if isinstance(array, np.ndarray) else pa.types.is_integer(array.type)
    if attribute.type == "integer" and not whole:
        valid &= data == np.floor(data)
    if attribute.missing or options.missing:
        gaps = gap_codes(attribute, options)
        for code in gaps.days if attribute.type == "date" else gaps.numbers:
            valid &= data != as_double(code)
    rows = np.zeros(0, int) if valid.all() else np.flatnonzero(~valid)
    if not len(rows):
        return rows
    if is_text(array):
        return rows[array.is_valid().to_numpy(zero_copy_only=False)[rows]]
    return rows[~np.isnan(data[rows])]
