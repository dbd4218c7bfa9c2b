"""Logistic regression of one score on ordered classes, by Newton's method.

Each step up the order has its own intercept and all share the weights: the all-threshold loss of Rennie and
Srebro (2005). Two classes are the case of one step. Targets may be soft.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv


@dataclass(frozen=True)
class Fit:
    """`theta` holds the intercepts and then the weights, and `covariance` is the inverse of their Hessian."""

    theta: np.ndarray
    covariance: np.ndarray
    gradient: np.ndarray  # what is left of it, as the fit stops when a step would gain little
    loss: float  # without the ridge
    residual: np.ndarray  # by row, summed over the steps
    curvature: np.ndarray  # by step and row


class Steps(NamedTuple):
    """What a score is fitted to: each row's weight, and the part of it that lies above each step up the classes."""

    weights: np.ndarray
    above: np.ndarray  # by step and row

    @classmethod
    def of(cls, mass: np.ndarray) -> Steps:
        running = np.cumsum(mass[::-1], axis=0)[::-1]
        return cls(running[0], running[1:])

    @property
    def usual(self) -> np.ndarray:
        """The log odds of each step when nothing is known of a row."""
        above = self.above.sum(axis=1, dtype=float) + 0.5
        return np.log(above / (self.weights.sum(dtype=float) + 1 - above))

    def losses(self, logits: np.ndarray) -> np.ndarray:
        """The log loss, by step and row."""
        return self.weights * (np.maximum(logits, 0) + np.log(1 + np.exp(-np.abs(logits)))) - self.above * logits

    def discounted(self) -> Steps:
        """The same with less weight, as a row speaks at every step but its steps are not independent evidence."""
        share = sigmoid(self.usual)
        overlap = np.minimum.outer(share, share) - np.outer(share, share)
        factor = float(overlap.trace() / overlap.sum())
        return Steps(self.weights * factor, self.above * factor)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def class_chances(intercepts: np.ndarray, score: np.ndarray) -> np.ndarray:
    """The chance of each class in the order, by class and row."""
    above = sigmoid(np.sort(intercepts)[::-1, None] + score)
    return -np.diff(above, axis=0, prepend=1, append=0)


def fit_logistic(x: np.ndarray, target: Steps, theta: np.ndarray, ridge: float) -> Fit:
    """The fit that Newton's method reaches from `theta`. `x` is by line and row."""
    weights, above = target
    steps, size = len(above), len(theta)
    penalty = np.full(size, ridge)
    penalty[:steps] = 1e-3
    hessian, identity = np.zeros((size, size)), np.eye(size)

    def measure(theta: np.ndarray) -> tuple[np.ndarray, float, float]:
        single = theta.astype(x.dtype)
        logits = single[:steps, None] + single[steps:] @ x
        loss = float(target.losses(logits).sum(dtype=float))
        return logits, loss, loss + 0.5 * float(penalty * theta @ theta)

    logits, loss, objective = measure(theta)
    for _ in range(30):
        chance = sigmoid(logits)
        expected = weights * chance
        residuals, curvature = above - expected, expected * (1 - chance)
        residual = residuals.sum(axis=0)
        scaled = x * np.sqrt(curvature.sum(axis=0))
        hessian[:steps, :steps] = np.diag(curvature.sum(axis=1))
        hessian[:steps, steps:] = curvature @ x.T
        hessian[steps:, steps:] = scaled @ scaled.T
        # The small share on the diagonal keeps lines that repeat each other solvable in single precision.
        hessian.flat[:: size + 1] += penalty + 1e-5 * hessian.diagonal()
        covariance = dposv(hessian, identity)[1]
        gradient = np.concatenate([residuals.sum(axis=1), x @ residual]) - penalty * theta
        step = covariance @ gradient
        if step @ gradient < 0.2 + 3e-5 * loss:
            break
        for _ in range(12):
            trial = measure(theta + step)
            if trial[2] < objective:
                break
            step /= 2
        else:
            break
        theta = theta + step
        logits, loss, objective = trial
    return Fit(theta, covariance, gradient, loss, residual, curvature)
