"""A look at a table's rows for a number that is valid, but seems to be in another unit than it was learned in."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from rulewright.errors import DataError
from rulewright.grammar.model import Attribute
from rulewright.grammar.origin import Bins
from rulewright.grammar.rulebook import Rulebook
from rulewright.records.arrays import as_array
from rulewright.records.column import Column
from rulewright.records.columns import read_column
from rulewright.records.inferring.column_types import first_fraction_among_percentages
from rulewright.records.options import ReadOptions
from rulewright.spelling import Setting

FIRST_ROWS = 1000
FEWEST_ROWS = 20  # Fewer may be a handful of unusual records.
NEARLY_ALL = 0.9
TIMES_APART = 8  # The nearest units that are often mixed up, months and years, are 12 times apart.
ROOM_ABOVE = 2  # A fraction may be this many times the greatest in training.


def refuse_fractions(rulebook: Rulebook, inputs: Iterable[Attribute], columns: Any, options: ReadOptions) -> None:
    """Refuse bare fractions where percentage points were learned, as when pandas reads a workbook's 12% as 0.12."""
    for attribute in inputs:
        if attribute.percent != "points" or options.percent == "points":
            continue
        trained, given = _trained(rulebook).get(attribute.name), columns[attribute.name]
        if trained is None or not trained.edges or len(given) < FEWEST_ROWS:
            continue
        cells = as_array(given[:: 1 + len(given) // FIRST_ROWS])
        amounts = read_column(attribute, cells, options)[0].amounts().data
        amounts = amounts[amounts > 0]
        usual = trained.edges[len(trained.edges) // 2]
        largest = max(100, trained.high or 0) / 100 * ROOM_ABOVE
        if len(amounts) < FEWEST_ROWS or np.median(amounts) * TIMES_APART >= usual or amounts.max() > largest:
            continue
        if (amounts % 1).any() and not any("%" in str(cell) for cell in cells):
            raise DataError(
                f"`{attribute.name}` was learned in percentage points, typically {usual:,.6g}, and here it seems to "
                f"hold fractions, typically {np.median(amounts):,.6g}. Multiply it by 100, or give a workbook by its "
                f"path. If these are points, say so with {Setting('percent', 'points')}."
            )


def _trained(rulebook: Rulebook) -> dict[str, Bins]:
    return {name: bins for origin in rulebook.origins for name, bins in origin.data.attributes.items()}


def unit_notes(rulebook: Rulebook, inputs: Iterable[Attribute], records: pa.Table, options: ReadOptions) -> list[str]:
    """A note for each number of learned rules whose cells, or some of them, seem to be in another unit."""
    trained, inputs = _trained(rulebook), list(inputs)
    refuse_fractions(rulebook, inputs, records, options)
    notes = []
    for attribute in inputs:
        if attribute.type in ("number", "integer") and attribute.name in trained:
            cells = as_array(records[attribute.name][:FIRST_ROWS])
            column, _ = read_column(attribute, cells, options)
            notes += _other_size(column, trained[attribute.name])
            row = first_fraction_among_percentages(column, cells)
            if row is not None:
                notes.append(
                    f'Row {row + 1}: "{cells[row]}" in `{attribute.name}` has no % sign, as other cells have. '
                    "Such cells were read as points. If they are fractions, those decisions are wrong."
                )
    for note in notes:  # They reach the user as the other notes on reading a file do.
        logging.getLogger("rulewright.records").info("%s", note)
    return notes


def _other_size(column: Column, trained: Bins) -> list[str]:
    """A note if the number is many times its size in training, or a small part of it, in nearly all rows."""
    amounts, deciles = column.amounts().data, trained.edges
    amounts = amounts[~np.isnan(amounts)]
    if len(amounts) < FEWEST_ROWS or not deciles or deciles[0] <= 0:
        return []
    median, usual = float(np.median(amounts)), deciles[len(deciles) // 2]
    is_small = median * TIMES_APART < usual and np.mean(amounts < deciles[0]) >= NEARLY_ALL
    is_large = median > usual * TIMES_APART and np.mean(amounts > deciles[-1]) >= NEARLY_ALL
    if not is_small and not is_large:
        return []
    sizes = f"`{column.name}` is typically {median:,.6g} here, and was about {usual:,.6g} in training"
    return [f"{sizes}. If its unit has changed, these decisions are wrong."]
