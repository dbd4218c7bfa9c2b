from __future__ import annotations

import sys
from pathlib import Path

import click

from rulewright.cli.output import harmless, json_option, out_json, say
from rulewright.errors import DataError

_ENDINGS = {".rules": "rules", ".ttl": "turtle", ".nt": "ntriples", ".jsonld": "jsonld", ".sql": "sql"}


@click.command("export")
@click.argument("kb")
@click.option(
    "--format", type=click.Choice(list(_ENDINGS.values())), help="By default rules, or as the output is named."
)
@click.option("--decision", metavar="NAME", help="For sql: the decision, if there are several.")
@click.option("--dialect", metavar="NAME", help="For sql: the database that it is for.  [default: duckdb]")
@click.option("-o", "--output", metavar="FILE", help="Write to this file instead of standard output.")
@json_option
def command(
    kb: str, format: str | None, decision: str | None, dialect: str | None, output: str | None, as_json: bool
) -> None:
    """Write out the rules as text or SQL, or rules and facts as RDF."""
    from rulewright.kb.store import open_kb, read_rulebook
    from rulewright.records.write import check_output, whole_file

    output = None if output == "-" else output
    if output:
        check_output(output, [kb])
    ending = Path(output or "").suffix.lower()
    if not format and ending not in ("", ".txt", *_ENDINGS):
        raise DataError(f"The name {output} tells no format. End it in {', '.join(_ENDINGS)}, or give --format.")
    format = format or _ENDINGS.get(ending, "rules")
    if format != "sql" and (decision or dialect):
        raise DataError("--decision and --dialect go with --format sql.")
    if format == "rules":
        text = str(read_rulebook(kb))
    elif format == "sql":
        from rulewright.engine.engine import Engine

        text = Engine(kb).to_sql(decision, dialect=dialect or "duckdb") + "\n"
    else:
        with open_kb(kb) as base:
            text = base.export(format)
    if output:
        with whole_file(output, [kb]) as draft:
            draft.write_bytes(text.encode())
        say(f"Wrote {output}.")
    if as_json:
        out_json({"format": format, **({"file": output} if output else {"text": text})})
    elif not output:
        out_document(text)


def out_document(text: str) -> None:
    """Print a file's text: byte for byte into a pipe, and made harmless for a terminal."""
    sys.stdout.flush()
    stream = sys.stdout.buffer
    stream.write((harmless(text.replace("\r\n", "\n")) if stream.isatty() else text).encode())
    stream.flush()
