"""A plan's steps on a batch of rows."""

from __future__ import annotations

import numpy as np

from rulewright.engine.plan import Choice, Plan, number
from rulewright.engine.vectors import Batch, Cells, Coded
from rulewright.grammar import model as m


class Program:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    def run(self, batch: Batch, bad: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Add each step's values to the batch, and give each decision's leaves. `bad` has each input's bad rows."""
        fired = {}
        with np.errstate(all="ignore"):
            for name, step in self.plan.steps.items():
                if isinstance(step, Choice):
                    found = fired[name] = batch.choose(step)
                else:
                    found = np.zeros(batch.rows)
                    for line in step.lines:
                        batch.add(found, line)
                for need in bad.keys() & step.needs:
                    found[bad[need]] = -1 if isinstance(step, Choice) else np.nan
                batch.values[name] = self._outcomes(step, found) if isinstance(step, Choice) else found
        return fired

    def _outcomes(self, choice: Choice, fired: np.ndarray) -> Cells:
        outcomes = [leaf.outcome for leaf in choice.leaves]
        if self.plan.is_numeric(m.Name(choice.name)):
            return np.array([*map(number, outcomes), np.nan]).take(fired)
        codes: dict[m.Value, int] = {}
        table = np.array([*(codes.setdefault(outcome, len(codes)) for outcome in outcomes), -1], np.int32)
        return Coded(table.take(fired), list(codes))
