"""How much evidence a table's rows hold, and folds in which no fit sees a row that it is scored on."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rulewright.arguments import check_count
from rulewright.extractors.training.dataset import Dataset, row_hashes

FOLDS = 5
# With this many rows, and this many outside the commonest class, a fifth gives an estimate within a few points.
ROWS_FOR_ONE_FOLD, OTHERS_FOR_ONE_FOLD = 2500, 500
FEWEST_ORIGINALS = 30  # With fewer distinct rows a table is a list of cases, to be learned whole.
COPIES_SHARE = 1 / 3  # of a class: more copies than this come from oversampling
RARELY = 0.01  # Equal rows are copies if a row is expected to have fewer equals than this by chance.


class Folds:
    """Stratified pairs of rows to fit and rows to score. With `True`, five, or the first of them if it is enough."""

    def __init__(self, data: Dataset, count: bool | int, seed: int) -> None:
        firsts, group = originals(data)
        self.count = min(FOLDS, len(firsts)) if count is True else count
        check_count("The number of folds", self.count, 2, len(firsts))
        # Deal the originals out class by class, and let copies follow. scikit-learn's `StratifiedGroupKFold` loops
        # over the groups in Python, and here nearly every row is a group: half a second for each 5,000 rows.
        shuffled = np.random.default_rng(seed).permutation(len(firsts))
        fold = np.empty(len(firsts), dtype=int)
        strata = data.as_classes().y
        fold[shuffled[np.argsort(strata[firsts[shuffled]], kind="stable")]] = np.arange(len(firsts)) % self.count
        self._data, self._fold, self.copies = data, fold[group], len(firsts) < len(data)
        sizes = effective_sizes(_merged(data, group))
        others = sizes.sum() - (0 if data.is_amount else sizes.max())
        enough = sizes.sum() >= ROWS_FOR_ONE_FOLD and others >= OTHERS_FOR_ONE_FOLD
        self.runs = 1 if count is True and enough else self.count

    @property
    def how(self) -> str:
        """Which rows are scored, in words."""
        how = f"{self.runs}-fold cross-validation"
        if self.runs == 1:
            how = "a random fifth of the rows, held out from a second fit"
        return f"{how}, with copies of a row kept together" if self.copies else how

    def __iter__(self) -> Iterator[tuple[Dataset, Dataset]]:
        for run in range(self.runs):
            yield self._data.take(np.flatnonzero(self._fold != run)), self._data.take(np.flatnonzero(self._fold == run))


def effective_sizes(data: Dataset) -> np.ndarray:
    """For each class, the number of equal rows that would hold as much evidence as its weighted ones (Kish)."""
    weights = data.weights / data.weights.max()
    return np.bincount(_classes(data), weights) ** 2 / np.maximum(np.bincount(_classes(data), weights**2), 1e-300)


def without_copies(data: Dataset) -> Dataset:
    """The table with copies as added weight, if they are over a third of some class, as after oversampling."""
    merged = _merged(data, originals(data)[1])
    sizes = np.bincount(_classes(data))
    copies = sizes - np.bincount(_classes(merged))
    return merged if (copies > COPIES_SHARE * sizes).any() else data


def _classes(data: Dataset) -> np.ndarray:
    """Each row's class. Amounts are all of one."""
    return np.zeros(len(data), np.intp) if data.is_amount else data.y


def _merged(data: Dataset, group: np.ndarray) -> Dataset:
    """One row for each class or amount in each group, with the weight of all its rows."""
    if group.max() + 1 == len(data):
        return data
    targets = np.unique(data.y, return_inverse=True)[1]
    _, firsts, same = np.unique(group * (targets.max() + 1) + targets, return_index=True, return_inverse=True)
    return replace(data.take(firsts), weights=np.bincount(same, data.weights))


def originals(data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The rows that are no copy of an earlier one, and for each row the position among those of its original.

    Where the columns allow few distinct rows, equal ones are separate cases and will come again, so they are no copies.
    """
    _, firsts, group = np.unique(row_hashes(data.columns), return_index=True, return_inverse=True)
    if FEWEST_ORIGINALS <= len(firsts) < len(data) and _chance_of_equal_rows(data, firsts) * len(data) < RARELY:
        return firsts, group
    return np.arange(len(data)), np.arange(len(data))


def _chance_of_equal_rows(data: Dataset, distinct: np.ndarray) -> float:
    """The chance that two separate cases are equal in every column, judged from these distinct rows."""
    chances = [_alike(column.data[distinct]) for column in data.columns]
    if_independent = math.prod(chances)
    # Columns that go together make equal rows likelier. That shows in the rows that differ in just one of them.
    finest = int(np.argmin(chances))
    others = row_hashes(column.take(distinct) for at, column in enumerate(data.columns) if at != finest)
    equal_in_others = _alike(others) - 1 / len(distinct)  # less the chance of drawing one row twice
    return max(if_independent, equal_in_others * chances[finest])


def _alike(cells: np.ndarray) -> float:
    """The chance that two cells drawn at random are equal."""
    return float(np.square(np.unique(cells, return_counts=True)[1] / len(cells)).sum())
