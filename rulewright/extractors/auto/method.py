"""Settings and rows in, a draft out."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from rulewright.extractors.auto import search, wording
from rulewright.extractors.auto.grid import Grid
from rulewright.extractors.auto.scorecard import Lines
from rulewright.extractors.auto.task import Task
from rulewright.extractors.auto.tuning import K
from rulewright.extractors.dataset import Dataset, Draft
from rulewright.grammar.model import Value


def prepare(data: Dataset, seed: int, max_terms: int | None) -> tuple[Task, Lines, int]:
    count = len(data.classes)
    weights = data.weights * (data.weights.sum() / (data.weights @ data.weights))
    mass = (data.y == np.arange(count)[:, None]) * weights
    grid = Grid(data.columns, len(data))
    task = Task(grid, mass, 1 - np.eye(count), {}, max_terms or K["cap"], 1.0, np.random.default_rng(seed))
    yes = [str(label).lower() in wording.YES for label in data.classes]
    return task, Lines(grid), yes.index(True) if any(yes) else int(mass.sum(axis=1).argmin())


def fit(
    data: Dataset,
    *,
    seed: int,
    max_terms: int | None = None,
    plain: bool = False,
    progress: Callable[[str], None] = lambda _: None,
) -> Draft:
    task, lines, high = prepare(data, seed, max_terms)
    chosen = search.choose(task, search.options(task, lines, high, plain, progress))
    return search.write(task, lines, chosen.model.model, data)
