"""The inner loops of large recursions, compiled by numba. Only `packed` loads this, once the work repays it."""

from __future__ import annotations

from typing import Any

import numba
import numpy as np


def kernel(function: Any) -> Any:
    try:
        return numba.njit(function, cache=True, nogil=True)
    except RuntimeError:  # No folder can be written to.
        return numba.njit(function, nogil=True)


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


@kernel
def insert_new(slots: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Put rows in an open-addressed set, which holds each id plus one, and return the positions of the new ones."""
    width, last = rows.shape[0], len(slots) - 1
    new, count = np.empty(rows.shape[1], np.int64), 0
    # Hashing in a pass of its own lets the processor wait for several slots at once.
    for at in range(len(new)):
        key = 0
        for column in range(width):
            key = (key ^ key >> 29 ^ rows[column, at]) * -0x61C8864680B583EB
        new[at] = key >> 32 & last
    for at in range(len(new)):
        slot = new[at]
        while slots[slot, 0]:
            differs = 0
            for column in range(width):
                differs |= slots[slot, column] ^ rows[column, at] + 1
            if not differs:
                break
            slot = slot + 1 & last
        else:
            for column in range(width):
                slots[slot, column] = rows[column, at] + 1
            new[count] = at
            count += 1
    return new[:count]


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
