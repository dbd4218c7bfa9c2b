"""The columns within a table's column of nested records: `applicant.income` within `applicant`."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulewright.json_data import json_data
from rulewright.records.arrays import as_array, as_text
from rulewright.records.cells import NOT_IN_A_RECORD, find_columns, plain
from rulewright.records.files.source import Source
from rulewright.records.structured import NotARecord, check_depth, nested_cell


def nested_columns(
    names: Collection[Any], wanted: Iterable[str], column: Callable[[Any], Any], known: Collection[str] = ()
) -> dict[str, pa.Array]:
    """Each wanted column that some row of a nested column has. Where a flat column has a cell too, that is taken.

    If these rows are a part of a table, `known` are the columns that its other rows may have.
    """
    found = {}
    for name in wanted:
        if (cells := _nested(names, name, column, name in known)) is not None:
            found[name] = cells
    return found


def with_nested(source: Source, wanted: Collection[str]) -> Source:
    """The source with those wanted columns too that are nested in its own."""
    names = source.names
    wanted = [name for name in wanted if _outer(names, name) is not None]
    if not wanted:
        return source
    types: dict[str, pa.DataType] = {}
    for batch in source.batches():
        types |= {name: cells.type for name, cells in nested_columns(names, wanted, batch.column).items()}
        if len(types) == len(wanted):
            break
    flat = set(find_columns(names, types, required=False).values())
    kept = [at for at, name in enumerate(names) if name not in flat]

    def read() -> Iterator[list[pa.Array]]:
        for batch in source.batches():
            inner = nested_columns(names, types, batch.column, known=types)
            gaps = {name: pa.nulls(len(batch), kind) for name, kind in types.items()}
            yield [*(batch.column(at) for at in kept), *(gaps | inner).values()]

    header, kinds = [*(names[at] for at in kept), *types], [*(source.types[at] for at in kept), *types.values()]
    return replace(source, header=header, types=kinds, read=read, sheetlike=False)


def _outer(names: Collection[Any], name: str) -> tuple[Any, str] | None:
    """The column that would hold this name, and the name within it."""
    parts = name.split(".")
    for count in range(1, len(parts)):
        for outer in find_columns(names, [".".join(parts[:count])], required=False).values():
            return outer, ".".join(parts[count:])
    return None


def _nested(names: Collection[Any], name: str, column: Callable[[Any], Any], is_known: bool) -> pa.Array | None:
    """The cells of `a.b` from the column `a`, which holds structs, mappings or JSON text. None if no row has it."""
    if (place := _outer(names, name)) is None:
        return None
    outer, rest = place
    records, flat = as_array(column(outer)), find_columns(names, [name], required=False).get(name)
    if isinstance(records, pa.StructArray) and flat is None:
        fields = [field.name for field in records.type]

        def field(key: str) -> pa.Array:
            return pc.struct_field(records, [fields.index(key)])

        own = find_columns(fields, [rest], required=False).get(rest)
        return _nested(fields, rest, field, is_known) if own is None else field(own)
    cells: list[Any] = [None] * len(records) if flat is None else _listed(as_array(column(flat)))
    has_any = is_known
    for row, record in enumerate(_listed(records)):
        try:
            if plain(cells[row]) is None and plain(record) is not None:
                cells[row], has_any = nested_cell({"": record}, "." + rest), True
        except NotARecord:  # Beside a flat `a.b`, the column `a` may be anything.
            cells[row] = NOT_IN_A_RECORD if flat is None else None
        except KeyError:  # In a table, a key that only some records have is missing in the others.
            continue
    is_blank = flat is None and all(plain(record) is None for record in _listed(records))
    return as_text(_as_cell(name, cell) for cell in cells) if has_any or is_blank else None


def _listed(array: Any) -> list[Any]:
    return list(array) if isinstance(array, np.ndarray) else array.to_pylist()


def _as_cell(name: str, value: Any) -> Any:
    """A value from within a record, as a text file would hold it."""
    if isinstance(value, list | tuple | dict | np.ndarray):
        check_depth(value, name)
        return json.dumps(json_data(value), ensure_ascii=False)
    return value.isoformat() if isinstance(value, datetime) and value.tzinfo else value
