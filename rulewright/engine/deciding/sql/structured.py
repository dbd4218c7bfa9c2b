"""Columns of timestamps, lists and nested records. This is `records/structured.py`, for SQL.

A column's type is not known, so lists and records are read by way of JSON, which every type that holds them gives.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from rulewright.engine.deciding.sql.functions import dates, lists
from rulewright.engine.deciding.sql.inputs import Input
from rulewright.engine.deciding.sql.syntax import Branch, call, case, fails, join, when
from rulewright.engine.deciding.sql.writer import Writer
from rulewright.grammar import model as m
from rulewright.grammar.checking.declarations import kind
from rulewright.records.cells import find_columns
from rulewright.records.notation import fold_name
from rulewright.records.structured import item_attribute


class Source(NamedTuple):
    """Where an attribute's cells are: in a column of its own, within a column of records, or in either."""

    flat: str | None
    outer: str | None = None
    path: tuple[str, ...] = ()


def find_sources(columns: Sequence[str] | None, wanted: Sequence[str]) -> dict[str, Source]:
    """Each attribute's source among a table's columns. If those are not known, each is a column of its own."""
    if columns is None:
        return {name: Source(name) for name in wanted}
    nested = {}
    for name in wanted:
        parts = name.split(".")
        for count in reversed(range(1, len(parts))):
            for outer in find_columns(columns, [".".join(parts[:count])], required=False).values():
                nested[name] = outer, tuple(parts[count:])
    flat = find_columns(columns, wanted, required=False)
    find_columns(columns, [name for name in wanted if name in flat or name not in nested])  # It names any absent one.
    return {name: Source(flat.get(name), *nested.get(name, ())) for name in wanted}


class _Nested(NamedTuple):
    """The SQL for a cell within a column of records."""

    cell: str
    unreadable: str  # the test that the column holds something other than such a record
    json: str  # the text of the innermost record


def reader(sql: Writer, attribute: m.Attribute, source: Source, gap_words: str) -> Input:
    is_structured = attribute.type == "timestamp" or m.is_list(attribute.type)
    make = Structured if is_structured else Input
    if not source.outer:
        assert source.flat
        return make(attribute, sql.dialect.column(source.flat), sql, gap_words)
    cell, unreadable, json = _nested(sql, attribute, sql.dialect.column(source.outer), source.path)
    if source.flat:  # A column of its own comes first.
        flat = sql.dialect.column(source.flat)
        cell = call("COALESCE", _json(sql, flat), cell)
        unreadable, json = f"{flat} IS NULL AND {unreadable}", when(f"{flat} IS NULL", json)
    found = make(attribute, sql.steps.name(f"{attribute.name} cell", cell), sql, gap_words, json)
    found.unreadable = unreadable
    return found


class Structured(Input):
    """A timestamp or a list."""

    def read(self) -> str:
        return self._timestamp() if self.attribute.type == "timestamp" else self._list()

    def _timestamp(self) -> str:
        dialect = self.dialect
        text = when(dialect.is_text(self.column), f"UPPER({dialect.trim(dialect.as_text(self.column))})")
        moment = dates.timestamp_from_text(self.sql, self.sql.steps.name(f"{self.attribute.name} text", text))
        return when(self.dialect.among(self._folded(), self.gap_texts), "NULL", moment) if self.gap_texts else moment

    def _list(self) -> str:
        sql, item = self.sql, item_attribute(self.attribute)
        json = _holding(sql, sql.short(_json(sql, self.column)), "[")
        cells = sql.steps.name(f"{self.attribute.name} cells", _items(sql, self.column, json))

        def read(cell: str) -> str:
            return Input(item, cell, sql, self.gap_words, json).value

        def is_bad(value: str) -> str:
            each = Input(item, value, sql, self.gap_words)
            each.cell = each.value = value
            return fails(each.is_valid())

        items = sql.steps.name(f"{self.attribute.name} items", lists.transformed(sql, cells, read, kind(item.type)))
        return when(f"NOT {lists.has_any(sql, items, is_bad)}", items)

    def _within_bounds(self) -> str:
        return f"{self.value} IS NOT NULL"

    def _lost_zone(self) -> Branch | None:
        if self.attribute.type != "timestamp" or self.dialect.name == "sqlite":
            return None
        function = "PG_TYPEOF" if self.dialect.name == "postgresql" else "TYPEOF"
        is_typed = f"LOWER({self.dialect.as_text(f'{function}({self.column})')}) LIKE 'timestamp%'"
        advice = "has an offset that the database did not keep. Load it as text"
        if self.dialect.name == "duckdb":
            advice += ", as read_json does with timestampformat = 'none'"
        return Branch(is_typed, self.dialect.literal(f"`{self.attribute.name}` {advice}"))


def _json(sql: Writer, column: str) -> str:
    """An array or a record as JSON text, and text as it is."""
    match sql.engine:
        case "duckdb":
            return f"(TO_JSON({column}) ->> '$')"
        case "postgresql":
            return f"(TO_JSONB({column}) #>> '{{}}')"
        case "spark":
            return f"GET_JSON_OBJECT(TO_JSON(NAMED_STRUCT('cell', {column})), '$.cell')"
    return column


def _holding(sql: Writer, text: str, opening: str) -> str:
    """The text, if it is JSON that starts with that bracket. Only PostgreSQL cannot ask whether it is."""
    tests = [f"SUBSTR({sql.dialect.trim(text)}, 1, 1) = '{opening}'"]
    if sql.engine != "postgresql":
        tests.append(f"TRY_PARSE_JSON({text}) IS NOT NULL" if sql.engine == "spark" else f"JSON_VALID({text})")
    return sql.steps.name("json", when(join("AND", tests, bare=True), text))


def _items(sql: Writer, column: str, text: str) -> str:
    """The cells of a list, whose JSON is `text`. Except in SQLite they are text. NULL if it is not a list."""
    match sql.engine:
        case "duckdb":
            own = f"TRY_CAST({column} AS VARCHAR[])"
            numbers = lists.transformed(sql, own, sql.dialect.short_number, "text")
            typed = [
                Branch(f"TYPEOF({column}) = 'VARCHAR[]'", own),
                Branch(f"TYPEOF({column}) SIMILAR TO '(DOUBLE|FLOAT|DECIMAL).*]'", numbers),
            ]
            return case(typed, f"JSON_EXTRACT_STRING({text}, '$[*]')")
        case "postgresql":
            return when(f"{text} IS NOT NULL", f"ARRAY(SELECT JSONB_ARRAY_ELEMENTS_TEXT({text}::JSONB))")
        case "spark":
            return f"FROM_JSON({text}, 'ARRAY<STRING>')"
    return text


def _nested(sql: Writer, attribute: m.Attribute, outer: str, path: Sequence[str]) -> _Nested:
    """The cell at a path of keys in a column of records."""
    cell, faults = sql.short(_json(sql, outer)), []
    records: list[str] = []
    dotted: list[str] = []
    for count, key in enumerate(path):
        record = _holding(sql, cell, "{")
        records.insert(0, record)
        faults.append(f"{record} IS NULL AND {sql.dialect.trim(cell)} <> ''")
        if count < len(path) - 1:  # A key may itself hold full stops.
            dotted.append(_member(sql, record, ".".join(path[count:])))
        cell = sql.steps.name(key, _member(sql, record, key))
    if lost_zone := _is_typed_timestamp(sql, attribute, outer, path[-1], cell):
        faults.append(lost_zone)
    return _Nested(_first_given([*dotted, cell]), join("OR", faults), _first_given(records))


def _first_given(values: Sequence[str]) -> str:
    return call("COALESCE", *values) if len(values) > 1 else values[0]


def _is_typed_timestamp(sql: Writer, attribute: m.Attribute, outer: str, key: str, cell: str) -> str | None:
    """Whether a struct's field has lost its zone. In JSON, it would seem to have been written in the session's."""
    if attribute.type not in ("date", "timestamp"):
        return None
    if sql.engine == "postgresql":  # It cannot ask for a field's type.
        is_composite = f"PG_TYPEOF({outer}) NOT IN ('json', 'jsonb', 'text', 'varchar', 'bpchar')"
        return f"{is_composite} AND {cell} ~ 'T.*[+-]'"
    if sql.engine == "duckdb":
        field = f"{key} timestamp with"
    elif sql.engine == "spark" and attribute.type == "timestamp":
        field = f"{key}:timestamp"
    else:
        return None
    types = f"""REPLACE(LOWER(TYPEOF({outer})), '"', '')"""
    return f"{sql.find(types, sql.dialect.literal(field.lower()))} > 0"


def _member(sql: Writer, record: str, key: str) -> str:
    """What a JSON object has under a key, or else under one that differs only in letter case or spaces."""
    own = sql.dialect.literal(key)

    def is_alike(other: str) -> str:
        return f"LOWER(REPLACE({other}, '_', ' ')) = {sql.dialect.literal(fold_name(key))}"

    if sql.engine in ("postgresql", "sqlite"):
        rows = f"JSON_EACH({record})" if sql.engine == "sqlite" else f"JSONB_EACH_TEXT({record}::JSONB)"
        return f"(SELECT value FROM {rows} WHERE {is_alike('key')} ORDER BY key = {own} DESC LIMIT 1)"
    if sql.engine == "duckdb":
        members = sql.steps.name("record", f"""JSON_TRANSFORM({record}, '"MAP(VARCHAR, VARCHAR)"')""")
        alike = f"LIST_FILTER(MAP_KEYS({members}), LAMBDA rw_key: {is_alike('rw_key')})[1]"
        return f"COALESCE({members}[{own}], {members}[{alike}])"
    members = sql.steps.name("record", f"FROM_JSON({record}, 'MAP<STRING, STRING>')")
    alike = f"GET(FILTER(MAP_KEYS({members}), rw_key -> {is_alike('rw_key')}), 0)"
    return f"COALESCE({members}[{own}], {members}[{alike}])"
