"""From a score to each record's chances, by a printed curve, and to grades: its bands, each with enough rows."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from rulewright.extractors.methods.auto.losses import TINY, Ordinal
from rulewright.extractors.methods.auto.points import plus
from rulewright.extractors.methods.auto.terms import plain_number
from rulewright.extractors.methods.auto.trees import entropy
from rulewright.extractors.training.thresholds import between
from rulewright.extractors.trees.splits import round_threshold
from rulewright.grammar import model as m

FEWEST_ROWS = 20  # in a grade
USUAL_GRADES = 8
GRADE_NATS = 1.0  # what a further grade must tell, unless the user asked for it
CUT_SLACK = 0.02  # the share of a cut's worth that a rounder one may lose
LOGIT_SLACK = 0.03  # A midpoint may move this far, in log odds, to be round: under a point of chance.
STANDARD_ERRORS = 1.96  # A chance contradicts its counts if it lies outside their 95% interval.
# A curve that is this many standard errors off in a grade is bent to within that many.
BEND_FROM, BEND_TO = 2.5, 1.2
UNSEEN = 0.005  # A chance that is off by less is not worth a bend.
BENDING_ROUNDS = 8
MOST_FLATTENING = 0.8  # A bent curve keeps the rest of its slope, so that a higher score is always a higher chance.
KNOT_SLACK = 0.1  # A bend may move by this share of the least distance between two, to be round.


@dataclass(frozen=True)
class Curve:
    """The log odds of each step up the classes are `(score - midpoint) / scale`.

    Where a straight line would contradict a grade's counts, `bends` add to the log odds, as pairs of a score and an
    amount with straight lines between them.
    """

    midpoints: tuple[float, ...]
    scale: float
    bends: tuple[tuple[float, float], ...] = ()

    @classmethod
    def rounded(cls, intercepts: np.ndarray, scale: float) -> Curve:
        """The curve on which `score / scale` has about these intercepts."""
        slack = LOGIT_SLACK * scale
        midpoints = sorted(between(each - slack, each + slack) for each in (-intercepts * scale).tolist())
        return cls(tuple(midpoints), scale)

    def outputs(self, score: np.ndarray) -> np.ndarray:
        bent = np.interp(score, [at for at, _ in self.bends], [by for _, by in self.bends]) if self.bends else 0
        return (score - np.array(self.midpoints)[:, None]) / self.scale + bent

    def lines(self, score: str, classes: list[m.Value]) -> tuple[m.Chance, ...]:
        """The curve in the rule language, for these classes from the lowest to the highest."""
        found = []
        for step in range(len(self.midpoints), 0, -1):
            odds = plus(m.Name(score), -self.midpoints[step - 1])
            odds = m.Arith((odds, m.Const(plain_number(self.scale))), "/")
            if self.bends:
                knots = (m.Const(plain_number(each)) for bend in self.bends for each in bend)
                odds = m.Arith((odds, m.Call("interpolate", (m.Name(score), *knots))), "+")
            found.append(m.Chance(tuple(reversed(classes[step:])), m.Call("logistic", (odds,))))
        return (*found, m.Chance((classes[0],), None))


class Grades(NamedTuple):
    """A score's bands, lowest first. `chances` and `seen` are by class and band, and `cuts` lie between bands."""

    curve: Curve
    cuts: list[float]
    chances: np.ndarray
    seen: np.ndarray


def grade(score: np.ndarray, loss: Ordinal, curve: Curve, costs: np.ndarray, count: int | None) -> Grades:
    """Cut a score where the best class changes, and then where a cut tells most, into `count` grades if given."""
    values, places, rows = np.unique(score, return_inverse=True, return_counts=True)
    seen = np.array([np.bincount(places, mass) for mass in loss.mass])
    weights = seen.sum(axis=0) + TINY

    def graded(curve: Curve, count: int | None) -> Grades:
        expected = loss.predict(curve.outputs(values)) * weights
        cuts = _class_cuts(values, rows, (costs @ expected).argmin(axis=0), curve)
        cuts = _with_more_cuts(cuts, values, rows, expected, count)
        starts = np.searchsorted(values, [-math.inf, *cuts])
        sums = np.add.reduceat(expected, starts, axis=1)
        return Grades(curve, cuts, sums / sums.sum(axis=0), np.add.reduceat(seen, starts, axis=1))

    found = graded(curve, count)
    allowed = within_counts(found.chances, found.seen, BEND_FROM)
    if len(seen) == 2 and not np.allclose(found.chances, allowed, atol=UNSEEN):
        # A curve that fits fine grades fits coarser ones too.
        fine = graded(curve, max(count or 0, USUAL_GRADES + 2))
        found = graded(_bent(fine, values, weights, loss), count)
    return found


def within_counts(chances: np.ndarray, seen: np.ndarray, errors: float = STANDARD_ERRORS) -> np.ndarray:
    """Chances by class and rule, each moved if need be into Wilson's interval for the counts that the rule saw."""
    rows = seen.sum(axis=0) + TINY
    middle = (seen + errors**2 / 2) / (rows + errors**2)
    reach = errors * np.sqrt(seen * np.maximum(rows - seen, 0) / rows + errors**2 / 4) / (rows + errors**2)
    return np.clip(chances, middle - reach, middle + reach)


def _bent(grades: Grades, values: np.ndarray, weights: np.ndarray, loss: Ordinal) -> Curve:
    """The curve, bent at the middle of each grade so that the grade's mean chance is well within its counts."""
    high, curve = loss.order[1], grades.curve
    starts = np.searchsorted(values, [-math.inf, *grades.cuts])
    sizes = np.add.reduceat(weights, starts)
    wanted = within_counts(grades.chances, grades.seen, BEND_TO)[high]
    middles = np.add.reduceat(weights * values, starts) / sizes
    slack = KNOT_SLACK * np.diff(middles).min(initial=curve.scale)
    knots = np.array([between(each - slack, each + slack) for each in middles.tolist()])
    straight, bends = knots / curve.scale, np.zeros(len(knots))
    for _ in range(BENDING_ROUNDS):
        bent = replace(curve, bends=tuple(zip(knots.tolist(), bends.tolist())))
        chances = np.add.reduceat(loss.predict(bent.outputs(values))[high] * weights, starts) / sizes
        bends += (logit(wanted.clip(1e-6, 1 - 1e-6)) - logit(chances.clip(1e-6, 1 - 1e-6))).clip(-1, 1)
        bends = np.maximum.accumulate(bends + MOST_FLATTENING * straight) - MOST_FLATTENING * straight
    bends = bends.round(2)
    is_needed = np.diff(bends, prepend=bends[0]).astype(bool) | np.diff(bends, append=bends[-1]).astype(bool)
    return replace(curve, bends=tuple(zip(knots[is_needed].tolist(), bends[is_needed].tolist())))


def _class_cuts(values: np.ndarray, rows: np.ndarray, given: np.ndarray, curve: Curve) -> list[float]:
    """The scores at which the class to give changes, less those that would leave a grade too few rows."""
    below = np.cumsum(rows)
    cuts, taken = [], 0
    for last in np.flatnonzero(np.diff(given)):
        if min(below[last] - taken, below[-1] - below[last]) >= FEWEST_ROWS:
            low, high = values[last : last + 2].tolist()
            cuts.append(next((each for each in curve.midpoints if low < each <= high), between(low, high)))
            taken = below[last]
    return cuts


def _with_more_cuts(
    cuts: list[float], values: np.ndarray, rows: np.ndarray, expected: np.ndarray, count: int | None
) -> list[float]:
    """The cuts, with those added that tell most about the classes that the curve expects."""

    def best_in(start: int, stop: int) -> tuple[float, float]:
        """The gain of the best cut in a run of the values, and that cut."""
        mass, below = np.cumsum(expected[:, start:stop], axis=1), np.cumsum(rows[start:stop])
        gains = entropy(mass[:, -1]) - entropy(mass) - entropy(mass[:, -1:] - mass)
        gains[np.minimum(below, below[-1] - below) < FEWEST_ROWS] = -np.inf
        best = float(gains.max())
        if best == -np.inf:
            return best, math.nan
        return best, round_threshold(values[start:stop], gains, math.inf, CUT_SLACK)

    offers: dict[tuple[int, int], tuple[float, float]] = {}
    while len(cuts) + 1 < (count or USUAL_GRADES):
        bands = pairwise(np.searchsorted(values, [-math.inf, *cuts, math.inf]).tolist())
        offers = {band: offers.get(band) or best_in(*band) for band in bands}
        gain, cut = max(offers.values(), key=lambda offer: offer[0])
        if gain <= (GRADE_NATS if cuts and not count else -math.inf):
            break
        cuts = sorted([*cuts, cut])
    return cuts
