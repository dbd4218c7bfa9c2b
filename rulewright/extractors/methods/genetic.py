"""Evolved trees (Koza, 1991; Papagelis and Kalles, 2001): tournaments, subtree crossover and mutation."""

from __future__ import annotations

import random
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from rulewright.arguments import check_count
from rulewright.extractors.training.dataset import Dataset, Draft
from rulewright.extractors.trees.bitsets import at_most, bitset, class_bitsets, unweighted
from rulewright.extractors.trees.conditions import columns_of, holds, terms
from rulewright.extractors.trees.grow import MAX_DEPTH, Sample, grow
from rulewright.extractors.trees.splits import best_split, column_tests
from rulewright.extractors.trees.tree import Tree, cut_back, recount, term_price, to_draft
from rulewright.grammar import model as m

MAX_TERMS = 40
MAX_ROWS = 10_000
GROWN_FOUNDERS = 6
# None for a leaf, or else the position of a test, and the subtrees for the rows that pass and fail it.
Genome: TypeAlias = tuple[int, Any, Any] | None


def fit(
    data: Dataset, *, seed: int, max_terms: int | None = None, population: int = 50, generations: int = 150
) -> Draft:
    """The fittest tree found, where fitness is errors plus a price for each term."""
    check_count("population", population, 4, 10_000)
    check_count("generations", generations, 0, 100_000)
    budget, rng = max_terms or MAX_TERMS, np.random.default_rng(seed)
    sample = unweighted(data, MAX_ROWS, rng)
    # Greedy trees of small samples give the first generation useful parts, and random trees give it variety.
    parts = (at_most(sample, min(2000, max(len(sample) // 2, 8)), rng) for _ in range(GROWN_FOUNDERS))
    founders = [grow(Sample.of(part), partial(best_split, min_rows=1), budget // 2) for part in parts]
    breeder = Breeder(sample, founders, budget, random.Random(seed))
    people = [breeder.judge(genome) for genome in breeder.founders[:population]]
    people += [breeder.judge(breeder.random_tree(3)) for _ in range(population - len(people))]
    for _ in range(generations):
        children = [breeder.judge(breeder.breed(people)) for _ in range(population)]
        # Equal fitness nearly always means the same tree, and keeping one of each keeps the variety.
        people = sorted(dict([*people, *children]).items(), key=lambda person: person[0])[:population]
    tree = breeder.tree(min(people, key=lambda person: person[0])[1])
    recount(tree, data)
    return to_draft(cut_back(tree, budget), data)


class Breeder:
    """Makes, changes and judges genomes, with each test's rows as a bitset."""

    def __init__(self, data: Dataset, founders: list[Tree], max_terms: int, rng: random.Random) -> None:
        self.rng, self.max_terms, self.everything = rng, max_terms, (1 << len(data)) - 1
        self.positions = {test: i for i, test in enumerate(t for c in data.columns for t in column_tests(c, data, 8))}
        self.founders = [self._genome(tree) for tree in founders]
        self.tests: list[m.Condition] = list(self.positions)
        self.passed = [bitset(holds(test, columns_of(data))) for test in self.tests]
        self.sizes = [terms(test) for test in self.tests]
        self.classes = class_bitsets(data)
        self.price = 0.0
        self.price = term_price(min(self._trim(genome, self.everything, 0)[0] for genome in self.founders))

    def _genome(self, tree: Tree) -> Genome:
        if not tree.tests:
            return None
        yes, no = map(self._genome, tree.children)
        return self.positions.setdefault(tree.tests[0], len(self.positions)), yes, no

    def tree(self, genome: Genome) -> Tree:
        counts = np.zeros(len(self.classes))
        return Tree(counts, (self.tests[genome[0]],), tuple(map(self.tree, genome[1:]))) if genome else Tree(counts)

    def random_tree(self, depth: int) -> Genome:
        if not (depth and self.tests):
            return None
        return self.rng.randrange(len(self.tests)), self.random_tree(depth - 1), self.random_tree(depth - 1)

    def judge(self, genome: Genome) -> tuple[float, Genome]:
        """A genome's cost, and the genome without the subtrees that do not pay for themselves."""
        cost, size, genome, _ = self._trim(genome, self.everything, 0)
        return cost + (self.everything.bit_length() * size if size > self.max_terms else 0), genome

    def _trim(self, genome: Genome, rows: int, depth: int) -> tuple[float, int, Genome, list[int]]:
        if genome is None or depth == MAX_DEPTH:
            counts = [(rows & each).bit_count() for each in self.classes]
            return sum(counts) - max(counts), 0, None, counts
        test, yes, no = genome
        passed = rows & self.passed[test]
        if not passed or passed == rows:
            return self._trim(yes if passed else no, rows, depth)
        one, two = self._trim(yes, passed, depth + 1), self._trim(no, rows ^ passed, depth + 1)
        counts = [a + b for a, b in zip(one[3], two[3])]
        cost, as_leaf = one[0] + two[0] + self.price * self.sizes[test], sum(counts) - max(counts)
        if as_leaf <= cost:
            return as_leaf, 0, None, counts
        return cost, one[1] + two[1] + self.sizes[test], (test, one[2], two[2]), counts

    def breed(self, people: list[tuple[float, Genome]]) -> Genome:
        """The winner of a tournament, with one subtree crossed with another winner's or mutated."""
        mother, father = (min(self.rng.choices(people, k=2), key=lambda person: person[0])[1] for _ in range(2))
        return self._change(mother, father, self.rng.uniform(0.15, 0.5)) if self.tests else None

    def _change(self, genome: Genome, other: Genome, stop: float) -> Genome:
        rng = self.rng
        if genome and rng.random() > stop:
            test, yes, no = genome
            if rng.random() < 0.5:
                return test, self._change(yes, other, stop), no
            return test, yes, self._change(no, other, stop)
        draw, fresh = rng.random(), rng.randrange(len(self.tests))
        if draw < 0.35:
            other = rng.choice(self.founders) if draw < 0.1 else other
            while other and rng.random() > stop and (below := [each for each in other[1:] if each]):
                other = rng.choice(below)
            return other
        if genome is None:
            return self.random_tree(rng.choice((1, 2, 2, 3)))
        test, yes, no = genome
        # Neighbouring positions are neighbouring thresholds of one column.
        near = min(max(test + rng.choice((-2, -1, 1, 2)), 0), len(self.tests) - 1)
        return rng.choice([(fresh, yes, no), (near, yes, no), (fresh, genome, None), (fresh, None, genome), yes, no])
