"""What every learning method is given, and what it gives back."""

from __future__ import annotations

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
