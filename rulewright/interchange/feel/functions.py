"""FEEL's built-in functions and properties, as ours. Only those that mean just the same are here."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import partial
from typing import NamedTuple

from rulewright.errors import did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.functions.dates import timestamp_from_text
from rulewright.interchange.feel import values as v
from rulewright.interchange.feel.operators import ZERO, among, arithmetic, called, compare, opposite, unless
from rulewright.interchange.feel.syntax import FeelError
from rulewright.interchange.feel.values import DAYS, MONTHS, NULL, Scalar, Value

NUMBER, TEXT, DATE = "number", "text", "date"
MAX_PLACES = 15  # Doubles hold no more decimal digits.
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_DURATION = re.compile(r"(-?)P(?=.)(?:(?:([0-9]{1,9})Y)?(?:([0-9]{1,9})M)?|([0-9]{1,9})D)")
_DATE_PARTS = ("year", "month", "day", "weekday")
_PARTS = {DATE: _DATE_PARTS, "timestamp": (*_DATE_PARTS, "hour", "minute")}


class Form(NamedTuple):
    """One form of a function: the kind of each parameter by its name, with None for any, and what it gives."""

    parameters: Mapping[str, str | None]
    build: Callable[..., Value]


def temporal(text: str) -> Scalar:
    """The date, timestamp or duration that this text spells."""
    if _DATE.fullmatch(text):
        with suppress(ValueError):
            return v.constant(date.fromisoformat(text))
    if found := _DURATION.fullmatch(text):
        sign = -1 if found[1] else 1
        years, months, days = (int(count or 0) for count in found.groups()[1:])
        return replace(v.constant(sign * (days + 12 * years + months)), kind=DAYS if found[4] else MONTHS)
    if "T" in text and (moment := timestamp_from_text(text)):
        return v.constant(moment)
    raise FeelError(f'"{text}" is not a date, a date and time with an offset, or a duration of whole months or days')


def _from_text(kinds: Sequence[str], text: Scalar) -> Scalar:
    """The date, timestamp or duration, of one of these kinds, that constant text spells."""
    if text.constant is None:
        raise FeelError(f"rules need the text of a {kinds[0]} to be written out")
    if (value := temporal(text.constant)).kind not in kinds:
        raise FeelError(f'"{text.constant}" is not a {kinds[0]}')
    return value


def _rounded(function: str, number: Scalar, scale: Scalar = ZERO) -> Scalar:
    """`floor` or `ceiling`, to some places."""
    if scale.constant == 0:
        return called(function, NUMBER, number)
    step = _step(scale)
    return arithmetic(called(function, NUMBER, arithmetic(number, "/", step)), "*", step)


def _step(scale: Scalar) -> Scalar:
    """What a number is rounded to a multiple of: 0.01 for two places."""
    if not isinstance(scale.constant, int) or abs(scale.constant) > MAX_PLACES:
        raise FeelError(f"rules round to a whole number of places that is written out, up to {MAX_PLACES}")
    return v.constant(10**-scale.constant if scale.constant <= 0 else float(f"1e-{scale.constant}"))


def _by_sign(positive: str, other: str, number: Scalar, scale: Scalar = ZERO) -> Value:
    """A number rounded by one function if it is zero or more, and otherwise by the other."""
    is_positive = compare(number, ">=", ZERO).true
    return v.choose(is_positive, _rounded(positive, number, scale), _rounded(other, number, scale))


def _half_even(number: Scalar, scale: Scalar) -> Value:
    """Our `round` takes halves away from zero. That is one step too far where an even step lies nearer to zero."""
    steps = arithmetic(called("abs", NUMBER, number), "/", _step(scale))
    too_far = compare(called("remainder", NUMBER, steps, v.constant(2)), "=", v.constant(0.5)).true
    return v.choose(too_far, _by_sign("floor", "ceiling", number, scale), called("round", NUMBER, number, scale))


def _has_remainder(wanted: int, number: Scalar) -> Value:
    found = compare(called("remainder", NUMBER, number, v.constant(2)), "=", v.constant(wanted))
    return v.choose(v.is_null(number), NULL, found)


def _count(items: Value) -> Scalar:
    if isinstance(items, v.Items):
        return v.constant(len(items.items))
    if isinstance(items, v.Structure) and items.listed:
        items = next(iter(items.fields.values()))
    return called("size", NUMBER, v.scalar(items))


def _aggregate(function: str, given: Value) -> Value:
    """`sum`, `mean`, `min` or `max`, each of which is null for an empty list."""
    if not isinstance(given, v.Items):
        held = v.scalar(given, m.LIST_OF + NUMBER)
        if not m.is_list(held.kind):
            return held
        result = called(function, m.item_kind(held.kind), held, total=False)
        return unless(function == "sum" and compare(_count(held), "=", ZERO).true, result)
    items = [v.scalar(item, NUMBER) for item in given.items]
    if len(items) < 2:
        return items[0] if items else NULL
    if function in ("min", "max"):
        return called(function, items[0].kind, *items)
    return called(function, NUMBER, v.scalar(v.Items(items)), total=False)


def _string(value: Value) -> Scalar:
    held = v.scalar(value)
    if held.kind not in ("null", TEXT, NUMBER, DATE, "boolean"):
        raise FeelError(f"rules cannot spell {v.phrase(held)} as FEEL does")
    return held if held.kind == TEXT else called("text", TEXT, held)


def _ours(function: str, gives: str, /, total: bool = True, **parameters: str) -> Form:
    """A FEEL function that is just this one of ours."""
    return Form(parameters, partial(called, function, gives, total=total))


def _rounding(build: Callable[..., Value]) -> list[Form]:
    return [Form({"n": NUMBER}, build), Form({"n": NUMBER, "scale": NUMBER}, build)]


def _substring(text: Scalar, start: Scalar, *length: Scalar) -> Scalar:
    outside = compare(called("abs", NUMBER, start), ">", called("length", NUMBER, text)).true
    return unless(outside, called("substring", TEXT, text, start, *length, total=False))


AGGREGATES = ("sum", "mean", "min", "max")
FUNCTIONS: dict[str, list[Form]] = {
    "not": [Form({"negand": None}, lambda value: opposite(v.truth(value)))],
    "abs": [_ours("abs", NUMBER, n=NUMBER)],
    "floor": _rounding(partial(_rounded, "floor")),
    "ceiling": _rounding(partial(_rounded, "ceiling")),
    "round up": _rounding(partial(_by_sign, "ceiling", "floor")),
    "round down": _rounding(partial(_by_sign, "floor", "ceiling")),
    "round half up": _rounding(partial(called, "round", NUMBER)),
    "decimal": [Form({"n": NUMBER, "scale": NUMBER}, _half_even)],
    "modulo": [_ours("remainder", NUMBER, total=False, dividend=NUMBER, divisor=NUMBER)],
    "sqrt": [_ours("sqrt", NUMBER, total=False, number=NUMBER)],
    "exp": [_ours("exp", NUMBER, number=NUMBER)],
    "log": [Form({"number": NUMBER}, lambda x: unless(compare(x, "<=", ZERO).true, called("log", NUMBER, x)))],
    "odd": [Form({"number": NUMBER}, partial(_has_remainder, 1))],
    "even": [Form({"number": NUMBER}, partial(_has_remainder, 0))],
    "upper case": [_ours("upper", TEXT, string=TEXT)],
    "lower case": [_ours("lower", TEXT, string=TEXT)],
    "string length": [_ours("length", NUMBER, string=TEXT)],
    "substring": [
        Form({"string": TEXT, "start position": NUMBER}, _substring),
        Form({"string": TEXT, "start position": NUMBER, "length": NUMBER}, _substring),
    ],
    "contains": [_ours("contains", "boolean", string=TEXT, match=TEXT)],
    "starts with": [_ours("starts_with", "boolean", string=TEXT, match=TEXT)],
    "ends with": [_ours("ends_with", "boolean", string=TEXT, match=TEXT)],
    "string": [Form({"from": None}, _string)],
    "date": [
        Form({"from": TEXT}, partial(_from_text, [DATE])),
        Form({"from": DATE}, lambda day: day),
        Form({"from": "timestamp"}, partial(called, "date", DATE)),
        _ours("date", DATE, total=False, year=NUMBER, month=NUMBER, day=NUMBER),
    ],
    "date and time": [Form({"from": TEXT}, partial(_from_text, ["timestamp"]))],
    "duration": [Form({"from": TEXT}, partial(_from_text, [MONTHS, DAYS]))],
    MONTHS: [Form({"from": DATE, "to": DATE}, partial(called, "months_between", MONTHS))],
    "count": [Form({"list": None}, _count)],
    "list contains": [
        Form({"list": None, "element": None}, lambda items, item: v.choose(v.is_null(items), NULL, among(item, items)))
    ],
    **{name: [Form({"list": None}, partial(_aggregate, name))] for name in AGGREGATES},
}


def call(name: str, positional: Sequence[Value], named: Mapping[str, Value]) -> Value:
    if name not in FUNCTIONS:
        hint = " There is no clock: give the date as an input." if name in ("now", "today") else ""
        raise FeelError(f'rules have no function "{name}".{hint or did_you_mean(name, FUNCTIONS)}')
    if name in AGGREGATES and len(positional) > 1:
        positional = [v.Items(positional)]
    for parameters, build in FUNCTIONS[name]:
        given = named or dict(zip(parameters, positional))
        if given.keys() != parameters.keys() or len(positional) > len(parameters):
            continue
        typed = {key: v.scalar(given[key], kind) for key, kind in parameters.items() if kind}
        if all(value.kind in ("null", parameters[key]) for key, value in typed.items()):
            return NULL if NULL in typed.values() else build(*(typed.get(key, given[key]) for key in parameters))
    forms = " or ".join(f"{name}({', '.join(form.parameters)})" for form in FUNCTIONS[name])
    raise FeelError(f"these arguments do not fit {forms}")


def property_of(value: Scalar, name: str) -> Value:
    """A part of a date, a timestamp or a duration."""
    if value is NULL:
        return NULL
    if name in _PARTS.get(value.kind, ()):
        return called(name, NUMBER, value)
    count = Scalar(value.expr, NUMBER, value.nullable)
    if (value.kind, name) == (DAYS, "days"):
        return count
    if value.kind == MONTHS and name in ("years", "months"):
        years = _by_sign("floor", "ceiling", arithmetic(count, "/", v.constant(12)))
        return years if name == "years" else arithmetic(count, "-", arithmetic(years, "*", v.constant(12)))
    raise FeelError(f'rules have no "{name}" of {v.phrase(value)}')
