"""Semi-naive evaluation (Bancilhon and Ramakrishnan, 1986): each round joins only the facts that the last one found."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Protocol, TypeAlias

from rulewright.engine.chaining import rewrite
from rulewright.engine.chaining.growing import Growing, Meter
from rulewright.engine.chaining.pipeline import Planner, Step, constants, gather, run
from rulewright.engine.chaining.rewrite import Rules
from rulewright.engine.chaining.tables import UNIT, Fixed, IdTable, concat, distinct, select
from rulewright.grammar import model as m
from rulewright.grammar.datalog.goals import Derivation, Match, Test, every_goal, matches
from rulewright.grammar.walk import walk as every_node

Job: TypeAlias = tuple[Derivation, Iterable[IdTable]]  # a rule, and heads that it gives

REPEATS = 20  # Finding a fact again is cheaper than keeping one, but a runaway may do little else.
SEARCH_SPEED = 4  # Graph search finds so many facts in the time that a join takes for one row.


def derive(rules: Rules, planner: Planner) -> dict[str, IdTable]:
    """All the facts that these rules give."""
    names = rewrite.heads(rules)
    if not rewrite.is_recursive(rules):
        return {name: _union([rule for rule in rules if rule.head.relation == name], planner) for name in names}
    meter = Meter()
    facts = {rule.head.relation: Growing(len(rule.head.terms), planner.source.values, meter) for rule in rules}
    fixpoint = Fixpoint(rules, replace(planner, local={**planner.local, **facts}), facts, meter)
    outer = replace(planner, demand=True) if not planner.local else planner
    exits = {rule: _union([rule], outer) for rule in rules if not rewrite.split(rule, names)[0]}
    jobs: list[Job] = [(rule, (table,)) for rule, table in exits.items() if table.size]
    # A walk along a graph is quicker as a compiled search, but only once the work repays loading numba.
    walk = rewrite.as_walk(rules)
    finished = fixpoint.run(jobs, give_up=(lambda: meter.heavy) if walk else None)
    if walk and not finished:
        return {rules[0].head.relation: _search(walk, list(exits.values()), outer)}
    return {name: each.whole() for name, each in facts.items()}


def _union(rules: Rules, planner: Planner) -> IdTable:
    limits, width, parts = planner.source.limits, len(rules[0].head.terms), []
    for rule in rules:
        with limits.working_on(rule):
            parts.append(gather(limits, width, run(planner.steps((), rule.body, rule.head.terms), UNIT)))
    with limits.working_on(rules[-1]):
        return gather(limits, width, parts)


def _search(walk: rewrite.Walk, starts: list[IdTable], planner: Planner) -> IdTable:
    """The facts of a recursion that only moves one column along the edges of a graph."""
    from rulewright.engine.chaining.fact_sets import search

    limits, (moving, edges) = planner.source.limits, walk
    order = [*(at for at in range(starts[0].width) if at != moving), moving]
    seeds, graph = concat(len(order), starts).project(order), _union(edges, planner)
    most = int(min(limits.limit, SEARCH_SPEED * (limits.work_left + 1)))
    found = search(seeds, graph, most) if graph.size else distinct(seeds)
    with limits.working_on(edges[0]):
        limits.check(found.size, found.width)
    limits.spend(found.size // SEARCH_SPEED)
    return found.project([order.index(at) for at in range(len(order))])


class Sink(Protocol):
    def add(self, table: IdTable) -> IdTable:
        """Take the rows, and return those that the next round must join."""


@dataclass
class _Reader:
    """A goal that new facts are put to."""

    rule: Derivation
    goal: Match
    fixed: Fixed
    growing: list[Match]  # the rule's other goals on relations that are being derived
    steps: list[Step] | None = None
    planned_for: tuple[int, ...] = ()  # the orders of magnitude of those goals' facts


class Fixpoint:
    """Puts new facts to the rules that read them, until there are no more."""

    def __init__(self, rules: Rules, planner: Planner, sinks: Mapping[str, Sink], meter: Meter) -> None:
        self.rules, self.planner, self.sinks, self.meter = rules, planner, sinks, meter
        self.limits, self.values = planner.source.limits, planner.source.values
        self.size = self.rounds = 0
        self.on_runaway: Callable[[int], None] = self._check_arithmetic
        self._first_computed = self.limits.computed
        self._readers: dict[str, list[_Reader]] = {name: [] for name in sinks}
        self._computes = False
        self._facts_read: int | None = None
        for rule in rules:
            own = rewrite.split(rule, sinks)[0]
            self._computes |= bool(own) and _computes(rule)
            for goal in own:
                others = [each for each in own if each is not goal]
                self._readers[goal.relation].append(_Reader(rule, goal, constants(goal, self.values), others))

    def run(self, jobs: list[Job], give_up: Callable[[], bool] | None = None) -> bool:
        """Do these jobs and all that they lead to. Returns whether it got to the end."""
        limits = self.limits
        with limits.working_on(self.rules[0]):
            while jobs:
                new: dict[str, list[IdTable]] = {}
                for rule, pieces in jobs:
                    limits.working[-1] = rule
                    for piece in pieces:
                        self.meter.add(piece.size)
                        if give_up and give_up():
                            return False
                        if (piece := self.sinks[rule.head.relation].add(piece)).size:
                            new.setdefault(rule.head.relation, []).append(piece)
                            self.count(piece)
                self.rounds += 1
                jobs = [job for name, parts in new.items() for job in self.jobs(name, concat(parts[0].width, parts))]
        return True

    def count(self, new: IdTable) -> None:
        self.size += new.size
        self.limits.check(self.size, new.width)
        spent = max(self.size, self.meter.work // REPEATS)
        if self._computes and self.limits.may_run_away(self.rounds, spent):
            self.on_runaway(spent)

    def jobs(self, relation: str, new: IdTable) -> list[Job]:
        """What there is to do about a relation's new facts."""
        selected = ((reader, select(new, reader.fixed)) for reader in self._readers[relation])
        return [(reader.rule, self._heads(reader, rows)) for reader, rows in selected if rows.size]

    def _heads(self, reader: _Reader, rows: IdTable) -> Iterator[IdTable]:
        magnitudes = tuple(self._size(goal).bit_length() // 2 for goal in reader.growing)
        if not all(map(self._size, reader.growing)):
            return
        # With one other goal there is no order to choose. With more, it is chosen again as their facts grow.
        if reader.steps is None or (magnitudes != reader.planned_for and len(reader.rule.body) > 2):
            given = [term if isinstance(term, str) else None for term in reader.goal.terms]
            rest = tuple(each for each in reader.rule.body if each is not reader.goal)
            reader.steps, reader.planned_for = self.planner.steps(given, rest, reader.rule.head.terms), magnitudes
        yield from run(reader.steps, rows)

    def _size(self, goal: Match) -> int:
        known = self.planner.at_hand(goal)
        return sum(piece.size for piece in known.pieces) if known else 0

    def facts_read(self) -> int:
        """How many facts of other relations the rules read."""
        if self._facts_read is None:
            goals = {goal.relation: goal for rule in self.rules for goal in matches(rule.body)}
            self._facts_read = sum(self._size(goal) for name, goal in goals.items() if name not in self.sinks)
        return self._facts_read

    def _check_arithmetic(self, spent: int) -> None:
        numbers = self.limits.computed - self._first_computed
        self.limits.check_arithmetic(self.rounds, spent, numbers, self.facts_read())


def _computes(rule: Derivation) -> bool:
    """Whether a rule's head can hold a number that arithmetic made."""
    listed = set().union(*(goal.shared for goal in rule.body if isinstance(goal, Match)))
    tests = (goal.source for goal in every_goal(rule.body) if isinstance(goal, Test))
    return not rule.head.shared <= listed and any(isinstance(node, m.Arith | m.Call) for node in every_node(*tests))
