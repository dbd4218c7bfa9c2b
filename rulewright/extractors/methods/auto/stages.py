"""Whether classes are decided in stages, as in "decline if the risk is high, else refer if the income is low".

Scores of which the highest wins can only imitate that, with many lines. A `Staged` loss has a score for each stage.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rulewright.extractors.methods.auto.fitting import Design, newton
from rulewright.extractors.methods.auto.lines import Line, design, straightened
from rulewright.extractors.methods.auto.losses import TINY, Ordinal, Softmax, Staged
from rulewright.extractors.methods.auto.stepwise import SHARP, Search

MOST_CLASSES = 6  # The fits grow with the square of the classes.
ROWS_PER_LINE = 100  # With fewer, straight lines can part any class from the rest.
RIDGE = 1e-4  # The stages are expected to be sharp.


class Stage(NamedTuple):
    label: int
    loss: float
    unexplained: float


def staged_loss(search: Search) -> Staged | None:
    """The loss with the best order of stages, if straight lines fit it better than this search's scores have."""
    card, target = search.card, search.loss
    if not isinstance(target, Softmax) or target.scores > MOST_CLASSES or card.unexplained > SHARP:
        return None
    lines = list(dict.fromkeys(Line(line.terms) for line in straightened(search.grid, card.lines)))
    if not lines or search.grid.rows < ROWS_PER_LINE * len(lines):
        return None
    values = design(search.grid, lines)
    order, left, total = [], list(range(target.scores)), 0.0
    while len(left) > 1:
        # The next stage is the class that is parted most cleanly from the others that are left.
        stage = min((_stage(target, values, label, left) for label in left), key=lambda each: each.unexplained)
        total += stage.loss
        if total > card.risk:
            return None
        order.append(stage.label)
        left.remove(stage.label)
    return Staged(target.mass, (*order, *left))


def _stage(target: Softmax, values: Design, label: int, left: list[int]) -> Stage:
    """How well these lines tell one class from the others that are left."""
    others = target.mass[[each for each in left if each != label]].sum(axis=0)
    loss = Ordinal(np.array([others, target.mass[label]]), (0, 1))
    start = np.append(loss.start, np.zeros(len(values.x)))
    fit = newton(loss, values, start, np.full(len(values.x), RIDGE))
    return Stage(label, fit.loss, fit.loss / (loss.null + TINY))
