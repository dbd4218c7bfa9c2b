"""One goal, made ready once for any number of records.

There are four searches, each exact. `by_points`, `by_leaves` and `by_trying` are quick, and give up on what does not
suit them. `by_z3` takes the rest.
Whichever finds a plan, the engine has decided the changed record.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from fractions import Fraction
from functools import cached_property, lru_cache, partial
from heapq import heappop, heappush
from itertools import islice
from time import monotonic
from typing import TYPE_CHECKING, Any, NamedTuple

from rulewright.engine.changes.costs import tidy_cost
from rulewright.engine.changes.reachable import Reachable
from rulewright.engine.deciding.record.compile import decider, holds
from rulewright.engine.deciding.record.decided import Decided
from rulewright.engine.lowering.lower import reading
from rulewright.engine.lowering.plan import nodes_of
from rulewright.engine.recommending.blockers import blockers
from rulewright.engine.recommending.by_points import Scorecard
from rulewright.engine.recommending.by_trying import by_trying
from rulewright.engine.recommending.by_z3 import by_z3
from rulewright.engine.recommending.mentions import Mentions
from rulewright.engine.recommending.plans import Plan, Plans
from rulewright.engine.recommending.question import Question, margin
from rulewright.engine.recommending.score_goal import ScoreGoal
from rulewright.engine.snapshot import Layout, Snapshot
from rulewright.engine.solver.confirming import compile_goal
from rulewright.engine.solver.encode import Job
from rulewright.engine.solver.witness import Record, shorten
from rulewright.grammar import model as m
from rulewright.grammar.build import implication
from rulewright.grammar.text.printer import identifier, show
from rulewright.grammar.training_bounds import within_training
from rulewright.grammar.walk import names, outcomes, walk

if TYPE_CHECKING:
    from rulewright.engine.recommending.by_leaves import Ensemble

REMEMBERED = 8192  # old values whose reach is kept


class Request(NamedTuple):
    """How many plans are wanted, of how many changes, in how many seconds, or else how many blockers."""

    plans: int
    max_changes: int | None
    time_limit: float
    blockers: int


class _Candidate(NamedTuple):
    """The cheapest plan that leaves the attributes `held` alone. They sort by cost, and then as they were found."""

    cost: float
    number: int
    held: frozenset[str]
    plan: Plan


class Planner:
    """Makes plans for one goal, under some constraints. Threads may share it."""

    def __init__(self, snapshot: Snapshot, goal: m.Condition, constraints: Sequence[m.Claim]) -> None:
        conditions = [goal, *map(implication, constraints)]
        self._snapshot, self._goal, self._job = snapshot, goal, Job.of(snapshot, conditions)
        self.attributes = self._job.rules.inputs
        self._constraints = {_title(each): partial(holds, snapshot, implication(each)) for each in constraints}
        # By the plan's own inputs, which list the numbers that free text is compared with.
        self._read = decider(Layout(snapshot, reading(self.attributes.values()), tuple(self.attributes)), Decided)
        self._met, self._allowed = compile_goal(snapshot, goal), compile_goal(snapshot, m.And(tuple(conditions)))
        self._bounded = {
            name: within_training(each, snapshot.rulebook.origins) for name, each in self.attributes.items()
        }
        self._reach = lru_cache(REMEMBERED)(self._reachable)

    def plans(self, given: Mapping[str, Any], request: Request) -> Plans:
        deadline, result = monotonic() + request.time_limit, self._read(given)
        if result.problem:
            return Plans((), "problem", (result.problem,))
        record = {name: tuple(cell) if isinstance(cell, list) else cell for name, cell in result.record.items()}
        if self._met(record):
            return Plans((Plan({}, 0.0, {}, self.attributes),), "optimal")
        # Timestamps at one instant are equal whatever their clocks say, so a cache would mix them up.
        reach = {
            name: Reachable.fixed(self.attributes[name], old) if isinstance(old, datetime) else self._reach(name, old)
            for name, old in record.items()
        }
        question = Question(record, reach, self._allowed, request.max_changes, deadline)
        found, proven = self._different(question, request.plans)
        if found or not proven:
            return Plans(tuple(found), "optimal" if proven else "unproven")
        reasons = tuple(islice(self._blockers(question), request.blockers))
        return Plans((), "impossible", reasons or ("What stands in the way could not be settled.",))

    def _blockers(self, question: Question) -> Iterator[str]:
        most = question.max_changes
        if most is not None:  # It is to blame if there would be a way without it.
            plan, proven = self._cheapest(replace(question, max_changes=None), held=frozenset())
            if plan:
                yield f"It would take more than {most} {'change' if most == 1 else 'changes'}."
            if plan or not proven:
                return
        yield from blockers(question, self._job, self._met, self._constraints)

    def _different(self, question: Question, count: int) -> tuple[list[Plan], bool]:
        """The cheapest plans, each of which leaves alone some attribute of each before it (after Lawler, 1972)."""
        found: list[Plan] = []
        waiting: list[_Candidate] = []
        tried: set[frozenset[str]] = set()
        to_try, all_proven = [frozenset[str]()], True  # sets of attributes to hold as they are
        while len(found) < count:
            for held in to_try:
                if held not in tried:
                    tried.add(held)
                    plan, proven = self._cheapest(question, held)
                    all_proven &= proven
                    if plan:
                        heappush(waiting, _Candidate(plan.cost, len(tried), held, plan))
            if not waiting:
                break
            _, _, held, plan = heappop(waiting)
            # A plan that changes all that an earlier one does is not new, so one of those must be held too.
            repeated = next((each for each in found if each.changes.keys() <= plan.changes.keys()), None)
            if repeated is None:
                found.append(plan)
            to_try = [held | {name} for name in (repeated or plan).changes]
        return found, all_proven

    def _cheapest(self, question: Question, held: frozenset[str]) -> tuple[Plan | None, bool]:
        """The cheapest plan that leaves some attributes alone, and whether it is proven to be."""
        record = question.record
        fixed = {name: Reachable.fixed(self.attributes[name], record[name]) for name in held}
        question = replace(question, reach=question.reach | fixed)
        changed, proven = (
            (self._scorecard and self._scorecard.cheapest(question))
            or (self._ensemble and self._ensemble.cheapest(question))
            or by_trying(question, self._mentions)
            or by_z3(question, self._job, self._mentions)
        )
        if changed is None:
            return None, proven
        changed = _tidy(question, changed)
        changes: dict[str, Any] = {name: changed[name] for name in question.changes(changed)}
        before: dict[str, Any] = {name: record[name] for name in changes}
        return Plan(changes, tidy_cost(float(question.cost(changed) or 0)), before, self.attributes), proven

    @cached_property
    def _scorecard(self) -> Scorecard | None:
        return None if self._score_goal is None else Scorecard.of(self._score_goal)

    @cached_property
    def _ensemble(self) -> Ensemble | None:
        if self._score_goal is None or self._scorecard:
            return None
        if not any(isinstance(line.points, m.Block) for line in self._score_goal.score.lines):
            return None
        from rulewright.engine.recommending.by_leaves import Ensemble  # It loads numpy, which no other search needs.

        return Ensemble.of(self._score_goal, self._mentions)

    @cached_property
    def _score_goal(self) -> ScoreGoal | None:
        return ScoreGoal.of(self._snapshot, self._goal)

    @cached_property
    def _nodes(self) -> list[m.Node]:
        return [*self._job.tests, *(node for step in self._job.rules.steps.values() for node in nodes_of(step))]

    @cached_property
    def _mentions(self) -> Mentions:
        return Mentions(self._nodes)

    def _reachable(self, name: str, old: m.Value | None) -> Reachable:
        attribute = self._bounded[name]
        is_free_text = attribute.flexible and attribute.type == "text" and (attribute.open or not attribute.values)
        return Reachable.of(attribute, old, self._words_for(name) if is_free_text else ())

    def _words_for(self, name: str) -> list[m.Value]:
        """The words that rules name for an attribute: in tests, in facts, and for what it is compared with."""
        rulebook, mentions, subject = self._snapshot.rulebook, self._mentions, m.Name(name)
        words = [word for listed in mentions.word_sets[name] for word in listed]
        for node in walk(*self._nodes) if name in mentions.computed else ():
            match node:
                case m.Atom(relation, arguments) if subject in arguments:
                    words += sorted(fact[arguments.index(subject)] for fact in self._job.rules.facts[relation])
                case m.Compare(m.Name(left), _, m.Name(right)) if name in (left, right):
                    other = right if left == name else left
                    words += [word for listed in mentions.word_sets[other] for word in listed]
                    words += self.attributes[other].values if other in self.attributes else ()
                    words += outcomes(rulebook.decisions[other]) if other in rulebook.decisions else ()
        if name in mentions.computed:  # It may reach any test, through a function or a `let`.
            words += self._words_through(name)
        return [word for word in words if isinstance(word, str)]

    def _words_through(self, name: str) -> Iterator[m.Value]:
        """The constants of each test that reads an attribute inside a call or a conditional, or through a `let`."""
        rulebook = self._snapshot.rulebook
        for test in walk(*self._nodes):
            if isinstance(test, m.Compare | m.In):
                inside = list(walk(test))
                lets = [each for each in names(test) if each in rulebook.lets]
                is_inside = m.Name(name) in inside and any(isinstance(each, m.Call | m.If) for each in inside)
                if is_inside or name in rulebook.needs(lets):
                    yield from (each.value for each in inside if isinstance(each, m.Const))
                    yield from test.values if isinstance(test, m.In) else ()


def _tidy(question: Question, changed: Record) -> Record:
    """A plan with short numbers, and no change that it can do without, at a cost that counts as the same."""
    cost = question.cost(changed) or Fraction(0)
    accepts = partial(question.accepts, at_most=cost + margin(cost))
    unstepped = [name for name in question.changes(changed) if not question.reach[name].attribute.step]
    changed = shorten(changed, unstepped, accepts)
    for name in question.changes(changed):
        undone = changed | {name: question.record[name]}
        if question.meets(undone):
            changed = undone
    return changed


def _title(constraint: m.Claim) -> str:
    if constraint.name:
        return identifier(constraint.name)
    return '"' + show(constraint).removeprefix("constraint ").removesuffix(".") + '"'
