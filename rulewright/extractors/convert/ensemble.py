"""One form for every library's trees, and for the wrappers around them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeAlias

from rulewright.extractors.convert.inputs import Feature

Curve: TypeAlias = Literal["exp", "logistic"]  # the inverse of a regressor's link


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


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Trees and how they decide.

    A `forest` averages a score for each class. `boosting` adds up from `base`, and `slope` times the sum is log-odds:
    one score for two classes, and otherwise one for each.

    A regressor has no `classes` and one score. Its amount is the mean or the sum, through the function `curve` if any.
    """

    kind: Literal["forest", "boosting"]
    library: str
    features: Sequence[Feature]
    trees: Sequence[Tree]
    classes: Sequence[Any]
    base: Sequence[float] = ()
    slope: float = 1.0
    one_against_rest: bool = False  # Each class's score is its own log-odds, with no softmax.
    counts: Tree | None = None  # A forest that is just one tree also has that with class weights in its leaves.
    accepts_gaps: bool = True
    accepts_infinity: bool = True
    zero_is_positive: bool = False
    single_precision: bool = False  # whether the library adds its leaves so
    curve: Curve | None = None
    notes: tuple[str, ...] = ()

    @property
    def is_amount(self) -> bool:
        return not len(self.classes)

    def as_classifier(self) -> Ensemble:
        """A regressor of a share, such as that of a loan which is lost, as a classifier whose chance that is."""
        return replace(self, classes=range(2), curve=None) if self.curve == "logistic" else self

    def as_regressor(self) -> Ensemble:
        """A classifier of one score, as a regressor whose amount is the chance of the second class."""
        return replace(self, classes=(), curve="logistic") if len(self.base) == 1 and not self.is_amount else self


class Sigmoid(NamedTuple):
    """The chance is `logistic(slope * response + shift)`."""

    slope: float
    shift: float


class Isotonic(NamedTuple):
    """The chance is read off straight lines through these points."""

    responses: Sequence[float]
    chances: Sequence[float]


class Temperature(NamedTuple):
    """The chances are the softmax of the responses times `slope`."""

    slope: float


# What a wrapper reads of a model: its scores, its chances, or a logarithm of each chance or of its odds.
Response: TypeAlias = Literal["score", "chance", "log_chance", "log_odds"]


@dataclass(frozen=True)
class Fold:
    """A model and its curves: one for each class, but only one for two classes or for a temperature."""

    ensemble: Ensemble
    response: Response
    curves: Sequence[Sigmoid | Isotonic] | Temperature
    least_chance: float = 0.0  # A chance is kept this far from 0 and 1 before its logarithm is taken.


@dataclass(frozen=True)
class Calibrated:
    """The mean of its folds' chances."""

    folds: Sequence[Fold]
    classes: Sequence[Any]


@dataclass(frozen=True)
class Thresholded:
    """Two classes. That at `positive` is given where the inner model's response for it is at least `threshold`."""

    inner: Ensemble | Calibrated
    response: Response
    threshold: float
    positive: int
    classes: Sequence[Any]


Model: TypeAlias = Ensemble | Calibrated | Thresholded


def ensembles(model: Model) -> list[Ensemble]:
    if isinstance(model, Thresholded):
        return ensembles(model.inner)
    return [fold.ensemble for fold in model.folds] if isinstance(model, Calibrated) else [model]
