"""Numbers as a person would write them."""

from __future__ import annotations

import math


def significant(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def between(low: float, high: float) -> float:
    """The roundest number above `low` and at most `high`: the threshold that `x >= t` needs to part the two."""
    if low < 0 <= high:
        return 0.0
    middle = low / 2 + high / 2
    if math.isfinite(middle) and middle:
        top = math.floor(math.log10(max(abs(low), abs(high))))
        for power in range(top, top - 17, -1):
            for step in (10, 5):
                below = math.floor(middle / float(f"{step}e{power - 1}")) if power > -300 else 0
                ends = [float(f"{multiple * step}e{power - 1}") for multiple in (below, below + 1)]
                if fitting := [end for end in ends if low < end <= high]:
                    return min(fitting, key=lambda end: abs(end - middle))
    return float(high)
