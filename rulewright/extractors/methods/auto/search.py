"""The plan of the search: which scores, lists and trees are tried for a task, and in what order.

Scores come first, since they are quick and suit most tables. How much they leave unexplained then says whether lists
and trees could win, and whether a reference model would help.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from rulewright.extractors.methods.auto.distilling import distilled
from rulewright.extractors.methods.auto.grades import FEWEST_ROWS
from rulewright.extractors.methods.auto.losses import TINY, Loss, Ordinal, Poisson, Softmax, Squared
from rulewright.extractors.methods.auto.neighbours import joint_columns
from rulewright.extractors.methods.auto.options import Found, Option, choose, frontier, score_options
from rulewright.extractors.methods.auto.plain import blind_tree_options, plain_options
from rulewright.extractors.methods.auto.reference import fits_reference, reference
from rulewright.extractors.methods.auto.stages import staged_loss
from rulewright.extractors.methods.auto.stepwise import SHARP, VERY_SHARP, Card, Search
from rulewright.extractors.methods.auto.task import Task
from rulewright.extractors.methods.auto.trees import Splitter
from rulewright.extractors.trees.tree import Tree

# Selection penalties, in nats for each nat of choice.
LABEL_PENALTY = 0.65  # on noisy labels
MODEL_PENALTY = 0.02  # on a model's answers, which have no noise, but are still best matched by the simpler line
MANY_CLASS_MODEL_PENALTY = 0.1  # There the reference is partly searched scores, with some of their noise.
# Among many classes, a table longer than this has so many small real effects that the penalty falls, down to a share.
LONG_TABLE, LEAST_PENALTY_SHARE = 1200, 0.7

NOISY_PRICE = 6  # Where a term's price is under this many nats, it is noise and not size that limits a score.
# Under these shares of the loss, an amount's noise and the overfitting of many scores are not worth a reference model.
LITTLE_NOISE, LITTLE_OVERFITTING = 0.025, 0.012
FEWEST_FOR_REFERENCE = 40  # With fewer rows it cannot tell weak causes from noise, and lets both in.
SECOND_ROUNDS = 12  # of the second search that a reference for many classes is averaged with
SEARCHES_SHARE = 0.6  # of that average
TREES_MAY_WIN = 0.55  # Trees beat a score only on tables where it leaves less of the loss than this.
CLEARLY_BETTER = 0.05  # as a share of the loss
MOST_SCORED_CLASSES = 40  # With more, a score for each would have too few terms, and take long to fit.
ONE_AXIS = 0.45  # Classes may have an order if one axis holds this share of the ways in which they differ.

FEWEST_AMOUNTS = 8  # With fewer rows, a slope is hardly told from chance.
SKEWED = 0.3  # Effects may multiply if the amounts have this skewness.
NEARLY_LEVEL = 0.01  # Amounts whose spread is under this share of their mean are alike on both scales.
TRIAL_TERMS, TRIAL_ROUNDS = 10, 4  # Scores of this size settle whether effects add or multiply.
LEAST_PREDICTION = 0.05  # as a share of the mean, so that a sum's prediction has a logarithm

CLEAR_NATS = 3  # Rules that gain less than this, after the full selection penalty, are close to a guess.
USUAL_PENALTY_SHARE = 0.8  # of the full selection penalty, that a tree's risk holds

Progress = Callable[[str], None]


def search(task: Task, progress: Progress) -> Found:
    """The options to choose among, and whether none of them is clearly better than a constant."""
    if not len(task.grid):
        return Found([Option("list", 0, 1, 1, Tree(Splitter(task).statistics.sum(axis=1)))], True, task)
    searches = []
    fewest_rows = FEWEST_AMOUNTS if isinstance(task.target, Squared) else 2 * FEWEST_ROWS  # Classes need two grades.
    if not task.plain and task.grid.rows >= fewest_rows:
        progress("searching scores")
        searches = [each.grow(task.budget).straighten() for each in _score_searches(task)]
        searches += _staged_searches(task, searches)
    scores = [option for each in searches for option in score_options(task, each.found)]
    trees = _rival_trees(task, searches, scores, progress)
    trees += _joint_trees(task, searches, trees + scores)
    found = Found(trees + scores, not any(_is_clear(task, option) for option in trees + scores), task)

    if task.plain and not found.is_guess:
        taught = distilled(task, frontier(trees)[-1].unexplained, LABEL_PENALTY)
        if taught:
            return Found(plain_options(taught, thorough=True), False, taught)
    for each in searches:
        if _needs_reference(task, each) and (found.is_guess or choose(found).model in each.found):
            progress("fitting a reference model")
            projected = _from_reference(each, found)
            if any(option.terms for option in projected.options):
                return projected
    finished = [option for each in searches for option in score_options(task, each.finish())]
    return found._replace(options=trees + finished)


def _score_searches(task: Task) -> list[Search]:
    """A search for each loss that may suit the target."""
    target, rows = task.target, task.grid.rows
    penalty = LABEL_PENALTY if task.noisy else MODEL_PENALTY
    if isinstance(target, Squared):
        return [_on_better_scale(task, target, penalty)]
    if target.scores == 2:
        return [Search(task, Ordinal(target.mass, (1 - task.high, task.high)), penalty)]
    if target.scores > MOST_SCORED_CLASSES:
        return []
    if task.noisy:
        penalty *= float(np.clip(np.sqrt(LONG_TABLE / rows), LEAST_PENALTY_SHARE, 1))
    order, share = _first_axis(task.grid.table(target.mass), task.high)
    losses: list[Loss] = []
    if task.grades or (share > ONE_AXIS and rows >= 2 * FEWEST_ROWS * target.scores):
        losses.append(Ordinal(target.mass, order))
    if not task.grades:
        losses.append(target)
    return [Search(task, loss, penalty) for loss in losses]


def _staged_searches(task: Task, searches: list[Search]) -> list[Search]:
    """A grown search for a score at each stage, if the classes seem to be decided in stages."""
    # Stages cannot give the class of least expected cost.
    loss = staged_loss(searches[-1]) if searches and task.noisy and not task.has_costs else None
    return [Search(task, loss, LABEL_PENALTY).grow(task.budget).straighten()] if loss else []


def _on_better_scale(task: Task, target: Squared, penalty: float) -> Search:
    """The search on the plain scale or on the log scale: whichever a few terms predict better on."""
    plain = Search(task, target, penalty)
    skewness = np.average(target.y.astype(float) ** 3, weights=target.weights)
    if target.amounts.min() < 0 or skewness < SKEWED or target.unit < NEARLY_LEVEL * target.origin:
        return plain
    poisson = Poisson.of(target.amounts, target.weights)

    def error(trial: Search) -> float:
        """Each scale's own loss would favour it, so this is the product of both, each with the score's optimism."""
        card = trial.grow(min(TRIAL_TERMS, task.budget), rounds=TRIAL_ROUNDS).card
        deviance = poisson.total(np.log(np.maximum(card.predicted / poisson.unit, LEAST_PREDICTION))[None])
        return target.squared_error(card.predicted) * deviance * (1 + 2 * card.optimism / (card.fit.loss + TINY))

    return min(plain, Search(task, poisson, penalty), key=error)


def _first_axis(table: np.ndarray, high: int) -> tuple[tuple[int, ...], float]:
    """The classes along the first axis of a correspondence analysis, with `high` in the later half, and its share."""
    totals = table.sum(axis=0)
    expected = np.outer(table.sum(axis=1), totals) / table.sum() + TINY
    profiles = (table - expected) / np.sqrt(expected)
    inertias, axes = np.linalg.eigh(profiles.T @ profiles)
    order = np.argsort(axes[:, -1] / np.sqrt(totals + TINY), kind="stable")
    if high not in order[len(order) // 2 :]:
        order = order[::-1]
    return tuple(order.tolist()), float(inertias[-1] / (inertias.sum() + TINY))


def _rival_trees(task: Task, searches: list[Search], scores: list[Option], progress: Progress) -> list[Option]:
    """Lists and trees, unless the scores that were found show that they could not win."""
    unexplained = min((option.unexplained for option in scores if option.terms), default=0.0)
    # A small budget goes further among many classes as a tree, where a score for each would have nothing in it.
    may_win = unexplained < TREES_MAY_WIN or not task.noisy or task.budget < 2 * task.target.scores
    if searches and (task.grades or isinstance(task.target, Squared) or not may_win):
        return []
    progress("searching rule lists and trees")
    penalty_scale = min((each.penalty_scale for each in searches), default=1.0)
    to_beat = min((option.risk for option in scores if task.noisy), default=np.inf)
    return plain_options(task, unexplained < SHARP or not task.noisy, penalty_scale, to_beat)


def _joint_trees(task: Task, searches: list[Search], others: list[Option]) -> list[Option]:
    """Trees on the columns that tell the class only together, if they clearly beat the other options."""
    target = task.target
    to_beat = min((each.risk for each in others), default=1.0) - CLEARLY_BETTER
    if not isinstance(target, Softmax) or task.grades or task.monotone or not task.noisy or to_beat < CLEARLY_BETTER:
        return []
    if searches:
        chances = searches[-1].card.predicted
    else:
        chances = target.predict(np.broadcast_to(target.start[:, None], target.mass.shape))
    columns = joint_columns(task.grid, target, chances)
    options = blind_tree_options(task, columns) if columns else []
    return options if any(each.risk < to_beat for each in options) else []


def _needs_reference(task: Task, begun: Search) -> bool:
    """Whether noise limits a score. Where it has found a sharp rule instead, a smooth model would blur that."""
    card, null = begun.card, begun.loss.null
    if isinstance(task.target, Squared):
        is_rule = card.risk < LITTLE_NOISE * null
    else:
        # A score for each class can part a small table's classes by overfitting, which its optimism gives away.
        is_overfitted = card.loss.scores > 1 and card.optimism > LITTLE_OVERFITTING * null
        is_rule = card.fit.loss < VERY_SHARP * null and not is_overfitted
    price = null * task.price(card.risk / null, card.terms) / begun.dispersion
    is_long_enough = task.grid.rows >= FEWEST_FOR_REFERENCE
    return (
        task.noisy and price < NOISY_PRICE and not is_rule and is_long_enough and fits_reference(task.grid, card.loss)
    )


def _from_reference(begun: Search, found: Found) -> Found:
    """Scores that are searched afresh on the predictions of a reference model."""
    task, loss, model = begun.task, begun.loss, reference(begun)
    outputs, lines, penalty = model.outputs, model.lines, MODEL_PENALTY
    if task.target.scores > 2:
        # Among many classes the curves have many weights to fit, and blur real steps. A search errs the other way,
        # and each differently, as it draws its own proposals. So the model is averaged with two searches.
        cards = begun.card, Search(task, loss, begun.penalty).grow(task.budget, SECOND_ROUNDS).card
        searched = np.mean([card.fit.outputs for card in cards], axis=0)
        outputs = (1 - SEARCHES_SHARE) * outputs + SEARCHES_SHARE * searched
        lines, penalty = [line for card in cards for line in card.lines], MANY_CLASS_MODEL_PENALTY
    again = Search(task, loss.with_target(loss.predict(outputs)), penalty, products=False, extra=lines)
    options = score_options(task, again.grow(task.budget).finish())
    return Found(options, found.is_guess and model.evidence < CLEAR_NATS, task)


def _is_clear(task: Task, option: Option) -> bool:
    """Whether an option beats a constant after the full selection penalty, which is needed if all is noise."""
    # Ramps and products have more ways to fit noise than their count of choices says, so a score pays more.
    share_paid = USUAL_PENALTY_SHARE * (LABEL_PENALTY if isinstance(option.model, Card) else 1)
    full_penalty = (option.risk - option.unexplained) / share_paid
    nats = task.target.null * (1 - option.unexplained - full_penalty)
    return nats > min(CLEAR_NATS, task.target.null / 10) or not task.noisy
