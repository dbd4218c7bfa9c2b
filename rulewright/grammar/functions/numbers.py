"""Functions of numbers, on single doubles that are not missing. NaN is a missing result.

Those that jump, such as `round`, take the tolerance of their first argument: `absolute`, plus `relative` times its
size. A value that is so near to a jump is on it. `grammar/decimals.py` works the two out.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from rulewright.grammar.operators import POWERS_OF_TEN, tidy
from rulewright.grammar.tolerances import EXACT_WHOLE, ROUNDING

# Doubles cannot tell a tolerance of more than this share of a step from the step itself.
WIDEST_TOLERANCE = 0.25
LOST_DIGITS = "takes the remainder of a number with more digits than are kept (15 are). Take it in pieces"


def round_half_away(value: float, places: float = 0, absolute: float = 0, relative: float = 0) -> float:
    """The value to so many decimal places, with halves going away from zero."""
    if not abs(places) < len(POWERS_OF_TEN) or places % 1:
        return math.nan
    scale, size = POWERS_OF_TEN[int(abs(places))], abs(value)
    tolerance = absolute + relative * size
    steps, slack = (size * scale, tolerance * scale) if places >= 0 else (size / scale, tolerance / scale)
    if not steps < EXACT_WHOLE:
        return value
    whole = math.floor(steps)
    if steps - whole >= 0.5 - min(slack, WIDEST_TOLERANCE):
        whole += 1
    return math.copysign(whole / scale if places >= 0 else whole * scale, value) + 0.0


def floor(value: float, absolute: float = 0, relative: float = 0) -> float:
    if math.isinf(value):
        return value
    nearest = round(value)
    return float(nearest if abs(value - nearest) <= absolute + relative * abs(value) else math.floor(value))


def ceiling(value: float, absolute: float = 0, relative: float = 0) -> float:
    return 0.0 - floor(-value, absolute, relative)


def remainder(value: float, divisor: float, absolute: float = 0, relative: float = 0) -> float:
    """What is left after taking away a whole multiple of the divisor. It has the divisor's sign."""
    if not divisor or math.isinf(value) or math.isinf(divisor):
        return math.nan
    left = float(value % divisor)
    return 0.0 if min(abs(left), abs(divisor - left)) <= absolute + relative * abs(value) else left


def loses_digits(value: float, divisor: float, absolute: float = 0, relative: float = 0) -> bool:
    """Whether a remainder turns on digits that a double does not hold."""
    return abs(value) >= EXACT_WHOLE or absolute + relative * abs(value) >= WIDEST_TOLERANCE * min(1, abs(divisor))


def clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


def power(base: float, exponent: float) -> float:
    try:
        return math.pow(base, exponent)
    except OverflowError:
        if base < 0 and exponent % 1:
            return math.nan
        return -math.inf if base < 0 and exponent % 2 else math.inf
    except ValueError:  # a root of a negative number, or a division by zero
        return math.nan if base else math.inf


def sqrt(value: float) -> float:
    return math.sqrt(value) if value >= 0 else math.nan


def total(items: Sequence[float]) -> float:
    """The sum, from left to right, without binary dust."""
    found = size = 0.0
    for item in items:
        found, size = found + item, size + abs(item)
    return tidy(found, len(items) * ROUNDING * size)


def mean(items: Sequence[float]) -> float:
    return total(items) / len(items) if items else math.nan


def least(items: Sequence[float]) -> float:
    return math.nan if any(map(math.isnan, items)) else min(items, default=math.nan)


def most(items: Sequence[float]) -> float:
    return math.nan if any(map(math.isnan, items)) else max(items, default=math.nan)
