"""From fitted scores to small whole points, and from points to graded bands."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from rulewright.extractors.methods.auto.grid import Grid, Test, holds, round_cut
from rulewright.extractors.methods.auto.logistic import Steps, fit_logistic
from rulewright.extractors.methods.auto.proposals import Line, Lines
from rulewright.extractors.methods.auto.scorecard import Card
from rulewright.extractors.methods.auto.scores import Scores
from rulewright.extractors.methods.auto.task import Task
from rulewright.extractors.methods.auto.thresholds import best_cut, settle_card
from rulewright.extractors.methods.auto.trees import Split, Tree, best_split, grow, splits
from rulewright.extractors.training.thresholds import between, significant
from rulewright.grammar.model import Attribute
from rulewright.grammar.rulebook import FREE_BANDS
from rulewright.records.column import Column

ROUNDING_NATS, ROUNDING_SHARE = 0.5, 0.002  # what rounding may lose: this much, and this share of the loss
BAND_NATS = 1.0  # what a further band must tell
TOP_POINTS = (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16, 18, 20, 25, 30, 40, 50, 75, 99)

Points = list[tuple[Line, float]]


class Banded(NamedTuple):
    """Scores as they will be printed, a tree over their values, and the chances that their fit gives each row."""

    points: list[Points]
    tree: Tree
    chances: np.ndarray


def whole_points(lines: Lines, card: Card) -> Points:
    """A card's lines with the smallest whole points that lose next to nothing, strongest column first.

    Each weight is rounded in turn and the others make up for it, as in Babai's nearest plane method (1986).
    """
    if len(card.lines) < 2:  # A lone number is left in its own units, so that its bands can be read as they stand.
        return [(line, math.copysign(1, weight)) for line, weight in zip(card.lines, card.weights)]
    units = np.array([1.0 if line.number is None else lines.units[line.number] for line in card.lines])
    steps = len(card.intercepts)
    tested = np.array([line.number is None for line in card.lines])
    largest = np.abs(card.weights[tested]).max() if tested.any() else np.abs(card.weights).max() / 4
    scales = np.array(TOP_POINTS) / (largest + 1e-12)
    weights, covariance = np.outer(scales, card.weights), card.fit.covariance[steps:, steps:]
    points, lost = np.zeros_like(weights), np.zeros(len(scales))
    for index in np.lexsort((np.abs(card.weights), tested)):
        sign = math.copysign(1, card.weights[index])
        wanted = weights[:, index] * sign / units[index]
        if tested[index]:
            points[:, index] = sign * np.maximum(1, wanted.round())
        else:
            digits = [1 if top < 10 else 2 for top in TOP_POINTS]
            points[:, index] = [sign * significant(max(each, 0), count) for each, count in zip(wanted, digits)]
        error = weights[:, index] - points[:, index] * units[index]
        pivot = covariance[index] / covariance[index, index]
        lost += (error / scales) ** 2 / (2 * covariance[index, index])
        weights = weights - np.outer(error, pivot)
        covariance = covariance - np.outer(covariance[index], pivot)
    chosen = points[np.argmax(lost <= max(lost.min(), ROUNDING_NATS + ROUNDING_SHARE * card.fit.loss))]

    def subject(line: Line) -> int | None:
        return line.tests[0].column if line.tests else line.number

    strength: dict[int | None, float] = {}
    for line, effect in zip(card.lines, np.abs(card.weights) * lines.values(card.lines).std(axis=1)):
        strength[subject(line)] = strength.get(subject(line), 0) + effect
    summed: dict[Line, float] = {}  # Settling their thresholds can make two lines one.
    for line, each in zip(card.lines, chosen.tolist()):
        summed[line] = summed.get(line, 0) + each
    kept = [_upright(lines.grid, line, each) for line, each in summed.items() if each]
    return sorted(kept, key=lambda pair: (-strength[subject(pair[0])], len(pair[0].tests), pair[0].tests))


def _upright(grid: Grid, line: Line, points: float) -> tuple[Line, float]:
    """A line of one test, turned round if that spares a `not` or a minus sign. It shifts every row's score alike."""
    if len(line.tests) != 1 or (line.tests[0].slope and grid.gaps[line.tests[0].column]):
        return line, points
    test, opposite = line.tests[0], grid.opposite(line.tests[0])
    negated = ("not in", "present")
    turn = test.kind in negated or (points < 0 and opposite.kind not in negated)
    return (Line((opposite,)), -points) if turn else (line, points)


def score_column(name: str, points: Points, columns: Sequence[Column]) -> Column:
    """A score's value on every row, added up as the engine does."""
    total = np.zeros(len(columns[0].data))
    for line, each in points:
        if line.number is None:
            total += each * holds(columns, line.tests)
        else:
            total += each * np.nan_to_num(columns[line.number].data)
    whole = all(line.number is None for line, _ in points)
    return Column(Attribute(name, "integer" if whole else "number"), total)


def _calibrate(card: Card, score: np.ndarray, mass: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Intercepts and log odds for rounded points, shrunk for what the search took from noise (Copas, 1983)."""
    steps = Steps.of(mass.astype(float))
    usual = steps.usual
    x = (score - np.average(score, weights=steps.weights + 1e-12))[None] / (score.std() + 1e-12)
    fit = fit_logistic(x, steps, np.append(usual, 0), 1e-3)
    gain = float(steps.losses(usual[:, None]).sum()) - fit.loss
    trust = float(np.clip(1 - 0.4 * card.luck / max(gain, 1e-9), 0.3, 1))
    return trust * fit.theta[:-1] + (1 - trust) * usual, trust * max(fit.theta[-1], 0) * x[0]


def band(task: Task, scores: Scores) -> Banded:
    """Round the scores, cut them where the best class changes, and grade them with the tests that are still free."""
    targets = scores.targets(task.mass)
    cards = [settle_card(task.lines, card, mass) for card, mass in zip(scores.cards, targets)]
    points = [whole_points(task.lines, card) for card in cards]
    columns = [score_column("", each, task.grid.columns) for each in points]
    chances = scores.chances([_calibrate(card, score.data, mass) for card, score, mass in zip(cards, columns, targets)])

    # Noisy labels would put the cuts in chance places, so there the fit's own chances stand in for them.
    mass = task.mass if task.mimic or task.sharp else chances * task.weights
    prices = task.costs @ mass
    price = prices[scores.order[0]]
    tree: Tree = None
    for step, label in enumerate(scores.order[1:]):
        index = min(step, len(columns) - 1)
        cut = _boundary(columns[index], price - prices[label], 2e-4 * prices.min(axis=0).sum())
        price = np.where(columns[index].data >= cut, prices[label], price)
        if cut < math.inf:
            tree = Split((Test(index, ">=", (cut,)),), None, tree) if cut > -math.inf else None

    if len(mass) == 2 and task.tilt.min() < 1:
        tree = _top_band(task, columns[0], tree)

    # A score of one condition says no more than the condition, which then stands in its place, once.
    lone = {index: each[0] for index, each in enumerate(points) if len(each) == 1 and each[0][0].tests}
    if tree is None and lone:
        tree = Split((Test(min(lone), ">=", (columns[min(lone)].data.max(),)),), None, None)
    graded = replace(task, grid=Grid(columns), mass=mass)
    if len(graded.grid):
        floor = BAND_NATS + 2e-4 * task.blind
        find = partial(best_split, graded, depth=1, exact=True, barred=list(lone))
        tree = grow(graded.grid, find, FREE_BANDS - len(list(splits(tree))), lambda _: floor, tree)

    # The same goes for a score of one number that is cut only once.
    for index, each in enumerate(points):
        cuts = [split.tests[0] for split in splits(tree) if split.tests[0].column == index]
        if len(each) == len(cuts) == 1 and (number := each[0][0].number) is not None and not task.grid.gaps[number]:
            column, sign, cut = task.grid.columns[number], each[0][1], cuts[0].values[0]
            if sign < 0:
                cut = round_cut(column, column.data[column.data <= -cut].max(), column.data[column.data > -cut].min())
            lone[index] = Line((Test(number, ">=", (cut,)),)), sign

    def placed(tree: Tree) -> Tree:
        if tree is None:
            return None
        (test,), yes, no = tree.tests, placed(tree.yes), placed(tree.no)
        if test.column not in lone:
            return Split((test._replace(column=test.column + len(task.grid.columns)),), yes, no)
        line, each = lone[test.column]
        return Split(line.tests, yes, no) if each > 0 else Split(line.tests, no, yes)

    return Banded([[] if index in lone else each for index, each in enumerate(points)], placed(tree), chances)


def _top_band(task: Task, score: Column, tree: Tree) -> Tree:
    """The tree with a band of the highest scores, about as many rows as a rare class has, if it lacks one so wide."""
    mass = task.mass / task.tilt
    weights, share = mass.sum(axis=0), mass[task.high].sum() / mass.sum()
    low, high = np.quantile(score.data, [1 - 1.5 * share, 1 - 0.7 * share], weights=weights, method="inverted_cdf")
    cut = between(low, high) if low < high else float(high)
    if cut <= score.data.min() or (tree and weights @ holds([score], tree.tests) > 0.5 * share * weights.sum()):
        return tree
    top = Split((Test(0, ">=", (cut,)),), None, None)
    return top if tree is None or cut >= tree.tests[0].values[0] else Split(tree.tests, None, top)


def _boundary(score: Column, saving: np.ndarray, slack: float) -> float:
    """Where a class takes over. Between whole scores that no row lies between, that is half way."""
    whole = score.attribute.type == "integer"
    cut = best_cut(score, saving, 0 if whole else slack)
    if whole and math.isfinite(cut):
        return float(score.data[score.data < cut].max() + score.data[score.data >= cut].min()) // 2 + 1
    return cut
