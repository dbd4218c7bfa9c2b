"""Hidden units as scores, and the clustering of their activations (Setiono and Liu, 1996 and 1997)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from rulewright.extractors.dataset import Dataset
from rulewright.extractors.networks.coding import encode
from rulewright.extractors.networks.model import Network, net_input
from rulewright.extractors.rounding import significant
from rulewright.extractors.trees.conditions import columns_of, holds, terms, with_scores
from rulewright.extractors.trees.grow import Sample, grow
from rulewright.extractors.trees.splits import best_of, best_split
from rulewright.extractors.trees.tree import Tree, cut_back, nodes
from rulewright.grammar import model as m
from rulewright.grammar.build import weighted_sum
from rulewright.grammar.walk import names

# The share of rows on which merging clusters may change the network's answer.
TOLERANCE = 0.005
MAX_BOUNDARIES = 40


def net_inputs(network: Network, data: Dataset) -> np.ndarray:
    """The net input of each unit of the first layer, for each row."""
    return net_input(network.layers[0], encode(network.inputs, columns_of(data), len(data)))


def boundaries(units: Dataset, most: int = MAX_BOUNDARIES) -> list[m.Condition]:
    """Tests that cut each unit's values into a few clusters, which together still tell the network's answer.

    The units are the columns and the answers the classes. Fine clusters are merged while that accuracy holds.
    """
    fine = grow(Sample.of(units), best_split, MAX_BOUNDARIES)
    tests = list(dict.fromkeys(test for node in nodes(fine) for test in node.tests))
    columns, classes = columns_of(units), len(units.classes)
    keys = sum((holds(test, columns).astype(np.int64) << i for i, test in enumerate(tests)), np.zeros(len(units), int))
    patterns, codes = np.unique(keys, return_inverse=True)
    counts = np.bincount(codes * classes + units.y, units.weights, len(patterns) * classes).reshape(-1, classes)

    def right(kept: list[int]) -> float:
        cells = np.unique(patterns & sum(1 << i for i in kept), return_inverse=True)[1]
        return float(np.max([np.bincount(cells, column) for column in counts.T], axis=0).sum())

    kept = list(range(len(tests)))
    floor = right(kept) - TOLERANCE * _off_majority(units)
    while kept:
        fewer = max(([i for i in kept if i != gone] for gone in reversed(kept)), key=right)
        if len(kept) <= most and right(fewer) < floor - 1e-9:
            break
        kept = fewer
    return [tests[i] for i in kept]


def _off_majority(data: Dataset) -> float:
    """Twice the weight outside the commonest class: all of it if two classes are even, and little if one is rare."""
    return 2 * float(data.weights.sum() - np.bincount(data.y, data.weights).max())


def cluster_tree(units: Dataset, max_terms: int = 4 * MAX_BOUNDARIES) -> Tree:
    """The rules from the clusters of the hidden units to the network's answer."""
    tree = grow(Sample.of(units), partial(best_of, boundaries(units)), 4 * MAX_BOUNDARIES)
    return cut_back(tree, max_terms, 0.1 * TOLERANCE * _off_majority(units))


def hyperplanes(network: Network, answers: Dataset, labels: Iterator[str], max_terms: int) -> Tree:
    """NeuroLinear's rules: a tree whose tests are thresholds on the hidden units' rounded sums."""
    columns = columns_of(answers)
    scores, sums = [], {}
    for unit, net in enumerate(net_inputs(network, answers)):
        score = _unit_score(network, unit, net, answers)
        read = names(score)
        if len(read) == 1 and not columns[read[0]].labels:
            sums[read[0]] = columns[read[0]]
        elif read:
            scores.append(score := replace(score, name=next(labels)))
            sums[score.name] = with_scores(columns, [score])[score.name]
    tree = cluster_tree(replace(answers, columns=tuple(sums.values())), max_terms - terms(*scores))
    used = names(*(test for node in nodes(tree) for test in node.tests))
    return replace(tree, scores=tuple(score for score in scores if score.name in used))


def _unit_score(network: Network, unit: int, net: np.ndarray, data: Dataset) -> m.Score:
    """A multiple of a unit's net input, less its bias, with as few digits as leave it nearly the same."""
    columns, weights = columns_of(data), network.unscaled()[:-1, unit]
    points: dict[str | m.Condition, float] = {}
    for each, weight in zip(network.inputs, weights.tolist()):
        name = each.attribute.name
        if weight:
            points[each.test or name] = points.get(each.test or name, 0.0) + weight
        if weight and each.test is None and columns[name].attribute.optional:
            gap = m.Missing(m.Name(name))
            points[gap] = points.get(gap, 0.0) + weight * each.fill
    # A sum of numbers is led by its strongest, at a weight of one. Any other is in tenths of the net input.
    lead = np.abs(network.layers[0][:-1, unit] * encode(network.inputs, columns, len(data)).std(axis=1))
    only_numbers = (
        all(isinstance(key, str | m.Missing) for key in points) and network.inputs[lead.argmax()].test is None
    )
    factor = 1 / weights[lead.argmax()] if only_numbers and lead.any() else 10.0
    first = network.inputs[lead.argmax()].attribute.name
    ordered = sorted(points.items(), key=lambda pair: pair[0] != first) if only_numbers else list(points.items())
    for digits in range(2, 13):
        rounded = [(key, significant(value * factor, digits)) for key, value in ordered if value]
        lines = [
            m.Line(weighted_sum([(w, key)])) if isinstance(key, str) else m.Line(m.Const(w), key) for key, w in rounded
        ]
        score = m.Score(data.fresh_name("sum"), tuple(lines))
        if np.std(with_scores(columns, [score])[score.name].data / factor - net) <= 0.02 * net.std():
            break
    return score


def score_names(data: Dataset) -> Iterator[str]:
    number = 0
    while True:
        number += 1
        yield data.fresh_name(f"sum{number}")


def sum_terms(network: Network) -> int:
    """At most how many terms the first layer's units take as scores."""
    sizes = [terms(each.test) if each.test else 1 + each.attribute.optional for each in network.inputs]
    return int(np.count_nonzero(network.layers[0][:-1], axis=1) @ np.array(sizes, dtype=int))
