"""A column of true outcomes, read as learning read its target. Whatever measures rules reads it through here."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from rulewright.errors import DataError
from rulewright.grammar.build import type_of
from rulewright.grammar.model import Attribute, Code, Value
from rulewright.grammar.origin import Origin, TargetColumn
from rulewright.records.columns import read_column
from rulewright.records.inferring.codes import with_missing_codes, with_special_codes
from rulewright.records.inferring.column_types import examine
from rulewright.records.options import DEFAULTS, ReadOptions
from rulewright.spelling import Setting

if TYPE_CHECKING:
    import pandas as pd

FEWEST_ROWS = 5  # to show another scale
NEARLY_ALL = 0.9
ABOUT = 3  # Amounts in another scale are within this many times of the scale's factor.


def as_learned(attribute: Attribute, options: ReadOptions | None) -> TargetColumn:
    """What an origin keeps of a target that was read as this attribute, with these options."""
    options = (options or DEFAULTS).of(attribute.name)
    return TargetColumn(
        missing=with_missing_codes(replace(attribute, optional=True), options.missing).missing,
        codes=tuple(attribute.code_values),
        codes_named=options.codes_of(attribute.name) is not None,
        percent=attribute.percent,
        decimal=attribute.decimal,
        unit=attribute.unit,
    )


def learned_target(origins: Iterable[Origin], decision: str) -> TargetColumn | None:
    """How a decision's target was written, if an origin says."""
    for origin in (each for each in origins if each.decision == decision):
        if origin.data.target:
            return origin.data.target
        if origin.settings.missing:  # Format 1 kept one list for all columns.
            return TargetColumn(missing=origin.settings.missing)
    return None


def target_attribute(name: str, learned: TargetColumn | None, classes: Sequence[Value] = ()) -> Attribute:
    """The attribute for a column of true outcomes: these classes and any others, or else amounts."""
    learned = learned or TargetColumn()
    return Attribute(
        name,
        type_of(classes[0]) if classes else "number",
        tuple(classes),
        open=bool(classes),
        optional=True,
        missing=tuple(code for code in learned.missing if code not in classes),  # An edit may have made one a class.
        codes=tuple(map(Code, learned.codes)),
        percent=learned.percent,
        decimal=learned.decimal,
        unit=learned.unit,
    )


def with_given(truth: Attribute) -> tuple[Attribute, Attribute]:
    """What `read_table` is to expect, since a table that was decided holds its true outcomes as NAME_given."""
    return truth, replace(truth, name=f"{truth.name}_given")


def true_amounts(
    cells: pd.Series, learned: TargetColumn | None, options: ReadOptions | None, notes: list[str]
) -> np.ndarray:
    """Each true amount, with NaN for a gap or a code such as -999."""
    name, options = str(cells.name), options or DEFAULTS
    attribute = target_attribute(name, learned)
    # Without an origin the cells show their own unit. They cannot show in which scale the rules give a percentage.
    if learned is None and (unit := examine(name, cells, options).notation.get("unit")) != "%":
        attribute = replace(attribute, unit=unit)
    column, problems = read_column(attribute, cells, options)
    if problems:
        row = min(problems)
        raise DataError(f"Row {row + 1:,} of the outcomes: {problems[row]}")
    column = column.amounts()
    if options.codes_of(name) or not (learned and learned.codes_named):
        column = with_special_codes(column, options, notes).amounts()
    return column.data


def refuse_other_scale(name: str, actual: np.ndarray, given: np.ndarray, options: ReadOptions | None) -> None:
    """Refuse true amounts that differ from those given as fractions do from points, or as 2.846 does from 2846."""
    options, known = options or DEFAULTS, ~np.isnan(actual + given)
    actual, given = np.abs(actual[known]), np.abs(given[known])
    rows = (actual > 0) & (given > 0)
    if rows.sum() < FEWEST_ROWS:
        return
    here, usual, ratios = np.median(actual[rows]), np.median(given[rows]), actual[rows] / given[rows]

    def differ_by(factor: float) -> bool:
        # A rare claim is many times its expected amount, so the totals must differ too.
        beyond = ratios > factor / ABOUT**2 if factor > 1 else ratios < factor * ABOUT**2
        return factor / ABOUT < actual.sum() / given.sum() < factor * ABOUT and beyond.mean() >= NEARLY_ALL

    if here <= ABOUT and options.percent != "points" and differ_by(0.01):
        cause, setting = "hold fractions, and the rules points. Multiply it by 100", Setting("percent", "points")
    elif usual <= ABOUT and options.percent != "fraction" and differ_by(100):
        cause, setting = "hold points, and the rules fractions. Divide it by 100", Setting("percent", "fraction")
    elif not options.decimal and differ_by(0.001):
        cause = f"have dots that mark thousands. Give the file's path, with {Setting('decimal', ',')}"
        setting = Setting("decimal", ".")
    else:
        return
    raise DataError(
        f"`{name}` is typically {here:,.6g} where the rules give {usual:,.6g}, so it seems to {cause}. "
        f"If it is right as it is, say so with {setting}."
    )
