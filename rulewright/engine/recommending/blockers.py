"""Why a record has no way to a goal: minimal sets of limits that would have to go (Bailey and Stuckey, 2005)."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from rulewright.engine.changes.costs import change_cost, is_measured, position
from rulewright.engine.solver.search import solve
from rulewright.engine.solver.space import Axis, Piece, State, value_of
from rulewright.engine.solver.variables import Box, Input, Variable, both
from rulewright.engine.solver.witness import Record, holds
from rulewright.grammar.model import Attribute, Value

Limit = Input | str  # what an attribute's declaration allows, or the constraint of this name
Found = dict[Variable, Piece]


@dataclass
class Obstacles:
    axes: Mapping[Input, Axis]
    goal: Box | None
    constraints: Mapping[str, Box | None]
    record: Record
    deadline: float

    def __post_init__(self) -> None:
        olds = [(variable, axis, self.record[axis.attribute.name]) for variable, axis in self.axes.items()]
        self._allowed = {variable: axis.changes(old) for variable, axis, old in olds}
        self._anything = {variable: axis.anything(old) for variable, axis, old in olds}

    def __iter__(self) -> Iterator[str]:
        """A sentence for each set of limits without which there would be a way. No two sets share a limit."""
        blamed: list[Limit] = []
        found, settled = self._solve(blamed)
        if found is None and settled:
            yield "No record at all meets the goal."
        while found is not None:
            # Keep every limit that can be kept. Those of stable attributes go first, as they are the hardest to lift.
            limits: list[Limit] = [*sorted(self.axes, key=lambda each: each.attribute.flexible), *self.constraints]
            kept = [limit for limit in limits if limit in blamed or self._keeps(found, limit)]
            lifted = []
            for limit in [limit for limit in limits if limit not in kept]:
                if better := found if self._keeps(found, limit) else self._solve([*kept, limit])[0]:
                    found = better
                    kept.append(limit)
                else:
                    lifted.append(limit)
            if not lifted:
                return
            yield f"It would take {', and '.join(self._phrase(found, limit) for limit in lifted)}."
            blamed += lifted
            found, _ = self._solve(blamed)

    def _solve(self, limits: list[Limit]) -> tuple[Found | None, bool]:
        space = State.of({v: (self._allowed if v in limits else self._anything)[v] for v in self.axes})
        goal = both(self.goal, *(self.constraints[limit] for limit in limits if isinstance(limit, str)))
        return solve(space, goal, self.deadline)

    def _keeps(self, found: Found, limit: Limit) -> bool:
        if isinstance(limit, str):
            box = self.constraints[limit]
            return box is not None and holds(box, found)
        return value_of(limit, found[limit]) == self.record[limit.attribute.name]

    def _phrase(self, found: Found, limit: Limit) -> str:
        if isinstance(limit, str):
            return f"a breach of the constraint {limit}"
        attribute = limit.attribute
        why = _why_not(attribute, self.record[attribute.name], value_of(limit, found[limit]))
        return f"a change to {attribute.called or attribute.name}{why}"


def _why_not(attribute: Attribute, old: Value | None, new: Value | None) -> str:
    if not attribute.flexible:
        return ", which is stable"
    if old is None or new is None:
        return ", which is missing" if old is None else " that leaves it missing"
    if attribute.direction and (position(attribute, new) > position(attribute, old)) != (
        attribute.direction == "rises"
    ):
        return f", which only {attribute.direction}"
    if change_cost(attribute, old, new) == float("inf"):
        return " beyond its bounds"
    return " between its steps" if is_measured(attribute) else " to a value that the rules do not name"
