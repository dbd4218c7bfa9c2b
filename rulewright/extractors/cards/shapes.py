"""The shape of a table of ordered bins: how often its points turn from rising to falling, or back."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise

import numpy as np


def turns(steps: Iterable[float]) -> int:
    """The changes of direction among the steps from each bin to the next."""
    rising = [step > 0 for step in steps if step]
    return sum(one != two for one, two in pairwise(rising))


def pooled(points: np.ndarray, weights: np.ndarray, most_turns: int) -> np.ndarray:
    """The nearest points that are monotone, or have one turn if that is allowed."""
    shapes = []
    for sign in (1, -1):
        for turn in range(1, len(points) + 1) if most_turns else [len(points)]:
            before = sign * _rising(sign * points[:turn], weights[:turn])
            after = -sign * _rising(-sign * points[turn:], weights[turn:])
            shapes.append(np.append(before, after))
    return min(shapes, key=lambda shape: float(weights @ (shape - points) ** 2))


def _rising(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    from scipy.optimize import isotonic_regression

    return isotonic_regression(points, weights=weights).x if len(points) else points
