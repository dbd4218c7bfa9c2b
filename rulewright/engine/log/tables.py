"""The rows of a decided table, as entries of the log."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pandas as pd
import pyarrow as pa

from rulewright.engine.deciding.record.compile import decider
from rulewright.engine.log.writing import Writer, entry
from rulewright.engine.result import Result
from rulewright.engine.snapshot import Layout
from rulewright.errors import DataError
from rulewright.grammar.model import Attribute, is_list
from rulewright.records.cells import find_columns, read_cell
from rulewright.records.names import free_name
from rulewright.records.nested import nested_columns
from rulewright.records.options import DEFAULTS, ReadOptions
from rulewright.records.read import is_path
from rulewright.records.stream import whole_batches
from rulewright.records.structured import read_list, read_timestamp

ID_COLUMN = "decision_id"
ROWS_AT_ONCE = 2_000  # Each such batch is one transaction, which a service on the same log must wait for.


def with_ids(results: pd.DataFrame, ids: list[str]) -> pd.DataFrame:
    results.insert(0, free_name(ID_COLUMN, set(results.columns)), pd.array(ids, "string"))
    return results


def log_table(writer: Writer, layout: Layout, table: Any, options: ReadOptions | None) -> list[str]:
    """As `log_rows`, for a frame or a file."""
    if not is_path(table):
        return log_rows(writer, layout, table, options)
    needed, welcome = list(layout.plan.inputs.values()), layout.rulebook.attributes.values()
    batches = whole_batches(table, needed, options or DEFAULTS, welcome)
    return [id for batch, settled in batches for id in log_rows(writer, layout, batch, settled)]


def log_rows(writer: Writer, layout: Layout, table: Any, options: ReadOptions | None) -> list[str]:
    """Store an entry for each row of a pandas, polars or Arrow table, and give their ids.

    A cell may mean what it does only with `options`, such as a decimal comma. So an attribute's cell is logged as it
    was read, and needs no options to be read again. A nested one is logged beside its record, under its dotted name.
    """
    if hasattr(table, "to_arrow"):
        table = table.to_arrow()
    names = list(table.columns if isinstance(table, pd.DataFrame) else table.schema.names)
    attributes = layout.rulebook.attributes
    known = {column: attributes[name] for name, column in find_columns(names, attributes, required=False).items()}
    dotted = [name for name in attributes if "." in name] if len(set(names)) == len(names) else []
    nested = nested_columns(names, dotted, table.__getitem__, known=layout.plan.inputs)
    decide, ids = decider(layout, Result), []
    for start in range(0, len(table), ROWS_AT_ONCE):
        columns: dict[str, list[Any]] = {}
        for position, name in enumerate(names):
            cells = _cells(table, position, start)
            if attribute := known.get(name):
                name, cells = attribute.name, list(map(_reader(attribute, options), cells))
            columns[free_name(str(name), set(columns))] = cells
        for name, inner in nested.items():
            columns[name] = list(map(_reader(attributes[name], options), _cells(pa.table([inner], [name]), 0, start)))
        records = [dict(zip(columns, row)) for row in zip(*columns.values())]
        results = [decide(record) for record in records]
        writer.add([entry(record, result) for record, result in zip(records, results)])
        ids += [result._id for result in results]
    return ids


def _cells(table: Any, position: int, start: int) -> list[Any]:
    # 32-bit floats stay numpy's: as Python's floats, their 0.1 would be 0.10000000149.
    if isinstance(table, pd.DataFrame):
        column = table.iloc[start : start + ROWS_AT_ONCE, position]
        return list(column.array) if "32" in str(column.dtype) else column.tolist()
    column = table.column(position).slice(start, ROWS_AT_ONCE)
    is_narrow = pa.types.is_float32(getattr(column.type, "value_type", column.type))
    return list(column.to_numpy(zero_copy_only=False)) if is_narrow else column.to_pylist()


def _reader(attribute: Attribute, options: ReadOptions | None) -> Callable[[Any], Any]:
    """The function from a cell to what is logged for it, which remembers each text that it has read."""
    seen: dict[str, Any] = {}
    typed: Callable[..., Any] = read_cell
    if attribute.type == "timestamp":
        typed = read_timestamp
    elif is_list(attribute.type):
        typed = read_list

    def read(cell: Any) -> Any:
        try:
            return typed(attribute, cell, options)
        except DataError:
            pass
        try:
            typed(attribute, cell)
        except DataError:
            return cell
        return {"unreadable": cell}  # It is bad only under the options, and must stay bad without them.

    def remembering(cell: Any) -> Any:
        if type(cell) is not str:
            return read(cell)
        if cell not in seen:
            seen[cell] = read(cell)
        return seen[cell]

    return remembering
