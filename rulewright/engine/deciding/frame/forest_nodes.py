"""How a forest is laid out in arrays, which the walk in numpy, the kernels and QuickScorer all read."""

from __future__ import annotations

from collections.abc import Sized
from typing import Protocol

import numpy as np

TILE = 256  # how many rows a kernel takes at once
CELLS = 2**16  # how many walks through a tree numpy takes at once
# `next` is where a node goes on failing and on passing, and `offset` is its feature's position times TILE.
# A set of codes has `wrap + 1` flags from `members` on, where a code's is at `code & wrap`. Both are 0 if `low` and
# `high` say all.
NODE = np.dtype(
    [("low", "f8"), ("high", "f8"), ("next", "u4", 2), ("offset", "u4"), ("members", "u4"), ("wrap", "i8")], align=True
)


class FlatForest(Protocol):
    """Trees as one array of `NODE`, in which the first `inner` are tests and the rest are leaves."""

    nodes: np.ndarray
    roots: np.ndarray
    inner: int

    @property
    def features(self) -> Sized: ...

    def passes(self, nodes: np.ndarray, cells: np.ndarray) -> np.ndarray: ...
