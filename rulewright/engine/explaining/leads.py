"""How far a record stands on its outcome's side, so that a change to the record can be seen to help or to harm."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rulewright.engine.explaining.contributions import Rows, net
from rulewright.grammar import model as m


class Lead(NamedTuple):
    """How far a `value` lies above the greatest of its `rivals`, if it has any.

    `direction` has an entry for each row of the batch: 1 where the outcome needs the lead to be high, -1 where it needs
    it to be low, and 0 where it plays no part. With a `scale`, all the rivals count, as in `highest`.
    """

    value: m.Expr
    rivals: tuple[m.Expr, ...]
    direction: np.ndarray
    scale: float | None = None

    def size(self, batch: Rows) -> np.ndarray:
        rivals = np.array([batch.amount(rival) for rival in self.rivals])
        return batch.amount(self.value) - (highest(rivals, self.scale) if self.rivals else 0.0)


def highest(scores: np.ndarray, scale: float | None) -> np.ndarray:
    """The greatest score in each column or, with the scale of a softmax, the score that has the chance of them all."""
    return scale * np.logaddexp.reduce(scores / scale, axis=0) if scale else scores.max(axis=0)


def weakens(leads: Iterable[Lead], batch: Rows, rows: np.ndarray, changed: Rows) -> np.ndarray:
    """In each of these rows, whether its `changed` copy has lost ground on some lead and gained on none."""
    loses, gains = np.zeros(len(rows), bool), np.zeros(len(rows), bool)
    for lead in leads:
        if (direction := lead.direction[rows]).any():
            change = direction * net(lead.size(changed), -lead.size(batch)[rows])
            loses |= change < 0
            gains |= change > 0
    return loses & ~gains
