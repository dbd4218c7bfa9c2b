"""Accuracy against size. For an amount, R squared stands in the place of accuracy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rulewright.extractors.finishing.finish import finish
from rulewright.extractors.measuring.evaluate import measured
from rulewright.extractors.methods.auto.losses import Squared
from rulewright.extractors.methods.auto.request import Request
from rulewright.extractors.methods.auto.search import Option, Progress, frontier, search
from rulewright.extractors.methods.auto.stepwise import Card
from rulewright.extractors.methods.auto.task import Task
from rulewright.extractors.methods.auto.wording import Writer
from rulewright.extractors.training.dataset import Dataset
from rulewright.extractors.training.folds import Folds
from rulewright.extractors.trees.tree import nodes
from rulewright.grammar.origin import CurvePoint, Settings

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
        )
        for terms, each in sorted(points.items())
    ]


def _training_accuracy(task: Task, option: Option) -> float:
    model, target = option.model, task.target
    if isinstance(target, Squared):
        if isinstance(model, Card):
            return 1 - target.squared_error(model.loss.predict(model.fit.outputs)) / target.null
        return 1 - option.misfit
    if isinstance(model, Card):
        mass, chances = target.mass, model.loss.predict(model.fit.outputs)
    else:
        mass = chances = np.array([node.counts for node in nodes(model) if not node.tests]).T
    given = (task.costs @ chances).argmin(axis=0)
    return float(mass[given, np.arange(len(given))].sum(dtype=float) / mass.sum(dtype=float))


def held_out_accuracy(request: Request, data: Dataset, sizes: Sequence[int], progress: Progress) -> list[float]:
    """The accuracy of the best rules within each size, on rows held out from a search of their own."""
    right, total = np.zeros(len(sizes)), 0.0
    for run, (train, test) in enumerate(Folds(data, True, request.seed), 1):
        progress(f"scoring the curve, run {run}")
        task, evidence = request.task(train)
        options = search(task, lambda _: None).options
        writer = Writer(replace(task, grades=None), evidence, train)
        for index, size in enumerate(sizes):
            draft = writer.write(frontier(each for each in options if each.terms <= size)[-1]).draft
            found = measured([(finish(draft, train, "auto", Settings()), test)])
            right[index] += test.weights.sum() * (found["r2"] if data.is_amount else found["accuracy"])
        total += test.weights.sum()
    return (right / total).tolist()
