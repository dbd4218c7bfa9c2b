"""PMML's predicates, which are true, false or unknown, as pairs of our conditions."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

from rulewright.grammar import model as m
from rulewright.grammar.operators import NEGATED
from rulewright.interchange.logic import Test, every, negated, some
from rulewright.interchange.pmml.elements import array, children, fault, first_child, required, unsupported, value
from rulewright.interchange.pmml.expressions import COMPARISONS
from rulewright.interchange.pmml.fields import Field, Fields
from rulewright.interchange.xml import Element, tag

PREDICATES = ("True", "False", "SimplePredicate", "SimpleSetPredicate", "CompoundPredicate")
MAX_XOR_PARTS = 4  # Each further part doubles the condition.


class Truth(NamedTuple):
    """Where a predicate is true, where it is false, and where a gap leaves it unknown."""

    holds: Test
    fails: Test
    unknown: Test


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
        parts = [_truth(each, fields) for each in children(element, *PREDICATES)]
        if element.get("booleanOperator") == "surrogate":  # Each part repeats the tests for gaps of those before it.
            fields.budget.spend(len(parts) ** 2)
        whole = _compound(element, parts)
        fields.budget.spend(sum(len(getattr(test, "parts", ())) for test in whole))
        return whole
    field = fields.field(element)
    gap: Test = fields.may_be_missing(field.expr) and m.Missing(field.expr)
    operator = required(element, "booleanOperator" if kind == "SimpleSetPredicate" else "operator")
    if operator in ("isMissing", "isNotMissing"):
        truth = Truth(gap, negated(gap), False)
        return truth if operator == "isMissing" else _opposite(truth)
    if operator in ("isIn", "isNotIn"):
        inside = m.In(field.expr, _possible(array(first_child(element), field.kind), field, fields))
        truth = Truth(inside, fields.not_in(inside), gap) if inside.values else Truth(False, negated(gap), gap)
        return truth if operator == "isIn" else _opposite(truth)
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
    domain = fields.domain(attribute)
    return tuple(each for each in values if each in domain)


def _compound(element: Element, parts: list[Truth]) -> Truth:
    operator = required(element, "booleanOperator")
    joins: dict[str, Callable[[list[Truth]], Truth]] = {
        "and": _all,
        "or": _any,
        "xor": partial(reduce, _just_one),
        "surrogate": _first_known,
    }
    if operator not in joins or not parts:
        raise unsupported(element, "booleanOperator")
    if operator == "xor" and len(parts) > MAX_XOR_PARTS:
        raise fault(element, f"has more than {MAX_XOR_PARTS} parts under xor")
    return joins[operator](parts)


def _all(parts: list[Truth]) -> Truth:
    fails = some(part.fails for part in parts)
    unknown = every((some(part.unknown for part in parts), negated(fails)))
    return Truth(every(part.holds for part in parts), fails, unknown)


def _any(parts: list[Truth]) -> Truth:
    return _opposite(_all(list(map(_opposite, parts))))


def _opposite(truth: Truth) -> Truth:
    return Truth(truth.fails, truth.holds, truth.unknown)


def _just_one(a: Truth, b: Truth) -> Truth:
    holds = some((every((a.holds, b.fails)), every((a.fails, b.holds))))
    fails = some((every((a.holds, b.holds)), every((a.fails, b.fails))))
    return Truth(holds, fails, some((a.unknown, b.unknown)))


def _first_known(parts: list[Truth]) -> Truth:
    """A surrogate: each part counts only where all before it are unknown."""
    holds: list[Test] = []
    fails: list[Test] = []
    unknown: Test = True
    for part in parts:
        holds.append(every((unknown, part.holds)))
        fails.append(every((unknown, part.fails)))
        unknown = every((unknown, part.unknown))
    return Truth(some(holds), some(fails), unknown)


def _before_rounding(op: m.Operator, threshold: float) -> tuple[m.Operator, float]:
    """The test of a number that passes just where this one passes the number rounded to 32 bits."""
    import numpy as np

    if abs(threshold) >= float(np.finfo(np.float32).max):  # Rounding moves no number across it.
        return op, threshold
    nearest = np.float32(threshold)
    # The edge is halfway from the greatest single on the test's lower side to the least on its upper side.
    lower = nearest if op in ("<=", ">") else np.nextafter(nearest, np.float32(-np.inf))
    edge = (float(lower) + float(np.nextafter(lower, np.float32(np.inf)))) / 2
    edge_is_below = np.float32(edge) == lower
    if op in ("<", "<="):
        return "<=" if edge_is_below else "<", edge
    return ">" if edge_is_below else ">=", edge
