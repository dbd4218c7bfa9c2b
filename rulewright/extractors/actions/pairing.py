"""Action rules as Sýkora and Kliegr's Action-Apriori defines them.

Each side's item sets are found once, level by level (Agrawal and Srikant's Apriori), and only then paired.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rulewright.engine.changes.shrinkage import Group, shrunk_shift
from rulewright.errors import LimitError
from rulewright.extractors.actions.bitsets import Level, to_words

MAX_ITEM_SETS = 10_000_000
DOMINATORS = 1024  # rules tried at once against all the later ones
NARROWER = "Raise min_support, set max_length, or name fewer attributes"

Counter = Callable[[Sequence[Level]], np.ndarray]


@dataclass(frozen=True)
class Limits:
    """What a rule must reach, with support in rows, and how many rules there may be."""

    support: int
    confidence: float
    min_stable: int = 0
    min_flexible: int = 1
    max_length: int | None = None
    max_rules: int = 2_000_000


@dataclass(frozen=True, eq=False)
class Pairs:
    """Rules as pairs of item sets, `before` and `after`, which are positions in `codes` and `counts`.

    `codes` has a row for each attribute, with -1 where a set leaves it out. `counts` is undesired and desired rows.
    """

    codes: np.ndarray
    counts: np.ndarray
    before: np.ndarray
    after: np.ndarray
    rows: int
    comparisons: int = 0  # how many pairs of item sets the search could have picked its rules from

    def take(self, chosen: np.ndarray) -> Pairs:
        return replace(self, before=self.before.take(chosen), after=self.after.take(chosen))

    def measures(self) -> dict[str, np.ndarray]:
        """Each rule's support, confidence, uplift and shift."""
        (undesired, desired), held = self.counts.T, self.counts.sum(axis=1)
        gained = self.gained()
        return {
            "support": np.minimum(undesired[self.before], desired[self.after]),
            "confidence": (undesired / held)[self.before] * (desired / held)[self.after],
            "uplift": gained / self.rows,
            "shift": gained / held[self.before],
        }

    def expected(self) -> list[float]:
        """Each rule's shift, shrunk for the search."""
        groups = [
            Group(undesired + desired, desired / (undesired + desired)) for undesired, desired in self.counts.tolist()
        ]
        sides = zip(self.before.tolist(), self.after.tolist())
        return [shrunk_shift(groups[before], groups[after], self.comparisons) for before, after in sides]

    def gained(self) -> np.ndarray:
        """The further desired rows to be expected if all that match each rule followed it."""
        desired, held = self.counts[:, 1].astype(float), self.counts.sum(axis=1, dtype=float)
        # Whole numbers and one division, so that equal uplifts are equal doubles and dominance sees their tie.
        after, gained = held.take(self.after), desired.take(self.after)
        gained *= held.take(self.before)
        gained -= desired.take(self.before) * after
        return np.divide(gained, after, out=gained)


def mine(count: Counter, sizes: Sequence[int], stable: int, rows: int, limits: Limits) -> Pairs:
    """Every rule over attributes with so many values each, of which the first `stable` may not change."""
    owner = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    code = np.concatenate([np.arange(size, dtype=np.int16) for size in sizes])
    # Sets can pair when they are of one group: the same stable items and the same flexible attributes.
    token = np.where(owner < stable, np.arange(len(owner)), len(owner) + owner)

    levels: list[Level] = []
    level = Level(np.zeros(len(owner), np.int32), np.arange(len(owner), dtype=np.int32))
    group, flexible = np.zeros(1, np.int64), np.zeros(1, np.int16)
    none = np.empty(0, np.intp)
    found = Pairs(np.empty((len(sizes), 0), np.int16), np.empty((0, 2), np.int64), none, none, rows)
    room, comparisons = MAX_ITEM_SETS, 0
    while len(level.item):
        counts = count([*levels, level])
        frequent = counts >= limits.support
        group = pd.factorize(group[level.parent] * (len(owner) + len(sizes)) + token[level.item])[0]
        # A group that lacks either side gives no rule, and neither does any that extends it.
        keep = _paired(group, frequent[:, 0], frequent[:, 1])
        level = Level(level.parent[keep], level.item[keep])
        levels.append(level)
        counts, frequent, group = counts[keep], frequent[keep], group[keep]
        flexible = flexible[level.parent] + (owner[level.item] >= stable)
        enough_stable = len(levels) - flexible >= limits.min_stable

        sets_in_group = np.bincount(group)
        comparisons += int(sets_in_group @ (sets_in_group - 1))

        sure = frequent & (counts / counts.sum(axis=1, keepdims=True) >= limits.confidence)
        sure &= (enough_stable & (flexible >= limits.min_flexible))[:, None]
        used = _paired(group, sure[:, 0], sure[:, 1])
        before, after = _cross(group[used], sure[used], limits.max_rules - len(found.before), limits)
        codes = np.full((len(sizes), len(used)), -1, np.int16)
        at = used
        for parent, item in reversed(levels):
            codes[owner[item[at]], np.arange(len(used))] = code[item[at]]
            at = parent[at]
        found = _join(found, Pairs(codes, counts[used], before, after, rows))

        if len(levels) == limits.max_length:
            break
        room -= len(level.item)
        # Stable attributes come first, so a set that has gone on to flexible ones can gain no more of them.
        level = _extend(level, owner, frequent, enough_stable | (flexible == 0), room)
    return replace(found, comparisons=comparisons)


def _paired(group: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The positions of the sets that are on a side, in a group that has both sides."""
    has_before, has_after = np.zeros((2, group.max(initial=0) + 1), bool)
    has_before[group[before]] = has_after[group[after]] = True
    return np.flatnonzero((before | after) & (has_before & has_after)[group])


def _runs(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """For each i in turn, the `lengths[i]` numbers from `starts[i]` on."""
    numbers = np.repeat(starts - lengths.cumsum() + lengths, lengths)
    numbers += np.arange(len(numbers))
    return numbers


def _extend(level: Level, owner: np.ndarray, frequent: np.ndarray, growing: np.ndarray, room: int) -> Level:
    """The next candidates: each set with the last item of a sibling that is frequent on the same side."""
    place = level.parent.astype(np.int64) * (owner[-1] + 1) + owner[level.item]
    starts = np.searchsorted(place, place, side="right")
    lengths = (np.searchsorted(level.parent, level.parent, side="right") - starts) * growing
    if lengths.sum() > room:
        raise LimitError(f"These settings would have to count over {MAX_ITEM_SETS:,} item sets. {NARROWER}.")
    left, right = np.arange(len(starts), dtype=np.int32).repeat(lengths), _runs(starts, lengths)
    sides = frequent[:, 0] + 2 * frequent[:, 1].astype(np.int8)
    shared = sides.repeat(lengths) & sides[right] > 0
    return Level(left[shared], level.item[right[shared]])


def _cross(group: np.ndarray, sure: np.ndarray, room: int, limits: Limits) -> tuple[np.ndarray, np.ndarray]:
    """Each undesired set beside each other desired set of its group."""
    before, after = np.flatnonzero(sure[:, 0]), np.flatnonzero(sure[:, 1])
    after = after[np.argsort(group[after], kind="stable")]
    sizes = np.bincount(group[after], minlength=group.max(initial=0) + 1)
    lengths = sizes[group[before]]
    twice = np.count_nonzero(sure[:, 0] & sure[:, 1])
    if lengths.sum() - twice > room:
        raise LimitError(
            f"These settings give over {limits.max_rules:,} rules. {NARROWER}; or raise min_confidence; "
            "or, if there is memory for more, raise max_rules."
        )
    right = _runs((sizes.cumsum() - sizes)[group[before]], lengths)
    before, after = before.repeat(lengths), after.take(right)
    return (before[before != after], after[before != after]) if twice else (before, after)


def _join(one: Pairs, two: Pairs) -> Pairs:
    offset = len(one.counts)
    return Pairs(
        np.concatenate([one.codes, two.codes], axis=1),
        np.concatenate([one.counts, two.counts]),
        np.concatenate([one.before, two.before + offset]),
        np.concatenate([one.after, two.after + offset]),
        one.rows,
    )


def ranked(pairs: Pairs, stable: int, *, keep_dominated: bool) -> Pairs:
    """The rules by falling uplift, shorter ones first in a tie. The first `stable` attributes never change.

    A rule is dominated by one with at least its uplift whose items, of both sides together, are some of its own.
    """
    length = (pairs.codes >= 0).sum(axis=0, dtype=np.int16).take(pairs.before)
    for codes in pairs.codes[stable:]:
        length += codes.take(pairs.before) != codes.take(pairs.after)
    order = _order(-pairs.gained(), length)
    pairs = pairs.take(order)
    return pairs if keep_dominated else pairs.take(_undominated(pairs, length[order]))


def _order(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """What `np.lexsort((second, first))` gives, several times as quickly, by sorting values and not positions."""
    places = len(first).bit_length()
    spare = places + int(second.max(initial=0)).bit_length()
    key = (first + 0.0).view(np.int64)
    key ^= key >> 63 & 2**63 - 1  # Now in the order of the doubles.
    key &= -1 << spare
    key |= second.astype(np.int64) << places
    key |= np.arange(len(key))
    key.sort()
    key &= (1 << places) - 1
    # Only doubles that differ in no more than their last bits can be out of order.
    first = first.take(key)
    return key.take(np.argsort(first, kind="stable")) if (first[1:] < first[:-1]).any() else key


def _undominated(pairs: Pairs, length: np.ndarray) -> np.ndarray:
    """The positions of the ranked rules that no earlier, shorter rule is a subset of."""
    # For each attribute: the distinct pairs of values that rules have, and which of them each rule has.
    states = []
    for codes in pairs.codes:
        both = np.stack([codes[pairs.before], codes[pairs.after]], axis=1)
        state, kinds = pd.factorize(both.view(np.int32).ravel(), size_hint=64)
        states.append((state.astype(np.min_scalar_type(len(kinds))), *kinds.view(np.int16).reshape(-1, 2).T))

    kept, waiting = [np.empty(0, np.intp)], np.arange(len(length))
    while len(waiting):
        block = waiting[:DOMINATORS]
        # Each table gives, for a rule's state, the bitset of the block's rules that lie within it.
        tables = [(length, to_words(length[block] < np.arange(length.max() + 1)[:, None]))]
        for state, old, new in states:
            fits = [
                (end < 0) | (end == old[:, None]) | (end == new[:, None])
                for end in (old[state[block]], new[state[block]])
            ]
            tables.append((state, to_words(fits[0] & fits[1])))
        free = []
        for start in range(0, len(waiting), 4 * DOMINATORS):
            part = waiting[start : start + 4 * DOMINATORS]
            inside = np.full((len(part), tables[0][1].shape[1]), ~np.uint64(0))
            if start == 0:
                inside[: len(block)] = to_words(np.tri(len(block), k=-1, dtype=bool))
            for state, table in tables:
                inside &= table.take(state[part], axis=0)
            free.append(part[~inside.any(axis=1)])
        waiting = np.concatenate(free)
        kept.append(waiting[waiting <= block[-1]])
        waiting = waiting[len(kept[-1]) :]
    return np.concatenate(kept)
