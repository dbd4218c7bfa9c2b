"""New points for one score of two classes, by logistic regression on its own lines."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.linalg import block_diag

from rulewright.errors import DataError
from rulewright.extractors.cards.card import card_of, cut_of, thresholds
from rulewright.extractors.cards.design import RIDGE, SLOPE_DIGITS, Design, digits_for
from rulewright.extractors.cards.logistic import STEP_RIDGE, base_points, fit_logistic, fit_loosening
from rulewright.extractors.cards.points import Scale
from rulewright.extractors.cards.shapes import pooled, turns
from rulewright.extractors.measuring.decided import Decided
from rulewright.extractors.training.thresholds import significant
from rulewright.grammar import model as m
from rulewright.grammar.partition import simple_test
from rulewright.grammar.text.printer import show
from rulewright.grammar.walk import leaves, names

CLEAR = 3  # standard errors, from which a written score is taken to rank the rows
SLIGHT_RIDGE = 0.1  # keeps the slope finite where a written score parts the classes exactly
EQUAL_DIGITS = 9  # Effects that agree to this many decimals are equal.


def refit_points(table: Decided, name: str, free: Collection[str]) -> tuple[list[m.Score | m.Decision], list[str]]:
    """The score and its decision, fitted, and notes on what the user would not expect."""
    design, decision, notes = Design.of(table, name), table.decision, []
    if not design.parts:
        raise DataError(f'"{name}" gives every record the same points, so there is nothing to fit.')
    card = card_of(table.rulebook, decision)
    if card:
        favoured, scale = table.classes.index(card.favoured), card.scale
    else:
        favoured, scale = _scale_of_written(table, name)
    if not (card and card.straight):
        scale = Scale(round(scale.points, digits_for(scale.factor)), 1, significant(scale.double, SLOPE_DIGITS))
        decision = replace(decision, chances=scale.lines(name, table.classes[favoured], table.classes[1 - favoured]))
        notes.append(f"The chances now follow this line: {show(decision.chances[0])}")

    y = (table.y[table.usable] == favoured).astype(float)
    effects, said = _effects(design, y, table.fitting_weights, free)
    digits = digits_for(scale.factor)
    points = design.rounded(_with_unseen_kept(design, scale.factor * effects), digits)
    total = points @ design.values
    base = round(base_points(total, y, table.fitting_weights, scale), digits)
    return [design.written(points, base), decision], notes + said


def _effects(design: Design, y: np.ndarray, weights: np.ndarray, free: Collection[str]) -> tuple[np.ndarray, list[str]]:
    """Each part's factor in log odds. Neighbouring bins are tied together until every table has its shape."""
    sizes = np.count_nonzero(design.values, axis=1)
    ordered = [_ordered_bins(design, position) for position in range(len(design.lines))]
    runs = [np.arange(len(bins)) for bins in ordered]  # for each ordered bin, the run of tied bins that it is in
    centred = design.values - design.values.mean(axis=1, keepdims=True)
    reshaped: list[str] = []
    is_settled = False
    while not is_settled:
        bases = (_basis(sizes[span], bins, run) for span, bins, run in zip(design.spans, ordered, runs))
        basis = block_diag(*bases) / design.spreads[:, None]
        features = np.vstack([np.ones(len(y)), basis.T @ centred])
        ridge = np.append(0, np.full(basis.shape[1], RIDGE))
        effects = basis @ fit_loosening(features, y, weights, ridge).coefficients[1:]
        is_settled = True
        for position, (line, span, bins) in enumerate(zip(design.lines, design.spans, ordered)):
            if not bins or names(line)[0] in free:
                continue
            written = [design.parts[span][at].factor for at in bins]
            ties = _ties_to_keep_shape(written, effects[span][bins], sizes[span][bins])
            if ties is not None:
                runs[position], is_settled = ties, False
                reshaped.append(names(line)[0])

    notes = []
    if reshaped:
        notes.append(f"Some bins have equal points, to keep the shape of: {', '.join(dict.fromkeys(reshaped))}.")
    empty = names(*(line for line, span in zip(design.lines, design.spans) if not sizes[span].all()))
    if empty:
        notes.append(f"No row falls in a bin or line of {', '.join(empty)}, so no row bears out its points.")
    return effects, notes


def _with_unseen_kept(design: Design, points: np.ndarray) -> np.ndarray:
    """The fitted points, but as they were for a gap, a code or a line that no row meets.

    In a table, that is at their old distance from its mean. An empty bin among ordered ones leans on its neighbours.
    """
    points, written = points.copy(), np.array([part.factor for part in design.parts], float)
    sizes = np.count_nonzero(design.values, axis=1)
    for position, span in enumerate(design.spans):
        unseen = sizes[span] == 0
        unseen[_ordered_bins(design, position)] = False
        shift = np.average(points[span] - written[span], weights=sizes[span]) if design.is_table(position) else 0
        points[span] = np.where(unseen, written[span] + shift, points[span])
    return points


def _ties_to_keep_shape(written: list[float], effects: np.ndarray, sizes: np.ndarray) -> np.ndarray | None:
    """The run of tied bins that each must be in, if the effects turn more often than the written points did.

    Points that were all equal only held places, and those that turned several times had no shape to keep.
    """
    allowed = turns(np.diff(written))
    effects = effects.round(EQUAL_DIGITS)
    if len(set(written)) < 2 or allowed > 1 or turns(np.diff(effects)) <= allowed:
        return None
    shaped = pooled(effects, sizes + 1.0, allowed)  # An empty bin needs some weight too.
    return np.append(0, np.cumsum(np.abs(np.diff(shaped)) > 10.0**-EQUAL_DIGITS))


def _basis(sizes: np.ndarray, ordered: list[int], runs: np.ndarray) -> np.ndarray:
    """A line's parts by its coefficients. Ordered bins have one for each step up, so each leans on its neighbours."""
    steps = np.zeros((len(sizes), int(runs.max(initial=0))))
    if ordered:
        above = (runs[:, None] > np.arange(steps.shape[1])).astype(float)
        # Centred, so that a gap or a code has the attribute's mean points until its own rows say otherwise.
        steps[ordered] = above - sizes[ordered] @ above / max(1, sizes[ordered].sum())
    return np.hstack([steps * math.sqrt(RIDGE / STEP_RIDGE), np.delete(np.eye(len(sizes)), ordered, axis=1)])


def _ordered_bins(design: Design, position: int) -> list[int]:
    """The bins of a table that cut one attribute in order, with its closing `otherwise`, or none."""
    line = design.lines[position]
    if not design.is_table(position) or not isinstance(line.points, m.Block) or len(names(line)) != 1:
        return []
    *tested, _ = line.points.rules
    if not all(rule.when and simple_test(rule.when) for rule in tested):
        return []
    cuts = {at: cut for at, rule in enumerate(tested) if (cut := cut_of(rule.when))}
    face_one_way = len({cut.is_lower_bound for cut in cuts.values()}) == 1
    return [*cuts, len(tested)] if face_one_way else []


def _scale_of_written(table: Decided, name: str) -> tuple[int, Scale]:
    """The class that more points favour, and the scale that a score with no chances has had in effect.

    If its points do not rank the rows, as when they only hold places, its cut-off is taken to be at even odds.
    """
    score, given = table.score(name)[table.usable], table.given[table.usable]
    cuts = thresholds(table.decision, name) or [0.0]
    favoured, cutoff = _cutoff(table, name) or (None, float(np.median(cuts)))
    mean, spread = float(score.mean()), float(score.std())
    if spread:
        features = np.vstack([np.ones(len(score)), (score - mean) / spread])
        fit = fit_logistic(
            features, (table.y[table.usable] == 1).astype(float), table.fitting_weights, np.array([0, SLIGHT_RIDGE])
        )
        level, slope = fit.coefficients.tolist()
        is_clear = abs(slope) > CLEAR * math.sqrt(np.linalg.inv(fit.hessian)[1, 1])
        if is_clear and favoured in (None, int(slope > 0)) and len(np.unique(given)) > 1:
            return int(slope > 0), Scale(mean - level / slope * spread, 1, math.log(2) * spread / abs(slope))
    # The odds are then taken to double in about the width of a grade.
    grade_width = (cuts[-1] - cuts[0]) / len(cuts)
    return favoured or 0, Scale(cutoff, 1, grade_width or Scale().double)


def _cutoff(table: Decided, name: str) -> tuple[int, float] | None:
    """The class that the rules give to high scores, and the score at which they turn to the other."""
    found, ends = None, leaves(table.decision)
    for leaf, following in pairwise(ends):
        for cut in filter(None, map(cut_of, leaf.conditions)):
            if cut.name == name and isinstance(cut.edge, int | float) and following.outcome != leaf.outcome:
                own = table.classes.index(leaf.outcome)
                found = (own if cut.is_lower_bound else 1 - own), float(cut.edge)
    return found
