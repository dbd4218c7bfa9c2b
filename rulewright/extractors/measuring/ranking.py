"""How well chances rank rows: the Gini coefficient, and the Kolmogorov-Smirnov distance."""

from __future__ import annotations

import numpy as np

from rulewright.extractors.measuring.evaluate import auc


def gini(chances: np.ndarray, is_bad: np.ndarray) -> float:
    """Twice the AUC less one: 0 for a guess, and 1 if every bad row ranks above every other. NaN for one class."""
    return 2 * auc(chances, is_bad) - 1


def amount_gini(predicted: np.ndarray, actual: np.ndarray) -> float:
    """The normalised Gini of an amount: 0 for a guess, and 1 if the rows are in the order of their true amounts.

    For amounts of 0 and 1 it is `gini`. It is NaN if the true amounts are all equal.
    """
    if not len(actual) or not np.ptp(actual):
        return float("nan")
    deviations = actual - actual.mean()
    return float(deviations @ _mid_ranks(predicted) / (deviations @ _mid_ranks(actual)))


def _mid_ranks(values: np.ndarray) -> np.ndarray:
    _, levels, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return (sizes.cumsum() - sizes / 2)[levels]


def ks(chances: np.ndarray, is_bad: np.ndarray) -> float:
    """The widest gap, at any cut-off, between the shares of bad and of other rows below it. NaN for one class."""
    if is_bad.all() or not is_bad.any():
        return float("nan")
    levels = np.unique(chances, return_inverse=True)[1]
    bad = np.bincount(levels, is_bad).cumsum() / is_bad.sum()
    good = np.bincount(levels, ~is_bad).cumsum() / (~is_bad).sum()
    return float(np.abs(bad - good).max())
