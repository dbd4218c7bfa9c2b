"""A knowledge base as an RDF document, and back.

rdflib writes. pyoxigraph reads, because it follows no link: rdflib would fetch the contexts that JSON-LD names.
"""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import pyoxigraph as ox

from rulewright.errors import DataError, LimitError, RuleError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.parser import parse
from rulewright.grammar.text.printer import show
from rulewright.grammar.values import spelt
from rulewright.kb import format_1
from rulewright.kb.built_in import built_in
from rulewright.kb.rdf.terms import ATTR, FACT, PREFIXES, REL, RW, TYPE, iri, lexical, name_in, value_of
from rulewright.kb.rule_facts import BUILT_IN
from rulewright.kb.sqlite.connection import FORMAT
from rulewright.kb.sqlite.contents import Contents
from rulewright.kb.sqlite.history import dump_origin, load_origin

FORMATS = {"turtle": "turtle", "ntriples": "nt", "jsonld": "json-ld"}
MAX_DEPTH = 100

_RULEBOOK = RW + "rulebook"


@dataclass
class Document:
    """What an RDF file holds. Only one of our exports has a rulebook."""

    rulebook: Rulebook | None = None
    relations: dict[str, m.Relation] = field(default_factory=dict)
    facts: dict[str, dict[str, list[Any]]] = field(default_factory=dict)  # the cells of each relation's attributes


def write_rdf(contents: Contents, format: str) -> str:
    from rdflib import Graph, Literal, URIRef
    from rdflib.plugins.serializers.turtle import SUBJECT, RecursiveSerializer, TurtleSerializer

    if format not in FORMATS:
        known = ["rules", *FORMATS]
        hint = did_you_mean(format, known) or f" The formats are {', '.join(known)}."
        raise DataError(f'Cannot export as "{format}".{hint}')
    graph = Graph("SimpleMemory", bind_namespaces="none")
    prefixes = PREFIXES | {"rw": RW}
    for prefix, namespace in prefixes.items():
        graph.bind(prefix, namespace)

    literal = cache(lambda text, datatype: Literal(text, datatype=datatype, normalize=False))

    def add(subject: URIRef, predicate: URIRef, value: m.Value) -> None:
        graph.store.add((subject, predicate, literal(*lexical(value))), graph)

    rulebook, about, is_a = contents.history.latest().rulebook, URIRef(_RULEBOOK), URIRef(TYPE)
    add(about, URIRef(RW + "format"), FORMAT)
    add(about, URIRef(RW + "text"), str(rulebook))
    for number, origin in enumerate(rulebook.origins, 1):
        add(URIRef(f"{_RULEBOOK}/{number}"), URIRef(RW + "origin"), dump_origin(origin))
    for name, table in contents.tables.all().items():
        kind, start = URIRef(iri(REL, name)), iri(FACT, name)
        if table.kind == "inserted":
            add(kind, URIRef(RW + "declaration"), show(table.relation))
        predicates = [URIRef(iri(ATTR, each)) for each in table.names]
        for number, *row in contents.tables.select(table, first="_fact"):
            graph.add((fact := URIRef(f"{start}/{number}"), is_a, kind))
            for predicate, value in zip(predicates, row):
                if value is not None:
                    add(fact, predicate, value)
    if format != "turtle":
        return graph.serialize(format=FORMATS[format], context=None).rstrip("\n") + "\n"

    class Exact(TurtleSerializer):
        """rdflib's own rounds a double to seven digits, and makes up prefixes that end inside a percent escape."""

        def preprocess(self) -> None:
            super().preprocess()
            for prefix, namespace in prefixes.items():
                self.addNamespace(prefix, URIRef(namespace))

        def preprocessTriple(self, triple: Any) -> None:
            RecursiveSerializer.preprocessTriple(self, triple)

        def path(self, node: Any, position: int, newline: bool = False) -> None:
            if id(node) not in labels:
                labels[id(node)] = node, self.label(node, position)
            self.write(" " * (position != SUBJECT and not newline) + labels[id(node)][1])

        def label(self, node: Any, position: int) -> str:
            if isinstance(node, Literal):
                if isinstance(node.value, float):
                    return str(node) if "e" in node else f"{node}e0"
                return super().label(node, position)
            short = (f"{prefix}:{node[len(space) :]}" for prefix, space in prefixes.items() if node.startswith(space))
            return "a" if node == is_a else f"<{node}>" if "/" in node else next(short)

    labels: dict[int, tuple[Any, str]] = {}  # by id, since rdflib's terms are slow to hash
    Exact(graph).serialize(stream := io.BytesIO())
    return stream.getvalue().decode()


def read_rdf(path: Path) -> Document:
    try:
        return _document(_subjects(path), path)
    except (SyntaxError, ValueError, TypeError, KeyError) as error:
        why = getattr(error, "msg", None) or str(error)
        raise DataError(f"Cannot read {path} as RDF: {why.rstrip('.')}.") from None


def _subjects(path: Path) -> dict[str, list[tuple[str, Any]]]:
    """Each subject's predicates and objects, in the order of the file. An IRI or a blank node is a `_Node`."""
    try:
        data = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None
    format = ox.RdfFormat.from_extension(path.suffix[1:].lower())
    subjects: dict[str, list[tuple[str, Any]]] = {}
    for quad in _quads(data, format):
        term: Any = quad.object
        if isinstance(term, ox.Triple):
            raise ValueError("a triple about a triple has no place among facts")
        value = value_of(term.value, term.datatype.value) if isinstance(term, ox.Literal) else _Node(_name(term))
        subjects.setdefault(_name(quad.subject), []).append((quad.predicate.value, value))
    return subjects


def _quads(data: bytes, format: ox.RdfFormat | None) -> Iterator[ox.Quad]:
    is_json = format == ox.RdfFormat.JSON_LD
    _check_depth(data, is_json)
    try:
        yield from ox.parse(data, format, base_iri="file:///")
    except SyntaxError:
        if is_json:  # The parser's own words for a context that it cannot fetch would not help the user.
            with suppress(json.JSONDecodeError):
                json.loads(data, object_hook=_refuse_outside_context)
        raise


def _refuse_outside_context(node: dict[str, Any]) -> dict[str, Any]:
    context = node.get("@context")
    contexts = context if isinstance(context, list) else [context]
    if "@import" in node or any(isinstance(each, str) for each in contexts):
        raise ValueError("it names a context elsewhere, and none is ever fetched. Put the context into the file")
    return node


class _Node(str):
    __slots__ = ()


def _name(term: Any) -> str:
    return str(term) if isinstance(term, ox.BlankNode) else term.value


def _check_depth(data: bytes, is_json: bool) -> None:
    """The parser recurses, and a deep enough nest would end the process."""
    if is_json or b"<<" in data:
        depth = 0
        # The empty choice is for Python before 3.11.5, which loses its place when a possessive round fails.
        strings = rb'"(?:\\.|[^"\\]+|)*+"'
        marks = re.findall(rb"[][{}]", re.sub(strings, b"", data)) if is_json else re.findall(rb"<<|\{\||\|\}|>>", data)
        for mark in marks:
            depth = depth + 1 if mark in (b"[", b"{", b"<<", b"{|") else max(0, depth - 1)
            if depth > MAX_DEPTH:
                raise LimitError(f"This RDF nests more than {MAX_DEPTH} deep, which is the limit.")


def _document(subjects: dict[str, list[tuple[str, Any]]], path: Path) -> Document:
    document = Document()
    about = dict(subjects.pop(_RULEBOOK, ()))
    format = about.get(RW + "format", FORMAT)
    if format not in range(1, FORMAT + 1):
        raise ValueError("it is an export from a newer Rulewright")
    origins, stars, others = [], {}, {}  # type: ignore[var-annotated]
    for subject in sorted(subjects, key=_order):
        arcs = list(
            {(predicate, type(value), value): (predicate, value) for predicate, value in subjects[subject]}.values()
        )
        kinds = [name for predicate, value in arcs if predicate == TYPE and (name := name_in(REL, str(value)))]
        star: dict[str, Any] = {}
        for predicate, value in arcs:
            if predicate == RW + "origin":
                origins.append(load_origin(value))
            elif predicate == RW + "declaration":
                document.relations |= _declared(value, path, format)
            elif kinds and predicate.startswith(ATTR):
                if predicate in star:
                    raise ValueError(f"the fact <{subject}> has two values of <{predicate}>")
                star[predicate] = value
            elif not (predicate == TYPE and name_in(REL, str(value))):
                others.setdefault(predicate, []).append({"subject": subject, "object": value})
        for kind in kinds:
            stars.setdefault(kind, []).append(star)
    if about:
        text = about[RW + "text"]
        if format == 1:
            text = str(format_1.with_reading(Rulebook(format_1.statements(text), tuple(origins))))
        document.rulebook = replace(parse(text, file=f"the rules in {path}"), origins=tuple(origins))
        for name in built_in(document.rulebook, document.relations):  # These are derived anew from the rules.
            stars.pop(name, None)
    document.facts = {name: {} for name in document.relations}
    for name, found in stars.items():
        document.facts[name] = {str(name_in(ATTR, key)): cells for key, cells in _columns(found).items()}
    # Any other vocabulary: a relation for each predicate, under the last part of its IRI if no other has that.
    ends = {predicate: re.split("[#/:]", predicate)[-1] for predicate in others}
    taken = [*ends.values(), *document.facts, *BUILT_IN, "", ""]
    for predicate, pairs in others.items():
        document.facts[ends[predicate] if taken.count(ends[predicate]) == 1 else predicate] = _columns(pairs)
    return document


def _declared(text: str, path: Path, format: int) -> dict[str, m.Relation]:
    try:
        if format == 1:
            return Rulebook(format_1.statements(text)).relations
        return parse(text, file=f"a declaration in {path}").relations
    except RuleError as error:
        raise ValueError(error) from None


def _order(subject: str) -> tuple[str, int]:
    """Our own facts and origins by their numbers, and any other subjects as they came."""
    start, _, number = subject.rpartition("/")
    return (start, int(number)) if subject.startswith(RW) and number.isdecimal() else ("", 0)


def _columns(stars: list[dict[str, Any]]) -> dict[str, list[Any]]:
    """The cells of each attribute. One that mixes kinds of value is all text."""
    columns = {}
    for key in dict.fromkeys(key for star in stars for key in star):
        cells = [star.get(key) for star in stars]
        types = set(map(type, cells)) - {type(None)}
        textual = _Node in types or (len(types) > 1 and types != {int, float})
        columns[key] = [None if cell is None else str(spelt(cell)) for cell in cells] if textual else cells
    return columns
