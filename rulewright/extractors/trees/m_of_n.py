"""Tests of the form `at least m of`, found by beam search (Murphy and Pazzani, 1991; Craven and Shavlik, 1996)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rulewright.extractors.trees.conditions import holds
from rulewright.extractors.trees.grow import Sample
from rulewright.extractors.trees.splits import best_split, bits
from rulewright.grammar import build
from rulewright.grammar import model as m
from rulewright.grammar.walk import names

BEAM = 3
MAX_CANDIDATES = 120
MAX_SEARCH_ROWS = 3000
# The share of a node's uncertainty that each further part of a test must remove.
PART_PRICE = 0.025
SIGNIFICANT_BITS = 8.0  # A part must also pass a likelihood-ratio test, in which this is about the 0.1% level.
PATIENCE = 4  # The search stops once tests are this many parts longer than the best.


class Counting(NamedTuple):
    """A test that `needed` of some parts hold. A part is the position of a test, or past those of its opposite."""

    gain: float
    needed: int
    parts: tuple[int, ...]


def counting_split(candidates: list[m.Condition], most: int, sample: Sample) -> tuple[m.Condition, ...]:
    """The best test of one column, or an m-of-n test with up to `most` of these parts and their opposites."""
    single = best_split(sample)
    if not single or most < 2:
        return single
    search = _Search(list(dict.fromkeys([*single, *candidates])), sample)
    best = search.best(most)
    return single if len(best.parts) == 1 else (_condition(best, search.tests, sample),)


class _Search:
    """The rows at a node, and the most telling of some tests. The first test is the best there is on its own."""

    def __init__(self, tests: list[m.Condition], sample: Sample) -> None:
        chosen = np.random.default_rng(0).permutation(len(sample.rows))[:MAX_SEARCH_ROWS]
        weights = sample.weights[chosen] / sample.weights[chosen].mean()
        classes, y = np.unique(sample.y[chosen], return_inverse=True)
        self.by_class = ((y[:, None] == np.arange(len(classes))) * weights[:, None]).astype(np.float32)
        self.total = self.by_class.sum(axis=0, dtype=float)
        self.uncertainty = float(bits(self.total))

        passed = np.array([holds(test, sample.table.columns, sample.rows[chosen]) for test in tests], dtype=np.float32)
        alone = self._gains(passed @ self.by_class)
        alone[0] = np.inf
        kept = [i for i in np.argsort(-alone, kind="stable")[:MAX_CANDIDATES] if i == 0 or np.ptp(passed[i])]
        self.tests, self.passed = [tests[i] for i in kept], passed[kept]
        self.part_holds = np.vstack([self.passed, 1 - self.passed]).astype(np.intp)
        self.part_columns = np.tile(np.unique([names(test)[0] for test in self.tests], return_inverse=True)[1], 2)

    def best(self, most_parts: int) -> Counting:
        price = max(PART_PRICE * self.uncertainty, min(SIGNIFICANT_BITS, self.uncertainty / SIGNIFICANT_BITS))
        best = Counting(float(self._gains(self.passed[0] @ self.by_class)), 1, (0,))
        beam: list[tuple[int, ...]] = [(part,) for part in range(min(BEAM, len(self.tests)))]
        for length in range(2, most_parts + 1):
            distinct = {each.parts: each for parts in beam for each in self._extensions(parts)}
            found = sorted(distinct.values(), reverse=True)[:BEAM]
            if not found or length > len(best.parts) + PATIENCE:
                break
            net_gain = found[0].gain - price * (length - 1)
            if net_gain > best.gain:
                best = found[0]._replace(gain=net_gain)
            beam = [each.parts for each in found]
        return best

    def _gains(self, passing: np.ndarray) -> np.ndarray:
        return self.uncertainty - bits(passing) - bits(self.total - passing)

    def _extensions(self, parts: tuple[int, ...]) -> list[Counting]:
        """The best few tests with one more part, on another column, each with its best m."""
        met = self.part_holds[list(parts)].sum(axis=0)
        # By row, by how many parts it meets, and by class.
        cells = (met[:, None, None] == np.arange(len(parts) + 1)[:, None]) * self.by_class[:, None, :]
        exactly = cells.sum(axis=0, dtype=float)
        lifted = (self.passed @ cells.reshape(len(met), -1)).reshape(len(self.tests), *exactly.shape)
        # At least m are met by the rows that met as many before, and by those one short that meet the new part.
        already = np.cumsum(exactly[::-1], axis=0)[::-1] - exactly
        gains = self._gains(already + np.vstack([lifted, exactly - lifted]))
        gains[np.isin(self.part_columns, self.part_columns[list(parts)])] = -np.inf
        best = gains.max(axis=1)
        return [
            Counting(float(best[part]), int(gains[part].argmax()) + 1, tuple(sorted((*parts, part))))
            for part in np.argsort(-best, kind="stable")[:BEAM].tolist()
            if np.isfinite(best[part])
        ]


def _condition(found: Counting, tests: list[m.Condition], sample: Sample) -> m.Condition:
    size, needed, parts = len(tests), found.needed, found.parts
    # m of n is the opposite of n - m + 1 of the opposites. Take the form with fewer negations.
    if 2 * sum(part >= size for part in parts) > len(parts):
        needed, parts = len(parts) - needed + 1, tuple((part + size) % (2 * size) for part in parts)
    listed = [tests[part] if part < size else _opposite(tests[part - size], sample) for part in parts]
    position = {name: i for i, name in enumerate(sample.table.columns)}
    listed.sort(key=lambda test: position[names(test)[0]])
    if needed == 1:
        return build.any_of(listed)
    return m.And(tuple(listed)) if needed == len(listed) else m.AtLeast(needed, tuple(listed))


def _opposite(test: m.Condition, sample: Sample) -> m.Condition:
    opposites: dict[str, m.Operator] = {"<": ">=", ">=": "<", "=": "!="}
    if isinstance(test, m.Compare) and not sample.table.columns[names(test)[0]].attribute.optional:
        return m.Compare(test.left, opposites[test.op], test.right)
    return m.Not(test)
