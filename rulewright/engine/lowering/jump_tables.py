"""First-match blocks as flat tables of two-way jumps, which a loop can follow without recursion.

`and`, `or`, `not` and a nested block's fall-through all become jumps, as in a compiler's short-circuit code.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import inf, nextafter
from typing import Any, NamedTuple, TypeAlias

from rulewright.engine.lowering.lower import LoweredRules, number
from rulewright.grammar import model as m

Feature: TypeAlias = m.Expr | m.Condition  # a condition counts as 1 or 0
Test: TypeAlias = tuple[int, float, float, frozenset[Any] | None]  # feature, low, high, labels
UNMATCHED = ~0  # the target of a tree in which no rule matches


class Forest:
    """One tree for each line, which ends in a constant or a block.

    A node is `(feature, low, high, labels, yes, no)`. It goes to `yes` if that feature is among the labels or, where
    it has none, from `low` to `high`, which NaN never is. A target below zero is the leaf `values[~target]`.
    Nodes are plain tuples, as Python unpacks those fastest.
    """

    def __init__(self, plan: LoweredRules, lines: Iterable[m.Line], unmatched: float = 0.0) -> None:
        self.features: list[Feature] = []
        self.nodes: list[tuple[int, float, float, frozenset[Any] | None, int, int]] = []
        self.values = [unmatched]
        self._plan = plan
        self._positions: dict[object, int] = {}
        self.roots = [self._line(line) for line in lines]

    def add(self, total: float, features: Sequence[Any]) -> float:
        """The total plus each tree's leaf, for one record."""
        nodes, values = self.nodes, self.values
        for at in self.roots:
            while at >= 0:
                feature, low, high, labels, yes, no = nodes[at]
                if labels is None:
                    at = yes if low <= features[feature] <= high else no
                else:
                    at = yes if features[feature] in labels else no
            total += values[~at]
        return total

    def _line(self, line: m.Line) -> int:
        then: Any = line.points.value if isinstance(line.points, m.Const) else line.points
        return self._block((m.Rule(line.when, then),), UNMATCHED)

    def _block(self, rules: m.Rules, onward: int) -> int:
        """Add these rules' nodes, the last first, and give the entry. `onward` is where to go if none matches."""
        for rule in reversed(rules):
            if isinstance(rule.then, m.Block):
                target = self._block(rule.then.rules, onward)
            else:
                target = ~len(self.values)
                self.values.append(number(rule.then))
            onward = target if rule.when is None else self._jump(rule.when, target, onward)
        return onward

    def _jump(self, node: m.Condition, yes: int, no: int) -> int:
        """Add the nodes that go to `yes` if a condition holds and otherwise to `no`, and give the entry."""
        test = self._test(node)
        if test is None:
            match node:
                case m.Not(part):
                    return self._jump(part, no, yes)
                case m.Missing(subject) if self._plan.is_numeric(subject):
                    test, yes, no = (self._feature(subject), -inf, inf, None), no, yes
                case m.Or((m.Compare(m.Name(name), "<" | "<=" | ">" | ">=", m.Const()) as part, m.Missing(gap))) if (
                    isinstance(gap, m.Name) and gap.name == name
                ):
                    # How tree models send a gap to the left. It takes one jump: fail the opposite test.
                    feature, low, high, _ = self._test(part)  # type: ignore[misc]
                    low, high = (nextafter(high, inf), inf) if low == -inf else (-inf, nextafter(low, -inf))
                    test, yes, no = (feature, low, high, None), no, yes
                case m.And(parts):
                    for each in reversed(parts):
                        yes = self._jump(each, yes, no)
                    return yes
                case m.Or(parts):
                    for each in reversed(parts):
                        no = self._jump(each, yes, no)
                    return no
                case _:
                    test = self._feature(node), 1.0, 1.0, None
        self.nodes.append((*test, yes, no))
        return len(self.nodes) - 1

    def _test(self, node: m.Condition) -> Test | None:
        """The one test that a condition is, if it is just one."""
        if isinstance(node, m.Compare) and isinstance(node.right, m.Const) and node.op != "!=":
            feature, value = self._feature(node.left), node.right.value
            if isinstance(value, (str, bool)):
                return feature, 0.0, inf, frozenset((value,))
            low, high = _interval(node.op, number(value))
            return feature, low, high, None
        if isinstance(node, m.In) and not self._plan.is_numeric(node.subject):
            return self._feature(node.subject), 0.0, inf, frozenset(node.values)
        if isinstance(node, m.And) and len(node.parts) == 2 and all(isinstance(p, m.Compare) for p in node.parts):
            one, two = map(self._test, node.parts)
            if one and two:
                (feature, low, high, labels), (other_feature, other_low, other_high, _) = one, two
                if feature == other_feature and labels is None:  # A range of one number.
                    return feature, max(low, other_low), min(high, other_high), None
        return None

    def _feature(self, node: Feature) -> int:
        key = node.name if isinstance(node, m.Name) else node
        if key not in self._positions:
            self._positions[key] = len(self.features)
            self.features.append(node)
        return self._positions[key]


def _interval(op: str, threshold: float) -> tuple[float, float]:
    """The least and the greatest double that pass a comparison with a threshold."""
    match op:
        case "<=":
            return -inf, threshold
        case "<":
            return -inf, nextafter(threshold, -inf)
        case ">":
            return nextafter(threshold, inf), inf
        case ">=":
            return threshold, inf
    return threshold, threshold


def is_constant(line: m.Line) -> bool:
    """Whether a line can be a tree of a `Forest`."""
    return isinstance(line.points, m.Block | m.Const)


def effort(rules: m.Rules) -> float:
    """About how many rules a record is tried against, in order, before one matches."""
    if not rules:
        return 0.0
    inner = sum(effort(rule.then.rules) for rule in rules if isinstance(rule.then, m.Block))
    return sum(rule.when is not None for rule in rules) + inner / len(rules)


class Extent(NamedTuple):
    rules: int
    depth: int


def extent(rules: m.Rules, most: int) -> Extent:
    """How many rules a block holds and how deep they nest, counted until the rules are more than `most`."""
    size = depth = 0
    while rules and size <= most:
        size, depth = size + len(rules), depth + 1
        rules = tuple(inner for rule in rules if isinstance(rule.then, m.Block) for inner in rule.then.rules)
    return Extent(size, depth)
