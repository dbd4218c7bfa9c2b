"""The errors that Rulewright raises, and the hints that go with them."""

from __future__ import annotations

from collections.abc import Iterable
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

# A message quotes names and values, which can be of any length.
_LONGEST_MESSAGE, _KEPT_AT_EACH_END = 1000, 300


class Error(Exception):
    """The root of every error that Rulewright raises."""


class DataError(Error, ValueError):
    """A table, a file or a setting that cannot be used as it is."""


class LimitError(Error):
    """Input or work past a stated limit."""


class Place(NamedTuple):
    """A position in rule text, counted from 1. In a spreadsheet, `cell` says which cell that text is in."""

    line: int
    column: int
    text: str
    file: str | None = None
    cell: str | None = None

    def __repr__(self) -> str:
        return (f"{self.file}, " if self.file else "") + (self.cell or f"line {self.line}, column {self.column}")

    def excerpt(self) -> str:
        """The line, cut to fit a screen, with a caret under the column."""
        start = max(0, self.column - 80)
        line = self.text.split("\n", self.line)[self.line - 1][start : start + 120]
        line = "".join(char if char.isprintable() else " " for char in line).rstrip()
        return f"  {line}\n  {' ' * (self.column - 1 - start)}^"


class RuleError(Error):
    """Rules that do not parse or make no sense.

    Args:
        message: What is wrong.
        place: Where in the text, if that is known. The error then prints that line, with a caret.
    """

    def __init__(self, message: str, place: Place | None = None) -> None:
        if len(message) > _LONGEST_MESSAGE:
            message = f"{message[:_KEPT_AT_EACH_END]} ... {message[-_KEPT_AT_EACH_END:]}"
        super().__init__(message, place)
        self.message, self.place = message, place

    def __str__(self) -> str:
        return f"{self.place}: {self.message}\n{self.place.excerpt()}" if self.place else self.message


def closest(word: object, known: Iterable[object], cutoff: float = 0.6) -> str | None:
    """The known word that `word` most likely misspells, if any."""
    from difflib import get_close_matches

    folded = {str(name).casefold()[:100]: str(name) for name in known}
    matches = get_close_matches(str(word).casefold()[:100], folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def did_you_mean(word: object, known: Iterable[object]) -> str:
    """A sentence to append to a message, with its leading space, or nothing if no known word is near."""
    match = closest(word, known)
    return "" if match is None else f' Did you mean "{match}"?'


def import_extra(module: str, extra: str) -> ModuleType:
    """An optional dependency, or an error that names the command that installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise Error(
            f'This needs {module}. Install it with: pip install "rulewright[{extra}]" '
            f'(in a clone: pip install ".[{extra}]")'
        ) from error
