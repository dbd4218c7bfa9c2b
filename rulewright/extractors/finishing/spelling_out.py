"""What a named method leaves unsaid: how far a number's effect goes, and where a gap falls.

Neither changes what happens to any training row.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from rulewright.extractors.finishing.declaring import is_quantity
from rulewright.grammar import build
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import rewrite, walk
from rulewright.records.column import Column

WHOLE_DIGITS = 15  # A double with more is not written as an integer.


def with_clips(rulebook: Rulebook, columns: Iterable[Column]) -> Rulebook:
    """The rules with each number in a line such as `0.3 * age`, or in a tested sum, held within the training rows."""
    numbers = {column.name: column for column in columns if is_quantity(column)}

    def clip(node: m.Node) -> m.Node:
        if not isinstance(node, m.Name) or node.name not in numbers:
            return node
        amounts = numbers[node.name].amounts().data
        if np.isnan(amounts).all():
            return node
        return m.Call("clip", (node, _constant(float(np.nanmin(amounts))), _constant(float(np.nanmax(amounts)))))

    def clip_sums(node: m.Node) -> m.Node:
        if isinstance(node, m.Line) and _is_unbounded(node.points):
            return replace(node, points=rewrite(node.points, clip))
        if isinstance(node, m.Compare) and isinstance(node.left, m.Arith) and _is_unbounded(node.left):
            return replace(node, left=rewrite(node.left, clip))
        return node

    return replace(rulebook, statements=rewrite(rulebook.statements, clip_sums))


def with_gaps_named(rulebook: Rulebook) -> Rulebook:
    """The rules with a test for the gap beside each `!=`, which a gap would fail without a word, as that value does."""

    def gap_of(node: m.Node) -> m.Missing | None:
        if isinstance(node, m.Compare) and node.op == "!=" and isinstance(node.left, m.Name):
            attribute = rulebook.attributes.get(node.left.name)
            return m.Missing(node.left) if attribute and attribute.optional else None
        return None

    def named(test: m.Condition, said: set[m.Missing]) -> m.Condition:
        match test:
            case m.Not(m.Compare() as part) if (gap := gap_of(part)) and gap not in said:
                return m.Or((replace(part, op="="), gap))
            case m.Compare() if (gap := gap_of(test)) and gap not in said:
                return m.And((test, m.Not(gap)))
            case m.Not(part):
                return m.Not(named(part, said))
            case m.And(parts):
                return build.all_of([named(part, said) for part in parts]) or test
            case m.Or(parts):
                return build.any_of([named(part, said) for part in parts])
        return test

    def name_gaps(node: m.Node) -> m.Node:
        if not isinstance(node, m.Rule | m.Line) or node.when is None:
            return node
        return replace(node, when=named(node.when, {each for each in walk(node.when) if isinstance(each, m.Missing)}))

    return replace(rulebook, statements=rewrite(rulebook.statements, name_gaps))


def _is_unbounded(points: m.Node) -> bool:
    return all(isinstance(node, m.Arith | m.Name | m.Const) for node in walk(points))


def _constant(number: float) -> m.Const:
    return m.Const(int(number) if number.is_integer() and abs(number) < 10**WHOLE_DIGITS else number)
