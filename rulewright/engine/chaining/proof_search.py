"""Why a fact holds, or why it does not.

Nothing is recorded while facts are derived. A proof is found afterwards, by running rules backwards from the fact,
and the one with the fewest facts is picked by Knuth's generalisation of Dijkstra's algorithm (1977).
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, NamedTuple, TypeAlias, TypeVar

from rulewright.engine.chaining import rewrite
from rulewright.engine.chaining.fact_source import BASE, STORED
from rulewright.engine.chaining.join_order import SEEDS
from rulewright.engine.chaining.pipeline import Planner, Step, gather, run
from rulewright.engine.chaining.solver import Solver
from rulewright.engine.chaining.tables import UNIT, IdTable, Rank, concat, distinct, ordered
from rulewright.engine.chaining.totals import TOTAL, Stage, Total
from rulewright.engine.chaining.values import MISSING, Row
from rulewright.engine.chaining.versions import Facts
from rulewright.engine.proof_tree import Proof
from rulewright.errors import LimitError
from rulewright.grammar import model as m
from rulewright.grammar import walk
from rulewright.grammar.datalog.goals import (
    Body,
    Derivation,
    Fold,
    Goal,
    Match,
    Present,
    Some,
    Test,
    gives,
    matches,
    ready,
    spread,
)
from rulewright.grammar.terms import CONVERSIONS
from rulewright.grammar.text.printer import show

T = TypeVar("T")
Fact: TypeAlias = tuple[str, Row]

NEAREST = 3  # rules shown for a fact that does not hold
DEEPEST = 3  # such facts within each other
WITNESSES = 1000  # ways in which a rule's first goals hold, that are tried on the next


def explain(solver: Solver, question: Derivation, order: Sequence[Rank] = ()) -> Proof:
    """A shortest proof of a question's first answer, or how near it comes to having one."""
    keeper = solver.for_proof()
    found = keeper.answers(question)
    if found.size:
        return _Search(keeper, question).prove(("", ordered(found, solver.values, order, limit=1).rows[0]))
    with solver.limits.working_on(question):
        parts = _Misses(solver, 0).attempt(question.body, [], UNIT)
    return parts[0] if len(question.body) == 1 else Proof(show(question.source.body), False, "test", parts)


class _Gap:
    def __str__(self) -> str:
        return "missing"


def _filled(node: Any, known: Mapping[str, Any]) -> Any:
    """A node with the values of its variables in their place."""
    values: dict[str, Any] = {name: _Gap() if value is None else value for name, value in known.items()}

    def filled(inner: m.Node) -> m.Node:
        match inner:
            case m.Var(name) if name in values:
                return m.Const(values[name])
            case m.Call(function, (arg,)) if function in CONVERSIONS:  # The user wrote none of these.
                converted = CONVERSIONS["iri_of" if function == "to_iri" else function]
                return m.Const(converted(arg.value) or arg.value) if isinstance(arg, m.Const) else arg
        return inner

    return walk.rewrite(node, filled)


def _line(node: m.Node) -> str:
    return " ".join(map(str.strip, show(replace(node, comments=None)).split("\n")))


def _named(known: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: known[name] for name in sorted(names) if name in known and name[0] not in "#$"}


def _leaf(goal: Goal, known: Mapping[str, Any], holds: bool) -> tuple[Proof, ...]:
    """A goal that needs no proof, or nothing where it only names a value."""
    assert goal.source
    read = {*gives(goal), *walk.variables(goal.source)} if isinstance(goal, Match) else gives(goal)
    known = {name: known[name] for name in read if name in known}
    node, values = _filled(goal.source, known), _named(known, known)
    if isinstance(goal, Fold):
        result = "is missing" if known[goal.result] is None else f"= {show(m.Const(known[goal.result]))}"
        return (Proof(f"{_line(node)} {result}", holds, "aggregate", values=values),)
    if isinstance(goal, Some) and isinstance(node, m.Aggregate) and not goal.least:
        return (Proof(f"{_line(node)} = 0", holds, "aggregate", values=values),)
    trivial = isinstance(node, m.Compare) and node.op == "=" and node.left == node.right
    if holds and (trivial or isinstance(node, m.Aggregate)):
        return ()
    if isinstance(goal, Match):
        return (Proof(_line(node), holds, "stored", note="" if holds else "no such fact", values=values),)
    note = _line(goal.source) if isinstance(goal, Test) and len(values) == len(known) > 0 else ""
    return (
        Proof(_line(node.where if isinstance(node, m.Aggregate) else node), holds, "test", note=note, values=values),
    )


@dataclass(frozen=True, eq=False)
class _Way:
    """A rule with no `or` left among its relations, and a variable for every cell of each derived fact it reads."""

    rule: Derivation
    names: list[str]
    derived: list[Match]
    cost: int  # the facts that a use of it adds to a proof, other than the derived ones that it reads


class _Use(NamedTuple):
    head: Fact
    way: _Way
    row: Row
    reads: list[Fact]
    members: tuple[_Use, ...] = ()  # of a sum or a count inside a recursion: a use for each of its matches

    @property
    def cost(self) -> int:
        return sum(member.cost for member in self.members) or self.way.cost


class _Origin(NamedTuple):
    """Where a fact of a recursion through aggregates first appeared. Proving it from there is never circular."""

    history: int
    stage: int


def _origins(histories: Sequence[Sequence[Stage]]) -> dict[Fact, _Origin]:
    found: dict[Fact, _Origin] = {}
    for history, stages in enumerate(histories):
        for number, stage in enumerate(stages):
            for name, facts in stage.items():
                new = facts.since(stages[number - 1][name]).added if number else facts.table()
                origin = _Origin(history, number - name.startswith(TOTAL))  # Totals come from the stage before theirs.
                for row in new.rows:
                    found.setdefault((name, row), origin)
    return found


class _Search:
    def __init__(self, solver: Solver, question: Derivation) -> None:
        self.solver, self.question, self.values = solver, question, solver.values
        # What the question derived holds every fact of every proof, so nothing more need be derived.
        for name, parts in (solver.kept or {}).items():
            solver.whole[name] = Facts(distinct(concat(parts[0].width, parts)), is_set=True)
        self.origins = _origins(solver.histories)
        self.local: dict[str, Facts] = {}
        self.planner = Planner(solver, self.local)
        self.plans: dict[tuple[str, tuple[int, ...]], list[tuple[_Way, list[Step]]]] = {}

    def prove(self, goal: Fact) -> Proof:
        proofs: dict[Fact, Proof] = {}
        with self.solver.limits.working_on(self.question):
            for use in self._shortest(goal):
                proofs[use.head] = self._proof(use, map(proofs.__getitem__, use.reads))
        return proofs[goal]

    def _shortest(self, goal: Fact) -> list[_Use]:
        uses: list[_Use] = []
        frontier, seen, level = [goal], {goal}, 0
        while True:
            level += 1
            found = list(self._uses(frontier))
            frontier = list(dict.fromkeys(fact for use in found for fact in use.reads if fact not in seen))
            seen.update(frontier)
            uses += found
            if len(uses) > self.solver.limits.limit // 10 + 1000:
                raise LimitError(
                    f"Over {self.solver.limits.limit // 10:,} steps could be part of this proof. Raise max_facts."
                )
            # The search can stop once the best proof needs none of the open facts, even at their lowest price.
            # Finding that out is slow, so it is tried only each time that the depth doubles.
            if (not frontier or level.bit_count() == 1) and (chosen := _cheapest(goal, uses, frontier)):
                return chosen

    def _uses(self, facts: Iterable[Fact]) -> Iterator[_Use]:
        """Every use of a rule that gives one of these facts."""
        asked: dict[tuple[str, tuple[int, ...], _Origin | None], dict[Row, Row]] = {}
        for relation, row in facts:
            total = self._total(relation)
            # The rules for a sum give its matches, and leave its own value missing.
            head = (*row[:-1], MISSING) if total and not total.is_extreme else row
            positions = tuple(at for at, each in enumerate(head) if each != MISSING)
            asked.setdefault((relation, positions, self.origins.get((relation, row))), {})[head] = row
        for (relation, positions, origin), rows in asked.items():
            self.local.clear()
            self.local |= self.solver.histories[origin.history][origin.stage] if origin else {}
            self.local[SEEDS] = Facts(IdTable(len(next(iter(rows))), list(rows)).project(positions))
            members: dict[Fact, list[_Use]] = {}
            for way, steps in self._plans(relation, positions):
                for row in gather(self.solver.limits, len(way.names), run(steps, UNIT)).rows:
                    known = dict(zip(way.names, row))
                    if (head := self._fact(way.rule.head, known)[1]) in rows:
                        use = _Use((relation, rows[head]), way, row, [self._fact(goal, known) for goal in way.derived])
                        if rows[head] == head:
                            yield use
                        else:
                            members.setdefault(use.head, []).append(use)
            for each in members.values():
                yield each[0]._replace(reads=[fact for use in each for fact in use.reads], members=tuple(each))

    def _total(self, relation: str) -> Total | None:
        return self.solver.database.totals[relation].totals[relation] if relation.startswith(TOTAL) else None

    def _fact(self, goal: Match, known: Mapping[str, int]) -> Fact:
        cells = (known[t] if isinstance(t, str) else self.values.id(t and t.value) for t in goal.terms)
        return goal.relation, tuple(cells)

    def _plans(self, relation: str, positions: tuple[int, ...]) -> list[tuple[_Way, list[Step]]]:
        if (relation, positions) not in self.plans:
            rules = self.solver.database.rules(relation) if relation else [self.question]
            own = (rule for rule in rules if rule.head.relation == relation)
            ways = [self._way(each) for rule in own for each in spread(rule, lambda some: bool(matches([some])))]
            self.plans[relation, positions] = [
                (way, self.planner.steps((), rewrite.seeded(way.rule, positions).body, way.names)) for way in ways
            ]
        return self.plans[relation, positions]

    def _way(self, rule: Derivation) -> _Way:
        body, derived, fresh = list(rule.body), [], (f"$any{number}" for number in count())
        for at, goal in enumerate(body):
            if isinstance(goal, Match) and self.solver.database.derives(goal.relation):
                body[at] = whole = replace(goal, terms=tuple(term or next(fresh) for term in goal.terms))
                derived.append(whole)
        stored = sum(isinstance(goal, Match) for goal in body) - len(derived)
        names = sorted(set().union(*map(gives, body)))
        return _Way(replace(rule, body=tuple(body)), names, derived, stored + (not _alias(rule)))

    def _known(self, use: _Use) -> dict[str, Any]:
        return {name: self.values.listed[each] for name, each in zip(use.way.names, use.row)}

    def _parts(self, use: _Use, below: Iterator[Proof]) -> tuple[Proof, ...]:
        known, parts = self._known(use), list[Proof]()
        for goal in use.way.rule.body:
            if goal in use.way.derived:
                parts.append(next(below))
            elif not isinstance(goal, Present):
                parts += _leaf(goal, known, True)
        return tuple(parts)

    def _proof(self, use: _Use, below: Iterator[Proof]) -> Proof:
        rule, (relation, row), known = use.way.rule, use.head, self._known(use)
        origin = self.origins.get(use.head)
        final = self.solver.histories[origin.history][-1][relation] if origin else None
        note = "so far" if final and not final.having(IdTable(len(row), [row])).size else ""
        if total := self._total(relation):
            (leaf,) = _leaf(total.fold, known | {total.fold.result: self.values.listed[row[-1]]}, True)
            parts = tuple(part for member in use.members or [use] for part in self._parts(member, below))
            return replace(leaf, parts=parts, note=note)
        cells = {str(at): self.values.listed[each] for at, each in enumerate(row)}
        atom = m.Atom(relation.removeprefix(BASE), tuple(map(m.Var, cells)))
        claim = _line(_filled(atom, cells)) if relation else ""
        if _alias(rule):
            return next(below) if use.way.derived else Proof(claim, True, "stored")
        parts = self._parts(use, below)
        if relation:
            return Proof(claim, True, "derived", parts, _line(rule.source), note, _named(known, known))
        if len(parts) == 1:
            return parts[0]
        return Proof(_line(_filled(rule.source.body, known)), True, "test", parts, values=_named(known, known))


def _alias(rule: Derivation) -> bool:
    """Whether this is no rule of the user's, and only passes on stored facts or single steps."""
    only = rule.body[0]
    return isinstance(only, Match) and only.relation in (
        STORED + rule.head.relation.removeprefix(BASE),
        BASE + rule.head.relation,
    )


def _cheapest(goal: Fact, uses: Sequence[_Use], unexplored: Iterable[Fact]) -> list[_Use] | None:
    """The uses in a smallest proof, each after those it reads, or None if an unexplored fact might give a smaller."""
    readers: dict[Fact, list[int]] = {}
    for number, use in enumerate(uses):
        for fact in use.reads:
            readers.setdefault(fact, []).append(number)
    waiting, costs = [len(use.reads) for use in uses], [use.cost for use in uses]
    heap = [(use.cost, number, use.head) for number, use in enumerate(uses) if not use.reads]
    heap += [(1, len(uses), fact) for fact in unexplored]
    heapq.heapify(heap)
    best: dict[Fact, int] = {}
    while goal not in best:
        cost, number, fact = heapq.heappop(heap)
        if best.setdefault(fact, number) == number:
            for reader in readers.pop(fact, ()):
                costs[reader] += cost
                waiting[reader] -= 1
                if not waiting[reader]:
                    heapq.heappush(heap, (costs[reader], reader, uses[reader].head))
    needed, chosen = {goal}, []
    for fact, number in reversed(best.items()):
        if fact in needed:
            if number == len(uses):
                return None
            chosen.append(uses[number])
            needed.update(uses[number].reads)
    return chosen[::-1]


@dataclass(frozen=True)
class _Misses:
    """Tries a body's goals one at a time, and goes on past those that fail."""

    solver: Solver
    depth: int

    def attempt(self, body: Body, names: list[str], table: IdTable) -> tuple[Proof, ...]:
        """How each goal fares, for one choice of values that meets as many as it can."""
        planner, held, lost = Planner(self.solver), {}, set[str]()
        for goal in planner.order(body, set(names)):
            if goal.shared & lost or not ready(goal, set(names)):
                lost |= gives(goal).difference(names)
                continue
            more = [*names, *sorted(gives(goal).difference(names))]
            found = next(run(planner.steps(names, (goal,), more), table), None)
            held[goal] = found is not None
            if found:
                names, table = more, IdTable(found.width, found.rows[:WITNESSES])
            else:
                lost.update(more[len(names) :])
        row = dict(zip(names, ordered(table, self.solver.values).rows[0]))
        return tuple(part for goal in body if goal in held for part in self._goal(goal, row, held[goal]))

    def _goal(self, goal: Goal, row: Mapping[str, int], holds: bool) -> tuple[Proof, ...]:
        known = {name: self.solver.values.listed[each] for name, each in row.items()}
        leaf = _leaf(goal, known, holds)
        if isinstance(goal, Match) and self.solver.database.derives(goal.relation):
            parts = () if holds else self._rules(goal, known)
            return (replace(leaf[0], kind="derived", parts=parts, note="" if holds or parts else "not derived"),)
        if holds or not isinstance(goal, Some):
            return leaf
        names = sorted(goal.shared.intersection(row))
        if goal.least:
            table = IdTable(len(names), [tuple(row[name] for name in names)])
            tried = [self.attempt(branch, names, table) for branch in goal.branches]
            return (replace(leaf[0], parts=sum(tried, ())),)
        if not matches([goal]):
            return leaf
        given = (Test(m.Compare(m.Var(name), "=", m.Const(known[name]))) for name in names if row[name])
        if all(row[name] for name in names) and isinstance(goal.source, m.Not):
            question = Derivation(Match("", ()), (*given, *goal.branches[0]), m.Query(goal.source.part))
            return (replace(leaf[0], parts=(explain(self.solver, question),)),)
        return leaf

    def _rules(self, goal: Match, known: Mapping[str, Any]) -> tuple[Proof, ...]:
        """The rules that come nearest to giving a fact."""
        terms = (m.Const(known[t]) if isinstance(t, str) and t in known else t for t in goal.terms)
        fixed = {at: self.solver.values.id(term.value) for at, term in enumerate(terms) if isinstance(term, m.Const)}
        if self.depth >= DEEPEST or MISSING in fixed.values():
            return ()
        tried = []
        for rule in self.solver.database.logic.rules[goal.relation]:
            given = [rule.head.terms[at] for at in fixed]
            names = sorted({term for term in given if isinstance(term, str)})
            start = next(
                run(Planner(self.solver).steps(given, (), names), IdTable(len(given), [(*fixed.values(),)])), None
            )
            if start and None not in given:
                parts = replace(self, depth=self.depth + 1).attempt(rule.body, names, start)
                if not all(parts):  # It can hold and yet miss, where the goal repeats a variable that has no value.
                    tried.append(Proof(_line(rule.source), False, "rule", parts))
        return tuple(nearest(tried, lambda rule: [part.holds for part in rule.parts]))


def nearest(rules: Iterable[T], truths: Callable[[T], list[bool]]) -> list[T]:
    """The few rules with the fewest failed tests, and among equals the most passed."""
    scored = [(rule, truths(rule)) for rule in rules]
    return [rule for rule, _ in sorted(scored, key=lambda each: (len(each[1]) - sum(each[1]), -sum(each[1])))[:NEAREST]]
