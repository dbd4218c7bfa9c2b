"""A small network in one go: ever wider ones are trained and pruned while that pays, as in Setiono's work."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rulewright.extractors.networks.coding import Input
from rulewright.extractors.networks.model import Cases, Network, accuracy, random_layers
from rulewright.extractors.networks.pruning import cost, link_price, prune_fast
from rulewright.extractors.networks.training import Trainer, fit, refit
from rulewright.extractors.training.dataset import Dataset
from rulewright.extractors.training.threads import one_thread
from rulewright.extractors.trees.bitsets import at_most

SEARCH_ROWS = 8000
SEARCH_WEIGHTS = 200  # A wider network starts from fewer inputs, to keep within this many weights.
FEWEST_INPUTS = 20
SPARE_CELLS = 30_000  # A table with fewer coded cells than this is tried from more starts.
WIDTHS = (1, 2, 4, 8, 16)
WIDER_MUST_SAVE = 0.06  # of the cost, since each unit makes the rules harder to read
TRUTH_TABLE_ROWS, TRUTH_TABLE_VALUES = 64, 4  # at most, the second in each column
TRUTH_TABLE_WEIGHT = 30.0  # With this weight, one row pays for the links that it needs.
DECAY = 1.5
# Links cost less here than between widths: an extractor cuts its rules back again, and weak links help a little.
PRICE_SHARE = 0.4


class Attempt(NamedTuple):
    cost: float
    network: Network


def row_weight(data: Dataset) -> float:
    """How many rows each row counts as.

    A few rows of few-valued cells that never disagree, such as XOR's four, are a function's truth table and no sample
    of one. So none may be passed over as noise.
    """
    if len(data) > TRUTH_TABLE_ROWS or any(len(np.unique(each.data)) > TRUTH_TABLE_VALUES for each in data.columns):
        return 1.0
    cells = np.nan_to_num(np.column_stack([*(column.data for column in data.columns), data.y]), nan=np.inf)
    agree = len(np.unique(cells, axis=0)) == len(np.unique(cells[:, :-1], axis=0))
    return TRUTH_TABLE_WEIGHT if agree else 1.0


def cases_of(inputs: Sequence[Input], data: Dataset) -> Cases:
    cases = Cases.of(inputs, data)
    return replace(cases, weights=cases.weights * row_weight(data))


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

    def attempt(units: int) -> Attempt:
        kept = np.sort(ranking[: max(SEARCH_WEIGHTS // units, FEWEST_INPUTS)])
        layers = random_layers([len(kept), units], classes, rng)
        network = Network(tuple(inputs[i] for i in kept), layers, data.classes, activation, target=data.name)
        narrow = replace(cases, x=cases.x[kept])
        network = fit(network, narrow, Trainer(decay=decay, epochs=25))
        network = prune_fast(network, narrow, decay, PRICE_SHARE * price, fits)
        return Attempt(cost(network, cases_of(network.inputs, sample), price), network)

    least, best = attempt(hidden or 1)
    # Local minima are a danger on small tables, where another start or a wider one costs little.
    spare = SPARE_CELLS / max(cases.x.size, 1)
    further_widths = WIDTHS[1:] if hidden is None else [hidden] if hidden > 1 else []
    for units in further_widths:
        # The inputs that the best network so far uses come first.
        linked = np.array([inputs[i] in best.inputs for i in ranking], dtype=bool)
        ranking = np.concatenate([ranking[linked], ranking[~linked]])
        starts = int(np.clip(spare // units, 1, 3))
        now, found = min((attempt(units) for _ in range(starts)), key=lambda each: each.cost)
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
