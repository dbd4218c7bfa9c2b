"""The lowered plan: what every back end (one record, a frame, SQL) translates.

A plan has inputs, which a back end reads and checks, and steps, which it works out in order. Each gives a name a
value of one `Kind`, or leaves it missing. A step `reads` some names, and so `needs` some inputs. It has no value
in a record where one of those is bad.

Steps are written in the grammar's own nodes, so `walk`, `partition` and `printer` apply to them, but in fewer forms:

- A test never starts with a constant. One that reads nothing has become `TRUE` or `FALSE`.
- `<`, `<=`, `>` and `>=` compare only numbers and dates. Tests by an ordered domain's positions have become `In`.
- An `Atom` has positional arguments, none a constant, and holds where their values are in `facts[atom.relation]`.
- A block ends in numbers: points in a `Sum`, and positions among `leaves` in a `Choice`.
- Special codes have become plain tests: `x < 5` is `x < 5 and not x in (-7)`, and whatever does arithmetic on `x` has
  the same guard. So in a step a code is just a number.
- Decimal answers have become plain arithmetic on doubles, with tolerances written in (`grammar/decimals.py`). A
  tolerance may hold a `Call`, and may read a `Sum` that is not `named`. An `exact` plan has none of this: it is for
  a solver, which takes each constant as the decimal that `repr` spells, and works in fractions.

What is left to a back end:

- Reading an input. A cell among its attribute's `missing` is a gap, and one among its `codes` is valid whatever the
  range.
- Arithmetic, from left to right. It is missing where an operand is. A non-zero number over zero (of either sign) is
  infinite, with the sign of that number. Infinities then behave as in IEEE 754, and what gives NaN is missing: zero
  over zero, infinity less infinity, and zero times infinity.
- `Call`, as `operators.FUNCTIONS` defines it, `Sum.scale` and `Choice.votes`.
- `Compare`, `In` and `Atom` fail on a missing value. `Not` is plain negation.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from itertools import count
from math import ceil, floor
from operator import is_
from sys import float_info
from typing import Any, Literal, TypeAlias, assert_never

from rulewright.engine.lowering.chances import Chances, lower_chances
from rulewright.engine.lowering.score_errors import decimal_scale, score_error
from rulewright.errors import RuleError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.build import all_of, type_of
from rulewright.grammar.decimals import Inexact, Rounding
from rulewright.grammar.operators import MIRRORED, OPERATORS, RANKING
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.terms import Term
from rulewright.grammar.walk import Leaf, leaves, names
from rulewright.records.cells import LARGEST_INTEGER
from rulewright.records.names import free_name

Kind: TypeAlias = Literal["number", "date", "text", "boolean"]
Extension: TypeAlias = tuple[Sequence[str], Sequence[tuple[Any, ...]]]  # a relation's column names, and its rows
Extensions: TypeAlias = Callable[[m.Atom], Extension]

TRUE, FALSE = m.And(()), m.Or(())


@dataclass(frozen=True, eq=False)
class Sum:
    """A score: 0.0 plus each line in turn. A line adds nothing if its test fails or its points are missing.

    A line that holds a block adds the first leaf whose whole path holds. Where `scale` is not 1, the value is
    `round(total * scale) / scale`, which takes the binary dust off a sum of decimals. It never meets a half.
    """

    name: str
    reads: tuple[str, ...]
    needs: tuple[str, ...]
    lines: tuple[m.Line, ...]
    scale: float = 1.0
    is_tolerance: bool = False  # It is another score's tolerance, which tests read and no user sees.


@dataclass(frozen=True, eq=False)
class Choice:
    """A decision: one of `leaves` or none. Its value is that leaf's outcome.

    A leaf is a candidate where every rule on its path holds, and `otherwise` holds where no earlier rule of its block
    gave a candidate. `first` takes the first candidate, and `best` the most confident. `vote` adds up each outcome's
    `votes` in order, and takes the winning outcome's most confident candidate. Each tie goes to the earlier.
    """

    name: str
    reads: tuple[str, ...]
    needs: tuple[str, ...]
    policy: m.Policy
    rules: m.Rules
    leaves: tuple[Leaf, ...]
    chances: Chances | None = None  # They never change which leaf fires.

    @cached_property
    def votes(self) -> tuple[float, ...]:
        """Each leaf's confidence. Short decimals are scaled to whole numbers, so that 0.1 and 0.2 tie with 0.3."""
        confidences = [float(leaf.confidence or 0) for leaf in self.leaves]
        scale = decimal_scale(set(confidences), sum(confidences), terms=1)
        return tuple(float(round(each * scale)) if scale else each for each in confidences)


Step: TypeAlias = Sum | Choice


@dataclass(eq=False)
class LoweredRules:
    """Inputs in declared order, and steps, each after those that it reads."""

    inputs: dict[str, m.Attribute]
    steps: dict[str, Step] = field(default_factory=dict)
    kinds: dict[str, Kind] = field(default_factory=dict)
    facts: dict[str, frozenset[tuple[m.Value, ...]]] = field(default_factory=dict)
    rounding: Rounding | None = None  # None in an exact plan

    @property
    def named(self) -> dict[str, Step]:
        """The steps that are the rulebook's own scores and decisions."""
        return {name: step for name, step in self.steps.items() if not (isinstance(step, Sum) and step.is_tolerance)}

    def kind(self, expr: m.Expr) -> Kind:
        match expr:
            case m.Name(name):
                return self.kinds[name]
            case m.Const(value):
                return _kind(type_of(value))
            case m.Arith() | m.Call() | m.Var() | m.Aggregate():
                return "number"
            case _:
                assert_never(expr)

    def is_numeric(self, expr: m.Expr) -> bool:
        """Whether `number` applies to its values. Text and booleans are only ever tested for equality."""
        return self.kind(expr) in ("number", "date")

    def may_be_missing(self, expr: m.Expr) -> bool:
        match expr:
            case m.Const():
                return False
            case m.Name(name) if name in self.inputs:
                return self.inputs[name].optional
            case m.Arith((m.Const(weight), other), "*") if weight:
                return self.may_be_missing(other)
            case m.Call(_, (first, *_)):
                return self.may_be_missing(first)
        return True


def number(value: Any) -> float:
    """A number or a date as a double."""
    return float(value.toordinal() if isinstance(value, date) else value)


def limits(attribute: m.Attribute) -> tuple[float, float]:
    """The least and the greatest valid value of a number or a date, which are ints unless its type is `number`."""
    limit = float_info.max if attribute.type == "number" else LARGEST_INTEGER
    low = -limit if attribute.low is None else max(-limit, number(attribute.low))
    high = limit if attribute.high is None else min(limit, number(attribute.high))
    return (low, high) if attribute.type == "number" else (ceil(low), floor(high))


def lower(rulebook: Rulebook, wanted: Iterable[str], extensions: Extensions, exact: bool = False) -> LoweredRules:
    """The plan that gives values to the `wanted` attributes, scores and decisions, in doubles unless it is `exact`."""
    order = rulebook.needs(wanted)
    needed = set(order)
    plan = reading(each for name, each in rulebook.attributes.items() if name in needed)
    if exact:
        plan.rounding = None
    lowering = _Lowering(plan, extensions)
    tolerances: dict[str, str] = {}  # each score that has a step for its tolerance, and that step
    for name in order:
        if name in plan.inputs:
            continue
        if name not in rulebook.reads:
            hint = did_you_mean(name, [*rulebook.attributes, *rulebook.reads])
            raise RuleError(f'There is no attribute, score or decision "{name}".{hint}')
        reads = tuple(rulebook.reads[name])
        read = {each for one in reads for each in getattr(plan.steps.get(one), "needs", (one,))}
        needs = tuple(filter(read.__contains__, plan.inputs))
        reads += tuple(tolerances[each] for each in reads if each in tolerances)
        if name in rulebook.scores:
            spare = free_name(f"{name}_tolerance", {*rulebook.attributes, *rulebook.reads, *plan.steps})
            for step in lowering.score(Sum(name, reads, needs, rulebook.scores[name].lines), spare):
                plan.steps[step.name], plan.kinds[step.name] = step, "number"
            if spare in plan.steps:
                tolerances[name] = spare
        else:
            decision = rulebook.decisions[name]
            ends, positions = tuple(leaves(decision)), count()
            rules = lowering.block(decision.rules, positions.__next__)
            chances = lower_chances(decision.chances, {*rulebook.attributes, *rulebook.reads})
            plan.steps[name] = Choice(name, reads, needs, decision.policy, rules, ends, chances)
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
    kinds = {name: _kind(each.type) for name, each in inputs.items()}
    numbers = {name: _as_operand(each) for name, each in inputs.items() if kinds[name] == "number"}
    return LoweredRules(inputs, kinds=kinds, rounding=Rounding(numbers))


def _as_operand(attribute: m.Attribute) -> Inexact:
    whole = attribute.type == "integer"
    signed = attribute.low is None or number(attribute.low) < 0
    return Inexact(m.Name(attribute.name), roundings=0 if whole else 1, whole=whole, signed=signed)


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

    def score(self, written: Sum, tolerance: str) -> list[Sum]:
        """The step of a score, and then one named `tolerance` if it needs that."""
        lines, rounding = tuple(map(self.line, written.lines)), self.plan.rounding
        if rounding is None:
            return [replace(written, lines=lines)]
        # The error is worked out from the points as written, since lowered ones hold tolerances of their own.
        charged = [m.Line(old.points, new.when) for old, new in zip(written.lines, lines)]
        error = score_error(written.name, charged, tolerance, rounding, self.plan.inputs)
        rounding.known[written.name] = error.total
        steps = [replace(written, lines=lines, scale=error.scale)]
        if error.lines:
            steps.append(replace(written, name=tolerance, lines=error.lines, is_tolerance=True))
        return steps

    def line(self, line: m.Line) -> m.Line:
        when = line.when and self.condition(line.when)
        if isinstance(line.points, m.Block):
            return m.Line(self.nested(line.points), when)
        guards = [m.Not(test) for test in self.code_tests(line.points)]
        return m.Line(self.value(line.points), all_of([when, *guards]) if guards else when)

    def value(self, node: m.Expr) -> m.Expr:
        return self.plan.rounding.inexact(node).value if self.plan.rounding else node

    def code_tests(self, *amounts: m.Expr) -> list[m.Condition]:
        """For each attribute that these read as an amount, the test that it holds a special code instead."""
        read = filter(None, map(self.plan.inputs.get, names(*amounts)))
        return [m.In(m.Name(each.name), each.code_values) for each in read if each.codes]

    def unless_coded(self, test: m.Condition, *amounts: m.Expr) -> m.Condition:
        guards = [m.Not(each) for each in self.code_tests(*amounts)]
        return m.And((test, *guards)) if guards else test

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
            case m.In(subject):
                test = self.plan.rounding.among(node) if self.plan.rounding else node
                return self.unless_coded(test, *_computed(subject))
            case m.Missing(m.Name()):
                return node
            case m.Missing(subject):
                gap, coded = m.Missing(self.value(subject)), self.code_tests(subject)
                return m.Or((gap, *coded)) if coded else gap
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
        if attribute and attribute.ordered and op in RANKING:
            return self.by_position(node, attribute.values)
        if attribute and isinstance(right, m.Const):
            # The commonest test by far. It needs no tolerance, and a guard only against the codes that would pass.
            if not attribute.codes or op not in RANKING:
                return node
            passing = tuple(code for code in attribute.code_values if RANKING[op](code, right.value))
            return m.And((node, m.Not(m.In(left, passing)))) if passing else node
        test = self.plan.rounding.compare(node) if self.plan.rounding else node
        return self.unless_coded(test, *((left, right) if op in RANKING else _computed(left, right)))

    def by_position(self, node: m.Compare, order: tuple[m.Value, ...]) -> m.Condition:
        left, op, right = node.left, node.op, node.right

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
        for column, arg in sorted(given.items(), key=lambda each: not isinstance(each[1], m.Const)):
            if isinstance(arg, m.Const) and isinstance(arg.value, Term):
                rows = _having_term(rows, column, arg.value)
                continue
            if any(isinstance(row[column], Term) for row in rows):  # A record holds a term of RDF as its text.
                rows = [(*row[:column], _spelt(row[column]), *row[column + 1 :]) for row in rows]
            kind = self.plan.kind(arg)
            rows = [row for row in rows if row[column] is not None and _kind(type_of(row[column])) == kind]
            if isinstance(arg, m.Const):
                rows = [row for row in rows if row[column] == arg.value]
        args = {column: arg for column, arg in given.items() if not isinstance(arg, m.Const)}
        if not rows or not args:
            return TRUE if rows else FALSE
        key = f"{node.relation}#{len(self.plan.facts)}"
        self.plan.facts[key] = frozenset(tuple(row[column] for column in args) for row in rows)
        looked_up = map(self.plan.rounding.tidy, args.values()) if self.plan.rounding else args.values()
        return self.unless_coded(m.Atom(key, tuple(looked_up)), *_computed(*args.values()))


def _spelt(value: Any) -> Any:
    return value.text if isinstance(value, Term) else value


def _having_term(rows: Sequence[tuple[Any, ...]], column: int, term: Term) -> list[tuple[Any, ...]]:
    """The rows with this term of RDF or, in a table, which holds no terms, with its text."""
    holds_terms = any(isinstance(cell, Term) for row in rows for cell in row)
    return [row for row in rows if row[column] == (term if holds_terms else term.text)]


def _computed(*operands: m.Expr) -> list[m.Expr]:
    """Those that do arithmetic. A bare name may be tested for equality with a code."""
    return [each for each in operands if not isinstance(each, m.Name | m.Const)]


def _same(new: Sequence[m.Node], old: Sequence[m.Node]) -> bool:
    return all(map(is_, new, old))
