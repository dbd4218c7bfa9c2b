"""Where two values of one kind are not the same. Numbers that differ only by rounding count as the same."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction

from rulewright.engine.solver import lists
from rulewright.engine.solver.arithmetic import Quantity
from rulewright.engine.solver.dates import since_epoch
from rulewright.engine.solver.formulas import Formulas, Truth
from rulewright.engine.solver.values import Items, Moment, Value, compare, last_resort, single

LONGEST = 40  # slots of lists that are compared position by position, which takes the square of that many terms


def differ(f: Formulas, one: Value, two: Value) -> Truth:
    only_one = f.differ(one.present, two.present)
    both = f.all([one.present, two.present])
    one, two = replace(one, present=True), replace(two, present=True)
    if one == two:
        return only_one
    if isinstance(one, Moment) and isinstance(two, Moment):
        unlike = f.compare(since_epoch(f, one), "!=", since_epoch(f, two))
        unlike = f.any([unlike, f.compare(one.offset, "!=", two.offset)])
    elif isinstance(one, Items) and isinstance(two, Items):
        unlike = _lists_differ(f, one, two)
    else:
        unlike = compare(f, replace(single(one), binary=False), "!=", replace(single(two), binary=False))
    return f.any([only_one, f.all([both, unlike])])


def _lists_differ(f: Formulas, one: Items, two: Items) -> Truth:
    slots = max(len(one.slots), len(two.slots))
    cases = [f.compare(one.count, "!=", two.count)]
    for position in range(1, slots + 1) if slots <= LONGEST else ():
        old, new = (lists.item(f, each, Quantity.constant(Fraction(position))) for each in (one, two))
        assert old and new
        cases.append(differ(f, old, new))
    # The lists may also differ in items that have no slot.
    unseen = f.variable("Bool", ("lists differ", one, two))
    if slots <= LONGEST:
        last_resort(f, unseen, unseen)
    cases.append(f.all([unseen, f.any([slots > LONGEST, one.longer, two.longer])]))
    if len(one.slots) != len(two.slots) or one.longer is not False or two.longer is not False:
        return f.any(cases)
    # Lists that are alike slot by slot are the same, which z3 sees at once.
    some_slot = []
    for slot, twin in zip(one.slots, two.slots):
        some_slot.append(f.differ(slot.there, twin.there))
        some_slot.append(f.all([slot.there, differ(f, slot.item, twin.item)]))
    return f.all([f.any(some_slot), f.any(cases)])
