"""`exp`, and the curves that are made from it. The caller sees to missing arguments.

z3 has no `exp`, so its value is a variable, which straight lines bound above and below. Where z3's record is off the
curve, `tighten` adds lines there, and z3 is asked again (Cimatti and others, "Incremental Linearization", 2018). Each
line is true of the curve, so a proof stands however few there are.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from dataclasses import replace
from fractions import Fraction

from rulewright.engine.solver import arithmetic
from rulewright.engine.solver.arithmetic import CANCELLATION, TOLERANCE, Quantity
from rulewright.engine.solver.formulas import ONE, ZERO, Curve, Formulas, Real
from rulewright.engine.solver.numbers import HALF, constant, divided_out, has_cancelled, product
from rulewright.engine.solver.values import is_whole, last_resort
from rulewright.grammar.curves import LARGEST_EXPONENT

LIBRARY_ERROR = Fraction(1, 2**50)  # of `math.exp`, as a share of its value
ON_THE_CURVE = 2e-15  # Points nearer than this, in the exponent and as a share of it, need no more lines.
WIDEST = 700  # exponent that a double holds with all its digits
OVERFLOW = Fraction("709.782712893384")  # Above this exponent, a double is infinite.
UNDERFLOW = Fraction("-745.1332191019412")  # Below this exponent, a double is zero.
HIGHEST_POWER = 6  # that is multiplied out
PAIRED = 12  # curves that are told how they stand to each other
INFINITY = Quantity(ONE, ZERO, bottom=ZERO, computed=True)


def exp(f: Formulas, value: Quantity) -> Quantity:
    value = divided_out(f, value)
    exponent = _with_rounding(f, value.top, f.add([value.size, ONE]))
    height = f.variable("Real", ("exp", exponent))
    _add_curve(f, height, Curve(exponent, height, []), constant(value))
    at_infinity = arithmetic.choose(f, f.compare(value.top, ">", ZERO), INFINITY, Quantity.constant(ZERO))
    top = f.choose(f.compare(exponent, "<", UNDERFLOW), ZERO, height)
    return _where_finite(f, value, Quantity(top, top, computed=True), at_infinity)


def logistic(f: Formulas, value: Quantity) -> Quantity:
    odds_against = exp(f, arithmetic.negative(f, value))
    bottom = f.add([odds_against.bottom, odds_against.top])
    overflows = f.compare(value.top, "<", f.multiply(Fraction(-LARGEST_EXPONENT), value.bottom))
    top = f.choose(overflows, ZERO, odds_against.bottom)
    return Quantity(top, top, bottom=bottom, computed=True, binary=True)


def log(f: Formulas, value: Quantity) -> Quantity:
    value = divided_out(f, value)
    is_positive = f.compare(value.top, ">", ZERO)
    height = f.choose(is_positive, value.top, ONE)
    exponent = f.variable("Real", ("log", height))
    known = constant(value)
    _add_curve(f, exponent, Curve(exponent, height, []), _log(known) if known and known > 0 else None)
    size = f.add([f.magnitude(exponent), Fraction(CANCELLATION)])
    found = Quantity(_with_rounding(f, exponent, size), size, computed=True, binary=value.binary)
    beyond = replace(arithmetic.negative(f, INFINITY), present=f.compare(value.top, "=", ZERO))
    found = _unless_cancelled(f, "log", value, _choose(f, is_positive, found, beyond))
    return _where_finite(f, value, found, replace(INFINITY, present=is_positive))


def sqrt(f: Formulas, value: Quantity) -> Quantity:
    value = divided_out(f, value)
    root, is_real = f.variable("Real", ("sqrt", value.top)), f.compare(value.top, ">=", ZERO)
    f.require(root, f.compare(root, ">=", ZERO))
    f.require(root, f.compare(f.multiply(root, root), "=", f.magnitude(value.top)))
    size = f.multiply(Fraction(CANCELLATION), root) if has_cancelled(f, value) else root
    found = _unless_cancelled(f, "sqrt", value, Quantity(root, size, is_real, computed=True, binary=value.binary))
    return _where_finite(f, value, found, replace(INFINITY, present=is_real))


def power(f: Formulas, base: Quantity, exponent: Quantity) -> Quantity | None:
    """None unless the exponent is a half or a small whole number, or the base is a positive constant."""
    times, fixed = None if exponent.computed else constant(exponent), constant(base)
    if times == HALF and base.bottom == ONE:
        return sqrt(f, base)
    lowest, highest = (-WIDEST, WIDEST) if fixed else (0, HIGHEST_POWER)
    if times is not None and times.denominator == 1 and lowest <= times <= highest and base.bottom == ONE:
        found = product(f, [base] * abs(int(times)))
        return found if times >= 0 else arithmetic.divide(f, Quantity.constant(ONE), found)
    if fixed is not None and fixed > 0 and fixed != 1 and not has_cancelled(f, base):
        # The base's own rounding is as many times larger in the result as the exponent is large.
        rate = Quantity(_log(fixed), abs(_log(fixed)) + ONE, computed=True)
        return exp(f, arithmetic.multiply(f, rate, exponent))
    return None


def _in_range(exponent: Fraction) -> float:
    return float(max(Fraction(-WIDEST), min(exponent, OVERFLOW)))


def _log(number: Fraction) -> Fraction:
    is_double = math.exp(-WIDEST) < number < math.exp(WIDEST)
    return Fraction(math.log(number) if is_double else math.log(number.numerator) - math.log(number.denominator))


def _choose(f: Formulas, test: bool | str, then: Quantity, otherwise: Quantity) -> Quantity:
    return arithmetic.choose(f, test, then, otherwise) if isinstance(test, str) else then if test else otherwise


def _where_finite(f: Formulas, value: Quantity, found: Quantity, at_infinity: Quantity) -> Quantity:
    return _choose(f, f.compare(value.bottom, "=", ZERO), at_infinity, found)


def _unless_cancelled(f: Formulas, function: str, value: Quantity, found: Quantity) -> Quantity:
    """Near zero these curves are steep, so nothing is known where most of the argument has cancelled."""
    if not has_cancelled(f, value):
        return found
    is_rounding_error = f.compare(f.multiply(Fraction(CANCELLATION), f.magnitude(value.top)), "<", value.size)
    if is_whole(value):  # It is exact, and the engine's allowance for it is small unless its parts are large.
        is_rounding_error = f.all([is_rounding_error, f.compare(value.size, ">", Fraction(CANCELLATION**2))])
    strays = f.variable("Bool", ("dust", function, value))
    last_resort(f, strays, strays)
    return _choose(f, f.all([is_rounding_error, strays]), arithmetic.unknown(f, (function, value)), found)


def _with_rounding(f: Formulas, number: Real, size: Real) -> Real:
    """A number with whatever rounding the engine may have given it."""
    error, reach = f.variable("Real", ("error", number, size)), f.multiply(TOLERANCE, size)
    f.require(error, f.between(error, f.multiply(-ONE, reach), reach))
    last_resort(f, error, f.compare(error, "!=", ZERO))
    return f.add([number, error])


def _add_curve(f: Formulas, anchor: str, curve: Curve, near: Fraction | None) -> None:
    """State a curve's facts wherever the variable `anchor` is used. Its exponent may be `near` some known number."""
    if anchor in f.curves:
        return
    exponent, height, _ = curve
    f.require(anchor, f.compare(height, ">", ZERO))
    for other in list(f.curves.values())[-PAIRED:]:
        for op in "<=", ">=":
            f.require(anchor, f.implies(f.compare(exponent, op, other.exponent), f.compare(height, op, other.height)))
    f.curves[anchor] = curve
    for point in ZERO, near or ZERO:
        _add_lines(f, anchor, _in_range(point))


def tighten(f: Formulas, anchor: str, exponent: Fraction, height: Fraction) -> bool:
    """Add lines that rule out z3's point, if that is off the curve. The result says whether any were added."""
    ends = [_in_range(each) for each in (exponent, _log(height))]
    if abs(ends[0] - ends[1]) <= ON_THE_CURVE * max(1, abs(ends[0])):
        return False
    added = [_add_lines(f, anchor, point) for point in ends]
    return any(added)


def _add_lines(f: Formulas, anchor: str, point: float) -> bool:
    """The tangent at a point, which lies under the curve, and the chords to its neighbours, which lie over it."""
    exponent, height, points = f.curves[anchor]
    if (at := bisect_left(points, point)) < len(points) and points[at] == point:
        return False
    x, y = Fraction(point), Fraction(math.exp(point))
    low, high = y * (1 - LIBRARY_ERROR), y * (1 + LIBRARY_ERROR)
    f.require(anchor, f.compare(height, ">=", f.multiply(low, f.add([exponent, ONE - x]))))
    f.require(anchor, f.implies(f.compare(exponent, "<=", x), f.compare(height, "<=", high)))
    if point == float(OVERFLOW):  # No chord leads on from the last point, so this says that e^0.5 is under 2.
        f.require(anchor, f.implies(f.compare(exponent, "<=", x + HALF), f.compare(height, "<=", 2 * y)))
    for neighbour in points[max(at - 1, 0) : at + 1]:
        other_x, other_high = Fraction(neighbour), Fraction(math.exp(neighbour)) * (1 + LIBRARY_ERROR)
        chord = f.add([high, f.multiply((other_high - high) / (other_x - x), f.subtract(exponent, x))])
        f.require(anchor, f.implies(f.between(exponent, *sorted([x, other_x])), f.compare(height, "<=", chord)))
    points.insert(at, point)
    return True
