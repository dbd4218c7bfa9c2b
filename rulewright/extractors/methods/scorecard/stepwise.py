"""Coarse classing and the choice of attributes, as one stepwise logistic regression.

A split parts one bin of one attribute in two. The split that would lower the loss most is added, all points are
fitted again, and splits that no longer pay or that break a shape are dropped. So an attribute's bins are chosen for
what they add to the others, where binning each attribute alone would have several of them tell the same thing.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from rulewright.extractors.cards.grades import FEWEST_ROWS
from rulewright.extractors.cards.logistic import STEP_RIDGE, fit_logistic, fit_loosening
from rulewright.extractors.cards.shapes import turns
from rulewright.extractors.methods.scorecard.cells import Cells

# The price of a split: what it must save of the log loss, in nats. The prices are lower than Akaike's 1 for each
# parameter, because the ridge already shrinks a needless step, and many weak attributes together rank better than
# the few strong ones. They were chosen on 21 public tables that no benchmark uses.
SPLIT_NATS = 0.1
NATS_PER_ROW = 5e-5  # With very many rows nearly any split is real, but few matter.
# An attribute's first split costs more, by the information in the table: its rows times the variance of the class. In
# a small table a real effect looks much like noise, and is better let in. In a large one the two can be told apart.
ENTRY_NATS_PER_INFORMATION, MOST_ENTRY_NATS = 1 / 400, 2.0
NATS_PER_LOG_CUT = 0.25  # a selection penalty for that split, since the best of many cuts gains something by chance
NATS_PER_CATEGORY = 0.32  # The best grouping of categories gains about 1 / pi for each by chance.
TURN_NATS = 3.0  # more for a turn, which a committee will question
SEARCH_TOLERANCE = 0.5  # While searching, a fit may stop this many nats short.
# A split is dropped only if it saves less than this share of its price. The saving is estimated in one way to add it
# and in another to drop it, and the two differ a little.
KEEP_SHARE = 0.8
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
        information = (weights @ y) * (weights @ (1 - y)) / weights.sum()
        self.entry_price = min(ENTRY_NATS_PER_INFORMATION * information, MOST_ENTRY_NATS)

    def run(self) -> None:
        """Put in what the user asked for, then the best split for as long as one pays, and last the gaps and codes."""
        for candidate in self.candidates:
            if candidate.given:
                self._add_given_bins(candidate)
        self._fit()
        for candidate in self.candidates:
            if candidate.forced and not candidate.splits and (offer := self._best([candidate])):
                self._add(candidate, offer.inside, price=0)
                self._fit()
        while len(self.splits) < MOST_SPLITS:
            offer = self._best(self.candidates)
            if offer is None or offer.profit <= 0:
                break
            self._add(offer.owner, offer.inside, self.price)
            self._fit()
        for candidate in self.candidates:
            if candidate.splits:
                self._add_specials(candidate)
        self._fit(last=True)

    def _add_given_bins(self, owner: Candidate) -> None:
        cells = np.arange(len(owner.sizes))
        is_regular = cells < owner.cells.regular
        for cell in range(owner.cells.regular):
            if not owner.cells.ordered:
                self._add(owner, cells == cell, price=0)
            elif cell > 0:
                self._add(owner, is_regular & (cells >= cell), price=0)

    def _add_specials(self, owner: Candidate) -> None:
        """An attribute's table has a line for each gap and code anyway, so their points cost nothing more."""
        for inside in self._specials(owner):
            if not any((split.inside == inside).all() for split in owner.splits):
                self._add(owner, inside, price=0)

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
            if last:
                fit = fit_loosening(self.features, self.y, self.weights, ridge, start)
            else:
                fit = fit_logistic(self.features, self.y, self.weights, ridge, start, tolerance=SEARCH_TOLERANCE)
            self.intercept, self.log_odds = float(fit.coefficients[0]), fit.log_odds
            for split, coefficient in zip(self.splits, fit.coefficients[1:].tolist()):
                split.coefficient = coefficient
            # Wald's estimate of the loss that dropping each would add.
            variances = np.linalg.inv(fit.hessian).diagonal()
            saved = dict(zip(self.splits, (fit.coefficients**2 / variances / 2)[1:]))
            unwanted = [split for each in self.candidates if each.splits for split in _misshapen(each)]
            if not unwanted and not last:
                unwanted = [split for split in self.splits if saved[split] < KEEP_SHARE * split.price]
            if not unwanted:
                return
            weakest = min(unwanted, key=saved.__getitem__)
            self.features = np.delete(self.features, 1 + self.splits.index(weakest), axis=0)
            self.splits.remove(weakest)
            weakest.owner.splits.remove(weakest)

    def _best(self, candidates: list[Candidate]) -> Offer | None:
        """The most profitable split that the budget has room for."""
        chances = expit(self.log_odds)
        residuals, curvatures = self.weights * (self.y - chances), self.weights * chances * (1 - chances)
        room = self.budget
        if room < math.inf:
            room -= sum(_terms(each) for each in self.candidates if each.splits)
        offers: list[Offer] = []
        for each in candidates:
            # A new attribute also brings a line for each of its gaps and codes.
            needed = 1 if each.splits else 1 + len(each.cells.specials)
            if not each.given and needed <= room:
                offers += self._offers(each, each.cells.sums(residuals), each.cells.sums(curvatures))
        return max(offers, key=lambda offer: offer.profit, default=None)

    def _specials(self, owner: Candidate) -> Iterator[np.ndarray]:
        """Each gap or code with rows enough for points of its own."""
        for cell in range(owner.cells.regular, len(owner.sizes)):
            if FEWEST_ROWS <= owner.sizes[cell] <= len(self.y) - FEWEST_ROWS:
                yield np.arange(len(owner.sizes)) == cell

    def _offers(self, owner: Candidate, residuals: np.ndarray, curvatures: np.ndarray) -> Iterator[Offer]:
        """The best split of each bin, and each gap or code that is not yet apart. The arrays hold sums by cell."""
        price = self.price if owner.splits else self.price + self.entry_price
        for inside in self._specials(owner):
            if inside.tobytes() not in owner.tried:
                saved = residuals[inside][0] ** 2 / (curvatures[inside][0] + STEP_RIDGE) / 2
                yield Offer(saved - price, owner, inside)
        bins, steps = owner.bins(), [split.coefficient for split in owner.steps()]
        for number in range(bins.max() + 1):
            cells = np.flatnonzero(bins == number)
            if len(cells) < 2:
                continue
            if not owner.cells.ordered:
                # In the order of their own effects, the best grouping of categories is one cut (Fisher, 1958).
                cells = cells[np.argsort(residuals[cells] / (curvatures[cells] + STEP_RIDGE), kind="stable")]
            saved, rises = self._savings(residuals[cells], curvatures[cells], owner.sizes[cells])
            if owner.cells.ordered:
                selection_penalty = 0 if owner.splits else NATS_PER_LOG_CUT * math.log(len(saved))
                up, down = _shape_price(owner, steps, number, 1), _shape_price(owner, steps, number, -1)
                profits = saved - price - selection_penalty - np.where(rises, up, down)
            else:
                profits = saved - price - NATS_PER_CATEGORY * (len(cells) - 2)
            best = int(profits.argmax())
            inside = np.zeros(len(owner.sizes), dtype=bool)
            if owner.cells.ordered:
                inside[cells[best + 1] : owner.cells.regular] = True
            else:
                inside[cells[best + 1 :]] = True
            if profits[best] > -np.inf and inside.tobytes() not in owner.tried:
                yield Offer(float(profits[best]), owner, inside)

    def _savings(
        self, residuals: np.ndarray, curvatures: np.ndarray, sizes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For a cut after each cell but the last: the score test's estimate of the nats saved, and if points rise."""
        residual, curvature, rows = residuals.cumsum(), curvatures.cumsum(), sizes.cumsum()
        share = curvature[:-1] / (curvature[-1] + 1e-12)
        # The residual above the cut, beyond the part of it that moving the whole bin would take away.
        gradient = share * residual[-1] - residual[:-1]
        saved = gradient**2 / (curvature[:-1] * (1 - share) + STEP_RIDGE) / 2
        saved[np.minimum(rows[:-1], rows[-1] - rows[:-1]) < self.least_rows] = -np.inf
        return saved, gradient > 0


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
