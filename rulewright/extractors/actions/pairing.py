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
from rulewright.extractors.actions.bitsets import Level

MAX_ITEM_SETS = 10_000_000
UNDESIRED, DESIRED = 0, 1  # the columns of counts, and of flags about them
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
        (undesired, desired), matching = self.counts.T, self.counts.sum(axis=1)
        gained = self.gained()
        return {
            "support": np.minimum(undesired[self.before], desired[self.after]),
            "confidence": (undesired / matching)[self.before] * (desired / matching)[self.after],
            "uplift": gained / self.rows,
            "shift": gained / matching[self.before],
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
        desired, matching = self.counts[:, DESIRED].astype(float), self.counts.sum(axis=1, dtype=float)
        # Whole numbers and one division, so that equal uplifts are equal doubles and dominance sees their tie.
        after, gained = matching.take(self.after), desired.take(self.after)
        gained *= matching.take(self.before)
        gained -= desired.take(self.before) * after
        return np.divide(gained, after, out=gained)


def mine(count: Counter, sizes: Sequence[int], stable: int, rows: int, limits: Limits) -> Pairs:
    """Every rule that reaches the limits.

    Args:
        count: Gives the undesired and desired rows of each item set in the last of some levels.
        sizes: How many values each attribute has. An item is one value of one attribute, numbered in this order.
        stable: How many of the attributes, from the first on, may not change.
        rows: How many the table has.
        limits: What a rule must reach.
    """
    attribute_of = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)  # by item
    value_of = np.concatenate([np.arange(size, dtype=np.int16) for size in sizes])
    items = len(attribute_of)
    # Two sets can be the sides of a rule when they are of one group: the same stable items, and the same flexible
    # attributes. So a stable item marks its group as itself, and a flexible one only as its attribute.
    group_mark = np.where(attribute_of < stable, np.arange(items), items + attribute_of)

    levels: list[Level] = []
    level = Level(np.zeros(items, np.int32), np.arange(items, dtype=np.int32))
    # For each set of the level before, which at first is the empty set: its group, and how many items are flexible.
    group, flexible = np.zeros(1, np.int64), np.zeros(1, np.int16)
    no_rules = np.empty(0, np.intp)
    found = Pairs(np.empty((len(sizes), 0), np.int16), np.empty((0, 2), np.int64), no_rules, no_rules, rows)
    room, comparisons = MAX_ITEM_SETS, 0
    while len(level.item):
        counts = count([*levels, level])
        frequent = counts >= limits.support
        group, _ = pd.factorize(group[level.parent] * (items + len(sizes)) + group_mark[level.item])
        # A group that lacks either side gives no rule, and neither does any that extends it.
        keep = _paired(group, frequent)
        level = Level(level.parent[keep], level.item[keep])
        levels.append(level)
        counts, frequent, group = counts[keep], frequent[keep], group[keep]
        flexible = flexible[level.parent] + (attribute_of[level.item] >= stable)
        enough_stable = len(levels) - flexible >= limits.min_stable

        sets_in_group = np.bincount(group)
        comparisons += int(sets_in_group @ (sets_in_group - 1))

        confident = frequent & (counts / counts.sum(axis=1, keepdims=True) >= limits.confidence)
        confident &= (enough_stable & (flexible >= limits.min_flexible))[:, None]
        used = _paired(group, confident)
        before, after = _cross(group[used], confident[used], limits.max_rules - len(found.before), limits)
        codes = np.full((len(sizes), len(used)), -1, np.int16)
        at = used
        for parent, item in reversed(levels):  # Spell out each set, from its last item back to its first.
            codes[attribute_of[item[at]], np.arange(len(used))] = value_of[item[at]]
            at = parent[at]
        found = _join(found, Pairs(codes, counts[used], before, after, rows))

        if len(levels) == limits.max_length:
            break
        room -= len(level.item)
        # Stable attributes come first, so a set that has gone on to flexible ones can gain no more of them.
        level = _extend(level, attribute_of, frequent, enough_stable | (flexible == 0), room)
    return replace(found, comparisons=comparisons)


def _paired(group: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """The positions of the sets that can be a side of a rule, in a group that has both sides."""
    before, after = sides[:, UNDESIRED], sides[:, DESIRED]
    has_before, has_after = np.zeros((2, group.max(initial=0) + 1), bool)
    has_before[group[before]] = has_after[group[after]] = True
    return np.flatnonzero((before | after) & (has_before & has_after)[group])


def _runs(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """For each i in turn, the `lengths[i]` numbers from `starts[i]` on."""
    numbers = np.repeat(starts - lengths.cumsum() + lengths, lengths)
    numbers += np.arange(len(numbers))
    return numbers


def _extend(level: Level, attribute_of: np.ndarray, frequent: np.ndarray, growing: np.ndarray, room: int) -> Level:
    """The next candidates: each set with the last item of a sibling that is frequent on the same side."""
    # The siblings to join are those with a later attribute: from the end of this one's to the end of the parent's.
    place = level.parent.astype(np.int64) * (attribute_of[-1] + 1) + attribute_of[level.item]
    starts = np.searchsorted(place, place, side="right")
    lengths = (np.searchsorted(level.parent, level.parent, side="right") - starts) * growing
    if lengths.sum() > room:
        raise LimitError(f"These settings would have to count over {MAX_ITEM_SETS:,} item sets. {NARROWER}.")
    left, right = np.arange(len(starts), dtype=np.int32).repeat(lengths), _runs(starts, lengths)
    sides = frequent[:, UNDESIRED] + 2 * frequent[:, DESIRED].astype(np.int8)  # a bit for each
    shared = (sides.repeat(lengths) & sides[right]) > 0
    return Level(left[shared], level.item[right[shared]])


def _cross(group: np.ndarray, confident: np.ndarray, room: int, limits: Limits) -> tuple[np.ndarray, np.ndarray]:
    """Each undesired set beside each other desired set of its group."""
    before, after = np.flatnonzero(confident[:, UNDESIRED]), np.flatnonzero(confident[:, DESIRED])
    after = after[np.argsort(group[after], kind="stable")]
    sizes = np.bincount(group[after], minlength=group.max(initial=0) + 1)
    lengths = sizes[group[before]]
    on_both_sides = np.count_nonzero(confident[:, UNDESIRED] & confident[:, DESIRED])
    if lengths.sum() - on_both_sides > room:
        raise LimitError(
            f"These settings give over {limits.max_rules:,} rules. {NARROWER}; or raise min_confidence; "
            "or, if there is memory for more, raise max_rules."
        )
    right = _runs((sizes.cumsum() - sizes)[group[before]], lengths)
    before, after = before.repeat(lengths), after.take(right)
    return (before[before != after], after[before != after]) if on_both_sides else (before, after)


def _join(one: Pairs, two: Pairs) -> Pairs:
    offset = len(one.counts)
    return Pairs(
        np.concatenate([one.codes, two.codes], axis=1),
        np.concatenate([one.counts, two.counts]),
        np.concatenate([one.before, two.before + offset]),
        np.concatenate([one.after, two.after + offset]),
        one.rows,
    )
