"""`rulewright serve`."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

import click

import rulewright as rw
from rulewright.cli.help import Command
from rulewright.spelling import as_python, spelt_by

MEGABYTE = 2**20


@click.command("serve", cls=Command)
@click.argument("kb", type=Path)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 takes any free port.")
@click.option("--log", type=Path, metavar="FILE", help="Store each decision in this log before answering.")
@click.option("--edit", is_flag=True, help="Let the workbench change the knowledge base, or start a new one.")
@click.option("--workers", type=click.IntRange(1), default=1, show_default=True, help="How many processes answer.")
@click.option(
    "--allow-host",
    "allow_hosts",
    multiple=True,
    metavar="NAME",
    help="Also accept requests addressed to this host name. Repeatable.",
)
@click.option(
    "--time-limit",
    type=click.FloatRange(0, min_open=True),
    default=rw.ServerLimits.seconds,
    show_default=True,
    metavar="SECONDS",
    help="The time for each query, proof or search for plans.",
)
@click.option(
    "--memory-limit",
    type=click.IntRange(1),
    default=rw.ServerLimits.memory_bytes // MEGABYTE,
    show_default=True,
    metavar="MB",
    help="The memory for each of those, and for each job of the workbench.",
)
def command(kb: Path, time_limit: float, memory_limit: int, **settings: Any) -> None:
    """Serve decisions, queries and the workbench over HTTP.

    The workbench is a web page for reading and trying the rules. Every request needs a token. Set it in the environment
    variable RULEWRIGHT_TOKEN, or use the new one in the link that is printed.
    """

    def ready(link: str) -> None:
        click.echo(f"Serving {kb} at {link}")

    limits = rw.ServerLimits(seconds=time_limit, memory_bytes=memory_limit * MEGABYTE)
    # Those who read the service's messages have no command line to put a flag on.
    with spelt_by(as_python), suppress(KeyboardInterrupt):
        rw.serve(kb, limits=limits, ready=ready, **settings)
