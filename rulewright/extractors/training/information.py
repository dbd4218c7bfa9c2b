"""Entropy and information gain, after Quinlan (1986), as Reddy and Kavitha rank attributes by it."""

from __future__ import annotations

import numpy as np

from rulewright.extractors.training.dataset import Dataset
from rulewright.records.column import Column


def entropy(counts: np.ndarray) -> np.ndarray:
    """Bits of uncertainty in class counts along the last axis. No counts give 0."""
    counts = np.asarray(counts, dtype=float)
    shares = counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1e-300)
    return -(shares * np.log2(np.maximum(shares, 1e-300))).sum(axis=-1)


def gain(column: Column, data: Dataset) -> float:
    """The bits that a column tells of the class.

    A number counts at its best single threshold. A gap, and each special code, counts as a value of its own.
    """
    known = ~np.isnan(column.amounts().data)
    levels, cells = np.unique(column.data[known], return_inverse=True)
    width = len(data.classes)
    counts = np.bincount(cells * width + data.y[known], data.weights[known], len(levels) * width).reshape(-1, width)
    apart = [np.isnan(column.data), *(column.data == code for code in column.attribute.code_values)]
    others = np.array([np.bincount(data.y[rows], data.weights[rows], width) for rows in apart])

    before = _weighted_entropy(counts.sum(axis=0) + others.sum(axis=0))
    if column.labels or not len(levels):
        after = _weighted_entropy(counts).sum()
    else:
        below = counts.cumsum(axis=0)
        after = (_weighted_entropy(below) + _weighted_entropy(counts.sum(axis=0) - below)).min()
    return max(0.0, float((before - after - _weighted_entropy(others).sum()) / data.weights.sum()))


def _weighted_entropy(counts: np.ndarray) -> np.ndarray:
    return entropy(counts) * counts.sum(axis=-1)
