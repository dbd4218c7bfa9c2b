"""What the parser read, as its place calls for: a condition or a value. The grammar does not tell the two apart."""

from __future__ import annotations

from collections.abc import Container, Iterable
from typing import Any, TypeVar

from rulewright.errors import RuleError
from rulewright.grammar import model as m
from rulewright.grammar.functions.table import TESTS
from rulewright.grammar.walk import rewrite

N = TypeVar("N")

_CONDITIONS = frozenset({m.Compare, m.In, m.Missing, m.Not, m.And, m.Or, m.AtLeast, m.Atom})


def as_value(node: Any) -> m.Expr:
    """`f(x)` is a call here, and any other condition is true or false."""
    if type(node) not in _CONDITIONS:
        return node
    if isinstance(node, m.Atom):
        if node.names:
            raise RuleError(f'A function takes no named arguments, so leave out "{node.names[0]}:".', node.place)
        if node.relation in ("list", "missing", "odds", "interpolate"):
            raise RuleError(f'"{node.relation}" is not called like this.{_WRITTEN[node.relation]}', node.place)
        return m.Call(node.relation, node.args, place=node.place)
    return m.If(node, m.Const(True), m.Const(False), place=node.place)


def as_condition(node: Any) -> m.Condition:
    """A value is compared with true. `f(x)` is a relation here, unless there is a function `f` that can be a test."""
    if type(node) is m.Atom and node.relation in TESTS and not node.names:
        node = as_value(node)
    return node if type(node) in _CONDITIONS else m.Compare(node, "=", m.Const(True), place=node.place)


def as_values(nodes: Iterable[Any]) -> tuple[m.Expr, ...]:
    return tuple(map(as_value, nodes))


def as_conditions(nodes: Iterable[Any]) -> tuple[m.Condition, ...]:
    return tuple(map(as_condition, nodes))


def defined_relations(statements: Iterable[m.Node]) -> set[str]:
    """The relations that these statements declare, derive or state facts of."""
    found = set()
    for statement in statements:
        match statement:
            case m.Relation(name) | m.Fact(m.Atom(name)) | m.Clause(m.Atom(name)):
                found.add(name)
    return found


def relations_first(nodes: N, relations: Container[str]) -> N:
    """A node or a tuple of them, in which a test such as `contains(a, b)` reads the relation if there is one."""
    taken = {name for name in TESTS if name in relations}

    def as_atom(node: m.Node) -> m.Node:
        match node:
            case m.Compare(m.Call(name, args), "=", m.Const(True)) if name in taken:
                return m.Atom(name, args, place=node.place, comments=node.comments)
        return node

    return rewrite(nodes, as_atom) if taken else nodes


_WRITTEN = {
    "list": " Write a list in square brackets: [1, 2].",
    "missing": " Test for a gap with: x is missing.",
    "odds": " Write: odds 50 where card is 600, doubling every 20.",
    "interpolate": " Write its points in pairs: interpolate(x, 0: 10, 5: 20).",
}
