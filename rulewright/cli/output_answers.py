"""The answers to queries, as `query`, `sparql` and the REPL print them."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any

import rulewright as rw
from rulewright.cli.output import out, out_document, out_json, out_table, say
from rulewright.errors import DataError

FORMATS = ("table", "csv", "json")
WHY = re.compile(r"\s*why\b(\s+not\b)?(?!\()")  # "why" or "why not", but not a relation of either name


def chosen_format(format: str | None, as_json: bool) -> str:
    if as_json and format not in (None, "json"):
        raise DataError(f"--json and --format {format} ask for different things. Give one.")
    return "json" if as_json else format or "table"


def out_proof(proof: rw.Proof, format: str) -> None:
    if format == "json":
        out_json(proof.to_dict())
    else:
        out(proof)


def out_answers(kb: rw.KnowledgeBase, text: str, format: str, max_facts: int | None, limit: int | None = None) -> None:
    """Print a query's answers, or true or false for one without variables. A table shows up to `limit` rows."""
    from rulewright.engine.chaining.query import query_rows

    names, rows = query_rows(kb, text, max_facts=max_facts)
    if not names:
        out_json(bool(rows))
        return
    shown = rows[:limit] if format == "table" else rows
    if any(math.inf in row or -math.inf in row for row in shown):  # JSON has no such number, and a gap would mislead.
        shown = [tuple(str(cell) if cell in (math.inf, -math.inf) else cell for cell in row) for row in shown]
    out_rows(names, shown, format)
    if len(shown) < len(rows):
        say(f"The first {len(shown):,} of {len(rows):,} answers. To see them all: .rows all")
    elif format == "table" and not rows:
        say("No answers.")


def out_sparql(kb: rw.KnowledgeBase, text: str, format: str, timeout: float = math.inf) -> None:
    """Run a SPARQL query and print its result."""
    from rulewright.engine.chaining.sparql import sparql
    from rulewright.kb.rdf.sparql import read_answer

    result = sparql(kb, text, timeout=timeout, format="tsv" if format == "table" else format)
    if format != "table":
        out_document(result if result.endswith("\n") else result + "\n")
    elif result in ("true", "false"):
        out(result)
    else:
        names, columns = read_answer(result)
        out_table(names, zip(*columns))


def out_rows(names: Sequence[str], rows: Sequence[Sequence[Any]], format: str) -> None:
    if format == "json":
        out_json([dict(zip(names, row)) for row in rows])
    elif format == "table":
        out_table(names, ([str(cell).lower() if isinstance(cell, bool) else cell for cell in row] for row in rows))
    else:
        import pandas as pd

        rw.write_table(pd.DataFrame(rows, columns=list(names), dtype=object), None, "csv")
