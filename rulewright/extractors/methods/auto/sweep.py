"""Adding, dropping and swapping lines on a quadratic loss, by the sweep operator (Goodnight, 1979).

Once the Hessian is known, no move needs a pass over the rows.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dger

from rulewright.extractors.methods.auto.fitting import Design
from rulewright.extractors.methods.auto.losses import TINY, Derivatives

LEAST_CURVATURE = 1e-5  # Single precision cannot tell a smaller share of a line's own curvature from none.
MOST_LEVERAGE = 0.9  # A row that decides a weight alone has no residual, which must not be divided by 0.
LEAST_UNFORCED = 1e-4  # With a leverage this near to 1, the other rows foretell nothing of a row.


class Moves(NamedTuple):
    """By the line added and the line dropped, with a last row for adding none and a last column for dropping none."""

    gains: np.ndarray
    gradients: np.ndarray  # of the added line, whose sign its weight will have


class Quadratic:
    """A loss to second order in a pool of lines, of which the `active` ones are at their best weights.

    `swept` is the Hessian, bordered by the gradient at zero, and swept on the intercepts and the active lines. An
    active line's diagonal is then minus its variance, and its border its weight. For any other line they are its
    curvature and its gradient, given the active ones.
    """

    def __init__(self, hessian: np.ndarray, gradient: np.ndarray, intercepts: int, active: int) -> None:
        """The parameters are so many `intercepts`, then so many `active` lines, and then the rest of the pool."""
        self.first_line = intercepts
        self.active = np.arange(len(gradient) - intercepts) < active
        matrix = np.block([[hessian, gradient[:, None]], [gradient, 0]])
        done = intercepts + active
        inverse = np.linalg.inv(matrix[:done, :done])
        solved = inverse @ matrix[:done, done:]
        rest = matrix[done:, done:] - matrix[done:, :done] @ solved
        self.swept = np.block([[-inverse, solved], [solved.T, rest]])
        self._least_curvatures = LEAST_CURVATURE * hessian.diagonal()[intercepts:]

    @property
    def border(self) -> np.ndarray:
        return self.swept[self.first_line : -1, -1]

    @property
    def parameters(self) -> np.ndarray:
        """The best intercepts, and the best weights of the active lines."""
        return np.append(self.swept[: self.first_line, -1], self.border[self.active])

    def toggle(self, line: int) -> None:
        """Add a line, or drop it."""
        at = self.first_line + line
        column, pivot = self.swept[at].copy(), self.swept[at, at]
        # This subtracts an outer product in place. BLAS wants columns first, and the matrix is symmetric.
        self.swept = dger(-1 / pivot, column, column, a=self.swept.T, overwrite_a=True).T
        self.swept[at] = self.swept[:, at] = column / (-pivot if self.active[line] else pivot)
        self.swept[at, at] = -1 / pivot
        self.active[line] = not self.active[line]

    def moves(self, adds: np.ndarray, drops: np.ndarray) -> Moves:
        """What is gained by adding each of these lines while dropping each of those."""
        diagonal = self.swept.diagonal()[self.first_line : -1]
        weights, variances = np.append(self.border[drops], 0), np.append(-diagonal[drops], 1)
        overlap = np.zeros((len(adds) + 1, len(drops) + 1))
        overlap[:-1, :-1] = self.swept[self.first_line + drops].T[self.first_line + adds]
        gradients = np.append(self.border[adds], 0)[:, None] + overlap * (weights / variances)
        own_curvatures = np.maximum(diagonal, self._least_curvatures)[adds]
        curvatures = np.append(own_curvatures, 1)[:, None] + overlap**2 / variances
        return Moves((gradients**2 / curvatures - weights**2 / variances) / 2, gradients)

    def noise(self, values: Design, at: Derivatives, weights: np.ndarray, trends: np.ndarray) -> np.ndarray:
        """The dispersion on the rows that decide each line's weight, under a loss with one output.

        It is the sandwich estimate HC3 (MacKinnon and White, 1985). Without it, lines would go to a few far amounts.
        A line that is not active has its own effect counted as noise. That would hide a slope along a number with a
        long tail, so `trends` are also judged by how well the other rows would foretell each row with that line.
        """
        curvature, swept = at.curvature[0], np.flatnonzero(np.append(True, self.active))
        basis = np.vstack([np.ones_like(curvature), values.x[self.active]])
        # The part of each line that the other active lines do not explain, up to its scale.
        parts = self.swept[:-1, swept].astype(np.float32) @ basis
        leverage = -curvature * (parts[swept] * basis).sum(axis=0)
        parts = parts[1:]
        parts[~self.active] -= values.x[~self.active]
        tried = trends & ~self.active
        when_added = _noise_when_added(parts[tried], leverage, at, weights)
        np.square(parts, out=parts)
        squares = (at.residual[0] / (1 - leverage.clip(0, MOST_LEVERAGE))) ** 2 / (weights + TINY)
        noise = parts @ squares / (parts @ curvature + 1e-30)
        noise[tried] = np.minimum(noise[tried], when_added)
        return noise


def _noise_when_added(parts: np.ndarray, leverage: np.ndarray, at: Derivatives, weights: np.ndarray) -> np.ndarray:
    """HC3 for each of some lines, were it added alone. `parts` is what the active lines do not explain of them."""
    parts = parts.astype(float)
    pulls = parts * at.curvature[0]
    totals = (parts * pulls).sum(axis=1, keepdims=True) + 1e-30
    residuals = at.residual[0] - pulls * (parts @ at.residual[0])[:, None] / totals
    unforced = 1 - leverage - parts * pulls / totals
    noise = (parts**2 * (residuals / np.maximum(unforced, LEAST_UNFORCED)) ** 2 / (weights + TINY)).sum(axis=1)
    return np.where(unforced.min(axis=1) < LEAST_UNFORCED, np.inf, noise / totals[:, 0])
