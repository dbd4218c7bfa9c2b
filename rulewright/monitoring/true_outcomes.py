"""True outcomes, which arrive after the decisions, and the keys that join them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import isnan
from typing import Any

import pandas as pd

from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.grammar.values import spelt
from rulewright.hints import Table
from rulewright.json_data import json_data
from rulewright.records.cells import find_columns, listed, plain
from rulewright.records.columns import read_column
from rulewright.records.options import ReadOptions
from rulewright.records.read import read_table

USUAL_KEYS = ("decision_id", "id")
COLUMNS_NAMED = 12  # in a message


@dataclass(frozen=True)
class TrueOutcomes:
    table: pd.DataFrame
    key: str
    rows: dict[str, list[int]]
    """The table's rows for each key."""


def key_text(cell: Any) -> str | None:
    """Keys are matched as text, so 7 and 7.0 are "7", and "007" is not."""
    value = plain(cell)
    return None if value is None else spelt(value).strip() or None


def as_text(name: str) -> m.Attribute:
    return m.Attribute(name, "text", optional=True)


def read_true_outcomes(
    outcomes: Table, key: str | None, targets: Sequence[str], expect: Sequence[m.Attribute], options: ReadOptions | None
) -> TrueOutcomes:
    """Unless the key is named, it is `decision_id`, `id`, or the one column beside the true outcomes."""
    keys = [key] if key else USUAL_KEYS
    table = read_table(outcomes, expect=[*expect, *map(as_text, keys)], options=options)
    if key is None:
        key = _likely_key(list(table.columns), targets)
        if key not in USUAL_KEYS:
            return read_true_outcomes(outcomes, key, targets, expect, options)  # Its cells must be read as text.
    rows: dict[str, list[int]] = {}
    column = find_columns(table.columns, [key])[key]
    for row, text in enumerate(map(key_text, table[column])):
        if text is not None:
            rows.setdefault(text, []).append(row)
    return TrueOutcomes(table, column, rows)


def _likely_key(columns: Sequence[str], targets: Sequence[str]) -> str:
    if usual := find_columns(columns, USUAL_KEYS, required=False):
        return next(iter(usual.values()))
    target_columns = find_columns(columns, targets, required=False).values()
    others = [column for column in columns if column not in target_columns]
    if len(others) != 1:
        raise DataError(f"Name the key that joins the outcomes to the decisions: {listed(columns, COLUMNS_NAMED)}.")
    return others[0]


def read_classes(cells: pd.Series, attribute: m.Attribute, options: ReadOptions | None) -> list[str | None]:
    """Each true outcome as text, spelt as the decision spells it where it is one of the attribute's classes."""
    column, problems = read_column(attribute, cells, options)
    if problems:
        column, _ = read_column(replace(as_text(attribute.name), missing=attribute.missing), cells, options)
    labels = [spelt(json_data(label)) for label in column.labels]
    return [None if isnan(cell) else labels[int(cell)] for cell in column.data.tolist()]


def refuse_problems(problems: Mapping[int, str], table: str) -> None:
    """Raise the first of a column's problems, which are by row."""
    if problems:
        row = min(problems)
        raise DataError(f"Row {row + 1:,} of {table}: {problems[row]}")


def joined(truths: TrueOutcomes, values: Sequence[Any], keys: Iterable[str | None]) -> list[Any]:
    """The true outcome for each of these keys, or None."""
    by_key = {}
    for key, rows in truths.rows.items():
        distinct = list(dict.fromkeys(values[row] for row in rows if values[row] is not None))
        if len(distinct) > 1:
            raise DataError(f'The outcomes disagree where `{truths.key}` is "{key:.60}": {listed(distinct)}.')
        by_key[key] = distinct[0] if distinct else None
    return [None if key is None else by_key.get(key) for key in keys]
