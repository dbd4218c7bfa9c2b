"""Sets of rows as the bits of integers, for searches that count very many of them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rulewright.extractors.training.dataset import Dataset
from rulewright.extractors.training.quantiles import systematic_sample


def bitset(passed: np.ndarray) -> int:
    return int.from_bytes(np.packbits(passed, bitorder="little").tobytes(), "little")


def class_bitsets(data: Dataset) -> list[int]:
    return [bitset(data.y == position) for position in range(len(data.classes))]


def at_most(data: Dataset, rows: int, rng: np.random.Generator) -> Dataset:
    """The rows, or a random sample of them if there are more."""
    return data if len(data) <= rows else data.take(np.sort(rng.choice(len(data), rows, replace=False)))


def unweighted(data: Dataset, rows: int, rng: np.random.Generator) -> Dataset:
    """At most this many rows that each count once. Unequal weights become numbers of copies."""
    if np.ptp(data.weights):
        data = data.take(systematic_sample(data.weights, rows))
    data = at_most(data, rows, rng)
    return replace(data, weights=np.ones(len(data)))
