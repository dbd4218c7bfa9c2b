"""Which entries are meant, as SQL."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias, TypedDict

from rulewright.errors import DataError
from rulewright.json_data import json_data
from rulewright.records.notation import fold_name

Moment: TypeAlias = datetime | date | timedelta | str
_AGE = re.compile(r"(?P<count>[0-9]{1,5}) ?(?P<unit>h|hours?|d|days?|w|weeks?)")
_UNITS = {"h": timedelta(hours=1), "d": timedelta(days=1), "w": timedelta(weeks=1)}
_WANTED_KEPT = 32  # more fields than one search names
_NAMES_KEPT = 4096  # more fields than a wide record has


class LogFilter(TypedDict, total=False):
    """Which entries of a log are meant. All that is given must hold, and None asks for nothing."""

    id: str | None
    since: Moment | None
    """A time or a date, which is in UTC if it has no offset, or an age such as "90d", "12h" or a timedelta."""
    before: Moment | None
    where: Mapping[str, Any] | None
    """Fields of the record, such as {"customer": "c7"}. A nested one is named with dots."""
    outcomes: Mapping[str, Any] | None
    """Decisions, each with its outcome, or an item or a part of it."""
    version: str | None
    problems: bool | None
    """Only the entries that have a problem, or only those that have none."""
    text: str | None
    """Found anywhere in the id, inputs, outcomes, rules or problem."""


class Where(NamedTuple):
    sql: str
    values: list[Any]


def where_of(wanted: LogFilter) -> Where:
    for keyword in wanted:
        if keyword not in LogFilter.__annotations__:
            known = ", ".join(LogFilter.__annotations__)
            raise DataError(f'Entries cannot be picked by "{keyword}", only by {known}.')
    tests = []
    if (id := wanted.get("id")) is not None:
        tests.append(Where("id = ?", [str(id)]))
    if (version := wanted.get("version")) is not None:
        tests.append(Where("version = ?", [str(version)]))
    if (since := wanted.get("since")) is not None:
        tests.append(Where("time >= ?", [spelt_time(since)]))
    if (before := wanted.get("before")) is not None:
        tests.append(Where("time < ?", [spelt_time(before)]))
    if (problems := wanted.get("problems")) is not None:
        tests.append(Where("problem IS NOT NULL" if problems else "problem IS NULL", []))
    if text := wanted.get("text"):
        everything = "id || ' ' || inputs || outcomes || rules"
        # The stored JSON has escapes for letters outside ASCII, so the text is escaped alike.
        in_json = f"instr(lower({everything}), lower(?))"
        in_problem = "instr(lower(coalesce(problem, '')), lower(?))"  # It is plain text.
        plain_text = text.encode(errors="backslashreplace").decode()
        tests.append(Where(f"({in_json} OR {in_problem})", [json.dumps(text)[1:-1], plain_text]))
    tests += [_holds("inputs", name, value) for name, value in (wanted.get("where") or {}).items()]
    tests += [_holds("outcomes", name, value) for name, value in (wanted.get("outcomes") or {}).items()]
    return Where(" AND ".join(test.sql for test in tests), [value for test in tests for value in test.values])


def _holds(column: str, name: str, value: Any) -> Where:
    value = json_data(value)
    if isinstance(value, dict | list):
        raise DataError(f'Look for one value of "{name}" at a time.')
    # Any output of a decision is its outcome. But a customer whose age is 7 is not the customer 7.
    return Where(f"has_field({column}, ?, ?)", [json.dumps([name, value]), column == "outcomes"])


def has_field(cell: str, wanted: str, or_within: bool) -> bool:
    """Whether a JSON object has a field with a value, or with a list that has it. SQL calls this for each entry.

    Whatever deciding takes for the same field and value is the same here, or an erasure would leave entries behind.

    Args:
        cell: The object.
        wanted: The field's name and the value, as a JSON list.
        or_within: Whether the value may also lie anywhere inside the field.
    """
    name, value = _read_wanted(wanted)
    return any(map(value.matches, _values_at(json.loads(cell), name, or_within)))


class _Wanted(NamedTuple):
    """A value in both of its forms, since 7 is also "7"."""

    text: str | None
    value: Any

    def matches(self, found: Any) -> bool:
        if isinstance(found, str):
            return _plain(found) == self.text
        return found == self.value and isinstance(found, bool) == isinstance(self.value, bool)


@lru_cache(_WANTED_KEPT)
def _read_wanted(wanted: str) -> tuple[tuple[str, ...], _Wanted]:
    name, value = json.loads(wanted)
    if value is None:
        return _path(name), _Wanted(None, None)
    text = _plain(value) if isinstance(value, str) else json.dumps(value)
    with suppress(ValueError, RecursionError):
        if isinstance(number := json.loads(text), float | int):
            value = number
    return _path(name), _Wanted(text, value)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip()


@lru_cache(_NAMES_KEPT)
def _path(name: str) -> tuple[str, ...]:
    """The keys of a dotted name, in the form in which names are compared."""
    return tuple(map(fold_name, name.split(".")))


def _values_at(node: Any, steps: tuple[str, ...], or_within: bool) -> Iterator[Any]:
    """The values at the end of a path. One key may take several steps of it, as a column `applicant.id` does."""
    if isinstance(node, str) and node.lstrip().startswith(("{", "[")):  # A table's cell holds these as JSON text.
        with suppress(ValueError, RecursionError):
            yield from _values_at(json.loads(node), steps, or_within)
    if isinstance(node, list):
        for item in node:
            yield from _values_at(item, steps, or_within)
    elif not isinstance(node, dict):
        if not steps:
            yield node
    elif steps:
        for key, inner in node.items():
            taken = _path(key)
            if steps[: len(taken)] == taken:
                yield from _values_at(inner, steps[len(taken) :], or_within)
            elif or_within and steps[0].startswith(start := taken[0] + " "):  # `offer_action` is `offer.action`.
                yield from _values_at(inner, (steps[0].removeprefix(start), *steps[1:]), or_within)
    elif or_within:
        yield from _values_at(list(node.values()), steps, or_within)


def spelt_time(moment: Moment) -> str:
    """As the log spells times."""
    try:
        return _in_utc(moment).isoformat(timespec="microseconds") + "Z"
    except OverflowError:
        raise DataError(f"{moment} is not within the years 1 to 9999.") from None


def _read_moment(text: str) -> datetime | timedelta:
    if age := _AGE.fullmatch(text.strip()):
        return int(age["count"]) * _UNITS[age["unit"][0]]
    try:
        return datetime.fromisoformat(text.strip())
    except ValueError:
        raise DataError(
            f'"{text:.60}" is not a time. Write a date as 2026-03-31, a time as 2026-03-31T09:00+01:00, '
            "or an age as 90d."
        ) from None


def _in_utc(moment: Moment) -> datetime:
    """The time in UTC, without an offset."""
    if isinstance(moment, str):
        moment = _read_moment(moment)
    if isinstance(moment, timedelta):
        moment = datetime.now(UTC) - moment
    if not isinstance(moment, date):
        raise DataError(f"A time is a datetime, a date, a timedelta or text, not {type(moment).__name__}.")
    if not isinstance(moment, datetime):
        moment = datetime(moment.year, moment.month, moment.day)
    if moment.tzinfo:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return moment
