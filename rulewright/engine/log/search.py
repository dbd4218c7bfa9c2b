"""Which entries are meant, as SQL."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple, TypeAlias, TypedDict

from rulewright.errors import DataError
from rulewright.json_data import json_data

Moment: TypeAlias = datetime | date | timedelta | str
_AGE = re.compile(r"([0-9]{1,5}) ?(h|hours?|d|days?|w|weeks?)")
_UNITS = {"h": timedelta(hours=1), "d": timedelta(days=1), "w": timedelta(weeks=1)}
_LARGEST_INTEGER = 2**63 - 1  # SQLite's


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
    for unknown in wanted.keys() - LogFilter.__annotations__.keys():
        raise DataError(f'Entries cannot be picked by "{unknown}", only by {", ".join(LogFilter.__annotations__)}.')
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
        everything = "id || ' ' || inputs || outcomes || rules || coalesce(problem, '')"
        # JSON holds other letters than ASCII's as escapes.
        tests.append(Where(f"instr(lower({everything}), lower(?))", [json.dumps(text)[1:-1]]))
    tests += [_holds("inputs", name, value) for name, value in (wanted.get("where") or {}).items()]
    tests += [_holds("outcomes", name, value) for name, value in (wanted.get("outcomes") or {}).items()]
    return Where(" AND ".join(test.sql for test in tests), [value for test in tests for value in test.values])


def _holds(column: str, name: str, value: Any) -> Where:
    """A field with this value, or a list that has it. As in deciding, the name's case is free, and 7 is also "7"."""
    value = json_data(value)
    if isinstance(value, dict | list):
        raise DataError(f'Look for one value of "{name}" at a time.')
    text = value if isinstance(value, str) else json.dumps(value)
    spellings: list[Any] = [text.strip()]
    with suppress(ValueError, RecursionError):
        number = json.loads(text)
        if isinstance(number, float | int) and abs(number) <= _LARGEST_INTEGER:
            spellings.append(number)
    path = "lower(replace(fullkey, '\"', '')) || '.'"  # such as $.applicant.id. or $.products[0].
    prefix = f"$.{json.dumps(name)[1:-1]}".replace('"', "")
    # Any output of a decision is its outcome. But a customer whose age is 7 is not the customer 7.
    itself = f"instr({path}, lower(?) || '.') = 1" if column == "outcomes" else f"{path} = lower(?) || '.'"
    item = f"instr({path}, lower(?) || '[') = 1" + " AND typeof(key) = 'integer'" * (column == "inputs")
    atom = "iif(type = 'text', trim(atom), atom)"
    equal = "type = 'null'" if value is None else f"{atom} IN ({', '.join('?' * len(spellings))})"
    sql = f"EXISTS (SELECT 1 FROM json_tree({column}) WHERE {equal} AND ({itself} OR {item}))"
    return Where(sql, [*(() if value is None else spellings), prefix, prefix])


def spelt_time(moment: Moment) -> str:
    """As the log spells times."""
    if isinstance(moment, str):
        if age := _AGE.fullmatch(moment.strip()):
            moment = int(age[1]) * _UNITS[age[2][0]]
        else:
            try:
                moment = datetime.fromisoformat(moment.strip())
            except ValueError:
                raise DataError(
                    f'"{moment:.60}" is no time. Write a date as 2026-03-31, a time as 2026-03-31T09:00+01:00, '
                    "or an age as 90d."
                ) from None
    if isinstance(moment, timedelta):
        moment = datetime.now(UTC) - moment
    if not isinstance(moment, date):
        raise DataError(f"A time is a datetime, a date, a timedelta or text, not {type(moment).__name__}.")
    if not isinstance(moment, datetime):
        moment = datetime(moment.year, moment.month, moment.day)
    utc = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return utc.isoformat(timespec="microseconds") + "Z"
