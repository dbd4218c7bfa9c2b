"""Ranks mined rules by uplift, and drops those that are dominated.

A rule is dominated by one with at least its uplift whose items, of both sides together, are some of its own.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from rulewright.extractors.actions.bitsets import to_words
from rulewright.extractors.actions.pairing import Pairs

DOMINATORS = 1024  # rules that are tried at once against all the later ones
CHUNK = 4 * DOMINATORS  # later rules in one step, so that its arrays stay in the processor's cache


class _Moves(NamedTuple):
    """One attribute's distinct pairs of an `old` and a `new` value (-1 for none), and `which` of them each rule has."""

    which: np.ndarray
    old: np.ndarray
    new: np.ndarray


def ranked(pairs: Pairs, stable: int, *, keep_dominated: bool) -> Pairs:
    """The rules by falling uplift, shorter ones first in a tie. The first `stable` attributes never change."""
    length = (pairs.codes >= 0).sum(axis=0, dtype=np.int16).take(pairs.before)
    for codes in pairs.codes[stable:]:
        length += codes.take(pairs.before) != codes.take(pairs.after)  # A change is two items.
    order = _order(-pairs.gained(), length)
    pairs = pairs.take(order)
    return pairs if keep_dominated else pairs.take(_undominated(pairs, length[order]))


def _order(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """What `np.lexsort((second, first))` gives, several times as quickly, by sorting values and not positions.

    Each sort key is one integer: the high bits of the double, then the second key, and then the position.
    """
    position_bits = len(first).bit_length()
    low_bits = position_bits + int(second.max(initial=0)).bit_length()
    key = (first + 0.0).view(np.int64)  # Adding zero makes a copy, and turns -0.0 into 0.0.
    key ^= (key >> 63) & (2**63 - 1)  # A negative double's bits fall as it rises, so all but its sign are flipped.
    key &= -1 << low_bits
    key |= second.astype(np.int64) << position_bits
    key |= np.arange(len(key))
    key.sort()
    key &= (1 << position_bits) - 1
    # Only doubles that differ in no more than their last bits can be out of order.
    first = first.take(key)
    return key.take(np.argsort(first, kind="stable")) if (first[1:] < first[:-1]).any() else key


def _undominated(pairs: Pairs, length: np.ndarray) -> np.ndarray:
    """The positions of the ranked rules that no earlier, shorter rule is a subset of.

    The first rules that are left are a block of dominators. Each rule is tried against the whole block at once, as a
    bitset: those of the block that are shorter, and that lie within the rule on every attribute.
    """
    moves = [_moves(codes, pairs) for codes in pairs.codes]
    kept, waiting = [np.empty(0, np.intp)], np.arange(len(length))
    while len(waiting):
        block = waiting[:DOMINATORS]
        shorter = to_words(length[block] < np.arange(length.max() + 1)[:, None])  # by length
        tables = [(length, shorter), *((each.which, _within(each, block)) for each in moves)]
        survivors = []
        for start in range(0, len(waiting), CHUNK):
            rules = waiting[start : start + CHUNK]
            dominators = np.full((len(rules), shorter.shape[1]), ~np.uint64(0))
            if start == 0:  # Within the block, only an earlier rule can dominate.
                dominators[: len(block)] = to_words(np.tri(len(block), k=-1, dtype=bool))
            for row_of_rule, table in tables:
                dominators &= table.take(row_of_rule[rules], axis=0)
            survivors.append(rules[~dominators.any(axis=1)])
        waiting = np.concatenate(survivors)
        kept.append(waiting[waiting <= block[-1]])
        waiting = waiting[len(kept[-1]) :]
    return np.concatenate(kept)


def _moves(codes: np.ndarray, pairs: Pairs) -> _Moves:
    both = np.stack([codes[pairs.before], codes[pairs.after]], axis=1)
    # Two 16-bit codes are read as one 32-bit number, and back again.
    which, distinct = pd.factorize(both.view(np.int32).ravel(), size_hint=64)
    old, new = distinct.view(np.int16).reshape(-1, 2).T
    return _Moves(which.astype(np.min_scalar_type(len(distinct))), old, new)


def _within(moves: _Moves, block: np.ndarray) -> np.ndarray:
    """For each distinct move, the bitset of the block's rules whose items of this attribute are all among its two."""

    def is_among(values: np.ndarray) -> np.ndarray:
        return (values < 0) | (values == moves.old[:, None]) | (values == moves.new[:, None])

    own = moves.which[block]
    return to_words(is_among(moves.old[own]) & is_among(moves.new[own]))
