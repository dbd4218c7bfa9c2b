"""The rows of a table as records, read as the engine reads them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from rulewright.engine.deciding.record.compile import is_table, missing
from rulewright.engine.deciding.record.decided import PROBLEM_SEPARATOR
from rulewright.errors import DataError
from rulewright.grammar.model import Attribute, Value
from rulewright.records.columns import find_columns, read_column
from rulewright.records.options import ReadOptions


def column_names(frame: Any, wanted: Iterable[str], required: bool = False) -> dict[str, Any]:
    """The table's column for each of these names that it has."""
    if not is_table(frame):
        raise DataError(f"This takes a pandas, polars or Arrow table or a path, not a {type(frame).__name__}.")
    return find_columns(getattr(frame, "column_names", None) or frame.columns, wanted, required=required)


def read_rows(
    frame: Any, attributes: Mapping[str, Attribute], options: ReadOptions | None
) -> Iterator[tuple[tuple[Value | None, ...], str]]:
    """Each row's values, in the order of the attributes, and its problem, which is empty for a valid row."""
    found, columns = column_names(frame, attributes, required=True), []
    problems: dict[int, list[str]] = {}
    for name, attribute in attributes.items():
        column, faults = read_column(attribute, frame[found[name]], options)
        columns.append([column.value(cell) if cell == cell else None for cell in column.data.tolist()])
        for row, value in enumerate(columns[-1]):
            if value is None and (row in faults or not attribute.optional):
                problems.setdefault(row, []).append(faults.get(row) or missing(attribute))
    for row in range(len(frame)):
        yield tuple(column[row] for column in columns), PROBLEM_SEPARATOR.join(problems.get(row, ()))
