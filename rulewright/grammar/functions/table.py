"""The one table of functions: each one's name, types and meaning.

A name may have several forms, such as `contains` for text and for lists. Each form has a `key`, which is what a
lowered `Call` holds, and by which the other back ends find their own form of it (`engine/deciding/frame/functions.py`
and `engine/deciding/sql`).

Values are held as the back end for one record holds them. A number is a double and a date is its ordinal, with NaN
for a missing one. Text, booleans, timestamps (datetimes) and lists (tuples) are themselves, or None.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from math import nan
from operator import attrgetter
from typing import Any, NamedTuple

from rulewright.grammar import curves, operators
from rulewright.grammar import model as m
from rulewright.grammar.functions import dates, numbers, texts

ANY = "any"  # Within one call, it stands for one kind.
NUMBER, TEXT, BOOLEAN, DATE, TIMESTAMP = "number", "text", "boolean", "date", "timestamp"
LIST, NUMBERS, TEXTS, DATES = (m.LIST_OF + kind for kind in (ANY, NUMBER, TEXT, DATE))
NUMERIC = (NUMBER, DATE)  # the kinds that are held as doubles


@dataclass(frozen=True, eq=False)
class Function:
    """One form of a function. `on_values` is given no missing value: `run` gives a missing result for one."""

    name: str | None  # None for what only lowering writes
    key: str
    takes: tuple[str, ...]
    gives: str
    on_values: Callable[..., Any]
    repeats: bool = False  # Its last argument may be repeated.
    whole: bool = False  # It gives only whole numbers.
    sees_gaps: bool = False  # `on_values` takes missing values too.

    @cached_property
    def run(self) -> Callable[..., Any]:
        """The function on held values. Where it `gives` any kind, a missing number may come back as None."""
        on_values, gap = self.on_values, nan if self.gives in NUMERIC else None

        def run(*args: Any) -> Any:
            for arg in args:
                if arg is None or arg != arg:
                    return gap
            return on_values(*args)

        return on_values if self.sees_gaps else run

    def __str__(self) -> str:
        return f"{self.name}({', '.join(self.takes)}{', ...' * self.repeats})"


def _form(spelling: str, takes: Sequence[str], gives: str, on_values: Callable[..., Any], **flags: bool) -> Function:
    """`spelling` is the name, and after a colon the key if that differs. With no name, users cannot call it."""
    name, _, key = spelling.partition(":")
    return Function(name or None, key or name, tuple(takes), gives, on_values, **flags)


def _date_part(part: str) -> Callable[[float], float]:
    return lambda day: float(getattr(dates.as_date(day), part))


def _first_present(*values: Any) -> Any:
    return next((value for value in values if value is not None and value == value), values[-1])


def _item(items: tuple[Any, ...], position: float) -> Any:
    if position % 1 or not 1 <= abs(position) <= len(items):
        return None
    return items[int(position) - 1 if position > 0 else int(position)]


TABLE = (
    _form("abs", [NUMBER], NUMBER, abs),
    _form("min", [NUMBER, NUMBER], NUMBER, min, repeats=True),
    _form("max", [NUMBER, NUMBER], NUMBER, max, repeats=True),
    _form("clip", [NUMBER, NUMBER, NUMBER], NUMBER, numbers.clip),
    _form("round", [NUMBER, NUMBER], NUMBER, numbers.round_half_away),
    _form("round", [NUMBER], NUMBER, numbers.round_half_away),
    _form("floor", [NUMBER], NUMBER, numbers.floor, whole=True),
    _form("ceiling", [NUMBER], NUMBER, numbers.ceiling, whole=True),
    _form("remainder", [NUMBER, NUMBER], NUMBER, numbers.remainder),
    _form("power", [NUMBER, NUMBER], NUMBER, numbers.power),
    _form("sqrt", [NUMBER], NUMBER, numbers.sqrt),
    _form("exp", [NUMBER], NUMBER, curves.exp, sees_gaps=True),
    _form("log", [NUMBER], NUMBER, curves.log, sees_gaps=True),
    _form("logistic", [NUMBER], NUMBER, curves.logistic, sees_gaps=True),
    # Text
    _form("upper", [TEXT], TEXT, str.upper),
    _form("lower", [TEXT], TEXT, str.lower),
    _form("trim", [TEXT], TEXT, lambda text: text.strip(texts.SPACE)),
    _form("length", [TEXT], NUMBER, lambda text: float(len(text)), whole=True),
    _form("substring", [TEXT, NUMBER, NUMBER], TEXT, texts.substring),
    _form("substring", [TEXT, NUMBER], TEXT, texts.substring),
    _form("concat", [TEXT, TEXT], TEXT, texts.concat, repeats=True),
    _form("replace", [TEXT, TEXT, TEXT], TEXT, texts.replace),
    _form("starts_with", [TEXT, TEXT], BOOLEAN, str.startswith),
    _form("ends_with", [TEXT, TEXT], BOOLEAN, str.endswith),
    _form("contains", [TEXT, TEXT], BOOLEAN, str.__contains__),
    _form("matches", [TEXT, TEXT], BOOLEAN, texts.matches),
    # Dates. A timestamp serves as the date on which it is written.
    _form("year", [DATE], NUMBER, _date_part("year"), whole=True),
    _form("month", [DATE], NUMBER, _date_part("month"), whole=True),
    _form("day", [DATE], NUMBER, _date_part("day"), whole=True),
    _form("weekday", [DATE], NUMBER, lambda day: (day - 1.0) % 7 + 1, whole=True),
    _form("days_between", [DATE, DATE], NUMBER, lambda start, end: float(end - start), whole=True),
    _form("months_between", [DATE, DATE], NUMBER, dates.months_between, whole=True),
    _form("years_between", [DATE, DATE], NUMBER, dates.years_between, whole=True),
    _form("add_days", [DATE, NUMBER], DATE, dates.add_days),
    _form("add_months", [DATE, NUMBER], DATE, dates.add_months),
    _form("add_years", [DATE, NUMBER], DATE, dates.add_years),
    _form("min:earliest", [DATE, DATE], DATE, min, repeats=True),
    _form("max:latest", [DATE, DATE], DATE, max, repeats=True),
    _form("hour", [TIMESTAMP], NUMBER, attrgetter("hour"), whole=True),
    _form("minute", [TIMESTAMP], NUMBER, attrgetter("minute"), whole=True),
    _form("second", [TIMESTAMP], NUMBER, attrgetter("second"), whole=True),
    _form("seconds_between", [TIMESTAMP, TIMESTAMP], NUMBER, lambda start, end: (end - start).total_seconds()),
    _form("add_seconds", [TIMESTAMP, NUMBER], TIMESTAMP, dates.add_seconds),
    # Lists
    _form("size", [LIST], NUMBER, lambda items: float(len(items)), whole=True),
    _form("contains:has_item", [LIST, ANY], BOOLEAN, tuple.__contains__),
    _form("item", [LIST, NUMBER], ANY, _item),
    _form("sum", [NUMBERS], NUMBER, numbers.total),
    _form("mean", [NUMBERS], NUMBER, numbers.mean),
    _form("min:least_item", [NUMBERS], NUMBER, numbers.least),
    _form("max:greatest_item", [NUMBERS], NUMBER, numbers.most),
    _form("min:earliest_item", [DATES], DATE, numbers.least),
    _form("max:latest_item", [DATES], DATE, numbers.most),
    _form("join", [TEXTS, TEXT], TEXT, texts.join),
    # Gaps and casts
    _form("coalesce", [ANY, ANY], ANY, _first_present, repeats=True, sees_gaps=True),
    _form("number:text_to_number", [TEXT], NUMBER, texts.to_number),
    _form("number:boolean_to_number", [BOOLEAN], NUMBER, float, whole=True),
    _form("text:number_to_text", [NUMBER], TEXT, texts.from_number),
    _form("text:timestamp_to_text", [TIMESTAMP], TEXT, datetime.isoformat),
    _form("text:date_to_text", [DATE], TEXT, lambda day: dates.as_date(day).isoformat()),
    _form("text:boolean_to_text", [BOOLEAN], TEXT, lambda truth: "true" if truth else "false"),
    _form("date:timestamp_to_date", [TIMESTAMP], DATE, datetime.toordinal),
    _form("date:text_to_date", [TEXT], DATE, dates.date_from_text),
    _form("date:parts_to_date", [NUMBER, NUMBER, NUMBER], DATE, dates.from_parts),
    _form("timestamp:text_to_timestamp", [TEXT], TIMESTAMP, dates.timestamp_from_text),
    # What has a syntax of its own, or only lowering writes
    _form(":list", [ANY], LIST, lambda *items: items, repeats=True, sees_gaps=True),
    _form(":instant", [TIMESTAMP], NUMBER, dates.instant),
    _form(":moment", [NUMBER, NUMBER], TIMESTAMP, dates.moment),
    *(
        _form(f":{key}", [NUMBER], NUMBER, operators.FUNCTIONS[key], repeats=True, sees_gaps=True)
        for key in ("magnitude", "snap", "tidy", "interpolate", "greatest")
    ),
)

BY_KEY = {form.key: form for form in reversed(TABLE)}
BY_NAME = {form.name: [each for each in TABLE if each.name == form.name] for form in TABLE if form.name}
# The functions that may stand alone as a test, and so be taken for a relation.
TESTS = frozenset(form.name for form in TABLE if form.name and form.gives in (BOOLEAN, ANY))


class Fit(NamedTuple):
    """A form that takes some arguments, with the kinds that it takes them as, and the kind of its result."""

    form: Function
    takes: tuple[str, ...]
    gives: str


def resolve(name: str, kinds: Sequence[str]) -> Fit | None:
    """The first form of a function that takes arguments of these kinds, if there is one."""
    return next(filter(None, (fit(form, kinds) for form in BY_NAME.get(name, ()))), None)


def fit(form: Function, kinds: Sequence[str]) -> Fit | None:
    extra = len(kinds) - len(form.takes)
    if extra < 0 or (extra and not form.repeats):
        return None
    wanted = (*form.takes, *form.takes[-1:] * extra)
    own = m.item_kind(kinds[0]) if wanted[0] == LIST else kinds[0]
    takes = tuple(kind.replace(ANY, own) for kind in wanted)
    fits = all(given == kind or (given, kind) == (TIMESTAMP, DATE) for given, kind in zip(kinds, takes))
    return Fit(form, takes, form.gives.replace(ANY, own)) if fits else None


def held(value: Any) -> Any:
    """A Python value that is not missing, as functions take it."""
    if isinstance(value, list | tuple):
        return tuple(map(held, value))
    return value.toordinal() if isinstance(value, date) and not isinstance(value, datetime) else value


def released(value: Any, kind: str, whole: bool = False) -> Any:
    """A held value as Python's own, with None for a missing one. Numbers that are always `whole` are ints."""
    if value is None or value != value:
        return None
    if m.is_list(kind):
        return [released(item, m.item_kind(kind), whole) for item in value]
    if kind == NUMBER:
        return int(value) if whole and abs(value) < 2**63 else float(value) + 0.0
    return dates.as_date(value) if kind == DATE else value
