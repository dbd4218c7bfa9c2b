"""Finding how many hidden units a network needs: by growing (Ash, 1989), by removing, or by evolution (Yao, 1999)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from rulewright.extractors.networks.model import Cases, Network, flatten, is_bias, random_layers, unflatten
from rulewright.extractors.networks.pruning import cost, link_price, tidy, without_unit

# Links cost less here than in pruning, since many of a new unit's are of no use and could still go.
PRICE_SHARE = 0.7
PATIENCE = 2
POPULATION = 6
GENERATIONS = 8
GAIN_UNIT_CHANCE, LOSE_UNIT_CHANCE = 0.35, 0.3  # Any other child loses links.

Train: TypeAlias = Callable[[Network], Network]


def _cost(cases: Cases, network: Network) -> float:
    return cost(network, cases, PRICE_SHARE * link_price(cases))


def with_unit(network: Network, rng: np.random.Generator) -> Network:
    """A network of one hidden layer with one more unit, whose weak links out leave the answers nearly the same."""
    into, out = network.layers
    new_into, new_out = random_layers([len(into) - 1, 1], len(network.classes), rng)
    return replace(network, layers=(np.hstack([into, new_into]), np.vstack([out[:-1], 0.1 * new_out[:1], out[-1]])))


def _afresh(network: Network, rng: np.random.Generator) -> Network:
    return replace(network, layers=random_layers([len(network.inputs), *network.hidden], len(network.classes), rng))


def grow(start: Network, cases: Cases, train: Train, rng: np.random.Generator) -> Network:
    """From one unit up to as many as `start` has, adding one at a time until more have stopped paying."""
    most = start.hidden[0]
    best = network = train(replace(start, layers=random_layers([len(start.inputs), 1], len(start.classes), rng)))
    while network.hidden[0] < min(most, best.hidden[0] + PATIENCE):
        # The units that are there may sit in a local minimum, so a fresh start is tried too.
        wider = with_unit(network, rng)
        network = min(train(wider), train(_afresh(wider, rng)), key=partial(_cost, cases))
        best = min(best, network, key=partial(_cost, cases))
    return best


def remove(start: Network, cases: Cases, train: Train, rng: np.random.Generator) -> Network:
    """From `start` down to one unit, removing the least needed each time. The result is the best on the way."""
    networks = [train(start)]
    while networks[-1].hidden[0] > 1:
        networks.append(train(without_unit(networks[-1], cases)))
    return min(networks, key=partial(_cost, cases))


def evolve(start: Network, cases: Cases, train: Train, rng: np.random.Generator) -> Network:
    """Networks of up to as many units as `start` compete. A child gains or loses a unit, or loses links, and trains."""
    most = start.hidden[0]

    def mutate(parent: Network) -> Network:
        draw, units = rng.random(), parent.hidden[0]
        if units < most and (draw < GAIN_UNIT_CHANCE or not units):
            return with_unit(parent, rng)
        if draw < GAIN_UNIT_CHANCE + LOSE_UNIT_CHANCE and units > 1:
            return without_unit(parent, cases)
        weights, links = flatten(parent), ~is_bias(parent)
        mean_size = np.abs(weights[links]).sum() / max(parent.size, 1)
        weak = np.abs(weights) < rng.random(len(weights)) * mean_size
        return tidy(unflatten(parent, np.where(links & weak, 0.0, weights)))

    widths = np.rint(np.geomspace(1, most, POPULATION)).astype(int)
    people = [
        train(replace(start, layers=random_layers([len(start.inputs), w], len(start.classes), rng))) for w in widths
    ]
    for _ in range(GENERATIONS):
        people.sort(key=partial(_cost, cases))
        # Each parent wins a tournament of two. The people are in order, so the lower position does.
        parents = rng.integers(POPULATION, size=(POPULATION // 2, 2)).min(axis=1)
        people = people[:POPULATION] + [train(mutate(people[parent])) for parent in parents]
    return min(people, key=partial(_cost, cases))


ARCHITECTURES = {"grow": grow, "remove": remove, "evolve": evolve}
