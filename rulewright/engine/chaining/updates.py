"""Bringing derived facts up to date, by deleting and deriving again (Gupta, Mumick and Subrahmanian, 1993).

First, in the old state, every fact is taken away that was derived with the help of something that changed. Then, in
the new state, those that still follow are put back, with all that newly follows.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from rulewright.engine.chaining.fact_source import Input, Pattern, pattern_of
from rulewright.engine.chaining.growing import Growing, Meter
from rulewright.engine.chaining.join_order import Known
from rulewright.engine.chaining.pipeline import Planner, Source, constants, gather, run
from rulewright.engine.chaining.rewrite import Rules
from rulewright.engine.chaining.seminaive import Fixpoint, Job
from rulewright.engine.chaining.tables import IdTable, Positions, by_gaps, distinct, empty, select, without
from rulewright.engine.chaining.versions import Change, Facts, Lookup
from rulewright.grammar.datalog.goals import Body, Derivation, Goal, Match, Term, inside, matches

Named: TypeAlias = Mapping[str, Facts]


@dataclass
class Derived:
    """The facts that some rules gave, and the versions of all that they read."""

    facts: Named = field(default_factory=dict)
    inputs: dict[Pattern, Input] = field(default_factory=dict)
    local: Named = field(default_factory=dict)  # relations that were handed to the rules, such as seeds
    work: int = 0  # what deriving them from nothing took
    # Set where the rules read parts that were derived on demand. Then they cannot be updated, `inputs` are those of
    # the parts too, and this is the program that all of them came from.
    program: object = None
    checked: object = None  # the state of the knowledge base in which they were last known to be right

    @property
    def size(self) -> int:
        return sum(facts.size for facts in self.facts.values())


class _Rows(NamedTuple):
    """Values of some terms."""

    terms: Sequence[Term]
    table: IdTable


class _Before:
    """The state in which facts were derived. What the rules never got as far as reading counts as empty."""

    def __init__(self, now: Source, inputs: Mapping[Pattern, Input]) -> None:
        self.values, self.limits, self.orders, self.inputs = now.values, now.limits, now.orders, inputs

    def at_hand(self, goal: Match) -> Known:
        pattern = pattern_of(goal, self.values)
        return self.inputs[pattern].known(pattern.fixed) if pattern in self.inputs else Known([], ())

    def read(self, goal: Match, lookup: Lookup, bound: IdTable, bag: bool, demand: bool) -> list[IdTable]:
        found = self.inputs.get(pattern_of(goal, self.values))
        return found.read(lookup, bound) if found else []


class Update:
    """One update of the facts of rules that recurse together, or of one relation's rules."""

    def __init__(self, source: Source, rules: Rules, old: Derived, inputs: Mapping[Pattern, Input], local: Named):
        self.source, self.rules, self.old, self.local = source, rules, old, local
        self.before = Planner(_Before(source, old.inputs), {**old.local, **old.facts})
        self.changes: dict[Pattern | str, tuple[Change, Positions]] = {}
        for pattern, (facts, columns) in inputs.items():
            if facts is not old.inputs[pattern].facts:
                self.changes[pattern] = facts.since(old.inputs[pattern].facts), columns
        for name, facts in local.items():
            if facts is not old.local[name]:
                self.changes[name] = facts.since(old.local[name]), tuple(range(facts.width))
        self._keys: dict[Goal, list[_Rows]] = {}

    def facts(self) -> dict[str, Facts]:
        """The new version of each relation. One that is as it was keeps its version."""
        values, meter, old = self.source.values, Meter(), self.old.facts
        # Delete every fact that had a derivation through something that has gone, though it may have others.
        overdeleted = {name: Growing(facts.width, values, meter) for name, facts in old.items()}
        Fixpoint(self.rules, self.before, overdeleted, meter).run(self._jobs(self.before, gains=False))
        gone = {name: old[name].having(each.whole()) for name, each in overdeleted.items()}

        # Derive again those that still follow, along with all that the new facts give.
        left = {name: facts.changed(empty(facts.width), gone[name]) for name, facts in old.items()}
        found = {name: Growing(facts.width, values, meter, facts) for name, facts in left.items()}
        now = Planner(self.source, {**self.local, **found}, demand=False)
        again = [(rule, _seeded(now, rule, _Rows(rule.head.terms, gone[rule.head.relation]))) for rule in self.rules]
        fixpoint = Fixpoint(self.rules, now, found, meter)
        fixpoint.size = sum(facts.size for facts in left.values())
        fixpoint.run([*again, *self._jobs(now, gains=True)])

        new = {name: each.whole() for name, each in found.items()}
        return {name: old[name].changed(without(new[name], gone[name]), without(gone[name], new[name])) for name in old}

    def _jobs(self, planner: Planner, gains: bool) -> list[Job]:
        """The heads that rules give with facts that were gained, or else lost, or where a nested goal may differ."""
        jobs: list[Job] = []
        for rule in self.rules:
            for goal in rule.body:
                if not isinstance(goal, Match):
                    jobs += [(rule, _seeded(planner, rule, keys)) for keys in self._touched(goal)]
                elif rows := self._changed(goal, "added" if gains else "removed"):
                    rest = tuple(each for each in rule.body if each is not goal)
                    jobs.append((rule, _joined(planner, rows, rest, rule.head.terms)))
        return jobs

    def _changed(self, goal: Match, kind: Literal["added", "removed", "touched"]) -> _Rows | None:
        """A goal's rows of one kind of `Change`, if there are any."""
        key = goal.relation if goal.relation in self.local else pattern_of(goal, self.source.values)
        if key not in self.changes:
            return None
        change, columns = self.changes[key]
        fixed = tuple((columns.index(at), wanted) for at, wanted in constants(goal, self.source.values))
        table = select(getattr(change, kind), fixed)
        terms = [term if isinstance(term := goal.terms[at], str) else None for at in columns]
        return _Rows(terms, table) if table.size else None

    def _touched(self, goal: Goal) -> list[_Rows]:
        """Values of some of a goal's shared variables, among which are all for which its result may have changed."""
        if isinstance(goal, Match):
            return [rows] if (rows := self._changed(goal, "touched")) else []
        if goal not in self._keys:
            self._keys[goal] = []
            for branch in inside(goal):
                for inner in branch:
                    self._keys[goal] += [self._keys_of(goal, branch, inner, rows) for rows in self._touched(inner)]
        return self._keys[goal]

    def _keys_of(self, goal: Goal, branch: Body, inner: Goal, rows: _Rows) -> _Rows:
        """Follow the rows of an inner goal, through the others of its branch, out to the goal's shared variables."""
        known = {term for term in rows.terms if isinstance(term, str)}
        others = [each for each in branch if isinstance(each, Match) and each is not inner]
        links: list[Match] = []
        while not known >= goal.shared:
            link = next((each for each in others if each.shared & known), None)
            if link is None:
                break
            others.remove(link)
            links.append(link)
            known |= link.shared
        keys = sorted(known & goal.shared)
        states = (self.before, Planner(self.source, self.local, demand=False))
        pieces = (piece for planner in states for piece in _joined(planner, rows, tuple(links), keys))
        return _Rows(keys, gather(self.source.limits, len(keys), pieces))


def _joined(planner: Planner, rows: _Rows, body: Body, wanted: Sequence[Term]) -> Iterator[IdTable]:
    yield from run(planner.steps(rows.terms, body, wanted), rows.table)


def _seeded(planner: Planner, rule: Derivation, seeds: _Rows) -> Iterator[IdTable]:
    """At least the heads that a rule gives with these values.

    A missing value matches nothing, so it is left open. So is a computed one, which a test would let be slightly off.
    """
    matched = set().union(*(goal.shared for goal in matches(rule.body)))
    usable = [at for at, term in enumerate(seeds.terms) if not isinstance(term, str) or term in matched]
    for positions, table in by_gaps(distinct(seeds.table.project(usable))):
        rows = _Rows([seeds.terms[usable[at]] for at in positions], table)
        yield from _joined(planner, rows, rule.body, rule.head.terms)
