"""RDF as it was given. Each term is stored once, as N-Triples spells it, and a quad is four terms' ids.

A quad has a row for each source that states it, so that loading one file again leaves the others' alone.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime
from itertools import chain
from typing import TYPE_CHECKING, Any

from rulewright.grammar.terms import Iri, Literal
from rulewright.kb.rdf.terms import value_of
from rulewright.kb.sqlite.columns import fetch_columns
from rulewright.kb.sqlite.connection import Database, marks

if TYPE_CHECKING:
    import numpy as np

Quad = tuple[int, int, int, int]
DEFAULT_GRAPH = 0  # No term has this id.
PLACES = ("subject", "predicate", "object")

_BULK = 2000
_ROWS_A_STATEMENT = 150
_IN_LIST = "IN (SELECT value FROM json_each(?))"


def cell(value: Any) -> Any:
    """What SQL shows of a term's value, and finds it by. Equal values have equal cells."""
    if isinstance(value, Iri):
        return value.text
    if isinstance(value, Literal):
        return str(value.value)
    if isinstance(value, datetime):
        return str(value.astimezone(UTC) if value.tzinfo else value)  # as for the literal that spells it
    if isinstance(value, bool | date):
        return str(value).lower().encode()  # as in a mixed column
    if isinstance(value, int) and abs(value) >= 2**63:
        return float(str(value)) if value.bit_length() < 1024 else str(value)
    return value


class Quads:
    def __init__(self, db: Database) -> None:
        self.db = db

    def exist(self, where: str = "1", values: Sequence[Any] = (), more_than: int = 0) -> bool:
        return bool(self.db.one(f"SELECT 1 FROM rw_quads WHERE {where} LIMIT 1 OFFSET {more_than}", values))

    # Terms

    def intern(self, texts: Sequence[str]) -> list[int]:
        """The id of each of these terms, which are stored if they are new."""
        last = self.db.one("SELECT max(id) FROM rw_terms") or 0
        cells = {text: cell(value_of(text)) for text in texts}
        if len(cells) > last // 4:
            ids = dict(self.db.run("SELECT text, id FROM rw_terms").fetchall())
        else:
            ids = {text: number for each in cells.values() for number, text in self.spellings(each)}
        new = [(number, text, cells[text]) for number, text in enumerate((t for t in cells if t not in ids), last + 1)]
        self._append("rw_terms", "id, text, value", new)
        ids |= {text: number for number, text, _ in new}
        return [ids[text] for text in texts]

    def spellings(self, value_cell: Any) -> list[tuple[int, str]]:
        """The id and the text of each term that has this `cell`."""
        return self.db.run("SELECT id, text FROM rw_terms WHERE value = ? ORDER BY id", [value_cell]).fetchall()

    def texts(self, ids: Collection[int]) -> dict[int, str]:
        numbers, texts = fetch_columns(self.db, ["id", "text"], f"rw_terms WHERE id {_IN_LIST}", [json.dumps([*ids])])
        return dict(zip(numbers, texts))

    def values(self, ids: Collection[int]) -> dict[int, Any]:
        try:
            texts = self.texts(ids)
            return {number: value_of(texts[number]) for number in ids}
        except (ValueError, TypeError, LookupError) as error:
            raise self.db.damaged(f"a term cannot be read: {error}") from error

    def forget_unused(self, ids: Collection[int]) -> None:
        """Delete those of these terms that no quad has, so that retracted text does not linger."""
        used = [f"EXISTS (SELECT 1 FROM rw_quads WHERE {place} = rw_terms.id)" for place in PLACES]
        used.append("EXISTS (SELECT 1 FROM rw_quads WHERE graph > 0 AND graph = rw_terms.id)")
        used.append("id IN (SELECT predicate FROM rw_predicates WHERE predicate NOT NULL)")
        self.db.delete("rw_terms", f"id {_IN_LIST} AND NOT ({' OR '.join(used)})", [json.dumps([*ids])])

    # Quads

    def of_source(self, source: int) -> dict[Quad, int]:
        """Each quad that a source states, with its row."""
        rows = self.db.run("SELECT subject, predicate, object, graph, id FROM rw_quads WHERE source = ?", [source])
        return {row[:4]: row[4] for row in rows}

    def copies(self, quad: Quad) -> list[tuple[int, int, int | None]]:
        """The row, the graph and the source of each quad that has this one's triple."""
        sql = "SELECT id, graph, source FROM rw_quads INDEXED BY rw_quads_by_subject"
        return self.db.run(f"{sql} WHERE subject = ? AND predicate = ? AND object = ?", quad[:3]).fetchall()

    def add(self, quads: Iterable[Quad], source: int | None) -> None:
        self._append("rw_quads", "subject, predicate, object, graph, source", [(*quad, source) for quad in quads])

    def delete(self, rows: Collection[int]) -> None:
        self.db.delete("rw_quads", f"id {_IN_LIST}", [json.dumps([*rows])])

    def matching(self, ids: Mapping[str, Collection[int]]) -> dict[int, tuple[Quad, int | None]]:
        """By row, the quads that have one of these ids in each of these places, with their sources."""
        where, values = _where(ids)
        rows = self.db.run(f"SELECT id, subject, predicate, object, graph, source FROM rw_quads WHERE {where}", values)
        return {row[0]: (row[1:5], row[5]) for row in rows}

    def triples(self, ids: Mapping[str, Collection[int]]) -> list[tuple[int, int, int, int]]:
        """The distinct triples of all graphs that match as in `matching`, each after its first row, in their order."""
        where, values = _where(ids)
        sql = f"SELECT min(id), {', '.join(PLACES)} FROM rw_quads WHERE {where} GROUP BY {', '.join(PLACES)}"
        return sorted(self.db.run(sql, values).fetchall())

    def are_more_than(self, ids: Mapping[str, Collection[int]], size: int) -> bool:
        """Whether over so many quads match as in `matching`."""
        return self.exist(*_where(ids), more_than=size)

    def triple_columns(self, ids: Mapping[str, Collection[int]]) -> dict[str, np.ndarray]:
        """The same triples as `triples` gives, as an array of terms' ids for each place."""
        import numpy as np

        where, values = _where(ids)
        columns = [
            np.array(each, np.int64) for each in fetch_columns(self.db, PLACES, f"rw_quads WHERE {where}", values)
        ]
        # Only a triple that several graphs or files state has several rows. Sorting puts those side by side.
        order = np.lexsort(columns)
        columns = [column.take(order) for column in columns]
        is_first = np.ones(len(order), bool)
        is_first[1:] = np.logical_or.reduce([column[1:] != column[:-1] for column in columns])
        return {place: column[is_first] for place, column in zip(PLACES, columns)}

    def count(self, ids: Mapping[str, Collection[int]]) -> int:
        where, values = _where(ids)
        return self.db.one(
            f"SELECT count(*) FROM (SELECT DISTINCT {', '.join(PLACES)} FROM rw_quads WHERE {where})", values
        )

    def lines(self, quads: Collection[Quad]) -> list[str]:
        """These quads as N-Quads."""
        texts = self.texts(set(chain.from_iterable(quads))) | {DEFAULT_GRAPH: ""}
        return [f"{texts[s]} {texts[p]} {texts[o]} {texts[g]} .\n" for s, p, o, g in quads]

    def nquads(self, grouped: bool = False) -> Iterator[str]:
        """All quads, in a few long pieces: as they came or, if `grouped`, each once and by graph and subject."""
        places = "graph, subject, predicate, object"
        order = f"GROUP BY {places} ORDER BY {places}" if grouped else "ORDER BY id"
        found = self.db.run(f"SELECT subject, predicate, object, graph FROM rw_quads {order}")
        while piece := found.fetchmany(200_000):
            yield "".join(self.lines(piece))

    def _append(self, table: str, columns: str, rows: Sequence[Sequence[Any]]) -> None:
        if not rows:
            return
        last = self.db.one(f"SELECT max(id) FROM {table}") or 0
        with self._unindexed(table if len(rows) > max(_BULK, last // 2) else None):
            for start in range(0, len(rows), _ROWS_A_STATEMENT):
                part = rows[start : start + _ROWS_A_STATEMENT]
                tuples = ",".join([f"({marks(part[0])})"] * len(part))
                self.db.run(f"INSERT INTO {table} ({columns}) VALUES {tuples}", [*chain.from_iterable(part)])
        self.db.on_undo(f"DELETE FROM {table} WHERE id > ?", [(last,)])

    @contextmanager
    def _unindexed(self, table: str | None) -> Iterator[None]:
        """Sorting once to build an index anew is quicker than finding the place of each of many new rows."""
        sql = "SELECT name, sql FROM sqlite_master WHERE type = 'index' AND tbl_name = ? AND name LIKE 'rw%'"
        indexes = self.db.run(sql, [table]).fetchall() if table else []
        for name, _ in indexes:
            self.db.run(f'DROP INDEX "{name}"')
        yield
        for _, creation in indexes:
            self.db.run(creation)


def _where(ids: Mapping[str, Collection[int]]) -> tuple[str, list[str]]:
    # A predicate may have most of the quads, so its index is the last resort. A `+` keeps SQLite from using it.
    places = ["+" + place if place == "predicate" and len(ids) > 1 else place for place in ids]
    return " AND ".join([f"{place} {_IN_LIST}" for place in places] or ["1"]), [json.dumps([*v]) for v in ids.values()]
