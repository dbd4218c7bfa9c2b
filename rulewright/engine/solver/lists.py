"""The functions of lists, on the items that have slots. The caller sees to missing arguments, and to longer lists."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction

from rulewright.engine.solver.arithmetic import MISSING, Quantity, add, choose, divide
from rulewright.engine.solver.formulas import ONE, ZERO, Formulas, Real, Truth
from rulewright.engine.solver.values import Items, boolean, compare, is_whole, last_resort, whole

NOTHING = Quantity.constant(ZERO)


def size(f: Formulas, items: Items) -> Quantity:
    return whole(f, items.count)


def contains(f: Formulas, items: Items, wanted: Quantity) -> Quantity:
    """This alone sees to a longer list itself, since what is among the slots is in it all the same."""
    cases = [f.all([there, compare(f, item, "=", wanted)]) for there, item in items.slots]
    if items.longer is not False:
        among_the_rest = f.variable("Bool", ("contains", items.slots, items.count, wanted.top, wanted.bottom))
        last_resort(f, among_the_rest, among_the_rest)
        cases.append(f.all([items.longer, among_the_rest]))
    return boolean(f, f.any(cases))


def item(f: Formulas, items: Items, position: Quantity) -> Quantity | None:
    """The first is at 1, and the last at -1. The result is None unless the position is known to be whole."""
    if not is_whole(position):
        return None
    wanted = f.choose(f.compare(position.top, "<", ZERO), f.add([position.top, items.count, ONE]), position.top)
    found = MISSING
    for (there, own), at in zip(items.slots, _positions(f, items)):
        found = choose(f, f.all([there, f.compare(at, "=", wanted)]), own, found)
    return found


def _positions(f: Formulas, items: Items) -> Iterator[Real]:
    """Where each slot's item is, if it is there."""
    position: Real = ONE
    for slot in items.slots:
        yield position
        position = f.add([position, f.choose(slot.there, ONE, ZERO)])


def total(f: Formulas, items: Items) -> Quantity:
    return replace(add(f, [choose(f, there, item, NOTHING) for there, item in items.slots]), addends=())


def mean(f: Formulas, items: Items) -> Quantity:
    found, summed = MISSING, total(f, items)
    for count in map(Fraction, range(1, len(items.slots) + 1)):
        found = choose(f, f.compare(items.count, "=", count), divide(f, summed, Quantity.constant(count)), found)
    return found


def extreme(of_two: Callable[..., Quantity], f: Formulas, items: Items) -> Quantity:
    found = MISSING
    has_begun: Truth = False
    for there, item in items.slots:
        found = choose(f, there, choose(f, has_begun, of_two(f, found, item), item), found)
        has_begun = f.any([has_begun, there])
    return found
