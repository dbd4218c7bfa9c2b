"""Rule lists and trees: how the shared grower is to split a node, and how its pruning is to judge one.

A split is a conjunction of tests, found by beam search on a grid. A list is a tree whose every yes is a leaf.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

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
CHARGE = 0.9  # nats for each nat of choice among tests. Leaves are not shrunk, so it is more than a score's.
ERRORS_SHARE = 0.25  # of a plain leaf's cost. Errors alone are too noisy to prune by.
NATS_PER_ERROR = 1.4  # Near even odds, a Brier score of 1 is about this much log loss.
OVERGROWTH = 1.5  # A tree is grown to this many times its budget, since a poor split may lead to a good one.
FLOOR = 0.2  # For the same reason, a split is made if it gains this share of the price of its terms.
WEAK_NATS = 3  # If no test gains this much alone, many are tried as stems, for a pair that only works together.
RULE_CLASSES = 8  # A rule is sought for this many of the commonest classes that are left.
M_ROWS, M_SHARE = 12, 0.02  # the imagined rows of the m-estimate that ranks rules (Cestnik, 1990)
FEWEST_AMOUNTS = 10  # rows in a leaf that gives their mean


class Split(NamedTuple):
    """Tests worth making, and the loss that they save for each term, after their selection penalty."""

    rate: float
    tests: Terms


class Splitter:
    """Finds splits for one task. A node is judged by the sums of `statistics` over its rows.

    Those are the mass of each class, or for amounts the weighted amount, the weight and the weighted square.
    """

    def __init__(self, task: Task, noisiness: float = 1.0) -> None:
        self.task, self.grid, target = task, task.grid, task.target
        self.is_amount = isinstance(target, Squared)
        self.statistics = (
            target.weights * target.y.astype(float) ** np.array([[1], [0], [2]])
            if isinstance(target, Squared)
            else target.mass
        )
        self.charge = noisiness * (CHARGE if task.noisy else CHARGE / 2)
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
        return max(2 * float(self.impurity(sums)) / (sums[1] + TINY), TINY) if self.is_amount else 1.0

    def penalty(self, tests: Terms) -> float:
        """What a split must gain, in nats, to be more than chance."""
        return 0.5 + self.charge * self.grid.cost(tests)

    def prunings(self, find: Callable[[np.ndarray], Split | None], is_list: bool) -> list[Pruned]:
        """The best pruning at each size of the tree that `find` grows. Its first split is there even if it loses."""
        task = self.task
        floor = FLOOR * task.target.null * task.price(0.5, task.budget // 2) - 0.5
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
        totals = statistics.sum(axis=1)
        if not self.is_amount:
            present = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
            statistics, totals = statistics[present], totals[present]
        before, dispersion = self.impurity(totals), self.dispersion(totals)
        # The scan orders categories by its first two channels. For classes the second must be added: the weight.
        channels = statistics if self.is_amount else np.insert(statistics, 1, statistics.sum(axis=0), axis=0)
        fewest = FEWEST_AMOUNTS if self.is_amount and grid.rows >= 4 * FEWEST_AMOUNTS else 0.5
        best: Split | None = None
        stems: list[Terms] = [()]
        for length in range(1, depth + 1):
            inside = np.array([grid.values(stem)[rows] for stem in stems]).T
            scan = grid.scan(rows, channels.T[:, :, None] * inside[:, None, :])
            size = scan.under[:, 1]
            under = scan.under if self.is_amount else np.delete(scan.under, 1, axis=1)
            gains = (before - self.impurity(under, 1) - self.impurity(totals[:, None] - under, 1)) / dispersion
            gains -= self.charge * grid.costs[:, None] + [self.penalty(stem) for stem in stems]
            gains[(size < fewest) | (size > scan.totals[1] - fewest)] = -np.inf
            is_stuck = length == 1 and gains.max() < WEAK_NATS and 4 * len(rows) > min(grid.rows, SCAN_ROWS)
            grown: dict[Terms, None] = {}
            for _ in range(1 if length == depth else 4 * BEAM if is_stuck else 2):
                number, query = divmod(int(gains.argmax()), len(stems))
                if gains[number, query] == -np.inf:
                    break
                test = grid.test(scan, number, query)
                tests = conjoin((*stems[query], test))
                rate = dispersion * float(gains[number, query]) / len(tests)
                if best is None or rate > max(best.rate, 0):
                    best = Split(rate, tests)
                grown |= {conjoin((*stems[query], side)): None for side in grid.sides(test)}
                gains[grid.column_of == test.column, query] = -np.inf
            if not (stems := list(grown)):
                break
        return best

    def best_rule(self, rows: np.ndarray, wanted: int | None = None) -> Split | None:
        """The conjunction that best picks out one class among these rows: any class, or the `wanted` one."""
        grid, task = self.grid, self.task
        rows, mass = self._thinned(rows)
        totals, weights = mass.sum(axis=1), mass.sum(axis=0)
        present = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals > 0.5)]
        if len(present) < 2:
            return None
        total = totals.sum()
        prior = totals / total
        stems: list[tuple[int, Terms]] = [(c, ()) for c in (present[:RULE_CLASSES] if wanted is None else [wanted])]
        width = max(1, min(BEAM, 2 * BEAM // len(stems)))
        barred = grid.leanings(task.monotone) * (1 if wanted == task.high else -1) < 0
        best, best_worth = None, -np.inf
        for _ in range(min(TESTS_PER_RULE, task.budget)):
            labels = np.array([label for label, _ in stems])
            inside = np.array([grid.values(stem)[rows] for _, stem in stems]).T
            scan = grid.scan(rows, np.stack([mass[labels].T * inside, weights[:, None] * inside], axis=1))
            right, size = np.maximum(scan.under[:, 0], TINY), np.maximum(scan.under[:, 1], TINY)
            # FOIL's gain (Quinlan, 1990) steers the beam, among the tests that part the stem's rows beyond chance.
            foil = right * np.log((right + prior[labels]) / (size + 1) * (scan.totals[1] / (scan.totals[0] + TINY)))
            is_chance = _parting(right, size, *scan.totals) <= 0.7 * self.charge * grid.costs[:, None]
            foil[is_chance | (size < 0.5) | barred[:, None]] = -np.inf
            grown = []
            for label in dict.fromkeys(labels.tolist()):
                merit = np.where(labels == label, foil, -np.inf)
                for _ in range(width):
                    number, query = divmod(int(merit.argmax()), len(stems))
                    if not merit[number, query] > 0:
                        break
                    test = grid.test(scan, number, query)
                    merit[grid.column_of == test.column, query] = -np.inf
                    tests = conjoin((*stems[query][1], test))
                    grown.append((label, tests))
                    hits, covered = right[number, query], size[number, query]
                    excess = hits - covered * prior[label] - 0.05 * grid.cost(tests)  # Ties go to the simpler rule.
                    if (worth := excess / (covered + M_ROWS + M_SHARE * total) / (1 - prior[label])) > best_worth:
                        gain = float(_parting(hits, covered, totals[label], total)) - self.penalty(tests)
                        best, best_worth = Split(gain / len(tests), tests), worth
            if not (stems := list(dict.fromkeys(grown))):
                break
        return best

    def refined(self, tests: Terms, rows: np.ndarray) -> Terms:
        """The tests with their thresholds settled on these rows' raw values."""
        statistics, passed = self.statistics[:, rows], self.grid.values(tests)[rows]
        yes, no = statistics @ passed, statistics @ ~passed
        if self.is_amount:
            inside, outside = yes[0] / (yes[1] + TINY), no[0] / (no[1] + TINY)
            saving = (inside - outside) * (statistics[0] - statistics[1] * (inside + outside) / 2)
        else:
            saving = np.log((yes + 0.5) / (yes.sum() + 1) / ((no + 0.5) / (no.sum() + 1))) @ statistics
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
        is_open = self.depth < (1 if self.is_list else MAX_DEPTH) and self.splitter.impurity(self.counts) > 1e-4
        return (self.find(self.rows) if is_open else None) or Split(-np.inf, ())

    @cached_property
    def tests(self) -> Terms:
        # Each move changes the two sides' means, and so where the thresholds are best.
        tests = self.best.tests
        for _ in range(4):
            before, tests = tests, self.splitter.refined(tests, self.rows)
            if tests == before:
                break
        return tests

    @property
    def can_split(self) -> bool:
        return self.best.rate > (self.floor if len(self.rows) < self.splitter.grid.rows else -np.inf)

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
            return np.log((node.counts + 0.5) / (node.counts.sum() + 1)) @ mass[:, rows]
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


def _parting(hits: np.ndarray, size: np.ndarray, all_hits: np.ndarray, total: np.ndarray) -> np.ndarray:
    """The nats gained about one class by setting `size` rows, with `hits` of that class, apart from the rest."""

    def nats(hits: np.ndarray, size: np.ndarray) -> np.ndarray:
        return entropy(np.array([hits, size - hits]))

    return nats(all_hits, total) - nats(hits, size) - nats(all_hits - hits, total - size)
