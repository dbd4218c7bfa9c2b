"""A body of goals as a pipeline: each step takes a table of variables' values to tables with more of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from itertools import count, product, takewhile
from typing import Any, NamedTuple, Protocol, TypeAlias

from rulewright.engine.chaining import tables
from rulewright.engine.chaining.expressions import aggregate, as_decimal, expression, predicate
from rulewright.engine.chaining.growing import has_kernels
from rulewright.engine.chaining.join_order import Estimates, Known, best_order, counted_apart
from rulewright.engine.chaining.limits import JOIN_COST, WIDE, Limits
from rulewright.engine.chaining.tables import IdTable, Positions, arrays, beside, concat, distinct, join, sift, small
from rulewright.engine.chaining.values import MISSING, Values
from rulewright.engine.chaining.versions import Lookup, Readable
from rulewright.grammar import model as m
from rulewright.grammar.datalog.goals import Body, Fold, Goal, Match, Some, Term, Test, assignment, gives, present
from rulewright.grammar.walk import variables

Step: TypeAlias = Callable[[IdTable], Iterable[IdTable]]
Local: TypeAlias = Mapping[str, Readable]

BATCH_CELLS = 16_000_000  # that are gathered before repeats are dropped
# The pairs that a cyclic join must spare to repay calling its kernel, and to repay loading numba as well.
PAIRS_TO_CALL, PAIRS_TO_LOAD = 10_000, 5_000_000


class Source(Protocol):
    """Where a pipeline finds its facts."""

    values: Values
    limits: Limits
    orders: Mapping[Goal, tuple[m.Value, ...]]

    def at_hand(self, goal: Match) -> Known | None:
        """A goal's facts, unless they would have to be derived."""

    def read(self, goal: Match, lookup: Lookup, bound: IdTable, bag: bool, demand: bool) -> list[IdTable]:
        """At least the facts that start with a row of `bound`."""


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


def gather(limits: Limits, width: int, pieces: Iterable[IdTable], bag: bool = False) -> IdTable:
    """The pieces as one table, which, unless it is a `bag`, has each row once."""
    batch = BATCH_CELLS // max(width, WIDE)
    parts, size, mark = [], 0, batch
    for piece in pieces:
        parts.append(piece)
        size += piece.size
        if size > mark:
            if not bag:
                parts = [distinct(concat(width, parts))]
                size = parts[0].size
                mark = size + max(batch, min(size, limits.most(width) - size))  # doubling, but not far past the limit
            limits.check(size, width)
    if bag:
        return concat(width, parts)
    table = distinct(concat(width, parts))
    limits.check(table.size, width)
    return table


def constants(goal: Match, values: Values) -> tables.Fixed:
    return tuple((at, values.id(term.value)) for at, term in enumerate(goal.terms) if isinstance(term, m.Const))


class Pruning(NamedTuple):
    """Where a rule computes an offer to a `min` or a `max`: a way to drop those that cannot improve their group."""

    group: str  # the variable
    may_improve: Callable[[Any, Any], Any]  # from arrays of groups' ids and of amounts, to a mask


@dataclass(frozen=True)
class Planner:
    """Makes pipelines. In a `bag`, equal stored rows stay apart. Without `demand`, only constants are pushed down."""

    source: Source
    local: Local = field(default_factory=dict)  # relations that are not the source's: seeds, and those still growing
    bag: bool = False
    demand: bool = True
    prunings: Mapping[Goal, Pruning] = field(default_factory=dict)  # by the goal that computes the offer

    def steps(self, given: Sequence[Term], body: Body, wanted: Sequence[Term]) -> list[Step]:
        """From a table with a column for each of the `given` terms to tables with one for each of those `wanted`."""
        line = _Pipeline(self)
        line.names, tests = line.name(given)
        goals = [*tests, *self.order(body, {term for term in given if isinstance(term, str)})]
        joins = sum(isinstance(goal, Match) for goal in goals)
        while goals:
            goal = goals.pop(0)
            partner = line.partner(goal, goals)
            if partner:
                goals.remove(partner)
            needed = {term for term in wanted if isinstance(term, str)}.union(*map(gives, goals))
            dropped = not needed >= gives(goal).union(line.names)
            if partner and isinstance(goal, Match):
                line.intersect(goal, partner, needed)
            elif isinstance(goal, Test) and not goals:  # An earlier goal's best offer might yet fail a later goal.
                line.test(goal, pruning=self.prunings.get(goal))
            else:
                line.goal(goal, needed)
            joins -= isinstance(goal, Match) + bool(partner)
            # Equal rows would multiply in each later join. But where new facts are given, as in a recursion, to sort
            # them out before the very last join costs more than it saves.
            joins_to_repay = 2 if given else 1
            if dropped and not self.bag and joins >= joins_to_repay:
                line.keep(needed)
                line.steps.append(lambda table: (distinct(table),))
        line.project([term if isinstance(term, str) else line.constant(term) for term in wanted])
        return line.steps

    def order(self, body: Body, bound: Set[str]) -> Body:
        return best_order(body, bound, Estimates(self.at_hand))

    def at_hand(self, goal: Match) -> Known | None:
        if local := self.local.get(goal.relation):
            return Known(local.pieces(constants(goal, self.source.values)), tuple(range(len(goal.terms))))
        return self.source.at_hand(goal)


class _Reading(NamedTuple):
    """How a step reads a goal's relation."""

    key: Positions  # the columns of the step's own table that the facts must start with
    rest: list[str]  # the variables in their other columns
    read: Callable[[IdTable], list[IdTable]]  # the facts for a table


class _Pipeline:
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

    def reading(self, goal: Match, needed: Set[str]) -> _Reading:
        terms, planner = goal.terms, self.planner
        bound = [at for at, term in enumerate(terms) if isinstance(term, str) and term in self.names]
        free = [at for at, term in enumerate(terms) if isinstance(term, str) and at not in bound]
        free = [at for at in free if terms[at] in needed or terms.count(terms[at]) > 1]
        key, fixed = self.slots(str(terms[at]) for at in bound), constants(goal, self.values)
        drops_columns = len(bound) + len(free) + len(fixed) < len(terms)
        lookup = Lookup((*bound, *free), fixed, drops_columns and not planner.bag)

        def read(table: IdTable) -> list[IdTable]:
            if local := planner.local.get(goal.relation):
                return local.read(lookup, table.project(key))
            return self.source.read(goal, lookup, table.project(key), planner.bag, planner.demand)

        return _Reading(key, [str(terms[at]) for at in free], read)

    def match(self, goal: Match, needed: Set[str], wanted: bool) -> None:
        key, rest, read = self.reading(goal, needed)
        kept = [name for name in self.names if name in needed]
        keep, spend = self.slots(kept), self.source.limits.spend

        def matching(table: IdTable) -> Iterator[IdTable]:
            spend(JOIN_COST + table.size // 4)
            for piece in read(table):
                for found in join(table, key, piece, keep, gaps=False):
                    spend(found.size)
                    yield found

        def absent(table: IdTable) -> Iterator[IdTable]:
            for piece in read(table):
                table = sift(table, key, piece, wanted=False, gaps=False)
            yield table

        self.steps.append(matching if wanted else absent)
        if wanted:
            names, tests = self.name(rest)
            self.names = kept + names
            for test in tests:
                self.test(test)

    def partner(self, goal: Goal, later: Sequence[Goal]) -> Match | None:
        """A goal that would only test the one variable that this goal gives, so closing a cycle of joins."""
        new = goal.shared.difference(self.names)
        if len(new) != 1:
            return None

        def lists_values(each: Goal) -> bool:
            once = isinstance(each, Match) and sum(term in new for term in each.terms) == 1
            return isinstance(each, Match) and once and each.shared > new and bool(self.planner.at_hand(each))

        known = new.union(self.names)
        tests = takewhile(lambda each: gives(each) <= known, later)
        found = next((each for each in tests if isinstance(each, Match) and lists_values(each)), None)
        return found if found and lists_values(goal) else None

    def intersect(self, goal: Match, partner: Match, needed: Set[str]) -> None:
        """Meet both goals at once, with no table of the first one's matches."""
        (new,) = goal.shared.difference(self.names)
        sides = [self.reading(each, {new}) for each in (goal, partner)]
        keep = self.slots(name for name in self.names if name in needed)
        first, spend = len(self.steps), self.source.limits.spend
        self.match(goal, needed | partner.shared, True)
        self.match(partner, needed, True)
        in_turn, columns = self.steps[first:], range(len(self.names))

        def step(table: IdTable) -> Iterator[IdTable]:
            pieces = [piece for piece in sides[0].read(table) if piece.size]
            most = table.size * sum(piece.size for piece in pieces)
            least = PAIRS_TO_CALL if has_kernels() else PAIRS_TO_LOAD
            if most < least or tables.tally(tables.UNIT, [(table, [(sides[0].key, pieces)])])[0] < least:
                yield from run(in_turn, table)
                return
            from rulewright.engine.chaining.fact_sets import intersect

            for one, other in product(pieces, [piece for piece in sides[1].read(table) if piece.size]):
                for found in intersect(table, [(sides[0].key, one), (sides[1].key, other)], keep):
                    spend(JOIN_COST + found.size)
                    yield found.project(columns)

        self.steps[first:] = [step]

    def test(self, goal: Test, wanted: bool = True, pruning: Pruning | None = None) -> None:
        values, order = self.values, self.source.orders.get(goal, ())
        if given := assignment(goal, set(self.names)):
            self.assign(*given, pruning)
            return
        read = variables(goal.source)
        slots = dict(zip(read, self.slots(read)))
        # The same test of a whole row, and of a row of just the variables that it reads.
        whole = predicate(goal.source, slots, values, order)
        narrow = predicate(goal.source, dict(zip(read, count())), values, order)

        def step(table: IdTable) -> tuple[IdTable]:
            if table.width and not small(table.size):
                passed = arrays("expressions").passes(table, goal.source, slots, values, narrow, bool(order))
                return (arrays().where(table, passed == wanted),)
            return (IdTable(table.width, [row for row in table.rows if whole(row) == wanted], unique=table.unique),)

        self.steps.append(step)

    def assign(self, name: str, expr: m.Expr | m.In, pruning: Pruning | None) -> None:
        values, every = self.values, tuple(range(len(self.names)))
        read = [each for each in variables(expr) if each != name]
        slots, self.names = dict(zip(read, self.slots(read))), [*self.names, name]
        if isinstance(expr, m.In):
            listed = distinct(tables.from_cells(values, [expr.values]))
            self.steps.append(lambda table: join(table, (), listed, every, gaps=False))
            return
        expr, group = as_decimal(expr), self.names.index(pruning.group) if pruning else 0
        whole, narrow = expression(expr, slots, values), expression(expr, dict(zip(read, count())), values)

        def is_wanted(table: IdTable, amounts: Any) -> Any:
            assert pruning
            return pruning.may_improve(table.columns[group], amounts)

        def step(table: IdTable) -> tuple[IdTable]:
            known = len(values.listed)
            if small(table.size):
                rows = [(*row, new) for row in table.rows if (new := values.computed_id(whole(row)))]
                found = IdTable(table.width + 1, rows)
            else:
                found = arrays("expressions").assign(table, expr, slots, values, narrow, pruning and is_wanted)
            self.source.limits.count_values(values.listed[known:])
            return (found,)

        self.steps.append(step)

    def some(self, goal: Some, needed: Set[str]) -> None:
        bound, free = sorted(goal.shared.intersection(self.names)), sorted(goal.shared.difference(self.names))
        inner, width = replace(self.planner, bag=False), len(goal.shared)
        branches = [inner.steps(bound, branch, bound + free) for branch in goal.branches]
        kept = [name for name in self.names if name in needed]
        key, keep = self.slots(bound), self.slots(kept)

        def step(table: IdTable) -> Iterable[IdTable]:
            asked = distinct(table.project(key))
            found = concat(width, (gather(self.source.limits, width, run(branch, asked)) for branch in branches))
            if not goal.least:
                return (sift(table, key, found, wanted=False, gaps=True).project(keep),)
            if goal.least > 1:
                found, votes = tables.groups(found, self.values, last=False)
                found = IdTable(width, [row for row, each in zip(found.rows, votes) if len(each) >= goal.least])
            return join(table, key, distinct(found), keep, gaps=True)

        self.steps.append(step)
        self.names = kept + free

    def fold(self, goal: Fold, needed: Set[str]) -> None:
        bound = sorted(goal.shared)
        totals = self.counts(goal, bound) if goal.source.function == "count" else self.totals(goal, bound)
        kept = [name for name in self.names if name in needed or name == goal.result]
        key, keep = self.slots(bound), self.slots(kept)
        self.steps.append(lambda table: join(table, key, totals(distinct(table.project(key))), keep, gaps=True))
        names, tests = self.name([goal.result], kept)
        self.names = kept + names
        for test in tests:
            self.test(test)

    def totals(self, goal: Fold, bound: list[str]) -> Callable[[IdTable], IdTable]:
        """What puts an aggregate's value beside each group."""
        values, order, function = self.values, self.source.orders.get(goal, ()), goal.source.function
        bag = function not in ("min", "max")
        body = replace(self.planner, bag=bag).steps(bound, goal.body, [*bound, goal.value])

        def totals(asked: IdTable) -> IdTable:
            found = gather(self.source.limits, len(bound) + 1, run(body, asked), bag=bag)
            keys, cells = tables.groups(found, values, last=True)
            full = beside(keys, values.ids([aggregate(function, each, order) for each in cells]))
            others = tables.without(asked, keys)
            return concat(len(bound) + 1, (full, beside(others, [values.id(aggregate(function, ()))] * others.size)))

        return totals

    def counts(self, goal: Fold, bound: list[str]) -> Callable[[IdTable], IdTable]:
        """What puts its count beside each group. The matches pass by in pieces, and the last joins are not made."""
        core, leaves = counted_apart((*goal.body, present(goal.value)) if goal.value else goal.body, set(bound))
        line = _Pipeline(replace(self.planner, bag=True))
        linked = set().union(*(leaf.shared for leaf in leaves)) & set().union(*map(gives, core))
        line.names = [*bound, *sorted(linked.difference(bound))]
        body = line.planner.steps(bound, core, line.names)
        factors = [line.reading(leaf, set()) for leaf in leaves]

        def counts(asked: IdTable) -> IdTable:
            pieces = ((piece, [(each.key, each.read(piece)) for each in factors]) for piece in run(body, asked))
            return beside(asked, self.values.ids(tables.tally(asked, pieces)))

        return counts
