"""SPARQL over a knowledge base, with derived facts beside the stored ones."""

from __future__ import annotations

from typing import Any

from rulewright.kb.rdf.sparql import run
from rulewright.kb.store import KnowledgeBase


def sparql(kb: KnowledgeBase, text: str, *, timeout: float | None = None, format: str | None = None) -> Any:
    """A frame for SELECT, a bool for ASK, and a frame of subject, predicate and object for CONSTRUCT and DESCRIBE.

    With a `format` it is text: "json", "csv" or "tsv", or for triples also "turtle", "ntriples" or "jsonld".
    With a `timeout` in seconds, even `math.inf`, Ctrl-C stops the query too.
    """

    def derived(names: set[str] | None) -> Any:
        from rulewright.engine.chaining import query

        return query.derived(kb, names)

    return run(kb, text, derived, timeout, format)
