"""Where arithmetic leaves the range of doubles, which exact fractions never do.

`Magnitudes` works out, by interval arithmetic, how large and how small each expression can get. Nearly always that is
well within range, and the formulas are left as they are. Otherwise, as with `exp` of an unbounded score, they are made
to say what the engine does: a result that is too large is infinite, and one that is too small loses its digits.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from fractions import Fraction
from sys import float_info
from typing import NamedTuple

from rulewright.engine.lowering.lower import Choice, Formula, LoweredRules, Sum
from rulewright.engine.lowering.plan import nodes_of
from rulewright.engine.solver import arithmetic
from rulewright.engine.solver.arithmetic import Quantity
from rulewright.engine.solver.formulas import ZERO, Formulas, NearTie
from rulewright.engine.solver.inputs import Input
from rulewright.grammar import model as m
from rulewright.grammar.curves import LARGEST_EXPONENT
from rulewright.grammar.walk import walk
from rulewright.records.cells import LARGEST_INTEGER

# Proofs cover an attribute up to this size, unless its range says more, and down to one over it. With no such limit,
# even `2 * x > 3 * y` would turn on records of 10^308, and next to nothing could be proved of any score.
LARGEST_INPUT = 1e30
_DIGITS = round(math.log10(LARGEST_INPUT))
WITHIN_SIZE = f", where numbers are zero or from 10^-{_DIGITS} to 10^{_DIGITS} in size"
LARGEST, SMALLEST = float_info.max, float_info.min  # The smallest is that with all its digits.
LONGEST_LIST = 1e9


class Magnitude(NamedTuple):
    """Bounds on the absolute value of a number, where that is finite and not zero."""

    smallest: float
    largest: float

    @staticmethod
    def of(values: Iterable[object]) -> Magnitude:
        sizes = [abs(float(value)) for value in values if isinstance(value, int | float) and value]
        return Magnitude(min(sizes), max(sizes)) if sizes else Magnitude(1.0, 1.0)

    def held(self) -> Magnitude:
        """Those of the double that holds the result."""
        return Magnitude(max(self.smallest, math.ulp(0.0)), min(self.largest, LARGEST))

    def combined(self, op: str, other: Magnitude) -> Magnitude:
        """Those of a product or a quotient."""
        one, two = self.held(), other.held()
        if op == "*":
            return Magnitude(one.smallest * two.smallest, one.largest * two.largest)
        return Magnitude(one.smallest / two.largest, one.largest / two.smallest)


def either(parts: Iterable[Magnitude]) -> Magnitude:
    smallest, largest = zip(*parts)
    return Magnitude(min(smallest), max(largest))


def added(parts: Iterable[Magnitude]) -> Magnitude:
    """Those of a sum, in which all but the last digit of the smallest part may cancel."""
    smallest, largest = zip(*[part.held() for part in parts] or [Magnitude(1.0, 1.0)])
    return Magnitude(min(smallest) * float_info.epsilon / 2, sum(largest))


ORDINARY = Magnitude(1 / LARGEST_INPUT, LARGEST_INPUT)
UNBOUNDED = Magnitude(0.0, math.inf)


class Magnitudes:
    """The magnitudes of some lowered rules' expressions, as they are before a double holds them.

    `inputs` may fix some attributes. Any other is no larger than `largest_input`, unless its range says so.
    """

    def __init__(self, rules: LoweredRules, inputs: Mapping[str, Input], largest_input: float = LARGEST_INPUT) -> None:
        self._rules, self._inputs, self._largest_input = rules, inputs, largest_input
        self._known: dict[str, Magnitude] = {}

    def of(self, node: m.Expr | m.Block) -> Magnitude:
        match node:
            case m.Const(value):
                return Magnitude.of([value])
            case m.Block():
                return Magnitude.of(rule.then for rule in walk(node) if isinstance(rule, m.Rule))
            case m.Name(name):
                if name not in self._known:
                    self._known[name] = self._of_name(name)
                return self._known[name]
            case m.Arith(operands, ops) if ops[0] in "+-":
                return added(map(self.of, operands))
            case m.Arith(operands, ops):
                found = self.of(operands[0])
                for op, operand in zip(ops, operands[1:]):
                    found = found.combined(op, self.of(operand))
                return found
            case m.If(_, then, otherwise):
                return either([self.of(then), self.of(otherwise)])
            case m.Call():
                return self._of_call(node)
        return ORDINARY

    def _of_name(self, name: str) -> Magnitude:
        match self._rules.steps.get(name):
            case Sum(lines=lines):
                return added(self.of(line.points) for line in lines)
            case Formula(value=value):
                return self.of(value)
            case Choice(leaves=leaves):
                return Magnitude.of(leaf.outcome for leaf in leaves)
        return self._of_input(name) if name in self._rules.inputs else ORDINARY

    def _of_input(self, name: str) -> Magnitude:
        attribute = self._rules.inputs[name]
        value = self._inputs[name].value if name in self._inputs else None
        if attribute.type not in ("number", "integer", "list of number"):
            return ORDINARY
        if isinstance(value, Fraction) and not m.is_list(attribute.type):  # A plan's record gives it.
            return Magnitude.of([float(value)])
        stated = Magnitude.of([attribute.low, attribute.high, *attribute.values, *attribute.code_values])
        is_bounded = attribute.low is not None and attribute.high is not None
        limit = LARGEST_INTEGER if attribute.type == "integer" else self._largest_input
        largest = stated.largest if is_bounded else max(stated.largest, limit)
        return Magnitude(1.0 if attribute.type == "integer" else min(stated.smallest, ORDINARY.smallest), largest)

    def _of_call(self, node: m.Call) -> Magnitude:
        args = [self.of(each).held() for each in node.args]
        match node.function:
            case "exp":
                return _exponential(args[0].largest)
            case "power":
                base, exponent = args
                return _exponential(exponent.largest * max(abs(math.log(end)) for end in base))
            case "logistic":
                return Magnitude(_exponential(args[0].largest + 1).smallest, 1.0)
            case "clip":
                return Magnitude(either(args).smallest, either(args[1:]).largest)
            case "sum":
                return Magnitude(added(args).smallest, args[0].largest * LONGEST_LIST).held()
            case "abs" | "min" | "max" | "coalesce" | "pick":
                return either(args)
            case "round" | "floor" | "ceiling":
                return either([added([args[0], Magnitude(1.0, 1.0)]), Magnitude(1.0, 2 * args[0].largest)]).held()
        # Any other gives a count, a date, a root, a logarithm or something between its arguments.
        return added([ORDINARY, *args]).held()


def overflows_only_on_huge_inputs(rules: LoweredRules, tests: Iterable[m.Condition] = ()) -> bool:
    """Whether numbers beyond `LARGEST_INPUT` could cause an overflow that the formulas do not follow."""
    nodes = walk(*tests, *(node for step in rules.steps.values() for node in nodes_of(step)))
    computed: list[m.Expr] = [node for node in nodes if isinstance(node, m.Arith | m.Call)]
    computed += [m.Name(name) for name, step in rules.steps.items() if isinstance(step, Sum)]
    covered, huge = Magnitudes(rules, {}), Magnitudes(rules, {}, largest_input=1e308)
    return any(covered.of(node).largest <= LARGEST < huge.of(node).largest for node in computed)


def _exponential(exponent: float) -> Magnitude:
    """Those of `exp` of any number up to this size."""
    return UNBOUNDED if exponent > LARGEST_EXPONENT else Magnitude(math.exp(-exponent), math.exp(exponent))


def as_double(f: Formulas, quantity: Quantity, magnitude: Magnitude) -> Quantity:
    """The result of one operation, as a double holds it."""
    if magnitude.smallest < SMALLEST:
        quantity = _with_underflow(f, quantity)
    return _with_overflow(f, quantity) if magnitude.largest > LARGEST else quantity


def sum_as_double(f: Formulas, total: Quantity, magnitude: Magnitude) -> Quantity:
    """A sum, as a double holds it. Sums cannot underflow, but one of three parts can overflow before it cancels."""
    if magnitude.largest <= LARGEST:
        return total
    if len(total.addends) <= 2 or total.size == total.top:
        return _with_overflow(f, total)
    is_finite = f.compare(total.bottom, ">", ZERO)
    too_large = f.all([is_finite, f.compare(total.size, ">", f.multiply(Fraction(LARGEST), total.bottom))])
    strays = arithmetic.near_tie(f, ("overflow", total), NearTie(possible=too_large, likely=False))
    return arithmetic.choose(f, strays, arithmetic.unknown(f, ("overflow", total)), total)


def _with_overflow(f: Formulas, quantity: Quantity) -> Quantity:
    size, limit = f.magnitude(quantity.top), f.multiply(Fraction(LARGEST), quantity.bottom)
    too_large = f.compare(size, ">", limit)
    bottom = f.choose(too_large, ZERO, quantity.bottom)
    # As a near tie, it is sought only where no ordinary record will do, and then well clear of the edge.
    overflows = f.all([too_large, f.compare(quantity.bottom, ">", ZERO)])
    if overflows is not False:
        well_clear = f.all([overflows, f.compare(size, ">", f.multiply(Fraction(2), limit))])
        tie = arithmetic.near_tie(f, ("too large", overflows), NearTie(possible=overflows, likely=well_clear))
        f.require(bottom, f.implies(overflows, tie))
    return replace(quantity, bottom=bottom, unit=None)


def _with_underflow(f: Formulas, quantity: Quantity) -> Quantity:
    """Below the smallest double with all its digits, a result may be anything from zero to that, with its own sign."""
    limit = f.multiply(Fraction(SMALLEST), quantity.bottom)
    is_tiny = f.all([f.compare(f.magnitude(quantity.top), "<", limit), f.compare(quantity.top, "!=", ZERO)])
    if is_tiny is False:
        return quantity
    key = "underflow", quantity.top, quantity.bottom
    rounded = f.variable("Real", key)
    f.require(rounded, f.between(rounded, ZERO, limit))
    signed = f.choose(f.compare(quantity.top, "<", ZERO), f.multiply(Fraction(-1), rounded), rounded)
    strays = arithmetic.near_tie(f, key, NearTie(possible=is_tiny, likely=False))
    top = f.choose(strays, signed, quantity.top)
    size = top if quantity.size == quantity.top else quantity.size
    return replace(quantity, top=top, size=size, unit=None, addends=())
