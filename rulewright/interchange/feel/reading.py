"""FEEL expressions and unary tests as expressions and conditions of ours."""

from __future__ import annotations

import math
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from lark import Token, Tree

from rulewright.errors import did_you_mean
from rulewright.grammar import model as m
from rulewright.interchange.feel import functions, operators
from rulewright.interchange.feel import values as v
from rulewright.interchange.feel.syntax import FeelError, FeelLimitError, Parser, spaced, unquoted
from rulewright.interchange.feel.values import NULL, Truth, Value

Scope: TypeAlias = Mapping[str, Value]

MAX_DEPTH = 120  # Of a parse tree, through every call. It keeps within Python's limit on recursion.
MAX_OPERANDS = 5_000  # Of one sum or product. Each further one copies those before it.
SUBJECT = "?"  # Within a unary test, the value that is tested.
ANYTHING = ("-", "")
_CONSTANTS = {"true": v.constant(True), "false": v.constant(False), "null": NULL}
_PROPERTIES = ("start position", "time offset")


class Reader:
    """Reads FEEL in which these names may stand.

    `undeclared` may give a value to a name that is not in scope. `shortened` may name a value that is about to be
    repeated, and is told its role.
    """

    def __init__(
        self,
        names: Iterable[str],
        undeclared: Callable[[str], Value | None] = lambda name: None,
        shortened: Callable[[Value, str], Value] = lambda value, role: value,
    ) -> None:
        self._parser = Parser([*names, *functions.FUNCTIONS, *_PROPERTIES])
        self._undeclared = undeclared
        self._shortened = shortened
        self._depth = 0

    def expression(self, text: str, scope: Scope) -> Value:
        return self._value(self._parser.parse(text), scope)

    def tests(self, text: str, subject: Value, scope: Scope) -> Truth:
        """Whether the subject passes a cell such as `< 18`, `"a", "b"`, `not(null)` or `-`."""
        if text.strip() in ANYTHING:
            return v.certain(True)
        tests: list[Any] = self._parser.parse(text, "tests").children
        if len(tests) == 1 and tests[0].data == "call" and tests[0].children[0].children == ["not"]:
            return operators.opposite(self._passes(tests[0].children[2:-1], subject, scope))
        return self._passes(tests, subject, scope)

    def listed(self, text: str) -> list[Value] | None:
        """The values and ranges that a list of tests names, or None if it is more than such a list."""
        if text.strip() in ANYTHING or text.lstrip().startswith("not"):
            return None
        tests: list[Any] = self._parser.parse(text, "tests").children
        return None if any(map(_reads_subject, tests)) else [self._value(test, {}) for test in tests]

    def _passes(self, tests: Sequence[Tree[Token]], subject: Value, scope: Scope) -> Truth:
        plain, truths = [], []
        for test in tests:
            if _reads_subject(test):
                truths.append(v.truth(self._value(test, _within(scope, {SUBJECT: subject}))))
                continue
            value = self._value(test, scope)
            if isinstance(value, Truth) and v.scalar(subject).kind != "boolean":
                raise FeelError(f"a test that is true or false by itself must name the input, as {SUBJECT}")
            plain.append(value)
        found = operators.among(subject, v.Items(plain))
        return operators.disjunction([found, *truths]) if truths else found

    def _value(self, tree: Any, scope: Scope) -> Value:
        if self._depth >= MAX_DEPTH:
            raise FeelLimitError(f"it nests more than {MAX_DEPTH} deep, which is the limit")
        self._depth += 1
        try:
            return self._translate(tree.data, tree.children, scope)
        finally:
            self._depth -= 1

    def _translate(self, rule: str, parts: list[Any], scope: Scope) -> Value:
        def value(tree: Any) -> Value:
            return self._value(tree, scope)

        match rule, parts:
            case "number", [token]:
                return v.constant(_number(token))
            case "string", [token]:
                return v.constant(unquoted(str(token)))
            case "constant", [token]:
                return _CONSTANTS[token]
            case "open_range", [op, bound]:
                return v.Range([(op.value, value(bound))])
            case "interval", [start, low, high, end]:
                return v.Range(
                    [(">=" if start == "[" else ">", value(low)), ("<=" if end == "]" else "<", value(high))]
                )
            case "name", [token]:
                return self._named(str(token), scope)
            case "temporal", [token]:
                return functions.temporal(unquoted(str(token)))
            case "group", [_, only, _]:
                return value(only)
            case "group" | "items", _:
                return v.Items([value(item) for item in parts[1:-1]])
            case "context", entries:
                fields: dict[str, Value] = {}
                for key, entry in (each.children for each in entries):
                    name = spaced(unquoted(str(key))) if key.type == "STRING" else str(key)
                    fields[name] = self._value(entry, _within(scope, fields))
                return v.Structure(fields)
            case "conditional", [when, then, otherwise]:
                return v.choose(v.truth(value(when)).true, value(then), value(otherwise))
            case "disjunction", _:
                return operators.disjunction([v.truth(value(part)) for part in parts])
            case "conjunction", _:
                return operators.conjunction([v.truth(value(part)) for part in parts])
            case "compare", [left, op, right]:
                return operators.compare(value(left), op.value, value(right))
            case "between", [subject, low, high]:
                return operators.among(value(subject), v.Range([(">=", value(low)), ("<=", value(high))]))
            case "among", [subject, test]:
                return operators.among(value(subject), value(test))
            case "sum" | "product", [first, *rest]:
                return self._arithmetic(first, rest[::2], rest[1::2], scope)
            case "raised", [base, exponent]:
                return operators.raised(self._shortened(value(base), "base"), value(exponent))
            case "negative", [_, operand]:
                return operators.negative(value(operand))
            case "path", [whole, key]:
                return _entry(value(whole), str(key))
            case "index", [whole, _, position, _]:
                if position.data not in ("number", "negative"):
                    raise FeelError("rules cannot filter a list. They take only a position that is written out")
                return _item(value(whole), v.scalar(value(position)))
            case "call", [function, _, *arguments, _]:
                return self._call(function, arguments, scope)
        raise FeelError("an argument's name is out of place")

    def _arithmetic(self, first: Any, signs: list[Token], operands: list[Any], scope: Scope) -> Value:
        if len(operands) >= MAX_OPERANDS:
            raise FeelLimitError(f"a sum or a product has more than {MAX_OPERANDS:,} parts, which is the limit")
        result = self._value(first, scope)
        for sign, operand in zip(signs, operands):
            right = self._value(operand, scope)
            if sign == "/":
                right = self._shortened(right, "divisor")
            result = operators.arithmetic(result, sign.value, right)
        return result

    def _named(self, name: str, scope: Scope) -> Value:
        found = scope.get(name) or self._undeclared(name)
        if found is None:
            raise FeelError(f'nothing is named "{name}" here.{did_you_mean(name, scope)}')
        return found

    def _call(self, callee: Any, arguments: list[Any], scope: Scope) -> Value:
        name = str(callee.children[0]) if callee.data == "name" else None
        positional = [self._value(each, scope) for each in arguments if each.data != "named"]
        pairs = (each.children for each in arguments if each.data == "named")
        named = {str(key): self._value(argument, scope) for key, argument in pairs}
        if (positional and named) or len(positional) + len(named) < len(arguments):
            raise FeelError("a call gives each argument once, and either all by name or all by position")
        if isinstance(unusable := scope.get(name or ""), v.Unusable):
            raise FeelError(unusable.why)
        if name and not isinstance(scope.get(name), v.Function):
            return functions.call(name, positional, named)
        function = self._value(callee, scope)
        if not isinstance(function, v.Function):
            raise FeelError(f"it calls {v.phrase(function)}")
        if not named and len(positional) != len(function.parameters):
            raise FeelError(f"these arguments do not fit {name}({', '.join(function.parameters)})")
        return function.call(named or dict(zip(function.parameters, positional)), None)


def _within(scope: Any, inner: dict[str, Value]) -> Scope:
    return ChainMap(inner, scope)


def _reads_subject(test: Tree[Token]) -> bool:
    if test.data in ("number", "string"):  # By far the commonest tests.
        return False
    stack: list[Any] = [test]
    while stack:
        node = stack.pop()
        if isinstance(node, Tree):
            stack += node.children
        elif node == SUBJECT:
            return True
    return False


def _number(text: str) -> int | float:
    if not math.isfinite(number := float(text)):
        raise FeelError(f"{text[:30]} is too large a number")
    if text.isdigit() and number < 2**53:  # Up to here a double holds every whole number.
        return int(number)
    return number


def _entry(whole: Value, key: str) -> Value:
    match whole:
        case v.Structure(fields):
            if key not in fields:
                raise FeelError(f'there is no entry "{key}".{did_you_mean(key, fields)}')
            return fields[key]
        case v.Untyped(name):
            return replace(whole, name=f"{name}.{key}")
        case v.Items(items):
            return v.Items([_entry(item, key) for item in items])
    return functions.property_of(v.scalar(whole), key)


def _item(whole: Value, position: v.Scalar) -> Value:
    if not isinstance(position.constant, int):
        raise FeelError("rules cannot filter a list. They take only a position that is written out")
    if isinstance(whole, v.Items):
        if not 1 <= abs(position.constant) <= len(whole.items):
            return NULL
        # FEEL counts from 1, and like Python from -1 at the end.
        return whole.items[position.constant - 1 if position.constant > 0 else position.constant]
    if isinstance(whole, v.Structure) and whole.listed:
        return v.Structure({key: _item(field, position) for key, field in whole.fields.items()}, null=None)
    held = v.scalar(whole)
    if not m.is_list(held.kind):
        raise FeelError(f"rules take an item only from a list, and this is {v.phrase(held)}")
    return operators.called("item", m.item_kind(held.kind), held, position, total=False) if position.constant else NULL
