"""Finding the facts that a question needs: from memory, by an update, or by deriving them.

A goal on a derived relation asks for just the facts that its known values can match. That request is solved on its
own, to the end, so negation and aggregates never see a relation that is still growing.
"""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from rulewright.engine.chaining import rewrite
from rulewright.engine.chaining.fact_source import STORED, Database, Input, Pattern, pattern_of
from rulewright.engine.chaining.join_order import SEEDS, Known
from rulewright.engine.chaining.limits import Limits
from rulewright.engine.chaining.memory import Memory
from rulewright.engine.chaining.pipeline import Planner
from rulewright.engine.chaining.rewrite import Rules
from rulewright.engine.chaining.seminaive import derive
from rulewright.engine.chaining.tables import Fixed, IdTable, Positions, beside, distinct, empty, select
from rulewright.engine.chaining.totals import Stage, Totals, Updater, run_eagerly, stages
from rulewright.engine.chaining.updates import Derived, Named, Update
from rulewright.engine.chaining.versions import Facts, Lookup, repeats
from rulewright.errors import Error, RuleError
from rulewright.grammar import model as m
from rulewright.grammar.checking.declarations import check_values
from rulewright.grammar.datalog.goals import Derivation, Goal, Match, matches
from rulewright.grammar.datalog.types import firm

if TYPE_CHECKING:
    from rulewright.engine.chaining.equal_amounts import Check
    from rulewright.kb.store import KnowledgeBase

DEPTH = 12  # of requests within requests, before relations are derived whole
FEW_SEEDS = 32  # The context rewriting searches once for each seed, so it is used for no more than these.
MANY_SEEDS = 1000  # With more than these, and over half of all values, a part would be nearly the whole.
ROWS_PER_SEED = 4  # the least work that a part takes for each seed

# Amounts of work, in rows. See `Limits.work`.
REQUEST_COST = 3000  # of planning a part of a relation
TRIAL_BUDGET = 20_000  # A relation that costs no more is derived whole, since then it can be kept and updated.
FIRST_BUDGET = 50_000  # Less than this is not worth saving.
LEAD = 8  # In a race between a part and the whole, the likelier way gets so many times the work of the other.
UPDATE_SHARE = 4  # An update is given up once it has cost this fraction of deriving from nothing.
UPDATE_WORTH = 20  # Whole relations can be updated, which is worth so many times the work of deriving parts on demand.


class _Overtaken(Exception):
    """The less likely way to some facts was done first."""

    def __init__(self, race: object, facts: Facts) -> None:
        self.race, self.facts = race, facts


class _Task(NamedTuple):
    """Rules to run."""

    rules: Rules
    local: Named  # relations that are handed to them
    totals: Totals | None = None  # if they recurse through aggregates
    is_stage: bool = False  # on the way to such totals: its facts may not last, and it must be fit to update


class Solver:
    """Finds facts for one question."""

    def __init__(
        self, memory: Memory, kb: KnowledgeBase | None, max_facts: int | None = None, database: Database | None = None
    ) -> None:
        self.memory, self.kb, self.database = memory, kb, database or memory.database
        self.values, self.limits = self.database.values, Limits(max_facts)
        self.orders: Mapping[Goal, tuple[m.Value, ...]] = self.database.logic.typing.orders
        self.whole: dict[str, Facts] = {}
        self.kept: dict[str, list[IdTable]] | None = None  # For a proof: every fact derived, with none skipped.
        self.histories: list[list[Stage]] = []  # For a proof: the stages of each recursion through aggregates.
        self._state = self.database, self.database.facts.stamp
        self._by_constants: dict[tuple[str, Fixed], Facts] = {}
        self._records = [Derived()]  # of what is being derived, each of which notes what it reads
        self._spent = Counter[str]()  # on parts of each relation
        self._update_allowance = 0  # more work to risk on whole relations, once a change has made parts useless

    def for_proof(self) -> Solver:
        """A solver that derives from nothing, and keeps all that it derives."""
        keeper = Solver(Memory(self.database), self.kb, self.limits.max_facts)
        keeper.orders, keeper.kept = self.orders, {}
        return keeper

    def answers(self, question: Derivation, key: Hashable = None) -> IdTable:
        """The distinct answers to a query. With a `key`, they are kept."""
        with self.limits.working_on(question):
            found = self._derived(_Task([question], {}), key)[question.head.relation]
            self.limits.check(found.size, found.width)
            return found.table()

    def check_amounts(self, checks: Iterable[Check]) -> None:
        """Refuse aggregates that would take two equal amounts for one. A check is repeated once its facts change."""
        for check in checks:
            with self.limits.working_on(check.first_rule):
                old = self.memory.recall(check)
                if old and all(self._input(pattern) == before for pattern, before in old.inputs.items()):
                    continue
                record = Derived()
                with self._recording(record):
                    check.run(Planner(self))
                self.memory.derived[check] = record

    # What pipelines ask for

    def at_hand(self, goal: Match) -> Known | None:
        pattern = pattern_of(goal, self.values)
        if not self.database.derives(goal.relation):
            return self.database.given(self.kb, pattern).known(pattern.fixed)
        facts = self._remembered(goal.relation)
        return _whole_rows(facts).known(pattern.fixed) if facts else None

    def read(self, goal: Match, lookup: Lookup, bound: IdTable, bag: bool, demand: bool) -> list[IdTable]:
        relation, pattern, record = goal.relation, pattern_of(goal, self.values), self._records[-1]
        is_derived = self.database.derives(relation)
        if is_derived and demand and bound.width and (part := self._on_demand(relation, lookup, bound)):
            record.program = self.database.logic
            pieces = part.read(lookup, bound)
        else:
            record.inputs[pattern] = found = self._input(pattern)
            pieces = found.read(lookup, bound)
        if is_derived and bag and self.database.has_given(relation):  # Equal stored rows count apart, rules or not.
            every = Pattern(STORED + relation, tuple(range(len(goal.terms))), ())
            record.program, record.inputs[every] = self.database.logic, self._input(every)
            copies = repeats(record.inputs[every].facts.table())
            pieces = [*pieces, select(copies, lookup.fixed).view(lookup.positions, False)]
        return pieces

    def _input(self, pattern: Pattern) -> Input:
        relation, _, fixed = pattern
        if not self.database.derives(relation):
            return self.database.given(self.kb, pattern)
        if not fixed or len(self.limits.working) > DEPTH:
            return _whole_rows(self.all(relation))
        if (relation, fixed) not in self._by_constants:
            found = self._remembered(relation) or self._whole_if_cheap(relation, 0)
            if found is None:
                positions, row = zip(*fixed)
                found = self._part(relation, positions, IdTable(len(row), [row]), key=row)
            self._by_constants[relation, fixed] = found
        return _whole_rows(self._by_constants[relation, fixed])

    # Whole relations

    def all(self, relation: str) -> Facts:
        """Every fact of a derived relation."""
        if relation not in self.whole and len(self.limits.working) > DEPTH:
            for name in self.database.below(relation):
                self._complete(name)
        self._complete(relation)
        return self.whole[relation]

    def _complete(self, relation: str, from_nothing: bool = True) -> None:
        if relation not in self.whole:
            task = _Task(self.database.rules(relation), {}, self._totals(relation))
            found = self._derived(task, self.database.signature(relation), from_nothing)
            self.whole |= found
            self.limits.held += sum(facts.size for facts in found.values())

    def _remembered(self, relation: str) -> Facts | None:
        """The whole relation, if it was derived before and is cheap to bring up to date."""
        if relation not in self.whole and self.memory.derived and len(self.limits.working) <= DEPTH:
            self._complete(relation, from_nothing=False)
        return self.whole.get(relation)

    def _totals(self, relation: str) -> Totals | None:
        found = self.database.totals.get(relation)
        return found if found and relation in found.totals else None

    # Parts of relations

    def _on_demand(self, relation: str, lookup: Lookup, bound: IdTable) -> Facts | None:
        """At least the facts that start with a row of `bound`, unless it is better not to ask for so little."""
        if self._remembered(relation) or len(self.limits.working) > DEPTH:
            return None
        if lookup.fixed and rewrite.is_recursive(self.database.rules(relation)):
            return None
        seeds = distinct(bound)
        is_nearly_all = seeds.width == 1 and seeds.size > max(MANY_SEEDS, len(self.values.listed) // 2)
        allowance = self._update_allowance + TRIAL_BUDGET + ROWS_PER_SEED * bound.size
        if is_nearly_all or self._whole_if_cheap(relation, allowance):
            return None
        positions = lookup.positions[: bound.width]
        for at, wanted in lookup.fixed:
            positions, seeds = (*positions, at), beside(seeds, [wanted] * seeds.size)
        found = self._part(relation, positions, seeds, None)
        return None if found is self.whole.get(relation) else found

    def _whole_if_cheap(self, relation: str, extra: int) -> Facts | None:
        """The whole relation, if it costs at most `extra` more than its parts have cost so far.

        This is the ski rental problem. After a failure, it is tried again only once the budget has doubled.
        """
        signature = self.database.signature(relation)
        budget = self._spent[signature] + extra
        if budget > 2 * self.memory.failed_budgets.get(signature, 0):
            with suppress(Error), self.limits.budget(budget):
                return self.all(relation)
            self.memory.failed_budgets[signature] = budget
        return None

    def _part(self, relation: str, positions: Positions, seeds: IdTable, key: Hashable) -> Facts:
        """At least the facts that have a seed at these positions. With a `key` for the seeds, they are kept.

        The first rewriting that applies is used, as each derives less than the next: seeding the exit rules, the
        context rewriting, and magic sets. See `rewrite`.
        """
        signature, start = self.database.signature(relation), self.limits.work
        rules, totals = self.database.rules(relation), self._totals(relation)

        def run(rules: Rules, local: Named, stage: str, totals: Totals | None = None) -> Named:
            whole_key = None if key is None else (signature, relation, positions, key, stage)
            return self._derived(_Task(rules, local, totals), whole_key)

        def in_context(moves: Rules, answers: Rules) -> Facts:
            places = run(moves, {SEEDS: Facts(seeds)}, "moves")
            found = run(answers, places, "answers") if answers else {}
            return found.get(relation) or Facts(empty(len(rules[0].head.terms)), is_set=True)

        # A total's own value is never carried along, whatever its variables are called.
        keys = min(len(each.keys) for each in totals.totals.values()) if totals else max(positions) + 1
        # A context costs a search for each seed. It also skips the facts on the way, which a proof needs.
        is_cheap = seeds.size == 1 or rewrite.transitive(rules)
        has_context = self.kept is None and not totals and (is_cheap or seeds.size <= FEW_SEEDS)
        if unchanged := rewrite.persistent(rules, tuple(at for at in positions if at < keys)):
            local = {SEEDS: Facts(distinct(seeds.project([positions.index(at) for at in unchanged])))}
            seeded = rewrite.seed_exits(rules, unchanged, rewrite.heads(rules))
            found = run(seeded, local, "seeded", totals and totals.seeded(unchanged))[relation]
        elif has_context and (both := rewrite.context(rules, relation, positions)):
            part = partial(in_context, *both)
            found = part() if is_cheap else self._race(relation, part, expects_part=True)
        elif not totals and (guarded := rewrite.magic(rules, relation, positions)):
            # A linear recursion that is asked one kind of question seldom raises many more of them.
            is_linear = all(len(rewrite.split(rule, [relation])[0]) < 2 for rule in rules)
            expects_part = is_linear and len(rewrite.heads(guarded)) == 2  # the relation, and its questions
            found = self._race(relation, lambda: run(guarded, {SEEDS: Facts(seeds)}, "magic")[relation], expects_part)
        else:
            found = self.all(relation)
        self._spent[signature] += REQUEST_COST + self.limits.work - start
        return found

    def _race(self, relation: str, part: Callable[[], Facts], expects_part: bool) -> Facts:
        """A part or the whole, whichever is done first.

        The questions that a part raises can far outnumber the facts of the whole, and only trying can tell. So the
        likelier way runs on, and each time that its work doubles, the other starts afresh with a share of that.
        """
        goals = (goal for rule in self.database.rules(relation) for goal in matches(rule.body))
        read = (self.at_hand(goal) for goal in goals if not self.database.derives(goal.relation))
        budget = FIRST_BUDGET + sum(piece.size for known in read if known for piece in known.pieces)
        asker, whole = self._records[-1], partial(self.all, relation)
        likelier, other = (part, whole) if expects_part else (whole, part)

        def try_other() -> float:
            """Raises `_Overtaken` if it finishes. If not, gives the work after which to try again."""
            nonlocal budget
            try:
                with self._recording(asker), self.limits.budget(budget):
                    raise _Overtaken(try_other, other())
            except Error:
                return math.inf
            budget *= 2
            return LEAD * budget // 2

        try:
            with self.limits.alarm(LEAD * budget if expects_part else try_other(), try_other):
                return likelier()
        except _Overtaken as overtaken:
            if overtaken.race is not try_other:  # This one was part of another race.
                raise
            return overtaken.facts
        except Error:  # A limit has stopped one way, so only the other is left.
            return other()

    # Deriving and updating

    def _derived(self, task: _Task, key: Hashable, from_nothing: bool = True) -> Named:
        """The facts of a task. Those with a `key` are kept, and brought up to date when they are next asked for."""
        if key is None:  # What it reads counts as read by the rules that asked for it.
            return self._from_nothing(task)
        old = self.memory.recall(key)
        if old and SEEDS in task.local:  # The key stands for the seeds.
            task = task._replace(local=old.local)
        new = old and self._updated(task, old)
        if not new:
            self.memory.derived.pop(key, None)
            if not from_nothing:
                return {}
            new = self._recorded(task)
        self.memory.derived[key] = new
        return new.facts

    @contextmanager
    def _recording(self, record: Derived) -> Iterator[None]:
        self._records.append(record)
        try:
            yield
        finally:
            self._records.pop()

    def _recorded(self, task: _Task) -> Derived:
        record, start = Derived(local=task.local, checked=self._state), self.limits.work
        with self._recording(record):
            record.facts = self._from_nothing(task)
        record.work = self.limits.work - start
        return record

    def _updated(self, task: _Task, old: Derived) -> Derived | None:
        """Earlier facts as they are now, or None if it is better to derive them from nothing."""
        same_local = all(facts is old.local[name] for name, facts in task.local.items())
        if old.checked == self._state and same_local:
            return old
        if old.program is not None and old.program is not self.database.logic:
            return None
        # A fault here may lie in something that is no longer needed. If it is needed, deriving will meet it again.
        with suppress(Error), self.limits.working_on(task.rules[0]):
            inputs = {pattern: self._input(pattern) for pattern in old.inputs}
            new = replace(old, inputs=dict(inputs), local=task.local, checked=self._state)
            if same_local and inputs == old.inputs:
                return new
            if old.program is not None:  # Parts cannot be updated, so this time try harder to derive the whole.
                self._update_allowance = max(self._update_allowance, UPDATE_WORTH * (old.work + FIRST_BUDGET))
                return None
            same_columns = all(inputs[pattern].columns == each.columns for pattern, each in old.inputs.items())
            if task.totals or not same_columns or _only_copies(task.rules):
                return None
            with self._recording(new), self.limits.budget(FIRST_BUDGET + old.work // UPDATE_SHARE):
                new.facts = Update(self, task.rules, old, inputs, task.local).facts()
                for name, facts in new.facts.items():
                    if name in self.database.logic.declared and not task.is_stage:
                        self._admit(name, facts.since(old.facts[name]).added)
                return new if new.program is None else None
        return None

    def _from_nothing(self, task: _Task) -> Named:
        found: Named
        if task.totals is None:
            # A recursion that is wanted whole would ask for ever more parts of what it reads.
            demand = not task.is_stage and (bool(task.local) or not rewrite.is_recursive(task.rules))
            tables = derive(task.rules, Planner(self, task.local, demand=demand))
            found = {name: Facts(table, is_set=True) for name, table in tables.items()}
        elif task.totals.in_stages or self.kept is not None:
            history = deque(self._stages(task.totals, task.local), maxlen=1 if self.kept is None else None)
            found = {name: history[-1][name] for name in task.totals.totals}
            if self.kept is not None:
                self.histories.append(list(history))
        else:
            found = run_eagerly(task.totals, Planner(self, task.local, demand=False))
        if task.is_stage:
            return found
        for name, facts in found.items():
            self._admit(name, facts.table())
            if self.kept is not None:
                self.kept.setdefault(name, []).append(facts.table())
        return found

    def _stages(self, totals: Totals, local: Named) -> Iterator[Stage]:
        """Each state on the way to the totals of a recursion through aggregates."""
        asker = self._records[-1]

        def updater(rules: Rules) -> Updater:
            record: Derived | None = None

            def update(relations: Stage) -> Stage:
                nonlocal record
                task = _Task(rules, {**local, **relations}, is_stage=True)
                record = (record and self._updated(task, record)) or self._recorded(task)
                asker.inputs |= record.inputs
                return record.facts

            return update

        return stages(totals, Planner(self, local, demand=False), updater)

    def _admit(self, relation: str, table: IdTable) -> None:
        """Hold derived facts to their relation's declaration."""
        declared = self.database.logic.declared.get(relation)
        for at, column in enumerate(declared.columns if declared else ()):
            if not firm(column):
                continue
            cells = [self.values.listed[each] for (each,) in distinct(table.project([at])).rows]
            try:
                check_values(column, (cell for cell in cells if cell is not None), None, held=True)
            except RuleError as error:
                raise RuleError(f'A rule derives a fact that "{relation}" cannot hold: {error.message}') from None


def _whole_rows(facts: Facts) -> Input:
    return Input(facts, tuple(range(facts.width)))


def _only_copies(rules: Rules) -> bool:
    """Whether this is a query for all of a relation's rows, which has nothing to save by an update."""
    match rules:
        case [Derivation(head, (Match() as goal,), m.Query())]:
            return goal.terms == head.terms
    return False
