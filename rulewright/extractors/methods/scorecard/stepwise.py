"""Coarse classing and the choice of attributes, as one stepwise logistic regression.

A split parts one bin of one attribute in two. The split that would lower the loss most is added, all points are
fitted again, and splits that no longer pay or that break a shape are dropped. So an attribute's bins are chosen for
what they add to the others, where binning each attribute alone would have several of them tell the same thing.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from rulewright.extractors.cards.grades import FEWEST_ROWS
from rulewright.extractors.cards.logistic import STEP_RIDGE, fit_logistic, fit_loosening
from rulewright.extractors.cards.shapes import turns
from rulewright.extractors.methods.scorecard.cells import Cells

# What a split must save, in nats. A new attribute must save 1, as in Akaike's criterion, and some of what the best of
# its cuts gains by luck. A further bin costs less, since the ridge keeps a needless step small. These were chosen on
# ten public tables that the benchmark does not use.
SPLIT_NATS, ENTRY_NATS, NATS_PER_LOG_CUT = 0.5, 0.5, 0.25
TURN_NATS = 3.0  # more for a turn, which a committee will question
NATS_PER_CATEGORY = 0.32  # What the best grouping of categories gains by luck is about 1 / pi for each.
NATS_PER_ROW = 1e-4  # With very many rows nearly any split is real, but few matter.
ROUGH = 0.5  # While searching, a fit may stop this many nats short.
MOST_SPLITS = 150


@dataclass(eq=False)
class Candidate:
    """An attribute that the card may use, and what the user asked of it."""

    cells: Cells
    direction: int = 0  # 1 if its points may only rise, -1 if only fall
    free: bool = False
    forced: bool = False
    given: bool = False  # Its cells are the user's bins.
    splits: list[Split] = field(default_factory=list)
    tried: set[bytes] = field(default_factory=set)  # No split is added twice, so the search ends.

    def __post_init__(self) -> None:
        self.sizes = self.cells.sums()

    def bins(self) -> np.ndarray:
        """The bin of each regular cell. Ordered bins are numbered in order."""
        found = np.zeros(self.cells.regular, dtype=np.intp)
        if self.given:
            return np.arange(self.cells.regular)
        for split in self.steps():
            inside = split.inside[: self.cells.regular]
            found = found + inside if self.cells.ordered else np.unique(2 * found + inside, return_inverse=True)[1]
        return found

    def steps(self) -> list[Split]:
        """The splits of the regular cells, in order if those have one."""
        regular = [split for split in self.splits if not split.is_special]
        return sorted(regular, key=lambda split: int(split.inside.argmax()))

    def allows(self, steps: list[float]) -> bool:
        """Whether the points may move by these steps, from each bin to the next."""
        if self.direction:
            return all(step * self.direction >= 0 for step in steps)
        return self.free or not self.cells.ordered or turns(steps) <= 1

    def effects(self) -> np.ndarray:
        """What each cell adds to the log odds."""
        return sum((split.coefficient * split.values for split in self.splits), np.zeros(len(self.sizes)))


class Split:
    """Some cells of an attribute, set against its others. It stays if it saves `price`, in nats."""

    def __init__(self, owner: Candidate, inside: np.ndarray, price: float) -> None:
        self.owner, self.inside, self.price, self.coefficient = owner, inside, price, 0.0
        regular = owner.cells.regular
        self.is_special = bool(inside[regular:].any())
        self.values = inside.astype(float)
        if not self.is_special:
            # Centred, so that a gap or a code has the attribute's mean points until its own rows say otherwise.
            self.values[:regular] -= self.values[:regular] @ owner.sizes[:regular] / max(owner.sizes[:regular].sum(), 1)


class Offer(NamedTuple):
    profit: float  # the nats saved, less the price
    owner: Candidate
    inside: np.ndarray


class Search:
    """`run` leaves the chosen splits, with their coefficients, in the candidates."""

    def __init__(
        self, candidates: list[Candidate], y: np.ndarray, weights: np.ndarray, least_rows: float, budget: float
    ) -> None:
        self.candidates, self.y, self.weights, self.least_rows, self.budget = candidates, y, weights, least_rows, budget
        self.splits: list[Split] = []
        self.features = np.ones((1, len(y)))
        self.intercept = math.log((weights @ y + 0.5) / (weights @ (1 - y) + 0.5))
        self.price = SPLIT_NATS + NATS_PER_ROW * weights.sum()

    def run(self) -> None:
        for candidate in self.candidates:
            if candidate.given:
                cells = np.arange(len(candidate.sizes))
                regular = cells < candidate.cells.regular
                for cell in range(int(candidate.cells.ordered), candidate.cells.regular):
                    self._add(candidate, regular & (cells >= cell if candidate.cells.ordered else cells == cell), 0)
        self._fit()
        for candidate in self.candidates:
            if candidate.forced and not candidate.splits and (offer := self._best([candidate])):
                self._add(candidate, offer.inside, 0)
                self._fit()
        while len(self.splits) < MOST_SPLITS and (offer := self._best(self.candidates)) and offer.profit > 0:
            self._add(offer.owner, offer.inside, self.price)
            self._fit()
        for candidate in self.candidates:
            for inside in self._specials(candidate) if candidate.splits else ():
                if not any((split.inside == inside).all() for split in candidate.splits):
                    self._add(candidate, inside, 0)
        self._fit(last=True)

    def _add(self, owner: Candidate, inside: np.ndarray, price: float) -> None:
        split = Split(owner, inside, price)
        owner.splits.append(split)
        owner.tried.add(inside.tobytes())
        self.splits.append(split)
        self.features = np.vstack([self.features, split.values[owner.cells.of_row]])

    def _fit(self, last: bool = False) -> None:
        """Fit all coefficients, and drop the splits that break a shape or do not pay, the weakest first."""
        while True:
            start = np.array([self.intercept, *(split.coefficient for split in self.splits)])
            ridge = np.append(0, np.full(len(self.splits), STEP_RIDGE))
            fitter = fit_loosening if last else partial(fit_logistic, tolerance=ROUGH)
            fit = fitter(self.features, self.y, self.weights, ridge, start)
            self.intercept, self.log_odds = float(fit.coefficients[0]), fit.log_odds
            for split, coefficient in zip(self.splits, fit.coefficients[1:].tolist()):
                split.coefficient = coefficient
            # Wald's estimate of the loss that dropping each would add.
            worth = dict(zip(self.splits, (fit.coefficients**2 / np.linalg.inv(fit.hessian).diagonal() / 2)[1:]))
            doomed = [split for each in self.candidates if each.splits for split in _misshapen(each)]
            # At a discount, so that a split that barely paid is not dropped for the difference between two estimates.
            doomed = doomed or [split for split in self.splits if not last and worth[split] < 0.8 * split.price]
            if not doomed:
                return
            weakest = min(doomed, key=worth.__getitem__)
            self.features = np.delete(self.features, 1 + self.splits.index(weakest), axis=0)
            self.splits.remove(weakest)
            weakest.owner.splits.remove(weakest)

    def _best(self, candidates: list[Candidate]) -> Offer | None:
        chances = expit(self.log_odds)
        residuals, curvatures = self.weights * (self.y - chances), self.weights * chances * (1 - chances)
        room = (
            self.budget - sum(_terms(each) for each in self.candidates if each.splits)
            if self.budget < math.inf
            else 1e9
        )
        offers: list[Offer] = []
        for each in candidates:
            if not each.given and room >= 1 + (0 if each.splits else len(each.cells.specials)):
                offers += self._offers(each, each.cells.sums(residuals), each.cells.sums(curvatures))
        return max(offers, key=lambda offer: offer.profit, default=None)

    def _specials(self, owner: Candidate) -> Iterator[np.ndarray]:
        """Each gap or code with rows enough for points of its own."""
        for cell in range(owner.cells.regular, len(owner.sizes)):
            if FEWEST_ROWS <= owner.sizes[cell] <= len(self.y) - FEWEST_ROWS:
                yield np.arange(len(owner.sizes)) == cell

    def _offers(self, owner: Candidate, residuals: np.ndarray, curvatures: np.ndarray) -> Iterator[Offer]:
        """The best split of each bin, and each gap or code that is not yet apart."""
        for inside in self._specials(owner):
            if inside.tobytes() not in owner.tried:
                saved = residuals[inside][0] ** 2 / (curvatures[inside][0] + STEP_RIDGE) / 2
                yield Offer(saved - self.price - (0 if owner.splits else ENTRY_NATS), owner, inside)
        bins, steps = owner.bins(), [split.coefficient for split in owner.steps()]
        for number in range(bins[-1] + 1 if owner.cells.ordered else bins.max() + 1):
            cells = np.flatnonzero(bins == number)
            if len(cells) < 2:
                continue
            if not owner.cells.ordered:
                cells = cells[np.argsort(residuals[cells] / (curvatures[cells] + STEP_RIDGE), kind="stable")]
            saved, rises = self._savings(residuals[cells], curvatures[cells], owner.sizes[cells])
            prices = np.full(len(saved), self.price + (0 if owner.splits else ENTRY_NATS))
            if owner.cells.ordered:
                up, down = (_shape_price(owner, steps, number, step) for step in (1, -1))
                prices += 0 if owner.splits else NATS_PER_LOG_CUT * math.log(len(saved))
                profits = saved - prices - np.where(rises, up, down)
            else:
                prices += NATS_PER_CATEGORY * (len(cells) - 2)
                profits = saved - prices
            if profits[best := int(profits.argmax())] > -np.inf:
                inside = np.zeros(len(owner.sizes), dtype=bool)
                inside[slice(cells[best + 1], owner.cells.regular) if owner.cells.ordered else cells[best + 1 :]] = True
                if inside.tobytes() not in owner.tried:
                    yield Offer(float(profits[best]), owner, inside)

    def _savings(
        self, residuals: np.ndarray, curvatures: np.ndarray, sizes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For a cut after each cell but the last: the score test's estimate of the nats saved, and if points rise."""
        residual, curvature, rows = residuals.cumsum(), curvatures.cumsum(), sizes.cumsum()
        share = curvature[:-1] / (curvature[-1] + 1e-12)
        pull = share * residual[-1] - residual[:-1]
        saved = pull**2 / (curvature[:-1] * (1 - share) + STEP_RIDGE) / 2
        saved[np.minimum(rows[:-1], rows[-1] - rows[:-1]) < self.least_rows] = -np.inf
        return saved, pull > 0


def _shape_price(owner: Candidate, steps: list[float], position: int, step: float) -> float:
    """What a new step must save besides, for the turn that it makes."""
    new = [*steps[:position], step, *steps[position:]]
    if not owner.allows(new):
        return math.inf
    return 0.0 if owner.free else TURN_NATS * (turns(new) - turns(steps))


def _misshapen(owner: Candidate) -> list[Split]:
    """The splits of which one must go, if the points have a shape that is not allowed."""
    steps = owner.steps()
    if owner.allows([split.coefficient for split in steps]):
        return []
    return [split for split in steps if split.coefficient * owner.direction <= 0]


def _terms(owner: Candidate) -> int:
    return int(owner.bins().max()) + len(owner.cells.specials)
