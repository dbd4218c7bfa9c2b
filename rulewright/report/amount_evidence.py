"""The tables of an amount's evidence: its errors by the size predicted, by bin and by period."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pandas as pd

from rulewright.arguments import check_count
from rulewright.extractors.measuring.amount_errors import FIGURES, DecidedAmounts, errors_by_part
from rulewright.extractors.measuring.decided import read_input
from rulewright.extractors.measuring.ranking import amount_gini
from rulewright.extractors.training.labelled import column_names
from rulewright.extractors.training.quantiles import equal_bands
from rulewright.grammar.values import rounded
from rulewright.records.text_columns import with_text_columns
from rulewright.report.bins import BINNED_TYPES
from rulewright.report.performance import grouped
from rulewright.report.stability import MOST_RESAMPLES, chosen_again, periods_of

BANDS = 10


def tenths(amounts: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The name of each band from the lowest up, and the position of each row's. Equal amounts stay together."""
    known, parts = ~np.isnan(amounts), np.full(len(amounts), -1)
    values, places, sizes = np.unique(amounts[known], return_inverse=True, return_counts=True)
    bands = equal_bands(sizes, BANDS) if len(values) > BANDS else np.arange(len(values))
    parts[known] = bands[places]
    spans = (values[bands == band][[0, -1]] for band in np.unique(bands))
    return [" to ".join(dict.fromkeys(map(rounded, span))) for span in spans], parts


def by_tenth(table: DecidedAmounts) -> pd.DataFrame:
    """The errors in each tenth of the rows, the highest predictions first, as in a gains table."""
    found = errors_by_part(*tenths(np.where(table.usable, table.given, np.nan)), table.predicted, table.actual)
    return found.iloc[::-1].reset_index(drop=True).rename(columns={"name": "band"})


def by_bin(table: DecidedAmounts) -> pd.DataFrame:
    """The errors in each attribute's fifths, or its common values."""
    rows = []
    for attribute in table.engine.needs([table.decision.name]):
        if attribute.type in BINNED_TYPES:
            column = read_input(table.frame, attribute, table.options)
            found = errors_by_part(*grouped(column), table.predicted, table.actual)
            rows += [(attribute.name, *row) for row in found[found["rows"] > 0].itertuples(index=False)]
    return with_text_columns(pd.DataFrame(rows, columns=["attribute", "bin", "rows", *FIGURES]))


def by_attribute(bins: pd.DataFrame) -> pd.DataFrame:
    """For each attribute, the `spread` of its bins' mean true amounts: their standard deviation over the rows."""
    rows = []
    for name, own in bins.groupby("attribute", sort=False, observed=True):
        deviations = own["actual"] - np.average(own["actual"], weights=own["rows"])
        rows.append((name, len(own), float(np.sqrt(np.average(deviations**2, weights=own["rows"])))))
    found = with_text_columns(pd.DataFrame(rows, columns=["attribute", "bins", "spread"]))
    return found.sort_values("spread", ascending=False, kind="stable", ignore_index=True)


def by_period(table: DecidedAmounts, period: str) -> pd.DataFrame:
    """The errors and the Gini in each period that has a row with a decision and a true amount."""
    names, period_of_row = periods_of(table.frame, period, table.options)
    found = errors_by_part(names, period_of_row, table.predicted, table.actual)
    inside = (table.usable & (period_of_row == position) for position in range(len(names)))
    found["gini"] = [amount_gini(table.given[rows], table.actual[rows]) for rows in inside]
    return found[found["rows"] > 0].reset_index(drop=True).rename(columns={"name": "period"})


def selection(table: DecidedAmounts, resamples: int, exclude: Iterable[str], period: str | None) -> pd.DataFrame:
    """How often each attribute is chosen again, on resamples of the rows that have a true amount."""
    return chosen_again(
        table.engine,
        table.decision.name,
        table.frame,
        table.target,
        [np.flatnonzero(~np.isnan(table.actual))],
        resamples=check_count("resamples", resamples, 0, MOST_RESAMPLES),
        exclude=[*column_names(exclude), *column_names(period)],
        options=table.options,
    )
