"""What every kind of loading shares. Each file is remembered, so that loading it again replaces what it brought."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from rulewright.errors import DataError
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.values import counted
from rulewright.kb.sqlite.connection import Database
from rulewright.kb.sqlite.contents import NOT_STATED, summary
from rulewright.kb.sqlite.history import pack, unpack

_RELATIONS_SHOWN = 8


@dataclass
class Loaded:
    """What a file held: its statements, and its count of facts for each relation."""

    rulebook: Rulebook = field(default_factory=Rulebook)
    facts: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    looks_like_rules: bool = False  # It is a table of facts with cells such as `< 18`.

    def __str__(self) -> str:
        parts = [summary(self.rulebook)] if self.rulebook.statements else []
        if len(self.facts) > _RELATIONS_SHOWN:
            parts.append(f"{counted(sum(self.facts.values()), 'fact')} of {len(self.facts):,} relations")
        else:
            parts += [f"{counted(n, 'fact')} of {name}" for name, n in self.facts.items()]
        return ", ".join(parts) or "nothing"


class Replacing(NamedTuple):
    """Which stored rules and facts give way to a file. Files that are loaded together never replace each other."""

    is_wanted: bool
    earlier: Sequence[Loaded]  # the files before it in the same change

    @property
    def rules(self) -> bool:
        return self.is_wanted and not any(each.rulebook.statements for each in self.earlier)

    def facts_of(self, relation: str) -> bool:
        return self.is_wanted and not any(relation in each.facts for each in self.earlier)


class Source(NamedTuple):
    """A file's row in `rw_sources`."""

    id: int
    statements: list[int]  # the rows of those that it brought when it was last loaded
    copy_of: str | None  # another file with the same bytes, which was loaded before and is still there

    def outdated_facts(self, replace_all: bool) -> str:
        """SQL for the facts of a table that go before this file's come: its earlier ones, or all that were put in."""
        return NOT_STATED if replace_all else f"_source = {self.id}"


def remember(db: Database, path: Path, part: str = "", relation: str = "") -> Source:
    """Record that a file is being loaded. It is known by its place, or else by its bytes and its relation.

    Args:
        db: The knowledge base.
        path: The file, or a folder that holds one table.
        part: What tells apart several loads of one file, such as a sheet's name.
        relation: The relation that a table fills.
    """
    try:
        checksum = _digest(path) + part + (relation and f" {relation}")
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None
    home = db.path.resolve().parent if db.path else Path(path.resolve().anchor)
    place = _place(path.resolve(), home, part)
    sql = "SELECT id, path, statements FROM rw_sources WHERE path = ?1 OR checksum = ?2 ORDER BY path != ?1, id LIMIT 1"
    number, earlier_place, statements = db.run(sql, (place, checksum)).fetchone() or (None, place, "[]")
    # If the earlier file has gone, this is that file in a new place.
    is_copy = earlier_place != place and os.path.exists(home / earlier_place.removesuffix(part))
    db.delete("rw_sources", "id = ?", [number])
    kept_place = earlier_place if is_copy else place
    number = db.append("rw_sources", id=number, path=kept_place, checksum=checksum, statements=statements)
    return Source(number, unpack(statements), Path(earlier_place).name if is_copy else None)


def set_statements(db: Database, source: Source, statements: list[int]) -> None:
    """Record the rows of the statements that a file has brought."""
    sql = "UPDATE rw_sources SET statements = ? WHERE id = ?"
    db.on_undo(sql, [(pack(source.statements), source.id)])
    db.run(sql, (pack(statements), source.id))


def statements_of_others(db: Database, source: Source) -> set[int]:
    rows = db.run("SELECT statements FROM rw_sources WHERE id != ?", [source.id]).fetchall()
    return {number for (packed,) in rows for number in unpack(packed)}


def storable(name: str) -> str:
    """A file's name, which may hold bytes that are not text, as text."""
    return name.encode(errors="backslashreplace").decode()


def _place(path: Path, home: Path, part: str) -> str:
    """Relative to the knowledge base, so that a folder with both in it can be moved."""
    same_drive = path.anchor == home.anchor
    return storable(Path(os.path.relpath(path, home) if same_drive else path).as_posix() + part)


def _digest(path: Path) -> str:
    """A hash of a file's bytes, or of the names and hashes of what a folder holds."""
    if path.is_dir():
        parts = [(each.name, _digest(each)) for each in sorted(path.iterdir())]
        return hashlib.sha256(ascii(parts).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
