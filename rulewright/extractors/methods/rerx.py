"""Re-RX (Setiono, Baesens and Mues, 2008): rules over the discrete inputs of a pruned network, refined recursively.

1. Train and prune a network. If only continuous inputs are left, its hyperplanes are the rules.
2. Otherwise grow a tree over its discrete inputs, on the rows that it gets right.
3. For each rule with much support and many errors, begin again on that rule's rows, without the columns that it tests.

Each refinement is kept beside the rule that it refines (`Tree.instead`), and pruning then chooses those that pay.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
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
# The network's answers are free of noise, so a term need do only this share of what it would on the classes.
ANSWERS_PRICE_SHARE = 0.3
RIGHT_ROW_WEIGHT = 0.03  # of a row that the hyperplanes already get right, in choosing a test to put before them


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
    fits = partial(_leaves_room, continuous, budget)
    found = subject(data, network, seed, hidden, coding=coding, fits=fits)
    # A user's network is what is to be explained, so its answers stand for the truth.
    truth = replace(data if network is None else found.answers, weights=data.weights / data.weights.mean())
    truth = _with_queries(truth, seed)
    # In copying the network, the synthetic rows count too. All the rows together weigh what the real ones do.
    row_weights = np.append(truth.weights[: len(data)], np.ones(len(truth) - len(data))) * len(data) / len(truth)
    recursion = Recursion(
        truth=truth,
        answers=replace(truth, y=labels(found.network, truth), weights=row_weights.copy()),
        row_weights=row_weights,
        real_rows=len(data),
        continuous=continuous,
        budget=budget,
        min_support=min_support,
        min_error=min_error,
        is_given=network is not None,
        train=lambda rows: small_network(rows, make_inputs(rows, coding), seed, hidden=1, fits=fits),
        sum_names=score_names(data),
    )
    tree = recursion.explain(found.network, np.arange(len(truth)), {column.name for column in data.columns}, 0)
    recount(tree, recursion.answers)
    price = ANSWERS_PRICE_SHARE * term_price(truth.weights @ (recursion.answers.y != truth.y))
    options = [each for each in frontier(tree, budget + FREE_BANDS) if each.terms - _free_tests(each.tree) <= budget]
    return found.draft(cheapest(options, price))


@dataclass(frozen=True)
class Recursion:
    """What the levels of the recursion share."""

    truth: Dataset  # the real rows, and then synthetic ones of no weight
    answers: Dataset  # Each row's class by the innermost network that has it. It is changed as networks are added.
    row_weights: np.ndarray
    real_rows: int
    continuous: set[str]
    budget: int
    min_support: float
    min_error: float
    is_given: bool  # whether the network is the user's, whose answers no inner one may overrule
    train: Callable[[Dataset], Network]
    sum_names: Iterator[str]

    def explain(self, network: Network, chosen: np.ndarray, usable: set[str], depth: int) -> Tree:
        """The rules of a network on the `chosen` rows. Inner networks may read the `usable` columns."""
        rows = self.truth.take(chosen)
        if not self.is_given:
            self._take_answers(network, rows, chosen)
        discrete = {each.attribute.name for each in network.inputs} - self.continuous
        if not discrete:
            return hyperplanes(network, rows, self.sum_names, self.budget)
        scores, sums = unit_sums(_over(network, self.continuous), rows, self.sum_names)
        right = _only(rows, discrete).take(np.flatnonzero(labels(network, rows) == rows.y))
        tree = cut_back(grow(Sample.of(right), best_split, self.budget), self.budget, COARSE_PRICE * self.real_rows)
        tree.scores = scores
        answers = _only(self.answers, discrete).take(chosen)
        sums = replace(answers, columns=sums.columns)
        tested: dict[Tree, set[str]] = {tree: set()}  # the columns that are tested on the way to each node
        for node, reached in route(tree, rows).items():
            if node.children:
                tested |= dict.fromkeys(node.children, tested[node] | set(names(*node.tests)))
                node.instead = _thresholds(sums.take(reached))
                continue
            if tested[node] and depth < MAX_RECURSION and self._is_weak(class_counts(rows, reached), node.label):
                real = rows.take(reached[chosen[reached] < self.real_rows])
                inner = self.train(_only(real, usable - tested[node]))
                if _improves(inner, network, real):
                    node.instead = self.explain(inner, chosen[reached], usable - tested[node], depth + 1)
                    continue
            node.instead = _follow(answers.take(reached), sums.take(reached), self.budget)
        return tree

    def _take_answers(self, network: Network, rows: Dataset, chosen: np.ndarray) -> None:
        """Make these rows' answers this network's. A close call weighs less, as little is lost if rules differ."""
        by_class = chances(network, Cases.of(network.inputs, rows).x)
        second, first = np.sort(by_class, axis=0)[-2:]
        self.answers.y[chosen] = by_class.argmax(axis=0)
        self.answers.weights[chosen] = self.row_weights[chosen] * np.sqrt(first - second + 1e-9)

    def _is_weak(self, counts: np.ndarray, label: int) -> bool:
        """Whether a rule has the support and the errors for a network of its own."""
        support = counts.sum()
        return bool(support > self.min_support * self.real_rows and counts[label] < (1 - self.min_error) * support)


def _leaves_room(continuous: set[str], budget: int, network: Network) -> bool:
    """Whether a network's hyperplanes leave room in the budget for the rules around them."""
    if len(network.hidden) != 1:
        return False
    planes = _over(network, continuous)
    room = budget if planes.size == network.size else budget // 2
    thresholds = int(planes.layers[0][:-1].any(axis=0).sum())  # at least one for each unit
    return sum_terms(planes) + thresholds <= room


def _with_queries(data: Dataset, seed: int) -> Dataset:
    """The rows, and synthetic ones of no weight: a few hundred answers show too little of a network to copy it."""
    count = MIN_SAMPLE - len(data)
    if count <= 0 or not any(map(is_continuous, data.columns)):
        return data
    made = synthetic_rows(data.columns, count, np.random.default_rng(seed))
    columns = tuple(replace(old, data=np.append(old.data, new.data)) for old, new in zip(data.columns, made))
    return replace(data, columns=columns, y=np.pad(data.y, (0, count)), weights=np.pad(data.weights, (0, count)))


def _free_tests(tree: Tree) -> int:
    """How many of a tree's tests are of scores, and so do not count as terms."""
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
        planes = _thresholds(here)
        if planes:
            wrong = predict(planes, here) != here.y
            if len(np.unique(here.y[wrong])) > 1:
                sample = replace(sample, weights=sample.weights * (wrong + RIGHT_ROW_WEIGHT))
        return best_split(sample)

    tree = grow(Sample.of(answers), split, max_terms)
    for rule, reached in route(tree, answers).items():
        rule.instead = _thresholds(sums.take(reached))
    return tree


def _thresholds(sums: Dataset) -> Tree | None:
    """A small tree over the hidden units' sums alone, if it has anything to tell apart."""
    if not sums.columns or len(np.unique(sums.y)) < 2:
        return None
    return grow(Sample.of(sums), best_split, len(sums.columns) * len(sums.classes) - 1)


def _over(network: Network, wanted: Collection[str]) -> Network:
    """The network with only the links from these columns."""
    kept = np.array([*(each.attribute.name in wanted for each in network.inputs), True])
    return replace(network, layers=(network.layers[0] * kept[:, None], *network.layers[1:]))


def _only(data: Dataset, wanted: Collection[str]) -> Dataset:
    return replace(data, columns=tuple(column for column in data.columns if column.name in wanted))
