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
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from rulewright.arguments import check_count, check_positive
from rulewright.bits import mask_of
from rulewright.engine.changes.costs import tidy_cost
from rulewright.engine.changes.moves import move, sentence, start
from rulewright.engine.deciding.record.compile import holds
from rulewright.engine.recommending.constraints import Guard
from rulewright.engine.snapshot import Snapshot
from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.grammar.partition import Partition, partitions, subject
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import conjuncts, names
from rulewright.records.cells import find_columns, read_cell
from rulewright.records.text_columns import TEXT

if TYPE_CHECKING:
    import pandas as pd

    from rulewright.engine.snapshot import Snapshot
    from rulewright.records.options import ReadOptions

GAIN = 100.0  # At the default cost of 1, a change then pays for itself if it adds one point of chance.
_FLAGS = bytes.maketrans(b"01", b"\0\1")


@dataclass(frozen=True, slots=True)
class Advice:
    """One action rule, as it applies to one record. `gain` is the expected gain."""

    rule: str
    moves: tuple[tuple[str, m.Value, m.Value], ...]  # attribute, old value, new value
    cost: float
    gain: float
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
    snapshot: Snapshot, record: Mapping[str, Any], *, gain: float | None = None, count: int | None = None
) -> Advised:
    """The action rules that a record can follow, best first. `gain` is what the better outcome is worth.

    With a `count`, only the best so many, each with different changes.
    """
    if not hasattr(record, "keys"):
        raise DataError(f"A record is a mapping of names to values, not a {type(record).__name__}.")
    adviser = _adviser(snapshot, gain, count)
    values: dict[str, Any] = {}
    problems = []
    for name, attribute in adviser.attributes.items():
        try:
            values[name] = read_cell(attribute, record[name])
        except KeyError:
            problems += [f"`{name}` is not in the record"] * (name in adviser.needed)
        except DataError as error:
            problems.append(str(error))
    return adviser.advise(snapshot, values, problems, count)


def advise_frame(
    snapshot: Snapshot,
    frame: Any,
    *,
    gain: float | None = None,
    count: int | None = 1,
    options: ReadOptions | None = None,
) -> pd.DataFrame:
    """The best `count` pieces of advice for each record, under its index, or one row with no rule if it has none."""
    import pandas as pd

    from rulewright.records.columns import read_column
    from rulewright.records.read import read_table

    adviser = _adviser(snapshot, gain, count)
    frame = read_table(frame, expect=[adviser.attributes[name] for name in adviser.needed], options=options)
    found = find_columns(frame.columns, adviser.attributes, required=False) | find_columns(
        frame.columns, adviser.needed
    )
    columns: list[list[Any]] = []
    for name, actual in found.items():
        column, problems = read_column(adviser.attributes[name], frame[actual], options)
        codes, cells = pd.factorize(column.data)
        typed = [*map(column.value, cells.tolist()), None]
        columns.append([typed[code] for code in codes.tolist()])
        for row, problem in problems.items():
            columns[-1][row] = (problem,)

    # Records repeat far more often than not, so each kind is advised once.
    lines: list[tuple[Any, ...]] = []
    spans: dict[tuple[Any, ...], range] = {}
    rows: list[int] = []
    picked: list[int] = []
    for row, cells in enumerate(zip(*columns)):
        if cells not in spans:
            values = {name: cell for name, cell in zip(found, cells) if not isinstance(cell, tuple)}
            given = adviser.advise(snapshot, values, [cell[0] for cell in cells if isinstance(cell, tuple)], count)
            own: list[tuple[Any, ...]] = [
                (rank, a.rule, str(a), a.changes, a.cost, a.gain, a.net, a.confidence)
                for rank, a in enumerate(given, 1)
            ]
            spans[cells] = range(len(lines), len(lines) + max(len(own), 1))
            lines += [(*line, given.problem) for line in own or [(None,) * 8]]
        picked += spans[cells]
        rows += [row] * len(spans[cells])
    kinds = {"rank": "Int64", "rule": TEXT, "advice": TEXT, "changes": "object"}
    kinds |= dict.fromkeys(("cost", "gain", "net", "confidence"), "float") | {"problem": TEXT}
    return pd.DataFrame(lines, columns=list(kinds)).astype(kinds).take(picked).set_axis(frame.index.take(rows))


# By snapshot, because verdicts on constraints last only as long as the facts that they read.
_advisers: WeakKeyDictionary[Snapshot, Adviser] = WeakKeyDictionary()


def _adviser(snapshot: Snapshot, gain: Any, count: Any) -> Adviser:
    if count is not None:
        check_count("count", count)
    adviser = _advisers.get(snapshot)
    gain = GAIN if gain is None else check_positive("gain, which is what the better outcome is worth,", gain)
    if adviser is None or adviser.gain != gain:
        adviser = _advisers[snapshot] = Adviser(snapshot.rulebook, gain)
    return adviser


class Adviser:
    """A rulebook's action rules, ranked for one gain and indexed by what they ask of a record."""

    def __init__(self, rulebook: Rulebook, gain: float) -> None:
        self.rulebook, self.gain = rulebook, gain
        actions = rulebook.of(m.Action)
        if not actions:
            raise DataError("The rules hold no action rule. Mine some with `rulewright actions`, or write them.")
        self._cost = cache(lambda name, old, new: move(rulebook.attributes[name], old, new)[1])
        self.ranked = sorted((self._advice(action, n) for n, action in enumerate(actions, 1)), key=_rank)
        tests: dict[m.Condition, list[int]] = defaultdict(list)
        changes: dict[m.Change, list[int]] = defaultdict(list)
        effects: dict[m.Change, list[int]] = defaultdict(list)
        for place, advice in enumerate(self.ranked):
            for test in conjuncts(advice.action.when):
                tests[test].append(place)
            for change in advice.action.changes:
                changes[change].append(place)
            effects[advice.action.effect].append(place)
        for change, places in changes.items():
            tests[start(change)] += places
        self.changes = {change: mask_of(places) for change, places in changes.items()}
        self.open = {change: rules for change, rules in self.changes.items() if not _is_fixed(change)}
        self.allowed = mask_of(place for place, advice in enumerate(self.ranked) if isfinite(advice.cost))
        self.effects = [
            (start(effect), effect.attribute, mask_of(places))
            for effect, places in effects.items()
            if effect.attribute in rulebook.attributes
        ]

        self.needed = dict.fromkeys(self._inputs(*tests))
        self.guards = [
            Guard(claim, rulebook, self.changes) for claim in rulebook.of(m.Claim) if claim.kind == "constraint"
        ]
        read = {*self.needed, *(name for guard in self.guards for name in guard.reads), *(e[1] for e in self.effects)}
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
        moves: Any = tuple((c.attribute, c.old, c.new) for c in action.changes if _is_fixed(c))
        cost = tidy_cost(sum(self._cost(*each) for each in moves))
        chance = next(each for each in (action.shift, action.confidence, 1) if each is not None)
        name, gain = action.name or f"action#{number}", tidy_cost(self.gain * chance)
        return Advice(name, moves, cost, gain, action, self.rulebook.attributes)

    def advise(self, snapshot: Snapshot, values: dict[str, Any], problems: list[str], count: int | None) -> Advised:
        """The advice for a record's valid cells. A rule that reads any other cell is passed over."""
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
        moved: dict[m.Change, tuple[Any, float]] = {}
        for change, rules in self.open.items():
            if live & rules:
                moved[change] = move(self.attributes[change.attribute], values[change.attribute], change.new)
                live &= -1 if isfinite(moved[change][1]) else ~rules
        for guard in self.guards:
            live = guard.passing(snapshot, values, live, moved)

        found: Iterable[Advice] = compress(self.ranked, bin(live)[:1:-1].encode().translate(_FLAGS))
        if moved:
            found = sorted((_settled(advice, values, moved) for advice in found), key=_rank)
        advised = Advised(found if count is None else islice(_different(found), count))
        advised.problem = "; ".join(problems) or None
        return advised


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


def _is_fixed(change: m.Change) -> bool:
    return not isinstance(change.old, m.Band | None) and not isinstance(change.new, m.Band)


def _settled(advice: Advice, values: Mapping[str, Any], moved: Mapping[m.Change, tuple[Any, float]]) -> Advice:
    changes = advice.action.changes
    if len(advice.moves) == len(changes):
        return advice
    ends = [moved.get(change, (change.new, 0.0)) for change in changes]
    moves = tuple((change.attribute, values[change.attribute], new) for change, (new, _) in zip(changes, ends))
    cost = tidy_cost(advice.cost + sum(cost for _, cost in ends))
    return Advice(advice.rule, moves, cost, advice.gain, advice.action, advice.attributes)


def _different(ranked: Iterable[Advice]) -> Iterator[Advice]:
    """Without advice whose changes some better advice has already named."""
    seen = set()
    for advice in ranked:
        if (moves := frozenset(advice.moves)) not in seen:
            seen.add(moves)
            yield advice


def _rank(advice: Advice) -> tuple[float, float, int]:
    return -advice.net, advice.cost, len(advice.action.changes)
