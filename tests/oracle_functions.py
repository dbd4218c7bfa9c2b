"""What each function means, on fractions and on Python's own dates and texts. None is a missing result."""

import math
import re
from datetime import date, datetime, timedelta
from fractions import Fraction

from dateutil.relativedelta import relativedelta


def day(value):
    return value.date() if isinstance(value, datetime) else value


def finite(function):
    """An infinity is left as it is."""
    return lambda value, *rest: value if isinstance(value, float) else function(value, *rest)


def rounded(value, places=0):
    step = Fraction(10) ** -int(places)
    return math.floor(abs(value) / step + Fraction(1, 2)) * step * (1 if value > 0 else -1)


def power(base, exponent):
    return math.inf if base == 0 and exponent < 0 else base ** int(exponent)


def months_between(start, end):
    start, end = day(start), day(end)
    if end < start:
        return -months_between(end, start)
    months = 0
    while (start.year + (start.month + months) // 12, (start.month + months) % 12 + 1, start.day) <= end.timetuple()[
        :3
    ]:
        months += 1
    return months


def adding(unit):
    def add(start, count):
        try:
            return day(start) + relativedelta(**{unit: int(count)}) if count == int(count) else None
        except (ValueError, OverflowError):
            return None

    return add


def extreme(pick):
    def form(*values):
        items = values[0] if len(values) == 1 else values
        return pick(map(day, items)) if items and None not in items else None

    return form


def substring(text, start, count=10**9):
    return "".join(list(text)[int(start) - (start > 0) :][: int(count)])


def as_text(value):
    if isinstance(value, bool):
        return str(value).lower()
    return value.isoformat() if isinstance(value, date) else f"{float(value):.12f}".rstrip("0").rstrip(".")


FUNCTIONS = {
    "abs": abs,
    "min": extreme(min),
    "max": extreme(max),
    "clip": lambda value, low, high: sorted([low, value, high])[1],
    "round": finite(rounded),
    "floor": finite(math.floor),
    "ceiling": finite(math.ceil),
    "remainder": lambda a, b: None if not b or float in (type(a), type(b)) else a - b * math.floor(a / b),
    "power": power,
    "upper": str.upper,
    "lower": str.lower,
    "trim": str.strip,
    "length": len,
    "substring": substring,
    "concat": lambda *parts: "".join(parts),
    "replace": str.replace,
    "starts_with": lambda text, part: text[: len(part)] == part,
    "ends_with": lambda text, part: text[::-1][: len(part)] == part[::-1],
    "contains": lambda whole, part: part in whole,
    "matches": lambda text, pattern: bool(re.search(pattern, text)),
    "year": lambda value: value.year,
    "month": lambda value: value.month,
    "day": lambda value: value.day,
    "weekday": lambda value: value.isoweekday(),
    "hour": lambda value: value.hour,
    "minute": lambda value: value.minute,
    "second": lambda value: value.second,
    "days_between": lambda start, end: (day(end) - day(start)).days,
    "months_between": months_between,
    "years_between": lambda start, end: math.trunc(Fraction(months_between(start, end), 12)),
    "seconds_between": lambda start, end: Fraction((end - start) // timedelta(microseconds=1), 10**6),
    "add_days": adding("days"),
    "add_months": adding("months"),
    "add_years": adding("years"),
    "add_seconds": lambda start, seconds: start + timedelta(seconds=float(seconds)),
    "size": len,
    "item": lambda items, at: items[int(at) - (at > 0)] if abs(at) <= len(items) else None,
    "sum": lambda items: None if None in items else sum(items),
    "mean": lambda items: None if None in items or not items else sum(items) / len(items),
    "join": lambda items, between: None if None in items else between.join(items),
    "number": lambda value: Fraction(value) if value in (True, False) or re.fullmatch(r"-?\d+\.?\d*", value) else None,
    "text": as_text,
    "date": day,
}
