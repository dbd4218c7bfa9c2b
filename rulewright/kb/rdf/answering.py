"""Quads in pyoxigraph's memory, and the answers to queries on them. All that goes in and out is text."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping

import pyoxigraph as ox

from rulewright.errors import DataError
from rulewright.kb.rdf.read_only import Vocabulary, vet
from rulewright.processes import WorkerProcess

QUERY = "The query"  # as messages call it
TABLE_FORMATS = {
    "json": ox.QueryResultsFormat.JSON,
    "csv": ox.QueryResultsFormat.CSV,
    "tsv": ox.QueryResultsFormat.TSV,
    "xml": ox.QueryResultsFormat.XML,
}
GRAPH_FORMATS = {
    "turtle": ox.RdfFormat.TURTLE,
    "ntriples": ox.RdfFormat.N_TRIPLES,
    "jsonld": ox.RdfFormat.JSON_LD,
    "rdfxml": ox.RdfFormat.RDF_XML,
}

_BULK = 100_000  # characters, below which the bulk loader's threads cost more than they save
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def as_document(serialized: bytes | None, format: str | None) -> str:
    """What pyoxigraph wrote, as text. In XML it leaves characters bare that other readers would change or refuse."""
    text = (serialized or b"").decode()
    if format not in ("xml", "rdfxml"):
        return text
    if found := _NOT_IN_XML.search(text):
        raise DataError(f"A text has the character U+{ord(found[0]):04X}, which XML cannot hold. Use another format.")
    return text.replace("\r", "&#13;")


class Answerer:
    """Answers in this process. `Worker` has the same methods, and runs one of these in another."""

    is_alive = True

    def __init__(self) -> None:
        self.store = ox.Store()

    def close(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.store = ox.Store()

    def add(self, nquads: str) -> None:
        if len(nquads) > _BULK and "_:" not in nquads:  # The loader would give each blank node a new label.
            self.store.bulk_load(nquads, ox.RdfFormat.N_QUADS, lenient=True)
        else:
            self.store.extend(ox.parse(nquads, ox.RdfFormat.N_QUADS, lenient=True))

    def remove(self, nquads: str) -> None:
        graphs = set()
        for quad in ox.parse(nquads, ox.RdfFormat.N_QUADS, lenient=True):
            self.store.remove(quad)
            graphs.add(quad.graph_name)
        for graph in graphs - {ox.DefaultGraph()}:
            if next(self.store.quads_for_pattern(None, None, None, graph), None) is None:
                self.store.remove_graph(graph)

    def remove_facts(self, relation_iri: str) -> None:
        self.store.update(f"DELETE WHERE {{ ?fact a <{relation_iri}> ; ?attribute ?value }}")

    def vet(self, text: str, vocabulary: Vocabulary) -> None:
        vet(text, vocabulary)

    def answer(self, text: str, prefixes: Mapping[str, str], format: str | None) -> str:
        """The whole result of a query that has been vetted. With no format that is tab-separated RDF terms."""
        try:
            result = self.store.query(text, prefixes=prefixes)  # type: ignore[arg-type]
            if isinstance(result, ox.QueryTriples):
                if format in GRAPH_FORMATS:
                    triples = list(dict.fromkeys(result))
                    terms = "".join(map(str, triples))
                    used = {name: namespace for name, namespace in prefixes.items() if f"<{namespace}" in terms}
                    return as_document(ox.serialize(triples, format=GRAPH_FORMATS[format], prefixes=used), format)
                graph = ox.Store()
                graph.extend(ox.Quad(*triple) for triple in result)
                result = graph.query(
                    "SELECT ?subject ?predicate ?object { ?subject ?predicate ?object } ORDER BY ?subject ?predicate"
                )
            if format in GRAPH_FORMATS:
                raise DataError(
                    f"Only CONSTRUCT and DESCRIBE give {format}. For this query use {', '.join(TABLE_FORMATS)}."
                )
            assert not isinstance(result, ox.QueryTriples)
            answer = result.serialize(format=TABLE_FORMATS[format or "tsv"])
        except (SyntaxError, RuntimeError, OSError) as error:
            raise DataError(f"The query cannot be answered: {error}") from None
        return as_document(answer, format)


class Worker(WorkerProcess):
    """An `Answerer` in another process, which is ended when a query takes over `seconds`, or by Ctrl-C."""

    def __init__(self) -> None:
        super().__init__(Answerer, QUERY, quiet=True)
        self.seconds = math.inf
        self.clear()  # This waits for its start, which is no part of a query's time.

    def clear(self) -> None:
        self.call("clear")

    def add(self, nquads: str) -> None:
        self.call("add", nquads)

    def remove(self, nquads: str) -> None:
        self.call("remove", nquads)

    def remove_facts(self, relation_iri: str) -> None:
        self.call("remove_facts", relation_iri)

    def vet(self, text: str, vocabulary: Vocabulary) -> None:
        self.call("vet", text, vocabulary, seconds=self.seconds)

    def answer(self, text: str, prefixes: Mapping[str, str], format: str | None) -> str:
        return self.call("answer", text, prefixes, format, seconds=self.seconds)
