"""A column as items: its values, or bands of its numbers.

Everything here is worked out from the column's distinct cells and their counts, whatever order they come in, so a
table gives the same items on one machine and on a cluster.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import inf
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulewright.errors import DataError, LimitError
from rulewright.extractors.training.quantiles import round_cuts
from rulewright.grammar import model as m
from rulewright.records.column import Column
from rulewright.records.inferring.column_types import StrayCell

BANDS = 4
FEW_NUMBERS = 12  # A column with no more distinct numbers than this keeps them, unless its bands are asked for.
MAX_VALUES = 1000  # of one attribute that reach the minimum support
SAMPLE = 100  # rows, roughly, in the small table that a column's type is inferred from
MAX_KINDS = 50_000  # A table with more kinds of row than this gives a sample of them.
RARE = 5  # Inference treats a value apart when it is seen fewer times than this.

Bands = int | Sequence[float] | None


class Tally(NamedTuple):
    """A column's distinct cells that are not null, and the rows that hold each."""

    cells: list[Any]
    counts: np.ndarray
    dtype: pd.CategoricalDtype | None = None
    attrs: dict[Any, Any] | None = None  # The column's, which say how its file was written.


class Kinds(NamedTuple):
    """A table's distinct rows of items, as `codes` with -1 for none, and the undesired and desired rows of each."""

    codes: np.ndarray
    counts: np.ndarray


@dataclass(frozen=True, eq=False)
class Items:
    """An attribute's `values`, and for each cell of its tally, and lastly for null, a position among them or -1."""

    attribute: m.Attribute
    values: tuple[m.Value | m.Band, ...]
    lookup: np.ndarray

    @property
    def name(self) -> str:
        return self.attribute.name

    def only(self, kept: Sequence[int] | np.ndarray) -> Items:
        """These values alone, in this order."""
        moved = np.full(len(self.values) + 1, -1, np.min_scalar_type(-len(kept) - 1))
        moved[kept] = np.arange(len(kept))
        return replace(self, values=tuple(self.values[code] for code in kept), lookup=moved[self.lookup])

    def frequent(self, tally: Tally, support: int) -> Items:
        """Without the values that too few rows hold to be in any rule."""
        held = np.bincount(self.lookup[:-1] + 1, tally.counts, len(self.values) + 1)[1:]
        kept = np.flatnonzero(held >= support)
        if len(kept) > MAX_VALUES:
            raise LimitError(
                f'"{self.name}" has {len(kept):,} values that reach the minimum support, and the limit is '
                f"{MAX_VALUES:,}. Raise min_support, put its values into bands or groups, or leave it out."
            )
        return self.only(kept)


def typed(name: str, tally: Tally, rows: int, infer: Callable[[pd.Series], Column]) -> Column:
    """The tally's cells as a column, whose attribute is inferred from a small table with the same shares of them."""
    order = np.arange(len(tally.cells))
    if len(order) <= SAMPLE or isinstance(tally.cells[0], str):
        order = np.array(sorted(order.tolist(), key=lambda at: (-tally.counts[at], str(tally.cells[at]))), np.intp)
    counts = tally.counts[order]
    # Each cell is there in proportion to its rows, but often enough not to look rare unless it is.
    fewest = np.minimum(counts, RARE if len(order) <= MAX_VALUES else 1)
    repeats = np.maximum(fewest, counts * SAMPLE // max(rows, SAMPLE))
    if all(isinstance(cell, str) and not re.search(r"\d", cell) for cell in tally.cells):
        repeats = np.minimum(repeats, RARE)  # Shares only tell numbers with a few stray words from text.
    sample = [tally.cells[at] for at in np.repeat(order, repeats).tolist()]
    series = pd.Series(sample, dtype=tally.dtype, name=name)
    series.attrs = tally.attrs or {}
    try:
        column = infer(series)
    except StrayCell as error:  # Its row is one of the small table, which the user does not have.
        raise DataError(error.problem) from None
    data = np.empty(len(order))
    data[order] = column.data[repeats.cumsum() - 1]
    return replace(column, data=data)


def itemize(column: Column, tally: Tally, bands: Bands = None) -> Items:
    """The column's values in their order, or so many bands, or the bands between the given cuts.

    Each special code is a value of its own, after those.
    """
    if special := column.attribute.code_values:
        amounts = itemize(column.amounts(), tally, bands)
        lookup = amounts.lookup.astype(np.int32)
        for place, code in enumerate(special, len(amounts.values)):
            lookup[:-1][column.data == code] = place
        return Items(column.attribute, (*amounts.values, *special), lookup)
    present = ~np.isnan(column.data)
    numbers, codes = np.unique(column.data[present], return_inverse=True)
    values: tuple[Any, ...]
    if bands is None or column.labels:
        values = tuple(map(column.value, numbers.tolist()))
    else:
        held = np.bincount(codes, tally.counts[present], len(numbers))
        cuts = round_cuts(numbers, held, bands) if isinstance(bands, int) else list(map(float, bands))
        if column.attribute.type != "number":
            cuts = sorted(set(np.ceil(cuts).tolist()))
        codes = np.searchsorted(cuts, numbers, side="right")[codes]
        values = tuple(m.Band(*ends) for ends in pairwise([-inf, *cuts, inf]))
    lookup = np.full(len(present) + 1, -1, np.int32)
    lookup[:-1][present] = codes
    items = Items(column.attribute, values, lookup)
    if column.labels and not column.attribute.ordered:
        return items.only(sorted(range(len(values)), key=values.__getitem__))
    return items if len(values) > 1 or bands is None else itemize(column, tally)


def has_many_numbers(column: Column) -> bool:
    amounts = column.amounts().data
    return not column.labels and len(np.unique(amounts[~np.isnan(amounts)])) > FEW_NUMBERS
