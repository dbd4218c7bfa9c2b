"""A reason in an applicant's words: each attribute as it is `called`, and each value with its `unit`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from math import isinf
from typing import Any, NamedTuple, assert_never

from rulewright.grammar import model as m
from rulewright.grammar.functions.table import BY_NAME
from rulewright.grammar.operators import NEGATED
from rulewright.grammar.partition import simple_test
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.values import spelt
from rulewright.grammar.walk import names, walk

ORDERINGS = "<", "<=", ">", ">="
MOST_LISTED = 3  # values after "not"
OF_NUMBERS = {"<": "below", "<=": "at most", ">": "above", ">=": "at least", "=": "equal to", "!=": "not"}
OF_DATES = OF_NUMBERS | {"<": "before", "<=": "on or before", ">": "after", ">=": "on or after"}
SIGNS = {"+": "+", "-": "-", "*": "\N{MULTIPLICATION SIGN}", "/": "/"}
# What a test that is a function says where it fails, and where it holds.
VERBS = {
    "starts_with": ("does not start with", "starts with"),
    "ends_with": ("does not end with", "ends with"),
    "contains": ("does not include", "includes"),
    "matches": ("does not match", "matches"),
}
UNSPOKEN = ("upper", "lower", "trim", "text", "number")  # They change only how a value is spelt.
SPOKEN = {"min": "the least", "max": "the greatest", "abs": "the size", "size": "the number"}

Values = Mapping[str, Any]


class Reason(NamedTuple):
    """One reason for an outcome. `text` is the rules' own wording if they have one, and otherwise `detail`."""

    text: str
    code: str | None
    attributes: tuple[str, ...]
    detail: str

    def __str__(self) -> str:
        return self.text


def _gives_number(node: m.Expr) -> bool:
    if isinstance(node, m.Call):
        return all(form.gives == "number" for form in BY_NAME.get(node.function, ()))
    return isinstance(node, m.Arith)


@dataclass(frozen=True)
class Words:
    rulebook: Rulebook

    def name(self, name: str) -> str:
        attribute = self.rulebook.attributes.get(name)
        return attribute.called if attribute and attribute.called else name.replace("_", " ")

    def value(self, value: Any, name: str | None = None) -> str:
        """A value in words, with the unit or the codes of the attribute that has it."""
        if value is None:
            return "not given"
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, list | tuple):
            return ", ".join(self.value(item, name) for item in value) or "empty"
        if not isinstance(value, int | float):
            return str(value)
        codes = self._codes(name)
        if value in codes:
            return f'"{codes[value]}"' if codes[value] else f"recorded as special code {spelt(value)}"
        if isinf(value):
            return "without limit" if value > 0 else "negative without limit"
        if name in self.rulebook.scores or name in self.rulebook.lets:
            value = float(f"{value:.12g}")  # without the stray last digits of binary arithmetic
        unit = getattr(self.rulebook.attributes.get(name or ""), "unit", None)
        may_be_year = not unit and abs(value) < 10_000
        text = spelt(value) if may_be_year else f"{value:,}".removesuffix(".0")
        if not unit:
            return text
        return f"{text}%" if unit == "%" else f"{text} {unit}"

    def _codes(self, name: str | None) -> dict[Any, str | None]:
        attribute = self.rulebook.attributes.get(name or "")
        return dict(attribute.codes) if attribute else {}

    def _is_amount(self, name: str, value: Any) -> bool:
        return value is not None and value not in list(self._codes(name))

    def fact(self, name: str, values: Values, typical: Any = None) -> str:
        """`term is 48 months (typically 18 months)`"""
        value = values[name]
        text = f"{self.name(name)} is {self.value(value, name)}"
        if typical is None or not self._is_amount(name, value):
            return text
        return f"{text} (typically {self.value(typical, name)})"

    def bin(self, name: str, values: Values, tests: Sequence[m.Condition]) -> str:
        """`savings is 1500, which is at least 1000 and below 2000`, by the nearest of a table's thresholds."""
        value = values[name]
        if not self._is_amount(name, value):
            return self.fact(name, values)
        lower: list[tuple[Any, str]] = []
        upper: list[tuple[Any, str]] = []
        for _, op, (edge, *_) in (each for each in map(simple_test, tests) if each and each[1] in ORDERINGS):
            is_below = value <= edge if op in ("<=", ">") else value < edge
            truth = is_below == (op in ("<", "<="))
            words = self._against(name, op, (edge,), truth, value).removeprefix(", which is ")
            (upper if is_below else lower).append((edge, words))
        nearest = [words for _, words in (*sorted(lower)[-1:], *sorted(upper)[:1])]
        return self.fact(name, values) + (f", which is {' and '.join(nearest)}" if nearest else "")

    def test(self, test: m.Condition, truth: bool, values: Values) -> str:
        """What is so of a record in which a test has this truth."""
        if isinstance(test, m.Atom):
            return self._lookup(test, truth, values)
        if gaps := [name for name in names(test) if not self._is_amount(name, values[name])]:
            return " and ".join(self.fact(name, values) for name in gaps)
        if simple := simple_test(test):
            name, op, constants = simple
            return self.fact(name, values) + self._against(name, op, constants, truth, values[name])
        match test:
            case m.Compare(m.Call(function, (subject, part)), "=", m.Const(True)) if function in VERBS:
                verb = VERBS[function][truth]
                return f"{self._expr(subject, values)} {verb} {self._expr(part, values)}"
        if isinstance(test, m.Compare) and not any(isinstance(node, m.If) for node in walk(test)):
            return self._comparison(test, truth, values)
        return " and ".join(self.fact(name, values) for name in names(test))

    def _lookup(self, test: m.Atom, truth: bool, values: Values) -> str:
        given = " with ".join(self._expr(arg, values) for arg in test.args if not isinstance(arg, m.Var))
        relation = test.relation.replace("_", " ")
        if not given:
            return f"{'something' if truth else 'nothing'} is listed under {relation}"
        return f"{given} is {'' if truth else 'not '}listed under {relation}"

    def _comparison(self, test: m.Compare, truth: bool, values: Values) -> str:
        """`debt (23,000) is above income (20,000)`"""
        reads_dates = any(isinstance(value, date) for value in values.values())
        compares_dates = reads_dates and not _gives_number(test.left) and not _gives_number(test.right)
        words = (OF_DATES if compares_dates else OF_NUMBERS)[test.op]
        if not truth:  # It is not told by the opposite operator, since zero over zero fails both.
            words = "equal to" if test.op == "!=" else f"not {words}"
        return f"{self._expr(test.left, values)} is {words} {self._expr(test.right, values)}"

    def _against(self, name: str, op: str, constants: tuple[m.Value, ...], truth: bool, value: Any) -> str:
        """What to add to a value to say how it stands to a test's constants, such as `, which is below 2000`."""
        if op == "missing" or isinstance(value, bool):
            return ""
        if op in ("=", "!=", "in"):
            # An amount is plainly not a special code, so that goes without saying.
            others = [each for each in constants if self._is_amount(name, each)]
            if value in constants or not 0 < len(others) <= MOST_LISTED:
                return ""
            return ", not " + " or ".join(self.value(each, name) for each in others)
        words = (OF_DATES if isinstance(value, date) else OF_NUMBERS)[op if truth else NEGATED[op]]
        (threshold,) = constants
        # Here a number that is also a code is only a threshold.
        return f", which is {words} {self.value(threshold, name if self._is_amount(name, threshold) else None)}"

    def _expr(self, node: m.Expr, values: Values, bracketed: bool = False) -> str:
        """An expression in words, with each name followed by its value. Arithmetic may need to be `bracketed`."""
        match node:
            case m.Name(name):
                return f"{self.name(name)} ({self.value(values[name], name)})"
            case m.Const(value):
                return self.value(value)
            case m.If():
                return " and ".join(self._expr(m.Name(name), values) for name in names(node))
            case m.Call(function, args):
                return _call(function, [self._expr(arg, values, bracketed=True) for arg in args])
            case m.Arith(operands, ops):
                # Only a product within a sum needs no brackets.
                first, *rest = (self._expr(x, values, not _is_sum(node) or _is_sum(x)) for x in operands)
                text = first + "".join(f" {SIGNS[op]} {part}" for op, part in zip(ops, rest))
                return f"[{text}]" if bracketed else text
            case m.Var() | m.Aggregate():
                raise TypeError(f"Only a relation's rule may hold {node!r}.")
            case _:
                assert_never(node)


def _is_sum(node: m.Expr) -> bool:
    return isinstance(node, m.Arith) and node.ops[0] in "+-"


def _call(function: str, args: list[str]) -> str:
    if function in UNSPOKEN:
        return args[0]
    if function in ("interpolate", "odds"):  # Their other arguments are a table of constants.
        return f"{function} of {args[0]}"
    if function == "substring":
        return f"part of {args[0]}"
    words = SPOKEN.get(function, function.replace("_", " "))
    if not words.endswith("between"):
        words += " of"
    return f"{words} {' and '.join(args) or 'nothing'}"
