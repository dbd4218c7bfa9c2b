"""A reason in an applicant's words: each attribute as it is `called`, and each value with its `unit`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from math import isinf
from typing import Any, NamedTuple, assert_never

from rulewright.grammar import model as m
from rulewright.grammar.functions.table import BY_NAME
from rulewright.grammar.operators import NEGATED
from rulewright.grammar.partition import simple_test
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.values import spelt
from rulewright.grammar.walk import names, walk

MOST_LISTED = 3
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
        if value is None or isinstance(value, bool):
            return "not given" if value is None else "yes" if value else "no"
        if isinstance(value, list | tuple):
            return ", ".join(self.value(item, name) for item in value) or "empty"
        if not isinstance(value, int | float):
            return str(value)
        if value in (codes := self._codes(name)):
            return f'"{codes[value]}"' if codes[value] else f"code {spelt(value)}"
        if isinf(value):
            return "without limit" if value > 0 else "negative without limit"
        if name in self.rulebook.scores or name in self.rulebook.lets:
            value = float(f"{value:.12g}")
        unit = getattr(self.rulebook.attributes.get(name or ""), "unit", None)
        may_be_year = not unit and abs(value) < 10_000
        text = spelt(value) if may_be_year else f"{value:,}".removesuffix(".0")
        return text + ("" if not unit else unit if unit == "%" else f" {unit}")

    def _codes(self, name: str | None) -> dict[Any, str | None]:
        attribute = self.rulebook.attributes.get(name or "")
        return dict(attribute.codes) if attribute else {}

    def _is_amount(self, name: str, value: Any) -> bool:
        return value is not None and value not in list(self._codes(name))

    def fact(self, name: str, values: Values, median: Any = None, mean: Any = None) -> str:
        """`term is 48 months (typically 18 months)`"""
        value = values[name]
        text = f"{self.name(name)} is {self.value(value, name)}"
        # Pushes are measured from the mean, so between the two the median would point the wrong way.
        if not self._is_amount(name, value) or median is None or min(median, mean) <= value <= max(median, mean):
            return text
        return f"{text} (typically {self.value(median, name)})"

    def test(self, test: m.Condition, truth: bool, values: Values) -> str:
        """What is so of a record in which a test has this truth."""
        if isinstance(test, m.Atom):
            given = " with ".join(self._expr(arg, values) for arg in test.args if not isinstance(arg, m.Var))
            relation = test.relation.replace("_", " ")
            if not given:
                return f"{'something' if truth else 'nothing'} is listed under {relation}"
            return f"{given} is {'' if truth else 'not '}listed under {relation}"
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
            dated = any(hasattr(value, "year") for value in values.values())
            dated = dated and not any(_gives_number(side) for side in (test.left, test.right))
            words = (OF_DATES if dated else OF_NUMBERS)[test.op]
            # Zero over zero fails both a test and its opposite.
            words = words if truth else "equal to" if test.op == "!=" else f"not {words}"
            return f"{self._expr(test.left, values)} is {words} {self._expr(test.right, values)}"
        return " and ".join(self.fact(name, values) for name in names(test))

    def _against(self, name: str, op: str, constants: tuple[m.Value, ...], truth: bool, value: Any) -> str:
        if len(constants) > MOST_LISTED:
            return ""
        if op == "missing" or isinstance(value, bool) or (value in constants and op in ("=", "!=", "in")):
            return ""
        listed = " or ".join(self.value(each, name) for each in constants)
        if op in ("=", "!=", "in"):
            return f", not {listed}" if constants else ""
        words = (OF_DATES if hasattr(value, "year") else OF_NUMBERS)[op if truth else NEGATED[op]]
        return f", which is {words} {listed}"

    def _expr(self, node: m.Expr, values: Values, inside: bool = False) -> str:
        if isinstance(node, m.Name):
            return f"{self.name(node.name)} ({self.value(values[node.name], node.name)})"
        if isinstance(node, m.Const):
            return self.value(node.value)
        if isinstance(node, m.If):
            return " and ".join(self._expr(m.Name(name), values) for name in names(node))
        if isinstance(node, m.Call):
            args = [self._expr(arg, values, inside=True) for arg in node.args]
            if node.function in UNSPOKEN:
                return args[0]
            if node.function in ("interpolate", "odds"):
                return f"{node.function} of {args[0]}"
            function = SPOKEN.get(node.function, node.function.replace("_", " "))
            return f"{function}{'' if function.endswith('between') else ' of'} {' and '.join(args) or 'nothing'}"
        if isinstance(node, m.Var | m.Aggregate):
            raise TypeError(f"Only a relation's rule may hold {node!r}.")
        if not isinstance(node, m.Arith):
            assert_never(node)
        adding = node.ops[0] in "+-"
        parts = [self._expr(x, values, not adding or getattr(x, "ops", "*")[0] in "+-") for x in node.operands]
        text = parts[0] + "".join(f" {SIGNS[op]} {part}" for op, part in zip(node.ops, parts[1:]))
        return f"[{text}]" if inside else text
