"""A reference model, whose predictions are steadier to choose lines by than a noisy table's own labels.

It is a Bayesian additive model: a smooth curve for every number and an effect for every category, each shrunk by as
much as the evidence says (MacKay, 1992). Beside those it holds the lines of a first score that stay significant.
Fitting a few lines to such a model's predictions is projection predictive selection (Piironen, Paasiniemi and
Vehtari, 2020). Many weak causes get in that way, with shrunken points.
"""

from __future__ import annotations

from itertools import compress
from typing import NamedTuple

import numpy as np

from rulewright.extractors.methods.auto.fitting import Design, evaluate, newton, quadratic, with_intercepts
from rulewright.extractors.methods.auto.grid import Grid
from rulewright.extractors.methods.auto.lines import Line, design
from rulewright.extractors.methods.auto.losses import TINY, Derivatives, Loss
from rulewright.extractors.methods.auto.stepwise import Search
from rulewright.extractors.methods.auto.terms import is_nominal
from rulewright.records.column import Column

MOST_FEATURES = 400  # Time grows with their square, so a wide table's columns get fewer each.
MOST_CURVES = 240  # columns times scores. Each needs about two features at the least.
MOST_CATEGORIES, CATEGORIES_PER_FEATURE = 60, 4  # A column of categories may go this far past its share of features.
TREND_SIZE = 0.45  # the prior size of each of a number's two trends, beside a category's effect
FURTHEST = 4  # A trend is level beyond this many standard deviations.
WAVE_SIZES = np.array([1, 0.6, 0.35, 0.2])  # the prior size of each cosine in a curve, from two half-periods up
FIRST_VARIANCE = 0.1  # of a weight, before the evidence is heard
POOLING = 4.0  # A column's variance is pulled to that of all columns, as if by this many weights.
ROUNDS, UPDATES = 3, 3  # Newton steps, and updates of the variances at each
LINE_PENALTY = 1.1  # A line of the first score stays if it gains this many nats for each nat of choice.
DROPPED = 1e9  # the ridge that holds a dropped line's weight at 0
NATS_PER_WEIGHT = 1.5  # A weight that the rows decide costs a nat, and half as much again for its variance.


class Reference(NamedTuple):
    outputs: np.ndarray
    lines: list[Line]  # those of the first score that it holds
    evidence: float  # the nats that it should gain on new rows, over knowing nothing


class Curves(NamedTuple):
    """The smooth features of every score. Those of one group share a variance: a column's trend, or its waves."""

    values: Design
    groups: np.ndarray  # by feature
    families: np.ndarray  # by group: 0 for a trend and 1 for waves


def fits_reference(grid: Grid, loss: Loss) -> bool:
    """Whether a reference model is small enough to be fitted quickly."""
    return loss.scores == 1 or loss.scores * len(grid.columns) <= MOST_CURVES


def reference(search: Search) -> Reference:
    """The reference model for a search that has grown its score."""
    grid, card, loss = search.grid, search.card, search.loss
    curves = _curves(grid, loss.scores)
    # The curves have an effect for each category, and for gaps, so they need no such lines.
    is_sharp = np.array([len(line.terms) > 1 or line.terms[0].slope != 0 for line in card.lines], bool)
    lines = list(compress(card.lines, is_sharp))
    sharp = design(grid, lines)
    values = Design(np.vstack([curves.values.x, sharp.x]), np.append(curves.values.scores, sharp.scores))

    # The parameters are the intercepts, the curves' weights and then the lines'.
    of_curves = slice(len(loss.start), len(loss.start) + len(curves.groups))
    of_lines = slice(of_curves.stop, None)
    needed = LINE_PENALTY * np.array([1 + grid.cost(line.terms) for line in lines]) * search.noise_of(lines)
    variances, is_kept = np.full(len(curves.families), FIRST_VARIANCE), np.ones(len(lines), bool)
    outputs = card.fit.outputs
    for _ in range(ROUNDS):
        at = loss.derivatives(outputs)
        dispersion = loss.dispersion(at)
        gradient, hessian = quadratic(loss, values, _from_zero(at, outputs))
        for _ in range(UPDATES):
            ridge = np.append(dispersion / variances[curves.groups], np.where(is_kept, card.ridge[is_sharp], DROPPED))
            precision = with_intercepts(loss, ridge)
            covariance = np.linalg.inv(hessian + np.diag(precision))
            parameters = covariance @ gradient
            determined = 1 - precision * covariance.diagonal()  # how much of each weight the rows decide
            variances = _variances(curves, parameters[of_curves], determined[of_curves])
            is_kept = _significant(parameters[of_lines], dispersion * covariance[of_lines, of_lines], needed, is_kept)
        outputs = evaluate(loss, values, parameters).outputs
    fit = newton(loss, values, parameters, ridge)

    optimism = NATS_PER_WEIGHT * determined[of_curves.start :].sum() + needed[is_kept].sum()
    evidence = float((loss.null - fit.loss) / dispersion - optimism)
    return Reference(fit.outputs, list(compress(lines, is_kept)), evidence)


def _from_zero(at: Derivatives, outputs: np.ndarray) -> Derivatives:
    """The derivatives, where all outputs are 0, of the quadratic that matches the loss at these outputs."""
    change = at.curvature * outputs
    if at.coupling is not None:
        change -= at.coupling * (at.coupling * outputs).sum(axis=0)
    return at._replace(residual=at.residual + change)


def _variances(curves: Curves, weights: np.ndarray, determined: np.ndarray) -> np.ndarray:
    """Each group's variance by MacKay's update, pulled towards that of its family."""
    squares, counts = np.bincount(curves.groups, weights**2), np.bincount(curves.groups, determined)
    usual = (np.bincount(curves.families, squares) + TINY) / (np.bincount(curves.families, counts) + 1e-3)
    return (squares + POOLING * usual[curves.families]) / (counts + POOLING)


def _significant(weights: np.ndarray, covariance: np.ndarray, needed: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Which lines gain the nats that they need, by Wald's test.

    The weakest is dropped and the rest are tested again, since of two like lines neither is needed beside the other.
    """
    is_kept = among.copy()
    while is_kept.any():
        margins = np.where(is_kept, weights**2 / (2 * np.maximum(covariance.diagonal(), 1e-30)) - needed, np.inf)
        weakest = margins.argmin()
        if margins[weakest] > 0:
            break
        is_kept[weakest] = False
        regression = covariance[weakest] / covariance[weakest, weakest]
        weights = weights - regression * weights[weakest]
        covariance = covariance - np.outer(covariance[weakest], regression)
    return is_kept


def _curves(grid: Grid, scores: int) -> Curves:
    room = max(2, MOST_FEATURES // (len(grid.columns) * scores))
    blocks, families = [], []
    for column in grid.columns:
        for family, block in enumerate(_features(column, room)):
            if len(block):
                blocks.append(block)
                families.append(family)
    x = np.vstack(blocks, dtype=np.float32)
    x -= x.mean(axis=1, keepdims=True)
    groups = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
    # Every score has every feature, and a group's variance is the same in all.
    values = Design(np.tile(x, (scores, 1)), np.repeat(np.arange(scores), len(x)))
    return Curves(values, np.tile(groups, scores), np.array(families))


def _features(column: Column, room: int) -> tuple[np.ndarray, np.ndarray]:
    """A column's trend and its waves, each by feature and row. A number has at most `room` features in all."""
    gaps = np.isnan(column.data)
    values, places, counts = np.unique(column.data[~gaps], return_inverse=True, return_counts=True)

    def by_row(by_value: np.ndarray) -> np.ndarray:
        """The features on each row, centred so that a gap has an average value's."""
        centred = by_value - (by_value @ counts / max(counts.sum(), 1))[:, None]
        found = np.zeros((len(by_value), len(gaps)), np.float32)
        found[:, ~gaps] = centred.astype(np.float32)[:, places]
        return found

    waves = np.zeros((0, len(values)))
    if is_nominal(column) or len(values) <= 2:
        common = np.argsort(-counts, kind="stable")[: min(MOST_CATEGORIES, CATEGORIES_PER_FEATURE * room)]
        trend = (common[:, None] == np.arange(len(values))).astype(float)
        if len(values) == 2:  # One feature does for two, with the variance of their difference.
            trend = np.sqrt(2) * trend[:1]
    else:
        # The trend is a mix of the number itself and of its rank, which is less swayed by a long tail.
        ranks = (np.cumsum(counts) - counts / 2) / counts.sum()
        number = _standardised(values / np.abs(values).max(), counts).clip(-FURTHEST, FURTHEST)
        trend = TREND_SIZE * np.array([number, _standardised(ranks, counts)])
        sizes = WAVE_SIZES[: min(len(values) - 1, room) - len(trend), None]
        waves = sizes * np.cos(np.pi * np.outer(np.arange(2, len(sizes) + 2), ranks))
    trends = np.vstack([by_row(trend), gaps]) if gaps.any() else by_row(trend)
    return trends, by_row(waves)


def _standardised(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    centred = values - np.average(values, weights=counts)
    return centred / (np.sqrt(np.average(centred**2, weights=counts)) + 1e-12)
