"""Search scores, lists and trees of every size, and choose the smallest that is about as good as the best."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rulewright.extractors.methods.auto.grid import Grid, Test
from rulewright.extractors.methods.auto.scorecard import bulk
from rulewright.extractors.methods.auto.scores import Scores, one_score, staged_scores
from rulewright.extractors.methods.auto.task import Sized, Task, frontier
from rulewright.extractors.methods.auto.teacher import teach
from rulewright.extractors.methods.auto.thresholds import settle_card, settle_tree
from rulewright.extractors.methods.auto.trees import (
    Tree,
    best_rule,
    best_split,
    grow,
    leaf_rows,
    luck,
    prunings,
    splits,
)
from rulewright.extractors.training.quantiles import systematic_sample
from rulewright.extractors.training.synthetic import synthetic_rows

SHARP_ROWS, SHARP_MISFIT = 500, 0.06
TAUGHT_ROWS, TAUGHT_CLASSES = range(40, 2001), 12
TEACHER_MARGIN = 1.12  # The rules' own risk is an optimistic estimate, and the teacher's is not.
MADE_ROWS = 3000
MADE_WEIGHT = 6  # The synthetic rows together weigh this many times the real ones.
TRUST = 0.7  # the share of a real row's label that is the teacher's
TAUGHT_THRIFT = 2.3  # A teacher's chances have no noise to stop the search, so size must cost more.

Progress = Callable[[str], None]


class Option(NamedTuple):
    kind: str
    model: Tree | Scores
    rising: int | None = None  # in a monotone list, the class that every rule points to


Options = list[Sized[Option]]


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
        """Splits are tried well past the point where they pay, as a poor one may lead to a good one."""
        return 0.25 * task.pressure * (bulk(terms + 1) - bulk(terms)) - 0.5

    thorough = task.plain or task.sharp
    # A list is monotone if all its rules point to one class. Other lists, and trees, need not be.
    aims: list[int | None] = [] if task.slopes else [None]
    aims += [0, 1] if task.slopes or (thorough and len(task.mass) == 2) else []
    found: Options = []
    reach = int(task.budget * 1.5) + 2
    progress("searching rule lists")
    for wanted in aims:
        chain = grow(task.grid, partial(best_rule, task, wanted=wanted), reach, floor, chain=True)
        found += _options(task, "list", prunings(task, chain), wanted if task.slopes else None)
    if not task.slopes:
        progress("searching trees")
        for depth in (1, 3) if thorough else (2,):
            tree = grow(task.grid, partial(best_split, task, depth=min(task.budget, depth)), reach, floor)
            found += _options(task, "tree", prunings(task, tree))
    return found


def score_options(task: Task, progress: Progress) -> Options:
    """Scores of every size."""
    progress("searching scores")
    found = _options(task, "score", one_score(task))
    return found + (_options(task, "scores", staged_scores(task)) if len(task.mass) > 2 else [])


def _all_options(task: Task, progress: Progress) -> Options:
    if not len(task.grid):
        return _options(task, "list", prunings(task, None))
    return plain_options(task, progress) + ([] if task.plain else score_options(task, progress))


def _settled(task: Task, option: Option) -> tuple[float, list[Test]]:
    """An option's misfit once its thresholds are settled on the raw values, and its tests then."""
    if isinstance(model := option.model, Scores):
        cards = tuple(settle_card(task.lines, *each) for each in zip(model.cards, model.targets(task.mass)))
        tests = [test for card in cards for line in card.lines for test in line.tests]
        return task.risk(task.mass, replace(model, cards=cards).fitted(task.lines), 0), tests
    rows = np.arange(task.grid.rows)
    tree = settle_tree(task, model, rows)
    mass = np.array([task.mass[:, end].sum(axis=1) for end in leaf_rows(tree, task.grid.holds, rows)]).T
    return task.risk(mass, mass / (mass.sum(axis=0) + 1e-9), 0), [t for split in splits(tree) for t in split.tests]


def explore(task: Task, progress: Progress) -> tuple[Task, Options]:
    """Rules of every kind and size, and the task that they were fitted to.

    That is made `sharp` if many rows follow a rule almost without exception. Then there is little noise to fit, and
    a threshold must be exact, or terms would be spent on patching it.
    """
    found = _all_options(task, progress)
    best = min(found, key=lambda each: each.risk)
    if task.grid.rows < SHARP_ROWS or _misfit(task, best) >= 5 * SHARP_MISFIT * task.blind:
        return task, found
    settled = [_settled(task, each.model) for each in frontier(found)[:12]]
    if min(_misfit(task, best), *(misfit for misfit, _ in settled)) >= SHARP_MISFIT * task.blind:
        return task, found
    sharp = replace(task, sharp=True)
    exact = {test for _, tests in settled for test in tests if test.slope}
    if len(grid := Grid(task.grid.columns, exact) if exact else task.grid) > len(task.grid):
        sharp = replace(sharp, grid=grid)
        return sharp, _all_options(sharp, progress)
    found = [each._replace(risk=_misfit(task, each) + sharp.doubt * _luck(task, each.model.model)) for each in found]
    return sharp, found + plain_options(sharp, progress)


def search(task: Task, progress: Progress) -> tuple[Task, Options]:
    """As `explore`, but on a small and noisy table the rules learn from a teacher, if it does about as well."""
    task, found = explore(task, progress)
    best, rows = min(found, key=lambda each: each.risk), task.grid.rows
    # With too few rows of a class, or for each column, the teacher's own estimate cannot be trusted.
    scarce = np.count_nonzero(task.mass.sum(axis=1) >= 5) < 2 or rows < 2 * len(task.grid.columns)
    if task.sharp or scarce or not (len(task.grid) and rows in TAUGHT_ROWS and len(task.mass) <= TAUGHT_CLASSES):
        return task, found
    progress("asking a teacher")
    near = systematic_sample(task.weights, MADE_ROWS)
    made = synthetic_rows(task.grid.columns, MADE_ROWS, task.rng, near=near)
    columns = [replace(real, data=np.append(real.data, more.data)) for real, more in zip(task.grid.columns, made)]
    chances, held_out = teach(columns, task.mass)
    if not task.risk(task.mass, held_out, 0) < TEACHER_MARGIN * best.risk:
        return task, found
    shares = np.append(TRUST * task.weights, np.full(MADE_ROWS, MADE_WEIGHT * task.weights.sum() / MADE_ROWS))
    mass = chances * shares
    mass[:, :rows] += (1 - TRUST) * task.mass
    taught = replace(task, grid=Grid(columns), mass=mass, thrift=task.thrift * TAUGHT_THRIFT)
    return taught, (plain_options if task.plain else score_options)(taught, progress)


def is_guess(task: Task, found: Options) -> bool:
    """Whether no option beats a constant once its luck is charged in full, as it must be where all is noise."""
    constant = min(each.risk for each in found if not each.terms)
    # Signal and noise alike move the risk less when one class swamps the rest: by 4pq, against an even mix.
    scale = 2 * task.blind / task.mass.sum() if task.tilt.min() < 1 else 1
    noise = 0.7 * task.blind**0.5  # Errors on pure noise can be cut by about the square root of their number.
    charged = (
        _misfit(task, each) + scale * (noise + 1.6 * _luck(task, each.model.model)) for each in found if each.terms
    )
    return all(risk >= constant for risk in charged)


def choose(task: Task, found: Options) -> Sized[Option]:
    """The option with the least risk once size is paid for. Rules with no test are the last resort."""
    guess = is_guess(task, found)
    found = [each for each in found if each.terms] or found
    if guess:
        return frontier(found)[0]
    chosen = min(found, key=lambda each: each.risk + task.pressure * bulk(each.terms))
    # Rules with no sums are easier to read, and win where they are no longer and fit the rows at least as well.
    fit = _misfit(task, chosen)
    rivals = (each for each in found if each.terms <= chosen.terms and not isinstance(each.model.model, Scores))
    better = [each for each in rivals if _misfit(task, each) <= 1.01 * fit]
    return min(better, key=lambda each: each.risk) if better and isinstance(chosen.model.model, Scores) else chosen
