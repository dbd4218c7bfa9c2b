"""Threshold units as if-then rules, and the joining of layers (Towell and Shavlik, 1993; Gridin and Solodovnikov)."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import accumulate, pairwise
from operator import and_, or_
from typing import Any, NamedTuple

import numpy as np

from rulewright.arguments import check_count
from rulewright.errors import LimitError
from rulewright.extractors.networks.model import Network
from rulewright.extractors.networks.units import net_inputs
from rulewright.extractors.training.dataset import Dataset
from rulewright.extractors.trees.bitsets import bitset, class_bitsets, unweighted
from rulewright.extractors.trees.conditions import columns_of, holds, terms
from rulewright.extractors.trees.tree import Tree
from rulewright.grammar import build
from rulewright.grammar import model as m
from rulewright.grammar.partition import partitions
from rulewright.records.column import Column

MAX_TERMS = 100
MAX_FAN_IN = 12
MAX_RULES = 20_000  # tried for one unit
MAX_JOINED = 300  # rules kept from one join
MAX_ROWS = 8000
MAX_SHORTENED = 400  # rules of which shorter forms are tried
# The share of the rows outside the commonest class that a term must put right.
TERM_PRICE = 0.003
ERROR_WEIGHTS = 2, 6  # Shortened rules are not exact, so covering is tried with an error counting this many rows.


class Term(NamedTuple):
    """A conjunction: for each variable named, a mask of the cells allowed. `rows` are the rows that meet it."""

    masks: dict[Any, int]
    rows: int


class Level(NamedTuple):
    """What a variable adds to a unit's net input in these cells, and the rows that are in them."""

    gain: float
    mask: int
    rows: int


class Offer(NamedTuple):
    """A rule that may be kept: its class, its columns and their masks, the rows that meet it, and its terms."""

    label: int
    pairs: tuple[tuple[str, int], ...]
    rows: int
    size: int


class Covering(NamedTuple):
    """A list of rules, and the class for the rows that meet none."""

    errors: int
    size: int
    default: int
    rules: list[Offer]


def readable(max_fan_in: int) -> Callable[[Network], bool]:
    """A test that a network has one hidden layer, yes/no inputs, and few links into each hidden unit."""
    check_count("max_fan_in", max_fan_in, 1, 100)
    return lambda network: (
        len(network.hidden) == 1
        and all(each.test is not None for each in network.inputs)
        and np.count_nonzero(network.layers[0][:-1], axis=0).max(initial=0) <= max_fan_in
    )


def unit_rules(variables: dict[Any, list[Level]], threshold: float, everything: int) -> list[Term]:
    """Every minimal conjunction under which the variables' gains reach a threshold, whatever the others do.

    It is the depth-first subset search of Towell and Shavlik, with the variables in order of their greatest gain.
    """
    ladders = sorted(((key, _ladder(levels)) for key, levels in variables.items()), key=lambda pair: -pair[1][0].gain)
    need = threshold - sum(min(level.gain for level in levels) for levels in variables.values())
    within_reach = list(accumulate((ladder[0].gain for _, ladder in reversed(ladders)), initial=0.0))[::-1]
    found: list[Term] = []
    tried = 0

    def extend(start: int, term: Term, need: float, least_step: float) -> None:
        nonlocal tried
        if need <= 0:
            tried += 1
            if tried > MAX_RULES:
                raise LimitError(
                    f"One unit needs more than {MAX_RULES:,} rules, which is the limit. "
                    'Lower max_fan_in, or try method="trepan" or "neurolinear".'
                )
            if need + least_step > 0:  # Otherwise one of its tests could be weaker, so it is not minimal.
                found.append(term)
            return
        for position in range(start, len(ladders)):
            if within_reach[position] < need:
                return
            key, ladder = ladders[position]
            for rung, lower in pairwise(ladder):
                stricter = Term({**term.masks, key: rung.mask}, term.rows & rung.rows)
                extend(position + 1, stricter, need - rung.gain, min(least_step, rung.gain - lower.gain))

    extend(0, Term({}, everything), need, np.inf)
    return found


def _ladder(levels: list[Level]) -> list[Level]:
    """From the top down, each gain above the least, with all the cells that give at least as much."""
    gains = sorted({level.gain for level in levels}, reverse=True)
    ladder = []
    for gain in gains:
        above = [level for level in levels if level.gain >= gain]
        mask, rows = reduce(or_, (each.mask for each in above)), reduce(or_, (each.rows for each in above))
        ladder.append(Level(gain - gains[-1], mask, rows))
    return ladder


def join(choices: Sequence[list[Term]], everything: int) -> list[Term]:
    """Conjunctions of one term from each list. Of the whole product, only enough to cover the rows are made."""
    if len(choices) == 1:
        return [term for term in choices[0] if term.rows]
    left = reduce(and_, (reduce(or_, (term.rows for term in each), 0) for each in choices), everything)
    joined: list[Term] = []
    while left and len(joined) < MAX_JOINED:
        row = left & -left  # the first that is not yet covered
        masks: dict[Any, int] = {}
        rows = everything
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

    def decision_list(self, rules: list[list[Term]], max_terms: int) -> Tree:
        """Of each class's rules, those that keep most agreement with the network in this size. The rest is a default.

        If the rules as they are cannot agree on every row, shorter forms of them compete too.
        """
        classes, columns = class_bitsets(self.data), columns_of(self.data)
        used = {pair for each in rules for term in each for pair in term.masks.items()}
        tests = {pair: test for pair in used if (test := self.partitions[pair[0]].condition(pair[1]))}
        parts = {pair: (bitset(holds(test, columns)), terms(test)) for pair, test in tests.items()}
        order = {name: i for i, name in enumerate(self.partitions)}

        def offer(label: int, pairs: Iterable[tuple[str, int]]) -> Offer:
            pairs = tuple(sorted(pairs, key=lambda pair: order[pair[0]]))
            rows = reduce(and_, (parts[pair][0] for pair in pairs), self.everything)
            return Offer(label, pairs, rows, sum(parts[pair][1] for pair in pairs))

        exact = [offer(i, term.masks.items() & tests.keys()) for i, each in enumerate(rules) for term in each]
        exact = [each for each in exact if each.size]
        defaults = sorted(range(len(classes)), key=lambda label: -classes[label].bit_count())[:2]
        price = TERM_PRICE * (len(self.data) - classes[defaults[0]].bit_count())
        found = [_cover(exact, classes, default, max_terms, price, 1) for default in defaults]
        if all(each.errors for each in found):
            shorter = _with_shorter_forms(exact, classes, offer)
            found += [
                _cover(shorter, classes, default, max_terms, price, error_weight)
                for default in defaults
                for error_weight in ERROR_WEIGHTS
            ]
        best = min(found, key=lambda each: each.errors + price * each.size)
        default, chosen = best.default, best.rules
        leaves = [Tree(np.eye(len(classes))[label]) for label in (*(each.label for each in chosen), default)]
        conditions: Any = tuple(build.all_of(tests[pair] for pair in each.pairs) for each in chosen)
        return Tree(leaves[-1].counts, conditions, tuple(leaves) if chosen else ())


def _with_shorter_forms(
    exact: list[Offer], classes: list[int], offer: Callable[[int, Iterable[tuple[str, int]]], Offer]
) -> list[Offer]:
    """The rules that cover the most for their size, and each again and again without the test that it misses least."""

    def precision(rule: Offer) -> float:
        return (rule.rows & classes[rule.label]).bit_count() / (rule.rows.bit_count() + 1)

    widest = sorted(exact, key=lambda each: -each.rows.bit_count() / each.size)[:MAX_SHORTENED]
    found = dict.fromkeys(widest)
    for rule in list(found):
        while len(rule.pairs) > 1:
            rule = max((offer(rule.label, set(rule.pairs) - {pair}) for pair in rule.pairs), key=precision)
            if rule in found:
                break
            found[rule] = None
    return list(found)


def _cover(
    offers: list[Offer], classes: list[int], default: int, max_terms: int, price: float, error_weight: int
) -> Covering:
    """Greedy covering, where a row made wrong counts as `error_weight` rows made right."""
    left = reduce(or_, classes)
    errors, size = (left ^ classes[default]).bit_count(), 0
    chosen: list[Offer] = []
    live = [each for each in offers if each.label != default]

    def gain_per_term(rule: Offer) -> float:
        covered = rule.rows & left
        right = (covered & classes[rule.label]).bit_count()
        return (right - error_weight * (covered.bit_count() - right)) / rule.size

    while True:
        live = [each for each in live if size + each.size <= max_terms and each.rows & left]
        best = max(live, key=gain_per_term, default=None)
        if best is None or gain_per_term(best) <= price:
            return Covering(errors, size, default, chosen)
        covered = best.rows & left
        errors += (covered & classes[default]).bit_count() - (covered & classes[best.label]).bit_count()
        left, size = left & ~covered, size + best.size
        chosen.append(best)
