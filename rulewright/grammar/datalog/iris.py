"""Where a rule joins triples with a table, an IRI matches the text that spells it.

A table holds an IRI as text, and in `triple` the two differ. So before a rule is lowered, conversions are written in:

    owes(?p, ?sum) if triple(?p, rdf:type, ex:Person) and debts(?p, ?sum).
    owes(?p, ?sum) if triple(?p, rdf:type, ex:Person) and debts(text_of(?p), ?sum).
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import Flag
from typing import Any, NamedTuple, TypeVar

from rulewright.grammar import model as m
from rulewright.grammar.terms import CONVERSIONS, TRIPLE, Iri
from rulewright.grammar.walk import conjuncts, rewrite, walk

Rule = TypeVar("Rule", m.Clause, m.Query)


class Holds(Flag):
    """What a column or a variable may hold, other than numbers and the like."""

    NEITHER = 0
    TEXT = 1
    IRI = 2
    BOTH = 3


class _Place(NamedTuple):
    """An argument of an atom, and what its column may hold."""

    arg: m.Expr
    holds: Holds


class IriJoins:
    """Knows which columns hold IRIs and which hold text."""

    def __init__(
        self,
        statements: Sequence[m.Statement],
        declared: Mapping[str, m.Relation],
        columns: Mapping[str, Sequence[str]],
    ) -> None:
        self.columns = columns
        self.holds: dict[tuple[str, str], Holds] = {}
        # Only the relation of RDF has a first column that may hold any type.
        first = declared[TRIPLE].columns[0] if TRIPLE in declared else None
        self.is_needed = bool(first and first.open and not first.values)
        if not self.is_needed:
            return
        for name, relation in declared.items():
            self.holds |= {(name, each.name): Holds.TEXT for each in relation.columns if each.type == "text"}
        self.holds |= dict(zip(((TRIPLE, name) for name in columns[TRIPLE]), (Holds.IRI, Holds.IRI, Holds.BOTH)))
        rules = [each for each in statements if isinstance(each, m.Fact | m.Clause)]
        has_changed = True
        while has_changed:
            has_changed = False
            for rule in rules:
                has_changed |= self._learn(rule, declared)

    def _learn(self, rule: m.Fact | m.Clause, declared: Mapping[str, m.Relation]) -> bool:
        """Note what a rule puts into the columns of a relation with no declaration, and say whether that is news."""
        head = rule.atom if isinstance(rule, m.Fact) else rule.head
        if head.relation in declared:
            return False
        variables, is_news = self._variables(rule.body) if isinstance(rule, m.Clause) else {}, False
        for column, arg in zip(self._columns_of(head), head.args):
            before = self.holds.get(column, Holds.NEITHER)
            self.holds[column] = before | _held(arg, variables)
            is_news |= self.holds[column] != before
        return is_news

    def _columns_of(self, atom: m.Atom) -> list[tuple[str, str]]:
        names = atom.names or self.columns.get(atom.relation, ())
        if len(names) != len(atom.args):  # A later check reports this.
            names = [""] * len(atom.args)
        return [(atom.relation, name) for name in names]

    def _places(self, atom: m.Atom) -> list[_Place]:
        columns = self._columns_of(atom)
        return [_Place(arg, self.holds.get(column, Holds.NEITHER)) for column, arg in zip(columns, atom.args)]

    def _variables(self, body: m.Condition) -> dict[str, Holds]:
        """What each variable holds. Of the goals that must hold, one that has IRIs settles it before one with text."""
        certain = [each for each in conjuncts(body) if isinstance(each, m.Atom)]
        places = [place for atom in certain for place in self._places(atom)]
        places.sort(key=lambda place: (Holds.IRI not in place.holds, Holds.TEXT in place.holds))
        negated = {id(inner) for node in walk(body) if isinstance(node, m.Not) for inner in walk(node)}
        others = sorted((node for node in walk(body) if isinstance(node, m.Atom)), key=lambda n: id(n) in negated)
        found: dict[str, Holds] = {}
        for arg, holds in [*places, *(place for atom in others for place in self._places(atom))]:
            if isinstance(arg, m.Var) and arg.name != "_" and holds:
                found.setdefault(arg.name, holds)
        for node in walk(body):
            match node:
                case m.Compare(m.Var(name), "=", other) | m.Compare(other, "=", m.Var(name)) if name not in found:
                    found[name] = _held(other, found)
                case m.In(m.Var(name), values) if name not in found:
                    found[name] = _held(m.Const(values[0]), found)
        return found

    def converted(self, rule: Rule) -> Rule:
        """The rule, with a conversion wherever an IRI meets text."""
        if not self.is_needed:
            return rule
        variables = self._variables(rule.body)

        def convert(node: Any) -> Any:
            if isinstance(node, m.Atom):
                return self._goal(node, variables)
            if isinstance(node, m.Compare) and node.op in ("=", "!="):
                return _comparison(node, variables)
            if isinstance(node, m.In) and (holds := _held(node.subject, variables)):
                return replace(node, values=tuple(_constant(each, holds) for each in node.values))
            return node

        body = rewrite(rule.body, convert)
        if isinstance(rule, m.Query):
            return replace(rule, body=body)
        args = tuple(_argument(arg, holds, variables, "to_iri") for arg, holds in self._places(rule.head))
        return replace(rule, head=replace(rule.head, args=args), body=body)

    def _goal(self, atom: m.Atom, variables: Mapping[str, Holds]) -> m.Condition:
        places = self._places(atom)
        ways = [tuple(_argument(arg, holds, variables, "iri_of") for arg, holds in places)]
        for at, (arg, holds) in enumerate(places):
            if holds == Holds.BOTH and isinstance(arg, m.Var) and _held(arg, variables) == Holds.TEXT:
                ways += [(*args[:at], m.Call("iri_of", (arg,)), *args[at + 1 :]) for args in ways]
        atoms = tuple(replace(atom, args=args) for args in ways)
        return m.Or(atoms, place=atom.place) if len(atoms) > 1 else atoms[0]


def _held(expr: m.Expr, variables: Mapping[str, Holds]) -> Holds:
    if isinstance(expr, m.Const):
        return {str: Holds.TEXT, Iri: Holds.IRI}.get(type(expr.value), Holds.NEITHER)
    return variables.get(expr.name, Holds.NEITHER) if isinstance(expr, m.Var) else Holds.NEITHER


def _constant(value: Any, holds: Holds) -> Any:
    """A constant as a place that holds only text, or only IRIs, has it."""
    if holds == Holds.TEXT:
        return CONVERSIONS["text_of"](value)
    return (CONVERSIONS["iri_of"](value) or value) if holds == Holds.IRI else value


def _argument(arg: m.Expr, holds: Holds, variables: Mapping[str, Holds], to_iri: str) -> m.Expr:
    given = _held(arg, variables)
    if isinstance(arg, m.Const):
        arg = replace(arg, value=_constant(arg.value, holds))
        given = _held(arg, variables)
    if holds == Holds.TEXT and Holds.IRI in given:
        return m.Call("text_of", (arg,), place=arg.place)
    return m.Call(to_iri, (arg,), place=arg.place) if (holds, given) == (Holds.IRI, Holds.TEXT) else arg


def _comparison(test: m.Compare, variables: Mapping[str, Holds]) -> m.Compare:
    left, right = test.left, test.right
    if isinstance(right, m.Const):
        return replace(test, right=replace(right, value=_constant(right.value, _held(left, variables))))
    if isinstance(left, m.Const):
        return replace(test, left=replace(left, value=_constant(left.value, _held(right, variables))))
    if Holds.TEXT not in (_held(left, variables), _held(right, variables)):
        return test
    left, right = (_argument(side, Holds.TEXT, variables, "") for side in (left, right))
    return replace(test, left=left, right=right)
