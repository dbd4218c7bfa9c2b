"""A relation's rule as a flat list of goals, and the orders in which those goals can be met.

A rule is safe when some order gives each variable a value before it is read, so the safety check and the query
planner are one mechanism.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, count, islice
from typing import Any, TypeAlias, assert_never

from rulewright.errors import RuleError
from rulewright.grammar import model as m
from rulewright.grammar.walk import children, conjuncts, variables, walk

Term: TypeAlias = str | m.Const | None  # a variable's name, a constant, or anything

MAX_ALTERNATIVES = 1000


@dataclass(frozen=True, eq=False)
class Match:
    """A fact of a relation, with a term for each column."""

    relation: str
    terms: tuple[Term, ...]
    source: m.Atom | None = None

    @cached_property
    def shared(self) -> frozenset[str]:
        return frozenset(term for term in self.terms if isinstance(term, str))


@dataclass(frozen=True, eq=False)
class Test:
    """A test of values. `?x = ...` and `?x in (...)` give `?x` its value if it has none."""

    source: m.Compare | m.In | m.Missing

    @cached_property
    def shared(self) -> frozenset[str]:
        return frozenset(variables(self.source))


@dataclass(frozen=True, eq=False)
class Some:
    """At least `least` of the branches hold, or, where that is 0, none does. Only `shared` variables get out."""

    least: int
    branches: tuple[Body, ...]
    shared: frozenset[str]
    source: m.Condition | m.Aggregate
    known: dict[frozenset[str], bool] = field(default_factory=dict, repr=False)  # what `ready` has answered


class Present(Some):
    """A variable is not missing. No user writes this goal, so no proof shows it."""


@dataclass(frozen=True, eq=False)
class Fold:
    """`result` is an aggregate of `value` over the matches of `body`, for given values of the `shared` variables."""

    result: str
    value: str | None
    body: Body
    shared: frozenset[str]
    source: m.Aggregate


Goal: TypeAlias = Match | Test | Some | Fold
Body: TypeAlias = tuple[Goal, ...]


@dataclass(frozen=True, eq=False)
class Derivation:
    """A clause or a query, lowered. A None among the head's terms leaves that cell missing."""

    head: Match
    body: Body
    source: m.Clause | m.Query


def arguments(atom: m.Atom, columns: Sequence[str]) -> list[m.Expr | None]:
    """An atom's argument for each column, with None where it is left out or is `?_`."""
    given = map(dict(zip(atom.names, atom.args)).get, columns) if atom.names else atom.args
    return [None if arg == m.Var("_") else arg for arg in given]


def inside(goal: Goal) -> tuple[Body, ...]:
    return goal.branches if isinstance(goal, Some) else (goal.body,) if isinstance(goal, Fold) else ()


def every_goal(body: Iterable[Goal]) -> Iterator[Goal]:
    """These goals and all that are nested in them."""
    for goal in body:
        yield goal
        for nested in inside(goal):
            yield from every_goal(nested)


def matches(body: Iterable[Goal]) -> list[Match]:
    return [goal for goal in every_goal(body) if isinstance(goal, Match)]


def lists_groups(goal: Goal) -> bool:
    """Whether this is the goal by which an aggregate lists its own groups."""
    return isinstance(goal, Some) and isinstance(goal.source, m.Aggregate)


def gives(goal: Goal) -> frozenset[str]:
    """The variables that have values once a goal is met."""
    return goal.shared | {goal.result} if isinstance(goal, Fold) else goal.shared


def assignment(test: Test, bound: Set[str]) -> tuple[str, m.Expr | m.In] | None:
    """The variable to which a test gives a value, and what gives it."""
    match test.source:
        case m.In(m.Var(name)) if name not in bound:
            return name, test.source
        case m.Compare(left, "=", right):
            for one, other in (left, right), (right, left):
                if isinstance(one, m.Var) and one.name not in bound and bound >= set(variables(other)):
                    return one.name, other
    return None


def ready(goal: Goal, bound: Set[str]) -> bool:
    """Whether a goal can be met when just these variables have values."""
    if isinstance(goal, Match) or goal.shared <= bound:
        return True
    if isinstance(goal, Test):
        return assignment(goal, bound) is not None
    if isinstance(goal, Fold) or goal.least != 1:
        return False
    given = goal.shared & bound
    if given not in goal.known:
        goal.known[given] = all(reached(branch, given) >= goal.shared for branch in goal.branches)
    return goal.known[given]


def schedule(body: Iterable[Goal], bound: Set[str], cost: Callable[[Goal, Set[str]], Any] | None = None) -> Body:
    """The goals that can be met, each time taking the cheapest that is ready, or else the first."""
    done: list[Goal] = []
    waiting, known = list(body), set(bound)
    while True:
        able = (goal for goal in waiting if ready(goal, known))
        goal = min(able, key=lambda each: cost(each, known), default=None) if cost else next(able, None)
        if goal is None:
            return tuple(done)
        waiting.remove(goal)
        done.append(goal)
        known |= gives(goal)


def reached(body: Iterable[Goal], bound: Set[str]) -> set[str]:
    """The variables that have values after all the goals that can be met."""
    return set(bound).union(*map(gives, schedule(body, bound)))


def spread(rule: Derivation, opens: Callable[[Some], bool]) -> list[Derivation]:
    """A rule for each way to meet those `or` and `at least` goals that `opens` picks."""

    def ways(body: Body) -> Iterator[Body]:
        stack = [body]
        while stack:
            body = stack.pop()
            for at, goal in enumerate(body):
                if isinstance(goal, Some) and isinstance(goal.source, m.Or | m.AtLeast) and opens(goal):
                    chosen = list(islice(combinations(goal.branches, goal.least), MAX_ALTERNATIVES + 1))
                    stack += [(*body[:at], *sum(each, ()), *body[at + 1 :]) for each in reversed(chosen)]
                    break
            else:
                yield body

    bodies = list(islice(ways(rule.body), MAX_ALTERNATIVES + 1))
    if len(bodies) > MAX_ALTERNATIVES:
        message = f'This rule can hold in over {MAX_ALTERNATIVES:,} ways, which is the limit. Give its "or" a relation.'
        raise RuleError(message, rule.source.place)
    return [replace(rule, body=body) for body in bodies]


def present(name: str) -> Some:
    """The goal that a variable is not missing."""
    gap = m.Missing(m.Var(name))
    return Present(0, ((Test(gap),),), frozenset({name}), m.Not(gap))


def lower(source: m.Clause | m.Query, columns: Mapping[str, Sequence[str]]) -> Derivation:
    """The goals of a clause or a query, or a RuleError at a variable that nothing gives a value."""
    lowering = _Lowering(source, columns)
    if isinstance(source, m.Clause):
        scope = set(_visible(source.head, source.body))
        extra: list[Goal] = []
        head = lowering.match(source.head, scope, extra)
        outer = scope.intersection(variables(source.head))
        return Derivation(head, lowering.body(source.body, outer, set(), head.shared, extra), source)
    shown = [name for name in _visible(source.body) if not name.startswith("_")]
    # A variable that stands in only some branches of an `or` has no value in the other answers.
    wanted = [name for name in shown if _everywhere(name, source.body)] or shown
    body = lowering.body(source.body, set(wanted), set(), wanted)
    return Derivation(Match("", tuple(wanted)), body, source)


def _visible(*nodes: m.Node) -> list[str]:
    """The variables that stand outside every `not` and every aggregate."""
    found: dict[str, None] = {}
    for node in nodes:
        if isinstance(node, m.Var) and node.name != "_":
            found[node.name] = None
        elif not isinstance(node, m.Not | m.Aggregate):
            found |= dict.fromkeys(_visible(*children(node)))
    return list(found)


def _everywhere(name: str, condition: m.Condition) -> bool:
    if isinstance(condition, m.And | m.Or | m.AtLeast):
        return (any if isinstance(condition, m.And) else all)(_everywhere(name, part) for part in condition.parts)
    return name in _visible(condition)


def _seen_elsewhere(
    choice: m.Or | m.AtLeast, parts: Sequence[m.Condition], seen: Counter[str], negated: Set[str]
) -> set[str]:
    """The variables that an `or` or an `at least` must share with the other `parts` of its conjunction.

    `seen` counts the parts in which each variable is visible, and `negated` are those that a `not` among them reads.
    """
    own = set(_visible(choice))
    found = {name for name in seen if seen[name] > 1 or name not in own or name in negated}
    beside = (node for part in parts if part is not choice for node in walk(part))
    found |= own.intersection(variables(*(node for node in beside if isinstance(node, m.Aggregate))))
    if isinstance(choice, m.AtLeast) and choice.count > 1:
        # Its parts hold together, so a variable in two of them must mean one value.
        uses = Counter(name for part in choice.parts for name in _visible(part))
        found |= {name for name in uses if uses[name] > 1}
    return found


class _Lowering:
    def __init__(self, source: m.Clause | m.Query, columns: Mapping[str, Sequence[str]]) -> None:
        self.source, self.columns = source, columns
        self.fresh = (f"#{number}" for number in count())

    def body(
        self,
        condition: m.Condition,
        outer: Set[str],
        bound: Set[str],
        wanted: Iterable[str],
        extra: Sequence[Goal] = (),
    ) -> Body:
        """Goals that give the `wanted` variables values, starting from those `bound`."""
        goals = [*self.goals(condition, outer), *extra]
        self.close(goals, bound, wanted)
        return tuple(goals)

    def goals(self, condition: m.Condition, outer: Set[str]) -> list[Goal]:
        parts = conjuncts(condition)
        seen = Counter(name for part in parts for name in _visible(part))
        # What a `not` reads, an `or` beside it must give.
        negated = set(variables(*(part for part in parts if isinstance(part, m.Not))))
        scope = outer | seen.keys()
        goals: list[Goal] = []
        for part in parts:
            match part:
                case m.Atom():
                    goals.append(self.match(part, scope, goals))
                case m.Compare():
                    left, right = (self.plain(side, scope, goals) for side in (part.left, part.right))
                    goals.append(Test(replace(part, left=left, right=right)))
                case m.In() | m.Missing():
                    goals.append(Test(replace(part, subject=self.plain(part.subject, scope, goals))))
                case m.Not():
                    uses = Counter(node.name for node in walk(part) if isinstance(node, m.Var))
                    # A lone variable under `not` is more likely a slip than a way to write `?_`.
                    lone = {name for name in _visible(part.part) if uses[name] == 1}
                    goals.append(self.some(0, (part.part,), scope | lone, part))
                case m.Or() | m.AtLeast():
                    least = part.count if isinstance(part, m.AtLeast) else 1
                    elsewhere = _seen_elsewhere(part, parts, seen, negated)
                    goals.append(self.some(least, part.parts, outer | elsewhere, part))
                case m.And():
                    raise AssertionError("`conjuncts` opens every `and`.")
                case _:
                    assert_never(part)
        return goals

    def some(self, least: int, parts: Sequence[m.Condition], scope: Set[str], source: m.Condition) -> Some:
        shared = frozenset(variables(source)) & scope
        return Some(least, tuple(self.body(part, shared, shared, ()) for part in parts), shared, source)

    def match(self, atom: m.Atom, scope: Set[str], goals: list[Goal]) -> Match:
        args = arguments(atom, self.columns.get(atom.relation, atom.names))
        return Match(atom.relation, tuple(self.term(arg, scope, goals) if arg else None for arg in args), atom)

    def term(self, expr: m.Expr, scope: Set[str], goals: list[Goal]) -> str | m.Const:
        if isinstance(expr, m.Const):
            return expr
        expr = self.plain(expr, scope, goals)
        if isinstance(expr, m.Var):
            return expr.name
        name = next(self.fresh)
        goals.append(Test(m.Compare(m.Var(name), "=", expr)))
        return name

    def plain(self, expr: m.Expr, scope: Set[str], goals: list[Goal]) -> m.Expr:
        """The expression with a variable in place of each aggregate, whose goal is added to `goals`."""
        match expr:
            case m.Var("_"):
                raise RuleError("?_ stands for any value in a relation, so it cannot be read. Name it.", expr.place)
            case m.Arith():
                return replace(expr, operands=tuple(self.plain(each, scope, goals) for each in expr.operands))
            case m.Call():
                return replace(expr, args=tuple(self.plain(each, scope, goals) for each in expr.args))
            case m.If(when, then, otherwise):
                for node in walk(when):
                    if isinstance(node, m.Atom | m.Aggregate) or node == m.Var("_"):
                        message = 'A test inside a value can only compare values. Write the rule with "or".'
                        raise RuleError(message, node.place)
                return replace(expr, then=self.plain(then, scope, goals), otherwise=self.plain(otherwise, scope, goals))
            case m.Aggregate():
                shared = frozenset(variables(expr)) & scope
                inner = shared.union(variables(expr.value))
                extra: list[Goal] = []
                value = self.term(expr.value, inner, extra) if expr.value else None
                if isinstance(value, m.Const):
                    extra.append(Test(m.Compare(m.Var(name := next(self.fresh)), "=", value)))
                    value = name
                body = self.body(expr.where, inner, shared, [value] if value else [], extra)
                goals.append(Fold(result := next(self.fresh), value, body, shared, expr))
                return m.Var(result, place=expr.place)
            case m.Const() | m.Name() | m.Var():
                return expr
            case _:
                assert_never(expr)

    def close(self, goals: list[Goal], bound: Set[str], wanted: Iterable[str]) -> None:
        """Let aggregates list their own groups where nothing else does, and refuse what still has no value."""
        known = reached(goals, bound)
        for fold in [goal for goal in goals if isinstance(goal, Fold)]:
            if (keys := fold.shared - known) and reached(fold.body, known) >= fold.shared:
                groups = (*fold.body, *map(present, sorted(keys)))
                goals.insert(goals.index(fold), Some(1, (groups,), fold.shared, fold.source))
                known = reached(goals, bound)
        stuck = [goal for goal in goals if not ready(goal, known)]
        if lacking := set(wanted).union(*(goal.shared for goal in stuck)) - known:
            # Blame a cause, not a variable that only waits for it.
            for goal in stuck:
                if isinstance(goal, Some) and goal.least == 1:
                    lacking = lacking - set.intersection(*(reached(each, known) for each in goal.branches)) or lacking
            read = [goal.source.right if _defines(goal) else goal.source for goal in stuck]  # type: ignore[union-attr]
            nodes = walk(*read, self.source)
            culprit = next(node for node in nodes if isinstance(node, m.Var) and node.name in lacking and _named(node))
            raise RuleError(
                f"?{culprit.name} is unsafe: nothing gives it a value. It must stand in a relation outside any "
                f'"not", in every branch of an "or", or be set with "=". For any value at all, write ?_.',
                culprit.place or self.source.place,
            )


def check_amount_varies(fold: Fold) -> None:
    """Refuse `?a = max(?a for loan(?_, ?a))`. It is grouped by the amount itself, so it holds for every loan."""
    aggregate = fold.source
    read = set(variables(aggregate.value))
    atoms = (node for node in walk(aggregate.where) if isinstance(node, m.Atom))
    matched = [arg for atom in atoms for arg in atom.args if isinstance(arg, m.Var) and arg.name in read]
    if aggregate.function != "count" and matched and read <= fold.shared:
        name = matched[0].name
        raise RuleError(
            f"?{name} also stands outside this {aggregate.function}, which would so be taken for each value of ?{name} "
            f"alone. Give it another name inside. For a total of each amount, write ?{name} * count(...).",
            matched[0].place,
        )


def _defines(goal: Goal) -> bool:
    source = goal.source
    return isinstance(source, m.Compare) and source.op == "=" and isinstance(source.left, m.Var)


def _named(variable: m.Var) -> bool:
    return not variable.name.startswith("#")
