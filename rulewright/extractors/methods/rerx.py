"""Re-RX (Setiono, Baesens and Mues, 2008): rules over the discrete inputs of a pruned network, refined recursively."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from rulewright.arguments import check_number
from rulewright.extractors.networks.coding import make_inputs
from rulewright.extractors.networks.explained import subject
from rulewright.extractors.networks.model import Cases, Network, chances, labels, loss_of
from rulewright.extractors.networks.pruning import cost, link_price
from rulewright.extractors.networks.search import small_network
from rulewright.extractors.networks.units import hyperplanes, score_names, sum_terms, unit_sums
from rulewright.extractors.training.dataset import Dataset, Draft
from rulewright.extractors.training.synthetic import synthetic_rows
from rulewright.extractors.trees.grow import Sample, grow
from rulewright.extractors.trees.splits import best_split, is_continuous
from rulewright.extractors.trees.tree import (
    Tree,
    cheapest,
    class_counts,
    cut_back,
    frontier,
    nodes,
    predict,
    recount,
    route,
    term_price,
)
from rulewright.grammar.model import Condition
from rulewright.grammar.rulebook import FREE_BANDS
from rulewright.grammar.walk import names

MAX_TERMS = 40
MAX_RECURSION = 2
MIN_SAMPLE = 4000
# The share of the rows that a term of the first, coarse rules must put right.
COARSE_PRICE = 0.01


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

    A rule gets a network of its own if it has more than `min_support` of the rows and errs on more than `min_error`.
    """
    check_number("min_support", min_support, 0, 1)
    check_number("min_error", min_error, 0, 1)
    budget, coding = max_terms or MAX_TERMS, "thermometer" if plain else "mixed"
    continuous = set() if plain else {column.name for column in data.columns if is_continuous(column)}
    sum_names = score_names(data)

    def fits(candidate: Network) -> bool:
        """Whether its hyperplanes leave room for the rules around them."""
        if len(candidate.hidden) != 1:
            return False
        planes = _over(candidate, continuous)
        room = budget if planes.size == candidate.size else budget // 2
        return sum_terms(planes) + int(planes.layers[0][:-1].any(axis=0).sum()) <= room

    found = subject(data, network, seed, hidden, coding=coding, fits=fits)
    # A user's network is what is to be explained, so its answers stand for the truth.
    truth = replace(data if network is None else found.answers, weights=data.weights / data.weights.mean())
    real = len(truth)
    truth = _with_queries(truth, seed)
    shares = np.append(truth.weights[:real], np.ones(len(truth) - real)) * real / len(truth)
    # Each row's class by the innermost network that has it, weighed by how much is lost if the rules differ.
    said = replace(truth, y=labels(found.network, truth), weights=shares.copy())

    def explain(pruned: Network, chosen: np.ndarray, usable: set[str], depth: int) -> Tree:
        rows = truth.take(chosen)
        if network is None:
            odds = chances(pruned, Cases.of(pruned.inputs, rows).x)
            said.y[chosen], (second, first) = odds.argmax(axis=0), np.sort(odds, axis=0)[-2:]
            said.weights[chosen] = shares[chosen] * np.sqrt(first - second + 1e-9)
        discrete = {each.attribute.name for each in pruned.inputs} - continuous
        if not discrete:
            return hyperplanes(pruned, rows, sum_names, budget)
        scores, sums = unit_sums(_over(pruned, continuous), rows, sum_names)
        right = _only(rows, discrete).take(np.flatnonzero(labels(pruned, rows) == rows.y))
        tree = cut_back(grow(Sample.of(right), best_split, budget), budget, COARSE_PRICE * real)
        tree.scores, tested = scores, {tree: set[str]()}
        answers = _only(said, discrete).take(chosen)
        sums = replace(answers, columns=sums.columns)
        for rule, reached in route(tree, rows).items():
            tested |= dict.fromkeys(rule.children, tested[rule] | set(names(*rule.tests)))
            if rule.children:
                rule.instead = _thresholds(sums.take(reached))
                continue
            counts = class_counts(rows, reached)
            weak = counts.sum() > min_support * real and counts[rule.label] < (1 - min_error) * counts.sum()
            if weak and tested[rule] and depth < MAX_RECURSION:
                known = rows.take(reached[chosen[reached] < real])
                part = _only(known, usable - tested[rule])
                inner = small_network(part, make_inputs(part, coding), seed, hidden=1, fits=fits)
                if _improves(inner, pruned, known):
                    rule.instead = explain(inner, chosen[reached], usable - tested[rule], depth + 1)
                    continue
            rule.instead = _follow(answers.take(reached), sums.take(reached), budget)
        return tree

    tree = explain(found.network, np.arange(len(truth)), {column.name for column in data.columns}, 0)
    recount(tree, said)
    # The network's answers are free of noise, so a term need do less than if it were fitted to the classes.
    price = 0.3 * term_price(truth.weights @ (said.y != truth.y))
    options = [each for each in frontier(tree, budget + FREE_BANDS) if each.terms - _free_tests(each.tree) <= budget]
    return found.draft(cheapest(options, price))


def _with_queries(data: Dataset, seed: int) -> Dataset:
    """The rows, and synthetic ones of no weight: a few hundred answers show too little of a network to copy it."""
    count = MIN_SAMPLE - len(data)
    if count <= 0 or not any(map(is_continuous, data.columns)):
        return data
    made = synthetic_rows(data.columns, count, np.random.default_rng(seed))
    columns = tuple(replace(old, data=np.append(old.data, new.data)) for old, new in zip(data.columns, made))
    return replace(data, columns=columns, y=np.pad(data.y, (0, count)), weights=np.pad(data.weights, (0, count)))


def _free_tests(tree: Tree) -> int:
    scores = {score.name for node in nodes(tree) for score in node.scores}
    return min(FREE_BANDS, sum(not scores.isdisjoint(names(*node.tests)) for node in nodes(tree)))


def _improves(inner: Network, outer: Network, rows: Dataset) -> bool:
    """Whether a network of these rows alone does better on them than the one above, by the price of its links."""
    cases = Cases.of(inner.inputs, rows)
    return cost(inner, cases, link_price(cases)) < loss_of(outer, Cases.of(outer.inputs, rows))


def _follow(answers: Dataset, sums: Dataset, max_terms: int) -> Tree:
    """Finer rules from the same network, each of which may end in its hyperplanes."""

    def split(sample: Sample) -> tuple[Condition, ...]:
        """The test that best parts the rows that the hyperplanes alone would get wrong in one way and in another."""
        here = sums.take(sample.rows)
        if planes := _thresholds(here):
            wrong = predict(planes, here) != here.y
            if len(np.unique(here.y[wrong])) > 1:
                sample = replace(sample, weights=sample.weights * (wrong + 0.03))
        return best_split(sample)

    tree = grow(Sample.of(answers), split, max_terms)
    for rule, reached in route(tree, answers).items():
        rule.instead = _thresholds(sums.take(reached))
    return tree


def _thresholds(sums: Dataset) -> Tree | None:
    if not sums.columns or len(np.unique(sums.y)) < 2:
        return None
    return grow(Sample.of(sums), best_split, len(sums.columns) * (len(sums.classes) - 1) + len(sums.columns) - 1)


def _over(network: Network, wanted: Collection[str]) -> Network:
    """The network with only the links from these columns."""
    kept = np.array([*(each.attribute.name in wanted for each in network.inputs), True])
    return replace(network, layers=(network.layers[0] * kept[:, None], *network.layers[1:]))


def _only(data: Dataset, wanted: Collection[str]) -> Dataset:
    return replace(data, columns=tuple(column for column in data.columns if column.name in wanted))
