"""FEEL's operators in our terms. Where the two differ, as on `null != 1` and on dividing by zero, it is written out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from rulewright.grammar import model as m
from rulewright.grammar.operators import NEGATED, OPERATORS
from rulewright.interchange.feel import values as v
from rulewright.interchange.feel.syntax import FeelError
from rulewright.interchange.feel.values import DAYS, MONTHS, NULL, Scalar, Truth, Value
from rulewright.interchange.logic import Test, every, some

_RANKED = ("number", "date", "timestamp", MONTHS, DAYS)
ZERO = v.constant(0)


def conjunction(parts: Sequence[Truth]) -> Truth:
    nullable = any(part.nullable for part in parts)
    return Truth(every(part.true for part in parts), some(part.false for part in parts), nullable)


def disjunction(parts: Sequence[Truth]) -> Truth:
    return opposite(conjunction([opposite(part) for part in parts]))


def opposite(part: Truth) -> Truth:
    return Truth(part.false, part.true, part.nullable)


def compare(left: Value, op: m.Operator, right: Value) -> Truth:
    if op in ("=", "!="):
        equal = _equal(left, right)
        return equal if op == "=" else opposite(equal)
    one, two = v.alike(left, right, "number")
    if one is NULL or two is NULL:
        return v.UNKNOWN
    _require_one_kind(one, two)
    if one.kind not in _RANKED and not one.ordered:
        raise FeelError(f'rules give {v.phrase(one)} no order, so "{op}" does not apply')
    if one.constant is not None and two.constant is not None:
        return v.certain(OPERATORS[op](one.constant, two.constant))
    holds, fails = m.Compare(one.expr, op, two.expr), m.Compare(one.expr, NEGATED[op], two.expr)
    return Truth(holds, fails, one.nullable or two.nullable)


def _equal(left: Value, right: Value) -> Truth:
    """Equality is never null: null equals itself, and nothing else."""
    if left is NULL or right is NULL:
        other = right if left is NULL else left
        return v.certain(some([v.is_null(other), v.has_no_matches(other)]))
    if isinstance(left, Truth) and isinstance(right, Scalar) and isinstance(right.constant, bool):
        return v.certain(left.true if right.constant else left.false)
    one, two = v.alike(left, right)
    _require_one_kind(one, two)
    if m.is_list(one.kind):
        raise FeelError("rules cannot compare whole lists")
    if one.constant is not None:
        one, two = two, one
    if two.constant is not None:
        return _among_constants(one, [two.constant])
    both_null = every([v.is_null(one), v.is_null(two)])
    return v.certain(some([m.Compare(one.expr, "=", two.expr), both_null]))


def _among_constants(subject: Scalar, constants: Sequence[m.Value]) -> Truth:
    found = v.is_among(subject, constants)
    if isinstance(found, m.Compare) and not subject.nullable:
        return Truth(found, replace(found, op="!="), nullable=False)
    return v.certain(found)


def _require_one_kind(one: Scalar, two: Scalar) -> None:
    if one.kind != two.kind:
        raise FeelError(f"it compares {v.phrase(one)} with {v.phrase(two)}")


def among(subject: Value, test: Value) -> Truth:
    """`subject in test`: it lies in a range, passes one of a list's items, or equals a value."""
    match test:
        case v.Range(bounds):
            return conjunction([compare(subject, op, bound) for op, bound in bounds])
        case v.Items([only]):
            return among(subject, only)
        case v.Items(items):
            return _among_items(subject, items)
        case Scalar(expr, kind) if m.is_list(kind):
            sought = v.scalar(subject, m.item_kind(kind))
            if sought.constant is not None and test.values is not None and sought.constant not in test.values:
                return v.certain(False)
            found = sought is not NULL and m.Compare(m.Call("contains", (expr, sought.expr)), "=", m.Const(True))
            return v.certain(found)
    return compare(subject, "=", test)


def _among_items(subject: Value, items: Sequence[Value]) -> Truth:
    """Constants are gathered into one set."""
    constants = [item for item in items if isinstance(item, Scalar) and item.constant is not None]
    if not constants or subject is NULL or constants[0].kind == "timestamp":
        return disjunction([among(subject, item) for item in items])
    held = v.scalar(subject, constants[0].kind)
    for item in constants:
        _require_one_kind(held, item)
    listed = _among_constants(held, [item.constant for item in constants])
    others = [item for item in items if not isinstance(item, Scalar) or item.constant is None]
    if others == [NULL] and isinstance(listed.true, m.Compare):  # This is just our own `!=`.
        return Truth(some([listed.true, v.is_null(held)]), replace(listed.true, op="!="), nullable=False)
    return disjunction([listed, *(among(held, item) for item in others)])


def called(function: str, kind: str, *args: Scalar, total: bool = True) -> Scalar:
    """One of our functions, which is null where an argument is. A `total` one is never null otherwise."""
    if any(arg is NULL for arg in args):
        return NULL
    nullable = not total or any(arg.nullable for arg in args)
    return Scalar(m.Call(function, tuple(arg.expr for arg in args)), kind, nullable)


def unless(undefined: Test, value: Scalar) -> Scalar:
    """The value, but null where it is undefined."""
    return v.scalar(v.choose(undefined, NULL, value))


def arithmetic(left: Value, op: str, right: Value) -> Scalar:
    one, two = v.alike(left, right, "number")
    if one is NULL or two is NULL:
        return NULL
    kinds = one.kind, two.kind
    if kinds == ("number", "number"):
        result = _joined(one, op, two, "number")
        return unless(compare(two, "=", ZERO).true, result) if op == "/" else result
    if kinds == ("text", "text") and op == "+":
        earlier = one.expr.args if isinstance(one.expr, m.Call) and one.expr.function == "concat" else (one.expr,)
        return Scalar(m.Call("concat", (*earlier, two.expr)), "text", one.nullable or two.nullable)
    if kinds == ("date", "date") and op == "-":
        return called("days_between", DAYS, two, one)
    if one.kind == "date" and two.kind in (MONTHS, DAYS) and op in "+-":
        step = two if op == "+" else negative(two)
        return called("add_months" if two.kind == MONTHS else "add_days", "date", one, step)
    if one.kind in (MONTHS, DAYS) and two.kind == "date" and op == "+":
        return arithmetic(two, op, one)
    if one.kind == two.kind and one.kind in (MONTHS, DAYS) and op in "+-":
        return _joined(one, op, two, one.kind)
    raise FeelError(f'rules have no "{op}" between {v.phrase(one)} and {v.phrase(two)}')


def _joined(one: Scalar, op: str, two: Scalar, kind: str) -> Scalar:
    operands: tuple[m.Expr, ...] = (one.expr,)
    ops = ""
    if isinstance(one.expr, m.Arith) and (one.expr.ops[0] in "+-") == (op in "+-"):
        operands, ops = one.expr.operands, one.expr.ops
    return Scalar(m.Arith((*operands, two.expr), ops + op), kind, one.nullable or two.nullable)


def negative(value: Value) -> Scalar:
    held = v.scalar(value, "number")
    if held is NULL:
        return NULL
    if held.kind not in ("number", MONTHS, DAYS):
        raise FeelError(f"{v.phrase(held)} has no negative")
    if held.constant is not None:
        return replace(v.constant(0 - held.constant), kind=held.kind)
    return Scalar(m.Arith((m.Const(-1), held.expr), "*"), held.kind, held.nullable)


def raised(base: Value, exponent: Value) -> Scalar:
    one, two = v.alike(base, exponent, "number")
    if {one.kind, two.kind} - {"number", "null"}:
        raise FeelError(f'rules have no "**" between {v.phrase(one)} and {v.phrase(two)}')
    divides_by_zero = every([compare(one, "=", ZERO).true, compare(two, "<", ZERO).true])
    return unless(divides_by_zero, called("power", "number", one, two, total=False))
