"""Three readings of a term: its value at a point, its range over a state, and its linear form.

Values and ranges are worked out in doubles and in printed order, as the engine does. Rounding never swaps two
numbers, so a range holds every value that the engine could get, to the last digit (Moore, Interval Analysis, 1966).
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property

from rulewright.bits import lowest, lowest_first
from rulewright.engine.solver.space import Piece, State, extent, value_of
from rulewright.engine.solver.variables import (
    NO,
    YES,
    Input,
    Op,
    Opaque,
    Pick,
    Sum,
    Table,
    Term,
    Tests,
    Variable,
    When,
    undecided,
)

EVERYTHING = -math.inf, math.inf


class Point(dict[Variable, Piece]):
    """A record, as the near end of a piece of each attribute. Other variables are worked out when asked for."""

    def __missing__(self, variable: Variable) -> Piece:
        match variable:
            case Sum():
                number = self.number(variable.term)
                piece = Piece(0.0, 1 << variable.partition.cell(number), number)
            case Table():
                piece = Piece(0.0, variable.cells[self.row(variable)])
            case Opaque():
                values = tuple(value_of(each, self[each]) for each in variable.inputs)
                piece = Piece(0.0, YES if variable.test(values) else NO)
        self[variable] = piece
        return piece

    def row(self, table: Table) -> int:
        """The first row that holds."""
        rows = table.rows
        alive = rows.possible
        for variable in rows.inputs:
            alive &= rows.verdicts[variable, self[variable].cells][0]
        return next(i for i in lowest_first(alive) if all(self[v].cells & mask for v, mask in rows.boxes[i].items()))

    def number(self, term: Term) -> float:
        # This is the innermost loop, where class patterns would cost twice the time.
        if isinstance(term, float):
            return term
        if isinstance(term, When):
            for variable, mask in term.tests:
                if not self[variable].cells & mask:
                    return 0.0
            return self.number(term.term)
        if isinstance(term, Input):
            return self[term].near
        if isinstance(term, Pick):
            return term.numbers[lowest(self[term.variable].cells)]
        total, *rest = map(self.number, term.operands)
        for op, x in zip(term.ops, rest):
            total = total + x if op == "+" else total - x if op == "-" else total * x if op == "*" else x and total / x
        return total

    def broken(self, state: State) -> list[Variable]:
        """The requirements of a state that it does not meet, each before those that depend on it."""
        failed = [v for v, mask in state.masks.items() if v not in state.best and not self[v].cells & mask]
        return sorted(failed, key=lambda variable: variable.rank)


def cells_left(variable: Variable, state: State) -> int:
    return variable.reachable(state.masks) if isinstance(variable, Table) else state.masks.get(variable, variable.full)


def interval(term: Term, state: State) -> tuple[float, float]:
    """Bounds on a term. They meet once all that it reads is decided."""
    match term:
        case float():
            return term, term
        case When(tests, inner):
            if (left := undecided(tests, state.masks)) is None:
                return 0.0, 0.0
            low, high = interval(inner, state)
            return (min(low, 0.0), max(high, 0.0)) if left else (low, high)
        case Input():
            return state.span(term)
        case Pick(variable, numbers):
            ends = [numbers[cell] for cell in lowest_first(cells_left(variable, state))] or [0.0]
            return min(ends), max(ends)
        case Op(operands, ops):
            low, high = interval(operands[0], state)
            for op, operand in zip(ops, operands[1:]):
                low, high = _combine(low, high, op, *interval(operand, state))
            return (low, high) if low <= high else EVERYTHING


def _combine(low: float, high: float, op: str, least: float, most: float) -> tuple[float, float]:
    if op in "+-":
        return (low + least, high + most) if op == "+" else (low - most, high - least)
    if op == "*":
        ends = [x * y if x and y else 0.0 for x in (low, high) for y in (least, most)]
    elif least < 0 < most:
        return EVERYTHING
    else:
        # Division by zero gives 0 here, and the doubles on either side of zero give the most.
        divisors = (least or math.ulp(0), most or -math.ulp(0)) if least < most else (least,)
        ends = [y and x / y for x in (low, high) for y in (least, most, *divisors)]
    return EVERYTHING if any(map(math.isnan, ends)) else (min(ends), max(ends))


def out_of_reach(total: Sum, state: State) -> bool:
    """Whether its range shows that a sum cannot meet its requirement."""
    first, last = map(total.partition.cell, interval(total.term, state))
    return not state.masks[total] & (2 << last) - (1 << first)


def required(total: Sum, state: State) -> tuple[float, float]:
    """The lowest and highest value that meets a sum's requirement."""
    mask = state.masks[total]
    return extent(total.partition, lowest(mask), mask.bit_length() - 1)


@dataclass
class Linear:
    """A constant, plus weights: each counts where its tests pass, times an attribute if it has one.

    It is the same in exact arithmetic as the term that it came from. `size` adds up all that went into the
    constant, whatever its sign, and so bounds the rounding in it.
    """

    constant: float = 0.0
    size: float = 0.0
    weights: list[tuple[float, Tests, Input | None]] = field(default_factory=list)

    def add(self, term: Term, scale: float, tests: Tests, state: State) -> bool:
        """Add a multiple of a term where some tests pass. False if the term is not linear."""
        match term:
            case When():
                left = undecided(term.tests, state.masks)
                return left is None or self.add(term.term, scale, (*tests, *left), state)
            case float() if tests:
                self.weights.append((scale * term, tests, None))
            case float():
                self.constant += scale * term
                self.size += abs(scale * term)
            case Input():
                first, *others = state.left(term)
                if not others and first.near == first.far:
                    return self.add(first.near, scale, tests, state)
                self.weights.append((scale, tests, term))
            case Pick(variable, numbers):
                cells = cells_left(variable, state)
                for cell in lowest_first(cells):
                    test = ((variable, 1 << cell),) * (cells.bit_count() > 1)
                    self.add(numbers[cell], scale, tests + test, state)
            case Op(operands, ops) if ops[0] in "+-":
                return all(
                    self.add(x, -scale if op == "-" else scale, tests, state) for op, x in zip("+" + ops, operands)
                )
            case Op(operands, ops):
                moving = []
                for op, operand in zip("*" + ops, operands):
                    low, high = interval(operand, state)
                    if low == high:
                        scale = scale * low if op == "*" else low and scale / low
                    elif op == "/":
                        return False
                    else:
                        moving.append(operand)
                return len(moving) < 2 and self.add(moving[0] if moving else 1.0, scale, tests, state)
        return math.isfinite(scale)

    @cached_property
    def is_plain(self) -> bool:
        """Whether it is a weighted sum of attributes, with no tests."""
        return all(attribute and not tests for _, tests, attribute in self.weights)

    def switch(self, state: State) -> tuple[Variable, int] | None:
        """A test that has yet to settle whether some attribute is added."""
        for _, tests, attribute in self.weights:
            if attribute and tests and (left := undecided(tests, state.masks)):
                return left[0]
        return None


def linear(total: Sum, state: State) -> Linear | None:
    """A sum's form throughout a state, with what is fixed there taken as constant. None if it is not linear."""
    form = Linear()
    return form if form.add(total.term, 1.0, (), state) else None
