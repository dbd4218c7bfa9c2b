"""How an amount did on a table: in all, by the size predicted and by group."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from rulewright.engine.engine import Engine
from rulewright.extractors.measuring.amount_errors import errors_by_part
from rulewright.extractors.measuring.evaluate import decide_amounts, score_amounts, target_of
from rulewright.grammar.html.listing import COLOURS
from rulewright.grammar.origin import Evaluation
from rulewright.json_data import json_data
from rulewright.records.column import Column
from rulewright.records.columns import find_columns
from rulewright.records.options import ReadOptions
from rulewright.report.amount_evidence import tenths
from rulewright.report.drawing import INK, LINE, WIDE, chart
from rulewright.report.performance import grouped

MOST_POINTS = 1000  # More would make the page heavy, and hide one another.


@dataclass(frozen=True, eq=False)
class AmountReview:
    """`predicted` and `actual` are by row, with NaN for none. With no true amount, `overall` is None."""

    target: str
    predicted: np.ndarray
    actual: np.ndarray
    overall: Evaluation | None
    bands: pd.DataFrame  # tenths of the labelled rows, by the amount predicted
    groups: dict[str, pd.DataFrame]
    # As in `Evidence`, if they were asked for.
    periods: pd.DataFrame | None = None
    selection: pd.DataFrame | None = None

    def to_dict(self) -> dict[str, Any]:
        groups = {name: table.to_dict("records") for name, table in self.groups.items()}
        tables = {"bands": self.bands, "periods": self.periods, "selection": self.selection}
        rows = {name: table.to_dict("records") for name, table in tables.items() if table is not None}
        return json_data({**(self.overall or {}), **rows, "groups": groups})


def review_amounts(
    engine: Engine,
    name: str,
    frame: pd.DataFrame,
    target: str | None,
    grouping: Sequence[Column],
    options: ReadOptions | None,
) -> AmountReview:
    """The table needs no true amounts unless `target` names them."""
    column = target or target_of(engine.rulebook, name)
    found = find_columns(frame.columns, [column], required=target is not None)
    if found and frame[found[column]].notna().any():
        predicted, actual = decide_amounts(engine, frame, column, name, options)
    else:
        predicted = engine.decide_frame(frame, [name], options=options)[[name]].to_numpy(float, na_value=np.nan).T
        actual = np.full(len(frame), np.nan)
    labelled = ~np.isnan(actual)
    overall = score_amounts(predicted[:, labelled], actual[labelled]) if labelled.any() else None
    bands = errors_by_part(*tenths(np.where(labelled, predicted[0], np.nan)), predicted, actual)
    groups = {each.name: errors_by_part(*grouped(each), predicted, actual) for each in grouping}
    groups = {key: table[table["rows"] > 0] for key, table in groups.items()}
    return AmountReview(column, predicted[0], actual, overall, bands, groups)


def predicted_against_actual(found: AmountReview) -> Figure:
    figure, axes = chart(WIDE, 340, left=84, top=26)
    rows = np.flatnonzero(~np.isnan(found.predicted + found.actual))
    rows = np.random.default_rng(0).permutation(rows)[:MOST_POINTS]
    predicted = found.predicted[rows]
    ends = predicted.min(), predicted.max()
    axes.plot(ends, ends, color=LINE, linestyle="--", linewidth=1)
    axes.plot(predicted, found.actual[rows], "o", color=COLOURS[0], alpha=0.3, ms=3, mew=0, label="a row")
    axes.plot(found.bands["predicted"], found.bands["actual"], "o", color=INK, ms=5, label="the mean of a tenth")
    axes.set(xlabel="Predicted", ylabel="Actual")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axes.grid()
    figure.legend(loc="upper right", ncols=2, borderaxespad=0)
    return figure
