"""The scores, lists and trees that a search offers, on one scale, and the choice among them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from rulewright.extractors.methods.auto.losses import TINY, AmountLoss, ClassLoss, Poisson, Softmax
from rulewright.extractors.methods.auto.stepwise import Card
from rulewright.extractors.methods.auto.task import Task
from rulewright.extractors.methods.auto.terms import Terms
from rulewright.extractors.trees.tree import Tree, nodes
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import FREE_BANDS

# A tree's chances jump from leaf to leaf, so on new rows it falls further behind a score than its selection penalty
# says. Beside a score, the penalty is multiplied by this.
TREE_HANDICAP = 4
TIE = 0.002  # Options whose losses differ by less than this share fit equally well.


class Option(NamedTuple):
    """Rules of one size. `unexplained` is their loss on the rows, and `risk` is that expected on new rows.

    Both are shares of the loss of having no rules.
    """

    kind: str
    terms: int
    unexplained: float
    risk: float
    model: Tree | Card
    towards: int | None = None  # in a monotone list, the class that every rule points to
    tests: Mapping[m.Condition, Terms] = {}  # for a tree, the terms of each of its conditions


class Found(NamedTuple):
    options: list[Option]
    is_guess: bool  # whether no option is clearly better than a constant
    task: Task  # that which the options were fitted to


def score_options(task: Task, cards: list[Card]) -> list[Option]:
    """Scores as options, measured by log loss or squared error, whichever loss they were fitted by."""
    options = []
    for card in cards:
        loss, terms = card.loss, card.terms
        unexplained = card.fit.loss / loss.null
        if isinstance(loss, Poisson) and not loss.noise:
            assert isinstance(task.target, AmountLoss)
            unexplained = task.target.squared_error(card.predicted) / task.target.null
        elif isinstance(loss, ClassLoss) and len(loss.mass) > 2:
            unexplained = loss.log_loss(card.predicted) / task.target.null
            if card.lines:  # Each class but the last takes a comparison of scores, and only the first few are free.
                terms += max(0, len(loss.mass) - 1 - FREE_BANDS)
        kind = "score" if loss.scores == 1 else "scores"
        if terms <= task.budget:
            options.append(Option(kind, terms, unexplained, unexplained + card.optimism / loss.null, card))
    return options


def choose(found: Found) -> Option:
    """The option of most merit. Rules with no test are the last resort, and a guess is kept to the fewest terms."""
    task = found.task
    options = [each for each in found.options if each.terms] or found.options
    if found.is_guess:
        return frontier([each for each in options if each.terms == 1] or found.options)[0]

    def merit(option: Option) -> float:
        return task.merit(option.risk, option.terms)

    trees = [each for each in options if isinstance(each.model, Tree)]
    scores = [each for each in options if isinstance(each.model, Card)]
    if not (trees and scores):
        return max(options, key=merit)
    tree, score = max(trees, key=merit), max(scores, key=merit)
    # Rules with no sums are easier to read, so they win where they are no longer and fit as well.
    if tree.terms <= score.terms and (tree.unexplained <= score.unexplained + TIE or tree.risk <= score.risk + TIE):
        return tree
    # A score for each class has a light selection penalty, and can fit noise with many lines where a small tree is the
    # true rule. Against a tree of half its size, it must still win with that penalty doubled.
    is_half_the_size = score.kind == "scores" and 2 * tree.terms <= score.terms
    if is_half_the_size and task.noisy and tree.risk <= 2 * score.risk - score.unexplained + TIE:
        return tree
    handicapped = tree.unexplained + TREE_HANDICAP * (tree.risk - tree.unexplained)
    return tree if task.merit(handicapped, tree.terms) > merit(score) else score


def frontier(options: Iterable[Option]) -> list[Option]:
    """The options that beat every smaller one, smallest first."""
    kept: list[Option] = []
    for each in sorted(options, key=lambda each: (each.terms, each.risk)):
        if not kept or each.risk < kept[-1].risk:
            kept.append(each)
    return kept


def fitted(target: Softmax, model: Card | Tree) -> tuple[np.ndarray, np.ndarray]:
    """The mass and the fitted chances, by class and then by row or leaf."""
    if isinstance(model, Card):
        return target.mass, model.predicted
    mass = np.array([node.counts for node in nodes(model) if not node.tests]).T
    return mass, mass / (mass.sum(axis=0) + TINY)
