"""The language's functions as formulas. One that has no formula is `tabulated`, so no false claim rests on it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial

from rulewright.engine.solver import curves, dates, lists, numbers, values
from rulewright.engine.solver.formulas import Formulas
from rulewright.engine.solver.tabulated import folded, tabulate
from rulewright.engine.solver.values import Items, Slot, Value
from rulewright.grammar.functions.table import BY_KEY

# Each takes the formulas and then the arguments, and gives None for arguments that it cannot follow.
Formula = Callable[..., Value | None]

ON_NUMBERS: dict[str, Formula] = {
    "abs": numbers.absolute,
    "min": numbers.least,
    "max": numbers.greatest,
    "clip": numbers.clip,
    "round": numbers.rounded,
    "floor": numbers.floor,
    "ceiling": numbers.ceiling,
    "remainder": numbers.remainder,
    "interpolate": numbers.interpolate,
    "exp": curves.exp,
    "log": curves.log,
    "logistic": curves.logistic,
    "sqrt": curves.sqrt,
    "power": curves.power,
    "boolean_to_number": lambda f, truth: truth,
}
ON_DATES: dict[str, Formula] = {
    **{name: partial(dates.part, name) for name in ("year", "month", "day")},
    "weekday": dates.weekday,
    "days_between": dates.days_between,
    "months_between": dates.months_between,
    "years_between": dates.years_between,
    "add_days": dates.add_days,
    "add_months": dates.add_months,
    "add_years": dates.add_years,
    "parts_to_date": dates.from_parts,
    "earliest": numbers.least,
    "latest": numbers.greatest,
    "timestamp_to_date": dates.date_of,
    "hour": dates.hour,
    "minute": dates.minute,
    "second": dates.second,
    "add_seconds": dates.add_seconds,
}
ON_INSTANTS: dict[str, Formula] = {"instant": dates.instant, "seconds_between": dates.seconds_between}
ON_ANY_LIST: dict[str, Formula] = {"size": lists.size, "has_item": lists.contains}
ON_SHORT_LISTS: dict[str, Formula] = {
    "item": lists.item,
    "sum": lists.total,
    "mean": lists.mean,
    **dict.fromkeys(["least_item", "earliest_item"], partial(lists.extreme, numbers.least)),
    **dict.fromkeys(["greatest_item", "latest_item"], partial(lists.extreme, numbers.greatest)),
}
FORMULAS = ON_NUMBERS | ON_DATES | ON_INSTANTS | ON_ANY_LIST | ON_SHORT_LISTS
RISING = {"round", "floor", "ceiling", "exp", "log", "logistic", "sqrt"}  # They never fall as their argument rises.


def call(f: Formulas, function: str, arguments: Sequence[Value], kind: str = "number") -> Value:
    """The value, of some `kind`, that a lowered call has for these arguments."""
    match function, arguments:
        case "missing", _:
            return values.absent(kind)
        case "list", _:
            return Items.of(f, [Slot(True, values.single(each)) for each in arguments])
        case "coalesce", [*earlier, found]:
            for each in reversed(earlier):
                found = values.choose(f, each.present, each, found)
            return found
        case "pick", [position, *choices]:
            at, found = values.single(position), values.absent(kind)
            for i, each in enumerate(choices):
                found = values.choose(f, f.compare(at.top, "=", Fraction(i)), each, found)
            return values.only_where(f, found, at.present)
        case "pick_each", [Items() as positions, *choices]:
            slots = (Slot(there, values.single(choices[int(at.top)])) for there, at in positions.slots)
            return replace(positions, slots=tuple(slots))
    if (present := f.all(each.present for each in arguments)) is False:
        return values.absent(kind)
    return values.only_where(f, _on_values(f, function, arguments, kind), present)


def _on_values(f: Formulas, function: str, arguments: Sequence[Value], kind: str) -> Value:
    found = None
    if function in ON_DATES or function not in FORMULAS:  # The calendar's formulas are too dear for constants.
        found = folded(f, BY_KEY[function], arguments, kind)
    if found is None and function in FORMULAS:
        found = FORMULAS[function](f, *arguments)
    if found is None:
        return tabulate(f, function, arguments, kind)
    if function in ON_SHORT_LISTS and isinstance(items := arguments[0], Items) and items.longer is not False:
        beyond = values.single(values.unknown(f, kind, (function, *arguments)))
        values.last_resort(f, beyond.top, items.longer)
        return values.choose(f, items.longer, beyond, found)
    return found
