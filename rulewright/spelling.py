"""How a message names a setting: by its Python keyword, unless a front end has names of its own.

A message holds the setting as data, and never spells it:

    raise DataError(f"Give the order, with {Setting('dates', 'dmy')}.")

Python users read `dates="dmy"`, and the command line puts its flag there. The spelling is settled as the message is
written, since it then travels as plain text: inside other messages, among notes, and in a table's column of problems.
So write such a message when it is needed, and not as a constant.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Setting:
    """A keyword argument, and the value to give it. With no value, the choice is the reader's."""

    keyword: str
    value: object = None

    def __str__(self) -> str:
        return _speller(self)


@dataclass(frozen=True)
class Widening:
    """The declaration that lets a stored attribute take more records, whole, so that the reader can run it."""

    kb: str
    attribute: str
    values: tuple[object, ...]  # those that it has
    more_values: tuple[object, ...]
    optional: bool
    fractions: bool

    def __str__(self) -> str:
        return _speller(self)


Remedy = Setting | Widening


def as_python(remedy: Remedy) -> str:
    """The remedy as a Python program has it."""
    match remedy:
        case Setting(keyword, None):
            return f"{keyword}="
        case Setting(keyword, value):
            return f"{keyword}={_literal(value)}"
        case Widening():
            arguments = [_literal(remedy.attribute)]
            if remedy.more_values:
                arguments.append(f"values=[{', '.join(map(_literal, remedy.values + remedy.more_values))}]")
            if remedy.optional:
                arguments.append("optional=True")
            if remedy.fractions:
                arguments.append('type="number"')
            return f"kb.declare({', '.join(arguments)})"


def _literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str | dict) else repr(value)


# One for the whole process, and not a context variable, so that worker threads spell as their caller does.
_speller: Callable[[Remedy], str] = as_python


@contextmanager
def spelt_by(speller: Callable[[Remedy], str]) -> Iterator[None]:
    """Have `speller` spell the remedies in all messages that are written meanwhile."""
    global _speller
    before, _speller = _speller, speller
    try:
        yield
    finally:
        _speller = before
