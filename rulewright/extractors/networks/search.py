"""A small network in one go: ever wider ones are trained and pruned while that pays, as in Setiono's work."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from rulewright.extractors.networks.coding import Input
from rulewright.extractors.networks.model import Cases, Network, accuracy, random_layers
from rulewright.extractors.networks.pruning import cost, link_price, prune_fast
from rulewright.extractors.networks.training import Trainer, fit, refit
from rulewright.extractors.training.dataset import Dataset
from rulewright.extractors.training.threads import one_thread
from rulewright.extractors.trees.bitsets import at_most

SEARCH_ROWS = 8000
SEARCH_WEIGHTS = 200
SPARE_CELLS = 30_000
WIDTHS = (1, 2, 4, 8, 16)
WIDER_MUST_SAVE = 0.06  # of the cost, since each unit makes the rules harder to read
TRUTH_TABLE_ROWS = 64
DECAY = 1.5
# Links cost less here than between widths: an extractor cuts its rules back again, and weak links help a little.
PRICE_SHARE = 0.4


def evidence(data: Dataset) -> float:
    """How many rows each row counts as. A few rows of yes/no or few-valued cells that never disagree, such as XOR's
    four, are a function's table and no sample of one, so none may be passed over as noise."""
    if len(data) > TRUTH_TABLE_ROWS or any(len(np.unique(column.data)) > 4 for column in data.columns):
        return 1.0
    cells = np.nan_to_num(np.column_stack([*(column.data for column in data.columns), data.y]), nan=np.inf)
    agree = len(np.unique(cells, axis=0)) == len(np.unique(cells[:, :-1], axis=0))
    return 30.0 if agree else 1.0


def cases_of(inputs: Sequence[Input], data: Dataset) -> Cases:
    cases = Cases.of(inputs, data)
    return replace(cases, weights=cases.weights * evidence(data))


@one_thread()
def small_network(
    data: Dataset,
    inputs: Sequence[Input],
    seed: int,
    *,
    hidden: int | None = None,
    activation: str = "tanh",
    fits: Callable[[Network], bool] = lambda network: True,
) -> Network:
    """A trained and pruned network with one hidden layer, of at most `hidden` units or as many as pay."""
    rng = np.random.default_rng(seed)
    sample = at_most(data, SEARCH_ROWS, rng)
    cases, classes = cases_of(inputs, sample), len(data.classes)
    price, ranking = link_price(cases), _by_correlation(cases, classes)
    # A logistic unit is a tanh unit at a quarter of the slope, so it needs larger weights for the same work.
    decay = DECAY / 4 if activation == "logistic" else DECAY

    def attempt(units: int) -> tuple[float, Network]:
        kept = np.sort(ranking[: max(SEARCH_WEIGHTS // units, 20)])
        layers = random_layers([len(kept), units], classes, rng)
        network = Network(tuple(inputs[i] for i in kept), layers, data.classes, activation, target=data.name)
        narrow = replace(cases, x=cases.x[kept])
        network = fit(network, narrow, Trainer(decay=decay, epochs=25))
        network = prune_fast(network, narrow, decay, PRICE_SHARE * price, fits)
        return cost(network, cases_of(network.inputs, sample), price), network

    least, best = attempt(hidden or 1)
    # Local minima are a danger on small tables, where another start or a wider one costs little.
    spare = SPARE_CELLS / max(cases.x.size, 1)
    for units in WIDTHS[1:] if hidden is None else [hidden] * (hidden > 1):
        linked = np.array([inputs[i] in best.inputs for i in ranking], dtype=bool)
        ranking = np.concatenate([ranking[linked], ranking[~linked]])
        starts = int(np.clip(spare // units, 1, 3))
        now, found = min((attempt(units) for _ in range(starts)), key=lambda pair: pair[0])
        better = now < least - price - WIDER_MUST_SAVE * least
        if better:
            least, best = now, found
        fitted = cases_of(best.inputs, sample)
        if accuracy(best, fitted) == 1 or (not better and units >= max(8 if spare >= 1 else 4, classes)):
            break
    return refit(best, cases_of(best.inputs, data), decay, 10)


def _by_correlation(cases: Cases, classes: int) -> np.ndarray:
    """The inputs' positions, from the one that goes most with a class to the one that goes least."""
    wanted = (cases.y == np.arange(classes)[:, None]) * cases.weights
    wanted = wanted - wanted.sum(axis=1, keepdims=True) * cases.weights / cases.weights.sum()
    strength = np.abs(cases.x @ (wanted / (wanted.std(axis=1, keepdims=True) + 1e-12)).T).max(axis=1)
    return np.argsort(-strength / (cases.x.std(axis=1) + 1e-12), kind="stable")
