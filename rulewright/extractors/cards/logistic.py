"""Logistic regression with a ridge penalty, by Newton's method."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from rulewright.extractors.cards.points import Scale

STEP_RIDGE = 5.0  # Before the data, the step from one bin to the next has a standard deviation of 0.45 in log odds.
LOOSENINGS = 4  # Where the classes can be parted exactly, there would be no end to them.
LEAST_EXCESS = 1.1  # To weaken the ridge by less than this is not worth another fit.
MOST_STEPS = 50
CONVERGED = 1e-6  # the loss, in nats, that a further step could save
JITTER = 1e-8  # keeps the Hessian invertible where columns repeat each other and have no penalty


class Fit(NamedTuple):
    coefficients: np.ndarray
    log_odds: np.ndarray
    hessian: np.ndarray  # of the penalised loss, before the last step


def fit_logistic(
    features: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    ridge: np.ndarray,
    start: np.ndarray | None = None,
    offset: np.ndarray | float = 0.0,
    tolerance: float = CONVERGED,
) -> Fit:
    """The coefficients of `features`, which has a row for each feature, that best give the chance that `y` is 1.

    `ridge` is each coefficient's prior precision, and `offset` is added to the log odds.
    """

    def loss_at(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = coefficients @ features + offset
        softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
        return float(weights @ (softplus - y * log_odds) + ridge @ coefficients**2 / 2), log_odds

    coefficients = np.zeros(len(features)) if start is None else start
    loss, log_odds = loss_at(coefficients)
    for _ in range(MOST_STEPS):
        chances = expit(log_odds)
        gradient = features @ (weights * (chances - y)) + ridge * coefficients
        scaled = features * np.sqrt(weights * chances * (1 - chances))
        hessian = scaled @ scaled.T + np.diag(ridge + JITTER)
        step = np.linalg.solve(hessian, gradient)
        promised = gradient @ step / 2
        # Far from the optimum a full step can overshoot.
        new_loss, log_odds = loss_at(coefficients - step)
        while new_loss > loss + CONVERGED:
            step /= 2
            new_loss, log_odds = loss_at(coefficients - step)
        coefficients, loss = coefficients - step, new_loss
        if promised < tolerance:
            break
    return Fit(coefficients, log_odds, hessian)


def fit_loosening(
    features: np.ndarray, y: np.ndarray, weights: np.ndarray, ridge: np.ndarray, start: np.ndarray | None = None
) -> Fit:
    """As `fit_logistic`, with the ridge weakened for as long as the effects are larger than it expects."""
    fit = fit_logistic(features, y, weights, ridge, start)
    for _ in range(LOOSENINGS):
        weaker = loosened(ridge, fit.coefficients)
        if weaker is None:
            break
        ridge = weaker
        fit = fit_logistic(features, y, weights, ridge, fit.coefficients)
    return fit


def base_points(points: np.ndarray, y: np.ndarray, weights: np.ndarray, scale: Scale) -> float:
    """The points to add to each row's for the best chances. Fitted last, they make up for rounding the others."""
    offset = (points - points.mean()) / scale.factor
    (level,) = fit_logistic(np.ones((1, len(y))), y, weights, np.zeros(1), offset=offset).coefficients
    return float(scale.score(level) - points.mean())


def loosened(ridge: np.ndarray, coefficients: np.ndarray) -> np.ndarray | None:
    """The ridge that would expect coefficients of this size, as in empirical Bayes, or None if this one does."""
    excess = float(ridge @ coefficients**2) / max(1, int(np.count_nonzero(ridge)))
    return ridge / excess if excess > LEAST_EXCESS else None
