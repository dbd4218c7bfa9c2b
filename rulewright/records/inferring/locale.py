"""The decimal mark and the date order of each column of a file, the same whichever batch asks."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from typing import Any

import pyarrow as pa

from rulewright.errors import DataError
from rulewright.records import notation
from rulewright.records.arrays import as_array, clues, proven
from rulewright.records.options import ReadOptions

# The rows of the other columns that are looked at when a column does not settle itself.
_NEIGHBOUR_ROWS = 1000


class Habits:
    """A column's first cell with only one reading settles it. Failing that, the other columns do, if they agree."""

    def __init__(self, passes: Callable[[], Iterable[Any]], options: ReadOptions, separator: str | None) -> None:
        self._passes, self._options, self._separator = passes, options, separator
        self._settled: dict[tuple[str, str], str | None] = {}
        self._usual = cache(self._usual_in_file)

    def options(self, name: str, cells: pa.Array, setting: str) -> ReadOptions:
        """The options with which to read the next cells of a column. Call it on the batches in their order."""
        if getattr(self._options, setting):
            return self._options
        if (name, setting) not in self._settled:
            clue = next(clues(cells, setting), None)
            if clue is None:
                return self._options
            self._settled[name, setting] = proven([cells], setting) or self._look_ahead(name, setting, clue[0])
        return replace(self._options, **{setting: self._settled[name, setting]})  # type: ignore[arg-type]

    def _look_ahead(self, name: str, setting: str, cell: str) -> str | None:
        verdict = proven((as_array(batch[name]) for batch in self._passes()), setting) or self._usual(setting)
        # Elsewhere 1.234 is an ordinary decimal, but files with semicolons come from where it is a thousand.
        if verdict is None and setting == "decimal" and self._separator == ";":
            raise DataError(f'"{cell}" in `{name}` {notation.two_numbers(cell.strip())}.')
        return verdict

    def _usual_in_file(self, setting: str) -> str | None:
        head = next(iter(self._passes())).slice(0, _NEIGHBOUR_ROWS)
        verdicts = {
            proven([as_array(cells)], setting) for cells in head.columns if setting == "dates" or _numbers(cells)
        } - {None}
        return verdicts.pop() if len(verdicts) == 1 else None


def _numbers(cells: pa.Array) -> bool:
    """Whether most of a column is numbers. A list such as "1,2" among other text says nothing of decimal marks."""
    texts = [cell.strip() for cell in cells[:100].to_pylist() if isinstance(cell, str)]
    return 2 * sum(any(notation.number(text, mark, "points") is not None for mark in ".,") for text in texts) > len(
        texts
    )
