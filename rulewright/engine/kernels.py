"""The inner loops of deciding large frames, compiled by numba. They take tables, so one compilation serves all rules.

The loops run over a tile of rows at a time and avoid branches that depend on the data. Indices are unsigned, which
spares numba its test for negative ones.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import uint64
from numba.cpython.unsafe.numbers import leading_zeros

from rulewright.engine.chaining.kernels import kernel

TILE = 256
FEW_KEYS = 24  # Up to this many, comparing a tile with each key beats a binary search.


@kernel
def walk(
    features: np.ndarray,
    nodes: np.ndarray,
    members: np.ndarray,
    values: np.ndarray,
    roots: np.ndarray,
    total: np.ndarray,
) -> None:
    """Add each tree's leaf to each row's total. All rows take a step together, so their loads overlap."""
    tile = np.empty(max(1, len(features)) * TILE)
    at, rows, ends = np.empty(TILE, np.int32), np.empty(TILE, np.uint32), np.empty(TILE, np.int32)
    for start in range(0, len(total), TILE):
        sums = total[start : start + TILE]
        size = uint64(len(sums))
        for feature in range(len(features)):
            source, target = features[feature, start:], tile[feature * TILE :]
            for row in range(size):
                target[row] = source[row]
        for root in roots:
            if root < 0:
                for row in range(size):
                    sums[row] += values[~root]
                continue
            node = nodes[root]
            cells, low, high, yes, no = tile[node.feature * TILE :], node.low, node.high, node.next[1], node.next[0]
            if yes < 0 and no < 0 and not node.members:  # A scorecard's line.
                passed, failed = values[~yes], values[~no]
                for row in range(size):
                    sums[row] += passed if (cells[row] >= low) & (cells[row] <= high) else failed
                continue
            for row in range(size):
                at[row], rows[row] = root, row
            active = size
            while active:
                kept = uint64(0)
                for i in range(active):
                    row, node = rows[i], nodes[uint64(at[i])]
                    cell = tile[uint64(node.feature) * uint64(TILE) + row]
                    passes = uint64((cell >= node.low) & (cell <= node.high))
                    if len(members) > 1:
                        code = uint64(np.int64(cell)) * (passes & uint64(node.members != 0))
                        passes &= members[node.members + code]
                    onward = node.next[passes]
                    at[kept], rows[kept], ends[row] = onward, row, onward
                    kept += uint64(onward >= 0)
                active = kept
            for row in range(size):
                sums[row] += values[uint64(~ends[row])]


@kernel
def sift(
    features: np.ndarray, keys: np.ndarray, starts: np.ndarray, masks: np.ndarray, leaves: np.ndarray, fired: np.ndarray
) -> None:
    """Set each row that has no leaf yet to the preferred one that passes every look-up.

    Look-up i has `keys[starts[i]:starts[i + 1]]`, and then two more masks than keys: the last is that of NaN.
    """
    count, words = len(features), masks.shape[1]
    cells = np.empty((count, TILE), np.uint64)
    for start in range(0, len(fired), TILE):
        found = fired[start : start + TILE]
        size = uint64(len(found))
        for i in range(count):
            given, cell, own = features[i, start:], cells[i], keys[starts[i] : starts[i + 1]]
            for row in range(size):
                cell[row] = 0
            if len(own) <= FEW_KEYS:
                for key in own:
                    for row in range(size):
                        cell[row] += uint64(given[row] >= key)
            else:
                span = uint64(len(own) + 1)
                while span > 1:
                    half = span >> uint64(1)
                    for row in range(size):
                        cell[row] += half * uint64(given[row] >= own[cell[row] + half - uint64(1)])
                    span -= half
            first, gap = uint64(starts[i] + 2 * i), uint64(len(own) + 1)
            for row in range(size):
                cell[row] = first + (cell[row] if given[row] == given[row] else gap)
        for row in range(size):
            if found[row] >= 0:
                continue
            for word in range(uint64(words)):
                mask = ~uint64(0)
                for j in range(uint64(count)):
                    mask &= masks[cells[j, row], word]
                if mask:
                    found[row] = leaves[word * uint64(64) + leading_zeros(mask)]
                    break


@kernel
def match(words: np.ndarray, offsets: np.ndarray, table: np.ndarray, known: np.ndarray, codes: np.ndarray) -> int:
    """Give each text its position among the known ones, or -1, and count the -1s.

    `words[i]` is the eight bytes from byte i on. A row of `known` is a text's length, its first word, its last
    eight bytes if it has more than eight, and its other words. `table` gives the one row that a text's hash
    may mean, and its last cell is the multiplier.
    """
    last, factor, misses = uint64(len(words) - 1), table[-1], 0
    shift = uint64(leading_zeros(uint64(len(table) - 2)))
    for i in range(uint64(len(codes))):
        start, end = uint64(offsets[i]), uint64(offsets[i + uint64(1)])
        length = end - start
        head = words[min(start, last)]
        if start > last:
            head >>= uint64(8) * (start - last)
        head &= _FIRST_BYTES[min(length, uint64(8))]
        tail = words[min(last, max(end, uint64(8)) - uint64(8))] * uint64(length > 8)
        code = table[((head + tail * MIX + length) * factor) >> shift]
        same = (known[code, 0] == length) & (known[code, 1] == head) & (known[code, 2] == tail)
        if length > 16 and same:
            for word in range(uint64(1), (length - uint64(1)) >> uint64(3)):
                same &= known[code, word + uint64(2)] == words[start + uint64(8) * word]
        codes[i] = np.int64(code) if same else -1
        misses += not same
    return misses


@kernel
def spell(codes: np.ndarray, lengths: np.ndarray, known: np.ndarray, offsets: np.ndarray, words: np.ndarray) -> None:
    """Write each code's text, eight bytes at a time. A code of -1 takes the last row of `known`."""
    end, count = uint64(0), len(lengths)
    for i in range(uint64(len(codes))):
        code = uint64(codes[i] + count * (codes[i] < 0))
        offsets[i] = end
        for word in range(uint64(known.shape[1])):
            words[end + uint64(8) * word] = known[code, word]
        end += lengths[code]
    offsets[-1] = end


_FIRST_BYTES: Any = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
MIX = np.uint64(0x9E3779B97F4A7C15)
