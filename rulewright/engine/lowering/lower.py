"""The lowered plan: what every back end (one record, a frame, SQL) translates.

A plan has inputs, which a back end reads and checks, and steps, which it works out in order. Each gives a name a
value of one `Kind`, or leaves it missing. A step `reads` some names, and so `needs` some inputs. It has no value
in a record where one of those is bad.

Steps are written in the grammar's own nodes, so `walk`, `partition` and `printer` apply to them, but in fewer forms:

- A test never starts with a constant. One that reads nothing has become `TRUE` or `FALSE`.
- `<`, `<=`, `>` and `>=` compare only numbers and dates. Tests by an ordered domain's positions have become `In`.
- An `Atom` has positional arguments, none a constant, and holds where their values are in `facts[atom.relation]`.
- A block ends in numbers: points in a `Sum`, and positions among `leaves` in a `Choice` or a `Matches`.
- A `Call` names one form in `grammar/functions/table.py` by its key, and its arguments are of just that form's kinds.
  Timestamps are compared as numbers, through `instant`, and a constant one is a call of `moment`.
- A `let` is a `Formula`. So are computed outcomes, as `values.py` shows. `unique` is `first`, and a `Fault`.
  A `remainder` that may lose digits has a `Fault` too (`long_numbers.py`).
- Special codes have become plain tests: `x < 5` is `x < 5 and not x in (-7)`, and whatever does arithmetic on `x` has
  the same guard. Elsewhere `x` is `if x in (-7) then missing else x`. So in a step a code is just a number.
- Decimal answers have become plain arithmetic on doubles, with tolerances written in (`grammar/decimals.py`). A
  tolerance may hold a `Call`, and may read a `Sum` that is not `named`. An `exact` plan has none of this: it is for
  a solver, which takes each constant as the decimal that `repr` spells, and works in fractions. Only outside an exact
  plan do `round`, `floor`, `ceiling` and `remainder` end in two more arguments, their tolerance.

What is left to a back end:

- Reading an input. A cell among its attribute's `missing` is a gap, and one among its `codes` is valid whatever the
  range.
- Arithmetic, from left to right. It is missing where an operand is. A non-zero number over zero (of either sign) is
  infinite, with the sign of that number. Infinities then behave as in IEEE 754, and what gives NaN is missing: zero
  over zero, infinity less infinity, and zero times infinity.
- `Call`, as the table of functions defines it, and three more. `missing("text")` is a gap of that kind.
  `pick(position, a, b, ...)` is the value at that position, from 0, and is missing where the position is.
  `pick_each(positions, a, b, ...)` is the list of those at a list of positions. An item of a list may be missing.
- `If`, `Sum.scale`, `Choice.votes`, the plan's `faults`, and showing its `answers`.
- `Compare`, `In` and `Atom` fail on a missing value. `Not` is plain negation.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import count
from operator import is_
from typing import Any, assert_never

from rulewright.engine.lowering.chances import lower_chances
from rulewright.engine.lowering.number_labels import list_number_labels, mark_spelt_text
from rulewright.engine.lowering.plan import (
    FALSE,
    TRUE,
    Choice,
    Extension,
    Extensions,
    Formula,
    Kind,
    LoweredRules,
    Matches,
    Step,
    Sum,
    gap,
    limits,
    number,
)
from rulewright.engine.lowering.score_errors import score_error
from rulewright.engine.lowering.values import Steps
from rulewright.errors import DataError, RuleError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.build import all_of, type_of
from rulewright.grammar.checking.calls import form_of
from rulewright.grammar.checking.declarations import PHRASES
from rulewright.grammar.checking.declarations import kind as _kind
from rulewright.grammar.decimals import Rounding
from rulewright.grammar.functions.dates import instant
from rulewright.grammar.operators import MIRRORED, OPERATORS, RANKING
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.terms import Term
from rulewright.grammar.text.printer import show
from rulewright.grammar.tolerances import Inexact
from rulewright.grammar.walk import is_computed, leaves
from rulewright.records.cells import read_cell

__all__ = ["FALSE", "TRUE", "Choice", "Extension", "Extensions", "Formula", "Kind", "LoweredRules", "Matches", "Step"]
__all__ += ["Sum", "limits", "lower", "lower_tests", "lower_values", "number", "reading", "with_gaps"]


def lower(rulebook: Rulebook, wanted: Iterable[str], extensions: Extensions, exact: bool = False) -> LoweredRules:
    """The plan that gives values to the `wanted` names, in doubles unless it is `exact`."""
    order = rulebook.needs(wanted)
    needed = set(order)
    plan = reading(each for name, each in rulebook.attributes.items() if name in needed)
    if exact:
        plan.rounding = None
    lowering = _Lowering(plan, extensions)
    steps = Steps(plan, {*rulebook.attributes, *rulebook.reads}, lowering.expr)
    for name in order:
        if name in plan.inputs or name in plan.steps:  # An output has come with its decision.
            continue
        if name not in rulebook.reads:
            hint = did_you_mean(name, [*rulebook.attributes, *rulebook.reads])
            raise RuleError(f'There is no attribute, score or decision "{name}".{hint}')
        reads = tuple(rulebook.reads[name])
        read = {each for one in reads for each in getattr(plan.steps.get(one), "needs", (one,))}
        needs = tuple(filter(read.__contains__, plan.inputs))
        reads += tuple(steps.tolerances[each] for each in reads if each in steps.tolerances)
        earlier, lowering.met_remainder = len(plan.steps), False
        if name in rulebook.scores:
            spare = steps.spare_name(f"{name}_tolerance")
            for step in lowering.score(Sum(name, reads, needs, rulebook.scores[name].lines), spare):
                steps.add(step, "number", hidden=step.is_tolerance)
            if spare in plan.steps:
                steps.tolerances[name] = spare
            steps.show(name)
        elif name in rulebook.lets:
            steps.let(Formula(name, reads, needs, rulebook.lets[name].value))
        else:
            decision = rulebook.decisions[name]
            ends, positions = tuple(leaves(decision)), count()
            rules = lowering.block(decision.rules, positions.__next__)
            chances = lower_chances(decision.chances, steps.taken)
            choice = Choice(name, reads, needs, decision.policy, rules, ends, chances)
            choice = steps.unique(choice) if decision.policy == "unique" else choice
            if is_computed(decision):
                steps.computed(decision, choice)
            else:
                steps.add(choice, _kind(type_of(ends[0].outcome)))
        if lowering.met_remainder:
            steps.guard_digits(name, list(plan.steps.values())[earlier:])
    list_number_labels(plan)
    mark_spelt_text(plan)
    return plan


def lower_tests(
    plan: LoweredRules, tests: Iterable[m.Condition], extensions: Extensions
) -> tuple[LoweredRules, tuple[m.Condition, ...]]:
    """Further conditions on a plan's names, lowered, and the plan for them, in which any input may be missing."""
    lenient = replace(with_gaps(plan), facts=dict(plan.facts))
    return lenient, tuple(map(_Lowering(lenient, extensions).condition, tests))


def lower_values(
    plan: LoweredRules, values: Iterable[m.Expr], extensions: Extensions
) -> tuple[LoweredRules, tuple[m.Expr, ...]]:
    """As `lower_tests`, for further values. They are without binary dust, as they would be shown."""
    lenient = replace(with_gaps(plan), facts=dict(plan.facts))
    lowered = tuple(map(_Lowering(lenient, extensions).expr, values))
    return lenient, tuple(map(plan.rounding.tidy, lowered)) if plan.rounding else lowered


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


@dataclass
class _Lowering:
    """A node that needs no change is returned itself, so an ensemble's many nodes are not copied."""

    plan: LoweredRules
    extensions: Extensions
    atoms: dict[str, m.Condition] = field(default_factory=dict)
    met_remainder: bool = False  # It spares other rules a search for one.

    @cached_property
    def plain_numbers(self) -> set[str]:
        """The inputs that are numbers with no special codes, and no order but their own."""
        numbers = (each for each in self.plan.inputs.values() if each.type in ("number", "integer"))
        return {each.name for each in numbers if not each.codes and not each.ordered}

    def score(self, written: Sum, tolerance: str) -> list[Sum]:
        """The step of a score, and then one named `tolerance` if it needs that."""
        lines, rounding = tuple(map(self.line, written.lines)), self.plan.rounding
        if rounding is None:
            return [replace(written, lines=lines)]
        # The error is worked out from the points as written, since lowered ones hold tolerances of their own.
        points = (old.points if isinstance(old.points, m.Block) else self.operand(old.points) for old in written.lines)
        charged = [m.Line(each, new.when) for each, new in zip(points, lines)]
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
        points = self.operand(line.points)
        guards = [m.Not(test) for test in self.code_tests(points)]
        return m.Line(self.value(points), all_of([when, *guards]) if guards else when)

    def value(self, node: m.Expr) -> m.Expr:
        return self.plan.rounding.inexact(node).value if self.plan.rounding else node

    def expr(self, node: m.Expr) -> m.Expr:
        """A value lowered, but for its tolerances. It is missing where it reads a special code as an amount."""
        value = self.operand(node)
        coded = self.code_tests(value)
        return m.If(coded[0] if len(coded) == 1 else m.Or(tuple(coded)), gap("number"), value) if coded else value

    def operand(self, node: m.Expr) -> m.Expr:
        """As `expr`, but the caller guards it with `code_tests`."""
        match node:
            case m.Const(datetime() as moment):
                offset = (moment.utcoffset() or timedelta()).total_seconds()
                return m.Call("moment", (m.Const(instant(moment)), m.Const(offset)))
            case m.Name() | m.Const() | m.Var() | m.Aggregate():
                return node
            case m.Arith(operands, ops):
                lowered = tuple(map(self.operand, operands))
                return node if _same(lowered, operands) else m.Arith(lowered, ops)
            case m.If(when, then, otherwise):
                branches = [each if each == m.GAP else self.expr(each) for each in (then, otherwise)]
                kind = self.plan.common_kind(branches)
                return m.If(self.condition(when), *(gap(kind) if each == m.GAP else each for each in branches))
            case m.Call(function, args):
                args = tuple(map(self.expr, args))
                if function == "interpolate" or not args:
                    return m.Call(function, args)
                self.met_remainder |= function == "remainder"
                found = form_of(node, list(map(self.plan.kind, args)))
                return m.Call(found.form.key, tuple(map(self.as_kind, args, found.takes)))
            case _:
                assert_never(node)

    def as_kind(self, node: m.Expr, kind: Kind) -> m.Expr:
        """A timestamp as the date on which it is written, where a date is wanted."""
        return m.Call("timestamp_to_date", (node,)) if (self.plan.kind(node), kind) == ("timestamp", "date") else node

    def code_tests(self, *amounts: m.Expr) -> list[m.Condition]:
        """For each attribute that these read as an amount, the test that it holds a special code instead."""
        read = filter(None, map(self.plan.inputs.get, dict.fromkeys(_amounts(amounts))))
        return [m.In(m.Name(each.name), each.code_values) for each in read if each.codes]

    def unless_coded(self, test: m.Condition, *amounts: m.Expr) -> m.Condition:
        guards = [m.Not(each) for each in self.code_tests(*amounts)]
        return m.And((test, *guards)) if guards else test

    def nested(self, block: m.Block, end: Callable[[], int] | None = None) -> m.Block:
        rules = self.block(block.rules, end)
        return block if rules is block.rules else m.Block(rules)

    def block(self, rules: m.Rules, end: Callable[[], int] | None = None) -> m.Rules:
        """The rules with lowered tests. Where there is an `end`, it gives what takes each outcome's place."""
        lowered, changed = [], False
        for rule in rules:
            when, then = rule.when and self.condition(rule.when), rule.then
            if isinstance(then, m.Block):
                then = self.nested(then, end)
            elif end:
                then = end()
            if when is not rule.when or then is not rule.then:
                rule, changed = m.Rule(when, then), True
            lowered.append(rule)
        return tuple(lowered) if changed else rules

    def condition(self, node: m.Condition) -> m.Condition:
        if (
            type(node) is m.Compare
            and type(node.left) is m.Name
            and type(node.right) is m.Const
            and node.left.name in self.plain_numbers
        ):
            return node  # This is nearly every test of an ensemble, and it needs no change.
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
            case m.In(subject, values):
                subject = self.operand(subject)
                node = node if subject is node.subject else m.In(subject, values)
                test = self.plan.rounding.among(node) if self.plan.rounding else node
                return self.unless_coded(test, *_computed(subject))
            case m.Missing(m.Name()):
                return node
            case m.Missing(subject):
                subject = self.operand(subject)
                test, coded = m.Missing(self.value(subject)), self.code_tests(subject)
                return m.Or((test, *coded)) if coded else test
            case _:
                assert_never(node)

    def compare(self, node: m.Compare) -> m.Condition:
        left, op, right = self.operand(node.left), node.op, self.operand(node.right)
        kinds = self.plan.kind(left), self.plan.kind(right)
        if kinds == ("timestamp", "timestamp"):
            left, right = m.Call("instant", (left,)), m.Call("instant", (right,))
        elif "timestamp" in kinds:
            left, right = self.as_kind(left, "date"), self.as_kind(right, "date")
        return self.compare_operands(node if left is node.left and right is node.right else m.Compare(left, op, right))

    def compare_operands(self, node: m.Compare) -> m.Condition:
        left, op, right = node.left, node.op, node.right
        if isinstance(left, m.Const):
            if isinstance(right, m.Const):
                sides = [number(side.value) if self.plan.is_numeric(side) else side.value for side in (left, right)]
                return TRUE if OPERATORS[op](*sides) else FALSE
            return self.compare_operands(m.Compare(right, MIRRORED[op], left))
        attribute = self.plan.inputs.get(left.name) if isinstance(left, m.Name) else None
        if attribute and attribute.ordered and op in RANKING:
            return self.by_position(node, attribute.values)
        if attribute and isinstance(right, m.Const):
            # It needs no tolerance, and a guard only against the codes that would pass.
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
        given = {column: self.operand(arg) for column, arg in enumerate(arguments(node, columns)) if arg is not None}
        for column, written in enumerate(arguments(node, columns)):
            if written is not None and not isinstance(getattr(written, "value", None), Term):
                _check_can_match(node, written, self.plan.kind(given[column]), (row[column] for row in rows))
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
            elif kind == "text" and isinstance(arg, m.Name) and arg.name in self.plan.inputs:
                rows = _read_as(self.plan.inputs[arg.name], rows, column)
        args = {column: arg for column, arg in given.items() if not isinstance(arg, m.Const)}
        if not rows or not args:
            return TRUE if rows else FALSE
        key = f"{node.relation}#{len(self.plan.facts)}"
        self.plan.facts[key] = frozenset(tuple(row[column] for column in args) for row in rows)
        looked_up = map(self.plan.rounding.tidy, args.values()) if self.plan.rounding else args.values()
        return self.unless_coded(m.Atom(key, tuple(looked_up)), *_computed(*args.values()))


def _check_can_match(atom: m.Atom, arg: m.Expr, kind: str, cells: Iterable[Any]) -> None:
    """Refuse to look a value up among facts that are all of another kind, as text is in a list of numbers.

    Such a test fails for every record, so a blocklist would let everyone through. Declarations do not always show it.
    """
    held = None
    for cell in cells:
        if cell is not None:
            held = _kind(type_of(_spelt(cell)))
            if held == kind:
                return
    if held:
        message = f'{show(arg)} is {PHRASES[kind]}, but "{atom.relation}" holds {PHRASES[held]} there'
        cure = "Declare the two with one type, or convert the value with text(), number() or date()."
        raise RuleError(f"{message}, so this test could never hold. {cure}", arg.place)


def _read_as(attribute: m.Attribute, rows: Sequence[tuple[Any, ...]], column: int) -> list[tuple[Any, ...]]:
    """The facts with a column's text spelt as a record's is read. If a record's "gb" is "GB", so is a fact's."""
    spellings = {}
    for text in {row[column] for row in rows}:
        reads_as_it_stands = not attribute.values and text.isascii() and text == text.strip()
        if not reads_as_it_stands:
            with suppress(DataError):  # No valid record has this text.
                spellings[text] = read_cell(attribute, text) or text
    if not spellings:
        return list(rows)
    return [(*row[:column], spellings.get(row[column], row[column]), *row[column + 1 :]) for row in rows]


def _spelt(value: Any) -> Any:
    return value.text if isinstance(value, Term) else value


def _having_term(rows: Sequence[tuple[Any, ...]], column: int, term: Term) -> list[tuple[Any, ...]]:
    """The rows with this term of RDF or, in a table, which holds no terms, with its text."""
    holds_terms = any(isinstance(cell, Term) for row in rows for cell in row)
    return [row for row in rows if row[column] == (term if holds_terms else term.text)]


def _amounts(nodes: Iterable[m.Expr]) -> Iterator[str]:
    """The names that these are or do arithmetic on. A call or a conditional guards its own."""
    for node in nodes:
        if isinstance(node, m.Name):
            yield node.name
        elif isinstance(node, m.Arith):
            yield from _amounts(node.operands)


def _computed(*operands: m.Expr) -> list[m.Expr]:
    """Those that do arithmetic. A bare name may be tested for equality with a code."""
    return [each for each in operands if not isinstance(each, m.Name | m.Const)]


def _same(new: Sequence[m.Node], old: Sequence[m.Node]) -> bool:
    return all(map(is_, new, old))
