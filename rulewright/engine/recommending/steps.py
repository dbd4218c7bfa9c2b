"""Where advice takes a number that a rule moves into a band.

A measured rule compares the typical rows of two bands. It says nothing of a step from 70.05 to 69.99, so the move
goes on to the middle of the new band.
"""

from __future__ import annotations

from math import inf, isfinite, nextafter
from typing import Any, NamedTuple

from rulewright.engine.changes.costs import tidy_cost
from rulewright.engine.changes.moves import move
from rulewright.grammar import model as m

DEPTHS = (0.5, 0.25)  # How far into a band a move goes: the middle, or halfway there if bounds or steps forbid that.
OPEN_WIDTH = 0.4  # An open band with no closed one to go by is taken to be this share of its edge wide.
TINY_STEP = 0.02  # A smaller share of a number is no real change, unless its attribute declares such a step.


class Step(NamedTuple):
    """A rule's change. It is `measured` if the rule's worth comes from counting rows."""

    attribute: str
    old: m.Value | m.Band | None
    new: m.Value | m.Band
    measured: bool

    @property
    def is_fixed(self) -> bool:
        """Whether it is the same move for every record that can make it."""
        return not isinstance(self.old, m.Band | None) and not isinstance(self.new, m.Band)


class Landing(NamedTuple):
    """One record's move by a step, and its cost, which is infinite if the step is not allowed."""

    old: Any
    new: Any
    cost: float


def steps_of(action: m.Action) -> tuple[Step, ...]:
    measured = (action.support, action.shift, action.expected) != (None, None, None)
    return tuple(Step(c.attribute, c.old, c.new, measured and isinstance(c.new, m.Band)) for c in action.changes)


def land(attribute: m.Attribute, step: Step, old: Any) -> Landing:
    """Where a step takes a record whose value is `old`."""
    if old in attribute.code_values:
        return Landing(old, None, inf)
    nearest = Landing(old, *move(attribute, old, step.new))
    band = step.new
    if not isinstance(band, m.Band) or attribute.values or not isfinite(nearest.cost) or band.low <= old < band.high:
        return nearest
    is_continuous = attribute.type == "number" and not attribute.step
    is_tiny = is_continuous and abs(nearest.new - old) < TINY_STEP * abs(old)
    if not step.measured and not is_tiny:
        return nearest
    rising = old < band.low
    width = _width(attribute, band, step.old, rising)
    for depth in DEPTHS:
        if rising:
            inner = m.Band(tidy_cost(band.low + depth * width), band.high)
        else:
            inner = m.Band(band.low, nextafter(tidy_cost(band.high - depth * width), inf))
        landing = Landing(old, *move(attribute, old, inner))
        if isfinite(landing.cost):
            return landing
    # A band that holds a single whole number or step has no middle to go on to.
    is_narrow = not is_continuous and width < 2 * (attribute.step or 1)
    return nearest if is_narrow else Landing(old, None, inf)


def _width(attribute: m.Attribute, band: m.Band, origin: m.Value | m.Band | None, rising: bool) -> float:
    """A band's width within the attribute's range. An open one is as wide as the band that the record leaves."""
    limits: list[Any] = [attribute.low, attribute.high]
    low = band.low if limits[0] is None else max(band.low, limits[0])
    high = band.high if limits[1] is None else min(band.high, limits[1])
    if isfinite(band.high - band.low):
        return high - low
    edge = band.low if rising else band.high
    width = origin.high - origin.low if isinstance(origin, m.Band) else inf
    if not isfinite(width):
        width = OPEN_WIDTH * abs(edge) or 1.0
    if edge and rising == (edge < 0):
        width = min(width, abs(edge))  # Nothing shows that the numbers go on past zero.
    return min(width, high - low)
