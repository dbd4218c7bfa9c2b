"""Checks on the arguments of public calls. numpy's numbers count as numbers, and True and False do not."""

from __future__ import annotations

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from rulewright.errors import DataError, did_you_mean


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise DataError(f'{name} is one of {", ".join(choices)}, not "{value}".{did_you_mean(value, choices)}')


def check_count(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    """The value as an `int`, if it is a whole number from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise DataError(f"{name} must be a whole number{_span(least, most)}, not {value!r}.")
    return int(value)


def check_number(name: str, value: Any, least: float = 0, most: float = math.inf, *, finite: bool = True) -> float:
    """The value as a `float`, if it is a number from `least` to `most`. Without `finite`, it may be infinite."""
    number = _as_float(value, finite)
    if not least <= number <= most:
        is_percentage = most == 1 and 1 < number <= 100
        hint = f" For {value}%, write {number / 100:g}." if is_percentage else ""
        raise DataError(f"{name} must be a number{_span(least, most)}, not {value!r}.{hint}")
    return number


def check_positive(name: str, value: Any) -> float:
    """The value as a `float`, if it is a finite number above 0."""
    number = _as_float(value, finite=True)
    if not number > 0:
        raise DataError(f"{name} must be a number above 0, not {value!r}.")
    return number


def check_seconds(name: str, value: Any) -> float:
    """A time limit as a `float`. Infinity sets no limit."""
    seconds = _as_float(value, finite=False)
    if not seconds > 0:
        raise DataError(f"{name} must be a number of seconds above 0, not {value!r}.")
    return seconds


def check_search(seed: object, max_terms: object, plain: object) -> None:
    """Refuse nonsense in the settings that every search takes."""
    check_count("seed", seed, 0, 2**32 - 1)
    check_count("max_terms", 1 if max_terms is None else max_terms)
    if plain not in (True, False):
        raise DataError(f"plain is True or False, not {plain!r}.")


def _as_float(value: Any, finite: bool) -> float:
    """The value as a `float`, or if it will not do, NaN, which lies in no range."""
    if isinstance(value, bool) or not isinstance(value, Real):
        return math.nan
    try:
        number = float(value)
    except OverflowError:
        return math.nan
    return math.nan if finite and math.isinf(number) else number


def _span(least: float, most: float) -> str:
    if most < math.inf:
        return f" from {least:.15g} to {most:.15g}"
    return f" of {least:.15g} or more" if least > -math.inf else ""
