"""The tests that a search may use, and one pass over the rows that sums any values under every one of them.

Numbers are cut into bins at round thresholds, as in histogram boosting. Sets of categories come from ordering
them by their mean response (Fisher, 1958). Every test is one term.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from functools import cache
from itertools import pairwise
from typing import Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np
from scipy import sparse

from rulewright.extractors.training.quantiles import quantile_positions
from rulewright.extractors.training.thresholds import between
from rulewright.grammar import model as m
from rulewright.grammar.build import all_of, compare, one_of
from rulewright.grammar.model import VALUES_PER_TERM
from rulewright.records.column import Column

MAX_CATEGORIES = 250  # rarer ones are never listed in a set
ABOVE_ZERO = math.nextafter(0, 1)  # `>= ABOVE_ZERO` is written `> 0`
SETS = "in", "not in"
KEPT_BYTES = 200_000_000

V = TypeVar("V")

Kind: TypeAlias = Literal[">=", "<", "in", "not in", "missing", "present"]
SLOPES = {">=": 1, "<": -1}
OPPOSITE: dict[Kind, Kind] = {
    ">=": "<",
    "<": ">=",
    "in": "not in",
    "not in": "in",
    "missing": "present",
    "present": "missing",
}


class Test(NamedTuple):
    """A test on one column. `values` is its threshold, or the positions of the categories that it lists."""

    column: int
    kind: Kind
    values: tuple[float, ...] = ()

    def holds(self, cells: np.ndarray) -> np.ndarray:
        if self.kind == ">=":
            return cells >= self.values[0]
        if self.kind == "<":
            return cells < self.values[0]
        found = np.logical_or.reduce([cells == value for value in self.values] or [np.isnan(cells)])
        return found if self.kind in ("in", "missing") else ~found

    def opposite(self) -> Test:
        """The test that takes the other rows, except that a gap fails a threshold from either side."""
        return Test(self.column, OPPOSITE[self.kind], self.values)

    @property
    def slope(self) -> int:
        """1 if a larger number can only make the test hold, -1 if it can only make it fail, and else 0."""
        return SLOPES.get(self.kind, 0)


Tests: TypeAlias = tuple[Test, ...]


def conjoin(tests: Tests) -> Tests:
    """Tests that must all hold, in a fixed order, and without a threshold that a stricter one makes needless."""
    if len({test.column for test in tests}) == len(tests):
        return tuple(sorted(tests))
    strictest = {(t.column, t.kind, () if t.slope else t.values): t for t in sorted(tests, key=_strictness)}
    return tuple(sorted(strictest.values(), key=lambda test: (test.column, -test.slope, test)))


def _strictness(test: Test) -> float:
    return test.slope and test.slope * test.values[0]


def holds(columns: Sequence[Column], tests: Tests) -> np.ndarray:
    """The rows that pass every one of one or more tests."""
    return np.logical_and.reduce([test.holds(columns[test.column].data) for test in tests])


def is_nominal(column: Column) -> bool:
    return bool(column.labels) and not column.attribute.ordered and column.attribute.type != "boolean"


def round_cut(column: Column, low: float, high: float) -> float:
    """The threshold that a person would write, above `low` and at most `high`."""
    if column.attribute.type == "date":
        day = date.fromordinal(int(high))
        starts = day.replace(month=1, day=1), day.replace(day=1), day
        return next(start.toordinal() for start in starts if start.toordinal() > low)
    if low == 0 and column.attribute.type == "number" and column.name and not column.labels:
        return ABOVE_ZERO
    return high if column.labels else between(low, high)


def _cuts(column: Column, most: int) -> np.ndarray:
    values, counts = np.unique(column.data[~np.isnan(column.data)], return_counts=True)
    edges = np.arange(len(values))
    if len(values) > most:
        # A value that many rows share gets a bin of its own, and leaves the other bins to the rest.
        mass = counts
        for _ in range(3):
            mass = np.minimum(counts, max(1, mass.sum() // most))
        common = np.flatnonzero(counts * 8 > counts.sum())
        marks = quantile_positions(mass, np.arange(most + 1), most)
        edges = np.unique(np.r_[marks, common, common - 1, common + 1].clip(0, len(values) - 1))
    marks = values[edges].tolist()
    return np.array([round_cut(column, low, high) for low, high in pairwise(marks)], dtype=float)


class Grid:
    """Binned columns. Its tests are numbered, column by column, and each takes a run of a column's bins."""

    def __init__(self, columns: Sequence[Column], known: Collection[Test] = ()) -> None:
        """The thresholds of the `known` tests are among the cuts."""
        rows = len(columns[0].data)
        self.columns, self.rows = columns, rows
        self._kept: dict[Test, np.ndarray] = {}
        self._tests: list[tuple[int, Kind, float, int, int]] = []
        self._options: list[int] = []
        self.gaps = [bool(np.isnan(column.data).any()) for column in columns]
        most = int(np.clip(math.sqrt(rows) / 2, 12, 64))
        bins = np.empty((rows, len(columns)), np.int32)
        starts, commonest = [0], []
        categories: list[tuple[int, int, float]] = []  # bin, column, category
        for index, column in enumerate(columns):
            start = starts[-1]
            if is_nominal(column):
                listed, cells = self._add_sets(index, start)
                categories += [(start + place, index, code) for place, code in enumerate(listed)]
                size = len(listed)
            else:
                cuts = np.union1d(_cuts(column, most), [test.values[0] for test in known if test.column == index])
                cells, size = np.searchsorted(cuts, column.data, side="right"), len(cuts) + 1
                for place, cut in enumerate(cuts.tolist(), start + 1):
                    self._tests += [(index, ">=", cut, place, start + size), (index, "<", cut, start, place)]
                self._options.append(size - 1)
            # After a column's own bins come one for its gaps and one for its unlisted categories.
            cells[np.isnan(column.data)] = size
            if self.gaps[index]:
                self._tests += [(index, kind, 0, start + size, start + size + 1) for kind in ("missing", "present")]
            bins[:, index] = start + cells
            commonest.append(start + int(np.bincount(cells).argmax()))
            starts.append(start + size + 2)

        # Each column's commonest bin is left out of the matrix, and found from the total.
        self._starts, self._commonest = np.array(starts[:-1]), np.array(commonest)
        stored = bins != self._commonest
        offsets = np.r_[0, np.cumsum(stored.sum(axis=1))]
        self._bins = sparse.csr_array((np.ones(offsets[-1], np.float32), bins[stored], offsets), (rows, starts[-1]))
        self._scanned = np.arange(rows), self._bins
        self._category_bins, self._category_columns, self._categories = np.array(categories, int).reshape(-1, 3).T
        self._category_at = {int(place): index for index, place in enumerate(self._category_bins)}
        self.column_of = np.array([test[0] for test in self._tests], int)
        self._slopes = np.array([SLOPES.get(test[1], 0) for test in self._tests], int)
        self._negated = np.flatnonzero([test[1] in ("not in", "present") for test in self._tests])
        self._low, self._high = np.array([test[3:] for test in self._tests], int).reshape(-1, 2).T
        self._cost = cache(self._choices)
        self.costs = np.array(
            [self._cost(*test[:2], (test[4] - test[3]) * (test[1] in SETS)) for test in self._tests], np.float32
        )

    def _add_sets(self, index: int, start: int) -> tuple[list[int], np.ndarray]:
        column = self.columns[index]
        codes = np.nan_to_num(column.data, nan=len(column.labels)).astype(int)
        counts = np.bincount(codes, minlength=len(column.labels) + 1)[:-1]
        listed = np.sort(np.argsort(-counts, kind="stable")[: min(MAX_CATEGORIES, np.count_nonzero(counts))])
        size = len(listed)
        places = np.full(len(column.labels) + 1, size + 1)
        places[listed] = np.arange(size)
        # Where the listed categories are all there is, a long set is the opposite of a short one.
        whole = counts[listed].sum() == self.rows
        for length in range(1, min(VALUES_PER_TERM, size // 2 if whole else size) + 1):
            for low in (start, start + size - length):
                self._tests += [(index, kind, 0, low, low + length) for kind in ("in", "not in")]
        self._options.append(size)
        return listed.tolist(), places[codes]

    def __len__(self) -> int:
        return len(self._tests)

    def _choices(self, column: int, kind: Kind, listed: int) -> float:
        options = self._options[column]
        if kind in ("in", "not in"):
            options = math.comb(options, listed) // (2 if options == 2 * listed else 1)
        elif kind in ("missing", "present"):
            options = 1
        return math.log(len(self.columns)) + math.log(max(options, 1))

    def cost(self, tests: Tests) -> float:
        """The logarithm of the number of choices that these tests were picked from: their room to fit noise."""
        return sum(self._cost(test.column, test.kind, len(test.values)) for test in tests)

    def holds(self, tests: Tests) -> np.ndarray:
        """The rows that pass every test. The result is shared, so it must not be changed."""
        found = None
        for test in tests:
            passed = self._kept.get(test)
            if passed is None:
                if len(self._kept) * self.rows > KEPT_BYTES:
                    self._kept.clear()
                passed = self._kept[test] = test.holds(self.columns[test.column].data)
            found = passed if found is None else found & passed
        return np.ones(self.rows, bool) if found is None else found

    def leanings(self, slopes: Mapping[int, int]) -> np.ndarray:
        """For each test, the sign that its passing must have on the second class, given the monotone columns."""
        return np.array([slopes.get(column, 0) for column in range(len(self.columns))])[self.column_of] * self._slopes

    def table(self, mass: np.ndarray) -> np.ndarray:
        """The mass of each class in each bin."""
        return np.maximum(self._sums(self._bins, mass.T)[0], 0)

    def _sums(self, bins: sparse.csr_array, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        totals = np.ones(len(values), values.dtype) @ values
        sums = bins.T @ values
        sums[self._commonest] = totals - np.add.reduceat(sums, self._starts)
        return sums, totals

    def scan(self, rows: np.ndarray, values: np.ndarray) -> Scan:
        """The sums of `values[row, channel, query]` under every test.

        A query's categories are ordered by the ratio of its first channel to its second, which is a weight.
        """
        if self._scanned[0] is not rows:
            self._scanned = rows, self._bins[rows]
        bins = self._scanned[1]
        sums, totals = self._sums(bins, values.reshape(len(values), -1))
        sums, totals = sums.reshape(-1, *values.shape[1:]), totals.reshape(values.shape[1:])

        order = self._categories
        if len(order):
            listed = sums[self._category_bins]
            excess = listed[:, 0] - listed[:, 1] * (totals[0] / (totals[1] + 1e-9))
            ratio = np.arctan(excess / (np.abs(listed[:, 1]) + 0.5))
            order = np.argsort(ratio + 4.0 * self._category_columns[:, None], axis=0, kind="stable")
            sums[self._category_bins] = np.take_along_axis(listed, order[:, None, :], axis=0)

        # Taking each column's total off again keeps the running sums small, and so exact enough.
        sums[self._starts - 1] -= totals
        running = np.zeros((len(sums) + 1, *sums.shape[1:]), sums.dtype)
        np.cumsum(sums, axis=0, out=running[1:])
        under = running[self._high] - running[self._low]
        under[self._negated] = totals - under[self._negated]
        return Scan(under, totals, order)

    def test(self, scan: Scan, number: int, query: int) -> Test:
        """The test that has this number for one query of a scan."""
        column, kind, cut, low, high = self._tests[number]
        if kind in ("in", "not in"):
            first = self._category_at[low]
            listed = self._categories[scan.order[first : first + high - low, query]].tolist()
            return self._shortest(Test(column, kind, tuple(sorted(listed))))
        return Test(column, kind, (cut,) if kind in (">=", "<") else ())

    def _shortest(self, test: Test) -> Test:
        """One form for the tests of a column with two values, so that equal tests are seen to be equal."""
        if test.kind == "not in" and len(self.columns[test.column].labels) == 2 and not self.gaps[test.column]:
            return Test(test.column, "in", (1 - test.values[0],))
        return test

    def opposite(self, test: Test) -> Test:
        return self._shortest(test.opposite())


class Scan(NamedTuple):
    under: np.ndarray  # by test, channel and query
    totals: np.ndarray  # by channel and query
    order: np.ndarray


def condition(columns: Sequence[Column], tests: Tests) -> m.Condition | None:
    """Tests in the rule language, in the user's names and values."""
    return all_of(_condition(columns[test.column], test) for test in tests)


def _condition(column: Column, test: Test) -> m.Condition:
    name, attribute = column.name, column.attribute
    match test.kind:
        case "missing":
            return m.Missing(m.Name(name))
        case "present":
            return m.Not(m.Missing(m.Name(name)))
        case ">=" | "<" if attribute.type == "boolean":
            return compare(name, "=", test.kind == ">=")
        case ">=" | "<" if test.values[0] == ABOVE_ZERO:
            return compare(name, ">" if test.kind == ">=" else "<=", 0)
        case ">=" | "<":
            return compare(name, test.kind, plain_number(column.value(test.values[0])))
    listed = [column.value(code) for code in test.values]
    if test.kind == "in":
        return one_of(name, listed)
    if attribute.optional or np.isnan(column.data).any():
        return m.Not(m.In(m.Name(name), tuple(listed)))
    others = [label for label in column.labels if label not in listed]
    if len(others) <= len(listed) and not attribute.open:
        return one_of(name, others)
    return compare(name, "!=", listed[0]) if len(listed) == 1 else m.Not(m.In(m.Name(name), tuple(listed)))


def plain_number(value: V) -> V | int:
    """A whole number without its decimal point."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else value
