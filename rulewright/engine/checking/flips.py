"""The rows of a table that two rulebooks decide differently."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from rulewright.engine.deciding.frame.run import decide_frame
from rulewright.engine.deciding.record.compile import is_table
from rulewright.engine.snapshot import Snapshot
from rulewright.grammar.walk import output_names
from rulewright.records.options import ReadOptions
from rulewright.records.read import is_path, read_table
from rulewright.records.text_columns import TEXT

COLUMNS = ["row", "decision", "old", "new", "old_rule", "new_rule"]


class _Side(NamedTuple):
    """What one rulebook gives for one decision: a column of values for each output, and a column of rules."""

    outputs: dict[str, np.ndarray]
    rules: np.ndarray


def flipped_rows(
    snapshots: tuple[Snapshot, Snapshot], decisions: list[str], table: Any, options: ReadOptions | None
) -> tuple[int, pd.DataFrame]:
    """How many rows the table has, and a line under the row's index for each outcome that differs."""
    # A file is read for each side, since their attributes may read one cell differently.
    table = table if is_table(table) or is_path(table) else read_table(table)
    # And each decision by itself, so that its values and then its rule are the first columns whatever its name is.
    results = {
        (snapshot, name): decide_frame(snapshot.layout((name,)), table, options)
        for snapshot in snapshots
        for name in snapshot.answered
        if name in decisions
    }
    index = (next(iter(results.values())) if results else read_table(table, options=options)).index
    blank = np.full(len(index), None)

    parts = []
    for name in decisions:
        old, new = (_side(each, name, results.get((each, name)), blank) for each in snapshots)
        for output in old.outputs | new.outputs:
            before, after = old.outputs.get(output, blank), new.outputs.get(output, blank)
            rows = np.flatnonzero(before != after)
            columns = {"old": before, "new": after, "old_rule": old.rules, "new_rule": new.rules}
            cells = {column: pd.Series(values[rows], dtype=object) for column, values in columns.items()}
            parts.append(pd.DataFrame({"row": rows + 1, "decision": pd.array([output] * len(rows), TEXT), **cells}))
    flips = pd.concat(parts).sort_values("row", kind="stable") if parts else pd.DataFrame(columns=COLUMNS)
    return len(index), flips.set_axis(index.take(flips["row"].to_numpy(int) - 1))


def _side(snapshot: Snapshot, name: str, result: pd.DataFrame | None, blank: np.ndarray) -> _Side:
    if result is None:
        return _Side({}, blank)
    if name not in snapshot.rulebook.decisions:  # A score or a `let` has no rule.
        return _Side({name: _cells(result.iloc[:, 0])}, blank)
    outputs = list(output_names(snapshot.rulebook.decisions[name]).values()) or [name]
    values = {output: _cells(result.iloc[:, i]) for i, output in enumerate(outputs)}
    return _Side(values, _cells(result.iloc[:, len(outputs)]))


def _cells(column: pd.Series) -> np.ndarray:
    """A column's values, with None for a gap and a tuple for a list."""
    if not pa.types.is_nested(getattr(column.dtype, "pyarrow_dtype", pa.null())):
        return column.astype(object).to_numpy(na_value=None, copy=True)
    # Not through numpy, which makes a missing item NaN, and that equals nothing.
    lists = pa.array(column).to_pylist()
    return np.fromiter((None if items is None else tuple(items) for items in lists), object, len(lists))
