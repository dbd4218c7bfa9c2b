"""An RDF file as its quads and, where it is one of our exports, as the rules and facts that it holds."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

import pyoxigraph as ox

from rulewright.errors import DataError, LimitError, RuleError
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.parser import parse
from rulewright.kb import format_1
from rulewright.kb.built_in import built_in
from rulewright.kb.loading.intake import of_one_kind
from rulewright.kb.rdf.terms import ATTR, REL, RW, TYPE, name_in, value_of
from rulewright.kb.sqlite.connection import FORMAT
from rulewright.kb.sqlite.history import load_origin

MAX_DEPTH = 100
MAX_ENTITY = 2000  # characters. Entities shorten IRIs, and ones built on each other could fill the memory.
RULEBOOK = RW + "rulebook"

_SYNTAXES = {
    **dict.fromkeys((".ttl", ".n3"), ox.RdfFormat.TURTLE),
    **dict.fromkeys((".rdf", ".rdfs", ".owl", ".xml"), ox.RdfFormat.RDF_XML),
    ".nt": ox.RdfFormat.N_TRIPLES,
    ".nq": ox.RdfFormat.N_QUADS,
    ".trig": ox.RdfFormat.TRIG,
    ".jsonld": ox.RdfFormat.JSON_LD,
}
_ABOUT_EXPORT = {f"<{RW}{name}>" for name in ("format", "text", "origin", "declaration")}

# Brackets, and what may hold them without nesting. An unclosed string runs to its end, so nothing is scanned twice.
# The empty choices are for Python before 3.11.5, which loses its place when a possessive round fails.
_JSON_NESTING = re.compile(rb'(?P<opens>[\[{])|(?P<closes>[]}])|"(?:\\.|[^"\\]+|)*+"?')
_TURTLE_NESTING = re.compile(
    rb"""(?P<opens> << | \{\| ) | (?P<closes> >> | \|\} )
    | "{3} (?: \\. | [^"\\]+ | "(?!"") | )*+ (?:"{3})?  | " (?: \\. | [^"\\\n\r]+ | )*+ "?
    | '{3} (?: \\. | [^'\\]+ | '(?!'') | )*+ (?:'{3})?  | ' (?: \\. | [^'\\\n\r]+ | )*+ '?
    | < [^<>\s]*+ > | \#[^\n\r]* | \\.""",
    re.VERBOSE,
)

Quad = tuple[int, int, int, int]  # places in `Document.terms`


@dataclass
class Document:
    """What an RDF file holds. What is in our own vocabulary is rules and facts, and all the rest is quads."""

    terms: list[str]  # as N-Triples spells them, with "" for the default graph
    quads: list[Quad]
    prefixes: dict[str, str]
    rulebook: Rulebook | None = None
    relations: dict[str, m.Relation] = field(default_factory=dict)
    facts: dict[str, dict[str, list[Any]]] = field(default_factory=dict)  # the cells of each relation's attributes


def read_rdf(path: Path, base: str | None, graph: str | None, blank: str) -> Document:
    """The content of a file, with its default graph as `graph`. Its blank nodes are `blank` and a number."""
    try:
        data = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        document = _parsed(data, _syntax(data, path.suffix.lower()), base or path.resolve().as_uri(), graph, blank)
        _take_ours(document, path)
    except (SyntaxError, ValueError, TypeError, KeyError) as error:
        why = getattr(error, "msg", None) or str(error)
        raise DataError(f"Cannot read {path} as RDF: {why.rstrip('.')}.") from None
    return document


def _syntax(data: bytes, suffix: str) -> ox.RdfFormat:
    """The syntax that a file's ending stands for. An .owl file is as often Turtle as XML."""
    syntax = _SYNTAXES[suffix]
    if syntax != ox.RdfFormat.RDF_XML:
        return syntax
    if suffix == ".owl" and not re.match(rb"\s*<([?!]|[\w:.-]+\s)", data):
        return ox.RdfFormat.TURTLE
    if re.search(rb"<(owl:)?Ontology[^<>]*\sontologyIRI=|<(owl:)?Declaration>", data):
        raise ValueError("it is OWL/XML, which is not RDF. Save it as RDF/XML or Turtle")
    if b"22-rdf-syntax-ns#" not in data:
        raise ValueError("it does not use RDF's namespace, so it is not RDF/XML")
    return syntax


def _parsed(data: bytes, syntax: ox.RdfFormat, base: str, graph: str | None, blank: str) -> Document:
    """pyoxigraph reads, because it follows no link: rdflib would fetch the contexts that JSON-LD names."""
    is_json = syntax == ox.RdfFormat.JSON_LD
    if syntax == ox.RdfFormat.RDF_XML:
        _check_entities(data)
    else:
        _check_depth(data, is_json)
    places: dict[Any, int] = defaultdict(count().__next__)
    parser = ox.parse(data, syntax, base_iri=base)
    try:
        quads = [(places[q.subject], places[q.predicate], places[q.object], places[q.graph_name]) for q in parser]
    except MemoryError:  # The parser raises this too when one term overflows its buffer.
        raise LimitError("This RDF needs more memory than there is, or has a term of over 16 MB.") from None
    except SyntaxError:
        if is_json:  # The parser's own words for a context that it cannot fetch would not help the user.
            with suppress(json.JSONDecodeError):
                json.loads(data, object_hook=_refuse_outside_context)
        raise
    return Document(list(_spelt(places, graph, blank)), quads, dict(parser.prefixes))


def _spelt(terms: Iterable[Any], graph: str | None, blank: str) -> Iterator[str]:
    """A blank node's label means nothing outside its file. Numbers in their order are the same at each loading."""
    numbers = count(1)
    for term in terms:
        if isinstance(term, ox.BlankNode):
            yield f"_:{blank}{next(numbers)}"
        elif isinstance(term, ox.DefaultGraph):
            yield str(ox.NamedNode(graph)) if graph else ""
        elif isinstance(term, ox.Triple):
            raise ValueError("a triple about a triple has no place among facts")
        else:
            yield str(term)


def _refuse_outside_context(node: dict[str, Any]) -> dict[str, Any]:
    context = node.get("@context")
    contexts = context if isinstance(context, list) else [context]
    if "@import" in node or any(isinstance(each, str) for each in contexts):
        raise ValueError("it names a context elsewhere, and none is ever fetched. Put the context into the file")
    return node


def _check_depth(data: bytes, is_json: bool) -> None:
    """The parser recurses, and a deep enough nest would end the process."""
    if not is_json and b"<<" not in data:
        return
    depth = 0
    for found in (_JSON_NESTING if is_json else _TURTLE_NESTING).finditer(data):
        if found.lastgroup:
            depth = depth + 1 if found.lastgroup == "opens" else max(0, depth - 1)
            if depth > MAX_DEPTH:
                raise LimitError(f"This RDF nests more than {MAX_DEPTH} deep, which is the limit.")


def _check_entities(data: bytes) -> None:
    sizes: dict[bytes, int] = {}
    for name, _, text in re.findall(rb"""<!ENTITY[\s%]*([^\s"']+)\s*(["'])(.*?)\2""", data, re.DOTALL):
        sizes[name] = len(text) + sum(sizes.get(inner, 0) for inner in re.findall(rb"&([^&;]+);", text))
        if sizes[name] > MAX_ENTITY:
            raise LimitError(f"An entity in this XML is longer than the limit of {MAX_ENTITY:,} characters.")


def _take_ours(document: Document, path: Path) -> None:
    """Move the triples that are in our own vocabulary from the document's quads to its rules and facts."""
    terms = document.terms
    if not any(term.startswith("<" + RW) for term in terms):
        return

    def is_kind(predicate: int, value: int) -> bool:
        return terms[predicate] == f"<{TYPE}>" and terms[value].startswith("<" + REL)

    facts = {subject for subject, predicate, value, _ in document.quads if is_kind(predicate, value)}
    ours: dict[str, list[tuple[str, Any]]] = {}
    others = []
    for quad in dict.fromkeys(document.quads):
        subject, predicate, value, _ = quad
        is_arc = subject in facts and terms[predicate].startswith("<" + ATTR)
        if is_arc or is_kind(predicate, value) or terms[predicate] in _ABOUT_EXPORT:
            ours.setdefault(terms[subject].strip("<>"), []).append((terms[predicate][1:-1], value_of(terms[value])))
        else:
            others.append(quad)
    document.quads = others
    document.prefixes = {name: text for name, text in document.prefixes.items() if not text.startswith(RW)}
    _read_ours(document, ours, path)


def _read_ours(document: Document, subjects: dict[str, list[tuple[str, Any]]], path: Path) -> None:
    about = dict(subjects.pop(RULEBOOK, ()))
    format = about.get(RW + "format", FORMAT)
    if format not in range(1, FORMAT + 1):
        raise ValueError("it is an export from a newer Rulewright")
    origins = []
    stars: dict[str, list[dict[str, Any]]] = {}
    for subject in sorted(subjects, key=_order):
        star: dict[str, Any] = {}
        for predicate, value in subjects[subject]:
            if predicate == RW + "origin":
                origins.append(load_origin(value))
            elif predicate == RW + "declaration":
                document.relations |= _declared(value, path, format)
            elif predicate == TYPE:
                stars.setdefault(str(name_in(REL, value.text)), []).append(star)
            elif (name := name_in(ATTR, predicate)) is not None and star.setdefault(name, value) != value:
                raise ValueError(f"the fact <{subject}> has two values of <{predicate}>")
    if about:
        text = about[RW + "text"]
        if format == 1:
            text = str(format_1.with_reading(Rulebook(format_1.statements(text), tuple(origins))))
        document.rulebook = replace(parse(text, file=f"the rules in {path}"), origins=tuple(origins))
        for name in built_in(document.rulebook, document.relations):  # These are derived anew from the rules.
            stars.pop(name, None)
    document.facts = {name: {} for name in document.relations}
    for name, found in stars.items():
        attributes = dict.fromkeys(key for star in found for key in star)
        document.facts[name] = {key: of_one_kind([star.get(key) for star in found]) for key in attributes}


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
