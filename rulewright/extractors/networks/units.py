"""Hidden units as scores, and the clustering of their activations (Setiono and Liu, 1996 and 1997)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np

from rulewright.extractors.networks.coding import encode
from rulewright.extractors.networks.model import Network, answers, net_input
from rulewright.extractors.training.dataset import Dataset
from rulewright.extractors.training.thresholds import significant
from rulewright.extractors.trees.conditions import columns_of, holds, terms, with_scores
from rulewright.extractors.trees.grow import Sample, grow
from rulewright.extractors.trees.splits import best_of, best_split
from rulewright.extractors.trees.tree import Tree, cut_back, nodes, route
from rulewright.grammar import model as m
from rulewright.grammar.build import weighted_sum
from rulewright.grammar.walk import names

# The share of rows on which merging clusters may change the network's answer.
TOLERANCE = 0.005
# The share of the rows on its smaller side that rounding may move across a hyperplane.
ROUNDING_SHARE = 0.02
MAX_BOUNDARIES = 40  # Each is one bit of a 64-bit key.
WEIGHT_ROUNDING = 0.02  # Rounding its weights may move a net input by this share of its spread.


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
    keys = np.zeros(len(units), np.int64)  # for each row, a bit for each test that it passes
    for bit, test in enumerate(tests):
        keys |= holds(test, columns).astype(np.int64) << bit
    patterns, codes = np.unique(keys, return_inverse=True)
    counts = np.bincount(codes * classes + units.y, units.weights, len(patterns) * classes).reshape(-1, classes)

    def right(kept: list[int]) -> float:
        """The weight of the rows whose answer is the commonest among those that these tests cannot tell from them."""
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


def round_hyperplanes(tree: Tree, data: Dataset) -> Tree:
    """The tree with each threshold on a sum of numbers cut to as few digits as move few rows across it."""
    scores = [score for node in nodes(tree) for score in node.scores]
    columns = with_scores(columns_of(data), scores)
    planes = {score.name for score in scores if any(line.when is None for line in score.lines)}
    for node, rows in route(tree, data).items():
        match node.tests:
            case [m.Compare(m.Name(name), _, m.Const(float(threshold))) as test] if name in planes:
                weights, passed = data.weights[rows], holds(test, columns, rows)
                few = ROUNDING_SHARE * min(weights @ passed, weights @ ~passed)
                options = (replace(test, right=m.Const(significant(threshold, digits))) for digits in range(1, 18))
                node.tests = (next(t for t in options if weights @ (holds(t, columns, rows) != passed) <= few),)
    return tree


def unit_sums(network: Network, data: Dataset, labels: Iterator[str]) -> tuple[tuple[m.Score, ...], Dataset]:
    """The hidden units as rounded scores, and the rows with a column for each. A unit of one number is that number.

    The rows' classes are the rounded network's answers, so that no test is spent on undoing the rounding.
    """
    columns, nets = columns_of(data), net_inputs(network, data)
    scores, sums = [], {}
    for unit in np.flatnonzero(network.layers[0][:-1].any(axis=0)):
        score, rounded = _unit_score(network, int(unit), nets[unit], data)
        read = names(score)
        if len(read) == 1 and not columns[read[0]].labels:
            sums[read[0]] = columns[read[0]]
        else:
            scores.append(score := replace(score, name=next(labels)))
            sums[score.name], nets[unit] = with_scores(columns, [score])[score.name], rounded
    # The layers above, fed these net inputs through a first layer that passes them on as they are.
    said = answers(replace(network, layers=(np.eye(len(nets) + 1, len(nets)), *network.layers[1:])), nets)
    return tuple(scores), replace(data, columns=tuple(sums.values()), y=said)


def hyperplanes(network: Network, data: Dataset, labels: Iterator[str], max_terms: int) -> Tree:
    """NeuroLinear's rules: a tree whose tests are thresholds on the hidden units' rounded sums."""
    scores, sums = unit_sums(network, data, labels)
    return replace(cluster_tree(sums, max_terms - terms(*scores)), scores=scores)


def _unit_score(network: Network, unit: int, net: np.ndarray, data: Dataset) -> tuple[m.Score, np.ndarray]:
    """A multiple of a unit's net input, less its bias, with as few digits as leave it nearly the same.

    Also the net input that those rounded weights give.
    """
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
        moved = with_scores(columns, [score])[score.name].data / factor - net
        if moved.std() <= WEIGHT_ROUNDING * net.std():
            break
    return score, net + moved - moved.mean()


def score_names(data: Dataset) -> Iterator[str]:
    return (data.fresh_name(f"sum{number}") for number in count(1))


def sum_terms(network: Network) -> int:
    """At most how many terms the first layer's units take as scores."""
    sizes = [terms(each.test) if each.test else 1 + each.attribute.optional for each in network.inputs]
    return int(np.count_nonzero(network.layers[0][:-1], axis=1) @ np.array(sizes, dtype=int))
