"""The pictures of measurements."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator, PercentFormatter

from rulewright.grammar.html.listing import COLOURS
from rulewright.grammar.model import Value
from rulewright.grammar.origin import CurvePoint
from rulewright.report.drawing import GREY, HALF, INK, LINE, WIDE, canvas, chart, fit, width_of
from rulewright.report.drift import Drift
from rulewright.report.performance import Group, Performance
from rulewright.report.statistics import Estimate, share

MOST_CLASSES = 8
MOST_BARS = 20
MOST_OUTCOMES = 4
ROW = 18

Colours = Mapping[Value, str]


def confusion(found: Performance) -> Figure:
    counts, names = found.confusion, list(found.classes)
    if len(names) > MOST_CLASSES:
        order = np.argsort(-counts.sum(axis=1), kind="stable")
        merge = np.eye(MOST_CLASSES, dtype=int)[np.minimum(np.argsort(order), MOST_CLASSES - 1)]
        counts = merge.T @ np.column_stack([counts[:, :-1] @ merge, counts[:, -1]])
        names = [*(names[at] for at in order[: MOST_CLASSES - 1]), "(others)"]
    given = [*names, "(none)"] if counts[:, -1].any() else names
    left, top, height = 34 + max(width_of(fit(name, 110)) for name in names), 40, 50
    width = min(130, (WIDE - left - 4) / len(given))
    figure, axes = canvas(left + width * len(given) + 4, top + height * len(names) + 4)
    middle: dict[str, Any] = {"ha": "center", "va": "center"}
    axes.text(left + width * len(given) / 2, 10, "Decided", color=GREY, **middle)
    axes.text(10, top + height * len(names) / 2, "True", color=GREY, rotation=90, **middle)
    for column, name in enumerate(given):
        axes.text(left + (column + 0.5) * width, top - 11, fit(name, width - 6), **middle)
    for row, name in enumerate(names):
        y = top + row * height
        axes.text(left - 8, y + height / 2, fit(name, 110), ha="right", va="center")
        for column, size in enumerate(counts[row, : len(given)]):
            x, part = left + column * width, share(size, counts[row].sum())
            shade = to_rgba(COLOURS[row != column], 0.04 + 0.5 * (part.value if part else 0))
            axes.add_patch(Rectangle((x + 1, y + 1), width - 2, height - 2, facecolor=shade))
            axes.text(x + width / 2, y + 18, f"{size:,}", size=12 if width > 90 else 9, weight="bold", **middle)
            if part:
                span = f"{100 * part.low:.0f}–{part.high:.0%}"
                axes.text(x + width / 2, y + 35, f"{part.value:.0%} ({span})" if width > 90 else span, size=8, **middle)
    return figure


def _square(across: str, up: str, lines: int = 0) -> tuple[Figure, Axes]:
    """Axes of shares with their diagonal, and room below for so many lines of legend."""
    figure, axes = chart(HALF, 290 + 15 * lines, left=54, bottom=40 + 15 * lines)
    axes.plot([0, 1], [0, 1], color=LINE, linestyle="--", linewidth=1)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=across, ylabel=up)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.grid()
    return figure, axes


def roc(found: Performance, colours: Colours) -> Figure:
    figure, axes = _square("False positive rate", "True positive rate", len(found.curves))
    lines, labels = [], []
    if len({colours.get(value) for value in found.curves}) < len(found.curves):  # Rare classes share a colour.
        colours = dict(zip(found.curves, COLOURS))
    for value, curve in found.curves.items():
        colour, area = colours.get(value, GREY), curve.area
        axes.fill_between(curve.grid, *curve.band, color=colour, alpha=0.16, linewidth=0)
        lines += axes.plot(curve.false, curve.true, color=colour, marker="o" if len(curve.true) < 30 else "", ms=3)
        labels.append(f"{fit(value, 100)}: AUC {area.value:.3f} ({area.low:.3f}–{area.high:.3f})")
    figure.legend(lines, labels, loc="lower center", borderaxespad=0, borderpad=0.2)
    return figure


def calibration(found: Performance, colours: Colours) -> Figure:
    about = "the outcome given" if found.positive is None else fit(found.positive, 130)
    figure, axes = _square(f"Stated chance of {about}", "Share that came true", 1)
    stated, shares = zip(*found.calibration)
    colour = INK if found.positive is None else colours.get(found.positive, GREY)
    axes.errorbar(stated, [each.value for each in shares], _reach(shares), fmt="o", color=colour, ms=4, lw=1)
    return figure


def _reach(shares: Sequence[Estimate]) -> np.ndarray:
    return np.array([(each.value - each.low, each.high - each.value) for each in shares]).T


def size(points: Sequence[CurvePoint], name: str = "accuracy") -> Figure:
    """A measure against size: "accuracy", "AUC" or "R squared"."""
    figure, axes = chart(WIDE, 230, left=60, top=26)
    terms = [point.terms for point in points]
    key = "auc" if name == "AUC" else "accuracy"
    lines = {f"training {name}": [point[f"training_{key}"] for point in points]}
    if all(key in point for point in points):
        lines[name] = [point[key] for point in points]
    for (label, accuracies), colour in zip(lines.items(), COLOURS):
        axes.plot(terms, accuracies, color=colour, marker="o", ms=4, label=label)
    for point in points:
        if point.chosen:
            axes.axvline(point.terms, color=GREY, linestyle="--", linewidth=1, label="the size chosen")
    axes.set(xlabel="Size, in terms")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if name == "accuracy":
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid()
    figure.legend(loc="upper right", ncols=3, borderaxespad=0)
    return figure


def _bars(names: Sequence[str], across: str) -> tuple[Figure, Axes]:
    """Axes with a labelled row for each name, and room above for a legend."""
    labels = [fit(name, 200) for name in names]
    figure, axes = chart(WIDE, 64 + ROW * len(names), left=16 + max(map(width_of, labels)), top=26)
    axes.set_yticks(range(len(names)), labels)
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel=across)
    axes.grid(axis="x")
    return figure, axes


def attribute_drift(drifts: Sequence[Drift]) -> Figure:
    drifts = drifts[:MOST_BARS]
    figure, axes = _bars([each.name for each in drifts], "Population stability index")
    rows, values, chance = range(len(drifts)), [each.psi for each in drifts], [each.by_chance for each in drifts]
    axes.barh(rows, values, 0.6, color=COLOURS[0], label="this table")
    axes.plot(chance, rows, "|", color=INK, ms=11, label="what chance alone can give")
    axes.vlines([0.1, 0.25], -0.5, len(drifts), LINE, "--", linewidth=1, label="customary marks")
    axes.set_xlim(0, 1.05 * max(0.28, *values, *chance))
    figure.legend(loc="upper right", ncols=3, borderaxespad=0)
    return figure


def rule_drift(drift: Drift) -> Figure:
    bins = drift.bins[:MOST_BARS]
    figure, axes = _bars([each.name for each in bins], "Share of rows decided")
    rows = np.arange(len(bins))
    axes.barh(rows - 0.19, [each.before for each in bins], 0.36, color=LINE, label="training rows")
    axes.barh(rows + 0.19, [each.now for each in bins], 0.36, color=COLOURS[0], label="this table")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="upper right", ncols=2, borderaxespad=0)
    return figure


def group_rates(groups: Sequence[Group], colours: Colours) -> Figure:
    """A panel for each of the outcomes given most."""
    rates = {value: [each for g in groups if (each := g.rates[value])] for value in groups[0].rates}
    shown = sorted(rates, key=lambda value: -sum(g.rows * each.value for g, each in zip(groups, rates[value])))
    labels, shown = [fit(group.name, 170) for group in groups], shown[:MOST_OUTCOMES]
    left, height, rows = 16 + max(map(width_of, labels)), 48 + ROW * len(groups), range(len(groups))
    width, figure = (WIDE - left) / len(shown), Figure((WIDE / 72, height / 72))
    for at, value in enumerate(shown):
        axes = figure.add_axes(((left + at * width) / WIDE, 24 / height, (width - 32) / WIDE, 1 - 48 / height))
        colour, values = GREY if value is None else colours[value], [each.value for each in rates[value]]
        axes.errorbar(values, rows, xerr=_reach(rates[value]), fmt="o", color=colour, ms=4, lw=1, clip_on=False)
        axes.set_title("(no decision)" if value is None else fit(value, width - 36), size=9)
        axes.set(xlim=(0, 1), ylim=(len(groups) - 0.5, -0.5))
        axes.set_xticks([0, 0.5, 1], ["0%", "50%", "100%"])
        axes.set_yticks(rows, [""] * len(groups) if at else labels)
        axes.grid()
    return figure
