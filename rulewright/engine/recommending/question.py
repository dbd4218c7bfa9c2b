"""What each search for a plan is asked, and what it answers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from rulewright.engine.changes.reachable import Reachable
from rulewright.engine.solver.witness import Record

EQUAL_COSTS = Fraction(1, 10**6)  # Costs this close, as a share of the larger or else of 1, count as equal.


def margin(cost: Fraction) -> Fraction:
    """How far another cost may be from this one, and count as equal."""
    return EQUAL_COSTS * max(cost, Fraction(1))


@dataclass(frozen=True)
class Question:
    """Which is the cheapest change to this record, within reach, that the engine finds to `meet` the goal?"""

    record: Record
    reach: dict[str, Reachable]
    meets: Callable[[Record], bool]
    max_changes: int | None
    deadline: float

    def cost(self, changed: Record) -> Fraction | None:
        """What a changed record costs, or None if the changes are not allowed."""
        costs = [self.reach[name].cost(changed[name]) for name in self.changes(changed)]
        if None in costs or (self.max_changes is not None and len(costs) > self.max_changes):
            return None
        return sum(filter(None, costs), Fraction(0))

    def changes(self, changed: Record) -> list[str]:
        return [name for name, old in self.record.items() if changed[name] != old]

    def accepts(self, changed: Record, at_most: Fraction | None = None) -> bool:
        """Whether a changed record is a plan, and costs no more than this."""
        cost = self.cost(changed)
        return cost is not None and (at_most is None or cost <= at_most) and self.meets(changed)


class Answer(NamedTuple):
    """The changed record, if one was found. `proven` says that none is cheaper, or else that there is none."""

    changed: Record | None
    proven: bool
