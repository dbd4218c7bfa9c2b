"""The search for rules that give a model's answers.

It begins as the default method's search. On real labels, searching harder than that would only fit noise. A model's
answers have none, so the best score is then refined by iterated local search (Lourenco, Martin and Stutzle, 2003):
again and again it is changed by a few terms, brought back to its size, and kept if it has gained.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import compress, cycle, islice
from typing import Self

import numpy as np
from scipy.optimize import minimize_scalar

from rulewright.extractors.black_box.agreement import agreement_loss
from rulewright.extractors.black_box.nearby import Nearby
from rulewright.extractors.methods.auto.fitting import evaluate
from rulewright.extractors.methods.auto.lines import design
from rulewright.extractors.methods.auto.losses import TINY, ClassLoss, Loss, Softmax
from rulewright.extractors.methods.auto.options import Found, Option, choose, fitted, score_options
from rulewright.extractors.methods.auto.search import MODEL_PENALTY, Progress, search
from rulewright.extractors.methods.auto.stepwise import Card, Search, with_refined_thresholds
from rulewright.extractors.methods.auto.task import Task

# Each start is refined for a few rounds, and the better of them for more. Further rounds gain under 1%.
TRIAL_ROUNDS, FINAL_ROUNDS = 6, 16
CHANGED_TERMS = 3  # in one round
PRICE_SHARE = 0.3  # A line comes in if it gains this share of its price. Trimming drops it again if it is the weakest.
TOLERANCE = 0.01  # The search goes on from a score whose loss is within this share of the best's.
START_RIDGE = 0.01  # A model's answers need larger weights than noisy labels do.
HOPELESS = 1.35  # Refining seldom makes up for this many times the errors of other rules.
ERRORS_SHARE = 0.95  # of an option's risk. The rest is log loss, which breaks the ties among rules that err alike.
RESCALING = 0.05, 4.0  # the least and the most by which calibration may multiply the weights


def imitate(task: Task, chances: np.ndarray | None, has_budget: bool, progress: Progress) -> Found:
    """Rules of every size for a model's answers.

    Args:
        task: The rows, with the model's answers as the target.
        chances: The model's chances by class and row, which tell how near each row is to a boundary. None for amounts.
        has_budget: Whether the user set the task's budget, and so wants it spent.
        progress: Is told what is going on.
    """
    task.grid.gap_lines = False  # A gap gets a line of its own only where that pays.
    found = search(task, progress)
    options = [_by_fidelity(task, option) for option in found.options]
    size = task.budget if has_budget else choose(found._replace(options=options)).terms
    within = [option for option in options if option.terms <= size]
    hopeless = HOPELESS * min(option.risk for option in within)
    for kind in ("score", "scores"):
        own = [option for option in within if option.kind == kind and option.terms and option.risk < hopeless]
        if own:
            progress("refining the score")
            start = min(own, key=lambda option: option.risk).model
            assert isinstance(start, Card)
            for refined in score_options(task, [_refined(task, start, chances, size)]):
                # An unrefined score that is as large can only seem to err less, by fitting the few close calls.
                options = [each for each in options if each.kind != kind or not refined.terms <= each.terms <= size]
                options.append(_by_fidelity(task, refined))
    return found._replace(options=[_ready_to_write(task, option) for option in options])


def _refined(task: Task, start: Card, chances: np.ndarray | None, size: int) -> Card:
    """The best score that is found within a size, as a fit to the task's own target."""
    loss = start.loss if chances is None else start.loss.with_target(chances)
    # A product that came in early may be standing in for two main effects, and no single move undoes that.
    additive = Search(task, loss, MODEL_PENALTY, products=False).grow(size).card
    rivals = [LocalSearch(task, agreement_loss(loss), each, size).run(TRIAL_ROUNDS) for each in (start, additive)]
    winner = max(rivals, key=lambda each: each.best_merit).run(FINAL_ROUNDS)
    return _calibrated(task, winner.best, start.loss)


class LocalSearch(Search):
    """Iterated local search for a score of at most `size` terms."""

    def __init__(self, task: Task, loss: Loss, start: Card, size: int) -> None:
        super().__init__(task, loss, MODEL_PENALTY)
        self.size, self.ridge = size, START_RIDGE
        self.nearby = Nearby(task.grid, task.rng)
        self.card = self._sharpened(self._fit(start.lines, start.parameters))
        self._trim()
        self.best = self.card
        self.changes = cycle((self._overfill, self._drop_weakest, self._overfill, self._drop_a_column))

    @property
    def best_merit(self) -> float:
        return self._merit(self.best)

    def run(self, rounds: int) -> Self:
        for change in islice(self.changes, rounds):
            self.cautious = False  # A step that overshot in one round says little about the next.
            change()
            self._trim()
            self._move(self.size)
            self._trim()
            settled = with_refined_thresholds(self.grid, self.card)
            self.card = self._fit(settled.lines, settled.parameters)
            if self._merit(self.card) > self.best_merit:
                self.best = self.card
            elif self.card.fit.loss > (1 + TOLERANCE) * self.best.fit.loss:
                self.card = self.best
        return self

    def _overfill(self) -> None:
        self._move(self.size + CHANGED_TERMS)

    def _drop_weakest(self) -> None:
        self._prune(max(self.card.terms - CHANGED_TERMS, 0))
        self._move(self.size)

    def _drop_a_column(self) -> None:
        """Drop every line that reads one column, drawn at random, and fill the score up again."""
        lines, fit = self.card.lines, self.card.fit
        if lines:
            column = self.task.rng.choice([term.column for line in lines for term in line.terms])
            is_kept = np.array([all(term.column != column for term in line.terms) for line in lines])
            self.card = self._fit(tuple(compress(lines, is_kept)), np.append(fit.intercepts, fit.weights[is_kept]))
        self._move(self.size)

    def _move(self, most_terms: int) -> None:
        """Add, drop and swap lines, with the thresholds and knots free to move too."""
        self.extra = self.nearby.lines(self.card.lines)
        self._improve(most_terms, PRICE_SHARE)

    def _trim(self) -> None:
        if self.card.terms > self.size:
            self._prune(self.size)


def _calibrated(task: Task, card: Card, loss: Loss) -> Card:
    """The score as a fit under `loss`, by temperature scaling (Guo et al., 2017), which moves no boundary."""
    if not isinstance(loss, ClassLoss):
        return card

    def loss_at(factor: float) -> float:
        return loss.total(card.fit.outputs * np.float32(factor))

    factor = minimize_scalar(loss_at, bounds=RESCALING, options={"xatol": 0.02}).x
    return replace(card, loss=loss, fit=evaluate(loss, design(task.grid, card.lines), card.parameters * factor))


def _by_fidelity(task: Task, option: Option) -> Option:
    """An option judged mostly by its errors. On real labels those are too noisy to choose by, but not on a model's."""
    if not isinstance(task.target, Softmax):
        return option
    mass, chances = fitted(task.target, option.model)
    totals = mass.sum(axis=1, dtype=float)
    errors = totals.sum() - mass[chances.argmax(axis=0), np.arange(mass.shape[1])].sum(dtype=float)
    errors_of_a_constant = totals.sum() - totals.max() + TINY
    risk = ERRORS_SHARE * errors / errors_of_a_constant + (1 - ERRORS_SHARE) * option.unexplained
    return option._replace(unexplained=risk, risk=risk)


def _ready_to_write(task: Task, option: Option) -> Option:
    """The option, with a score of classes taking its own chances as its target.

    Writing a score rounds it and fits its intercepts again. By log loss on the model's answers, that would move the
    boundaries away from where the fewest rows disagree.
    """
    card = option.model
    if not (isinstance(card, Card) and isinstance(card.loss, ClassLoss)):
        return option
    return option._replace(model=replace(card, loss=card.loss.with_target(card.predicted)))
