"""The numbers that an attribute can hold, and those that a change can end at."""

from __future__ import annotations

import math
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from fractions import Fraction
from functools import cached_property, lru_cache
from sys import float_info

from rulewright.engine.changes.costs import position
from rulewright.grammar.model import Attribute, Value
from rulewright.records.cells import LARGEST_INTEGER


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
        if not self.step:
            return number
        count = (number - self.anchor) / self.step
        if abs(count) > 2**52:  # Doubles lie further apart here than steps do.
            return number
        k = round(count)
        # Rounding keeps three steps of 0.1 at 0.3.
        while ((point := round(self.anchor + k * self.step, self._digits)) - number) * sign < 0:
            k += 1 if sign > 0 else -1
        return point + 0.0  # not -0.0

    def after(self, number: float, sign: float) -> float:
        """The first point past this number."""
        return self.onward(math.nextafter(number, math.copysign(math.inf, sign)), sign)


DOUBLES, WHOLE = Grid(), Grid(0.0, 1.0)


def units(attribute: Attribute) -> Grid:
    return DOUBLES if attribute.type == "number" else WHOLE


def steps(attribute: Attribute) -> Grid:
    """Where a change may end: on the `step`, counted from the lowest value or else from 0."""
    if not attribute.step:
        return units(attribute)
    anchor = 0.0 if attribute.low is None else units(attribute).onward(position(attribute, attribute.low), 1)
    return Grid(float(anchor), float(attribute.step))


@lru_cache(4096)
def exact(value: Value) -> Fraction:
    """A number as the decimal that it is written as, a date as its day, and a boolean as 0 or 1."""
    if isinstance(value, date):
        return Fraction(value.toordinal())
    return Fraction(Decimal(repr(float(value))))


def from_exact(attribute: Attribute, number: Fraction) -> Value:
    """The value of an attribute, other than text, that is nearest to a number."""
    if attribute.type == "boolean":
        return bool(number)
    if attribute.type == "date":
        return date.fromordinal(int(number))
    if number.denominator == 1 and abs(number.numerator) <= LARGEST_INTEGER:
        return number.numerator
    try:
        return float(number)
    except OverflowError:
        return float_info.max if number > 0 else -float_info.max
