"""Semi-naive evaluation (Bancilhon and Ramakrishnan, 1986), one group of recursive relations at a time.

A goal on a derived relation asks for just the facts that its known values can match. That request is solved on its
own, to the end, so negation and aggregates never see a relation that is still growing.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rulewright.arguments import check_count
from rulewright.engine.chaining import rewrite
from rulewright.engine.chaining.fact_source import BASE, STORED, Database
from rulewright.engine.chaining.growing import Growing, Meter
from rulewright.engine.chaining.pipeline import SEEDS, Local, Planner, Step, run
from rulewright.engine.chaining.rewrite import Positions, Rules
from rulewright.engine.chaining.tables import UNIT, IdTable, concat, distinct
from rulewright.errors import LimitError, RuleError
from rulewright.grammar import model as m
from rulewright.grammar.checking.declarations import check_values
from rulewright.grammar.datalog.goals import Derivation, Goal, Match, Test, every_goal, matches
from rulewright.grammar.datalog.types import firm
from rulewright.grammar.text.printer import show
from rulewright.grammar.walk import walk
from rulewright.spelling import Setting

if TYPE_CHECKING:
    from rulewright.kb.store import KnowledgeBase

MAX_FACTS = 20_000_000
# Only arithmetic can keep a recursion going for ever, and it is slow to reach MAX_FACTS, so it has limits of its own.
MAX_ROUNDS = 100_000
MAX_COMPUTED = 1_000_000

REQUESTS = 16  # for parts of one relation, before it is derived whole
DEPTH = 12  # of requests within requests, likewise
FEW_SEEDS = 32


class Solver:
    """Derives facts for one question. With `keep`, it holds on to every fact that a proof of an answer could use."""

    def __init__(
        self, database: Database, kb: KnowledgeBase | None, max_facts: int | None = None, keep: bool = False
    ) -> None:
        if max_facts is not None:
            max_facts = check_count("max_facts", max_facts)
        self.database, self.kb, self.max_facts, self.limit = database, kb, max_facts, max_facts or MAX_FACTS
        self.values = database.values
        self.orders: Mapping[Goal, tuple[m.Value, ...]] = database.logic.typing.orders
        self.whole: dict[str, IdTable] = {}
        self.kept: dict[str, list[IdTable]] | None = {} if keep else None
        self._asked: dict[object, IdTable] = {}
        self._requests = Counter[str]()
        self._working: list[Derivation] = []
        self._held = 0

    def answers(self, rule: Derivation) -> IdTable:
        """The distinct heads of a rule or a query."""
        return self._union([rule], {})

    def size(self, relation: str) -> float:
        if relation in self.whole:
            return self.whole[relation].size
        if self.database.derives(relation):  # Unknown, so it goes last, when most is known about what is wanted.
            return 1e15 if _recursive(self.database.rules(relation)) else 1e12
        return self.database.size(self.kb, relation.removeprefix(STORED))

    def fan_out(self, goal: Match, known: Set[str]) -> float:
        if goal.relation not in self.whole and self.database.derives(goal.relation):
            return self.size(goal.relation)
        key = [at for at, term in enumerate(goal.terms) if isinstance(term, m.Const) or term in known]
        positions = (*key, *(at for at, term in enumerate(goal.terms) if term and at not in key))
        table = self.read(goal, positions, UNIT, bag=True, demand=False)[0]
        return table.size / (table.view(tuple(range(len(key))), True).size or 1)

    def read(self, goal: Match, positions: Positions, bound: IdTable, bag: bool, demand: bool) -> list[IdTable]:
        relation, extra = goal.relation, []
        fixed = {at: term.value for at, term in enumerate(goal.terms) if isinstance(term, m.Const)}
        if relation in self.whole or self.database.derives(relation):
            table = self.whole.get(relation) or self._request(relation, positions[: bound.width], bound, fixed, demand)
            if bag and relation in self.database.stored:  # Equal stored rows count apart, rules or no rules.
                stored = self.database.table(self.kb, relation, tuple(range(table.width)), {})[0]
                copies = [row for row, count in Counter(stored.rows).items() for _ in range(count - 1)]
                extra = [IdTable(table.width, copies).project(positions)]
        else:
            table, positions = self.database.table(self.kb, relation.removeprefix(STORED), positions, fixed)
        return [table.view(positions, not bag and len(positions) < len(goal.terms)), *extra]

    def gather(self, width: int, pieces: Iterable[IdTable], bag: bool = False) -> IdTable:
        """The pieces as one table, which, unless it is a `bag`, has each row once."""
        parts, size, mark = [], 0, 4_000_000
        for piece in pieces:
            parts.append(piece)
            size += piece.size
            if size > mark and not bag:
                parts = [distinct(concat(width, parts))]
                size, mark = parts[0].size, parts[0].size + max(4_000_000, parts[0].size)
                self._check(size)
            elif size > mark:
                self._check(size)
        table = concat(width, parts) if bag else distinct(concat(width, parts))
        if not bag:
            self._check(table.size)
        return table

    def all(self, relation: str) -> IdTable:
        """Every fact of a derived relation."""
        if relation not in self.whole and len(self._working) > DEPTH:
            for name in self._below(relation):
                self._complete(name)
        self._complete(relation)
        return self.whole[relation]

    def _complete(self, relation: str) -> None:
        if relation not in self.whole:
            self.whole |= (found := self._derive(self.database.rules(relation), {}))
            self._held += sum(table.size for table in found.values())

    def _below(self, relation: str) -> list[str]:
        """The derived relations that one needs, each after those that it needs itself."""
        logic, needed, order = self.database.logic, {relation.removeprefix(BASE)}, []
        for stratum in reversed(logic.strata):
            if needed.intersection(stratum):
                order.append(stratum[0])
                needed.update(each.relation for n in stratum for rule in logic.rules[n] for each in matches(rule.body))
        return order[:0:-1]

    def _request(
        self, relation: str, positions: Positions, bound: IdTable, fixed: Mapping[int, m.Value], demand: bool
    ) -> IdTable:
        """At least the facts that have a row of `bound` at these positions."""
        rules = self.database.rules(relation)
        if len(self._working) > DEPTH:
            return self.all(relation)
        if not demand or len(fixed) == len(positions) or (fixed and _recursive(rules)):
            seeds = IdTable(len(fixed), [tuple(map(self.values.id, fixed.values()))])
            if (key := (relation, *fixed, *seeds.rows)) not in self._asked:
                self._asked[key] = self._part(relation, tuple(fixed), seeds) if fixed else self.all(relation)
            return self._asked[key]
        self._requests[relation] += 1
        seeds = distinct(bound)
        nearly_all = seeds.width == 1 and seeds.size > max(1000, len(self.values.listed) // 2)
        if nearly_all or self._requests[relation] > REQUESTS:
            return self.all(relation)
        return self._part(relation, positions, seeds)

    def _part(self, relation: str, positions: Positions, seeds: IdTable) -> IdTable:
        rules = self.database.rules(relation)
        if steady := rewrite.persistent(rules, positions):
            names, seeds = rewrite.heads(rules), distinct(seeds.project([positions.index(at) for at in steady]))
            rules = [rule if rewrite.split(rule, names)[0] else rewrite.seeded(rule, steady) for rule in rules]
            return self._derive(rules, {SEEDS: lambda: [seeds]})[relation]
        local = {SEEDS: lambda: [seeds]}
        # A context costs a search for each seed. It also skips the facts on the way, which a proof needs.
        cheap = self.kept is None and (seeds.size <= FEW_SEEDS or rewrite.transitive(rules))
        if cheap and (both := rewrite.context(rules, relation, positions)):
            places = {name: [table].copy for name, table in self._derive(both[0], local).items()}
            return self._derive(both[1], places).get(relation) or IdTable(len(rules[0].head.terms), [])
        guarded = rewrite.magic(rules, relation, positions)
        return self._derive(guarded, local)[relation] if guarded else self.all(relation)

    def _derive(self, rules: Rules, local: Local) -> dict[str, IdTable]:
        if _recursive(rules):
            found = self._fixpoint(rules, local)
        else:
            found = {
                name: self._union([r for r in rules if r.head.relation == name], local) for name in rewrite.heads(rules)
            }
        for name, table in found.items():
            self._admit(name, table)
            if self.kept is not None:
                self.kept.setdefault(name, []).append(table)
        return found

    def _union(self, rules: Rules, local: Local) -> IdTable:
        planner, width, parts = Planner(self, local), len(rules[0].head.terms), []
        for rule in rules:
            with self.working_on(rule):
                parts.append(self.gather(width, run(planner.steps((), rule.body, rule.head.terms), UNIT)))
        with self.working_on(rules[-1]):
            return self.gather(width, parts)

    def _fixpoint(self, rules: Rules, local: Local) -> dict[str, IdTable]:
        meter, names, graph = Meter(), rewrite.heads(rules), rewrite.walks(rules)
        facts = {rule.head.relation: Growing(len(rule.head.terms), self.values, meter) for rule in rules}
        planner = Planner(self, {**local, **{name: each.pieces for name, each in facts.items()}}, demand=bool(local))
        exits = [rule for rule in rules if not rewrite.split(rule, names)[0]]
        readers: dict[str, list[tuple[Derivation, list[Step]]]] = {name: [] for name in names}
        for rule in rules:
            for goal in rewrite.split(rule, names)[0]:
                rest = tuple(each for each in rule.body if each is not goal)
                readers[goal.relation].append((rule, planner.steps(goal.terms, rest, rule.head.terms)))
        starts = [(rule, self._union([rule], local)) for rule in exits]
        jobs: list[tuple[Derivation, Iterable[IdTable]]] = [(rule, (table,)) for rule, table in starts if table.size]
        computing = self.max_facts is None and any(_computes(rule) for rule in rules if rule not in exits)
        read = {goal.relation for rule in rules for goal in matches(rule.body)} - names - local.keys()
        size, rounds, numbers = 0, 0, len(self.values.listed)
        with self.working_on(rules[0]):
            while jobs:
                new: dict[str, list[IdTable]] = {}
                for rule, pieces in jobs:
                    self._working[-1] = rule
                    for piece in pieces:
                        meter.add(piece.size)
                        if graph and meter.heavy:
                            return {rule.head.relation: self._search(*graph, [table for _, table in starts], local)}
                        if (piece := facts[rule.head.relation].add(piece)).size:
                            new.setdefault(rule.head.relation, []).append(piece)
                            size += piece.size
                            self._check(size)
                            # Finding a fact again is cheaper than keeping one, but a runaway may do little else.
                            spent = max(size, meter.work // 20)
                            if computing and (rounds > MAX_ROUNDS or spent > MAX_COMPUTED):
                                self._check_arithmetic(rounds, spent, len(self.values.listed) - numbers, read)
                rounds += 1
                jobs = []
                for name, parts in new.items():
                    delta = parts[0] if len(parts) == 1 else concat(parts[0].width, parts)
                    jobs += [(rule, run(steps, delta)) for rule, steps in readers[name]]
        return {name: each.whole() for name, each in facts.items()}

    def _search(self, moving: int, edges: Rules, starts: list[IdTable], local: Local) -> IdTable:
        from rulewright.engine.chaining.fact_sets import search

        order = [*(at for at in range(starts[0].width) if at != moving), moving]
        seeds, graph = concat(len(order), starts), self._union(edges, local)
        found = search(seeds.project(order), graph, self.limit) if graph.size else distinct(seeds.project(order))
        with self.working_on(edges[0]):
            self._check(found.size)
        return found.project([order.index(at) for at in range(len(order))])

    @contextmanager
    def working_on(self, rule: Derivation) -> Iterator[None]:
        self._working.append(rule)
        try:
            yield
        except OverflowError:
            raise self._stop("computes a number that is too large", "Bound it with a test.") from None
        finally:
            self._working.pop()

    def _check(self, size: int) -> None:
        # A query's answers are often the very facts that are held, so those are not counted twice.
        if size + self._held * isinstance(self._working[-1].source, m.Clause) > self.limit:
            raise self._stop(f"is still growing at the limit of {self.limit:,} derived facts")

    def _check_arithmetic(self, rounds: int, facts: int, numbers: int, read: Iterable[str]) -> None:
        # Counting along other facts can take a round and a new number for each of them. Only beyond that is it suspect.
        spare = sum(size for size in map(self.size, read) if size < 1e12)
        if rounds > MAX_ROUNDS + spare:
            raise self._stop(f"is still growing at the limit of {MAX_ROUNDS:,} rounds for recursion with arithmetic")
        if (facts if rounds > spare else numbers) > MAX_COMPUTED + spare:
            raise self._stop(f"is still growing at the limit of {MAX_COMPUTED:,} facts for recursion with arithmetic")

    def _stop(self, fault: str, cure: str = "") -> LimitError:
        source = self._working[-1].source
        what = f'The rule for "{source.head.relation}"' if isinstance(source, m.Clause) else "The query"
        cure = cure or f"Bound it with a test or, if it does end, use {Setting('max_facts')} to raise the limit."
        return LimitError(f"{what} {fault}. {cure}\n  {show(source)}")

    def _admit(self, relation: str, table: IdTable) -> None:
        """Hold derived facts to their relation's declaration."""
        declared = self.database.logic.declared.get(relation)
        for at, column in enumerate(declared.columns if declared else ()):
            cells = [self.values.listed[each] for (each,) in distinct(table.project([at])).rows]
            try:
                check_values(column, (cell for cell in cells if cell is not None and firm(column)), None, held=True)
            except RuleError as error:
                raise RuleError(f'A rule derives a fact that "{relation}" cannot hold: {error.message}') from None


def _recursive(rules: Rules) -> bool:
    names = rewrite.heads(rules)
    return any(rewrite.split(rule, names)[0] for rule in rules)


def _computes(rule: Derivation) -> bool:
    """Whether a rule's head can hold a number that arithmetic made."""
    listed = set().union(*(goal.shared for goal in rule.body if isinstance(goal, Match)))
    tests = (goal.source for goal in every_goal(rule.body) if isinstance(goal, Test))
    return not rule.head.shared <= listed and any(isinstance(node, m.Arith) for node in walk(*tests))
