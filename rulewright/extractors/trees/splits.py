"""Tests of one column, chosen by information gain (Quinlan, 1986) or by gain ratio (Quinlan, 1993 and 1996)."""

from __future__ import annotations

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
    table = sample.table
    if not table.data.columns:
        return ()
    present, counts = sample.histogram()
    owners, values = table.owners[present], table.values[present]
    ordered = np.array([is_ordered(column) for column in table.data.columns])
    if not each_value and not ordered.all():
        # In order of their mix of classes, the best two sets of categories are a head and a tail (Breiman, 1984).
        mix = counts @ 0.5 ** np.argsort(np.argsort(-sample.counts)) / counts.sum(axis=1)
        order = np.lexsort((np.where(ordered[owners], 0.0, mix), owners))
        counts, values = counts[order], values[order]
    starts = np.searchsorted(owners, np.arange(len(ordered)))
    aside = np.isnan(values) & (ordered[owners] | ratio)
    gaps = np.add.reduceat(counts * aside[:, None], starts)
    counts = counts * ~aside[:, None]
    running = np.cumsum(counts, axis=0)
    left = running - (running - counts)[starts][owners]
    known = sample.counts - gaps
    right = known[owners] - left

    least = max(min_rows - 1e-9, 1e-9 * sample.counts.sum())
    before = bits(known)[owners] if ratio else bits(sample.counts)
    sides = [(left, right)] if ratio or not gaps.any() else [(left, right + gaps[owners]), (left + gaps[owners], right)]
    gains = np.array([_gains(before, *pair, least) for pair in sides])
    gains[:, aside] = -np.inf
    best = np.maximum.reduceat(gains.max(axis=0), starts)
    sizes = counts.sum(axis=1)
    if each_value:
        enough = np.add.reduceat((sizes >= least).astype(int), starts) >= 2
        many_ways = np.where(enough, bits(known) - np.add.reduceat(bits(counts), starts), -np.inf)
        best = np.where(ordered, best, many_ways)
    if ratio:
        # Picking one of many thresholds has a cost in bits, and the ratio is taken among gains of at least the mean.
        choices = np.bincount(owners[~aside], minlength=len(ordered)) - 1
        net = best - np.where(ordered, np.log2(np.maximum(choices, 1)), 0.0)
        total = sample.counts.sum()
        at_best = np.minimum.reduceat(
            np.where(gains[0] == best[owners], np.arange(len(owners)), len(owners) - 1), starts
        )
        two_ways = _surprise(left[at_best].sum(axis=1), total) + _surprise(right[at_best].sum(axis=1), total)
        spread = np.where(ordered, two_ways, np.add.reduceat(_surprise(sizes, total), starts))
        spread += _surprise(gaps.sum(axis=1), total)
        floor = max(net[net > 1e-9].mean() - 1e-9, 1e-9) if (net > 1e-9).any() else np.inf
        best = np.where(net >= floor, net / np.maximum(spread, 1e-9), -np.inf)
    winner = int(np.round(best, 9).argmax())
    if best[winner] == -np.inf:
        return ()

    column, own = table.data.columns[winner], (owners == winner) & ~aside
    if each_value and not ordered[winner]:
        return _each_value(column, values[own], sizes[own])
    side = int(gains[:, own].max(axis=1).argmax())
    gains, values, sizes = gains[side, own], values[own], sizes[own]
    place = int(gains.argmax())
    if not ordered[winner]:
        return (_one_side(column, values, sizes, place + 1),)
    if place == len(values) - 1:
        return (m.Missing(m.Name(column.name)),)
    threshold = round_threshold(values, gains, float(bits(sample.counts)))
    gaps_go_low = bool(side) if gaps[winner].any() and not ratio else sizes[: place + 1].sum() > sizes.sum() / 2
    return (cut(column, ">=" if gaps_go_low else "<", threshold),)


def _gains(before: np.ndarray, left: np.ndarray, right: np.ndarray, least: float) -> np.ndarray:
    allowed = np.minimum(left.sum(axis=1), right.sum(axis=1)) >= least
    return np.where(allowed, before - bits(left) - bits(right), -np.inf)


def _surprise(sizes: np.ndarray, total: float) -> np.ndarray:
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


def thresholds(column: Column, data: Dataset, count: int) -> list[float]:
    """Up to `count` cuts of an ordered column: where the classes change, and failing that where the rows halve."""
    known = ~np.isnan(column.data)
    values, codes = np.unique(column.data[known], return_inverse=True)
    classes = len(data.classes)
    counts = np.bincount(codes * classes + data.y[known], data.weights[known], len(values) * classes)
    counts = counts.reshape(-1, classes)

    def offer(start: int, stop: int) -> tuple[float, float, int, int]:
        left = np.cumsum(counts[start:stop], axis=0)
        total, left = left[-1], left[:-1]
        before = float(bits(total))
        gains = before - bits(left) - bits(total - left)
        if gains.max() > np.log2(len(gains)) + 2 * classes:
            return gains.max(), round_threshold(values[start:stop], gains, before, 5 * ROUNDING_LOSS), start, stop
        balance = -np.abs(left.sum(axis=1) / max(total.sum(), 1e-300) - 0.5)
        middle = start + np.flatnonzero(balance >= balance.max() - 0.05)
        return -1 / (1 + total.sum()), between(values[middle[0]], values[middle[-1] + 1]), start, stop

    cuts: list[float] = []
    offers = [offer(0, len(values))] if len(values) > 1 else []
    while offers and len(cuts) < count:
        offers.sort()
        _, threshold, start, stop = offers.pop()
        cuts.append(float(threshold))
        place = int(np.searchsorted(values, threshold))
        offers += [offer(*part) for part in ((start, place), (place, stop)) if part[1] - part[0] > 1]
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
