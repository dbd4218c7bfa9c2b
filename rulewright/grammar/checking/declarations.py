"""Checks on one attribute: that its declaration makes sense, and that a value belongs to it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date, datetime
from functools import partial
from typing import Any, get_args

from rulewright.errors import Place, RuleError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.build import type_of
from rulewright.grammar.terms import Term
from rulewright.grammar.text.printer import identifier, literal

_PLURALS = {"number": "numbers", "text": "texts", "boolean": "booleans", "date": "dates"}
PHRASES = {"number": "a number", "text": "text", "boolean": "true or false", "date": "a date"}
PHRASES |= {m.LIST_OF + item: f"a list of {items}" for item, items in _PLURALS.items()}
PHRASES["timestamp"] = "a timestamp"
# What a decision of several outputs gives. No attribute has these types.
SEVERAL: Any = "outputs"
PHRASES |= {SEVERAL: "several outputs", m.LIST_OF + SEVERAL: "a list of several outputs"}


def kind(type: m.Type) -> str:
    """What a type can be compared with: integers are numbers."""
    return type.replace("integer", "number")


def kind_of(value: object, place: Place | None) -> str:
    if isinstance(value, int) and abs(value) >= 2**63:
        raise RuleError("This number is too large. A long code belongs in quotes.", place)
    if isinstance(value, Term):
        hint = f"A record or a table holds it as text, so write {literal(value.text)}."
        raise RuleError(f"{literal(value)} is a term of RDF, for triples and the rules over them. {hint}", place)
    if not isinstance(value, int | float | str | date) or (isinstance(value, float) and not math.isfinite(value)):
        raise RuleError(f"{value!r} is not a value that rules can hold.", place)
    return kind(type_of(value))


def near(place: Place | None, written: str) -> Place | None:
    """The place of this text, where it stands further along the same line."""
    if place is None:
        return None
    column = place.text.split("\n", place.line)[place.line - 1].find(written, place.column - 1) + 1
    return place._replace(column=column or place.column)


def repeated(items: Iterable[Any]) -> Any:
    """The first item that came before, or None."""
    seen = set()
    for item in items:
        if item in seen:
            return item
        seen.add(item)
    return None


def check_values(attribute: m.Attribute, values: Iterable[m.Value], place: Place | None, held: bool = False) -> None:
    """Refuse values of another kind, or outside a closed domain. Ones to be `held` must be in range too."""
    closed = set() if attribute.open else set(attribute.values)
    value: Any
    for value in values:
        if kind_of(value, place) != kind(attribute.type):
            fault = f"cannot be compared with {identifier(attribute.name)}, which is {PHRASES[kind(attribute.type)]}."
        elif value in attribute.code_values:
            continue
        elif closed and value not in closed:
            listed = ", ".join(map(literal, attribute.values[:8])) + ", ..." * (len(closed) > 8)
            hint = did_you_mean(value, attribute.values) if attribute.type == "text" else ""
            fault = f"is not a value of {identifier(attribute.name)}.{hint or f' Its values are {listed}.'}"
        elif held and attribute.type == "integer" and value != int(value):
            fault = f"is not a whole number, as {identifier(attribute.name)} must be."
        elif held and not _in_order(attribute, attribute.low, value, attribute.high):
            fault = f"is outside the range of {identifier(attribute.name)}."
        else:
            continue
        raise RuleError(f"{literal(value)} {fault}", near(place, literal(value)))


def _in_order(attribute: m.Attribute, *values: Any) -> bool:
    ranks = [attribute.values.index(v) if attribute.ordered else v for v in values if v is not None]
    return ranks == sorted(ranks)


def has_order(attribute: m.Attribute) -> bool:
    return attribute.ordered or kind(attribute.type) in ("number", "date")


def as_field(key: str, given: Any) -> Any:
    """A setting from Python as an attribute holds it: with tuples for collections, and with Python's own scalars."""
    if key == "reason":
        return m.Reason(given) if isinstance(given, str) else given
    if key == "costs" and isinstance(given, Mapping):
        given = [(*pair, cost) if isinstance(pair, tuple) else pair for pair, cost in given.items()]
    if given is None and key in ("values", "costs", "missing", "codes"):
        return ()
    if key == "codes" and isinstance(given, Mapping):
        given = list(given.items())
    given = given.tolist() if hasattr(given, "tolist") else given
    if key in ("missing", "codes"):
        several = isinstance(given, Iterable) and not isinstance(given, str)
        items = as_field("", list(given) if several else [given])
        return items if key == "missing" else tuple(map(_as_code, items))
    if isinstance(given, list | tuple):
        return tuple(as_field("", item) for item in given)
    return given.date() if isinstance(given, datetime) else given


def _as_code(given: Any) -> m.Code:
    is_pair = isinstance(given, tuple) and len(given) == 2
    return m.Code(*given) if is_pair else m.Code(given)


def _require(a: m.Attribute, holds: object, fault: str) -> None:
    if not holds:
        raise RuleError(f"The attribute {identifier(a.name)} {fault}.", a.place)


def check_declaration(a: m.Attribute) -> None:
    """Refuse an attribute whose settings contradict each other or mean nothing."""
    require = partial(_require, a)
    require(a.name, "needs a name")
    require(a.type in get_args(m.Type), f"has the unknown type {a.type!r}")
    if a.type == "timestamp" or m.is_list(a.type):
        plain = m.Attribute(a.name, a.type, optional=a.optional, called=a.called, unit=a.unit, reason=a.reason)
        gaps = tuple(gap for gap in a.missing if isinstance(gap, str))
        options = '"optional", "protected", "called", "unit", "reason" and "missing" with text'
        plain = replace(plain, missing=gaps, protected=a.protected)
        require(a == plain, f"is {PHRASES[kind(a.type)]}, so it takes only {options}")
    for flag in ("flexible", "optional", "open", "ordered", "verbatim", "protected"):
        require(isinstance(getattr(a, flag), bool), f'needs True or False for "{flag}"')
    require(not (a.protected and a.flexible), 'cannot be both "protected" and "flexible": no plan may change it')
    require(isinstance(a.values, tuple), 'needs a list for "values"')
    priced = isinstance(a.costs, tuple) and all(isinstance(price, tuple) and len(price) == 3 for price in a.costs)
    require(priced, "needs an old value, a new one and a cost for each of its costs")
    words = (a.called, a.unit, *((a.reason.text, a.reason.code) if isinstance(a.reason, m.Reason) else (a.reason,)))
    require(all(isinstance(each, str | None) for each in words), 'needs text for "called", "unit" and "reason"')
    require(all(kind_of(v, a.place) == kind(a.type) for v in a.values), "mixes kinds of values in its domain")
    require((twice := repeated(a.values)) is None, f"lists {literal(twice)} twice")
    require(not (a.ordered and a.open), 'is ordered, so its domain cannot hold "other"')
    require(a.values or not (a.ordered or a.open), "lists no values")
    measured = not a.values and has_order(a)
    require(measured or (a.low, a.high, a.step) == (None,) * 3, 'is a category, so it takes no "from", "to" or "step"')
    ranked = (a.direction, a.floor, a.ceiling, a.per) != (None,) * 4
    require(has_order(a) or not ranked, 'has no order, so it takes no "only", "bounds" or "per"')
    require(a.direction in (None, "rises", "falls"), 'can only have the direction "rises" or "falls"')
    check_values(a, (v for v in (a.low, a.high, a.floor, a.ceiling) if v is not None), a.place)
    require(_in_order(a, a.low, a.high) and _in_order(a, a.floor, a.ceiling), "has a range that ends before it starts")
    amounts = [("step", a.step), ("per", a.per), ("cost", a.cost), *(("cost", price[2]) for price in a.costs)]
    for word, amount in amounts:
        if amount is not None:
            least = "0 or more" if word == "cost" else "above 0"
            sound = kind_of(amount, a.place) == "number" and (amount > 0 or (word == "cost" and amount == 0))
            require(sound, f'needs a number {least} for "{word}", not {literal(amount)}')
    require(a.per is None or a.cost is not None, 'has a "per" but no "cost"')
    whole = a.type in ("integer", "date")
    require(not whole or a.step is None or a.step == int(a.step), "moves in whole steps")
    check_values(a, (value for price in a.costs for value in price[:2]), a.place, held=True)
    require(repeated(price[:2] for price in a.costs) is None, "prices one change twice")
    _check_reading(a)


def _check_reading(a: m.Attribute) -> None:
    """Refuse codes and notations that do not fit the attribute's type, or that would give one cell two meanings."""
    require = partial(_require, a)
    is_number = kind(a.type) == "number"
    for gap in a.missing:
        fits = kind_of(gap, a.place) in (kind(a.type), "text", "number")
        require(fits, f"cannot have {literal(gap)} as a missing code. Put it in quotes")
        require(gap not in a.values, f"has {literal(gap)} both as a value and as a missing code")
    require(not a.codes or (is_number and not a.values), 'takes no "codes": those are categories within a number')
    for value, words in a.codes:
        require(kind_of(value, a.place) == "number", f"needs numbers as its codes, not {literal(value)}")
        require(a.type != "integer" or value == int(value), f"is a whole number, and its code {literal(value)} is not")
        require(isinstance(words, str | None), f"needs text for the words of the code {literal(value)}")
    require((twice := repeated([*a.missing, *a.code_values])) is None, f"lists the code {literal(twice)} twice")
    require(a.percent in (None, "points", "fraction"), 'needs "points" or "fraction" for "percent"')
    require(a.decimal in (None, ".", ","), 'needs "." or "," for "decimal"')
    require(a.dates in (None, "dmy", "mdy", "ymd"), 'needs "dmy", "mdy" or "ymd" for "dates"')
    require(a.type in ("text", "number") or not a.verbatim, 'is not text or a number, so it is not "verbatim"')
    require(is_number or not (a.percent or a.decimal), 'is not a number, so it takes no "percent" or "decimal"')
    require(a.type == "date" or not a.dates, 'is not a date, so it takes no "dates"')
