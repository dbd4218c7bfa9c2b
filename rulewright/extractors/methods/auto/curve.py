"""Accuracy against size. For an amount, R squared stands in the place of accuracy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rulewright.extractors.finishing.finish import finish
from rulewright.extractors.measuring.evaluate import auc, measured
from rulewright.extractors.methods.auto.losses import Softmax, Squared
from rulewright.extractors.methods.auto.options import Option, fitted, frontier
from rulewright.extractors.methods.auto.request import Request
from rulewright.extractors.methods.auto.search import Progress, search
from rulewright.extractors.methods.auto.stepwise import Card
from rulewright.extractors.methods.auto.task import Task
from rulewright.extractors.methods.auto.wording import Writer
from rulewright.extractors.training.dataset import Dataset
from rulewright.extractors.training.folds import Folds
from rulewright.grammar.origin import CurvePoint, Settings
from rulewright.grammar.rulebook import Rulebook

SPACING = 1.2  # Each point has at least this many times the terms of the last.


def curve(task: Task, options: list[Option], chosen: Option, chosen_terms: int) -> list[CurvePoint]:
    """The best rules at a spread of sizes, before rounding. The chosen ones have `chosen_terms` as printed."""
    points = {chosen_terms: chosen}
    last = -1.0
    for each in frontier(options):
        if each.terms >= SPACING * last and not chosen.terms <= each.terms <= chosen_terms:
            points.setdefault(last := each.terms, each)
    return [
        CurvePoint(
            terms=terms,
            kind=each.kind if terms else "constant",
            training_accuracy=_training_accuracy(task, each),
            chosen=each is chosen,
            training_auc=_training_auc(task, each) if task.is_rare else None,
        )
        for terms, each in sorted(points.items())
    ]


def _training_accuracy(task: Task, option: Option) -> float:
    model, target = option.model, task.target
    if isinstance(target, Squared):
        if isinstance(model, Card):
            return 1 - target.squared_error(model.predicted) / target.null
        return 1 - option.unexplained
    mass, chances = fitted(target, model)
    given = (task.costs @ chances).argmin(axis=0)
    return float(mass[given, np.arange(len(given))].sum(dtype=float) / mass.sum(dtype=float))


def _training_auc(task: Task, option: Option) -> float:
    assert isinstance(task.target, Softmax)
    mass, chances = fitted(task.target, option.model)
    return auc(np.tile(chances[1], 2), np.repeat([False, True], mass.shape[1]), mass.ravel().astype(float))


def cross_validated(
    request: Request, data: Dataset, points: Sequence[CurvePoint], progress: Progress
) -> list[CurvePoint]:
    """The points, with how the best rules within each size do on rows held out from a search of their own."""
    folds: list[list[tuple[Rulebook, Dataset]]] = [[] for _ in points]
    for run, (train, test) in enumerate(Folds(data, True, request.seed), 1):
        progress(f"scoring the curve, run {run}")
        task, evidence = request.task(train)
        options, _, task = search(task, lambda _: None)
        writer = Writer(replace(task, grades=None), evidence, train)
        for point, own in zip(points, folds):
            draft = writer.write(frontier(each for each in options if each.terms <= point.terms)[-1]).draft
            own.append((finish(draft, train, "auto", Settings()), test))
    return [
        replace(
            point,
            accuracy=found.r2 if data.is_amount else found.accuracy,
            auc=found.auc if point.training_auc is not None else None,
        )
        for point, found in zip(points, map(measured, folds))
    ]
