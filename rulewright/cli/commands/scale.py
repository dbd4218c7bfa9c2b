"""`rulewright scale`."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import click

import rulewright as rw
from rulewright.cli.output import json_option, overwrite_option
from rulewright.cli.output_revised import decision_option, output_option, revise


@click.command("scale")
@click.argument("kb", type=Path)
@click.option("--outcome", required=True, metavar="CLASS", help="The class that more points favour.")
@click.option("--points", default=600.0, show_default=True, help="The score at which that class has the odds.")
@click.option("--odds", default=50.0, show_default=True, help="Its odds there, to 1.")
@click.option("--double", default=20.0, show_default=True, help="The points that double its odds.")
@decision_option
@output_option
@overwrite_option
@json_option
def command(
    kb: Path,
    outcome: str,
    points: float,
    odds: float,
    double: float,
    decision: str | None,
    output: Path | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Put a score on a scale of points and odds. The earlier version is kept."""
    change = partial(rw.scale, outcome=outcome, points=points, odds=odds, double=double, decision=decision)
    revise(kb, change, decision, output, overwrite=overwrite, as_json=as_json)
