"""What the operators of the language do, on single values and on numpy arrays alike.

Missing values are left to the caller, since each back end holds them in its own way. `divide` and the `FUNCTIONS` are
for single values, and `engine/array_math.py` has them for arrays.
"""

from __future__ import annotations

from collections.abc import Callable
from math import floor, inf, isfinite, isinf, log10
from operator import add, eq, ge, gt, le, lt, mul, ne, sub, truediv
from typing import Any, TypeAlias

from rulewright.grammar.curves import CURVES
from rulewright.grammar.model import Operator

Operation: TypeAlias = Callable[[Any, Any], Any]

ARITHMETIC: dict[str, Operation] = {"+": add, "-": sub, "*": mul, "/": truediv}
RANKING: dict[str, Operation] = {"<": lt, "<=": le, ">": gt, ">=": ge}  # The comparisons that need an order.
OPERATORS: dict[str, Operation] = {"=": eq, "!=": ne, **RANKING}

# `a op b` is `b MIRRORED[op] a`.
MIRRORED: dict[str, Operator] = {"=": "=", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
# Where neither side is missing, `not a op b` is `a NEGATED[op] b`.
NEGATED: dict[str, Operator] = {"=": "!=", "!=": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}

POWERS_OF_TEN = tuple(float(10**places) for places in range(23))  # all that doubles hold exactly
# `tidy` rounds to a step of at least this many tolerances, so that a value such as a third is seldom moved.
TIDY_STEP = 20


def divide(dividend: float, divisor: float) -> float:
    """A non-zero number over zero is infinite, on its own side. Zero over zero is NaN."""
    return dividend / divisor if divisor else dividend * inf


def magnitude(value: float) -> float:
    """The absolute value, or 0 for an infinity, which has no rounding error."""
    return 0.0 if isinf(value) else abs(value)


def snap(value: float, tolerance: float) -> float:
    """The value, or 0 if it is within the tolerance of that."""
    return 0.0 if abs(value) <= tolerance else value


def tidy(value: float, tolerance: float) -> float:
    """The short decimal that is within the tolerance of the value, or the value itself if there is none."""
    if not (0 < TIDY_STEP * tolerance < inf):
        return value
    places = floor(-log10(TIDY_STEP * tolerance))
    scale = POWERS_OF_TEN[max(0, min(places, len(POWERS_OF_TEN) - 1))]
    rounded = round(value * scale) / scale if isfinite(value * scale) else value
    return rounded if abs(rounded - value) <= tolerance else value


# What a `Call` does on single doubles. Each gives NaN if its first argument is NaN.
FUNCTIONS: dict[str, Callable[..., float]] = {"abs": abs, "magnitude": magnitude, "snap": snap, "tidy": tidy}
FUNCTIONS |= CURVES
FUNCTIONS["greatest"] = lambda *values: max(values)  # Back ends differ on it where a value is missing.
