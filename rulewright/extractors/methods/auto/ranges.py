"""The range in which an amount falls eight times in ten, as two lines drawn against its prediction."""

from __future__ import annotations

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from rulewright.extractors.training.thresholds import significant

COVERAGE = 0.8
MOST_BANDS, BAND_ROWS = 5, 150  # A tenth of this many rows places an end of the range within a few points.
BISECTIONS = 10


class Range(NamedTuple):
    """The low and the high end of the range at some rising predictions, with straight lines between them."""

    predictions: list[float]
    lows: list[float]
    highs: list[float]


class _Errors(NamedTuple):
    """One band's errors in rising order, the share of its weight up to each, and the share that is at a floor of 0."""

    errors: np.ndarray
    shares: np.ndarray
    at_floor: float

    @classmethod
    def of(cls, errors: np.ndarray, weights: np.ndarray, is_at_floor: np.ndarray) -> _Errors:
        """The rows are in the order of their predictions. Zeros count only in the upper half, where they surprise."""
        order, upper = np.argsort(errors), slice(len(errors) // 2, None)
        shares = np.cumsum(weights[order]) / weights.sum()
        return cls(errors[order], shares, float(np.average(is_at_floor[upper], weights=weights[upper])))

    def ends(self, tail: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The errors that leave this share out on each side. More zeros than that put the low end at 0."""
        low, high = (np.interp(share, self.shares, self.errors) for share in (tail, 1 - tail))
        return np.where(self.at_floor > tail, -np.inf, low), high

    def largest_tail(self, coverage: float, neutral: float) -> float:
        """The most that can be left out on each side, with this share of the errors still in the range."""
        tails, below = np.linspace(0, 0.5, 2**BISECTIONS + 1), np.append(0, self.shares)
        lows, highs = self.ends(tails)
        starts = np.searchsorted(self.errors, np.minimum(lows, neutral))
        stops = np.searchsorted(self.errors, np.maximum(highs, neutral), side="right")
        return float(tails[below[stops] - below[starts] >= coverage].max(initial=0))


def fit_range(
    predicted: np.ndarray, amounts: np.ndarray, weights: np.ndarray, parameters: int, proportional: bool, digits: int
) -> Range:
    """The range that covers `COVERAGE` of new amounts, from the quantiles of the errors in bands of the prediction.

    Args:
        predicted: Each row's prediction.
        amounts: Its true amount.
        weights: Its weight.
        parameters: How many figures were fitted or chosen on these rows, which makes their errors too small.
        proportional: Whether errors are taken as ratios, and not as differences.
        digits: The decimal places of a prediction.
    """
    least, most = float(amounts.min()), float(amounts.max())
    errors = amounts / np.maximum(predicted, 10.0**-digits) if proportional else amounts - predicted
    bands = np.array_split(np.argsort(predicted, kind="stable"), int(np.clip(len(amounts) // BAND_ROWS, 1, MOST_BANDS)))
    middles = {significant(round(float(np.median(predicted[band])), digits), 3): band for band in bands}
    middles = {least: bands[0], **{at: band for at, band in middles.items() if least < at < most}, most: bands[-1]}
    knots = np.array(list(middles))
    # As a ratio, a zero is the same error at any prediction. As a difference it is not, so it is counted apart.
    is_at_floor = (amounts == 0) & (least == 0 and not proportional)
    spreads = [_Errors.of(errors[band], weights[band], is_at_floor[band]) for band in middles.values()]
    wanted = fitted_coverage(len(amounts), parameters)
    # Bands of nearly all zeros cover more than their part, and the others must not be narrowed to make up for that.
    largest_tails = [each.largest_tail(wanted, neutral=1.0 if proportional else 0.0) for each in spreads]

    def ends(tail: float) -> Range:
        quantiles = np.array([each.ends(np.minimum(tail, own)) for each, own in zip(spreads, largest_tails)])
        lows, highs = (quantiles.T * knots if proportional else quantiles.T + knots).round(digits)
        lows, highs = np.minimum(lows, knots), np.maximum(highs, knots)  # A prediction lies within its own range.
        return Range(knots.tolist(), (np.maximum(lows, 0) if least >= 0 else lows).tolist(), highs.tolist())

    # Ties, such as many zeros, make the coverage differ from what the tails suggest, so it is found by bisection.
    wide, narrow = 0.0, 0.5
    for _ in range(BISECTIONS):
        tail = (wide + narrow) / 2
        _, lows, highs = ends(tail)
        covered = (np.interp(predicted, knots, lows) <= amounts) & (amounts <= np.interp(predicted, knots, highs))
        if np.average(covered, weights=weights) >= wanted:
            wide = tail
        else:
            narrow = tail
    return ends(wide)


def fitted_coverage(rows: int, parameters: int) -> float:
    """The share of the fitted rows that a range must hold, to hold `COVERAGE` of new ones."""
    # New errors are wider than fitted ones by the factor in Akaike's final prediction error (1969).
    fitted = min(parameters + 1, rows / 2)  # The base points are fitted too.
    widening = math.sqrt((rows + fitted) / (rows - fitted))
    wanted = 2 * NormalDist().cdf(widening * NormalDist().inv_cdf((1 + COVERAGE) / 2)) - 1
    # From the first to the last of k ranked errors among n, a new one falls k - 1 times in n + 1 (Wilks, 1941).
    return min((wanted * (rows + 1) + 1) / rows, 1)
