"""Trees and rule lists, as one shape: a tree whose every split is a conjunction of tests.

A tree grows best first, by information gained per term. A list grows by covering, with the m-estimate of Cestnik
(1990) as its measure of a rule. Both find conjunctions by beam search, and are pruned optimally to every size
(Bohanec and Bratko, 1994).
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from rulewright.extractors.methods.auto.grid import Grid, Tests, conjoin
from rulewright.extractors.methods.auto.task import Sized, Task, frontier, pair_up

TESTS_PER_RULE = 4
BEAM = 4
SCAN_ROWS = 6000
LUCK = 0.9  # nats for each nat of choice among tests


@dataclass(frozen=True, eq=False)
class Split:
    tests: Tests
    yes: Tree
    no: Tree


Tree: TypeAlias = Split | None  # None is a leaf


class Found(NamedTuple):
    """A split worth making, and the nats that it gains for each term."""

    rate: float
    tests: Tests


Finder: TypeAlias = Callable[[np.ndarray], Found | None]


def leaf_rows(tree: Tree, holds: Callable[[Tests], np.ndarray], rows: np.ndarray) -> Iterator[np.ndarray]:
    """The rows that end in each leaf, in printed order."""
    while tree is not None:
        passed = holds(tree.tests)[rows]
        yield from leaf_rows(tree.yes, holds, rows[passed])
        tree, rows = tree.no, rows[~passed]
    yield rows


def splits(tree: Tree) -> Iterator[Split]:
    while tree is not None:
        yield tree
        yield from splits(tree.yes)
        tree = tree.no


def _entropy(mass: np.ndarray, axis: int) -> np.ndarray:
    """The nats needed to state the classes of rows with this mass."""
    mass = np.maximum(mass, 1e-9)
    total = mass.sum(axis=axis)
    return total * np.log(total) - (mass * np.log(mass)).sum(axis=axis)


def luck(grid: Grid, tests: Tests) -> float:
    """What a split must gain, in nats, to be more than luck."""
    return 0.5 + LUCK * grid.cost(tests)


def _thinned(rows: np.ndarray, mass: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Enough of these rows to find a split by, with their mass scaled to stand for all. Rare classes are kept."""
    mass = mass[:, rows]
    if len(rows) <= SCAN_ROWS:
        return rows, mass
    totals = mass.sum(axis=1)
    chance = np.minimum(1, (SCAN_ROWS / np.count_nonzero(totals) / (totals + 1e-9)) @ mass)
    kept = rng.random(len(rows)) < chance
    return rows[kept], mass[:, kept] / chance[kept]


def best_split(
    task: Task, rows: np.ndarray, depth: int, exact: bool = False, barred: Sequence[int] = ()
) -> Found | None:
    """The conjunction of up to `depth` tests that tells the most about these rows' classes for each term.

    An `exact` mass is a model's own, with no noise to allow for. Then no test is on a `barred` column.
    """
    grid = task.grid
    rows, mass = (rows, task.mass[:, rows]) if exact else _thinned(rows, task.mass, task.rng)
    totals = mass.sum(axis=1)
    present = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
    if len(present) < 2:
        return None
    mass, totals = mass[present], totals[present]
    channels = np.vstack([mass[0], mass.sum(axis=0), mass[1:]]).T
    classes = np.r_[0, 2 : len(present) + 1]
    best: Found | None = None
    stems: list[Tests] = [()]
    for length in range(1, depth + 1):
        inside = np.array([grid.holds(stem)[rows] for stem in stems]).T
        scan = grid.scan(rows, channels[:, :, None] * inside[:, None, :])
        under = scan.under[:, classes]
        gains = _entropy(totals, 0) - _entropy(under, 1) - _entropy(totals[:, None] - under, 1)
        if exact:
            gains[np.isin(grid.column_of, barred)] = -np.inf
        else:
            gains -= LUCK * grid.costs[:, None] + [luck(grid, stem) for stem in stems]
        size = scan.under[:, 1]
        gains[(size < 0.5) | (size > scan.totals[1] - 0.5)] = -np.inf
        grown: dict[Tests, None] = {}
        # Where no test is of use alone, many are tried as stems, for a pair that only works together.
        stuck = length == 1 and gains.max() < 3 and 4 * len(rows) > min(grid.rows, SCAN_ROWS)
        for _ in range(1 if length == depth else 4 * BEAM if stuck else 2):
            number, query = np.unravel_index(gains.argmax(), gains.shape)
            if gains[number, query] == -np.inf:
                break
            test = grid.test(scan, int(number), int(query))
            tests = conjoin((*stems[query], test))
            rate = float(gains[number, query]) / len(tests)
            if best is None or rate > max(best.rate, 0):
                best = Found(rate, tests)
            grown |= {tests: None, conjoin((*stems[query], grid.opposite(test))): None}
            gains[grid.column_of == test.column, query] = -np.inf
        if not (stems := list(grown)):
            break
    return best


def best_rule(task: Task, rows: np.ndarray, wanted: int | None = None) -> Found | None:
    """The conjunction that best picks out one class among these rows: any class, or the `wanted` one."""
    grid = task.grid
    rows, mass = _thinned(rows, task.mass, task.rng)
    totals, weights = mass.sum(axis=1), mass.sum(axis=0)
    total = totals.sum()
    present = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals > 0.5)]
    if len(present) < 2:
        return None
    prior = totals / total
    m_rows = 12 + 0.02 * total
    stems: list[tuple[int, Tests, float]] = [(c, (), 0) for c in (present[:8] if wanted is None else [wanted])]
    width = max(1, min(BEAM, 2 * BEAM // len(stems)))
    demanded = grid.leanings(task.slopes) if task.slopes else None
    best: tuple[float, Found] | None = None
    for _ in range(TESTS_PER_RULE):
        labels = [label for label, *_ in stems]
        inside = np.array([grid.holds(stem)[rows] for _, stem, _ in stems]).T
        scan = grid.scan(rows, np.stack([mass[labels].T * inside, weights[:, None] * inside], axis=1))
        right, size = np.maximum(scan.under[:, 0], 1e-9), np.maximum(scan.under[:, 1], 1e-9)
        # FOIL's gain steers the beam, and a test must part the stem's rows by more than luck.
        steer = right * np.log((right + prior[labels]) / (size + 1) * (scan.totals[1] / (scan.totals[0] + 1e-9)))
        parted = _parting(right, size, *scan.totals) - LUCK * 0.7 * grid.costs[:, None]
        steer[(parted <= 0) | (size < 0.5)] = -np.inf
        if demanded is not None:
            steer[demanded * (1 if wanted else -1) < 0] = -np.inf
        grown = []
        for label in dict.fromkeys(labels):
            merit = np.where(np.array(labels) == label, steer, -np.inf)
            for _ in range(width):
                number, query = np.unravel_index(merit.argmax(), merit.shape)
                if not merit[number, query] > 0:
                    break
                test = grid.test(scan, int(number), int(query))
                merit[grid.column_of == test.column, query] = -np.inf
                tests = conjoin((*stems[query][1], test))
                hits, covered = right[number, query], size[number, query]
                gain = float(_parting(hits, covered, totals[label], total)) - luck(grid, tests)
                excess = hits - covered * prior[label] - 0.05 * grid.cost(tests)
                worth = excess / (covered + m_rows) / (1 - prior[label])
                if best is None or worth > best[0]:
                    best = worth, Found(gain / len(tests), tests)
                grown.append((label, tests, worth))
        if not (stems := list({(label, tests): (label, tests, worth) for label, tests, worth in grown}.values())):
            break
    return None if best is None else best[1]


def _parting(hits: np.ndarray, size: np.ndarray, all_hits: np.ndarray, total: np.ndarray) -> np.ndarray:
    """The nats gained about one class by setting `size` rows, with `hits` of that class, apart from the rest."""

    def nats(hits: np.ndarray, size: np.ndarray) -> np.ndarray:
        return _entropy(np.array([hits, size - hits]), 0)

    return nats(all_hits, total) - nats(hits, size) - nats(all_hits - hits, total - size)


def grow(
    grid: Grid, find: Finder, budget: int, floor: Callable[[int], float], start: Tree = None, chain: bool = False
) -> Tree:
    """A tree grown from `start`, best split first, by up to `budget` terms, while splits gain `floor(terms)` a term.

    In a `chain`, only rows that no rule has taken are split again.
    """
    made: dict[tuple[bool, ...], Tests] = {}
    waiting: list[tuple[float, tuple[bool, ...], Tests, np.ndarray]] = []

    def offer(path: tuple[bool, ...], rows: np.ndarray, tree: Tree) -> None:
        if tree is not None:
            made[path] = tree.tests
            passed = grid.holds(tree.tests)[rows]
            if not chain:
                offer((*path, True), rows[passed], tree.yes)
            offer((*path, False), rows[~passed], tree.no)
        elif len(rows) > 1 and sum(path) < 12 and (found := find(rows)):
            heapq.heappush(waiting, (-found.rate, path, found.tests, rows))

    def build(path: tuple[bool, ...]) -> Tree:
        return Split(made[path], build((*path, True)), build((*path, False))) if path in made else None

    offer((), np.arange(grid.rows), start)
    terms = 0
    while waiting and terms < budget:
        rate, path, tests, rows = heapq.heappop(waiting)
        if made and -rate < floor(terms):
            break
        terms += len(tests)
        offer(path, rows, Split(tests, None, None))
    return build(())


def prunings(task: Task, tree: Tree, rows: np.ndarray | None = None) -> list[Sized[Tree]]:
    """The best pruning of a tree at each size. A whole tree's first split is offered even if it does not pay."""
    whole = rows is None
    rows = np.arange(task.grid.rows) if rows is None else rows
    mass = task.mass[:, rows].sum(axis=1, keepdims=True)
    found: list[Sized[Tree]] = [Sized(0, task.risk(mass, mass / (mass.sum() + 1e-9), 0), None)]
    if tree is not None:
        passed = task.grid.holds(tree.tests)[rows]
        sides = prunings(task, tree.yes, rows[passed]), prunings(task, tree.no, rows[~passed])
        price = task.doubt * luck(task.grid, tree.tests)
        for terms, risk, (yes, no) in pair_up(*sides, task.budget - len(tree.tests)):
            found.append(Sized(terms + len(tree.tests), risk + price, Split(tree.tests, yes, no)))
    return found if whole else frontier(found)
