"""Plain rules for a small table, learned from a reference model's chances on real and synthetic rows.

A tree's deeper splits rest on a handful of labels, but a model can be asked about as many rows as they need. This is
model compression (Bucilua, Caruana and Niculescu-Mizil, 2006).
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rulewright.extractors.methods.auto.grid import Grid
from rulewright.extractors.methods.auto.losses import Ordinal, Softmax
from rulewright.extractors.methods.auto.reference import fits_reference, reference
from rulewright.extractors.methods.auto.stepwise import Search
from rulewright.extractors.methods.auto.task import Task
from rulewright.extractors.training.quantiles import systematic_sample
from rulewright.extractors.training.synthetic import synthetic_rows

ROWS = range(40, 2001)  # With fewer no model can be trusted, and with more the labels are enough.
MADE_ROWS = 3000
ROUNDS = 4  # of the search for the steps and products that the model holds
MADE_WEIGHT = 4  # The synthetic rows together weigh this many times the real ones.
TRUST = 0.7  # the share of a real row's label that is the model's
SHARP = 0.25  # Rules that leave less of the loss than this are near the true rule, which a smooth model would blur.
WORSE = 0.2  # A model that leaves this much more of the loss than plain rules do has missed a joint effect.
SIZE_PENALTY = 2.2  # A model's chances have no noise to stop the search, so size costs this many times more.


def distilled(task: Task, unexplained: float, penalty: float) -> Task | None:
    """The task with a model's chances for labels, unless plain rules leave little `unexplained`."""
    grid, target = task.grid, task.target
    if not (isinstance(target, Softmax) and task.noisy and grid.rows in ROWS and unexplained > SHARP):
        return None
    if target.scores > 2 and not fits_reference(grid, target):
        return None
    made = synthetic_rows(grid.columns, MADE_ROWS, task.rng, near=systematic_sample(target.weights, MADE_ROWS))
    columns = [replace(real, data=np.append(real.data, more.data)) for real, more in zip(grid.columns, made)]
    labels = np.pad(target.mass, ((0, 0), (0, MADE_ROWS)))  # The synthetic rows have no say in the model.
    loss = Ordinal(labels, (1 - task.high, task.high)) if target.scores == 2 else Softmax(labels)
    extended = replace(task, grid=Grid(columns))
    chances = loss.predict(reference(Search(extended, loss, penalty).grow(task.budget, ROUNDS)).outputs)
    if _brier_share(target, chances[:, : grid.rows]) > unexplained + WORSE:
        return None
    weights = np.append(TRUST * target.weights, np.full(MADE_ROWS, MADE_WEIGHT * target.weights.sum() / MADE_ROWS))
    mass = chances * weights + (1 - TRUST) * labels
    return replace(extended, target=Softmax(mass), size_penalty=SIZE_PENALTY * task.size_penalty)


def _brier_share(target: Softmax, chances: np.ndarray) -> float:
    """The Brier score of chances by class and row, as a share of that of knowing nothing."""
    total = target.weights.sum()
    brier = total - 2 * (target.mass * chances).sum() + target.weights @ (chances**2).sum(axis=0)
    return float(brier / (total - (target.mass.sum(axis=1) ** 2).sum() / total))
