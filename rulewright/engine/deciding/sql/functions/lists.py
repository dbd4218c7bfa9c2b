"""Lists, and their functions. A list is an array, except in SQLite, where it is JSON text."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import inf

from rulewright.engine.deciding.sql.functions.numbers import tidy
from rulewright.engine.deciding.sql.syntax import Branch, call, case, join, listed, when
from rulewright.engine.deciding.sql.writer import Writer
from rulewright.grammar import model as m
from rulewright.grammar.tolerances import ROUNDING

Each = Callable[[str], str]  # From the SQL for an item, to the SQL for something of it.
ITEM = "rw_each"


def build(sql: Writer, kind: str, items: Sequence[str], tests: Sequence[str] | None = None) -> str:
    """The list of these items of a kind or, with `tests`, of those whose test holds."""
    if sql.engine == "sqlite":
        texts = [when(test, _json(sql, kind, item)) for item, test in zip(items, tests or ["TRUE"] * len(items))]
        return f"('[' || {sql.dialect.joined(',', texts)} || ']')" if items else "'[]'"

    def array(values: Sequence[str]) -> str:
        return call("ARRAY", *values) if sql.engine == "spark" else f"ARRAY[{listed(values)}]"

    list_type = sql.type_of(m.LIST_OF + kind)
    if tests is None:
        return f"CAST({array(items)} AS {list_type})"
    parts = [when(test, array([item]), array([])) for item, test in zip(items, tests)]
    if sql.engine == "postgresql":  # Its || passes over a NULL array.
        return join("||", [f"ARRAY[]::{list_type}", *(when(test, array([item])) for item, test in zip(items, tests))])
    return f"FLATTEN({array(parts)})"


def _json(sql: Writer, kind: str, item: str) -> str:
    """An item as JSON, in SQLite, whose own would keep 15 digits of a number and could not hold an infinity."""
    if kind == "number":
        return f"REPLACE(LOWER(QUOTE({item})), 'inf', '9e999')"
    if kind == "boolean":
        return case([Branch("1", "'true'"), Branch("0", "'false'")], "'null'", subject=item)
    return f"JSON_QUOTE({item} || '')"  # The || keeps text that came from JSON from being taken for JSON.


def _rows(sql: Writer, items: str) -> tuple[str, str, str]:
    """In PostgreSQL and SQLite: a FROM with a row for each item, the item, and its position."""
    if sql.engine == "sqlite":
        return f"FROM JSON_EACH({items}) AS {ITEM}", f"{ITEM}.value", f"{ITEM}.key"
    return f"FROM UNNEST({items}) WITH ORDINALITY AS rw_items({ITEM}, rw_at)", ITEM, "rw_at"


def transformed(sql: Writer, items: str, each: Each, kind: str) -> str:
    """The list of something of each item, which is of that kind."""
    if sql.engine == "duckdb":
        return f"LIST_TRANSFORM({items}, LAMBDA {ITEM}: {each(ITEM)})"
    if sql.engine == "spark":
        return f"TRANSFORM({items}, {ITEM} -> {each(ITEM)})"
    rows, item, position = _rows(sql, items)
    if sql.engine == "postgresql":
        return when(f"{items} IS NOT NULL", f"ARRAY(SELECT {each(item)} {rows} ORDER BY {position})")
    texts = f"GROUP_CONCAT({_json(sql, kind, 'rw_item')})"
    found = f"(SELECT '[' || COALESCE({texts}, '') || ']' FROM (SELECT {each(item)} AS rw_item {rows}))"
    return when(f"{items} IS NOT NULL", found)


def _aggregate(sql: Writer, function: str, items: str, each: Each = str) -> str:
    """The SUM, MIN or MAX of something of each item. It may be NULL for an empty list."""
    if sql.engine in ("postgresql", "sqlite"):
        rows, item, _ = _rows(sql, items)
        return f"(SELECT {function}({each(item)}) {rows})"
    values = items if each is str else transformed(sql, items, each, "number")
    if sql.engine == "duckdb":
        return f"LIST_{function}({values})"
    return f"AGGREGATE({values}, 0D, (a, b) -> a + b)" if function == "SUM" else f"ARRAY_{function}({values})"


def has_any(sql: Writer, items: str, test: Each) -> str:
    if sql.engine in ("postgresql", "sqlite"):
        rows, item, _ = _rows(sql, items)
        return f"EXISTS (SELECT 1 {rows} WHERE {test(item)})"
    return f"COALESCE({_aggregate(sql, 'MAX', items, lambda item: f'({test(item)})')}, FALSE)"


def is_complete(sql: Writer, items: str) -> str:
    return f"NOT {has_any(sql, items, lambda item: f'{item} IS NULL')}"


def size(sql: Writer, items: str) -> str:
    function = {"duckdb": "LEN", "postgresql": "CARDINALITY", "spark": "ARRAY_SIZE", "sqlite": "JSON_ARRAY_LENGTH"}
    return sql.double(f"{function[sql.engine]}({items})")


def item_at(sql: Writer, items: str, position: str) -> str:
    count = size(sql, items)
    valid = f"ABS({position}) BETWEEN 1 AND {count} AND {sql.is_whole(position)}"
    index = sql.short(sql.integer(when(valid, when(f"{position} > 0", position, f"{count} + {position} + 1"))))
    if sql.engine == "sqlite":
        return f"JSON_EXTRACT({items}, '$[' || ({index} - 1) || ']')"
    return f"TRY_ELEMENT_AT({items}, {index})" if sql.engine == "spark" else f"({items})[{index}]"


def total(sql: Writer, items: str) -> str:
    def added(each: Each) -> str:
        return sql.dialect.not_nan(f"COALESCE({_aggregate(sql, 'SUM', items, each)}, {sql.number(0)})")

    tolerance = f"({size(sql, items)} * {sql.number(ROUNDING)} * {added(lambda item: f'ABS({item})')})"
    return when(is_complete(sql, items), tidy(sql, sql.short(added(str)), sql.short(tolerance)))


def joined(sql: Writer, items: str, between: str) -> str:
    if sql.engine == "sqlite":
        rows, item, _ = _rows(sql, items)
        text = f"(SELECT GROUP_CONCAT({item}, {between}) {rows})"
    elif sql.engine == "duckdb":  # Its ARRAY_TO_STRING takes only a constant between the items.
        prefixed = transformed(sql, items, lambda item: f"{between} || {item}", "text")
        text = f"SUBSTR(ARRAY_TO_STRING({prefixed}, ''), LENGTH({between}) + 1)"
    else:
        text = f"{'ARRAY_JOIN' if sql.engine == 'spark' else 'ARRAY_TO_STRING'}({items}, {between})"
    return when(is_complete(sql, items), f"COALESCE({text}, '')")


def has_infinity(sql: Writer, items: str) -> str:
    return has_any(sql, items, lambda item: f"ABS({item}) = {sql.number(inf)}")


def _extreme(function: str) -> Callable[[Writer, str], str]:
    return lambda sql, items: when(is_complete(sql, items), _aggregate(sql, function, items))


FORMS: dict[str, Callable[..., str]] = {
    "size": size,
    "has_item": lambda sql, items, wanted: has_any(sql, items, lambda item: f"{item} = {wanted}"),
    "item": item_at,
    "sum": total,
    "mean": lambda sql, items: f"({sql.short(total(sql, items))} / NULLIF({size(sql, items)}, 0))",
    "least_item": _extreme("MIN"),
    "earliest_item": _extreme("MIN"),
    "greatest_item": _extreme("MAX"),
    "latest_item": _extreme("MAX"),
    "join": joined,
}
