"""The rules and facts that decided, kept in the log, so that it needs no other file to explain an entry.

They are text, in `parts` that are named by their hash and shared between snapshots. A relation's sorted facts are cut
into parts where a fact's own hash says so (Muthitacharoen, Chen and Mazières, 2001), so that a new fact in a long list
adds one small part.
"""

from __future__ import annotations

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, cast
from zlib import crc32

from rulewright.engine.snapshot import Extension, Snapshot
from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.terms import Iri, Literal

FACTS_PER_PART = 512  # on average


@dataclass(frozen=True)
class Saved:
    """A snapshot as the log holds it. `contents` is JSON that names its parts."""

    id: str
    contents: str
    parts: dict[str, str]


def saved(snapshot: Snapshot) -> Saved:
    return snapshot.built(_save, None)


def _save(snapshot: Snapshot, _: None) -> Saved:
    from rulewright.kb.sqlite.history import dump_origin

    parts: dict[str, str] = {}

    def part(text: str) -> str:
        name = _hash(text)
        parts[name] = text
        return name

    contents = {
        "rules": part(str(snapshot.rulebook)),
        "origins": [part(dump_origin(origin)) for origin in snapshot.rulebook.origins],
        "facts": {
            relation: {"columns": list(columns), "parts": [part(text) for text in _cut(rows)]}
            for relation, (columns, rows) in sorted(snapshot.extensions.items())
        },
    }
    text = json.dumps(contents)
    return Saved(_hash(text), text, parts)


def store(connection: sqlite3.Connection, snapshot: Saved) -> None:
    if connection.execute("INSERT OR IGNORE INTO snapshots VALUES (?, ?)", (snapshot.id, snapshot.contents)).rowcount:
        connection.executemany("INSERT OR IGNORE INTO parts VALUES (?, ?)", snapshot.parts.items())


def restore(connection: sqlite3.Connection, name: str) -> Snapshot:
    """The rules are not checked again: a later release's checks must not keep an entry from being explained."""
    from rulewright.grammar.text.parser import read
    from rulewright.kb.sqlite.history import load_origin

    def fetch(sql: str, name: str) -> str:
        found = connection.execute(sql, (name,)).fetchall()
        if not found or _hash(found[0][0]) != name:
            raise DataError("The log's copy of the rules and facts that decided this has been changed or damaged.")
        return found[0][0]

    def part(name: str) -> str:
        return fetch("SELECT text FROM parts WHERE id = ?", name)

    contents = json.loads(fetch("SELECT contents FROM snapshots WHERE id = ?", name))
    statements = cast(tuple[m.Statement, ...], tuple(read(part(contents["rules"]))))
    rulebook = Rulebook(statements, tuple(load_origin(part(each)) for each in contents["origins"]))
    facts = {
        relation: (tuple(held["columns"]), [row for each in held["parts"] for row in _rows(part(each))])
        for relation, held in contents["facts"].items()
    }
    return _Restored(rulebook.beside(facts), facts)


class _Restored(Snapshot):
    """Rules that read the facts that were saved with them."""

    def __init__(self, rulebook: Rulebook, facts: Mapping[str, Extension]) -> None:
        self._facts = facts
        super().__init__(rulebook)

    def extension(self, atom: m.Atom) -> Extension:
        # A relation was left unsaved only if the rules alone give its facts.
        return self._facts.get(atom.relation) or super().extension(atom)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Restored, (self.rulebook, self._facts)


def drop_unused(connection: sqlite3.Connection) -> None:
    """Facts may be about people too, so they go with the last entry that needs them."""
    connection.execute("DELETE FROM snapshots WHERE id NOT IN (SELECT DISTINCT snapshot FROM decisions)")
    connection.execute(
        "DELETE FROM parts WHERE id NOT IN "
        "(SELECT named.atom FROM snapshots, json_tree(snapshots.contents) AS named WHERE named.atom IS NOT NULL)"
    )


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:20]


def _cut(rows: Iterable[tuple[Any, ...]]) -> Iterator[str]:
    """The facts as lines of JSON, in parts."""
    lines: list[str] = []
    for line in sorted(map(json.JSONEncoder(default=_tagged).encode, rows)):
        lines.append(line)
        if crc32(line.encode()) % FACTS_PER_PART == 0:
            yield "\n".join(lines)
            lines = []
    if lines:
        yield "\n".join(lines)


def _rows(part: str) -> Iterator[tuple[Any, ...]]:
    return map(tuple, json.loads("[" + part.replace("\n", ",") + "]", object_hook=_untagged))


def _tagged(value: object) -> dict[str, Any]:
    """A value that JSON has no form for, with its type."""
    match value:
        case datetime():
            return {"timestamp": value.isoformat()}
        case date():
            return {"date": value.isoformat()}
        case Iri():
            return {"iri": value.text}
        case Literal():
            return {"literal": [value.text, value.datatype, value.language]}
    raise DataError(f"A fact that holds a {type(value).__name__} cannot be kept in a decision log.")


def _untagged(tagged: dict[str, Any]) -> object:
    ((kind, spelt),) = tagged.items()
    if kind == "literal":
        return Literal(*spelt)
    return {"timestamp": datetime.fromisoformat, "date": date.fromisoformat, "iri": Iri}[kind](spelt)
