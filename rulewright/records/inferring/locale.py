"""The decimal mark and the date order of each column of a table, the same whichever batch asks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rulewright.grammar.model import Attribute
from rulewright.records import notation
from rulewright.records.arrays import as_array, as_text, is_text
from rulewright.records.cells import find_columns
from rulewright.records.clues import clues, proven, seems_year_first
from rulewright.records.names import given_columns
from rulewright.records.options import ReadOptions

# What cells may leave open, for each type. Attributes and `ReadOptions` have fields of these names.
SETTING_OF_TYPE = {"number": "decimal", "integer": "decimal", "date": "dates"}
# The rows of the other columns that are looked at when a column does not settle itself.
_NEIGHBOUR_ROWS = 1000
_IN_DOUBT = {"in_doubt": True}


class TableNotation:
    """A column's first cell with only one reading settles it. Failing that, its attribute and the other columns do.

    `attributes` are those that are known, by the name of their column in the batches.
    """

    def __init__(
        self,
        passes: Callable[[], Iterable[Any]],
        options: ReadOptions,
        separator: str | None,
        attributes: Mapping[str, Attribute],
    ) -> None:
        self._passes, self._options, self._separator, self._attributes = passes, options, separator, attributes
        self._settled: dict[tuple[str, str], dict[str, Any]] = {}
        self.shown = cache(self._shown_by_columns)

    def settings(self, name: str, cells: pa.Array, setting: str) -> dict[str, Any]:
        """The changes to the options with which to read the next cells of a column. Call it on the batches in order."""
        if getattr(self._options, setting):
            return {}
        if (name, setting) not in self._settled:
            clue = next(clues(cells, setting), None)
            if clue is None:
                return {}
            self._settled[name, setting] = self._settle(name, cells, setting, clue.text)
        return self._settled[name, setting]

    def _settle(self, name: str, cells: pa.Array, setting: str, first_clue: str) -> dict[str, Any]:
        year_first = setting == "dates" and (self._declared(name, setting) == "ymd" or seems_year_first(cells))
        whole_column = (as_array(batch[name]) for batch in self._passes())
        if verdict := proven([cells], setting, year_first) or proven(whole_column, setting, year_first):
            return {setting: verdict}
        # Other columns that have their year last say nothing of one that may have it first.
        return _IN_DOUBT if year_first else self._left_open(name, setting, first_clue)

    def _left_open(self, name: str, setting: str, cell: str) -> dict[str, Any]:
        """The settings for a column in which no cell has only one reading."""
        if setting == "dates" and notation.is_dotted(cell):
            return {}
        declared = self._declared(name, setting)
        # A column that is written as its own attribute says tells nothing against another column's attribute.
        shown = {
            column: verdict
            for column, verdict in self.shown(setting).items()
            if not declared or verdict == declared or verdict != self._declared(column, setting)
        }
        verdicts = set(shown.values())
        agreed = verdicts.pop() if len(verdicts) == 1 else None
        # Elsewhere 1.234 is an ordinary decimal, but files with semicolons come from where it is a thousand.
        continental = setting == "decimal" and self._separator == ";"
        if not declared:
            return {setting: agreed} if agreed else _IN_DOUBT if continental else {}
        if agreed in (None, declared):
            return {}  # The attribute settles it.
        if (continental and agreed == ",") or any(self._declared(column, setting) for column in shown):
            return {setting: agreed}  # The file is plainly not written as the attributes expect.
        # Dates of both orders often share a table, as when an export stamps each row. Decimal marks seldom do.
        return {} if setting == "dates" else _IN_DOUBT

    def _declared(self, name: str, setting: str) -> str | None:
        return getattr(self._attributes.get(name), setting, None)

    def _shown_by_columns(self, setting: str) -> dict[str, str]:
        """The setting that each column's first rows prove, for those that prove one."""
        head = next(iter(self._passes())).slice(0, _NEIGHBOUR_ROWS)
        # Our own confidences and scores are written with a point, whatever the file's other columns have.
        verdicts = {name: proven([as_array(head[name])], setting) for name in given_columns(head.schema.names)}
        return {
            name: verdict
            for name, verdict in verdicts.items()
            if verdict and (setting == "dates" or _mostly_numbers(head[name]))
        }


def with_frame_notation(table: Any, attributes: Iterable[Attribute], options: ReadOptions) -> ReadOptions:
    """The options for a frame, with each column of text that does not settle its own notation settled as in a file.

    Args:
        table: A frame of pandas, polars or Arrow.
        attributes: Those of the columns that will be read.
        options: What the user said of the table.
    """
    names = list(table.schema.names if isinstance(table, pa.Table | pa.RecordBatch) else table.columns)
    settled = dict(options.columns)  # A file's batches come with theirs.
    known = {each.name: each for each in attributes if each.type in SETTING_OF_TYPE and each.name not in settled}
    if not known or len(set(names)) < len(names):
        return options
    declared = {column: known[name] for name, column in find_columns(names, known, required=False).items()}

    def first_rows() -> list[pa.Table]:
        head = table.iloc[:_NEIGHBOUR_ROWS] if isinstance(table, pd.DataFrame) else table[:_NEIGHBOUR_ROWS]
        texts = {str(column): _text_cells(head[column]) for column in names if _may_hold_text(head[column])}
        return [pa.table({name: cells for name, cells in texts.items() if cells is not None})]

    notation = TableNotation(cache(first_rows), options, None, {str(name): each for name, each in declared.items()})
    for column, attribute in declared.items():
        setting = SETTING_OF_TYPE[attribute.type]
        if _may_hold_text(table[column]) and notation.shown(setting):
            cells = _text_cells(table[column])
            if cells is not None and not proven([cells], setting):
                settings = notation.settings(str(column), cells, setting)
                options = options.with_column(attribute.name, **settings) if settings else options
    return options


def with_inferred_notation(frame: pd.DataFrame, options: ReadOptions) -> ReadOptions:
    """As `with_frame_notation`, for columns that have no attributes yet, and may turn out to be numbers or dates."""
    for kind in ("number", "date"):
        options = with_frame_notation(frame, [Attribute(name, kind) for name in frame.columns], options)
    return options


def _may_hold_text(column: Any) -> bool:
    if isinstance(column, pd.Series):
        return column.dtype.kind in "OUS"
    return _text_cells(column[:1]) is not None


def _text_cells(column: Any) -> pa.Array | None:
    """A frame's column as Arrow text, or None if its type is not one that holds text."""
    cells = as_array(column)
    if isinstance(cells, np.ndarray):
        return as_text(cell if isinstance(cell, str) else None for cell in cells)
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    return cells if is_text(cells) else None


def _mostly_numbers(cells: pa.Array) -> bool:
    """Whether most of a column is numbers. A list such as "1,2" among other text says nothing of decimal marks."""
    texts = [cell.strip() for cell in cells[:100].to_pylist() if isinstance(cell, str)]
    numbers = sum(any(notation.number(text, mark, "points") is not None for mark in ".,") for text in texts)
    return 2 * numbers > len(texts)
