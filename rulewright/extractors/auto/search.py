"""Search scores, lists and trees of every size, and write the smallest that is about as good as the best."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from rulewright.extractors.auto import wording
from rulewright.extractors.auto.bands import band, score_column
from rulewright.extractors.auto.grid import Tests
from rulewright.extractors.auto.scorecard import Lines
from rulewright.extractors.auto.scores import Scores, one_score, staged_scores
from rulewright.extractors.auto.task import Sized, Task, frontier
from rulewright.extractors.auto.trees import Tree, best_rule, best_split, grow, leaf_rows, prunings, splits
from rulewright.extractors.auto.tuning import K
from rulewright.extractors.dataset import Dataset, Draft
from rulewright.records.table import Column


class Option(NamedTuple):
    kind: str
    model: Tree | Scores


def options(task: Task, lines: Lines, high: int, plain: bool, progress: Callable[[str], None]) -> list[Sized[Option]]:
    """Rules of every kind and size that the task allows."""
    grid = task.grid
    found: list[Sized[Option]] = []

    def add(kind: str, models: Sequence[Sized[Any]]) -> None:
        found.extend(Sized(terms, risk, Option(kind, model)) for terms, risk, model in models if terms <= task.budget)

    def floor(terms: int) -> float:
        return K["t_floor"] * task.pressure / (terms + K["offset"]) - K["t_slack"]

    reach = int(task.budget * 1.5) + 2
    progress("Searching rule lists")
    for wanted in (0, 1) if task.slopes else (None,):
        chain = grow(grid, lambda rows, wanted=wanted: best_rule(task, rows, wanted), reach, floor, chain=True)
        add("list", prunings(task, chain))
    if not task.slopes:
        progress("Searching trees")
        add("tree", prunings(task, grow(grid, lambda rows: best_split(task, rows, K["t_depth"]), reach, floor)))
    if not plain:
        progress("Searching scores")
        add("score", one_score(task, lines, high))
        if len(task.mass) > 2:
            add("scores", staged_scores(task, lines))
    return found


def choose(task: Task, found: list[Sized[Option]]) -> Sized[Option]:
    def worth(each: Sized[Option]) -> float:
        bonus = 0 if isinstance(each.model.model, Scores) else K["plain_bonus"]
        return each.risk + task.pressure * (math.log(each.terms + K["offset"]) - bonus)

    return min([each for each in found if each.terms] or found, key=worth)


def _holds(columns: Sequence[Column]) -> Callable[[Tests], np.ndarray]:
    return lambda tests: np.logical_and.reduce([test.holds(columns[test.column].data) for test in tests])


def write(task: Task, lines: Lines, model: Tree | Scores, data: Dataset) -> Draft:
    words = wording.class_words(data.name, data.classes)
    columns, gaps, scores = task.grid.columns, task.grid.gaps, []
    rows = np.arange(task.grid.rows)
    if isinstance(model, Scores):
        points, tree, fitted = band(task, lines, model)
        if len(points) > 1 or len(words) == 2:
            names = [f"{words[label]}_score" for label in model.order[1:]]
        else:
            names = [f"{wording.class_words(data.name, [0])[0].removesuffix('_0')}_score"]
        names = [data.fresh_name(name if names.count(name) == 1 else f"{name}_{i}") for i, name in enumerate(names, 1)]
        scores = [wording.write_score(name, each, columns) for name, each in zip(names, points) if each][::-1]
        columns = [score_column(name, each, columns) for name, each in zip(names, points)]
        tree = wording.tidy(tree, columns, [False] * len(columns))
        ends = list(leaf_rows(tree, _holds(columns), rows))
        prior = np.array([fitted[:, end] @ task.weights[end] + 1e-9 for end in ends]).T
        prior *= K["tau"] / prior.sum(axis=0)
    else:
        tree = wording.tidy(model, columns, gaps)
        ends = list(leaf_rows(tree, _holds(columns), rows))
        prior = K["t_tau"] * task.mass.sum(axis=1, keepdims=True) / task.mass.sum()
    mass = np.array([task.mass[:, end].sum(axis=1) for end in ends]).T + prior
    chances = mass / mass.sum(axis=0)
    if isinstance(model, Scores) and len(words) == 2:
        high = isotonic_regression(chances[model.order[1]], weights=mass.sum(axis=0), increasing=False).x
        chances[list(model.order)] = 1 - high, high
    given = (task.costs @ chances).argmin(axis=0).tolist()
    confidences = [wording.stated(float(chances[label, end])) for end, label in enumerate(given)]
    named = wording.band_names([words[label] for label in given], confidences) if scores else [None] * len(given)
    rules = wording.write_rules(tree, columns, zip([data.classes[label] for label in given], confidences, named))
    return Draft(rules, tuple(scores))
