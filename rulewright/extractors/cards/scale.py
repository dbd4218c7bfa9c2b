"""Putting a score on a scale: so many points at these odds, and so many more to double them."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

from rulewright.arguments import check_number, check_positive
from rulewright.engine.snapshot import Snapshot, Source
from rulewright.errors import DataError
from rulewright.extractors.cards.card import card_of, with_statements
from rulewright.extractors.cards.counts import readers_of, revised, uncounted, unmeasured, with_leaves
from rulewright.extractors.cards.design import digits_for
from rulewright.extractors.cards.points import Scale, factors, is_base, plain, with_factors
from rulewright.extractors.finishing.grade_names import find_class
from rulewright.extractors.measuring.evaluate import is_amount
from rulewright.extractors.training.thresholds import significant
from rulewright.grammar import model as m
from rulewright.grammar.build import compare
from rulewright.grammar.checking.statements import check
from rulewright.grammar.operators import MIRRORED
from rulewright.grammar.partition import simple_test
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.stale_counts import resealed
from rulewright.grammar.text.printer import show
from rulewright.grammar.walk import leaves, names, outcomes, rewrite

SLOPE_DIGITS = 4
# Points are rounded to at most this much log odds, so they are whole if 7 or more double the odds.
# A refit may round more coarsely, as it counts the grades afterwards.
COARSEST = 0.1
LARGEST = 1e9  # of a scale's numbers, so that sums of whole points stay exact


def scale(
    rules: Source,
    outcome: m.Value,
    *,
    points: float = 600,
    odds: float = 50,
    double: float = 20,
    decision: str | None = None,
) -> Rulebook:
    """A copy of the rules whose score has whole points on this scale. Its grades and its cut-off move with it.

    Where points must be rounded, a record on the edge of a grade or at the cut-off may cross it. A note in the origin
    says how near it must be, and the grades' counts are dropped until a `refit`. A scale on which whole points would be
    too coarse gets decimals.

    Args:
        rules: A rulebook, a knowledge base, an engine or a path.
        outcome: The class that more points favour.
        points: The score at which that class has the `odds`.
        odds: Its odds there, to 1.
        double: The points that double its odds.
        decision: The decision, if there are several.
    """
    wanted = Scale(
        check_number("points", points, -LARGEST, LARGEST),
        check_positive("odds", odds),
        check_number("double", double, 1, LARGEST),
    )
    rulebook = Snapshot.of(rules).rulebook
    old = rulebook.decision(decision)
    if is_amount(rulebook, old.name):
        raise DataError(f'"{old.name}" gives an amount, and a scale is for classes.')
    favoured = outcomes(old)[find_class(outcome, outcomes(old))]
    card = card_of(rulebook, old)
    if card is None:
        raise DataError(
            f'A scale needs two classes, and chances that follow from one score, which "{old.name}" does not state. '
            "If it has such a score, refit gives it chances."
        )
    name = card.score.name
    if others := readers_of(rulebook, [name], old.name):
        raise DataError(
            f'A new scale would change the meaning of "{name}" for what else reads it: {", ".join(others)}.'
        )

    # The new score is `stretch * old + shift`.
    sign = 1 if favoured == card.favoured else -1
    stretch = plain(sign * wanted.factor / card.scale.factor)
    digits = digits_for(wanted.factor, COARSEST)
    shift = plain(round(wanted.score(sign * card.scale.log_odds(0)), digits))
    rounded = [_stretched(line, stretch, digits) for line in card.score.lines]
    score = replace(card.score, lines=_shifted([each.line for each in rounded], shift))
    is_exact = all(each.is_exact for each in rounded)
    is_whole = replace(card, score=score).has_whole_points

    def moved(node: m.Node) -> m.Node:
        if not isinstance(node, m.Compare | m.In) or name not in names(node):
            return node
        match simple_test(node):
            case (_, "<" | "<=" | ">" | ">=" as written, (int() | float() as value,)):
                op: m.Operator = written if sign > 0 else MIRRORED[written]
                edge = plain(stretch * value + shift)
                if is_whole:
                    return compare(name, *_whole_test(op, edge))
                return compare(name, op, edge if is_exact else plain(round(edge, digits + 1)))
        raise DataError(f"A scale can move only tests such as {name} >= 600, not: {show(node)}")

    other = card.other if sign > 0 else card.favoured
    new = replace(old, rules=rewrite(old.rules, moved), chances=wanted.lines(name, favoured, other))
    notes = [] if card.straight else ["Scaling straightened the curve of chances."]
    if not is_exact:
        new = with_leaves(new, (replace(uncounted(leaf.rule), confidence=leaf.confidence) for leaf in leaves(new)))
        notes.append(_rounding_note(name, rounded))
    scaled = with_statements(rulebook, score, new)
    if notes:
        scaled = revised(scaled, old.name, "scale", lambda origin: unmeasured(origin, notes))
    check(scaled)
    return resealed(rulebook, scaled)


class _Rounded(NamedTuple):
    """A line on the new scale. `error` is the most by which rounding changes the plain points that it gives."""

    line: m.Line
    error: float
    is_exact: bool


def _stretched(line: m.Line, stretch: float, digits: int) -> _Rounded:
    parts = factors(line)
    exact = [plain(stretch * part.factor) for part in parts]
    rounded = [significant(new, SLOPE_DIGITS) if part.rest else round(new, digits) for part, new in zip(parts, exact)]
    errors = [abs(new - old) for part, new, old in zip(parts, rounded, exact) if not part.rest]
    # A record gets one bin of a table, and every term of a sum.
    error = max(errors, default=0) if isinstance(line.points, m.Block) else sum(errors)
    return _Rounded(with_factors(line, rounded), error, rounded == exact)


def _shifted(lines: list[m.Line], shift: float) -> tuple[m.Line, ...]:
    """The lines with so many more base points."""
    for position, line in enumerate(lines):
        if is_base(line):
            base = with_factors(line, [factors(line)[0].factor + shift])
            return (*lines[:position], base, *lines[position + 1 :])
    return (m.Line(m.Const(shift)), *lines) if shift else tuple(lines)


def _rounding_note(score: str, lines: list[_Rounded]) -> str:
    error = sum(each.error for each in lines)
    reach = f"by up to {math.ceil(error * 10) / 10:g} points" if error else "a little"
    if error and any(part.rest for each in lines for part in factors(each.line)):
        reach += ", and a little more in its sums"
    return (
        f"Scaling rounded the points, which moves {score} {reach}. A record so near a grade's edge may change its "
        "grade, and at the cut-off its decision: `diff` on a table lists those. The grades' counts were dropped, and a "
        "refit counts them anew."
    )


def _whole_test(op: m.Operator, edge: float) -> tuple[m.Operator, int]:
    """The same test of a whole number, by `>=` or `<`."""
    least_above = math.ceil(edge) if op in (">=", "<") else math.floor(edge) + 1
    return ">=" if op in (">", ">=") else "<", least_above
