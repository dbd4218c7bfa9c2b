"""`rulewright refit`."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import click

import rulewright as rw
from rulewright.cli.options import reading_options
from rulewright.cli.output import json_option, overwrite_option
from rulewright.cli.output_revised import decision_option, output_option, revise, target_option
from rulewright.records.options import ReadOptions


@click.command("refit")
@click.argument("kb", type=Path)
@click.argument("data", type=Path)
@target_option
@decision_option
@click.option("--grades", type=int, metavar="N", help="Cut the score anew into this many grades.")
@click.option("--free", multiple=True, metavar="COLUMN", help="An attribute whose bins may take any shape.")
@output_option
@reading_options
@overwrite_option
@json_option
def command(
    kb: Path,
    data: Path,
    target: str | None,
    decision: str | None,
    grades: int | None,
    free: tuple[str, ...],
    output: Path | None,
    options: ReadOptions,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Keep the rules' tests, and fit their points, chances and counts on a table. The earlier version is kept."""
    change = partial(rw.refit, frame=data, target=target, decision=decision, grades=grades, free=free, options=options)
    revise(kb, change, decision, output, overwrite=overwrite, as_json=as_json)
