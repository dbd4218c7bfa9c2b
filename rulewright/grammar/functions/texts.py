"""Functions of text, on single values that are not missing."""

from __future__ import annotations

import re
from decimal import Decimal
from functools import lru_cache
from math import isfinite, nan
from typing import Any

from rulewright.errors import LimitError

SPACE = " \t\n\r"
_PLAIN_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_FARTHEST = 2**31  # No text is longer, so a position past it needs no care.
# In characters. Joining or replacing, done again and again, could otherwise fill the memory from a few words.
LONGEST_MADE = 1_000_000
LONGEST_PATTERN = 10_000  # In characters. RE2 limits a pattern's program, but not what it takes to parse one.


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

    if len(text) > LONGEST_PATTERN:
        raise ValueError(f"it is longer than the limit, {LONGEST_PATTERN:,} characters")
    options = re2.Options()
    options.log_errors, options.never_capture = False, True
    try:
        return re2.compile(text, options)
    except re2.error as error:
        raise ValueError(error.args[0].decode(errors="replace")) from None


def matches(text: str, expression: str) -> bool:
    # RE2 works on UTF-8, which cannot hold half of a surrogate pair.
    return pattern(expression).search(text.encode(errors="replace").decode()) is not None


def replace(text: str, old: str, new: str) -> str:
    if not old:
        return text
    if len(new) > len(old):
        _check_length(len(text) + text.count(old) * (len(new) - len(old)), "replace")
    return text.replace(old, new)


def concat(*parts: str) -> str:
    _check_length(sum(map(len, parts)), "concat")
    return "".join(parts)


def join(items: tuple[Any, ...], between: str) -> str | None:
    if None in items:
        return None
    _check_length(sum(map(len, items)) + len(between) * (len(items) - 1), "join")
    return between.join(items)


def _check_length(length: int, function: str) -> None:
    if length > LONGEST_MADE:
        raise LimitError(f"{function} would make a text of {length:,} characters, and the limit is {LONGEST_MADE:,}.")


def to_number(text: str) -> float:
    value = float(text) if _PLAIN_NUMBER.fullmatch(text) else nan
    return value if isfinite(value) else nan


def from_number(value: float) -> str | None:
    """The shortest decimal, with no exponent, and with no point if it is whole."""
    return format(Decimal(repr(value + 0.0)), "f").removesuffix(".0") if isfinite(value) else None
