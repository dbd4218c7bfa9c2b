"""Formulas in SMT-LIB, the language that z3 reads.

A term is a Python constant, or the name of a definition. Constants are folded and equal definitions share a name, so
what a record fixes, or two rulebooks have in common, costs z3 nothing. Text is also much quicker to make than z3's
Python objects, and belongs to no z3 context. No user's text is ever part of it: words are numbered.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from math import ceil, floor, gcd, lcm
from typing import Literal, NamedTuple, TypeAlias

from rulewright.grammar.operators import MIRRORED, OPERATORS

Truth: TypeAlias = bool | str
Real: TypeAlias = Fraction | str
Term: TypeAlias = Truth | Real
Linear: TypeAlias = dict[str | None, Fraction]  # each variable's weight, and under None a constant
Sort: TypeAlias = Literal["Bool", "Real", "Int"]

ZERO, ONE = Fraction(0), Fraction(1)


@dataclass
class Definition:
    """The command that defines a name, the terms that it uses, and the facts that hold wherever it is used."""

    command: str
    uses: tuple[Term, ...] = ()
    facts: list[Truth] = field(default_factory=list)


class NearTie(NamedTuple):
    """What is known of the variable that says whether the engine takes two unequal sides as equal."""

    possible: Truth  # the sides are close enough that it may
    likely: Truth  # they are so close that it will


class Curve(NamedTuple):
    """A `height` that is the `exp` of an `exponent`, and the `points` at which z3 has been told about that."""

    exponent: Real
    height: Real
    points: list[float]


class Formulas:
    """Makes terms, and keeps their definitions in the order in which they were made."""

    def __init__(self) -> None:
        self.definitions: dict[str, Definition] = {}
        self.near_ties: dict[str, NearTie] = {}
        self.words: dict[str, int] = {}
        self.curves: dict[str, Curve] = {}  # by the term that holds each one's facts
        self.samples: dict[str, list[Fraction]] = {}  # the values that a variable is likely to have
        self._choices: dict[str, tuple[Truth, Real, Real]] = {}  # each `ite`'s test and its two values
        self._whole: dict[str, Linear] = {}  # the terms that are linear in whole variables
        self._names: dict[object, str] = {}

    def variable(self, sort: Sort, key: object = None) -> str:
        """An unknown value. Those with the same `key` are one."""
        if key is not None and (sort, key) in self._names:
            return self._names[sort, key]
        name = self._names[sort, key] = f"t{len(self.definitions)}"
        self.definitions[name] = Definition(f"(declare-const {name} {sort})")
        return name

    def whole_variable(self, key: object = None) -> str:
        """An unknown whole number, as a real."""
        variable = self.variable("Int", key)
        term = self.apply("to_real", "Real", variable)
        if term not in self._whole:
            self._whole[term] = {variable: ONE}
            self.go_together(variable, term)
        return term

    def require(self, term: Term, fact: Truth) -> None:
        """State a fact that holds wherever a term is used."""
        if isinstance(term, str) and fact not in self.definitions[term].facts:
            self.definitions[term].facts.append(fact)

    def go_together(self, *terms: Term) -> None:
        """Have a question that uses one of these terms use them all, and so know their facts."""
        # A test of a sum of whole variables names those, and not the sum.
        terms += tuple(each for term in terms if isinstance(term, str) for each in self._whole.get(term, ()) if each)
        for term in terms:
            if isinstance(term, str):
                self.definitions[term].uses += terms

    def apply(self, function: str, sort: Sort, *arguments: Term) -> str:
        """Any function of SMT-LIB, on these arguments."""
        body = f"({function} {' '.join(map(spelt, arguments))})"
        if body not in self._names:
            name = self._names[body] = f"t{len(self.definitions)}"
            self.definitions[name] = Definition(f"(define-fun {name} () {sort} {body})", arguments)
        return self._names[body]

    def word(self, text: str) -> Fraction:
        """The number that stands for a text."""
        return Fraction(self.words.setdefault(text, len(self.words)))

    def all(self, parts: Iterable[Truth]) -> Truth:
        return self._join("and", parts, decisive=False)

    def any(self, parts: Iterable[Truth]) -> Truth:
        return self._join("or", parts, decisive=True)

    def _join(self, function: str, parts: Iterable[Truth], decisive: bool) -> Truth:
        """`and` or `or`. One part that is the constant `decisive` settles it, and the other constant is left out."""
        unknown: dict[str, None] = {}
        for part in parts:
            if isinstance(part, str):
                unknown[part] = None
            elif part == decisive:
                return decisive
        if len(unknown) > 1:
            return self.apply(function, "Bool", *unknown)
        return next(iter(unknown), not decisive)

    def negate(self, part: Truth) -> Truth:
        return self.apply("not", "Bool", part) if isinstance(part, str) else not part

    def implies(self, cause: Truth, effect: Truth) -> Truth:
        return self.any([self.negate(cause), effect])

    def either(self, test: Truth, then: Truth, otherwise: Truth) -> Truth:
        """The first truth where a test holds, and else the second."""
        if then == otherwise:
            return then
        return self.any([self.all([test, then]), self.all([self.negate(test), otherwise])])

    def differ(self, one: Truth, two: Truth) -> Truth:
        return one != two and self.either(one, self.negate(two), two)

    def at_least(self, count: int, parts: Iterable[Truth]) -> Truth:
        listed = list(parts)
        unknown = [part for part in listed if isinstance(part, str)]
        count -= listed.count(True)
        if not 0 < count <= len(unknown):
            return count <= 0
        return self.apply(f"(_ at-least {count})", "Bool", *unknown)

    def link(self, part: Truth) -> Truth:
        """The same truth as a variable. z3 would otherwise write out each link of a long chain in the next."""
        if not isinstance(part, str):
            return part
        variable = self.variable("Bool", part)
        self.require(variable, self.apply("=", "Bool", variable, part))
        return variable

    def choose(self, test: Truth, then: Real, otherwise: Real) -> Real:
        if isinstance(test, str) and then != otherwise:
            name = self.apply("ite", "Real", test, then, otherwise)
            self._choices[name] = test, then, otherwise
            return name
        return then if test else otherwise

    def is_zero_or_one(self, term: Real) -> bool:
        """Whether a term plainly has no other value."""
        if isinstance(term, str):
            return term in self._choices and all(map(self.is_zero_or_one, self._choices[term][1:]))
        return term in (ZERO, ONE)

    def likely_values(self, term: Real) -> list[Fraction]:
        """The constants and the samples that a term chooses among. It may have other values too."""
        found: dict[Fraction, None] = {}
        waiting, seen = [term], set()
        while waiting:
            if not isinstance(each := waiting.pop(), str):
                found[each] = None
            elif each not in seen:
                seen.add(each)
                found |= dict.fromkeys(self.samples.get(each, ()))
                waiting += self._choices[each][1:] if each in self._choices else ()
        return list(found)

    def compare(self, left: Real, op: str, right: Real) -> Truth:
        if left == right:
            return op in ("=", "<=", ">=")
        if not isinstance(left, str) and not isinstance(right, str):
            return OPERATORS[op](left, right)
        if op == "!=":
            return self.negate(self.compare(left, "=", right))
        if (difference := self._linear([(ONE, left), (-ONE, right)])) is not None:
            return self._compare_whole(difference, op)
        return self.apply(op, "Bool", left, right)

    def _linear(self, terms: Iterable[tuple[Fraction, Real]]) -> Linear | None:
        """A weighted sum of terms, if it is linear in whole variables."""
        total: Linear = {}
        for weight, term in terms:
            if (form := self._whole.get(term) if isinstance(term, str) else {None: term}) is None:
                return None
            for variable, coefficient in form.items():
                total[variable] = total.get(variable, ZERO) + weight * coefficient
        return total

    def _compare_whole(self, difference: Linear, op: str) -> Truth:
        """A test against zero, in whole numbers. In reals, z3 would not see that `2 * x + 4 * y` is never 7."""
        weights = {variable: weight for variable, weight in difference.items() if variable and weight}
        bound = -difference.get(None, ZERO)
        if not weights:
            return OPERATORS[op](ZERO, bound)
        scale = Fraction(lcm(*(x.denominator for x in weights.values())), gcd(*(x.numerator for x in weights.values())))
        bound *= scale
        if op == "=" and bound.denominator != 1:
            return False
        products = [self.apply(f"* {_integer(weight * scale)}", "Int", each) for each, weight in weights.items()]
        limit = _integer(ceil(bound) if op in ("<", ">=") else floor(bound))
        return self.apply(f"{MIRRORED[op]} {limit}", "Bool", self.apply("+ 0", "Int", *products))

    def between(self, term: Real, low: Real, high: Real) -> Truth:
        return self.all([self.compare(term, ">=", low), self.compare(term, "<=", high)])

    def among(self, term: Real, values: Iterable[Real]) -> Truth:
        return self.any(self.compare(term, "=", value) for value in values)

    def add(self, terms: Iterable[Real]) -> Real:
        listed = list(terms)
        unknown: list[Real] = [term for term in listed if isinstance(term, str)]
        constant = sum((term for term in listed if not isinstance(term, str)), ZERO)
        if constant or not unknown:
            unknown.append(constant)
        if len(unknown) == 1:
            return unknown[0]
        return self._note_if_whole(self.apply("+", "Real", *unknown), [(ONE, term) for term in unknown])

    def _note_if_whole(self, name: str, terms: list[tuple[Fraction, Real]]) -> str:
        if name not in self._whole and (form := self._linear(terms)) is not None:
            self._whole[name] = form
        return name

    def subtract(self, left: Real, right: Real) -> Real:
        return self.add([left, self.multiply(-ONE, right)])

    def multiply(self, left: Real, right: Real) -> Real:
        if isinstance(left, str):
            return self._product(left, right) if isinstance(right, str) else self.multiply(right, left)
        if not isinstance(right, str):
            return left * right
        if left == 0:
            return ZERO
        return right if left == 1 else self._note_if_whole(self.apply("*", "Real", left, right), [(left, right)])

    def _product(self, left: str, right: str) -> Real:
        """Two unknowns multiplied. That stays linear where one is a choice of two constants."""
        for one, other in (left, right), (right, left):
            match self._choices.get(one):
                case test, Fraction() as then, Fraction() as otherwise:
                    return self.choose(test, self.multiply(then, other), self.multiply(otherwise, other))
        return self.apply("*", "Real", *sorted([left, right]))

    def divide(self, top: Real, bottom: Real) -> Real:
        """A quotient whose bottom is never zero."""
        return self.apply("/", "Real", top, bottom) if isinstance(bottom, str) else self.multiply(1 / bottom, top)

    def floor(self, term: Real) -> Real:
        if not isinstance(term, str):
            return Fraction(floor(term))
        below = self.whole_variable(("floor", term))
        self.require(
            below, self.all([self.compare(below, "<=", term), self.compare(term, "<", self.add([below, ONE]))])
        )
        return below

    def magnitude(self, term: Real) -> Real:
        return self.choose(self.compare(term, "<", ZERO), self.multiply(-ONE, term), term)

    def sign(self, term: Real) -> Real:
        return self.choose(self.compare(term, "<", ZERO), -ONE, self.choose(self.compare(term, ">", ZERO), ONE, ZERO))

    def is_whole(self, term: Real) -> Truth:
        return self.apply("is_int", "Bool", term) if isinstance(term, str) else term.denominator == 1


def _integer(number: Fraction | int) -> str:
    return str(number) if number >= 0 else f"(- {-number})"


def spelt(term: Term) -> str:
    """A term as SMT-LIB writes it."""
    if isinstance(term, str):
        return term
    if isinstance(term, bool):
        return "true" if term else "false"
    text = f"{abs(term.numerator)}.0"
    if term.denominator != 1:
        text = f"(/ {text} {term.denominator}.0)"
    return f"(- {text})" if term.numerator < 0 else text
