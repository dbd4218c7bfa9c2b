"""A smooth model of a small table, whose chances are steadier to learn from than the table's few labels.

It is kernel ridge regression on the classes, with an additive part and a radial part. Its leave-one-out answers come
in closed form (Rifkin and Lippert, 2007), and both choose the kernel and calibrate the chances. Rules then learn from
it on real and synthetic rows, as in model compression (Bucilua, Caruana and Niculescu-Mizil, 2006).
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import spotrf, strtri

from rulewright.extractors.methods.auto.grid import is_nominal
from rulewright.extractors.methods.auto.logistic import Steps, fit_logistic, sigmoid
from rulewright.records.column import Column

# The weights of the additive and radial parts, from the smoothest kernel to the most flexible.
KERNELS = ((0.06, 0.02), (0.15, 0.08), (0.35, 0.35), (0.8, 1.5), (1.5, 8.0))
POWERS = (1, 1.25, 1.5)
REACH = 0.6
MAX_CATEGORIES = 30
WAVES = np.array([0.4, 0.2, 0.1, 0.07])


class Lesson(NamedTuple):
    """Chances by class and row: for all the rows asked about, and for each real row by a fit without it."""

    chances: np.ndarray
    held_out: np.ndarray


def teach(columns: Sequence[Column], mass: np.ndarray) -> Lesson:
    """The chances for every row of `columns`, learned from the first rows, which are those that `mass` labels."""
    weights = mass.sum(axis=0)
    rows = len(weights)
    usual = mass.sum(axis=1, keepdims=True) / weights.sum()
    targets = (mass / weights - usual).astype(np.float32)
    x = np.vstack([_features(column, targets) for column in columns])
    x /= np.sqrt((x[:, :rows] ** 2).sum(axis=0).mean()) + 1e-9
    additive, lengths = x[:, :rows].T @ x, (x**2).sum(axis=0)
    radial = np.exp(REACH * (2 * additive - lengths[:rows, None] - lengths))
    # With two classes, one's answers are the other's with the sign changed.
    asked = slice(1 if len(mass) == 2 else 0, None)

    def attempt(linear: float, local: float) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
        kernel = linear * additive[:, :rows] + local * radial[:, :rows] + 1
        kernel.flat[:: rows + 1] += 1 / np.clip(weights, 1e-3, 30)
        root = strtri(spotrf(kernel.T, overwrite_a=True)[0], overwrite_c=True)[0]
        duals = targets[asked] @ root @ root.T
        held_out = targets[asked] - duals / np.einsum("ij,ij->i", root, root)
        start = np.array([0, 4.0])
        fits = [fit_logistic(f[None], Steps(weights, y[None]), start, 0.01) for f, y in zip(held_out, mass[asked])]
        return sum(fit.loss for fit in fits), duals, held_out, np.array([fit.theta for fit in fits])

    at = len(KERNELS) // 2
    tried = {at: attempt(*KERNELS[at])}
    for step in (1, -1):
        while 0 <= at + step < len(KERNELS) and at + step not in tried:
            tried[at + step] = attempt(*KERNELS[at + step])
            at += step * (tried[at + step][0] < tried[at][0])
    _, duals, held_out, scales = tried[at]

    def calibrated(answers: np.ndarray, power: float) -> np.ndarray:
        chances = sigmoid(scales[:, :1] + np.maximum(scales[:, 1:], 0) * answers) + 1e-9
        chances = np.vstack([1 - chances + 2e-9, chances]) if len(mass) == 2 else chances
        return chances**power / (chances**power).sum(axis=0)

    # Each class was calibrated against the rest, which leaves them too even once they are set against each other.
    power = max(POWERS[: len(mass) - 1], key=lambda power: (mass * np.log(calibrated(held_out, power))).sum())

    answers = KERNELS[at][0] * (duals @ additive) + KERNELS[at][1] * (duals @ radial) + duals.sum(axis=1)[:, None]
    return Lesson(calibrated(answers, power), calibrated(held_out, power))


def _features(column: Column, targets: np.ndarray) -> np.ndarray:
    """A column as a few centred features, by feature and row, scaled up a little by how much they tell."""
    rows, gaps = targets.shape[1], np.isnan(column.data)
    seen = np.sort(column.data[:rows][~gaps[:rows]])
    parts = [0.7 * gaps] if gaps.any() else []
    if is_nominal(column):
        counts = np.bincount(seen.astype(int))
        parts += [0.7 * (column.data == code) for code in np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]]
    elif len(seen):
        values, places = np.unique(column.data, return_inverse=True)
        ranks = (np.searchsorted(seen, values) + np.searchsorted(seen, values, "right")) / (2 * len(seen))
        waves = WAVES[:, None] * np.cos(np.pi * np.outer(np.arange(1, len(WAVES) + 1), ranks))
        size = np.abs(seen).max() + 1e-300
        standard = (values / size - (seen / size).mean()) / ((seen / size).std() + 1e-12)
        shapes = np.vstack([0.3 * standard.clip(-3, 3), waves])
        shapes[:, np.isnan(values)] = 0
        parts += list(shapes[:, places])
    x = np.array(parts, np.float32)
    x -= x[:, :rows].mean(axis=1, keepdims=True)
    told = ((x[:, :rows] @ targets.T) ** 2).sum() * rows / ((x[:, :rows] ** 2).sum() * (targets**2).sum() + 1e-9)
    return x * np.float32((1 + told) ** 0.25)
