"""What every learning method is given, and what it gives back."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from rulewright.grammar.model import Policy, Rules, Score, Value
from rulewright.grammar.origin import CurvePoint, Link, Scores
from rulewright.records.column import Column
from rulewright.records.names import free_name

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labelled rows. `y` holds positions in `classes`, and `name` is the decision to be learned."""

    name: str
    columns: tuple[Column, ...]
    y: np.ndarray
    classes: tuple[Value, ...]
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray) -> Dataset:
        columns = tuple(column.take(rows) for column in self.columns)
        return replace(self, columns=columns, y=self.y[rows], weights=self.weights[rows])

    def to_frame(self) -> pd.DataFrame:
        """The columns, without the classes, as the engine takes them."""
        import pandas as pd

        cells = {column.name: column.to_series() for column in self.columns}
        return pd.DataFrame(cells, index=pd.RangeIndex(len(self)), copy=False)

    def fresh_name(self, wanted: str) -> str:
        """A name for a score that neither a column nor the decision has."""
        return free_name(wanted, {self.name, *(column.name for column in self.columns)})


@dataclass(frozen=True)
class Draft:
    """A method's rules, before `finish` simplifies, counts and names them and declares their attributes."""

    rules: Rules
    scores: tuple[Score, ...] = ()
    policy: Policy = "first"
    # For the rulebook's origin.
    measured: Scores = field(default_factory=Scores)
    network: tuple[Link, ...] = ()
    curve: tuple[CurvePoint, ...] = ()
    notes: tuple[str, ...] = ()


def row_hashes(columns: Iterable[Column]) -> np.ndarray:
    """A number for each row, which equal rows share."""
    rows = np.zeros(1, dtype=np.uint64)
    for column in sorted(columns, key=lambda column: column.name):
        cells = column.data + 0.0
        if column.labels:
            codes = [int(hashlib.sha256(str(label).encode()).hexdigest()[:12], 16) for label in column.labels]
            cells = np.array([*codes, np.nan])[np.nan_to_num(cells, nan=-1).astype(int)]
        rows = (rows ^ np.nan_to_num(cells, nan=np.pi).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        rows ^= rows >> np.uint64(29)
    return rows
