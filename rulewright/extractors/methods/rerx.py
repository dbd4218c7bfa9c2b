"""Re-RX (Setiono, Baesens and Mues, 2008): rules over the discrete inputs of a pruned network, refined recursively."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from rulewright.extractors.dataset import Dataset, Draft
from rulewright.extractors.networks.coding import make_inputs
from rulewright.extractors.networks.model import Network, labels
from rulewright.extractors.networks.search import small_network
from rulewright.extractors.networks.subject import subject
from rulewright.extractors.networks.units import hyperplanes, score_names, sum_terms
from rulewright.extractors.settings import check_number
from rulewright.extractors.trees.grow import Sample, grow
from rulewright.extractors.trees.splits import best_split, is_continuous
from rulewright.extractors.trees.tree import Tree, class_counts, cut_back, recount, route, term_price
from rulewright.grammar.walk import names

MAX_TERMS = 40
MAX_RECURSION = 2
MIN_ROWS = 20


def fit(
    data: Dataset,
    *,
    seed: int,
    max_terms: int | None = None,
    plain: bool = False,
    network: Any = None,
    hidden: int | None = None,
    min_support: float = 0.05,
    min_error: float = 0.03,
) -> Draft:
    """Nested rules with hyperplanes at the leaves. With `plain`, numbers are cut into bands, and all are discrete.

    A rule is refined if its share of all the rows is above `min_support`, and it errs on more than `min_error` of its own.
    """
    check_number("min_support", min_support, 0, 1)
    check_number("min_error", min_error, 0, 1)
    budget, coding = max_terms or MAX_TERMS, "thermometer" if plain else "mixed"
    continuous = set() if plain else {column.name for column in data.columns if is_continuous(column)}
    sum_names = score_names(data)

    def small(candidate: Network) -> bool:
        """A hyperplane that takes the whole budget would be cut off whole."""
        numbers = tuple(each for each in candidate.inputs if each.attribute.name in continuous)
        rows = [each.attribute.name in continuous for each in candidate.inputs]
        planes = replace(candidate, inputs=numbers, layers=(candidate.layers[0][np.append(rows, True).astype(bool)],))
        return len(candidate.hidden) == 1 and sum_terms(planes) + sum(candidate.hidden) <= budget

    found = subject(data, network, seed, hidden, coding=coding, fits=small)
    # A user's network is what is to be explained, so its answers stand for the truth.
    truth = replace(data if network is None else found.answers, weights=data.weights / data.weights.mean())
    price = term_price(truth.weights @ (labels(found.network, truth) != truth.y))
    units = 1 if sum(found.network.hidden) <= 1 else None

    def trained(rows: Dataset) -> Network:
        return small_network(rows, make_inputs(rows, coding), seed, hidden=units, fits=small)

    def explain(rows: Dataset, pruned: Network, depth: int) -> Tree:
        said = labels(pruned, rows)
        linked = {each.attribute.name for each in pruned.inputs}
        if linked <= continuous:
            return hyperplanes(pruned, replace(rows, y=said), sum_names, budget)
        right = _only(rows, linked - continuous).take(np.flatnonzero(said == rows.y))
        tree = grow(Sample.of(right), best_split, 3 * budget)
        # Where numbers count too, a fine tree would only chase their effect, and leave no room for hyperplanes.
        tree = cut_back(tree, budget, max(price, 0.003 * len(truth)) if linked & continuous else price / 2)
        tested: dict[Tree, set[str]] = {tree: set()}
        for node, reached in route(tree, rows).items():
            tested |= dict.fromkeys(node.children, tested[node] | set(names(*node.tests)))
            counts = class_counts(rows, reached)
            if node.children or len(reached) < MIN_ROWS or counts.sum() <= min_support * len(truth):
                continue
            if counts.sum() - counts[node.label] > min_error * counts.sum():
                last = depth == MAX_RECURSION or node is tree
                unused = {column.name for column in rows.columns} - tested[node]
                if (part := _only(rows, continuous if last else unused).take(reached)).columns:
                    refined = explain(part, trained(part), depth + 1)
                    node.tests, node.children, node.scores = refined.tests, refined.children, refined.scores
        return tree

    tree = explain(truth, found.network, 0)
    recount(tree, truth)
    return found.draft(cut_back(tree, budget, price))


def _only(data: Dataset, wanted: Collection[str]) -> Dataset:
    return replace(data, columns=tuple(column for column in data.columns if column.name in wanted))
