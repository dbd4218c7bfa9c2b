"""Cells that hold more than one plain value: timestamps, lists and nested records."""

from __future__ import annotations

import ast
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timezone
from functools import lru_cache
from typing import Any

from rulewright.errors import DataError, LimitError
from rulewright.grammar import model as m
from rulewright.grammar.functions.dates import ISO_TIMESTAMP, timestamp_from_text
from rulewright.records import notation
from rulewright.records.cells import find_columns, gap_codes, plain, quoted, read_cell
from rulewright.records.options import ReadOptions

DEEPEST = 100  # levels of lists and records within a cell, as Arrow allows in Parquet
LONGEST_PYTHON_LIST = 100_000  # characters. Python's own parser needs far more memory than the text does.


class NotARecord(KeyError):
    """What should hold a nested name is something else, such as a list or broken JSON."""


def check_depth(value: object, name: str) -> None:
    """Refuse lists and records that are nested so deep that printing or writing them could overflow the stack."""
    level = [value]
    for _ in range(DEEPEST + 1):
        holders = [each for each in level if isinstance(each, list | tuple | dict)]
        if not holders:
            return
        level = [item for each in holders for item in (each.values() if isinstance(each, dict) else each)]
    raise LimitError(f"`{name}` is nested more than {DEEPEST} deep.")


def read_structured(attribute: m.Attribute, cell: Any, options: ReadOptions | None = None) -> Any:
    """`read_cell` for a timestamp or a list."""
    return (read_timestamp if attribute.type == "timestamp" else read_list)(attribute, cell, options)


def read_timestamp(attribute: m.Attribute, cell: Any, options: ReadOptions | None = None) -> datetime | None:
    """The cell's instant, at the offset at which it is written, or None if it is missing."""
    if type(cell) is str and (moment := timestamp_from_text(cell)) and not attribute.missing:
        return moment
    if _is_gap(attribute, cell, options):
        return None
    if isinstance(cell, datetime) and (offset := cell.utcoffset()) is not None:
        # A zone's offset is fixed here, since Python compares two times of one zone by their clocks.
        return datetime(*cell.timetuple()[:6], cell.microsecond, timezone(offset))
    text = str(cell).strip() if isinstance(cell, str | datetime) or type(cell).__name__ == "datetime64" else ""
    if moment := timestamp_from_text(text.upper()):
        return moment
    found = ISO_TIMESTAMP.fullmatch(text)
    fault = "has no offset, such as Z or +01:00" if found and not found["offset"] else "is not a timestamp"
    raise DataError(f"{quoted(text or cell)} in `{attribute.name}` {fault}")


def read_list(attribute: m.Attribute, cell: Any, options: ReadOptions | None = None) -> tuple[m.Value, ...] | None:
    """The cell's items, or None if it is missing. Text is read as a list in square brackets."""
    if type(cell) is not list:
        if getattr(cell, "ndim", None) == 1:  # As Python's floats, a float32's 0.1 would be 0.10000000149.
            cell = list(cell) if str(cell.dtype) in ("float32", "float16") else cell.tolist()
        if not isinstance(cell, list | tuple) and _is_gap(attribute, cell, options):
            return None
        items = _spelt_list(cell.strip()) if isinstance(cell, str) else cell
        if not isinstance(items, list | tuple):
            raise DataError(f'{quoted(cell)} in `{attribute.name}` is not a list, such as ["a", "b"] or []')
        cell = items
    if attribute.type == "list of text" and all(map(_is_plain_text, cell)):
        return tuple(cell)
    if any(isinstance(each, list | tuple | dict) for each in cell):
        raise DataError(f"an item of `{attribute.name}` is itself a list or a record")
    item = item_attribute(attribute)
    values = [read_cell(item, each) for each in cell]
    present = tuple(value for value in values if value is not None)
    if len(present) < len(values):
        raise DataError(f"an item of `{attribute.name}` is missing")
    return present


@lru_cache(256)
def item_attribute(attribute: m.Attribute) -> m.Attribute:
    """The attribute by which a list's items are read."""
    kind: Any = m.item_kind(attribute.type)
    return replace(attribute, type=kind, missing=(), optional=False)


def nested_cell(record: Any, name: str) -> Any:
    """What `a.b` names in `{"a": {"b": ...}}`, or a `KeyError`. All that is within a missing part is missing."""
    parts, is_malformed = name.split("."), False
    for count in range(1, len(parts)):
        outer, rest = ".".join(parts[:count]), ".".join(parts[count:])
        key = outer if outer in record else find_columns(record.keys(), [outer], required=False).get(outer)
        if key is None:
            continue
        inner = record[key]
        if isinstance(inner, str) and inner.lstrip().startswith("{"):
            with suppress(ValueError, RecursionError):
                inner = json.loads(inner)
        if isinstance(inner, Mapping):
            found = rest if rest in inner else find_columns(inner, [rest], required=False).get(rest)
            return nested_cell(inner, rest) if found is None else inner[found]
        if plain(inner) is None or (isinstance(inner, str) and (not inner.strip() or notation.is_gap(inner.strip()))):
            return None
        is_malformed = True
    raise (NotARecord if is_malformed else KeyError)(name)


def _is_plain_text(item: object) -> bool:
    return type(item) is str and item.isascii() and item.strip() == item != ""


def _is_gap(attribute: m.Attribute, cell: Any, options: ReadOptions | None) -> bool:
    if not isinstance(cell, str):
        return plain(cell) is None
    text = cell.strip()
    return not text or notation.is_gap(text) or notation.fold(text) in gap_codes(attribute, options).texts


def _spelt_list(text: str) -> object:
    """The list that the text spells, as JSON does or as pandas writes one to a CSV file."""
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    if text.startswith("[") and len(text) <= LONGEST_PYTHON_LIST:
        with suppress(ValueError, SyntaxError, RecursionError, MemoryError, TypeError):
            found = ast.parse(text, mode="eval").body
            # numpy prints ['a' 'b'], which Python would take for one text.
            lines = text.encode().splitlines()  # A node's place is counted in bytes.
            if isinstance(found, ast.List) and not any(_is_joined(lines, item) for item in found.elts):
                return ast.literal_eval(found)
    return None


def _is_joined(lines: list[bytes], item: ast.expr) -> bool:
    """Whether a text item is written otherwise than Python prints one text."""
    if not (isinstance(item, ast.Constant) and isinstance(item.value, str)):
        return False
    # Not `ast.get_source_segment`, which splits the whole text again for each item.
    written = lines[item.lineno - 1][item.col_offset : item.end_col_offset]
    return item.end_lineno != item.lineno or written != repr(item.value).encode()
