"""A reference model, whose predictions are steadier to choose lines by than a noisy table's own labels.

It is a Bayesian additive model: a smooth curve for every number and an effect for every category, each shrunk by as
much as the evidence says (MacKay, 1992). Fitting a few lines to such a model's predictions is projection predictive
selection (Piironen, Paasiniemi and Vehtari, 2020). Many weak causes get in that way, with shrunken points.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rulewright.extractors.methods.auto.fitting import Design, evaluate, newton, quadratic, with_intercepts
from rulewright.extractors.methods.auto.lines import Line, design
from rulewright.extractors.methods.auto.losses import Loss
from rulewright.extractors.methods.auto.stepwise import Search
from rulewright.extractors.methods.auto.terms import is_nominal
from rulewright.records.column import Column

MOST_FEATURES = 400  # Time grows with their square, so a wide table's columns get fewer each.
MOST_CATEGORIES = 60
WAVES = np.array([1, 0.6, 0.35, 0.2])  # the prior size of each cosine in a curve, from two half-periods up
FIRST_VARIANCE = 0.1  # of a weight, before the evidence is heard
POOLING = 4.0  # A column's variance is pulled to that of all columns, as if by this many weights.
ROUNDS, UPDATES = 3, 3  # Newton steps, and updates of the variances at each
SURE = 1.1  # A step or a product joins the model if it gains this many nats for each nat of choice, beside the curves.
MIX = 0.5
TREND, CURVE = 0, 1  # the two families of features, each with a variance of its own


class Reference(NamedTuple):
    predicted: np.ndarray
    lines: list[Line]  # the steps and products that it holds
    evidence: float  # the nats that it should gain on new rows, over knowing nothing


def reference(search: Search) -> Reference:
    """The reference model for a search. It holds those of the search's lines that no smooth curve can stand for."""
    grid, card, loss = search.grid, search.card, search.loss
    room = max(2, MOST_FEATURES // (len(grid.columns) * loss.scores))
    blocks = [
        (family, block) for column in grid.columns for family, block in enumerate(_features(column, room)) if len(block)
    ]
    families = np.array([family for family, _ in blocks])
    groups = np.repeat(np.arange(len(blocks)), [len(block) for _, block in blocks])
    smooth = np.vstack([block for _, block in blocks], dtype=np.float32)
    smooth -= smooth.mean(axis=1, keepdims=True)
    # Every score has every feature. A column's variance is the same in all.
    scores, groups = np.repeat(np.arange(loss.scores), len(smooth)), np.tile(groups, loss.scores)
    sharp = [
        at for at, line in enumerate(card.lines) if len(line.terms) > 1 or line.terms[0].is_threshold or line.has_ramp
    ]
    lines = [card.lines[at] for at in sharp]
    own = design(grid, lines)
    values = Design(np.vstack([*[smooth] * loss.scores, own.x]), np.append(scores, own.scores))

    first, last = len(loss.start), len(loss.start) + len(groups)  # the parameters that are weights of smooth features
    variances, line_ridge = np.full(len(blocks), FIRST_VARIANCE), card.ridge[sharp]
    needed = SURE * np.array([1 + grid.cost(line.terms) for line in lines]) * search.noise_of(lines)
    kept = np.ones(len(lines), bool)
    outputs = card.fit.outputs
    for _ in range(ROUNDS):
        at = loss.derivatives(outputs)
        dispersion = loss.dispersion(at)
        gradient, hessian = _working_quadratic(loss, values, outputs)
        for _ in range(UPDATES):
            ridge = np.append(dispersion / variances[groups], np.where(kept, line_ridge, 1e9))
            precision = with_intercepts(loss, ridge)
            covariance = np.linalg.inv(hessian + np.diag(precision))
            parameters = covariance @ gradient
            determined = 1 - precision * covariance.diagonal()  # how much of each weight the rows decide
            squares = np.bincount(groups, parameters[first:last] ** 2)
            variances = _pooled(squares, np.bincount(groups, determined[first:last]), families)
            w, c = parameters[last:].copy(), covariance[last:, last:].copy()
            while kept.any():
                margin = np.where(kept, w**2 / (2 * dispersion * np.maximum(c.diagonal(), 1e-12)) - needed, np.inf)
                j = margin.argmin()
                if margin[j] > 0:
                    break
                kept[j] = False
                w -= c[j] * w[j] / c[j, j]
                c -= np.outer(c[j], c[j] / c[j, j])
        outputs = evaluate(loss, values, parameters).outputs
    fit = newton(loss, values, parameters, ridge)
    # Each weight that the rows decide costs a nat, and about half as much again for the choice of its variance.
    evidence = (loss.null - fit.loss) / dispersion - 1.5 * determined[first:].sum() - needed[kept].sum()
    mix = MIX * (len(loss.start) > 1)
    return Reference(
        loss.predict((1 - mix) * fit.outputs + mix * card.fit.outputs),
        list(card.lines) if mix else [line for line, keep in zip(lines, kept) if keep],
        float(evidence),
    )


def _working_quadratic(loss: Loss, values: Design, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The gradient at zero and the Hessian of the quadratic that matches the loss at these outputs."""
    at = loss.derivatives(outputs)
    pull = at.curvature * outputs
    if at.coupling is not None:
        pull -= at.coupling * (at.coupling * outputs).sum(axis=0)
    return quadratic(loss, values, at._replace(residual=at.residual + pull))


def _pooled(squares: np.ndarray, determined: np.ndarray, families: np.ndarray) -> np.ndarray:
    """Each group's variance by MacKay's update, pulled towards that of its family."""
    usual = (np.bincount(families, squares) + 1e-9) / (np.bincount(families, determined) + 1e-3)
    return (squares + POOLING * usual[families]) / (determined + POOLING)


def _features(column: Column, room: int) -> Sequence[np.ndarray]:
    """A column's trend and its curve, each by feature and row. The curve has about `room` features at most."""
    gaps = np.isnan(column.data)
    values, places, counts = np.unique(column.data[~gaps], return_inverse=True, return_counts=True)
    curve = np.zeros((0, len(values)))
    if is_nominal(column) or len(values) <= 2:
        common = np.argsort(-counts, kind="stable")[: min(MOST_CATEGORIES, 4 * room)]
        trend = (common[:, None] == np.arange(len(values))).astype(float)
        if len(values) == 2:  # One feature does for two, with the variance of their difference.
            trend = np.sqrt(2) * trend[:1]
    else:
        ranks = (np.cumsum(counts) - counts / 2) / counts.sum()
        # The trend is a mix of the number itself and of its rank, which is less swayed by a long tail.
        size = values / np.abs(values).max()
        trend = 0.45 * np.array([_standard(size, counts).clip(-4, 4), _standard(ranks, counts)])
        waves = WAVES[: min(len(values) - 3, room - 2), None]
        curve = waves * np.cos(np.pi * np.outer(np.arange(2, len(waves) + 2), ranks))
    found = []
    for shapes in (trend, curve):
        by_row = np.zeros((len(shapes), len(gaps)), np.float32)
        centred = shapes - (shapes @ counts / max(counts.sum(), 1))[:, None]
        by_row[:, ~gaps] = centred.astype(np.float32)[:, places]
        found.append(by_row)
    return [np.vstack([found[TREND], gaps]) if gaps.any() else found[TREND], found[CURVE]]


def _standard(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    centred = values - np.average(values, weights=counts)
    return centred / (np.sqrt(np.average(centred**2, weights=counts)) + 1e-12)
