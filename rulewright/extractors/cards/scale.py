"""Putting a score on a scale: so many points at these odds, and so many more to double them."""

from __future__ import annotations

import math
from dataclasses import replace

from rulewright.arguments import check_number, check_positive
from rulewright.engine.snapshot import Snapshot, Source
from rulewright.errors import DataError
from rulewright.extractors.cards.card import card_of, with_statements
from rulewright.extractors.cards.counts import readers_of, revised, uncounted, unmeasured, with_leaves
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

    Where points must be rounded, a record on the edge of a grade may cross it. The grades' counts are then dropped,
    and `refit` counts them anew.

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
    if (card := card_of(rulebook, old)) is None:
        raise DataError(
            f'A scale needs two classes, and chances that follow from one score, which "{old.name}" does not state. '
            "If it has such a score, refit gives it chances."
        )
    name = card.score.name
    if others := readers_of(rulebook, [name], old.name):
        raise DataError(
            f'A new scale would change the meaning of "{name}" for what else reads it: {", ".join(others)}.'
        )

    sign = 1 if favoured == card.favoured else -1
    stretch = plain(sign * wanted.factor / card.scale.factor)
    shift = round(wanted.score(sign * card.scale.log_odds(0)))
    lines, is_exact = _stretched(card.score.lines, stretch, shift)
    score = replace(card.score, lines=lines)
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
                return compare(name, op, edge if is_exact else plain(round(edge, 1)))
        raise DataError(f"A scale can move only tests such as {name} >= 600, not: {show(node)}")

    other = card.other if sign > 0 else card.favoured
    new = replace(old, rules=rewrite(old.rules, moved), chances=wanted.lines(name, favoured, other))
    if is_exact and card.straight:
        scaled = with_statements(rulebook, score, new)
    else:
        new = with_leaves(new, (replace(uncounted(leaf.rule), confidence=leaf.confidence) for leaf in leaves(new)))
        cause = "rounded the points" if card.straight else "straightened the curve of chances"
        note = f"Scaling {cause}, so the grades' counts were dropped. Refit to count them anew."
        scaled = revised(with_statements(rulebook, score, new), old.name, "scale", lambda o: unmeasured(o, [note]))
    check(scaled)
    return resealed(rulebook, scaled)


def _stretched(lines: tuple[m.Line, ...], stretch: float, shift: int) -> tuple[tuple[m.Line, ...], bool]:
    """The lines of `stretch * score + shift`, and whether rounding left them just that."""
    found, is_exact = [], True
    for line in lines:
        parts = factors(line)
        exact = [plain(stretch * part.factor) for part in parts]
        rounded = [significant(new, SLOPE_DIGITS) if part.rest else round(new) for part, new in zip(parts, exact)]
        is_exact = is_exact and rounded == exact
        found.append(with_factors(line, rounded))
    for position, line in enumerate(found):
        if is_base(line):
            found[position] = with_factors(line, [factors(line)[0].factor + shift])
            return tuple(found), is_exact
    return (*[m.Line(m.Const(shift))] * bool(shift), *found), is_exact


def _whole_test(op: m.Operator, edge: float) -> tuple[m.Operator, int]:
    """The same test of a whole number, by `>=` or `<`."""
    least_above = math.ceil(edge) if op in (">=", "<") else math.floor(edge) + 1
    return ">=" if op in (">", ">=") else "<", least_above
