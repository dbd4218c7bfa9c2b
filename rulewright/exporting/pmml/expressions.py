"""Lowered expressions and tests as PMML's `Apply`.

Evaluators differ on what a function makes of a missing argument, so none is ever given one: each expression comes
with a test of where it is missing, and is worked out only elsewhere.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple, TypeAlias, assert_never

from rulewright.engine.lowering.plan import Choice, Formula, LoweredRules, Step, Sum
from rulewright.errors import DataError
from rulewright.grammar import build
from rulewright.grammar import model as m
from rulewright.grammar.build import type_of
from rulewright.grammar.curves import LARGEST_EXPONENT
from rulewright.grammar.functions.numbers import WIDEST_TOLERANCE
from rulewright.grammar.functions.table import BY_KEY
from rulewright.grammar.values import spelt
from rulewright.grammar.walk import Leaf
from rulewright.interchange.pmml.expressions import COMPARISONS
from rulewright.interchange.table_layout import flat_rules
from rulewright.interchange.xml import Element, add, set_text

DATA_TYPES = {"number": "double", "integer": "integer", "text": "string", "boolean": "boolean"}
OPERATORS = {ours: theirs for theirs, ours in COMPARISONS.items()}
SAME = {"abs": "abs", "min": "min", "max": "max", "greatest": "max", "upper": "uppercase", "lower": "lowercase"}
# PMML has no constant for infinity, and evaluators stop at a division by zero. This is beyond every threshold.
INFINITY = 1e300
MOST_CASES = 200  # Each case of a chain of `if`s is one level deeper, and XML parsers stop at about 256.


class Apply(NamedTuple):
    function: str
    args: tuple[Term, ...]


Term: TypeAlias = Apply | m.Name | m.Value


class Partial(NamedTuple):
    """A value, which may be worked out only where `gap` is false."""

    value: Term
    gap: Term = False

    def or_else(self, filler: Term | None) -> Term:
        """The value where there is one, and elsewhere the filler, or for None a missing value."""
        return choose([(opposite(self.gap), self.value)], filler)


def refusal(what: str) -> DataError:
    return DataError(f"PMML cannot express {what}.")


def apply(function: str, *args: Term) -> Apply:
    return Apply(function, args)


def joined(function: str, parts: Iterable[Term]) -> Term:
    """`and` or `or`, with constant parts folded away."""
    decisive = function == "or"  # One part of this value settles the whole.
    listed = list(parts)
    if any(part is decisive for part in listed):
        return decisive
    kept = [part for part in listed if not isinstance(part, bool)]
    if not kept:
        return not decisive
    return Apply(function, tuple(kept)) if len(kept) > 1 else kept[0]


def opposite(test: Term) -> Term:
    if isinstance(test, Apply) and test.function == "isMissing":
        return Apply("isNotMissing", test.args)
    return not test if isinstance(test, bool) else apply("not", test)


def choose(cases: Iterable[tuple[Term, Term]], otherwise: Term | None) -> Term:
    """The value of the first case whose test is true. With none true and no `otherwise`, it is missing."""
    listed = [case for case in cases if case[0] is not False]
    if len(listed) > MOST_CASES:
        raise refusal(f"more than {MOST_CASES} rules in a score's tree, or in a decision that reads or feeds another")
    for test, then in reversed(listed):
        otherwise = then if test is True else Apply("if", (test, then, *(() if otherwise is None else (otherwise,))))
    return apply("if", False, 0) if otherwise is None else otherwise


def paths(rules: m.Rules, outer: m.Condition | None = None) -> Iterator[tuple[m.Condition | None, float]]:
    """A first-match block as a flat list: each leaf's whole condition, and the number that it ends in."""
    for when, rule in flat_rules(rules, first=True):
        assert isinstance(rule.then, int | float)
        yield build.all_of((outer, when)), rule.then


def plain_outcome(leaf: Leaf) -> m.Value:
    assert isinstance(leaf.outcome, m.Value)  # Computed outcomes have been refused.
    return leaf.outcome


def write(parent: Element, term: Term) -> None:
    if isinstance(term, Apply):
        element = add(parent, "Apply", function=term.function)
        for arg in term.args:
            write(element, arg)
    elif isinstance(term, m.Name):
        add(parent, "FieldRef", field=term.name)
    else:
        kind = "number" if type_of(term) == "integer" else type_of(term)
        set_text(add(parent, "Constant", dataType=data_type(kind)), spelt(term))


def data_type(kind: str) -> str:
    if kind not in DATA_TYPES:
        raise refusal(f"a {kind} in a way that its evaluators agree on")
    return DATA_TYPES[kind]


class Translation:
    """A plan's expressions and tests as terms.

    `fields` gives the field that holds a value, where that is not the value's own name. The names in `complete` are
    never missing.
    """

    def __init__(self, plan: LoweredRules) -> None:
        self.plan = plan
        self.fields: dict[str, str] = {}
        self.complete = {name for name, attribute in plan.inputs.items() if not attribute.optional}

    def step(self, step: Step) -> Term:
        """A step's value. A later step may then read it."""
        if isinstance(step, Sum):
            self.complete.add(step.name)
            return self.rounded_total(self.points(step.lines), step.scale)
        if isinstance(step, Formula):
            found = self.value(step.value)
            if found.gap is False:
                self.complete.add(step.name)
            return found.or_else(None)
        assert isinstance(step, Choice)
        return self.by_leaf(step, [plain_outcome(leaf) for leaf in step.leaves])

    def by_leaf(self, choice: Choice, values: list[Term], otherwise: Term | None = None) -> Term:
        """The value, of one for each leaf, for the rule that fires."""
        cases = ((self.test(when), values[int(position)]) for when, position in paths(choice.rules))
        return choose(cases, otherwise)

    def points(self, lines: Iterable[m.Line]) -> Term:
        terms = [self.line(line) for line in lines] or [0]
        return Apply("sum", tuple(terms)) if len(terms) > 1 else terms[0]

    def line(self, line: m.Line) -> Term:
        if isinstance(line.points, m.Block):
            return choose(((self.test(when), points) for when, points in paths(line.points.rules, line.when)), 0)
        return choose([(self.test(line.when), self.value(line.points).or_else(0))], 0)

    @staticmethod
    def rounded_total(total: Term, scale: float) -> Term:
        """A sum of decimal points, rounded to their places, so that 0.1 + 0.2 is 0.3."""
        return total if scale == 1 else apply("/", apply("round", apply("*", total, scale)), scale)

    def test(self, condition: m.Condition | None) -> Term:
        """True or false, and never unknown."""
        match condition:
            case None:
                return True
            case m.Compare(left, op, right):
                sides = [self.value(side) for side in (left, right)]
                if op in ("=", "!=") and self.plan.kind(left) == "number":
                    # To some evaluators the integer 7 does not equal the double 7, though it is neither less nor more.
                    orders = (apply(OPERATORS[each], *(side.value for side in sides)) for each in ("<", ">"))
                    differ = joined("or", orders)
                    return _false_on_gaps(sides, differ if op == "!=" else opposite(differ))
                return _false_on_gaps(sides, apply(OPERATORS[op], *(side.value for side in sides)))
            case m.In(subject, values):
                found = self.value(subject)
                if values and isinstance(values[0], str):
                    return _false_on_gaps([found], apply("isIn", found.value, *values))
                return joined("or", (self.test(m.Compare(subject, "=", m.Const(each))) for each in values))
            case m.Missing(subject):
                return self.value(subject).gap
            case m.Not(part):
                return opposite(self.test(part))
            case m.And(parts) | m.Or(parts):
                return joined("and" if isinstance(condition, m.And) else "or", map(self.test, parts))
            case m.AtLeast(count, parts):
                votes = tuple(choose([(self.test(part), 1)], 0) for part in parts)
                return apply("greaterOrEqual", Apply("sum", (0, *votes)), count)
            case m.Atom(relation):
                raise refusal(f"a test of the relation `{relation.rpartition('#')[0]}`")
            case _:
                assert_never(condition)

    def value(self, expr: m.Expr) -> Partial:
        match expr:
            case m.Const(value):
                return Partial(value)
            case m.Name(name):
                field = m.Name(self.fields.get(name, name))
                return Partial(field, name not in self.complete and apply("isMissing", field))
            case m.Arith(operands, ops):
                total = self.value(operands[0])
                for op, operand in zip(ops, map(self.value, operands[1:])):
                    total = _arithmetic(total, op, operand)
                return total
            case m.If(when, then, otherwise):
                test, one, two = self.test(when), self.value(then), self.value(otherwise)
                gap = (one.gap, two.gap) != (False, False) and choose([(test, one.gap)], two.gap)
                return Partial(choose([(test, one.value)], two.value), gap)
            case m.Call("missing", (m.Const(kind),)):
                return Partial("" if kind == "text" else False if kind == "boolean" else 0, True)
            case m.Call("coalesce", args):
                *earlier, last = found = list(map(self.value, args))
                first = choose(((opposite(each.gap), each.value) for each in earlier), last.value)
                return Partial(first, joined("and", (each.gap for each in found)))
            case m.Call("pick", (position, *choices)):
                at = self.value(position)
                cases = [
                    (self.test(m.Compare(position, "=", m.Const(i))), self.value(c)) for i, c in enumerate(choices)
                ]
                gaps = choose([(at.gap, True), *((test, each.gap) for test, each in cases)], True)
                return Partial(choose(((test, each.value) for test, each in cases), 0), gaps)
            case m.Call("tidy", (amount, *_)):  # It only rounds off the last binary digits of what is shown.
                return self.value(amount)
            case m.Call(key, args):
                found = list(map(self.value, args))
                return Partial(_call(key, [each.value for each in found]), joined("or", (each.gap for each in found)))
            case m.Var() | m.Aggregate():
                raise refusal("a variable")
            case _:
                assert_never(expr)


def _false_on_gaps(sides: Iterable[Partial], test: Term) -> Term:
    return choose([(joined("or", (side.gap for side in sides)), False)], test)


def _arithmetic(left: Partial, op: str, right: Partial) -> Partial:
    gap = joined("or", (left.gap, right.gap))
    if op != "/":
        return Partial(apply(op, left.value, right.value), gap)
    if isinstance(right.value, int | float) and right.value:
        return Partial(apply("/", left.value, right.value), gap)
    quotient = apply("/", apply("*", 1.0, left.value), right.value)  # Two integer fields would give an integer.
    by_zero = _is_zero(right.value)
    beyond = apply("if", apply("greaterThan", left.value, 0), INFINITY, -INFINITY)
    undefined = apply("and", by_zero, _is_zero(left.value))
    return Partial(apply("if", by_zero, beyond, quotient), choose([(gap, True)], undefined))


def _is_zero(value: Term) -> Term:
    return apply("lessOrEqual", apply("abs", value), 0)


def _rounded(value: Term, places: int, absolute: Term = 0, relative: Term = 0) -> Term:
    """Halves go away from zero, as does what is within tolerance of one. PMML's own `round` takes them up."""
    size, scale = apply("abs", value), 10.0 ** abs(places)
    into_steps, back = ("*", "/") if places >= 0 else ("/", "*")
    slack = apply(into_steps, apply("+", absolute, apply("*", relative, size)), scale)
    raised = apply("sum", apply(into_steps, size, scale), 0.5, apply("min", slack, WIDEST_TOLERANCE))
    whole = apply("-", raised, apply("modulo", raised, 1))  # JPMML's `floor` stops at 32 bits.
    return apply("*", apply("if", apply("lessThan", value, 0), -1, 1), apply(back, whole, scale))


def _call(key: str, args: list[Term]) -> Term:
    first = args[0] if args else 0
    if key in SAME:
        return Apply(SAME[key], tuple(args))
    if key == "clip":
        return apply("min", apply("max", first, args[1]), args[2])
    if key == "exp":
        return apply("exp", apply("min", first, LARGEST_EXPONENT))
    if key == "logistic":
        return apply("/", 1, apply("+", 1, _call("exp", [apply("-", 0, first)])))
    if key == "magnitude":
        return apply("abs", first)
    if key == "snap":
        return apply("if", apply("lessOrEqual", apply("abs", first), args[1]), 0, first)
    if key == "round" and isinstance(places := args[1], int | float):
        return _rounded(first, int(places), *args[2:])
    if key == "interpolate":
        knots = [each for each in args[1:] if isinstance(each, int | float)]
        # The level at the first point, and then what each stretch adds.
        rises = (
            apply("*", (y2 - y1) / (x2 - x1), apply("-", _call("clip", [first, x1, x2]), x1))
            for (x1, y1), (x2, y2) in pairwise(zip(knots[::2], knots[1::2]))
        )
        return apply("sum", knots[1], *rises, 0)
    raise refusal(f"the function {BY_KEY[key].name or key if key in BY_KEY else key} as the rules define it")
