"""Lowered expressions in the few forms that FEEL has, and with no infinities, which it lacks.

For us a number over zero lies beyond every threshold. In FEEL it is null. So it is written as that number times
10 ** 100, and whatever is past 10 ** 50 is treated as an infinity would be:

    debt / income    ->    if income = 0 then (if debt = 0 then null else debt * 10 ** 100) else debt / income

In what comes out, "/" is FEEL's own division. It is never given a zero, nor a function a null: the standard has those
give null, but engines also report an error, and then give up the whole decision.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple, assert_never

from rulewright.grammar import model as m
from rulewright.grammar.functions.table import BY_KEY
from rulewright.grammar.operators import NEGATED, RANKING
from rulewright.grammar.walk import walk
from rulewright.interchange.feel.syntax import FeelError
from rulewright.interchange.logic import Test, condition, every, some

ZERO, ONE, HALF = m.Const(0), m.Const(1), m.Const(0.5)
INFINITY = m.Call("power", (m.Const(10), m.Const(100)))
LARGEST_FINITE = m.Call("power", (m.Const(10), m.Const(50)))
LARGEST_EXPONENT = m.Const(700)  # Engines take `exp` in doubles, which overflow soon after.
_KEEPS_INFINITY = ("abs", "min", "max", "floor", "ceiling")
_LARGE = 200  # nodes. Tests for null are shortened only in what is small enough to be read.
_TAKES_NULL = ("list", "coalesce", "instant")
# The functions that are missing just where an argument is.
_STRICT: tuple[str, ...] = (*_KEEPS_INFINITY, "exp", "size", "upper", "lower", "length", "concat", "timestamp_to_date")
_STRICT += ("year", "month", "day", "weekday", "hour", "minute", "days_between", "months_between", "years_between")


class Term(NamedTuple):
    expr: m.Expr
    unbounded: bool = False  # It may stand for an infinity.


@dataclass
class Finite:
    """`domains` has the inputs, and any other names that are never missing. `unbounded` names may be infinite."""

    domains: Mapping[str, m.Attribute]
    facts: Mapping[str, frozenset[tuple[m.Value, ...]]]
    unbounded: set[str] = field(default_factory=set)

    def may_be_missing(self, node: m.Expr) -> bool:
        match node:
            case m.Const():
                return False
            case m.Name(name):
                return name not in self.domains or self.domains[name].optional
            case m.Arith(operands, ops):
                divisors = [operand for op, operand in zip(ops, operands[1:]) if op == "/"]
                return any(map(self._may_be_zero, divisors)) or any(map(self.may_be_missing, operands))
            case m.If(_, then, otherwise):
                return self.may_be_missing(then) or self.may_be_missing(otherwise)
            case m.Call(key, args) if key in _STRICT or node in (INFINITY, LARGEST_FINITE):
                return any(map(self.may_be_missing, args))
        return True

    def _may_be_zero(self, node: m.Expr) -> bool:
        if isinstance(node, m.Name) and (domain := self.domains.get(node.name)):
            return not (isinstance(domain.low, int | float) and domain.low > 0)
        return not (isinstance(node, m.Const) and node.value)

    def condition(self, node: m.Condition) -> m.Condition:
        match node:
            case m.Compare(left, op, right):
                one, two = self.term(left), self.term(right)
                test = m.Compare(one.expr, op, two.expr)
                if not (one.unbounded and two.unbounded):
                    return test
                # Two infinities of one sign are equal.
                above = m.And((m.Compare(one.expr, ">", LARGEST_FINITE), m.Compare(two.expr, ">", LARGEST_FINITE)))
                below = m.And(
                    (m.Compare(one.expr, "<", _minus(LARGEST_FINITE)), m.Compare(two.expr, "<", _minus(LARGEST_FINITE)))
                )
                if op in ("=", "<=", ">="):
                    return m.Or((test, above, below))
                return m.And((test, m.Not(above), m.Not(below)))
            case m.In(subject, values):
                return m.In(self.term(subject).expr, values)
            case m.Missing(subject):
                value = self.term(subject).expr
                return m.Missing(value) if self.may_be_missing(value) else m.Or(())
            case m.Not(m.Not(part)):
                return self.condition(part)
            case m.Not(m.Or(parts)) if parts:
                return m.And(tuple(self.condition(m.Not(part)) for part in parts))
            case m.Not(part):
                inner = self.condition(part)
                match inner:
                    case m.Compare(left, op, right) if op in RANKING:
                        if not self.may_be_missing(left) and not self.may_be_missing(right):
                            return m.Compare(left, NEGATED[op], right)
                return m.Not(inner)
            case m.And(parts) | m.Or(parts):
                return type(node)(tuple(map(self.condition, parts)))
            case m.AtLeast(count, parts):
                counted = [m.If(self.condition(part), ONE, ZERO) for part in parts]
                return m.Compare(_sum(counted), ">=", m.Const(count))
            case m.Atom(relation, args):
                return self._looked_up([self.term(arg).expr for arg in args], sorted(self.facts[relation]))
            case _:
                assert_never(node)

    def _looked_up(self, args: Sequence[m.Expr], rows: Sequence[tuple[m.Value, ...]]) -> m.Condition:
        """DMN has no relations, so their present facts are written out."""
        if len(args) == 1:
            return m.In(args[0], tuple(row[0] for row in rows))
        matches = (every(m.Compare(arg, "=", m.Const(cell)) for arg, cell in zip(args, row)) for row in rows)
        return condition(some(matches))

    def outcome(self, node: m.Expr) -> m.Expr:
        """A value that a decision gives, which is null where it would be infinite."""
        term = self.term(node)
        return _null_where(_is_infinite(term), term.expr)

    def term(self, node: m.Expr) -> Term:
        match node:
            case m.Name(name):
                return Term(node, name in self.unbounded)
            case m.If(when, then, otherwise):
                one, two = self.term(then), self.term(otherwise)
                return Term(m.If(self.condition(when), one.expr, two.expr), one.unbounded or two.unbounded)
            case m.Arith(operands, ops) if ops[0] in "+-":
                terms = list(map(self.term, operands))
                total = m.Arith(tuple(term.expr for term in terms), ops)
                signed = [
                    term._replace(expr=_minus(term.expr)) if op == "-" else term for op, term in zip("+" + ops, terms)
                ]
                clash = infinities_cancel([(True, term) for term in signed])
                return Term(_null_where(clash, total), any(term.unbounded for term in terms))
            case m.Arith(operands, ops):
                result, *rest = map(self.term, operands)
                for op, operand in zip(ops, rest):
                    result = self._product(result, operand) if op == "*" else self._quotient(result, operand)
                return result
            case m.Call("missing"):
                return Term(m.GAP)
            case m.Call(key, args):
                terms = list(map(self.term, args))
                if key in _TAKES_NULL:
                    return self._call(key, terms)
                found = self._call(key, list(map(_unguarded, terms)))
                gaps = self._is_missing(*(term.expr for term in terms))
                return found._replace(expr=_null_where(gaps, found.expr))
        return Term(node)

    def _product(self, one: Term, two: Term) -> Term:
        undefined = some(every([_is_infinite(a), self._is_zero(b.expr)]) for a, b in ((one, two), (two, one)))
        return Term(_null_where(undefined, _times(one.expr, "*", two.expr)), one.unbounded or two.unbounded)

    def _quotient(self, one: Term, two: Term) -> Term:
        value: m.Expr = _times(one.expr, "/", two.expr)
        if by_zero := self._is_zero(two.expr):
            beyond = _null_where(self._is_zero(one.expr), _times(one.expr, "*", INFINITY))
            value = m.If(condition(by_zero), beyond, value)
        if two.unbounded:
            is_null = some([_is_infinite(one), self._is_missing(one.expr)])
            value = m.If(condition(_is_infinite(two)), _null_where(is_null, ZERO), value)
        return Term(value, one.unbounded or bool(by_zero))

    def _is_missing(self, *nodes: m.Expr) -> Test:
        """Where any of these is missing, told from its parts if it need not be worked out."""
        found = some(map(self._gap_test, nodes))
        return some(dict.fromkeys(found.parts)) if isinstance(found, m.Or) and not _is_large(found) else found

    def _gap_test(self, node: m.Expr) -> Test:
        match node:
            case m.If(when, m.Call("missing"), otherwise):
                return some([when, self._gap_test(otherwise)])
            case m.If(_, then, otherwise) if not _is_large(node):
                if (test := self._is_missing(then)) == self._is_missing(otherwise):
                    return test
            case m.Arith(operands, ops):
                if not any(self._may_be_zero(operand) for op, operand in zip(ops, operands[1:]) if op == "/"):
                    return self._is_missing(*operands)
            case m.Call(key, args) if key in _STRICT:
                return self._is_missing(*args)
        return self.may_be_missing(node) and m.Missing(node)

    def _is_zero(self, node: m.Expr) -> Test:
        return self._may_be_zero(node) and m.Compare(node, "=", ZERO)

    def _call(self, key: str, terms: Sequence[Term]) -> Term:
        args, unbounded = tuple(term.expr for term in terms), any(term.unbounded for term in terms)
        plain = m.Call(key, args)
        match key, args:
            case "clip", (value, low, high):
                return Term(m.Call("min", (m.Call("max", (value, low)), high)), any(x.unbounded for x in terms[1:]))
            case "round", (value, *places):
                return Term(_rounded(value, places[0] if places else ZERO), unbounded)
            case "interpolate", (value, *knots):
                return Term(_interpolated(value, knots))
            case "logistic", (value,):
                exponent = _minus(_clipped(value, LARGEST_EXPONENT) if unbounded else value)
                return Term(m.Arith((ONE, m.Arith((ONE, m.Call("exp", (exponent,))), "+")), "/"))
            case "coalesce", (*earlier, found):
                for value in reversed(earlier):
                    found = m.If(m.Missing(value), found, value)
                return Term(found, unbounded)
            case "boolean_to_number", (value,):
                return Term(m.If(m.Compare(value, "=", m.Const(True)), ONE, ZERO))
            case "sqrt" | "exp" | "log", (value,):
                return self._curve(key, terms[0])
            case "power", (base, exponent) if not unbounded:
                is_negative = not isinstance(exponent, m.Const) or str(exponent.value).startswith("-")
                beyond = is_negative and every([self._is_zero(base), m.Compare(exponent, "<", ZERO)])
                return Term(m.If(condition(beyond), INFINITY, plain), True) if beyond else Term(plain)
            case "remainder", (_, divisor):
                return Term(_null_where(some([self._is_zero(divisor), *map(_is_infinite, terms)]), plain))
            case "mean" | "least_item" | "greatest_item" | "earliest_item" | "latest_item", (items,):
                return Term(_null_where(m.Compare(m.Call("size", (items,)), "=", ZERO), plain))
            case "sum", (items,):
                return Term(m.If(m.Compare(m.Call("size", (items,)), "=", ZERO), ZERO, plain))
        if unbounded and key not in _KEEPS_INFINITY:
            raise FeelError(f"FEEL has no infinity, and a division by zero could give {BY_KEY[key].name or key} one")
        return Term(plain, unbounded)

    def _curve(self, key: str, term: Term) -> Term:
        """`sqrt`, `exp` or `log`, each of which rises without bound."""
        value: m.Expr = m.Call(key, (term.expr,))
        if key != "exp":
            value = _null_where(m.Compare(term.expr, "<", ZERO), value)
        at_zero = key == "log" and self._is_zero(term.expr)
        if at_zero:
            value = m.If(condition(at_zero), _minus(INFINITY), value)
        if term.unbounded and key == "exp":
            value = m.If(m.Compare(term.expr, "<", _minus(LARGEST_FINITE)), ZERO, value)
        if term.unbounded:
            value = m.If(m.Compare(term.expr, ">", LARGEST_FINITE), INFINITY, value)
        return Term(value, term.unbounded or bool(at_zero))


def infinities_cancel(added: Sequence[tuple[Test, Term]]) -> Test:
    """Where a sum is missing, as it adds infinities of both signs. Each term is added where its test holds."""
    unbounded = [(when, term.expr) for when, term in added if term.unbounded]
    if len(unbounded) < 2:
        return False
    above = some(every([when, m.Compare(value, ">", LARGEST_FINITE)]) for when, value in unbounded)
    below = some(every([when, m.Compare(value, "<", _minus(LARGEST_FINITE))]) for when, value in unbounded)
    return every([above, below])


def _is_large(node: m.Node) -> bool:
    return any(islice(walk(node), _LARGE, None))


def _unguarded(term: Term) -> Term:
    """The term without its own test for null, for where that has been made already."""
    if isinstance(term.expr, m.If) and term.expr.then == m.GAP:
        return term._replace(expr=term.expr.otherwise)
    return term


def _is_infinite(term: Term) -> Test:
    return term.unbounded and m.Or(
        (m.Compare(term.expr, ">", LARGEST_FINITE), m.Compare(term.expr, "<", _minus(LARGEST_FINITE)))
    )


def _null_where(test: Test, value: m.Expr) -> m.Expr:
    return value if test is False else m.If(condition(test), m.GAP, value)


def _minus(value: m.Expr) -> m.Expr:
    return m.Arith((m.Const(-1), value), "*")


def _times(one: m.Expr, op: str, two: m.Expr) -> m.Arith:
    if isinstance(one, m.Arith) and one.ops[0] in "*/":
        return m.Arith((*one.operands, two), one.ops + op)
    return m.Arith((one, two), op)


def _sum(values: Sequence[m.Expr]) -> m.Expr:
    return m.Arith(tuple(values), "+" * (len(values) - 1)) if len(values) > 1 else values[0]


def _clipped(value: m.Expr, size: m.Expr) -> m.Expr:
    least = _minus(size)
    return m.If(m.Compare(value, ">", size), size, m.If(m.Compare(value, "<", least), least, value))


def _rounded(value: m.Expr, places: m.Expr) -> m.Expr:
    """Halves away from zero. The one rounding that every version of FEEL has takes them to the even side."""
    if not isinstance(places, m.Const) or not isinstance(places.value, int | float):
        raise FeelError("round is written in FEEL only where its places are a constant")
    scale = m.Const(10 ** abs(int(places.value)))
    there, back = "*/" if places.value >= 0 else "/*"
    steps = _times(value, there, scale) if places.value else value
    down, up = m.Call("ceiling", (m.Arith((steps, HALF), "-"),)), m.Call("floor", (m.Arith((steps, HALF), "+"),))
    whole = m.If(m.Compare(value, "<", ZERO), down, up)
    return _times(whole, back, scale) if places.value else whole


def _interpolated(value: m.Expr, knots: Sequence[m.Expr]) -> m.Expr:
    """The first height, plus as much of each segment's rise as the value has passed."""
    xs, ys = knots[::2], knots[1::2]
    rises: list[m.Expr] = []
    for left, right, low, high in zip(xs, xs[1:], ys, ys[1:]):
        passed = m.Arith((m.Call("min", (m.Call("max", (value, left)), right)), left), "-")
        rises.append(m.Arith((m.Arith((high, low), "-"), passed, m.Arith((right, left), "-")), "*/"))
    return _sum([ys[0], *rises])
