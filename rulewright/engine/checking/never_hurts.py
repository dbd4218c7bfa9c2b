"""`more x never hurts`: the rules are encoded twice, for two records that differ only in `x`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from rulewright.engine.changes.costs import position
from rulewright.engine.deciding.record.compile import holds
from rulewright.engine.snapshot import Snapshot
from rulewright.engine.solver.arithmetic import never_falls, rises_with
from rulewright.engine.solver.encode import Encoding, Job
from rulewright.engine.solver.finder import Finder
from rulewright.engine.solver.formulas import Formulas, Truth
from rulewright.engine.solver.inputs import Input, free_inputs, numbered
from rulewright.engine.solver.witness import Record
from rulewright.grammar import model as m

CHANGED = ""  # the name of the attribute's second copy, which no attribute can have


def worsening(
    snapshot: Snapshot, attributes: Mapping[str, m.Attribute], claim: m.Monotone, deadline: float
) -> tuple[Record, Record] | None:
    """A record that meets a claim's goal, and the same after a change that makes it fail. None if there is none."""
    name, f, job = claim.attribute.name, Formulas(), Job.of(snapshot, [claim.goal])
    attribute, inputs = attributes[name], free_inputs(f, attributes)
    old, new = inputs[name], Input.free(f, attribute)
    before, after = Encoding(f, job, inputs), Encoding(f, job, inputs | {name: new})
    moves = _is_below(f, old, new) if claim.direction == "more" else _is_below(f, new, old)

    def split(both: Record) -> tuple[Record, Record]:
        record = {each: both[each] for each in attributes}
        return record, record | {name: both[CHANGED]}

    def gets_worse(both: Record) -> bool:
        record, changed = split(both)
        values: list[Any] = [record[name], changed[name]]
        if any(value is None or value in attribute.code_values for value in values):
            return False
        rise = position(attribute, values[1]) - position(attribute, values[0])
        moved = rise > 0 if claim.direction == "more" else rise < 0
        return moved and holds(snapshot, claim.goal, record) and not holds(snapshot, claim.goal, changed)

    goals = [moves, before.tests[0], f.negate(after.tests[0]), _monotonicity(f, before, after)]
    found = Finder(f, inputs | {CHANGED: new}).witness(goals, gets_worse, deadline)
    return None if found is None else split(found)


def _monotonicity(f: Formulas, before: Encoding, after: Encoding) -> Truth:
    """Facts that tie the two encodings together: rounding and rising functions never turn a rise into a fall."""
    facts = []
    for key, old_ordering in before.orderings.items():
        new_ordering = after.orderings.get(key, old_ordering)
        if new_ordering != old_ordering:
            facts += [never_falls(f, old_ordering, new_ordering), never_falls(f, new_ordering, old_ordering)]
    for call, old in before.rising.items():
        new = after.rising[call]
        if new != old:
            facts += [rises_with(f, old, new), rises_with(f, new, old)]
    return f.all(facts)


def _is_below(f: Formulas, low: Input, high: Input) -> Truth:
    """Where one copy of an attribute is below another. A gap or a code is neither more nor less than anything."""
    attribute = low.attribute
    codes = [numbered(f, each) for each in attribute.code_values]
    amounts = [f.all([each.is_present(f, attribute), f.negate(f.among(each.value, codes))]) for each in (low, high)]
    if not attribute.ordered:
        return f.all([*amounts, f.compare(low.value, "<", high.value)])
    order = [numbered(f, each) for each in attribute.values]
    ways = (f.all([f.among(low.value, [value]), f.among(high.value, order[i + 1 :])]) for i, value in enumerate(order))
    return f.all([*amounts, f.any(ways)])
