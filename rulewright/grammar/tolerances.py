"""Bounds on the rounding error of an expression. `decimals.py` works them out, and says what they are for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from rulewright.grammar import model as m
from rulewright.grammar.walk import walk

# What one rounding may cost, as a share of the value. It is four times the least, which covers the second-order
# terms, the rounding of the other side of a comparison, and that of the comparison's own arithmetic.
ROUNDING = 2.0**-51
# Errors mostly cancel, so a long sum is charged for no more than this. That keeps it under a part in 10^12.
MOST_ROUNDINGS = 1000
WRITTEN_DIGITS = 15  # A double keeps any decimal of this many digits. One that needs more was not typed by a person.
EXACT_WHOLE = 2**53  # Doubles hold every whole number up to here.
# A tolerance repeats parts of its expression, and so grows exponentially as divisions nest. Arithmetic that is nested
# deeper than this is charged `MOST_ROUNDINGS` of its own size instead.
DEEPEST = 6
LARGEST_REPEATED = 300  # nodes, which is enough for three or four conditionals, each in the test of the next

# A sum of weights times sizes. A size is an expression that is never negative or infinite, or None for 1.
Bound: TypeAlias = dict[m.Expr | None, float]


@dataclass(frozen=True)
class Inexact:
    """An expression, whose double is off by at most `roundings` of its own size, plus `absolute`."""

    value: m.Expr
    roundings: int = 1
    absolute: Bound = field(default_factory=dict)
    whole: bool = False
    signed: bool = True  # whether it may be negative
    finite: bool = True  # False if a division by zero may have made it infinite
    binary: bool = False  # whether it is a library's own sum of doubles, which is compared as that library does

    @property
    def is_nearest(self) -> bool:
        """Whether it is the double nearest to its exact value. Two such compare as their exact values do."""
        return self.roundings <= 1 and not self.absolute


def is_written(number: float) -> bool:
    """Whether a person may have typed it, so that it means its decimal and not its double."""
    return float(f"{number:.{WRITTEN_DIGITS}g}") == number


def added(bounds: Iterable[Bound]) -> Bound:
    """The sum of some bounds."""
    total: Bound = {}
    for bound in bounds:
        for size, weight in bound.items():
            total[size] = total.get(size, 0.0) + weight
    return total


def or_zero(bound: Bound) -> Bound:
    """The bound, or 0 where it is missing, as it is if it reads a missing value."""
    return {m.Call("coalesce", (expression(bound), m.Const(0))): 1.0} if set(bound) - {None} else bound


def is_repeatable(test: m.Condition) -> bool:
    """Whether a tolerance may repeat this test. If conditionals nest in tests, each level multiplies their size."""
    nodes = list(walk(test))
    return len(nodes) <= LARGEST_REPEATED or not any(isinstance(node, m.If) and not is_gap(node.then) for node in nodes)


def smallest(bounds: Sequence[Bound]) -> Bound:
    """The least of some bounds, for when it is not known which applies. A greater one could blur distinct values."""
    if not bounds or not all(bounds):
        return {}
    if len(bounds) == 1:
        return or_zero(bounds[0])
    return or_zero({m.Call("min", tuple(map(expression, bounds))): 1.0})


def is_gap(node: m.Expr) -> bool:
    return isinstance(node, m.Call) and node.function == "missing"


def scaled(bound: Bound, factor: float) -> Bound:
    """A bound times a factor, without the terms that vanish or overflow."""
    return {size: weight * factor for size, weight in bound.items() if 0 < weight * factor < float("inf")}


def expression(bound: Bound) -> m.Expr:
    """A bound as an expression."""
    terms = tuple(_term(size, weight) for size, weight in bound.items())
    return m.Arith(terms, "+" * (len(terms) - 1)) if len(terms) > 1 else terms[0] if terms else m.Const(0)


def _term(size: m.Expr | None, weight: float) -> m.Expr:
    if size is None:
        return m.Const(weight)
    return size if weight == 1 else m.Arith((m.Const(weight), size), "*")
