"""What reading a log gives."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from rulewright.engine.checking.amount_changes import AmountChange
from rulewright.json_data import json_data


@dataclass(frozen=True)
class LogEntry:
    """One decided record. The mappings hold JSON data, so a date is its ISO text.

    `outcomes`, `rules` and `confidences` are by decision.
    """

    id: str
    time: datetime
    version: str
    inputs: dict[str, Any]
    outcomes: dict[str, Any]
    rules: dict[str, Any]
    confidences: dict[str, float | None]
    problem: str | None
    snapshot: str
    """The name of the log's copy of the rules and facts."""

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> LogEntry:
        """The entry for a `row` of the log's table of decisions."""
        # One call for all four is quicker than a call for each.
        mappings = json.loads(f"[{row['inputs']},{row['outcomes']},{row['rules']},{row['confidences']}]")
        inputs, outcomes, rules, confidences = mappings
        time = datetime.fromisoformat(row["time"])
        return cls(
            row["id"], time, row["version"], inputs, outcomes, rules, confidences, row["problem"], row["snapshot"]
        )

    def to_dict(self) -> dict[str, Any]:
        return json_data(vars(self))


class Flip(NamedTuple):
    """An entry to which the new rules give another outcome. `problem` is what they find wrong with its record."""

    entry: LogEntry
    decision: str
    old: object
    new: object
    rule: str | list[str] | None
    problem: str | None


class Move(NamedTuple):
    """How many entries go from one outcome to another."""

    decision: str
    old: object
    new: object
    entries: int


@dataclass(frozen=True)
class Replay:
    """Logged decisions against those of other rules."""

    version: str
    """Of the new rules."""
    entries: int
    flipped: int
    problems: int
    """How many entries had no problem, and have one under the new rules, such as a field that was never sent."""
    moves: tuple[Move, ...]
    """The commonest first. An amount that goes from one number to another is in `amounts` instead."""
    amounts: tuple[AmountChange, ...]
    flips: tuple[Flip, ...]
    """The oldest first, up to the limit that was asked for."""
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {
            "moves": [move._asdict() for move in self.moves],
            "amounts": [change._asdict() for change in self.amounts],
            "flips": [flip._asdict() | {"entry": flip.entry.to_dict()} for flip in self.flips],
            "notes": list(self.notes),
        }
