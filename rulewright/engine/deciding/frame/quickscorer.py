"""Small trees without walking, after QuickScorer (Lucchese and others, 2015).

Each path of a tree is a bit. A feature's value picks, for all trees at once, the paths that it leaves open, and
one path of each tree is open to every feature.
"""

from __future__ import annotations

import numpy as np

from rulewright.engine.deciding.frame.forest_nodes import CELLS, TILE, FlatForest

MOST_PATHS = 64  # of one tree, as each is a bit of one word
# Masks beat walking, in numpy, up to this many features and cells of their tables.
MASKED_FEATURES, MASKED_CELLS = 100, 2**23


def masked(forest: FlatForest) -> Masks | None:
    """The forest as masks, unless it is too large for them."""
    try:
        return Masks(forest) if len(forest.features) <= MASKED_FEATURES else None
    except OverflowError:
        return None


class Masks:
    """Raises OverflowError for a forest that is too large.

    Attributes:
        values: For each tree, the leaf at the end of each path.
        every: For each tree, the mask of all its paths.
        tables: For each feature, its position, its sorted thresholds, and the paths of each tree that stay open in
            each interval between those.
    """

    def __init__(self, forest: FlatForest) -> None:
        trees, onward = len(forest.roots), forest.nodes["next"].tolist()
        self.values = np.zeros((trees, MOST_PATHS))
        splits: list[tuple[int, ...]] = []  # a tree, a node, and the paths below its failing and its passing side

        def paths(tree: int, node: int, first: int, depth: int) -> int:
            """Number the paths below a node from `first` on, and give the next number."""
            if max(first, depth) >= MOST_PATHS:
                raise OverflowError
            if node >= forest.inner:
                self.values[tree, first] = forest.nodes["low"][node]
                return first + 1
            middle = paths(tree, onward[node][0], first, depth + 1)
            last = paths(tree, onward[node][1], middle, depth + 1)
            splits.append((tree, node, 2**middle - 2**first, 2**last - 2**middle))
            return last

        self.every = np.array(
            [2 ** paths(i, root, 0, 0) - 1 for i, root in enumerate(forest.roots.tolist())], np.uint64
        )
        owners, at, failing, passing = np.array(splits, np.uint64).reshape(-1, 4).T
        nodes, size = forest.nodes[at], 0
        self.tables: list[tuple[int, np.ndarray, np.ndarray]] = []
        for offset in np.unique(nodes["offset"]).tolist():
            own = np.flatnonzero(nodes["offset"] == offset)
            tests = nodes[own]
            codes = np.arange(tests["high"][tests["wrap"] > 0].max(initial=0))
            keys = np.unique(
                np.concatenate([tests["low"], np.nextafter(tests["high"], np.inf), codes, codes + 1, [np.nan]])
            )
            size += len(keys) * max(trees, len(own))
            if size > MASKED_CELLS:
                raise OverflowError
            closed = np.where(forest.passes(tests, np.append(-np.inf, keys)[:, None]), failing[own], passing[own])
            used, starts = np.unique(owners[own], return_index=True)
            table = np.tile(self.every, (len(keys) + 1, 1))
            table[:, used] &= ~np.bitwise_or.reduceat(closed, starts, axis=1)
            self.tables.append((offset // TILE, keys, table))

    def add(self, total: np.ndarray, features: np.ndarray) -> None:
        step = max(1, CELLS // 2 // len(self.every))
        cells = [keys.searchsorted(features[feature], "right") for feature, keys, _ in self.tables]
        for start in range(0, len(total), step):
            sums = total[start : start + step]
            bits = np.tile(self.every, (len(sums), 1))
            for cell, (_, _, table) in zip(cells, self.tables):
                bits &= table.take(cell[start : start + step], axis=0)
            # One bit of each tree is left, and the bits below it count its position.
            leaves = self.values.take(np.bitwise_count(bits - np.uint64(1)) + MOST_PATHS * np.arange(len(self.every)))
            leaves[:, 0] += sums
            sums[:] = leaves.cumsum(axis=1)[:, -1]  # Unlike `sum`, it adds in order.
