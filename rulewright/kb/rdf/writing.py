"""A knowledge base as an RDF document: its rules and facts in our own vocabulary, and loaded RDF as it came."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyoxigraph as ox

from rulewright.errors import DataError, did_you_mean
from rulewright.grammar.terms import TRIPLE
from rulewright.grammar.text.printer import show
from rulewright.kb.rdf.answering import as_document
from rulewright.kb.rdf.derived import Watcher, derived_lines, row_key
from rulewright.kb.rdf.document import RULEBOOK
from rulewright.kb.rdf.terms import OUR_PREFIXES, REL, RW, iri, stars, written
from rulewright.kb.sqlite.connection import FORMAT
from rulewright.kb.sqlite.contents import Contents
from rulewright.kb.sqlite.history import dump_origin
from rulewright.kb.store import KnowledgeBase

FORMATS = {
    "turtle": ox.RdfFormat.TURTLE,
    "ntriples": ox.RdfFormat.N_TRIPLES,
    "jsonld": ox.RdfFormat.JSON_LD,
    "trig": ox.RdfFormat.TRIG,
    "nquads": ox.RdfFormat.N_QUADS,
    "rdfxml": ox.RdfFormat.RDF_XML,
}


def write_rdf(contents: Contents, format: str, derived: Iterable[Sequence[Any]] = ()) -> str:
    """The document, with these `derived` triples too."""
    if format not in FORMATS:
        known = ["rules", *FORMATS]
        hint = did_you_mean(format, known) or f" The formats are {', '.join(known)}."
        raise DataError(f'Cannot export as "{format}".{hint}')
    syntax, quads = FORMATS[format], contents.rdf.quads
    if not syntax.supports_datasets and quads.exist("graph > 0"):
        raise DataError(f"There are named graphs, which {format} cannot hold. Export as trig, nquads or jsonld.")
    ours = "".join(_ours(contents))
    more = sorted(line for lines in derived_lines(quads, derived) for line in lines)
    text = ours + "".join(more) + "".join(quads.nquads(grouped=True))
    prefixes = contents.prefixes() | (OUR_PREFIXES | {"rw": RW} if ours else {})
    used = {name: namespace for name, namespace in prefixes.items() if f"<{namespace}" in text}
    try:
        document = ox.serialize(ox.parse(text, ox.RdfFormat.N_QUADS, lenient=True), format=syntax, prefixes=used)
    except (OSError, ValueError, SyntaxError) as error:
        raise DataError(f"Cannot export as {format}: {error}.") from None
    return as_document(document, format).rstrip("\n") + "\n"


def write_derived(kb: KnowledgeBase, format: str, watcher: Watcher) -> str:
    """The document, with the triples that the rules derive."""
    with kb.snapshot():
        if not kb._contents.rdf.get(TRIPLE):
            return write_rdf(kb._contents, format)
        stored = set(map(row_key, kb.rows(TRIPLE)))
        derived = [row for row in watcher(kb, [TRIPLE]).rows(TRIPLE) if row_key(row) not in stored]
        return write_rdf(kb._contents, format, derived)


def _ours(contents: Contents) -> Iterator[str]:
    """The rules and the facts of tables, as N-Triples. Where there are none, there is no triple to say so."""
    rulebook, tables = contents.history.latest().rulebook, contents.tables.all()
    if not rulebook.statements and all(table.kind == "built-in" for table in tables.values()):
        return
    yield f"<{RULEBOOK}> <{RW}format> {written(FORMAT)} .\n"
    yield f"<{RULEBOOK}> <{RW}text> {written(str(rulebook))} .\n"
    for number, origin in enumerate(rulebook.origins, 1):
        yield f"<{RULEBOOK}/{number}> <{RW}origin> {written(dump_origin(origin))} .\n"
    for name, table in tables.items():
        if table.kind == "inserted":
            yield f"<{iri(REL, name)}> <{RW}declaration> {written(show(table.relation))} .\n"
        rows = contents.tables.select(table, first="_fact")
        yield from stars(name, table.names, ((row[1:], row[0]) for row in rows))
