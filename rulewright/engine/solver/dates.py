"""The functions of dates and timestamps, in whole numbers. The caller sees to missing arguments.

Each gives None where a count is not known to be whole.
"""

from __future__ import annotations

from calendar import monthrange
from datetime import date
from fractions import Fraction
from typing import NamedTuple

from rulewright.engine.solver.arithmetic import Quantity
from rulewright.engine.solver.formulas import ONE, ZERO, Formulas, Real
from rulewright.engine.solver.values import DAY, HOUR, MINUTE, SECOND, Moment, is_whole, whole
from rulewright.grammar.functions import dates
from rulewright.grammar.tolerances import EXACT_WHOLE

LAST_DAY, LAST_YEAR = Fraction(dates.LAST_DAY), Fraction(date.max.year)
MONTHS, WEEK, LEAP_YEAR = Fraction(12), Fraction(7), Fraction(366)
MONTH_DAYS = (0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)  # by the month's number, outside leap years


class Cycle(NamedTuple):
    """A run of years in the calendar, and the most that can have passed of it within the next longer run."""

    years: int
    days: int
    most: int | None


CYCLES = Cycle(400, 146097, None), Cycle(100, 36524, 3), Cycle(4, 1461, 24), Cycle(1, 365, 3)


class Parts(NamedTuple):
    """A day of the calendar."""

    ordinal: Real
    year: Real
    month: Real
    day: Real
    month_length: Real


def _any_day(f: Formulas, key: object) -> Parts:
    """Some day, in any year at all, so that a missing date's term has parts too."""
    # The year is so many runs of 400 years, then of 100, of 4 and of 1, as in `date.fromordinal`.
    passed = [f.whole_variable((cycle, key)) for cycle in CYCLES]
    month, day = f.whole_variable(("month", key)), f.whole_variable(("day", key))
    f.go_together(*passed, month, day)
    for count, cycle in zip(passed, CYCLES):
        f.require(day, cycle.most is None or f.between(count, ZERO, Fraction(cycle.most)))
    # Every fourth year is a leap year, except the last of a century, unless that century is the last of four.
    _, last_century, last_four, last_year = (f.compare(n, "=", Fraction(c.most or 0)) for n, c in zip(passed, CYCLES))
    leap_day = f.choose(f.all([last_year, f.any([f.negate(last_four), last_century])]), ONE, ZERO)
    length: Real = Fraction(MONTH_DAYS[1])
    before: Real = ZERO
    for number in range(2, len(MONTH_DAYS)):
        is_it = f.compare(month, "=", Fraction(number))
        length = f.choose(is_it, f.add([Fraction(MONTH_DAYS[number]), leap_day if number == 2 else ZERO]), length)
        before = f.choose(is_it, f.add([Fraction(sum(MONTH_DAYS[:number])), leap_day if number > 2 else ZERO]), before)
    # z3 is far quicker on equations that are all in whole variables.
    month_length, days_before = f.whole_variable(("length", key)), f.whole_variable(("before", key))
    f.go_together(day, month_length, days_before)
    f.require(day, f.all([f.compare(month_length, "=", length), f.compare(days_before, "=", before)]))
    f.require(day, f.all([f.between(month, ONE, MONTHS), f.between(day, ONE, month_length)]))
    f.require(day, f.between(f.add([days_before, day]), ONE, LEAP_YEAR))
    year = f.add([ONE, *(f.multiply(Fraction(cycle.years), count) for count, cycle in zip(passed, CYCLES))])
    ordinal = f.add([days_before, day, *(f.multiply(Fraction(c.days), count) for count, c in zip(passed, CYCLES))])
    return Parts(ordinal, year, month, day, month_length)


def _parts(f: Formulas, ordinal: Real) -> Parts:
    if not isinstance(ordinal, str) and ONE <= ordinal <= LAST_DAY:
        day = date.fromordinal(int(ordinal))
        return Parts(ordinal, *map(Fraction, (day.year, day.month, day.day, monthrange(day.year, day.month)[1])))
    parts = _any_day(f, ("parts", ordinal))
    f.require(parts.day, f.compare(parts.ordinal, "=", ordinal))
    return parts


def _first_of_month(f: Formulas, year: Real, month: Real) -> Parts:
    parts = _any_day(f, ("first", year, month))
    for term, wanted in (parts.year, year), (parts.month, month), (parts.day, ONE):
        f.require(parts.day, f.compare(term, "=", wanted))
    return parts


def _months(f: Formulas, parts: Parts) -> Real:
    return f.add([f.multiply(MONTHS, parts.year), parts.month, -ONE])


def _date(f: Formulas, ordinal: Real) -> Quantity:
    return whole(f, ordinal, f.between(ordinal, ONE, LAST_DAY))


def _left_over(f: Formulas, number: Real, by: Fraction) -> Real:
    return f.subtract(number, f.multiply(by, f.floor(f.multiply(1 / by, number))))


def part(name: str, f: Formulas, day: Quantity) -> Quantity:
    return whole(f, getattr(_parts(f, day.top), name))


def weekday(f: Formulas, day: Quantity) -> Quantity:
    return whole(f, f.add([_left_over(f, f.subtract(day.top, ONE), WEEK), ONE]))


def days_between(f: Formulas, start: Quantity, end: Quantity) -> Quantity:
    return whole(f, f.subtract(end.top, start.top))


def months_between(f: Formulas, start: Quantity, end: Quantity) -> Quantity:
    first, last = _parts(f, start.top), _parts(f, end.top)
    # A last month that is not whole does not count, in either direction.
    is_forward = f.compare(end.top, ">=", start.top)
    short_forward = f.choose(f.compare(last.day, "<", first.day), -ONE, ZERO)
    short_backward = f.choose(f.compare(first.day, "<", last.day), ONE, ZERO)
    apart = f.subtract(_months(f, last), _months(f, first))
    months = f.whole_variable(("months", start.top, end.top))
    f.require(months, f.compare(months, "=", f.add([apart, f.choose(is_forward, short_forward, short_backward)])))
    # This follows from the rest, but z3 would take long to see it.
    f.require(months, f.either(is_forward, f.compare(months, ">=", ZERO), f.compare(months, "<=", ZERO)))
    return whole(f, months)


def years_between(f: Formulas, start: Quantity, end: Quantity) -> Quantity:
    months = months_between(f, start, end).top
    years = f.floor(f.multiply(1 / MONTHS, f.magnitude(months)))
    return whole(f, f.choose(f.compare(months, "<", ZERO), f.multiply(-ONE, years), years))


def add_days(f: Formulas, day: Quantity, count: Quantity) -> Quantity | None:
    return _date(f, f.add([day.top, count.top])) if is_whole(count) else None


def add_months(f: Formulas, day: Quantity, count: Quantity) -> Quantity | None:
    if not is_whole(count):
        return None
    start = _parts(f, day.top)
    months = f.add([start.month, count.top, -ONE])
    year = f.add([start.year, f.floor(f.multiply(1 / MONTHS, months))])
    return _same_day(f, start, _first_of_month(f, year, f.add([_left_over(f, months, MONTHS), ONE])))


def add_years(f: Formulas, day: Quantity, count: Quantity) -> Quantity | None:
    if not is_whole(count):
        return None
    start = _parts(f, day.top)
    return _same_day(f, start, _first_of_month(f, f.add([start.year, count.top]), start.month))


def _same_day(f: Formulas, start: Parts, first: Parts) -> Quantity:
    """The same day of another month, or that month's last day if it is shorter."""
    kept = f.choose(f.compare(start.day, "<=", first.month_length), start.day, first.month_length)
    day = f.whole_variable(("same day", start, first))
    f.require(day, f.compare(day, "=", kept))
    return _date(f, f.add([first.ordinal, day, -ONE]))


def from_parts(f: Formulas, year: Quantity, month: Quantity, day: Quantity) -> Quantity | None:
    if not all(map(is_whole, (year, month, day))):
        return None
    first = _first_of_month(f, year.top, f.choose(f.between(month.top, ONE, MONTHS), month.top, ONE))
    ranges = (year.top, LAST_YEAR), (month.top, MONTHS), (day.top, first.month_length)
    exists = f.all(f.between(number, ONE, most) for number, most in ranges)
    return whole(f, f.add([first.ordinal, day.top, -ONE]), exists)


def date_of(f: Formulas, moment: Moment) -> Quantity:
    return whole(f, moment.day)


def hour(f: Formulas, moment: Moment) -> Quantity:
    return whole(f, f.floor(f.multiply(1 / HOUR, moment.clock)))


def minute(f: Formulas, moment: Moment) -> Quantity:
    return whole(f, f.floor(f.multiply(1 / MINUTE, _left_over(f, moment.clock, HOUR))))


def second(f: Formulas, moment: Moment) -> Quantity:
    return whole(f, f.floor(f.multiply(1 / SECOND, _left_over(f, moment.clock, MINUTE))))


def since_epoch(f: Formulas, moment: Moment) -> Real:
    days = f.subtract(moment.day, Fraction(dates.EPOCH.toordinal()))
    return f.add([f.multiply(DAY, days), f.subtract(moment.clock, moment.offset)])


def instant(f: Formulas, moment: Moment) -> Quantity:
    """It is only ever compared. A double holds it exactly, but for centuries far from ours."""
    top = since_epoch(f, moment)
    size = f.choose(f.compare(f.magnitude(top), ">", Fraction(EXACT_WHOLE)), f.magnitude(top), ZERO)
    return Quantity(top, size, unit=ONE, computed=True)


def seconds_between(f: Formulas, start: Moment, end: Moment) -> Quantity:
    seconds = f.multiply(1 / SECOND, f.subtract(since_epoch(f, end), since_epoch(f, start)))
    return Quantity(seconds, f.magnitude(seconds), unit=1 / SECOND, computed=True)


def add_seconds(f: Formulas, start: Moment, seconds: Quantity) -> Moment | None:
    if not is_whole(seconds):
        return None
    clock = f.add([start.clock, f.multiply(SECOND, seconds.top)])
    day = f.add([start.day, f.floor(f.multiply(1 / DAY, clock))])
    return Moment(day, _left_over(f, clock, DAY), start.offset, f.between(day, ONE, LAST_DAY))
