"""The columns that a model is given, and the features that it makes of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from rulewright.errors import DataError
from rulewright.records.cells import plain

REJECTED = np.inf  # What a feature holds where the model would raise an error.
UNSEEN = "\ue000unseen"  # Stands for any category that the model does not know.
MOST_INPUTS = 1_000_000
_MAGNITUDE = np.int64(2**63 - 1)  # A double's bits, less its sign.


class Inexact(DataError):
    """A model that no rules can equal."""

    def __init__(self, why: str) -> None:
        super().__init__(f"This model cannot be converted exactly: {why}. `extract` gives rules that come close.")


@dataclass(eq=False)
class Input:
    """A column, and how the model takes it. Readers fill that in, so that the model can be asked about new rows."""

    name: str
    sample: pd.Series | None = None  # The user's own cells, if they gave any.
    levels: dict[Any, Any] = field(default_factory=dict)  # Each category as rules spell it, and as the model does.
    categories: pd.Index | None = None  # Set if it must be a pandas column of these categories.
    gap: Any = np.nan
    in_single: bool = False  # whether the model was given it in a form that it rounds to single precision

    @property
    def sample_categories(self) -> pd.Index | None:
        if self.sample is None or not isinstance(self.sample.dtype, pd.CategoricalDtype):
            return None
        return self.sample.cat.categories


@dataclass(frozen=True, eq=False)
class Feature:
    """What a model sees of one column: a function of its cells, in which NaN is a gap.

    With `levels`, the cells are those categories or `UNSEEN`. Without, they are numbers and the function never falls.
    """

    source: Input
    of: Callable[[Any], Any] = lambda cells: cells
    levels: tuple[Any, ...] | None = None
    scaled: bool = False
    sparse: bool = False
    filled: bool = False  # whether an imputer has filled its gaps
    finite: bool = False  # whether a step on the way rejects an infinity
    lowest: float | None = None  # Below this cell a step such as a logarithm has no value.

    @property
    def column(self) -> str:
        return self.source.name

    def then(self, step: Callable[[Any], Any], **changes: Any) -> Feature:
        return replace(self, of=lambda cells: step(self.of(cells)), **changes)

    def coded(self, codes: dict[Any, float], unseen: float, gap: float) -> Feature:
        """The feature that gives each category its code."""
        if self.scaled or self.levels is not None:
            raise Inexact(f'"{self.column}" is read as categories after it was scaled or coded')
        self.source.levels |= {plain(level): level for level in codes}
        by_value = {plain(level): code for level, code in codes.items()}

        def lookup(cells: Any) -> np.ndarray:
            return np.array([gap if cell != cell else by_value.get(plain(cell), unseen) for cell in cells], dtype=float)

        return self.then(lookup, levels=tuple(by_value))

    def by_position(self, categories: pd.Index, unseen: float) -> Feature:
        """The feature of a pandas column of categories, which a library reads as positions among these."""
        self.source.categories = categories
        return self.coded({level: float(code) for code, level in enumerate(categories)}, unseen, np.nan)

    def last_at_most(self, thresholds: Any) -> list[float]:
        """For each threshold, the greatest double whose feature is at most that, or -inf if there is none.

        Bisection through the model's own arithmetic finds it to the last bit, whatever was scaled or rounded.
        """
        thresholds = np.asarray(thresholds, dtype=float)
        low, high = (np.full(len(thresholds), _flip(np.array(end).view(np.int64))) for end in (-np.inf, np.inf))
        with np.errstate(all="ignore"):
            for _ in range(64):
                middle = (low >> 1) + (high >> 1) + (low & high & 1)
                within = self.of(_flip(middle).view(float)) <= thresholds
                low, high = np.where(within, middle, low), np.where(within, high, middle)
        return _flip(low).view(float).tolist()


Inputs = Callable[[int, Sequence[Any] | None], list[Feature]]
"""Gives a model its features, from how many it expects and the names that it knows them by, if any."""


class TableInputs:
    """The `Inputs` of a model that reads a table's own columns.

    Args:
        columns: The table's names for them, if they are known.
        data: Some of the table, as the model takes it.

    Attributes:
        found: The columns, in the model's order, once it has asked for them.
        labels: The model's own names for them, if it has any.
    """

    def __init__(self, columns: Sequence[Any] | None, data: pd.DataFrame | None = None) -> None:
        columns = list(data.columns) if columns is None and data is not None else columns
        self.given = None if columns is None else [str(column) for column in columns]
        self.data = data
        self.found: list[Input] = []
        self.labels: list[Any] | None = None

    def __call__(self, count: int, known: Sequence[Any] | None) -> list[Feature]:
        if not self.found:  # Each fold of a calibrated model asks again.
            self.found = [Input(name) for name in self._names(count, known)]
            self.labels = None if known is None else list(known)
            if self.data is not None:
                self._take_samples(self.data)
        return [Feature(each) for each in self.found]

    def _names(self, count: int, known: Sequence[Any] | None) -> list[str]:
        if count > MOST_INPUTS:
            raise DataError(f"The model has {count:,} inputs, and the limit is {MOST_INPUTS:,}.")
        names = self.given
        if known is not None:
            # LightGBM writes a space in a name as an underscore.
            spelt = {name.replace(" ", "_"): name for name in names or ()} | {name: name for name in names or ()}
            names = [spelt.get(str(name), str(name)) for name in known]
        names = [f"x{index}" for index in range(count)] if names is None else names
        if len(set(names)) != count or len(names) != count:
            hint = " Exclude those that it does not read, such as the target." if len(names) > count else ""
            raise DataError(f"The model reads {count} distinct columns, in order, and {len(names)} were given.{hint}")
        return names

    def _take_samples(self, data: pd.DataFrame) -> None:
        samples = {str(name): cells for name, cells in data.items()}
        for each in self.found:
            if each.name not in samples:
                raise DataError(f'The model reads "{each.name}", and `data` has no such column.')
            each.sample = samples[each.name]


def single(values: Any) -> np.ndarray:
    """Values rounded to single precision, as scikit-learn's trees and XGBoost read them."""
    with np.errstate(over="ignore"):
        return np.asarray(values, dtype=float).astype(np.float32).astype(float)


def _flip(bits: np.ndarray) -> np.ndarray:
    """Between a double's bits and an integer that sorts as the double does."""
    return np.where(bits < 0, bits ^ _MAGNITUDE, bits)
