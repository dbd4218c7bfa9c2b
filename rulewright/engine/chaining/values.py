"""Values as small integers, and what arithmetic, comparisons and aggregates make of them."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Any, TypeAlias, assert_never

from rulewright.grammar import model as m
from rulewright.grammar.operators import ARITHMETIC, RANKING
from rulewright.grammar.terms import Iri, Literal

Row: TypeAlias = tuple[int, ...]

MISSING = 0
EXACT = 2**53  # doubles hold every whole number up to here
_FAMILY = {bool: 0, int: 1, float: 1, date: 2, str: 3, Iri: 4, Literal: 5, type(None): 6}


class Values(dict[Any, int]):
    """An id for each value. 1 and 1.0 share one; true, which Python takes for 1, has its own."""

    def __init__(self) -> None:
        super().__init__({None: MISSING})
        self.listed: list[Any] = [None, False, True]
        self.views: dict[Any, Any] = {}  # arrays over `listed`, kept by `arrays.view`

    def __missing__(self, value: Any) -> int:
        if isinstance(value, float):
            if value != value:
                return MISSING
            if value.is_integer() and abs(value) <= EXACT:
                value = int(value)
        self.listed.append(value)
        found = self[value] = len(self.listed) - 1
        return found

    def id(self, value: Any) -> int:
        return 1 + value if type(value) is bool else self[value]

    def ids(self, cells: Sequence[Any]) -> list[int]:
        return list(map(self.id if bool in set(map(type, cells)) else self.__getitem__, cells))


def sort_key(value: Any) -> tuple[int, Any]:
    """An order over values of every type, with the missing one last."""
    if type(value) is Iri:
        return _FAMILY[Iri], value.text
    if type(value) is Literal:
        return _FAMILY[Literal], (value.scale, value.value)
    return _FAMILY.get(type(value), 3), 0 if value is None else value


def expression(expr: m.Expr, slots: Mapping[str, int], values: Values) -> Callable[[Row], Any]:
    """A function from a row of ids to the expression's value. It raises OverflowError past the largest double."""
    if isinstance(expr, m.Const):
        return lambda _: expr.value
    if isinstance(expr, m.Var):
        listed, slot = values.listed, slots[expr.name]
        return lambda row: listed[row[slot]]
    if isinstance(expr, m.Name | m.Aggregate):
        raise TypeError(f"A goal holds only constants, variables and arithmetic, not {expr!r}.")
    if not isinstance(expr, m.Arith):
        assert_never(expr)
    first, *others = (expression(operand, slots, values) for operand in expr.operands)
    rest = [(ARITHMETIC[op], operand) for op, operand in zip(expr.ops, others)]

    def compute(row: Row) -> float | None:
        total = first(row)
        for apply, operand in rest:
            value = operand(row)
            if type(total) not in (int, float) or type(value) not in (int, float):
                return None
            if apply is operator.truediv and not value:
                return None
            total = apply(float(total), value)
        if math.isinf(total):
            raise OverflowError
        return total

    return compute


def predicate(
    test: m.Compare | m.In | m.Missing, slots: Mapping[str, int], values: Values, order: Sequence[m.Value] = ()
) -> Callable[[Row], bool]:
    """A function that says whether a row of ids passes. With an `order`, values are ranked by their place in it."""
    if not isinstance(test, m.Compare):
        subject = expression(test.subject, slots, values)
        allowed = set(map(sort_key, test.values if isinstance(test, m.In) else [None]))
        return lambda row: sort_key(subject(row)) in allowed
    left, right = (expression(side, slots, values) for side in (test.left, test.right))
    rank, equal, places = RANKING.get(test.op), test.op == "=", {value: at for at, value in enumerate(order)}

    def compare(row: Row) -> bool:
        one, two = left(row), right(row)
        if rank and places:
            one, two = places.get(one), places.get(two)
        if one is None or two is None:
            return False
        alike = _FAMILY.get(type(one)) == _FAMILY.get(type(two))
        if alike and rank and type(one) is Literal:
            return one.scale == two.scale and rank(one.value, two.value)
        if alike and rank and type(one) is Iri:
            return rank(one.text, two.text)
        return (alike and rank(one, two)) if rank else (alike and one == two) == equal

    return compare


def aggregate(function: str, cells: Sequence[Any], order: Sequence[m.Value] = ()) -> Any:
    """The count, sum, mean, min or max of the values that are not missing. Sums do not depend on their order."""
    if function in ("sum", "mean"):
        numbers = [cell for cell in cells if type(cell) in (int, float)]
        total = math.fsum(numbers)
        return total if function == "sum" else total / len(numbers) if numbers else None
    present = [cell for cell in cells if cell is not None]
    if function == "count":
        return len(present)
    kinds = set(map(type, present))
    key = order.index if order else sort_key if len(kinds) > 1 or kinds & {Iri, Literal} else None
    return (min if function == "min" else max)(present, key=key, default=None)
