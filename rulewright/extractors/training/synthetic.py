"""Plausible synthetic rows, for asking a model about records that the table happens to lack.

Each is a real row with some cells taken from a similar row, as in MUNGE (Bucilua, Caruana and Niculescu-Mizil,
2006). So every value is one that was seen. A pair of values that the table clearly never holds is taken back.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri

from rulewright.extractors.training.quantiles import equal_bands
from rulewright.records.column import Column

NUMBER_BANDS = 6
MAX_CATEGORIES = 30
SURPRISE = 5  # A pair of values is impossible if it is never seen where chance would give this many.
MAX_STUDIED = 20_000
MAX_CELLS = 2_000  # Pairs are checked among this many values of the first columns.
DONOR_SHARES = 0.15, 0.5  # A blended number is between this little and this much of the way to the donor's.
BLEND_NOISE = 0.1  # in standard deviations. Without it, new rows would lie only on lines between real ones.


class Sources(NamedTuple):
    """For each new row, the real row that it varies, and by column the real row that each cell is from."""

    bases: np.ndarray
    cells: np.ndarray


def synthetic_rows(columns: Sequence[Column], count: int, rng: np.random.Generator, **how: Any) -> tuple[Column, ...]:
    """`count` new rows, as columns like the given ones. The keywords are those of `synthetic_sources`."""
    sources = synthetic_sources(columns, count, rng, **how)
    return tuple(column.take(rows) for column, rows in zip(columns, sources.cells.T))


def synthetic_sources(
    columns: Sequence[Column],
    count: int,
    rng: np.random.Generator,
    *,
    near: np.ndarray | None = None,
    share: float = 0.4,
    rivals: int = 4,
    blend: bool = False,
) -> Sources:
    """Where the cells of new rows come from.

    Args:
        columns: The real rows.
        count: How many rows to make.
        rng: The source of randomness.
        near: The rows to vary. The default is all.
        share: About this share of a row's cells are taken from its *donor*, a similar row.
        rivals: The donor is the most similar of this many random rows.
        blend: Move all of a row's numbers part of the way to its donor's, in place of swapping some of them.
    """
    rows = len(columns[0].data)
    bands = np.column_stack([_bands(column) for column in columns])
    bases = np.resize(rng.permutation(rows if near is None else near), count)
    candidates = rng.integers(rows, size=(rivals, count))
    likeness = [(bands[each] == bands[bases]).sum(axis=1) * (each != bases) for each in candidates]
    donors = candidates[np.argmax(likeness, axis=0), np.arange(count)]
    is_swapped = rng.random((count, len(columns)), np.float32) < share
    sources = Sources(bases, np.where(is_swapped, donors[:, None], bases[:, None]))
    if blend:
        _blend_numbers(sources, columns, donors, rng)
    _undo_impossible_pairs(sources, bands, rng)
    return sources


def _blend_numbers(sources: Sources, columns: Sequence[Column], donors: np.ndarray, rng: np.random.Generator) -> None:
    """Give each row numbers between its own and its donor's, which keeps the correlations that swaps would break.

    The blend is of normal scores, as in a Gaussian copula. It only ranks the new rows, and the real values are then
    dealt out in that order. So each column keeps its values and their spread.
    """
    bases = sources.bases
    donor_share = rng.uniform(*DONOR_SHARES, len(bases))
    for cells, column in zip(sources.cells.T, columns):
        ranks = pd.Series(column.data).rank().to_numpy()  # A gap has the rank NaN.
        if column.labels or len(np.unique(ranks[~np.isnan(ranks)])) <= 2:
            continue
        scores = ndtri(ranks / (np.count_nonzero(~np.isnan(ranks)) + 1))
        blended = (1 - donor_share) * scores[bases] + donor_share * scores[donors]
        blended += rng.normal(0, BLEND_NOISE, len(bases))
        known = np.flatnonzero(~np.isnan(blended))  # Where either row has a gap, the swap stands.
        real_in_order = bases[known[np.argsort(scores[bases[known]], kind="stable")]]
        cells[known[np.argsort(blended[known])]] = real_in_order


def _undo_impossible_pairs(sources: Sources, bands: np.ndarray, rng: np.random.Generator) -> None:
    """Give a row back its own cells wherever new ones make a pair of values that the table clearly never holds."""
    # The bands of the first columns are numbered in one run, so that one matrix holds every pair of them.
    ends = np.cumsum(bands.max(axis=0).astype(np.int32) + 1)
    checked = int(np.searchsorted(ends, MAX_CELLS, side="right"))
    values = bands[:, :checked] + np.r_[0, ends[: checked - 1]].astype(np.int32)
    impossible = _impossible(values[rng.permutation(len(values))[:MAX_STUDIED]], int(ends[checked - 1]))
    suspects = np.arange(len(sources.bases) if impossible.nnz else 0)
    while len(suspects):  # A cell that is given back may clash with another new one.
        bases, cells = sources.bases[suspects], sources.cells[suspects, :checked]
        made = np.take_along_axis(values, cells, axis=0)
        clashes = (_one_hot(made, impossible.shape[0]) @ impossible).toarray()
        is_wrong = (made != values[bases]) & (np.take_along_axis(clashes, made, axis=1) > 0)
        sources.cells[suspects, :checked] = np.where(is_wrong, bases[:, None], cells)
        suspects = suspects[is_wrong.any(axis=1)]


def _bands(column: Column) -> np.ndarray:
    """A small code for each cell: 0 for a gap, and else its category or its part of the range."""
    gaps = np.isnan(column.data)
    values, places, counts = np.unique(column.data[~gaps], return_inverse=True, return_counts=True)
    if column.labels or len(values) <= NUMBER_BANDS:
        codes = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), MAX_CATEGORIES)
    else:
        codes = equal_bands(counts, NUMBER_BANDS)
    bands = np.zeros(len(gaps), np.int8)
    bands[~gaps] = codes[places] + 1
    return bands


def _one_hot(cells: np.ndarray, size: int) -> sparse.csr_array:
    starts = np.arange(len(cells) + 1) * cells.shape[1]
    return sparse.csr_array((np.ones(cells.size, np.float32), cells.ravel(), starts), (len(cells), size))


def _impossible(cells: np.ndarray, size: int) -> sparse.csr_array:
    """Which values of two columns are never seen together, though each is common."""
    held = _one_hot(cells, size)
    together = (held.T @ held).toarray()
    expected = np.outer(together.diagonal(), together.diagonal()) / len(cells)
    column = np.zeros(size, int)
    column[cells] = np.arange(cells.shape[1])
    return sparse.csr_array((together == 0) & (expected >= SURPRISE) & (column[:, None] != column), dtype=np.float32)
