"""A look at a file's first rows for a number that is valid, but seems to be in another unit than it was learned in."""

from __future__ import annotations

import logging
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from rulewright.grammar.model import Attribute
from rulewright.grammar.rulebook import Rulebook
from rulewright.records.columns import read_column
from rulewright.records.options import ReadOptions

FIRST_ROWS = 1000
FEWEST_ROWS = 20  # Fewer may be a handful of unusual records.
NEARLY_ALL = 0.9
TIMES_APART = 8  # The nearest units that are often mixed up, months and years, are 12 times apart.


def unit_notes(rulebook: Rulebook, inputs: Iterable[Attribute], records: pa.Table, options: ReadOptions) -> list[str]:
    """A note for each number that is many times its size in training, or a small part of it, in nearly all rows."""
    trained = {name: bins for origin in rulebook.origins for name, bins in origin.data.attributes.items()}
    notes = []
    for attribute in inputs:
        deciles = trained[attribute.name].edges if attribute.name in trained else None
        if attribute.type not in ("number", "integer") or not deciles or deciles[0] <= 0:
            continue
        column, _ = read_column(attribute, records[attribute.name][:FIRST_ROWS], options)
        amounts = column.amounts().data
        amounts = amounts[~np.isnan(amounts)]
        if len(amounts) < FEWEST_ROWS:
            continue
        median, usual = float(np.median(amounts)), deciles[len(deciles) // 2]
        is_small = median * TIMES_APART < usual and np.mean(amounts < deciles[0]) >= NEARLY_ALL
        is_large = median > usual * TIMES_APART and np.mean(amounts > deciles[-1]) >= NEARLY_ALL
        if is_small or is_large:
            notes.append(
                f"`{attribute.name}` is typically {median:,.6g} here, and was about {usual:,.6g} in training. "
                "If its unit has changed, these decisions are wrong."
            )
    for note in notes:  # They reach the user as the other notes on reading a file do.
        logging.getLogger("rulewright.records").info("%s", note)
    return notes
