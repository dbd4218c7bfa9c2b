"""Numbers as a person would write them."""

from __future__ import annotations

import math

DIGITS = 17  # of a double, at most
LEAST_POWER = -300  # of ten, near the smallest double


def significant(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def between(low: float, high: float) -> float:
    """The roundest number above `low` and at most `high`: the threshold that `x >= t` needs to part the two."""
    if low < 0 <= high:
        return 0.0
    middle = low / 2 + high / 2
    if math.isfinite(middle) and middle:
        top = math.floor(math.log10(max(abs(low), abs(high))))
        # Try the multiples of 100, 50, 10, 5, 1, 0.5 and so on. Decimals are read from text, to leave no binary noise.
        for power in range(top, top - DIGITS, -1):
            for step in (10, 5):
                below = math.floor(middle / float(f"{step}e{power - 1}")) if power > LEAST_POWER else 0
                ends = [float(f"{multiple * step}e{power - 1}") for multiple in (below, below + 1)]
                fitting = [end for end in ends if low < end <= high]
                if fitting:
                    return min(fitting, key=lambda end: abs(end - middle))
    return float(high)
