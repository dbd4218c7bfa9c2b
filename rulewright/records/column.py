"""Typed columns: the one form in which learners, miners and measures see a table."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import date
from typing import TYPE_CHECKING

import numpy as np

from rulewright.grammar.model import Attribute, Value
from rulewright.records.cells import LARGEST_INTEGER

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Column:
    """An attribute and its cells as doubles, with NaN for a missing one.

    A category or a boolean is its position in `labels`, a date is its `toordinal()`, and a number is itself,
    as is a special code.
    `labels` holds every value seen, so it may be longer than an open domain's `attribute.values`.
    """

    attribute: Attribute
    data: np.ndarray
    labels: tuple[Value, ...] = ()

    @property
    def name(self) -> str:
        return self.attribute.name

    def value(self, cell: float) -> Value:
        """What a cell that is not missing, or a threshold between cells, is in the user's terms."""
        if self.labels:
            return self.labels[int(cell)]
        if self.attribute.type == "date":
            return date.fromordinal(int(cell))
        return int(cell) if self.attribute.type == "integer" and cell == int(cell) else float(cell)

    def amounts(self) -> Column:
        """The column with a gap in place of each special code."""
        if not self.attribute.codes:
            return self
        data = np.where(np.isin(self.data, self.attribute.code_values), np.nan, self.data)
        return replace(self, attribute=replace(self.attribute, codes=(), optional=True), data=data)

    def is_whole(self) -> bool:
        """Whether every cell that is not missing is a whole number, and small enough for a double to hold exactly."""
        # A column with fractions nearly always shows one at once.
        if any((part > np.floor(part)).any() for part in (self.data[:100], self.data)):
            return False
        return self.largest_size() <= LARGEST_INTEGER

    def largest_size(self) -> float:
        """The greatest absolute value, or 0 if every cell is missing."""
        return float(max(np.fmax.reduce(self.data, initial=0), -np.fmin.reduce(self.data, initial=0)))

    def take(self, rows: np.ndarray) -> Column:
        return replace(self, data=self.data[rows])

    def to_series(self) -> pd.Series:
        import pandas as pd

        if self.labels:
            codes = np.nan_to_num(self.data, nan=-1).astype(np.int32)
            return pd.Series(pd.Categorical.from_codes(codes, pd.Index(self.labels)), name=self.name)
        if self.attribute.type == "date":
            days = self.data - date(1970, 1, 1).toordinal()
            # Left to itself pandas 2 counts nanoseconds, which reach only from the year 1677 to 2262.
            return pd.Series((days * 86400).astype("datetime64[s]").astype("datetime64[us]"), name=self.name)
        return pd.Series(self.data, name=self.name, copy=False)
