"""Names and types in the conditions and sums that are about one record."""

from __future__ import annotations

from dataclasses import dataclass
from typing import assert_never

from rulewright.errors import RuleError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.build import type_of
from rulewright.grammar.checking.declarations import PHRASES, check_values, has_order, kind, kind_of
from rulewright.grammar.terms import Term
from rulewright.grammar.text.printer import show
from rulewright.grammar.walk import walk


@dataclass
class Scope:
    """What each attribute, score and decision can hold."""

    domains: dict[str, m.Attribute]

    def condition(self, node: m.Condition | None) -> None:
        match node:
            case m.Compare(left, op, right):
                one, two = (right, left) if isinstance(left, m.Const) else (left, right)
                self._compare(one, two, op)
            case m.In(subject, values):
                if domain := self.domain(subject):
                    check_values(domain, values, node.place)
            case m.Missing(subject):
                self.domain(subject)
            case m.Not(part):
                self.condition(part)
            case m.And(parts) | m.Or(parts) | m.AtLeast(_, parts):
                if isinstance(node, m.AtLeast) and not (isinstance(node.count, int) and 1 <= node.count <= len(parts)):
                    raise RuleError(f'"at least" needs a whole number from 1 to {len(parts)} here.', node.place)
                for part in parts:
                    self.condition(part)
            case m.Atom(_, args):
                for arg in args:
                    if not (isinstance(arg, m.Const) and isinstance(arg.value, Term)):
                        self.domain(arg)
            case None:
                pass
            case _:
                assert_never(node)

    def _compare(self, left: m.Expr, right: m.Expr, op: m.Operator) -> None:
        one = self.domain(left)
        if one and one.type == "text" and isinstance(right, m.Name) and right.name not in self.domains:
            hint = did_you_mean(right.name, self.domains) or " Text goes in double quotes."
            raise RuleError(f"{show(right)} is not declared.{hint}", right.place)
        two = self.domain(right)
        if not one or not two:
            return
        if kind(one.type) != kind(two.type):
            kinds = PHRASES[kind(one.type)], PHRASES[kind(two.type)]
            hint = " A date has no quotes: 2025-01-31." * ((one.type, two.type) == ("date", "text"))
            raise RuleError(f"{show(left)} is {kinds[0]}, but {show(right)} is {kinds[1]}.{hint}", right.place)
        ranks = op not in ("=", "!=")
        if ranks and not has_order(one):
            hint = ' Declare its values as ordered {...}, or use "=" or "in".'
            raise RuleError(f'{show(left)} has no order, so "{op}" does not apply.{hint}', left.place)
        if isinstance(right, m.Const):
            if one.ordered or not ranks:
                check_values(one, (right.value,), right.place)
        elif ranks and (one.ordered or two.ordered) and (one.ordered, one.values) != (two.ordered, two.values):
            raise RuleError(f"{show(left)} and {show(right)} do not share one order.", right.place)

    def domain(self, node: m.Expr) -> m.Attribute | None:
        """What an expression can hold. A variable's is known only to the checks on relations."""
        match node:
            case m.Name(name):
                if name not in self.domains:
                    hint = _FOREIGN.get(name.lower()) or did_you_mean(name, self.domains)
                    hint = hint or f" Add a line such as: attribute {show(node)}: number."
                    raise RuleError(f"{show(node)} is not declared.{hint}", node.place)
                return self.domains[name]
            case m.Const(value):
                kind_of(value, node.place)
                return _CONSTANTS[type_of(value)]
            case m.Arith(operands) | m.Call(_, operands):
                for operand in operands:
                    self.number(operand)
                return _CONSTANTS["number"]
            case m.Var() | m.Aggregate():
                for inner in walk(node):
                    if isinstance(inner, m.Name):
                        self.domain(inner)
                return None
            case _:
                assert_never(node)

    def number(self, node: m.Expr) -> None:
        domain = self.domain(node)
        if domain and kind(domain.type) != "number":
            raise RuleError(f"{show(node)} is {PHRASES[domain.type]}, but a number belongs here.", node.place)


_FOREIGN = {
    **dict.fromkeys(("true", "false"), ' Write "true" and "false" in small letters.'),
    **dict.fromkeys(("none", "null", "nan", "missing"), ' Test for a gap with "is missing".'),
}
_TYPES: tuple[m.Type, ...] = ("number", "integer", "text", "boolean", "date")
_CONSTANTS = {type: m.Attribute("this", type) for type in _TYPES}
