"""Settle each threshold on the raw values: where it belongs, and as round as the rows allow."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from rulewright.extractors.methods.auto.grid import Grid, Tests, conjoin, round_cut
from rulewright.extractors.methods.auto.logistic import Steps
from rulewright.extractors.methods.auto.proposals import Line, Lines
from rulewright.extractors.methods.auto.scorecard import Card
from rulewright.extractors.methods.auto.task import Task
from rulewright.extractors.methods.auto.trees import Split, Tree, leaf_rows
from rulewright.records.column import Column

SLACK = 0.5  # the nats that a rounder threshold may lose, and a little more on a large table


def best_cut(column: Column, saving: np.ndarray, slack: float, current: float | None = None) -> float:
    """The roundest threshold such that the rows at or above it save within `slack` of the most.

    It is infinite where all rows or none should be taken. It stays near `current` unless it gains clearly by leaving.
    """
    values, places = np.unique(column.data, return_inverse=True)
    saved = np.append(np.cumsum(np.bincount(places, saving)[::-1])[::-1], 0)
    best = int(saved.argmax())
    if current is not None and saved[here := int(np.searchsorted(values, current))] > saved[best] - 4 * slack:
        best = here
    if best in (0, len(values)):
        return -math.inf if best == 0 else math.inf
    worse = np.flatnonzero(saved < saved[best] - slack)
    first, last = worse[worse < best].max(initial=0), worse[worse > best].min(initial=len(values)) - 1
    return float(round_cut(column, values[first], values[last]))


def _settle(grid: Grid, tests: Tests, rows: np.ndarray, saving: np.ndarray, slack: float) -> Tests:
    """The tests with their thresholds moved. `saving` is what each of the rows saves by passing them all."""
    for index, test in enumerate(tests):
        if test.slope:
            column = grid.columns[test.column].take(rows)
            open_ = grid.holds(tests[:index] + tests[index + 1 :])[rows] & ~np.isnan(column.data)
            cut = best_cut(column.take(open_), test.slope * saving[open_], slack, test.values[0])
            if math.isfinite(cut):
                tests = (*tests[:index], test._replace(values=(cut,)), *tests[index + 1 :])
    return conjoin(tests)


def settle_card(lines: Lines, card: Card, mass: np.ndarray) -> Card:
    steps = Steps.of(mass.astype(np.float32))
    logits = (card.intercepts[:, None] + card.weights @ lines.values(card.lines)).astype(np.float32)
    rows, settled = np.arange(lines.grid.rows), []
    for line, weight in zip(card.lines, card.weights.astype(np.float32)):
        if any(test.slope for test in line.tests):
            logits -= weight * lines.grid.holds(line.tests)
            saving = (steps.losses(logits) - steps.losses(logits + weight)).sum(axis=0)
            line = Line(_settle(lines.grid, line.tests, rows, saving, SLACK + 1e-4 * card.fit.loss))
            logits += weight * lines.grid.holds(line.tests)
        settled.append(line)
    return replace(card, lines=tuple(settled))


def settle_tree(task: Task, tree: Tree, rows: np.ndarray) -> Tree:
    if not isinstance(tree, Split):
        return tree
    tests, holds = tree.tests, task.grid.holds
    if any(test.slope for test in tests):
        # In the true mix: scaled down, the common rows that a rounder threshold lets in would seem to cost nothing.
        passed, saving, true = holds(tests), np.zeros(task.grid.rows), task.mass / task.tilt
        for side, taken, sign in ((tree.yes, passed, 1), (tree.no, ~passed, -1)):
            for end in leaf_rows(side, holds, rows):
                mass = true[:, end[taken[end]]].sum(axis=1) + 0.5
                saving[end] += sign * (np.log(mass / mass.sum()) @ true[:, end])
        tests = _settle(task.grid, tests, rows, saving[rows], SLACK + 5e-5 * len(rows))
    passed = holds(tests)[rows]
    return Split(tests, settle_tree(task, tree.yes, rows[passed]), settle_tree(task, tree.no, rows[~passed]))
