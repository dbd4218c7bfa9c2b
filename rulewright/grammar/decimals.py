"""Arithmetic rewritten so that doubles give the answer that a person gets with decimals.

    net + tax <= total      becomes    net + tax <= total + (9e-16 * abs(net) + 9e-16 * abs(tax))
    debt / income > 0.45    becomes    debt / income > 0.4500000000000006
    1 / (a - b) > 0         divides by snap(a - b, 9e-16 * abs(a) + 9e-16 * abs(b)), which is 0 if that is only dust

Each expression gets a tolerance: a bound on how far its double can lie from its exact value, by the first-order
analysis of Higham, "Accuracy and Stability of Numerical Algorithms" (2002), chapter 3. Sides that are within their
tolerance of each other are equal. A tolerance is itself an expression, so a back end needs to know nothing of this
but the four functions in `operators.FUNCTIONS`.

A function joins in `functions/errors.py`, by saying what it makes of its operands' errors.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from math import isfinite, prod
from typing import assert_never

from rulewright.grammar import model as m
from rulewright.grammar.functions.errors import call_error
from rulewright.grammar.operators import MIRRORED
from rulewright.grammar.tolerances import (
    DEEPEST,
    EXACT_WHOLE,
    MOST_ROUNDINGS,
    ROUNDING,
    Bound,
    Inexact,
    added,
    expression,
    is_gap,
    is_repeatable,
    scaled,
    smallest,
)

# A clipped number is taken to be as large as its ends, which gives a constant tolerance. That is too coarse past this,
# as where 1e18 stands for no limit.
LARGEST_CLIP = 1e7


@dataclass
class Rounding:
    """The rewriting. A name that is not `known`, and any variable, is a finite number as it was written."""

    known: dict[str, Inexact] = field(default_factory=dict)

    def compare(self, node: m.Compare) -> m.Condition:
        """The comparison of two numbers, in doubles. It is returned itself if doubles already get it right."""
        left, op, right = self.inexact(node.left), node.op, self.inexact(node.right)
        if left.binary or right.binary or (left.is_nearest and right.is_nearest):
            return (
                node if (left.value, right.value) == (node.left, node.right) else m.Compare(left.value, op, right.value)
            )
        # The sides go in a fixed order, so that `a < b` and `b > a` agree even at the very edge of the tolerance.
        if _plainness(left) > _plainness(right):
            left, op, right = right, MIRRORED[op], left
        one, two, tolerance = left.value, right.value, self._between(left, right)
        low, high = _moved(two, "-", tolerance), _moved(two, "+", tolerance)
        if op in ("<", ">="):
            return m.Compare(one, op, low)
        if op in (">", "<="):
            return m.Compare(one, op, high)
        # By the same two ends, so that exactly one of `<`, `=` and `>` holds.
        if op == "=":
            return m.And((m.Compare(one, ">=", low), m.Compare(one, "<=", high)))
        return m.Or((m.Compare(one, "<", low), m.Compare(one, ">", high)))

    def among(self, node: m.In) -> m.Condition:
        """`in` on a number, in doubles."""
        subject = self.inexact(node.subject)
        if subject.is_nearest or subject.binary:
            return node if subject.value is node.subject else m.In(subject.value, node.values)
        return m.Or(tuple(self.compare(m.Compare(node.subject, "=", m.Const(value))) for value in node.values))

    def tidy(self, node: m.Expr) -> m.Expr:
        """The expression without binary dust, for a value that is shown, stored or looked up."""
        return self.tidied(self.inexact(node))

    def tidied(self, found: Inexact) -> m.Expr:
        if found.is_nearest or found.binary or found.whole:
            return found.value
        return m.Call("tidy", (found.value, expression(self.error(found))))

    def inexact(self, node: m.Expr, depth: int = 0) -> Inexact:
        """The expression as doubles should work it out, with its error."""
        match node:
            case m.Const(value):
                if not isinstance(value, int | float):
                    return Inexact(node)
                whole = abs(value) <= EXACT_WHOLE and value == int(value)
                return Inexact(node, roundings=0 if whole else 1, whole=whole, signed=value < 0)
            case m.Name(name):
                return self.known.get(name) or Inexact(node)
            case m.Var() | m.Aggregate():
                return Inexact(node)
            case m.Call() | m.If():
                return call_error(self, node, depth)
            case m.Arith(operands, ops):
                parts = [self.inexact(operand, depth + 1) for operand in operands]
                found = Inexact(
                    m.Arith(tuple(part.value for part in parts), ops),
                    whole=all(part.whole for part in parts) and "/" not in ops,
                    signed=any(part.signed for part in parts) or "-" in ops,
                    finite=all(part.finite for part in parts) and not _may_divide_by_zero(node),
                    binary=any(part.binary for part in parts),
                )
                if found.binary or (len(parts) == 2 and not any(x.roundings or x.absolute for x in parts)):
                    return found  # One operation on exact numbers is rounded once.
                if depth >= DEEPEST:
                    return replace(found, roundings=MOST_ROUNDINGS)
                return self._sum(found, parts, ops) if ops[0] in "+-" else self._product(found, parts, ops)
            case _:
                assert_never(node)

    def error(self, found: Inexact, more: int = 0) -> Bound:
        """The whole of an expression's error, after some more roundings."""
        roundings = min(found.roundings + more, MOST_ROUNDINGS)
        return added([found.absolute, scaled(self.size(found.value), roundings * ROUNDING)])

    def size(self, node: m.Expr) -> Bound:
        """A bound on an expression's absolute value, where that is finite."""
        match node:
            case m.Const(int() | float() as value):
                return {None: abs(value)}
            case m.Name() | m.Var():
                found = self.inexact(node)
                if found.finite:
                    return {m.Call("abs", (node,)) if found.signed else node: 1.0}
            case m.If(when, then, otherwise) if not is_repeatable(when):
                return smallest([self.size(branch) for branch in (then, otherwise) if not is_gap(branch)])
            case m.Call("clip", (_, m.Const(int() | float() as low), m.Const(int() | float() as high))):
                if (most := max(abs(low), abs(high))) <= LARGEST_CLIP:
                    return {None: most}
            case m.Arith(operands, ops) if ops[0] in "+-":
                return added(map(self.size, operands))
            case m.Arith(operands, ops):
                varying = [at for at, operand in enumerate(operands) if not isinstance(operand, m.Const)]
                at = varying[0] if varying else 0
                if (factor := _constant_factor(node, at)) is not None:
                    return scaled(self.size(operands[at]), factor)
        return {m.Call("magnitude", (node,)): 1.0}

    def _sum(self, found: Inexact, parts: list[Inexact], ops: str) -> Inexact:
        """Terms may cancel, so a sum's error goes by their sizes and not by its own."""
        value = m.Arith(tuple(part.value for part in parts), ops)
        if not found.signed and not any(part.absolute for part in parts):
            return replace(found, value=value, roundings=max(part.roundings for part in parts) + len(ops))
        absolute = added(self.error(part, more=len(ops)) for part in parts)
        return replace(found, value=value, roundings=0, absolute=absolute)

    def _product(self, found: Inexact, parts: list[Inexact], ops: str) -> Inexact:
        """Relative errors add up, and each factor's absolute error is scaled by the other factors."""
        # Where an infinity can arise, it matters whether a factor is exactly zero.
        operands = tuple(part.value if found.finite else _snapped(part) for part in parts)
        value, errors = m.Arith(operands, ops), []
        for at, (op, part) in enumerate(zip("*" + ops, parts)):
            if not part.absolute:
                continue
            if (factor := _constant_factor(value, at)) is not None:
                errors.append(scaled(part.absolute, factor))
                continue
            own = expression(part.absolute)
            if op == "*":
                effect = m.Arith((*operands[:at], own, *operands[at + 1 :]), ops)
            else:
                effect = m.Arith((*operands, own, operands[at]), ops + "*/")
            errors.append({m.Call("magnitude", (effect,)): 1.0})
        roundings = sum(part.roundings for part in parts) + len(ops)
        return replace(found, value=value, roundings=roundings, absolute=added(errors))

    def _between(self, left: Inexact, right: Inexact) -> m.Expr:
        """How far apart the doubles of two equal sides can be."""
        # It only matters where the sides are close, so the size of the plainer one serves for both.
        plainer = right if right.is_nearest else left if left.is_nearest else right
        roundings = min(sum(side.roundings for side in (left, right) if not side.is_nearest), MOST_ROUNDINGS)
        bound = added([left.absolute, right.absolute, scaled(self.size(plainer.value), roundings * ROUNDING)])
        if not (left.whole and right.whole):
            return expression(bound)
        # Whole numbers are exact until a part passes 2^53, and by then their bound has passed this.
        harmless = ROUNDING * (EXACT_WHOLE - 1)
        if set(bound) <= {None}:
            return m.Const(0) if bound.get(None, 0) <= harmless else expression(bound)
        return m.Call("snap", (expression(bound), m.Const(harmless)))


def _plainness(side: Inexact) -> tuple[bool, bool, str]:
    return isinstance(side.value, m.Const), side.is_nearest, repr(side.value)


def _moved(side: m.Expr, op: str, tolerance: m.Expr) -> m.Expr:
    """One side of a comparison, plus or minus the tolerance. A threshold stays a constant if it can."""
    match side, tolerance:
        case _, m.Const(0):
            return side
        case m.Const(int() | float() as value), m.Const(int() | float() as amount):
            moved = value + amount if op == "+" else value - amount
            return m.Const(moved) if isfinite(moved) else side
    return m.Arith((side, tolerance), op)


def _snapped(part: Inexact) -> m.Expr:
    if not part.absolute or part.whole:
        return part.value
    return m.Call("snap", (part.value, expression(part.absolute)))


def _may_divide_by_zero(node: m.Arith) -> bool:
    divisors = (operand for op, operand in zip(node.ops, node.operands[1:]) if op == "/")
    return any(not isinstance(divisor, m.Const) or divisor.value == 0 for divisor in divisors)


def _constant_factor(product: m.Arith, at: int) -> float | None:
    """The size of what one operand is multiplied by, if all the others are constants."""
    factors = []
    for position, (op, operand) in enumerate(zip("*" + product.ops, product.operands)):
        match operand:
            case _ if position == at and op == "*":
                pass
            case m.Const(int() | float() as value) if position != at and value:
                factors.append(abs(value) if op == "*" else 1 / abs(value))
            case _:
                return None
    return prod(factors, start=1.0)
