"""Refusing an aggregate that would take two equal amounts for one.

Derived facts are a set. So with

    paid(?c, ?amount) if payment(?id, ?c, ?amount).

two payments of 100 by one customer are one fact of `paid`, and `sum(?a for paid(?c, ?a))` would give 100. Nothing in
the rules says whether that is meant, and only the facts can tell whether it happens. So each amount that an aggregate
reads is traced back to the goals that give it, and a `Check` looks for one fact that comes from two of their matches.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

from rulewright.engine.chaining.fact_source import STORED, Database
from rulewright.engine.chaining.pipeline import Planner, gather, run
from rulewright.engine.chaining.tables import UNIT, IdTable, concat, distinct
from rulewright.engine.chaining.versions import repeats
from rulewright.errors import RuleError
from rulewright.grammar import model as m
from rulewright.grammar.datalog.goals import (
    Body,
    Derivation,
    Fold,
    Goal,
    Match,
    Some,
    Term,
    Test,
    check_amount_varies,
    gives,
    inside,
    lists_groups,
    matches,
    present,
    reached,
    schedule,
    spread,
)
from rulewright.grammar.operators import RANKING
from rulewright.grammar.terms import TRIPLE
from rulewright.grammar.text.printer import show

# Whole numbers under such a name are amounts. Under another they may be identifiers, years or codes.
_MONEY = re.compile(r"(?i)amount|balance|income|salary|price|cost|debt|payment|(^|[^a-z])(amt|fee|total|value)s?$")
_IDENTIFIER = re.compile(r"(?i)(id|no|number|code|key|type|centre|center|year|month|day)$")


class _Source(NamedTuple):
    """A goal that gives a variable from which an amount is computed."""

    goal: Match | Some | Fold
    variable: str


class _Column(NamedTuple):
    """An argument of a derived relation that holds amounts, in the facts that have some constants."""

    relation: str
    position: int
    constants: tuple[m.Const | None, ...]  # for each argument


class _Way(NamedTuple):
    """A rule, rewritten to give its head once for each match of its sources."""

    rule: Derivation
    origin: tuple[Term, ...]  # what tells those matches apart, if another way has the same sources


@dataclass(frozen=True, eq=False)
class Check:
    """That no fact which an aggregate reads stands for two amounts."""

    aggregate: m.Aggregate
    reader: m.Clause | m.Query  # that holds the aggregate
    groups: list[list[_Way]]  # The ways of one group have the same sources, so they may find the very same amount.

    @property
    def first_rule(self) -> Derivation:
        return self.groups[0][0].rule

    def run(self, planner: Planner) -> None:
        """Raise a RuleError if the facts fail it."""
        planner, width = replace(planner, bag=True), len(self.first_rule.head.terms)
        heads = []
        for ways in self.groups:
            found = [self._amounts(way, planner) for way in ways]
            heads.append(distinct(concat(found[0].width, found)).project(range(width)))
        self._refuse_repeats(concat(width, heads), planner)

    def _amounts(self, way: _Way, planner: Planner) -> IdTable:
        """A row for each amount that one way finds: its fact, and then its origin."""
        head, limits = way.rule.head.terms, planner.source.limits
        with limits.working_on(way.rule):
            steps = planner.steps((), way.rule.body, (*head, *way.origin))
            found = gather(limits, len(head) + len(way.origin), run(steps, UNIT), bag=True)
        self._refuse_repeats(found.project(range(len(head))), planner)
        found.unique = True
        return found

    def _refuse_repeats(self, facts: IdTable, planner: Planner) -> None:
        if distinct(facts).size == facts.size:
            return
        cells = (planner.source.values.listed[each] for each in repeats(facts).rows[0])
        shown = ", ".join("missing" if cell is None else show(m.Const(cell)) for cell in cells)
        function = self.aggregate.function
        if relation := self.first_rule.head.relation:
            cause = f"{relation}({shown}) is derived twice, and a derived fact counts once"
            cure = (
                f'give "{relation}" one more argument that tells them apart, such as an id, or put its condition in '
                f"the {function} itself. To count just one, write that condition as count(...) > 0"
            )
        else:
            cause = f'({shown}) meets its "or" twice, and counts once'
            cure = f'take the {function} of each side, or put the "or" around tests only'
        sources = dict.fromkeys([*(way.rule.source for ways in self.groups for way in ways), self.reader])
        rules = "".join(f"\n  {show(source)}" for source in sources)
        raise RuleError(f"A {function} would take two equal amounts for one: {cause}. To count both, {cure}.{rules}")


def checks_for(body: Body, reader: m.Query | None, database: Database) -> list[Check]:
    """The checks of each aggregate in these goals, and in the rules of all that they read."""
    found = list(_Tracer(database).in_body(body, reader)) if reader else []
    names = [goal.relation for goal in matches(body)]
    seen: set[str] = set()
    while names:
        name = names.pop()
        if name in seen or name not in database.logic.rules:
            continue
        seen.add(name)
        rules = database.logic.rules[name]
        if name not in database.checks:
            tracer = _Tracer(database)
            database.checks[name] = [check for rule in rules for check in tracer.in_body(rule.body, rule.source)]
        found += database.checks[name]
        names += [goal.relation for rule in rules for goal in matches(rule.body)]
    for check in found:
        read = (goal for ways in check.groups for way in ways for goal in matches(way.rule.body))
        database.require([goal for goal in read if not goal.relation.startswith(STORED)])
    return found


class _Tracer:
    """Follows the amounts of aggregates back through the rules."""

    def __init__(self, database: Database) -> None:
        self.database, self.logic = database, database.logic
        self.fresh = (f"$cell{number}" for number in count())

    def in_body(self, body: Body, reader: m.Clause | m.Query) -> Iterator[Check]:
        for goal in body:
            if isinstance(goal, Fold):
                check_amount_varies(goal)
            if isinstance(goal, Fold) and goal.source.function in ("sum", "mean", "count"):
                for groups in self._of_aggregate(goal, body, reader):
                    yield Check(goal.source, reader, groups)
            if not lists_groups(goal):
                for nested in inside(goal):
                    yield from self.in_body(nested, reader)

    def _of_aggregate(self, fold: Fold, outer: Body, reader: m.Clause | m.Query) -> Iterator[list[list[_Way]]]:
        function = fold.source.function
        waiting = self._counted_amounts(fold) if function == "count" else []
        # Each of these is the rules of one relation, and the position of the amounts in their heads.
        derivations: list[tuple[list[Derivation], int]] = []
        added_up = None if function == "count" else fold.value
        for goal, variable in _sources(fold.body, added_up, fold.shared):
            if isinstance(goal, Match):
                waiting.append(_column(goal, goal.terms.index(variable)))
            elif isinstance(goal, Some) and (rule := _as_rule(goal, fold, outer, reader)):
                derivations.append(([rule], rule.head.terms.index(variable)))
        seen: set[_Column] = set()
        while waiting or derivations:
            if not derivations:
                column = waiting.pop()
                # RDF is a set by its own definition.
                if column not in seen and column.relation in self.logic.rules and column.relation != TRIPLE:
                    seen.add(column)
                    derivations.append((self._rules(column), column.position))
                continue
            rules, position = derivations.pop()
            traced = [each for rule in rules for each in _traced(rule, position)]
            for _, found in traced:
                waiting += [_column(goal, goal.terms.index(name)) for goal, name in found if isinstance(goal, Match)]
            traced = [(rule, found) for rule, found in traced if not self._passes_on(rule, found, position)]
            if len(traced) > 1 or any(self._may_merge(rule, found) for rule, found in traced):
                yield self._groups(traced, position, function)

    def _counted_amounts(self, fold: Fold) -> list[_Column]:
        """The arguments that a count ranges over and that hold amounts.

        To count distinct values, one derives a relation of them. So a count is checked only where rules pick out
        some rows and keep a number that is no identifier: it may have a fraction, a rule holds it to a limit, or it
        has a unit or the name of an amount.
        """
        found = []
        for goal in fold.body:
            if not isinstance(goal, Match):
                continue
            rules = self.logic.rules.get(goal.relation, [])
            if all(map(_only_drops_columns, rules)) or any(map(self._recursive_goals, rules)):
                continue
            for position, term in enumerate(goal.terms):
                is_free = not isinstance(term, m.Const) and term not in fold.shared
                if is_free and any(self._gives_amounts(rule, position) for rule in rules):
                    found.append(_column(goal, position))
        return found

    def _gives_amounts(self, rule: Derivation, position: int) -> bool:
        columns, term = self.logic.typing.columns, rule.head.terms[position]
        own = columns[rule.head.relation][position]
        if own.type == "number" or _has_limit(rule, term):
            return True
        read = (x for goal in matches(rule.body) for x, each in zip(columns[goal.relation], goal.terms) if each == term)
        return own.type == "integer" and any(map(_is_called_an_amount, (own, *read)))

    def _rules(self, column: _Column) -> list[Derivation]:
        """The rules that give a column's facts. Stored facts count as the facts of one more rule."""
        relation = column.relation
        rules = list(self.logic.rules[relation])
        if self.database.has_given(relation):
            terms = tuple(next(self.fresh) for _ in column.constants)
            rules.append(Derivation(Match(relation, terms), (Match(STORED + relation, terms),), rules[0].source))
        narrowed = []
        for rule in rules:
            pairs = [(term, wanted) for term, wanted in zip(rule.head.terms, column.constants) if wanted]
            if all(isinstance(term, str) or term == wanted for term, wanted in pairs):
                tests = [Test(m.Compare(m.Var(term), "=", wanted)) for term, wanted in pairs if isinstance(term, str)]
                narrowed.append(replace(rule, body=(*rule.body, *tests)))
        return narrowed

    def _recursive_goals(self, rule: Derivation) -> list[Match]:
        stratum = self.database.stratum.get(rule.head.relation, ())
        return [goal for goal in matches(rule.body) if goal.relation in stratum]

    def _passes_on(self, rule: Derivation, sources: Sequence[_Source], position: int) -> bool:
        """Whether a recursion only hands on an amount with its owner. By two paths, it is still the same amount."""
        if len(sources) != 1 or sources[0].variable != rule.head.terms[position]:
            return False
        goal = sources[0].goal
        return goal in self._recursive_goals(rule) and len(goal.shared & rule.head.shared) > 1

    def _may_merge(self, rule: Derivation, sources: Sequence[_Source]) -> bool:
        """Whether two matches of a rule's sources could give one head."""
        for goal, _ in sources:
            if isinstance(goal, Match) and (None in goal.terms or self.database.has_given(goal.relation)):
                return True
        return any(not goal.shared <= rule.head.shared for goal, _ in sources)

    def _groups(self, traced: Sequence[tuple[Derivation, list[_Source]]], at: int, function: str) -> list[list[_Way]]:
        kinds = [_kind(sources) or rule for rule, sources in traced]
        uses = Counter(kinds)
        groups: dict[Hashable, list[_Way]] = {}
        for kind, (rule, sources) in zip(kinds, traced):
            goals = list(dict.fromkeys(goal for goal, _ in sources))
            rule = replace(rule, body=(*rule.body, *_matters(rule.head.terms[at], function)))
            groups.setdefault(kind, []).append(self._way(rule, goals, needs_origin=uses[kind] > 1))
        return list(groups.values())

    def _way(self, rule: Derivation, sources: Collection[Goal], needs_origin: bool) -> _Way:
        """Join the sources' relations as they are, and let the other goals only hold or fail."""
        joined: list[Goal] = []
        origin: list[Term] = []
        for goal in sorted(sources, key=_name):
            if isinstance(goal, Match):
                terms = tuple(term or next(self.fresh) for term in goal.terms) if needs_origin else goal.terms
                joined.append(replace(goal, terms=terms))
                origin += terms
            else:
                origin += sorted(goal.shared)
        rest = tuple(goal for goal in rule.body if goal not in sources or not isinstance(goal, Match))
        if rest:
            wanted = rule.head.shared.union(*(goal.shared for goal in sources))
            joined.append(Some(1, (rest,), wanted & set().union(*map(gives, rest)), rule.source.body))
        return _Way(replace(rule, body=tuple(joined)), tuple(origin) if needs_origin else ())


def _sources(body: Body, amount: Term, bound: Set[str]) -> list[_Source]:
    """The goals that give the variables from which an amount is computed."""

    def widest_relation_first(goal: Goal, _: Set[str]) -> int:
        return -len(goal.terms) if isinstance(goal, Match) else 1

    givers: dict[str, Goal] = {}
    for goal in schedule(body, bound, widest_relation_first):
        for name in gives(goal) - bound:
            givers.setdefault(name, goal)
    found, names = [], [amount] if isinstance(amount, str) else []
    for name in names:
        giver = givers.get(name)
        if isinstance(giver, Test):
            names += sorted(giver.shared.difference(names))
        # An aggregate's groups are distinct by request, and a relation's own equal rows are counted apart anyway.
        elif giver and not lists_groups(giver) and not _name(giver).startswith(STORED):
            found.append(_Source(giver, name))
    return found


def _traced(rule: Derivation, position: int) -> Iterator[tuple[Derivation, list[_Source]]]:
    """The rule with the sources of its amount, or a rule for each side of an `or` that gives that amount."""
    waiting = [rule]
    while waiting:
        rule = waiting.pop()
        sources = _sources(rule.body, rule.head.terms[position], set())
        choices = [goal for goal, _ in sources if isinstance(goal, Some)]
        if choices:
            waiting += spread(rule, choices.__contains__)
        else:
            yield rule, sources


def _as_rule(choice: Some, fold: Fold, outer: Body, reader: m.Clause | m.Query) -> Derivation | None:
    """An `or` inside an aggregate, as the rule of a nameless relation: its matches are a set too."""
    body = fold.body
    if not reached(body, set()) >= fold.shared:  # It only tests its group, which the goals around it list.
        body = schedule((*(goal for goal in outer if goal is not fold), *body), set())
    return Derivation(Match("", tuple(sorted(choice.shared))), body, reader) if choice in body else None


def _column(goal: Match, position: int) -> _Column:
    return _Column(goal.relation, position, tuple(term if isinstance(term, m.Const) else None for term in goal.terms))


def _name(goal: Goal) -> str:
    return goal.relation if isinstance(goal, Match) else show(goal.source)


def _kind(sources: Sequence[_Source]) -> tuple[str, ...]:
    """What is the same for two rules that take their amounts from the same relations and aggregates."""
    return tuple(sorted(map(_name, {goal for goal, _ in sources})))


def _matters(amount: Term, function: str) -> Body:
    """Goals that hold only for an amount whose loss would change the result."""
    if function == "count":
        return ()
    if function == "mean":
        return (present(amount),) if isinstance(amount, str) else ()
    value = m.Var(amount) if isinstance(amount, str) else amount or m.Const(0)
    return (Test(m.Compare(value, "!=", m.Const(0))),)


def _only_drops_columns(rule: Derivation) -> bool:
    first = rule.body[0]
    return len(rule.body) == 1 and isinstance(first, Match) and not any(isinstance(t, m.Const) for t in first.terms)


def _is_called_an_amount(column: m.Attribute) -> bool:
    return bool(column.unit or (_MONEY.search(column.name) and not _IDENTIFIER.search(column.name)))


def _has_limit(rule: Derivation, term: Term) -> bool:
    """Whether a rule tests that a variable is above or below some number."""
    for goal in rule.body:
        if isinstance(goal, Test) and isinstance(goal.source, m.Compare) and goal.source.op in RANKING:
            sides = (goal.source.left, goal.source.right)
            numbers = [side for side in sides if isinstance(side, m.Const) and isinstance(side.value, int | float)]
            if numbers and term in goal.shared:
                return True
    return False
