from __future__ import annotations

import math
import sys
from typing import TYPE_CHECKING

import click

from rulewright.cli.commands.export import out_document
from rulewright.cli.output import json_option, out, out_table
from rulewright.errors import DataError

if TYPE_CHECKING:
    from rulewright.kb.store import KnowledgeBase


@click.command("sparql")
@click.argument("kb")
@click.argument("text")
@click.option(
    "--format",
    type=click.Choice(["table", "csv", "tsv", "json", "xml", "turtle", "ntriples", "jsonld", "rdfxml"]),
    help="A table by default. The last three are for CONSTRUCT and DESCRIBE.",
)
@click.option("--timeout", type=float, default=math.inf, metavar="SECONDS", help="Stop a query that takes longer.")
@json_option
def command(kb: str, text: str, format: str | None, timeout: float, as_json: bool) -> None:
    """Ask a SPARQL query about the facts and the rules.

    The prefixes rel: and attr: are declared, and those of loaded RDF files.
    With - as TEXT, the query is read from standard input.
    """
    from rulewright.kb.store import open_kb

    if as_json and format not in (None, "json"):
        raise DataError(f"--json and --format {format} ask for different things. Give one.")
    with open_kb(kb) as base:
        answer(base, sys.stdin.read() if text == "-" else text, "json" if as_json else format or "table", timeout)


def answer(base: KnowledgeBase, text: str, format: str, timeout: float = math.inf) -> None:
    """Run a query and print its result."""
    from rulewright.engine.chaining.sparql import sparql
    from rulewright.kb.rdf.sparql import read_answer

    result = sparql(base, text, timeout=timeout, format="tsv" if format == "table" else format)
    if format != "table":
        out_document(result if result.endswith("\n") else result + "\n")
    elif result in ("true", "false"):
        out(result)
    else:
        names, columns = read_answer(result)
        out_table(names, zip(*columns))
