"""The engine's arithmetic, in exact fractions.

The engine works in doubles, and promises the exact answer only where two sides are equal or clearly apart. So each
quantity carries the size of what went into it, and a comparison within `TOLERANCE` of that size may also be a tie.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from math import gcd, lcm

from rulewright.engine.solver.formulas import ONE, ZERO, Formulas, NearTie, Real, Truth
from rulewright.grammar.operators import NEGATED

TOLERANCE = Fraction(1, 10**12)  # the share of their size within which the engine may take two sides as equal
LAST_DIGIT = Fraction(3, 10**16)  # and the share within which it is all but sure to
CANCELLATION = 100  # how many times smaller than its operands a divisor can be before its rounding is not followed


@dataclass(frozen=True)
class Quantity:
    """A value that may be missing. Dates, booleans and words are numbers too.

    It is `top / bottom`, so that a quotient compared with a constant is still linear. `bottom` is never negative, and
    is zero for what lies beyond every threshold.
    """

    top: Real
    size: Real  # over the same bottom: what the value would be if nothing in it cancelled
    present: Truth = True
    bottom: Real = ONE
    unit: Fraction | None = None  # what it is known to be a multiple of
    computed: bool = False  # whether the engine may have rounded it
    binary: bool = False  # whether it is a library's sum, which has no tolerance: a near tie may fall on either side
    addends: tuple[Quantity, ...] = ()  # of a sum

    @staticmethod
    def constant(value: Fraction) -> Quantity:
        return Quantity(value, abs(value), unit=abs(value))


MISSING = replace(Quantity.constant(ZERO), present=False)


@dataclass(frozen=True)
class Ordering:
    """How one quantity stands to another in the engine's eyes, where both are present."""

    difference: Quantity
    below: Truth
    above: Truth

    def passes(self, f: Formulas, op: str) -> Truth:
        if op in ("<=", ">=", "="):
            return f.negate(self.passes(f, NEGATED[op]))
        if op == "!=":
            return f.any([self.below, self.above])
        return self.below if op == "<" else self.above


def order(f: Formulas, left: Quantity, right: Quantity) -> Ordering:
    """Compare two quantities, of which at least one is computed."""
    difference = add(f, [left, negative(f, right)])
    # The engine finds two sides tied or not, whichever comes first and whatever the operator.
    sides = frozenset((side.top, side.bottom, side.size) for side in (left, right))
    near = _is_near_tie(f, difference, sides)
    if unit := difference.unit:  # Nothing lies nearer to zero, which z3 could take for ever to find out.
        signs = f.compare(difference.top, "<=", -unit), f.compare(difference.top, ">=", unit)
    else:
        signs = f.compare(difference.top, "<", ZERO), f.compare(difference.top, ">", ZERO)
    below, above = (f.all([sign, f.negate(near)]) for sign in signs)
    if difference.binary and near is not False:
        strayed = f.variable("Real", ("rounding", difference.top, sides))
        below = f.any([below, f.all([near, f.compare(strayed, "<", ZERO)])])
        above = f.any([above, f.all([near, f.compare(strayed, ">", ZERO)])])
    return Ordering(difference, below, above)


def _is_near_tie(f: Formulas, difference: Quantity, key: object) -> Truth:
    """Whether rounding settles a comparison, and not the exact difference."""

    def within(share: Fraction) -> Truth:
        reach = f.multiply(share, difference.size)
        # A multiple of a unit cannot be nearer to zero than that. This settles most scorecards here and now.
        if difference.unit and not isinstance(reach, str) and reach < difference.unit:
            return False
        ends = f.compare(difference.top, "<=", reach), f.compare(difference.top, ">=", f.multiply(-ONE, reach))
        wide_enough = f.compare(reach, ">=", difference.unit) if difference.unit else True
        return f.all([wide_enough, *ends, difference.binary or f.compare(difference.top, "!=", ZERO)])

    if (possible := within(TOLERANCE)) is False:
        return False
    return near_tie(f, key, NearTie(possible, within(LAST_DIGIT)))


def near_tie(f: Formulas, key: object, near: NearTie) -> str:
    """A truth that fails in exact arithmetic, but may hold in the engine wherever `near.possible` does."""
    variable = f.variable("Bool", key)
    f.near_ties.setdefault(variable, near)
    return variable


def never_falls(f: Formulas, before: Ordering, after: Ordering) -> Truth:
    """A fact about one comparison in two records: if no addend falls, then neither does the result.

    Rounding never swaps two numbers, so this holds at near ties too. It also spares z3 adding up both sums.
    """
    no_addend_falls = _no_addend_falls(f, before.difference, after.difference)
    result_does_not_fall = f.all([f.implies(before.above, after.above), f.implies(after.below, before.below)])
    return f.implies(
        f.all([before.difference.present, after.difference.present, no_addend_falls]), result_does_not_fall
    )


def rises_with(f: Formulas, before: tuple[Quantity, Quantity], after: tuple[Quantity, Quantity]) -> Truth:
    """The same fact about a function that never falls, given its argument and its value in each of two records."""
    (old_argument, old), (new_argument, new) = before, after
    causes = [old.present, new.present, _no_addend_falls(f, old_argument, new_argument)]
    is_quotient = not f.is_zero_or_one(old.bottom) or not f.is_zero_or_one(new.bottom)  # as `logistic` gives
    if is_quotient or old.bottom == new.bottom == ONE:
        return f.implies(f.all(causes), _does_not_fall(f, old, new))
    both_finite = f.all(f.compare(each.bottom, "=", ONE) for each in (old, new))
    stays_infinite = f.implies(_is_plus_infinity(f, old), _is_plus_infinity(f, new))
    return f.implies(f.all(causes), f.all([f.implies(both_finite, f.compare(new.top, ">=", old.top)), stays_infinite]))


def _is_plus_infinity(f: Formulas, quantity: Quantity) -> Truth:
    return f.all([f.compare(quantity.bottom, "=", ZERO), f.compare(quantity.top, ">", ZERO)])


def _no_addend_falls(f: Formulas, before: Quantity, after: Quantity) -> Truth:
    if len(_addends(before)) != len(_addends(after)):
        return False
    return f.all(_does_not_fall(f, old, new) for old, new in zip(_addends(before), _addends(after)) if old != new)


def _does_not_fall(f: Formulas, old: Quantity, new: Quantity) -> Truth:
    """Whether a quantity plainly does not fall. A quotient is judged by its parts, as z3 is slow on products."""
    if old.bottom == new.bottom:
        return f.compare(new.top, ">=", old.top)
    top_grows, bottom_grows = f.compare(new.top, ">=", old.top), f.compare(new.bottom, ">=", old.bottom)
    return f.any(
        [
            f.all([top_grows, f.compare(new.bottom, "=", old.bottom)]),
            f.all([top_grows, f.compare(old.top, "=", ZERO)]),
            f.all([top_grows, f.compare(old.top, ">=", ZERO), f.compare(new.bottom, "<=", old.bottom)]),
            f.all([top_grows, f.compare(new.top, "<=", ZERO), bottom_grows]),
        ]
    )


def _cross_multiplied(f: Formulas, one: Quantity, other: Quantity) -> Real:
    return f.multiply(one.top, other.bottom)


def _addends(quantity: Quantity) -> tuple[Quantity, ...]:
    return quantity.addends or (quantity,)


def negative(f: Formulas, quantity: Quantity) -> Quantity:
    addends = tuple(negative(f, each) for each in quantity.addends)
    return replace(quantity, top=f.multiply(-ONE, quantity.top), addends=addends)


def add(f: Formulas, parts: Sequence[Quantity]) -> Quantity:
    plain = [part for part in parts if part.bottom == ONE]
    total = Quantity(
        top=f.add(part.top for part in plain),
        size=f.add(part.size for part in plain),
        present=f.all(part.present for part in plain),
        unit=common_unit([part.unit for part in plain]),
    )
    for part in parts:
        if part.bottom != ONE:
            total = _add_quotient(f, total, part)
    addends = tuple(each for part in parts for each in _addends(part))
    return replace(total, computed=True, binary=any(part.binary for part in parts), addends=addends)


def _add_quotient(f: Formulas, one: Quantity, two: Quantity) -> Quantity:
    """a/b + c/d is (ad + cb) / bd. Two infinities add up to one, or to no value if their signs are opposed."""
    both_infinite = f.all(f.compare(each.bottom, "=", ZERO) for each in (one, two))
    top = f.add([_cross_multiplied(f, one, two), _cross_multiplied(f, two, one)])
    if both_infinite is not False:
        top = f.choose(both_infinite, f.add([f.sign(one.top), f.sign(two.top)]), top)
    size = f.add([f.multiply(one.size, two.bottom), f.multiply(two.size, one.bottom)])
    opposed = f.all([both_infinite, f.compare(top, "=", ZERO)])
    present = f.all([one.present, two.present, f.negate(opposed)])
    return Quantity(top, size, present, f.multiply(one.bottom, two.bottom))


def multiply(f: Formulas, one: Quantity, two: Quantity) -> Quantity:
    top, bottom = f.multiply(one.top, two.top), f.multiply(one.bottom, two.bottom)
    # Zero over zero, and zero times what is infinite, have no value.
    any_infinite = f.any(f.compare(each.bottom, "=", ZERO) for each in (one, two))
    undefined = any_infinite and f.all([any_infinite, f.any(f.compare(each.top, "=", ZERO) for each in (one, two))])
    present = f.all([one.present, two.present, f.negate(undefined)])
    unit = None if one.unit is None or two.unit is None else one.unit * two.unit
    binary = one.binary or two.binary
    size = f.multiply(one.size, two.size)
    return Quantity(top, size, present, bottom, unit, computed=True, binary=binary)


def divide(f: Formulas, one: Quantity, two: Quantity) -> Quantity:
    if not isinstance(two.top, str) and two.top and not isinstance(two.bottom, str):
        inverse = replace(Quantity.constant(two.bottom / two.top), present=two.present)
        quotient = multiply(f, one, inverse)
    else:
        # An attribute that cannot be negative is its own size.
        below_zero = two.size != two.top and f.compare(two.top, "<", ZERO)
        magnitude = f.choose(below_zero, f.multiply(-ONE, two.top), two.top)
        quotient = multiply(f, one, Quantity(two.bottom, two.bottom, two.present, magnitude, binary=two.binary))
        quotient = replace(quotient, top=f.choose(below_zero, f.multiply(-ONE, quotient.top), quotient.top))
    # Nothing is known of a quotient whose dividend over zero, or whose divisor, is mostly rounding error.
    is_unreliable = f.all([f.compare(two.top, "=", ZERO), _cancels(f, one, TOLERANCE)])
    if _may_cancel(two):
        # Its rounding grows by as many times as it is smaller than its operands, which a unit may put a limit to.
        growth = two.size / two.unit if two.unit and not isinstance(two.size, str) else None
        if growth is None or growth > CANCELLATION**2:
            growth = Fraction(CANCELLATION)
            is_unreliable = f.any([is_unreliable, _cancels(f, two, 1 / growth)])
        quotient = replace(quotient, size=f.multiply(growth, quotient.size))
    if is_unreliable is False:
        return quotient
    key = one.top, one.bottom, "/", two.top, two.bottom
    return choose(f, near_tie(f, ("unreliable", key), NearTie(is_unreliable, False)), unknown(f, key), quotient)


def _may_cancel(quantity: Quantity) -> bool:
    return quantity.computed and quantity.size != quantity.top


def _cancels(f: Formulas, quantity: Quantity, share: Fraction) -> Truth:
    """Whether so little is left of what went into a quantity that rounding may be much of it."""
    if not _may_cancel(quantity):
        return False
    small = f.compare(f.magnitude(quantity.top), "<", f.multiply(share, quantity.size))
    whole = quantity.unit is not None and quantity.unit.denominator == 1
    is_rounding_error = quantity.binary or f.compare(quantity.top, "!=", ZERO)  # The engine gets an exact zero right.
    return f.all([small, is_rounding_error, f.compare(quantity.size, ">", 1 / TOLERANCE) if whole else True])


def unknown(f: Formulas, key: object) -> Quantity:
    """A value of which nothing is known, except that the same `key` gives the same one.

    A claim that holds whatever it is can still be proved. Any other is unproven, unless the engine confirms a record.
    """
    top = f.variable("Real", ("value", key))
    bottom = f.choose(f.variable("Bool", ("infinite", key)), ZERO, ONE)
    return Quantity(top, f.magnitude(top), f.variable("Bool", ("present", key)), bottom, computed=True)


def choose(f: Formulas, test: Truth, then: Quantity, otherwise: Quantity) -> Quantity:
    """The first quantity where a test holds, and else the second."""
    if isinstance(then.size, str) or isinstance(otherwise.size, str) or not isinstance(test, str):
        size = f.choose(test, then.size, otherwise.size)
    else:
        size = max(then.size, otherwise.size)  # Too large a size only makes for more near_tie, and a constant is quick.
    return Quantity(
        top=f.choose(test, then.top, otherwise.top),
        size=size,
        present=f.either(test, then.present, otherwise.present),
        bottom=f.choose(test, then.bottom, otherwise.bottom),
        unit=common_unit([then.unit, otherwise.unit]),
        computed=then.computed or otherwise.computed,
        binary=then.binary or otherwise.binary,
    )


def common_unit(units: Sequence[Fraction | None]) -> Fraction | None:
    """The largest number of which all of these are multiples."""
    known = [unit for unit in units if unit is not None]
    if len(known) < len(units):
        return None
    return Fraction(gcd(*(unit.numerator for unit in known)), lcm(*(unit.denominator for unit in known)))
