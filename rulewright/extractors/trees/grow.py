"""The grower: best first, after Craven and Shavlik (1996), with the way to split a node passed in."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Protocol, Self, TypeAlias, TypeVar

import numpy as np

from rulewright.extractors.training.dataset import Dataset
from rulewright.extractors.trees.conditions import columns_of, named_cells, terms
from rulewright.extractors.trees.tree import Tree, branches
from rulewright.grammar import model as m
from rulewright.grammar.walk import names

MAX_DEPTH = 30
# A branch: the tests of a node, and the position of one of its children.
Branch: TypeAlias = tuple[tuple[m.Condition, ...], int]


class Table:
    """Rows with every distinct cell of every column numbered, so that one count serves all the columns.

    Bins go by column and then by value, with a column's gaps last. `values` and `owners` say what each bin is.
    """

    def __init__(self, data: Dataset) -> None:
        self.data, self.columns = data, columns_of(data)
        self.bins = np.empty((len(data), len(data.columns)), dtype=np.int32)
        values, start = [np.empty(0)], 0
        for position, column in enumerate(data.columns):
            distinct, codes = np.unique(named_cells(column), return_inverse=True)
            self.bins[:, position] = start + codes
            values.append(distinct)
            start += len(distinct)
        self.values = np.concatenate(values)
        self.owners = np.repeat(np.arange(len(data.columns)), [len(each) for each in values[1:]])


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows at a node, their weights there, and the branches that lead to it.

    With `share_gaps`, a row that lacks the tested value goes down every branch in proportion.
    """

    table: Table
    rows: np.ndarray
    weights: np.ndarray
    path: tuple[Branch, ...] = ()
    share_gaps: bool = False

    @staticmethod
    def of(data: Dataset, share_gaps: bool = False) -> Sample:
        rows = np.flatnonzero(data.weights > 0)
        return Sample(Table(data), rows, data.weights[rows].astype(float), share_gaps=share_gaps)

    @cached_property
    def y(self) -> np.ndarray:
        return self.table.data.y[self.rows]

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.y, self.weights, len(self.table.data.classes))

    def histogram(self) -> tuple[np.ndarray, np.ndarray]:
        """The bins that hold a row, and the weight of each class in each."""
        cells, size = self.table.bins[self.rows].ravel(), len(self.table.values)
        if size > 8 * len(cells):
            present, places = np.unique(cells, return_inverse=True)
        else:
            used = np.bincount(cells, minlength=size) > 0
            present, places = np.flatnonzero(used), (np.cumsum(used) - 1)[cells]
        width, classes = self.table.bins.shape[1], len(self.counts)
        slots = places * classes + np.repeat(self.y, width)
        return present, np.bincount(slots, np.repeat(self.weights, width), len(present) * classes).reshape(-1, classes)

    @property
    def can_split(self) -> bool:
        return int(np.count_nonzero(self.counts)) > 1 and len(self.path) < MAX_DEPTH

    @property
    def priority(self) -> float:
        """Its errors as a leaf, which are its reach x (1 - fidelity)."""
        return float(self.counts.sum() - self.counts.max())

    def divide(self, tests: tuple[m.Condition, ...]) -> list[Sample]:
        chosen = branches(tests, self.table.columns, self.rows)
        gaps = np.zeros(len(chosen), dtype=bool)
        if self.share_gaps:
            gaps = np.isnan(self.table.columns[names(*tests)[0]].data[self.rows])
        known = np.bincount(chosen[~gaps], self.weights[~gaps], len(tests) + 1)
        parts = []
        for position, share in enumerate(known / known.sum()):
            weights = self.weights * np.where(gaps, share, chosen == position)
            # Shares of shares would keep every row with a gap in every node.
            kept = weights > np.where(gaps, 1e-3, 0.0)
            path = (*self.path, (tests, position))
            parts.append(replace(self, rows=self.rows[kept], weights=weights[kept], path=path))
        return parts


class Node(Protocol):
    """What the grower needs of the rows at a node. `Sample` is one kind, and the default method has another."""

    @property
    def counts(self) -> np.ndarray:
        """The sums that a leaf is judged by."""

    @property
    def can_split(self) -> bool: ...

    @property
    def priority(self) -> float:
        """The leaf for which this is highest is split first."""

    def divide(self, tests: tuple[m.Condition, ...]) -> Sequence[Self]:
        """The rows of each child."""


N = TypeVar("N", bound=Node)


def grow(
    sample: N,
    split: Callable[[N], tuple[m.Condition, ...]],
    max_terms: int,
    *,
    top_up: Callable[[N], N] = lambda sample: sample,
) -> Tree:
    """Split the leaf of highest priority, until none can be.

    `split` gives a node's tests, or none to leave it a leaf. `top_up` may add rows to each node.
    """
    queue: list[tuple[float, int, Tree, N]] = []
    order = count()

    def plant(rows: N, parent: Tree | None) -> Tree:
        rows = top_up(rows)
        # The parent's counts break ties, and label a branch that no row takes.
        leaf = Tree(rows.counts + (0 if parent is None else 1e-9 * parent.counts / parent.counts.sum()))
        if rows.can_split:
            heapq.heappush(queue, (-rows.priority, next(order), leaf, rows))
        return leaf

    root = plant(sample, None)
    while queue and max_terms > 0:
        *_, leaf, rows = heapq.heappop(queue)
        tests = split(rows)
        if tests and (size := terms(*tests)) <= max_terms:
            max_terms -= size
            leaf.tests = tests
            leaf.children = tuple(plant(part, leaf) for part in rows.divide(tests))
    return root
