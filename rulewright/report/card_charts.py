"""The pictures of a score's evidence: the trade-off of its cut-offs, its gains, and its stability."""

from __future__ import annotations

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from rulewright.engine.snapshot import Source
from rulewright.extractors.cards.trade_off import Money, trade_off
from rulewright.extractors.cards.weights import weighted
from rulewright.extractors.measuring.decided import decide_table
from rulewright.grammar.html.listing import COLOURS
from rulewright.grammar.model import Value
from rulewright.hints import Table, Weights
from rulewright.records.options import ReadOptions
from rulewright.report.drawing import GREY, INK, WIDE, Picture, chart, fit

MOST_POINTS = 400  # on a curve
MOST_LABELS = 10  # along an axis


def cutoff_picture(
    rules: Source,
    frame: Table,
    outcome: Value | None = None,
    *,
    gain: Money = None,
    loss: Money = None,
    target: str | None = None,
    decision: str | None = None,
    weights: Weights = None,
    options: ReadOptions | None = None,
) -> Picture:
    """A picture of the bad rate, and any profit, against the approval rate.

    Args:
        rules, frame, outcome, gain, loss, target, decision, options: As for `cutoff_table`.
    """
    table = weighted(decide_table(rules, frame, target, decision, options), weights).table
    bad = table.bad_class(outcome)
    approved = float(np.average((table.given >= 0) & (table.given != bad), weights=table.weights))
    return trade_off_picture(trade_off(table, bad, gain, loss), approved)


def trade_off_picture(cutoffs: pd.DataFrame, approved: float) -> Picture:
    caption = "Each cut-off approves a share of the rows, of which some are bad."
    return Picture("The trade-off of cut-offs", caption, partial(_trade_off, cutoffs, approved))


def _trade_off(cutoffs: pd.DataFrame, approved: float) -> Figure:
    figure, axes = chart(WIDE, 270, left=60, top=26)
    drawn = cutoffs.iloc[np.unique(np.linspace(0, len(cutoffs) - 1, MOST_POINTS).astype(int))]
    marker = "o" if len(drawn) < 30 else ""
    axes.plot(drawn["approval_rate"], drawn["bad_rate"], color=COLOURS[1], marker=marker, ms=3, label="bad rate")
    axes.axvline(approved, color=GREY, linestyle="--", linewidth=1, label="the cut-off now")
    axes.set(xlim=(0, 1.01), ylim=(0, None), xlabel="Approval rate", ylabel="Bad rate of those approved")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.grid()
    if "profit" in cutoffs:
        box = axes.get_position()
        axes.set_position((box.x0, box.y0, box.width - 64 / WIDE, box.height))
        money, best = axes.twinx(), cutoffs.iloc[int(cutoffs["profit"].argmax())]
        money.plot(drawn["approval_rate"], drawn["profit"], color=COLOURS[0], label="profit")
        money.plot(best["approval_rate"], best["profit"], "o", color=INK, ms=5, label="the greatest profit")
        money.set(ylabel="Profit")
        money.yaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    figure.legend(loc="upper right", ncols=4, borderaxespad=0)
    return figure


def stability(periods: pd.DataFrame) -> Figure:
    figure, axes = chart(WIDE, 230, left=60, top=26)
    places = np.arange(len(periods))
    for (column, label), colour in zip({"gini": "Gini", "bad_rate": "bad rate", "psi": "PSI"}.items(), COLOURS):
        axes.plot(places, periods[column], color=colour, marker="o", ms=4, label=label)
    shown = places[:: -(-len(places) // MOST_LABELS)]
    axes.set_xticks(shown, [fit(name, 0.85 * WIDE / len(shown)) for name in periods["period"].iloc[shown]])
    axes.set(xlim=(-0.5, len(places) - 0.5))
    axes.grid()
    figure.legend(loc="upper right", ncols=3, borderaxespad=0)
    return figure
