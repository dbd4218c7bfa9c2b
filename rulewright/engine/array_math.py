"""Division and the functions of numbers on arrays, with NaN for a missing number. Callers silence the warnings."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from rulewright.grammar import operators
from rulewright.grammar.functions import numbers
from rulewright.grammar.tolerances import EXACT_WHOLE


def divide(dividend: Any, divisor: Any) -> Any:
    return dividend / (divisor + 0.0)  # Adding zero turns -0.0 into 0.0, so the dividend alone gives the side.


def magnitude(values: Any) -> Any:
    return np.where(np.isinf(values), 0.0, np.abs(values))


def snap(values: Any, tolerance: Any) -> Any:
    return np.where(np.abs(values) <= tolerance, 0.0, values)


def tidy(values: Any, tolerance: Any) -> Any:
    places = np.nan_to_num(np.floor(-np.log10(operators.TIDY_STEP * tolerance)))
    scale = np.take(operators.POWERS_OF_TEN, places.clip(0, len(operators.POWERS_OF_TEN) - 1).astype(int))
    rounded = np.rint(values * scale) / scale + 0.0
    return np.where(np.abs(rounded - values) <= tolerance, rounded, values)


def logistic(log_odds: Any) -> Any:
    return 1 / (1 + np.exp(-log_odds))


def interpolate(values: Any, *knots: float) -> Any:
    """By the same operations as `curves.interpolate`. `np.interp` differs from those in the last digit."""
    xs, ys = np.array(knots[::2], float), np.array(knots[1::2], float)
    runs, rises = np.append(np.diff(xs), 1.0), np.append(np.diff(ys), 0.0)
    within = np.minimum(values, xs[-1])
    left = xs.searchsorted(within, "right") - 1
    on_line = ys[left] + (np.maximum(within, xs[0]) - xs[left]) / runs[left] * rises[left]
    return np.where(left < 0, ys[0], on_line)


def greatest(*values: Any) -> Any:
    return reduce(np.maximum, values)


def round_half_away(values: Any, places: Any = 0.0, absolute: Any = 0.0, relative: Any = 0.0) -> Any:
    fits = (np.abs(places) < len(operators.POWERS_OF_TEN)) & (places % 1 == 0)
    scale = np.where(fits, np.take(operators.POWERS_OF_TEN, np.where(fits, np.abs(places), 0).astype(int)), np.nan)
    up, down, size = np.where(places >= 0, scale, 1.0), np.where(places >= 0, 1.0, scale), np.abs(values)
    steps, slack = size * up / down, (absolute + relative * size) * up / down
    whole = np.floor(steps)
    whole = whole + (steps - whole >= 0.5 - np.minimum(slack, numbers.WIDEST_TOLERANCE))
    return np.where(steps >= EXACT_WHOLE, values, np.copysign(whole / up * down, values) + 0.0)


def floor(values: Any, absolute: Any = 0.0, relative: Any = 0.0) -> Any:
    nearest = np.rint(values)
    return np.where(np.abs(values - nearest) <= absolute + relative * np.abs(values), nearest, np.floor(values)) + 0.0


def ceiling(values: Any, absolute: Any = 0.0, relative: Any = 0.0) -> Any:
    return 0.0 - floor(-values, absolute, relative)


def remainder(values: Any, divisor: Any, absolute: Any = 0.0, relative: Any = 0.0) -> Any:
    left = np.where(np.isinf(divisor), np.nan, np.mod(values, divisor))
    return np.where(np.minimum(np.abs(left), np.abs(divisor - left)) <= absolute + relative * np.abs(values), 0.0, left)


def least(*values: Any) -> Any:
    return reduce(np.minimum, values)


def clip(values: Any, low: Any, high: Any) -> Any:
    return np.minimum(np.maximum(values, low), high)


def power(base: Any, exponent: Any) -> Any:
    # IEEE 754 has a missing number to the power 0 as 1.
    return np.where(np.isnan(base) | np.isnan(exponent), np.nan, np.power(base + 0.0, exponent))


ARITHMETIC = operators.ARITHMETIC | {"/": divide}
FUNCTIONS: dict[str, Callable[..., Any]] = {"abs": np.abs, "magnitude": magnitude, "snap": snap, "tidy": tidy}
FUNCTIONS |= {"exp": np.exp, "log": np.log, "logistic": logistic, "interpolate": interpolate, "greatest": greatest}
FUNCTIONS |= {"round": round_half_away, "floor": floor, "ceiling": ceiling, "remainder": remainder, "clip": clip}
FUNCTIONS |= {"min": least, "max": greatest, "earliest": least, "latest": greatest, "power": power, "sqrt": np.sqrt}
