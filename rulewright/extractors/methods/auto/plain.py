"""Rule lists and trees of every size, as options."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from rulewright.extractors.methods.auto.grid import Grid
from rulewright.extractors.methods.auto.losses import TINY
from rulewright.extractors.methods.auto.options import Option
from rulewright.extractors.methods.auto.task import Task
from rulewright.extractors.methods.auto.trees import Split, Splitter
from rulewright.extractors.trees.tree import Pruned, Tree, nodes

TESTS_PER_SPLIT = 3
MOST_CLASSES_FOR_LONG_SPLITS = 40  # With more, the beam search would take too long.
NEAR = 0.06  # Splits on several tests seldom gain more than this share of the loss.
PRIOR_ROWS = 0.5  # imagined rows of the usual mix, which keep a leaf's chance of each class above 0
FEWEST_TO_SPLIT, EXTRA_GROWTH = 10, 3  # A blind tree splits nodes of so many rows, up to so many times its budget.


def plain_options(task: Task, thorough: bool, penalty_scale: float = 1.0, to_beat: float = np.inf) -> list[Option]:
    """The best lists and trees at each size, and the rules with no test.

    Args:
        task: What to fit.
        thorough: Whether to try the slower kinds too: lists that point to one class, and splits on several tests.
        penalty_scale: What the selection penalty is multiplied by.
        to_beat: A score's risk. Among many classes, the slower kinds are tried only if the others come near it.
    """
    splitter, classes = Splitter(task, penalty_scale), task.target.scores

    def lists(aim: int | None) -> Iterator[Option]:
        prunings = splitter.prunings(partial(splitter.best_rule, wanted=aim), is_list=True)
        return (
            each._replace(towards=aim if task.monotone else None) for each in _as_options(splitter, "list", prunings)
        )

    def trees(tests: int) -> Iterator[Option]:
        prunings = splitter.prunings(partial(splitter.best_split, depth=min(task.budget, tests)), is_list=False)
        return _as_options(splitter, "tree", prunings)

    options = [Option("list", 0, 1, 1, Tree(splitter.statistics.sum(axis=1, dtype=float)))]
    # A list is monotone if all its rules point to one class. Other lists, and trees, need not be.
    if not (splitter.is_amount or task.monotone):
        options += lists(None)
    if classes == 2 and (task.monotone or thorough):
        options += [*lists(0), *lists(1)]
    if not task.monotone:
        options += trees(1)
        is_near = classes <= 2 or min(each.risk for each in options) < to_beat + NEAR
        if thorough and is_near and classes <= MOST_CLASSES_FOR_LONG_SPLITS:
            options += trees(TESTS_PER_SPLIT)
    return [each for each in options if each.terms <= task.budget]


def blind_tree_options(task: Task, columns: list[int]) -> list[Option]:
    """The prunings of a tree on a few columns that is grown whether or not its splits gain, as CART's is.

    It finds rules such as parity, in which no split gains until the last one.
    """
    grid = Grid([task.grid.columns[index] for index in columns])
    splitter = Splitter(replace(task, grid=grid, budget=EXTRA_GROWTH * task.budget))

    def any_split(rows: np.ndarray) -> Split | None:
        split = splitter.best_split(rows, depth=1) if len(rows) >= FEWEST_TO_SPLIT else None
        # The node with the most loss is split first.
        loss = float(splitter.impurity(splitter.statistics[:, rows].sum(axis=1)))
        return Split(loss, split.tests) if split else None

    options = list(_as_options(splitter, "tree", splitter.prunings(any_split, is_list=False)))
    on_whole_grid = {
        when: tuple(term._replace(column=columns[term.column]) for term in terms)
        for when, terms in splitter.made.items()
    }
    return [each._replace(tests=on_whole_grid) for each in options if each.terms <= task.budget]


def _as_options(splitter: Splitter, kind: str, prunings: list[Pruned]) -> Iterator[Option]:
    task = splitter.task
    null = splitter.leaf_cost(Tree(splitter.statistics.sum(axis=1, dtype=float)))
    for terms, risk, tree in prunings[1:]:
        leaves = [node for node in nodes(tree) if not node.tests]
        counts = np.array([leaf.counts for leaf in leaves])
        loss = sum(map(splitter.leaf_cost, leaves)) if task.plain else float(splitter.impurity(counts, axis=1).sum())
        penalty = risk - loss
        # A leaf fits a chance for each class, so among many its own rows flatter it more than a score's do.
        if task.target.scores > 2 and task.noisy and not task.plain:
            loss = _leave_one_out_loss(counts)
        yield Option(kind, terms, loss / null, (loss + penalty) / null, tree, tests=splitter.made)


def _leave_one_out_loss(counts: np.ndarray) -> float:
    """The log loss of giving each row the chances of the other rows in its leaf. `counts` is by leaf and class."""
    others_alike = np.maximum(counts - 1, 0) + PRIOR_ROWS * counts.sum(axis=0) / counts.sum()
    others = np.maximum(counts.sum(axis=1, keepdims=True) - 1, 0) + PRIOR_ROWS
    return -float((counts * np.log(others_alike / others + TINY)).sum())
