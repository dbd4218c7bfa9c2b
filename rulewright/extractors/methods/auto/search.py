"""Search scores, lists and trees of every size, and choose the one that best trades fit against size."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from rulewright.extractors.methods.auto.distilling import distilled
from rulewright.extractors.methods.auto.grades import FEWEST_ROWS
from rulewright.extractors.methods.auto.losses import (
    TINY,
    AmountLoss,
    ClassLoss,
    Loss,
    Ordinal,
    Poisson,
    Softmax,
    Squared,
)
from rulewright.extractors.methods.auto.reference import MOST_FEATURES, reference
from rulewright.extractors.methods.auto.stepwise import SHARP, VERY_SHARP, Card, Search
from rulewright.extractors.methods.auto.task import Task
from rulewright.extractors.methods.auto.terms import Terms
from rulewright.extractors.methods.auto.trees import Splitter
from rulewright.extractors.trees.tree import Tree, nodes
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import FREE_BANDS

# Selection penalties, in nats for each nat of choice: on noisy labels, and on a model's answers, which have no noise
# to fit but should still be matched by the simpler of two like lines.
CHARGE, SMOOTH_CHARGE = 0.65, 0.02
# Where the size penalty asks fewer nats than this of a term, it is noise that limits a score, and a reference helps.
NOISY_PRICE = 6
MANY_SMOOTH_CHARGE = 0.1
LONG_TABLE = 1200
NOISE_LEFT = 0.03  # A score that leaves less of the loss than this has found a rule, which smoothing would blur.
TREES_WIN = 0.55  # Trees beat a score only on sharp tables, where it leaves less of the loss than this.
TREE_HANDICAP = 4  # Beside a score, whose chances are smooth, a tree's do worse on new rows than its penalty says.
MOST_SCORED_CLASSES = 40  # With more, a score for each would have too few terms, and take long to fit.
ONE_AXIS = 0.45  # Classes may have an order if one axis holds this share of the ways in which they differ.
SKEWED = 0.3  # Effects may multiply if the amounts have this skewness.
NEARLY_LEVEL = 0.01  # Amounts whose spread is under this share of their mean are alike on both scales.
TRIAL_TERMS, TRIAL_ROUNDS = 10, 4  # Scores of this size settle whether effects add or multiply.
CLEAR_NATS = 3  # Rules that gain less than this, once their choices are charged in full, are close to a guess.

Progress = Callable[[str], None]


class Option(NamedTuple):
    """Rules of one size. Their loss on the rows, and their risk on new ones, are shares of the loss of no rules."""

    kind: str
    terms: int
    misfit: float
    risk: float
    model: Tree | Card
    towards: int | None = None  # in a monotone list, the class that every rule points to
    tests: Mapping[m.Condition, Terms] = {}  # for a tree, the terms of each of its conditions


class Found(NamedTuple):
    options: list[Option]
    is_guess: bool
    task: Task  # that which the options were fitted to


def search(task: Task, progress: Progress) -> Found:
    """The options to choose among, and whether none of them is clearly better than a constant."""
    if not len(task.grid):
        return Found([Option("list", 0, 1, 1, Tree(Splitter(task).statistics.sum(axis=1)))], True, task)
    searches = []
    if not task.plain and task.grid.rows >= 2 * FEWEST_ROWS:
        progress("searching scores")
        searches = _score_searches(task)
    for each in searches:
        each.straighten()
    scores = [option for each in searches for option in score_options(task, each.found)]
    trees = _rival_trees(task, searches, scores, progress)
    found = Found(trees + scores, not any(_is_clear(task, option) for option in trees + scores), task)
    if task.plain:
        taught = None if found.is_guess else distilled(task, frontier(trees)[-1].misfit, CHARGE)
        if taught:
            return Found(_plain_options(taught, 1.0, thorough=True), False, taught)

    for each in searches:
        if _needs_reference(task, each) and (found.is_guess or choose(found).model in each.found):
            progress("fitting a reference model")
            smooth = reference(each)
            loss = each.loss.with_target(smooth.predicted)
            cards = (
                Search(
                    task,
                    loss,
                    MANY_SMOOTH_CHARGE if len(loss.start) > 1 else SMOOTH_CHARGE,
                    products=False,
                    extra=smooth.lines,
                )
                .grow(task.budget)
                .finish()
            )
            if any(card.lines for card in cards):
                return Found(score_options(task, cards), found.is_guess and smooth.evidence < CLEAR_NATS, task)
    options = trees + [option for each in searches for option in score_options(task, each.finish())]
    return found._replace(options=options)


def _rival_trees(task: Task, searches: list[Search], scores: list[Option], progress: Progress) -> list[Option]:
    """Lists and trees, unless the scores that were found show that they could not win."""
    misfit = min((option.misfit for option in scores if option.terms), default=0.0)
    # A small budget goes further among many classes as a tree, where a score for each would have nothing in it.
    may_win = misfit < TREES_WIN or not task.noisy or task.budget < 2 * task.target.scores
    if searches and (task.grades or isinstance(task.target, Squared) or not may_win):
        return []
    progress("searching rule lists and trees")
    noisiness = min((each.noisiness for each in searches), default=1.0)
    return _plain_options(task, noisiness, thorough=misfit < SHARP or not task.noisy)


def choose(found: Found) -> Option:
    """The option of most merit. Rules with no test are the last resort, and a guess is kept to the fewest terms."""
    task, options = found.task, [each for each in found.options if each.terms] or found.options
    if found.is_guess:
        return frontier([each for each in options if each.terms == 1] or found.options)[0]
    trees = [each for each in options if isinstance(each.model, Tree)]
    scores = [each for each in options if isinstance(each.model, Card)]

    def merit(option: Option) -> float:
        return task.merit(option.risk, option.terms)

    if not (trees and scores):
        return max(options, key=merit)
    tree, score = max(trees, key=merit), max(scores, key=merit)
    risk = tree.misfit + TREE_HANDICAP * (tree.risk - tree.misfit)
    # Rules with no sums are easier to read, and also win where they are no longer and fit the rows about as well.
    is_as_good = tree.terms <= score.terms and (tree.misfit <= score.misfit + 0.002 or tree.risk <= score.risk + 0.002)
    return tree if is_as_good or task.merit(risk, tree.terms) > merit(score) else score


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
        return target.mass, model.loss.predict(model.fit.outputs)
    mass = np.array([node.counts for node in nodes(model) if not node.tests]).T
    return mass, mass / (mass.sum(axis=0) + TINY)


def _score_searches(task: Task) -> list[Search]:
    """A grown search for each loss that may suit the target."""
    target, charge = task.target, CHARGE if task.noisy else SMOOTH_CHARGE
    losses: list[Loss] = []
    if target.scores > 2 and task.noisy:
        charge *= float(np.clip((LONG_TABLE / task.grid.rows) ** 0.5, 0.7, 1))
    if isinstance(target, Squared):
        return [_on_better_scale(task, target, charge).grow(task.budget)]
    if target.scores == 2:
        losses = [Ordinal(target.mass, (1 - task.high, task.high))]
    elif target.scores <= MOST_SCORED_CLASSES:
        order, share = _first_axis(task.grid.table(target.mass), task.high)
        if task.grades or (share > ONE_AXIS and task.grid.rows >= 2 * FEWEST_ROWS * target.scores):
            losses.append(Ordinal(target.mass, order))
        if not task.grades:
            losses.append(target)
    return [Search(task, loss, charge).grow(task.budget) for loss in losses]


def _on_better_scale(task: Task, target: Squared, charge: float) -> Search:
    """The search, begun, on the plain scale or on the log scale: whichever a few terms predict better on."""
    plain = Search(task, target, charge)
    if target.amounts.min() < 0 or np.average(target.y.astype(float) ** 3, weights=target.weights) < SKEWED:
        return plain
    if target.unit < NEARLY_LEVEL * target.origin:
        return plain
    counts = Poisson.of(target.amounts, target.weights)

    def misfit(trial: Search) -> float:
        """Each scale's own loss would favour it, so both are used."""
        card = trial.grow(min(TRIAL_TERMS, task.budget), rounds=TRIAL_ROUNDS).card
        predicted = card.loss.predict(card.fit.outputs)
        deviance = counts.total(np.log(np.maximum(predicted / counts.unit, 0.05))[None])
        return target.squared_error(predicted) * deviance * (1 + 2 * card.optimism / (card.fit.loss + TINY))

    return min(plain, Search(task, counts, charge), key=misfit)


def _first_axis(table: np.ndarray, high: int) -> tuple[tuple[int, ...], float]:
    """The classes along the first axis of a correspondence analysis, with `high` in the later half, and its share."""
    totals = table.sum(axis=0)
    expected = np.outer(table.sum(axis=1), totals) / table.sum() + TINY
    profiles = (table - expected) / np.sqrt(expected)
    inertias, axes = np.linalg.eigh(profiles.T @ profiles)
    order = np.argsort(axes[:, -1] / np.sqrt(totals + TINY), kind="stable")
    order = order if high in order[len(order) // 2 :] else order[::-1]
    return tuple(order.tolist()), float(inertias[-1] / (inertias.sum() + TINY))


def score_options(task: Task, cards: list[Card]) -> list[Option]:
    """Cards as options, measured by log loss or squared error, whichever loss they were fitted by."""
    options = []
    for card in cards:
        loss, misfit, comparisons = card.loss, card.fit.loss / card.loss.null, 0
        optimism = card.optimism / loss.null
        if isinstance(loss, Poisson) and not loss.noise:
            assert isinstance(task.target, AmountLoss)
            misfit = task.target.squared_error(loss.predict(card.fit.outputs)) / task.target.null
        elif isinstance(loss, ClassLoss) and len(loss.mass) > 2:
            misfit = loss.log_loss(loss.predict(card.fit.outputs)) / task.target.null
            comparisons = max(0, len(loss.mass) - 1 - FREE_BANDS) if card.lines else 0
        kind = "score" if loss.scores == 1 else "scores"
        options.append(Option(kind, card.terms + comparisons, misfit, misfit + optimism, card))
    return [each for each in options if each.terms <= task.budget]


def _plain_options(task: Task, noisiness: float, thorough: bool) -> list[Option]:
    """Rule lists and trees of every size."""
    splitter = Splitter(task, noisiness)
    root = Tree(splitter.statistics.sum(axis=1, dtype=float))
    null = splitter.leaf_cost(root)
    finders: list[tuple[str, int | None, Callable]] = []
    if not splitter.is_amount:
        # A list is monotone if all its rules point to one class. Other lists, and trees, need not be.
        aims: list[int | None] = [] if task.monotone else [None]
        aims += [0, 1] if task.target.scores == 2 and (task.monotone or thorough) else []
        finders += [("list", aim, partial(splitter.best_rule, wanted=aim)) for aim in aims]
    if not task.monotone:
        depths = (1, 3) if thorough and task.target.scores <= MOST_SCORED_CLASSES else (1,)
        finders += [("tree", None, partial(splitter.best_split, depth=min(task.budget, depth))) for depth in depths]
    options = [Option("list", 0, 1, 1, root)]
    for kind, aim, find in finders:
        for terms, risk, tree in splitter.prunings(find, is_list=kind == "list")[1:]:
            misfit = sum(splitter.leaf_cost(node) for node in nodes(tree) if not node.tests)
            if not task.plain and task.noisy and task.target.scores > 2:
                counts = np.array([node.counts for node in nodes(tree) if not node.tests])
                prior = 0.5 * root.counts / root.counts.sum()
                left = np.maximum(counts - 1, 0) + prior
                loo = -(
                    counts * np.log(left / (np.maximum(counts.sum(axis=1, keepdims=True) - 1, 0) + 0.5) + TINY)
                ).sum()
                risk, misfit = risk + loo - misfit, loo
            options.append(
                Option(kind, terms, misfit / null, risk / null, tree, aim if task.monotone else None, splitter.made)
            )
    return [each for each in options if each.terms <= task.budget]


def _needs_reference(task: Task, begun: Search) -> bool:
    card, null = begun.card, begun.loss.null
    price = null * task.price(card.risk / null, card.terms) / begun.dispersion
    if card.loss.scores > 1 and card.loss.scores * len(task.grid.columns) > 0.6 * MOST_FEATURES:
        return False
    is_rule = card.fit.loss < VERY_SHARP * null if isinstance(card.loss, Ordinal) else card.risk < NOISE_LEFT * null
    return task.noisy and price < NOISY_PRICE and not is_rule


def _is_clear(task: Task, option: Option) -> bool:
    """Whether an option beats a constant once its choices are charged in full, as they must be if all is noise."""
    # Ramps and products have more ways to fit noise than their count of choices says, so a score is charged more.
    charge = 0.8 * CHARGE if isinstance(option.model, Card) else 0.8
    nats = task.target.null * (1 - option.misfit - (option.risk - option.misfit) / charge)
    return nats > min(CLEAR_NATS, task.target.null / 10) or not task.noisy
