"""A change to one value: where it applies, where it leads, what it costs, and how it is said."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from math import floor, inf, isfinite, log10
from typing import Any

from rulewright.engine.changes.costs import change_cost, distance_cost, is_measured, position, reach
from rulewright.engine.changes.grids import Grid, steps
from rulewright.grammar import build
from rulewright.grammar import model as m
from rulewright.grammar.text.printer import show


def within(name: str, side: m.Value | m.Band) -> m.Condition:
    """The test that an attribute has this value, or lies in this band."""
    if not isinstance(side, m.Band):
        return build.compare(name, "=", side)
    ends: list[tuple[m.Operator, float]] = [(">=", side.low), ("<", side.high)]
    tests = (build.compare(name, op, int(end) if end == int(end) else end) for op, end in ends if isfinite(end))
    return build.all_of(tests) or m.Not(m.Missing(m.Name(name)))


def start(change: m.Change) -> m.Condition:
    """The test that a record must pass for the change to be one that it can make."""
    if change.old is not None:
        return within(change.attribute, change.old)
    return m.Not(m.Or((within(change.attribute, change.new), m.Missing(m.Name(change.attribute)))))


def move(attribute: m.Attribute, old: Any, new: m.Value | m.Band) -> tuple[m.Value | None, float]:
    """The value that a change leads to from `old`, and its cost, which is infinite if the change is not allowed."""
    if not isinstance(new, m.Band):
        return new, change_cost(attribute, old, new)
    options: tuple[Any, ...] = attribute.values
    if not options:
        low, high = reach(attribute, old)
        edge = min(max(old, low, new.low), high, new.high)
        options = _around(attribute, edge, abs(edge) or abs(old) or 1)
    for value in sorted((v for v in options if new.low <= v < new.high), key=lambda value: abs(value - old)):
        if (cost := change_cost(attribute, old, value)) < inf:
            return value, cost
    return None, change_cost(attribute, old, None)


@lru_cache(1024)
def _around(attribute: m.Attribute, edge: float, size: float) -> tuple[float, ...]:
    """The values that a change can end at, at an edge or next to it."""
    grid = steps(attribute)
    if not grid.step:
        # A band leaves out its upper end, so a number with no step stops short of it at its fourth digit.
        grid = Grid(0.0, float(f"1e{floor(log10(size)) - 3}"))
    found = grid.onward(edge, 1), grid.onward(edge, -1), grid.after(edge, -1)
    if attribute.type == "integer":
        return tuple(map(int, found))
    return found if attribute.step else (*found, float(edge))


def price(attribute: m.Attribute, change: m.Change) -> float:
    """A change's cost with no record at hand: from the middle of a band, and from the dearest of "any other value"."""
    if change.old is not None:
        return move(attribute, _middle(attribute, change.old), change.new)[1]
    if is_measured(attribute):
        return distance_cost(attribute, attribute.per or attribute.step or 1) if attribute.flexible else inf
    olds = attribute.values or ((False, True) if attribute.type == "boolean" else (f"not {change.new}",))
    costs = (move(attribute, old, change.new)[1] for old in olds if old != change.new)
    return max(filter(isfinite, costs), default=inf)


def _middle(attribute: m.Attribute, side: m.Value | m.Band) -> Any:
    """A value itself, the middle of a band, or the one end that an open band has."""
    if not isinstance(side, m.Band):
        return side
    limits: list[Any] = [attribute.low, attribute.high]
    low = side.low if limits[0] is None else max(side.low, limits[0])
    # A band leaves out its upper end, so the highest value is a step below that.
    top = side.high - (attribute.step or (1 if attribute.type == "integer" else 0))
    high = top if limits[1] is None else min(top, limits[1])
    # A declared range closes no open band, since a learned one runs far beyond any record.
    ends = [end for end, edge in ((low, side.low), (max(low, high), side.high)) if isfinite(edge)]
    middle = sum(ends) / (len(ends) or 1)
    # A band that is open below has only its upper end, which is not in it, so a number just below stands for that.
    return middle if middle < side.high else middle - (abs(middle) or 1) / 1000


def sentence(moves: Iterable[tuple[m.Attribute, m.Value, m.Value]]) -> str:
    """Changes from old values to new ones, in the user's words and units."""
    phrases = [_phrase(*each) for each in moves]
    text = ", ".join([*phrases[:-2], " and ".join(phrases[-2:])]) or "no change is needed"
    return f"{text[0].upper()}{text[1:]}."


def _phrase(attribute: m.Attribute, old: m.Value, new: m.Value) -> str:
    verb = "move" if attribute.type == "date" else "change"
    if attribute.type != "date" and (is_measured(attribute) or attribute.ordered):
        verb = "raise" if position(attribute, new) > position(attribute, old) else "lower"
    start, end = (show(m.Const(value)) for value in (old, new))
    return f"{verb} {attribute.called or attribute.name} from {start} to {end} {attribute.unit or ''}".rstrip()
