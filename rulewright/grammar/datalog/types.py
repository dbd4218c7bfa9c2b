"""What each variable and each column of a derived relation can hold, and the checks that follow from it.

Only declarations are held against a rule. A kind that comes from undeclared facts has no name, and just says how to
show a value.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias, assert_never

from rulewright.errors import RuleError
from rulewright.grammar import model as m
from rulewright.grammar.build import type_of
from rulewright.grammar.checking.declarations import PHRASES, check_values, kind
from rulewright.grammar.checking.scope import Scope
from rulewright.grammar.datalog.goals import Body, Derivation, Fold, Goal, Match, Some, Term, Test, assignment, schedule
from rulewright.grammar.functions.table import BY_NAME
from rulewright.grammar.operators import RANKING
from rulewright.grammar.terms import CONVERSIONS, Iri, Literal
from rulewright.grammar.text.printer import show
from rulewright.grammar.walk import walk

Columns: TypeAlias = Mapping[str, Sequence[m.Attribute]]

ANY = m.Attribute("", "text")
_NUMBER, _INTEGER = m.Attribute("this", "number"), m.Attribute("this", "integer")


def firm(column: m.Attribute) -> bool:
    """Whether a declaration vouches for this kind. An open domain that lists nothing holds values of any type."""
    return bool(column.name and (column.values or not column.open))


def of_value(value: m.Value) -> m.Attribute:
    return m.Attribute("", type_of(value), (value,) if isinstance(value, str) else ())


def merge(kinds: Collection[m.Attribute]) -> m.Attribute:
    """The kind that covers all of these."""
    first = max(kinds, key=firm, default=ANY)
    domain = set(first.values)

    def covered(each: m.Attribute) -> bool:
        same = (each.type, each.values, each.open, each.ordered) == (
            first.type,
            first.values,
            first.open,
            first.ordered,
        )
        return same if firm(each) else bool(each.values) and domain.issuperset(each.values)

    if all(map(covered, kinds)):
        return first
    types, vouched = {each.type for each in kinds}, all(map(firm, kinds))
    if len(types) == 1:
        return m.Attribute(first.name * vouched, first.type)
    return _NUMBER if vouched and types == {"integer", "number"} else ANY


def check_argument(column: m.Attribute, given: m.Attribute | None, arg: m.Expr, held: bool = False) -> None:
    """Refuse an argument that no value of a column could equal."""
    if firm(column) and isinstance(arg, m.Const):
        if held and arg.value in column.missing:
            message = f'{show(arg)} stands for a gap in "{column.name}". Name the other arguments, and leave this out.'
            raise RuleError(message, arg.place)
        check_values(column, (arg.value,), arg.place, held)
    elif firm(column) and given and firm(given) and kind(given.type) != kind(column.type):
        phrases = PHRASES[kind(given.type)], PHRASES[kind(column.type)]
        message = f'{show(arg)} is {phrases[0]}, but the relation\'s "{column.name}" is {phrases[1]}.'
        raise RuleError(message, arg.place)


@dataclass
class Typing:
    """Works out the kinds of a rule's variables. `orders` gains each goal that ranks by an ordered domain."""

    columns: Columns
    orders: dict[Goal, tuple[m.Value, ...]] = field(default_factory=dict)
    strict: bool = True

    def head(self, rule: Derivation) -> list[m.Attribute | None]:
        """The kind of each of the head's terms, or None where there is none as yet."""
        scope = _Variables({})
        self.body(rule.body, scope, frozenset())
        if self.strict and rule.head.source:
            self.check(rule.head, scope, held=True)
        return list(map(scope.term, rule.head.terms))

    def body(self, body: Body, scope: _Variables, bound: frozenset[str]) -> None:
        known = set(bound)
        for goal in schedule(body, bound, lambda goal, _: not isinstance(goal, Match)):
            match goal:
                case Match(relation, terms):
                    if self.strict:
                        self.check(goal, scope)
                    for term, column in zip(terms, self.columns.get(relation, (ANY,) * len(terms))):
                        scope.learn(term, column)
                case Test():
                    self.test(goal, scope, known)
                case Some():
                    branches = [_Variables(scope.only(goal.shared)) for _ in goal.branches]
                    for branch, inner in zip(goal.branches, branches):
                        self.body(branch, inner, goal.shared & known)
                    for name in goal.shared - known:
                        kinds = [inner.domains[name] for inner in branches if name in inner.domains]
                        scope.learn(name, merge(kinds) if kinds else None)
                case Fold():
                    self.fold(goal, scope)
                    known.add(goal.result)
                case _:
                    assert_never(goal)
            known |= goal.shared

    def check(self, goal: Match, scope: _Variables, held: bool = False) -> None:
        assert goal.source
        for term, column in zip(goal.terms, self.columns.get(goal.relation, ())):
            if isinstance(term, m.Const):
                check_argument(column, None, term, held)
            elif term:
                computed = (arg for arg in goal.source.args if not isinstance(arg, m.Var | m.Const))
                arg = next((arg for arg in goal.source.args if arg == m.Var(term)), None) or next(computed)
                check_argument(column, scope.term(term), arg)

    def test(self, goal: Test, scope: _Variables, known: set[str]) -> None:
        if given := assignment(goal, known):
            name, source = given
            scope.learn(
                name, merge(list(map(of_value, source.values))) if isinstance(source, m.In) else scope.of(source)
            )
        if self.strict:
            scope.condition(goal.source)
            scope.refuse_ranking_in_values(goal.source)
        if isinstance(goal.source, m.Compare):
            self.rank(goal, map(scope.of, (goal.source.left, goal.source.right)))

    def fold(self, goal: Fold, scope: _Variables) -> None:
        inner = _Variables(scope.only(goal.shared))
        self.body(goal.body, inner, goal.shared)
        function, value = goal.source.function, inner.term(goal.value)
        if function in ("min", "max"):
            self.rank(goal, [value])
            scope.learn(goal.result, value)
            return
        if self.strict and function != "count" and goal.source.value:
            inner.number(goal.source.value)
        whole = function == "count" or (function == "sum" and (not value or value.type == "integer"))
        scope.learn(goal.result, _INTEGER if whole else _NUMBER)

    def rank(self, goal: Goal, kinds: Iterable[m.Attribute | None]) -> None:
        for each in kinds:
            if self.strict and each and each.ordered:
                self.orders[goal] = each.values


class _Variables(Scope):
    """The checks on tests of a record, with variables in place of attributes."""

    def only(self, names: Collection[str]) -> dict[str, m.Attribute]:
        return {name: each for name, each in self.domains.items() if name in names}

    def learn(self, term: Term, column: m.Attribute | None) -> None:
        if isinstance(term, str) and column:
            self.domains[term] = max(
                self.domains.get(term, column), column, key=lambda each: (each.ordered, firm(each))
            )

    def term(self, term: Term) -> m.Attribute | None:
        return of_value(term.value) if isinstance(term, m.Const) else self.domains.get(term or "")

    def of(self, expr: m.Expr) -> m.Attribute | None:
        if isinstance(expr, m.Arith):
            whole = "/" not in expr.ops and all(not k or k.type == "integer" for k in map(self.of, expr.operands))
            return _INTEGER if whole else _NUMBER
        if isinstance(expr, m.Const):
            return self.term(expr)
        if isinstance(expr, m.Name | m.Var):
            return self.term(expr.name)
        if isinstance(expr, m.Call | m.If):
            forms = BY_NAME.get(expr.function, ()) if isinstance(expr, m.Call) else ()
            is_conversion = isinstance(expr, m.Call) and expr.function in CONVERSIONS
            return None if is_conversion else _INTEGER if forms and all(form.whole for form in forms) else ANY
        if isinstance(expr, m.Aggregate):
            return None
        assert_never(expr)

    def refuse_ranking_in_values(self, test: m.Node) -> None:
        """Only a goal of its own knows the order of a domain."""
        for inner in walk(*(node.when for node in walk(test) if isinstance(node, m.If))):
            if isinstance(inner, m.Compare) and inner.op in RANKING:
                kinds = (self.of(side) for side in (inner.left, inner.right))
                if any(kind and kind.ordered for kind in kinds):
                    raise RuleError('Inside a value, test an ordered domain with "in (...)".', inner.place)

    def domain(self, node: m.Expr) -> m.Attribute | None:
        if isinstance(node, m.Var):
            found = self.domains.get(node.name)
            return found if found and firm(found) else None
        if isinstance(node, m.Const) and isinstance(node.value, Iri | Literal):
            return None
        if isinstance(node, m.Call) and node.function in CONVERSIONS:
            return None
        return super().domain(node)

    def _compare(self, left: m.Expr, right: m.Expr, op: m.Operator) -> None:
        for one, other in (left, right), (right, left):
            if isinstance(other, m.Const) and isinstance(other.value, Iri | Literal) and (domain := self.domain(one)):
                check_values(domain, (other.value,), other.place)
        # `?a < ?b` on plain text is how a rule lists each pair once.
        plain = all(isinstance(side, m.Var) and not (self.domain(side) or ANY).ordered for side in (left, right))
        try:
            super()._compare(left, right, "=" if plain else op)
        except RuleError as error:
            message = error.message
            for side in (left, right):
                if isinstance(side, m.Var) and side.name.startswith("#"):
                    message = message.replace(show(side), "the aggregate")
            raise RuleError(message[0].upper() + message[1:], error.place) from None


def infer(
    names: Mapping[str, Sequence[str]],
    declared: Mapping[str, m.Relation],
    facts: Mapping[str, Sequence[Sequence[m.Value | None]]],
    rules: Mapping[str, Sequence[Derivation]],
    strata: Sequence[Sequence[str]],
) -> Typing:
    """The kind of every column, having checked each rule against them."""
    columns: dict[str, Sequence[m.Attribute]] = {name: each.columns for name, each in declared.items()}
    found: dict[str, list[dict[m.Attribute, None]]] = {}
    for name in names.keys() - declared.keys():
        cells = [{(type(row[at]), row[at]) for row in facts.get(name, ())} for at in range(len(names[name]))]
        found[name] = [{of_value(value): None for _, value in each if value is not None} for each in cells]
        columns[name] = [merge(kinds) if kinds else None for kinds in found[name]]  # type: ignore[misc]
    guessing = Typing(columns, strict=False)
    for stratum in strata:
        grew = True
        while grew:
            grew = False
            for name in (name for name in stratum if name in found):
                for rule in rules[name]:
                    for kinds, new in zip(found[name], guessing.head(rule)):
                        if new and new not in kinds:
                            kinds[new], grew = None, True
                columns[name] = [merge(kinds) if kinds else None for kinds in found[name]]  # type: ignore[misc]
    for name in found:
        named = zip(columns[name], names[name])
        columns[name] = [replace(each, name=label) if each and each.name else each or ANY for each, label in named]
    typing = Typing(columns)
    for own in rules.values():
        for rule in own:
            typing.head(rule)
    return typing
