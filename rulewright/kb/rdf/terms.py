"""Names and values as RDF terms in N-Triples, and back."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from json.encoder import encode_basestring
from typing import Any
from urllib.parse import unquote

from rulewright.grammar.terms import RDF, STANDARD_PREFIXES, XSD, Iri, Literal, typed

RW = "urn:rulewright:"
REL, ATTR, FACT = RW + "relation:", RW + "attribute:", RW + "fact:"
TYPE = RDF + "type"
OUR_PREFIXES = {"rel": REL, "attr": ATTR}
PREFIXES = OUR_PREFIXES | STANDARD_PREFIXES

_DATATYPES = {bool: "boolean", int: "integer", float: "double", date: "date"}
# All but what can follow a prefix, as it stands, in both SPARQL and Turtle.
_AWKWARD = re.compile(r"^-|[^-\w]|[^-0-9A-Z_a-z\u00c0-\u02ff\u0370-\u1fff\u3001-\ud7ff]")
_SHORT_DECIMAL = re.compile(r"-?\d{1,18}\.\d{1,18}")  # what pyoxigraph's decimals hold


def iri(namespace: str, name: str) -> str:
    return namespace + _AWKWARD.sub(lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()), name)


def name_in(namespace: str, term: str) -> str | None:
    """The name that an IRI stands for, if it is in this namespace."""
    return unquote(term[len(namespace) :]) if term.startswith(namespace) else None


def written(value: Any) -> str:
    """A fact's value as a term, with every digit."""
    if isinstance(value, Iri):
        return value.text if value.text.startswith("_:") else f"<{value.text}>"
    if isinstance(value, Literal):
        return encode_basestring(value.text) + (f"@{value.scale[1:]}" if value.language else f"^^<{value.datatype}>")
    if isinstance(value, datetime):
        return f'"{value.isoformat()}"^^<{XSD}dateTime>'
    if (name := _DATATYPES.get(type(value))) is None:
        return encode_basestring(str(value))
    text = str(value).upper() if isinstance(value, float) and math.isinf(value) else str(value).lower()
    return f'"{text}"^^<{XSD}{name}>'


def in_triple(value: Any) -> str:
    """A value as a term of a triple. There 1.5 is a decimal, as it is in Turtle and SPARQL."""
    if isinstance(value, float) and _SHORT_DECIMAL.fullmatch(repr(value)):
        return f'"{value!r}"^^<{XSD}decimal>'
    return written(value)


def value_of(term: str) -> Any:
    """The value that rules see in a term."""
    if term[0] != '"':
        return Iri(term[1:-1] if term[0] == "<" else term)
    quoted, _, mark = term.rpartition('"')
    text = json.loads(quoted + '"', strict=False) if "\\" in quoted else quoted[1:]
    if not mark:
        return text
    return Literal(text, language=mark[1:]) if mark[0] == "@" else typed(text, mark[3:-1])


def stars(relation: str, attributes: Iterable[str], facts: Iterable[tuple[Sequence[Any], Any]]) -> Iterator[str]:
    """Each fact, given as its row and its id, as N-Triples."""
    start, kind = iri(FACT, relation), iri(REL, relation)
    predicates = [iri(ATTR, name) for name in attributes]
    for row, number in facts:
        arcs = [f"<{start}/{number}> <{p}> {written(v)} .\n" for p, v in zip(predicates, row) if v is not None]
        yield f"<{start}/{number}> <{TYPE}> <{kind}> .\n{''.join(arcs)}"


def ntriples(relation: str, attributes: Iterable[str], rows: Sequence[Sequence[Any]]) -> Iterator[str]:
    """As `stars`, but quicker and in a few long pieces. Each row starts with the fact's id."""
    start, kind = f"<{iri(FACT, relation)}/", f"> <{TYPE}> <{iri(REL, relation)}> .\n"
    predicates = [f"> <{iri(ATTR, name)}> " for name in attributes]
    for first in range(0, len(rows), 100_000):
        ids, *columns = zip(*rows[first : first + 100_000])
        yield "".join([f"{start}{each}{kind}" for each in ids])
        for predicate, cells in zip(predicates, columns):
            write = encode_basestring if set(map(type, cells)) <= {str, type(None)} else written
            yield "".join([f"{start}{n}{predicate}{write(v)} .\n" for n, v in zip(ids, cells) if v is not None])
