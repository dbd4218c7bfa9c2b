"""`rulewright serve`."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

import click

import rulewright as rw
from rulewright.spelling import as_python, spelt_by


@click.command("serve")
@click.argument("kb", type=Path)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 takes any free port.")
@click.option("--log", type=Path, metavar="FILE", help="Store each decision here before it is answered.")
@click.option("--edit", is_flag=True, help="Let the workbench change the knowledge base, or start a new one.")
@click.option("--workers", type=click.IntRange(1), default=1, show_default=True, help="How many processes answer.")
@click.option(
    "--allow-host", "allow_hosts", multiple=True, metavar="NAME", help="Answer to this host name too. Repeatable."
)
@click.option(
    "--time-limit",
    type=click.FloatRange(0, min_open=True),
    default=10.0,
    show_default=True,
    metavar="SECONDS",
    help="For each query, proof or search for plans.",
)
def command(kb: Path, time_limit: float, **settings: Any) -> None:
    """Serve decisions, queries and the workbench over HTTP.

    Requests need the token, which is RULEWRIGHT_TOKEN, or else is made now and printed in the link.
    """

    def ready(link: str) -> None:
        click.echo(f"Serving {kb} at {link}")

    # Those who read the service's messages have no command line to put a flag on.
    with spelt_by(as_python), suppress(KeyboardInterrupt):
        rw.serve(kb, limits=rw.ServerLimits(seconds=time_limit), ready=ready, **settings)
