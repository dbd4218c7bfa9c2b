"""New points for the scores of several classes: a score for each class, or one score for classes in order.

The `chance` lines are kept, as a card's scale is, and the points are those under which they fit the table best.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from rulewright.engine.engine import Engine
from rulewright.errors import DataError
from rulewright.extractors.cards.design import RIDGE, Design, digits_for
from rulewright.extractors.cards.logistic import LOOSENINGS, loosened
from rulewright.extractors.measuring.decided import Decided
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.values import spelt
from rulewright.grammar.walk import outcomes

LEAST_CHANCE = 1e-12
NUDGE = 1e-5  # in log odds, to measure a slope
MOST_STEPS = 200

LogChances = Callable[[np.ndarray], np.ndarray]


def refit_classes(table: Decided, names: list[str]) -> tuple[list[m.Score | m.Decision], list[str]]:
    """The scores, fitted. Like `refit_points` it also gives notes, of which it has none."""
    decision = table.decision
    unknown = [value for value in table.classes if value not in outcomes(decision)]
    if unknown:
        raise DataError(f'"{table.target}" holds "{unknown[0]}", which is no class of the decision "{decision.name}".')
    if not decision.chances:
        raise DataError(
            f'To fit several scores or more than two classes, "{decision.name}" needs lines that tie them together, '
            f'such as: chance "{table.classes[0]}" in proportion to exp({names[0]}).'
        )
    log_chances, y = _log_chances(table, names), table.y[table.usable]
    rows, weights = np.arange(len(y)), table.fitting_weights
    now = np.array([table.score(name)[table.usable] for name in names])
    units = _units(log_chances, now)
    designs = [Design.of(table, name) for name in names]
    centred = [each.values - each.values.mean(axis=1, keepdims=True) for each in designs]
    features = [np.vstack([np.ones(len(y)), own / each.spreads[:, None]]) for each, own in zip(designs, centred)]
    # The coefficients are each score's level and then its parts' factors, in log odds, with one score after another.
    starts = np.cumsum([len(each) for each in features])[:-1]
    ridge = np.concatenate([np.append(0, np.full(len(each) - 1, RIDGE)) for each in features])

    def scores(coefficients: np.ndarray) -> np.ndarray:
        sums = np.array([own @ each for own, each in zip(np.split(coefficients, starts), features)])
        return now.mean(axis=1, keepdims=True) + units[:, None] * sums

    def loss(coefficients: np.ndarray, ridge: np.ndarray) -> tuple[float, np.ndarray]:
        at = scores(coefficients)
        fitted = log_chances(at)[rows, y]
        # The lines may be any arithmetic, so each score's slope is measured and not derived.
        slopes = [(log_chances(at + nudge[:, None])[rows, y] - fitted) / NUDGE for nudge in np.diag(NUDGE * units)]
        gradient = np.concatenate([each @ (weights * slope) for each, slope in zip(features, slopes)])
        penalised = ridge @ coefficients**2 / 2 - weights @ fitted
        return penalised / len(y), (ridge * coefficients - gradient) / len(y)

    # The old points are the better start if they are any good: where a chance is near 0 its slope is no guide.
    old = [np.append(0, [part.factor for part in d.parts] * d.spreads / unit) for d, unit in zip(designs, units)]
    best = min(np.concatenate(old), np.zeros(len(ridge)), key=lambda start: loss(start, 0 * ridge)[0])
    for _ in range(1 + LOOSENINGS):
        best = minimize(loss, best, args=(ridge,), jac=True, method="L-BFGS-B", options={"maxiter": MOST_STEPS}).x
        weaker = loosened(ridge, best)
        if weaker is None:
            break
        ridge = weaker
    written: list[m.Score | m.Decision] = []
    for design, own, unit, score in zip(designs, np.split(best, starts), units, scores(best)):
        points = design.rounded(unit * own[1:] / design.spreads, digits_for(unit))
        base = float((score - points @ design.values).mean())
        written.append(design.written(points, round(base, digits_for(unit))))
    return written, []


def _log_chances(table: Decided, names: list[str]) -> LogChances:
    """The function from scores, by name and row, to the logarithm of each class's chance, by row and class."""
    inputs = [f"{name} given" for name in names]
    decision = m.Decision(table.decision.name, (m.Rule(None, table.classes[0]),), chances=table.decision.chances)
    scores = [m.Score(name, (m.Line(m.Name(given)),)) for name, given in zip(names, inputs)]
    engine = Engine(Rulebook((*(m.Attribute(given, "number") for given in inputs), *scores, decision)))
    columns = [f"{decision.name}_probability_{spelt(value)}" for value in table.classes]

    def log_chances(values: np.ndarray) -> np.ndarray:
        found = engine.decide_frame(pd.DataFrame(dict(zip(inputs, values))), probabilities=True)
        return np.log(np.maximum(found[columns].to_numpy(float, na_value=0), LEAST_CHANCE))

    return log_chances


def _units(log_chances: LogChances, scores: np.ndarray) -> np.ndarray:
    """For each score, about the points that make one unit of log odds."""
    # Far from a boundary a nudge moves no chance, so each score is measured on the row where it moves them most.
    now = log_chances(scores)
    moves = [np.ptp(log_chances(scores + nudge[:, None]) - now, axis=1).max() for nudge in NUDGE * np.eye(len(scores))]
    return np.array([NUDGE / move if move else 1.0 for move in moves])
