"""Builders for conditions and sums, in the forms that a person would write."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime

from rulewright.grammar import model as m
from rulewright.grammar.terms import Iri, Literal
from rulewright.grammar.walk import conjuncts


def compare(name: str, op: m.Operator, value: m.Value) -> m.Compare:
    return m.Compare(m.Name(name), op, m.Const(value))


def one_of(name: str, values: Iterable[m.Value]) -> m.Condition:
    """`name = value` for one value, and `name in (...)` for more."""
    listed = tuple(values)
    return compare(name, "=", listed[0]) if len(listed) == 1 else m.In(m.Name(name), listed)


def all_of(conditions: Iterable[m.Condition | None]) -> m.Condition | None:
    """The conditions joined by `and`. None stands for a condition that always holds, here and in the result."""
    parts = tuple(part for condition in conditions for part in conjuncts(condition))
    return m.And(parts) if len(parts) > 1 else next(iter(parts), None)


def any_of(conditions: Iterable[m.Condition]) -> m.Condition:
    """One or more conditions joined by `or`."""
    parts = tuple(part for each in conditions for part in (each.parts if isinstance(each, m.Or) else (each,)))
    return m.Or(parts) if len(parts) > 1 else parts[0]


def weighted_sum(weights: Iterable[tuple[float, str]]) -> m.Expr:
    """`2 * a - b + 0.5 * c`, from one or more pairs of a weight and a name."""
    operands: list[m.Expr] = []
    ops = ""
    for weight, name in weights:
        if operands:
            ops += "-" if weight < 0 else "+"
            weight = abs(weight)
        operands.append(m.Name(name) if weight == 1 else m.Arith((m.Const(weight), m.Name(name)), "*"))
    return m.Arith(tuple(operands), ops) if ops else operands[0]


def type_of(value: m.Value | Iri | Literal) -> m.Type:
    match value:
        case bool():
            return "boolean"
        case int():
            return "integer"
        case float():
            return "number"
        case str() | Iri() | Literal():
            return "text"
    return "timestamp" if isinstance(value, datetime) else "date"


def implication(claim: m.Claim) -> m.Condition:
    """The condition that holds for the records that keep a claim."""
    return claim.then if claim.when is None else m.Or((m.Not(claim.when), claim.then))
