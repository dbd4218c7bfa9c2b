"""The engine's own test of a record that is to meet a condition."""

from __future__ import annotations

from collections.abc import Callable

from rulewright.engine.deciding.record.compile import compile_test, decider
from rulewright.engine.deciding.record.decided import Decided
from rulewright.engine.snapshot import Snapshot
from rulewright.engine.solver.witness import Record
from rulewright.grammar import model as m
from rulewright.grammar.walk import names


def compile_goal(snapshot: Snapshot, condition: m.Condition) -> Callable[[Record], bool]:
    """The function that says whether a condition holds, and not merely because a fault took some value away."""
    layout, holds = snapshot.layout(tuple(sorted(names(condition)))), compile_test(snapshot, condition)
    if not layout.plan.faults:
        return holds
    decide = decider(layout, Decided)
    return lambda record: holds(record) and not decide(record).problem
