"""Which columns LightGBM's lists of categories belong to.

It keeps a list for each pandas column of categories, in order, but not which columns those were. Usually they are the
columns that it declares categorical. But an ordered one is split as a number, and a column of integers can be declared
categorical too. What it saw in each column then settles the matter, or the model is refused.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from rulewright.extractors.convert.inputs import REJECTED, Feature, Inexact

GIVE_DATA = "In Python, give `convert` some of the training frame as `data`"


class Seen(NamedTuple):
    """What a column held in training: codes, a span of numbers, or neither if it was of no use."""

    codes: tuple[int, ...] | None = None
    span: tuple[float, float] | None = None

    @classmethod
    def of(cls, word: str) -> Seen:
        if word == "none":
            return cls()
        if word.startswith("["):
            low, high = map(float, word.strip("[]").split(":"))
            return cls(span=(low, high))
        return cls(codes=tuple(map(int, word.split(":"))))

    @property
    def is_whole(self) -> bool:
        return all(end.is_integer() for end in self.span or ())

    def may_be_positions(self, count: int) -> bool:
        """Whether it could have been positions among this many categories."""
        if self.span:
            return self.is_whole and self.span[0] >= 0 and self.span[1] < count
        return max(self.codes or (0,)) < count

    def looks_like_positions(self, count: int) -> bool:
        return self.span == (0, count - 1) or (self.codes is not None and self.may_be_positions(count))


def with_categories(
    features: list[Feature], lists: list[list[Any]], declared: list[int], seen: Sequence[Seen], notes: list[str]
) -> list[Feature]:
    """The features, of which one for each list now reads those categories. `declared` are the categorical ones."""
    found = list(features)
    if all(feature.source.sample is not None for feature in features):
        owners = [index for index, feature in enumerate(features) if feature.source.sample_categories is not None]
        if len(owners) != len(lists):
            raise Inexact(f"it was fitted on {len(lists)} columns of categories, and `data` has {len(owners)}")
        doubtful = [False] * len(lists)
    else:
        owners, doubtful = _owners(lists, declared, seen)
    for index, levels, in_doubt in zip(owners, lists, doubtful):
        unseen = math.nan
        if in_doubt and levels != list(range(len(levels))):
            # If the guess is wrong, the column holds positions. None may then pass for a category, known or unseen.
            if not set(levels).isdisjoint(range(len(levels))):
                raise Inexact(f"LightGBM has not kept which columns its lists of categories belong to. {GIVE_DATA}")
            unseen = REJECTED
            notes.append(
                f'LightGBM has not kept which column holds which categories. "{features[index].column}" is the likely '
                f"one for its list, and so that no wrong guess goes unseen, any other value is a problem. {GIVE_DATA}."
            )
        found[index] = features[index].by_position(pd.Index(levels), unseen)
    return found


def _owners(lists: list[list[Any]], declared: list[int], seen: Sequence[Seen]) -> tuple[list[int], list[bool]]:
    """Each list's column, and whether a neighbouring column could as well be its owner."""
    counts = [len(levels) for levels in lists]
    fits: Callable[[Seen, int], bool]
    if len(declared) == len(lists) and all(seen[at].may_be_positions(count) for at, count in zip(declared, counts)):
        owners, fits = declared, Seen.looks_like_positions
    else:
        found = _only_match(counts, seen, Seen.looks_like_positions) or _only_match(counts, seen, Seen.may_be_positions)
        if found is None:
            raise Inexact(f"LightGBM has not kept which columns its lists of categories belong to. {GIVE_DATA}")
        owners, fits = found, Seen.may_be_positions
    bounds, doubtful = [-1, *owners, len(seen)], []
    for before, owner, after, count in zip(bounds, owners, bounds[2:], counts):
        doubtful.append(any(fits(seen[other], count) for other in range(before + 1, after) if other != owner))
    return owners, doubtful


def _only_match(counts: list[int], seen: Sequence[Seen], fits: Callable[[Seen, int], bool]) -> list[int] | None:
    """The columns, in order, that fit the lists, if the earliest such are also the latest."""

    def greedy(sizes: Sequence[int], columns: range) -> list[int]:
        waiting = iter(columns)
        return [next((column for column in waiting if fits(seen[column], size)), -1) for size in sizes]

    earliest = greedy(counts, range(len(seen)))
    latest = greedy(counts[::-1], range(len(seen))[::-1])[::-1]
    return earliest if earliest == latest and -1 not in earliest else None
