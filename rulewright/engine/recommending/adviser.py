"""Finds the action rules that a record can follow, and ranks them by expected gain less cost.

A set of rules is the bits of an integer, in the order in which the rules are written. Matching starts from all the
rules. Each of the record's cells, and each constraint, strikes some off.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import cache, lru_cache
from math import isfinite
from typing import Any, NamedTuple, TypeVar

from rulewright.bits import lowest_first, mask_of
from rulewright.engine.changes.costs import tidy_cost
from rulewright.engine.changes.moves import move, start
from rulewright.engine.changes.shrinkage import expected_shift
from rulewright.engine.deciding.record.compile import holds
from rulewright.engine.recommending.advice import Advice, Basis, Moves
from rulewright.engine.recommending.constraints import ALL_RULES, Guard
from rulewright.engine.recommending.forecast import Forecast, RiskModel
from rulewright.engine.recommending.steps import Landing, Step, land, steps_of
from rulewright.engine.snapshot import Snapshot
from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.grammar.partition import Partition, partitions, subject
from rulewright.grammar.walk import conjuncts, names

UNUSABLE = -1  # in place of a partition's cell, for a value that is absent or not valid
# Records that match the same rules and have the same forecasts share one ranking. A ranking may hold every rule, so
# the more rules there are, the fewer are kept.
MOST_RANKINGS, MOST_ADVICE_KEPT = 4096, 2_000_000

Key = TypeVar("Key", bound=Hashable)


class Matches(NamedTuple):
    """All that one record's ranking depends on, besides what the better outcome is worth."""

    rules: int
    landings: tuple[tuple[Step, Landing], ...]  # for the steps that depend on where the record stands
    forecasts: tuple[tuple[Forecast, int], ...]  # each with the rules that have its effect


class _Rule(NamedTuple):
    """What is the same about an action rule for every record."""

    name: str
    action: m.Action
    steps: tuple[Step, ...]
    fixed_moves: Moves  # those of its steps that go from one value to another
    fixed_cost: float
    expected_shift: float


class _Test(NamedTuple):
    """A condition that the engine decides for each record, the attributes that it needs, and the rules that have it."""

    condition: m.Condition
    inputs: frozenset[str]
    rules: int


class Adviser:
    """A snapshot's action rules, indexed by what they ask of a record.

    `needed` are the attributes that the rules test or change. `attributes` also has those that constraints and risk
    models read, which a record may do without.
    """

    @staticmethod
    def of(snapshot: Snapshot) -> Adviser:
        return snapshot.built(_build, None)

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, rulebook = snapshot, snapshot.rulebook
        actions = rulebook.of(m.Action)
        if not actions:
            raise DataError("The rules hold no action rule. Mine some from a table, or write them.")
        self._cost = cache(lambda name, old, new: move(rulebook.attributes[name], old, new)[1])
        self._rules = [self._prepare(action, number) for number, action in enumerate(actions, 1)]
        self._allowed = mask_of(i for i, rule in enumerate(self._rules) if isfinite(rule.fixed_cost))

        by_step = _rules_by(rule.steps for rule in self._rules)
        by_effect = _rules_by([action.effect] for action in actions)
        by_test = _rules_by(conjuncts(action.when) for action in actions)
        for step, rules in by_step.items():
            can_start = start(m.Change(step.attribute, step.old, step.new))
            by_test[can_start] = by_test.get(can_start, 0) | rules

        self._open_steps = {step: rules for step, rules in by_step.items() if not step.is_fixed}
        self._effect_tests = [
            _Test(start(effect), frozenset([effect.attribute]), rules)
            for effect, rules in by_effect.items()
            if effect.attribute in rulebook.attributes
        ]
        models = ((RiskModel.of(snapshot, effect), rules) for effect, rules in by_effect.items())
        self._models = [(model, rules) for model, rules in models if model]
        constraints = [claim for claim in rulebook.of(m.Claim) if claim.kind == "constraint"]
        self._guards = [Guard(claim, rulebook, by_step) for claim in constraints]

        self.needed = {name: rulebook.attributes[name] for name in self._inputs(*by_test)}
        read = set(self.needed).union(
            *(guard.reads for guard in self._guards),
            *(test.inputs for test in self._effect_tests),
            *(model.inputs for model, _ in self._models),
        )
        self.attributes = {name: attribute for name, attribute in rulebook.attributes.items() if name in read}
        self._index_tests(by_test)
        records_repeat = all(model.records_repeat for model, _ in self._models)
        kept = min(MOST_RANKINGS, MOST_ADVICE_KEPT // len(actions)) if records_repeat else 0
        self.rank = lru_cache(kept)(self._rank)

    def _prepare(self, action: m.Action, number: int) -> _Rule:
        steps = steps_of(action)
        moves: Any = tuple((step.attribute, step.old, step.new) for step in steps if step.is_fixed)
        cost = tidy_cost(sum(self._cost(*each) for each in moves))
        return _Rule(action.name or f"action#{number}", action, steps, moves, cost, expected_shift(action))

    def _inputs(self, *conditions: m.Condition) -> list[str]:
        rulebook = self._snapshot.rulebook
        return [name for name in rulebook.needs(names(*conditions)) if name in rulebook.attributes]

    def _index_tests(self, by_test: Mapping[m.Condition, int]) -> None:
        """Index the tests of one attribute against constants. The engine decides the others record by record."""
        # A partition cannot order timestamps, or hold lists.
        plain = {name: x for name, x in self.needed.items() if x.type != "timestamp" and not m.is_list(x.type)}
        self._indexes = {name: _RulesByCell(partition) for name, partition in partitions(plain, by_test).items()}
        self._other_tests: list[_Test] = []
        for test, rules in by_test.items():
            name = subject(test)
            if name in self._indexes:
                self._indexes[name].add(test, rules)
            else:
                self._other_tests.append(_Test(test, frozenset(self._inputs(test)), rules))

    def match(self, cells: Mapping[str, Any], problems: list[str]) -> Matches:
        """The rules for a record's valid cells. One that reads any other cell is passed over, and `problems` grows."""
        values = {}
        for name, value in cells.items():
            if value is not None or self.attributes[name].optional:
                values[name] = value
            elif name in self.needed:
                problems.append(f"`{name}` is missing")
        live = self._passing_tests(values)

        landings: dict[Step, Landing] = {}
        for step, rules in self._open_steps.items():
            if live & rules:
                landings[step] = land(self.attributes[step.attribute], step, values[step.attribute])
                if not isfinite(landings[step].cost):
                    live &= ~rules
        for guard in self._guards:
            live = guard.passing(self._snapshot, values, live, landings)

        forecasts = []
        for model, rules in self._models:
            if live & rules:
                forecast = model.forecast(values)
                if forecast is None:
                    problems.append(f"{model.why_no_forecast(values)}, so the gain is the rule's average")
                else:
                    forecasts.append((forecast, rules))
        return Matches(live, tuple(landings.items()), tuple(forecasts))

    def _passing_tests(self, values: Mapping[str, Any]) -> int:
        live = self._allowed
        for name, index in self._indexes.items():
            live &= index[index.partition.cell(values[name]) if name in values else UNUSABLE]
        for test, inputs, rules in self._other_tests:
            if live & rules and not (values.keys() >= inputs and holds(self._snapshot, test, values)):
                live &= ~rules
        # A record need not hold its outcome. If it does, that must be the one that the rule changes from.
        for test, (target,), rules in self._effect_tests:
            if live & rules and values.get(target) is not None and not holds(self._snapshot, test, values):
                live &= ~rules
        return live

    def _rank(self, matches: Matches, worth: float) -> list[Advice]:
        """The matching rules as advice, best first. The list is shared, and must not be changed."""
        # The sort is stable, so of equals the rule that is written first comes first.
        return sorted(self._advice(matches, worth), key=lambda each: (-each.net, each.cost, len(each.moves)))

    def _advice(self, matches: Matches, worth: float) -> Iterator[Advice]:
        """Each matching rule that does no harm, with this record's own moves, cost and gain."""
        landings, attributes = dict(matches.landings), self._snapshot.rulebook.attributes
        for position in lowest_first(matches.rules):
            rule = self._rules[position]
            moves, cost = rule.fixed_moves, rule.fixed_cost
            if len(moves) < len(rule.steps):
                ends = [landings.get(step) or Landing(step.old, step.new, 0.0) for step in rule.steps]
                moves = tuple([(step.attribute, end.old, end.new) for step, end in zip(rule.steps, ends)])
                cost = tidy_cost(cost + sum([end.cost for end in ends]))

            shift: float | None = rule.expected_shift
            basis: Basis = "rule average"
            risk = None
            for forecast, rules in matches.forecasts:
                if rules >> position & 1:
                    shift, risk, basis = forecast.shift(moves, rule.expected_shift), forecast.risk, forecast.model.basis
            if shift is None or shift < 0:
                continue
            gain = tidy_cost(worth * shift)
            if risk is not None:
                gain = min(gain, worth * risk)  # Not even rounding may lift a gain above this.
            yield Advice(rule.name, moves, cost, gain, shift, risk, basis, rule.action, attributes)


def _build(snapshot: Snapshot, _key: None) -> Adviser:
    return Adviser(snapshot)


def _rules_by(keys_of_each_rule: Iterable[Iterable[Key]]) -> dict[Key, int]:
    """For each key, the set of the rules that have it."""
    positions: dict[Key, list[int]] = defaultdict(list)
    for position, keys in enumerate(keys_of_each_rule):
        for key in keys:
            positions[key].append(position)
    return {key: mask_of(own) for key, own in positions.items()}


class _RulesByCell(dict[int, int]):
    """For each cell of an attribute's partition, the rules whose tests of it all pass. Each is found on first use."""

    def __init__(self, partition: Partition) -> None:
        self.partition = partition
        self._tests: list[tuple[int, int]] = []

    def add(self, test: m.Condition, rules: int) -> None:
        self._tests.append((self.partition.mask(test), rules))

    def __missing__(self, cell: int) -> int:
        passing = ALL_RULES
        for passing_cells, rules in self._tests:
            if cell == UNUSABLE or not passing_cells >> cell & 1:
                passing &= ~rules
        self[cell] = passing
        return passing
