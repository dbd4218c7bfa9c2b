"""Whether a target is an amount or a class, and its cells as amounts."""

from __future__ import annotations

import numpy as np
import pandas as pd

from rulewright.errors import DataError
from rulewright.grammar.rulebook import MOST_WHOLE_CLASSES
from rulewright.records.column import Column
from rulewright.records.inferring.attributes import infer_column
from rulewright.records.options import ReadOptions

MOST_OTHER_CLASSES = 10  # Numbers with fractions are classes while they take no more values than this.
ALWAYS_CLASSES = 5  # So few values are classes even in a table of as few rows.
UNREPEATED = 0.7  # With more distinct values than this for each row off the commonest value, they are an amount.
MOST_CODES = 200  # Up to this many whole numbers may be codes for classes, which is worth a note.
MOST_WILD = 5  # More far amounts than this may be a real group, which rules could tell.
WILD_GAP = 5  # A wild amount is this many times further from the median than any ordinary one.
FEWEST_ORDINARY = 20  # It takes this many amounts off the median to show how far ordinary ones spread.
LOOKED_AT = 2000  # distinct cells, to see whether a target holds numbers


def read_amounts(cells: pd.Series, options: ReadOptions | None, notes: list[str]) -> Column:
    """A target's cells as numbers, with NaN for a gap. Its attribute lists any special codes."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.astype(object)
    column = infer_column(cells, options, notes)
    if column.attribute.type not in ("number", "integer") or column.labels:
        example = f', such as "{cells.dropna().iloc[0]}"' if cells.notna().any() else ""
        raise DataError(f"The target `{column.name}` is not an amount: its cells{example} do not read as numbers.")
    return column


def guess_amounts(cells: pd.Series, options: ReadOptions | None, notes: list[str]) -> Column | None:
    """A target's cells as numbers if there are too many different ones for classes, and else None."""
    distinct = cells.dropna().drop_duplicates()
    if isinstance(cells.dtype, pd.CategoricalDtype) or len(distinct) <= ALWAYS_CLASSES:
        return None
    said: list[str] = []
    try:
        read_amounts(distinct.head(LOOKED_AT), options, [])  # Text is refused here, without reading every row.
        column = read_amounts(cells, options, said)
    except DataError:
        return None
    amounts = column.amounts().data
    values, counts = np.unique(amounts[~np.isnan(amounts)], return_counts=True)
    is_whole = not (values % 1).any()
    # A truth table has a row for each class, but its classes are small numbers.
    are_small = is_whole and np.abs(values).max(initial=0) < MOST_WHOLE_CLASSES
    # The commonest value counts once, as it may be the 0 of all who claimed or spent nothing.
    is_unrepeated = len(values) > UNREPEATED * (counts.sum() - counts.max(initial=0) + 1) and not are_small
    if not is_unrepeated and len(values) <= (MOST_WHOLE_CLASSES if is_whole else MOST_OTHER_CLASSES):
        classes = np.unique(column.data[~np.isnan(column.data)])  # What looked like a code is a class too.
        notes.append(
            f"`{column.name}` has only {len(classes)} different numbers, and is learned as classes. "
            "If they are counts or sizes, say that it is an amount."
        )
        return None
    notes += said
    if is_whole and len(values) <= MOST_CODES and not is_unrepeated:
        notes.append(
            f"`{column.name}` has {len(values)} different whole numbers, and is learned as an amount. "
            "If they are codes for classes, say that it is not an amount."
        )
    return column


def wild_amounts(amounts: np.ndarray) -> np.ndarray:
    """The positions of the few amounts that lie far from all others, and would outweigh them all in a sum of squares.

    They are typing slips or codes such as 9999999. A long tail is kept, as its amounts thin out with no such gap.
    """
    distances = np.abs(amounts - np.median(amounts))
    furthest = np.argsort(-distances, kind="stable")[: np.count_nonzero(distances)]
    for count in range(min(MOST_WILD, len(furthest) - FEWEST_ORDINARY), 0, -1):
        wild, ordinary = distances[furthest[:count]], distances[furthest[count:]]
        if wild[-1] > WILD_GAP * ordinary[0] and np.sum((ordinary / wild[0]) ** 2) < np.sum((wild / wild[0]) ** 2):
            return np.sort(furthest[:count])
    return furthest[:0]
