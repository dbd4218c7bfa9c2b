"""What mining asks of a table: tallies of its columns, and counts of item sets."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any, Protocol

import numpy as np
import pandas as pd

from rulewright.extractors.actions.bitsets import count, pack
from rulewright.extractors.actions.items import MAX_KINDS, Items, Kinds, Tally
from rulewright.extractors.actions.pairing import Counter
from rulewright.records.arrays import as_array, distinct
from rulewright.records.inferring.locale import with_inferred_notation
from rulewright.records.options import DEFAULTS, ReadOptions
from rulewright.records.read import read_table

# From pandas 3 on, a shallow copy is a snapshot: a column is copied before anyone writes to it.
_COPIES_ON_WRITE = not pd.__version__.startswith("2.")


class Table(Protocol):
    names: list[str]
    rows: int
    notes: Sequence[str]  # on how it was read
    lasting: bool  # whether it can still be read, unchanged, after mining returns

    def tallies(self, names: Sequence[str], most: int | None = None) -> dict[str, Tally]:
        """The tally of each of these columns, or of each that has at most so many distinct cells."""

    def counter(self, items: Sequence[Items], side: Items) -> AbstractContextManager[Counter]:
        """A function that counts sets of these items, in the rows with each of the side's two values."""

    def kinds(self, items: Sequence[Items], side: Items) -> Kinds:
        """The kinds of row that have one of the side's two values, or `MAX_KINDS` of them."""


def open_table(source: Any, expect: Sequence[str], options: ReadOptions | None) -> Table:
    if any(kind.__module__.startswith("pyspark.sql") for kind in type(source).__mro__):
        from rulewright.extractors.actions.spark import SparkTable

        return SparkTable(source)
    return LocalTable(source, expect, options)


class LocalTable:
    lasting = True

    def __init__(self, source: Any, expect: Sequence[str], options: ReadOptions | None) -> None:
        self._frame = read_table(source, expect=expect, options=options).copy(deep=not _COPIES_ON_WRITE)
        self.names, self.rows = list(map(str, self._frame.columns)), len(self._frame)
        self.notes: Sequence[str] = self._frame.attrs.get("notes", ())
        self.options = with_inferred_notation(self._frame, options or DEFAULTS)
        self._positions: dict[str, np.ndarray] = {}

    def tallies(self, names: Sequence[str], most: int | None = None) -> dict[str, Tally]:
        found = {}
        for name in names:
            column = self._frame.iloc[:, self.names.index(name)]
            if most and len(np.unique(distinct(as_array(column.iloc[: 20 * most]))[1])) > most + 1:
                continue
            cells, positions = distinct(as_array(column))
            counts = np.bincount(positions + 1, minlength=len(cells) + 1)[1:]
            used = np.flatnonzero(counts)  # A categorical column may list values that no row holds.
            if most and len(used) > most:
                continue
            moved = np.full(len(cells) + 1, -1, np.min_scalar_type(-len(used) - 1))
            moved[used] = np.arange(len(used))
            whole = len(used) == len(cells)
            self._positions[name] = positions.astype(moved.dtype) if whole else moved[positions]
            cells = cells if whole else [cells[position] for position in used]
            dtype = column.dtype if isinstance(column.dtype, pd.CategoricalDtype) else None
            found[name] = Tally(cells, counts[used], dtype, column.attrs)
        return found

    @contextmanager
    def counter(self, items: Sequence[Items], side: Items) -> Iterator[Counter]:
        *codes, sides = (each.lookup.take(self._positions[each.name]) for each in (*items, side))
        yield partial(count, pack(codes, [len(each.values) for each in items], sides))

    def kinds(self, items: Sequence[Items], side: Items) -> Kinds:
        *codes, sides = (each.lookup.take(self._positions[each.name]) for each in (*items, side))
        rows = pd.DataFrame(dict(enumerate(codes)) | {"undesired": sides == 0, "desired": sides == 1})
        counted = rows[sides >= 0].groupby(list(range(len(codes))), as_index=False).sum()
        if len(counted) > MAX_KINDS:
            counted = counted.sample(MAX_KINDS, random_state=0)
        table = counted.to_numpy(np.int64)
        return Kinds(table[:, :-2], table[:, -2:])
