"""Numbers, dates and gaps as people write them."""

from __future__ import annotations

import re
import unicodedata
from datetime import date
from typing import Literal

from rulewright.spelling import Setting


class Ambiguous(ValueError):
    """Text with two readings. The message gives both, and the option that picks one."""


# What stands for a gap among numbers, dates and booleans. Among categories, each is a category.
GAPS = frozenset(
    "n/a n.a. na nan -nan <na> nat null none nil missing ? - -- – — . \\n "  # noqa: SIM905
    "#n/a #na #div/0! #value! #ref! #name? #num! #null! #spill! #calc! #error! "
    "#nv #wert! #bezug! #zahl! #valeur! #nombre! #nom? #n/d #¡div/0! #¡valor! #¡ref! #valore! #n/b #waarde!".split()
)

PLAIN = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_TYPED = {0x2212: "-", 0x2013: "-", 0x2019: "'", 0xA0: " ", 0x2009: " ", 0x202F: " "} | {
    wide: chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F)
}
_MONEY = r"(?:[A-Z]{0,2}\$|[£¥₠-₿￡￥]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|kr\.?|zł)"
_DRESSED = re.compile(
    rf"(?P<before>[(+-]?) ?(?:{_MONEY} ?(?P<inner>[(+-]?) ?)?"
    r"(?P<digits>[.,]?[0-9](?:[0-9., ']*[0-9])?\.?)(?P<power>[eE][+-]?[0-9]{1,4})?"
    rf" ?(?:(?P<percent>%)|{_MONEY})?(?P<after>[)-]?)(?: ?{_MONEY})?"
)
_NOTHING_OWED = re.compile(rf"{_MONEY}\s*-|-\s*{_MONEY}")  # How a spreadsheet's accounting format shows a zero.
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}
# Groups of three, or the Indian groups of two before the last three.
_DIGITS = {
    mark: re.compile(
        rf"([0-9]*|[1-9][0-9]{{0,2}}([{group} '])[0-9]{{3}}(?:\2[0-9]{{3}})*"
        rf"|[1-9][0-9]?(?:[{group}][0-9]{{2}})+[{group}][0-9]{{3}})(?:[{mark}]([0-9]*))?"
    )
    for mark, group in (".,", ",.")
}


def fold(text: str) -> str:
    """The form in which categories are compared: without letter case, spare spaces, wide letters or a full stop."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def fold_name(text: str) -> str:
    """The form in which columns' names are compared, where `Late Payments` is `late_payments`."""
    return fold(text.replace("_", " "))


def is_gap(text: str) -> bool:
    return text.lower() in GAPS


def number(text: str, decimal: str | None = None, percent: str | None = None) -> float | None:
    """The number that the text spells, or None. `percent` says whether `12%` is in "points" or a "fraction".

    Raises `Ambiguous` for `12%` or `1,234` if nothing says how to read them. `1.234` reads as it does in any program.
    """
    if decimal != "," and PLAIN.fullmatch(text):
        return float(text)
    readings = _numbers(text, percent == "points")
    if percent is None and "%" in text.translate(_TYPED) and any(readings.values()):
        scales = f"{Setting('percent', 'points')} or {Setting('percent', 'fraction')}"
        raise Ambiguous(f"could be in points or a fraction: give the scale, with {scales}")
    if decimal:
        return readings.get(decimal)
    if len(set(readings.values())) > 1 and "," in text.translate(_TYPED):
        raise Ambiguous(two_numbers(text))
    return next(iter(readings.values()), None)


def two_numbers(text: str) -> str:
    point, comma = _numbers(text, True).values()
    marks = f"{Setting('decimal', '.')} or {Setting('decimal', ',')}"
    return f"could be {point:g} or {comma:g}: give the decimal mark, with {marks}"


def decimal_mark(text: str) -> Literal[".", ",", "either"] | None:
    """The decimal mark that the text proves, "either" if its value depends on the mark, or None if it has no mark."""
    readings = _numbers(text.strip(), True)
    if len(readings) == 1:
        return "." if "." in readings else ","
    return "either" if len(set(readings.values())) > 1 else None


def _numbers(text: str, points: bool) -> dict[str, float]:
    """The text's value under each decimal mark that it allows."""
    if _NOTHING_OWED.fullmatch(text):
        return {".": 0.0, ",": 0.0}
    found = _DRESSED.fullmatch(text.translate(_TYPED)) if len(text) < 400 else None
    sign = found and _SIGNS.get(found["before"] + (found["inner"] or "") + found["after"])
    if found is None or sign is None:
        return {}
    # Moving the point in the text keeps 12.3% exactly 0.123, as dividing would not.
    power = int((found["power"] or "e0")[1:]) - (2 if found["percent"] and not points else 0)
    return {
        mark: float(f"{sign}0{re.sub('[^0-9]', '', parts[1])}.{parts[3] or 0}e{power}")
        for mark, pattern in _DIGITS.items()
        if (parts := pattern.fullmatch(found["digits"]))
    }


_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: month for month, name in enumerate(_NAMES.split(), 1) for size in (3, 4, 9)}
_TIME = r"(?:(?:t|,? )\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:z|utc|gmt|[+-]\d\d:?(?:\d\d)?)?)?"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>\d{4}|\d\d)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DATES = [
    re.compile(pattern + _TIME, re.ASCII)
    for pattern in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?|[a-z]{3})\2(?P<day>\d\d?)",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
        rf"(?P<first>\d\d?)([-/.])(?P<second>\d\d?)\2{_YEAR}",
        rf"{_WEEKDAY}{_DAY}\.?[ /-]?(?P<month>[a-z]{{3,9}})\.?,?[ /-]?{_YEAR}",
        rf"{_WEEKDAY}(?P<month>[a-z]{{3,9}})\.?[ -]{_DAY},?[ -]{_YEAR}",
    )
]


def day(text: str, order: str | None = None) -> date | None:
    """The date that the text spells, or None. With no order given, `03/04/2025` raises `Ambiguous`."""
    readings = _days(text)
    if order:
        return readings.get(order)
    if len(set(readings.values())) > 1:
        first, second = readings.values()
        orders = f"{Setting('dates', 'dmy')} or {Setting('dates', 'mdy')}"
        raise Ambiguous(f"could be {first} or {second}: give the order, with {orders}")
    return next(iter(readings.values()), None)


def date_order(text: str) -> Literal["dmy", "mdy", "either"] | None:
    """The order that the text proves, "either" if its date depends on the order, or None if it does not."""
    readings = _days(text.strip())
    if len(readings) == 1:
        return "dmy" if "dmy" in readings else "mdy"
    return "either" if len(set(readings.values())) > 1 else None


def _days(text: str) -> dict[str, date]:
    """The text's date under each order that it allows."""
    text = fold(text[:80])
    found = next((found for pattern in _DATES if (found := pattern.fullmatch(text))), None)
    if found is None:
        return {}
    parts = found.groupdict()
    year = int(parts["year"])
    if len(parts["year"]) == 2:  # As spreadsheets read it.
        year += 2000 if year < 30 else 1900
    if "first" in parts:
        pairs = {"dmy": (parts["second"], parts["first"]), "mdy": (parts["first"], parts["second"])}
    else:
        pairs = dict.fromkeys(("dmy", "mdy"), (_MONTHS.get(parts["month"], parts["month"]), parts["day"]))
    readings = {}
    for order, (month, day_of_month) in pairs.items():
        try:
            readings[order] = date(year, int(month), int(day_of_month))
        except ValueError:
            continue
    return readings
