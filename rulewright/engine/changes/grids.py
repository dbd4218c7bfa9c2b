"""The numbers that an attribute can hold, and those that a change can end at."""

from __future__ import annotations

import math
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from rulewright.engine.changes.costs import position
from rulewright.grammar.model import Attribute


@dataclass(frozen=True)
class Grid:
    """The numbers `anchor + k * step`, or with no step, every double."""

    anchor: float = 0.0
    step: float = 0.0

    @cached_property
    def _digits(self) -> int:
        return max(-int(Decimal(repr(number)).normalize().as_tuple().exponent) for number in (self.anchor, self.step))

    def onward(self, number: float, sign: float) -> float:
        """The first point from this number on, upward if `sign` is positive and else downward."""
        if not self.step or abs(count := (number - self.anchor) / self.step) > 2**52:
            return number
        k = round(count)
        # Rounding keeps three steps of 0.1 at 0.3.
        while ((point := round(self.anchor + k * self.step, self._digits)) - number) * sign < 0:
            k += 1 if sign > 0 else -1
        return point + 0.0

    def after(self, number: float, sign: float) -> float:
        """The first point past this number."""
        return self.onward(math.nextafter(number, math.copysign(math.inf, sign)), sign)

    def thinned(self, number: float) -> Grid:
        """Some of its points, about as far apart as this number's second digit makes them."""
        step = self.step or 1.0
        power = math.floor(math.log10(abs(number) or step) - math.log10(step)) - 1
        return self if self.step and power < 1 else Grid(self.anchor, float(Decimal(repr(step)).scaleb(power)))


DOUBLES, WHOLE = Grid(), Grid(0.0, 1.0)


def units(attribute: Attribute) -> Grid:
    return DOUBLES if attribute.type == "number" else WHOLE


def steps(attribute: Attribute) -> Grid:
    """Where a change may end: on the `step`, counted from the lowest value or else from 0."""
    if not attribute.step:
        return units(attribute)
    anchor = 0.0 if attribute.low is None else units(attribute).onward(position(attribute, attribute.low), 1)
    return Grid(float(anchor), float(attribute.step))
