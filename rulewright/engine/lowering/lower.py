"""The lowered plan: what every back end (one record, a frame, SQL) translates.

A plan has inputs, which a back end reads and checks, and steps, which it works out in order. Each gives a name a
value of one `Kind`, or leaves it missing. A step `reads` some names, and so `needs` some inputs. It has no value
in a record where one of those is bad.

Steps are written in the grammar's own nodes, so `walk`, `partition` and `printer` apply to them, but in fewer forms:

- A test never starts with a constant. One that reads nothing has become `TRUE` or `FALSE`.
- `<`, `<=`, `>` and `>=` compare only numbers and dates. Tests by an ordered domain's positions have become `In`.
- An `Atom` has positional arguments, none a constant, and holds where their values are in `facts[atom.relation]`.
- A block ends in numbers: points in a `Sum`, and positions among `leaves` in a `Choice`.

What is left to a back end: arithmetic is in doubles, from left to right, and is missing where an operand is, where a
divisor is zero, or where it gives NaN. `Compare`, `In` and `Atom` fail on a missing value. `Not` is plain negation.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import count
from math import ceil, floor
from operator import is_
from sys import float_info
from typing import Any, Literal, TypeAlias, assert_never

from rulewright.errors import RuleError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.build import type_of
from rulewright.grammar.operators import MIRRORED, OPERATORS
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import Leaf, leaves
from rulewright.records.cells import LARGEST_INTEGER

Kind: TypeAlias = Literal["number", "date", "text", "boolean"]
Extension: TypeAlias = tuple[Sequence[str], Sequence[tuple[Any, ...]]]  # a relation's column names, and its rows
Extensions: TypeAlias = Callable[[m.Atom], Extension]

TRUE, FALSE = m.And(()), m.Or(())


@dataclass(frozen=True, eq=False)
class Sum:
    """A score: 0.0 plus each line in turn. A line adds nothing if its test fails or its points are missing.

    A line that holds a block adds the first leaf whose whole path holds.
    """

    name: str
    reads: tuple[str, ...]
    needs: tuple[str, ...]
    lines: tuple[m.Line, ...]


@dataclass(frozen=True, eq=False)
class Choice:
    """A decision: one of `leaves` or none. Its value is that leaf's outcome.

    A leaf is a candidate where every rule on its path holds, and `otherwise` holds where no earlier rule of its block
    gave a candidate. `first` takes the first candidate, and `best` the most confident. `vote` adds up each outcome's
    confidences in order, and takes the winning outcome's most confident candidate. Each tie goes to the earlier.
    """

    name: str
    reads: tuple[str, ...]
    needs: tuple[str, ...]
    policy: m.Policy
    rules: m.Rules
    leaves: tuple[Leaf, ...]


Step: TypeAlias = Sum | Choice


@dataclass(eq=False)
class LoweredRules:
    """Inputs in declared order, and steps, each after those that it reads."""

    inputs: dict[str, m.Attribute]
    steps: dict[str, Step] = field(default_factory=dict)
    kinds: dict[str, Kind] = field(default_factory=dict)
    facts: dict[str, frozenset[tuple[m.Value, ...]]] = field(default_factory=dict)

    def kind(self, expr: m.Expr) -> Kind:
        match expr:
            case m.Name(name):
                return self.kinds[name]
            case m.Const(value):
                return _kind(type_of(value))
            case m.Arith() | m.Var() | m.Aggregate():
                return "number"
            case _:
                assert_never(expr)

    def is_numeric(self, expr: m.Expr) -> bool:
        """Whether `number` applies to its values. Text and booleans are only ever tested for equality."""
        return self.kind(expr) in ("number", "date")

    def may_be_missing(self, expr: m.Expr) -> bool:
        if isinstance(expr, m.Name) and expr.name in self.inputs:
            return self.inputs[expr.name].optional
        return not isinstance(expr, m.Const)


def number(value: Any) -> float:
    """A number or a date as a double."""
    return float(value.toordinal() if isinstance(value, date) else value)


def limits(attribute: m.Attribute) -> tuple[float, float]:
    """The least and the greatest valid value of a number or a date, which are ints unless its type is `number`."""
    limit = float_info.max if attribute.type == "number" else LARGEST_INTEGER
    low = -limit if attribute.low is None else max(-limit, number(attribute.low))
    high = limit if attribute.high is None else min(limit, number(attribute.high))
    return (low, high) if attribute.type == "number" else (ceil(low), floor(high))


def lower(rulebook: Rulebook, wanted: Iterable[str], extensions: Extensions) -> LoweredRules:
    """The plan that gives values to the `wanted` attributes, scores and decisions."""
    order = rulebook.needs(wanted)
    needed = set(order)
    plan = reading(each for name, each in rulebook.attributes.items() if name in needed)
    lowering = _Lowering(plan, extensions)
    for name in order:
        if name in plan.inputs:
            continue
        if name not in rulebook.reads:
            hint = did_you_mean(name, [*rulebook.attributes, *rulebook.reads])
            raise RuleError(f'There is no attribute, score or decision "{name}".{hint}')
        reads = tuple(rulebook.reads[name])
        read = {each for one in reads for each in getattr(plan.steps.get(one), "needs", (one,))}
        needs = tuple(filter(read.__contains__, plan.inputs))
        if name in rulebook.scores:
            plan.steps[name] = Sum(name, reads, needs, tuple(map(lowering.line, rulebook.scores[name].lines)))
            plan.kinds[name] = "number"
        else:
            decision = rulebook.decisions[name]
            ends, positions = tuple(leaves(decision)), count()
            rules = lowering.block(decision.rules, positions.__next__)
            plan.steps[name] = Choice(name, reads, needs, decision.policy, rules, ends)
            plan.kinds[name] = _kind(type_of(ends[0].outcome))
    return plan


def lower_tests(
    plan: LoweredRules, tests: Iterable[m.Condition], extensions: Extensions
) -> tuple[LoweredRules, tuple[m.Condition, ...]]:
    """Further conditions on a plan's names, lowered, and the plan for them, in which any input may be missing."""
    lenient = replace(with_gaps(plan), facts=dict(plan.facts))
    return lenient, tuple(map(_Lowering(lenient, extensions).condition, tests))


def reading(attributes: Iterable[m.Attribute]) -> LoweredRules:
    """The plan that reads these attributes, and has no steps yet."""
    inputs = {each.name: each for each in attributes}
    return LoweredRules(inputs, kinds={name: _kind(each.type) for name, each in inputs.items()})


def with_gaps(plan: LoweredRules) -> LoweredRules:
    return replace(plan, inputs={name: replace(each, optional=True) for name, each in plan.inputs.items()})


def _kind(type: m.Type) -> Kind:
    return "number" if type == "integer" else type


@dataclass
class _Lowering:
    """A node that needs no change is returned itself, so an ensemble's many nodes are not copied."""

    plan: LoweredRules
    extensions: Extensions
    atoms: dict[str, m.Condition] = field(default_factory=dict)

    def line(self, line: m.Line) -> m.Line:
        points = self.nested(line.points) if isinstance(line.points, m.Block) else line.points
        return m.Line(points, line.when and self.condition(line.when))

    def nested(self, block: m.Block, end: Callable[[], int] | None = None) -> m.Block:
        rules = self.block(block.rules, end)
        return block if rules is block.rules else m.Block(rules)

    def block(self, rules: m.Rules, end: Callable[[], int] | None = None) -> m.Rules:
        lowered = []
        for rule in rules:
            when, then = rule.when and self.condition(rule.when), rule.then
            then = self.nested(then, end) if isinstance(then, m.Block) else end() if end else then
            lowered.append(rule if when is rule.when and then is rule.then else m.Rule(when, then))
        return rules if _same(lowered, rules) else tuple(lowered)

    def condition(self, node: m.Condition) -> m.Condition:
        match node:
            case m.Compare():
                return self.compare(node)
            case m.In(m.Const(value), values):
                return TRUE if value in values else FALSE
            case m.Missing(m.Const()):
                return FALSE
            case m.Not(part):
                return node if (inner := self.condition(part)) is part else m.Not(inner)
            case m.And() | m.Or() | m.AtLeast():
                parts = tuple(map(self.condition, node.parts))
                if _same(parts, node.parts):
                    return node
                return m.AtLeast(node.count, parts) if isinstance(node, m.AtLeast) else type(node)(parts)
            case m.Atom():
                # By its text, because nodes that differ only as 1 does from true are equal.
                if (key := repr(node)) not in self.atoms:
                    self.atoms[key] = self.atom(node)
                return self.atoms[key]
            case m.In() | m.Missing():
                return node
            case _:
                assert_never(node)

    def compare(self, node: m.Compare) -> m.Condition:
        left, op, right = node.left, node.op, node.right
        if isinstance(left, m.Const):
            if isinstance(right, m.Const):
                sides = [number(side.value) if self.plan.is_numeric(side) else side.value for side in (left, right)]
                return TRUE if OPERATORS[op](*sides) else FALSE
            return self.compare(m.Compare(right, MIRRORED[op], left))
        attribute = self.plan.inputs.get(left.name) if isinstance(left, m.Name) else None
        if not attribute or not attribute.ordered or op in ("=", "!="):
            return node
        order = attribute.values

        def against(value: m.Value) -> m.Condition:
            position = order.index(value)
            passing = tuple(each for i, each in enumerate(order) if OPERATORS[op](i, position))
            return m.In(left, passing) if passing else FALSE

        if isinstance(right, m.Const):
            return against(right.value)
        return m.Or(tuple(m.And((m.In(right, (value,)), against(value))) for value in order))

    def atom(self, node: m.Atom) -> m.Condition:
        from rulewright.grammar.datalog.goals import arguments

        columns, rows = self.extensions(node)
        given = {column: arg for column, arg in enumerate(arguments(node, columns)) if arg is not None}
        for column, arg in given.items():
            kind = self.plan.kind(arg)
            rows = [row for row in rows if row[column] is not None and _kind(type_of(row[column])) == kind]
            if isinstance(arg, m.Const):
                rows = [row for row in rows if row[column] == arg.value]
        args = {column: arg for column, arg in given.items() if not isinstance(arg, m.Const)}
        if not rows or not args:
            return TRUE if rows else FALSE
        key = f"{node.relation}#{len(self.plan.facts)}"
        self.plan.facts[key] = frozenset(tuple(row[column] for column in args) for row in rows)
        return m.Atom(key, tuple(args.values()))


def _same(new: Sequence[m.Node], old: Sequence[m.Node]) -> bool:
    return all(map(is_, new, old))
