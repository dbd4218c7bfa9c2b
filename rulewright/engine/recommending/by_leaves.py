"""The cheapest plan where the goal turns on one sum of trees, as in a boosted ensemble, by branch and bound.

Attributes take their values one after another. A partial record is dropped if the score would fall short even were
each tree to give the best leaf that the rest of the budget can reach. The budget grows until the engine accepts a
record. Doubles only ever drop records, with room to spare for their rounding, so the answer is exact.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import inf
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from rulewright.engine.changes.reachable import Piece
from rulewright.engine.recommending.mentions import Mentions
from rulewright.engine.recommending.question import EQUAL_COSTS, Answer, Question
from rulewright.engine.recommending.score_goal import ScoreGoal, probe
from rulewright.engine.solver.witness import Record
from rulewright.grammar import model as m
from rulewright.grammar.walk import names

MAX_LEAVES = 20_000
MAX_NODES = 10 * MAX_LEAVES  # Larger rules are turned away before their leaves are listed.
MAX_BRANCHES = 100  # of one block, since each has all the earlier ones in its path
MAX_TABLE = 50_000_000  # pairs of a leaf and an attribute's value, at a byte each
BATCH = 250_000  # pairs of a partial record and a leaf that are bounded at once
GROWTH = 1.2  # of the budget. Work rises steeply with it, so the last round should not overshoot by much.
SPARE = 1e-9  # as a share of a sum: far more than its rounding, and than the engine's tolerance for a tie
MAX_COST = 10**100  # Dearer values would make doubles of little use.


class Leaf(NamedTuple):
    """What a tree adds where each test of its `path` has the answer beside it."""

    points: float
    path: tuple[tuple[m.Condition, bool], ...]


class Axis(NamedTuple):
    """An attribute's values, cheapest first, with the cost of each and the `leaves` that each still allows."""

    name: str
    pieces: list[Piece]
    costs: np.ndarray
    leaves: np.ndarray


class Partials(NamedTuple):
    """Records that have `picked` a value on each of the first axes, with what they have spent and their live leaves."""

    picked: np.ndarray
    spent: np.ndarray
    leaves: np.ndarray


class OutOfTime(Exception):
    """The search has had its share of the time."""


class Ensemble:
    """A score of trees whose every test reads at most one flexible attribute, and compares it with constants."""

    @staticmethod
    def of(goal: ScoreGoal, mentions: Mentions) -> Ensemble | None:
        """None if the score is of another kind. `mentions` are those of the goal and the constraints."""
        attributes = goal.snapshot.rulebook.attributes
        if any(attributes[name].flexible for name in mentions.computed if name in attributes):
            return None
        if mentions.size > MAX_NODES or not all(_is_tree(line.points) for line in goal.score.lines):
            return None
        trees = [_leaves_of(line) for line in goal.score.lines]
        tests = {test for tree in trees for leaf in tree for test, _ in leaf.path}
        if sum(map(len, trees)) > MAX_LEAVES or any(len(goal.flexible.intersection(names(each))) > 1 for each in tests):
            return None
        return Ensemble(goal, mentions, trees)

    def __init__(self, goal: ScoreGoal, mentions: Mentions, trees: Sequence[Sequence[Leaf]]) -> None:
        self.goal, self.mentions = goal, mentions
        leaves = [leaf for tree in trees for leaf in tree]
        self.points = np.array([leaf.points for leaf in leaves], float)
        self.starts = np.cumsum([0, *map(len, trees[:-1])])
        # For each test: the leaves that are ruled out if it fails, and those that are if it passes.
        self._ruled_out: dict[m.Condition, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for position, leaf in enumerate(leaves):
            for test, answer in leaf.path:
                self._ruled_out[test][not answer].append(position)
        tests: dict[str | None, list[m.Condition]] = defaultdict(list)  # by flexible attribute, or None for the rest
        for test in self._ruled_out:
            tests[next(iter(goal.flexible.intersection(names(test))), None)].append(test)
        self._probes = {
            name: ([self._ruled_out[test] for test in own], probe(goal.snapshot, goal.snapshot.rulebook, own))
            for name, own in tests.items()
        }

    def cheapest(self, question: Question) -> Answer | None:
        """The proven answer, or None if this search cannot give it in half the time."""
        record, cuts = question.record, self.goal.cuts
        good = np.flatnonzero(self.goal.cells_meeting(record)).tolist()
        if not good:
            return Answer(None, proven=True)
        # The cells 2i + 1 and 2i + 2 are at and above cut i. Points are negated where the score must fall.
        if good[0] > 0:
            points, need = self.points, float(cuts[(good[0] - 1) // 2])
        elif good[-1] < 2 * len(cuts):
            points, need = -self.points, -float(cuts[good[-1] // 2])
        else:
            return None  # Both ends of the score meet the goal, so there is nothing to bound.
        need -= SPARE * (abs(need) + abs(points).sum())

        pieces = {name: self.mentions.distinct(each) for name, each in question.reach.items() if each.moves}
        if sum(map(len, pieces.values())) * len(points) > MAX_TABLE:
            return None
        if any(own[-1].cost > MAX_COST for own in pieces.values()):
            return None
        live = np.ones(len(points), bool)
        for name in self._probes.keys() - pieces.keys():
            live &= self._allowed(name, record)
        axes = []
        for name, own in pieces.items():
            allowed = [self._allowed(name, record | {name: piece.value}) for piece in own]
            axes.append(Axis(name, own, np.array([float(piece.cost) for piece in own]), np.array(allowed)))
        # The attributes that bear on the most points go first, as they tighten the bound soonest.
        axes.sort(key=lambda axis: -abs(points) @ (live & ~axis.leaves.all(axis=0)))
        try:
            return Answer(_Search(question, axes, points, self.starts, need).run(live), proven=True)
        except OutOfTime:
            return None

    def _allowed(self, name: str | None, record: Record) -> np.ndarray:
        """The leaves that a record can reach, going only by the tests of one attribute."""
        allowed = np.ones(len(self.points), bool)
        if name in self._probes:
            ruled_out, answers = self._probes[name]
            allowed[[leaf for sides, passes in zip(ruled_out, answers(record)) for leaf in sides[passes]]] = False
        return allowed


class _Search:
    """One record's search for the least cost at which the trees' `points` may add up to the `need`."""

    def __init__(
        self, question: Question, axes: list[Axis], points: np.ndarray, starts: np.ndarray, need: float
    ) -> None:
        self.question, self.axes, self.points, self.starts, self.need = question, axes, points, starts, need
        self.give_up = (monotonic() + question.deadline) / 2
        self.most_changes = len(axes) if question.max_changes is None else question.max_changes
        # For each depth and leaf: the least that the axes from there on must spend to reach it.
        self.to_reach = np.zeros((len(axes) + 1, len(points)))
        for depth, axis in reversed(list(enumerate(axes))):
            least = np.where(axis.leaves.any(axis=0), axis.costs[axis.leaves.argmax(axis=0)], inf)
            self.to_reach[depth] = self.to_reach[depth + 1] + least
        self.budget = 0.0
        self.best: Record | None = None

    def run(self, live: np.ndarray) -> Record | None:
        """The cheapest plan, or None if there is none. `live` marks the leaves that the fixed attributes allow."""
        root = Partials(np.zeros((1, 0), np.intp), np.zeros(1), live[None, :])
        everything = sum(axis.costs[-1] for axis in self.axes) * (1 + SPARE)
        self.budget = everything
        if not len(self._promising(root).spent):
            return None
        prices = [cost for axis in self.axes for cost in axis.costs if cost > 0]
        self.budget = max(min(prices, default=0.0) * (1 + SPARE), float(EQUAL_COSTS))
        while True:
            self._round(root)
            if self.best is not None or self.budget >= everything:
                return self.best
            self.budget *= GROWTH

    def _round(self, root: Partials) -> None:
        """Go depth first through all the records within the budget, which falls with each plan that is found."""
        stack = [iter([root])]
        while stack:
            self._check_deadline()
            if (partials := next(stack[-1], None)) is None:
                stack.pop()
            elif partials.picked.shape[1] == len(self.axes):
                self._try(partials)
            elif len(partials.spent):
                stack.append(self._children(partials))

    def _children(self, parents: Partials) -> Iterator[Partials]:
        """The promising records with a value on one more axis, in batches."""
        axis = self.axes[parents.picked.shape[1]]
        allowed = parents.spent[:, None] + axis.costs <= self.budget
        allowed[np.count_nonzero(parents.picked, axis=1) >= self.most_changes, 1:] = False
        rows, values = np.nonzero(allowed)
        size = max(BATCH // len(self.points), 1)
        for start in range(0, len(rows), size):
            row, value = rows[start : start + size], values[start : start + size]
            picked = np.column_stack([parents.picked[row], value])
            spent = parents.spent[row] + axis.costs[value]
            yield self._promising(Partials(picked, spent, parents.leaves[row] & axis.leaves[value]))

    def _promising(self, partials: Partials) -> Partials:
        """Those whose score could still meet the need within the budget."""
        picked, spent, leaves = partials
        in_reach = leaves & (spent[:, None] + self.to_reach[picked.shape[1]] <= self.budget)
        highest = np.maximum.reduceat(np.where(in_reach, self.points, -inf), self.starts, axis=1).sum(axis=1)
        kept = highest >= self.need
        return Partials(picked[kept], spent[kept], in_reach[kept])

    def _try(self, whole: Partials) -> None:
        """Keep the cheapest of these records that the engine accepts."""
        for row in np.argsort(whole.spent, kind="stable").tolist():
            if whole.spent[row] > self.budget:
                return
            self._check_deadline()
            values = {axis.name: axis.pieces[at].value for axis, at in zip(self.axes, whole.picked[row].tolist())}
            if self.question.accepts(changed := self.question.record | values):
                self.best = changed
                self.budget = np.nextafter(whole.spent[row] * (1 - SPARE), -inf)

    def _check_deadline(self) -> None:
        if monotonic() > self.give_up:
            raise OutOfTime


def _is_tree(points: object) -> bool:
    """Whether it is a number, or a block of such that always matches."""
    if isinstance(points, m.Block):
        rules = points.rules
        return 0 < len(rules) <= MAX_BRANCHES and rules[-1].when is None and all(_is_tree(rule.then) for rule in rules)
    return isinstance(points.value if isinstance(points, m.Const) else points, int | float)


def _leaves_of(line: m.Line) -> list[Leaf]:
    """The leaves of a line for which `_is_tree` holds. Where its own test fails, it adds nothing."""
    if line.when is None:
        return list(_leaves(line.points, ()))
    return [*_leaves(line.points, ((line.when, True),)), Leaf(0.0, ((line.when, False),))]


def _leaves(points: Any, path: tuple[tuple[m.Condition, bool], ...]) -> Iterator[Leaf]:
    if not isinstance(points, m.Block):
        number: Any = points.value if isinstance(points, m.Const) else points
        yield Leaf(number, path)
        return
    for rule in points.rules:
        if rule.when is None:
            yield from _leaves(rule.then, path)
            return
        yield from _leaves(rule.then, (*path, (rule.when, True)))
        path = (*path, (rule.when, False))
