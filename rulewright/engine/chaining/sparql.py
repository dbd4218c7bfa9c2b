"""SPARQL over a knowledge base, with derived facts beside the stored ones."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rulewright.kb.rdf.sparql import run
from rulewright.kb.store import KnowledgeBase

if TYPE_CHECKING:
    from rulewright.engine.chaining.watch import Watch


def sparql(kb: KnowledgeBase, text: str, *, timeout: float | None = None, format: str | None = None) -> Any:
    """A frame for SELECT, a bool for ASK, and a frame of subject, predicate and object for CONSTRUCT and DESCRIBE.

    With a `format` it is text: "json", "xml", "csv" or "tsv", or for triples also "turtle", "ntriples", "jsonld"
    or "rdfxml".
    With a `timeout` in seconds, even `math.inf`, Ctrl-C stops the query too.
    """
    return run(kb, text, watch, timeout, format)


def watch(kb: KnowledgeBase, names: list[str]) -> Watch:
    """Follow derived relations. The reasoner is loaded only if there are any."""
    from rulewright.engine.chaining.watch import Watch

    return Watch(kb, names)
