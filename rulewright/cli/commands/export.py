"""`rulewright export`."""

from __future__ import annotations

import click

import rulewright as rw
from rulewright.cli.help import Command
from rulewright.cli.output import json_option, out_document, out_json, overwrite_option, say
from rulewright.exporting.formats import FORMATS, export_format


@click.command("export", cls=Command)
@click.argument("kb")
@click.option("--format", type=click.Choice(FORMATS), help="By default it follows the output's name, or is rules.")
@click.option("--decision", metavar="NAME", help="For sql, pmml and dmn: the one decision to write.")
@click.option("--dialect", metavar="NAME", help="For sql: the database that it is for.  [default: duckdb]")
@click.option(
    "--table", metavar="NAME", help="For sql: write a whole SELECT from this table, and not just an expression."
)
@click.option("--columns", metavar="A,B,...", help="For sql: the table's columns, for the SELECT to list by name.")
@click.option("-o", "--output", metavar="FILE", help="Write to this file instead of standard output.")
@click.option("--derived", is_flag=True, help="For RDF: also write the triples that rules derive.")
@overwrite_option
@json_option
def command(
    kb: str,
    format: str | None,
    decision: str | None,
    dialect: str | None,
    table: str | None,
    columns: str | None,
    output: str | None,
    derived: bool,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Write the rules as text, SQL, PMML, DMN, a spreadsheet or RDF.

    RDF holds the stored facts too.
    """
    output = None if output == "-" else output
    names = [name.strip() for name in columns.split(",")] if columns else None
    text = rw.export(
        kb,
        output,
        format=format,
        decision=decision,
        dialect=dialect,
        table=table,
        columns=names,
        derived=derived,
        overwrite=overwrite,
    )
    if output:
        say(f"Wrote {output}.")
    if as_json:
        out_json({"format": export_format(output, format), **({"file": output} if output else {"text": text})})
    elif not output:
        out_document(text)
