"""Functions of dates and timestamps. The calendar is worked out here, as engines differ at a month's end.

A timestamp is held as text of one width, with the time as it was written: `2026-03-02T10:15:00.000000+01:00`.
"""

from __future__ import annotations

from collections.abc import Callable
from datetime import date, datetime
from functools import partial

from rulewright.engine.deciding.sql.syntax import Branch, case, join, when
from rulewright.engine.deciding.sql.writer import Writer
from rulewright.grammar.functions.dates import LAST_DAY

DAY_SECONDS = 86_400
MILLION = 1_000_000
DIGITS = "0123456789"
UNIX_DAY = date(1970, 1, 1).toordinal()
JULIAN_DAY_ZERO = 1_721_424.5  # SQLite's number for the day whose ordinal is 0.
# Where each part of a held timestamp starts, and its length.
PLACES = {"year": (1, 4), "month": (6, 2), "day": (9, 2), "hour": (12, 2), "minute": (15, 2), "second": (18, 2)}
PLACES |= {"microsecond": (21, 6), "offset hour": (28, 2), "offset minute": (31, 2)}
OFFSET_START = 27


def held(sql: Writer, moment: datetime) -> str:
    """A constant timestamp, in the form in which all are held."""
    return sql.dialect.text(moment.isoformat(timespec="microseconds"))


def written_part(sql: Writer, text: str, part: str) -> str:
    start, length = PLACES[part]
    return sql.double(f"SUBSTR({text}, {start}, {length})")


def date_part(sql: Writer, day: str, part: str) -> str:
    if sql.engine == "sqlite":
        return written_part(sql, day, part)
    return sql.double(f"EXTRACT({part.upper()} FROM {day})")


def _parts(sql: Writer, day: str) -> list[str]:
    return [date_part(sql, day, part) for part in ("year", "month", "day")]


def ordinal(sql: Writer, day: str) -> str:
    if sql.engine == "sqlite":
        return f"(JULIANDAY({day}) - {JULIAN_DAY_ZERO})"
    since_1970 = f"UNIX_DATE({day})" if sql.engine == "spark" else f"{day} - DATE '1970-01-01'"
    return sql.double(f"{since_1970} + {UNIX_DAY}")


def from_ordinal(sql: Writer, number: str) -> str:
    number = sql.short(number)
    if sql.engine == "sqlite":
        day = f"DATE({number} + {JULIAN_DAY_ZERO})"
    else:
        day = f"DATE '1970-01-01' + {sql.integer(f'{number} - {UNIX_DAY}')}"
    return when(f"{number} BETWEEN 1 AND {LAST_DAY}", day)


def _month_length(sql: Writer, year: str, month: str) -> str:
    def divides(years: int) -> str:
        return f"{year} = {years} * FLOOR({year} / {years})"

    february = when(f"{divides(4)} AND (NOT {divides(100)} OR {divides(400)})", "29", "28")
    return sql.short(case([Branch(f"{month} = 2", february), Branch(f"{month} IN (4, 6, 9, 11)", "30")], "31"))


def from_parts(sql: Writer, year: str, month: str, day: str) -> str:
    parts = year, month, day = sql.short(year), sql.short(month), sql.short(day)
    ends = date.max.year, 12, _month_length(sql, year, month)
    valid = [f"{part} BETWEEN 1 AND {end} AND {part} = FLOOR({part})" for part, end in zip(parts, ends)]
    function = "PRINTF('%04d-%02d-%02d', " if sql.engine == "sqlite" else "MAKE_DATE("
    return when(join("AND", valid, bare=True), f"{function}{', '.join(map(sql.integer, parts))})")


def months_between(sql: Writer, start: str, end: str) -> str:
    (year0, month0, day0), (year1, month1, day1) = _parts(sql, start), _parts(sql, end)
    unfinished = [Branch(f"{start} < {end} AND {day1} < {day0}", "-1")]
    unfinished.append(Branch(f"{end} < {start} AND {day0} < {day1}", "1"))
    return f"(12 * ({year1} - {year0}) + {month1} - {month0} + {case(unfinished, '0')})"


def years_between(sql: Writer, start: str, end: str) -> str:
    months = sql.short(months_between(sql, start, end))
    return f"(SIGN({months}) * FLOOR(ABS({months}) / 12) + {sql.number(0)})"


def add_days(sql: Writer, day: str, count: str) -> str:
    return when(sql.is_whole(count), from_ordinal(sql, f"({ordinal(sql, day)} + {count})"))


def add_months(sql: Writer, start: str, count: str, months_each: int = 1) -> str:
    year, month, day = _parts(sql, start)
    is_usable = f"ABS({count}) < {LAST_DAY} AND {sql.is_whole(count)}"
    months = sql.short(when(is_usable, f"12 * {year} + {month} - 1 + {months_each} * {count}"))
    year = sql.short(sql.double(f"FLOOR({months} / 12)"))
    month = sql.short(f"({months} - 12 * {year} + 1)")
    last = _month_length(sql, year, month)
    return from_parts(sql, year, month, when(f"{day} > {last}", last, day))


def weekday(sql: Writer, day: str) -> str:
    number = sql.short(ordinal(sql, day))
    return f"({number} - 7 * FLOOR(({number} - 1) / 7))"


def date_from_text(sql: Writer, text: str) -> str:
    shaped = sql.steps.name("part", when(sql.has_shape(text, "9999-99-99"), text))
    return from_parts(sql, *(written_part(sql, shaped, part) for part in ("year", "month", "day")))


def date_to_text(sql: Writer, day: str) -> str:
    # PostgreSQL's cast would follow the session's DateStyle.
    return f"TO_CHAR({day}::TIMESTAMP, 'YYYY-MM-DD')" if sql.engine == "postgresql" else sql.dialect.as_text(day)


def timestamp_to_date(sql: Writer, moment: str) -> str:
    day = f"SUBSTR({moment}, 1, 10)"
    return day if sql.engine == "sqlite" else f"CAST({day} AS DATE)"


def timestamp_to_text(sql: Writer, moment: str) -> str:
    return f"REPLACE({moment}, '.000000', '')"


def timestamp_from_text(sql: Writer, text: str) -> str:
    """What `ISO_TIMESTAMP` matches, if it has an offset. It is taken apart by hand, as SQLite has no patterns.

    Its first 16 characters are the date, the hour and the minute. In `2026-03-02T10:15:07.5 +0100`, `seconds` is then
    `:07.5`, `zone` is ` +0100`, and `offset` is `+01:00`.
    """
    zone = sql.short(sql.strip("LEADING", f"SUBSTR({text}, 17)", ":." + DIGITS))
    seconds = sql.short(f"REPLACE(SUBSTR({text}, 17), {zone}, '')")
    signed = sql.short(f"REPLACE(REPLACE(' ' || {zone}, '  ', ' '), ' -00:00', ' +00:00')")
    forms = [
        Branch(f"{zone} = 'Z' OR {signed} IN (' -00', ' -0000')", "'+00:00'"),
        Branch(sql.has_shape(signed, " [-+]99:[0-5]9"), f"SUBSTR({signed}, 2)"),
        Branch(sql.has_shape(signed, " [-+]99[0-5]9"), f"SUBSTR({signed}, 2, 3) || ':' || SUBSTR({signed}, 5)"),
        Branch(sql.has_shape(signed, " [-+]99"), f"SUBSTR({signed}, 2) || ':00'"),
    ]
    offset = sql.short(case(forms))
    only_digits = sql.strip("LEADING", f"SUBSTR({seconds}, 5)", DIGITS) + " = ''"
    has_fraction = f"{sql.has_shape(f'SUBSTR({seconds}, 1, 5)', ':[0-5]9[.]9')} AND {only_digits}"
    valid = [
        f"{sql.short(date_from_text(sql, f'SUBSTR({text}, 1, 10)'))} IS NOT NULL",
        sql.has_shape(f"SUBSTR({text}, 11, 6)", "[T ]99:[0-5]9"),
        f"SUBSTR({text}, 12, 2) < '24' AND SUBSTR({offset}, 2, 2) < '24'",
        join("OR", [f"{seconds} = ''", sql.has_shape(seconds, ":[0-5]9"), has_fraction]),
    ]
    padded = f"SUBSTR({seconds} || SUBSTR(':00.000000', LENGTH({seconds}) + 1), 1, 10)"
    pieces = [f"SUBSTR({text}, 1, 10)", "'T'", f"SUBSTR({text}, 12, 5)", padded, offset]
    return when(join("AND", valid, bare=True), join("||", pieces, bare=True))


def _clock_seconds(sql: Writer, moment: str) -> str:
    """The whole seconds from the start of 1970 to the time as it is written."""
    hour, minute, second = (written_part(sql, moment, part) for part in ("hour", "minute", "second"))
    day = sql.short(ordinal(sql, timestamp_to_date(sql, moment)))
    return sql.short(f"(({day} - {UNIX_DAY}) * {DAY_SECONDS} + {hour} * 3600 + {minute} * 60 + {second})")


def _utc_seconds(sql: Writer, moment: str) -> str:
    offset = f"{written_part(sql, moment, 'offset hour')} * 3600 + {written_part(sql, moment, 'offset minute')} * 60"
    sign = when(f"SUBSTR({moment}, {OFFSET_START}, 1) = '-'", "-1", "1")
    return sql.short(f"({_clock_seconds(sql, moment)} - {sign} * ({offset}))")


def instant(sql: Writer, moment: str) -> str:
    return f"({_utc_seconds(sql, moment)} * {MILLION} + {written_part(sql, moment, 'microsecond')})"


def seconds_between(sql: Writer, start: str, end: str) -> str:
    micro = f"({written_part(sql, end, 'microsecond')} - {written_part(sql, start, 'microsecond')})"
    return f"((({_utc_seconds(sql, end)} - {_utc_seconds(sql, start)}) * {MILLION} + {micro}) / {MILLION})"


def add_seconds(sql: Writer, moment: str, count: str) -> str:
    count = sql.short(when(f"ABS({count}) < {LAST_DAY * DAY_SECONDS}", count))
    whole = sql.short(f"(SIGN({count}) * FLOOR(ABS({count})))")
    fraction = sql.short(f"(({count} - {whole}) * {MILLION})")
    is_half = f"{fraction} - FLOOR({fraction}) = 0.5"
    rounded = when(is_half, f"2 * ROUND({fraction} / 2)", f"ROUND({fraction})")  # to even, as Python's timedelta does
    micro = sql.short(f"({written_part(sql, moment, 'microsecond')} + {rounded})")
    seconds = sql.short(f"({_clock_seconds(sql, moment)} + {whole} + FLOOR({micro} / {MILLION}))")
    day = sql.short(from_ordinal(sql, f"(FLOOR({seconds} / {DAY_SECONDS}) + {UNIX_DAY})"))

    def digits(number: str, unit: int, cycle: int, width: int) -> str:
        """How many of the unit the number holds, beyond whole cycles, with zeros before it."""
        value = f"{10**width} + FLOOR({number} / {unit}) - {cycle} * FLOOR({number} / {unit * cycle})"
        return f"SUBSTR({sql.dialect.as_text(sql.integer(value))}, 2)"

    time = [digits(seconds, 3600, 24, 2), "':'", digits(seconds, 60, 60, 2), "':'", digits(seconds, 1, 60, 2)]
    rest = ["'.'", digits(micro, 1, MILLION, 6), f"SUBSTR({moment}, {OFFSET_START})"]
    return join("||", [date_to_text(sql, day), "'T'", *time, *rest])


FORMS: dict[str, Callable[..., str]] = {
    **{part: partial(date_part, part=part) for part in ("year", "month", "day")},
    **{part: partial(written_part, part=part) for part in ("hour", "minute", "second")},
    "weekday": weekday,
    "days_between": lambda sql, start, end: f"({ordinal(sql, end)} - {ordinal(sql, start)})",
    "months_between": months_between,
    "years_between": years_between,
    "add_days": add_days,
    "add_months": add_months,
    "add_years": partial(add_months, months_each=12),
    "seconds_between": seconds_between,
    "add_seconds": add_seconds,
    "instant": instant,
    "date_to_text": date_to_text,
    "timestamp_to_text": timestamp_to_text,
    "timestamp_to_date": timestamp_to_date,
    "text_to_date": date_from_text,
    "parts_to_date": from_parts,
    "text_to_timestamp": timestamp_from_text,
}
