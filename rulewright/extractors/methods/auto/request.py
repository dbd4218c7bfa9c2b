"""A user's settings, checked, and the task that they set for a table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulewright.arguments import check_number
from rulewright.errors import DataError, did_you_mean
from rulewright.extractors.finishing.grade_names import YES, find_class
from rulewright.extractors.methods.auto.grid import Grid, is_nominal
from rulewright.extractors.methods.auto.task import Task
from rulewright.extractors.training.dataset import Dataset
from rulewright.extractors.training.information import gain
from rulewright.records.column import Column

MOST_ROWS = 60_000
USUAL_TERMS = 40  # about one screen
MOST_COLUMNS = 250
MOST_TERMS = 300
MOST_ODDS = 5  # No class weighs more than this many times all the others.

Evidence = tuple[Sequence[Column], np.ndarray]


@dataclass(frozen=True)
class Request:
    seed: int
    max_terms: int | None
    plain: bool
    costs: np.ndarray  # by given class and true class
    slopes: Mapping[str, int]

    @classmethod
    def checked(
        cls, data: Dataset, seed: int, max_terms: int | None, plain: bool, costs: Any = None, monotone: Any = None
    ) -> Request:
        return cls(seed, max_terms, plain, _costs(data, costs), _slopes(data, monotone))

    def task(self, data: Dataset) -> tuple[Task, Evidence | None]:
        """The task of learning a table's classes, and all its rows if the task holds only a sample of them."""
        rng = np.random.default_rng(self.seed)
        # Weights say which rows matter more. They add no evidence, so they are scaled to Kish's effective size.
        weights = data.weights / data.weights.max()
        weights = (weights * (weights.sum() / (weights @ weights))).astype(np.float32)
        most = MOST_ROWS * 2 // max(2, min(len(data.classes), 6))
        chance, scale = np.ones(len(data)), 1.0
        if len(data) > most:
            # Rows are drawn in proportion to their weight in the task, in which each drawn row is then one at most.
            wanted = weights * _tilt(np.bincount(data.y, weights))[data.y]
            rate = most / wanted.sum()
            chance, scale = np.minimum(1, rate * wanted), min(1, rate)
        kept = np.flatnonzero(rng.random(len(data)) < chance)
        sample = data if len(kept) == len(data) else data.take(kept)
        used = screened(sample)
        mass = one_hot(sample) * (weights[kept] / chance[kept] * scale)
        task = self.task_for([sample.columns[index] for index in used], mass, data, rng)
        if sample is data:
            return task, None
        return task, ([data.columns[index] for index in used], one_hot(data) * weights)

    def task_for(self, columns: Sequence[Column], mass: np.ndarray, data: Dataset, rng: np.random.Generator) -> Task:
        """The task of learning this mass. A class that swamps the rest is scaled down, and its errors cost more."""
        totals = mass.sum(axis=1, dtype=float)
        tilt = _tilt(totals)
        totals, costs = totals * tilt, self.costs / tilt
        # Costs are scaled so that a blind guess costs what it would if all errors cost 1.
        costs *= totals @ (1 - np.eye(len(totals))) @ totals / max(totals @ costs @ totals, 1e-12)
        favoured = [str(label).lower() in YES for label in data.classes]
        if not isinstance(data.classes[0], str):
            favoured = [label == max(data.classes) for label in data.classes]
        if tilt.min() < 1:
            favoured = []
        return Task(
            grid=Grid(columns),
            mass=mass * tilt[:, None],
            tilt=tilt[:, None],
            costs=costs,
            slopes={at: self.slopes[column.name] for at, column in enumerate(columns) if column.name in self.slopes},
            budget=min(self.max_terms or min(USUAL_TERMS + 8 * (len(totals) - 2), 150), MOST_TERMS),
            plain=self.plain,
            thrift=0.2 if self.max_terms else 0.85 if self.plain else 1,
            high=favoured.index(True) if any(favoured) else int(totals.argmin()),
            rng=rng,
        )


def _tilt(totals: np.ndarray) -> np.ndarray:
    return np.clip(MOST_ODDS * (totals.sum() - totals) / (totals + 1e-300), 1e-9, 1)


def one_hot(data: Dataset) -> np.ndarray:
    """Whether each row is of each class, by class and row."""
    return data.y == np.arange(len(data.classes))[:, None]


def screened(data: Dataset) -> list[int]:
    """The positions of the columns to search: all, or in a very wide table those that tell the most alone."""
    if len(data.columns) <= MOST_COLUMNS:
        return list(range(len(data.columns)))
    # A column of many categories tells this many bits by chance alone.
    chance = (len(data.classes) - 1) / (2 * len(data) * np.log(2))
    told = [gain(column, data) - chance * (len(column.labels) or 6) for column in data.columns]
    return sorted(np.argsort(told)[-MOST_COLUMNS:].tolist())


def _costs(data: Dataset, costs: Any) -> np.ndarray:
    matrix = 1 - np.eye(len(data.classes))
    if costs is None:
        return matrix
    if not isinstance(costs, Mapping):
        raise DataError(f"costs maps a class to the cost of getting it wrong, as in {{{data.classes[0]!r}: 5}}.")
    for label, cost in costs.items():
        true = find_class(label, data.classes)
        each = cost if isinstance(cost, Mapping) else dict.fromkeys(set(data.classes) - {data.classes[true]}, cost)
        for given, amount in each.items():
            check_number(f'The cost of getting "{label}" wrong', amount, 0, 1e12)
            if (wrong := find_class(given, data.classes)) == true and amount:
                raise DataError(f'Giving "{given}" to a record of that class is no error, so it has no cost.')
            matrix[wrong, true] = amount
    if not matrix.any(axis=1).all():
        free = data.classes[int(matrix.any(axis=1).argmin())]
        raise DataError(f'With these costs, always giving "{free}" would cost nothing.')
    return matrix


def _slopes(data: Dataset, monotone: Any) -> dict[str, int]:
    if monotone is None:
        return {}
    if not isinstance(monotone, Mapping):
        example = f"{{{data.columns[0].name!r}: {data.classes[0]!r}}}"
        raise DataError(f"monotone maps a column to the class that more of it favours, as in {example}.")
    if monotone and len(data.classes) > 2:
        raise DataError(f"monotone needs two classes, and there are {len(data.classes)}.")
    columns = {column.name: column for column in data.columns}
    for name in monotone:
        if name not in columns:
            raise DataError(f'monotone names "{name}", which is not a column in use.{did_you_mean(name, columns)}')
        if is_nominal(columns[name]):
            raise DataError(f'"{name}" has no order to be monotone in. Make it a number or an ordered categorical.')
    return {name: 2 * find_class(label, data.classes) - 1 for name, label in monotone.items()}
