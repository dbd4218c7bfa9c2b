"""Accuracy against size."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rulewright.extractors.methods.auto.outcomes import settle
from rulewright.extractors.methods.auto.request import Request
from rulewright.extractors.methods.auto.scores import Scores
from rulewright.extractors.methods.auto.search import Option, Options, Progress, search
from rulewright.extractors.methods.auto.task import Sized, Task, frontier
from rulewright.extractors.methods.auto.trees import leaf_rows
from rulewright.extractors.training.dataset import Dataset
from rulewright.extractors.training.folds import Folds
from rulewright.grammar.origin import CurvePoint


def curve(task: Task, found: Options, chosen: Sized[Option], labels: np.ndarray) -> list[CurvePoint]:
    """The best rules at a spread of sizes, before rounding. `labels` is the true mass of the task's first rows."""
    points = {chosen.terms: chosen}
    last = -1.0
    for each in frontier(found):
        if each.terms >= 1.2 * last:
            points.setdefault(last := each.terms, each)
    rows = np.arange(labels.shape[1])
    return [
        CurvePoint(
            terms=terms,
            kind=each.model.kind if terms else "constant",
            training_accuracy=float(labels[_given(task, each.model)[rows], rows].sum() / labels.sum()),
            chosen=each is chosen,
        )
        for terms, each in sorted(points.items())
    ]


def _given(task: Task, option: Option) -> np.ndarray:
    if isinstance(option.model, Scores):
        return (task.costs @ option.model.fitted(task.lines)).argmin(axis=0)
    given = np.zeros(task.grid.rows, int)
    for rows in leaf_rows(option.model, task.grid.holds, np.arange(len(given))):
        given[rows] = (task.costs @ task.mass[:, rows].sum(axis=1)).argmin()
    return given


def held_out_accuracy(request: Request, data: Dataset, sizes: Sequence[int], progress: Progress) -> list[float]:
    """The accuracy of the best rules within each size, on rows held out from a search of their own."""
    right, total = np.zeros(len(sizes)), 0.0
    for run, (train, test) in enumerate(Folds(data, True, request.seed), 1):
        progress(f"scoring the curve, run {run}")
        task, found = search(request.task(train)[0], lambda _: None)
        named = {column.name: column for column in test.columns}
        columns = [named[column.name] for column in task.grid.columns]
        for index, size in enumerate(sizes):
            rules = settle(task, frontier(each for each in found if each.terms <= size)[-1].model)
            right[index] += test.weights @ (rules.given[rules.leaves(columns)] == test.y)
        total += test.weights.sum()
    return (right / total).tolist()
