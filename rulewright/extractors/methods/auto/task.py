"""What the search is asked for, and the one measure by which it compares rules of every kind."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from rulewright.extractors.methods.auto.grid import Grid
from rulewright.extractors.methods.auto.proposals import Lines

# What rules must save to be worth e times the terms: this share of a blind guess's risk, and this part of its noise.
PRESSURE, PRESSURE_OF_NOISE = 0.0095, 0.12

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True, eq=False)
class Task:
    """Rows to fit. `mass` is each row's weight shared among the classes, by class and row, so labels may be soft."""

    grid: Grid
    mass: np.ndarray
    tilt: np.ndarray  # by class, as a column: the factor by which `mass` is scaled from the true mix
    costs: np.ndarray  # by given class and true class
    slopes: Mapping[int, int]  # for monotone columns: 1 if more favours the second class, and -1 if the first
    budget: int
    plain: bool
    thrift: float  # how much smaller rules are preferred; 1 is the default
    high: int  # the class that points count towards
    rng: np.random.Generator
    mimic: bool = False  # whether the classes are a model's answers, which are plentiful and have no noise
    sharp: bool = False  # whether the classes are known to follow a rule with hardly any noise

    @property
    def doubt(self) -> float:
        """The risk of each nat of luck."""
        return 0.25 if self.sharp else 0.7

    @cached_property
    def lines(self) -> Lines:
        return Lines(self.grid)

    @cached_property
    def weights(self) -> np.ndarray:
        return self.mass.sum(axis=0)

    @cached_property
    def blind(self) -> float:
        """The Brier score of knowing nothing about a row."""
        totals = self.mass.sum(axis=1)
        return max(0.0, float(totals.sum() - totals @ totals / totals.sum()))

    @property
    def pressure(self) -> float:
        """The risk that rules must save to be worth e times the terms."""
        return self.thrift * (PRESSURE * self.blind + PRESSURE_OF_NOISE * self.blind**0.5)

    def risk(self, mass: np.ndarray, chances: np.ndarray, luck: float) -> float:
        """How badly these chances are expected to do on new rows, in rows. Both arrays are by class and group.

        Errors on real labels are too noisy to choose by, so there it is mostly the Brier score. `luck` is the room
        to fit noise, in nats.
        """
        brier = (mass * (1 - 2 * chances + (chances**2).sum(axis=0))).sum()
        share = 0.7 if self.mimic else 0.25
        return float(share * self.errors(mass, chances) + (1 - share) * brier + self.doubt * luck)

    def errors(self, mass: np.ndarray, chances: np.ndarray) -> float:
        return float((self.costs[(self.costs @ chances).argmin(axis=0)].T * mass).sum())


class Sized(NamedTuple, Generic[T]):
    terms: int
    risk: float
    model: T


def frontier(found: Iterable[Sized[T]]) -> list[Sized[T]]:
    """The models that beat every smaller one, smallest first."""
    kept: list[Sized[T]] = []
    for each in sorted(found, key=lambda each: each[:2]):
        if not kept or each.risk < kept[-1].risk:
            kept.append(each)
    return kept


def pair_up(left: list[Sized[T]], right: list[Sized[U]], budget: int) -> list[Sized[tuple[T, U]]]:
    """The frontier of pairs of one model from each side."""
    best: dict[int, Sized[tuple[T, U]]] = {}
    for terms, risk, model in left:
        for other in right:
            size, total = terms + other.terms, risk + other.risk
            if size <= budget and (size not in best or total < best[size].risk):
                best[size] = Sized(size, total, (model, other.model))
    return frontier(best.values())
