"""A body of goals as a pipeline: each step takes a table of variables' values to tables with more of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Protocol, TypeAlias

from rulewright.engine.chaining import tables
from rulewright.engine.chaining.tables import IdTable, arrays, beside, concat, distinct, join, sift, small
from rulewright.engine.chaining.values import MISSING, Values, aggregate, expression, predicate
from rulewright.grammar import model as m
from rulewright.grammar.datalog.goals import (
    Body,
    Fold,
    Goal,
    Match,
    Some,
    Term,
    Test,
    assignment,
    gives,
    matches,
    schedule,
)
from rulewright.grammar.walk import variables

Step: TypeAlias = Callable[[IdTable], Iterable[IdTable]]
Local: TypeAlias = Mapping[str, Callable[[], list[IdTable]]]


class Source(Protocol):
    """Where a pipeline finds its facts."""

    values: Values
    orders: Mapping[Goal, tuple[m.Value, ...]]

    def size(self, relation: str) -> float: ...

    def fan_out(self, goal: Match, known: Set[str]) -> float:
        """About how many facts a goal matches for given values of the `known` variables."""

    def read(self, goal: Match, positions: tuple[int, ...], bound: IdTable, bag: bool, demand: bool) -> list[IdTable]:
        """These columns of at least the facts that start with a row of `bound`."""

    def gather(self, width: int, pieces: Iterable[IdTable], bag: bool = False) -> IdTable: ...


def run(steps: Sequence[Step], table: IdTable) -> Iterator[IdTable]:
    """What comes out of the last step. It goes depth first, so few pieces are held at once."""
    stack = [iter((table,))]
    while stack:
        piece = next(stack[-1], None)
        if piece is None:
            stack.pop()
        elif piece.size and len(stack) > len(steps):
            yield piece
        elif piece.size:
            stack.append(iter(steps[len(stack) - 1](piece)))


@dataclass(frozen=True)
class Planner:
    """Makes pipelines. In a `bag`, equal stored rows stay apart. Without `demand`, only constants are pushed down."""

    source: Source
    local: Local = field(default_factory=dict)  # relations that are not the source's: seeds, and those still growing
    bag: bool = False
    demand: bool = True

    def steps(self, given: Sequence[Term], body: Body, wanted: Sequence[Term]) -> list[Step]:
        """From a table with a column for each of the `given` terms to tables with one for each of those `wanted`."""
        line = _Line(self)
        line.names, tests = line.name(given)
        goals = [*tests, *self.order(body, {term for term in given if isinstance(term, str)})]
        needed = [{term for term in wanted if isinstance(term, str)}]
        for goal in reversed(goals):
            needed.append(needed[-1] | gives(goal))
        joins = sum(isinstance(goal, Match) for goal in goals)
        for goal in goals:
            # Equal rows would multiply in each later join. After a recursive rule's first, sorting them out costs more.
            joins -= isinstance(goal, Match)
            needed.pop()
            dropped = not needed[-1] >= gives(goal).union(line.names)
            line.goal(goal, needed[-1])
            if dropped and not self.bag and joins > bool(given):
                line.keep(needed[-1])
                line.steps.append(lambda table: (distinct(table),))
        line.project([term if isinstance(term, str) else line.constant(term) for term in wanted])
        return line.steps

    def order(self, body: Body, bound: Set[str]) -> Body:
        """The goals in a good order: tests at once, then the join with what is known that gives the fewest rows."""
        choice = sum(isinstance(goal, Match) for goal in body) + bool(bound) > 2

        def cost(goal: Goal, known: Set[str]) -> tuple[int, float]:
            if isinstance(goal, Test):
                return (4 if isinstance(goal.source, m.In) and not goal.shared <= known else 0), 0
            sizes = (self._size(each.relation) for each in matches([goal]))
            if goal.shared <= known:
                return 1, sum(sizes)
            if goal.shared & known:
                if choice and isinstance(goal, Match) and goal.relation not in self.local:
                    return 2, self.source.fan_out(goal, known)
                return 2, sum(sizes)
            fixed = isinstance(goal, Match) and any(isinstance(term, m.Const) for term in goal.terms)
            return 4 - (fixed or (isinstance(goal, Match) and goal.relation == SEEDS)), sum(sizes)

        def products(goals: Body) -> int:
            known, found = set(bound), 0
            for goal in goals:
                found += cost(goal, known)[0] > 2
                known |= gives(goal)
            return found

        best = schedule(body, bound, cost)
        if not bound and products(best) > 1:  # Arithmetic links relations in one direction only.
            for first in [goal for goal in best if isinstance(goal, Match)][:8]:
                other = (first, *schedule((goal for goal in body if goal is not first), first.shared, cost))
                best = min(best, other, key=products)
        return best

    def _size(self, relation: str) -> float:
        return 0 if relation == SEEDS else math.inf if relation in self.local else self.source.size(relation)


SEEDS = "\0seeds"  # the values that a caller asks about


class _Line:
    """A pipeline under construction. `names` are the variables in the columns that its last step gives."""

    def __init__(self, planner: Planner) -> None:
        self.planner, self.source, self.values = planner, planner.source, planner.source.values
        self.steps: list[Step] = []
        self.names: list[str] = []
        self.fresh = (f"${number}" for number in count())

    def name(self, terms: Sequence[Term], taken: Sequence[str] = ()) -> tuple[list[str], list[Test]]:
        """A different variable for each term, and the tests that constants and repeated variables then need."""
        names: list[str] = []
        tests = []
        for term in terms:
            names.append(term if isinstance(term, str) and term not in (*names, *taken) else next(self.fresh))
            if term is not None and term != names[-1]:
                tests.append(Test(m.Compare(m.Var(names[-1]), "=", m.Var(term) if isinstance(term, str) else term)))
        return names, tests

    def slots(self, names: Iterable[str]) -> tuple[int, ...]:
        return tuple(map(self.names.index, names))

    def project(self, names: list[str]) -> None:
        if names != self.names:
            slots, self.names = self.slots(names), names
            self.steps.append(lambda table: (table.project(slots),))

    def keep(self, needed: Set[str]) -> None:
        self.project([name for name in self.names if name in needed])

    def constant(self, term: m.Const | None) -> str:
        fixed = MISSING if term is None else self.values.id(term.value)
        self.steps.append(lambda table: (beside(table, [fixed] * table.size),))
        self.names = [*self.names, next(self.fresh)]
        return self.names[-1]

    def goal(self, goal: Goal, needed: Set[str], wanted: bool = True) -> None:
        match goal:
            case Match():
                self.match(goal, needed, wanted)
            case Test():
                self.test(goal, wanted)
            case Some(0, ((Test() | Match() as only,),)) if only.shared <= goal.shared:
                self.goal(only, needed, wanted=False)
            case Some():
                self.some(goal, needed)
            case Fold():
                self.fold(goal, needed)

    def match(self, goal: Match, needed: Set[str], wanted: bool) -> None:
        terms = [self.constant(term) if isinstance(term, m.Const) else term for term in goal.terms]
        bound = [at for at, term in enumerate(terms) if term in self.names]
        free = [at for at, term in enumerate(terms) if term and at not in bound]
        free = [at for at in free if terms[at] in needed or terms.count(terms[at]) > 1]
        key, positions = self.slots(str(terms[at]) for at in bound), (*bound, *free)
        kept = [name for name in self.names if name in needed]
        keep, planner, local = self.slots(kept), self.planner, self.planner.local.get(goal.relation)

        def read(table: IdTable) -> list[IdTable]:
            if local:
                return [piece.view(positions, False) for piece in local()]
            return self.source.read(goal, positions, table.project(key), planner.bag, planner.demand)

        def present(table: IdTable) -> Iterator[IdTable]:
            for piece in read(table):
                yield from join(table, key, piece, keep, gaps=False)

        def absent(table: IdTable) -> Iterator[IdTable]:
            for piece in read(table):
                table = sift(table, key, piece, wanted=False, gaps=False)
            yield table

        self.steps.append(present if wanted else absent)
        if wanted:
            names, tests = self.name([terms[at] for at in free])
            self.names = kept + names
            for test in tests:
                self.test(test)

    def test(self, goal: Test, wanted: bool = True) -> None:
        values, order = self.values, self.source.orders.get(goal, ())
        if given := assignment(goal, set(self.names)):
            self.assign(*given)
            return
        read = variables(goal.source)
        slots = dict(zip(read, self.slots(read)))
        whole, narrow = (predicate(goal.source, each, values, order) for each in (slots, dict(zip(read, count()))))

        def step(table: IdTable) -> tuple[IdTable]:
            if table.width and not small(table.size):
                passed = arrays().passes(table, goal.source, slots, values, narrow, bool(order))
                return (arrays().where(table, passed == wanted),)
            return (IdTable(table.width, [row for row in table.rows if whole(row) == wanted], unique=table.unique),)

        self.steps.append(step)

    def assign(self, name: str, expr: m.Expr | m.In) -> None:
        values, every = self.values, tuple(range(len(self.names)))
        read = [each for each in variables(expr) if each != name]
        slots, self.names = dict(zip(read, self.slots(read))), [*self.names, name]
        if isinstance(expr, m.In):
            listed = distinct(tables.from_cells(values, [expr.values]))
            self.steps.append(lambda table: join(table, (), listed, every, gaps=False))
            return
        whole, narrow = (expression(expr, each, values) for each in (slots, dict(zip(read, count()))))

        def step(table: IdTable) -> tuple[IdTable]:
            if not small(table.size):
                return (arrays().assign(table, expr, slots, values, narrow),)
            return (IdTable(table.width + 1, [(*row, new) for row in table.rows if (new := values.id(whole(row)))]),)

        self.steps.append(step)

    def some(self, goal: Some, needed: Set[str]) -> None:
        bound, free = sorted(goal.shared.intersection(self.names)), sorted(goal.shared.difference(self.names))
        inner, width = replace(self.planner, bag=False), len(goal.shared)
        branches = [inner.steps(bound, branch, bound + free) for branch in goal.branches]
        kept = [name for name in self.names if name in needed]
        key, keep = self.slots(bound), self.slots(kept)

        def step(table: IdTable) -> Iterable[IdTable]:
            asked = distinct(table.project(key))
            found = concat(width, (self.source.gather(width, run(branch, asked)) for branch in branches))
            if not goal.least:
                return (sift(table, key, found, wanted=False, gaps=True).project(keep),)
            if goal.least > 1:
                found, votes = tables.groups(found, self.values, last=False)
                found = IdTable(width, [row for row, each in zip(found.rows, votes) if len(each) >= goal.least])
            return join(table, key, distinct(found), keep, gaps=True)

        self.steps.append(step)
        self.names = kept + free

    def fold(self, goal: Fold, needed: Set[str]) -> None:
        bound, values, order = sorted(goal.shared), self.values, self.source.orders.get(goal, ())
        function, valued = goal.source.function, goal.value is not None
        body = replace(self.planner, bag=True).steps(bound, goal.body, [*bound, *[goal.value] * valued])
        kept = [name for name in self.names if name in needed or name == goal.result]
        key, keep, every = self.slots(bound), self.slots(kept), tuple(range(len(bound)))

        def step(table: IdTable) -> Iterable[IdTable]:
            asked = distinct(table.project(key))
            found = self.source.gather(len(key) + valued, run(body, asked), bag=True)
            keys, cells = tables.groups(found, values, valued)
            full = beside(keys, values.ids([aggregate(function, each, order) for each in cells]))
            others = sift(asked, every, keys, wanted=False, gaps=True)
            empty = beside(others, [values.id(aggregate(function, ()))] * others.size)
            return join(table, key, concat(len(key) + 1, (full, empty)), keep, gaps=True)

        self.steps.append(step)
        names, tests = self.name([goal.result], kept)
        self.names = kept + names
        for test in tests:
            self.test(test)
