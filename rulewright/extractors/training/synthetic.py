"""Plausible synthetic rows, for asking a model about records that the table happens to lack.

Each is a real row with some cells taken from a similar row, as in MUNGE (Bucilua, Caruana and Niculescu-Mizil,
2006). So every value is one that was seen. A pair of values that the table clearly never holds is taken back.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from rulewright.extractors.training.quantiles import equal_bands
from rulewright.records.column import Column

NUMBER_BANDS = 6
MAX_CATEGORIES = 30
SURPRISE = 5  # A pair of values is impossible if it is never seen where chance would give this many.
MAX_STUDIED = 20_000
MAX_CELLS = 2_000  # Pairs are checked among this many values of the first columns.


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
) -> Sources:
    """Where the cells of new rows come from. About `share` are from the most similar of `rivals` random rows.

    `near` lists the rows to vary, and the default is all.
    """
    rows = len(columns[0].data)
    bands = np.column_stack([_bands(column) for column in columns])
    bases = np.resize(rng.permutation(rows if near is None else near), count)
    donors = rng.integers(rows, size=(rivals, count))
    likeness = [(bands[each] == bands[bases]).sum(axis=1) * (each != bases) for each in donors]
    donors = donors[np.argmax(likeness, axis=0), np.arange(count)]
    swapped = rng.random((count, len(columns)), np.float32) < share

    ends = np.cumsum(bands.max(axis=0).astype(np.int32) + 1)
    checked = int(np.searchsorted(ends, MAX_CELLS, side="right"))
    cells = bands[:, :checked] + np.r_[0, ends[: checked - 1]].astype(np.int32)
    impossible = _impossible(cells[rng.permutation(rows)[:MAX_STUDIED]], int(ends[checked - 1]))
    suspects = np.arange(count if impossible.nnz else 0)
    while len(suspects):
        taken = swapped[suspects, :checked]
        made = np.where(taken, cells[donors[suspects]], cells[bases[suspects]])
        clashes = _one_hot(made, impossible.shape[0]) @ impossible
        wrong = taken & (np.take_along_axis(clashes.toarray(), made, axis=1) > 0)
        swapped[suspects, :checked] = taken & ~wrong
        suspects = suspects[wrong.any(axis=1)]
    return Sources(bases, np.where(swapped, donors[:, None], bases[:, None]))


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
