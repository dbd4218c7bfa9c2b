"""One tree as a block of nested rules."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal

from rulewright.errors import DataError
from rulewright.extractors.convert.ensemble import Split, Tree
from rulewright.extractors.convert.splits import Test
from rulewright.grammar import model as m
from rulewright.grammar.tolerances import is_written

NESTED = 40  # Past this depth only a split's smaller side is nested, so that blocks stay within the language's limit.
WHOLE = 1e-9  # A class's weight this near a whole number is a count of rows.


def points(value: float) -> m.Rule:
    if not math.isfinite(value):
        raise DataError("The model has a leaf that is not a number.")
    return m.Rule(None, value)


def majority(classes: list[m.Value], weights: list[float]) -> m.Rule:
    """The rule for a leaf with these class weights: with its counts if they are whole, and else its confidence."""
    best = max(range(len(classes)), key=weights.__getitem__)
    if all(abs(weight - round(weight)) < WHOLE * max(1, weight) for weight in weights):
        seen = tuple((value, round(weight)) for value, weight in zip(classes, weights) if weight)
        return m.Rule(None, classes[best], seen=seen)
    return m.Rule(None, classes[best], confidence=float(weights[best] / sum(weights)))


def _subtree_sizes(tree: Tree) -> dict[int, int]:
    """The nodes at and under each node. A damaged file may have links that loop, so those are checked on the way."""
    order, seen = [0], {0}
    for node in order:
        if tree.splits[node]:
            children = tree.left[node], tree.right[node]
            if min(children) < 0 or children[0] == children[1] or not seen.isdisjoint(children):
                raise DataError("The model's nodes do not form a tree.")
            order += children
            seen.update(children)
    sizes: dict[int, int] = {}
    for node in reversed(order):
        sizes[node] = 1 + (sizes[tree.left[node]] + sizes[tree.right[node]] if tree.splits[node] else 0)
    return sizes


def block(tree: Tree, tests: dict[Split, Test], leaf: Callable[..., m.Rule]) -> m.Rules:
    """The tree as nested rules. `leaf` makes the rule for a leaf's value."""
    sizes = _subtree_sizes(tree)

    def rules(node: int, depth: int) -> m.Rules:
        found = []
        while split := tree.splits[node]:
            test, left = tests[split]
            passing, node = (tree.left[node], tree.right[node]) if left else (tree.right[node], tree.left[node])
            if test is None:
                continue
            if depth >= NESTED and sizes[passing] > sizes[node]:
                test, passing, node = m.Not(test), node, passing
            found.append(branch(test, passing, depth))
            if depth < NESTED:
                return (*found, branch(None, node, depth))
        return (*found, leaf(tree.values[node]))

    def branch(when: m.Condition | None, node: int, depth: int) -> m.Rule:
        if tree.splits[node]:
            return m.Rule(when, m.Block(rules(node, depth + 1)))
        return replace(leaf(tree.values[node]), when=when)

    return rules(0, 0)


def has_only_short_decimals(trees: Sequence[Tree]) -> bool:
    """Whether no leaf needs all of a double's digits, while some leaf, such as 0.1, is not exact in one."""
    values = {value for tree in trees for split, value in zip(tree.splits, tree.values) if split is None}
    short = all(map(is_written, values))
    return short and any(Decimal(value) != Decimal(repr(value)) for value in values)
