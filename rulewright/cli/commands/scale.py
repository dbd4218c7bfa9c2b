"""`rulewright scale`."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import click

import rulewright as rw
from rulewright.cli.output_revised import Destination, revise, revising_options


@click.command("scale")
@click.argument("kb", type=Path)
@click.option("--outcome", required=True, metavar="CLASS", help="The class that more points favour.")
@click.option("--points", default=600.0, show_default=True, help="The score at which that class has the odds.")
@click.option("--odds", default=50.0, show_default=True, help="Its odds there, to 1.")
@click.option("--double", default=20.0, show_default=True, help="The points that double its odds.")
@revising_options
def command(kb: Path, destination: Destination, **settings: Any) -> None:
    """Put a score on a scale of points and odds. The earlier version is kept."""
    revise(kb, partial(rw.scale, **settings), settings["decision"], destination)
