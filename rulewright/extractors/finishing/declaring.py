"""What a learned attribute declares: a range that stops absurd numbers, and no value that points to a few rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rulewright.extractors.training.dataset import Dataset
from rulewright.grammar import model as m
from rulewright.grammar.partition import simple_test
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import walk
from rulewright.records.column import Column
from rulewright.records.inferring.attributes import is_rare
from rulewright.records.notation import fold

REACH = 10  # A range runs this many times the training span beyond each end, which leaves room for a heavy tail.
EXPECTED_TWOS = 7  # A count that should have this many twos has none in under one table in a thousand.
STEADY = 0.95  # the rank correlation with time from which a number is taken for a counter
COUNTER_VALUES = 5  # With fewer different values, a number that follows the rows' order is only a sorted group.
SAMPLED_ROWS = 2000  # enough to measure that correlation
LEAST_POWER = -300  # of ten, near the smallest double
EXACT_INTEGERS = 1e15  # A double that is larger is not written as an integer.


def declared_columns(columns: Sequence[Column], data: Dataset, readers: Sequence[m.Statement]) -> list[Column]:
    """Some of the columns of `data`, each with its attribute as it is declared for the rules that read it."""
    tested: dict[str, list[m.Value]] = {column.name: [] for column in columns}
    for name, _, values in filter(None, map(simple_test, walk(*readers))):
        tested.setdefault(name, []).extend(values)
    return [replace(column, attribute=_declaration(column, data, tested[column.name])) for column in columns]


def _declaration(column: Column, data: Dataset, tested: list[m.Value]) -> m.Attribute:
    if column.attribute.open:
        return _with_common_values(column, tested)
    return _with_range(column, data, tested) if is_quantity(column) else column.attribute


def is_quantity(column: Column) -> bool:
    return column.attribute.type in ("number", "integer") and not column.labels


def without_ranges(rulebook: Rulebook) -> Rulebook:
    """The rules with no range on any number."""
    statements = (
        replace(each, low=None, high=None) if isinstance(each, m.Attribute) and each.type != "date" else each
        for each in rulebook.statements
    )
    return replace(rulebook, statements=tuple(statements))


def _with_common_values(column: Column, tested: list[m.Value]) -> m.Attribute:
    """An open domain of the common and the tested values, and those that would be taken for them, as `Aa` for `AA`."""
    sizes = np.bincount(column.data[~np.isnan(column.data)].astype(int), minlength=len(column.labels))
    rare = {label for label, is_few in zip(column.labels, is_rare(sizes)) if is_few}.difference(tested)
    values = [value for value in column.attribute.values if value not in rare]
    values += [value for value in tested if value in column.labels or column.attribute.type == "text"]
    folded = {fold(str(value)) for value in values}
    alike = [label for label in column.labels if fold(str(label)) in folded]
    return replace(column.attribute, values=tuple(dict.fromkeys((*values, *alike))), open=bool(values))


def _with_range(column: Column, data: Dataset, tested: list[m.Value]) -> m.Attribute:
    """A number with a range far beyond its training rows and its thresholds, and from 0 if none was negative."""
    attribute, amounts = column.attribute, column.amounts().data
    present = amounts[~np.isnan(amounts)]
    if not len(present) or attribute.low is not None or attribute.high is not None:
        return attribute
    cuts = [value for value in tested if isinstance(value, int | float) and value not in attribute.code_values]
    least, most = min([float(present.min()), *cuts]), max([float(present.max()), *cuts])
    if (least, most) == (0, 1) and _is_flag(present):
        return replace(attribute, low=0, high=1)
    reach = REACH * (most - least or abs(most) or 1)
    floor = 0 if least >= 0 else None
    would_overflow = not math.isfinite(2 * (abs(least) + abs(most) + reach))
    if would_overflow or _is_counter(amounts, data):
        return replace(attribute, low=floor)
    low = -_rounded_up(reach - least)
    return replace(attribute, low=low if floor is None else max(low, floor), high=_rounded_up(most + reach))


def _is_flag(values: np.ndarray) -> bool:
    """Whether a column of 0 and 1 is a flag, in which 2 or 9 is an unknown code, and not a count that is seldom 2.

    A Poisson count with this many zeros and ones would be expected to have ones^2 / (2 zeros) twos.
    """
    zeros, ones = int((values == 0).sum()), int((values == 1).sum())
    return zeros + ones == len(values) and ones**2 >= 2 * zeros * EXPECTED_TWOS


def _rounded_up(number: float) -> int | float:
    """The next number of one significant digit."""
    if not number:
        return 0
    power = max(math.floor(math.log10(abs(number))), LEAST_POWER)
    digit = math.ceil(number / float(f"1e{power}"))
    rounded = float(f"{digit}e{power}")  # Reading the decimal leaves no binary noise, as multiplying would.
    return int(rounded) if rounded.is_integer() and abs(rounded) < EXACT_INTEGERS else rounded


def _is_counter(amounts: np.ndarray, data: Dataset) -> bool:
    """Whether a number moves steadily with the rows' order or with a date, so that new records will pass any end."""
    rows = np.arange(0, len(amounts), 1 + len(amounts) // SAMPLED_ROWS)
    dates = [column.data[rows] for column in data.columns if column.attribute.type == "date" and not column.labels]
    for times in (rows, *dates):
        known = ~np.isnan(amounts[rows]) & ~np.isnan(times)
        ranks = [np.unique(each[known], return_inverse=True)[1] for each in (amounts[rows], times)]
        is_varied = all(each.max(initial=0) + 1 >= COUNTER_VALUES for each in ranks)
        if is_varied and abs(np.asarray(np.corrcoef(ranks))[0, 1]) > STEADY:
            return True
    return False
