"""Functions of dates, which are held as ordinals, and of timestamps, which are datetimes with an offset."""

from __future__ import annotations

import re
from calendar import monthrange
from datetime import UTC, date, datetime, timedelta, timezone
from math import nan

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
LAST_DAY = date.max.toordinal()

_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
# Python's own reader takes other forms too, such as weeks, which no other back end does.
ISO_TIMESTAMP = re.compile(
    _ISO_DATE.pattern + r"[T ][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?(?P<offset>Z| ?[+-][0-9]{2}(:?[0-9]{2})?)?"
)


def as_date(ordinal: float) -> date:
    return date.fromordinal(int(ordinal))


def months_between(start: float, end: float) -> float:
    """The whole months that have passed. One passes when the day of the month is reached, or the next month begins."""
    if end < start:
        return 0.0 - months_between(end, start)
    first, last = as_date(start), as_date(end)
    return float(12 * (last.year - first.year) + last.month - first.month - (last.day < first.day))


def years_between(start: float, end: float) -> float:
    return float(int(months_between(start, end) / 12))


def add_days(day: float, count: float) -> float:
    return day + count if 1 <= day + count <= LAST_DAY and not count % 1 else nan


def add_months(day: float, count: float) -> float:
    """The same day of a later month, or that month's last day if it is shorter."""
    if count % 1:
        return nan
    start = as_date(day)
    year, month = divmod(12 * start.year + start.month - 1 + int(count), 12)
    if not date.min.year <= year <= date.max.year:
        return nan
    return date(year, month + 1, min(start.day, monthrange(year, month + 1)[1])).toordinal()


def add_years(day: float, count: float) -> float:
    return nan if count % 1 else add_months(day, 12 * count)


def from_parts(year: float, month: float, day: float) -> float:
    try:
        return nan if year % 1 or month % 1 or day % 1 else date(int(year), int(month), int(day)).toordinal()
    except (ValueError, OverflowError):
        return nan


def date_from_text(text: str) -> float:
    try:
        return date.fromisoformat(text).toordinal() if _ISO_DATE.fullmatch(text) else nan
    except ValueError:
        return nan


def timestamp_from_text(text: str) -> datetime | None:
    found = ISO_TIMESTAMP.fullmatch(text)
    try:
        return datetime.fromisoformat(text.replace(" +", "+").replace(" -", "-")) if found and found["offset"] else None
    except ValueError:
        return None


def instant(moment: datetime) -> float:
    """The microseconds since 1970 began in UTC."""
    return float((moment - EPOCH) // MICROSECOND)


def moment(microseconds: float, offset: float) -> datetime:
    """The timestamp at an instant, as it is written at an offset of so many seconds."""
    ahead = timedelta(seconds=offset)
    return (EPOCH + (int(microseconds) * MICROSECOND + ahead)).replace(tzinfo=timezone(ahead))


def add_seconds(start: datetime, seconds: float) -> datetime | None:
    try:
        return start + timedelta(seconds=seconds)
    except OverflowError:
        return None
