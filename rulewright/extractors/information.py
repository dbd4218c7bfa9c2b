"""Entropy and information gain, after Quinlan (1986), and the ranking of Reddy and Kavitha (2010)."""

from __future__ import annotations

import numpy as np


def entropy(counts: np.ndarray) -> np.ndarray:
    """Bits of uncertainty in class counts along the last axis. No counts give 0."""
    counts = np.asarray(counts, dtype=float)
    shares = counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1e-300)
    return -(shares * np.log2(np.maximum(shares, 1e-300))).sum(axis=-1)
