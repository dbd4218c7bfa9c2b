"""The functions of numbers that are made of straight pieces. The caller sees to missing arguments."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial, reduce
from itertools import pairwise

from rulewright.engine.solver.arithmetic import TOLERANCE, Quantity, add, choose, multiply, near_tie, negative
from rulewright.engine.solver.formulas import ONE, ZERO, Formulas, NearTie, Real
from rulewright.engine.solver.values import is_whole, whole
from rulewright.grammar.functions.numbers import WIDEST_TOLERANCE
from rulewright.grammar.operators import POWERS_OF_TEN
from rulewright.grammar.tolerances import is_written

HALF = Fraction(1, 2)


def constant(quantity: Quantity) -> Fraction | None:
    """Its value, if that is finite and the same in every record."""
    if isinstance(quantity.top, str) or isinstance(quantity.bottom, str) or not quantity.bottom:
        return None
    return quantity.top / quantity.bottom


def divided_out(f: Formulas, quantity: Quantity) -> Quantity:
    """The same quantity over 1, or over 0 where it is infinite. z3 is slower on it than on a top and a bottom."""
    if f.is_zero_or_one(quantity.bottom):
        return quantity
    infinite = f.compare(quantity.bottom, "=", ZERO)
    bottom = f.choose(infinite, ONE, quantity.bottom)
    top, size = f.divide(quantity.top, bottom), f.choose(infinite, ZERO, f.divide(quantity.size, bottom))
    return replace(quantity, top=top, size=size, bottom=f.choose(infinite, ZERO, ONE), unit=None, addends=())


def has_cancelled(f: Formulas, quantity: Quantity) -> bool:
    """Whether its rounding may be more than a share of its own value."""
    return quantity.computed and quantity.size not in (quantity.top, f.magnitude(quantity.top))


def least(f: Formulas, *quantities: Quantity) -> Quantity:
    return reduce(partial(_extreme, f, "<="), quantities)


def greatest(f: Formulas, *quantities: Quantity) -> Quantity:
    return reduce(partial(_extreme, f, ">="), quantities)


def clip(f: Formulas, value: Quantity, low: Quantity, high: Quantity) -> Quantity:
    return least(f, greatest(f, value, low), high)


def absolute(f: Formulas, value: Quantity) -> Quantity:
    return replace(value, top=f.magnitude(value.top), addends=())


def _extreme(f: Formulas, op: str, one: Quantity, two: Quantity) -> Quantity:
    """The first quantity where it stands so to the second, and else the second."""
    if one.bottom == two.bottom == ONE:
        is_first = f.compare(one.top, op, two.top)
    else:
        is_first = f.compare(add(f, [one, negative(f, two)]).top, op, ZERO)
    present = f.all([one.present, two.present])
    if not has_cancelled(f, one) and not has_cancelled(f, two):
        chosen = choose(f, is_first, one, two)
        return replace(chosen, size=f.magnitude(chosen.top), present=present)
    # The engine allows for the rounding of both, whichever it takes.
    one, two = divided_out(f, one), divided_out(f, two)
    chosen = choose(f, is_first, one, two)
    return replace(chosen, size=f.multiply(chosen.bottom, f.add([one.size, two.size])), present=present)


def floor(f: Formulas, value: Quantity) -> Quantity:
    if is_whole(value) and not value.binary:
        return value
    value = divided_out(f, value)
    steps = _whole_steps(f, value.top, value.size, value.binary) if value.computed else f.floor(value.top)
    return _unless_infinite(f, value, whole(f, steps))


def ceiling(f: Formulas, value: Quantity) -> Quantity:
    return negative(f, floor(f, negative(f, value)))


def rounded(f: Formulas, value: Quantity, places: Quantity | None = None) -> Quantity | None:
    """A half goes away from zero. The result is None unless the places are a constant."""
    digits = constant(places) if places else ZERO
    if digits is None or digits.denominator != 1 or abs(digits) >= len(POWERS_OF_TEN):
        return None
    step = Fraction(10) ** -int(digits)
    if value.bottom == ONE and value.unit is not None and not value.unit % step and not value.computed:
        return value
    value = divided_out(f, value)
    scaled, size = f.multiply(1 / step, f.magnitude(value.top)), f.multiply(1 / step, value.size)
    distance = f.multiply(step, _whole_steps(f, f.add([scaled, HALF]), size, value.binary))
    top = f.choose(f.compare(value.top, "<", ZERO), f.multiply(-ONE, distance), distance)
    # It is the double nearest to a decimal, as a written number is, and so is not `computed`.
    return _unless_infinite(f, value, Quantity(top, f.magnitude(top), unit=step))


def remainder(f: Formulas, value: Quantity, divisor: Quantity) -> Quantity | None:
    """It has the divisor's sign. The result is None unless the divisor is a constant."""
    by = constant(divisor)
    if not by or value.bottom != ONE:
        return None
    times = f.multiply(1 / by, value.top)
    if is_whole(value) and by.denominator == 1 and not value.computed and not divisor.computed:
        return whole(f, f.subtract(value.top, f.multiply(by, f.floor(times))))
    size = f.multiply(1 / abs(by), value.size)
    share = f.subtract(times, _whole_steps(f, times, size, value.binary))
    left = f.multiply(by, f.choose(f.compare(share, "<", ZERO), ZERO, share))
    return Quantity(left, value.size, unit=ONE if is_whole(value) and by.denominator == 1 else None, computed=True)


def _whole_steps(f: Formulas, number: Real, size: Real, binary: bool) -> Real:
    """The floor of a computed number. The engine takes one that is within its rounding of the next step as that."""
    exact, reach = f.floor(number), f.multiply(TOLERANCE, size)
    may_fall = f.compare(reach, ">=", Fraction(WIDEST_TOLERANCE))
    if binary:
        may_fall = f.any([may_fall, f.compare(f.subtract(number, reach), "<", exact)])
    may_rise = f.compare(f.add([number, reach]), ">=", f.add([exact, ONE]))
    if (possible := f.any([may_fall, may_rise])) is False:
        return exact
    key = "steps", number, size, binary
    steps, strays = f.whole_variable(key), near_tie(f, key, NearTie(possible, likely=False))
    f.require(steps, f.compare(steps, "<=", f.add([number, reach])))
    f.require(steps, f.compare(steps, ">", f.subtract(number, f.add([reach, ONE]))))
    f.require(steps, f.any([may_fall, f.compare(steps, ">=", exact)]))
    f.require(steps, f.any([strays, f.compare(steps, "=", exact)]))
    return steps


def _unless_infinite(f: Formulas, value: Quantity, result: Quantity) -> Quantity:
    if value.bottom == ONE:
        return result
    return choose(f, f.compare(value.bottom, "=", ZERO), replace(value, binary=False), result)


def interpolate(f: Formulas, value: Quantity, *knots: Quantity) -> Quantity | None:
    """Straight lines through constant points, and level beyond the first and the last."""
    numbers = [number for number in map(constant, knots) if number is not None]
    if len(numbers) < len(knots) or value.bottom != ONE:
        return None
    points = list(zip(numbers[::2], numbers[1::2]))
    top: Real = points[-1][1]
    steepest = ZERO
    for (x1, y1), (x2, y2) in reversed(list(pairwise(points))):
        if x1 < x2:
            slope = (y2 - y1) / (x2 - x1)
            line = f.add([y1, f.multiply(slope, f.subtract(value.top, x1))])
            top, steepest = f.choose(f.compare(value.top, "<", x2), line, top), max(steepest, abs(slope))
    top = f.choose(f.compare(value.top, "<", points[0][0]), points[0][1], top)
    across = f.add([value.size, max(abs(x) for x, _ in points)])
    size = f.add([max(abs(y) for _, y in points), f.multiply(steepest, across)])
    is_library = not all(is_written(float(number)) for number in numbers)
    return Quantity(top, size, computed=True, binary=value.binary or is_library)


def product(f: Formulas, factors: Sequence[Quantity]) -> Quantity:
    return reduce(partial(multiply, f), factors, Quantity.constant(ONE))
