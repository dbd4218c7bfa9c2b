"""Folds that follow a column: each customer's rows kept together, or later rows scored by a fit on earlier ones."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from rulewright.arguments import check_count
from rulewright.errors import DataError
from rulewright.extractors.training.dataset import Dataset
from rulewright.extractors.training.folds import FOLDS
from rulewright.extractors.training.protected import words_of
from rulewright.grammar.notes import Note
from rulewright.records.cells import find_columns
from rulewright.records.inferring.attributes import infer_column
from rulewright.records.options import ReadOptions
from rulewright.spelling import Setting

_CUSTOMERS = {"customer", "cust", "client", "account", "member", "borrower", "applicant", "user", "patient", "person"}
_KEYS = {"id", "no", "nr", "number", "key", "ref", "uuid"}
_NAMES_OF_CUSTOMERS = {"id", *_CUSTOMERS, *(who + key for who in _CUSTOMERS for key in _KEYS)}
FEWEST_CUSTOMERS = 20  # A column with fewer values holds kinds of customer.


class KeyedFolds:
    """Pairs of rows to fit and rows to score, by the columns `group_by` and `split_by` of the table's labelled rows.

    With both, rows are split by date, and those of a group that the fit saw are not scored.
    """

    def __init__(
        self,
        data: Dataset,
        rows: pd.DataFrame,
        count: bool | int,
        seed: int,
        *,
        group_by: str | None,
        split_by: str | None,
        options: ReadOptions | None,
    ) -> None:
        self._data = data
        groups = None if group_by is None else _groups(_cells(rows, group_by))
        if split_by is not None:
            self._masks = _by_date(_times(_cells(rows, split_by), options), count)
            self.how = f"the latest rows by {split_by}, held out from a fit on the earlier ones"
            if self.runs > 1:
                self.how = f"{self.runs} periods by {split_by}, each held out from a fit on all earlier rows"
            if groups is not None:
                self._masks = [(train, test & ~np.isin(groups, groups[train])) for train, test in self._masks]
                self.how += f", less those with a {group_by} that the fit saw"
            if not all(test.any() for _, test in self._masks):
                raise DataError(f'A period has no "{group_by}" that is new. Group the folds or split them, not both.')
        else:
            assert groups is not None
            self._masks = _by_group(groups, data.as_classes().y, count, seed)
            self.how = f"{self.runs}-fold cross-validation, with the rows of each {group_by} kept together"

    @property
    def runs(self) -> int:
        return len(self._masks)

    def __iter__(self) -> Iterator[tuple[Dataset, Dataset]]:
        for train, test in self._masks:
            yield self._data.take(np.flatnonzero(train)), self._data.take(np.flatnonzero(test))


def _cells(rows: pd.DataFrame, name: str) -> pd.Series:
    if not isinstance(name, str):
        raise DataError(f"Folds follow one column, given by its name, and not {name!r}.")
    return rows[find_columns(rows.columns, [name])[name]]


def _codes(cells: pd.Series) -> np.ndarray:
    """A number for each distinct value, whatever its letter case and outer spaces, and -1 for a gap."""
    codes, values = pd.factorize(cells)
    if pd.api.types.is_numeric_dtype(cells):
        return codes
    spellings = np.array([str(value).strip().casefold() or None for value in values], dtype=object)
    return np.append(pd.factorize(spellings)[0], -1)[codes]


def _groups(cells: pd.Series) -> np.ndarray:
    """Each row's group, numbered from 0. A row with a gap is a group of its own."""
    groups = _codes(cells).copy()
    gaps = groups < 0
    if gaps.all() or (groups.max() == 0 and not gaps.any()):
        raise DataError(f'To group the folds, "{cells.name}" needs at least two different values.')
    groups[gaps] = groups.max() + 1 + np.arange(gaps.sum())
    return groups


def _by_group(groups: np.ndarray, y: np.ndarray, count: bool | int, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Groups are dealt out in the order of their mean class, so that each fold gets its share of every class."""
    sizes = np.bincount(groups)
    count = check_count("The number of folds", min(FOLDS, len(sizes)) if count is True else count, 2, len(sizes))
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    mean_class = np.bincount(groups, y) / sizes
    fold = np.empty(len(sizes), dtype=int)
    fold[shuffled[np.argsort(mean_class[shuffled], kind="stable")]] = np.arange(len(sizes)) % count
    return [(fold[groups] != run, fold[groups] == run) for run in range(count)]


def _times(cells: pd.Series, options: ReadOptions | None) -> np.ndarray:
    column = infer_column(cells, options, [], find_codes=False)
    if column.labels and not column.attribute.ordered:
        raise DataError(f'To split the rows by time, "{column.name}" must hold dates or numbers.')
    if gaps := int(np.isnan(column.data).sum()):
        raise DataError(f'To split the rows by time, each needs a "{column.name}", and {gaps:,} have none.')
    if not np.ptp(column.data):
        raise DataError(f'To split the rows by time, "{column.name}" needs at least two different values.')
    return column.data


def _by_date(times: np.ndarray, count: bool | int) -> list[tuple[np.ndarray, np.ndarray]]:
    """The latest fifth, or else `count` periods after a first one, all of about one size. No date is cut in two."""
    dates, sizes = np.unique(times, return_counts=True)
    if count is True:
        shares = np.array([1 - 1 / FOLDS])
    else:
        count = check_count("The number of periods", count, 1, len(dates) - 1)
        shares = np.arange(1, count + 1) / (count + 1)
    share_before = sizes.cumsum()[:-1] / len(times)  # of each date but the first
    starts = np.unique([dates[1 + np.abs(share_before - share).argmin()] for share in shares])
    return [(times < start, (times >= start) & (times < end)) for start, end in zip(starts, [*starts[1:], np.inf])]


def repeated_customers(rows: pd.DataFrame) -> list[Note]:
    """A note on each column that is named as a customer's key, and has a value in several rows."""
    notes = []
    for name, cells in rows.items():
        if "".join(words_of(str(name))) not in _NAMES_OF_CUSTOMERS:
            continue
        codes = _codes(cells)
        sizes = np.bincount(codes[codes >= 0])
        if len(sizes) >= FEWEST_CUSTOMERS and (shared := int(sizes[sizes > 1].sum())):
            text = (
                f"{shared:,} of {len(rows):,} rows share their `{name}` with another row, which can flatter held-out "
                f"accuracy. To keep each one's rows in one fold, use {Setting('group_by', str(name))}."
            )
            notes.append(Note(text, "repeats"))
    return notes
