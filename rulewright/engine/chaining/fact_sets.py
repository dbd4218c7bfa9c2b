"""Large work: a compact set of facts, graph search, and cyclic joins. Importing this loads numba."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from rulewright.engine.chaining import kernels, tables_numpy
from rulewright.engine.chaining.tables import IdTable, Positions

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


def intersect(left: IdTable, sides: list[tuple[Positions, IdTable]], keep: Positions) -> Iterator[IdTable]:
    """Each left row's `keep` columns, beside each value that both sides have for it.

    A side is a key of the left table, and a table of that key and one more column. A row costs only as much as its
    shorter side, which makes the join worst-case optimal (generic join: Ngo, Ré and Rudra, 2013).
    """
    indexes = [tables_numpy.index(table, len(key)) for key, table in sides]
    lists, sizes = zip(*(index.find(left, key, gaps=False) for index, (key, _) in zip(indexes, sides)))
    marks = np.zeros(1 + max(int(index.rest[0].max()) for index in indexes), np.int32)
    first_is_longer = sizes[0] >= sizes[1]
    for longer, shorter, chosen in ((0, 1, first_is_longer), (1, 0, ~first_is_longer)):
        rows = np.flatnonzero(chosen & (sizes[shorter] > 0))
        if not len(rows):
            continue
        rows = np.sort(lists[longer].take(rows) << 32 | rows) & 0xFFFFFFFF
        both = [(lists[side].take(rows), indexes[side].starts, indexes[side].rest[0]) for side in (longer, shorter)]
        out = np.empty((3, 4 * tables_numpy.PIECE + int(sizes[shorter].take(rows).max())), np.int32)
        done = 0
        while done < len(rows):
            done, count = kernels.intersect(both[0], both[1], marks, out, done)
            found, members, copies = out[:, :count]
            if count and copies.max() > 1:
                found, members = np.repeat(found, copies), np.repeat(members, copies)
            kept = tables_numpy.take(left, rows.take(found), keep) if keep else []
            yield IdTable(len(keep) + 1, columns=[*kept, members.copy()])
