"""The class that each rule gives: the one of least expected cost, unless a class would then hardly ever be given."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

RARE = 0.1  # the share of rows under which one of two classes is rare
HARDLY = 0.1  # A rare class is hardly given if the rules catch less than this share of it.
FLAGGED = 1 / 3  # It is then given to at least this many rows for each of its own.


class Outcomes(NamedTuple):
    given: np.ndarray  # by rule
    lowered: tuple[int, float] | None = None  # a class that needed a lowered cut-off, and that cut-off


def outcomes(chances: np.ndarray, seen: np.ndarray, costs: np.ndarray) -> Outcomes:
    """The rules' classes, from their chances and counts by class and rule.

    Where one of two classes would hardly ever be given, the rules in which it is likeliest give it. Unless it is rare,
    that may not overturn the better guess for most rows.
    """
    given = (costs @ chances).argmin(axis=0)
    totals, sizes = seen.sum(axis=1), seen.sum(axis=0)
    is_rare = totals.min() < RARE * totals.sum()
    for label in np.argsort(totals).tolist() if len(seen) == 2 else ():
        if seen[label, given == label].sum() > (HARDLY * totals[label] if is_rare else 0):
            continue
        own = chances[label]
        order = np.argsort(-own, kind="stable")
        enough = np.searchsorted(np.cumsum(sizes[order]), FLAGGED * totals[label] if is_rare else 0)
        # The rule in which the class is least likely always keeps the other class.
        cutoff = max(own[order[enough]], own[own > own.min()].min(initial=np.inf))
        turned = (own >= cutoff) & (given != label)
        if turned.any() and (is_rare or sizes[turned].sum() <= sizes.sum() / 2):
            return Outcomes(np.where(own >= cutoff, label, given), (label, float(cutoff)))
    return Outcomes(given)
