"""A score for the log-odds of the undesired outcome, by which advice tells a rule's riskier records from its safer.

It is a logistic regression on the miner's items. A rule's segment gets a line of its own where the items, added up,
are clearly wrong about it, so that a change that works in one segment only keeps its gain.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import log

import numpy as np
from scipy.sparse import csc_array
from scipy.special import expit

from rulewright.engine.changes.shrinkage import FALSE_ALARMS, log_odds_name
from rulewright.extractors.actions.items import Items, Kinds
from rulewright.extractors.actions.pairing import Pairs
from rulewright.extractors.actions.results import item_test
from rulewright.grammar import build
from rulewright.grammar import model as m

RIDGE = 1.0  # A standard normal prior on each line's log-odds, which keeps those of pure groups finite.
CANDIDATE_RULES = 250  # Only the segments of the rules with the most uplift may get a line.
MAX_SEGMENTS = 20  # so that the score can still be read
NEWTON_STEPS = 25
CONVERGED = 1e-4
DECIMALS = 2

Segment = tuple[tuple[int, int], ...]  # for each of its items, the position of the attribute and that of the value


def risk_score(items: Sequence[Items], kinds: Kinds, pairs: Pairs, effect: m.Change) -> m.Score:
    """The score for an effect, fitted to the `kinds` of row over these `items`. `pairs` are its ranked rules."""
    segments: list[Segment] = [()]
    segments += [((place, code),) for place, each in enumerate(items) for code in range(len(each.values))]
    candidates = _segments_of(pairs)
    inside = _members(kinds, candidates)
    threshold = 2 * log(max(len(candidates), 1) / FALSE_ALARMS)
    undesired, rows = kinds.counts[:, 0], kinds.counts.sum(axis=1)

    design = _members(kinds, segments)
    weights = _fit(design, undesired, rows, np.zeros(len(segments)))
    for _ in range(min(MAX_SEGMENTS, len(candidates))):
        risk = expit(design @ weights)
        # Each segment's squared z-score: its undesired rows, against those that the score expects.
        surprise = (inside.T @ (undesired - rows * risk)) ** 2 / (inside.T @ (rows * risk * (1 - risk)) + RIDGE)
        worst = int(surprise.argmax())
        if surprise[worst] < threshold:
            break
        segments.append(candidates[worst])
        design = _members(kinds, segments)
        weights = _fit(design, undesired, rows, np.append(weights, 0.0))

    lines = []
    for segment, weight in zip(segments, weights.tolist()):
        tests = [item_test(items[place].attribute, items[place].values[code]) for place, code in segment]
        lines.append(m.Line(m.Const(round(weight, DECIMALS) + 0.0), build.all_of(tests)))
    return m.Score(log_odds_name(effect), tuple(lines))


def _segments_of(pairs: Pairs) -> list[Segment]:
    """The item sets on either side of the first rules, but for single items, which have their lines already."""
    sets = np.unique([pairs.before[:CANDIDATE_RULES], pairs.after[:CANDIDATE_RULES]])
    found = [
        tuple((place, code) for place, code in enumerate(codes) if code >= 0)
        for codes in pairs.codes[:, sets].T.tolist()
    ]
    return [segment for segment in found if len(segment) > 1]


def _members(kinds: Kinds, segments: Sequence[Segment]) -> csc_array:
    """A row for each kind and a column for each segment, which holds 1 where the kind is in the segment."""
    columns = []
    for segment in segments:
        members = np.arange(len(kinds.counts), dtype=np.int32)
        for place, code in segment:
            members = members[kinds.codes[members, place] == code]
        columns.append(members)
    starts = np.cumsum([0, *map(len, columns)])
    positions = np.concatenate([np.empty(0, np.int32), *columns])
    return csc_array((np.ones(len(positions)), positions, starts), shape=(len(kinds.counts), len(segments)))


def _fit(design: csc_array, undesired: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weights of a ridge logistic regression on counts, by Newton's method from the given ones."""

    def loss(tried: np.ndarray) -> float:
        log_odds = design @ tried
        return rows @ np.logaddexp(0, log_odds) - undesired @ log_odds + RIDGE * (tried @ tried) / 2

    for _ in range(NEWTON_STEPS):
        risk = expit(design @ weights)
        gradient = design.T @ (rows * risk - undesired) + RIDGE * weights
        hessian = (design.T @ design.multiply((rows * risk * (1 - risk))[:, None])).toarray()
        step = np.linalg.solve(hessian + RIDGE * np.eye(len(weights)), gradient)
        before = loss(weights)
        while abs(step).max() > CONVERGED and loss(weights - step) > before:
            step /= 2
        weights = weights - step
        if abs(step).max() <= CONVERGED:
            break
    return weights
