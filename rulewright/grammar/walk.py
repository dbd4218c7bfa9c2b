"""Ways through the statements: every node, every name, and every rule that ends in an outcome."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, assert_never, cast

from rulewright.grammar import model as m

CLEARLY_RARER = 0.45  # Above this share, the rules may have been fitted on a table that was balanced.


def children(parent: m.Node) -> tuple[m.Node, ...]:
    """The nodes directly inside a node, in printed order. A nested block's rules stand in its place."""
    node: m.AnyNode = parent  # type: ignore[assignment]
    # Every pass over an ensemble calls this a million times, and testing the exact type is twice as fast as `match`.
    if type(node) is m.Rule:
        then = node.then
        inside = then.rules if type(then) is m.Block else (then,) if isinstance(then, m.Node) else ()
        return inside if node.when is None else (node.when, *inside)
    if type(node) is m.Name or type(node) is m.Const:
        return ()
    return (node.left, node.right) if type(node) is m.Compare else _other_children(node)


def _other_children(node: m.AnyNode) -> tuple[m.Node, ...]:
    found: tuple[Any, ...]
    match node:
        case m.Rule() | m.Name() | m.Const() | m.Compare():
            raise TypeError(f"A node must be of one of the model's own classes, and {type(node)} is not.")
        case m.And() | m.Or() | m.AtLeast():
            return node.parts
        case m.Block():
            return node.rules
        case m.In() | m.Missing():
            return (node.subject,)
        case m.Not():
            return (node.part,)
        case m.Line():
            found = *(node.points.rules if isinstance(node.points, m.Block) else (node.points,)), node.when
        case m.Arith(inside) | m.Atom(_, inside) | m.Score(_, inside) | m.Relation(_, inside):
            return inside
        case m.Decision():
            return *node.rules, *node.chances
        case m.Chance():
            found = (node.value,)
        case m.Call(_, inside) | m.Outputs(_, inside):
            return inside
        case m.If():
            return node.when, node.then, node.otherwise
        case m.Let():
            return (node.value,)
        case m.Fact(only) | m.Query(only) | m.Example(_, only):
            return (only,)
        case m.Aggregate(_, one, two) | m.Clause(one, two) | m.Claim(_, one, two) | m.Monotone(_, one, two):
            found = one, two
        case m.Action():
            found = node.when, *node.changes, node.effect
        case m.Var() | m.Attribute() | m.Prefix() | m.Reason() | m.Band() | m.Change():
            return ()
        case _:
            assert_never(node)
    return tuple(child for child in found if child is not None)


def walk(*roots: m.Node | None) -> Iterator[m.Node]:
    """Each root and every node inside it, in printed order."""
    stack = [root for root in reversed(roots) if root is not None]
    while stack:
        node = stack.pop()
        yield node
        if inside := children(node):
            stack += inside[::-1]


def rewrite(node: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of a node, or of a tuple of nodes, with `change` applied to every node from the inside out."""
    if isinstance(node, m.Node):
        fields = {key: rewrite(value, change) for key, value in vars(node).items()}
        return change(type(node)(**fields))
    return tuple(rewrite(item, change) for item in node) if type(node) is tuple else node


def names(*roots: m.Node | None) -> list[str]:
    """The attributes, scores and decisions that these nodes read directly, once each."""
    return list({node.name: None for node in walk(*roots) if type(node) is m.Name})


def variables(*roots: m.Node | None) -> list[str]:
    """The named variables in these nodes, once each."""
    return list(dict.fromkeys(node.name for node in walk(*roots) if isinstance(node, m.Var) and node.name != "_"))


def conjuncts(condition: m.Condition | None) -> tuple[m.Condition, ...]:
    """The parts that must all hold for a condition to hold."""
    if isinstance(condition, m.And):
        return tuple(inner for part in condition.parts for inner in conjuncts(part))
    return () if condition is None else (condition,)


@dataclass(frozen=True)
class Leaf:
    """A rule that ends in an outcome. `path` is the enclosing rules, outermost first, and then the rule itself.

    `outcome` is a value unless the decision `is_computed`, when it may be a node.
    """

    name: str
    outcome: m.Outcome
    path: tuple[m.Rule, ...]

    @property
    def rule(self) -> m.Rule:
        return self.path[-1]

    @property
    def conditions(self) -> tuple[m.Condition, ...]:
        """The tests along the path. Earlier rules that take a record first are not among them."""
        return tuple(part for rule in self.path for part in conjuncts(rule.when))

    @property
    def support(self) -> int | None:
        """As stated, or else the rows seen with this outcome."""
        if self.rule.support is None and self.rule.seen:
            return dict(self.rule.seen).get(self.outcome, 0)
        return self.rule.support

    @property
    def confidence(self) -> float | None:
        """As stated, or else this outcome's share of the rows seen."""
        seen = dict(self.rule.seen)
        if self.rule.confidence is None and any(seen.values()):
            return seen.get(self.outcome, 0) / sum(seen.values())
        return self.rule.confidence

    def probabilities(self, classes: tuple[m.Value, ...]) -> tuple[float, ...] | None:
        """The chance of each class: the outcome has its confidence, and the others share the rest as seen."""
        confidence, seen = self.confidence, dict(self.rule.seen)
        if confidence is None:
            return None
        others = {value: seen.get(value, 0) for value in classes if value != self.outcome}
        if not any(others.values()):
            others = dict.fromkeys(others, 1)
        total = sum(others.values())
        return tuple(confidence if v == self.outcome else (1 - confidence) * others[v] / total for v in classes)


def leaves(decision: m.Decision) -> list[Leaf]:
    """A decision's rules that end in an outcome, in printed order. The third, if unnamed, is `decision#3`."""
    found: list[Leaf] = []

    def visit(block: m.Rules, path: tuple[m.Rule, ...]) -> None:
        for rule in block:
            if isinstance(rule.then, m.Block):
                visit(rule.then.rules, (*path, rule))
            else:
                name = rule.name or f"{decision.name}#{len(found) + 1}"
                found.append(Leaf(name, cast("m.Outcome", rule.then), (*path, rule)))

    visit(decision.rules, ())
    return found


def rarer_class(decision: m.Decision) -> m.Value | None:
    """Of two classes, the one that the rules expect clearly less often, which is taken to be the bad one.

    A table may not show which that is: one that is oversampled, or holds only those who were declined, has more of it.
    """
    classes = outcomes(decision)
    rows = expected = 0.0
    for leaf in leaves(decision) if len(classes) == 2 else ():
        if leaf.rule.seen and (chances := leaf.probabilities(classes)):
            size = sum(size for _, size in leaf.rule.seen)
            rows, expected = rows + size, expected + size * chances[0]
    if not rows or min(expected, rows - expected) > CLEARLY_RARER * rows:
        return None
    return classes[2 * expected > rows]


def bins_of(line: m.Line) -> m.Rules:
    """The rules of a score's line, if it is a table of bins: a block with none inside it, that reads one name."""
    if not isinstance(line.points, m.Block) or any(isinstance(rule.then, m.Block) for rule in line.points.rules):
        return ()
    return line.points.rules if len(names(line)) == 1 else ()


def is_computed(decision: m.Decision) -> bool:
    """Whether its value is more than one rule's plain outcome: it collects, computes, or has several outputs."""
    return decision.policy == "collect" or any(isinstance(rule.then, m.Node) for rule in _ends(decision.rules))


def output_names(decision: m.Decision) -> dict[str, str]:
    """Each of a decision's several outputs, if it has them, and the name by which other rules read it."""
    first = next((rule.then for rule in _ends(decision.rules)), None)
    return {part: f"{decision.name}_{part}" for part in first.names} if isinstance(first, m.Outputs) else {}


def outcome_values(ends: Sequence[Leaf], part: str | None = None) -> list[m.Expr]:
    """What each rule gives, or gives for one of its several outputs."""
    values: list[m.Expr] = []
    for then in (leaf.rule.then for leaf in ends):
        assert not isinstance(then, m.Block)
        if isinstance(then, m.Outputs):
            values.append(then.values[then.names.index(part)])
        else:
            values.append(then if isinstance(then, m.Expr) else m.Const(then))
    return values


def _ends(rules: m.Rules) -> Iterator[m.Rule]:
    for rule in rules:
        if isinstance(rule.then, m.Block):
            yield from _ends(rule.then.rules)
        else:
            yield rule


def outcomes(decision: m.Decision) -> tuple[m.Value, ...]:
    """Every class that a decision gives, has seen or states a chance for, in order of first mention."""
    ends = leaves(decision)
    seen = [value for leaf in ends for value, _ in leaf.rule.seen]
    stated = [value for chance in decision.chances for value in chance.classes]
    return tuple(dict.fromkeys([*(leaf.outcome for leaf in ends), *seen, *stated]))
