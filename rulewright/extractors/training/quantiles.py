"""Weighted quantiles, and the bands and samples made from them.

These work on positions in a row of weights, such as the counts of a column's distinct values in rising order.
"""

from __future__ import annotations

import numpy as np

from rulewright.extractors.training.thresholds import between

LEEWAY = 0.1  # of a band: how far a cut may miss its quantile, to be round


def quantile_positions(weights: np.ndarray, steps: np.ndarray, parts: int) -> np.ndarray:
    """For each step, the first position at which the running weight reaches `step / parts` of the whole."""
    running = np.cumsum(weights)
    # Dividing last keeps whole counts exact. With fractions, rounding may still overshoot the end.
    return np.searchsorted(running, steps * running[-1] / parts).clip(max=len(weights) - 1)


def systematic_sample(weights: np.ndarray, size: int) -> np.ndarray:
    """So many positions, each repeated in proportion to its weight."""
    return quantile_positions(weights, np.arange(size) + 0.5, size)


def equal_bands(counts: np.ndarray, bands: int) -> np.ndarray:
    """Each value's band, counted from 0, among at most so many bands of about equal rows."""
    lasts = np.unique(quantile_positions(counts, np.arange(1, bands), bands))
    return np.searchsorted(lasts, np.arange(len(counts)))


def round_cuts(numbers: np.ndarray, counts: np.ndarray, bands: int) -> list[float]:
    """Round cuts into bands of about equal rows, for rising distinct numbers and their counts."""
    below = counts.cumsum()
    cuts: list[float] = []
    start = 0.0  # the rows below the last cut
    for bands_left in range(min(bands, len(numbers)), 1, -1):
        # A common value can fill more than its band, so the rows that remain are shared out anew.
        share = (below[-1] - start) / bands_left
        first, last = np.searchsorted(below, start + share * np.array([1 - LEEWAY, 1 + LEEWAY])).tolist()
        first = min(first, len(numbers) - 2)
        if below[first] <= start:
            break
        cuts.append(between(float(numbers[first]), float(numbers[min(last + 1, len(numbers) - 1)])))
        start = below[np.searchsorted(numbers, cuts[-1]) - 1]
    return cuts
