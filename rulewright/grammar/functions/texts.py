"""Functions of text, on single values that are not missing."""

from __future__ import annotations

import re
from decimal import Decimal
from functools import lru_cache
from math import isfinite, nan
from typing import Any

SPACE = " \t\n\r"
_PLAIN_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_FARTHEST = 2**31  # No text is longer, so a position past it needs no care.


def substring(text: str, start: float, count: float = _FARTHEST) -> str | None:
    """`count` characters from position `start`. The first is at 1, and the last at -1."""
    if start % 1 or count % 1 or not start or count < 0:
        return None
    first = int(start) - 1 if start > 0 else max(0, len(text) + int(start))
    return text[first : first + int(count)]


@lru_cache(1024)
def pattern(text: str) -> Any:
    """A compiled RE2 pattern, which runs in linear time. A `ValueError` says what is wrong with the text."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(text, options)
    except re2.error as error:
        raise ValueError(error.args[0].decode(errors="replace")) from None


def matches(text: str, expression: str) -> bool:
    return pattern(expression).search(text.encode(errors="replace").decode()) is not None


def replace(text: str, old: str, new: str) -> str:
    return text.replace(old, new) if old else text


def to_number(text: str) -> float:
    value = float(text) if _PLAIN_NUMBER.fullmatch(text) else nan
    return value if isfinite(value) else nan


def from_number(value: float) -> str | None:
    """The shortest decimal, with no exponent, and with no point if it is whole."""
    return format(Decimal(repr(value + 0.0)), "f").removesuffix(".0") if isfinite(value) else None
