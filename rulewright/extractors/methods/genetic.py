"""Evolved trees (Koza, 1991; Papagelis and Kalles, 2001): tournaments, subtree crossover and mutation."""

from __future__ import annotations

import random
from functools import partial
from operator import attrgetter
from typing import NamedTuple, TypeAlias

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
FOUNDER_ROWS = 8, 2000  # Each is grown on half the rows, but within these bounds.
THRESHOLDS_PER_COLUMN = 8
RANDOM_DEPTH = 3  # of the random trees in the first generation
# A change is to a subtree. The walk down to it stops at each node with a chance that is drawn from this range.
STOP_CHANCES = 0.15, 0.5
CROSSOVER_CHANCE = 0.35  # The other changes are mutations.
FOUNDER_CHANCE = 0.1  # Part of that is for a subtree from a founder, so that good parts which died out can return.


class Node(NamedTuple):
    """The position of a test, and the subtrees for the rows that pass it and fail it."""

    test: int
    yes: Genome
    no: Genome


Genome: TypeAlias = Node | None  # None is a leaf.


class Individual(NamedTuple):
    cost: float
    genome: Genome


class Trimmed(NamedTuple):
    """A genome without the subtrees that do not pay for themselves on some rows, and those rows' count by class."""

    cost: float
    terms: int
    genome: Genome
    counts: list[int]


def fit(
    data: Dataset, *, seed: int, max_terms: int | None = None, population: int = 50, generations: int = 150
) -> Draft:
    """The fittest tree found, where fitness is errors plus a price for each term."""
    check_count("population", population, 4, 10_000)
    check_count("generations", generations, 0, 100_000)
    budget, rng = max_terms or MAX_TERMS, np.random.default_rng(seed)
    sample = unweighted(data, MAX_ROWS, rng)
    # Greedy trees of small samples give the first generation useful parts, and random trees give it variety.
    least, most = FOUNDER_ROWS
    parts = [at_most(sample, min(most, max(len(sample) // 2, least)), rng) for _ in range(GROWN_FOUNDERS)]
    founders = [grow(Sample.of(part), partial(best_split, min_rows=1), budget // 2) for part in parts]
    breeder = Breeder(sample, founders, budget, random.Random(seed))
    people = [breeder.judge(genome) for genome in breeder.founders[:population]]
    people += [breeder.judge(breeder.random_tree(RANDOM_DEPTH)) for _ in range(population - len(people))]
    for _ in range(generations):
        children = [breeder.judge(breeder.breed(people)) for _ in range(population)]
        # Equal fitness nearly always means the same tree, and keeping one of each keeps the variety.
        by_cost = {each.cost: each for each in (*people, *children)}
        people = [by_cost[cost] for cost in sorted(by_cost)[:population]]
    tree = breeder.tree(_fittest(people))
    recount(tree, data)
    return to_draft(cut_back(tree, budget), data)


def _fittest(people: list[Individual]) -> Genome:
    return min(people, key=attrgetter("cost")).genome


class Breeder:
    """Makes, changes and judges genomes, with each test's rows as a bitset."""

    def __init__(self, data: Dataset, founders: list[Tree], max_terms: int, rng: random.Random) -> None:
        self.rng, self.max_terms, self.rows = rng, max_terms, len(data)
        self.everything = (1 << len(data)) - 1
        usual = [test for column in data.columns for test in column_tests(column, data, THRESHOLDS_PER_COLUMN)]
        self.positions = {test: position for position, test in enumerate(usual)}
        self.founders = [self._genome(tree) for tree in founders]  # This adds their own tests to the positions.
        self.tests: list[m.Condition] = list(self.positions)
        self.passed = [bitset(holds(test, columns_of(data))) for test in self.tests]
        self.sizes = [terms(test) for test in self.tests]
        self.classes = class_bitsets(data)
        # The price of a term depends on the errors of a good tree, which are its cost while terms are free.
        self.price = 0.0
        self.price = term_price(min(self._trim(genome, self.everything, 0).cost for genome in self.founders))

    def _genome(self, tree: Tree) -> Genome:
        if not tree.tests:
            return None
        yes, no = map(self._genome, tree.children)
        return Node(self.positions.setdefault(tree.tests[0], len(self.positions)), yes, no)

    def tree(self, genome: Genome) -> Tree:
        counts = np.zeros(len(self.classes))
        if genome is None:
            return Tree(counts)
        return Tree(counts, (self.tests[genome.test],), (self.tree(genome.yes), self.tree(genome.no)))

    def random_tree(self, depth: int) -> Genome:
        if not (depth and self.tests):
            return None
        return Node(self.rng.randrange(len(self.tests)), self.random_tree(depth - 1), self.random_tree(depth - 1))

    def judge(self, genome: Genome) -> Individual:
        """The genome, trimmed, with its cost. One that is over the budget costs more than any within it."""
        trimmed = self._trim(genome, self.everything, 0)
        excess = self.rows * trimmed.terms if trimmed.terms > self.max_terms else 0
        return Individual(trimmed.cost + excess, trimmed.genome)

    def _trim(self, genome: Genome, rows: int, depth: int) -> Trimmed:
        if genome is None or depth == MAX_DEPTH:
            counts = [(rows & each).bit_count() for each in self.classes]
            return Trimmed(sum(counts) - max(counts), 0, None, counts)
        passed = rows & self.passed[genome.test]
        if not passed or passed == rows:
            return self._trim(genome.yes if passed else genome.no, rows, depth)
        yes, no = self._trim(genome.yes, passed, depth + 1), self._trim(genome.no, rows ^ passed, depth + 1)
        counts = [one + other for one, other in zip(yes.counts, no.counts)]
        size = self.sizes[genome.test]
        cost, as_leaf = yes.cost + no.cost + self.price * size, sum(counts) - max(counts)
        if as_leaf <= cost:
            return Trimmed(as_leaf, 0, None, counts)
        return Trimmed(cost, yes.terms + no.terms + size, Node(genome.test, yes.genome, no.genome), counts)

    def breed(self, people: list[Individual]) -> Genome:
        """The winner of a tournament of two, with one subtree crossed with another winner's or mutated."""
        mother, father = (_fittest(self.rng.choices(people, k=2)) for _ in range(2))
        return self._change(mother, father, self.rng.uniform(*STOP_CHANCES)) if self.tests else None

    def _change(self, genome: Genome, other: Genome, stop: float) -> Genome:
        rng = self.rng
        if genome and rng.random() > stop:
            if rng.random() < 0.5:
                return genome._replace(yes=self._change(genome.yes, other, stop))
            return genome._replace(no=self._change(genome.no, other, stop))
        draw, fresh = rng.random(), rng.randrange(len(self.tests))
        if draw < CROSSOVER_CHANCE:
            return self._subtree(rng.choice(self.founders) if draw < FOUNDER_CHANCE else other, stop)
        if genome is None:
            return self.random_tree(rng.choice((1, 2, 2, 3)))
        # Neighbouring positions are neighbouring thresholds of one column.
        near = min(max(genome.test + rng.choice((-2, -1, 1, 2)), 0), len(self.tests) - 1)
        retested = [genome._replace(test=fresh), genome._replace(test=near)]
        under_a_new_test = [Node(fresh, genome, None), Node(fresh, None, genome)]
        return rng.choice([*retested, *under_a_new_test, genome.yes, genome.no])

    def _subtree(self, genome: Genome, stop: float) -> Genome:
        """The subtree at the end of a random walk down a genome."""
        while genome and self.rng.random() > stop and (genome.yes or genome.no):
            genome = self.rng.choice([each for each in (genome.yes, genome.no) if each])
        return genome
