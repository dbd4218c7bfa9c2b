"""`rulewright monitor`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import click

import rulewright as rw
from rulewright.cli.help import Command
from rulewright.cli.options import reading_options
from rulewright.cli.output import json_option, out, out_json, out_table, progress, say
from rulewright.grammar.values import rounded

SHOWN_OUTCOMES = 6
_LIMITS = {
    "max_problems": "Alert above this share of records with a problem.  [default: 0.05]",
    "max_psi": "Alert above this drift (population stability index) in any attribute.  [default: 0.25]",
    "min_auc": "Alert below this AUC. By default it is 0.1 below the AUC at learning.",
    "max_miscalibration": "Alert above this gap between predicted and actual rates.  [default: 0.05]",
    "max_error": "Alert above this mean error of an amount. By default it is 1.5 times that at learning.",
}


def _threshold_options(command: Callable[..., None]) -> Callable[..., None]:
    for name, words in reversed(_LIMITS.items()):
        command = click.option("--" + name.replace("_", "-"), type=float, metavar="X", help=words)(command)
    return command


@click.command("monitor", cls=Command)
@click.argument("kb", type=Path)
@click.argument("log")
@click.argument("outcomes", required=False)
@click.option("--decision", "decisions", multiple=True, metavar="NAME", help="Watch only this decision. Repeatable.")
@click.option(
    "--period",
    type=click.Choice(["day", "week", "month", "quarter", "year"]),
    default="month",
    show_default=True,
    help="The length of a period.",
)
@click.option("--since", metavar="TIME", help="From this date or time (UTC), or this long ago, such as 90d.")
@click.option("--before", metavar="TIME", help="Before this date or time, or this long ago.")
@click.option(
    "--key", metavar="COLUMN", help="The column of OUTCOMES that holds a decision's id, or a field of its record."
)
@click.option("--target", metavar="COLUMN", help="The true outcomes, if not the column that was learned from.")
@click.option("--time", metavar="COLUMN", help="If LOG is a table, its column of dates.")
@click.option("--challenger", type=Path, metavar="KB", help="Also show what these other rules would have decided.")
@_threshold_options
@reading_options
@json_option
def command(kb: Path, log: str, outcomes: str | None, decisions: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Show the volume, drift and accuracy of past decisions, by period.

    LOG is a decision log, or a table that `decide` wrote. OUTCOMES is a table of what really happened.
    The exit status is 1 if there is an alert.
    """
    limits = {name: given.pop(name) for name in _LIMITS}
    thresholds = rw.Thresholds(**{name: value for name, value in limits.items() if value is not None})
    with progress("Reading decisions"):
        found = rw.monitor(kb, log, outcomes, decision=decisions or None, thresholds=thresholds, **given)
    if as_json:
        out_json(found.to_dict())
    else:
        for decision, grouped in groupby(found.periods, lambda period: period.decision):
            periods = list(grouped)
            _show(
                f"{decision}: what was decided", periods, partial(_decided, found.commonest(decision, SHOWN_OUTCOMES))
            )
            _show(f"{decision}: how it turned out", periods, _turned_out)
        out("\n".join(f"Alert: {alert}" for alert in found.alerts) or "No alerts.")
    for note in found.notes:
        say(note)
    click.get_current_context().exit(0 if found.passed else 1)


def _show(
    title: str, periods: Sequence[rw.Period], cells: Callable[[rw.Period, rw.Performance], dict[str, str]]
) -> None:
    """A row for each period, with the challenger's under it."""
    rows = []
    for period in periods:
        if own := cells(period, period.champion):
            rows.append({"period": period.name} | own)
            if period.challenger:
                rows.append({"period": "  challenger"} | cells(period, period.challenger))
    if rows:
        header = list(dict.fromkeys(name for row in rows for name in row))
        header.sort(key=lambda name: name in ("most drift (PSI)", "differs"))  # These two go last.
        out(title)
        out_table([name.strip() for name in header], [[row.get(name, "") for name in header] for row in rows])
        out("")


def _decided(shown: dict[str, list[str]], period: rw.Period, found: rw.Performance) -> dict[str, str]:
    """`shown` has the outcomes of each output that get a column. They are the same in every period."""
    cells = {"records": f"{period.rows:,}", "problems": f"{found.problems / period.rows:.1%}"}
    for output, rates in found.rates.items():
        lead = f"{output}: " if len(found.rates) > 1 else ""
        # The space keeps an outcome apart from a column of ours that has its name.
        cells |= {f"{lead}{outcome} ": f"{rates.get(outcome, 0):.1%}" for outcome in shown[output]}
        if others := sum(rate for outcome, rate in rates.items() if outcome not in shown[output]):
            cells[f"{lead}all others"] = f"{others:.1%}"
    cells |= {f"mean {output}": rounded(mean) for output, mean in found.means.items()}
    if found is period.challenger:
        cells["differs"] = f"{period.disagreement:.1%}"
    elif period.drift:
        cells["most drift (PSI)"] = f"{period.drift[0].psi:.2f} {period.drift[0].name}"
    return cells


def _turned_out(period: rw.Period, found: rw.Performance) -> dict[str, str]:
    if not found.labelled:
        return {}
    cells = {"outcomes": f"{found.labelled:,}"}
    if found.error is not None:
        amounts = {"mean given": found.stated, "mean actual": found.actual, "mean error": found.error}
        cells |= {name: rounded(value) for name, value in amounts.items() if value is not None}
        return cells | ({} if found.coverage is None else {"in range": f"{found.coverage:.1%}"})
    about = found.positive or "right"
    areas = {"AUC": found.auc, "Gini": found.gini, "KS": found.ks}
    shares = {"accuracy": found.accuracy, f"stated {about}": found.stated, f"actual {about}": found.actual}
    if found.accuracy is None:
        for given, truths in list(found.observed.items())[:SHOWN_OUTCOMES]:
            shares |= {f"{truth} of {given}": truths[truth] for truth in sorted(truths)[:SHOWN_OUTCOMES]}
    cells |= {name: f"{value:.3f}" for name, value in areas.items() if value is not None}
    return cells | {name: f"{value:.1%}" for name, value in shares.items() if value is not None}
