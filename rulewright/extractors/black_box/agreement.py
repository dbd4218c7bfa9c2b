"""Losses that come close to counting disagreements.

Log loss grows without limit on a row that the rules get badly wrong, so it spends terms on rows that will be wrong
anyway. The generalised cross entropy `(1 - chance ** q) / q` (Zhang and Sabuncu, 2018) levels off. At q = 0 it is log
loss, and at q = 1 the expected count of errors. Its gradient is that of log loss, with each class's mass on a row
weighted by `chance ** q`.
"""

from __future__ import annotations

import numpy as np

from rulewright.extractors.methods.auto.losses import Derivatives, Loss, Ordinal, Softmax, sigmoid

Q = 0.5  # Nearer to 1 the loss is so flat that the search stalls.
# The weighted log loss curves more than this loss does, and so would understate what each move gains.
CURVATURE_SHARE = 0.6


class OrdinalAgreement(Ordinal):
    """For one score along an order of the classes."""

    def _weighted(self, chance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weighted mass above each step, and that below it."""
        return self._above * chance**Q, (self._all - self._above) * (1 - chance) ** Q

    def by_row(self, outputs: np.ndarray) -> np.ndarray:
        above, below = self._weighted(sigmoid(outputs))
        return (self._all - above - below).sum(axis=0) / Q

    def derivatives(self, outputs: np.ndarray) -> Derivatives:
        chance = sigmoid(outputs)
        above, below = self._weighted(chance)
        expected = (above + below) * chance
        return Derivatives(above - expected, CURVATURE_SHARE * expected * (1 - chance))


class SoftmaxAgreement(Softmax):
    """For a score for each class."""

    def by_row(self, outputs: np.ndarray) -> np.ndarray:
        return (self.weights - (self.mass * self.predict(outputs) ** Q).sum(axis=0)) / Q

    def derivatives(self, outputs: np.ndarray) -> Derivatives:
        chances = self.predict(outputs)
        mass = self.mass * chances**Q
        weights = mass.sum(axis=0)
        curved = CURVATURE_SHARE * weights
        return Derivatives(mass - weights * chances, curved * chances, np.sqrt(curved) * chances)


def agreement_loss(loss: Loss) -> Loss:
    """The loss to refine a score by, given the one that it was found by. An amount's stays as it is."""
    if isinstance(loss, Ordinal):
        return OrdinalAgreement(loss.mass, loss.order)
    return SoftmaxAgreement(loss.mass) if isinstance(loss, Softmax) else loss
