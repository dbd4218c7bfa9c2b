"""What arithmetic, comparisons and aggregates make of the values in one row. Numbers are the decimals as written."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from functools import partial
from typing import Any, TypeAlias, assert_never

from rulewright.engine.chaining.calls import call
from rulewright.engine.chaining.values import FAMILY, Row, Values, sort_key, text_rank
from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.grammar import operators
from rulewright.grammar.decimals import Rounding
from rulewright.grammar.functions.table import BY_KEY
from rulewright.grammar.operators import RANKING
from rulewright.grammar.terms import INSTANT, Iri, Literal, as_moment
from rulewright.grammar.tolerances import ROUNDING, Inexact

Tested: TypeAlias = m.Compare | m.In | m.Missing

_ARITHMETIC = operators.ARITHMETIC | {"/": operators.divide}
_NUMBERS = (int, float)


class _Decimals(Rounding):
    def inexact(self, node: m.Expr, depth: int = 0) -> Inexact:
        match node:
            case m.Var():  # It can hold what a division by zero gave.
                return Inexact(node, finite=False)
            case m.Call(function, args) if function not in BY_KEY and function != "missing":
                return Inexact(m.Call(function, tuple(map(self.tidy, args))))  # A cast, whose form is not known yet.
        return super().inexact(node, depth)


def as_decimal(expr: m.Expr) -> m.Expr:
    """The expression for a value that a variable takes: 0.1 + 0.2 is 0.3."""
    return _Decimals().tidy(expr)


def in_doubles(test: Tested) -> m.Condition:
    """A test of numbers, as doubles must make it. It is the test itself where they already get it right."""
    if isinstance(test, m.Compare):
        return _Decimals().compare(test)
    return _Decimals().among(test) if isinstance(test, m.In) else test


def expression(expr: m.Expr, slots: Mapping[str, int], values: Values) -> Callable[[Row], Any]:
    """A function from a row of ids to the expression's value. It raises OverflowError past the largest double."""
    match expr:
        case m.Const(value):
            return lambda _: value
        case m.Var(name):
            listed, slot = values.listed, slots[name]
            return lambda row: listed[row[slot]]
        case m.Arith(operands, ops):
            return _arithmetic([expression(operand, slots, values) for operand in operands], ops)
        case m.Call("tidy", (computed, tolerance)):
            return _tidied(expression(computed, slots, values), expression(tolerance, slots, values))
        case m.Call("magnitude", (arg,)):  # Every tolerance calls this, so it is spared the search for a form.
            size = expression(arg, slots, values)
            return lambda row: operators.magnitude(number) if type(number := size(row)) in _NUMBERS else None
        case m.Call(function, args):
            given = [expression(arg, slots, values) for arg in args]
            apply = _in_every_zone(partial(call, function), values)
            return lambda row: apply([arg(row) for arg in given])
        case m.If(when, then, otherwise):
            holds = _condition(when, lambda test: predicate(test, slots, values))
            one, other = expression(then, slots, values), expression(otherwise, slots, values)
            return lambda row: one(row) if holds(row) else other(row)
        case m.Name() | m.Aggregate():
            raise TypeError(f"A goal holds only constants, variables, arithmetic and functions, not {expr!r}.")
        case _:
            assert_never(expr)


def _in_every_zone(function: Callable[[list[Any]], Any], values: Values) -> Callable[[list[Any]], Any]:
    """The function, refusing where it matters which spelling of an instant a fact has, as that is not kept."""

    def apply(args: list[Any]) -> Any:
        result = function(args)
        for at, arg in enumerate(args if values.in_other_zones else ()):
            for other in values.in_other_zones.get(arg, {}).copy().values():
                if (rival := function([*args[:at], other, *args[at + 1 :]])) != result:
                    raise DataError(
                        f"The facts have one instant in two time zones, as {arg} and {other}. To rules these are one "
                        "value, so its date and hour are not known. Write both in one zone."
                    )
                values.add_zone(result, rival)  # A timestamp that is made from it is in doubt too.
        return result

    return apply


def _arithmetic(operands: Sequence[Callable[[Row], Any]], ops: str) -> Callable[[Row], float | None]:
    first, rest = operands[0], [(_ARITHMETIC[op], operand) for op, operand in zip(ops, operands[1:])]

    def compute(row: Row) -> float | None:
        total = first(row)
        for apply, operand in rest:
            before, value = total, operand(row)
            if type(before) not in _NUMBERS or type(value) not in _NUMBERS:
                return None
            total = apply(float(before), value)
            if math.isinf(total) and value and math.isfinite(before) and math.isfinite(value):
                raise OverflowError
        return None if math.isnan(total) else total

    return compute


def _tidied(computed: Callable[[Row], Any], tolerance: Callable[[Row], Any]) -> Callable[[Row], Any]:
    def tidy(row: Row) -> Any:
        value = computed(row)
        # A whole number has no rounding error to remove, so its tolerance need not be worked out.
        return operators.tidy(value, tolerance(row) or 0) if type(value) is float and value % 1 else value

    return tidy


def predicate(
    test: Tested, slots: Mapping[str, int], values: Values, order: Sequence[m.Value] = ()
) -> Callable[[Row], bool]:
    """A function that says whether a row of ids passes. With an `order`, values are ranked by their place in it."""
    if isinstance(test, m.Compare):
        sides = [as_decimal(test.left), as_decimal(test.right)]
        plain = _plain(m.Compare(sides[0], test.op, sides[1]), slots, values, order)
    else:
        sides = [as_decimal(test.subject)]
        plain = _plain(replace(test, subject=sides[0]), slots, values, order)
    if order or (tolerant := in_doubles(test)) is test:
        return plain
    written = (test.left, test.right) if isinstance(test, m.Compare) else (test.subject,)
    others = [expression(side, slots, values) for side in written if not isinstance(side, m.Arith)]
    of_numbers = _condition(tolerant, lambda each: _plain(each, slots, values, ()))
    return lambda row: of_numbers(row) if all(type(side(row)) in _NUMBERS for side in others) else plain(row)


def _condition(node: m.Condition, tester: Callable[[Tested], Callable[[Row], bool]]) -> Callable[[Row], bool]:
    match node:
        case m.Compare() | m.In() | m.Missing():
            return tester(node)
        case m.Not(part):
            negated = _condition(part, tester)
            return lambda row: not negated(row)
        case m.And() | m.Or() | m.AtLeast():
            parts = [_condition(part, tester) for part in node.parts]
            least = node.count if isinstance(node, m.AtLeast) else len(parts) if isinstance(node, m.And) else 1
            return lambda row: sum(part(row) for part in parts) >= least
        case m.Atom():
            raise TypeError(f"A value cannot read a relation, as {node!r} does.")
        case _:
            assert_never(node)


def _plain(test: Tested, slots: Mapping[str, int], values: Values, order: Sequence[m.Value]) -> Callable[[Row], bool]:
    if not isinstance(test, m.Compare):
        subject = expression(test.subject, slots, values)
        allowed = set(map(sort_key, test.values if isinstance(test, m.In) else [None]))
        return lambda row: sort_key(subject(row)) in allowed
    left, right = (expression(side, slots, values) for side in (test.left, test.right))
    rank, equal, places = RANKING.get(test.op), test.op == "=", {value: at for at, value in enumerate(order)}

    def compare(sides: list[Any]) -> bool:
        one, two = sides
        if rank and places:
            one, two = places.get(one), places.get(two)
        if one is None or two is None:
            return False
        kinds = {type(one), type(two)}
        if rank and kinds == {str}:
            return rank(text_rank(one), text_rank(two))
        if kinds == {Literal, datetime}:
            is_instant = (one if type(one) is Literal else two).scale == INSTANT
            return (is_instant and rank(as_moment(one), as_moment(two))) if rank else (one == two) == equal
        if rank and kinds == {Literal, date}:
            one, two = as_moment(one), as_moment(two)
            kinds = {type(one), type(two)}
        if kinds == {date, datetime}:  # A timestamp serves as the date on which it is written.
            one, two = one.toordinal(), two.toordinal()
        alike = FAMILY.get(type(one)) == FAMILY.get(type(two))
        if alike and rank and type(one) is Literal:
            return one.scale == two.scale and rank(one.value, two.value)
        if alike and rank and type(one) is Iri:
            return rank(one.text, two.text)
        return (alike and rank(one, two)) if rank else (alike and one == two) == equal

    holds = _in_every_zone(compare, values)
    return lambda row: holds([left(row), right(row)])


def aggregate(function: str, cells: Sequence[Any], order: Sequence[m.Value] = ()) -> Any:
    """The count, sum, mean, min or max of the values that are not missing. Sums do not depend on their order."""
    if function in ("sum", "mean"):
        numbers = [cell for cell in cells if type(cell) in (int, float)]
        if not numbers:
            return 0 if function == "sum" else None
        return _share_of_sum(numbers, len(numbers) if function == "mean" else 1)
    present = [cell for cell in cells if cell is not None]
    if function == "count":
        return len(present)
    kinds = set(map(type, present))
    key = order.index if order else sort_key if len(kinds) > 1 or kinds & {str, Iri, Literal, tuple} else None
    return (min if function == "min" else max)(present, key=key, default=None)


def _share_of_sum(numbers: Sequence[float], parts: int) -> float | None:
    if math.inf in numbers and -math.inf in numbers:
        return None
    share = math.fsum(numbers) / parts
    return share if share % 1 == 0 else operators.tidy(share, ROUNDING * math.fsum(map(abs, numbers)) / parts)
