"""Expressions and conditions, as `finite.py` gives them, in FEEL.

A condition is written so that it is true just where ours holds. Elsewhere it may be false or null, so `not` is never
put round one: it is pushed in to the comparisons, where a gap can be tested for.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from rulewright.grammar import model as m
from rulewright.grammar.functions.dates import moment
from rulewright.grammar.functions.table import BY_KEY
from rulewright.grammar.operators import NEGATED
from rulewright.grammar.text.printer import show
from rulewright.interchange.feel.cells import literal
from rulewright.interchange.feel.syntax import FeelError

# Our functions that FEEL has, by their keys.
_SAME = {key: key for key in ("abs", "min", "max", "floor", "ceiling", "sqrt", "exp", "log", "sum", "mean", "contains")}
_SAME |= {"remainder": "modulo", "upper": "upper case", "lower": "lower case", "length": "string length"}
_SAME |= {"starts_with": "starts with", "ends_with": "ends with", "size": "count", "has_item": "list contains"}
_SAME |= dict.fromkeys(("earliest", "least_item", "earliest_item"), "min")
_SAME |= dict.fromkeys(("latest", "greatest_item", "latest_item"), "max")
_SAME |= dict.fromkeys(("timestamp_to_date", "parts_to_date"), "date")
_SAME |= dict.fromkeys(("date_to_text", "boolean_to_text"), "string")
_PROPERTIES = ("year", "month", "day", "weekday", "hour", "minute")
_DURATION_UNITS = {"add_days": "D", "add_months": "M", "add_years": "Y"}


@dataclass
class Writer:
    """`spellings` has each name in FEEL. `called` gathers the functions that were written, as no name may hide one."""

    spellings: Mapping[str, str]
    may_be_missing: Callable[[m.Expr], bool]
    called: set[str] = field(default_factory=set)

    def condition(self, node: m.Condition, holds: bool = True) -> str:
        return _joined(" or ", self._alternatives(node, holds))

    def _alternatives(self, node: m.Condition, holds: bool) -> list[str]:
        """Tests of which one is true where the condition `holds`, or does not."""
        match node:
            case m.Not(part):
                return self._alternatives(part, not holds)
            case m.And(parts) | m.Or(parts) if isinstance(node, m.Or) == holds:
                return [test for part in parts for test in self._alternatives(part, holds)]
            case m.And(parts) | m.Or(parts):
                each = [self._alternatives(part, holds) for part in parts]
                bracketed = [f"({' or '.join(tests)})" if len(tests) > 1 else _joined("", tests) for tests in each]
                return [" and ".join(bracketed) or "true"]
            case m.Missing(subject):
                return [f"{self._operand(subject)} {'=' if holds else '!='} null"]
            case m.In(subject, values):
                sought = self._operand(subject)
                if holds and len(values) > 1:
                    return [f"{sought} in ({', '.join(map(literal, values))})"]
                return [" and ".join(f"{sought} {'=' if holds else '!='} {literal(value)}" for value in values)]
            case m.Compare():
                return self._comparison(node, holds)
        raise FeelError(f"FEEL cannot say {show(node)}")

    def _comparison(self, node: m.Compare, holds: bool) -> list[str]:
        op = node.op if holds else NEGATED[node.op]
        sides = [(self._operand(side), self.may_be_missing(side)) for side in (node.left, node.right)]
        test = f"{sides[0][0]} {op} {sides[1][0]}"
        gaps = [text for text, nullable in sides if nullable]
        if node.op == "=" and len(gaps) < 2:  # FEEL agrees with us, unless both are null.
            return [test]
        if not holds:
            return [test, *(f"{gap} = null" for gap in gaps)]
        # Drools takes `null <= null` to be true.
        could_pass = op in ("=", "!=") or (op in ("<=", ">=") and len(gaps) == 2)
        return [" and ".join([test, *(f"{gap} != null" for gap in gaps if could_pass)])]

    def expr(self, node: m.Expr) -> str:
        match node:
            case m.Const(value):
                return literal(value)
            case m.Name(name):
                return self.spellings[name]
            case m.If(when, then, otherwise):
                branch = self._operand(then) if isinstance(then, m.If) else self.expr(then)
                return f"if {self.condition(when)} then {branch} else {self.expr(otherwise)}"
            case m.Arith((m.Const(-1), operand), "*"):
                return f"-{self._atom(operand)}"
            case m.Arith((first, *rest), ops):
                written = self._term if ops[0] in "+-" else self._atom
                return written(first) + "".join(f" {op} {written(operand)}" for op, operand in zip(ops, rest))
            case m.Call(key, args):
                return self._call(key, args)
        raise FeelError(f"FEEL cannot say {show(node)}")

    def _operand(self, node: m.Expr) -> str:
        """A side of a comparison."""
        text = self.expr(node)
        return f"({text})" if text.startswith("if ") else text

    def _term(self, node: m.Expr) -> str:
        return self.expr(node) if isinstance(node, m.Arith) and node.ops[0] in "*/" else self._atom(node)

    def _atom(self, node: m.Expr) -> str:
        text = self.expr(node)
        is_plain = isinstance(node, m.Name | m.Const) or (isinstance(node, m.Call) and node.function in _PLAIN_CALLS)
        return text if is_plain and not text.startswith("-") else f"({text})"

    def _function(self, name: str, *args: str) -> str:
        self.called.add(name)
        return f"{name}({', '.join(args)})"

    def _call(self, key: str, args: tuple[m.Expr, ...]) -> str:
        if key in _SAME:
            return self._function(_SAME[key], *map(self.expr, args))
        count: Any = args[-1].value if args and isinstance(args[-1], m.Const) else None
        is_whole = isinstance(count, int | float) and count == int(count)
        match key, args:
            case "missing", _:
                return "null"
            case "list", _:
                return f"[{', '.join(map(self.expr, args))}]"
            case "power", (base, exponent):
                return f"{self._atom(base)} ** {self._atom(exponent)}"
            case "concat", _:
                return " + ".join(map(self._atom, args))
            case "instant", (timestamp,):
                return self.expr(timestamp)
            case "moment", (m.Const(int() | float() as instant), m.Const(int() | float() as offset)):
                when = moment(instant, offset)
                assert isinstance(when, datetime)
                return literal(when)
            case _, (whole,) if key in _PROPERTIES:
                return f"{self._atom(whole)}.{key}"
            case "days_between", (start, end):
                return f"({self._atom(end)} - {self._atom(start)}).days"
            case "months_between" | "years_between", (start, end):
                return self._between(key, self._atom(start), self._atom(end))
            case _, (day, _) if key in _DURATION_UNITS and is_whole:
                duration = self._function("duration", f'"P{abs(int(count))}{_DURATION_UNITS[key]}"')
                return f"{self._atom(day)} {'-' if count < 0 else '+'} {duration}"
            case "item", (items, _) if is_whole:
                return f"{self._atom(items)}[{int(count)}]"
            case "substring", (text, m.Const(int() as start), *length) if start > 0 and is_whole and count > 0:
                source = self.expr(text)
                part = self._function("substring", source, str(start), *map(self.expr, length))
                return f'if {self._function("string length", source)} < {start} then "" else {part}'
        name = BY_KEY[key].name or key
        if key in (*_DURATION_UNITS, "item", "substring"):
            raise FeelError(f"{name} is written in FEEL only with constant numbers, and text only from its start")
        raise FeelError(f"FEEL has no function that means just what {name} does")

    def _between(self, key: str, start: str, end: str) -> str:
        span = self._function("years and months duration", start, end)
        return f"{span}.years" if key == "years_between" else f"12 * {span}.years + {span}.months"


_PLAIN_CALLS = frozenset({*_SAME, *_PROPERTIES, "missing", "list", "days_between", "years_between", "item"})


def _joined(word: str, tests: list[str]) -> str:
    return word.join(tests) or "false"
