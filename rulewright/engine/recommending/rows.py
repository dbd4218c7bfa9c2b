"""The rows of a table as records, read as the engine reads them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from rulewright.engine.deciding.frame.inputs import Problems, check_frame, columns, settled_options
from rulewright.engine.deciding.record.compile import is_table, missing
from rulewright.engine.deciding.record.decided import PROBLEM_SEPARATOR
from rulewright.engine.unit_changes import refuse_fractions
from rulewright.errors import DataError
from rulewright.grammar.model import Attribute, is_list
from rulewright.grammar.rulebook import Rulebook
from rulewright.records.arrays import as_array
from rulewright.records.cells import read_cell
from rulewright.records.columns import find_columns, read_column
from rulewright.records.nested import nested_columns
from rulewright.records.options import DEFAULTS, ReadOptions


def column_names(frame: Any, wanted: Iterable[str]) -> set[str]:
    """Those of these names that the table has, as a column or within one."""
    if not is_table(frame):
        raise DataError(f"This takes a pandas, polars or Arrow table or a path, not a {type(frame).__name__}.")
    header, wanted = list(getattr(frame, "column_names", None) or frame.columns), list(wanted)
    return {*find_columns(header, wanted, required=False), *nested_columns(header, wanted, frame.__getitem__)}


def read_rows(
    rulebook: Rulebook, frame: Any, attributes: Mapping[str, Attribute], options: ReadOptions | None
) -> Iterator[tuple[tuple[Any, ...], str]]:
    """Each row's values, in the order of the attributes, and its problem, which is empty for a valid row."""
    given, read = columns(frame, list(attributes)), []
    check_frame(frame, attributes)
    options = settled_options(frame, given, attributes, options)
    refuse_fractions(rulebook, attributes.values(), given, options or DEFAULTS)
    problems: dict[int, list[str]] = {}
    for name, attribute in attributes.items():
        values, faults = read_cells(attribute, given[name], options)
        read.append(values)
        for row, value in enumerate(values):
            if value is None and (row in faults or not attribute.optional):
                problems.setdefault(row, []).append(faults.get(row) or missing(attribute))
    for row in range(len(frame)):
        yield tuple(values[row] for values in read), PROBLEM_SEPARATOR.join(problems.get(row, ()))


def read_cells(attribute: Attribute, cells: Any, options: ReadOptions | None) -> tuple[list[Any], Problems]:
    """Each cell's value, or None if it is missing or bad.

    A timestamp stays text, because two datetimes of one instant are equal even where their dates and hours differ.
    """
    if attribute.type != "timestamp" and not is_list(attribute.type):
        column, faults = read_column(attribute, cells, options)
        positions, distinct = pd.factorize(column.data)  # A gap is at position -1.
        typed = [*map(column.value, distinct.tolist()), None]
        return [typed[position] for position in positions.tolist()], faults
    array = cells if isinstance(cells, np.ndarray) else as_array(cells)
    values: list[Any] = [None] * len(array)
    faults = {}
    for row, cell in enumerate(array if isinstance(array, np.ndarray) else array.to_pylist()):
        try:
            value: Any = read_cell(attribute, cell, options)
        except DataError as error:
            faults[row] = str(error)
        else:
            values[row] = value.isoformat() if value and attribute.type == "timestamp" else value
    return values, faults
