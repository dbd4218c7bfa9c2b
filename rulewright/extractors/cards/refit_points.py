"""New points for one score of two classes, by logistic regression on its own lines."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.linalg import block_diag

from rulewright.extractors.cards.card import card_of, thresholds
from rulewright.extractors.cards.design import RIDGE, Design, digits_for
from rulewright.extractors.cards.logistic import STEP_RIDGE, fit_logistic, fit_loosening
from rulewright.extractors.cards.points import Scale
from rulewright.extractors.cards.shapes import pooled, turns
from rulewright.extractors.measuring.decided import Decided
from rulewright.extractors.training.thresholds import significant
from rulewright.grammar import model as m
from rulewright.grammar.partition import simple_test
from rulewright.grammar.text.printer import show
from rulewright.grammar.walk import leaves, names

CLEAR = 3  # standard errors, from which a written score is taken to rank the rows


def refit_points(table: Decided, name: str, free: Collection[str]) -> tuple[list[m.Score | m.Decision], list[str]]:
    """The score and its decision, fitted, and notes on what the user would not expect."""
    design, decision, notes = Design.of(table, name), table.decision, []
    if card := card_of(table.rulebook, decision):
        favoured, scale = table.classes.index(card.favoured), card.scale
    else:
        favoured, scale = _scale_of_written(table, name)
    if not (card and card.straight):
        scale = Scale(round(scale.points, digits_for(scale.factor)), 1, significant(scale.double, 3))
        decision = replace(decision, chances=scale.lines(name, table.classes[favoured], table.classes[1 - favoured]))
        notes.append(f"The chances now follow this line: {show(decision.chances[0])}")

    y = (table.y[table.usable] == favoured).astype(float)
    effects, said = _effects(design, y, free)
    digits = digits_for(scale.factor)
    points = design.rounded(scale.factor * effects, digits)
    # The base points are fitted last, to make up for the rounding of the others.
    total = points @ design.values
    ones = np.ones((1, len(y)))
    level = fit_logistic(ones, y, ones[0], np.zeros(1), offset=(total - total.mean()) / scale.factor).coefficients[0]
    return [design.written(points, round(scale.score(level) - total.mean(), digits)), decision], notes + said


def _effects(design: Design, y: np.ndarray, free: Collection[str]) -> tuple[np.ndarray, list[str]]:
    """Each part's factor in log odds. Neighbouring bins are tied together until every table has its shape."""
    sizes = np.count_nonzero(design.values, axis=1)
    ordered = [_ordered_bins(design, position) for position in range(len(design.lines))]
    runs = [np.arange(len(bins)) for bins in ordered]  # for each ordered bin, the run of tied bins that it is in
    centred = design.values - design.values.mean(axis=1, keepdims=True)
    spreads, tied = design.spreads, {}
    while True:
        bases = (_basis(sizes[span], bins, run) for span, bins, run in zip(design.spans, ordered, runs))
        basis = block_diag(*bases) / spreads[:, None]
        features = np.vstack([np.ones(len(y)), basis.T @ centred])
        fit = fit_loosening(features, y, features[0], np.append(0, np.full(basis.shape[1], RIDGE)))
        effects, settled = basis @ fit.coefficients[1:], True
        for position, (line, span, bins) in enumerate(zip(design.lines, design.spans, ordered)):
            had = turns(np.diff([design.parts[span][at].factor for at in bins]))
            is_flat = len({design.parts[span][at].factor for at in bins}) < 2
            now = effects[span][bins].round(9)
            if is_flat or had > 1 or turns(np.diff(now)) <= had or names(line)[0] in free:
                continue
            shaped = pooled(now, sizes[span][bins] + 1.0, had)
            runs[position] = np.append(0, np.cumsum(np.abs(np.diff(shaped)) > 1e-9))
            tied[names(line)[0]], settled = True, False
        if settled:
            break
    notes = [f"Some bins have equal points, to keep the shape of: {', '.join(tied)}."] if tied else []
    empty = dict.fromkeys(
        name for line, span in zip(design.lines, design.spans) for name in names(line) if not sizes[span].all()
    )
    if empty:
        notes.append(
            f"No row falls in a bin or line of {', '.join(empty)}, so its points are not the table's evidence."
        )
    return effects, notes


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
    tests = [rule.when and simple_test(rule.when) for rule in line.points.rules]
    cuts = {at: test[1][0] for at, test in enumerate(tests) if test and test[1] in ("<", "<=", ">", ">=")}
    return [*cuts, len(tests) - 1] if len(set(cuts.values())) == 1 and all(tests[:-1]) else []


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
        fit = fit_logistic(features, (table.y[table.usable] == 1).astype(float), features[0], np.array([0, 0.1]))
        level, slope = fit.coefficients.tolist()
        is_clear = abs(slope) > CLEAR * math.sqrt(np.linalg.inv(fit.hessian)[1, 1])
        if is_clear and favoured in (None, int(slope > 0)) and len(np.unique(given)) > 1:
            return int(slope > 0), Scale(mean - level / slope * spread, 1, math.log(2) * spread / abs(slope))
    return favoured or 0, Scale(cutoff, 1, (cuts[-1] - cuts[0]) / len(cuts) or Scale().double)


def _cutoff(table: Decided, name: str) -> tuple[int, float] | None:
    """The class that the rules give to high scores, and the score at which they turn to the other."""
    found, ends = None, leaves(table.decision)
    for leaf, following in pairwise(ends):
        for test in filter(None, map(simple_test, leaf.conditions)):
            match test:
                case (tested, "<" | "<=" | ">" | ">=" as op, (int() | float() as value,)) if tested == name:
                    own = table.classes.index(leaf.outcome)
                    if following.outcome != leaf.outcome:
                        found = (own if op[0] == ">" else 1 - own), float(value)
    return found
