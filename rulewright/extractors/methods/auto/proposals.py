"""The lines of a score, and the scan that proposes new ones.

It asks for new tests, for old lines with a test more or a test changed, and for extensions of the last scan's best.
So lookahead is spread over the scans, and finds lines whose tests are of no use alone.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from rulewright.extractors.methods.auto.grid import Grid, Scan, Tests, conjoin
from rulewright.extractors.methods.auto.logistic import Fit

# What a line must gain, in nats: this much, and so much for each nat of choice behind a number, a test or several.
LUCK, NUMBER_LUCK, TEST_LUCK, JOINT_LUCK = 0.5, 0.3, 0.45, 0.585
SCAN_ROWS = 3000
# How many of each kind of line one scan proposes.
SINGLES, NUMBERS, CHANGES, EXTENSIONS = 20, 16, 16, 24
# How many stems the next scan extends: the best tests, the score's own, random ones, and the best pairs.
BEST_SEEDS, OWN_SEEDS, RANDOM_SEEDS, PAIR_SEEDS = 6, 6, 2, 10
TESTS_PER_LINE = 3


class Line(NamedTuple):
    """Points where all the tests hold, or else points for each unit of the column numbered `number`."""

    tests: Tests = ()
    number: int | None = None

    @property
    def terms(self) -> int:
        return len(self.tests) or 1

    def signs(self, slopes: Mapping[int, int]) -> set[int]:
        """The signs that its monotone columns demand of its weight."""
        if self.number is not None:
            return {slopes.get(self.number, 0)} - {0}
        return {slopes.get(test.column, 0) * test.slope for test in self.tests} - {0}


class Lines:
    """The value of any line on a grid's rows. Numbers are centred and scaled, and a gap in one counts as zero."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.luck = cache(self._luck)
        self.units: dict[int, float] = {}
        self._numbers: dict[int, np.ndarray] = {}
        for index, column in enumerate(grid.columns):
            if column.labels or column.attribute.type == "date":
                continue
            cells = np.nan_to_num(column.data)
            low, high = cells.min(), cells.max()
            if ((cells > low) & (cells < high)).any() and 1e-30 < max(-low, high) < 1e30:
                self.units[index] = 2 * float(cells.std())
                self._numbers[index] = ((cells - cells.mean()) / self.units[index]).astype(np.float32)

    def values(self, lines: Sequence[Line]) -> np.ndarray:
        found = np.empty((len(lines), self.grid.rows), np.float32)
        for row, line in zip(found, lines):
            row[:] = self.grid.holds(line.tests) if line.number is None else self._numbers[line.number]
        return found

    def _luck(self, line: Line) -> float:
        """What a line must gain, in nats, to be more than luck."""
        if not line.tests:
            return LUCK + NUMBER_LUCK * math.log(len(self.grid.columns))
        return LUCK + (JOINT_LUCK if len(line.tests) > 1 else TEST_LUCK) * self.grid.cost(line.tests)


class Proposer:
    """Proposes lines for one search, and remembers which stems to extend next time."""

    def __init__(self, lines: Lines, slopes: Mapping[int, int], rng: np.random.Generator) -> None:
        self.lines, self.grid, self.slopes, self.rng = lines, lines.grid, slopes, rng
        self.seeds: list[Tests] = []

    def propose(self, lines: Sequence[Line], weights: np.ndarray, fit: Fit, ridge: float) -> list[Line]:
        grid = self.grid
        # A query asks for the best test to join to a stem: afresh, in place of a line's test, or to split a line.
        changed = self._some([(i, j) for i, line in enumerate(lines) for j in range(len(line.tests))], CHANGES)
        stems: list[Tests] = [(), *self.seeds]
        fresh = len(stems)
        stems += [lines[i].tests[:j] + lines[i].tests[j + 1 :] for i, j in changed]
        splits = len(stems)
        stems += self._some([line.tests for line in lines if 0 < len(line.tests) < TESTS_PER_LINE], CHANGES)
        undone = {query: (lines[i].tests, weights[i]) for query, (i, _) in enumerate(changed, fresh)}
        scan, gains = self._gains(stems, undone, splits, fit, ridge)

        ranked = np.argsort(-gains[:, 0], kind="stable")
        leaders = ranked[np.sort(np.unique(grid.column_of[ranked], return_index=True)[1])]
        singles = [grid.test(scan, number, 0) for number in leaders[:SINGLES].tolist()]
        found: list[Tests] = [(test,) for test in singles] + stems[fresh:splits]
        extensions: list[tuple[float, int, int]] = []
        for _ in range(2):
            picks = gains.argmax(axis=0)
            extensions += zip(
                gains[picks, np.arange(len(picks))][1:fresh].tolist(), picks[1:].tolist(), range(1, fresh)
            )
            for query, number in enumerate(picks[fresh:].tolist(), fresh):
                test = grid.test(scan, number, query)
                found.append(conjoin((*stems[query], test)))
                if query >= splits:
                    found.append(conjoin((*stems[query], grid.opposite(test))))
            # The runner-up of a fresh query must be on another column, or it would say the same again.
            gains[picks, np.arange(len(picks))] = -np.inf
            gains[:, :fresh][grid.column_of[:, None] == grid.column_of[picks[:fresh]]] = -np.inf
        promising = [
            conjoin((*stems[query], grid.test(scan, number, query)))
            for _, number, query in sorted(extensions, reverse=True)[:EXTENSIONS]
        ]

        known = self._some([test for line in lines for test in line.tests], OWN_SEEDS)
        lucky = [grid.test(scan, number, 0) for number in self.rng.integers(len(grid), size=RANDOM_SEEDS)]
        tests = *singles[:BEST_SEEDS], *known, *lucky
        seeds: list[Tests] = [(each,) for test in tests for each in (test, grid.opposite(test))]
        seeds += [each for each in dict.fromkeys(promising) if len(each) == 2][:PAIR_SEEDS]
        self.seeds = list(dict.fromkeys(seeds + [each for each in stems[fresh:splits] if len(each) == 2][:OWN_SEEDS]))

        proposed = [Line(tests) for tests in dict.fromkeys(found + promising) if tests] + self._numbers(fit)
        return [line for line in proposed if not self.slopes or len(line.signs(self.slopes)) < 2]

    def _some(self, items: list, count: int) -> list:
        return [items[at] for at in self.rng.permutation(len(items))[:count]]

    def _gains(
        self, stems: list[Tests], undone: Mapping[int, tuple[Tests, float]], splits: int, fit: Fit, ridge: float
    ) -> tuple[Scan, np.ndarray]:
        """What each test would gain if joined to each stem, by test and stem, with no regard to the other lines.

        A query in `undone` is asked as if a line were not there. Those from `splits` on compare within their stem.
        """
        grid = self.grid
        rows, residual, curvature = self._sample(fit.residual, fit.curvature.sum(axis=0))
        total = curvature.sum() + 1e-9
        values = np.empty((2, len(stems), len(rows)), np.float32)
        inside = np.array([grid.holds(stem).take(rows) for stem in stems])
        np.multiply(inside, residual, out=values[0])
        np.multiply(inside, curvature, out=values[1])
        for query, (tests, weight) in undone.items():
            line = grid.holds(tests).take(rows)
            values[0, query] += values[1, query] * (line - curvature @ line / total) * np.float32(weight)
        scan = grid.scan(rows, values.transpose(2, 0, 1))

        pull, firmness = scan.under[:, 0], np.maximum(scan.under[:, 1], 0)
        whole = np.full(len(stems), total, np.float32)
        whole[splits:] = scan.totals[1, splits:] + 1e-9
        pull[:, splits:] -= firmness[:, splits:] * (scan.totals[0, splits:] / whole[splits:])
        gains = pull**2 / (2 * (np.maximum(firmness * (1 - firmness / whole), 0) + ridge))
        gains -= TEST_LUCK * grid.costs[:, None]
        if self.slopes:
            gains[:, :splits][grid.leanings(self.slopes)[:, None] * pull[:, :splits] < 0] = -np.inf
        return scan, gains

    def _sample(self, residual: np.ndarray, curvature: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rows drawn by how much they still have to say (Ke et al., 2017), with values that stand for all rows."""
        need = np.abs(residual) + curvature + 1e-9
        chance = np.minimum(1, need * min(max(SCAN_ROWS, len(need) // 3) / need.sum(), 20 * max(1, 0.02 / need.max())))
        chance[need.argmax()] = 1
        rows = np.flatnonzero(self.rng.random(len(need), np.float32) < chance)
        return rows, residual[rows] / chance[rows], curvature[rows] / chance[rows]

    def _numbers(self, fit: Fit) -> list[Line]:
        """The numbers most worth adding as they are."""
        numbers = [Line(number=index) for index in self.lines.units]
        if len(numbers) <= NUMBERS:
            return numbers
        pull = np.abs(self.lines.values(numbers) @ fit.residual)
        return [numbers[at] for at in np.argsort(-pull, kind="stable")[:NUMBERS]]
