"""`rulewright query`."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from rulewright.cli.output import json_option, out, out_json, out_table, say
from rulewright.errors import DataError

if TYPE_CHECKING:
    from rulewright.engine.proof_tree import Proof
    from rulewright.kb.store import KnowledgeBase

FORMATS = ("table", "csv", "json")
WHY = re.compile(r"\s*why\b(\s+not\b)?(?!\()")

max_facts_option = click.option(
    "--max-facts",
    type=click.IntRange(1),
    metavar="N",
    help="Derive up to this many facts, in place of the usual limits.",
)


@click.command("query")
@click.argument("kb")
@click.argument("text")
@click.option("--format", type=click.Choice(FORMATS), help="A table by default.")
@max_facts_option
@json_option
def command(kb: str, text: str, format: str | None, max_facts: int | None, as_json: bool) -> None:
    """Ask about facts and rules, or why a fact holds.

    TEXT is a query such as 'find watched(?who).', or 'why watched("c1").', or 'why not watched("c4").'
    With - as TEXT, it is read from standard input.
    """
    from rulewright.kb.store import open_kb

    if as_json and format not in (None, "json"):
        raise DataError(f"--json and --format {format} ask for different things. Give one.")
    format = "json" if as_json else format or "table"
    text = sys.stdin.buffer.read().decode(errors="surrogateescape") if text == "-" else text
    with open_kb(kb) as base:
        if asked := WHY.match(text):
            from rulewright.engine.explaining.why import prove

            out_proof(prove(base, text[asked.end() :].strip(), max_facts), format)
        else:
            out_answers(base, text, format, max_facts)


def out_proof(proof: Proof, format: str) -> None:
    out_json(proof.to_dict()) if format == "json" else out(proof)


def out_answers(kb: KnowledgeBase, text: str, format: str, max_facts: int | None, most: int | None = None) -> None:
    """Print a query's answers, or true or false for one without variables. A table shows at `most` so many."""
    from rulewright.engine.chaining.query import query_rows

    names, rows = query_rows(kb, text, max_facts=max_facts)
    if not names:
        out_json(bool(rows))
        return
    shown = rows[:most] if format == "table" else rows
    if any(math.inf in row or -math.inf in row for row in shown):  # JSON has no such number, and a gap would mislead.
        shown = [tuple(str(cell) if cell in (math.inf, -math.inf) else cell for cell in row) for row in shown]
    out_rows(names, shown, format)
    if format == "table" and most and len(rows) > most:
        say(f"The first {most:,} of {len(rows):,} answers. To see them all: .rows all")
    elif format == "table" and not rows:
        say("No answers.")


def out_rows(names: Sequence[str], rows: Sequence[Sequence[Any]], format: str) -> None:
    if format == "json":
        out_json([dict(zip(names, row)) for row in rows])
    elif format == "table":
        out_table(names, ([str(cell).lower() if isinstance(cell, bool) else cell for cell in row] for row in rows))
    else:
        import pandas as pd

        from rulewright.records.write import write_table

        write_table(pd.DataFrame(rows, columns=list(names), dtype=object), None, "csv")
