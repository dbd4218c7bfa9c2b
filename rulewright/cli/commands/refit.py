"""`rulewright refit`."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import click

import rulewright as rw
from rulewright.cli.help import Command
from rulewright.cli.output_revised import Destination, fitting_options, revise


@click.command("refit", cls=Command)
@click.argument("kb", type=Path)
@click.argument("data", type=Path)
@click.option(
    "--free",
    multiple=True,
    metavar="COLUMN",
    help="Let this attribute's points rise and fall freely, and not keep their present shape.",
)
@fitting_options
def command(kb: Path, data: Path, destination: Destination, **settings: Any) -> None:
    """Fit the rules' points and chances again on a table, and keep their tests.

    The result is a new version of KB.
    """
    revise(kb, partial(rw.refit, frame=data, **settings), settings["decision"], destination)
