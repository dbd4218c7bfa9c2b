"""A decision's `chance` lines give each of its classes one chance, from scores alone."""

from __future__ import annotations

from collections.abc import Container

from rulewright.errors import RuleError
from rulewright.grammar import model as m
from rulewright.grammar.checking.scope import Scope
from rulewright.grammar.text.printer import identifier, literal, show
from rulewright.grammar.walk import outcomes, walk


def check_chances(decision: m.Decision, scope: Scope, scores: Container[str]) -> None:
    if not decision.chances:
        return
    _check_form(decision.chances)
    stated: set[m.Value] = set()
    for chance in decision.chances:
        new = [value for value in chance.classes if value not in stated]
        if not new or len(set(chance.classes)) < len(chance.classes):
            raise RuleError(f"The chance of {literal(chance.classes[0])} is stated twice.", chance.place)
        if len(new) > 1:
            raise RuleError("A line may add only one class to those whose chances are stated above it.", chance.place)
        stated.update(new)
        _check_value(chance, scope, scores)
    for value in outcomes(decision):
        if value not in stated:
            message = f"{identifier(decision.name)} states chances, but none for {literal(value)}."
            raise RuleError(message, decision.chances[-1].place)


def _check_form(chances: tuple[m.Chance, ...]) -> None:
    """All lines are of one form, and the last of plain ones takes the rest."""
    form = chances[0].form
    for position, chance in enumerate(chances, 1):
        if chance.form != form:
            raise RuleError('If one chance is "in proportion to" something, or "alone", every chance is.', chance.place)
        takes_rest = form == "plain" and position == len(chances)
        if (chance.value is None) != takes_rest:
            raise RuleError('The last chance, and no other, is "the rest": chance "good": the rest.', chance.place)
        if len(chance.classes) > 1 and takes_rest:
            raise RuleError("This line takes one class.", chance.place)


def _check_value(chance: m.Chance, scope: Scope, scores: Container[str]) -> None:
    if chance.value is None:
        return
    scope.number(chance.value)
    match chance.value:
        case m.Const(int() | float() as constant) if chance.form != "relative" and not 0 <= constant <= 1:
            raise RuleError("A chance lies between 0 and 1.", chance.value.place)
    for node in walk(chance.value):
        if isinstance(node, m.If) or (isinstance(node, m.Const) and type(node.value) not in (int, float)):
            raise RuleError(f"A chance is arithmetic on scores. Work out {show(node)} in a score.", node.place)
        if isinstance(node, m.Call) and node.function in ("list", "coalesce", "text", "date"):
            raise RuleError(f"A chance is arithmetic on scores. Work out {show(node)} in a score.", node.place)
        if isinstance(node, m.Var | m.Aggregate) or (isinstance(node, m.Name) and node.name not in scores):
            raise RuleError(f"A chance reads only scores, and {show(node)} is not one.", node.place)
