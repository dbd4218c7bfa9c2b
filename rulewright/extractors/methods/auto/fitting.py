"""Fit the weights of given lines under any loss, by Newton's method with a ridge.

The parameters are the intercepts, and then a weight for each line.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from rulewright.extractors.methods.auto.losses import Derivatives, Loss

INTERCEPT_RIDGE = 1e-3  # Only enough to keep an intercept finite when a class has no rows.
JITTER = 1e-5  # This share of the diagonal keeps lines that repeat each other solvable in single precision.
MOST_STEPS, MOST_HALVINGS = 30, 12
CONVERGED = 1e-3  # A step that promises less than this share of the loss is the last: the next would gain its square.


class Design(NamedTuple):
    """The values of lines, by line and row, and the score that each line adds to."""

    x: np.ndarray
    scores: np.ndarray


class Fit(NamedTuple):
    intercepts: np.ndarray
    weights: np.ndarray
    outputs: np.ndarray
    loss: float  # without the ridge


def evaluate(loss: Loss, design: Design, parameters: np.ndarray) -> Fit:
    """The outputs and the loss at these parameters."""
    intercepts, weights = np.split(parameters, [len(parameters) - len(design.x)])
    by_score = (design.scores == np.arange(loss.scores)[:, None]) * weights
    outputs = intercepts.astype(np.float32)[:, None] + by_score.astype(np.float32) @ design.x
    return Fit(intercepts, weights, outputs, loss.total(outputs))


def by_score(loss: Loss, by_output: np.ndarray) -> np.ndarray:
    """A derivative in each score, from those in the outputs that share it."""
    return by_output if len(by_output) == loss.scores else by_output.sum(axis=0, keepdims=True)


def quadratic(loss: Loss, design: Design, at: Derivatives) -> tuple[np.ndarray, np.ndarray]:
    """The downhill gradient and the Hessian of the loss in the parameters, without the ridge."""
    x, scores = design
    first = len(at.residual)  # the position of the first weight
    hessian = np.zeros((first + len(x), first + len(x)))
    gradient = np.append(at.residual.sum(axis=1, dtype=float), np.zeros(len(x)))
    hessian[:first, :first] = np.diag(at.curvature.sum(axis=1))
    residual, roots = by_score(loss, at.residual), np.sqrt(by_score(loss, at.curvature))
    if loss.scores == 1:
        scaled = x * roots
        gradient[first:] = x @ residual[0]
        hessian[:first, first:] = at.curvature @ x.T
        hessian[first:, first:] = scaled @ scaled.T
    else:
        for score in np.unique(scores):
            own = np.flatnonzero(scores == score)
            values = x[own]
            scaled = values * roots[score]
            gradient[first + own] = values @ residual[score]
            hessian[score, first + own] = scaled @ roots[score]
            hessian[first + own[:, None], first + own] = scaled @ scaled.T
    hessian[first:, :first] = hessian[:first, first:].T
    hessian.flat[:: len(hessian) + 1] *= 1 + JITTER
    if at.coupling is not None:
        coupled = at.coupling[np.append(np.arange(first), scores)]
        coupled[first:] *= x
        hessian -= coupled @ coupled.T
    return gradient, hessian


def with_intercepts(loss: Loss, ridge: np.ndarray) -> np.ndarray:
    """The ridge on every parameter, from that on each weight."""
    return np.append(np.full(len(loss.start), INTERCEPT_RIDGE), ridge)


def newton(loss: Loss, design: Design, start: np.ndarray, ridge: np.ndarray) -> Fit:
    """The fit that is reached from the parameters `start`. `ridge` is the precision of each weight's prior."""
    precision = with_intercepts(loss, ridge)
    parameters, fit = start, evaluate(loss, design, start)
    # A start that was foreseen on a quadratic can overshoot to where the loss is flat, and no step finds the way back.
    if not fit.loss <= loss.null:
        parameters = np.append(loss.start, np.zeros(len(design.x)))
        fit = evaluate(loss, design, parameters)
    for _ in range(MOST_STEPS):
        gradient, hessian = quadratic(loss, design, loss.derivatives(fit.outputs))
        gradient -= precision * parameters
        step = np.linalg.solve(hessian + np.diag(precision), gradient)
        objective, promised = fit.loss + precision @ parameters**2 / 2, step @ gradient / 2
        for _ in range(MOST_HALVINGS):
            trial = evaluate(loss, design, parameters + step)
            if trial.loss + precision @ (parameters + step) ** 2 / 2 <= objective:
                break
            if promised < CONVERGED**2 * objective:  # Only rounding is left.
                return fit
            step /= 2
        else:
            return fit
        parameters, fit = parameters + step, trial
        if promised < CONVERGED * objective:
            break
    return fit


def fit_intercepts(loss: Loss, scores: np.ndarray) -> np.ndarray:
    """The best intercepts for scores that are fixed, and given by score and row."""
    middles = np.average(scores, axis=1, weights=loss.weights)
    centred = scores - middles[:, None]

    def measure(intercepts: np.ndarray) -> tuple[float, np.ndarray]:
        outputs = intercepts[:, None] + centred
        return loss.total(outputs), -loss.derivatives(outputs).residual.sum(axis=1)

    # Sharp scores leave no curvature far from the best intercepts, so Newton's method would not find them.
    return minimize(measure, loss.start, jac=True, method="L-BFGS-B", options={"gtol": 0.01}).x - middles
