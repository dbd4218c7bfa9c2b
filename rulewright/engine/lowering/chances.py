"""A decision's `chance` lines as plain arithmetic, which a back end works out only when it is asked for chances.

chance "high": logistic(s - 2).                  w1 = logistic(s - 2)
chance "high" or "medium": logistic(s).    ->    w2 = logistic(s) - w1, or 0 if that is less
chance "low": the rest.                          w3 = 1 - w1 - w2, or 0 if that is less
                                                 total = w1 + w2 + w3
                                                 high: w1 / total, medium: w2 / total, low: w3 / total
"""

from __future__ import annotations

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass

from rulewright.grammar import model as m
from rulewright.records.names import free_name

IN_RANGE = {"plain": "logistic", "relative": "exp"}  # The curve that needs no clipping in each form of line.


@dataclass(frozen=True, eq=False)
class Chances:
    """`workings` are values to name, in order. They read scores and each other, and `by_class` reads them."""

    workings: dict[str, m.Expr]
    by_class: dict[m.Value, m.Expr]


def lower_chances(lines: Sequence[m.Chance], taken: Container[str]) -> Chances | None:
    """The chances that these lines state, if there are any, with no working named as one of `taken`."""
    if not lines:
        return None
    workings: dict[str, m.Expr] = {}

    def named(value: m.Expr) -> m.Name:
        name = free_name(f"chance_{len(workings)}", taken)
        workings[name] = value
        return m.Name(name)

    values = [m.Const(1) if line.value is None else _without_odds(line.value) for line in lines]
    if lines[0].form == "alone":
        clipped = map(_within_zero_and_one, values)
        return Chances(workings, {line.classes[0]: named(value) for line, value in zip(lines, clipped)})
    exponents = [value.args[0] for value in values if isinstance(value, m.Call) and value.function == "exp"]
    if lines[0].form == "relative" and len(exponents) == len(values):
        # A softmax. Taking the greatest exponent from each changes no share, and then none can overflow.
        greatest = named(m.Call("greatest", tuple(exponents)))
        values = [m.Call("exp", (m.Arith((exponent, greatest), "-"),)) for exponent in exponents]

    weights: dict[m.Value, m.Name] = {}
    for line, value in zip(lines, values):
        (own,) = (each for each in line.classes if each not in weights)
        included = weights if line.value is None else [each for each in line.classes if each != own]
        left = _joined([value, *(weights[each] for each in included)], "-")
        if not (isinstance(left, m.Call) and left.function == IN_RANGE[line.form]):
            left = _positive_part(named(left)) if line.form == "relative" else _within_zero_and_one(named(left))
        weights[own] = named(left)
    total = named(_joined(list(weights.values()), "+"))
    return Chances(workings, {value: m.Arith((weight, total), "/") for value, weight in weights.items()})


def _without_odds(value: m.Expr) -> m.Expr:
    """A card's scale as the logistic curve that it is."""
    match value:
        case m.Call("odds", (score, m.Const(int() | float() as odds), points, doubling)):
            doublings = m.Arith((m.Arith((score, points), "-"), doubling, m.Const(math.log(2))), "/*")
            return m.Call("logistic", (m.Arith((doublings, m.Const(math.log(odds))), "+"),))
    return value


def _joined(operands: Sequence[m.Expr], op: str) -> m.Expr:
    return m.Arith(tuple(operands), op * (len(operands) - 1)) if len(operands) > 1 else operands[0]


def _within_zero_and_one(value: m.Expr) -> m.Expr:
    return m.Call("interpolate", (value, *map(m.Const, (0, 0, 1, 1))))


def _positive_part(value: m.Name) -> m.Expr:
    """The value, or 0 if it is negative. Unlike `greatest`, this keeps a missing value missing in every engine."""
    return m.Arith((m.Arith((value, m.Call("abs", (value,))), "+"), m.Const(2)), "/")
