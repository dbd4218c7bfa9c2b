"""What one set of rules gave on some rows, and how that turned out."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from rulewright.engine.checking.amount_changes import mean_amount
from rulewright.extractors.measuring.evaluate import auc
from rulewright.extractors.measuring.ranking import ks
from rulewright.grammar.values import spelt
from rulewright.monitoring.history import Answers
from rulewright.monitoring.results import Performance
from rulewright.report.statistics import Z, calibration

NO_OUTCOME, OTHERS = "(none)", "(others)"
MOST_RATES = 1_000  # A computed outcome can take any number of values. The rarest are then summed, as OTHERS.
MOST_OBSERVED = 20  # outcomes given, and true outcomes for each of them


def performance(
    answers: Answers, rows: Sequence[int], amounts: Collection[str], truths: Sequence[Any], positive: str | None
) -> Performance:
    """`amounts` names the outputs that are averaged. A true outcome is text, or for an amount a number."""
    rates, means = {}, {}
    for output, cells in answers.outputs.items():
        given = [item for row in rows for item in _items(cells[row], once=output not in amounts)]
        if output not in amounts:
            rates[output] = _shares(
                [NO_OUTCOME if item is None else spelt(item) for item in given], len(rows), MOST_RATES
            )
        elif numbers := [item for item in given if isinstance(item, int | float)]:
            means[output] = mean_amount(numbers)
    measures = Performance(sum(answers.problems[row] for row in rows), rates, means)
    # Of several outputs, the first that is not an amount says what was decided.
    candidates = [name for name in answers.outputs if name not in amounts] or list(answers.outputs)
    given = answers.outputs[candidates[0]]
    known = [row for row in rows if truths[row] is not None and given[row] is not None]
    if not known:
        return measures
    if isinstance(truths[known[0]], float):
        return _of_amounts(measures, answers, given, known, truths)
    return _with_ranking(_of_classes(measures, given, known, truths), answers, given, known, truths, positive)


def _items(outcome: Any, once: bool = True) -> Collection[Any]:
    """An outcome, or the items that `collect` gave. With `once`, an item that was given twice counts once."""
    if not isinstance(outcome, list):
        return [outcome]
    if not outcome:
        return [None]
    return dict.fromkeys(map(spelt, outcome)) if once else outcome


def _shares(values: Sequence[str], rows: int, most: int) -> dict[str, float]:
    counts = Counter(values).most_common()
    shares = {value: count / rows for value, count in counts[:most]}
    if rest := sum(count for _, count in counts[most:]):
        shares[OTHERS] = rest / rows
    return shares


def _of_amounts(
    measures: Performance, answers: Answers, given: list[Any], known: list[int], truths: Sequence[Any]
) -> Performance:
    known = [row for row in known if isinstance(given[row], int | float)]  # An earlier version may have given classes.
    if not known:
        return measures
    ranges = [(*answers.ranges[row], truths[row]) for row in known if row in answers.ranges]
    return replace(
        measures,
        labelled=len(known),
        stated=mean_amount(given[row] for row in known),
        actual=mean_amount(truths[row] for row in known),
        error=mean_amount(abs(float(given[row]) - truths[row]) for row in known),
        coverage=fmean(low <= truth <= high for low, high, truth in ranges) if ranges else None,
    )


def _of_classes(measures: Performance, given: list[Any], known: list[int], truths: Sequence[Any]) -> Performance:
    by_outcome = defaultdict(list)
    for row in known:
        for item in _items(given[row]):
            by_outcome[NO_OUTCOME if item is None else spelt(item)].append(truths[row])
    commonest = sorted(by_outcome, key=lambda outcome: -len(by_outcome[outcome]))[:MOST_OBSERVED]
    observed = {outcome: _shares(by_outcome[outcome], len(by_outcome[outcome]), MOST_OBSERVED) for outcome in commonest}
    # A policy's "approve" is neither right nor wrong beside a true "repaid".
    comparable = not by_outcome.keys().isdisjoint(truths)
    accuracy = fmean(spelt(given[row]) == truths[row] for row in known) if comparable else None
    return replace(measures, labelled=len(known), observed=observed, accuracy=accuracy)


def _with_ranking(
    measures: Performance,
    answers: Answers,
    given: list[Any],
    known: list[int],
    truths: Sequence[Any],
    positive: str | None,
) -> Performance:
    """The AUC of more than two classes is the mean of each against the rest."""
    rows = [row for row in known if row in answers.chances]
    true = np.array([truths[row] for row in rows], dtype=object)
    stated_classes = {name for row in rows for name in answers.chances[row]}
    if stated_classes.isdisjoint(true):
        return measures

    def chances(name: str) -> np.ndarray:
        return np.array([answers.chances[row].get(name, 0.0) for row in rows])

    if positive in stated_classes:
        assert positive is not None
        measured_classes, stated, happened = [positive], chances(positive), true == positive
    else:
        positive, measured_classes = None, sorted(stated_classes.intersection(true))
        stated = np.array([answers.chances[row].get(spelt(given[row]), 0.0) for row in rows])
        happened = true == np.array([spelt(given[row]) for row in rows], dtype=object)
    bands = tuple((chance, share.value) for chance, share in calibration(stated, happened))
    measures = replace(
        measures, positive=positive, stated=float(stated.mean()), actual=float(happened.mean()), calibration=bands
    )
    sizes = {name: int((true == name).sum()) for name in measured_classes}
    areas = {name: auc(chances(name), true == name) for name in measured_classes if 0 < sizes[name] < len(rows)}
    if not areas:
        return measures
    area = fmean(areas.values())
    margin = fmean(_auc_margin(areas[name], sizes[name], len(rows) - sizes[name]) for name in areas)
    distance = ks(stated, happened) if positive else None
    return replace(measures, auc=area, auc_margin=margin, gini=2 * area - 1, ks=distance)


def _auc_margin(area: float, positives: int, negatives: int) -> float:
    """From Hanley and McNeil's (1982) standard error, which is 0 at an area of 0 or 1 however few the rows."""
    pairs = positives * negatives
    area = (area * pairs + 0.5) / (pairs + 1)  # So one tied pair is added.
    q1, q2 = area / (2 - area), 2 * area**2 / (1 + area)
    variance = (area * (1 - area) + (positives - 1) * (q1 - area**2) + (negatives - 1) * (q2 - area**2)) / pairs
    return float(Z * variance**0.5)
