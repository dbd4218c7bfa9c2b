"""Moving a decision's cut-off: anywhere on a score's curve, or else from one rule's chance to the next."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from rulewright.arguments import check_number
from rulewright.engine.snapshot import Snapshot, Source
from rulewright.errors import DataError
from rulewright.extractors.cards import counts
from rulewright.extractors.cards.card import Card, card_of, on_score_alone, thresholds, with_statements
from rulewright.extractors.cards.grades import Scored, check_grades, grade_cuts, grade_rules
from rulewright.extractors.cards.points import plain
from rulewright.extractors.cards.trade_off import Money, trade_off
from rulewright.extractors.finishing.grade_names import find_class, stated
from rulewright.extractors.measuring.decided import Decided, decide_table
from rulewright.extractors.measuring.evaluate import is_amount
from rulewright.extractors.training.thresholds import between
from rulewright.grammar import model as m
from rulewright.grammar.build import compare
from rulewright.grammar.checking.statements import check
from rulewright.grammar.notes import Note
from rulewright.grammar.origin import Origin
from rulewright.grammar.partition import simple_test
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.stale_counts import resealed, sealed
from rulewright.grammar.text.printer import literal
from rulewright.grammar.walk import Leaf, leaves, outcomes, walk
from rulewright.hints import Table
from rulewright.records.names import free_name
from rulewright.records.options import ReadOptions

CLOSE = 1e-6  # in log odds: how far a cut-off on a score with fractions may move, to be shorter


def move_cutoff(
    rulebook: Source,
    outcome: m.Value,
    chance: float | None = None,
    decision: str | None = None,
    *,
    frame: Table | None = None,
    approval_rate: float | None = None,
    bad_rate: float | None = None,
    gain: Money = None,
    loss: Money = None,
    grades: int | None = None,
    target: str | None = None,
    options: ReadOptions | None = None,
) -> Rulebook:
    """A copy of the rules that gives `outcome` just where its chance is at least a cut-off. No points change.

    Set the cut-off in one way: by `chance`, or on a `frame` by `approval_rate`, `bad_rate`, or `gain` and `loss`. On a
    score's curve it may fall anywhere, and with a labelled frame the grades are then cut and counted anew. Other
    rules change their outcome as a whole, to their likeliest other class.

    Args:
        rulebook: A rulebook, a knowledge base, an engine or a path.
        outcome: The class whose cut-off moves. A record that is not given it counts as approved.
        chance: The cut-off itself.
        decision: The decision, if there are several.
        frame: A frame or a file, on which to choose the cut-off and to count the grades.
        approval_rate: Approve as few rows as give at least this share.
        bad_rate: Approve as many rows as keep the outcome's share among them within this.
        gain: What an approved row earns if it is not bad: a number, or a column. The greatest profit is chosen.
        loss: What it costs if it is.
        grades: The number of grades, if not as many as now.
        target: The frame's column of true outcomes, if not the one learned from.
        options: How to read the frame.
    """
    if sum(each is not None for each in (chance, approval_rate, bad_rate, loss if gain is None else gain)) != 1:
        raise DataError("Set the cut-off in one way: by a chance, an approval rate, a bad rate, or a gain and a loss.")
    if frame is None and (chance is None or grades is not None):
        raise DataError("An approval rate, a bad rate, a profit and a number of grades each need a table.")
    check_grades(grades)
    snapshot = Snapshot.of(rulebook)
    rules, old = snapshot.rulebook, snapshot.rulebook.decision(decision)
    if is_amount(rules, old.name):
        raise DataError(f'"{old.name}" gives an amount, and a cut-off is for classes.')
    wanted, card = outcomes(old)[find_class(outcome, outcomes(old))], card_of(rules, old)
    table = None if frame is None else decide_table(snapshot, frame, target, old.name, options, needs_truth=False)
    notes: list[str] = []
    if chance is None and table is not None:
        chance, said = _chosen(trade_off(table, table.bad_class(wanted), gain, loss), approval_rate, bad_rate)
        notes.append(said)
    chance = check_number("The cut-off", chance, 0, 1)

    is_counted_anew = False
    if grades is None and (card is None or card.first_grade is None):
        new = counts.renamed(_moved_by_rule(old, wanted, chance))
    elif card is not None and grades is None and (table is None or not table.usable.any()):
        new, split = _moved_on_curve(card, _cutoff_score(card, wanted, chance))
        notes += [f"It splits {name}, whose parts have no counts until a refit." for name in split]
    else:
        assert table is not None
        is_counted_anew = True
        cutoff = _cutoff_score(card, wanted, chance) if card else None
        new, said_of_counts = counts.counted(table.under(with_statements(rules, regraded(card, table, cutoff, grades))))
        notes += [f"The grades were cut and counted anew, on {table.usable.sum():,} rows.", *said_of_counts]
    note = " ".join(
        [f"The cut-off was moved: {literal(wanted)} is given where its chance is at least {chance:.4g}.", *notes]
    )

    def revised(origin: Origin) -> Origin:
        # What was measured or said of the old cut-off no longer holds. A warning about the table still does.
        kept = replace(origin, notes=tuple(each for each in origin.notes if each.kind != "cutoff"))
        settings = replace(
            origin.settings, cutoff=(wanted, chance), target=table.target if table else origin.settings.target
        )
        return counts.unmeasured(kept, [Note(note, "cutoff")], settings=settings)

    moved = counts.revised(with_statements(rules, new), old.name, "cutoff", revised)
    check(moved)
    return sealed(moved, old.name) if is_counted_anew else resealed(rules, moved)


def _chosen(every: pd.DataFrame, approval_rate: float | None, bad_rate: float | None) -> tuple[float, str]:
    """The chance of the cut-off that is asked for, and a sentence on what it does."""
    if approval_rate is not None:
        enough = every[every["approval_rate"] >= check_number("The approval rate", approval_rate, 0, 1) - 1e-12]
        if not len(enough):
            raise DataError(f"No cut-off approves more than {every['approval_rate'].max():.1%} of the table.")
        row = enough.iloc[0]
    elif every["bad_rate"].isna().all():
        raise DataError("A bad rate and a profit need a table with true outcomes.")
    elif bad_rate is not None:
        within = every[every["bad_rate"] <= check_number("The bad rate", bad_rate, 0, 1) + 1e-12]
        if not len(within):
            raise DataError(f"No cut-off gives a bad rate under {every['bad_rate'].min():.1%} on the table.")
        row = within.iloc[-1]
    else:
        row = every.iloc[int(every["profit"].argmax())]
        if row["profit"] < 0:
            return 0.0, "Every cut-off makes a loss on the table, so it approves nobody."
    said = f"On the table it approves {row['approval_rate']:.1%}"
    said += f", at a bad rate of {row['bad_rate']:.1%}" if row["bad_rate"] >= 0 else ""
    return float(row["chance"]), said + (f", for a profit of {row['profit']:,.2f}." if "profit" in row else ".")


def _moved_by_rule(decision: m.Decision, outcome: m.Value, chance: float) -> m.Decision:
    classes, ends = outcomes(decision), leaves(decision)
    wanted = classes.index(outcome)
    if decision.policy != "first" or len(classes) < 2 or any(end.confidence is None for end in ends):
        needs = 'two classes, the policy "first" and a confidence on each rule'
        raise DataError(f'A cut-off needs {needs} of "{decision.name}".')

    def moved(end: Leaf) -> m.Rule:
        chances = [round(each, 12) for each in end.probabilities(classes) or ()]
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


def _cutoff_score(card: Card, outcome: m.Value, chance: float) -> float:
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


def _moved_on_curve(card: Card, cutoff: float) -> tuple[m.Decision, list[str]]:
    """The decision with its grades as they are, but for one that the cut-off splits, whose name is also given."""
    decision, name = card.decision, card.score.name
    policy, grades = decision.rules[: card.first_grade], decision.rules[card.first_grade :]
    scores = _probes(card, cutoff)
    fired = _grade_at(card, scores)
    taken = {node.name for node in walk(*decision.rules) if isinstance(node, m.Rule) and node.name}
    rules, split = list(policy), []
    for position, (rule, leaf) in enumerate(zip(grades, leaves(m.Decision(decision.name, grades)))):
        sides = {card.favoured if score >= cutoff else card.other for score in scores[fired == position]}
        if len(sides) < 2:
            flipped = None if leaf.confidence is None else 1 - leaf.confidence
            rules.append(_giving(rule, sides.pop(), flipped) if sides - {leaf.outcome} else rule)
            continue
        split.append(rule.name or "a grade")
        # The new test faces the way of the grade's own, so that it takes only scores that the grade took.
        test = next((simple_test(each.when) for each in grades[position::-1] if each.when), None)
        from_top = test is None or test[1][0] == ">"
        first, second = (card.favoured, card.other) if from_top else (card.other, card.favoured)
        bare = replace(counts.uncounted(rule), reason=None)
        when = compare(name, ">=" if from_top else "<", plain(cutoff))
        rules.append(replace(bare, when=when, then=first))
        rules.append(replace(bare, then=second, name=rule.name and free_name(f"{rule.name}_2", taken), comments=None))
    return _named_by_curve(card, replace(decision, rules=tuple(rules))), split


def _probes(card: Card, *more: float) -> np.ndarray:
    """A score at each threshold, one between each two, and one beyond each end."""
    cuts = sorted({*thresholds(card.decision, card.score.name), *filter(math.isfinite, more)}) or [0.0]
    scores = np.array([cuts[0] - 1, *cuts, cuts[-1] + 1, *((low + high) / 2 for low, high in pairwise(cuts))])
    return np.unique(np.append(np.floor(scores), np.ceil(scores)) if card.has_whole_points else scores)


def _grade_at(card: Card, scores: np.ndarray) -> np.ndarray:
    """The position among the grades of the one that takes each score."""
    numbered = tuple(m.Rule(rule.when, at) for at, rule in enumerate(card.decision.rules[card.first_grade :]))
    return on_score_alone(m.Decision("", numbered), card.score.name, scores).iloc[:, 0].to_numpy(int)


def _named_by_curve(card: Card, decision: m.Decision) -> m.Decision:
    """Names such as `likely_bad` made true again. A grade with no confidence goes by the curve within it."""
    if card.first_grade or not counts.is_named_by_confidence(card.decision):
        return decision
    card = replace(card, decision=decision)
    scores = _probes(card)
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
    policy, grades = card.decision.rules[: card.first_grade], card.decision.rules[card.first_grade :]
    rows = table.usable & (table.fired >= len(leaves(m.Decision("", policy))))
    if not rows.any():
        raise DataError("No row of the table has both a grade and a true outcome.")
    if cutoff is None:
        scores = _probes(card)
        passing = scores[[grades[at].then == card.favoured for at in _grade_at(card, scores)]]
        cutoff = -math.inf if scores[0] in passing else passing.min(initial=math.inf)
        if not card.has_whole_points and math.isfinite(cutoff):
            cutoff = max(cut for cut in thresholds(card.decision, card.score.name) if cut <= cutoff)
    favoured = table.classes.index(card.favoured)
    score = table.score(card.score.name)[rows]
    scored = Scored(score, table.chances[rows, favoured], table.y[rows] == favoured, np.ones(len(score)))
    cuts = grade_cuts(scored, cutoff if math.isfinite(cutoff) else None, count or max(2, len(grades)))
    cuts = [math.ceil(cut) for cut in cuts] if card.has_whole_points else cuts
    return replace(
        card.decision, rules=(*policy, *grade_rules(card.score.name, cuts, cutoff, card.favoured, card.other))
    )
