"""Numbers, dates and gaps as people write them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from datetime import date, timedelta
from functools import lru_cache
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
# Typographic minus signs, apostrophes and spaces, and the full-width forms of East Asian text.
_TO_ASCII = {0x2212: "-", 0x2013: "-", 0x2019: "'", 0xA0: " ", 0x2009: " ", 0x202F: " "} | {
    wide: chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F)
}
_MONEY = r"(?:[A-Z]{0,2}\$|[£¥₠-₿￡￥]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|kr\.?|zł)"
# A number with any sign, brackets, currency or percent sign around it. `_DIGITS` then checks its marks.
_FORMATTED = re.compile(
    rf"(?P<before>[(+-]?) ?(?:{_MONEY} ?(?P<inner>[(+-]?) ?)?"
    r"(?P<digits>[.,]?[0-9](?:[0-9., ']*[0-9])?\.?)(?P<power>[eE][+-]?[0-9]{1,4})?"
    rf" ?(?:(?P<percent>%)|{_MONEY})?(?P<after>[)-]?)(?: ?{_MONEY})?"
)
_CURRENCY = re.compile(_MONEY)
_CURRENCY_CODES = {
    "$": "USD CAD AUD NZD HKD SGD TWD MXN BRL ARS CLP COP",
    "US$": "USD", "C$": "CAD", "CA$": "CAD", "A$": "AUD", "AU$": "AUD", "NZ$": "NZD", "HK$": "HKD", "S$": "SGD",
    "NT$": "TWD", "MX$": "MXN", "R$": "BRL", "€": "EUR", "£": "GBP", "￡": "GBP", "¥": "JPY CNY", "￥": "JPY CNY",
    "₹": "INR", "₩": "KRW", "₽": "RUB", "₺": "TRY", "₪": "ILS", "₴": "UAH", "₦": "NGN", "₫": "VND", "₱": "PHP",
    "kr": "SEK NOK DKK ISK", "zł": "PLN",
}  # fmt: skip
_CURRENCY_NAMES = {"euro": "€", "dollar": "$", "pound": "£", "yen": "JPY", "yuan": "CNY", "rupee": "₹", "franc": "CHF"}
PHONE_NUMBER = r"\+[1-9][0-9]{9,14}"  # As E.164 writes one. A signed amount is seldom so long.
_ACCOUNTING_ZERO = re.compile(rf"{_MONEY}\s*-|-\s*{_MONEY}")  # How a spreadsheet's accounting format shows a zero.
_LONGEST_NUMBER = 400  # characters. The largest double has 309 digits.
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


def number(
    text: str,
    decimal: str | None = None,
    percent: str | None = None,
    *,
    usual: str | None = None,
    in_doubt: bool = False,
) -> float | None:
    """The number that the text spells, or None.

    Raises `Ambiguous` for `12%` or `1,234` if nothing says how to read them. `1.234` reads as it does in any program.

    Args:
        text: A cell, without spaces around it.
        decimal: The only decimal mark allowed.
        percent: Whether `12%` is in "points" or a "fraction".
        usual: The mark by which to read text that allows both.
        in_doubt: Read no text that allows both, `1.234` included.
    """
    if (decimal or usual) != "," and not in_doubt and PLAIN.fullmatch(text):
        return float(text)
    readings = _numbers(text, percent == "points")
    if percent is None and "%" in text.translate(_TO_ASCII) and any(readings.values()):
        scales = f"{Setting('percent', 'points')} or {Setting('percent', 'fraction')}"
        raise Ambiguous(f"could be in points or a fraction: give the scale, in the attribute or with {scales}")
    if decimal:
        return readings.get(decimal)
    if len(set(readings.values())) > 1:
        if usual and not in_doubt:
            return readings[usual]
        if in_doubt or "," in text.translate(_TO_ASCII):
            raise Ambiguous(two_numbers(text))
    return next(iter(readings.values()), None)


def two_numbers(text: str) -> str:
    """The end of the message about a cell such as `1,234`."""
    point, comma = _numbers(text, True).values()
    marks = f"{Setting('decimal', '.')} or {Setting('decimal', ',')}"
    return f"could be {point:g} or {comma:g}: give the decimal mark, with {marks}"


def currency(text: str) -> str | None:
    """The sign or code of the currency that an amount bears."""
    found = _CURRENCY.search(text.translate(_TO_ASCII))
    return found[0] if found else None


@lru_cache(256)
def currencies(unit: str) -> frozenset[str]:
    """The currencies that a sign, a code or a unit such as "euros a month" may mean. It is empty if it is no money."""
    if sign := currency(unit):
        return frozenset(_CURRENCY_CODES.get(sign.removesuffix("."), sign).split())
    if re.fullmatch("[A-Z]{3}", unit):
        return frozenset([unit])
    words = (word.removesuffix("s") for word in re.findall("[a-z]+", unit.lower()))
    signs = (_CURRENCY_NAMES.get(word) or (word.upper() if _CURRENCY.fullmatch(word.upper()) else "") for word in words)
    return frozenset().union(*map(currencies, filter(None, signs)))


def decimal_mark(text: str) -> Literal[".", ",", "either"] | None:
    """The decimal mark that the text proves, "either" if its value depends on the mark, or None if it has no mark."""
    readings = _numbers(text.strip(), True)
    if len(readings) == 1:
        return "." if "." in readings else ","
    return "either" if len(set(readings.values())) > 1 else None


def _numbers(text: str, points: bool) -> dict[str, float]:
    """The text's value under each decimal mark that it allows."""
    if _ACCOUNTING_ZERO.fullmatch(text):
        return {".": 0.0, ",": 0.0}
    found = _FORMATTED.fullmatch(text.translate(_TO_ASCII)) if len(text) < _LONGEST_NUMBER else None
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


DATE_ORDERS = ("dmy", "mdy", "ymd")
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
        rf"(?P<first>\d\d?)(?P<separator>[-/.])(?P<second>\d\d?)\2{_YEAR}",
        rf"{_WEEKDAY}{_DAY}\.?[ /-]?(?P<month>[a-z]{{3,9}})\.?,?[ /-]?{_YEAR}",
        rf"{_WEEKDAY}(?P<month>[a-z]{{3,9}})\.?[ -]{_DAY},?[ -]{_YEAR}",
    )
]
# A month stands for its first day.
_WHOLE_MONTHS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?P<month>[a-z]{3,9})\.?,?[ /-]?(?P<year>\d{4})",
        r"(?P<month>[a-z]{3})-(?P<year>\d\d)",
        r"(?P<month>\d\d?)[-/](?P<year>(?:19|20)\d\d)",
        r"(?P<year>(?:19|20)\d\d)[-/ ](?P<month>\d\d|[a-z]{3,9})",
    )
]
_LONGEST_DATE = 80  # characters, with its weekday and its time
_DOTTED = re.compile(r"\s*\d\d?\.\d\d?\.\d\d")
# A spreadsheet counts days from here. Only five digits are taken for such a count, as 2024 is more likely a year.
_SERIAL_START = date(1899, 12, 30)
_SERIAL = re.compile(r"([1-7][0-9]{4})(?:[.,][0-9]+)?")
# The years that spreadsheets take two digits to mean.
SPREADSHEET_CENTURY = (date(1930, 1, 1), date(2029, 12, 31))
# Years that could as well be a birth a century earlier: those ahead when this was written, for as long as a loan runs.
# They are fixed, since a record must be read alike on whatever day it is decided.
_YEARS_IN_DOUBT = range(2028, 2068)

Span = tuple[date | None, date | None]


def day(
    text: str, order: str | None = None, *, usual: str | None = None, span: Span = (None, None), in_doubt: bool = False
) -> date | None:
    """The date that the text spells, or None. Raises `Ambiguous` if nothing says how to read `03/04/2025` or `1/1/35`.

    Args:
        text: A cell, without spaces around it.
        order: The only order of day, month and year allowed.
        usual: The order by which to read text that allows several.
        span: The earliest and the latest valid date, which may settle the century of a two-digit year.
        in_doubt: Do not take it for granted that `25/12/11` has its year last.
    """
    if order:
        found = _days(text).get(order)
    else:
        found = _only_reading(text, _likely_days(text, in_doubt or usual == "ymd"), usual)
    return _in_its_century(found, span) if found and _has_short_year(text) else found


def _only_reading(text: str, readings: dict[str, date], usual: str | None) -> date | None:
    if len(set(readings.values())) < 2:
        return next(iter(readings.values()), None)
    if is_dotted(text) and usual == "mdy":
        usual = None  # The attribute says one thing and the custom another.
    elif is_dotted(text) and "ymd" not in readings:
        usual = "dmy"
    if usual in readings:
        return readings[usual]
    days = " or ".join(map(str, dict.fromkeys(readings.values())))
    orders = " or ".join(str(Setting("dates", order)) for order in readings)
    raise Ambiguous(f"could be {days}: give the order, with {orders}")


def is_dotted(text: str) -> bool:
    """Whether a date is written as `04.03.2024`. Where that is the custom, the day comes first."""
    return bool(_DOTTED.match(text))


def serial_day(text: str) -> date | None:
    """The date that a spreadsheet holds as this number, or None."""
    found = _SERIAL.fullmatch(text)
    return _SERIAL_START + timedelta(int(found[1])) if found else None


def _in_its_century(found: date, span: Span) -> date:
    """The one date that a two-digit year can mean: by the span, or else by being recent or too far ahead."""
    if (found.month, found.day, found.year) == (2, 29, 2000):  # 1900 had no such day.
        return found
    earlier, later = (found.replace(year=century + found.year % 100) for century in (1900, 2000))
    low, high = span
    valid = [each for each in (earlier, later) if (low or date.min) <= each <= (high or date.max)]
    if len(valid) == 1:
        return valid[0]
    if later.year in _YEARS_IN_DOUBT:
        raise Ambiguous(f"could be {earlier} or {later}: write the year in full, or give the attribute a range")
    return later if later.year < _YEARS_IN_DOUBT.start else earlier


def _has_short_year(text: str) -> bool:
    return len(_date_parts(text).get("year", "")) == 2


def date_order(text: str, in_doubt: bool = False) -> str | None:
    """The order that the text proves, "either" if its date depends on the order, or None if it does not.

    `in_doubt` is as in `day`.
    """
    readings = _likely_days(text.strip(), in_doubt)
    if len(readings) == 1:
        return next(iter(readings))
    return "either" if len(set(readings.values())) > 1 else None


def seem_year_first(texts: Iterable[str]) -> bool:
    """Whether dates such as `25/12/11` lie closer together when read year first than when read year last.

    A table's dates span fewer years than a month has days, as a rule, so the field that varies less is the year.
    """
    firsts, lasts = set(), set()
    for text in texts:
        if readings := _days(text.strip()):
            if "ymd" not in readings:
                return False
            if "first" in (parts := _date_parts(text.strip())):
                firsts.add(int(parts["first"]))
                lasts.add(int(parts["year"]))
    return bool(firsts) and max(firsts) - min(firsts) < max(lasts) - min(lasts)


@lru_cache(16)  # One cell is asked about a few times in a row.
def _date_parts(text: str) -> dict[str, str]:
    """The named groups of the first pattern that the text matches."""
    text = fold(text[:_LONGEST_DATE])
    found = next((found for pattern in (*_DATES, *_WHOLE_MONTHS) if (found := pattern.fullmatch(text))), None)
    return {"day": "1"} | found.groupdict() if found else {}


def _likely_days(text: str, in_doubt: bool) -> dict[str, date]:
    """As `_days`, but by custom `25/12/11` and `25.12.11` have their year last. `25-12-11` has no such custom."""
    readings = _days(text)
    if len(readings) > 1 and not in_doubt and _date_parts(text).get("separator") in ("/", "."):
        readings.pop("ymd", None)
    return readings


def _days(text: str) -> dict[str, date]:
    """The text's date under each order that it allows."""
    parts = _date_parts(text)
    if not parts:
        return {}
    if "first" not in parts:  # Its month is named, or its year is written first and in full.
        found = _date(parts["year"], _MONTHS.get(parts["month"], parts["month"]), parts["day"])
        return dict.fromkeys(DATE_ORDERS, found) if found else {}
    first, second, last = parts["first"], parts["second"], parts["year"]
    readings = {"dmy": _date(last, second, first), "mdy": _date(last, first, second)}
    if len(first) == len(last) == 2:
        readings["ymd"] = _date(first, second, last)
    return {order: found for order, found in readings.items() if found}


def _date(year: str, month: int | str, day_of_month: str) -> date | None:
    """The date, if there is such a one. A two-digit year is read as a spreadsheet would, for `_in_its_century`."""
    full_year = int(year)
    if len(year) == 2:
        full_year += 2000 if 2000 + full_year <= SPREADSHEET_CENTURY[1].year else 1900
    try:
        return date(full_year, int(month), int(day_of_month))
    except ValueError:
        return None
