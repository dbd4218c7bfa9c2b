"""Names and values as RDF terms, and back."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from json.encoder import encode_basestring
from typing import Any
from urllib.parse import unquote

from rulewright.grammar.model import Value

RW = "urn:rulewright:"
REL, ATTR, FACT = RW + "relation:", RW + "attribute:", RW + "fact:"
XSD = "http://www.w3.org/2001/XMLSchema#"
RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
TYPE = RDF + "type"
PREFIXES = {"rel": REL, "attr": ATTR, "rdf": RDF, "xsd": XSD}

_INTEGERS = "integer int long short byte nonNegativeInteger positiveInteger nonPositiveInteger negativeInteger"
_INTEGERS += " unsignedLong unsignedInt unsignedShort unsignedByte"
_READERS: dict[str, Any] = {
    **{XSD + name: int for name in _INTEGERS.split()},
    **{XSD + name: float for name in ("double", "float", "decimal")},
    XSD + "boolean": {"true": True, "1": True, "false": False, "0": False}.__getitem__,
    XSD + "date": date.fromisoformat,
}
_DATATYPES = {bool: "boolean", int: "integer", float: "double", date: "date"}
# All but what can follow a prefix, as it stands, in both SPARQL and Turtle.
_AWKWARD = re.compile(r"^-|[^-\w]|[^-0-9A-Z_a-z\u00c0-\u02ff\u0370-\u1fff\u3001-\ud7ff]")


def iri(namespace: str, name: str) -> str:
    return namespace + _AWKWARD.sub(lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()), name)


def name_in(namespace: str, term: str) -> str | None:
    """The name that an IRI stands for, if it is in this namespace."""
    return unquote(term[len(namespace) :]) if term.startswith(namespace) else None


def lexical(value: Value) -> tuple[str, str | None]:
    """A value's text, with every digit, and its datatype unless it is text."""
    if (name := _DATATYPES.get(type(value))) is None:
        return str(value), None
    if isinstance(value, float) and math.isinf(value):
        return str(value).upper(), XSD + name
    return str(value).lower(), XSD + name


def value_of(text: str, datatype: str) -> Value:
    """A literal's value. One of a type that rules do not have, or that is not of its type, is its text."""
    try:
        return _READERS.get(datatype, str)(text)
    except (ValueError, KeyError):
        return text


def _literal(value: Value) -> str:
    text, datatype = lexical(value)
    return f'"{text}"^^<{datatype}>' if datatype else encode_basestring(text)


def ntriples(relation: str, attributes: Iterable[str], rows: Sequence[Sequence[Any]]) -> Iterator[str]:
    """Facts as N-Triples, in a few long pieces. Each row starts with the fact's id."""
    start, kind = f"<{iri(FACT, relation)}/", f"> <{TYPE}> <{iri(REL, relation)}> .\n"
    predicates = [f"> <{iri(ATTR, name)}> " for name in attributes]
    for first in range(0, len(rows), 100_000):
        ids, *columns = zip(*rows[first : first + 100_000])
        yield "".join([f"{start}{each}{kind}" for each in ids])
        for predicate, cells in zip(predicates, columns):
            write = encode_basestring if set(map(type, cells)) <= {str, type(None)} else _literal
            yield "".join([f"{start}{n}{predicate}{write(v)} .\n" for n, v in zip(ids, cells) if v is not None])
