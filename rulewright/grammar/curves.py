"""The curves that turn a score into a chance, on single doubles. Each gives NaN for a missing score."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable

LARGEST_EXPONENT = 709.782712893384  # Past this, `math.exp` overflows.


def exp(value: float) -> float:
    return math.inf if value > LARGEST_EXPONENT else math.exp(value)


def log(value: float) -> float:
    """The natural logarithm, which is missing below zero."""
    return math.log(value) if value > 0 else -math.inf if value == 0 else math.nan


def logistic(log_odds: float) -> float:
    return 1 / (1 + exp(-log_odds))


def interpolate(value: float, *knots: float) -> float:
    """Straight lines through the points x1, y1, x2, y2 and so on, and level beyond the first and the last."""
    if math.isnan(value):
        return value
    xs, ys = knots[::2], knots[1::2]
    right = bisect_right(xs, value)
    if right in (0, len(xs)):
        return ys[-1] if right else ys[0]
    left = right - 1
    return ys[left] + (value - xs[left]) / (xs[right] - xs[left]) * (ys[right] - ys[left])


CURVES: dict[str, Callable[..., float]] = {"exp": exp, "log": log, "logistic": logistic, "interpolate": interpolate}
