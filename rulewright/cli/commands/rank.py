"""`rulewright rank`."""

from __future__ import annotations

from pathlib import Path

import click

import rulewright as rw
from rulewright.cli.help import Command
from rulewright.cli.options import reading_options
from rulewright.cli.output import json_option, out_frame
from rulewright.records.options import ReadOptions


@click.command("rank", cls=Command)
@click.argument("data", type=Path)
@click.option("--target", required=True, metavar="COLUMN", help="The column to predict.")
@click.option("--exclude", multiple=True, metavar="COLUMN", help="A column to leave out.")
@reading_options
@json_option
def command(data: Path, target: str, exclude: tuple[str, ...], options: ReadOptions, as_json: bool) -> None:
    """Rank a table's columns by how much they tell about the target.

    The measure is information gain, in bits.
    """
    out_frame(rw.rank(data, target, exclude=exclude, options=options), as_json)
