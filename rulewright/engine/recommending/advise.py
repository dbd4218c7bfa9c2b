"""Advice: the action rules that apply to a record, ranked by expected gain less cost.

Sets of rules are bits of an integer, in the order of their rank. Each of a record's cells, and each constraint,
strikes rules off, and what is left is read out.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import compress, islice
from math import isfinite
from typing import Any, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

from rulewright.arguments import check_count, check_number, check_positive
from rulewright.bits import mask_of
from rulewright.engine.changes.costs import tidy_cost
from rulewright.engine.changes.moves import move, sentence, start
from rulewright.engine.changes.shrinkage import expected_shift
from rulewright.engine.deciding.record.compile import holds
from rulewright.engine.recommending.constraints import Guard
from rulewright.engine.recommending.forecast import Forecast, Moves, model_for
from rulewright.engine.recommending.steps import Landing, Step, land, steps_of
from rulewright.engine.snapshot import Snapshot
from rulewright.errors import DataError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.partition import Partition, partitions, subject
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import conjuncts, names
from rulewright.records.cells import find_columns, read_cell

GAIN = 100.0  # At the default cost of 1, a change then pays for itself if it adds one point of chance.
_FLAGS = bytes.maketrans(b"01", b"\0\1")

Worth: TypeAlias = float | str | None  # What the better outcome is worth, or the name of the column that says.


@dataclass(frozen=True, slots=True)
class Advice:
    """One action rule, as it applies to one record."""

    rule: str
    moves: Moves
    cost: float
    gain: float
    """What the better outcome is worth, times `shift`."""
    shift: float
    """The expected rise in this record's chance of the better outcome."""
    risk: float | None
    """The record's chance of the worse outcome, by a decision or a mined score. None where there is neither."""
    action: m.Action = field(repr=False)
    attributes: Mapping[str, m.Attribute] = field(repr=False, compare=False)

    @property
    def changes(self) -> dict[str, m.Value]:
        return {name: new for name, _, new in self.moves}

    @property
    def net(self) -> float:
        return tidy_cost(self.gain - self.cost)

    @property
    def confidence(self) -> float | None:
        return self.action.confidence

    def __str__(self) -> str:
        return sentence((self.attributes[name], old, new) for name, old, new in self.moves)


class Advised(list[Advice]):
    """Advice, best first. `problem` names the cells that could not be used, whose rules were passed over."""

    problem: str | None = None


def advise(
    snapshot: Snapshot,
    record: Mapping[str, Any],
    *,
    gain: Worth = None,
    count: int | None = None,
    budget: float | None = None,
) -> Advised:
    """The action rules that a record can follow, best first. The arguments are those of `Engine.advise`."""
    if not hasattr(record, "keys"):
        raise DataError(f"A record is a mapping of names to values, not a {type(record).__name__}.")
    adviser, gain, budget = prepare(snapshot, gain, count, budget)
    values: dict[str, Any] = {}
    problems = []
    for name, attribute in adviser.attributes.items():
        try:
            values[name] = read_cell(attribute, record[name])
        except KeyError:
            problems += [f"`{name}` is not in the record"] * (name in adviser.needed)
        except DataError as error:
            problems.append(str(error))
    matches = adviser.match(snapshot, values, problems)
    ranked: list[Advice] = []
    if isinstance(gain, str):
        attribute, key = worth_attribute(snapshot.rulebook, gain, record.keys())
        try:
            ranked = adviser.rank(matches, worth_of(attribute, read_cell(attribute, record[key])))
        except DataError as error:
            problems.append(str(error))
    else:
        ranked = adviser.rank(matches, gain)
    if budget is not None:
        ranked = [advice for advice in ranked if advice.cost <= budget and advice.net > 0]
    advised = Advised(best(ranked, count))
    advised.problem = "; ".join(dict.fromkeys(problems)) or None
    return advised


def best(ranked: Iterable[Advice], count: int | None) -> Iterable[Advice]:
    """All the advice, or with a `count` the first so many that each have different changes."""
    return ranked if count is None else islice(_different(ranked), count)


def worth_attribute(rulebook: Rulebook, name: str, columns: Iterable[Any]) -> tuple[m.Attribute, Any]:
    """How to read the column that holds each record's worth, and its name among the given ones."""
    columns = list(columns)
    if not (found := find_columns(columns, [name], required=False)):
        hint = did_you_mean(name, map(str, columns))
        raise DataError(f'gain must be a number or the name of a column, and there is no column "{name}".{hint}')
    attribute = rulebook.attributes.get(name) or m.Attribute(name, "number")
    if attribute.type not in ("number", "integer"):
        raise DataError(f'gain must be a number or a column of numbers, and "{name}" is declared as {attribute.type}.')
    return attribute, found[name]


def worth_of(attribute: m.Attribute, value: Any) -> float:
    """A record's worth, from the value in its cell."""
    if value is None:
        raise DataError(f"`{attribute.name}` is missing")
    if value < 0 or value in attribute.code_values:
        raise DataError(f"`{attribute.name}` is {value:g}, which is not an amount that an outcome can be worth")
    return float(value)


# By snapshot, because verdicts on constraints last only as long as the facts that they read.
_advisers: WeakKeyDictionary[Snapshot, Adviser] = WeakKeyDictionary()


def prepare(snapshot: Snapshot, gain: Any, count: Any, budget: Any) -> tuple[Adviser, float | str, float | None]:
    """The snapshot's adviser, with the gain and the budget once they are checked."""
    if count is not None:
        check_count("count", count)
    if budget is not None:
        budget = check_number("budget", budget)
    if not isinstance(gain, str):
        gain = GAIN if gain is None else check_positive("gain, which is what the better outcome is worth,", gain)
    if (adviser := _advisers.get(snapshot)) is None:
        adviser = _advisers[snapshot] = Adviser(snapshot.rulebook, GAIN if isinstance(gain, str) else gain)
    return adviser, gain, budget


class Matches(NamedTuple):
    """The rules that a record can follow, and what it takes to settle their moves and shifts."""

    rules: int
    values: Mapping[str, Any]
    landings: Mapping[Step, Landing]
    forecasts: list[tuple[Forecast, int]]  # each with the rules that have its effect


class Adviser:
    """A rulebook's action rules, indexed by what they ask of a record, and ranked ahead for the first gain asked."""

    def __init__(self, rulebook: Rulebook, gain: float) -> None:
        self.rulebook, self.gain = rulebook, gain
        actions = rulebook.of(m.Action)
        if not actions:
            raise DataError("The rules hold no action rule. Mine some with `rulewright actions`, or write them.")
        self._cost = cache(lambda name, old, new: move(rulebook.attributes[name], old, new)[1])
        written = [self._advice(action, number) for number, action in enumerate(actions, 1)]
        # Where each rule was written settles a tie, whichever gain came first.
        self.positions = sorted(range(len(written)), key=lambda position: _rank(written[position]))
        self.ranked = [written[position] for position in self.positions]
        self.steps = [steps_of(advice.action) for advice in self.ranked]
        tests: dict[m.Condition, list[int]] = defaultdict(list)
        changes: dict[Step, list[int]] = defaultdict(list)
        effects: dict[m.Change, list[int]] = defaultdict(list)
        for place, advice in enumerate(self.ranked):
            for test in conjuncts(advice.action.when):
                tests[test].append(place)
            for step in self.steps[place]:
                changes[step].append(place)
            effects[advice.action.effect].append(place)
        for step, places in changes.items():
            tests[start(m.Change(step.attribute, step.old, step.new))] += places
        self.changes = {change: mask_of(places) for change, places in changes.items()}
        self.open = {change: rules for change, rules in self.changes.items() if not change.is_fixed}
        self.allowed = mask_of(place for place, advice in enumerate(self.ranked) if isfinite(advice.cost))
        self.effects = [
            (start(effect), effect.attribute, mask_of(places))
            for effect, places in effects.items()
            if effect.attribute in rulebook.attributes
        ]
        self.modelled = [
            (model, effect, mask_of(places))
            for effect, places in effects.items()
            if (model := model_for(rulebook, effect))
        ]
        self.harmful = mask_of(place for place, advice in enumerate(self.ranked) if advice.shift < 0)

        self.needed = dict.fromkeys(self._inputs(*tests))
        self.guards = [
            Guard(claim, rulebook, self.changes) for claim in rulebook.of(m.Claim) if claim.kind == "constraint"
        ]
        read = {*self.needed, *(name for guard in self.guards for name in guard.reads), *(e[1] for e in self.effects)}
        read.update(rulebook.needs([model for model, _, _ in self.modelled]))
        self.attributes = {name: attribute for name, attribute in rulebook.attributes.items() if name in read}
        cuts = partitions({name: self.attributes[name] for name in self.needed}, tests)
        self.sieves = {name: _Sieve(cut) for name, cut in cuts.items()}
        self.others = []
        for test, places in tests.items():
            if (sieve := self.sieves.get(subject(test) or "")) is not None:
                sieve.tests.append((sieve.cut.mask(test), mask_of(places)))
            else:
                self.others.append((test, set(self._inputs(test)), mask_of(places)))

    def _inputs(self, *conditions: m.Condition) -> list[str]:
        return [name for name in self.rulebook.needs(names(*conditions)) if name in self.rulebook.attributes]

    def _advice(self, action: m.Action, number: int) -> Advice:
        """The rule as advice, with those of its moves that are the same for every record."""
        moves: Any = tuple((step.attribute, step.old, step.new) for step in steps_of(action) if step.is_fixed)
        cost = tidy_cost(sum(self._cost(*each) for each in moves))
        name, shift = action.name or f"action#{number}", expected_shift(action)
        return Advice(name, moves, cost, tidy_cost(self.gain * shift), shift, None, action, self.rulebook.attributes)

    def match(self, snapshot: Snapshot, values: dict[str, Any], problems: list[str]) -> Matches:
        """The rules for a record's valid cells. One that reads any other cell is passed over, and `problems` grows."""
        for name in [name for name, value in values.items() if value is None and not self.attributes[name].optional]:
            del values[name]
            problems += [f"`{name}` is missing"] * (name in self.needed)
        live = self.allowed
        for name, sieve in self.sieves.items():
            live &= sieve[sieve.cut.cell(values[name]) if name in values else -1]
        for test, inputs, rules in self.others:
            if live & rules and not (values.keys() >= inputs and holds(snapshot, test, values)):
                live &= ~rules
        for test, name, rules in self.effects:
            if live & rules and values.get(name) is not None and not holds(snapshot, test, values):
                live &= ~rules
        # A move into a band, or from any value, depends on where the record stands.
        landings: dict[Step, Landing] = {}
        for step, rules in self.open.items():
            if live & rules:
                landings[step] = land(self.attributes[step.attribute], step, values[step.attribute])
                live &= -1 if isfinite(landings[step].cost) else ~rules
        for guard in self.guards:
            live = guard.passing(snapshot, values, live, landings)

        forecasts, harmful = [], self.harmful
        for model, effect, rules in self.modelled:
            if live & rules:
                forecast = Forecast(snapshot, model, effect, values)
                if forecast.risk is None:
                    problems.append(_undecided(model, forecast.lacking))
                else:
                    forecasts.append((forecast, rules))
                    harmful &= ~rules
        return Matches(live & ~harmful, values, landings, forecasts)

    def rank(self, matches: Matches, gain: float) -> list[Advice]:
        """The matching rules as advice, best first, where the better outcome is worth `gain`."""
        if gain == self.gain and not matches.landings and not matches.forecasts:
            return list(compress(self.ranked, _flags(matches.rules)))
        found: list[tuple[int, Advice]] = []
        others = matches.rules
        for forecast, rules in matches.forecasts:
            found += self._settled(matches, matches.rules & rules, gain, forecast)
            others &= ~rules
        found += self._settled(matches, others, gain, None)
        found.sort(key=lambda each: (*_rank(each[1]), each[0]))
        return [advice for _, advice in found]

    def _settled(
        self, matches: Matches, rules: int, gain: float, forecast: Forecast | None
    ) -> Iterator[tuple[int, Advice]]:
        """Where each of these rules was written, and its advice with this record's own moves, cost and gain."""
        values, landings = matches.values, matches.landings
        risk = forecast.risk if forecast else None
        most = gain if risk is None else gain * risk  # Not even rounding may lift a gain above this.
        for place in compress(range(len(self.ranked)), _flags(rules)):
            advice, steps = self.ranked[place], self.steps[place]
            moves, cost = advice.moves, advice.cost
            if len(moves) < len(steps):
                ends = [landings.get(step) or Landing(step.new, 0.0) for step in steps]
                moves = tuple([(step.attribute, values[step.attribute], end.value) for step, end in zip(steps, ends)])
                cost = tidy_cost(cost + sum([end.cost for end in ends]))
            shift = forecast.shift(moves, advice.shift) if forecast else advice.shift
            if shift is not None and shift >= 0:
                gained = min(tidy_cost(gain * shift), most)
                own = Advice(advice.rule, moves, cost, gained, shift, risk, advice.action, advice.attributes)
                yield self.positions[place], own


class _Sieve(dict[int, int]):
    """For each cell of an attribute, the rules whose tests of it all pass. Cell -1 is an unusable value."""

    def __init__(self, cut: Partition) -> None:
        self.cut = cut
        self.tests: list[tuple[int, int]] = []

    def __missing__(self, cell: int) -> int:
        passing = -1
        for cells, rules in self.tests:
            if cell < 0 or not cells >> cell & 1:
                passing &= ~rules
        self[cell] = passing
        return passing


def _flags(rules: int) -> bytes:
    """A byte for each rule, which is 1 if it is in the set."""
    return bin(rules)[:1:-1].encode().translate(_FLAGS)


def _undecided(model: str, lacking: list[str]) -> str:
    cause = f"needs `{lacking[0]}`" if lacking else "has no outcome for this record"
    return f"`{model}` {cause}, so the gain is the rule's average"


def _different(ranked: Iterable[Advice]) -> Iterator[Advice]:
    """Without advice whose changes some better advice has already named."""
    seen = set()
    for advice in ranked:
        if (moves := frozenset(advice.moves)) not in seen:
            seen.add(moves)
            yield advice


def _rank(advice: Advice) -> tuple[float, float, int]:
    return -advice.net, advice.cost, len(advice.action.changes)
