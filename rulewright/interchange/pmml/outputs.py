"""A PMML model's computed outputs as decisions and `let`s.

Reason codes, probabilities and the rule that fired are left out, since every decision gives its own.
"""

from __future__ import annotations

import json
import re
from dataclasses import replace

from rulewright.grammar import model as m
from rulewright.grammar.values import spelt
from rulewright.grammar.walk import leaves
from rulewright.interchange.pmml.elements import first_child
from rulewright.interchange.pmml.fields import Field, Fields


def with_outputs(fields: Fields, own: list[m.Statement], predicted: Field) -> list[m.Statement]:
    """A model's own statements, and then those of its outputs. `predicted` is the value that the model gives."""
    features = {name: each.get("feature", "predictedValue") for name, each in fields.outputs.items()}
    fields.known |= {name: predicted for name, feature in features.items() if feature == "predictedValue"}
    computed = [name for name, feature in features.items() if feature in ("transformedValue", "decision")]
    fields.derived |= {name: fields.outputs[name] for name in computed}
    waiting = dict.fromkeys(name for name in computed if fields.outputs[name].get("isFinalResult") != "false")
    for name in list(waiting):
        read = {features.get(each.get("field", "")) for each in fields.outputs[name].iter("{*}FieldRef")}
        if read == {"reasonCode"} or _is_our_reason(name, fields):
            del waiting[name]
    for statement in own:
        if isinstance(statement, m.Decision) and _may_give_nothing(statement.rules, fields):
            fields.may_give_nothing.add(statement.name)
    statements = [_with_columns(each, fields, waiting) if isinstance(each, m.Decision) else [each] for each in own]
    while waiting:
        name = next(iter(waiting))
        del waiting[name]
        found = fields.expression(first_child(fields.outputs[name]))
        fields.known[name] = found._replace(expr=m.Name(name))
        if fields.may_be_missing(found.expr):
            fields.may_give_nothing.add(name)
        statements.append(_with_columns(m.Decision(name, _as_rules(found.expr)), fields, waiting))
    return [statement for group in statements for statement in group]


def _is_our_reason(name: str, fields: Fields) -> bool:
    """Whether this is an output in which one of our exports ranks reason codes."""
    return bool(re.search(r"_reason_\d+$", name)) and "reason_direction" in fields.outputs


def _may_give_nothing(rules: m.Rules, fields: Fields) -> bool:
    if not rules or rules[-1].when is not None:
        return True
    last = rules[-1].then
    if isinstance(last, m.Block) and _may_give_nothing(last.rules, fields):
        return True
    return any(isinstance(rule.then, m.Expr) and fields.may_be_missing(rule.then) for rule in rules)


def _as_rules(expr: m.Expr) -> m.Rules:
    """A chain of `if ... else if ...` as a list of rules."""
    rules = []
    while isinstance(expr, m.If):
        rules.append(m.Rule(expr.when, expr.then.value if isinstance(expr.then, m.Const) else expr.then))
        expr = expr.otherwise
    if expr != m.GAP or not rules:
        rules.append(m.Rule(None, expr.value if isinstance(expr, m.Const) else expr))
    return tuple(rules)


def _with_columns(decision: m.Decision, fields: Fields, waiting: dict[str, None]) -> list[m.Statement]:
    """The decision, given what the outputs say that are named as its columns in a frame. They leave `waiting`."""
    name, scores, chances = decision.name, [], []
    outcomes = {spelt(leaf.outcome): leaf.outcome for leaf in leaves(decision) if isinstance(leaf.outcome, m.Value)}
    fields.budget.spend(len(waiting))
    for column in list(waiting):
        part = re.fullmatch(rf"{re.escape(name)}_(rule|confidence|reason_\d+|probability_(.*))", column, re.DOTALL)
        if not part:
            continue
        del waiting[column]
        if part[1] == "rule":
            decision = _named(decision, _as_rules(fields.expression(first_child(fields.outputs[column])).expr))
        elif part[2] is not None:
            chance = fields.expression(first_child(fields.outputs[column])).expr
            scores.append(m.Score(fields.free_name(f"{name}_chance_{part[2]}"), (m.Line(chance),)))
            chances.append(
                m.Chance((outcomes.get(part[2], _like(part[2], outcomes)),), m.Name(scores[-1].name), "alone")
            )
    return [*scores, replace(decision, chances=tuple(chances)) if chances else decision]


def _like(text: str, outcomes: dict[str, m.Value]) -> m.Value:
    """A class that no rule gives, from its spelling in an output's name, as a value of the others' kind."""
    if any(isinstance(each, str) for each in outcomes.values()):
        return text
    try:
        value = json.loads(text)
    except ValueError:
        return text
    return value if isinstance(value, int | float) else text


def _named(decision: m.Decision, labels: m.Rules) -> m.Decision:
    """The decision with its rules named, if `labels` gives a name under each of the same conditions."""
    names = [each.then for each in labels]
    if [each.when for each in labels] != [each.when for each in decision.rules] or len(set(names)) < len(names):
        return decision
    given = (name if isinstance(name, str) and "#" not in name else None for name in names)
    return replace(decision, rules=tuple(replace(rule, name=name) for rule, name in zip(decision.rules, given)))
