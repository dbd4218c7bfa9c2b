"""Tests of the form `at least m of`, found by beam search (Murphy and Pazzani, 1991; Craven and Shavlik, 1996)."""

from __future__ import annotations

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


def counting_split(candidates: list[m.Condition], most: int, sample: Sample) -> tuple[m.Condition, ...]:
    """The best test of one column, or an m-of-n test with up to `most` of these parts and their opposites."""
    single = best_split(sample)
    if not single or most < 2:
        return single
    chosen = np.random.default_rng(0).permutation(len(sample.rows))[:MAX_SEARCH_ROWS]
    rows, y = sample.rows[chosen], sample.y[chosen]
    weights = sample.weights[chosen] / sample.weights[chosen].mean()
    classes, y = np.unique(y, return_inverse=True)
    tests = list(dict.fromkeys([*single, *candidates]))
    passed = np.array([holds(test, sample.table.columns, rows) for test in tests], dtype=np.float32)
    by_class = ((y[:, None] == np.arange(len(classes))) * weights[:, None]).astype(np.float32)
    total = by_class.sum(axis=0, dtype=float)
    before = float(bits(total))

    def gains(left: np.ndarray) -> np.ndarray:
        return before - bits(left) - bits(total - left)

    alone = gains(passed @ by_class)
    alone[0] = np.inf
    kept = [i for i in np.argsort(-alone, kind="stable")[:MAX_CANDIDATES] if i == 0 or np.ptp(passed[i])]
    tests, passed, size = [tests[i] for i in kept], passed[kept], len(kept)
    literals = np.vstack([passed, 1 - passed]).astype(np.intp)
    owners = np.unique([names(test)[0] for test in tests], return_inverse=True)[1]

    def extensions(parts: tuple[int, ...]) -> list[tuple[float, int, tuple[int, ...]]]:
        """The best few tests with one more part, each with its best m."""
        met = literals[list(parts)].sum(axis=0)
        cells = (met[:, None, None] == np.arange(len(parts) + 1)[:, None]) * by_class[:, None, :]
        exactly = cells.sum(axis=0, dtype=float)
        lifted = (passed @ cells.reshape(len(rows), -1)).reshape(size, *exactly.shape)
        # At least m are met by the rows that met as many before, and by those one short that meet the new part.
        already = np.cumsum(exactly[::-1], axis=0)[::-1] - exactly
        scores = gains(already + np.vstack([lifted, exactly - lifted]))
        scores[np.tile(np.isin(owners, owners[np.array(parts) % size]), 2)] = -np.inf
        best = scores.max(axis=1)
        top = [int(i) for i in np.argsort(-best, kind="stable")[:BEAM] if np.isfinite(best[i])]
        return [(float(best[i]), int(scores[i].argmax()) + 1, tuple(sorted((*parts, i)))) for i in top]

    # A part must also pass a likelihood-ratio test, in which 8 bits are about the 0.1% level.
    price = max(PART_PRICE * before, min(8.0, before / 8))
    winner: tuple[float, int, tuple[int, ...]] = (float(gains(passed[0] @ by_class)), 1, (0,))
    beam: list[tuple[int, ...]] = [(i,) for i in range(min(BEAM, size))]
    for length in range(2, most + 1):
        found = sorted({each[2]: each for parts in beam for each in extensions(parts)}.values(), reverse=True)[:BEAM]
        if not found or length > len(winner[2]) + 4:
            break
        if found[0][0] - price * (length - 1) > winner[0]:
            winner = (found[0][0] - price * (length - 1), *found[0][1:])
        beam = [each[2] for each in found]
    _, needed, parts = winner
    if len(parts) == 1:
        return single
    # m of n is the opposite of n - m + 1 of the opposites. Take the form with fewer negations.
    if 2 * sum(part >= size for part in parts) > len(parts):
        needed, parts = len(parts) - needed + 1, tuple((part + size) % (2 * size) for part in parts)
    position = {name: i for i, name in enumerate(sample.table.columns)}
    listed = sorted(
        (tests[part] if part < size else _opposite(tests[part - size], sample) for part in parts),
        key=lambda test: position[names(test)[0]],
    )
    if needed == 1:
        return (build.any_of(listed),)
    return (m.And(tuple(listed)) if needed == len(listed) else m.AtLeast(needed, tuple(listed)),)


def _opposite(test: m.Condition, sample: Sample) -> m.Condition:
    opposites: dict[str, m.Operator] = {"<": ">=", ">=": "<", "=": "!="}
    if isinstance(test, m.Compare) and not sample.table.columns[names(test)[0]].attribute.optional:
        return m.Compare(test.left, opposites[test.op], test.right)
    return m.Not(test)
