"""Calls of the language's functions. A column may hold any type, so a call's form is picked by its values."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date, datetime
from functools import cache
from math import nan
from typing import Any

from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.grammar.functions import table
from rulewright.grammar.functions.numbers import LOST_DIGITS, loses_digits
from rulewright.grammar.terms import CONVERSIONS, Term, as_moment

_KINDS = {bool: table.BOOLEAN, int: table.NUMBER, float: table.NUMBER, str: table.TEXT}
_KINDS |= {date: table.DATE, datetime: table.TIMESTAMP}
_PARTS_AS_WRITTEN = ("date", "hour", "minute", "second")


def call(name: str, args: Sequence[Any]) -> Any:
    """A function's value. As in arithmetic, it is missing if an argument is, or is of a kind that does not fit."""
    if name in CONVERSIONS:
        return CONVERSIONS[name](*args)
    if name == "coalesce":
        return next((arg for arg in args if arg is not None), None)
    if name == "list":
        return tuple(args)
    if name == "missing" or any(arg is None for arg in args):
        return None
    if any(isinstance(arg, Term) for arg in args):
        args = _without_terms(name, args)
    if name in ("min", "max") and all(type(arg) is datetime and arg.tzinfo for arg in args):
        return (min if name == "min" else max)(args)  # Their form for dates would drop the time.
    found = _fit(name, tuple(map(_kind, args)))
    if found is None:
        return None
    given = [_held(arg, kind) for arg, kind in zip(args, found.takes)]
    value = table.released(found.form.run(*given), found.gives, found.form.whole)
    if name == "remainder" and value is not None and loses_digits(*given):
        raise DataError(f"A rule or the query {LOST_DIGITS}. The number is about {given[0]:.6g}.")
    return tuple(value) if isinstance(value, list) else value


def _without_terms(name: str, args: Sequence[Any]) -> list[Any]:
    """An `xsd:dateTime` serves as a timestamp where the function takes one, and any term serves as its text."""
    timed = [arg.text if isinstance(arg, Term) else arg for arg in map(as_moment, args)]
    if found := _fit(name, tuple(map(_kind, timed))):
        # A time with no zone is no instant, so only what is written in it can be read.
        local = [kind for arg, kind in zip(timed, found.takes) if type(arg) is datetime and not arg.tzinfo]
        if name in _PARTS_AS_WRITTEN or table.TIMESTAMP not in local:
            return timed
    return [arg.text if isinstance(arg, Term) else arg for arg in args]


def _kind(value: Any) -> str:
    if isinstance(value, tuple):
        kinds = {_kind(item) for item in value if item is not None} or {table.NUMBER}
        return m.LIST_OF + kinds.pop() if len(kinds) == 1 else ""
    return _KINDS.get(type(value), "")


@cache
def _fit(name: str, kinds: tuple[str, ...]) -> table.Fit | None:
    if found := table.resolve(name, kinds):
        return found
    # Decimal arithmetic calls functions that have no name, and gives some of the others their tolerances too.
    form = table.BY_KEY.get(name)
    if form and form.gives == table.NUMBER and {*kinds, *form.takes} == {table.NUMBER}:
        return table.Fit(form, kinds, form.gives)
    return None


def _held(value: Any, kind: str) -> Any:
    if m.is_list(kind):
        return tuple(_held(item, m.item_kind(kind)) for item in value)
    if kind in table.NUMERIC:
        return nan if value is None else float(value.toordinal() if kind == table.DATE else value)
    return value
