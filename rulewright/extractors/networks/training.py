"""Ways to train: Gauss-Newton steps (Levenberg, Marquardt), back-propagation (Han and Kamber), and scipy's."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rulewright.arguments import check_choice, check_count, check_number
from rulewright.errors import DataError
from rulewright.extractors.networks.model import (
    Cases,
    Network,
    accuracy,
    chances,
    curvature,
    flatten,
    forward,
    free_weights,
    gradient,
    is_bias,
    loss_of,
    unflatten,
)

# Each optimiser, and the most epochs, steps or generations that it takes unless told.
EPOCHS = {"gauss-newton": 60, "backprop": 1000, "conjugate-gradient": 500, "quasi-newton": 300, "evolution": 400}
MAX_SECOND_ORDER = 500  # weights; with more, a matrix of second derivatives costs more than it saves
CURVATURE_WORK = 2e8  # rows x outputs x weights^2 in one such matrix
FEWEST_CURVATURE_ROWS = 500
BIAS_DECAY_SHARE = 0.1  # A bias needs only enough decay to stay finite.
CONVERGED = 3e-4  # A nearly undamped step that saves less than this share of the loss is the last.
DIVERGED = 1e12  # a change in a weight
POPULATION, WEIGHT_REACH = 40, 12  # for evolution, which keeps each weight within this distance of its start


@dataclass(frozen=True)
class Trainer:
    """How to train. `decay` weighs half the sum of the squared links against the summed loss.

    The fields from `rate` on are back-propagation's. It stops when no weight moved by `min_change` in an epoch,
    when the share of rows that are wrong is below `max_error`, or after `epochs`.
    """

    optimizer: str = "gauss-newton"
    decay: float = 0.1
    epochs: int | None = None
    rate: float = 0.5
    momentum: float = 0.0
    update: str = "epoch"
    min_change: float = 1e-5
    max_error: float = 0.0

    def __post_init__(self) -> None:
        check_choice("optimizer", self.optimizer, EPOCHS)
        check_choice("update", self.update, ("case", "epoch"))
        check_count("epochs", 0 if self.epochs is None else self.epochs, 0)
        for name in ("decay", "rate", "min_change", "momentum", "max_error"):
            check_number(name, getattr(self, name), 0, 1 if name in ("momentum", "max_error") else np.inf)
        for name in ("rate", "momentum", "update", "min_change", "max_error"):
            if self.optimizer != "backprop" and getattr(self, name) != getattr(Trainer, name):
                raise DataError(f'{name} is a setting of optimizer="backprop", not of "{self.optimizer}".')


class Objective:
    """The loss with decay, as a function of a network's free weights."""

    def __init__(self, network: Network, cases: Cases, decay: float) -> None:
        self.shape, self.cases, self.free = network, cases, free_weights(network)
        self.start = flatten(network)[self.free]
        # Squared error is several times smaller than cross-entropy, and decay should mean the same under both.
        self.decay = np.where(is_bias(network)[self.free], BIAS_DECAY_SHARE, 1.0) * decay * loss_unit(network)

    def network(self, weights: np.ndarray) -> Network:
        full = np.zeros(len(self.free))
        full[self.free] = weights
        return unflatten(self.shape, full)

    def value(self, weights: np.ndarray) -> float:
        return loss_of(self.network(weights), self.cases) + 0.5 * float(self.decay @ weights**2)

    def value_and_slope(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        network = self.network(weights)
        values = forward(network, self.cases.x)
        value = loss_of(network, self.cases, values[-1]) + 0.5 * float(self.decay @ weights**2)
        return value, gradient(network, self.cases, values)[self.free] + self.decay * weights

    def hessian(self, weights: np.ndarray) -> np.ndarray:
        """Second derivatives, from a fixed sample of the rows where all would take long."""
        cases, network = self.cases, self.network(weights)
        enough = max(int(CURVATURE_WORK / (len(weights) ** 2 * network.layers[-1].shape[1])), FEWEST_CURVATURE_ROWS)
        if len(cases) > 1.5 * enough:
            cases = cases.take(np.sort(np.random.default_rng(0).choice(len(cases), enough, replace=False)))
        return curvature(network, cases, self.free) * (len(self.cases) / len(cases)) + np.diag(self.decay + 1e-6)


def loss_unit(network: Network) -> float:
    """About how much of this network's loss is worth one unit of cross-entropy."""
    return 0.15 if network.loss == "squared" else 1.0


def fit(network: Network, cases: Cases, trainer: Trainer, seed: int = 0) -> Network:
    """The network after training. Links that are gone stay gone."""
    objective = Objective(network, cases, trainer.decay)
    epochs = EPOCHS[trainer.optimizer] if trainer.epochs is None else trainer.epochs
    if not epochs:
        return network
    if trainer.optimizer == "backprop":
        return objective.network(_backpropagate(objective, trainer, epochs))
    if trainer.optimizer == "gauss-newton" and len(objective.start) <= MAX_SECOND_ORDER:
        return objective.network(_gauss_newton(objective, epochs, damping=0.02 * cases.weights.sum()))
    if trainer.optimizer == "gauss-newton":
        return objective.network(_scipy(objective, "quasi-newton", 5 * epochs, seed))
    return objective.network(_scipy(objective, trainer.optimizer, epochs, seed))


def refit(network: Network, cases: Cases, decay: float, steps: int) -> Network:
    """A few quick steps for a network that was trained before a small change."""
    objective = Objective(network, cases, decay)
    if len(objective.start) > MAX_SECOND_ORDER:
        return objective.network(_scipy(objective, "quasi-newton", 5 * steps, 0))
    return objective.network(_gauss_newton(objective, steps, damping=0.3))


def _gauss_newton(objective: Objective, steps: int, damping: float) -> np.ndarray:
    """The weights after some steps. The damping rises until a step saves something, and falls after one that does."""
    weights, identity = objective.start, np.eye(len(objective.start))
    damping *= loss_unit(objective.shape)
    for _ in range(steps):
        (value, slope), hessian = objective.value_and_slope(weights), objective.hessian(weights)
        for _ in range(10):
            trial = weights - np.linalg.solve(hessian + damping * identity, slope)
            saved = value - objective.value(trial)
            if saved > 0:
                break
            damping = 4 * damping + 0.01
        else:
            break
        weights, damping = trial, damping / 3
        if saved < CONVERGED * value and damping < 0.003 * objective.cases.weights.sum():
            break
    return weights


def _backpropagate(objective: Objective, trainer: Trainer, epochs: int) -> np.ndarray:
    cases, weights = objective.cases, objective.start
    batches = [cases] if trainer.update == "epoch" else [cases.take(slice(i, i + 1)) for i in range(len(cases))]
    change, decay = np.zeros(len(weights)), objective.decay / cases.weights.sum()
    for _ in range(epochs):
        largest = 0.0
        for batch in batches:
            network = objective.network(weights)
            slope = gradient(network, batch, forward(network, batch.x))[objective.free]
            slope = slope / (cases.weights.mean() * len(batch)) + decay * weights
            change = trainer.momentum * change - trainer.rate * slope
            weights, largest = weights + change, max(largest, np.abs(change).max())
            if not largest < DIVERGED:
                raise DataError(f"The weights grew without end at a rate of {trainer.rate}. Try a lower one.")
        if largest < trainer.min_change or 1 - accuracy(objective.network(weights), cases) < trainer.max_error:
            break
    return weights


def _scipy(objective: Objective, optimizer: str, epochs: int, seed: int) -> np.ndarray:
    from scipy import optimize

    start = objective.start
    if optimizer != "evolution":
        method = "CG" if optimizer == "conjugate-gradient" else "L-BFGS-B"
        return optimize.minimize(
            objective.value_and_slope, start, jac=True, method=method, options={"maxiter": epochs}
        ).x
    rng = np.random.default_rng(seed)
    people = np.vstack([start, start + rng.uniform(-1, 1, (POPULATION - 1, len(start)))])
    settings: dict[str, Any] = {"strategy": "randtobest1bin", "recombination": 0.9, "tol": 1e-4, "polish": False}
    bounds = [(weight - WEIGHT_REACH, weight + WEIGHT_REACH) for weight in start]
    return optimize.differential_evolution(objective.value, bounds, maxiter=epochs, init=people, rng=rng, **settings).x


def choose_cutoff(network: Network, cases: Cases) -> Network:
    """The network with the cut-off that gets most of these rows right. Of equals, it is the nearest to a half."""
    if len(network.classes) != 2:
        return network
    values, codes = np.unique(chances(network, cases.x)[1], return_inverse=True)
    # Raising the cut-off past a value gains its rows of the first class and loses those of the second.
    right = np.cumsum([0, *np.bincount(codes, np.where(cases.y, -1, 1) * cases.weights)])
    edges = np.concatenate([[0.0], values, [1.0]])
    cutoffs = np.where((edges[:-1] <= 0.5) & (edges[1:] > 0.5), 0.5, (edges[:-1] + edges[1:]) / 2)
    best = cutoffs[right >= right.max() - 1e-9]
    return replace(network, cutoff=float(best[np.abs(best - 0.5).argmin()]))
