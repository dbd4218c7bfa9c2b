"""A cut-off for one of three or more classes that lie along one score, as ratings do.

The class's chance rises, falls or peaks along the score. The grades are split where it crosses the cut-off.
"""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from rulewright.extractors.cards import counts
from rulewright.extractors.cards.card import GRID_POINTS, REFINEMENTS, on_score_alone, thresholds
from rulewright.extractors.cards.points import plain
from rulewright.extractors.finishing.grade_names import stated
from rulewright.extractors.measuring.predicting import chance_columns
from rulewright.extractors.training.thresholds import between
from rulewright.grammar import model as m
from rulewright.grammar.build import compare
from rulewright.grammar.partition import simple_test
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import leaves, names, outcomes
from rulewright.records.names import free_name

REACH = 20  # times the span of the grades: how far beyond them a crossing is sought
CLOSE = 1e-7  # of that span: how far an edge may move, to be shorter


class _Band(NamedTuple):
    start: float  # its least score
    grade: int  # the position of the rule that it lies in
    outcome: m.Value
    chance: float  # of that outcome, in its middle


def ordering_score(rulebook: Rulebook, decision: m.Decision) -> str | None:
    """The score, if it alone gives the chances of three or more classes, and the rules are its grades from the top."""
    read = names(*decision.chances)
    if len(outcomes(decision)) < 3 or len(read) != 1 or read[0] not in rulebook.scores or decision.policy != "first":
        return None
    *upper, last = decision.rules
    tests = [simple_test(rule.when) if rule.when else None for rule in upper]
    are_grades = all(test and test[:2] == (read[0], ">=") for test in tests) and last.when is None
    return read[0] if are_grades and not any(isinstance(rule.then, m.Node) for rule in decision.rules) else None


def moved_along_score(
    decision: m.Decision, score: str, outcome: m.Value, cutoff: float
) -> tuple[m.Decision, list[str]]:
    """The decision that gives `outcome` just where its chance is at least `cutoff`, and the grades that this splits."""
    classes, ends = outcomes(decision), leaves(decision)
    taken = {rule.name for rule in decision.rules if rule.name}
    rules, confidences, split = [], [], []
    for grade, in_grade in groupby(_bands(decision, score, outcome, cutoff), lambda band: band.grade):
        rule, leaf = decision.rules[grade], ends[grade]
        # Neighbours with one outcome are one part, which starts where the lowest of them does.
        parts = [list(run)[-1] for _, run in groupby(in_grade, lambda band: band.outcome)]
        if len(parts) == 1:
            (part,) = parts
            if part.outcome != rule.then:
                chances = leaf.probabilities(classes) if rule.seen else None
                confidence = stated(chances[classes.index(part.outcome)]) if chances else None
                rule = replace(rule, then=part.outcome, confidence=confidence, support=None, reason=None)
            rules.append(rule)
            confidences.append(rule.confidence or part.chance)
            continue
        split.append(rule.name or "a grade")
        for position, part in enumerate(parts):
            when = compare(score, ">=", plain(part.start)) if math.isfinite(part.start) else None
            name = free_name(f"{rule.name}_{position + 1}", taken) if rule.name and position else rule.name
            rules.append(m.Rule(when, part.outcome, name))
            confidences.append(part.chance)
    # Names such as `likely_bad` are made true again. A part with no confidence goes by the curve within it.
    guessed = tuple(replace(rule, confidence=confidence) for rule, confidence in zip(rules, confidences))
    named = counts.renamed(replace(decision, rules=guessed)).rules
    return replace(decision, rules=tuple(replace(rule, name=new.name) for rule, new in zip(rules, named))), split


def _bands(decision: m.Decision, score: str, outcome: m.Value, cutoff: float) -> list[_Band]:
    """The stretches between the grades' edges and the crossings, from the top, each with its new outcome."""
    starts = sorted({*thresholds(decision, score), *_crossings(decision, score, outcome, cutoff)}, reverse=True)
    middles = np.array([starts[0] + 1, *((high + low) / 2 for high, low in pairwise(starts)), starts[-1] - 1])
    chances = _chances(decision, score, middles)
    numbered = m.Decision("", tuple(m.Rule(rule.when, at) for at, rule in enumerate(decision.rules)))
    grades = on_score_alone(numbered, score, middles).iloc[:, 0].tolist()
    bands = []
    for at, (start, grade) in enumerate(zip([*starts, -math.inf], grades)):
        here = {value: float(column[at]) for value, column in chances.items()}
        given = leaves(decision)[grade].outcome
        if here[outcome] >= cutoff:
            given = outcome
        elif given == outcome:
            given = max((value for value in here if value != outcome), key=here.__getitem__)
        bands.append(_Band(start, grade, given, here[given]))
    return bands


def _crossings(decision: m.Decision, score: str, outcome: m.Value, cutoff: float) -> list[float]:
    """The scores at which the outcome's chance crosses the cut-off. A score right at it is on the outcome's side."""

    def is_given(scores: np.ndarray) -> np.ndarray:
        return _chances(decision, score, scores)[outcome] >= cutoff

    cuts = thresholds(decision, score)
    span = cuts[-1] - cuts[0] or 1
    far, near = (np.linspace(cuts[0] - reach * span, cuts[-1] + reach * span, GRID_POINTS) for reach in (REACH, 1))
    grid = np.union1d(far, near)
    given, slack, found = is_given(grid), CLOSE * span, []
    for at in np.flatnonzero(np.diff(given)):
        low, high = grid[at : at + 2].tolist()
        for _ in range(REFINEMENTS):
            if high - low > slack / 100:
                finer = np.linspace(low, high, GRID_POINTS)
                first = int((is_given(finer) != given[at]).argmax())
                low, high = finer[first - 1 : first + 1].tolist()
        found.append(
            between(high + slack / 100, high + slack) if given[at] else between(low - slack, low - slack / 100)
        )
    return found


def _chances(decision: m.Decision, score: str, scores: np.ndarray) -> dict[m.Value, np.ndarray]:
    return chance_columns(replace(decision, name=f"{score}_decided"), on_score_alone(decision, score, scores))
