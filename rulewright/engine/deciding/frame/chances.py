"""Each row's own chances, where a decision states them."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from rulewright.engine.deciding.frame.batch import Batch
from rulewright.engine.snapshot import Layout
from rulewright.grammar.values import spelt


class ChanceColumns:
    """A decision's confidence and, with `probabilities`, each class's chance. They are filled batch by batch.

    Attributes:
        by_suffix: The columns, by the ends of their names.
    """

    def __init__(self, layout: Layout, decision: str, rows: int, probabilities: bool) -> None:
        self.step, self.classes = layout.choices[decision], layout.classes[decision]
        self.class_of_leaf = np.array([self.classes.index(leaf.outcome) for leaf in self.step.leaves])
        self.confidence = np.empty(rows)
        self.probabilities = [np.empty(rows) for _ in self.classes] if probabilities else []
        suffixes = (f"_probability_{spelt(value)}" for value in self.classes)
        self.by_suffix = {"_confidence": self.confidence, **dict(zip(suffixes, self.probabilities))}

    def add(self, rows: slice, batch: Batch, found: Mapping[str, np.ndarray]) -> None:
        stated, fired = self.step.chances, found[self.step.name]
        assert stated is not None
        working = Batch(batch.plan, batch.rows, dict(batch.values))
        with np.errstate(all="ignore"):
            for name, value in stated.workings.items():
                working.values[name] = working.cells(value)
            chances = np.array([working.cells(stated.by_class[value]) for value in self.classes])
        faults = [fault.decision for fault in batch.plan.faults if self.step.name in fault.voids]
        chances[:, batch.rows_without([*self.step.needs, *faults])] = np.nan
        own = chances[self.class_of_leaf[fired], np.arange(batch.rows)]
        self.confidence[rows] = np.where(fired >= 0, own, np.nan)
        for column, cells in zip(self.probabilities, chances):
            column[rows] = cells
