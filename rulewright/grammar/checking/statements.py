"""The stage between parsing and running: every name is known, every type fits, and nothing reads itself."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, assert_never

from rulewright.errors import Place, RuleError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.build import type_of
from rulewright.grammar.checking.chances import check_chances
from rulewright.grammar.checking.declarations import (
    PHRASES,
    check_declaration,
    check_values,
    has_order,
    kind_of,
    near,
    repeated,
)
from rulewright.grammar.checking.limits import check_depth
from rulewright.grammar.checking.outputs import computed_domains
from rulewright.grammar.checking.scope import Scope
from rulewright.grammar.index import Index
from rulewright.grammar.text.printer import identifier, literal, show
from rulewright.grammar.walk import is_computed, leaves, output_names, walk

_NAMED = (m.Attribute, m.Score, m.Let, m.Decision)
_LOGIC = {m.Relation, m.Fact, m.Clause, m.Atom, m.Var, m.Aggregate}


def check(rulebook: Index, *, complete: bool = False, known: Index | None = None) -> None:
    """Raise a RuleError at the first fault.

    The rules may read what `known` declares. Unless they are `complete`, they may also read relations that
    nothing here declares, as a knowledge base may hold those.
    """
    check_depth(rulebook.statements)
    _check_unique(rulebook)
    whole = _over(known, rulebook) if known else rulebook
    for attribute in [*rulebook.attributes.values(), *(c for r in rulebook.relations.values() for c in r.columns)]:
        check_declaration(attribute)
    for relation in rulebook.relations.values():
        for column in relation.columns:
            if column.type == "timestamp" or m.is_list(column.type):
                raise RuleError(f"A relation holds no {column.type}, which is for a record's attribute.", column.place)
            if column.codes:
                raise RuleError(
                    f"A relation has no special codes: sums and tests would take those of {identifier(column.name)} "
                    'for amounts. List them in "optional missing (...)", and keep their meaning in another argument.',
                    column.place,
                )
    _check_output_names(whole)
    _check_cycles(whole)
    scope = scope_of(whole)
    for statement in rulebook.statements:
        _check_statement(statement, scope, whole)
    if not _LOGIC.isdisjoint(map(type, walk(*whole.statements))):
        from rulewright.grammar.datalog.program import program  # Most rules have no logic, and open sooner without it.

        program(whole.statements, complete=complete)  # Building it checks the relations and their rules.


def scope_of(rulebook: Index) -> Scope:
    """What each name can hold, in rules that have no cycle."""
    scope = Scope({**rulebook.attributes, **{name: m.Attribute(name, "number") for name in rulebook.scores}})
    texts = (each for each in rulebook.attributes.values() if each.type == "text")
    scope.composed = frozenset(each.name for each in texts if not each.values and not each.verbatim)
    for name in rulebook.needs(rulebook.derived):
        if let := rulebook.lets.get(name):
            held = scope.either([let.value], name) or m.Attribute(name, "number")
            scope.domains[name] = replace(held, name=name, values=())
        elif decision := rulebook.decisions.get(name):
            scope.domains |= computed_domains(decision, scope) if is_computed(decision) else {name: _outcomes(decision)}
    return scope


def _over(known: Index, rulebook: Index) -> Index:
    """The rulebook's statements, after those of `known` that it does not declare anew."""

    def key(statement: m.Statement) -> tuple[bool, str] | None:
        declares = isinstance(statement, (*_NAMED, m.Relation))
        return (isinstance(statement, m.Relation), getattr(statement, "name", "")) if declares else None

    declared = set(map(key, rulebook.statements)) - {None}
    return Index((*(each for each in known.statements if key(each) not in declared), *rulebook.statements))


def _check_unique(rulebook: Index) -> None:
    decisions = rulebook.of(m.Decision)
    groups: dict[str, list[tuple[str | None, Any]]] = {
        "name": [(s.name, s) for s in rulebook.statements if isinstance(s, _NAMED)],
        "relation": [(s.name, s) for s in rulebook.of(m.Relation)],
        "rule name": [(leaf.name, leaf.rule) for decision in decisions for leaf in leaves(decision)]
        + [(rule.name, rule) for decision in decisions for rule in _with_blocks(decision.rules)]
        + [(s.name, s) for s in rulebook.statements if isinstance(s, m.Action | m.Claim | m.Monotone | m.Example)],
    }
    for what, named in groups.items():
        first: dict[str, m.Node] = {}
        for name, node in named:
            if name == "":
                raise RuleError("A name cannot be empty.", node.place)
            if name in first:
                other = first[name].place
                where = (f", in {other.cell}" if other.cell else f", on line {other.line}") if other else ""
                raise RuleError(f"The {what} {identifier(name)} is already in use{where}.", node.place)
            if name is not None:
                first[name] = node


def _with_blocks(rules: m.Rules) -> Iterator[m.Rule]:
    """The rules, at any depth, that end in a block."""
    for rule in rules:
        if isinstance(rule.then, m.Block):
            yield rule
            yield from _with_blocks(rule.then.rules)


def _check_output_names(rulebook: Index) -> None:
    taken = {*rulebook.attributes, *rulebook.derived}
    for decision in rulebook.decisions.values():
        for part, name in output_names(decision).items():
            if name in taken:
                message = f"Other rules call the output {identifier(part)} {identifier(name)}, which is already in use."
                raise RuleError(message, decision.place)
            taken.add(name)


def _check_cycles(rulebook: Index) -> None:
    try:
        TopologicalSorter(rulebook.reads).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        first = int(cycle[0] not in rulebook.derived)  # An output has no text of its own.
        place = next(node.place for node in walk(rulebook.derived[cycle[first]]) if node == m.Name(cycle[first + 1]))
        raise RuleError(f"This makes a cycle: {' reads '.join(map(identifier, cycle))}.", place) from None


def _outcomes(decision: m.Decision) -> m.Attribute:
    """A decision as others read it: an attribute whose values are its classes."""
    classes: dict[m.Value, None] = {}
    for leaf in leaves(decision):
        for value in (leaf.outcome, *(value for value, _ in leaf.rule.seen)):
            first = next(iter(classes), value)
            if kind_of(value, leaf.rule.place) != kind_of(first, None):
                message = f"The outcomes of a decision are of one kind, and {literal(first)} is not like this one."
                raise RuleError(message, near(leaf.rule.place, literal(value)))
            classes[value] = None
    if not classes:
        raise RuleError(f"The decision {identifier(decision.name)} gives no outcome.", decision.place)
    first = next(iter(classes))
    for chance in decision.chances:
        for value in chance.classes:
            if kind_of(value, chance.place) != kind_of(first, None):
                raise RuleError(f"{literal(value)} is not of the same kind as {literal(first)}.", chance.place)
            classes[value] = None
    kind = type_of(first)
    # Numbers and dates are compared with any threshold, and a yes/no decision may give just one of the two.
    return m.Attribute(decision.name, "number" if kind == "integer" else kind, tuple(classes) * (kind == "text"))


def _check_statement(statement: m.Statement, scope: Scope, rulebook: Index) -> None:
    match statement:
        case m.Score(_, lines):
            for line in lines:
                scope.condition(line.when)
                if isinstance(line.points, m.Block):
                    _check_block(line.points.rules, scope, points=True)
                else:
                    scope.number(line.points)
        case m.Decision(_, rules, policy):
            _check_block(rules, scope, points=False)
            check_chances(statement, scope, rulebook.scores)
            for leaf in leaves(statement) if policy in ("best", "vote") else ():
                if leaf.confidence is None:
                    message = f'Under "{policy}" each rule needs a confidence. Add one, such as: confidence 0.8'
                    raise RuleError(message, leaf.rule.place)
        case m.Relation(name, columns):
            if (twice := repeated(column.name for column in columns)) is not None:
                raise RuleError(f"{identifier(name)} has two attributes named {identifier(twice)}.", statement.place)
        case m.Action(when, changes, effect):
            scope.condition(when)
            _check_measures(statement)
            if (twice := repeated(change.attribute for change in (*changes, effect))) is not None:
                raise RuleError(f"This action changes {identifier(twice)} twice.", statement.place)
            for change in changes:
                _check_change(change, _attribute(change.attribute, change.place, rulebook))
            _check_change(effect, scope.domains.get(effect.attribute))
        case m.Claim("belief", when, then):
            scope.condition(when)
            match then:
                case m.Compare(m.Name(name), op, m.Const(bound)) if op == "=" or type(bound) in (int, float):
                    scope.condition(then if name in scope.domains else None)
                case _:
                    ends = 'one outcome, or a bound on an amount, such as: then risk = "good", or: then price > 500'
                    raise RuleError(f"A belief ends in {ends}", then.place)
        case m.Claim(_, when, then):
            scope.condition(when)
            scope.condition(then)
        case m.Monotone(_, attribute, goal):
            if not has_order(_attribute(attribute.name, attribute.place, rulebook)):
                raise RuleError(f"{show(attribute)} has no order, so there is no more or less of it.", attribute.place)
            scope.condition(goal)
        case m.Example(record, expected):
            if (twice := repeated(name for name, _ in record)) is not None:
                raise RuleError(f"This example gives {identifier(twice)} twice.", statement.place)
            for name, value in record:
                declared = _attribute(name, statement.place, rulebook)
                if isinstance(value, tuple) and m.is_list(declared.type):
                    item: Any = m.item_kind(declared.type)
                    check_values(replace(declared, type=item), value, statement.place, held=True)
                elif isinstance(value, tuple):
                    raise RuleError(f"{identifier(name)} is not a list.", statement.place)
                elif value is not None:
                    check_values(declared, (value,), statement.place, held=True)
            scope.condition(expected)
        case m.Attribute() | m.Let() | m.Prefix() | m.Fact() | m.Clause():
            pass  # Declarations and logic have checks of their own.
        case _:
            assert_never(statement)


def _attribute(name: str, place: Place | None, rulebook: Index) -> m.Attribute:
    if name not in rulebook.attributes:
        message = f"{identifier(name)} is not an attribute.{did_you_mean(name, rulebook.attributes)}"
        raise RuleError(message, near(place, identifier(name)))
    return rulebook.attributes[name]


def _check_block(block: m.Rules, scope: Scope, points: bool) -> None:
    for rule in block:
        scope.condition(rule.when)
        _check_measures(rule)
        if isinstance(rule.then, m.Block):
            _check_block(rule.then.rules, scope, points)
        elif not points:
            continue
        elif isinstance(rule.then, m.Computed):
            message = "A tree's points are plain numbers. Put what is computed on a line of its own."
            raise RuleError(message, rule.then.place)
        elif (kind := kind_of(rule.then, rule.place)) != "number":
            raise RuleError(f"A score adds numbers, not {PHRASES[kind]}.", near(rule.place, literal(rule.then)))


def _check_measures(rule: m.Rule | m.Action) -> None:
    seen = rule.seen if isinstance(rule, m.Rule) else ()
    if rule.confidence is not None and not 0 <= rule.confidence <= 1:
        raise RuleError("A confidence lies between 0 and 1.", near(rule.place, "confidence"))
    if isinstance(rule, m.Action) and not -1 <= (rule.shift or 0) <= 1:
        raise RuleError("A shift lies between -1 and 1.", near(rule.place, "shift"))
    if isinstance(rule, m.Action) and not 0 <= (rule.expected or 0) <= 1:
        raise RuleError("An expected shift lies between 0 and 1.", near(rule.place, "expected"))
    for count in (rule.support or 0, *(count for _, count in seen)):
        if not isinstance(count, int) or count < 0:
            raise RuleError(f"{count} is not a count of rows.", near(rule.place, literal(count)))
    if (twice := repeated(value for value, _ in seen)) is not None:
        raise RuleError(f"{literal(twice)} is counted twice.", near(rule.place, "seen"))


def _check_change(change: m.Change, attribute: m.Attribute | None) -> None:
    if change.old == change.new:
        raise RuleError(f"{show(change)} changes nothing.", change.place)
    for side in (change.old, change.new):
        if isinstance(side, m.Band):
            if side.low >= side.high:
                raise RuleError("This band ends before it starts.", side.place)
            if attribute and attribute.type not in ("number", "integer"):
                raise RuleError(f"{identifier(attribute.name)} is not a number, so it has no bands.", side.place)
        elif side is not None and attribute:
            check_values(attribute, (side,), change.place, held=True)
