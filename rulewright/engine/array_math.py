"""Division and `operators.FUNCTIONS` on numpy arrays, with NaN for a missing number. Callers silence the warnings."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from rulewright.grammar import operators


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
    return np.where(np.isnan(values), np.nan, np.interp(values, knots[::2], knots[1::2]))


def greatest(*values: Any) -> Any:
    return reduce(np.maximum, values)


ARITHMETIC = operators.ARITHMETIC | {"/": divide}
FUNCTIONS: dict[str, Callable[..., Any]] = {"abs": np.abs, "magnitude": magnitude, "snap": snap, "tidy": tidy}
FUNCTIONS |= {"exp": np.exp, "log": np.log, "logistic": logistic, "interpolate": interpolate, "greatest": greatest}
