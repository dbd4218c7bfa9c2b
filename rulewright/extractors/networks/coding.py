"""Columns as a network's inputs: scaled numbers, and one-hot and thermometer codes (Han and Kamber; Setiono)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from rulewright.arguments import check_choice, check_count
from rulewright.errors import DataError, LimitError
from rulewright.extractors.training.dataset import Dataset
from rulewright.extractors.training.special_codes import code_category
from rulewright.extractors.training.thresholds import significant
from rulewright.extractors.trees.conditions import Columns, holds
from rulewright.extractors.trees.splits import column_tests, is_continuous
from rulewright.grammar import model as m
from rulewright.grammar.text.printer import show
from rulewright.records.column import Column

if TYPE_CHECKING:
    import pandas as pd

SCALINGS = ("standard", "min-max", "decimal", "none")
CODINGS = ("mixed", "thermometer", "numbers")
MAX_INPUTS = 5000


@dataclass(frozen=True)
class Input:
    """1 or 0 as `test` holds, or without a test `(cell - offset) / scale`, where a gap counts as `fill`.

    A column with special codes is read as two, its amounts and its codes. `coded` is then the table's own attribute.
    """

    attribute: m.Attribute
    test: m.Condition | None = None
    offset: float = 0.0
    scale: float = 1.0
    fill: float = 0.0
    coded: m.Attribute | None = None

    @property
    def source(self) -> m.Attribute:
        """The table's attribute that this comes from."""
        return self.coded or self.attribute

    @property
    def name(self) -> str:
        return self.attribute.name if self.test is None else show(self.test)


def scaler(cells: np.ndarray, scaling: str) -> tuple[float, float]:
    """The offset and the scale that a scaling gives to these numbers."""
    check_choice("scaling", scaling, SCALINGS)
    largest = float(np.abs(cells).max(initial=0.0))
    if scaling == "none" or not largest:
        return 0.0, 1.0
    if scaling == "decimal":
        return 0.0, 10.0 ** min(math.floor(math.log10(largest)) + 1, 308)
    if scaling == "min-max":
        return float(cells.min()), float(np.ptp(cells)) or 1.0
    shrunk = cells / largest  # Squares of huge numbers would overflow.
    return float(shrunk.mean()) * largest, float(shrunk.std()) * largest or 1.0


def make_inputs(data: Dataset, coding: str = "mixed", scaling: str = "standard", cuts: int = 4) -> tuple[Input, ...]:
    """Inputs for every column. `coding` says which numbers are scaled, and which are cut into a thermometer code."""
    check_choice("coding", coding, CODINGS)
    check_choice("scaling", scaling, SCALINGS)
    check_count("cuts", cuts, 1, 100)
    inputs: list[Input] = []
    for column in data.columns:
        attribute, known = column.attribute, column.data[~np.isnan(column.data)]
        number = not column.labels and attribute.type != "date" and len(known) > 0
        if number and (coding == "numbers" or (coding == "mixed" and is_continuous(column))):
            inputs.append(Input(attribute, None, *scaler(known, scaling), significant(float(np.median(known)), 12)))
            if len(known) < len(data):
                inputs.append(Input(attribute, m.Missing(m.Name(column.name))))
        else:
            inputs += [Input(attribute, test) for test in column_tests(column, data, cuts)]
        if len(inputs) > MAX_INPUTS:
            raise LimitError(
                f"The columns make more than {MAX_INPUTS:,} inputs, which is a network's limit. "
                'Leave some columns out, or try method="cart".'
            )
    return tuple(inputs)


def encode(inputs: Sequence[Input], columns: Columns, rows: int) -> np.ndarray:
    """The inputs' values: a row for each input and a column for each record."""
    coded = np.empty((len(inputs), rows))
    for position, each in enumerate(inputs):
        if each.test is None:
            cells = columns[each.attribute.name].data
            coded[position] = (np.where(np.isnan(cells), each.fill, cells) - each.offset) / each.scale
        else:
            coded[position] = holds(each.test, columns)
    return coded


def read_columns(inputs: Sequence[Input], frame: pd.DataFrame) -> dict[str, Column]:
    """The columns that the inputs read. A gap or a new category is let through, and any other bad cell is an error."""
    from rulewright.records.columns import find_columns, read_column

    attributes = {each.source.name: each.source for each in inputs}
    columns = {}
    for name, actual in find_columns(frame.columns, attributes).items():
        attribute = attributes[name]
        opened: dict[str, Any] = {"optional": True, "open": bool(attribute.values) and not attribute.ordered}
        columns[name], problems = read_column(replace(attribute, **opened), frame[actual])
        for row, problem in problems.items():
            raise DataError(f"Row {row + 1}: {problem}")
    apart = {each.attribute.name: each.coded.name for each in inputs if each.coded}
    return columns | {
        name: columns[source].amounts() if name == source else code_category(name, columns[source])
        for name, source in apart.items()
    }
