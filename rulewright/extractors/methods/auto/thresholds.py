"""Settle each threshold on the raw values: where it belongs, and as round as the rows allow."""

from __future__ import annotations

import math

import numpy as np

from rulewright.extractors.methods.auto.fitting import Fit
from rulewright.extractors.methods.auto.grid import Grid
from rulewright.extractors.methods.auto.lines import Line
from rulewright.extractors.methods.auto.losses import Loss
from rulewright.extractors.methods.auto.terms import Terms, conjoin, round_cut
from rulewright.records.column import Column

# What a rounder threshold may lose: half a nat is within one standard error, and this share of the loss is unseen.
SLACK_NATS, SLACK_SHARE = 0.5, 1e-4
CLEAR = 4  # A threshold leaves its neighbourhood only for a gain of this many slacks, or it would chase noise.


def best_cut(column: Column, saving: np.ndarray, slack: float, current: float | None = None) -> float:
    """The roundest threshold such that the rows at or above it save within `slack` of the most.

    It is infinite where all rows or none should be taken. It stays near `current` unless it gains clearly by leaving.
    """
    values, places = np.unique(column.data, return_inverse=True)
    saved = np.append(np.cumsum(np.bincount(places, saving)[::-1])[::-1], 0)
    best = int(saved.argmax())
    if current is not None and saved[here := int(np.searchsorted(values, current))] > saved[best] - CLEAR * slack:
        best = here
    if best in (0, len(values)):
        return -math.inf if best == 0 else math.inf
    worse = np.flatnonzero(saved < saved[best] - slack)
    first, last = worse[worse < best].max(initial=0), worse[worse > best].min(initial=len(values)) - 1
    return float(round_cut(column, values[first], values[last]))


def refine_tests(grid: Grid, tests: Terms, rows: np.ndarray, saving: np.ndarray, slack: float) -> Terms:
    """The tests with their thresholds moved. `saving` is what each of the rows saves by passing them all."""
    for index, test in enumerate(tests):
        if test.is_threshold and not grid.columns[test.column].labels:
            column = grid.columns[test.column].take(rows)
            undecided = grid.values(tests[:index] + tests[index + 1 :])[rows] & ~np.isnan(column.data)
            cut = best_cut(column.take(undecided), test.slope * saving[undecided], slack, test.values[0])
            if math.isfinite(cut):
                tests = (*tests[:index], test._replace(values=(cut,)), *tests[index + 1 :])
    return conjoin(tests)


def refine_lines(grid: Grid, loss: Loss, lines: tuple[Line, ...], fit: Fit) -> tuple[Line, ...]:
    """The lines with the thresholds moved, one line after another, at the fit's weights."""
    outputs, rows, refined = fit.outputs, np.arange(grid.rows), []
    slack = SLACK_NATS * loss.dispersion(loss.derivatives(outputs)) + SLACK_SHARE * fit.loss
    for line, weight in zip(lines, fit.weights):
        movable = any(term.is_threshold and not grid.columns[term.column].labels for term in line.terms)
        if movable and not line.has_ramp:
            effect = np.float32(weight) * (np.arange(loss.scores) == line.score)[:, None]
            outputs = outputs - effect * grid.values(line.terms)
            saving = loss.by_row(outputs) - loss.by_row(outputs + effect)
            line = Line(refine_tests(grid, line.terms, rows, saving, slack), line.score)
            outputs = outputs + effect * grid.values(line.terms)
        refined.append(line)
    return tuple(refined)
