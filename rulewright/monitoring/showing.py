"""What one set of rules gave on some rows, and how that turned out."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
from scipy.stats import norm

from rulewright.extractors.measuring.evaluate import auc
from rulewright.extractors.measuring.ranking import ks
from rulewright.grammar.values import spelt
from rulewright.monitoring.history import Answers
from rulewright.monitoring.results import Showing
from rulewright.report.statistics import TAILS, calibration

NO_OUTCOME, OTHERS = "(none)", "(others)"
MOST_OUTCOMES = 20


def showing(
    answers: Answers, rows: Sequence[int], amounts: Collection[str], truths: Sequence[Any], positive: str | None
) -> Showing:
    """`amounts` names the outputs that are averaged. A true outcome is text, or for an amount a number."""
    rates, means = {}, {}
    for output, cells in answers.outputs.items():
        given = [item for row in rows for item in _items(cells[row], once=output not in amounts)]
        if output not in amounts:
            rates[output] = _shares([NO_OUTCOME if item is None else spelt(item) for item in given], len(rows))
        elif numbers := [item for item in given if isinstance(item, int | float)]:
            means[output] = fmean(numbers)
    found = Showing(sum(answers.problems[row] for row in rows), rates, means)
    # Of several outputs, the first that is no amount says what was decided.
    given = answers.outputs[
        next((name for name in answers.outputs if name not in amounts), next(iter(answers.outputs)))
    ]
    known = [row for row in rows if truths[row] is not None and given[row] is not None]
    if not known:
        return found
    if isinstance(truths[known[0]], float):
        return _of_amounts(found, answers, given, known, truths)
    return _ranked(_of_classes(found, given, known, truths), answers, given, known, truths, positive)


def _items(outcome: Any, once: bool = True) -> Collection[Any]:
    """What `collect` gave counts by its items."""
    if not isinstance(outcome, list):
        return [outcome]
    return (dict.fromkeys(map(spelt, outcome)) if once else outcome) or [None]


def _shares(values: Sequence[str], rows: int) -> dict[str, float]:
    counts = Counter(values).most_common()
    shares = {value: count / rows for value, count in counts[:MOST_OUTCOMES]}
    if rest := sum(count for _, count in counts[MOST_OUTCOMES:]):
        shares[OTHERS] = rest / rows
    return shares


def _of_amounts(found: Showing, answers: Answers, given: list[Any], known: list[int], truths: Sequence[Any]) -> Showing:
    known = [row for row in known if isinstance(given[row], int | float)]  # An earlier version may have given classes.
    if not known:
        return found
    ranges = [(*answers.ranges[row], truths[row]) for row in known if row in answers.ranges]
    return replace(
        found,
        labelled=len(known),
        stated=fmean(given[row] for row in known),
        actual=fmean(truths[row] for row in known),
        error=fmean(abs(given[row] - truths[row]) for row in known),
        coverage=fmean(low <= truth <= high for low, high, truth in ranges) if ranges else None,
    )


def _of_classes(found: Showing, given: list[Any], known: list[int], truths: Sequence[Any]) -> Showing:
    by_outcome = defaultdict(list)
    for row in known:
        for item in _items(given[row]):
            by_outcome[NO_OUTCOME if item is None else spelt(item)].append(truths[row])
    commonest = sorted(by_outcome, key=lambda outcome: -len(by_outcome[outcome]))[:MOST_OUTCOMES]
    observed = {outcome: _shares(by_outcome[outcome], len(by_outcome[outcome])) for outcome in commonest}
    # A policy's "approve" is neither right nor wrong beside a true "repaid".
    comparable = not by_outcome.keys().isdisjoint(truths)
    accuracy = fmean(spelt(given[row]) == truths[row] for row in known) if comparable else None
    return replace(found, labelled=len(known), observed=observed, accuracy=accuracy)


def _ranked(
    found: Showing, answers: Answers, given: list[Any], known: list[int], truths: Sequence[Any], positive: str | None
) -> Showing:
    """The AUC of more than two classes is the mean of each against the rest."""
    rows = [row for row in known if row in answers.chances]
    true = np.array([truths[row] for row in rows], dtype=object)
    stated_classes = {name for row in rows for name in answers.chances[row]}
    if stated_classes.isdisjoint(true):
        return found

    def chances(name: str) -> np.ndarray:
        return np.array([answers.chances[row].get(name, 0.0) for row in rows])

    if positive in stated_classes:
        assert positive is not None
        about, stated, happened = [positive], chances(positive), true == positive
    else:
        positive, about = None, sorted(stated_classes.intersection(true))
        stated = np.array([answers.chances[row].get(spelt(given[row]), 0.0) for row in rows])
        happened = true == np.array([spelt(given[row]) for row in rows], dtype=object)
    bands = tuple((chance, share.value) for chance, share in calibration(stated, happened))
    found = replace(
        found, positive=positive, stated=float(stated.mean()), actual=float(happened.mean()), calibration=bands
    )
    sizes = {name: int((true == name).sum()) for name in about}
    areas = {name: auc(chances(name), true == name) for name in about if 0 < sizes[name] < len(rows)}
    if not areas:
        return found
    area = fmean(areas.values())
    margin = fmean(_auc_margin(areas[name], sizes[name], len(rows) - sizes[name]) for name in areas)
    distance = ks(stated, happened) if positive else None
    return replace(found, auc=area, auc_margin=margin, gini=2 * area - 1, ks=distance)


def _auc_margin(area: float, positives: int, negatives: int) -> float:
    """From Hanley and McNeil's (1982) standard error, which is 0 at an area of 0 or 1 however few the rows."""
    pairs = positives * negatives
    area = (area * pairs + 0.5) / (pairs + 1)
    q1, q2 = area / (2 - area), 2 * area**2 / (1 + area)
    variance = (area * (1 - area) + (positives - 1) * (q1 - area**2) + (negatives - 1) * (q2 - area**2)) / pairs
    return float(norm.ppf(TAILS[1]) * variance**0.5)
