"""One form for every library's trees, and for the features that they split on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from rulewright.errors import DataError

REJECTED = np.inf  # What a feature holds where the model would raise an error.
UNSEEN = "\ue000unseen"  # Stands for any category that the model does not know.


class Inexact(DataError):
    """A model that no rules can equal."""

    def __init__(self, why: str) -> None:
        super().__init__(f"This model cannot be converted exactly: {why}. `extract` gives rules that come close.")


@dataclass(frozen=True, eq=False)
class Feature:
    """What a model sees of one column: a function of its cells, in which NaN is a gap.

    With `levels`, the cells are those categories or `UNSEEN`. Without, they are numbers and the function never falls.
    """

    column: str
    of: Callable[[Any], Any] = lambda cells: cells
    levels: tuple[Any, ...] | None = None
    scaled: bool = False
    sparse: bool = False

    def then(self, step: Callable[[Any], Any], **changes: Any) -> Feature:
        return replace(self, of=lambda cells: step(self.of(cells)), **changes)

    def coded(self, codes: dict[Any, float], unseen: float, gap: float) -> Feature:
        """The feature that gives each category its code."""
        if self.scaled or self.levels is not None:
            raise Inexact(f'"{self.column}" is read as categories after it was scaled or coded')

        def lookup(cells: Any) -> np.ndarray:
            return np.array([gap if cell != cell else codes.get(cell, unseen) for cell in cells], dtype=float)

        return self.then(lookup, levels=tuple(codes))


@dataclass(frozen=True)
class Split:
    """A value goes left if it is at most `threshold` or, with `codes`, if being among those is `codes_go_left`."""

    feature: int
    threshold: float = 0.0
    gap_goes_left: bool = False
    codes: frozenset[int] | None = None
    codes_go_left: bool = True
    as_gap: tuple[float, float] | None = None  # The values, from and to, that count as a gap.


@dataclass(frozen=True)
class Tree:
    """Node 0 is the root. A node with no split is a leaf, which adds its value to the score `output`."""

    splits: Sequence[Split | None]
    left: Sequence[int]
    right: Sequence[int]
    values: Sequence[Any]
    output: int = 0


@dataclass(frozen=True)
class Ensemble:
    """Trees and how they decide.

    A `tree` has class counts in its leaves. A `forest` averages a score for each class. `boosting` adds up log-odds
    from `base`: one score for two classes, and otherwise one for each.
    """

    kind: Literal["tree", "forest", "boosting"]
    library: str
    features: Sequence[Feature]
    trees: Sequence[Tree]
    classes: Sequence[Any]
    base: Sequence[float] = ()
    accepts_gaps: bool = True
    zero_is_positive: bool = False


Inputs = Callable[[int, Sequence[Any] | None], list[Feature]]
"""Gives a model its features, from how many it expects and the names that it knows them by, if any."""


def single(values: Any) -> np.ndarray:
    """Values rounded to single precision, as scikit-learn's trees and XGBoost read them."""
    with np.errstate(over="ignore"):
        return np.asarray(values, dtype=float).astype(np.float32).astype(float)


def named(columns: Sequence[Any] | None) -> Inputs:
    """The inputs of a model that reads a table's own columns."""

    def inputs(count: int, known: Sequence[Any] | None) -> list[Feature]:
        if count > 1_000_000:
            raise DataError(f"The model has {count:,} inputs, and the limit is a million.")
        given = None if columns is None else [str(column) for column in columns]
        if known is not None:
            # LightGBM writes a space in a name as an underscore.
            spelt = {column.replace(" ", "_"): column for column in given or () if column}
            given = [str(column) if column in (given or ()) else spelt.get(column, str(column)) for column in known]
        given = [f"x{index}" for index in range(count)] if given is None else given
        if len(set(given)) != count or len(given) != count:
            hint = " Exclude those that it does not read, such as the target." * (len(given) > count)
            raise DataError(f"The model reads {count} distinct columns, in order, and {len(given)} were given.{hint}")
        return [Feature(column) for column in given]

    return inputs
