"""Logged records, decided again by other rules."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable

from rulewright.engine.deciding.record.compile import decide
from rulewright.engine.log.entries import Flip, LogEntry, Move, Replay
from rulewright.engine.snapshot import Names, Snapshot
from rulewright.errors import DataError
from rulewright.json_data import json_data
from rulewright.records.cells import listed


def replay(entries: Iterable[LogEntry], snapshot: Snapshot, decisions: Names, limit: int | None) -> Replay:
    names = snapshot.pick(decisions)
    total = flipped = problems = 0
    moves: Counter[tuple[str, str]] = Counter()  # An outcome may be a list or a mapping, so a pair of them is JSON.
    logged: Counter[str] = Counter()
    flips: list[Flip] = []
    for entry in entries:
        total += 1
        logged.update(entry.outcomes.keys())
        shared = [name for name in names if name in entry.outcomes]
        if not shared:
            continue
        result = decide(snapshot, entry.inputs, shared)
        changed = {name: new for name in shared if not _same(new := json_data(result[name]), entry.outcomes[name])}
        flipped += bool(changed)
        problems += bool(result.problem and not entry.problem)
        for name, new in changed.items():
            moves[name, json.dumps([entry.outcomes[name], new])] += 1
            if limit is None or len(flips) < limit:
                rule = json_data(result.rules[name])
                flips.append(Flip(entry, name, entry.outcomes[name], new, rule, result.problem))
    if total and logged.keys().isdisjoint(names):
        raise DataError(f"These rules decide {listed(names)}, but the entries hold {listed(logged)}.")
    notes = [
        f'"{name}" is not in {total - logged[name]:,} of the entries, and is not compared there.'
        for name in names
        if logged[name] < total
    ]
    if decisions is None:
        notes += [f'The new rules have no decision "{name}".' for name in logged if name not in names]
    counted = []
    for (name, pair), count in moves.most_common():
        old, new = json.loads(pair)
        counted.append(Move(name, old, new, count))
    return Replay(snapshot.rulebook.version, total, flipped, problems, tuple(counted), tuple(flips), tuple(notes))


def _same(one: object, other: object) -> bool:
    """To Python, true equals 1."""
    return one == other and isinstance(one, bool) == isinstance(other, bool)
