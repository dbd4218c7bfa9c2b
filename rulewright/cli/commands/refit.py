"""`rulewright refit`."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import click

import rulewright as rw
from rulewright.cli.output_revised import Destination, fitting_options, revise


@click.command("refit")
@click.argument("kb", type=Path)
@click.argument("data", type=Path)
@click.option("--free", multiple=True, metavar="COLUMN", help="An attribute whose bins may take any shape.")
@fitting_options
def command(kb: Path, data: Path, destination: Destination, **settings: Any) -> None:
    """Keep the rules' tests, and fit their points, chances and counts on a table. The earlier version is kept."""
    revise(kb, partial(rw.refit, frame=data, **settings), settings["decision"], destination)
