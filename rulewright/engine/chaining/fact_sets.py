"""Large recursions: a compact set of facts, and graph search. Importing this loads numba."""

from __future__ import annotations

import numpy as np

from rulewright.engine.chaining import kernels, tables_numpy
from rulewright.engine.chaining.tables import IdTable

BITMAP_BITS = 28  # 32 MB
FIRST_CELLS = 1 << 24  # Memory that is never written costs nothing.


class Bitmap:
    """A bit for each possible row. It has `room` for ids below that number."""

    def __init__(self, width: int, bits: int) -> None:
        self.bits, self.room = bits, 1 << bits
        self.cells = np.zeros(1 << bits * width >> 3 or 1, np.uint8)

    def add(self, table: IdTable) -> IdTable:
        """Add the rows, and return those that are new."""
        new = kernels.mark_new(self.cells, np.array(table.columns, np.int32), self.bits)
        return table if len(new) == table.size else IdTable(table.width, columns=tables_numpy.take(table, new))


class SmallSets:
    """A hash set for each value of one column. Joins give runs of rows that share it, so those stay in cache."""

    room = 1 << 31

    def __init__(self, sample: IdTable) -> None:
        self.owner = int(np.argmin([np.count_nonzero(np.diff(column)) for column in sample.columns]))
        self.sets = np.zeros((0, 3), np.int64)
        self.cells, self.used = np.zeros(FIRST_CELLS, np.int32), 0

    def add(self, table: IdTable) -> IdTable:
        """Add the rows, and return those that are new."""
        others, new = list(table.columns), np.empty(table.size, bool)
        owners, width = others.pop(self.owner), len(others)
        rows = np.stack(others, axis=1).ravel() + 1
        if (needed := int(owners.max()) + 1) > len(self.sets):
            self.sets = _grown(self.sets, 2 * needed)
        done = 0
        while True:
            rest = owners[done:], rows[done * width :], new[done:]
            more, self.used = kernels.insert_new(self.sets, self.cells, self.used, *rest, (0,) * width)
            if (done := done + more) == table.size:
                return tables_numpy.where(table, new)
            self.cells = _grown(self.cells[: self.used * width], 4 * len(self.cells))


def _grown(old: np.ndarray, length: int) -> np.ndarray:
    new = np.zeros((length, *old.shape[1:]), old.dtype)
    new[: len(old)] = old
    return new


def packed_set(sample: IdTable, ids: int) -> Bitmap | SmallSets:
    """An empty set for rows like these, of so many ids."""
    bits = ids.bit_length()
    return Bitmap(sample.width, bits) if sample.width == 1 or bits * sample.width <= BITMAP_BITS else SmallSets(sample)


def search(seeds: IdTable, edges: IdTable, limit: int) -> IdTable:
    """Each seed row, with its last column moved along any number of edges. It stops soon after `limit` rows."""
    count = seeds.width - 1
    found, (sources, _) = tables_numpy.Index(seeds, count), edges.columns
    groups = np.append(found.starts[:-1][found.sizes > 0], seeds.size)
    nodes = 1 + max(int(column.max()) for column in (found.rest[0], *edges.columns))
    sizes = np.bincount(sources, minlength=nodes)
    starts = np.concatenate(([0], np.cumsum(sizes))).astype(np.int32)
    targets, visited, ends = (
        tables_numpy.index(edges, 1).rest[0],
        np.zeros(nodes, np.int32),
        np.zeros(len(groups), np.int64),
    )
    # Memory that is never written costs nothing, so there is no need to guess the size.
    out = np.empty(min(limit, (len(groups) - 1) * nodes, 1 << 25) + nodes + 1, np.int32)
    done = 0
    while (done := kernels.reach(groups, found.rest[0], starts, targets, out, ends, visited, done)) < len(groups) - 1:
        if ends[done] > limit:
            break
        out = np.concatenate((out, np.empty_like(out)))
    keys = tables_numpy.take(seeds, found.order.take(groups[:done]), range(count))
    columns = [np.repeat(key, np.diff(ends[: done + 1])) for key in keys]
    return IdTable(seeds.width, columns=[*columns, out[: ends[done]]], unique=True)
