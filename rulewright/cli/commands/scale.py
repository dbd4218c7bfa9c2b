"""`rulewright scale`."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import click

import rulewright as rw
from rulewright.cli.help import Command
from rulewright.cli.output_revised import Destination, revise, revising_options


@click.command("scale", cls=Command)
@click.argument("kb", type=Path)
@click.option("--outcome", required=True, metavar="CLASS", help="The class that a higher score makes more likely.")
@click.option(
    "--points", default=600.0, show_default=True, help="The score at which that class has the odds of --odds."
)
@click.option("--odds", default=50.0, show_default=True, help="Its odds at that score: 50 means 50 to 1.")
@click.option("--double", default=20.0, show_default=True, help="The points that double its odds.")
@revising_options
def command(kb: Path, destination: Destination, **settings: Any) -> None:
    """Rescale a score, such as to 600 points at odds of 50 to 1.

    The result is a new version of KB.
    """
    revise(kb, partial(rw.scale, **settings), settings["decision"], destination)
