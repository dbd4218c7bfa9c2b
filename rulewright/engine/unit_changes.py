"""A look at a file's first rows for a number that is valid, but seems to be in another unit than it was learned in."""

from __future__ import annotations

import logging
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from rulewright.grammar.model import Attribute
from rulewright.grammar.origin import Bins
from rulewright.grammar.rulebook import Rulebook
from rulewright.records.arrays import as_array
from rulewright.records.column import Column
from rulewright.records.columns import read_column
from rulewright.records.inferring.column_types import first_fraction_among_percentages
from rulewright.records.options import ReadOptions

FIRST_ROWS = 1000
FEWEST_ROWS = 20  # Fewer may be a handful of unusual records.
NEARLY_ALL = 0.9
TIMES_APART = 8  # The nearest units that are often mixed up, months and years, are 12 times apart.


def unit_notes(rulebook: Rulebook, inputs: Iterable[Attribute], records: pa.Table, options: ReadOptions) -> list[str]:
    """A note for each number of learned rules whose cells, or some of them, seem to be in another unit."""
    trained = {name: bins for origin in rulebook.origins for name, bins in origin.data.attributes.items()}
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
