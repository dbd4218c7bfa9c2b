"""How much of a rule's measured shift to expect on new records, given the search that found the rule.

The best of many comparisons looks good by chance alone. The shift is shrunk by Breiman's non-negative garrote, at
the size that the largest of so many chance differences seldom passes (Donoho and Johnstone's universal threshold).
A shift within that size comes to nothing, and one far beyond it is hardly changed.
"""

from __future__ import annotations

from math import log, sqrt
from typing import NamedTuple

from rulewright.grammar import model as m
from rulewright.grammar.values import spelt

FALSE_ALARMS = 0.05  # At most about this share of searches through pure noise leave any rule with a gain.
ASSUMED_COMPARISONS = 100_000  # A rule that does not say how it was found is taken to come from a wide search.


class Group(NamedTuple):
    """The rows on one side of a rule, and the share of them with the desired outcome."""

    rows: float
    share: float


def shrunk_shift(before: Group, after: Group, comparisons: int) -> float:
    """The rise from one group's share to the other's that is left after allowing for so many comparisons."""
    shift = after.share - before.share
    if shift <= 0:
        return 0.0
    pooled = (before.rows * before.share + after.rows * after.share) / (before.rows + after.rows)
    variance = pooled * (1 - pooled) * (1 / before.rows + 1 / after.rows)
    squared_threshold = 2 * log(max(comparisons, 1) / FALSE_ALARMS) * variance
    return max(0.0, shift - squared_threshold / shift)


def log_odds_name(effect: m.Change) -> str:
    """The name of the score that holds the log-odds of an effect's old value against its new one."""
    return f"{effect.attribute}_log_odds_{spelt(effect.old)}_to_{spelt(effect.new)}"


def expected_shift(action: m.Action) -> float:
    """The rise in the chance of the effect that a rule's own measures justify."""
    if action.expected is not None:
        return action.expected
    if action.shift is None:
        return 1.0 if action.confidence is None else action.confidence
    if action.support is None or action.shift <= 0:
        return action.shift  # With no rows behind it, it is its author's own estimate.
    if not action.support:
        return 0.0
    # The two sides' confidences add up to 1 + shift and multiply to the rule's. It does not matter which is which.
    mean = (1 + action.shift) / 2
    spread = 0.0 if action.confidence is None else min(sqrt(max(0.0, mean**2 - action.confidence)), 1 - mean)
    undesired, desired = mean - spread, mean + spread
    # Each side has at least `support` rows with its own outcome.
    before, after = Group(action.support / undesired, 1 - undesired), Group(action.support / desired, desired)
    return shrunk_shift(before, after, ASSUMED_COMPARISONS)
