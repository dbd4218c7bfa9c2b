"""What rules are fitted to. The search knows its target only through a `Loss`, so classes and amounts share it.

Each is the loss of a generalised linear model. It has one or more *outputs*, and each output is an intercept plus a
score. Arrays are by output or by class, and then by row.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

TINY = 1e-9


class Derivatives(NamedTuple):
    """A loss's slope and curvature in each output.

    A row's Hessian is the diagonal `curvature`, less the outer product of `coupling` where outputs compete.
    """

    residual: np.ndarray
    curvature: np.ndarray
    coupling: np.ndarray | None = None


class Loss(ABC):
    """A target and its rows' weights. Values are in nats, once divided by the `dispersion`."""

    weights: np.ndarray
    noise = 0.0  # Where a model's predictions stand in for the target, the part of the loss that they left out.
    scores = 1  # With several, each output has its own. With one, all outputs share it.

    @property
    @abstractmethod
    def start(self) -> np.ndarray:
        """The best intercepts when nothing is known of a row."""

    @abstractmethod
    def by_row(self, outputs: np.ndarray) -> np.ndarray:
        """Each row's loss."""

    @abstractmethod
    def derivatives(self, outputs: np.ndarray) -> Derivatives: ...

    @abstractmethod
    def predict(self, outputs: np.ndarray) -> np.ndarray:
        """The chance of each class, or the expected amount."""

    @abstractmethod
    def with_target(self, predicted: np.ndarray) -> Loss:
        """The same loss on the same rows, with a model's predictions in place of the target."""

    def total(self, outputs: np.ndarray) -> float:
        return self.noise + float(self.by_row(outputs).sum(dtype=float))

    def dispersion(self, derivatives: Derivatives) -> float:
        """The variance of the noise, as a multiple of what the loss assumes."""
        return 1.0

    @cached_property
    def null(self) -> float:
        """The loss of knowing nothing about a row."""
        return self.total(np.repeat(self.start[:, None], len(self.weights), axis=1))


class ClassLoss(Loss):
    """`mass` is each row's weight shared among the classes, so labels may be soft."""

    def __init__(self, mass: np.ndarray) -> None:
        self.mass = mass.astype(np.float32)
        self.weights = self.mass.sum(axis=0)

    def log_loss(self, chances: np.ndarray) -> float:
        return -float((self.mass * np.log(np.maximum(chances, TINY))).sum(dtype=float))


class Ordinal(ClassLoss):
    """One score along an `order` of the classes, with an intercept for each step up it.

    This is the all-threshold loss of Rennie and Srebro (2005). With two classes it is logistic regression.
    """

    def __init__(self, mass: np.ndarray, order: tuple[int, ...]) -> None:
        super().__init__(mass)
        self.order = order
        above = np.cumsum(self.mass[list(order[:0:-1])], axis=0)[::-1]
        self._shares = (above.sum(axis=1, dtype=float) + 0.5) / (self.weights.sum(dtype=float) + 1)
        # A row speaks at every step, but its steps are not independent evidence, so each is given less weight.
        covariance = np.minimum.outer(self._shares, self._shares) - np.outer(self._shares, self._shares)
        discount = float(covariance.trace() / covariance.sum())
        self._all, self._above = discount * self.weights, discount * above

    @property
    def start(self) -> np.ndarray:
        return np.log(self._shares / (1 - self._shares))

    def by_row(self, outputs: np.ndarray) -> np.ndarray:
        return (self._all * _softplus(outputs) - self._above * outputs).sum(axis=0)

    def derivatives(self, outputs: np.ndarray) -> Derivatives:
        chance = sigmoid(outputs)
        expected = self._all * chance
        return Derivatives(self._above - expected, expected * (1 - chance))

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        in_order = -np.diff(sigmoid(outputs), axis=0, prepend=1, append=0)
        return np.maximum(in_order, 0)[np.argsort(self.order)]

    def with_target(self, predicted: np.ndarray) -> Ordinal:
        return Ordinal(predicted * self.weights, self.order)


class Softmax(ClassLoss):
    """A score for each class: multinomial logistic regression."""

    def __init__(self, mass: np.ndarray) -> None:
        super().__init__(mass)
        self.scores = len(mass)

    @property
    def start(self) -> np.ndarray:
        logs = np.log(self.mass.sum(axis=1, dtype=float) + 0.5)
        return logs - logs.mean()

    def by_row(self, outputs: np.ndarray) -> np.ndarray:
        shifted = outputs - outputs.max(axis=0)
        return self.weights * np.log(np.exp(shifted).sum(axis=0)) - (self.mass * shifted).sum(axis=0)

    def derivatives(self, outputs: np.ndarray) -> Derivatives:
        chances = self.predict(outputs)
        expected = self.weights * chances
        return Derivatives(self.mass - expected, expected, np.sqrt(self.weights) * chances)

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        # The floor keeps products of small chances clear of subnormal numbers, on which arithmetic is very slow.
        odds = np.exp(np.maximum(outputs - outputs.max(axis=0), -25))
        return odds / odds.sum(axis=0)

    def with_target(self, predicted: np.ndarray) -> Softmax:
        return Softmax(predicted * self.weights)


class Staged(ClassLoss):
    """A score for each class in an `order` but the last, which parts it from the classes after it.

    This is the continuation-ratio model (Fienberg, 1980).
    """

    def __init__(self, mass: np.ndarray, order: tuple[int, ...]) -> None:
        super().__init__(mass)
        self.order, self.scores = order, len(order) - 1
        self._stopping = self.mass[list(order[:-1])]
        self._reaching = np.cumsum(self.mass[list(order[::-1])], axis=0)[:0:-1]

    @property
    def start(self) -> np.ndarray:
        stopping, reaching = self._stopping.sum(axis=1, dtype=float), self._reaching.sum(axis=1, dtype=float)
        return np.log((stopping + 0.5) / (reaching - stopping + 0.5))

    def by_row(self, outputs: np.ndarray) -> np.ndarray:
        return (self._reaching * _softplus(outputs) - self._stopping * outputs).sum(axis=0)

    def derivatives(self, outputs: np.ndarray) -> Derivatives:
        chance = sigmoid(outputs)
        expected = self._reaching * chance
        return Derivatives(self._stopping - expected, expected * (1 - chance))

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        passing = np.cumprod(sigmoid(-outputs), axis=0)
        return -np.diff(passing, axis=0, prepend=1, append=0)[np.argsort(self.order)]

    def with_target(self, predicted: np.ndarray) -> Staged:
        return Staged(predicted * self.weights, self.order)


class AmountLoss(Loss):
    """Amounts, which are fitted as `(amount - origin) / unit`, so that their size does not matter."""

    def __init__(self, amounts: np.ndarray, weights: np.ndarray, origin: float, unit: float) -> None:
        self.amounts, self.origin, self.unit = amounts, origin, unit
        self.weights = weights.astype(np.float32)
        self.y = ((amounts - origin) / unit).astype(np.float32)

    @property
    def output_unit(self) -> float:
        """What one unit of the output is in a printed score."""
        return self.unit

    def dispersion(self, derivatives: Derivatives) -> float:
        squares = derivatives.residual[0] ** 2 / (self.weights + TINY)
        return max(float(squares.sum() / derivatives.curvature.sum()), 1e-7)

    def with_target(self, predicted: np.ndarray) -> AmountLoss:
        smooth = type(self)(predicted, self.weights, self.origin, self.unit)
        smooth.noise, smooth.null = self.null - smooth.null, self.null
        return smooth

    def squared_error(self, predicted: np.ndarray) -> float:
        """Half the sum of squares, in units, by which fits on different scales are compared."""
        return float(self.weights @ ((self.amounts - predicted) / self.unit) ** 2) / 2


class Squared(AmountLoss):
    """Effects that add up: least squares."""

    @classmethod
    def of(cls, amounts: np.ndarray, weights: np.ndarray) -> Squared:
        size = float(np.abs(amounts).max()) or 1.0
        spread = size * float((amounts / size).std())
        return cls(amounts, weights, float(np.average(amounts, weights=weights)), spread or 1.0)

    @property
    def start(self) -> np.ndarray:
        return np.array([np.average(self.y, weights=self.weights)], float)

    def by_row(self, outputs: np.ndarray) -> np.ndarray:
        return self.weights * (self.y - outputs[0]) ** 2 / 2

    def derivatives(self, outputs: np.ndarray) -> Derivatives:
        return Derivatives(self.weights * (self.y - outputs), self.weights[None])

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        return self.origin + self.unit * outputs[0].astype(float)


class Poisson(AmountLoss):
    """Effects that multiply: Poisson quasi-likelihood with a log link (Wedderburn, 1974).

    Unlike least squares on logarithms, it takes zeros, and its predictions are means.
    """

    @classmethod
    def of(cls, amounts: np.ndarray, weights: np.ndarray) -> Poisson:
        return cls(amounts, weights, 0.0, float(np.average(amounts, weights=weights)))

    @property
    def start(self) -> np.ndarray:
        return np.log([np.average(self.y, weights=self.weights)], dtype=float)

    @property
    def output_unit(self) -> float:
        return 1.0

    @cached_property
    def _at_best(self) -> np.ndarray:
        return self.y - self.y * np.log(np.maximum(self.y, TINY))

    def by_row(self, outputs: np.ndarray) -> np.ndarray:
        return self.weights * (_exp(outputs[0]) - self.y * outputs[0] - self._at_best)

    def derivatives(self, outputs: np.ndarray) -> Derivatives:
        expected = self.weights * _exp(outputs)
        return Derivatives(self.weights * self.y - expected, expected)

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        return self.unit * _exp(outputs[0].astype(float))


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def _softplus(logits: np.ndarray) -> np.ndarray:
    return np.maximum(logits, 0) + np.log(1 + np.exp(-np.abs(logits)))


def _exp(values: np.ndarray) -> np.ndarray:
    """The exponential, kept finite in single precision however far a trial step goes."""
    return np.exp(np.clip(values, -30, 30))
