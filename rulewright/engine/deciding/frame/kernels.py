"""The inner loops of deciding large frames, compiled by numba. They take tables, so one compilation serves all rules.

The loops run over a tile of rows at a time and avoid branches that depend on the data. Indices are unsigned, which
spares numba its test for negative ones.
"""

# mypy: disable-error-code="call-arg, call-overload"
# Inside a kernel, numba's types and intrinsics are called in ways that its stubs do not describe.
from __future__ import annotations

import numpy as np
from numba import uint64
from numba.cpython.unsafe.numbers import leading_zeros

from rulewright.engine.deciding.frame.forest_nodes import TILE
from rulewright.engine.jit import kernel

ONE, WORD, MIX = np.uint64(1), np.uint64(8), np.uint64(0x9E3779B97F4A7C15)
FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


@kernel
def walk(
    features: np.ndarray, nodes: np.ndarray, members: np.ndarray, inner: int, roots: np.ndarray, total: np.ndarray
) -> None:
    """Add each tree's leaf to each row's total. All rows take a step together, so their loads overlap.

    The nodes from `inner` on are leaves. A leaf leads to itself, and its `low` is its value.
    """
    tile = np.zeros(max(1, len(features)) * TILE)
    at, rows, ends = np.empty(TILE, np.uint32), np.empty(TILE, np.uint32), np.empty(TILE, np.uint32)
    leaf = np.uint32(inner)
    for start in range(0, len(total), TILE):
        sums = total[start : start + TILE]
        size = uint64(len(sums))
        for feature in range(len(features)):
            source, target = features[feature, start:], tile[feature * TILE :]
            for row in range(size):
                target[row] = source[row]
        for root in roots:
            node = nodes[root]
            cells, low, high, no, yes = tile[node.offset :], node.low, node.high, node.next[0], node.next[1]
            if min(yes, no) >= leaf and not node.members:  # A scorecard's line.
                passed, failed = nodes[yes].low, nodes[no].low
                for row in range(size):
                    sums[row] += passed if (cells[row] >= low) & (cells[row] <= high) else failed
                continue
            for row in range(size):
                at[row] = root if node.members else yes if (cells[row] >= low) & (cells[row] <= high) else no
                rows[row] = row
            active = size
            while True:
                going = np.uint32(0)
                for i in range(active):
                    going = np.uint32(going + np.uint32(at[i] < leaf))
                if going == 0:
                    break
                if 3 * going < active:  # Closing ranks is slow, so finished rows wait until they are most.
                    for i in range(active):
                        ends[rows[i]] = at[i]
                    kept = uint64(0)
                    for i in range(active):
                        here = at[i]
                        at[kept], rows[kept] = here, rows[i]
                        kept += uint64(here < leaf)
                    active = kept
                if len(members) == 1:
                    for i in range(active):
                        node = nodes[at[i]]
                        cell = tile[uint64(node.offset) + uint64(rows[i])]
                        at[i] = node.next[uint64(cell >= node.low) & uint64(cell <= node.high)]
                else:
                    for i in range(active):
                        node = nodes[at[i]]
                        cell = tile[uint64(node.offset) + uint64(rows[i])]
                        passes = uint64(cell >= node.low) & uint64(cell <= node.high)
                        flag = members[uint64(node.members) + uint64(np.int64(cell) & node.wrap)]
                        at[i] = node.next[passes & uint64(flag)]
            if active < size:
                for i in range(active):
                    ends[rows[i]] = at[i]
            reached = ends if active < size else at
            for row in range(size):
                sums[row] += nodes[reached[row]].low


@kernel
def sift(
    features: np.ndarray,
    keys: np.ndarray,
    starts: np.ndarray,
    coded: np.ndarray,
    masks: np.ndarray,
    leaves: np.ndarray,
    fired: np.ndarray,
) -> None:
    """Set each row that has no leaf yet to the preferred one that passes every look-up.

    Look-up i has `keys[starts[i]:starts[i + 1]]`, and two more masks than keys: the last is that of NaN. If it is
    `coded`, its keys are 0, 1 and so on. `masks` has a row for each 64 leaves, with the preferred one's bit highest.
    """
    cells = np.empty((len(features), TILE), np.uint64)
    rows, passed = np.empty(TILE, np.uint64), np.empty(TILE, np.uint64)
    for start in range(0, len(fired), TILE):
        found = fired[start : start + TILE]
        size = uint64(len(found))
        for i in range(len(features)):
            given, cell, own = features[i, start:], cells[i], keys[starts[i] : starts[i + 1]]
            first, gap = uint64(starts[i] + 2 * i), uint64(len(own) + 1)
            if coded[i]:
                for row in range(size):
                    cell[row] = first + uint64(np.int32(given[row]) + 1)
                continue
            for row in range(size):
                cell[row] = 0
            span = gap
            while span > 1:  # A binary search in which every row takes the same number of steps.
                half = span >> uint64(1)
                probes = own[half - uint64(1) :]
                for row in range(size):
                    cell[row] += half & -uint64(given[row] >= probes[cell[row]])
                span -= half
            for row in range(size):
                cell[row] = first + (cell[row] if given[row] == given[row] else gap)
        active = uint64(0)
        for row in range(size):
            rows[active] = row
            active += uint64(found[row] < 0)
        for word in range(len(masks)):
            table, ends = masks[word], leaves[word]
            for k in range(active):
                passed[k] = ~uint64(0)
            for i in range(len(features)):
                cell = cells[i]
                for k in range(active):
                    passed[k] &= table[cell[rows[k]]]
            for k in range(active):
                passed[k] = ends[leading_zeros(passed[k])]  # -1 where no bit is set
            kept = uint64(0)
            for k in range(active):
                row, chosen = rows[k], np.int32(passed[k])
                rows[kept], found[row] = row, chosen
                kept += uint64(chosen < 0)
            active = kept


@kernel
def match(
    words: np.ndarray, offsets: np.ndarray, table: np.ndarray, known: np.ndarray, middles: np.ndarray, codes: np.ndarray
) -> None:
    """Give each text its position among the known ones, or -1.

    `words[i]` is the eight bytes from byte i on. `table` has the one position that each hash may mean, and lastly the
    hash's multiplier. `known` has four numbers for each text: its length, its first word, its last, and nothing.
    """
    factor, shift = table[-1], uint64(leading_zeros(uint64(len(table) - 2)))
    for i in range(uint64(len(codes))):
        start, length = uint64(offsets[i]), uint64(offsets[i + ONE] - offsets[i])
        size = min(length, WORD)
        head, tail = words[start] & FIRST_BYTES[size], words[start + length - size] & FIRST_BYTES[size]
        code = table[((head + tail * MIX + length) * factor) >> shift]
        row = code << uint64(2)
        differs = (known[row] ^ length) | (known[row + ONE] ^ head) | (known[row + ONE + ONE] ^ tail)
        codes[i] = code | -uint64(differs != 0)
    for word in range(len(middles)):  # What the first and last words of a longer text leave out.
        skip, expected = uint64(word + 1) * WORD, middles[word]
        for i in range(uint64(len(codes))):
            long = uint64(uint64(offsets[i + ONE] - offsets[i]) > skip + WORD) & uint64(codes[i] >= 0)
            differs = (words[uint64(offsets[i]) + (skip & -long)] ^ expected[uint64(codes[i]) & -long]) & -long
            codes[i] |= -np.int64(differs != 0)


@kernel
def gather(values: np.ndarray, codes: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(codes)):
        out[i] = values[codes[i]]


@kernel
def spell(codes: np.ndarray, lengths: np.ndarray, known: np.ndarray, offsets: np.ndarray, words: np.ndarray) -> None:
    """Write each code's text, eight bytes at a time. A code of -1 takes the last row of `known`."""
    end = offsets[0] = 0
    for i in range(uint64(len(codes))):
        end = offsets[i + ONE] = end + lengths[codes[i]]
    width = uint64(known.shape[1])
    if width == 1:
        for i in range(uint64(len(codes))):
            words[uint64(offsets[i])] = known[codes[i], 0]
        return
    for i in range(uint64(len(codes))):
        start, code = uint64(offsets[i]), codes[i]
        for word in range(width):
            words[start + WORD * word] = known[code, word]
