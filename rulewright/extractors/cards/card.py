"""A decision of two classes whose chances are a curve of one score, as `scale`, `refit` and cut-offs see it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit

from rulewright.engine.engine import Engine
from rulewright.extractors.cards.points import Scale, factors
from rulewright.extractors.measuring.decided import scores_read
from rulewright.grammar import model as m
from rulewright.grammar.partition import simple_test
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import leaves, names, outcomes, walk

SURE = 1e-9  # A chance this near to 0 or 1 is no guide to a curve's slope.
WIDEST = 100.0  # in log odds each way: where a score is sought on a bent curve
GRID_POINTS, REFINEMENTS = 1000, 5  # The search narrows a grid of scores so often, which uses up a double's digits.
CURVE_POINTS = 200  # at which a curve is read, to find the straight line nearest to it


class Cut(NamedTuple):
    """A test such as `points >= 600`, whose `edge` is a lower bound."""

    name: str
    is_lower_bound: bool
    edge: m.Value


def cut_of(test: m.Node | None) -> Cut | None:
    """The test as a cut, if it compares one name with a constant by order."""
    match test and simple_test(test):
        case (name, "<" | "<=" | ">" | ">=" as op, (edge,)):
            return Cut(name, op in (">", ">="), edge)
    return None


@dataclass(frozen=True)
class Card:
    """More points favour `favoured`. `scale` is the curve if that is `straight` in log odds, or else the nearest."""

    decision: m.Decision
    score: m.Score
    favoured: m.Value
    other: m.Value
    scale: Scale
    straight: bool

    @property
    def grades(self) -> m.Rules:
        return self.decision.rules[self.first_grade :]

    @property
    def policy_rules(self) -> m.Rules:
        """The rules above the grades, such as knock-out rules."""
        return self.decision.rules[: self.first_grade]

    def is_graded(self, fired: np.ndarray) -> np.ndarray:
        """Whether each of these positions among the rules that end in an outcome is a grade's."""
        return fired >= len(leaves(m.Decision("", self.policy_rules)))

    def chance_at(self, scores: np.ndarray) -> np.ndarray:
        """The chance of the favoured class at each of these scores."""
        return _chances(self.decision, self.score.name, self.favoured, scores)

    def score_at(self, chance: float) -> float:
        """The least score at which the favoured class has this chance. It is infinite if all do, or none."""
        if self.straight:
            return float(self.scale.score(logit(chance)))
        low, high = self.scale.score(np.array([-WIDEST, WIDEST]))
        for _ in range(REFINEMENTS):
            scores = np.linspace(low, high, GRID_POINTS)
            first = int(np.searchsorted(np.maximum.accumulate(self.chance_at(scores)), chance))
            if first in (0, len(scores)):
                return math.inf if first else -math.inf
            low, high = scores[first - 1 : first + 1]
        return float(high)

    @property
    def has_whole_points(self) -> bool:
        return all(rest is None and float(factor).is_integer() for factor, rest in factors(*self.score.lines))

    @property
    def first_grade(self) -> int | None:
        """Where the grades start: the closing rules, which test only the score. Those above them are policy."""
        rules = self.decision.rules
        policy = len(rules)
        while policy and _is_grade(rules[policy - 1], self.score.name):
            policy -= 1
        covers_all = policy < len(rules) and rules[-1].when is None
        if self.decision.policy != "first" or not covers_all or self.score.name in names(*rules[:policy]):
            return None
        return policy


def card_of(rulebook: Rulebook, decision: m.Decision) -> Card | None:
    """The decision as a card, if it is one."""
    classes, read = outcomes(decision), scores_read(rulebook, *decision.chances)
    if len(classes) != 2 or len(read) != 1:
        return None
    score = rulebook.scores[read[0]]
    one = decision.chances[0].classes[0]
    two = classes[1 - classes.index(one)]
    match decision.chances[0]:
        case m.Chance(_, m.Call("odds", (m.Name(), *constants)), "plain"):
            odds, points, double = (factor for factor, _ in factors(*map(m.Line, constants)))
            if double > 0:
                return Card(decision, score, one, two, Scale(points, odds, double), True)
            return Card(decision, score, two, one, Scale(points, 1 / odds, -double), True)
    return _nearest_card(decision, score, one, two)


def _nearest_card(decision: m.Decision, score: m.Score, one: m.Value, two: m.Value) -> Card | None:
    """The card for any other curve of the class `one`, by a line through its log odds around the grades."""
    cuts = thresholds(decision, score.name) or [0.0]
    margin = (cuts[-1] - cuts[0]) / 4 or 1
    scores = np.linspace(cuts[0] - margin, cuts[-1] + margin, CURVE_POINTS)
    chances = _chances(decision, score.name, one, scores)
    unsure = (chances > SURE) & (chances < 1 - SURE)
    if unsure.sum() < 2 or np.ptp(chances[unsure]) == 0:
        return None
    scores, log_odds = scores[unsure], logit(chances[unsure])
    slope, intercept = np.polyfit(scores, log_odds, 1).tolist()
    straight = np.allclose(slope * scores + intercept, log_odds, rtol=0, atol=1e-6)
    # A curve through given points may be straight here and bend further out.
    straight = straight and not any(_is_piecewise(node) for node in walk(*decision.chances))
    scale = Scale(-intercept / slope, 1, math.log(2) / abs(slope))
    favoured, other = (one, two) if slope > 0 else (two, one)
    return Card(decision, score, favoured, other, scale, straight)


def thresholds(decision: m.Decision, score: str) -> list[float]:
    """The numbers with which the rules compare a score, in rising order."""
    tests = filter(None, map(simple_test, walk(*decision.rules)))
    found = {value for name, _, values in tests if name == score for value in values}
    return sorted(float(value) for value in found if isinstance(value, int | float))


def with_statements(rulebook: Rulebook, *changed: m.Score | m.Decision) -> Rulebook:
    """A copy in which these scores and decisions stand in place of their namesakes."""
    new = {each.name: each for each in changed}
    statements = (new.get(s.name, s) if isinstance(s, m.Score | m.Decision) else s for s in rulebook.statements)
    return replace(rulebook, statements=tuple(statements))


def _is_piecewise(node: m.Node) -> bool:
    return isinstance(node, m.Call) and node.function not in ("logistic", "exp", "odds")


def _is_grade(rule: m.Rule, score: str) -> bool:
    if isinstance(rule.then, m.Node):
        return False
    cut = cut_of(rule.when)
    return rule.when is None or (cut is not None and cut.name == score)


def on_score_alone(decision: m.Decision, score: str, scores: np.ndarray) -> pd.DataFrame:
    """What a decision that reads only this score gives at each of these values of it."""
    given = f"{score}_given"
    decision = replace(decision, name=f"{score}_decided")
    probe = Rulebook((m.Attribute(given, "number"), m.Score(score, (m.Line(m.Name(given)),)), decision))
    return Engine(probe).decide_frame(pd.DataFrame({given: scores}), probabilities=bool(decision.chances))


def _chances(decision: m.Decision, score: str, value: m.Value, scores: np.ndarray) -> np.ndarray:
    # A record's confidence is its own chance of its outcome.
    always = replace(decision, rules=(m.Rule(None, value),), policy="first")
    return on_score_alone(always, score, scores)[f"{score}_decided_confidence"].to_numpy(float, na_value=np.nan)
