"""What a decision for an action's target, or else its mined score, says of one record before and after a change."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from math import tanh
from typing import Any

from rulewright.engine.changes.costs import tidy_cost
from rulewright.engine.changes.shrinkage import log_odds_name
from rulewright.engine.deciding.record.compile import decider
from rulewright.engine.deciding.record.decided import Decided
from rulewright.engine.recommending.advice import Basis, Moves
from rulewright.engine.snapshot import Snapshot
from rulewright.grammar import model as m
from rulewright.grammar.walk import outcomes

REMEMBERED = 4096  # forecasts. Where attributes are categories, records repeat, and changes lead to other records.


class RiskModel:
    """The decision or the score, by its `name`, that gives records their own chances of an action's effect."""

    @staticmethod
    def of(snapshot: Snapshot, effect: m.Change) -> RiskModel | None:
        """The target's decision, if its outcomes are of the effect's kind, or else the effect's score, or None."""
        rulebook = snapshot.rulebook
        # A knowledge base stores a learned decision under the second name when an attribute has the first.
        for name in effect.attribute, f"{effect.attribute}_predicted":
            if name in rulebook.decisions:
                classes = outcomes(rulebook.decisions[name])
                if any(isinstance(side, m.Band) or side in classes for side in (effect.old, effect.new)):
                    return RiskModel(snapshot, name, effect, "decision")
        if log_odds_name(effect) in rulebook.scores:
            return RiskModel(snapshot, log_odds_name(effect), effect, "score")
        return None

    def __init__(self, snapshot: Snapshot, name: str, effect: m.Change, basis: Basis) -> None:
        self.name, self.effect, self.basis = name, effect, basis
        layout = snapshot.layout((name,))
        self.inputs = tuple(layout.plan.inputs)
        self._decide = decider(layout, Decided)
        # Records with a continuous number hardly ever repeat, and keeping their forecasts would only cost time.
        self.records_repeat = all(each.type != "number" or each.values for each in layout.plan.inputs.values())
        self._forecast = lru_cache(REMEMBERED if self.records_repeat else 0)(self._new_forecast)

    def forecast(self, values: Mapping[str, Any]) -> Forecast | None:
        """None if the model has no outcome for these values."""
        try:
            cells = tuple([values[name] for name in self.inputs])
        except KeyError:
            return None
        return self._forecast(cells)

    def why_no_forecast(self, values: Mapping[str, Any]) -> str:
        lacking = [name for name in self.inputs if name not in values]
        return f"`{self.name}` needs `{lacking[0]}`" if lacking else f"`{self.name}` has no outcome for this record"

    def _new_forecast(self, cells: tuple[Any, ...]) -> Forecast | None:
        record = dict(zip(self.inputs, cells))
        result = self._decide(record)
        answer: Any = result[self.name]  # a score, or a class
        if answer is None:
            return None
        if self.basis == "score":
            risk = (1 + tanh(answer / 2)) / 2  # the logistic function, in a form that cannot overflow
            return Forecast(self, record, risk, 1 - risk)
        chances = result.probabilities(self.name) or {answer: 1.0}  # A rule with no confidence is sure.
        desired = _chance(chances, self.effect.new)
        risk = 1 - desired if self.effect.old is None else _chance(chances, self.effect.old)
        return Forecast(self, record, risk, desired)


class Forecast:
    """One record's chances of the undesired outcome, which is its `risk`, and of the `desired` one."""

    def __init__(self, model: RiskModel, record: dict[str, Any], risk: float, desired: float) -> None:
        self.model, self.record, self.risk, self.desired = model, record, risk, desired
        self._rises: dict[Moves, float | None] = {(): 0.0}

    def shift(self, moves: Moves, expected: float) -> float | None:
        """The rise in the desired outcome's chance, at most the risk. None if the changed record has no outcome.

        A mined score only ever lowers what the rule `expected`, since that alone allows for the search.
        """
        noticed = tuple([each for each in moves if each[0] in self.record])
        if self.model.basis == "decision":
            return self._rise(noticed)
        # A rule that was written, or mined at another time, may change what the score knows nothing of.
        most = self._rise(noticed) if len(noticed) == len(moves) else self.risk
        return None if most is None else min(expected, most)

    def _rise(self, moves: Moves) -> float | None:
        if moves not in self._rises:
            after = self.model.forecast(self.record | {name: new for name, _, new in moves})
            self._rises[moves] = min(tidy_cost(after.desired - self.desired), self.risk) if after else None
        return self._rises[moves]


def _chance(chances: Mapping[Any, float], side: m.Value | m.Band) -> float:
    if not isinstance(side, m.Band):
        return chances.get(side, 0.0)
    numbers = (value for value in chances if isinstance(value, int | float))
    return sum(chances[value] for value in numbers if side.low <= value < side.high)
