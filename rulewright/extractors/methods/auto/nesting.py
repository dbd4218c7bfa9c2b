"""A tree of yes and no as rules with the least nesting."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from rulewright.extractors.trees.conditions import Columns
from rulewright.extractors.trees.tree import Tree
from rulewright.grammar import model as m

_OPPOSITES: dict[str, m.Operator] = {"<": ">=", ">=": "<", ">": "<=", "<=": ">", "=": "!=", "!=": "="}


def nested_rules(tree: Tree, ends: Iterable[m.Rule], columns: Columns) -> m.Rules:
    """The tree's rules. `ends` are its leaves, each yes before its no, as rules with no test."""
    waiting = iter(ends)

    def block(node: Tree) -> m.Rules:
        if not node.tests:
            return (next(waiting),)
        (test,), yes, no = node.tests, block(node.children[0]), block(node.children[1])
        if yes == no:
            return yes
        opposite = _opposite(test, columns)
        if opposite and (opposite.op in (">=", ">") or _is_negated(test)):
            test, opposite, yes, no = opposite, _opposite(opposite, columns), no, yes
        if len(yes) > 1 and all(_is_higher_threshold(rule.when, test) for rule in yes[:-1]):
            # Thresholds on one number, in falling order, need no block.
            return (*yes[:-1], replace(yes[-1], when=test), *no)
        if opposite and len(yes) > 1 and len(no) == 1:
            test, yes, no = opposite, no, yes
        return (replace(yes[0], when=test) if len(yes) == 1 else m.Rule(test, m.Block(yes)), *no)

    return block(tree)


def _opposite(test: m.Condition, columns: Columns) -> m.Compare | None:
    """The comparison that takes just the other rows. There is none if a gap would fail both."""
    match test:
        case m.Compare(m.Name(name), op, m.Const(value)):
            if columns[name].attribute.optional or np.isnan(columns[name].data).any():
                return None
            if isinstance(value, bool):
                return replace(test, right=m.Const(not value))
            return replace(test, op=_OPPOSITES[op])
    return None


def _is_negated(test: m.Condition) -> bool:
    return isinstance(test, m.Compare) and test.op == "!="


def _is_higher_threshold(inner: m.Condition | None, outer: m.Condition) -> bool:
    """Whether both are lower bounds on one column. An inner one is then the higher, or it would part no rows."""
    if not (isinstance(inner, m.Compare) and isinstance(outer, m.Compare)):
        return False
    return inner.left == outer.left and {inner.op, outer.op} <= {">=", ">"}
