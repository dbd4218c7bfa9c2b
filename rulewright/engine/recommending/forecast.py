"""What a decision for an action's target, or else its mined score, says of one record before and after a change."""

from __future__ import annotations

from collections.abc import Mapping
from math import tanh
from typing import Any

from rulewright.engine.changes.costs import tidy_cost
from rulewright.engine.changes.shrinkage import log_odds_name
from rulewright.engine.deciding.record.compile import decider
from rulewright.engine.deciding.record.decided import Decided
from rulewright.engine.snapshot import Snapshot
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import outcomes

Moves = tuple[tuple[str, m.Value, m.Value], ...]  # attribute, old value, new value
Chances = Mapping[Any, float]


def model_for(rulebook: Rulebook, effect: m.Change) -> str | None:
    """The name of the target's decision, if its outcomes are of the effect's kind, or else of the effect's score."""
    # A knowledge base stores a learned decision under the second name when an attribute has the first.
    for name in effect.attribute, f"{effect.attribute}_predicted":
        if name in rulebook.decisions:
            classes = outcomes(rulebook.decisions[name])
            if any(isinstance(side, m.Band) or side in classes for side in (effect.old, effect.new)):
                return name
    return log_odds_name(effect) if log_odds_name(effect) in rulebook.scores else None


class Forecast:
    """One record's chances of an effect. Its `risk` is None if the model has no outcome for it."""

    def __init__(self, snapshot: Snapshot, model: str, effect: m.Change, values: Mapping[str, Any]) -> None:
        self.model, self.effect = model, effect
        self._is_score = model in snapshot.rulebook.scores
        layout = snapshot.layout((model,))
        self._decide = decider(layout, Decided)
        inputs = layout.plan.inputs
        self.record = {name: values[name] for name in inputs if name in values}
        self.lacking = [name for name in inputs if name not in values]
        self.risk: float | None = None
        self._shifts: dict[Moves, float | None] = {(): 0.0}
        if not self.lacking and (chances := self._chances(self.record)):
            self.desired = _chance(chances, effect.new)
            self.risk = 1 - self.desired if effect.old is None else _chance(chances, effect.old)

    def shift(self, moves: Moves, expected: float) -> float | None:
        """The rise in the desired outcome's chance, at most the risk. None if the changed record has no outcome.

        A mined score only ever lowers what the rule `expected`, since that alone allows for the search.
        """
        read = tuple([each for each in moves if each[0] in self.record])
        if not self._is_score:
            return self._rise(read)
        # A rule that was written, or mined at another time, may change what the score knows nothing of.
        most = self._rise(read) if len(read) == len(moves) else self.risk
        return None if most is None else min(expected, most)

    def _rise(self, read: Moves) -> float | None:
        if read not in self._shifts:
            self._shifts[read] = None
            if chances := self._chances(self.record | {name: new for name, _, new in read}):
                rise = tidy_cost(_chance(chances, self.effect.new) - self.desired)
                self._shifts[read] = min(rise, self.risk or 0.0)
        return self._shifts[read]

    def _chances(self, record: Mapping[str, Any]) -> Chances | None:
        target = self.model
        result = self._decide(record)
        answer: Any = result[target]  # a score, or a class
        if answer is None:
            return None
        if self._is_score:
            risk = (1 + tanh(answer / 2)) / 2  # the logistic function, in a form that cannot overflow
            return {self.effect.old: risk, self.effect.new: 1 - risk}
        return result.probabilities(target) or {answer: 1.0}  # A rule with no confidence is sure.


def _chance(chances: Chances, side: m.Value | m.Band) -> float:
    if not isinstance(side, m.Band):
        return chances.get(side, 0.0)
    numbers = (value for value in chances if isinstance(value, int | float))
    return sum(chances[value] for value in numbers if side.low <= value < side.high)
