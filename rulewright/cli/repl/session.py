"""What the REPL remembers from one entry to the next."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rulewright.cli.output import say
from rulewright.engine.engine import Engine
from rulewright.errors import DataError
from rulewright.grammar.values import counted
from rulewright.kb.store import KnowledgeBase


@dataclass
class Session:
    kb: KnowledgeBase
    source: Path | None = None  # the file of rules that an in-memory knowledge base came from
    max_facts: int | None = None
    mode: str = "table"  # the format of results
    timer: bool = False
    rows: int | None = None  # the most answers that a table shows
    record: dict[str, Any] | None = None  # the last one typed
    changes: list[object] = field(default_factory=list)  # a token for each change that can be undone
    written: frozenset[object] = frozenset()  # those changes that were saved to a file of rules
    sparql: str = ""  # the last entry, if it was SPARQL, since a LIMIT on the next line continues it
    failures: int = 0
    _engine: Engine | None = field(default=None, repr=False)
    _engine_stamp: object = field(default=None, repr=False)  # the knowledge base's state when that was built

    @property
    def unsaved(self) -> int:
        """How many changes would be lost on leaving. To undo one that was saved is a change too."""
        return 0 if self.kb.path else len(self.written.symmetric_difference(self.changes))

    @property
    def status(self) -> str:
        if self.kb.path:
            return f"{self.kb.path}: every change is saved at once"
        where = f"A copy of {self.source} in memory" if self.source else "In memory"
        state = f"{counted(self.unsaved, 'change')} NOT saved" if self.unsaved else "no changes to save"
        return f"{where}: {state} (see .save)"

    @property
    def engine(self) -> Engine:
        stamp = self.kb, self.kb.stamp
        if self._engine is None or self._engine_stamp != stamp:
            self._engine, self._engine_stamp = Engine(self.kb), stamp
        return self._engine

    @property
    def last_record(self) -> dict[str, Any]:
        if self.record is None:
            raise DataError('There is no record yet. Type one, as in: decide (age: 30, housing: "own")')
        return self.record

    def changed(self, what: str, notes: Sequence[str] = (), undone: bool = False) -> None:
        """Count a change, or that one was `undone`, and say what it was and where it is kept."""
        self.changes = self.changes[:-1] if undone else [*self.changes, object()]
        for note in notes:
            say(note)
        kept = f"Saved to {self.kb.path}" if self.kb.path else "In memory only, not saved"
        say(f"{what}. {kept}.")
