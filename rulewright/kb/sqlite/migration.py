"""An older file, brought up to today's format. All of it runs inside one transaction."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence

from rulewright.errors import RuleError
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.printer import print_statements, show
from rulewright.kb import format_1
from rulewright.kb.rule_facts import BUILT_IN
from rulewright.kb.sqlite.connection import Database
from rulewright.kb.sqlite.contents import Contents
from rulewright.kb.sqlite.history import checksum, load_origin, pack, unpack


class Migration:
    """What `Database` asks of a file before it is read or changed."""

    def __init__(self, contents: Contents) -> None:
        self.contents, self.db = contents, contents.db

    def is_needed(self) -> bool:
        """Whether the file is in format 1, or holds rule facts in another shape than today's."""
        if self.db.format == 1:
            return True
        rows = self.db.run("SELECT name, kind, declaration FROM rw_relations").fetchall()
        held = {name: declaration for name, kind, declaration in rows if kind == "built-in"}
        if any(name not in BUILT_IN or show(BUILT_IN[name]) != declaration for name, declaration in held.items()):
            return True
        # A relation with no table may be one of the user's own rules, and only then need they be parsed.
        absent = BUILT_IN.keys() - {name for name, _, _ in rows}
        return bool(absent) and not absent.isdisjoint(self.contents.built_in(self.contents.history.latest().rulebook))

    def run(self) -> None:
        if self.db.format == 1:
            try:
                _from_format_1(self.db)
            except (ValueError, TypeError, KeyError, OverflowError, RuleError) as error:
                raise self.db.damaged(error) from error
        self.contents.describe(self.contents.history.latest().rulebook)
        self.contents.tables.write_arcs()


def _from_format_1(db: Database) -> None:
    """Print each stored text anew, and move into each version's attributes what its origins said of reading."""
    db.extend_schema(1)
    grown = _rewrite_relations(db)
    old = dict(db.run("SELECT id, text FROM rw_statements").fetchall())
    origins = dict(db.run("SELECT id, text FROM rw_origins").fetchall())
    parsed: dict[int, m.Statement] = {}
    for row, text in old.items():
        (parsed[row],) = format_1.statements(text, grown)
    texts = {row: print_statements([statement]) for row, statement in parsed.items()}
    db.run_many("UPDATE rw_statements SET text = ? WHERE id = ?", [(t, n) for n, t in texts.items() if t != old[n]])
    added: dict[str, int] = {}

    def row_of(statement: m.Statement, row: int) -> int:
        """Versions share rows but not origins, so an attribute that gains a setting takes a new row."""
        if not isinstance(statement, m.Attribute) or statement == parsed[row]:
            return row
        if (text := print_statements([statement])) not in added:
            added[text] = db.append("rw_statements", kind="attribute", name=statement.name, text=text)
            texts[added[text]] = text
        return added[text]

    versions = db.run("SELECT number, statements, origins, inferred, checksum FROM rw_versions").fetchall()
    for number, statement_runs, origin_runs, inferred, stored_checksum in versions:
        rows, learned = unpack(statement_runs), [origins[row] for row in unpack(origin_runs)]
        if checksum([*(old[row] for row in rows), *learned]) != stored_checksum:
            raise ValueError("its rules do not match their checksum")
        rulebook = format_1.with_reading(Rulebook(tuple(parsed[row] for row in rows), tuple(map(load_origin, learned))))
        rows = list(map(row_of, rulebook.statements, rows))
        fields = {
            "statements": pack(rows),
            "checksum": checksum([*(texts[row] for row in rows), *learned]),
            "inferred": json.dumps(sorted(_inferred(each, rulebook, grown) for each in json.loads(inferred))),
            "hash": rulebook.version,
            "terms": rulebook.terms,
        }
        db.run(f"UPDATE rw_versions SET {' = ?, '.join(fields)} = ? WHERE number = ?", [*fields.values(), number])


def _rewrite_relations(db: Database) -> dict[str, list[str]]:
    """Print each declaration anew. Gives the old attributes of each built-in relation that has others today."""
    grown = {}
    for name, kind, declaration in db.run("SELECT name, kind, declaration FROM rw_relations").fetchall():
        (relation,) = format_1.statements(declaration)
        if not isinstance(relation, m.Relation):
            raise ValueError(f"the relation {name!r} cannot be read")
        db.run("UPDATE rw_relations SET declaration = ? WHERE name = ?", (show(relation), name))
        columns = [each.name for each in relation.columns]
        if kind == "built-in" and columns != [each.name for each in BUILT_IN[name].columns]:
            grown[name] = columns
    return grown


def _inferred(entry: str, rulebook: Rulebook, grown: Mapping[str, Sequence[str]]) -> str:
    """An entry is an attribute's name, or the text of a mined constraint."""
    is_constraint = entry.startswith("constraint ") and entry.endswith(".") and entry not in rulebook.attributes
    return show(format_1.statements(entry, grown)[0]) if is_constraint else entry
