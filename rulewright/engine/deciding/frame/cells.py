"""How a batch holds the values of one name, and the ways between those forms and single values.

A number or a date is an array of doubles with NaN for a missing one. Text and booleans are `Coded`, though text that
functions work on may be `Texts`. The others are `Stamps` and `Lists`. Each is indexed by rows as an array is.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from rulewright.engine.lowering.plan import Kind, number
from rulewright.grammar import model as m
from rulewright.grammar.functions import dates
from rulewright.grammar.functions.table import NUMERIC

FEW = 6  # Up to this many values, comparing with each beats a look-up.
TRUTHS = (False, True)


@dataclass(frozen=True, eq=False)
class Coded:
    """Each row's position among distinct labels, or -1 where it has none."""

    codes: np.ndarray
    labels: Sequence[Any]

    @cached_property
    def positions(self) -> dict[Any, int]:
        return {label: code for code, label in enumerate(self.labels)}

    def __getitem__(self, rows: Any) -> Coded:
        return Coded(self.codes[rows], self.labels)

    def among(self, labels: Iterable[Any]) -> np.ndarray:
        """Whether each row has one of these labels."""
        wanted = [self.positions[label] for label in labels if label in self.positions]
        if len(wanted) <= FEW:
            return equals_any(self.codes, wanted)
        table = np.zeros(len(self.labels) + 1, bool)
        table[wanted] = True
        return table.take(self.codes)

    def table(self, positions: dict[Any, int], other: int, gap: int) -> np.ndarray:
        """For each code, and lastly for -1, the position that another list gives its label."""
        return np.array([*(positions.get(label, other) for label in self.labels), gap], np.int32)


@dataclass(frozen=True, eq=False)
class Texts:
    """Text in an Arrow array, which spares finding the distinct cells of a column that has many."""

    array: Any

    def __getitem__(self, rows: Any) -> Texts:
        if isinstance(rows, slice):
            return Texts(self.array[rows])
        return Texts(self.array.filter(rows) if rows.dtype == bool else self.array.take(rows))

    def among(self, labels: Iterable[Any]) -> np.ndarray:
        import pyarrow as pa
        import pyarrow.compute as pc

        return pc.is_in(self.array, pa.array(labels, self.array.type)).to_numpy(zero_copy_only=False, writable=True)


@dataclass(frozen=True, eq=False)
class Stamps:
    """Timestamps: the microseconds since 1970 began in UTC, or NaN, and the offset in seconds."""

    instants: np.ndarray
    offsets: np.ndarray

    def __getitem__(self, rows: Any) -> Stamps:
        return Stamps(self.instants[rows], self.offsets[rows])


@dataclass(frozen=True, eq=False)
class Lists:
    """Each row's `sizes` items from its `starts` on. A missing list has the size -1."""

    starts: np.ndarray
    sizes: np.ndarray
    items: Any
    is_packed: bool = False  # whether `items` are just these lists' own, in order

    @staticmethod
    def of(sizes: np.ndarray, items: Cells) -> Lists:
        """Lists whose items follow one another."""
        counts = np.maximum(sizes, 0)
        return Lists(np.cumsum(counts, dtype=np.int64) - counts, sizes, items, is_packed=True)

    def __getitem__(self, rows: Any) -> Lists:
        return Lists(self.starts[rows], self.sizes[rows], self.items)

    def owners(self) -> np.ndarray:
        """The row of each item, once they are `packed`."""
        return np.repeat(np.arange(len(self.sizes)), np.maximum(self.sizes, 0))

    def packed(self) -> Lists:
        """The same lists, with just their items, in order."""
        if self.is_packed:
            return self
        counts = np.maximum(self.sizes, 0)
        packed = Lists.of(self.sizes, self.items)
        places = np.repeat(self.starts - packed.starts, counts) + np.arange(counts.sum())
        return replace(packed, items=self.items[places])


Cells: TypeAlias = np.ndarray | Coded | Texts | Stamps | Lists


def length(cells: Cells) -> int:
    match cells:
        case Coded(array) | Texts(array) | Stamps(array) | Lists(array):
            return len(array)
    return len(cells)


def is_missing(cells: Cells) -> np.ndarray:
    match cells:
        case Coded(codes) | Lists(_, codes):
            return codes < 0
        case Texts(array):
            return array.is_null().to_numpy(zero_copy_only=False)
        case Stamps(instants):
            return np.isnan(instants)
    return np.isnan(cells)


def without(cells: Cells, rows: np.ndarray) -> Cells:
    """A copy in which the rows of a mask are missing."""
    match cells:
        case Coded(codes, labels):
            return Coded(np.where(rows, -1, codes), labels)
        case Texts():
            return without(as_coded(cells), rows)
        case Stamps(instants, offsets):
            return Stamps(np.where(rows, np.nan, instants), offsets)
        case Lists(starts, sizes, items):
            return Lists(starts, np.where(rows, -1, sizes), items)
    return np.where(rows, np.nan, cells)


def joined(parts: Sequence[Any]) -> Any:
    """Cells of one kind, one part after another."""
    match parts[0]:
        case np.ndarray():
            return np.concatenate(parts)
        case Stamps():
            return Stamps(joined([part.instants for part in parts]), joined([part.offsets for part in parts]))
        case Lists():
            parts = [part.packed() for part in parts]
            items = [part.items for part in parts if length(part.items)]  # An empty list may be of any kind.
            return Lists.of(joined([part.sizes for part in parts]), joined(items) if items else parts[0].items)
    coded = list(map(as_coded, parts))
    labels = dict.fromkeys(label for part in coded for label in part.labels)
    positions = {label: code for code, label in enumerate(labels)}
    return Coded(np.concatenate([part.table(positions, -1, -1).take(part.codes) for part in coded]), list(labels))


def cells_from(values: Sequence[Any], numeric: bool) -> Any:
    """Python values that are neither timestamps nor lists, with None for a missing one."""
    if numeric:
        return np.array([np.nan if value is None else number(value) for value in values], float)
    codes: dict[Any, int] = {}
    found = [-1 if value is None else codes.setdefault(value, len(codes)) for value in values]
    return Coded(np.array(found, np.int32), list(codes))


def cells_of_kind(values: Sequence[Any], kind: Kind) -> Any:
    """Values of any kind, as Python or one record holds them."""
    if kind == "timestamp":
        instants = [np.nan if each is None else dates.instant(each) for each in values]
        offsets = [0.0 if each is None else each.utcoffset() / timedelta(seconds=1) for each in values]
        return Stamps(np.array(instants, float), np.array(offsets, float))
    if m.is_list(kind):
        sizes = np.array([-1 if each is None else len(each) for each in values], np.int32)
        return Lists.of(sizes, cells_of_kind([item for each in values for item in each or ()], m.item_kind(kind)))
    return cells_from(values, kind in NUMERIC)


def held_values(cells: Cells) -> list[Any]:
    """Each row's value as one record holds it."""
    match cells:
        case Coded(codes, labels):
            return [labels[code] if code >= 0 else None for code in codes.tolist()]
        case Texts(array):
            return array.to_pylist()
        case Stamps(instants, offsets):
            return [dates.moment(at, by) if at == at else None for at, by in zip(instants.tolist(), offsets.tolist())]
        case Lists():
            packed = cells.packed()
            items, spans = held_values(packed.items), zip(packed.starts.tolist(), packed.sizes.tolist())
            return [tuple(items[start : start + size]) if size >= 0 else None for start, size in spans]
    return cells.tolist()


def as_coded(cells: Coded | Texts) -> Coded:
    if isinstance(cells, Coded):
        return cells
    coded = cells.array.dictionary_encode()
    return Coded(coded.indices.fill_null(-1).to_numpy(), coded.dictionary.to_pylist())


def distinct_rows(columns: Sequence[Cells], rows: int) -> tuple[np.ndarray, np.ndarray]:
    """One row for each distinct combination of values, and which of those each row equals."""
    first, which = np.zeros(min(rows, 1), int), np.zeros(rows, int)
    for codes in (codes for cells in columns for codes in _identities(cells)) if rows > 1 else ():
        _, first, which = np.unique(which * (int(codes.max()) + 1) + codes, return_index=True, return_inverse=True)
    return first, which


def _identities(cells: Cells) -> list[np.ndarray]:
    """Whole numbers from 0, which together are equal only in rows whose values are."""
    match cells:
        case Coded() | Texts():
            return [as_coded(cells).codes.astype(int) + 1]
        case Stamps(instants, offsets):
            return _identities(instants) + _identities(offsets)
        case Lists():
            if (most := cells.sizes.max()) > FEW or not length(cells.items):
                return _identities(cells_from(held_values(cells), numeric=False))
            places = (np.where(at < cells.sizes, cells.starts + at, 0) for at in range(most))
            return [cells.sizes + 1, *(codes for each in places for codes in _identities(cells.items[each]))]
    return [np.unique(cells, return_inverse=True)[1]]


def equals_any(cells: np.ndarray, values: list[Any]) -> np.ndarray:
    found = cells == values[0] if values else np.zeros(len(cells), bool)
    for value in values[1:]:
        found |= cells == value
    return found
