"""What every learning method is given, and what it gives back."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from rulewright.grammar.model import Chance, Policy, Rules, Score, Statement, Value
from rulewright.grammar.origin import CurvePoint, Link, Scores, TargetColumn
from rulewright.records.column import Column
from rulewright.records.names import free_name

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labelled rows. `y` holds positions in `classes`, and `name` is the decision to be learned.

    Where the target is an amount there are no classes, and `y` holds the amounts.
    """

    name: str
    columns: tuple[Column, ...]
    y: np.ndarray
    classes: tuple[Value, ...]
    weights: np.ndarray
    table_rows: np.ndarray | None = None  # Which rows of the user's table these are. A part of them has none.
    target: TargetColumn | None = None  # how the table wrote `y`

    def __len__(self) -> int:
        return len(self.y)

    @property
    def is_amount(self) -> bool:
        return not self.classes

    def as_classes(self) -> Dataset:
        """The dataset itself, or for an amount its quartiles as classes, for the measures that count classes."""
        if not self.is_amount:
            return self
        cuts = np.unique(np.quantile(self.y, [0.25, 0.5, 0.75]))
        # A cut at the greatest amount would leave the class above it empty.
        cuts = cuts[cuts < self.y.max()] if cuts[0] < self.y.max() else np.nextafter(cuts, -np.inf)
        return replace(self, y=np.searchsorted(cuts, self.y), classes=tuple(range(len(cuts) + 1)))

    def take(self, rows: np.ndarray) -> Dataset:
        columns = tuple(column.take(rows) for column in self.columns)
        return replace(self, columns=columns, y=self.y[rows], weights=self.weights[rows], table_rows=None)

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
    chances: tuple[Chance, ...] = ()
    as_written: bool = False  # The rules are not to be simplified, as bins with equal points must stay apart.
    after: tuple[Statement, ...] = ()  # statements that read the decision, such as the ends of an amount's range
    # For the rulebook's origin.
    measured: Scores = field(default_factory=Scores)
    network: tuple[Link, ...] = ()
    curve: tuple[CurvePoint, ...] = ()
    notes: tuple[str, ...] = ()


def row_hashes(columns: Iterable[Column]) -> np.ndarray:
    """A number for each row, which equal rows share."""
    rows = np.zeros(1, dtype=np.uint64)
    for column in sorted(columns, key=lambda column: column.name):
        cells = column.data + 0.0  # -0.0 becomes 0.0.
        if column.labels:
            codes = [int(hashlib.sha256(str(label).encode()).hexdigest()[:12], 16) for label in column.labels]
            cells = np.array([*codes, np.nan])[np.nan_to_num(cells, nan=-1).astype(int)]
        # Mix in the cells' bits, as SplitMix64 does. NaNs differ in their bits, so one number stands for them all.
        rows = (rows ^ np.nan_to_num(cells, nan=np.pi).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        rows ^= rows >> np.uint64(29)
    return rows
