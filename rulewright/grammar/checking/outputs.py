"""What a decision can hold, where it collects, computes its outcomes or has several outputs."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from rulewright.errors import RuleError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.checking.declarations import PHRASES, SEVERAL, repeated
from rulewright.grammar.checking.scope import Scope
from rulewright.grammar.text.printer import identifier
from rulewright.grammar.walk import Leaf, leaves, outcome_values, output_names


def computed_domains(decision: m.Decision, scope: Scope) -> dict[str, m.Attribute]:
    """The decision and each of its outputs, as other rules read them."""
    ends, parts = leaves(decision), output_names(decision)
    if not ends:
        raise RuleError(f"The decision {identifier(decision.name)} gives no outcome.", decision.place)
    for leaf in ends:
        _check_parts(leaf, list(parts))
    if decision.policy == "vote" or decision.chances or any(leaf.rule.seen for leaf in ends):
        message = f'"vote", "seen" and "chance" are for classes, and {identifier(decision.name)} has computed outcomes.'
        raise RuleError(message, decision.place)
    prefix = m.LIST_OF * (decision.policy == "collect")
    if not parts:
        return {decision.name: _domain(decision.name, outcome_values(ends), prefix, scope)}
    found = {name: _domain(name, outcome_values(ends, part), prefix, scope) for part, name in parts.items()}
    return found | {decision.name: m.Attribute(decision.name, prefix + SEVERAL)}


def _domain(name: str, values: list[m.Expr], prefix: str, scope: Scope) -> m.Attribute:
    found = scope.either(values, f"The outcomes of {identifier(name)}") or m.Attribute(name, "number")
    kind: Any = prefix + found.type
    if kind not in PHRASES:
        raise RuleError(f'"collect" cannot make a list of what is {PHRASES[found.type]}.', values[0].place)
    return replace(found, name=name, type=kind)


def _check_parts(leaf: Leaf, first: list[str]) -> None:
    """Every rule gives the outputs that the first one does."""
    own = leaf.rule.then.names if isinstance(leaf.rule.then, m.Outputs) else ()
    if (twice := repeated(own)) is not None:
        raise RuleError(f"This rule gives {identifier(twice)} twice.", leaf.rule.place)
    for name in own:
        if name not in first:
            message = f"The first rule of this decision has no output {identifier(name)}.{did_you_mean(name, first)}"
            raise RuleError(message, leaf.rule.place)
    for name in map(identifier, (name for name in first if name not in own)):
        raise RuleError(f'This rule gives no {name}. If it has none, write "{name}: missing".', leaf.rule.place)
