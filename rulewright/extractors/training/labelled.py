"""A user's table as the labelled, weighted rows that a method learns from."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from rulewright.errors import DataError
from rulewright.extractors.training.amounts import guess_amounts, read_amounts, wild_amounts
from rulewright.extractors.training.dataset import Dataset
from rulewright.extractors.training.folds import effective_sizes
from rulewright.grammar import model as m
from rulewright.records.column import Column
from rulewright.records.columns import find_columns, read_column
from rulewright.records.inferring.attributes import infer_column, infer_columns, infer_target
from rulewright.records.inferring.column_types import with_notation
from rulewright.records.options import DEFAULTS, ReadOptions
from rulewright.records.read import read_table
from rulewright.records.targets import as_learned
from rulewright.records.true_outcomes import with_true_outcomes, written_by_deciding
from rulewright.records.written import notation_of

UNEVEN_WEIGHTS = 0.25  # Weights get a note if the rows tell less than this share of as many equal ones.


def dataset(
    frame: Any,
    target: str,
    name: str | None = None,
    *,
    weights: Any = None,
    exclude: Iterable[str] = (),
    keep: Iterable[str] = (),
    options: ReadOptions | None = None,
    find_codes: bool = True,
    amount: bool | None = False,
) -> tuple[Dataset, list[str]]:
    """A table's labelled rows as typed columns, and notes on what was left out. `weights` is a column or an array.

    Without `find_codes`, the only special codes are those that the options name. `amount` says whether the
    target is an amount, and with None that is judged from its cells.
    """
    frame, target = read_labelled(frame, target, options), str(target)
    options, notes = options or DEFAULTS, list(frame.attrs.get("notes", ()))
    find_columns(frame.columns, options.text)
    labelled_frame, results = _apart_from_decisions(frame, target, notes)
    truth = _truth(labelled_frame, target, options, notes, amount)
    written, truth = as_learned(truth.attribute, options), truth.amounts()
    unused = [target, *column_names(exclude), *results]
    if isinstance(weights, str):
        unused.append(weights)
    actual = find_columns(frame.columns, [*unused, *keep])
    shares = row_weights(frame[actual[weights]] if isinstance(weights, str) else weights, len(frame), options)
    features = frame.drop(columns=list({actual[column] for column in unused}))
    labelled = ~np.isnan(truth.data)
    if not labelled.all():
        notes.append(f'Left out {(~labelled).sum():,} of {len(frame):,} rows, which have no "{truth.name}".')
    rows = labelled & (shares > 0)
    weightless = int(labelled.sum() - rows.sum())
    if weightless:
        notes.append(f"Left out {weightless:,} of {len(frame):,} rows, which have a weight of 0.")
    if len(np.unique(truth.data[rows])) < 2:
        kind = "class" if truth.labels else "value"
        raise DataError(f'The rows with a weight above 0 hold only one {kind} of "{truth.name}".')
    if not truth.labels:
        wild = np.flatnonzero(rows)[wild_amounts(truth.data[rows])]
        if len(wild):
            rows[wild] = False
            notes.append(_wild_note(truth, wild))
    features = features if rows.all() else features[rows]
    kept = [actual[column] for column in keep if actual[column] in features]
    y = truth.data[rows].astype(np.intp) if truth.labels else truth.data[rows]
    free, classes = features.drop(columns=kept), y if truth.labels else None
    columns, left_out = infer_columns(free, options.only(free.columns), classes=classes, find_codes=find_codes)
    columns += [
        infer_column(features[column], options, left_out, classes=classes, find_codes=find_codes) for column in kept
    ]
    name = truth.name if name is None else name
    if not isinstance(name, str) or not name or name in (column.name for column in columns):
        raise DataError(f"The decision needs a name that no other column has, not {name!r}.")
    if not columns:
        raise DataError(" ".join([f'No column is left from which to learn "{truth.name}".', *left_out]))
    data = Dataset(name, tuple(columns), y, truth.labels, shares[rows], table_rows=rows, target=written)
    worth = effective_sizes(data).sum()
    if worth < UNEVEN_WEIGHTS * len(data):
        notes.append(
            f"The weights are so uneven that {len(data):,} rows tell as much as {worth:,.0f} equal ones. "
            "Cap the largest weights, for better rules and a surer estimate."
        )
    return data, notes + left_out


def _wild_note(truth: Column, wild: np.ndarray) -> str:
    listed = ", ".join(f"row {row + 1:,} ({truth.data[row]:.15g})" for row in wild)
    return (
        f'Left out {listed}, whose "{truth.name}" is so far from all the others that it would decide the whole fit. '
        "Correct it if it is a slip. If it is true, the rules do not allow for such amounts."
    )


def results_note(results: Sequence[str]) -> str:
    return f"Left out the columns that deciding wrote: {', '.join(results)}."


def _apart_from_decisions(frame: pd.DataFrame, target: str, notes: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """The table with true outcomes under the target, and the columns that would give them away if it was decided."""
    results = written_by_deciding(frame.columns)
    if results:
        notes.append(results_note(results))
    if find_columns(results, [target], required=False):
        given = find_columns(frame.columns, [f"{target}_given"], required=False).values()
        notes += [f'The true outcomes are taken from "{column}".' for column in given]
        return with_true_outcomes(frame, target), [*results, *given]
    return frame, results


def read_labelled(table: Any, target: str, options: ReadOptions | None) -> pd.DataFrame:
    """A frame or a file that has a target, as a frame."""
    if not isinstance(target, str | Integral):
        raise DataError("The target is the name of a column. For a separate array of labels, use RuleClassifier.")
    if not isinstance(options, ReadOptions | None):
        raise DataError(f'options is a ReadOptions, as in rw.ReadOptions(decimal=","), not {options!r}.')
    return read_table(table, expect=(str(target),), options=options)


def _truth(frame: pd.DataFrame, target: str, options: ReadOptions, notes: list[str], amount: bool | None) -> Column:
    """The target's column: classes, which are its labels, or else amounts."""
    if not isinstance(amount, bool | None):
        raise DataError(f"amount is True, False or None, not {amount!r}.")
    cells = frame[find_columns(frame.columns, [target])[target]]
    amounts = None
    if len(cells) and amount is not False:
        amounts = (read_amounts if amount else guess_amounts)(cells, options, notes)
    truth = amounts or infer_target(frame, target, options, notes)
    return replace(truth, attribute=with_notation(truth.attribute, notation_of(cells)))


def column_names(given: Any) -> list[str]:
    """One column or several, as the names that a table has once it is read."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        return [str(name) for name in given]
    return [] if given is None else [str(given)]


def row_weights(cells: Any, rows: int, options: ReadOptions | None) -> np.ndarray:
    """The weights as numbers, checked. With none given, each row has a weight of 1."""
    if cells is None:
        return np.ones(rows)
    if np.ndim(cells) != 1 or len(cells) != rows:
        raise DataError(f"The weights are a column's name, or one number for each of the {rows:,} rows.")
    column, problems = read_column(m.Attribute("weight", "number", low=0), pd.Series(cells), options)
    if problems:
        row, problem = next(iter(problems.items()))
        raise DataError(f"Row {row + 1}: {problem}")
    gaps = np.isnan(column.data)
    if gaps.any():
        raise DataError(f"Row {gaps.argmax() + 1}: the weight is missing.")
    return column.data
