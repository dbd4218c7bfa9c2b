"""Scores of every size, by floating forward selection (Pudil, Novovicova and Kittler, 1994).

A scan of the rows proposes lines: new tests, old lines with a test more or a test changed, and extensions of the
last scan's best, which is how a line is found whose tests are of no use alone. Rao's score test, given the lines
already there, prices adding each proposal and swapping it for each line. The best move is then fitted exactly.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from rulewright.extractors.auto.grid import Grid, Tests, conjoin
from rulewright.extractors.auto.logistic import Fit, fit_logistic
from rulewright.extractors.auto.tuning import K

TESTS_PER_LINE = 3


class Line(NamedTuple):
    """Points where all the tests hold, or else points for each unit of the column numbered `number`."""

    tests: Tests = ()
    number: int | None = None

    @property
    def terms(self) -> int:
        return len(self.tests) or 1


@dataclass(frozen=True)
class Card:
    """A fitted score. Its weights are for lines as `Lines.values` gives them."""

    lines: tuple[Line, ...]
    fit: Fit
    terms: int
    cost: float

    @cached_property
    def bulk(self) -> float:
        return float(self.weights @ self.weights) / 2

    @property
    def weights(self) -> np.ndarray:
        return self.fit.theta[len(self.fit.curvature) :]

    @property
    def intercepts(self) -> np.ndarray:
        return self.fit.theta[: len(self.fit.curvature)]


class Lines:
    """The value of any line on a grid's rows. Numbers are centred and scaled, and a gap in one counts as zero."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.cost = cache(self._cost)
        self.units: dict[int, tuple[float, float]] = {}
        self._numbers: dict[int, np.ndarray] = {}
        for index, column in enumerate(grid.columns):
            if column.labels or column.attribute.type == "date":
                continue
            cells = np.nan_to_num(column.data)
            low, high = cells.min(), cells.max()
            if ((cells > low) & (cells < high)).any() and 1e-30 < max(-low, high) < 1e30:
                centre, unit = self.units[index] = float(cells.mean()), 2 * float(cells.std())
                self._numbers[index] = ((cells - centre) / unit).astype(np.float32)

    def values(self, lines: tuple[Line, ...] | list[Line]) -> np.ndarray:
        found = np.empty((len(lines), self.grid.rows), np.float32)
        for row, line in zip(found, lines):
            row[:] = self.grid.holds(line.tests) if line.number is None else self._numbers[line.number]
        return found

    def _cost(self, line: Line) -> float:
        """What a line must gain, in nats, to be more than luck."""
        choices = self.grid.cost(line.tests) if line.tests else math.log(len(self.grid.columns))
        if not line.tests:
            return K["lin0"] + K["lin"] * choices
        return K["line"] + K["luck"] * choices * (K["conj"] if len(line.tests) > 1 else 1)


class Search:
    """The search for one score. `mass` is by class, in their order, and by row."""

    def __init__(self, lines: Lines, mass: np.ndarray, slopes: Mapping[int, int], rng: np.random.Generator) -> None:
        self.lines, self.grid, self.slopes, self.rng = lines, lines.grid, slopes, rng
        running = np.cumsum(mass[::-1], axis=0)[::-1]
        self.weights, self.above = running[0].astype(np.float32), running[1:].astype(np.float32)
        self.ridge = K["ridge"]
        self.seeds: list[Tests] = []
        self.best: dict[int, Card] = {}
        share = (self.above.sum(axis=1) + 0.5) / (self.weights.sum() + 1)
        if len(share) > 1:
            # A row speaks at every step, but its steps are not independent evidence.
            overlap = np.minimum.outer(share, share) - np.outer(share, share)
            self.weights, self.above = (
                each * float(overlap.trace() / overlap.sum()) for each in (self.weights, self.above)
            )
        self.empty = self._fit((), np.log(share / (1 - share)).astype(float))

    def _fit(self, lines: tuple[Line, ...], theta: np.ndarray) -> Card:
        fit = fit_logistic(self.lines.values(lines), self.above, self.weights, theta, self.ridge)
        return Card(lines, fit, sum(line.terms for line in lines), sum(map(self.lines.cost, lines)))

    def _objective(self, card: Card) -> float:
        return card.fit.loss + self.ridge * card.bulk + card.cost * K["search_cost"]

    def run(self, budget: int, pressure: float) -> list[Card]:
        """The best score found of each size, smallest first.

        It stops at the budget, or when more terms have long ceased to gain `pressure` nats for each e-fold of size.
        """
        card = self.best[0] = self.empty
        for _ in range(10 + 2 * budget):
            before = card
            proposals = self._propose(card)
            for _ in range(K["moves"] + len(card.lines) // 8):
                moved = self._move(card, proposals, budget + 2 + budget // K["over"])
                if moved is None:
                    break
                card = moved
            if len(card.lines) > 1:
                # Sharp problems need large weights, and noisy ones small: let the weights so far say which it is.
                self.ridge = float(np.clip(K["eb"] / np.mean(card.weights**2), K["min_ridge"], self.ridge))
            worth = {size: self._objective(each) + pressure * math.log(size + 2) for size, each in self.best.items()}
            sweet = min(worth, key=worth.__getitem__)
            if card is before or card.terms > sweet * K["pat_mul"] + K["pat"]:
                break
        while card.terms > min(sweet * 0.6, budget - 2) and card.lines:
            card = self._shrink(card)
            self._record(card)
        return [self.best[size] for size in sorted(self.best) if size <= budget]

    def _record(self, card: Card) -> bool:
        """Keep a score if it is the best of its size, and say whether it also beats every smaller one."""
        objective = self._objective(card) + 0.01
        if card.terms in self.best and self._objective(self.best[card.terms]) <= objective:
            return False
        leads = all(self._objective(each) > objective for size, each in self.best.items() if size < card.terms)
        if self._is_monotone(card):
            self.best[card.terms] = card
        return leads

    def _shrink(self, card: Card) -> Card:
        steps = len(self.above)
        loss = card.weights**2 / (2 * card.fit.covariance.diagonal()[steps:])
        costs = np.array([self.lines.cost(line) for line in card.lines]) * K["search_cost"]
        return self._apply(card, None, int(np.argmin((loss - costs) / [line.terms for line in card.lines])))

    def _apply(self, card: Card, add: Line | None, drop: int | None, shift: np.ndarray | None = None) -> Card:
        """The score with a line more, a line fewer, or both. `shift` is a guess at how the added line moves `theta`."""
        lines, theta = card.lines, card.fit.theta
        if add is not None and shift is not None:
            lines, theta = (*lines, add), np.append(theta, 0) + shift
        if drop is not None:
            at = drop + len(self.above)
            if add is None:
                theta = theta - card.fit.covariance[at] * (theta[at] / card.fit.covariance[at, at])
            lines, theta = lines[:drop] + lines[drop + 1 :], np.delete(theta, at)
        return self._fit(lines, theta)

    def _signs(self, line: Line) -> set[int]:
        """The signs that the monotone columns in a line demand of its weight."""
        if line.number is not None:
            return {self.slopes.get(line.number, 0)} - {0}
        return {self.slopes.get(test.column, 0) * test.slope for test in line.tests} - {0}

    def _is_monotone(self, card: Card) -> bool:
        return not self.slopes or all(
            sign * weight >= 0 for line, weight in zip(card.lines, card.weights) for sign in self._signs(line)
        )

    def _move(self, card: Card, proposals: Proposals, limit: int) -> Card | None:
        """The score after the best move: one that beats all scores of its size or less, or else a step forward."""
        fit, steps = card.fit, len(self.above)
        curvature = fit.curvature.sum(axis=0)
        x = proposals.values
        overlap = np.vstack([fit.curvature, self.lines.values(card.lines) * curvature]) @ x.T
        explained = fit.covariance @ overlap
        own = proposals.squares @ curvature
        spread = np.maximum(own - (overlap * explained).sum(axis=0), 1e-4 * own) + self.ridge
        slope = x @ fit.residual
        weight = slope / spread
        gain = slope * weight / 2 - proposals.costs * K["search_cost"]
        gain[proposals.spent | [line in card.lines for line in proposals.lines]] = -np.inf

        # Rows are what is added, the last being nothing. Columns are what is dropped, the last being nothing.
        after = np.vstack([card.weights - (explained[steps:] * weight).T, card.weights])
        variance = fit.covariance.diagonal()[steps:] + np.vstack(
            [(explained[steps:] ** 2 / spread).T, card.weights * 0]
        )
        costs = np.array([self.lines.cost(line) for line in card.lines]) * K["search_cost"]
        gains = np.append(gain, 0)[:, None] - np.column_stack([after**2 / (2 * variance) - costs, np.zeros(len(after))])
        growth = np.append(proposals.terms, 0)[:, None] - np.array([*(line.terms for line in card.lines), 0])
        gains[-1, -1] = -np.inf
        gains[card.terms + growth > limit] = -np.inf
        if self.slopes:
            wrong = [any(sign * w < 0 for sign in self._signs(line)) for line, w in zip(proposals.lines, weight)]
            gains[:-1][wrong] = -np.inf

        now = self._objective(card)
        records = np.full(card.terms + 1, np.inf)
        for size, each in self.best.items():
            if size <= card.terms:
                records[size] = self._objective(each)
        records[card.terms] = min(now, records[card.terms])
        records = np.minimum.accumulate(records)
        leads = np.where(growth <= 0, records[np.minimum(card.terms + growth, card.terms)] - now + gains, -np.inf)
        rates = np.where(growth > 0, gains / np.maximum(growth, 1) ** K["power"], -np.inf)

        def attempts(merit: np.ndarray, floor: float, count: int) -> Iterator[tuple[Card, int]]:
            for _ in range(count):
                add, drop = np.unravel_index(merit.argmax(), merit.shape)
                if not merit[add, drop] > floor:
                    return
                merit[add] = -np.inf
                dropped = int(drop) if drop < len(card.lines) else None
                if add == len(proposals.lines):
                    moved = self._apply(card, None, dropped)
                else:
                    shift = np.append(-explained[:, add], 1) * np.clip(weight[add], -3, 3)
                    if dropped is not None:
                        shift = self._swap(card, explained[:, add], spread[add], weight[add], dropped)
                    moved = self._apply(card, proposals.lines[add], dropped, shift)
                if self._is_monotone(moved):
                    yield moved, int(add)

        for moved, add in attempts(leads, 0.05 + K["tol"] * fit.loss, K["tries"]):
            if self._record(moved) and self._objective(moved) < records[moved.terms]:
                return moved
            proposals.spent[add : add + 1] = True
        forward = [moved for moved, _ in attempts(rates, -np.inf, K["forward"])]
        for moved in forward:
            self._record(moved)
        return max(
            forward, key=lambda c: (now - self._objective(c)) / (c.terms - card.terms) ** K["power"], default=None
        )

    def _swap(self, card: Card, explained: np.ndarray, spread: float, weight: float, drop: int) -> np.ndarray:
        """How `theta` moves, to second order, when a line is added and another is held at zero."""
        at = drop + len(self.above)
        direction = np.append(-explained, 1)
        column = np.append(card.fit.covariance[at], 0) + direction * direction[at] / spread
        shift = direction * weight
        return shift - column * (card.fit.theta[at] + shift[at]) / column[at]

    def _propose(self, card: Card) -> Proposals:
        grid = self.grid
        residual, curvature = card.fit.residual, card.fit.curvature.sum(axis=0)
        rows, boost = self._sample(residual, curvature)
        residual, curvature = residual[rows] * boost, curvature[rows] * boost

        # A query asks for the best test to join to a stem: afresh, in place of a line's test, or to split a line.
        stems: list[Tests] = [(), *self.seeds]
        fresh = len(stems)
        changed = [(i, j) for i, line in enumerate(card.lines) for j in range(len(line.tests))]
        changed = [changed[i] for i in self.rng.permutation(len(changed))[: K["changed"]]]
        stems += [card.lines[i].tests[:j] + card.lines[i].tests[j + 1 :] for i, j in changed]
        splits = len(stems)
        stems += [line.tests for line in card.lines if 0 < len(line.tests) < TESTS_PER_LINE]
        inside = np.array([grid.holds(stem)[rows] for stem in stems]).T
        values = np.empty((len(residual), 2, len(stems)), np.float32)
        np.multiply(inside, residual[:, None], out=values[:, 0])
        np.multiply(inside, curvature[:, None], out=values[:, 1])
        for query, (index, _) in enumerate(changed, fresh):
            line = grid.holds(card.lines[index].tests)[rows]
            share = curvature @ line / (curvature.sum() + 1e-9)
            values[:, 0, query] += values[:, 1, query] * (line - share) * np.float32(card.weights[index])
        scan = grid.scan(rows if isinstance(rows, np.ndarray) else None, values)

        pull, firmness = scan.under[:, 0], np.maximum(scan.under[:, 1], 0)
        whole = np.full(len(stems), curvature.sum() + 1e-9, np.float32)
        whole[splits:] = scan.totals[1, splits:] + 1e-9
        pull[:, splits:] -= firmness[:, splits:] * (scan.totals[0, splits:] / whole[splits:])
        gains = pull**2 / (2 * (np.maximum(firmness * (1 - firmness / whole), 0) + self.ridge))
        gains -= K["luck"] * K["search_cost"] * grid.costs[:, None]
        if self.slopes:
            demanded = np.array([self.slopes.get(column, 0) for column in grid.column_of]) * grid.slopes
            gains[:, :splits][demanded[:, None] * pull[:, :splits] < 0] = -np.inf

        ranked = np.argsort(-gains[:, 0], kind="stable")
        leaders = ranked[np.sort(np.unique(grid.column_of[ranked], return_index=True)[1])]
        singles = [grid.test(scan, number, 0) for number in leaders[: K["singles"]]]
        found: list[Tests] = [(test,) for test in singles] + stems[fresh:splits]
        extended: dict[Tests, float] = {}
        for _ in range(2):
            picks = gains.argmax(axis=0)
            for query, number in enumerate(picks.tolist()[1:], 1):
                test = grid.test(scan, number, query)
                joined = conjoin((*stems[query], test))
                if query < fresh:
                    extended[joined] = gains[number, query]
                else:
                    found.append(joined)
                if query >= splits:
                    found.append(conjoin((*stems[query], grid.opposite(test))))
            # The runner-up of a fresh query must be on another column, or it would say the same again.
            gains[picks, np.arange(len(picks))] = -np.inf
            gains[:, :fresh][grid.column_of[:, None] == grid.column_of[picks[:fresh]]] = -np.inf
        promising = sorted(extended, key=extended.__getitem__, reverse=True)
        found += promising[: K["extended"]]

        known = [test for line in card.lines for test in line.tests]
        known = [known[i] for i in self.rng.permutation(len(known))[: K["known"]]]
        lucky = [grid.test(scan, number, 0) for number in self.rng.integers(len(grid), size=K["lucky"])]
        tests = [*singles[: K["seeds"]], *known, *lucky]
        self.seeds = [(each,) for test in tests for each in (test, grid.opposite(test))]
        self.seeds += [each for each in promising if len(each) == 2][: K["pairs"]]
        self.seeds += [stem for stem in stems[fresh:splits] if len(stem) == 2][: K["known"]]
        self.seeds = list(dict.fromkeys(self.seeds))

        lines = [Line(tests) for tests in dict.fromkeys(found) if tests] + self._numbers(card)
        return Proposals(self.lines, [line for line in lines if len(self._signs(line)) < 2])

    def _numbers(self, card: Card) -> list[Line]:
        """The numbers most worth adding as they are, and those that the score already tests."""
        numbers = [Line(number=index) for index in self.lines.units]
        if len(numbers) > K["numbers"]:
            pull = np.abs(self.lines.values(numbers) @ card.fit.residual)
            numbers = [numbers[i] for i in np.argsort(-pull, kind="stable")[: K["numbers"]]]
        return numbers

    def _sample(self, residual: np.ndarray, curvature: np.ndarray) -> tuple[np.ndarray | slice, np.ndarray | float]:
        """Rows for a scan, drawn by how much they still have to say (Ke et al., 2017), and what each stands for."""
        need = np.abs(residual) + curvature
        chance = np.minimum(1, need * max(K["scan_rows"] / (need.sum() + 1e-9), 0))
        if len(need) <= K["scan_rows"] // 2:
            return slice(None), 1.0
        chance = np.minimum(chance, need * 20)
        rows = np.flatnonzero(self.rng.random(len(need), np.float32) < chance)
        return (rows, 1 / chance[rows]) if len(rows) else (slice(None), 1.0)


class Proposals:
    """Lines that might be added, with what every move needs to know of them."""

    def __init__(self, source: Lines, lines: list[Line]) -> None:
        self.lines = lines
        self.values = source.values(lines)
        self.squares = self.values**2
        self.costs = np.array([source.cost(line) for line in lines])
        self.terms = np.array([line.terms for line in lines], int)
        self.spent = np.zeros(len(lines), bool)
