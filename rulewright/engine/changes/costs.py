"""What an attribute's declaration lets an action do to it, and at what price."""

from __future__ import annotations

from datetime import date
from math import inf

from rulewright.grammar.model import Attribute, Value


def change_cost(attribute: Attribute, old: Value | None, new: Value | None) -> float:
    """The cost of one change: 0 for none, and infinity for one that is not allowed.

    Not allowed are a change to a stable attribute, from or to a missing value or a code, against the declared
    direction, and out of the domain, range or bounds. Keeping to `step` is left to whoever picks the value.
    """
    if old == new:
        return 0.0
    if not attribute.flexible or old is None or new is None:
        return inf
    if new in attribute.missing or (attribute.codes and not {old, new}.isdisjoint(attribute.code_values)):
        return inf
    if attribute.values and not attribute.open and new not in attribute.values:
        return inf
    if attribute.ordered or attribute.type != "text":
        low, high = reach(attribute, old)
        if not low <= position(attribute, new) <= high:
            return inf
    for start, end, price in attribute.costs:
        if (start, end) == (old, new):
            return float(price)
    if is_measured(attribute) or (attribute.ordered and attribute.per):
        return distance_cost(attribute, abs(position(attribute, new) - position(attribute, old)))
    return 1.0 if attribute.cost is None else float(attribute.cost)


def is_measured(attribute: Attribute) -> bool:
    """Whether it is a number or a date, priced by distance, and not a category, priced by the change."""
    return attribute.type in ("number", "integer", "date") and not attribute.values


def distance_cost(attribute: Attribute, distance: float) -> float:
    """The cost of moving so far: `cost` for each `per`, or else for each `step`, or else for each unit or day."""
    return (1.0 if attribute.cost is None else attribute.cost) * distance / (attribute.per or attribute.step or 1)


def reach(attribute: Attribute, old: Value) -> tuple[float, float]:
    """The lowest and highest `position` that a change from `old` may end at."""
    lows = attribute.low, attribute.floor, old if attribute.direction == "rises" else None
    highs = attribute.high, attribute.ceiling, old if attribute.direction == "falls" else None
    return (
        max((position(attribute, value) for value in lows if value is not None), default=-inf),
        min((position(attribute, value) for value in highs if value is not None), default=inf),
    )


def position(attribute: Attribute, value: Value) -> float:
    """Where a value lies on its attribute's scale: its place in an ordered domain, a date's day, or the number."""
    if attribute.ordered:
        return attribute.values.index(value)
    return value.toordinal() if isinstance(value, date) else float(value)


def tidy_cost(amount: float) -> float:
    """Without the stray last digits of binary arithmetic."""
    return float(f"{amount:.12g}")
