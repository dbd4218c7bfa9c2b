"""A user's settings, checked, and the task that they set for a table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulewright.arguments import check_count, check_number
from rulewright.errors import DataError, did_you_mean
from rulewright.extractors.finishing.grade_names import YES, find_class
from rulewright.extractors.methods.auto.grid import Grid
from rulewright.extractors.methods.auto.losses import Softmax, Squared
from rulewright.extractors.methods.auto.outcomes import RARE
from rulewright.extractors.methods.auto.task import Task
from rulewright.extractors.methods.auto.terms import is_nominal
from rulewright.extractors.methods.auto.wording import Evidence
from rulewright.extractors.training.dataset import Dataset
from rulewright.extractors.training.information import gain
from rulewright.records.column import Column

MOST_ROWS = 60_000  # for two classes or an amount. More would not change which few terms are best.
THINNING_CLASSES = 6  # Each class adds work, so rows are fewer in proportion, up to this many classes.
CONTROLS_PER_CASE = 5  # In a sample, more rows of a common class add next to nothing (Ury, 1975).
MOST_COLUMNS = 250
BINS_OF_A_NUMBER = 6  # In screening, a number tells about as much by chance as so many categories.
USUAL_TERMS, TERMS_PER_CLASS = 40, 20  # about one screen, and more for each class past two
AMOUNT_TERMS = 80
MOST_USUAL_TERMS, MOST_TERMS = 180, 300  # without a budget from the user, and with one
MOST_GRADES = 50
BINS_PER_CLASS = 3  # Where one number tells many classes, a tree needs a threshold between each two.
SAMPLING_STREAM = 0x5EED  # A table that was simulated with the same seed must not share the sample's random numbers.

# The correlation that rules must gain to be worth e times the terms. Each is about the least that keeps the mean
# size on the shared tables near its target. A user who sets a budget wants it spent.
TWO_CLASS_PENALTY = 0.022
RARE_CLASS_PENALTY = 0.011
MANY_CLASS_PENALTY = 0.006
AMOUNT_PENALTY = 0.004
PLAIN_PENALTY = 0.008
BUDGET_PENALTY = 0.001
DIRECTIONS = {"rises": 1, "falls": -1}


@dataclass(frozen=True)
class Request:
    seed: int
    max_terms: int | None
    plain: bool
    costs: np.ndarray  # by given class and true class
    monotone: Mapping[str, int]  # 1 if more of a column favours the second class or a higher amount, and else -1
    grades: int | None

    @classmethod
    def checked(
        cls,
        data: Dataset,
        seed: int,
        max_terms: int | None,
        plain: bool,
        costs: Any = None,
        monotone: Any = None,
        grades: int | None = None,
    ) -> Request:
        if data.is_amount and (costs is not None or grades is not None):
            raise DataError(f'costs and grades are for classes, and "{data.name}" is an amount.')
        if data.is_amount and plain and monotone:
            raise DataError("An amount is monotone only as a score, which plain rules cannot have.")
        if grades is not None:
            check_count("grades", grades, max(2, len(data.classes)), MOST_GRADES)
            if plain:
                raise DataError("grades are the bands of a score, which plain rules cannot have.")
        return cls(seed, max_terms, plain, _costs(data, costs), _monotone(data, monotone), grades)

    def task(self, data: Dataset) -> tuple[Task, Evidence]:
        """The task of learning a table's target, on a sample if it is long, and the evidence of all its rows."""
        rng = np.random.default_rng([self.seed, SAMPLING_STREAM])
        weights = _as_evidence(data, data.weights)
        everything = _target(data, weights)
        sample, target = data, everything
        most = MOST_ROWS * 2 // int(np.clip(len(data.classes), 2, THINNING_CLASSES))
        if len(data) > most:
            wanted = weights if data.is_amount else weights * _rates(np.bincount(data.y, weights))[data.y]
            chance = np.minimum(1, wanted * (most / wanted.sum()))
            kept = np.flatnonzero(rng.random(len(data)) < chance)
            # A common class is left thinned. That moves only the intercepts, which are fitted again on all rows.
            sample, shares = data.take(kept), wanted[kept] / chance[kept]
            target = _target(sample, _as_evidence(sample, shares))
        used = screened(sample)
        task = self.task_for([sample.columns[index] for index in used], target, data, rng)
        return task, Evidence([data.columns[index] for index in used], everything)

    def task_for(
        self, columns: Sequence[Column], target: Softmax | Squared, data: Dataset, rng: np.random.Generator
    ) -> Task:
        """The task of learning this target from these columns, as the decision that `data` names."""
        classes = len(data.classes)
        budget, penalty, high, is_rare = AMOUNT_TERMS, AMOUNT_PENALTY, 1, False
        if isinstance(target, Softmax):
            # However many classes there are, a tree may have a leaf or two for each.
            budget = max(min(USUAL_TERMS + TERMS_PER_CLASS * (classes - 2), MOST_USUAL_TERMS), 2 * classes)
            is_rare = classes == 2 and np.bincount(data.y, data.weights).min() < RARE * data.weights.sum()
            penalty = RARE_CLASS_PENALTY if is_rare else TWO_CLASS_PENALTY
            if classes > 2:
                penalty = MANY_CLASS_PENALTY
            high = _counted_class(data, target.mass.sum(axis=1))
        if self.max_terms or self.plain:
            penalty = BUDGET_PENALTY if self.max_terms else PLAIN_PENALTY
        signs = {at: self.monotone[column.name] for at, column in enumerate(columns) if column.name in self.monotone}
        return Task(
            grid=Grid(columns, BINS_PER_CLASS * classes, tails=isinstance(target, Squared)),
            target=target,
            costs=self.costs,
            monotone={column: sign if high else -sign for column, sign in signs.items()},
            high=high,
            budget=min(self.max_terms or budget, max(MOST_TERMS, 2 * classes)),
            size_penalty=penalty,
            plain=self.plain,
            rng=rng,
            is_rare=bool(is_rare),
            grades=self.grades,
        )


def _as_evidence(data: Dataset, weights: np.ndarray) -> np.ndarray:
    """The weights, scaled to the equal rows that would tell as much (Kish, 1965), since they add no evidence.

    For classes, that is of the contrast between the commonest class and the rest, which the smaller side limits.
    """
    weights = weights / weights.max()
    sides = np.zeros(len(data), int) if data.is_amount else data.y == np.bincount(data.y, weights).argmax()
    sums, squares = (np.bincount(sides, each) + 1e-100 for each in (weights, weights**2))
    return weights * ((1 / sums).sum() / (squares / sums**2).sum())


def _target(data: Dataset, weights: np.ndarray) -> Softmax | Squared:
    return Squared.of(data.y, weights) if data.is_amount else Softmax(one_hot(data) * weights.astype(np.float32))


def _rates(totals: np.ndarray) -> np.ndarray:
    """The share of each class to sample."""
    return np.clip(CONTROLS_PER_CASE * (totals.sum() - totals) / (totals + 1e-300), 1e-9, 1)


def _counted_class(data: Dataset, totals: np.ndarray) -> int:
    """The class that points count towards: one that is much the rarer, or says yes, or is the largest number."""
    favoured = [str(label).lower() in YES for label in data.classes]
    if not isinstance(data.classes[0], str):
        favoured = [label == max(data.classes) for label in data.classes]
    return favoured.index(True) if any(favoured) and _rates(totals).min() == 1 else int(totals.argmin())


def one_hot(data: Dataset) -> np.ndarray:
    """Whether each row is of each class, by class and row."""
    return data.y == np.arange(len(data.classes))[:, None]


def screened(data: Dataset) -> list[int]:
    """The positions of the columns to search: all, or in a very wide table those that tell the most alone."""
    if len(data.columns) <= MOST_COLUMNS:
        return list(range(len(data.columns)))
    data = data.as_classes()
    # A column of many categories tells this many bits by chance alone.
    chance = (len(data.classes) - 1) / (2 * len(data) * np.log(2))
    told = [gain(column, data) - chance * (len(column.labels) or BINS_OF_A_NUMBER) for column in data.columns]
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
            wrong = find_class(given, data.classes)
            if wrong == true and amount:
                raise DataError(f'Giving "{given}" to a record of that class is no error, so it has no cost.')
            matrix[wrong, true] = amount
    if not matrix.any(axis=1).all():
        free = data.classes[int(matrix.any(axis=1).argmin())]
        raise DataError(f'With these costs, always giving "{free}" would cost nothing.')
    return matrix


def _monotone(data: Dataset, monotone: Any) -> dict[str, int]:
    if monotone is None:
        return {}
    if not isinstance(monotone, Mapping):
        wanted = '"rises" or "falls"' if data.is_amount else "the class that more of it favours"
        example = {data.columns[0].name: "rises" if data.is_amount else data.classes[0]}
        raise DataError(f"monotone maps a column to {wanted}, as in {example}.")
    if monotone and len(data.classes) > 2:
        raise DataError(f"monotone needs two classes, and there are {len(data.classes)}.")
    columns = {column.name: column for column in data.columns}
    for name, label in monotone.items():
        if name not in columns:
            raise DataError(f'monotone names "{name}", which is not a column in use.{did_you_mean(name, columns)}')
        if is_nominal(columns[name]):
            raise DataError(f'"{name}" has no order to be monotone in. Make it a number or an ordered categorical.')
        if data.is_amount and label not in list(DIRECTIONS):
            raise DataError(f'With more "{name}", an amount "rises" or "falls", and not {label!r}.')
    if data.is_amount:
        return {name: DIRECTIONS[label] for name, label in monotone.items()}
    return {name: 2 * find_class(label, data.classes) - 1 for name, label in monotone.items()}
