"""A typed, indexed table for each relation, and the `arcs` view over them all."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from operator import itemgetter
from typing import Any, Literal, cast

from rulewright.errors import DataError, LimitError, RuleError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.text.parser import read
from rulewright.grammar.text.printer import show
from rulewright.kb.sqlite.columns import Column, fetch_columns
from rulewright.kb.sqlite.connection import Database, marks, quoted
from rulewright.kb.sqlite.feed import FOLLOWED
from rulewright.records.names import numbered

MAX_COLUMNS = 1990
MAX_ARCS = 30_000  # attributes of all relations together: SQLite compiles the view as one statement
STATED = 0  # the `_source` of a fact that the rulebook states; an inserted one has none, a loaded one its file's id

Kind = Literal["declared", "inserted", "built-in"]
Columns = list[Sequence[Any]]

_SQL_TYPES = {"number": "REAL", "integer": "INTEGER", "text": "TEXT", "boolean": "BOOLEAN", "date": "TEXT"}
_BULK = 2000  # new rows, below which indexes are always kept up as they go in
_CELLS_A_STATEMENT = 600
_LONGEST_CHAIN = 200  # SQLite allows 500 parts in a UNION, and an expression 1,000 deep.
_RDF_ARCS = [
    f"SELECT r.name || '/' || q.id, r.name, '{place}', +t.value FROM rw_predicates r JOIN rw_terms t JOIN "
    "(SELECT min(id) AS id, subject, predicate, object FROM rw_quads GROUP BY subject, predicate, object) q "
    f"ON q.predicate = r.predicate AND t.id = q.{place}"
    for place in ("subject", "object")
]


def mixed(name: str) -> m.Attribute:
    """An attribute whose values may be of any type, as the outcomes of several decisions are."""
    return m.Attribute(name, "text", open=True, optional=True)


def is_mixed(attribute: m.Attribute) -> bool:
    return attribute.open and not attribute.values


def _tag(value: Any) -> Any:
    """SQLite has no booleans or dates, so in a mixed column they are blobs of their text."""
    return str(value).lower().encode() if isinstance(value, bool | date) else value


def _untag(value: Any) -> Any:
    if not isinstance(value, bytes):
        return value
    return date.fromisoformat(value.decode()) if b"-" in value else value == b"true"


def _coders(attribute: m.Attribute) -> tuple[Callable[[Any], Any] | None, Callable[[Any], Any] | None]:
    """What turns a value into a cell of SQLite, and back, where anything needs to."""
    if is_mixed(attribute):
        return _tag, _untag
    return {"date": (date.isoformat, date.fromisoformat), "boolean": (None, bool)}.get(attribute.type, (None, None))


def _mapped(function: Callable[[Any], Any] | None, cells: Sequence[Any]) -> Sequence[Any]:
    return cells if function is None else [None if cell is None else function(cell) for cell in cells]


@dataclass(frozen=True)
class Table:
    relation: m.Relation
    kind: Kind
    sql_table: str
    sql_columns: tuple[str, ...]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.relation.columns]

    def position(self, attribute: str) -> int:
        if attribute not in self.names:
            hint = did_you_mean(attribute, self.names) or f" It has: {', '.join(self.names[:12])}."
            raise DataError(f'"{self.relation.name}" has no attribute "{attribute}".{hint}')
        return self.names.index(attribute)

    def where(self, values: Mapping[str, Any]) -> tuple[str, list[Any]]:
        """SQL for the facts with these values. As in rules, 1 is 1.0 but is neither "1" nor true."""
        tests: list[str] = []
        cells: list[Any] = []
        for name, value in values.items():
            attribute = self.relation.columns[position := self.position(name)]
            if value is not None and not _can_hold(attribute, value):
                return "0", []
            tests.append(f"{quoted(self.sql_columns[position])} IS ?")
            cells += _mapped(_coders(attribute)[0], [float(value) if type(value) is int else value])
        return _joined(tests or ["1"], " AND ", "({})"), cells


def _can_hold(attribute: m.Attribute, value: Any) -> bool:
    if isinstance(value, str):
        return attribute.type == "text" and (value.isascii() or not any("\ud800" <= c <= "\udfff" for c in value))
    if isinstance(value, bool | date):
        return is_mixed(attribute) or attribute.type == ("boolean" if isinstance(value, bool) else "date")
    number = isinstance(value, int | float) and abs(value) < 1.8e308
    return number and (is_mixed(attribute) or attribute.type in ("number", "integer"))


def _joined(parts: list[str], glue: str, group: str) -> str:
    """The parts joined, in groups, as SQLite limits the length of one chain."""
    if len(parts) > _LONGEST_CHAIN:
        starts = range(0, len(parts), _LONGEST_CHAIN)
        parts = [group.format(glue.join(parts[start : start + _LONGEST_CHAIN])) for start in starts]
    return glue.join(parts)


def _free(name: str, taken: set[str]) -> str:
    """A name for SQL, which ignores letter case: the user's own, with a number after it if that one is taken."""
    name = "".join(char if char.isprintable() else "_" for char in name)
    found = next(each for each in numbered(name) if each.lower() not in taken)
    taken.add(found.lower())
    return found


def _text(name: str) -> str:
    return "'" + name.replace("'", "''").replace("\0", "' || char(0) || '") + "'"


class Tables:
    def __init__(self, db: Database) -> None:
        self.db = db
        self._known: dict[tuple[str, ...], Table] = {}

    def all(self) -> dict[str, Table]:
        """The user's relations, and then the built-in ones, each by name."""
        fields = "name, kind, declaration, sql_table, sql_columns, mixed"
        rows = self.db.run(f"SELECT {fields} FROM rw_relations ORDER BY kind = 'built-in', name").fetchall()
        self._known = {row: self._known.get(row) or self._table(*row) for row in rows}
        return {table.relation.name: table for table in self._known.values()}

    def _table(self, name: str, kind: Kind, declaration: str, sql_table: str, sql_columns: str, loose: str) -> Table:
        try:
            (relation,) = cast(list[m.Relation], read(declaration))
            columns = tuple(mixed(each.name) if each.name in json.loads(loose) else each for each in relation.columns)
            stored = tuple(str(each) for each, _ in zip(json.loads(sql_columns), columns, strict=True))
            return Table(m.Relation(relation.name, columns), kind, str(sql_table), stored)
        except (ValueError, TypeError, AttributeError, RuleError) as error:
            raise self.db.damaged(f"the relation {name!r} cannot be read") from error

    def get(self, name: str) -> Table:
        if name not in (tables := self.all()):
            raise DataError(f'There is no stored relation "{name}".{did_you_mean(name, tables)}')
        return tables[name]

    def create(self, relation: m.Relation, kind: Kind) -> Table:
        if len(relation.columns) > MAX_COLUMNS:
            raise LimitError(
                f'"{relation.name}" has {len(relation.columns):,} attributes. The limit is {MAX_COLUMNS:,}.'
            )
        taken = {name.lower() for (name,) in self.db.run("SELECT name FROM sqlite_master")} | {"arcs"}
        ours = relation.name.lower().startswith(("rw_", "sqlite_")) or relation.name.lower() in ("rw", "sqlite")
        name = _free("_" * ours + relation.name, taken)
        taken = {"_fact", "_source", "rowid", "oid", "_rowid_"}
        table = Table(relation, kind, name, tuple(_free(each.name, taken) for each in relation.columns))
        types = ["" if is_mixed(each) else " " + _SQL_TYPES[each.type] for each in relation.columns]
        columns = ", ".join(quoted(column) + kind for column, kind in zip(table.sql_columns, types))
        self.db.run(f"CREATE TABLE {quoted(name)} (_fact INTEGER PRIMARY KEY, {columns}, _source INTEGER)")
        self.db.on_undo(f"DROP TABLE {quoted(name)}")
        self._index(table)
        return self.describe(table)

    def describe(self, table: Table) -> Table:
        """Record what a table holds."""
        row = {
            "name": table.relation.name,
            "kind": table.kind,
            "declaration": show(table.relation),
            "sql_table": table.sql_table,
            "sql_columns": json.dumps(table.sql_columns),
            "mixed": json.dumps([each.name for each in table.relation.columns if is_mixed(each)]),
        }
        self.db.delete("rw_relations", "name = ?", [table.relation.name])
        self.db.append("rw_relations", **row)
        self._known[tuple(row.values())] = table
        self.db.changed(table.relation.name)
        return table

    def drop(self, table: Table) -> None:
        self.db.delete(quoted(table.sql_table), "1")
        self.db.drop("TABLE", table.sql_table)
        self.db.delete("rw_relations", "name = ?", [table.relation.name])
        self.db.changed(table.relation.name)

    def _indexes(self, table: Table) -> list[str]:
        return [quoted(f"rw_index_{number}_{table.sql_table}") for number in range(1, len(table.sql_columns) + 1)]

    def _index(self, table: Table) -> None:
        for index, column in zip(self._indexes(table), table.sql_columns):
            self.db.run(f"CREATE INDEX {index} ON {quoted(table.sql_table)} ({quoted(column)})")

    def append(self, table: Table, columns: Columns, source: int | None = None) -> int:
        """Add facts, given a column at a time, and count them."""
        if not (size := len(columns[0]) if columns else 0):
            return 0
        name = quoted(table.sql_table)
        last = self.db.one(f"SELECT max(_fact) FROM {name}") or 0
        # Sorting once to build an index anew is quicker than finding the place of each of many new rows.
        bulk = size > max(_BULK, last // 2)
        if bulk:
            for index in self._indexes(table):
                self.db.run(f"DROP INDEX IF EXISTS {index}")
        into = f"INSERT INTO {name} ({', '.join(map(quoted, table.sql_columns))}, _source) VALUES "
        row = f"({marks(columns)}, {'NULL' if source is None else source})"
        # Many rows to a statement are quicker than `executemany`. `flat` has their cells, row after row.
        flat, step = [None] * (size * len(columns)), max(1, _CELLS_A_STATEMENT // len(columns)) * len(columns)
        for position, (attribute, cells) in enumerate(zip(table.relation.columns, columns)):
            flat[position :: len(columns)] = _mapped(_coders(attribute)[0], cells)
        try:
            for start in range(0, len(flat), step):
                part = flat[start : start + step]
                self.db.run(into + ",".join([row] * (len(part) // len(columns))), part)
        except OverflowError:
            message = (
                f'"{table.relation.name}" cannot hold a whole number past 64 bits. Declare that attribute as text.'
            )
            raise DataError(message) from None
        except UnicodeEncodeError:
            raise DataError(f'A value for "{table.relation.name}" holds bytes that are not text.') from None
        if bulk:
            self._index(table)
        self.db.on_undo(f"DELETE FROM {name} WHERE _fact > ?", [(last,)])
        added = self.select(table, None, "_fact > ?", [last], first="_fact") if size <= FOLLOWED else None
        self.db.changed(table.relation.name, added)
        return size

    def delete(self, table: Table, where: str = "1", values: Sequence[Any] = ()) -> int:
        gone = self.db.delete(quoted(table.sql_table), where, values)
        if len(gone) > FOLLOWED:
            self.db.changed(table.relation.name)
        elif gone:
            without_source = [row[:-1] for row in gone]
            self.db.changed(table.relation.name, self._decoded(table, range(len(table.names)), without_source, 1), -1)
        return len(gone)

    def holds(self, table: Table, where: str, more_than: int = 0) -> bool:
        return bool(self.db.one(f"SELECT 1 FROM {quoted(table.sql_table)} WHERE {where} LIMIT 1 OFFSET {more_than}"))

    def count(self, table: Table, where: str = "1", values: Sequence[Any] = ()) -> int:
        return self.db.one(f"SELECT count(*) FROM {quoted(table.sql_table)} WHERE {where}", values)

    def select(
        self,
        table: Table,
        names: Iterable[str] | None = None,
        where: str = "1",
        values: Sequence[Any] = (),
        first: str = "",
    ) -> list[tuple[Any, ...]]:
        """Facts in the order in which they came. `first` is `_fact` or `_source`, to start each row with."""
        positions = range(len(table.sql_columns)) if names is None else [table.position(name) for name in names]
        # Named with its table, a column that has gone is an error. Alone, SQLite would take it for text.
        chosen = ["t." + quoted(table.sql_columns[position]) for position in positions]
        if first:
            chosen.insert(0, first)
        if not chosen:
            return [()] * self.count(table, where, values)
        sql = f"SELECT {', '.join(chosen)} FROM {quoted(table.sql_table)} AS t WHERE {where} ORDER BY _fact"
        return self._decoded(table, positions, self.db.run(sql, values).fetchall(), bool(first))

    def columns(self, table: Table, names: Sequence[str], where: str, values: Sequence[Any]) -> list[Column]:
        """The same facts as `select` gives, a column at a time and in no stated order."""
        positions = [table.position(name) for name in names]
        attributes = [table.relation.columns[position] for position in positions]
        if any(each.type not in ("text", "integer") or is_mixed(each) for each in attributes):
            rows = self.select(table, names, where, values)
            return [Column(list(map(itemgetter(at), rows))) for at in range(len(names))]
        chosen = ["t." + quoted(table.sql_columns[position]) for position in positions]
        source = f"{quoted(table.sql_table)} AS t WHERE {where}"
        return [Column(cells) for cells in fetch_columns(self.db, chosen, source, values)]

    def _decoded(self, table: Table, positions: Iterable[int], rows: list[Any], extra: int) -> list[Any]:
        """Rows of SQLite's cells as values. They hold these attributes, after `extra` columns of our own."""
        coders = [None] * extra + [_coders(table.relation.columns[position])[1] for position in positions]
        try:
            return list(zip(*map(_mapped, coders, zip(*rows)))) if any(coders) else rows
        except (ValueError, TypeError) as error:
            raise self.db.damaged(f'a fact of "{table.relation.name}" cannot be read: {error}') from error

    def mark(self, table: Table, relation: m.Relation, kind: Kind) -> Table:
        """Give a table a new declaration that stores its values in the same way."""
        return self.describe(replace(table, relation=relation, kind=kind))

    def write_arcs(self) -> None:
        """Bring the view up to date with the tables.

        The `+` hides a column's type from SQLite, which would otherwise convert the other columns' values to it.
        """
        parts = [
            f"SELECT {_text(name + '/')} || _fact, {_text(name)}, {_text(attribute)}, +{quoted(column)} "
            f"FROM {quoted(table.sql_table)} WHERE {quoted(column)} NOT NULL"
            for name, table in self.all().items()
            for attribute, column in zip(table.names, table.sql_columns)
        ]
        if len(parts) > MAX_ARCS:
            raise LimitError(f"The relations would have {len(parts):,} attributes in all. The limit is {MAX_ARCS:,}.")
        union = _joined(
            ["SELECT NULL, NULL, NULL, NULL WHERE 0", *parts, *_RDF_ARCS], "\nUNION ALL ", "SELECT * FROM ({})"
        )
        sql = f"CREATE VIEW arcs (fact, relation, attribute, value) AS\n{union}"
        if sql != self.db.one("SELECT sql FROM sqlite_master WHERE name = 'arcs'"):
            self.db.drop("VIEW", "arcs")
            self.db.run(sql)
            self.db.on_undo("DROP VIEW arcs")
