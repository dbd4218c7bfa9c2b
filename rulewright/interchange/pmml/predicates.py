"""PMML's predicates, which are true, false or unknown, as pairs of our conditions."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple, TypeAlias

from rulewright.grammar import build
from rulewright.grammar import model as m
from rulewright.grammar.operators import NEGATED
from rulewright.interchange.pmml.elements import array, children, fault, first_child, required, unsupported, value
from rulewright.interchange.pmml.expressions import COMPARISONS
from rulewright.interchange.pmml.fields import Field, Fields
from rulewright.interchange.xml import Element, tag

Where: TypeAlias = m.Condition | bool  # The language has no constant conditions, so those are folded away.
PREDICATES = ("True", "False", "SimplePredicate", "SimpleSetPredicate", "CompoundPredicate")


class Truth(NamedTuple):
    """Where a predicate is true, where it is false, and where a gap leaves it unknown."""

    holds: Where
    fails: Where
    unknown: Where


def all_of(parts: Iterable[Where]) -> Where:
    listed = list(parts)
    if any(part is False for part in listed):
        return False
    return build.all_of(dict.fromkeys(part for part in listed if not isinstance(part, bool))) or True


def any_of(parts: Iterable[Where]) -> Where:
    listed = list(parts)
    conditions = dict.fromkeys(part for part in listed if not isinstance(part, bool))
    return any(part is True for part in listed) or (bool(conditions) and build.any_of(conditions))


def truth_of(owner: Element, fields: Fields) -> Truth:
    """The predicate of a node, a rule or a scorecard's bin."""
    found = children(owner, *PREDICATES)
    if len(found) != 1:
        raise fault(owner, "needs exactly one predicate")
    return _truth(found[0], fields)


def _truth(element: Element, fields: Fields) -> Truth:
    kind = tag(element)
    if kind in ("True", "False"):
        return Truth(kind == "True", kind == "False", False)
    if kind == "CompoundPredicate":
        return _compound(element, [_truth(each, fields) for each in children(element, *PREDICATES)])
    field = fields.field(element)
    gap: Where = fields.may_be_missing(field.expr) and m.Missing(field.expr)
    operator = required(element, "booleanOperator" if kind == "SimpleSetPredicate" else "operator")
    if operator in ("isMissing", "isNotMissing"):
        present = True if isinstance(gap, bool) else m.Not(gap)
        return Truth(gap, present, False) if operator == "isMissing" else Truth(present, gap, False)
    if operator in ("isIn", "isNotIn"):
        inside = m.In(field.expr, _possible(array(first_child(element), field.kind), field, fields))
        holds, fails = (
            (inside, fields.not_in(inside)) if inside.values else (False, gap is False or m.Not(m.Missing(field.expr)))
        )
        return Truth(holds, fails, gap) if operator == "isIn" else Truth(fails, holds, gap)
    if operator not in COMPARISONS:
        raise unsupported(element, "operator")
    op, constant = COMPARISONS[operator], value(element, required(element, "value"), field.kind)
    if field.single and op not in ("=", "!=") and isinstance(constant, int | float):
        op, constant = _before_rounding(op, constant)
    return Truth(
        m.Compare(field.expr, op, m.Const(constant)), m.Compare(field.expr, NEGATED[op], m.Const(constant)), gap
    )


def _possible(values: tuple[m.Value, ...], field: Field, fields: Fields) -> tuple[m.Value, ...]:
    """Those of the values that the field can hold."""
    attribute = fields.attributes.get(field.expr.name) if isinstance(field.expr, m.Name) else None
    if attribute is None or attribute.open or not attribute.values:
        return values
    return tuple(each for each in values if each in attribute.values)


def _compound(element: Element, parts: list[Truth]) -> Truth:
    operator = required(element, "booleanOperator")
    joins = {"and": _both, "or": _either, "xor": _just_one, "surrogate": _first_known}
    if operator not in joins or not parts:
        raise unsupported(element, "booleanOperator")
    if operator == "xor" and len(parts) > 4:  # Each further part doubles the condition.
        raise fault(element, "has more than four parts under xor")
    return reduce(joins[operator], parts)


def _both(a: Truth, b: Truth) -> Truth:
    fails = any_of((a.fails, b.fails))
    return Truth(all_of((a.holds, b.holds)), fails, all_of((any_of((a.unknown, b.unknown)), negation(fails))))


def _either(a: Truth, b: Truth) -> Truth:
    holds = any_of((a.holds, b.holds))
    return Truth(holds, all_of((a.fails, b.fails)), all_of((any_of((a.unknown, b.unknown)), negation(holds))))


def _just_one(a: Truth, b: Truth) -> Truth:
    holds = any_of((all_of((a.holds, b.fails)), all_of((a.fails, b.holds))))
    fails = any_of((all_of((a.holds, b.holds)), all_of((a.fails, b.fails))))
    return Truth(holds, fails, any_of((a.unknown, b.unknown)))


def _first_known(a: Truth, b: Truth) -> Truth:
    holds, fails = any_of((a.holds, all_of((a.unknown, b.holds)))), any_of((a.fails, all_of((a.unknown, b.fails))))
    return Truth(holds, fails, all_of((a.unknown, b.unknown)))


def negation(where: Where) -> Where:
    return not where if isinstance(where, bool) else m.Not(where)


def _before_rounding(op: m.Operator, threshold: float) -> tuple[m.Operator, float]:
    """The test of a number that passes just where this one passes the number rounded to 32 bits."""
    import numpy as np

    nearest = np.float32(threshold)
    # The edge is halfway from the greatest single on the test's lower side to the least on its upper side.
    lower = nearest if op in ("<=", ">") else np.nextafter(nearest, np.float32(-np.inf))
    edge = (float(lower) + float(np.nextafter(lower, np.float32(np.inf)))) / 2
    edge_is_below = np.float32(edge) == lower
    if op in ("<", "<="):
        return "<=" if edge_is_below else "<", edge
    return ">" if edge_is_below else ">=", edge
