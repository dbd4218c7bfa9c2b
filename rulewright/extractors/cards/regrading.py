"""A decision's rules under another cut-off: its grades split or cut anew, or else each rule's outcome changed."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from rulewright.errors import DataError
from rulewright.extractors.cards import counts
from rulewright.extractors.cards.card import Card, cut_of, on_score_alone, thresholds
from rulewright.extractors.cards.grades import Scored, grade_cuts, grade_rules
from rulewright.extractors.cards.points import plain
from rulewright.extractors.cards.trade_off import CHANCE_DIGITS
from rulewright.extractors.finishing.grade_names import stated
from rulewright.extractors.measuring.decided import Decided
from rulewright.extractors.training.thresholds import between
from rulewright.grammar import model as m
from rulewright.grammar.build import compare
from rulewright.grammar.walk import Leaf, leaves, outcomes, walk
from rulewright.records.names import free_name

CLOSE = 1e-6  # in log odds: how far a cut-off on a score with fractions may move, to be shorter


def moved_by_rule(decision: m.Decision, outcome: m.Value, chance: float) -> m.Decision:
    """The decision in which just the rules with this chance of the outcome give it."""
    classes, ends = outcomes(decision), leaves(decision)
    wanted = classes.index(outcome)
    if decision.policy != "first" or len(classes) < 2 or any(end.confidence is None for end in ends):
        needs = 'two classes, the policy "first" and a confidence on each rule'
        raise DataError(f'A cut-off needs {needs} of "{decision.name}".')

    def moved(end: Leaf) -> m.Rule:
        chances = [round(each, CHANCE_DIGITS) for each in end.probabilities(classes) or ()]
        given = own = classes.index(end.outcome)
        if chances[wanted] >= chance:
            given = wanted
        elif own == wanted:
            given = max((at for at in range(len(classes)) if at != wanted), key=chances.__getitem__)
        return end.rule if given == own else _giving(end.rule, classes[given], chances[given])

    return counts.with_leaves(decision, map(moved, ends))


def _giving(rule: m.Rule, outcome: m.Value, chance: float | None) -> m.Rule:
    # A support or a reason that was stated for the old outcome would be false of the new one.
    return replace(rule, then=outcome, confidence=None if chance is None else stated(chance), support=None, reason=None)


def cutoff_score(card: Card, outcome: m.Value, chance: float) -> float:
    """The least score that is given the favoured class."""
    is_favoured = outcome == card.favoured
    edge = card.score_at(chance if is_favoured else 1 - chance)
    if math.isinf(edge):
        return edge
    # The score at the edge itself gets the outcome, even if rounding has put it a hair to the other side.
    slack = CLOSE * card.scale.factor
    if card.has_whole_points:
        return math.ceil(edge - slack) if is_favoured else math.floor(edge + slack) + 1
    return between(edge - slack, edge - slack / 100) if is_favoured else between(edge + slack / 100, edge + slack)


def moved_on_curve(card: Card, cutoff: float) -> tuple[m.Decision, list[str]]:
    """The decision with its grades as they are, but for one that the cut-off splits, whose name is also given."""
    decision, name = card.decision, card.score.name
    policy, grades = card.policy_rules, card.grades
    scores = _trial_scores(card, cutoff)
    fired = _grade_at(card, scores)
    taken = {node.name for node in walk(*decision.rules) if isinstance(node, m.Rule) and node.name}
    rules, split = list(policy), []
    for position, (rule, leaf) in enumerate(zip(grades, leaves(m.Decision(decision.name, grades)))):
        sides = {card.favoured if score >= cutoff else card.other for score in scores[fired == position]}
        if sides <= {leaf.outcome}:
            rules.append(rule)
            continue
        if len(sides) == 1:  # The whole grade is now on the other side.
            rules.append(_giving(rule, sides.pop(), None if leaf.confidence is None else 1 - leaf.confidence))
            continue
        split.append(rule.name or "a grade")
        # The new test faces the way of the grade's own, so that it takes only scores that the grade took.
        cut = next((cut_of(each.when) for each in grades[position::-1] if each.when), None)
        from_top = cut is None or cut.is_lower_bound
        first, second = (card.favoured, card.other) if from_top else (card.other, card.favoured)
        bare = replace(counts.uncounted(rule), reason=None)
        when = compare(name, ">=" if from_top else "<", plain(cutoff))
        rules.append(replace(bare, when=when, then=first))
        rules.append(replace(bare, then=second, name=rule.name and free_name(f"{rule.name}_2", taken), comments=None))
    return _named_by_curve(card, replace(decision, rules=tuple(rules))), split


def _trial_scores(card: Card, *more: float) -> np.ndarray:
    """A score at each threshold, one between each two, and one beyond each end."""
    cuts = sorted({*thresholds(card.decision, card.score.name), *filter(math.isfinite, more)}) or [0.0]
    scores = np.array([cuts[0] - 1, *cuts, cuts[-1] + 1, *((low + high) / 2 for low, high in pairwise(cuts))])
    return np.unique(np.append(np.floor(scores), np.ceil(scores)) if card.has_whole_points else scores)


def _grade_at(card: Card, scores: np.ndarray) -> np.ndarray:
    """The position among the grades of the one that takes each score."""
    numbered = tuple(m.Rule(rule.when, at) for at, rule in enumerate(card.grades))
    return on_score_alone(m.Decision("", numbered), card.score.name, scores).iloc[:, 0].to_numpy(int)


def _named_by_curve(card: Card, decision: m.Decision) -> m.Decision:
    """Names such as `likely_bad` made true again. A grade with no confidence goes by the curve within it."""
    if card.first_grade or not counts.is_named_by_confidence(card.decision):
        return decision
    card = replace(card, decision=decision)
    scores = _trial_scores(card)
    fired, chances = _grade_at(card, scores), card.chance_at(scores)
    guessed = []
    for position, leaf in enumerate(leaves(decision)):
        own = chances[fired == position] if leaf.outcome == card.favoured else 1 - chances[fired == position]
        guessed.append(replace(leaf.rule, confidence=leaf.confidence or float(own.sum() / max(1, len(own)))))
    named = counts.renamed(counts.with_leaves(decision, guessed)).rules
    return replace(decision, rules=tuple(replace(rule, name=new.name) for rule, new in zip(decision.rules, named)))


def regraded(card: Card | None, table: Decided, cutoff: float | None, count: int | None) -> m.Decision:
    """The decision with grades cut anew on the table, uncounted. The cut-off and their number default to its own."""
    if card is None or card.first_grade is None:
        raise DataError(f'Grades are bands of one score with two classes, and "{table.decision.name}" has none.')
    rows = table.usable & card.is_graded(table.fired)
    if not rows.any():
        raise DataError("No row of the table has both a grade and a true outcome.")
    if cutoff is None:
        cutoff = _present_cutoff(card)
    favoured = table.classes.index(card.favoured)
    score = table.score(card.score.name)[rows]
    scored = Scored(score, table.chances[rows, favoured], table.y[rows] == favoured, table.weights[rows])
    cuts = grade_cuts(scored, cutoff if math.isfinite(cutoff) else None, count or max(2, len(card.grades)))
    cuts = [math.ceil(cut) for cut in cuts] if card.has_whole_points else cuts
    grades = grade_rules(card.score.name, cuts, cutoff, card.favoured, card.other)
    return replace(card.decision, rules=(*card.policy_rules, *grades))


def _present_cutoff(card: Card) -> float:
    """The least score that the grades give the favoured class. It is infinite if they give it to all, or to none."""
    scores = _trial_scores(card)
    passing = scores[[card.grades[at].then == card.favoured for at in _grade_at(card, scores)]]
    if scores[0] in passing:
        return -math.inf
    least = passing.min(initial=math.inf)
    if card.has_whole_points or math.isinf(least):
        return least
    return max(cut for cut in thresholds(card.decision, card.score.name) if cut <= least)
