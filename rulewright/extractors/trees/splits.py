"""Tests of one column, chosen by information gain (Quinlan, 1986) or by gain ratio (Quinlan, 1993 and 1996)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rulewright.extractors.training.dataset import Dataset
from rulewright.extractors.training.information import entropy
from rulewright.extractors.training.thresholds import between
from rulewright.extractors.trees.conditions import cut, holds, is_ordered, named_cells
from rulewright.extractors.trees.grow import Sample
from rulewright.grammar import build
from rulewright.grammar import model as m
from rulewright.records.column import Column

# The share of a split's gain that a rounder threshold may give up.
ROUNDING_LOSS = 0.01
CODING_ROUNDING_LOSS = 0.05  # It is more for the cuts of a thermometer code, where other cuts make up for it.
HALVING_SLACK = 0.05  # A cut that halves the rows may miss the half by this share, to be round.
# Setiono and others treat a number with few values as discrete.
MAX_DISCRETE_VALUES = 4
MAX_VALUE_TESTS = 40


def bits(counts: np.ndarray) -> np.ndarray:
    """The bits needed to tell the class of every row counted, along the last axis."""
    counts = np.maximum(counts, 0.0)
    return counts.sum(axis=-1) * entropy(counts)


def best_split(
    sample: Sample, *, ratio: bool = False, each_value: bool = False, min_rows: float = 0.0
) -> tuple[m.Condition, ...]:
    """The tests of the best split on one column, or none. Gaps always take the last branch.

    Categories split into two sets, or with `each_value` into a branch for each. With `ratio` the choice is C4.5's,
    and rows with a gap have no say in it. Two branches must each hold `min_rows`.
    """
    columns = sample.table.data.columns
    if not columns:
        return ()
    cuts = _Cuts(sample, ratio, each_value, min_rows)
    merits = cuts.gain_ratios() if ratio else cuts.column_gains
    winner = int(np.round(merits, 9).argmax())  # Rounding gives a tie to the earlier column on every machine.
    if merits[winner] == -np.inf:
        return ()

    column, own = columns[winner], (cuts.owners == winner) & ~cuts.is_aside
    values, sizes = cuts.values[own], cuts.sizes[own]
    if each_value and not is_ordered(column):
        return _each_value(column, values, sizes)
    gap_side = int(cuts.gains[:, own].max(axis=1).argmax())
    gains = cuts.gains[gap_side, own]
    place = int(gains.argmax())
    if not is_ordered(column):
        return (_one_side(column, values, sizes, place + 1),)
    if place == len(values) - 1:
        return (m.Missing(m.Name(column.name)),)
    threshold = round_threshold(values, gains, float(bits(sample.counts)))
    # A gap fails the test, so the test is for the side that gaps do not take. If they had no say, that is the smaller.
    gaps_had_a_say = cuts.gaps[winner].any() and not ratio
    gaps_go_low = bool(gap_side) if gaps_had_a_say else sizes[: place + 1].sum() > sizes.sum() / 2
    return (cut(column, ">=" if gaps_go_low else "<", threshold),)


class _Cuts:
    """The gain of cutting each column after each of its values, for all the columns at once.

    Attributes:
        values: The distinct cells at the node, column after column. `owners` are their columns, and `sizes` their rows.
        is_aside: Which of them are gaps that are set aside, and not taken for one more value.
        gaps: The weight of those, by column and class.
        gains: By value: with the gaps on the high side, and if they have a say, again with them on the low side.
        column_gains: The best for each column.
    """

    def __init__(self, sample: Sample, ratio: bool, each_value: bool, min_rows: float) -> None:
        present, counts = sample.histogram()
        owners, values = sample.table.owners[present], sample.table.values[present]
        ordered = np.array([is_ordered(column) for column in sample.table.data.columns])
        if not each_value and not ordered.all():
            # In order of their mix of classes, the best two sets of categories are a head and a tail (Breiman, 1984).
            mix = counts @ 0.5 ** np.argsort(np.argsort(-sample.counts)) / counts.sum(axis=1)
            order = np.lexsort((np.where(ordered[owners], 0.0, mix), owners))
            counts, values = counts[order], values[order]
        self.owners, self.values, self.ordered, self.total = owners, values, ordered, sample.counts.sum()
        self.starts = starts = np.searchsorted(owners, np.arange(len(ordered)))
        self.is_aside = np.isnan(values) & (ordered[owners] | ratio)
        self.gaps = np.add.reduceat(counts * self.is_aside[:, None], starts)
        counts = counts * ~self.is_aside[:, None]
        self.sizes = counts.sum(axis=1)
        running, known = np.cumsum(counts, axis=0), sample.counts - self.gaps
        self.low = running - (running - counts)[starts][owners]
        self.high = known[owners] - self.low

        sides = [(self.low, self.high)]
        if self.gaps.any() and not ratio:
            sides = [(self.low, self.high + self.gaps[owners]), (self.low + self.gaps[owners], self.high)]
        least = max(min_rows - 1e-9, 1e-9 * self.total)
        before = bits(known)[owners] if ratio else bits(sample.counts)
        self.gains = np.array([_gains(before, low, high, least) for low, high in sides])
        self.gains[:, self.is_aside] = -np.inf
        self.column_gains = np.maximum.reduceat(self.gains.max(axis=0), starts)
        if each_value:
            has_two_branches = np.add.reduceat((self.sizes >= least).astype(int), starts) >= 2
            many_ways = np.where(has_two_branches, bits(known) - np.add.reduceat(bits(counts), starts), -np.inf)
            self.column_gains = np.where(ordered, self.column_gains, many_ways)

    def gain_ratios(self) -> np.ndarray:
        """C4.5's criterion for each column: its gain over its split information, if its gain is at least the mean."""
        owners, starts, total = self.owners, self.starts, self.total
        # Picking one of many thresholds has a cost in bits.
        choices = np.bincount(owners[~self.is_aside], minlength=len(starts)) - 1
        net = self.column_gains - np.where(self.ordered, np.log2(np.maximum(choices, 1)), 0.0)
        is_best = self.gains[0] == self.column_gains[owners]
        best = np.minimum.reduceat(np.where(is_best, np.arange(len(owners)), len(owners) - 1), starts)
        two_ways = _surprise(self.low[best].sum(axis=1), total) + _surprise(self.high[best].sum(axis=1), total)
        split_information = np.where(self.ordered, two_ways, np.add.reduceat(_surprise(self.sizes, total), starts))
        split_information += _surprise(self.gaps.sum(axis=1), total)
        useful = net[net > 1e-9]
        mean = max(useful.mean() - 1e-9, 1e-9) if len(useful) else np.inf
        return np.where(net >= mean, net / np.maximum(split_information, 1e-9), -np.inf)


def _gains(before: np.ndarray, left: np.ndarray, right: np.ndarray, least: float) -> np.ndarray:
    allowed = np.minimum(left.sum(axis=1), right.sum(axis=1)) >= least
    return np.where(allowed, before - bits(left) - bits(right), -np.inf)


def _surprise(sizes: np.ndarray, total: float) -> np.ndarray:
    """The bits needed to tell that the rows of a branch of each size go down it."""
    return -sizes * np.log2(np.maximum(sizes, 1e-12) / total)


def _each_value(column: Column, values: np.ndarray, sizes: np.ndarray) -> tuple[m.Condition, ...]:
    """A test for each value but one, which is left to the last branch: the gaps, or else the commonest."""
    last = np.where(np.isnan(values), np.inf, sizes).argmax()
    return tuple(build.compare(column.name, "=", column.value(cell)) for cell in np.delete(values, last))


def _one_side(column: Column, values: np.ndarray, sizes: np.ndarray, place: int) -> m.Condition:
    """A test for the categories before a place or from it on: those without gaps, in fewer terms, with fewer rows."""
    side = min(
        (slice(place), slice(place, None)),
        key=lambda s: (np.isnan(values[s]).any(), (len(values[s]) - 1) // m.VALUES_PER_TERM, sizes[s].sum()),
    )
    return build.one_of(column.name, map(column.value, np.sort(values[side])))


def round_threshold(values: np.ndarray, gains: np.ndarray, before: float, loss: float = ROUNDING_LOSS) -> float:
    """The roundest threshold about as good as the best. `gains[i]` is for a cut between `values[i]` and the next."""
    gains = gains[: len(values) - 1]
    place = int(gains.argmax())
    allowed = loss * max(min(gains[place], before - gains[place]), 0)
    worse = np.flatnonzero(gains < gains[place] - allowed)
    low, high = worse[worse < place].max(initial=-1) + 1, worse[worse > place].min(initial=len(gains))
    return between(float(values[low]), float(values[high]))


class _Offer(NamedTuple):
    """The best cut among a column's distinct values from `start` up to `stop`."""

    rank: float
    threshold: float
    start: int
    stop: int


def thresholds(column: Column, data: Dataset, count: int) -> list[float]:
    """Up to `count` cuts of an ordered column: where the classes change, and failing that where the rows halve."""
    known = ~np.isnan(column.data)
    values, codes = np.unique(column.data[known], return_inverse=True)
    classes = len(data.classes)
    counts = np.bincount(codes * classes + data.y[known], data.weights[known], len(values) * classes)
    counts = counts.reshape(-1, classes)

    def offer(start: int, stop: int) -> _Offer:
        left = np.cumsum(counts[start:stop], axis=0)
        total, left = left[-1], left[:-1]
        before = float(bits(total))
        gains = before - bits(left) - bits(total - left)
        # A cut must save the bits that it takes to state, much as in Fayyad and Irani (1993).
        if gains.max() > np.log2(len(gains)) + 2 * classes:
            threshold = round_threshold(values[start:stop], gains, before, CODING_ROUNDING_LOSS)
            return _Offer(gains.max(), threshold, start, stop)
        imbalance = np.abs(left.sum(axis=1) / max(total.sum(), 1e-300) - 0.5)
        middle = start + np.flatnonzero(imbalance <= imbalance.min() + HALVING_SLACK)
        # Halving ranks below any gain, and the more rows the higher.
        return _Offer(-1 / (1 + total.sum()), between(values[middle[0]], values[middle[-1] + 1]), start, stop)

    cuts: list[float] = []
    offers = [offer(0, len(values))] if len(values) > 1 else []
    while offers and len(cuts) < count:
        offers.sort()
        best = offers.pop()
        cuts.append(float(best.threshold))
        place = int(np.searchsorted(values, best.threshold))
        offers += [offer(start, stop) for start, stop in ((best.start, place), (place, best.stop)) if stop - start > 1]
    return sorted(cuts)


def column_tests(column: Column, data: Dataset, cuts: int) -> list[m.Condition]:
    """Yes/no tests that describe a column: thermometer coding if it is ordered and one-hot if not, and its gaps."""
    gap = [m.Missing(m.Name(column.name))] if 0 < np.isnan(column.data).sum() < len(data) else []
    if is_ordered(column):
        most = len(column.labels) or cuts
        return [*(cut(column, ">=", threshold) for threshold in thresholds(column, data, most)), *gap]
    cells = named_cells(column)
    values, sizes = np.unique(cells[~np.isnan(cells)], return_counts=True)
    if len(values) <= 2 and sizes.sum() == len(data):
        values, sizes = values[1:], sizes[1:]
    common = np.sort(values[np.argsort(-sizes, kind="stable")[:MAX_VALUE_TESTS]])
    return [*(build.compare(column.name, "=", column.value(cell)) for cell in common), *gap]


def is_continuous(column: Column) -> bool:
    """Whether a column can go in a sum as it is. Categories, dates and numbers with few values cannot."""
    if column.labels or column.attribute.type == "date":
        return False
    return len(np.unique(column.data[~np.isnan(column.data)])) > MAX_DISCRETE_VALUES


def best_of(tests: list[m.Condition], sample: Sample) -> tuple[m.Condition, ...]:
    """The one of these tests with the most gain, or none if none parts the rows."""
    passed = np.array([holds(test, sample.table.columns, sample.rows) for test in tests]).reshape(-1, len(sample.rows))
    left = passed @ ((sample.y[:, None] == np.arange(len(sample.counts))) * sample.weights[:, None])
    gains = _gains(bits(sample.counts), left, sample.counts - left, 1e-9 * sample.counts.sum())
    return (tests[int(gains.argmax())],) if np.isfinite(gains).any() else ()
