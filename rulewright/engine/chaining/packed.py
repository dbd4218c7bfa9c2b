"""Large recursions: a compact set of facts, and graph search. Importing this loads numba."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from rulewright.engine.chaining import arrays, kernels
from rulewright.engine.chaining.tables import Table, concat

BITMAP_BITS = 28  # 32 MB


class PackedSet:
    """Rows of ids: a bit for each possible row while those are few, and a hash table otherwise."""

    def __init__(self, width: int, ids: int, known: Iterable[Table]) -> None:
        self.width, self.bits, self.size = width, ids.bit_length(), 0
        self.dense = self.bits * width <= BITMAP_BITS
        self.cells = (
            np.zeros(1 << self.bits * width >> 3 or 1, np.uint8) if self.dense else np.zeros((1, width), np.int32)
        )
        self.add(concat(width, known))

    def add(self, table: Table) -> Table:
        """Add the rows, and return those that are new."""
        rows = np.array(table.columns, np.int32)
        if self.dense:
            new = kernels.mark_new(self.cells, rows, self.bits)
        else:
            if 2 * (self.size + table.size) > len(self.cells):
                old = self.cells.compress(self.cells[:, 0], axis=0).T - 1
                self.cells = np.zeros((1 << (3 * (self.size + table.size)).bit_length(), self.width), np.int32)
                kernels.insert_new(self.cells, np.ascontiguousarray(old))
            new = kernels.insert_new(self.cells, rows)
        self.size += len(new)
        return Table(self.width, columns=list(rows if len(new) == table.size else rows.take(new, axis=1)), unique=True)


def search(seeds: Table, edges: Table, limit: int) -> Table:
    """Each seed row, with its last column moved along any number of edges. It stops soon after `limit` rows."""
    count = seeds.width - 1
    found, (sources, _) = arrays.Index(seeds, count), edges.columns
    groups = np.append(found.starts[:-1][found.sizes > 0], seeds.size)
    nodes = 1 + max(int(column.max()) for column in (found.rest[0], *edges.columns))
    sizes = np.bincount(sources, minlength=nodes)
    starts = np.concatenate(([0], np.cumsum(sizes))).astype(np.int32)
    targets, visited, ends = arrays.index(edges, 1).rest[0], np.zeros(nodes, np.int32), np.zeros(len(groups), np.int64)
    # Memory that is never written costs nothing, so there is no need to guess the size.
    out = np.empty(min(limit, (len(groups) - 1) * nodes, 1 << 25) + nodes + 1, np.int32)
    done = 0
    while (done := kernels.reach(groups, found.rest[0], starts, targets, out, ends, visited, done)) < len(groups) - 1:
        if ends[done] > limit:
            break
        out = np.concatenate((out, np.empty_like(out)))
    keys = arrays.take(seeds, found.order.take(groups[:done]), range(count))
    columns = [np.repeat(key, np.diff(ends[: done + 1])) for key in keys]
    return Table(seeds.width, columns=[*columns, out[: ends[done]]], unique=True)
