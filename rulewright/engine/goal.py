"""The goals that users hand to the solver."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from rulewright.errors import DataError, did_you_mean
from rulewright.grammar import build
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.values import spelt
from rulewright.grammar.walk import is_computed, leaves, outcome_values, outcomes, output_names
from rulewright.records.cells import listed, plain, quoted

Goal: TypeAlias = Mapping[str, Any] | str | m.Condition | Iterable[str]


def read_goal(rulebook: Rulebook, goal: Goal) -> m.Condition:
    """The condition that a goal stands for.

    A goal is a mapping from decisions or outputs to an outcome or a list of them, text such as `risk=good`, any
    condition of the rule language, or a list of texts that must all hold.
    """
    if isinstance(goal, m.Condition):
        from rulewright.grammar.checking.statements import check

        check(Rulebook((m.Claim("assert", None, goal),)), known=rulebook)
        return goal
    if isinstance(goal, str):
        return _from_text(rulebook, goal)
    if isinstance(goal, Mapping):
        parts = [_one_of(rulebook, str(name), wanted) for name, wanted in goal.items()]
    else:
        parts = [read_goal(rulebook, part) for part in goal] if isinstance(goal, list | tuple) else []
    if (condition := build.all_of(parts)) is None:
        raise DataError('A goal names a decision and the outcome that is wanted, such as {"risk": "good"}.')
    return condition


def _from_text(rulebook: Rulebook, text: str) -> m.Condition:
    from rulewright.grammar.text.parser import parse_condition

    name, equals, value = (part.strip() for part in text.partition("="))
    if not any(mark in text for mark in "=<>( "):
        raise DataError(f'Write a goal as NAME=VALUE, such as risk=good, not "{text}".')
    known = _outcomes(rulebook, name) if equals else None
    if known is not None and (value in map(spelt, known) or not any(mark in value for mark in '" ')):
        return _one_of(rulebook, name, value)
    return read_goal(rulebook, parse_condition(text))


def _outcomes(rulebook: Rulebook, name: str) -> tuple[m.Value, ...] | None:
    """All that a decision or one of its outputs can be, if its rules list that."""
    decision = rulebook.decisions.get(rulebook.outputs.get(name, name))
    if decision is None or decision.policy == "collect":
        return None
    if not is_computed(decision):
        return outcomes(decision)
    parts = {output: part for part, output in output_names(decision).items()}
    if parts and name not in parts:
        return None
    values = [value for value in outcome_values(leaves(decision), parts.get(name)) if value != m.GAP]
    constants = [value.value for value in values if isinstance(value, m.Const)]
    return tuple(constants) if len(constants) == len(values) else None


def _one_of(rulebook: Rulebook, name: str, wanted: Any) -> m.Condition:
    if name not in rulebook.reads:
        raise DataError(f'There is no decision "{name}".{did_you_mean(name, rulebook.reads)}')
    values = list(map(plain, wanted if isinstance(wanted, list | tuple | set | frozenset) else [wanted]))
    if not values:
        raise DataError(f'The goal lists no outcome of "{name}".')
    if outputs := [output for output, owner in rulebook.outputs.items() if owner == name]:
        raise DataError(f'"{name}" has several outputs, so a goal names one of them: {", ".join(outputs)}.')
    if (possible := _outcomes(rulebook, name)) is None:
        return read_goal(rulebook, build.one_of(name, values))
    known = {spelt(outcome): outcome for outcome in possible}
    for value in values:
        if spelt(value) not in known:
            hint = did_you_mean(spelt(value), known) or f" It gives {listed(known.values(), 8)}."
            raise DataError(f'No rule of "{name}" gives {quoted(value)}.{hint}')
    return build.one_of(name, [known[spelt(value)] for value in values])
