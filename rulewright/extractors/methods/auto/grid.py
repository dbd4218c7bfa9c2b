"""The terms that a search may use, and one pass over the rows that sums any values under every one of them.

Numbers are cut into bins at round thresholds, as in histogram boosting. Sets of categories come from ordering
them by their mean response (Fisher, 1958). Ramps run between a few round knots.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rulewright.extractors.methods.auto.terms import SLOPES, Kind, Term, Terms, is_nominal, round_cut
from rulewright.extractors.training.quantiles import quantile_positions
from rulewright.extractors.training.thresholds import between
from rulewright.grammar.model import VALUES_PER_TERM
from rulewright.records.column import Column

MOST_CATEGORIES = 250  # Rarer ones are never listed in a set.
FEWEST_BINS, MOST_BINS = 12, 64  # Thresholds are refined on the raw values afterwards, so bins can be coarse.
COMMON = 1 / 8  # A value that holds this share of the rows has a bin of its own.
KEPT_BYTES = 200_000_000  # for the values of terms that were used before
# The quantiles between which each knot is the roundest number. The outer ones keep a ramp within what was seen.
KNOTS = np.array(
    [(0, 0.004), (0.02, 0.06), (0.1, 0.18), (0.24, 0.34), (0.44, 0.56), (0.66, 0.76), (0.82, 0.9), (0.94, 0.98)]
)
SINGLE_PRECISION = 1e-6  # the share of a number by which single precision may have changed it, with room to spare
LONG_TAIL = 0.1  # A tail is long if it reaches this share of the knots' span beyond them.
RAMP_CHOICES = 4  # A column's ramps are so alike that they amount to about this many independent choices.


class Span(NamedTuple):
    """A test as the run of bins from `low` up to `high`, or for "not in" and "present" the bins outside it."""

    column: int
    kind: Kind
    cut: float
    low: int
    high: int


class Scan(NamedTuple):
    """Sums by test or bin, then by channel, and then by query."""

    under: np.ndarray
    bins: np.ndarray
    totals: np.ndarray
    order: np.ndarray  # of the categories, for each query


class Ramps(NamedTuple):
    """Every rising ramp of a grid, with its height in each bin, and the square of that."""

    terms: list[Term]
    widest: list[Term]  # one for each column that has any, and after it any that takes in a long tail
    columns: np.ndarray
    heights: sparse.csr_array
    squares: sparse.csr_array


class Grid:
    """Binned columns. Its tests are numbered, column by column.

    With `tails`, a ramp may run to the end of a long tail, whose few rows can hold most of an amount.
    """

    def __init__(self, columns: Sequence[Column], fewest_bins: int = FEWEST_BINS, tails: bool = False) -> None:
        self.columns, self.rows, self._tails = columns, len(columns[0].data), tails
        self.gaps = [bool(np.isnan(column.data).any()) for column in columns]
        self.gap_lines = True  # whether each main effect on a column with gaps has a line for them beside it
        self._kept: dict[Term, np.ndarray] = {}
        self._spans: list[Span] = []
        self._choices: list[int] = []  # by column: how many cuts or categories it has
        self._distinct: dict[int, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}  # values, their counts and bins
        self._category_at: dict[int, int] = {}  # for each bin of a category, its place in `_categories`
        self._categories: list[tuple[int, int]] = []  # column and code
        most = max(FEWEST_BINS, fewest_bins, min(int(math.sqrt(self.rows)), MOST_BINS))

        bins = np.empty((self.rows, len(columns)), np.int32)
        starts, commonest = [0], []
        for index, column in enumerate(columns):
            start = starts[-1]
            cells, size = self._add_sets(index, start) if is_nominal(column) else self._add_cuts(index, start, most)
            # After a column's own bins come one for its gaps and one for its unlisted categories.
            if self.gaps[index]:
                cells[np.isnan(column.data)] = size
                self._spans.append(Span(index, "missing", 0, start + size, start + size + 1))
                self._spans.append(Span(index, "present", 0, start + size, start + size + 1))
            bins[:, index] = start + cells
            commonest.append(start + int(np.bincount(cells).argmax()))
            starts.append(start + size + 2)

        self._store_bins(bins, starts, commonest)
        self._index_tests()

    def _store_bins(self, bins: np.ndarray, starts: list[int], commonest: list[int]) -> None:
        """Keep each row's bins as a sparse matrix, whose product with any values gives their sums by bin."""
        # Each column's commonest bin is left out of the matrix, and found from the total.
        self._starts, self._commonest = np.array(starts[:-1]), np.array(commonest)
        stored = bins != self._commonest
        offsets = np.append(0, np.cumsum(stored.sum(axis=1)))
        self._bins = sparse.csr_array(
            (np.ones(offsets[-1], np.float32), bins[stored], offsets), (self.rows, starts[-1])
        )
        self._scanned = np.arange(self.rows), self._bins  # the last scan's rows, and their part of the matrix

    def _index_tests(self) -> None:
        """Lay out what is known of the tests as arrays, so that a scan handles them all at once."""
        self._category_bins = np.array(list(self._category_at), int)
        self._category_columns = np.array([column for column, _ in self._categories], int)
        self.column_of = np.array([span.column for span in self._spans], int)
        self._slopes = np.array([SLOPES.get(span.kind, 0) for span in self._spans], int)
        self._negated = np.flatnonzero([span.kind in ("not in", "present") for span in self._spans])
        self._low = np.array([span.low for span in self._spans], int)
        self._high = np.array([span.high for span in self._spans], int)
        self._cost = cache(self._log_choices)
        listed = (self._high - self._low) * (self._slopes == 0)
        costs = [self._cost(span.column, span.kind, size) for span, size in zip(self._spans, listed.tolist())]
        self.costs = np.array(costs, np.float32)

    def _add_cuts(self, index: int, start: int, most: int) -> tuple[np.ndarray, int]:
        """Add an ordered column's thresholds, and give each row's bin and the number of bins."""
        column = self.columns[index]
        values, counts = np.unique(column.data[~np.isnan(column.data)], return_counts=True)
        cuts = _cuts(column, values, counts, most)
        size = len(cuts) + 1
        for place, cut in enumerate(cuts, start + 1):
            self._spans += [Span(index, ">=", cut, place, start + size), Span(index, "<", cut, start, place)]
        self._choices.append(len(cuts))
        self._distinct[index] = values, counts, start + np.searchsorted(cuts, values, side="right")
        return np.searchsorted(cuts, column.data, side="right"), size

    def _add_sets(self, index: int, start: int) -> tuple[np.ndarray, int]:
        """Add a nominal column's sets, and give each row's bin and the number of bins."""
        column = self.columns[index]
        codes = np.nan_to_num(column.data, nan=len(column.labels)).astype(int)
        counts = np.bincount(codes, minlength=len(column.labels) + 1)[:-1]
        listed = np.sort(np.argsort(-counts, kind="stable")[: min(MOST_CATEGORIES, np.count_nonzero(counts))])
        size = len(listed)
        places = np.full(len(column.labels) + 1, size + 1)
        places[listed] = np.arange(size)
        # Where the listed categories are all there is, a long set is the opposite of a short one.
        is_whole = counts[listed].sum() == self.rows
        kinds: tuple[Kind, ...] = ("in", "not in") if self._may_negate(index) else ("in",)
        for length in range(1, min(VALUES_PER_TERM, size // 2 if is_whole and len(kinds) > 1 else size) + 1):
            for low in (start, start + size - length):
                self._spans += [Span(index, kind, 0, low, low + length) for kind in kinds]
        for place, code in enumerate(listed.tolist(), start):
            self._category_at[place] = len(self._categories)
            self._categories.append((index, code))
        self._choices.append(size)
        return places[codes], size

    def _may_negate(self, column: int) -> bool:
        """Whether "not in" is offered. Where there can be gaps, it would put them in with the other categories."""
        return not (self.gaps[column] or self.columns[column].attribute.optional)

    def __len__(self) -> int:
        return len(self._spans)

    @cached_property
    def ramps(self) -> Ramps:
        """The ramps between each two knots of each number."""
        terms: list[Term] = []
        widest: list[Term] = []
        blocks, places = [np.zeros(0)], [np.zeros(0, int)]
        lengths: list[int] = []
        for index, (values, counts, bins) in self._distinct.items():
            column = self.columns[index]
            if column.labels or column.attribute.type == "date" or len(values) < 3:
                continue
            if not 1e-30 < np.abs(values).max() < 1e30:  # Its slope could not be written.
                continue
            inner = _knots(values, counts)
            knots = _with_tails(inner, values) if self._tails else inner
            ends = np.array(list(combinations(knots, 2))).reshape(-1, 2)
            # With no value strictly between its ends, a ramp is a threshold.
            ends = ends[np.searchsorted(values, ends[:, 0], side="right") < np.searchsorted(values, ends[:, 1])]
            sizes = np.bincount(bins - bins[0], counts)
            means = np.bincount(bins - bins[0], counts * values) / np.maximum(sizes, 1)
            heights = np.clip((means - ends[:, :1]) / (ends[:, 1:] - ends[:, :1]), 0, 1)
            heights = np.column_stack([heights, heights @ sizes / sizes.sum()])  # A gap is taken to be average.
            own = [Term(index, "rising", (low, high)) for low, high in ends.tolist()]
            terms += own
            widest += [each for each in own if each.values in ((inner[0], inner[-1]), (knots[0], knots[-1]))]
            blocks.append(heights.ravel())
            places.append(np.tile(bins[0] + np.arange(heights.shape[1]), len(ends)))
            lengths += [heights.shape[1]] * len(ends)
        matrix = sparse.csr_array(
            (np.concatenate(blocks, dtype=np.float32), np.concatenate(places), np.cumsum([0, *lengths])),
            (len(terms), self._bins.shape[1]),
        )
        matrix.eliminate_zeros()
        widest.sort(key=lambda term: term.values[1] - term.values[0])
        return Ramps(terms, widest, np.array([term.column for term in terms], int), matrix, matrix.power(2))

    def _log_choices(self, column: int, kind: Kind, listed: int) -> float:
        """The logarithm of the number of like terms: the columns, times this column's thresholds, sets or ramps."""
        choices = self._choices[column]
        if kind in ("in", "not in"):
            choices = math.comb(choices, listed) // (2 if choices == 2 * listed else 1)
        elif kind in ("missing", "present"):
            choices = 1
        elif kind in ("rising", "falling"):
            choices = min(choices, RAMP_CHOICES)
        return math.log(len(self.columns)) + math.log(max(choices, 1))

    def cost(self, terms: Terms) -> float:
        """The logarithm of the number of choices that these terms were picked from: their room to fit noise."""
        return sum(self._cost(term.column, term.kind, len(term.values)) for term in terms)

    def values(self, terms: Terms) -> np.ndarray:
        """The product of the terms on each row, which for tests is a boolean. It is shared, so must not be changed."""
        product = None
        for term in terms:
            found = self._kept.get(term)
            if found is None:
                if 4 * len(self._kept) * self.rows > KEPT_BYTES:
                    self._kept.clear()
                found = self._kept[term] = term.of(self.columns[term.column].data)
            product = found if product is None else found * product
        return np.ones(self.rows, bool) if product is None else product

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
        last_rows, bins = self._scanned
        if last_rows is not rows:
            bins = self._bins if len(rows) == self.rows else self._bins[rows]
            self._scanned = rows, bins
        sums, totals = self._sums(bins, values.reshape(len(values), -1))
        sums, totals = sums.reshape(-1, *values.shape[1:]), totals.reshape(values.shape[1:])

        order = self._category_bins
        if len(order):
            listed = sums[self._category_bins]
            excess = listed[:, 0] - listed[:, 1] * (totals[0] / (totals[1] + 1e-9))
            # An arctangent spans less than 4, so one sort orders the categories within every column.
            ratio = np.arctan(excess / (np.abs(listed[:, 1]) + 0.5))
            order = np.argsort(ratio + 4.0 * self._category_columns[:, None], axis=0, kind="stable")
            sums[self._category_bins] = np.take_along_axis(listed, order[:, None, :], axis=0)

        # Taking each column's total off again keeps the running sums small, and so exact enough.
        running = np.concatenate([np.zeros_like(sums[:1]), sums])
        running[self._starts[1:]] -= totals
        np.cumsum(running, axis=0, out=running)
        under = running[self._high] - running[self._low]
        under[self._negated] = totals - under[self._negated]
        return Scan(under, sums, totals, order)

    def test(self, scan: Scan, number: int, query: int) -> Term:
        """The test that has this number for one query of a scan."""
        column, kind, cut, low, high = self._spans[number]
        if kind in ("in", "not in"):
            first = self._category_at[low]
            places = scan.order[first : first + high - low, query].tolist()
            return self._shortest(Term(column, kind, tuple(sorted(self._categories[place][1] for place in places))))
        return Term(column, kind, (cut,) if kind in (">=", "<") else ())

    def _shortest(self, test: Term) -> Term:
        """One form for the tests of a column with two values, so that equal tests are seen to be equal."""
        if test.kind == "not in" and len(self.columns[test.column].labels) == 2:
            return Term(test.column, "in", (1 - test.values[0],))
        return test

    def sides(self, term: Term) -> Terms:
        """The term, and its opposite if the search may use that."""
        opposite = self._shortest(term.opposite())
        return (term,) if opposite.kind == "not in" and not self._may_negate(term.column) else (term, opposite)


def _evened(counts: np.ndarray, parts: int) -> np.ndarray:
    """Counts in which no value fills more than about one of so many parts, which leaves the others to the rest."""
    evened = counts
    for _ in range(3):
        evened = np.minimum(counts, max(1, evened.sum() // parts))
    return evened


def _cuts(column: Column, values: np.ndarray, counts: np.ndarray, most: int) -> list[float]:
    """About `most` round thresholds at even quantiles, from a column's distinct values and their counts."""
    if len(values) > most:
        common = np.flatnonzero(counts > COMMON * counts.sum())
        marks = quantile_positions(_evened(counts, most), np.arange(most + 1), most)
        values = values[np.unique(np.concatenate([marks, common, common - 1, common + 1]).clip(0, len(values) - 1))]
    return [float(round_cut(column, low, high)) for low, high in pairwise(values.tolist())]


def _knots(values: np.ndarray, counts: np.ndarray) -> list[float]:
    """The round numbers at which a column's ramps may start and end, from its distinct values and their counts."""
    if len(values) <= len(KNOTS) + 1:
        return _roundest([[value, value] for value in values.tolist()])
    quantiles = np.vstack([KNOTS, 1 - KNOTS[0, ::-1]])
    windows = values[quantile_positions(_evened(counts, len(KNOTS) // 2), quantiles, 1)].tolist()
    # The ends may move in by a little of the range too, as the least or the greatest value is seldom round.
    little = 0.01 * (windows[-2][1] - windows[1][0])
    windows[0][1], windows[-1][0] = windows[0][1] + little, windows[-1][0] - little
    return _roundest(windows)


def _with_tails(knots: list[float], values: np.ndarray) -> list[float]:
    """The knots, and a round one near the end of each long tail."""
    least, most, reach = float(values[0]), float(values[-1]), LONG_TAIL * (knots[-1] - knots[0])
    little = 0.01 * (most - least)
    below = [between(least, min(least + little, knots[0] - reach))] if least < knots[0] - reach else []
    above = [between(max(most - little, knots[-1] + reach), most)] if most > knots[-1] + reach else []
    return [*below, *knots, *above]


def _roundest(windows: list[list[float]]) -> list[float]:
    """The roundest number in each window, from the lowest up.

    Numbers that were once kept in single precision come as 2.9999999 and 5.0000001, so each window is widened by
    that much. A ramp from 5 to 5.0000001 would otherwise be printed with a slope of millions.
    """
    span = windows[-1][1] - windows[0][0]
    knots = set()
    for low, high in windows:
        margin = min(SINGLE_PRECISION * max(abs(low), abs(high)), 1e-4 * span)
        knots.add(between(math.nextafter(low - margin, -math.inf), high + margin))
    return sorted(knots)
