"""Aggregates inside recursion.

Each such aggregate becomes a relation of *totals*, with a fact for each group. Rules read that in its place, so once
the totals are known, the rest is plain Datalog. The totals are found in one of two ways:

- *Eagerly*, in one semi-naive run, in which an improved total is just one more fact. What was derived from an earlier
  total does no harm, since the rules are monotone.
- *In stages*, where a sum reads values that change, and an earlier one must not be added to a later. The rules' facts
  and the totals are updated in turn, until neither changes. Proofs use these stages too.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, TypeAlias

from rulewright.engine.chaining import rewrite
from rulewright.engine.chaining.growing import Growing, Meter
from rulewright.engine.chaining.pipeline import Planner, Pruning, Step, gather, run
from rulewright.engine.chaining.rewrite import Rules
from rulewright.engine.chaining.seminaive import Fixpoint, Sink
from rulewright.engine.chaining.tables import UNIT, IdTable, Positions, arrays, concat, distinct, empty, small
from rulewright.engine.chaining.values import Row, sort_key
from rulewright.engine.chaining.versions import Facts
from rulewright.errors import LimitError, RuleError
from rulewright.grammar import model as m
from rulewright.grammar.datalog.goals import (
    Body,
    Derivation,
    Fold,
    Goal,
    Match,
    Present,
    Some,
    Test,
    assignment,
    lists_groups,
    matches,
    present,
    spread,
)
from rulewright.grammar.datalog.monotone import Recursion, Sign, reads
from rulewright.grammar.datalog.program import components
from rulewright.grammar.text.printer import show

Stage: TypeAlias = Mapping[str, Facts]  # totals, and the facts that follow from them
# Derives the facts of some rules from these relations, and updates them when it is called again with newer ones.
Updater: TypeAlias = Callable[[Stage], Stage]

TOTAL = "\0total "
SPARE_STAGES = 5000  # beyond one for each group. A sum around a cycle takes so many if it passes on 99% of itself.
WAITING = 64  # pieces of offers, before they are cut down to the best of each group
_ENDLESS = "A cycle may improve it for ever, as one of negative length does a shortest path."


@dataclass(frozen=True)
class Total:
    """An aggregate as a relation, whose columns are `keys` and the result."""

    fold: Fold
    keys: tuple[str, ...]
    listing: Derivation  # whose body gives the aggregate's matches, in every group

    @property
    def is_extreme(self) -> bool:
        return self.fold.source.function in ("min", "max")


@dataclass(frozen=True)
class Totals:
    """A recursion through aggregates, in the forms that are run."""

    totals: dict[str, Total]
    rules: Rules  # the user's, reading the totals
    eager: Rules  # the same for totals that improve, and rules that offer each match to its total
    folding: Rules  # that work out each total from complete relations
    signs: Sequence[Sign]
    in_stages: bool

    def seeded(self, positions: Positions) -> Totals:
        """For just the seeds' values at these positions, which the recursion must carry unchanged."""
        names = rewrite.heads(self.eager)
        rules, eager = (rewrite.seed_exits(each, positions, names) for each in (self.rules, self.eager))
        return replace(self, rules=rules, eager=eager, folding=rewrite.seed_exits(self.folding, positions, ()))


def lower_totals(recursion: Recursion) -> Totals:
    names, totals = rewrite.heads(recursion.rules), dict[str, Total]()
    for fold, listing in recursion.folds.items():
        # In the order of the rule's head, so that a column which the recursion carries keeps its place.
        places = {term: at for at, term in enumerate(listing.head.terms)}
        keys = sorted(fold.shared, key=lambda name: (places.get(name, len(listing.head.terms)), name))
        totals[f"{TOTAL}{len(totals)} of {min(names)}"] = Total(fold, tuple(keys), listing)
    offers, folding = list[Derivation](), list[Derivation]()
    for name, total in totals.items():
        fold, body = total.fold, (*total.listing.body, *map(present, total.keys))
        if total.is_extreme:
            body += (present(str(fold.value)),)
        head = Match(name, (*total.keys, fold.value if total.is_extreme else None))
        offers += spread(Derivation(head, body, total.listing.source), lambda goal: reads(goal, names))
        groups = Some(1, (body,), fold.shared, fold.source)
        folding.append(Derivation(Match(name, (*total.keys, fold.result)), (groups, fold), total.listing.source))
    exact, eager = ([new for rule in recursion.rules for new in _reading(rule, totals, each)] for each in (True, False))
    signs = [sign._replace(rule=new) for sign in recursion.signs for new in _reading(sign.rule, totals, exact=False)]
    return Totals(totals, exact, [*offers, *eager], folding, signs, recursion.replaces)


def _reading(rule: Derivation, totals: Mapping[str, Total], exact: bool) -> list[Derivation]:
    """The rule with totals in place of its aggregates. A sum or a count of nothing is 0, which takes a rule more."""
    names = {total.fold: name for name, total in totals.items()}
    own_groups = {id(goal.source) for goal in rule.body if lists_groups(goal)}
    replaced = {id(fold.source) for fold in names}
    choices: list[list[Body]] = []
    for goal in rule.body:
        if isinstance(goal, Fold) and goal in names:
            name, total = names[goal], totals[names[goal]]
            choices.append([(Match(name, (*total.keys, goal.result)),)])
            if not total.is_extreme and id(goal.source) not in own_groups:
                zero = Test(m.Compare(m.Var(goal.result), "=", m.Const(0)))
                no_matches = Some(0, ((Match(name, (*total.keys, None)),),), goal.shared, goal.source)
                choices[-1].append((zero, no_matches) if exact else (zero,))
        elif not (lists_groups(goal) and id(goal.source) in replaced):
            choices.append([(goal,)])
    return [replace(rule, body=sum(choice, ())) for choice in product(*choices)]


class _Passing:
    """A relation that is only a step from one total to the next, so its facts need not be kept."""

    def add(self, table: IdTable) -> IdTable:
        return table


class _Offers:
    """Collects the matches that are offered to a total, and then says which groups they improve."""

    def __init__(self, total: Total, planner: Planner) -> None:
        self.total, self.values, self.width = total, planner.source.values, len(total.keys) + 1
        self._waiting: list[IdTable] = []
        self._greatest = total.fold.source.function == "max"
        self._order = planner.source.orders.get(total.fold, ())
        self._planner, self._steps = planner, list[Step]()
        # Each group's value is in one of these two. Arrays serve from the first large round, if they can.
        self._best: dict[Row, int] = {}
        self._by_key: Any = None
        self._fits_arrays = total.is_extreme and not self._order and len(total.keys) == 1

    @property
    def groups(self) -> int:
        return self._by_key.size if self._by_key else len(self._best)

    def add(self, table: IdTable) -> IdTable:
        self._waiting.append(table if self._by_key else self._reduced(table))
        if len(self._waiting) > WAITING:
            self._waiting = [self._reduced(concat(self.width, self._waiting))]
        return empty(table.width)

    def may_improve(self, groups: Any, amounts: Any) -> Any:
        """See `Pruning`. Until the totals are held in arrays, every offer with an amount may."""
        return self._by_key.may_improve(groups, amounts) if self._by_key else amounts == amounts

    def _reduced(self, table: IdTable) -> IdTable:
        if self.total.is_extreme and not self._order and not small(table.size):
            return arrays("totals").extremes(table, self.values, self._greatest)
        return distinct(table)

    def improved(self) -> IdTable:
        offered, self._waiting = concat(self.width, self._waiting), []
        if not offered.size:
            return offered
        if self._fits_arrays and (self._by_key or not small(offered.size)):
            if better := self._in_arrays(offered):
                return better
            self._best, self._by_key, self._fits_arrays = {row[:-1]: row[-1] for row in self.table().rows}, None, False
        found = self._extremes(offered) if self.total.is_extreme else self._sums(distinct(offered))
        self._best |= found
        return IdTable(self.width, [(*group, value) for group, value in found.items()], unique=True)

    def _in_arrays(self, offered: IdTable) -> IdTable | None:
        if not self._by_key:
            by_key = arrays("totals").BestByKey(self.values, self._greatest)
            if self._best and not by_key.improve(self.table()):
                return None
            self._by_key = by_key
        return self._by_key.improve(offered)

    def _extremes(self, table: IdTable) -> dict[Row, int]:
        found: dict[Row, int] = {}
        listed, best, greatest = self.values.listed, self._best, self._greatest
        rank: Callable[[Any], Any] = self._order.index if self._order else sort_key
        for row in table.rows:
            group, value = row[:-1], row[-1]
            old = found.get(group) or best.get(group)
            if old is None or (old != value and (rank(listed[value]) > rank(listed[old])) == greatest):
                found[group] = value
        return found

    def _sums(self, table: IdTable) -> dict[Row, int]:
        """Each group with a new match is added up afresh, so the result is that of any other sum."""
        keys, fold = self.total.keys, self.total.fold
        self._steps = self._steps or self._planner.steps(keys, (fold,), (*keys, fold.result))
        rows = (row for piece in run(self._steps, table.project(range(len(keys)))) for row in piece.rows)
        return {row[:-1]: row[-1] for row in rows if self._best.get(row[:-1]) != row[-1]}

    def table(self) -> IdTable:
        if self._by_key:
            return self._by_key.table()
        return IdTable(self.width, [(*group, value) for group, value in self._best.items()])


def run_eagerly(program: Totals, outer: Planner) -> dict[str, Facts]:
    """The totals of a recursion that need not be run in stages."""
    meter, values, rules = Meter(), outer.source.values, program.eager
    growing = {rule.head.relation: Growing(len(rule.head.terms), values, meter) for rule in rules}
    prunings: dict[Goal, Pruning] = {}
    planner = replace(outer, local={**outer.local, **growing}, prunings=prunings)
    offers = {name: _Offers(total, planner) for name, total in program.totals.items()}
    only_passed_on = _passed_on(program)
    for name, each in offers.items():
        prunings |= {goal: Pruning(group, each.may_improve) for goal, group in _offering(name, rules, only_passed_on)}
    sinks: dict[str, Sink] = {name: _Passing() if name in only_passed_on else each for name, each in growing.items()}
    fixpoint = Fixpoint(rules, planner, sinks | offers, meter)

    def check_runaway(spent: int) -> None:
        # As in Bellman and Ford's algorithm, a total that takes more steps than there are groups has met a cycle.
        groups = sum(each.groups for each in offers.values())
        if fixpoint.rounds > groups * len(growing):
            fixpoint.limits.check_arithmetic(fixpoint.rounds, spent, spent, 0, _ENDLESS)

    fixpoint.on_runaway = check_runaway
    exits = [rule for rule in rules if not rewrite.split(rule, growing)[0]]
    jobs = [(rule, run(planner.steps((), rule.body, rule.head.terms), UNIT)) for rule in exits]
    try:
        while jobs:
            fixpoint.run(list(jobs))
            jobs = []
            for name, each in offers.items():
                with fixpoint.limits.working_on(each.total.listing):
                    if (new := each.improved()).size:
                        fixpoint.count(new if name in only_passed_on else growing[name].add(new))
                        jobs += fixpoint.jobs(name, new)  # type: ignore[arg-type]
    except LimitError:
        _check_signs(program, planner)  # That would be the cause.
        raise
    _check_signs(program, planner)
    return {name: Facts(each.table(), is_set=True) for name, each in offers.items()}


def _passed_on(program: Totals) -> set[str]:
    """The relations whose new facts are joined once, and never looked at again."""
    if program.signs or not all(total.is_extreme for total in program.totals.values()):
        return set()
    names = rewrite.heads(program.eager)
    needed, direct = set[str](), {name: list[str]() for name in names - program.totals.keys()}
    for rule in program.eager:
        read = [goal.relation for goal in rewrite.split(rule, names)[0]]
        needed.update(read if len(read) > 1 else ())
        direct.get(rule.head.relation, []).extend(name for name in read if name in direct)
    for group in components(direct):  # A cycle that passes no total ends only because repeats are dropped.
        needed.update(group if len(group) > 1 or group[0] in direct[group[0]] else ())
    return names - needed


def _offering(total: str, rules: Rules, only_passed_on: Set[str]) -> Iterator[tuple[Test, str]]:
    """The goals that compute an amount only for it to be offered to a total, each with its group's variable.

    In shortest paths, that is `?d + ?w` in `hop(?y, ?d + ?w)`, where just `min(?d for hop(?y, ?d))` reads `hop`.
    """
    readers = Counter(goal.relation for rule in rules for goal in matches(rule.body))
    for offer in rules:
        goal = _offered_whole(offer) if offer.head.relation == total else None
        if goal is None or goal.relation not in only_passed_on or readers[goal.relation] > 1:
            continue
        for rule in (rule for rule in rules if rule.head.relation == goal.relation):
            group, amount = (rule.head.terms[goal.terms.index(term)] for term in offer.head.terms)
            if isinstance(group, str) and group != amount:
                tests = (test for test in rule.body if isinstance(test, Test))
                yield from ((test, group) for test in tests if assignment(test, test.shared - {amount}))


def _offered_whole(offer: Derivation) -> Match | None:
    """The one goal of a rule that offers every fact of a relation to a total with one key."""
    goal, *others = offer.body
    if not isinstance(goal, Match) or len(offer.head.terms) != 2 or not goal.shared >= offer.head.shared:
        return None
    has_only_variables = len(goal.shared) + goal.terms.count(None) == len(goal.terms)  # and none of them twice
    return goal if has_only_variables and all(isinstance(each, Present) for each in others) else None


def stages(program: Totals, outer: Planner, updater: Callable[[Rules], Updater]) -> Iterator[Stage]:
    """Each state on the way to the answer, which is the last."""
    derive, fold, limits = updater(program.rules), updater(program.folding), outer.source.limits
    totals: Stage = {name: Facts(empty(len(total.keys) + 1), is_set=True) for name, total in program.totals.items()}
    number = 0
    while True:
        number += 1
        stage = {**totals, **derive(totals)}
        yield stage
        newer = fold({name: facts for name, facts in stage.items() if name not in totals})
        settled = not any(newer[name].since(totals[name]).touched.size for name in totals)
        is_power_of_two = number.bit_count() == 1
        if settled or is_power_of_two:  # A negative amount can keep it from ever settling.
            _check_signs(program, replace(outer, local={**outer.local, **stage}))
        if settled:
            return
        if number > sum(facts.size for facts in newer.values()) + (limits.max_facts or SPARE_STAGES):
            with limits.working_on(program.folding[0]):
                raise limits.error(f"is still changing after {number:,} rounds", "A cycle may add to it for ever.")
        totals = newer


def _check_signs(program: Totals, planner: Planner) -> None:
    limits = planner.source.limits
    for amount, rule, use in program.signs:
        named = Test(m.Compare(m.Var("$amount"), "=", amount))
        negative = Test(m.Compare(m.Var("$amount"), "<", m.Const(0)))
        with limits.working_on(rule):
            found = gather(limits, 1, run(planner.steps((), (*rule.body, named, negative), ["$amount"]), UNIT))
        if found.size:
            value = show(m.Const(planner.source.values.listed[found.rows[0][0]]))
            raise RuleError(
                f'The rule for "{rule.head.relation}" {use} {value} inside a recursion. With a negative amount, that '
                f"is not monotone: what it derives on the way could turn out false.\n  {show(rule.source)}"
            )
