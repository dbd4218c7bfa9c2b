"""SPARQL over a knowledge base, with derived facts beside the stored ones."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rulewright.grammar import model as m
from rulewright.kb.rdf.relations_read import Amount, amounts_added
from rulewright.kb.rdf.sparql import run
from rulewright.kb.rdf.terms import ATTR, OUR_PREFIXES, iri
from rulewright.kb.store import KnowledgeBase

if TYPE_CHECKING:
    from rulewright.engine.chaining.watch import Watch


def sparql(kb: KnowledgeBase, text: str, *, timeout: float | None = None, format: str | None = None) -> Any:
    """A frame for SELECT, a bool for ASK, and a frame of subject, predicate and object for CONSTRUCT and DESCRIBE.

    With a `format` it is text: "json", "xml", "csv" or "tsv", or for triples also "turtle", "ntriples", "jsonld"
    or "rdfxml".
    With a `timeout` in seconds, even `math.inf`, Ctrl-C stops the query too.
    """
    answer = run(kb, text, watch, timeout, format)  # This comes first, as it refuses what is not safe to parse.
    if kb.rulebook.of(m.Clause):
        _check_amounts(kb, text)
    return answer


def _check_amounts(kb: KnowledgeBase, text: str) -> None:
    """Refuse a SUM or an AVG over derived facts of which one stands for two equal amounts, as `find` does."""
    added = amounts_added(text, OUR_PREFIXES | kb.prefixes)
    if added == set():
        return
    from rulewright.engine.chaining.query import check_sums

    def is_added(relation: str, attribute: str) -> bool:
        if added is None:
            return iri(ATTR, attribute).removeprefix(ATTR) in text
        return Amount(relation, attribute) in added or Amount(None, attribute) in added

    check_sums(kb, is_added)


def watch(kb: KnowledgeBase, names: list[str]) -> Watch:
    """Follow derived relations. The reasoner is loaded only if there are any."""
    from rulewright.engine.chaining.watch import Watch

    return Watch(kb, names)
