"""What a decision for an action's target says of one record, before and after a change."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from rulewright.engine.changes.costs import tidy_cost
from rulewright.engine.deciding.record.compile import decider
from rulewright.engine.deciding.record.decided import Decided
from rulewright.engine.snapshot import Snapshot
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import outcomes

Moves = tuple[tuple[str, m.Value, m.Value], ...]  # attribute, old value, new value
Chances = Mapping[Any, float]


def decision_for(rulebook: Rulebook, effect: m.Change) -> str | None:
    """The name of the decision for an effect's target, if there is one whose outcomes are of the effect's kind."""
    # A knowledge base stores a learned decision under the second name when an attribute has the first.
    for name in effect.attribute, f"{effect.attribute}_predicted":
        if name in rulebook.decisions:
            classes = outcomes(rulebook.decisions[name])
            if any(isinstance(side, m.Band) or side in classes for side in (effect.old, effect.new)):
                return name
    return None


class Forecast:
    """One record's chances of an effect. Its `risk` is None if the decision has no outcome for it."""

    def __init__(self, snapshot: Snapshot, decision: str, effect: m.Change, values: Mapping[str, Any]) -> None:
        self.decision, self.effect = decision, effect
        layout = snapshot.layout((decision,))
        self._decide = decider(layout, Decided)
        inputs = layout.plan.inputs
        self.record = {name: values[name] for name in inputs if name in values}
        self.lacking = [name for name in inputs if name not in values]
        self.risk: float | None = None
        self._shifts: dict[Moves, float | None] = {(): 0.0}
        if not self.lacking and (chances := self._chances(self.record)):
            self.desired = _chance(chances, effect.new)
            self.risk = 1 - self.desired if effect.old is None else _chance(chances, effect.old)

    def shift(self, moves: Moves) -> float | None:
        """The rise in the desired outcome's chance, at most the risk. None if the changed record has no outcome."""
        read = tuple([each for each in moves if each[0] in self.record])
        if read not in self._shifts:
            self._shifts[read] = None
            if chances := self._chances(self.record | {name: new for name, _, new in read}):
                rise = tidy_cost(_chance(chances, self.effect.new) - self.desired)
                self._shifts[read] = min(rise, self.risk or 0.0)
        return self._shifts[read]

    def _chances(self, record: Mapping[str, Any]) -> Chances | None:
        target = self.decision
        result = self._decide(record)
        if result[target] is None:
            return None
        return result.probabilities(target) or {result[target]: 1.0}  # A rule with no confidence is sure.


def _chance(chances: Chances, side: m.Value | m.Band) -> float:
    if not isinstance(side, m.Band):
        return chances.get(side, 0.0)
    numbers = (value for value in chances if isinstance(value, int | float))
    return sum(chances[value] for value in numbers if side.low <= value < side.high)
