"""Versions of the rulebook. Each lists its statements, which are kept as rule text and shared between versions."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, NamedTuple, cast

from rulewright.errors import DataError, RuleError
from rulewright.grammar import model as m
from rulewright.grammar.origin import Origin
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.parser import read
from rulewright.grammar.text.printer import print_statements
from rulewright.json_data import json_data
from rulewright.kb.home import Home
from rulewright.kb.sqlite.connection import Database


class Version(NamedTuple):
    """A stored state of the rulebook. `time` is in UTC, and `hash` is its `Rulebook.version`."""

    number: int
    time: str
    hash: str
    terms: int
    change: str


@dataclass(frozen=True)
class State:
    """A rulebook as stored: the row and text of each statement and origin, and what no user wrote (see `merge`)."""

    rulebook: Rulebook = field(default_factory=Rulebook)
    statements: tuple[tuple[int, str], ...] = ()
    origins: tuple[tuple[int, str], ...] = ()
    inferred: frozenset[str] = frozenset()


def pack(ids: Iterable[int]) -> str:
    """Ids in order, as JSON pairs of the first and the last of each run."""
    runs: list[list[int]] = []
    for each in ids:
        if runs and runs[-1][1] == each - 1:
            runs[-1][1] = each
        else:
            runs.append([each, each])
    return json.dumps(runs)


def unpack(text: str) -> list[int]:
    return [each for first, last in json.loads(text) for each in range(first, last + 1)]


def dump_origin(origin: Origin) -> str:
    return json.dumps(origin.to_dict(), default=json_data)


def load_origin(text: str) -> Origin:
    return Origin.from_dict(json.loads(text))


def _origin_text(origin: Origin, base: State) -> str:
    """An origin as text. One that is stored keeps its text, which an earlier release may have spelt another way."""
    for stored, (_, text) in zip(base.rulebook.origins, base.origins):
        if stored == origin:
            return text
    return dump_origin(origin)


def checksum(texts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()


class History:
    def __init__(self, db: Database) -> None:
        self.db, self.home = db, Home(db, db.path)
        self._latest: tuple[object, State] = (None, State())

    def versions(self) -> list[Version]:
        rows = self.db.run("SELECT number, time, hash, terms, change FROM rw_versions ORDER BY number")
        return [Version(*row) for row in rows]

    def _row(self, number: int | None) -> tuple[str, ...] | None:
        which = "(SELECT max(number) FROM rw_versions)" if number is None else "?"
        sql = f"SELECT statements, origins, inferred, checksum FROM rw_versions WHERE number = {which}"
        return self.db.run(sql, () if number is None else (number,)).fetchone()

    def latest(self) -> State:
        """The current state. It is parsed again only when it has changed."""
        if (row := self._row(None)) != self._latest[0]:
            self._latest = row, self._read(*row) if row else State()
        return self._latest[1]

    def at(self, number: int) -> State:
        last = self.db.one("SELECT max(number) FROM rw_versions") or 0
        if isinstance(number, bool) or number not in range(1, last + 1) or not (row := self._row(int(number))):
            held = f"Its versions are 1 to {last}" if last > 1 else "It has only version 1" if last else "It has none"
            raise DataError(f"{self.db.name} has no version {number!r}. {held}.")
        return self.latest() if number == last else self._read(*row)

    def _fetch(self, table: str, columns: str, runs: str) -> list[tuple[Any, ...]]:
        sql = f"SELECT {columns} FROM {table} WHERE id BETWEEN ? AND ? ORDER BY id"
        return [row for run in json.loads(runs) for row in self.db.run(sql, run)]

    def _read(self, statements: str, origins: str, inferred: str, stored_checksum: str) -> State:
        """The rules were checked when they were stored. A later release's checks must not keep them from opening."""
        try:
            rows = self._fetch("rw_statements", "id, kind, text", statements)
            learned = self._fetch("rw_origins", "id, text", origins)
            if checksum(row[-1] for row in rows + learned) != stored_checksum:
                raise ValueError("its rules do not match their checksum")
            found = tuple(load_origin(text) for _, text in learned)
            parsed = read(_spaced(rows), str(self.db.path or "") or None)
            rulebook = Rulebook(cast(tuple[m.Statement, ...], tuple(parsed)), found, self.home)
            if len(rulebook.statements) != len(rows):
                raise ValueError("a row does not hold one statement")
            texts = tuple((row[0], row[-1]) for row in rows)
            return State(rulebook, texts, tuple(learned), frozenset(json.loads(inferred)))
        except (ValueError, TypeError, KeyError, OverflowError, RuleError) as error:
            raise self.db.damaged(error) from error

    def write(self, rulebook: Rulebook, inferred: Iterable[str], change: str, base: State) -> State:
        """Make this rulebook the current one, sharing rows with `base`. No change makes no version."""
        printed = {id(each): text for each, (_, text) in zip(base.rulebook.statements, base.statements)}
        texts = [printed.get(id(each)) or print_statements([each]) for each in rulebook.statements]
        labels = [(_kind(each), title(each)) for each in rulebook.statements]
        statements = self._store("rw_statements", "kind, name", labels, texts, base.statements)
        texts = [_origin_text(each, base) for each in rulebook.origins]
        origins = self._store(
            "rw_origins", "name", [(each.decision,) for each in rulebook.origins], texts, base.origins
        )
        rulebook = rulebook if rulebook.home is self.home else replace(rulebook, home=self.home)
        state = State(rulebook, statements, origins, frozenset(inferred))
        row = {
            "statements": pack(number for number, _ in statements),
            "origins": pack(number for number, _ in origins),
            "inferred": json.dumps(sorted(state.inferred)),
            "checksum": checksum(text for _, text in statements + origins),
        }
        if tuple(row.values()) != (before := self._row(None)) and (before or statements):
            time = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
            self.db.append("rw_versions", time=time, change=change, hash=rulebook.version, terms=rulebook.terms, **row)
            self.db.say(change)
            self._latest = tuple(row.values()), state
        return state

    def _store(
        self, table: str, columns: str, labels: Sequence[tuple], texts: list[str], known: Iterable[tuple[int, str]]
    ) -> tuple[tuple[int, str], ...]:
        ids = {text: number for number, text in known}
        last = self.db.one(f"SELECT max(id) FROM {table}") or 0
        rows: list[tuple] = []
        for label, text in zip(labels, texts):
            if text not in ids:
                ids[text] = last + len(rows) + 1
                rows.append((ids[text], *label, text))
        if rows:
            self.db.run_many(f"INSERT INTO {table} (id, {columns}, text) VALUES (?{', ?' * (len(rows[0]) - 1)})", rows)
            self.db.on_undo(f"DELETE FROM {table} WHERE id > ?", [(last,)])
        return tuple((ids[text], text) for text in texts)


def _kind(statement: m.Statement) -> str:
    return type(statement).__name__.lower()


def title(statement: m.Statement) -> str | None:
    """A statement's name, or that of the relation that it adds to."""
    match statement:
        case m.Fact(atom) | m.Clause(atom):
            return atom.relation
    return statement.name


def _spaced(rows: list[tuple[Any, ...]]) -> str:
    """The statements as they are exported, so that a line number in a message is one that the user can find."""
    parts, last = [], ""
    for _, kind, text in rows:
        apart = last and (kind != last or last in ("score", "decision") or text.startswith("#"))
        parts.append("\n" + text if apart else text)
        last = kind
    return "".join(parts)
