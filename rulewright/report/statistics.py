"""Intervals and distances: Wilson's (1927) interval of a share, Efron's (1979) bootstrap, and population stability."""

from __future__ import annotations

from dataclasses import dataclass
from math import sqrt
from statistics import NormalDist

import numpy as np
from scipy.special import chdtri

from rulewright.extractors.measuring.evaluate import auc

CONFIDENCE = 0.95  # of every interval
TAILS = (1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2
Z = NormalDist().inv_cdf(TAILS[1])  # the standard errors on each side of such an interval
RESAMPLES = 400
CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    @property
    def opposite(self) -> Estimate:
        """For a share, the share of the other rows."""
        return Estimate(1 - self.value, 1 - self.high, 1 - self.low)


@dataclass(frozen=True, eq=False)
class Roc:
    """The corners of a ROC curve, its area, and the band of true positive rates over `grid`."""

    false: np.ndarray
    true: np.ndarray
    area: Estimate
    grid: np.ndarray
    band: np.ndarray


def share(hits: float, rows: float) -> Estimate | None:
    """A share of whole rows with its interval, or None of no rows."""
    if not rows:
        return None
    hits, rows = int(hits), int(rows)
    # scipy.stats has this formula too, but takes a quarter of a second to import.
    centre = (hits + Z**2 / 2) / (rows + Z**2)
    margin = Z * sqrt(hits * (rows - hits) / rows + Z**2 / 4) / (rows + Z**2)
    low = 0.0 if hits == 0 else centre - margin
    high = 1.0 if hits == rows else centre + margin
    return Estimate(float(hits / rows), float(low), float(high))


def roc(chances: np.ndarray, positive: np.ndarray) -> Roc:
    """The curve of rows of both kinds. Resampling the counts at each chance is resampling the rows, only quicker."""
    levels = np.unique(-chances, return_inverse=True)[1]
    counts = np.array([np.bincount(levels, kind) for kind in (~positive, positive)])
    rng, grid = np.random.default_rng(0), np.linspace(0, 1, 101)
    drawn = np.stack([rng.multinomial(int(each.sum()), each / each.sum(), RESAMPLES) for each in counts], axis=1)
    curves = [_corners(each) for each in drawn]
    low, high = np.quantile([np.trapezoid(true, false) for false, true in curves], TAILS)
    band = np.quantile([np.interp(grid, false, true) for false, true in curves], TAILS, axis=0)
    false, true = _corners(counts)
    return Roc(false, true, Estimate(auc(chances, positive), float(low), float(high)), grid, band)


def _corners(counts: np.ndarray) -> np.ndarray:
    return np.pad(counts.cumsum(axis=1), ((0, 0), (1, 0))) / counts.sum(axis=1, keepdims=True)


def calibration(chances: np.ndarray, happened: np.ndarray) -> list[tuple[float, Estimate]]:
    """The mean stated chance and the share that came true: for each distinct chance, or of many, each tenth of rows."""
    edges = np.unique(chances)
    if len(edges) > CALIBRATION_BINS:
        edges = np.quantile(chances, np.arange(1, CALIBRATION_BINS) / CALIBRATION_BINS, method="lower")
    where = np.searchsorted(edges, chances)
    sums = zip(np.bincount(where, chances), np.bincount(where, happened), np.bincount(where))
    return [(float(stated / rows), found) for stated, hits, rows in sums if (found := share(hits, rows))]


def psi_parts(before: np.ndarray, now: np.ndarray) -> np.ndarray:
    """Each bin's part of the population stability index. A bin that is empty on one side has half a row there."""
    used = (before + now) > 0
    old, new = (np.maximum(counts, 0.5) / counts.sum() for counts in (before, now))
    # Half a row of a small table can outweigh a rare bin of a large one. That is no shift.
    old, new = np.where(before > 0, old, np.minimum(old, new)), np.where(now > 0, new, np.minimum(old, new))
    return np.where(used, (new - old) * np.log(new / old), 0.0)


def psi_by_chance(before: np.ndarray, now: np.ndarray) -> float:
    """The index that one in twenty pairs of samples of these sizes from a single population would pass."""
    freedom = np.count_nonzero(before + now) - 1
    return float(chdtri(freedom, 0.05) * (1 / before.sum() + 1 / now.sum())) if freedom else 0.0
