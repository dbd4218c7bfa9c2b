"""The inner loops of large recursions and cyclic joins. Only `fact_sets` loads this, once the work repays numba."""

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


@kernel
def intersect(
    longer: tuple[np.ndarray, np.ndarray, np.ndarray],
    shorter: tuple[np.ndarray, np.ndarray, np.ndarray],
    marks: np.ndarray,
    out: np.ndarray,
    row: int,
) -> tuple[int, int]:
    """Find the members that each row's two lists share, beginning with number `row`.

    A side is each row's list, where each list starts, and their members. Rows with the same longer list are
    together, so it is marked once, and a row costs only the length of its shorter list. `out` gets the row, the
    member and its copies in the longer list. Returns the first row for which there was no room, and the count.
    """
    lists, starts, members = longer
    other_lists, other_starts, other_members = shorter
    count, marked = 0, -1
    while row < len(lists):
        low, high = other_starts[other_lists[row]], other_starts[other_lists[row] + 1]
        if count + high - low > out.shape[1]:
            break
        if lists[row] != marked:
            _mark(marks, starts, members, marked, -1)
            marked = lists[row]
            _mark(marks, starts, members, marked, 1)
        for at in range(low, high):
            member = other_members[np.uint64(at)]
            copies = marks[np.uint64(member)]
            if copies:
                out[0, count], out[1, count], out[2, count] = row, member, copies
                count += 1
        row += 1
    _mark(marks, starts, members, marked, -1)
    return row, count


@numba.njit
def _mark(marks: np.ndarray, starts: np.ndarray, members: np.ndarray, number: int, step: int) -> None:
    """Count a list's members in, or out again. A missing value, whose id is 0, matches nothing."""
    if number >= 0:
        for at in range(starts[number], starts[number + 1]):
            marks[np.uint64(members[np.uint64(at)])] += step
        marks[0] = 0
