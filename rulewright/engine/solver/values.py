"""Values of every kind as terms. A number, a date, a boolean or a text is one `Quantity`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from rulewright.engine.solver import arithmetic
from rulewright.engine.solver.arithmetic import MISSING, Quantity
from rulewright.engine.solver.formulas import ONE, ZERO, Formulas, NearTie, Real, Truth
from rulewright.grammar import model as m
from rulewright.grammar.functions.dates import MICROSECOND

SECOND = Fraction(10**6)  # in microseconds, as all times are
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86400 * SECOND


class Slot(NamedTuple):
    """An item that is in its list where it is `there`."""

    there: Truth
    item: Quantity


@dataclass(frozen=True)
class Items:
    """A list of `count` items. Where it is `longer` than its slots, nothing is known of the items after them."""

    slots: tuple[Slot, ...]
    count: Real
    present: Truth = True
    longer: Truth = False

    @staticmethod
    def of(f: Formulas, slots: list[Slot]) -> Items:
        count = f.add(f.choose(slot.there, ONE, ZERO) for slot in slots)
        return Items(tuple(slot for slot in slots if slot.there is not False), count)


@dataclass(frozen=True)
class Moment:
    """A timestamp as it is written: the ordinal of its day, the time on the clock, and how far that is ahead of UTC."""

    day: Real
    clock: Real
    offset: Real
    present: Truth = True

    @staticmethod
    def constant(value: datetime) -> Moment:
        clock = value.hour * HOUR + value.minute * MINUTE + value.second * SECOND + value.microsecond
        return Moment(Fraction(value.toordinal()), clock, Fraction((value.utcoffset() or timedelta()) // MICROSECOND))


Value: TypeAlias = Quantity | Items | Moment


def single(value: Value) -> Quantity:
    """A value that the rules' types show to be neither a list nor a timestamp."""
    assert isinstance(value, Quantity), value
    return value


def whole(f: Formulas, term: Real, present: Truth = True) -> Quantity:
    """A whole number, a date or a word, which the engine holds exactly."""
    return Quantity(term, f.magnitude(term), present, unit=ONE)


def boolean(f: Formulas, truth: Truth, present: Truth = True) -> Quantity:
    return Quantity(f.choose(truth, ONE, ZERO), ONE, present, unit=ONE)


def is_whole(quantity: Quantity) -> bool:
    """Whether it is known to be a whole number."""
    return quantity.bottom == ONE and quantity.unit is not None and quantity.unit.denominator == 1


def absent(kind: str) -> Value:
    if m.is_list(kind):
        return Items((), ZERO, present=False)
    return Moment(ONE, ZERO, ZERO, present=False) if kind == "timestamp" else MISSING


def only_where(f: Formulas, value: Value, test: Truth) -> Value:
    """The value, which is missing unless a test holds."""
    return replace(value, present=f.all([value.present, test]))


def choose(f: Formulas, test: Truth, then: Value, otherwise: Value) -> Value:
    """The first value where a test holds, and else the second, which is of the same kind."""
    if not isinstance(test, str):
        return then if test else otherwise
    if isinstance(then, Quantity) and isinstance(otherwise, Quantity):
        return arithmetic.choose(f, test, then, otherwise)
    present = f.either(test, then.present, otherwise.present)
    if isinstance(then, Moment) and isinstance(otherwise, Moment):
        pairs = (then.day, otherwise.day), (then.clock, otherwise.clock), (then.offset, otherwise.offset)
        day, clock, offset = (f.choose(test, *pair) for pair in pairs)
        return Moment(day, clock, offset, present)
    assert isinstance(then, Items) and isinstance(otherwise, Items)
    sides = (test, then), (f.negate(test), otherwise)
    slots = tuple(Slot(f.all([taken, there]), item) for taken, side in sides for there, item in side.slots)
    longer = f.either(test, then.longer, otherwise.longer)
    return Items(slots, f.choose(test, then.count, otherwise.count), present, longer)


def unknown(f: Formulas, kind: str, key: object) -> Value:
    """A value of some kind of which nothing is known, except that the same `key` gives the same one."""
    if kind == "number":
        return arithmetic.unknown(f, key)
    present = f.variable("Bool", ("present", key))
    if kind == "boolean":
        return boolean(f, f.variable("Bool", ("value", key)), present)
    if kind == "timestamp":
        day, clock, offset = (f.whole_variable((part, key)) for part in ("day", "clock", "offset"))
        f.require(clock, f.between(clock, ZERO, DAY - 1))
        return Moment(day, clock, offset, present)
    number = f.whole_variable(("value", key))
    return Items((), f.magnitude(number), present, longer=True) if m.is_list(kind) else whole(f, number, present)


def last_resort(f: Formulas, term: Truth | Real, case: Truth) -> None:
    """Wherever a term is used, look for records outside a case first. Proofs cover the case all the same.

    It suits a case in which z3's record is odd, or is unlikely to be confirmed because something in it is unknown.
    """
    if isinstance(term, str) and case is not False:
        f.require(term, f.implies(case, arithmetic.near_tie(f, "last resort", NearTie(possible=True, likely=False))))


def compare(f: Formulas, one: Quantity, op: str, two: Quantity) -> Truth:
    """Where both are present, and stand so in the engine's eyes."""
    if one.computed or two.computed:
        passes = arithmetic.order(f, one, two).passes(f, op)
    else:
        passes = f.compare(one.top, op, two.top)
    return f.all([one.present, two.present, passes])
