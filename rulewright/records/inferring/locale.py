"""The decimal mark and the date order of each column of a file, the same whichever batch asks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

import pyarrow as pa

from rulewright.grammar.model import Attribute
from rulewright.records import notation
from rulewright.records.arrays import as_array, clues, proven
from rulewright.records.names import given_columns
from rulewright.records.options import ReadOptions

# What cells may leave open, for each type. Attributes and `ReadOptions` have fields of these names.
SETTING_OF_TYPE = {"number": "decimal", "integer": "decimal", "date": "dates"}
# The rows of the other columns that are looked at when a column does not settle itself.
_NEIGHBOUR_ROWS = 1000
_IN_DOUBT = {"in_doubt": True}


class Habits:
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
        self._shown = cache(self._shown_by_columns)

    def settings(self, name: str, cells: pa.Array, setting: str) -> dict[str, Any]:
        """The changes to the options with which to read the next cells of a column. Call it on the batches in order."""
        if getattr(self._options, setting):
            return {}
        if (name, setting) not in self._settled:
            clue = next(clues(cells, setting), None)
            if clue is None:
                return {}
            later = (as_array(batch[name]) for batch in self._passes())
            if verdict := proven([cells], setting) or proven(later, setting):
                self._settled[name, setting] = {setting: verdict}
            else:
                self._settled[name, setting] = self._left_open(name, setting, clue[0])
        return self._settled[name, setting]

    def _left_open(self, name: str, setting: str, cell: str) -> dict[str, Any]:
        """The settings for a column in which no cell has only one reading."""
        if setting == "dates" and notation.is_dotted(cell):
            return {}
        declared = self._declared(name, setting)
        # A column that is written as its own attribute says tells nothing against another column's attribute.
        shown = {
            column: verdict
            for column, verdict in self._shown(setting).items()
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
        head = next(iter(self._passes())).slice(0, _NEIGHBOUR_ROWS)
        # Our own confidences and scores are written with a point, whatever the file's other columns have.
        names = [name for name in given_columns(head.schema.names) if setting == "dates" or _mostly_numbers(head[name])]
        return {name: verdict for name in names if (verdict := proven([as_array(head[name])], setting))}


def _mostly_numbers(cells: pa.Array) -> bool:
    """Whether most of a column is numbers. A list such as "1,2" among other text says nothing of decimal marks."""
    texts = [cell.strip() for cell in cells[:100].to_pylist() if isinstance(cell, str)]
    numbers = sum(any(notation.number(text, mark, "points") is not None for mark in ".,") for text in texts)
    return 2 * numbers > len(texts)
