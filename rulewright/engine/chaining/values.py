"""Values as small integers."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from itertools import count, filterfalse
from typing import Any, TypeAlias

from rulewright.grammar.functions.dates import timestamp_from_text
from rulewright.grammar.terms import INSTANT, Iri, Literal, as_moment

Row: TypeAlias = tuple[int, ...]

MISSING, FALSE, TRUE = range(3)  # the first ids
EXACT = 2**53  # doubles hold every whole number up to here
# Values of one family can be compared. The families themselves sort in this order.
FAMILY = {bool: 0, int: 1, float: 1, date: 2, str: 3, Iri: 4, Literal: 5, datetime: 6, tuple: 7, type(None): 8}


class Values(dict[Any, int]):
    """An id for each value. 1 and 1.0 share one; true, which Python takes for 1, has its own."""

    def __init__(self) -> None:
        super().__init__({None: MISSING})
        self.listed: list[Any] = [None, False, True]
        # One instant is one value. These are its further spellings among the facts, by their offsets.
        self.in_other_zones: dict[Any, dict[timedelta | None, Any]] = {}
        self._spelt_by_facts: set[int] = set()
        self.has_computed_instants = False
        self.views: dict[Any, Any] = {}  # arrays over `listed`, kept by `tables_numpy.view`

    def __missing__(self, value: Any) -> int:
        if isinstance(value, float):
            if value != value:
                return MISSING
            if value.is_integer() and abs(value) <= EXACT:
                value = int(value)
        self.listed.append(value)
        found = self[value] = len(self.listed) - 1
        return found

    def forget_from(self, first: int) -> None:
        """Give up the ids from this one on."""
        for value in self.listed[first:]:
            del self[value]
        del self.listed[first:]
        self.views = {key: known[:first] for key, known in self.views.items()}

    def id(self, value: Any) -> int:
        if type(value) is bool:
            return TRUE if value else FALSE
        return self[value]

    def computed_id(self, value: Any) -> int:
        """The id of what a rule has worked out. A timestamp's zone then counts as a fact's does."""
        if type(value) is not datetime:
            return self.id(value)
        self.has_computed_instants = True
        self._note_zone(value, number := self[value])
        return number

    def add_zone(self, value: Any, other: Any) -> None:
        """Keep another spelling of an instant, if it is in another zone."""
        if _offset(other) != _offset(value):
            self.in_other_zones.setdefault(value, {})[_offset(other)] = other

    def ids(self, cells: Sequence[Any]) -> list[int]:
        types = set(map(type, cells))
        if types <= {int, str}:  # These need no conversion, so the new ones can be added all at once.
            new = list(filterfalse(self.__contains__, dict.fromkeys(cells)))
            first = self.add_new(new)
            if len(new) == len(cells):
                return list(range(first, first + len(new)))
        found = list(map(self.id if bool in types else self.__getitem__, cells))
        if Literal in types or datetime in types:
            for cell, number in zip(cells, found):
                if type(cell) in (Literal, datetime):
                    self._note_zone(cell, number)
        return found

    def _note_zone(self, cell: Literal | datetime, number: int) -> None:
        """Keep a fact's spelling of an instant. It takes the place of one that came from a rule or a query."""
        if number not in self._spelt_by_facts:
            self._spelt_by_facts.add(number)
            if self.listed[number] is not cell:
                self.listed[number] = cell
                self.views = {}
        else:
            self.add_zone(self.listed[number], cell)

    def add_new(self, new: list[Any]) -> int:
        """Give the next ids to values that have none and are no booleans or whole floats. Returns the first."""
        first = len(self.listed)
        self.update(zip(new, count(first)))
        self.listed += new
        return first


def _offset(value: Any) -> timedelta | None:
    moment = as_moment(value)
    return moment.utcoffset() if type(moment) is datetime else None


def text_rank(text: str) -> str:
    """What a text is ordered by: itself, or the time in UTC if it spells a timestamp, as a table's facts do."""
    if text[10:11] in ("T", " ") and (moment := timestamp_from_text(text)):
        with suppress(OverflowError):
            return moment.astimezone(UTC).isoformat(timespec="microseconds")
    return text


def sort_key(value: Any) -> tuple[int, Any]:
    """An order over values of every type, with the missing one last."""
    if isinstance(value, str):
        return FAMILY[str], (text_rank(value), value)
    if type(value) is tuple:
        return FAMILY[tuple], tuple(map(sort_key, value))
    if type(value) is Iri:
        return FAMILY[Iri], value.text
    if type(value) is Literal:
        return FAMILY[Literal], (value.scale, value.value)
    if type(value) is datetime:
        return FAMILY[Literal], (INSTANT, value)
    return FAMILY.get(type(value), FAMILY[str]), 0 if value is None else value
