"""Logged records, decided again by other rules."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rulewright.engine.checking.amount_changes import AmountChange, rises_and_falls
from rulewright.engine.deciding.record.compile import decider
from rulewright.engine.deciding.record.decided import Decided
from rulewright.engine.log.entries import Flip, LogEntry, Move, Replay
from rulewright.engine.snapshot import Names, Snapshot
from rulewright.errors import DataError
from rulewright.json_data import json_data
from rulewright.records.cells import listed


def replay(entries: Iterable[LogEntry], snapshot: Snapshot, decisions: Names, limit: int | None) -> Replay:
    """See `DecisionLog.replay`."""
    names = snapshot.pick(decisions)
    tally = _Tally(snapshot, names)
    total = flipped = problems = 0
    logged: Counter[str] = Counter()  # how many entries hold each decision
    listed_flips: list[Flip] = []
    for entry in entries:
        total += 1
        logged.update(entry.outcomes.keys())
        shared = tuple(name for name in names if name in entry.outcomes)
        if not shared:
            continue
        result = decider(snapshot.layout(shared), Decided)(entry.inputs)
        flips = tally.add(entry, result)
        flipped += bool(flips)
        problems += bool(result.problem and not entry.problem)
        if limit is None or len(listed_flips) < limit:
            listed_flips += flips
    if total and logged.keys().isdisjoint(names):
        raise DataError(f"These rules decide {listed(names)}, but the entries hold {listed(logged)}.")
    notes = [
        f'"{name}" is not in {total - logged[name]:,} of the entries, and is not compared there.'
        for name in names
        if logged[name] < total
    ]
    if decisions is None:
        notes += [f'The new rules have no decision "{name}".' for name in logged if name not in names]
    return Replay(
        version=snapshot.rulebook.version,
        entries=total,
        flipped=flipped,
        problems=problems,
        moves=tuple(tally.moves()),
        amounts=tuple(tally.amounts()),
        flips=tuple(listed_flips[:limit]),
        notes=tuple(notes),
    )


class _Tally:
    """Counts flips by their old and new outcome. An amount's go by direction, as nearly each has a pair of its own."""

    def __init__(self, snapshot: Snapshot, names: Sequence[str]) -> None:
        rulebook = snapshot.rulebook
        with_constant_outcomes = snapshot.layout(tuple(names)).choices
        self._amounts = {name for name in names if name not in with_constant_outcomes or rulebook.gives_amount(name)}
        self._amount_of_end = {end: name for name in names for end in rulebook.range_of(name)}
        self._pairs: Counter[tuple[str, str]] = Counter()  # An outcome may be a list or a mapping, so a pair is JSON.
        self._changes: defaultdict[str, list[float]] = defaultdict(list)

    def add(self, entry: LogEntry, result: Decided) -> list[Flip]:
        """Count an entry's flips, and give them. The ends of a range count only where its amount stays the same."""
        changed = {}
        for name, outcome in result.items():
            new = json_data(outcome)
            if not _same(new, entry.outcomes[name]):
                changed[name] = new
        flips = []
        for name, new in changed.items():
            if self._amount_of_end.get(name) in changed:
                continue
            old = entry.outcomes[name]
            if name in self._amounts and _is_number(old) and _is_number(new):
                self._changes[name].append(float(new) - float(old))
            else:
                self._pairs[name, json.dumps([old, new])] += 1
            flips.append(Flip(entry, name, old, new, json_data(result.rules[name]), result.problem))
        return flips

    def moves(self) -> Iterator[Move]:
        for (name, pair), count in self._pairs.most_common():
            old, new = json.loads(pair)
            yield Move(name, old, new, count)

    def amounts(self) -> Iterator[AmountChange]:
        for name, changes in self._changes.items():
            yield from rises_and_falls(name, changes)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _same(one: object, other: object) -> bool:
    """To Python, true equals 1."""
    return one == other and isinstance(one, bool) == isinstance(other, bool)
