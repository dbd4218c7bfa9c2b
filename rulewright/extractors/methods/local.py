"""Local extraction (Gridin and Solodovnikov): rules for each neuron over its own inputs, joined layer to layer."""

from __future__ import annotations

from typing import Any

import numpy as np

from rulewright.extractors.networks.explained import subject
from rulewright.extractors.networks.logic import (
    MAX_FAN_IN,
    MAX_TERMS,
    FirstLayer,
    Level,
    Term,
    join,
    readable,
    unit_rules,
)
from rulewright.extractors.networks.model import Cases, Network, random_layers
from rulewright.extractors.networks.training import refit
from rulewright.extractors.networks.units import boundaries
from rulewright.extractors.training.dataset import Dataset, Draft
from rulewright.extractors.trees.bitsets import bitset
from rulewright.extractors.trees.conditions import columns_of, holds
from rulewright.grammar import model as m

OFF, ON = 1, 2  # The masks of a hidden neuron's two states.


def fit(
    data: Dataset,
    *,
    seed: int,
    max_terms: int | None = None,
    network: Any = None,
    hidden: int | None = None,
    max_fan_in: int = MAX_FAN_IN,
) -> Draft:
    """A list of plain rules. Each hidden unit is pruned to at most `max_fan_in` inputs."""
    found = subject(data, network, seed, hidden, coding="thermometer", activation="logistic", fits=readable(max_fan_in))
    layer = FirstLayer(found.network, found.answers, seed)
    # Rules need neurons that are on or off. A unit whose answer is graded becomes one neuron for each step.
    neurons = boundaries(layer.units, MAX_FAN_IN)
    rules = [
        [term for each in of_class for term in layer.substitute((key, mask == ON) for key, mask in each.masks.items())]
        for of_class in _output_rules(neurons, layer, seed)
    ]
    return found.draft(layer.decision_list(rules, max_terms or MAX_TERMS))


def _output_rules(neurons: list[m.Condition], layer: FirstLayer, seed: int) -> list[list[Term]]:
    """Each class's rules over the hidden neurons, from an output layer that is fitted to their on and off states."""
    data, everything, classes = layer.data, layer.everything, len(layer.data.classes)
    states = np.array([holds(test, columns_of(layer.units)) for test in neurons], dtype=float).reshape(-1, len(data))
    output = Network((), random_layers([len(neurons)], classes, np.random.default_rng(seed), 0.01), data.classes)
    (weights,) = refit(output, Cases(states, data.y, data.weights), 1e-4, 40).layers
    weights = np.hstack([np.zeros_like(weights), weights]) if classes == 2 else weights
    on = [bitset(state > 0) for state in states]

    def beats(winner: int, loser: int) -> list[Term]:
        *lead, bias = weights[:, winner] - weights[:, loser]
        levels = {n: [Level(w, ON, rows), Level(0.0, OFF, everything ^ rows)] for n, w, rows in zip(neurons, lead, on)}
        return unit_rules(levels, -bias, everything)

    given = np.unique(data.y)
    return [
        join([beats(label, other) for other in given if other != label], everything) if label in given else []
        for label in range(classes)
    ]
