"""`rulewright sparql`."""

from __future__ import annotations

import math
import sys

import click

import rulewright as rw
from rulewright.cli.help import Command
from rulewright.cli.output import json_option
from rulewright.cli.output_answers import chosen_format, out_sparql


@click.command("sparql", cls=Command)
@click.argument("kb")
@click.argument("text")
@click.option(
    "--format",
    type=click.Choice(["table", "csv", "tsv", "json", "xml", "turtle", "ntriples", "jsonld", "rdfxml"]),
    help="A table by default. The last four are for CONSTRUCT and DESCRIBE.",
)
@click.option("--timeout", type=float, default=math.inf, metavar="SECONDS", help="Stop a query that takes longer.")
@json_option
def command(kb: str, text: str, format: str | None, timeout: float, as_json: bool) -> None:
    """Ask a SPARQL query about the facts and the rules.

    TEXT is the query. It may use the prefixes rel: and attr:, and those of loaded RDF files.
    With - as TEXT, the query is read from standard input.
    """
    format = chosen_format(format, as_json)
    with rw.open_kb(kb) as base:
        out_sparql(base, sys.stdin.read() if text == "-" else text, format, timeout)
