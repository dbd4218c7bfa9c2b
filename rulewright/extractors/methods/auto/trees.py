"""Rule lists and trees: how the shared grower is to split a node, and how its pruning is to judge one.

A split is a conjunction of tests, found by beam search on a grid. A list is a tree whose every yes is a leaf.

Growing and pruning are `extractors.trees`, as for the named methods. Only the finding of a split is not shared with
`trees.splits`. That one follows Quinlan's papers, with every distinct value, one test at a time, and a branch for each
category. This one scans a whole beam in one pass over coarse bins, for soft labels and amounts as well. Either would
be slower, or unlike its paper, for doing the other's job.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rulewright.extractors.methods.auto.grid import Scan
from rulewright.extractors.methods.auto.losses import TINY, Softmax, Squared
from rulewright.extractors.methods.auto.task import Task
from rulewright.extractors.methods.auto.terms import Terms, condition, conjoin
from rulewright.extractors.methods.auto.thresholds import SLACK_NATS, SLACK_SHARE, refine_tests
from rulewright.extractors.trees.conditions import terms as count_terms
from rulewright.extractors.trees.grow import MAX_DEPTH, grow
from rulewright.extractors.trees.tree import Criterion, Pruned, Tree, frontier
from rulewright.grammar import model as m

TESTS_PER_RULE = 4
BEAM = 4
SCAN_ROWS = 6000
SELECTION_PENALTY = 0.9  # nats for each nat of choice among tests. Leaves are not shrunk, so it is more than a score's.
ERRORS_SHARE = 0.25  # of a plain leaf's cost. Errors alone are too noisy to prune by.
NATS_PER_ERROR = 1.4  # Near even odds, a Brier score of 1 is about this much log loss.
OVERGROWTH = 1.5  # A tree is grown to this many times its budget, since a poor split may lead to a good one.
FLOOR = 0.2  # For the same reason, a split is made if it gains this share of the price of its terms.
WEAK_NATS = 3  # If no test gains this much alone, many are tried as stems, for a pair that only works together.
RULE_CLASSES = 8  # A rule is sought for this many of the commonest classes that are left.
M_ROWS, M_SHARE = 12, 0.02  # the imagined rows of the m-estimate that ranks rules (Cestnik, 1990)
FEWEST_AMOUNTS = 10  # rows in a leaf that gives their mean
HALF_A_ROW = 0.5  # Weights are fractions, so less than this counts as no row.
SPLIT_NATS = 0.5  # what a split gains by chance even if nothing was chosen, from fitting one more leaf
STEM_PENALTY_SHARE = 0.7  # A stem may gain less than a whole rule must, as its further tests may make up for it.
TIE_BREAK = 0.05  # rows for each nat of choice, so that the simpler of two like rules wins
PURE = 1e-4  # A node with less loss than this is not split.
SETTLING_ROUNDS = 4


class Split(NamedTuple):
    """Tests worth making, and the loss that they save for each term, after their selection penalty."""

    rate: float
    tests: Terms


NO_SPLIT = Split(-np.inf, ())


class Stem(NamedTuple):
    """The start of a rule, and the class that it is to pick out."""

    label: int
    tests: Terms


class Splitter:
    """Finds splits for one task. A node is judged by the sums of `statistics` over its rows.

    Those are the mass of each class, or for amounts the weighted amount, the weight and the weighted square.
    """

    def __init__(self, task: Task, penalty_scale: float = 1.0) -> None:
        self.task, self.grid, target = task, task.grid, task.target
        self.is_amount = isinstance(target, Squared)
        if isinstance(target, Squared):
            amounts = target.y.astype(float)
            self.statistics = target.weights * np.array([amounts, np.ones(len(amounts)), amounts**2])
        else:
            self.statistics = target.mass
        self.choice_penalty = penalty_scale * (SELECTION_PENALTY if task.noisy else SELECTION_PENALTY / 2)
        self.made: dict[m.Condition, Terms] = {}  # the tests of each split

    def impurity(self, sums: np.ndarray, axis: int = 0) -> np.ndarray:
        """The loss of leaves with these sums."""
        if self.is_amount:
            amount, weight, square = np.moveaxis(sums, axis, 0)
            return (square - amount**2 / np.maximum(weight, TINY)) / 2
        return entropy(sums, axis)

    def leaf_cost(self, node: Tree) -> float:
        """What pruning charges a leaf.

        Log loss compares with a score's, and ranks a rare class. Among other plain rules it would spend terms on
        telling sure from surer, so there the charge is the Brier score and the errors.
        """
        if self.is_amount or self.task.is_rare or not self.task.plain:
            return float(self.impurity(node.counts))
        counts = node.counts
        brier = counts.sum() - counts @ counts / (counts.sum() + TINY)
        return float(NATS_PER_ERROR * ((1 - ERRORS_SHARE) * brier + ERRORS_SHARE * node.errors))

    def dispersion(self, sums: np.ndarray) -> float:
        """The loss that is worth one nat at a node: for amounts, their variance there."""
        if not self.is_amount:
            return 1.0
        _, weight, _ = sums
        return max(2 * float(self.impurity(sums)) / (weight + TINY), TINY)

    def penalty(self, tests: Terms) -> float:
        """What a split must gain, in nats, to be more than chance."""
        return SPLIT_NATS + self.choice_penalty * self.grid.cost(tests)

    def prunings(self, find: Callable[[np.ndarray], Split | None], is_list: bool) -> list[Pruned]:
        """The best pruning at each size of the tree that `find` grows. Its first split is there even if it loses."""
        task = self.task
        typical_price = task.price(0.5, task.budget // 2)  # with half the loss explained, in half the budget
        floor = FLOOR * task.target.null * typical_price - SPLIT_NATS
        root = Rows(self, find, np.arange(self.grid.rows), floor, is_list)
        tree = grow(root, Rows.split, int(OVERGROWTH * task.budget) + 2)
        criterion = Criterion(
            leaf=self.leaf_cost,
            split=lambda node: self.penalty(self.made[node.tests[0]]) * self.dispersion(node.counts),
        )
        found = frontier(tree, task.budget, criterion)
        if tree.tests:
            stump = replace(tree, children=tuple(Tree(child.counts) for child in tree.children))
            risk = criterion.split(tree) + sum(map(criterion.leaf, stump.children))
            found.append(Pruned(count_terms(*tree.tests), risk, stump))
        return found

    def best_split(self, rows: np.ndarray, depth: int) -> Split | None:
        """The conjunction of up to `depth` tests that saves the most loss on these rows for each term."""
        grid = self.grid
        rows, statistics = self._thinned(rows)
        if not self.is_amount:
            totals = statistics.sum(axis=1)
            statistics = statistics[np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]]
        dispersion = self.dispersion(statistics.sum(axis=1))
        # A node with few of the rows is not worth a wide beam.
        is_large = 4 * len(rows) > min(grid.rows, SCAN_ROWS)
        best: Split | None = None
        stems: list[Terms] = [()]
        for length in range(1, depth + 1):
            scan, gains = self._gains(rows, statistics, stems)
            is_stuck = length == 1 and is_large and gains.max() < WEAK_NATS
            # Both sides of each test that is taken become stems, so the beam is twice as wide as this.
            taken = 1 if length == depth else 4 * BEAM if is_stuck else BEAM // 2
            grown: list[Terms] = []
            for number, stem in self._leaders(gains, taken, above=-np.inf):
                test = grid.test(scan, number, stem)
                tests = conjoin((*stems[stem], test))
                rate = dispersion * float(gains[number, stem]) / len(tests)
                if best is None or rate > max(best.rate, 0):
                    best = Split(rate, tests)
                grown += [conjoin((*stems[stem], side)) for side in grid.sides(test)]
            stems = list(dict.fromkeys(grown))
            if not stems:
                break
        return best

    def _gains(self, rows: np.ndarray, statistics: np.ndarray, stems: list[Terms]) -> tuple[Scan, np.ndarray]:
        """By test and stem, the nats gained by setting apart the rows that pass both, less the selection penalty."""
        grid, totals = self.grid, statistics.sum(axis=1)
        # The scan orders categories by its first two channels. For classes the second must be added: the weight.
        channels = statistics if self.is_amount else np.insert(statistics, 1, statistics.sum(axis=0), axis=0)
        inside = np.array([grid.values(stem)[rows] for stem in stems]).T
        scan = grid.scan(rows, channels.T[:, :, None] * inside[:, None, :])
        passing = scan.under if self.is_amount else np.delete(scan.under, 1, axis=1)
        saved = self.impurity(totals) - self.impurity(passing, 1) - self.impurity(totals[:, None] - passing, 1)
        gains = saved / self.dispersion(totals)
        gains -= self.choice_penalty * grid.costs[:, None] + [self.penalty(stem) for stem in stems]
        fewest = FEWEST_AMOUNTS if self.is_amount and grid.rows >= 4 * FEWEST_AMOUNTS else HALF_A_ROW
        size, stem_size = scan.under[:, 1], scan.totals[1]
        gains[(size < fewest) | (size > stem_size - fewest)] = -np.inf
        return scan, gains

    def _leaders(self, merits: np.ndarray, count: int, above: float) -> Iterator[tuple[int, int]]:
        """The best few pairs of a test's number and a stem, with at most one test of a column for each stem."""
        merits = merits.copy()
        for _ in range(count):
            number, stem = divmod(int(merits.argmax()), merits.shape[1])
            if not merits[number, stem] > above:
                return
            yield number, stem
            merits[self.grid.column_of == self.grid.column_of[number], stem] = -np.inf

    def best_rule(self, rows: np.ndarray, wanted: int | None = None) -> Split | None:
        """The conjunction that best picks out one class among these rows: any class, or the `wanted` one."""
        grid, task = self.grid, self.task
        rows, mass = self._thinned(rows)
        totals, weights = mass.sum(axis=1), mass.sum(axis=0)
        present = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals > HALF_A_ROW)]
        if len(present) < 2:
            return None
        total = totals.sum()
        prior = totals / total
        stems = [Stem(label, ()) for label in (present[:RULE_CLASSES] if wanted is None else [wanted])]
        width = max(1, min(BEAM, 2 * BEAM // len(stems)))  # for each class
        breaks_monotony = grid.leanings(task.monotone) * (1 if wanted == task.high else -1) < 0
        best, best_lift = None, -np.inf
        for _ in range(min(TESTS_PER_RULE, task.budget)):
            labels = np.array([stem.label for stem in stems])
            inside = np.array([grid.values(stem.tests)[rows] for stem in stems]).T
            scan = grid.scan(rows, np.stack([mass[labels].T * inside, weights[:, None] * inside], axis=1))
            hits, size = np.maximum(scan.under[:, 0], TINY), np.maximum(scan.under[:, 1], TINY)
            stem_hits, stem_size = scan.totals
            # FOIL's gain (Quinlan, 1990) steers the beam, among the tests that part the stem's rows beyond chance.
            foil = hits * np.log((hits + prior[labels]) / (size + 1) * (stem_size / (stem_hits + TINY)))
            penalties = STEM_PENALTY_SHARE * self.choice_penalty * grid.costs[:, None]
            is_chance = _information(hits, size, stem_hits, stem_size) <= penalties
            foil[is_chance | (size < HALF_A_ROW) | breaks_monotony[:, None]] = -np.inf
            grown = []
            for label in dict.fromkeys(labels.tolist()):
                for number, stem in self._leaders(np.where(labels == label, foil, -np.inf), width, above=0):
                    tests = conjoin((*stems[stem].tests, grid.test(scan, number, stem)))
                    grown.append(Stem(label, tests))
                    right, covered = hits[number, stem], size[number, stem]
                    # How far the rule's m-estimate of precision is from the prior towards 1.
                    excess = right - covered * prior[label] - TIE_BREAK * grid.cost(tests)
                    lift = excess / (covered + M_ROWS + M_SHARE * total) / (1 - prior[label])
                    if lift > best_lift:
                        gain = float(_information(right, covered, totals[label], total)) - self.penalty(tests)
                        best, best_lift = Split(gain / len(tests), tests), lift
            stems = list(dict.fromkeys(grown))
            if not stems:
                break
        return best

    def refined(self, tests: Terms, rows: np.ndarray) -> Terms:
        """The tests with their thresholds settled on these rows' raw values."""
        statistics, passed = self.statistics[:, rows], self.grid.values(tests)[rows]
        yes, no = statistics @ passed, statistics @ ~passed
        if self.is_amount:
            inside, outside = (amount / (weight + TINY) for amount, weight, _ in (yes, no))
            amounts, weights, _ = statistics
            saving = (inside - outside) * (amounts - weights * (inside + outside) / 2)
        else:
            saving = (_log_chances(yes) - _log_chances(no)) @ statistics
        slack = SLACK_NATS * self.dispersion(yes + no) + SLACK_SHARE * float(self.impurity(yes) + self.impurity(no))
        return refine_tests(self.grid, tests, rows, saving, slack)

    def _thinned(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Enough of these rows to find a split by, with statistics scaled to stand for all. Rare classes are kept."""
        statistics = self.statistics[:, rows]
        if len(rows) <= SCAN_ROWS or self.is_amount:
            return rows, statistics
        totals = statistics.sum(axis=1)
        chance = np.minimum(1, (SCAN_ROWS / np.count_nonzero(totals) / (totals + TINY)) @ statistics)
        kept = self.task.rng.random(len(rows)) < chance
        return rows[kept], statistics[:, kept] / chance[kept]


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows at a node, for the grower. A split must save `floor` for each term, unless it is the first."""

    splitter: Splitter
    find: Callable[[np.ndarray], Split | None]
    rows: np.ndarray
    floor: float
    is_list: bool
    depth: int = 0  # in nested blocks

    @cached_property
    def counts(self) -> np.ndarray:
        return self.splitter.statistics[:, self.rows].sum(axis=1, dtype=float)

    @cached_property
    def best(self) -> Split:
        is_too_deep = self.depth >= (1 if self.is_list else MAX_DEPTH)
        if is_too_deep or self.splitter.impurity(self.counts) <= PURE:
            return NO_SPLIT
        return self.find(self.rows) or NO_SPLIT

    @cached_property
    def tests(self) -> Terms:
        # Each move changes the two sides' means, and so where the thresholds are best.
        tests = self.best.tests
        for _ in range(SETTLING_ROUNDS):
            before, tests = tests, self.splitter.refined(tests, self.rows)
            if tests == before:
                break
        return tests

    @property
    def can_split(self) -> bool:
        is_root = len(self.rows) == self.splitter.grid.rows
        return self.best.rate > (-np.inf if is_root else self.floor)

    @property
    def priority(self) -> float:
        return self.best.rate

    def split(self) -> tuple[m.Condition, ...]:
        when = condition(self.splitter.grid.columns, self.tests)
        assert when is not None
        self.splitter.made[when] = self.tests
        return (when,)

    def divide(self, tests: tuple[m.Condition, ...]) -> list[Rows]:
        passed = self.splitter.grid.values(self.tests)[self.rows]
        return [replace(self, rows=self.rows[passed], depth=self.depth + 1), replace(self, rows=self.rows[~passed])]


def refine_tree(task: Task, tree: Tree, made: Mapping[m.Condition, Terms], rows: np.ndarray) -> Tree:
    """A tree of classes with its thresholds settled again, now that the rules below each one are known."""
    if not tree.tests or not isinstance(task.target, Softmax):
        return tree
    grid, mass, tests = task.grid, task.target.mass, made[tree.tests[0]]

    def likelihood(node: Tree, rows: np.ndarray) -> np.ndarray:
        if not node.tests:
            return _log_chances(node.counts) @ mass[:, rows]
        passed, found = grid.values(made[node.tests[0]])[rows], np.empty(len(rows))
        found[passed], found[~passed] = map(likelihood, node.children, (rows[passed], rows[~passed]))
        return found

    if any(test.is_threshold for test in tests):
        yes, no = (likelihood(child, rows) for child in tree.children)
        tests = refine_tests(grid, tests, rows, yes - no, SLACK_NATS - SLACK_SHARE * np.maximum(yes, no).sum())
    when, passed = condition(grid.columns, tests), grid.values(tests)[rows]
    assert when is not None
    children = (
        refine_tree(task, child, made, part) for child, part in zip(tree.children, (rows[passed], rows[~passed]))
    )
    return replace(tree, tests=(when,), children=tuple(children))


def entropy(mass: np.ndarray, axis: int = 0) -> np.ndarray:
    """The nats needed to state the classes of rows with this mass."""
    mass = np.maximum(mass, TINY)
    total = mass.sum(axis=axis)
    return total * np.log(total) - (mass * np.log(mass)).sum(axis=axis)


def _log_chances(counts: np.ndarray) -> np.ndarray:
    """Of each class in a leaf, with half a row added so that none is impossible."""
    return np.log((counts + HALF_A_ROW) / (counts.sum() + 1))


def _information(hits: np.ndarray, size: np.ndarray, all_hits: np.ndarray, total: np.ndarray) -> np.ndarray:
    """The nats gained about one class by setting `size` rows, with `hits` of that class, apart from the rest."""

    def nats(hits: np.ndarray, size: np.ndarray) -> np.ndarray:
        return entropy(np.array([hits, size - hits]))

    return nats(all_hits, total) - nats(hits, size) - nats(all_hits - hits, total - size)
