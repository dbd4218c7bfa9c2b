"""Names and types in the conditions and sums that are about one record."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, assert_never

from rulewright.errors import Place, RuleError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.build import type_of
from rulewright.grammar.checking.calls import check_call, check_curve
from rulewright.grammar.checking.declarations import PHRASES, SEVERAL, check_values, has_order, kind, kind_of
from rulewright.grammar.terms import Term
from rulewright.grammar.text.printer import literal, show
from rulewright.grammar.walk import walk


@dataclass
class Scope:
    """What each attribute, score, `let`, decision and output can hold."""

    domains: dict[str, m.Attribute]
    composed: frozenset[str] = frozenset()  # the attributes whose text is read in composed Unicode (NFC)

    def condition(self, node: m.Condition | None) -> None:
        match node:
            case m.Compare(left, op, right):
                one, two = (right, left) if isinstance(left, m.Const) else (left, right)
                self._compare(one, two, op)
            case m.In(subject, values):
                if domain := self.single(subject):
                    check_values(domain, values, node.place)
                    self._check_composed(subject, values, node.place)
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
                        self._argument(arg)
            case None:
                pass
            case _:
                assert_never(node)

    def _argument(self, node: m.Expr) -> None:
        if (domain := self.single(node)) and domain.type == "timestamp":
            raise RuleError(f"A relation holds no timestamps. Look up date({show(node)}).", node.place)

    def single(self, node: m.Expr) -> m.Attribute | None:
        """What an expression can hold, where that must be one value."""
        domain = self.domain(node)
        if domain and m.item_kind(domain.type) == SEVERAL:
            example = next(name for name in self.domains if name.startswith(f"{domain.name}_"))
            raise RuleError(f"{show(node)} has several outputs. Name one, such as {example}.", node.place)
        if domain and m.is_list(domain.type):
            hint = f"Test it with contains({show(node)}, ...) or size({show(node)})."
            raise RuleError(f"{show(node)} is {PHRASES[kind(domain.type)]}. {hint}", node.place)
        return domain

    def _compare(self, left: m.Expr, right: m.Expr, op: m.Operator) -> None:
        one = self.single(left)
        if one and one.type == "text" and isinstance(right, m.Name) and right.name not in self.domains:
            hint = did_you_mean(right.name, self.domains) or " Text goes in double quotes."
            raise RuleError(f"{show(right)} is not declared.{hint}", right.place)
        two = self.single(right)
        if not one or not two or {one.type, two.type} in ({"timestamp"}, {"timestamp", "date"}):
            return
        if one.type != "boolean" and isinstance(right, m.Const) and right.value is True and not right.place:
            hint = 'A test compares, as in "x > 0" or "x = true".'
            raise RuleError(f"{show(left)} is {PHRASES[kind(one.type)]}, and not a test. {hint}", left.place)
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
                self._check_composed(left, (right.value,), right.place)
        elif ranks and (one.ordered or two.ordered) and (one.ordered, one.values) != (two.ordered, two.values):
            raise RuleError(f"{show(left)} and {show(right)} do not share one order.", right.place)

    def _check_composed(self, subject: m.Expr, values: Iterable[m.Value], place: Place | None) -> None:
        """Refuse a text that looks like a record's and can never equal it, as a name pasted from a PDF may be."""
        if not (isinstance(subject, m.Name) and subject.name in self.composed):
            return
        for value in values:
            if isinstance(value, str) and (whole := unicodedata.normalize("NFC", value)) != value:
                message = f"This text has an accent apart from its letter, and {show(subject)} is read with them joined"
                raise RuleError(f"{message}, so the two are never equal. Write it as {literal(whole)}.", place)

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
            case m.If(when, then, otherwise):
                self.condition(when)
                return self.either([then, otherwise], "The two branches of a conditional")
            case m.Call("missing"):
                raise RuleError('"missing" stands only as a whole outcome, output, "let" or branch.', node.place)
            case m.Call(function) if function not in ("odds", "interpolate"):
                gives = check_call(node, self.domain)
                return m.Attribute("this", gives) if gives else None
            case m.Arith(operands) | m.Call(_, operands):
                check_curve(node)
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

    def either(self, nodes: Sequence[m.Expr], what: str) -> m.Attribute | None:
        """What can be held by whichever of these is taken. `what` names them in a message."""
        # A gap and an empty list fit whatever kind the others have.
        empty = [node for node in nodes if node == m.Call("list", ())]
        telling = [node for node in nodes if node != m.GAP and node != m.Call("list", ())] or empty
        for node in telling:
            if isinstance(node, m.Name) and node.name not in self.domains:
                hint = _FOREIGN.get(node.name.lower()) or did_you_mean(node.name, self.domains)
                raise RuleError(f"{show(node)} is not declared.{hint or ' Text goes in double quotes.'}", node.place)
        domains = [self.domain(node) for node in telling]
        if not domains or None in domains:
            return None if domains else _CONSTANTS["number"]
        kinds: list[Any] = [kind(domain.type) for domain in domains if domain]
        for node, own in [*zip(telling, kinds), *((node, m.LIST_OF + m.item_kind(kinds[0])) for node in empty)]:
            if m.item_kind(own) == SEVERAL:
                self.single(node)
            if own != kinds[0]:
                message = f"{what} are of one kind, and {show(telling[0])} is not like {show(node)}."
                raise RuleError(message, node.place)
        found = m.Attribute("this", kinds[0])
        texts = [node.value for node in telling if isinstance(node, m.Const) and isinstance(node.value, str)]
        return replace(found, values=tuple(dict.fromkeys(texts))) if len(texts) == len(telling) else found

    def number(self, node: m.Expr) -> None:
        domain = self.domain(node)
        if domain and kind(domain.type) != "number":
            hint = _INSTEAD_OF_ARITHMETIC.get(domain.type, "")
            raise RuleError(
                f"{show(node)} is {PHRASES[kind(domain.type)]}, but a number belongs here.{hint}", node.place
            )


_INSTEAD_OF_ARITHMETIC = {
    "text": " To join texts, write concat(a, b).",
    "date": " For dates there are days_between, years_between, add_days and others.",
    "timestamp": " For timestamps there are seconds_between and add_seconds.",
}
_FOREIGN = {
    **dict.fromkeys(("true", "false"), ' Write "true" and "false" in small letters.'),
    **dict.fromkeys(("none", "null", "nan", "missing"), ' Test for a gap with "is missing".'),
}
_TYPES: tuple[m.Type, ...] = ("number", "integer", "text", "boolean", "date", "timestamp")
_CONSTANTS = {type: m.Attribute("this", type) for type in _TYPES}
