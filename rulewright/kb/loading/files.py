"""Files into a knowledge base. Each is remembered, so that loading it again replaces what it brought before."""

from __future__ import annotations

import codecs
import hashlib
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.grammar.checking.limits import MAX_TEXT
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.stale_counts import stale_notices
from rulewright.grammar.terms import as_iri
from rulewright.grammar.text.parser import parse, read
from rulewright.grammar.text.printer import show
from rulewright.interchange.formats import is_foreign, read_foreign
from rulewright.kb.loading import intake
from rulewright.kb.merging.merge import merge
from rulewright.kb.merging.renaming import restates, without
from rulewright.kb.sqlite.connection import is_sqlite
from rulewright.kb.sqlite.contents import NOT_STATED, Contents, counted, summary
from rulewright.kb.sqlite.history import pack, title, unpack
from rulewright.records.options import ReadOptions
from rulewright.records.whole import read_whole
from rulewright.spelling import Setting

RDF_SUFFIXES = (".ttl", ".nt", ".jsonld", ".nq", ".trig", ".n3", ".rdf", ".rdfs", ".owl", ".xml")
_RELATIONS_SHOWN = 8
_ROWS_SEARCHED = 100
_TEST_CELL = re.compile(r'\s*([<>≤≥]=?\s*-?\d|[\[(]-?[\d.]{1,30}\s*\.\.|not\(|"[^"]*",\s*")')


class RdfPlace(NamedTuple):
    """The named graph that takes an RDF file's default graph, and the IRI that its relative ones are resolved by."""

    graph: str | None = None
    base: str | None = None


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


def read_rules(path: Path, known: Rulebook | None = None) -> Rulebook:
    """The checked rules in a file of rule text, or of another program's format."""
    if is_foreign(path) or path.suffix.lower() in (".xlsx", ".csv"):  # Its reader says what to do with a plain table.
        return read_foreign(path)
    return parse(_text(path), file=str(path), known=known)


def _text(path: Path) -> str:
    data = read_whole(path, MAX_TEXT, "longer than the limit for rules")
    try:
        return data.decode("utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8")
    except UnicodeDecodeError:
        raise DataError(f"{path} is not text in UTF-8 or UTF-16. Save it as UTF-8.") from None


def load(
    contents: Contents,
    path: Path,
    relation: str | None,
    beside: list[Loaded] | None,
    options: ReadOptions | None,
    place: RdfPlace,
) -> Loaded:
    """Load a file. Given `beside`, its rules and its relations' facts replace all but those of these other files."""

    def replaces(name: str | None) -> bool:
        """Whether the stored facts of this relation go, or for None the stored rules."""
        return beside is not None and not any(
            name in each.facts if name else each.rulebook.statements for each in beside
        )

    if not (path.is_file() or path.is_dir()):
        raise DataError(f"{path} is not a file." if path.exists() else f"There is no file {path}.")
    if is_sqlite(path):
        raise DataError(f"{path} is a database. To copy a knowledge base into another, export it as RDF and load that.")
    suffix = path.suffix.lower()
    has_rules = suffix == ".rules" or is_foreign(path)
    if relation is not None and (has_rules or suffix in RDF_SUFFIXES):
        raise DataError(f"{path} names its own relations. Only a table can be given one.")
    if place != RdfPlace() and suffix not in RDF_SUFFIXES:
        raise DataError(f"{path} is not RDF, so it takes no {Setting('graph')} or {Setting('base')}.")
    if has_rules:
        loaded = _load_rules(contents, path, replaces(None))
    elif suffix in RDF_SUFFIXES:
        return _load_rdf(contents, path, replaces, place)
    else:
        name = Path(path.stem).stem if suffix in (".gz", ".bz2", ".xz", ".zip", ".zst") else path.stem
        name = name if relation is None else relation
        loaded = _load_table(contents, path, name, replaces(name), options)
    if loaded.facts:
        contents.db.say(f"loaded {path.name!r}")
    return loaded


def _digest(path: Path) -> str:
    """A hash of a file's bytes, or of the names and hashes of what a folder holds."""
    if path.is_dir():
        parts = [(each.name, _digest(each)) for each in sorted(path.iterdir())]
        return hashlib.sha256(ascii(parts).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _remember(contents: Contents, path: Path, part: str = "", relation: str = "") -> tuple[int, list[int]]:
    """The file's id, and the statements that it brought before.

    It is known by its place, or else by its bytes and the relation that they fill.
    """
    db = contents.db
    try:
        checksum = _digest(path) + part + (relation and f" {relation}")
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None
    home = db.path.resolve().parent if db.path else path.resolve().anchor
    same_drive = path.resolve().anchor == Path(home).anchor
    # Relative to the knowledge base, so that a folder with both in it can be moved.
    place = Path(os.path.relpath(path.resolve(), home) if same_drive else path.resolve()).as_posix() + part
    place = place.encode(errors="backslashreplace").decode()
    sql = "SELECT id, path, statements FROM rw_sources WHERE path = ?1 OR checksum = ?2 ORDER BY path != ?1, id LIMIT 1"
    number, known, statements = next(iter(db.run(sql, (place, checksum)).fetchall()), (None, place, "[]"))
    if os.path.exists(os.path.join(home, known.removesuffix(part))):
        place = known  # This is a copy, and not the same file in a new place.
    db.delete("rw_sources", "id = ?", [number])
    return db.append("rw_sources", id=number, path=place, checksum=checksum, statements=statements), unpack(statements)


def _load_rules(contents: Contents, path: Path, replace: bool) -> Loaded:
    db, state = contents.db, contents.history.latest()
    source, before = _remember(contents, path)
    old = Rulebook() if replace else state.rulebook
    text = str(read_foreign(path)) if is_foreign(path) else _text(path)
    new = Rulebook(tuple(each for each in read(text, str(path), contents.prefixes()) if not isinstance(each, m.Query)))
    # A statement with no name cannot be replaced by name, so an edited one would stand beside its earlier self.
    elsewhere = db.run("SELECT statements FROM rw_sources WHERE id != ?", [source]).fetchall()
    ours = set(before).difference(*(unpack(each) for (each,) in elsewhere))
    stated = {show(each) for each in new.statements if _is_unnamed(each)}
    held = {show(each) for each in old.of(m.Clause)}
    edited = {title(each) for each in new.of(m.Clause) if show(each) not in held}
    edited &= edited if not before and old.decisions and restates(old, new) else set()
    outdated = [
        each
        for each, (number, _) in zip(old.statements, state.statements)
        if _is_unnamed(each) and (number in ours or (isinstance(each, m.Clause) and title(each) in edited))
        if show(each) not in stated
    ]
    old = without(old, outdated)
    merged = merge(old, state.inferred, parse(text, file=str(path), known=old), db.path)
    notes = list(merged.notes)
    if outdated:
        notes.append(f"Removed {counted(len(outdated), 'statement')} that the file no longer has: {show(outdated[0])}")
    if (
        not replace
        and old.decisions
        and restates(old, new)
        and (more := len(merged.whole.statements) - len(new.statements))
    ):
        notes.append(
            f"Kept {counted(more, 'stored statement')} that the file lacks. "
            f"To keep only its own, use {Setting('replace', True)}."
        )
    name = path.name.encode(errors="backslashreplace").decode()
    after = contents.set_rules(merged.whole, merged.inferred, f"loaded {name}: {summary(merged.added)}")
    notes += stale_notices(after.rulebook).values() if merged.added.derived else ()
    added = set(map(id, merged.added.statements))
    brought = pack(number for each, (number, _) in zip(merged.whole.statements, after.statements) if id(each) in added)
    db.on_undo("UPDATE rw_sources SET statements = ? WHERE id = ?", [(pack(before), source)])
    db.run("UPDATE rw_sources SET statements = ? WHERE id = ?", (brought, source))
    return Loaded(merged.added, notes=notes)


def _is_unnamed(statement: m.Statement) -> bool:
    return getattr(statement, "name", None) is None


def _load_table(contents: Contents, path: Path, name: str, replace: bool, options: ReadOptions | None) -> Loaded:
    from rulewright.records.read import read_table, typed_frame, without_infinities

    table = contents.changeable(name)
    source, _ = _remember(contents, path, f"#{options.sheet}" if options and options.sheet else "", name)
    table = contents.clear(table, NOT_STATED if replace else f"_source = {source}")
    frame = without_infinities(read_table(path, expect=table.relation.columns if table else (), options=options))
    try:
        frame = frame if table else typed_frame(frame, options)
        given = intake.gather(frame, None)
        added, notes = contents.insert(table or contents.create(intake.declare(name, given)), given, source, options)
    except DataError as error:
        raise DataError(f"{path}: {error}") from None
    rules_notes = _rules_notes(path, given)
    notes = [*frame.attrs.get("notes", ()), *notes, *rules_notes]
    return Loaded(facts={name: added}, notes=notes, looks_like_rules=bool(rules_notes))


def _rules_notes(path: Path, columns: dict[str, Any]) -> list[str]:
    """A note if a table's first cells hold tests such as `< 18`, since it was then probably meant as rules."""
    for name, cells in columns.items():
        for cell in islice(cells, _ROWS_SEARCHED):
            if isinstance(cell, str) and _TEST_CELL.match(cell):
                return [
                    f"{path.name} was loaded as facts, but {cell!r} under {name!r} looks like a rule's test. "
                    f"If it is a decision table, name its output columns with {Setting('outputs')}."
                ]
    return []


def _load_rdf(contents: Contents, path: Path, replaces: Callable[[str | None], bool], place: RdfPlace) -> Loaded:
    from rulewright.kb.loading.rdf import add_exact, load_quads
    from rulewright.kb.rdf.document import read_rdf

    for setting, text in place._asdict().items():
        if text is not None and (not isinstance(text, str) or not as_iri(text) or text.startswith("_:")):
            raise DataError(f"{Setting(setting)} is an IRI in full, such as http://example.org/a, and not {text!r}.")
    source, _ = _remember(contents, path, f" {place.graph}" if place.graph else "")
    document, loaded = read_rdf(path, place.base, place.graph, f"f{source}b"), Loaded()
    for name, table in contents.tables.all().items():
        if table.kind != "built-in":
            contents.clear(table, NOT_STATED if name in document.facts and replaces(name) else f"_source = {source}")
    if document.rulebook is not None:
        state = contents.history.latest()
        old = Rulebook() if replaces(None) else state.rulebook
        merged = merge(old, state.inferred, document.rulebook, contents.db.path)
        contents.set_rules(merged.whole, merged.inferred, f"loaded RDF: {summary(merged.added)}")
        loaded.rulebook, loaded.notes = merged.added, list(merged.notes)
    try:
        for name, given in document.facts.items():
            table = contents.changeable(name) or contents.create(
                document.relations.get(name) or intake.declare(name, given)
            )
            loaded.facts[name] = add_exact(contents, table, given, source, document.rulebook is not None)
        counts, notes = load_quads(contents, document, source, replaces)
    except DataError as error:
        raise DataError(f"{path}: {error}") from None
    contents.tables.write_arcs()
    contents.db.say(f"loaded {path.name!r}")
    return Loaded(loaded.rulebook, counts | loaded.facts, loaded.notes + notes)
