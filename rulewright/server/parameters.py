"""The parameters in a request's address."""

from __future__ import annotations

from collections.abc import Collection

from starlette.datastructures import QueryParams

from rulewright.errors import DataError, did_you_mean

_TRUTHS = {"": True, "true": True, "1": True, "false": False, "0": False}
_MOST_DIGITS = 9  # `int` itself fails on thousands of them.


def check_known(given: QueryParams, known: Collection[str], repeatable: Collection[str] = ()) -> None:
    """A misspelt parameter, or the first of two with one name, would otherwise be ignored in silence."""
    for name in given:
        if name not in known:
            hint = did_you_mean(name, known) or f" The parameters are {', '.join(known)}."
            raise DataError(f'There is no parameter "{name:.60}".{hint}')
        if name not in repeatable and len(given.getlist(name)) > 1:
            raise DataError(f'Give "{name}" only once.')


def truth(given: QueryParams, name: str) -> bool | None:
    if name not in given:
        return None
    if given[name].lower() not in _TRUTHS:
        raise DataError(f'"{name}" is true or false, not "{given[name]:.60}".')
    return _TRUTHS[given[name].lower()]


def count(given: QueryParams, name: str, most: int, usual: int | None = None) -> int | None:
    """A whole number. Where there is a `usual` one, `?name` and `?name=true` ask for that."""
    if name not in given:
        return None
    text = given[name].lower()
    if text.isascii() and text.isdigit() and len(text) <= _MOST_DIGITS and int(text) <= most:
        return int(text)
    if usual is not None and text in _TRUTHS:
        return usual if _TRUTHS[text] else 0
    raise DataError(f'"{name}" is a whole number up to {most:,}, not "{text:.60}".')
