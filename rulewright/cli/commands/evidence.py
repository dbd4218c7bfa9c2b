"""`rulewright evidence`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

import rulewright as rw
from rulewright.cli.help import Command
from rulewright.cli.options import decision_option, reading_options, target_option
from rulewright.cli.output import json_option, out, out_frame, out_json, progress, say
from rulewright.cli.output_revised import evidence_options


@click.command("evidence", cls=Command)
@click.argument("kb", type=Path)
@click.argument("data", type=Path)
@target_option
@decision_option
@evidence_options
@reading_options
@json_option
def command(kb: Path, data: Path, as_json: bool, **settings: Any) -> None:
    """Validate a score on a table: Gini, KS, gains, weight of evidence and stability."""
    with progress("Measuring"):
        found = rw.evidence(kb, data, **settings)
    for note in found.notes:
        say(note)
    if as_json:
        return out_json(found.to_dict())
    if found.errors:
        out(f"Gini {found.gini:.3f} and a mean error of {found.errors.mae:,.6g}, on {found.rows:,} rows.")
    else:
        rows = f'{found.rows:,} rows, of which {found.bad:,} are "{found.outcome}"'
        out(f"Gini {found.gini:.3f} and KS {found.ks:.3f}, on {rows}.")
    if found.left_out:
        out(f"{found.left_out:,} more have no true outcome or no decision, and are left out.")
    tables = {
        "Rules" if found.errors else "Grades": found.grades,
        "Tenths, the highest first" if found.errors else "Gains, the riskiest rows first": found.gains,
        "Attributes" if found.errors else "Information values": found.attributes,
        "Bins": found.bins,
        "Stability by period": found.periods,
        "Chosen again on resamples": found.selection,
    }
    for title, table in tables.items():
        if table is not None:
            out(f"\n{title}:")
            out_frame(table, as_json=False)
