"""Search scores, lists and trees of every size, and choose the smallest that is about as good as the best."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from rulewright.extractors.auto.grid import Grid
from rulewright.extractors.auto.scores import Scores, one_score, staged_scores
from rulewright.extractors.auto.task import Sized, Task
from rulewright.extractors.auto.teacher import teach
from rulewright.extractors.auto.trees import Tree, best_rule, best_split, grow, luck, prunings, splits
from rulewright.extractors.auto.tuning import K
from rulewright.extractors.synthetic import synthetic_rows

Progress = Callable[[str], None]


class Option(NamedTuple):
    kind: str
    model: Tree | Scores
    rising: int | None = None  # the class whose chance must not rise down a monotone list


Options = list[Sized[Option]]


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep BLAS to one thread. On matrices this small more are slower, and make sums depend on the machine."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield


def _luck(task: Task, model: Tree | Scores) -> float:
    if isinstance(model, Scores):
        return sum(card.luck for card in model.cards)
    return sum(luck(task.grid, split.tests) for split in splits(model))


def _misfit(task: Task, option: Sized[Option]) -> float:
    """The part of an option's risk that shows on the rows that it was fitted to."""
    return option.risk - task.doubt * _luck(task, option.model.model)


def _options(task: Task, kind: str, models: Sequence[Sized[Any]], rising: int | None = None) -> Options:
    return [Sized(terms, risk, Option(kind, model, rising)) for terms, risk, model in models if terms <= task.budget]


def plain_options(task: Task, progress: Progress) -> Options:
    """Rule lists and trees of every size."""

    def floor(terms: int) -> float:
        return K["t_floor"] * task.pressure / (terms + K["offset"]) - K["t_slack"]

    # A list is monotone if all its rules point to one class. Other lists, and trees, need not be.
    aims: list[int | None] = [] if task.slopes else [None]
    aims += [0, 1] if task.slopes or (task.plain and len(task.mass) == 2) else []
    found: Options = []
    reach = int(task.budget * 1.5) + 2
    progress("searching rule lists")
    for wanted in aims:
        chain = grow(task.grid, partial(best_rule, task, wanted=wanted), reach, floor, chain=True)
        found += _options(task, "list", prunings(task, chain), wanted if task.slopes else None)
    if not task.slopes:
        progress("searching trees")
        for depth in K["t_depths"] if task.plain else (2,):
            tree = grow(task.grid, partial(best_split, task, depth=min(task.budget, depth)), reach, floor)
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
    best, rows = min(found, key=lambda each: each.risk), task.grid.rows
    if rows >= K["sharp_rows"] and _misfit(task, best) < K["sharp_fit"] * task.blind:
        # Many rows follow a rule almost without exception. There is little noise to fit, and a teacher would blur it.
        sure = replace(task, doubt=task.doubt * K["sure"])
        found = [each._replace(risk=_misfit(task, each) + sure.doubt * _luck(task, each.model.model)) for each in found]
        return sure, found + plain_options(replace(sure, plain=True), progress)
    scarce = np.count_nonzero(task.mass.sum(axis=1) >= 5) < 2
    if scarce or not (len(task.grid) and K["least_taught"] <= rows <= K["most_taught"] and len(task.mass) <= 12):
        return task, found
    progress("asking a teacher")
    near = np.searchsorted(np.cumsum(task.weights), (np.arange(K["made"]) + 0.5) / K["made"] * task.weights.sum())
    made = synthetic_rows(task.grid.columns, K["made"], task.rng, near=near.clip(max=rows - 1))
    columns = [replace(real, data=np.append(real.data, more.data)) for real, more in zip(task.grid.columns, made)]
    chances, held_out = teach(columns, task.mass)
    K["seen"] = task.risk(task.mass, held_out, 0), best.risk
    if not task.risk(task.mass, held_out, 0) < K["gate"] * best.risk:
        return task, found
    shares = np.append(K["alpha"] * task.weights, np.full(K["made"], K["syn"] * task.weights.sum() / K["made"]))
    mass = chances * shares
    mass[:, :rows] += (1 - K["alpha"]) * task.mass
    mass *= K["plain_mass"] if task.plain else 1
    taught = replace(task, grid=Grid(columns), mass=mass, thrift=task.thrift * K["taught_thrift"])
    return taught, (plain_options if task.plain else score_options)(taught, progress)


def choose(task: Task, found: Options) -> Sized[Option]:
    """The option with the least risk once size is paid for. Rules with no test are the last resort."""
    found = [each for each in found if each.terms] or found
    chosen = min(found, key=lambda each: each.risk + task.pressure * math.log(each.terms + K["offset"]))
    # Rules with no sums are easier to read, and win where they are no longer and fit the rows at least as well.
    fit = _misfit(task, chosen)
    rivals = (each for each in found if each.terms <= chosen.terms and not isinstance(each.model.model, Scores))
    better = [each for each in rivals if _misfit(task, each) <= K["plain_fit"] * fit]
    return min(better, key=lambda each: each.risk) if better and isinstance(chosen.model.model, Scores) else chosen
