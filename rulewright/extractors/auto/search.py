"""Search scores, lists and trees of every size, and choose the smallest that is about as good as the best."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rulewright.extractors.auto.grid import Grid
from rulewright.extractors.auto.scores import Scores, one_score, staged_scores
from rulewright.extractors.auto.task import Sized, Task
from rulewright.extractors.auto.teacher import teach
from rulewright.extractors.auto.trees import Tree, best_rule, best_split, grow, prunings
from rulewright.extractors.auto.tuning import K
from rulewright.extractors.synthetic import synthetic_rows

Progress = Callable[[str], None]


class Option(NamedTuple):
    kind: str
    model: Tree | Scores
    rising: int | None = None  # the class whose chance must not rise down a monotone list


Options = list[Sized[Option]]


def _options(task: Task, kind: str, models: Sequence[Sized[Any]], rising: int | None = None) -> Options:
    return [Sized(terms, risk, Option(kind, model, rising)) for terms, risk, model in models if terms <= task.budget]


def plain_options(task: Task, progress: Progress) -> Options:
    """Rule lists and trees of every size."""

    def floor(terms: int) -> float:
        return K["t_floor"] * task.pressure / (terms + K["offset"]) - K["t_slack"]

    found: Options = []
    reach = int(task.budget * 1.5) + 2
    progress("searching rule lists")
    # A list is monotone if all its rules point one way. A tree need not be.
    for wanted in (0, 1) if task.slopes else (None,):
        chain = grow(task.grid, partial(best_rule, task, wanted=wanted), reach, floor, chain=True)
        found += _options(task, "list", prunings(task, chain), wanted)
    if not task.slopes:
        progress("searching trees")
        tree = grow(task.grid, partial(best_split, task, depth=min(task.budget, K["t_depth"])), reach, floor)
        found += _options(task, "tree", prunings(task, tree))
    return found


def score_options(task: Task, progress: Progress) -> Options:
    """Scores of every size."""
    progress("searching scores")
    found = _options(task, "score", one_score(task))
    return found + (_options(task, "scores", staged_scores(task)) if len(task.mass) > 2 else [])


def all_options(task: Task, progress: Progress) -> Options:
    if not len(task.grid):
        return _options(task, "list", prunings(task, None))
    return plain_options(task, progress) + ([] if task.plain else score_options(task, progress))


def search(task: Task, progress: Progress) -> tuple[Task, Options]:
    """Rules of every kind and size, and the task that they were fitted to, which may be a teacher's."""
    found = all_options(task, progress)
    rows = task.grid.rows
    if not (len(task.grid) and K["least_taught"] <= rows <= K["most_taught"] and len(task.mass) <= 12):
        return task, found
    progress("asking a teacher")
    made = synthetic_rows(task.grid.columns, K["made"], task.rng)
    columns = [replace(real, data=np.append(real.data, more.data)) for real, more in zip(task.grid.columns, made)]
    chances, held_out = teach(columns, task.mass)
    K["seen"] = task.risk(task.mass, held_out, 0), min(each.risk for each in found)
    if task.risk(task.mass, held_out, 0) >= K["gate"] * min(each.risk for each in found):
        return task, found
    # Weighted rows say which records matter, and a synthetic row matters as much as the real one that it varies.
    shares = np.append(K["alpha"] * task.weights, np.full(K["made"], K["syn"] * task.weights.sum() / K["made"]))
    mass = chances * shares
    mass[:, :rows] += (1 - K["alpha"]) * task.mass
    taught = replace(task, grid=Grid(columns), mass=mass, thrift=task.thrift * K["taught_thrift"])
    return taught, (plain_options if task.plain else score_options)(taught, progress)


def choose(task: Task, found: Options) -> Sized[Option]:
    """The option with the least risk once size is paid for. Rules with no test are the last resort."""

    def worth(each: Sized[Option]) -> float:
        bonus = 0 if isinstance(each.model.model, Scores) else K["plain_bonus"]
        return each.risk + task.pressure * (math.log(each.terms + K["offset"]) - bonus)

    return min([each for each in found if each.terms] or found, key=worth)
