"""Counting the rows that hold item sets, by intersecting bitsets (Zaki's vertical layout).

Counts add up over any split of the rows, so one machine and a cluster share this kernel.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

# A step of the kernel touches this many words, so that its arrays stay in the processor's cache.
STEP_WORDS = 1 << 18
BLOCK_WORDS = 256  # of rows, so that a step has room for a thousand item sets
FEW_PREFIXES = 128  # With more, nearly every word holds some prefix, and none could be dropped.


class Block(NamedTuple):
    """Some rows, 64 to a word. `bits[item]` marks those with an item.

    Each bit of a word stands for `weights[word]` undesired and desired rows.
    """

    bits: np.ndarray
    weights: np.ndarray


class Level(NamedTuple):
    """Item sets of one length. Each is a set of the level before, in rising order of `parent`, and one more item."""

    parent: np.ndarray
    item: np.ndarray


def pack(codes: Sequence[np.ndarray], sizes: Sequence[int], side: np.ndarray) -> list[Block]:
    """Bitsets from each attribute's codes (-1 for none) and each row's side: 0 undesired, 1 desired, -1 neither."""
    rows, repeats = _distinct([side, *codes], [2, *sizes])
    # Equal rows are kept once for each power of two in their count, among the rows of that weight and side.
    slots: list[np.ndarray] = []
    weights: list[np.ndarray] = []
    for which, weight in enumerate(np.eye(2)):
        here = side[rows] == which
        for power in range(int(repeats[here].max(initial=0)).bit_length()):
            chosen = rows[here & ((repeats >> power) & 1 == 1)]
            slots += [chosen, np.full(-len(chosen) % 64, -1)]  # padded to whole words
            weights.append(np.tile(weight * 2**power, ((len(chosen) + 63) // 64, 1)))
    if not slots:
        return []
    slot = np.concatenate(slots)
    # Singles are quicker, and hold whole numbers exactly up to 2**24.
    weight = np.concatenate(weights).astype(np.float32 if len(side) <= 2**24 else np.float64)
    blocks = []
    for start in range(0, len(weight), BLOCK_WORDS):
        part = slot[start * 64 : (start + BLOCK_WORDS) * 64]
        bits = [
            to_words(np.where(part < 0, -1, column[part]) == np.arange(size, dtype=column.dtype)[:, None])
            for column, size in zip(codes, sizes)
        ]
        blocks.append(Block(np.concatenate(bits), weight[start : start + BLOCK_WORDS]))
    return blocks


def to_words(flags: np.ndarray) -> np.ndarray:
    """Each row of flags as 64-bit words, padded with zeros."""
    words = np.zeros((len(flags), (flags.shape[1] + 63) // 64), np.uint64)
    words.view(np.uint8)[:, : (flags.shape[1] + 7) // 8] = np.packbits(flags, axis=1)
    return words


def _distinct(codes: Sequence[np.ndarray], sizes: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """One row of each kind, in order so that like ones share words, and how often that kind occurs."""
    # A row's key has a digit for each column. Before it could overflow, the keys so far are numbered afresh.
    key, room = np.zeros(len(codes[0]), np.int64), 1
    for column, size in zip(codes, sizes):
        if room * (size + 1) >= 2**62:
            key, kinds = pd.factorize(key)
            room = len(kinds)
        key *= size + 1
        key += column
        room *= size + 1
    key, kinds = pd.factorize(key, size_hint=1024)
    rows = np.empty(len(kinds), np.intp)
    rows[key] = np.arange(len(key))
    order = np.argsort(kinds)
    return rows[order], np.bincount(key)[order]


def count(blocks: Sequence[Block], levels: Sequence[Level]) -> np.ndarray:
    """The undesired and desired rows that hold each item set of the last level, as two columns."""
    counts = np.zeros((len(levels[-1].item), 2), np.int64)
    step = STEP_WORDS // max((len(block.weights) for block in blocks), default=1)
    for start in range(0, len(counts), step):
        chosen = slice(start, start + step)
        (_, first), *rest = reversed(list(_ancestry(levels, chosen)))
        for bits, weights in blocks:
            rows = bits.take(first, axis=0)
            for parent, item in rest:
                # While the sets still share a few prefixes, it pays to drop the words that none of those is in.
                if len(rows) <= FEW_PREFIXES < len(item) and not (words := rows.any(axis=0)).all():
                    rows, bits, weights = rows.compress(words, 1), bits.compress(words, 1), weights[words]
                rows = rows.take(parent, axis=0)
                rows &= bits.take(item, axis=0)
            counts[chosen] += (np.bitwise_count(rows).astype(weights.dtype) @ weights).astype(np.int64)
    return counts


def _ancestry(levels: Sequence[Level], chosen: slice | np.ndarray) -> Iterator[Level]:
    """The chosen sets and then their prefixes, each once, so that a shared prefix is intersected once."""
    for level in reversed(levels):
        parent = level.parent[chosen]
        fresh = np.empty(len(parent), bool)
        fresh[0], fresh[1:] = True, parent[1:] != parent[:-1]
        yield Level(fresh.cumsum() - 1, level.item[chosen])
        chosen = parent[fresh]
