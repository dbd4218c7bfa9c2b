"""How a decision did on a table: against the true outcomes, and by group."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rulewright.extractors.measuring.evaluate import score
from rulewright.extractors.measuring.predicting import predictions
from rulewright.grammar import model as m
from rulewright.grammar.origin import Bins
from rulewright.grammar.values import spelt
from rulewright.grammar.walk import leaves, rarer_class
from rulewright.json_data import json_data
from rulewright.records.column import Column
from rulewright.report.drift import bin_names
from rulewright.report.statistics import Estimate, Roc, calibration, roc, share

MOST_CURVES = 6
MOST_GROUPS = 20
MOST_NUMBERS = 10  # A column with more distinct numbers or dates is cut into fifths.


@dataclass(frozen=True, eq=False)
class Performance:
    """`confusion` has a row for each true class, a column for each class given, and a last one for no decision."""

    target: str
    classes: tuple[m.Value, ...]
    confusion: np.ndarray
    accuracy: Estimate | None
    baseline: float
    auc: float | None
    curves: dict[m.Value, Roc]
    positive: m.Value | None  # Of two classes, the rarer.
    calibration: list[tuple[float, Estimate]]
    by_rule: list[Estimate | None]

    @property
    def rows(self) -> int:
        return int(self.confusion.sum())

    def by_class(self) -> list[tuple[m.Value, int, Estimate | None, Estimate | None]]:
        """Each class with its rows, recall and precision."""
        counts = zip(self.classes, self.confusion.diagonal(), self.confusion.sum(axis=1), self.confusion.sum(axis=0))
        return [(value, int(true), share(right, true), share(right, given)) for value, right, true, given in counts]


@dataclass(frozen=True)
class Group:
    name: str
    rows: int
    rates: dict[m.Value | None, Estimate | None]  # None stands for no decision.
    accuracy: Estimate | None


def performance(
    decision: m.Decision,
    target: str,
    fired: np.ndarray,
    y: np.ndarray,
    classes: tuple[m.Value, ...],
    own_chances: dict[m.Value, np.ndarray] | None = None,
) -> Performance:
    """The measures of the labelled rows. A row with no decision counts as wrong."""
    given, chances = (each[y >= 0] for each in predictions(decision, fired, classes, own_chances))
    fired, y, size, ends = fired[y >= 0], y[y >= 0], len(classes), leaves(decision)
    scores, sizes = score(given, chances, y), np.bincount(y, minlength=size)
    confusion = np.bincount(y * (size + 1) + given % (size + 1), minlength=size * (size + 1)).reshape(size, -1)
    common = [at for at in np.argsort(-sizes, kind="stable") if 0 < sizes[at] < len(y)]
    rarer = common[1] if size == len(common) == 2 else None
    if rarer is not None and (expected := rarer_class(decision)) is not None:
        rarer = classes.index(expected)
    shown = common[:MOST_CURVES] if rarer is None else [rarer]
    stated = np.array([*(bool(own_chances) or leaf.confidence is not None for leaf in ends), False])[fired]
    about = given if rarer is None else np.full(len(y), rarer)
    right, decided = (np.bincount(fired + 1, rows, len(ends) + 1)[1:] for rows in (given == y, None))
    return Performance(
        target,
        classes,
        confusion,
        share(confusion.trace(), len(y)),
        scores["baseline"],
        scores.auc,
        {classes[at]: roc(chances[:, at], y == at) for at in shown},
        None if rarer is None else classes[rarer],
        calibration(chances[np.arange(len(y)), about][stated], (y == about)[stated]),
        list(map(share, right, decided)),
    )


def groups(column: Column, decision: m.Decision, fired: np.ndarray, right: np.ndarray) -> list[Group]:
    """The rate of each outcome in each group. `right` is 1 or 0 for a labelled row, and NaN for another."""
    names, where = grouped(column)
    ends: list[m.Value | None] = [*(leaf.outcome for leaf in leaves(decision)), None]
    places = {value: at for at, value in enumerate(dict.fromkeys(ends))}
    given = np.array([places[value] for value in ends])[fired]
    totals = np.bincount(given, minlength=len(places))
    found = []
    for at in np.unique(where):
        counts, marks = np.bincount(given[where == at], minlength=len(places)), right[where == at]
        rates = {value: share(counts[place], len(marks)) for value, place in places.items() if totals[place]}
        found.append(Group(names[at], len(marks), rates, share(np.nansum(marks), np.isfinite(marks).sum())))
    return found


def grouped(column: Column) -> tuple[list[str], np.ndarray]:
    """The names of a column's groups, and the position of each row's."""
    gaps = np.isnan(column.data)
    cells, where, sizes = np.unique(column.data[~gaps], return_inverse=True, return_counts=True)
    if column.labels or len(cells) <= MOST_NUMBERS:
        kept = np.sort(np.argsort(-sizes, kind="stable")[:MOST_GROUPS])
        names = bin_names(column, Bins(labels=tuple(spelt(json_data(column.value(cell))) for cell in cells[kept])))
        where = np.where(np.isin(where, kept), np.searchsorted(kept, where), len(kept))
    else:
        edges = np.unique(np.quantile(column.data[~gaps], [0.2, 0.4, 0.6, 0.8], method="lower"))
        names, where = bin_names(column, Bins(edges=tuple(edges.tolist()))), np.searchsorted(edges, column.data[~gaps])
    everywhere = np.full(len(gaps), len(names) - 1)
    everywhere[~gaps] = where
    return names, everywhere
