"""The proof of a fact that has the fewest facts.

Nothing is recorded while facts are derived. Afterwards, rules are run backwards from the fact, a level at a time, to
list each *use* of a rule that could be part of its proof. The facts and the uses form a hypergraph, in which Knuth's
generalisation of Dijkstra's algorithm (1977) finds the cheapest derivation.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

from rulewright.engine.chaining import rewrite
from rulewright.engine.chaining.fact_source import BASE, STORED
from rulewright.engine.chaining.join_order import SEEDS
from rulewright.engine.chaining.pipeline import Planner, Step, gather, run
from rulewright.engine.chaining.proof_text import Bindings, filled, leaf, one_line, written
from rulewright.engine.chaining.solver import Solver
from rulewright.engine.chaining.tables import UNIT, IdTable, Positions, concat, distinct
from rulewright.engine.chaining.totals import TOTAL, Stage, Total
from rulewright.engine.chaining.values import MISSING, Row
from rulewright.engine.chaining.versions import Facts
from rulewright.engine.proof_tree import Proof
from rulewright.errors import LimitError
from rulewright.grammar import model as m
from rulewright.grammar.datalog.goals import Derivation, Goal, Match, Present, gives, matches, spread
from rulewright.spelling import Setting

FACTS_PER_USE = 10  # A use takes the memory of so many derived facts, and the limit on those is shared out so.
SPARE_USES = 1000  # beyond that, so that a very low limit on facts still allows a proof


class _Fact(NamedTuple):
    relation: str  # empty for an answer to the question
    row: Row


@dataclass(frozen=True, eq=False)
class _FlatRule:
    """A rule with no `or` left among its relations, and a variable for every cell of each derived fact it reads."""

    rule: Derivation
    variables: list[str]
    derived: list[Match]  # its goals on derived relations
    cost: int  # the facts that a use of it adds to a proof, other than the derived ones that it reads


class _Use(NamedTuple):
    """A rule with a value for each variable."""

    head: _Fact
    flat: _FlatRule
    row: Row  # the ids of those values
    premises: list[_Fact]  # the derived facts that it reads
    members: tuple[_Use, ...] = ()  # of a sum or a count inside a recursion: a use for each of its matches

    @property
    def cost(self) -> int:
        return sum(member.cost for member in self.members) or self.flat.cost


class _FirstStage(NamedTuple):
    """Where a fact of a recursion through aggregates first appeared. Proving it from there is never circular."""

    history: int
    stage: int


class _Batch(NamedTuple):
    """What facts have in common if their uses can be found by one join."""

    relation: str
    known: Positions  # the cells that are not missing
    first_stage: _FirstStage | None


def shortest_proof(solver: Solver, question: Derivation, answer: Row) -> Proof:
    """The proof of an answer that a solver from `Solver.for_proof` has found."""
    search, goal = _Search(solver, question), _Fact("", answer)
    proofs: dict[_Fact, Proof] = {}
    with solver.limits.working_on(question):
        for use in search.shortest(goal):
            proofs[use.head] = search.proof(use, (proofs[fact] for fact in use.premises))
    return proofs[goal]


class _Search:
    def __init__(self, solver: Solver, question: Derivation) -> None:
        self.solver, self.question, self.values = solver, question, solver.values
        # What the question derived holds every fact of every proof, so nothing more need be derived.
        for name, parts in (solver.kept or {}).items():
            solver.whole[name] = Facts(distinct(concat(parts[0].width, parts)), is_set=True)
        self.first_stages = _first_stages(solver.histories)
        self.local: dict[str, Facts] = {}  # what the plans read for the batch at hand
        self.planner = Planner(solver, self.local)
        self.plans: dict[tuple[str, Positions], list[tuple[_FlatRule, list[Step]]]] = {}

    # Finding the uses

    def shortest(self, goal: _Fact) -> list[_Use]:
        """The uses in a smallest proof, each after those of its premises."""
        most_uses = self.solver.limits.limit // FACTS_PER_USE
        uses: list[_Use] = []
        frontier, seen, depth = [goal], {goal}, 0
        while True:
            depth += 1
            found = list(self._uses(frontier))
            frontier = list(dict.fromkeys(fact for use in found for fact in use.premises if fact not in seen))
            seen.update(frontier)
            uses += found
            if len(uses) > most_uses + SPARE_USES:
                raise LimitError(f"Over {most_uses:,} steps could be part of this proof. Raise {Setting('max_facts')}.")
            # The search can stop once the best proof needs no fact of the frontier, even at its lowest cost.
            # Finding that out is slow, so it is tried only each time that the depth doubles.
            is_power_of_two = depth.bit_count() == 1
            if not frontier or is_power_of_two:
                chosen = _cheapest(goal, uses, frontier)
                if chosen:
                    return chosen

    def _uses(self, facts: Iterable[_Fact]) -> Iterator[_Use]:
        """Every use of a rule that gives one of these facts."""
        batches: dict[_Batch, dict[Row, _Fact]] = {}
        for fact in facts:
            total = self._total(fact.relation)
            # The rules for a sum give its matches, and leave its own value missing.
            head = (*fact.row[:-1], MISSING) if total and not total.is_extreme else fact.row
            known = tuple(at for at, cell in enumerate(head) if cell != MISSING)
            batches.setdefault(_Batch(fact.relation, known, self.first_stages.get(fact)), {})[head] = fact
        for batch, by_head in batches.items():
            yield from self._uses_in(batch, by_head)

    def _uses_in(self, batch: _Batch, by_head: Mapping[Row, _Fact]) -> Iterator[_Use]:
        self.local.clear()
        if batch.first_stage:
            self.local |= self.solver.histories[batch.first_stage.history][batch.first_stage.stage]
        heads = list(by_head)
        self.local[SEEDS] = Facts(IdTable(len(heads[0]), heads).project(batch.known))
        members: dict[_Fact, list[_Use]] = {}
        for flat, steps in self._plans(batch.relation, batch.known):
            for row in gather(self.solver.limits, len(flat.variables), run(steps, UNIT)).rows:
                ids = dict(zip(flat.variables, row))
                head = self._fact(flat.rule.head, ids).row
                if head not in by_head:  # It has a value where the fact has none.
                    continue
                use = _Use(by_head[head], flat, row, [self._fact(goal, ids) for goal in flat.derived])
                if use.head.row == head:
                    yield use
                else:
                    members.setdefault(use.head, []).append(use)
        for matched in members.values():
            premises = [fact for use in matched for fact in use.premises]
            yield matched[0]._replace(premises=premises, members=tuple(matched))

    def _total(self, relation: str) -> Total | None:
        return self.solver.database.totals[relation].totals[relation] if relation.startswith(TOTAL) else None

    def _fact(self, goal: Match, ids: Mapping[str, int]) -> _Fact:
        cells = (ids[term] if isinstance(term, str) else self.values.id(term and term.value) for term in goal.terms)
        return _Fact(goal.relation, tuple(cells))

    def _plans(self, relation: str, known: Positions) -> list[tuple[_FlatRule, list[Step]]]:
        """Each rule for a relation, with the steps from the seeds to the values of all its variables."""
        if (relation, known) not in self.plans:
            rules = self.solver.database.rules(relation) if relation else [self.question]
            own = (rule for rule in rules if rule.head.relation == relation)
            flattened = [self._flat(each) for rule in own for each in spread(rule, _reads_relations)]
            self.plans[relation, known] = [
                (flat, self.planner.steps((), rewrite.seeded(flat.rule, known).body, flat.variables))
                for flat in flattened
            ]
        return self.plans[relation, known]

    def _flat(self, rule: Derivation) -> _FlatRule:
        fresh = (f"$any{number}" for number in count())
        body, derived = [], []
        for goal in rule.body:
            if isinstance(goal, Match) and self.solver.database.derives(goal.relation):
                goal = replace(goal, terms=tuple(term or next(fresh) for term in goal.terms))
                derived.append(goal)
            body.append(goal)
        stored_facts = sum(isinstance(goal, Match) for goal in body) - len(derived)
        cost = stored_facts if _only_passes_on(rule) else stored_facts + 1  # Its head is a fact too.
        return _FlatRule(replace(rule, body=tuple(body)), sorted(set().union(*map(gives, body))), derived, cost)

    # Showing them

    def proof(self, use: _Use, below: Iterator[Proof]) -> Proof:
        """The proof of a use's head, given those of its premises in order."""
        rule, bindings = use.flat.rule, self._bindings(use)
        note = "" if self._is_final(use.head) else "so far"
        if total := self._total(use.head.relation):
            result = self.values.listed[use.head.row[-1]]
            line = leaf(total.fold, {**bindings, total.fold.result: result}, holds=True)
            assert line is not None
            parts = tuple(part for member in use.members or [use] for part in self._parts(member, below))
            return replace(line, parts=parts, note=note)
        if _only_passes_on(rule):
            return next(below) if use.premises else Proof(self._claim(use.head), True, "stored")
        parts = self._parts(use, below)
        if use.head.relation:
            return Proof(self._claim(use.head), True, "derived", parts, one_line(rule.source), note, written(bindings))
        if len(parts) == 1:  # The question is one goal, which speaks for itself.
            return parts[0]
        return Proof(one_line(filled(rule.source.body, bindings)), True, "test", parts, values=written(bindings))

    def _parts(self, use: _Use, below: Iterator[Proof]) -> tuple[Proof, ...]:
        bindings = self._bindings(use)
        shown = (goal for goal in use.flat.rule.body if not isinstance(goal, Present))
        parts = (next(below) if goal in use.flat.derived else leaf(goal, bindings, holds=True) for goal in shown)
        return tuple(part for part in parts if part is not None)

    def _bindings(self, use: _Use) -> Bindings:
        return {name: self.values.listed[each] for name, each in zip(use.flat.variables, use.row)}

    def _claim(self, fact: _Fact) -> str:
        cells = {str(at): self.values.listed[each] for at, each in enumerate(fact.row)}
        return one_line(filled(m.Atom(fact.relation.removeprefix(BASE), tuple(map(m.Var, cells))), cells))

    def _is_final(self, fact: _Fact) -> bool:
        """Whether a fact lasts to the end of its recursion. An earlier value of a total does not."""
        if fact not in self.first_stages:
            return True
        last_stage = self.solver.histories[self.first_stages[fact].history][-1]
        return last_stage[fact.relation].having(IdTable(len(fact.row), [fact.row])).size > 0


def _first_stages(histories: Sequence[Sequence[Stage]]) -> dict[_Fact, _FirstStage]:
    found: dict[_Fact, _FirstStage] = {}
    for history, stages in enumerate(histories):
        for number, stage in enumerate(stages):
            for name, facts in stage.items():
                new = facts.since(stages[number - 1][name]).added if number else facts.table()
                # Totals are worked out from the stage before theirs.
                first = _FirstStage(history, number - 1 if name.startswith(TOTAL) else number)
                for row in new.rows:
                    found.setdefault(_Fact(name, row), first)
    return found


def _reads_relations(goal: Goal) -> bool:
    return bool(matches([goal]))


def _only_passes_on(rule: Derivation) -> bool:
    """Whether this is no rule of the user's, and only copies a relation's stored facts or its single steps."""
    first, relation = rule.body[0], rule.head.relation
    return isinstance(first, Match) and first.relation in (STORED + relation.removeprefix(BASE), BASE + relation)


def _cheapest(goal: _Fact, uses: Sequence[_Use], frontier: Iterable[_Fact]) -> list[_Use] | None:
    """The uses in a smallest proof, each after those it reads, or None if a fact of the frontier might give a smaller.

    As in Dijkstra's algorithm, facts are settled in order of cost. A use joins the queue once all its premises are.
    """
    unexplored = len(uses)  # stands for a use's number, for a fact of the frontier
    readers: dict[_Fact, list[int]] = {}
    for number, use in enumerate(uses):
        for fact in use.premises:
            readers.setdefault(fact, []).append(number)
    unsettled_premises = [len(use.premises) for use in uses]
    costs = [use.cost for use in uses]
    queue = [(use.cost, number, use.head) for number, use in enumerate(uses) if not use.premises]
    queue += [(1, unexplored, fact) for fact in frontier]  # No proof has fewer facts than one.
    heapq.heapify(queue)
    settled: dict[_Fact, int] = {}  # the number of each fact's best use
    while goal not in settled:
        cost, number, fact = heapq.heappop(queue)
        if fact in settled:
            continue
        settled[fact] = number
        for reader in readers.get(fact, ()):
            costs[reader] += cost
            unsettled_premises[reader] -= 1
            if not unsettled_premises[reader]:
                heapq.heappush(queue, (costs[reader], reader, uses[reader].head))
    needed, chosen = {goal}, []
    for fact, number in reversed(settled.items()):
        if fact in needed:
            if number == unexplored:
                return None
            chosen.append(uses[number])
            needed.update(uses[number].premises)
    return chosen[::-1]
