"""What a column's own cells show of its decimal mark, or of the order in its dates.

`2,5` proves a decimal comma and `13/04/2025` proves that the day is first. `1,234` and `03/04/2025` fit either.
A `setting` is "decimal" or "dates", as the fields of attributes and of `ReadOptions` are named.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulewright.records import notation
from rulewright.records.arrays import as_text, distinct, holds_any, is_text
from rulewright.records.options import ReadOptions

EITHER = "either"

# For each setting, the bytes and the pattern of the cells that may depend on it. Only those are looked at one by one.
_MARKS = {"decimal": b".,", "dates": b"/.-"}
_PATTERNS = {
    "decimal": r"^\D{0,8}[\d\s\pZ'’]*[.,][\d.,\s\pZ'’eE+-]*\d\D{0,8}$",
    "dates": r"^\s*\d\d?[-/.]\d\d?[-/.]\d\d",
}
# The first few cells nearly always tell, so a column is searched in stretches that start small and grow.
_FIRST_STRETCH, _GROWTH = 64, 16
_YEAR_FIRST_ROWS = 1000  # from which it is judged whether a column seems to have its years first


class Clue(NamedTuple):
    """A cell whose value depends on a setting."""

    text: str
    verdict: str  # The one value of the setting under which it can be read, or EITHER.


def clues(array: pa.Array | np.ndarray, setting: str, in_doubt: bool = False) -> Iterator[Clue]:
    """In order, the cells that depend on the setting. With `in_doubt`, `25/12/11` may have its year first."""
    cells = _texts(array)
    start, size = 0, _FIRST_STRETCH
    while start < len(cells):
        stretch = cells[start : start + size]
        if holds_any(stretch, _MARKS[setting]):
            for text in _matching(stretch, setting):
                verdict = notation.date_order(text, in_doubt) if setting == "dates" else notation.decimal_mark(text)
                if verdict:
                    yield Clue(text, verdict)
        start, size = start + size, size * _GROWTH


def proven(arrays: Iterable[pa.Array | np.ndarray], setting: str, in_doubt: bool = False) -> Any:
    """The decimal mark or date order of the first cell that can be read only one way, or None."""
    verdicts = (clue.verdict for array in arrays for clue in clues(array, setting, in_doubt))
    return next((verdict for verdict in verdicts if verdict != EITHER), None)


def settle(array: pa.Array | np.ndarray, setting: str, options: ReadOptions) -> ReadOptions:
    """The options, with the decimal mark or the date order that the column proves, unless the user gave one."""
    if getattr(options, setting):
        return options
    if setting == "dates" and seems_year_first(array):
        options = replace(options, in_doubt=True)
    verdict = proven([array], setting, options.in_doubt)
    return replace(options, **{setting: verdict}) if verdict else options


def seems_year_first(array: pa.Array | np.ndarray) -> bool:
    """Whether a column's first dates make more sense with their years first, against the custom for `25/12/11`."""
    return notation.seem_year_first(_matching(_texts(array[:_YEAR_FIRST_ROWS]), "dates"))


def _texts(array: pa.Array | np.ndarray) -> pa.Array:
    """The text in a column of any type."""
    if is_text(array):
        return array
    if isinstance(array, pa.Array) and not pa.types.is_dictionary(array.type):
        return pa.array([], pa.string())
    cells, _ = distinct(array)
    return as_text(cell for cell in cells if isinstance(cell, str))


def _matching(cells: pa.Array, setting: str) -> list[str]:
    different = cells.unique()
    return different.filter(pc.match_substring_regex(different, _PATTERNS[setting])).to_pylist()
