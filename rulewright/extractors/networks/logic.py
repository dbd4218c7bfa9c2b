"""Threshold units as if-then rules, and the joining of layers (Towell and Shavlik, 1993; Gridin and Solodovnikov)."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import accumulate
from operator import and_, or_
from typing import Any, NamedTuple

import numpy as np

from rulewright.errors import LimitError
from rulewright.extractors.dataset import Dataset
from rulewright.extractors.networks.model import Network
from rulewright.extractors.networks.units import net_inputs
from rulewright.extractors.settings import check_count
from rulewright.extractors.trees.bitsets import bitset, class_bitsets, unweighted
from rulewright.extractors.trees.conditions import columns_of, holds, terms
from rulewright.extractors.trees.tree import Tree
from rulewright.grammar import build
from rulewright.grammar import model as m
from rulewright.grammar.partition import partitions
from rulewright.records.table import Column

MAX_TERMS = 100
MAX_FAN_IN = 12
MAX_RULES = 20_000  # tried for one unit
MAX_JOINED = 300  # rules kept from one join
MAX_ROWS = 8000
# The share of the rows that a term must put right.
TERM_PRICE = 0.0003


class Term(NamedTuple):
    """A conjunction: for each variable named, a mask of the cells allowed. `rows` are the rows that meet it."""

    masks: dict[Any, int]
    rows: int


class Level(NamedTuple):
    """What a variable adds to a unit's net input in these cells, and the rows that are in them."""

    gain: float
    mask: int
    rows: int


def readable(max_fan_in: int) -> Callable[[Network], bool]:
    """A test that a network has one hidden layer, yes/no inputs, and few links into each hidden unit."""
    check_count("max_fan_in", max_fan_in, 1, 100)
    return lambda network: (
        len(network.hidden) == 1
        and all(each.test is not None for each in network.inputs)
        and np.count_nonzero(network.layers[0][:-1], axis=0).max(initial=0) <= max_fan_in
    )


def unit_rules(variables: dict[Any, list[Level]], threshold: float, everything: int) -> list[Term]:
    """Every least demand on the variables under which their gains reach a threshold, whatever the others do."""
    ladders = sorted(((key, _ladder(levels)) for key, levels in variables.items()), key=lambda pair: -pair[1][0].gain)
    need = threshold - sum(min(level.gain for level in levels) for levels in variables.values())
    within_reach = list(accumulate((ladder[0].gain for _, ladder in reversed(ladders)), initial=0.0))[::-1]
    found: list[Term] = []
    tried = 0

    def extend(start: int, term: Term, need: float, least_step: float) -> None:
        nonlocal tried
        if need <= 0:
            if (tried := tried + 1) > MAX_RULES:
                raise LimitError(
                    f"One unit needs more than {MAX_RULES:,} rules, which is the limit. "
                    'Lower max_fan_in, or try method="trepan" or "neurolinear".'
                )
            if need + least_step > 0:
                found.append(term)
            return
        for position in range(start, len(ladders)):
            if within_reach[position] < need:
                return
            key, ladder = ladders[position]
            for rung, lower in zip(ladder, ladder[1:]):
                stricter = Term({**term.masks, key: rung.mask}, term.rows & rung.rows)
                extend(position + 1, stricter, need - rung.gain, min(least_step, rung.gain - lower.gain))

    extend(0, Term({}, everything), need, np.inf)
    return found


def _ladder(levels: list[Level]) -> list[Level]:
    """From the top down, each gain above the least, with all the cells that give at least as much."""
    gains = sorted({level.gain for level in levels}, reverse=True)
    return [
        Level(gain - gains[-1], reduce(or_, (each.mask for each in above)), reduce(or_, (each.rows for each in above)))
        for gain in gains
        for above in [[level for level in levels if level.gain >= gain]]
    ]


def join(choices: Sequence[list[Term]], everything: int) -> list[Term]:
    """Conjunctions of one term from each list. Of the whole product, only enough to cover the rows are made."""
    if len(choices) == 1:
        return [term for term in choices[0] if term.rows]
    left = reduce(and_, (reduce(or_, (term.rows for term in each), 0) for each in choices), everything)
    joined: list[Term] = []
    while left and len(joined) < MAX_JOINED:
        row, masks, rows = left & -left, dict[Any, int](), everything
        for options in choices:
            wanted = rows & left
            best = max(
                (term for term in options if term.rows & row),
                key=lambda term: ((term.rows & wanted).bit_count(), -len(term.masks.keys() - masks.keys())),
            )
            masks |= {key: mask & masks.get(key, mask) for key, mask in best.masks.items()}
            rows &= best.rows
        joined.append(Term(masks, rows))
        left &= ~rows
    return joined


class FirstLayer:
    """A network's hidden units, over the cells into which its yes/no inputs cut the user's columns."""

    def __init__(self, network: Network, answers: Dataset, seed: int) -> None:
        self.network, self.data = network, unweighted(answers, MAX_ROWS, np.random.default_rng(seed))
        self.everything = (1 << len(self.data)) - 1
        columns = columns_of(self.data)
        tests: list[Any] = [each.test for each in network.inputs]
        read = {each.attribute.name: columns[each.attribute.name].attribute for each in network.inputs}
        self.partitions = partitions(read, tests)
        self.masks = [self.partitions[each.attribute.name].mask(test) for each, test in zip(network.inputs, tests)]
        self.passed = [bitset(holds(test, columns)) for test in tests]
        nets = net_inputs(network, self.data)
        self.units = replace(
            self.data, columns=tuple(Column(m.Attribute(str(i), "number"), n) for i, n in enumerate(nets))
        )
        self._described: dict[tuple[m.Condition, bool], list[Term]] = {}

    def rules(self, boundary: Any, passes: bool) -> list[Term]:
        """The rules over the columns under which a test of one of `units` passes, or fails."""
        if (boundary, passes) not in self._described:
            sign = 1 if (boundary.op == ">=") == passes else -1
            *weights, bias = sign * self.network.layers[0][:, int(boundary.left.name)]
            variables = {name: self._levels(name, weights) for name in self.partitions}
            self._described[boundary, passes] = unit_rules(
                variables, sign * boundary.right.value - bias, self.everything
            )
        return self._described[boundary, passes]

    def _levels(self, name: str, weights: list[float]) -> list[Level]:
        levels = [Level(0.0, self.partitions[name].possible, self.everything)]
        for each, weight, mask, rows in zip(self.network.inputs, weights, self.masks, self.passed):
            if weight and each.attribute.name == name:
                sides = ((weight, mask, rows), (0.0, ~mask, ~rows))
                levels = [Level(a.gain + w, a.mask & cells, a.rows & on) for a in levels for w, cells, on in sides]
                levels = [level for level in levels if level.mask]
        return levels

    def substitute(self, demands: Iterable[tuple[m.Condition, bool]]) -> list[Term]:
        """The rules over the columns for one rule over the hidden units."""
        return join([self.rules(*demand) for demand in demands], self.everything)

    def condition(self, term: Term) -> m.Condition | None:
        return build.all_of(
            each.condition(term.masks[name]) for name, each in self.partitions.items() if name in term.masks
        )

    def decision_list(self, rules: list[list[Term]], max_terms: int) -> Tree:
        """Of each class's rules, those that keep most agreement with the network in this size. The rest is a default."""
        classes = class_bitsets(self.data)
        sizes: dict[tuple[str, int], int] = {}
        for name, mask in {pair for each in rules for term in each for pair in term.masks.items()}:
            sizes[name, mask] = terms(self.partitions[name].condition(mask))
        offers = [
            (label, term, size)
            for label, each in enumerate(rules)
            for term in each
            if (size := sum(sizes[pair] for pair in term.masks.items()))
        ]
        price = TERM_PRICE * len(self.data)

        def choose(default: int) -> tuple[float, int, list[tuple[int, Term, int]]]:
            left, room, worth = self.everything, max_terms, float(classes[default].bit_count())
            chosen: list[tuple[int, Term, int]] = []
            live = [offer for offer in offers if offer[0] != default]
            while live := [offer for offer in live if offer[2] <= room and offer[1].rows & left]:
                right, wrong = [each & left for each in classes], classes[default] & left
                gains = [(t.rows & right[label]).bit_count() - (t.rows & wrong).bit_count() for label, t, _ in live]
                gain, (_, term, size) = best = max(zip(gains, live), key=lambda pair: pair[0] / pair[1][2])
                if gain <= price * size:
                    break
                chosen.append(best[1])
                left, room, worth = left & ~term.rows, room - size, worth + gain - price * size
            return worth, default, chosen

        commonest = sorted(range(len(classes)), key=lambda label: -classes[label].bit_count())[:2]
        _, default, chosen = max(map(choose, commonest), key=lambda result: result[0])
        leaves = [Tree(np.eye(len(classes))[label]) for label in (*(offer[0] for offer in chosen), default)]
        tests: Any = tuple(self.condition(term) for _, term, _ in chosen)
        return Tree(leaves[-1].counts, tests, tuple(leaves) if tests else ())
