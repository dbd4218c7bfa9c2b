"""A DMN decision's value as the statement of that name, so that a result holds it."""

from __future__ import annotations

from dataclasses import replace

from rulewright.grammar import model as m
from rulewright.interchange.dmn.draft import Draft, outcome
from rulewright.interchange.dmn.elements import comments_of, description_of, ours
from rulewright.interchange.feel.syntax import FeelError
from rulewright.interchange.feel.values import NULL, Scalar, Structure, Value
from rulewright.interchange.logic import condition, negated
from rulewright.interchange.xml import Element


def publish(value: Value, name: str, element: Element, draft: Draft) -> Value:
    """Give the value this name, unless its table has done so, and give it as other decisions read it."""
    if not _is_named(value, name):
        if not draft.defines(name):
            value = _add(value, name, element, draft)
        elif value is not NULL:
            raise FeelError("the result of its table does not fit its type")
    if comments := comments_of(description_of(element)):
        draft.statements[-1] = replace(draft.statements[-1], comments=comments)
    return value


def _is_named(value: Value, name: str) -> bool:
    if isinstance(value, Structure):
        return value.decision == name
    return isinstance(value, Scalar) and isinstance(value.expr, m.Name) and value.expr.name == name


def _add(value: Value, name: str, element: Element, draft: Draft) -> Value:
    if isinstance(value, Structure):
        return _add_structure(value, name, element, draft)
    held = draft.as_outcome(value, element)
    # What we exported from a score or a `let` is one again, and so stays out of a result unless it is asked for.
    if ours(element, "statement") in ("score", "let"):
        last = draft.statements[-1] if draft.statements else None
        if isinstance(last, m.Score) and _is_named(held, last.name) and last.name == f"{name} points":
            draft.statements.pop()
            draft.add(replace(last, name=name), element)
        else:
            draft.add(m.Let(name, held.expr), element)
        return held if held is NULL else replace(held, expr=m.Name(name))
    rules, rest = [], held.expr
    while isinstance(rest, m.If) and held.kind != "boolean":  # `if ... else if ...` reads best as a rule for each.
        rules.append(m.Rule(rest.when, _outcome(rest.then, held)))
        rest = rest.otherwise
    if rest != m.GAP or not rules:
        rules.append(m.Rule(None, _outcome(rest, held)))
    return draft.decide(m.Decision(name, tuple(rules)), [{None: held}], element)


def _outcome(expr: m.Expr, whole: Scalar) -> m.Outcome | m.Computed:
    return outcome({None: replace(whole, expr=expr)})


def _add_structure(value: Structure, name: str, element: Element, draft: Draft) -> Value:
    if value.listed:
        raise FeelError("rules give a list of contexts only straight from the decision's own table")
    if not value.fields or any(isinstance(field, Structure) for field in value.fields.values()):
        raise FeelError("a result in rules has one or more entries, and no context within a context")
    outputs: dict[str | None, Scalar] = {key: draft.as_outcome(field, element) for key, field in value.fields.items()}
    when = condition(negated(value.null)) if value.null else None
    if when:
        draft.admit(when, element)
    return draft.decide(m.Decision(name, (m.Rule(when, outcome(outputs)),)), [outputs], element)
