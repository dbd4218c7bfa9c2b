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
    ranked = [band[np.argsort(errors[band])] for band in middles.values()]
    shares = [np.cumsum(weights[band]) / weights[band].sum() for band in ranked]

    def ends(tail: float) -> Range:
        quantiles = np.array([np.interp([tail, 1 - tail], share, errors[band]) for share, band in zip(shares, ranked)])
        lows, highs = (quantiles.T * knots if proportional else quantiles.T + knots).round(digits)
        lows, highs = np.minimum(lows, knots), np.maximum(highs, knots)  # A prediction lies within its own range.
        return Range(knots.tolist(), (np.maximum(lows, 0) if least >= 0 else lows).tolist(), highs.tolist())

    # New errors are wider than fitted ones by the factor in Akaike's final prediction error (1969).
    fitted = min(parameters, len(amounts) / 2)
    widening = math.sqrt((len(amounts) + fitted) / (len(amounts) - fitted))
    wanted = 2 * NormalDist().cdf(widening * NormalDist().inv_cdf((1 + COVERAGE) / 2)) - 1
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
