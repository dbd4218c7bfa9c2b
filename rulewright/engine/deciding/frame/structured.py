"""Columns of timestamps, of lists and of text for functions. Arrow reads plain cells, and `records` the others."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulewright.engine.deciding.frame.cells import (
    Cells,
    Lists,
    Stamps,
    Texts,
    cells_of_kind,
    is_missing,
    joined,
    length,
)
from rulewright.engine.deciding.frame.functions import as_arrow, is_ascii
from rulewright.engine.deciding.frame.inputs import Problems, Reader
from rulewright.engine.deciding.record.compile import missing
from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.grammar.checking.declarations import kind
from rulewright.records.arrays import as_array, is_text, text_bytes
from rulewright.records.cells import SpeltText, read_cell
from rulewright.records.options import DEFAULTS, ReadOptions
from rulewright.records.structured import item_attribute

SHORTEST_TIMESTAMP = len("2026-03-02T10:15:00Z")
LAST_COLON = len("2026-03-02T10:15")
# Microseconds from 1970 to the years 2 and 9998, between which no offset leads out of the calendar.
EARLIEST, LATEST = -62e15, 253e15

# Where the sign and the four digits of "+01:00" stand, counted from the end, and the minutes that each digit is worth.
OFFSET_PLACES, OFFSET_MINUTES = (6, 5, 4, 2, 1), (600, 60, 10, 1)

Plain = tuple[Cells, np.ndarray]  # the cells, and the rows that are not plainly valid


def reader(
    attribute: m.Attribute, column: Any, options: ReadOptions | None, compiled: bool, only_in_calls: bool
) -> Reader | CheckedReader:
    """What reads an attribute's column."""
    options = options or DEFAULTS
    has_codes = attribute.missing or options.of(attribute.name).missing
    if attribute.type == "timestamp":
        return CheckedReader(attribute, column, options, _plain_stamps)
    if m.is_list(attribute.type):
        return CheckedReader(attribute, column, options, partial(_plain_lists, compiled=compiled))
    if only_in_calls and not has_codes and is_text(as_array(column[:1])):
        return CheckedReader(attribute, column, options, _plain_texts)
    return Reader(attribute, column, options, compiled)


@dataclass
class CheckedReader:
    """`plain` reads the cells that are plainly valid, or gives None. `read_cell` judges each other one."""

    attribute: m.Attribute
    column: Any
    options: ReadOptions
    plain: Callable[[m.Attribute, Any], Plain | None]

    def read(self, start: int, stop: int) -> tuple[Cells, Problems]:
        given = self.column[start:stop]
        # An array of objects keeps each timestamp's own offset, which Arrow would not.
        array = given if isinstance(given, np.ndarray) and not _all_text(given) else as_array(given)
        if isinstance(array, pa.Array) and pa.types.is_dictionary(array.type):
            array = array.dictionary_decode()
        found = self.plain(self.attribute, array) if len(array) else None
        if found is None:
            cells, problems = self._judged(array)
        else:
            (cells, unchecked), problems = found, {}
            if len(rows := np.flatnonzero(unchecked)):
                judged, faults = self._judged(array.take(rows))
                problems = {int(rows[at]): text for at, text in faults.items()}
                cells = _replaced(cells, unchecked, judged)
        if not self.attribute.optional:
            problems = dict.fromkeys(np.flatnonzero(is_missing(cells)).tolist(), missing(self.attribute)) | problems
        return cells, problems

    def _judged(self, array: Any) -> tuple[Cells, Problems]:
        if is_text(array):
            coded = array.dictionary_encode(null_encoding="encode")
            given, which = coded.dictionary.to_pylist(), coded.indices.to_numpy()
        else:
            given, which = list(array) if isinstance(array, np.ndarray) else array.to_pylist(), np.arange(len(array))
        values: list[Any] = [None] * len(given)
        faults = {}
        for at, cell in enumerate(given):
            try:
                values[at] = read_cell(self.attribute, cell, self.options)
            except DataError as error:
                faults[at] = str(error)
        bad = np.flatnonzero(np.isin(which, list(faults))).tolist()
        return cells_of_kind(values, kind(self.attribute.type))[which], {row: faults[which[row]] for row in bad}


def _all_text(cells: np.ndarray) -> bool:
    import pandas as pd

    return cells.dtype == object and pd.api.types.infer_dtype(cells) == "string"


def _replaced(cells: Any, rows: np.ndarray, others: Any) -> Cells:
    if isinstance(cells, Texts):
        return Texts(pc.replace_with_mask(cells.array, pa.array(rows), as_arrow(others).cast(cells.array.type)))
    places = np.arange(len(rows))
    places[rows] = len(rows) + np.arange(length(others))
    return joined([cells, others])[places]


def _plain_texts(attribute: m.Attribute, array: Any) -> Plain | None:
    """Plain text is ASCII, with no space at either end."""
    data, offsets = text_bytes(array) if is_text(array) else ((), ())
    if not len(data):
        return None
    first, last = np.take(data, offsets[:-1], mode="clip"), np.take(data, np.subtract(offsets[1:], 1), mode="clip")
    unchecked = (np.minimum(first, last) <= ord(" ")) | (offsets[1:] == offsets[:-1])
    if isinstance(attribute, SpeltText):
        unchecked |= (last == ord("0")) & (np.take(data, np.subtract(offsets[1:], 2), mode="clip") == ord("."))
    if not is_ascii(array):
        unchecked |= ~pc.string_is_ascii(array).fill_null(True).to_numpy(zero_copy_only=False)
    return Texts(array), unchecked


def _plain_stamps(attribute: m.Attribute, array: Any) -> Plain | None:
    if isinstance(array, np.ndarray) or attribute.missing:
        return None
    if pa.types.is_timestamp(array.type) and array.type.tz:
        array = array.cast(pa.timestamp("us", array.type.tz), safe=False)
        instants = _microseconds(array)
        offsets = np.rint((_microseconds(pc.local_timestamp(array)) - instants) / 1e6)
        return Stamps(instants, np.nan_to_num(offsets)), ~((instants > EARLIEST) & (instants < LATEST))
    data, ends = text_bytes(array) if is_text(array) else ((), ())
    if not len(data):
        return None
    starts, stops = np.asarray(ends[:-1]), np.asarray(ends[1:])
    sign, *digits = (np.take(data, stops - back, mode="clip") for back in OFFSET_PLACES)
    is_utc, ahead, behind = digits[-1] == ord("Z"), sign == ord("+"), sign == ord("-")
    plain = (stops - starts >= SHORTEST_TIMESTAMP) & (np.take(data, starts + LAST_COLON, mode="clip") == ord(":"))
    plain &= is_utc | ahead | behind
    try:
        instants = _microseconds(
            (array if plain.all() else pc.if_else(plain, array, None)).cast(pa.timestamp("us", "UTC"))
        )
    except pa.ArrowInvalid:
        return None
    minutes = sum((digit - np.int16(ord("0"))) * worth for digit, worth in zip(digits, OFFSET_MINUTES))
    offsets = 60.0 * minutes * (ahead.view(np.int8) - behind.view(np.int8))
    return Stamps(instants, offsets), ~((instants > EARLIEST) & (instants < LATEST))


def _microseconds(times: pa.Array) -> np.ndarray:
    return times.cast(pa.int64()).to_numpy(zero_copy_only=False).astype(float)


def _plain_lists(attribute: m.Attribute, array: Any, compiled: bool) -> Plain | None:
    if isinstance(array, np.ndarray) and attribute.type == "list of text":
        with suppress(pa.ArrowException, UnicodeError, TypeError):
            if set(map(type, array)) <= {list, tuple, np.ndarray, type(None)}:
                array = pa.array(array, pa.list_(pa.string()))
    if not isinstance(array, pa.ListArray | pa.LargeListArray):
        return None
    flat = array.flatten()
    if is_text(flat) and attribute.type != "list of text":  # One cell must not settle the notation of another.
        return None
    items, problems = Reader(item_attribute(attribute), flat, None, compiled).read(0, len(flat))
    lists = Lists.of(array.value_lengths().fill_null(-1).to_numpy(), items)
    unchecked = np.zeros(len(array), bool)
    if problems:
        unchecked[lists.owners()[list(problems)]] = True
    return lists, unchecked
