"""The inner loops of large recursions, compiled by numba. Only `fact_sets` loads this, once the work repays it."""

from __future__ import annotations

from typing import Any

import numba
import numpy as np

from rulewright.engine.jit import kernel


@kernel
def mark_new(bitmap: np.ndarray, rows: np.ndarray, bits: int) -> np.ndarray:
    """Set each row's bit, and return the positions of the rows whose bit was clear. `rows` holds a row a column."""
    new, count = np.empty(rows.shape[1], np.int64), 0
    for at in range(rows.shape[1]):
        key = 0
        for column in range(rows.shape[0]):
            key = key << bits | rows[column, at]
        old = bitmap[key >> 3]
        bitmap[key >> 3] = old | 1 << (key & 7)
        new[count] = at
        count += 1 - (old >> (key & 7) & 1)
    return new[:count]


@numba.njit(inline="always")
def _slot(cells: np.ndarray, start: int, size: int, source: np.ndarray, at: int, width: int) -> Any:
    """Where row `at` of `source` is, or belongs, in the open-addressed set of `size` rows from row `start`."""
    key = 0
    for column in range(width):
        key = (key >> 20 ^ source[np.uint64(at * width + column)]) * -0x61C8864680B583EB
    slot = key >> 36
    while True:
        found, differs = (start + (slot & size - 1)) * width, 0
        for column in range(width):
            differs |= cells[np.uint64(found + column)] ^ source[np.uint64(at * width + column)]
        if (differs == 0) | (cells[np.uint64(found)] == 0):
            return found
        slot += 1


@kernel
def insert_new(
    sets: np.ndarray, cells: np.ndarray, used: int, owners: np.ndarray, rows: np.ndarray, new: np.ndarray, shape: tuple
) -> tuple[int, int]:
    """Put each row, whose ids are above 0, in its owner's set, and flag those that are `new`.

    `sets` holds each set's start among the `cells`, its size and its count. Cells and rows are flat, and a row is as
    long as `shape`, which the compiler knows. Returns how many rows are done, which is fewer than all if the cells
    run out, and how many rows of cells are then used. Unsigned positions spare numba's test for negative ones.
    """
    width = len(shape)
    for at in range(len(owners)):
        owner = np.uint64(owners[at])
        start, size = sets[owner, 0], sets[owner, 1]
        if 2 * sets[owner, 2] >= size:
            larger = max(8, size * 4 if size < 1024 else size * 2)
            if (used + larger) * width > len(cells):
                return at, used
            for old in range(start, start + size):
                if cells[np.uint64(old * width)]:
                    slot = _slot(cells, used, larger, cells, old, width)
                    for column in range(width):
                        cells[np.uint64(slot + column)] = cells[np.uint64(old * width + column)]
            start, size, used = used, larger, used + larger
            sets[owner, 0], sets[owner, 1] = start, size
        slot = _slot(cells, start, size, rows, at, width)
        new[at] = cells[np.uint64(slot)] == 0
        sets[owner, 2] += new[at]
        for column in range(width):
            cells[np.uint64(slot + column)] = rows[np.uint64(at * width + column)]
    return len(owners), used


@kernel
def reach(
    groups: np.ndarray,
    seeds: np.ndarray,
    starts: np.ndarray,
    targets: np.ndarray,
    out: np.ndarray,
    ends: np.ndarray,
    visited: np.ndarray,
    group: int,
) -> int:
    """Search a graph breadth first from each group of seeds, beginning with number `group`.

    What a group reaches goes in `out`, up to `ends[group + 1]`. Returns the first group for which there was no room.
    """
    count = ends[group]
    while group < len(groups) - 1 and count + len(visited) < len(out):
        at, stamp = count, group + 1
        for seed in range(groups[group], groups[group + 1]):
            node = seeds[seed]
            out[count] = node
            count += visited[node] != stamp
            visited[node] = stamp
        while at < count:
            for edge in range(starts[out[at]], starts[out[at] + 1]):
                node = targets[edge]
                if visited[node] != stamp:
                    visited[node], out[count] = stamp, node
                    count += 1
            at += 1
        group += 1
        ends[group] = count
    return group
