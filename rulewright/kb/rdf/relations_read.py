"""Which relations and attributes a SPARQL query can match, so that no others need be loaded, and which it adds up."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

from rulewright.kb.rdf.terms import ATTR, REL, TYPE, name_in

_LONGEST = 5000  # rdflib's parser is slow enough that past this, to load everything may well be quicker.
_PARSING = threading.Lock()  # It is not for two threads at once, either.
_ADDS = re.compile(r"\b(sum|avg)\s*\(", re.IGNORECASE)


class _Mentioned(NamedTuple):
    """The IRIs by which a query could match facts."""

    picking: set[str]  # the types that it gives subjects, and the predicates of subjects that have none
    predicates: set[str] | None  # all of them, or None if it may match any


def relations_read(
    text: str, columns: Mapping[str, Sequence[str]], prefixes: Mapping[str, str]
) -> dict[str, list[str]]:
    """Of the relations with these attributes, all whose triples could change the answer, and by which attributes."""
    found = None
    if len(text) <= _LONGEST and "\\" not in text:  # The two parsers differ on escapes.
        with _PARSING:
            found = _mentioned(text, tuple(prefixes.items()))
    if found is None:
        return {name: list(own) for name, own in columns.items()}
    relations = {name_in(REL, each) for each in found.picking}
    attributes = {name_in(ATTR, each) for each in found.picking}
    read = attributes | {name_in(ATTR, each) for each in found.predicates or ()}
    return {
        name: [each for each in own if found.predicates is None or each in read]
        for name, own in columns.items()
        if name in relations or not attributes.isdisjoint(own)
    }


@lru_cache(512)
def _mentioned(text: str, prefixes: tuple[tuple[str, str], ...]) -> _Mentioned | None:
    """What a query names, or None if it may match any relation."""
    try:
        has_base, query = _parsed(text, prefixes)
        if has_base or query.name == "DescribeQuery":
            return None
        blocks = list(_blocks(query))
        picking = [each for block in blocks for each in _picking(block)]
        steps = [step for block in blocks for _, path, _ in block if str(path) != TYPE for step in _steps(path)]
    except Exception:  # Whatever rdflib cannot make out may match anything.
        return None
    if None in picking:
        return None
    return _Mentioned(set(map(str, picking)), None if None in steps else set(map(str, steps)))


class Amount(NamedTuple):
    """An attribute whose values a query adds up."""

    relation: str | None  # None if the query does not say of which relation's facts
    attribute: str


def amounts_added(text: str, prefixes: Mapping[str, str]) -> set[Amount] | None:
    """What goes into the query's SUM and AVG, or None if it may be any attribute."""
    if not _ADDS.search(text):
        return set()
    if len(text) > _LONGEST:
        return None
    with _PARSING:
        return _amounts_added(text, tuple(prefixes.items()))


@lru_cache(512)
def _amounts_added(text: str, prefixes: tuple[tuple[str, str], ...]) -> set[Amount] | None:
    from rdflib import URIRef

    try:
        _, query = _parsed(text, prefixes)
        triples = [triple for block in _blocks(query) for triple in block]
    except Exception:  # Whatever rdflib cannot make out may add up anything.
        return None
    added = _variables_added(query)
    types = [(s, name_in(REL, str(o))) for s, p, o in triples if isinstance(p, URIRef) and str(p) == TYPE]
    found = set()
    for subject, path, value in triples:
        if value in added:
            attributes = [name_in(ATTR, str(step)) for step in _steps(path)]
            relations = [name for typed, name in types if typed == subject and isinstance(path, URIRef)] or [None]
            found |= {Amount(relation, each) for relation in relations for each in attributes if each}
    return found


def _variables_added(query: Any) -> set[Any]:
    """The variables within each SUM and AVG that is not DISTINCT, and those from which they are computed."""
    from rdflib import Variable

    def variables(expression: Any) -> set[Any]:
        return {each for each in _nodes(expression) if isinstance(each, Variable)}

    added: set[Any] = set()
    computed_from: dict[Any, set[Any]] = {}
    for node in _nodes(query):
        if not isinstance(node, dict):
            continue
        if getattr(node, "name", None) in ("Aggregate_Sum", "Aggregate_Avg") and not dict.get(node, "distinct"):
            added |= variables(dict.get(node, "vars"))
        elif "expr" in node and (name := dict.get(node, "evar") or dict.get(node, "var")):  # (... AS ?name)
            computed_from.setdefault(name, set()).update(variables(dict.get(node, "expr")))
    while waiting := added & computed_from.keys():
        added.update(*map(computed_from.pop, waiting))
    return added


def _nodes(node: Any) -> Iterator[Any]:
    """A part of a parsed query, and every part within it."""
    from pyparsing import ParseResults

    yield node
    if isinstance(node, dict | list | tuple | ParseResults):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _nodes(child)


def _parsed(text: str, prefixes: tuple[tuple[str, str], ...]) -> tuple[bool, Any]:
    """Whether a query has a BASE, and its syntax tree with whole IRIs."""
    from rdflib.plugins.sparql import algebra, parser

    prologue, query = parser.parseQuery(text)
    has_base = bool(algebra.translatePrologue(prologue, None).base)
    declared = {each.prefix or "": str(each.iri) for each in prologue if each.name == "PrefixDecl"}
    query = algebra.traverse(query, visitPost=partial(_expand, dict(prefixes) | declared))
    return has_base, algebra.traverse(query, visitPost=algebra.translatePath)


def _expand(prefixes: Mapping[str, str], node: Any) -> Any:
    from rdflib import URIRef

    if isinstance(node, dict) and getattr(node, "name", None) == "pname":
        return URIRef(prefixes[dict.get(node, "prefix", "")] + dict.get(node, "localname", ""))
    return None


def _blocks(node: Any) -> Iterator[list[tuple[Any, ...]]]:
    """Each run of triple patterns that must match together."""
    for each in _nodes(node):
        if isinstance(each, dict) and getattr(each, "name", None) == "TriplesBlock":
            terms = [term for part in each["triples"] for term in part]
            yield list(zip(terms[::3], terms[1::3], terms[2::3], strict=True))


def _picking(block: list[tuple[Any, ...]]) -> Iterator[Any]:
    """See `_Mentioned`. None stands for any IRI."""
    from rdflib import URIRef, Variable

    types = [(s, o) for s, p, o in block if isinstance(p, URIRef) and str(p) == TYPE and isinstance(o, URIRef)]
    yield from (kind for _, kind in types)
    of_a_relation = {subject for subject, kind in types if kind.startswith(REL)}
    for subject, predicate, _ in block:
        if not (subject in of_a_relation and isinstance(predicate, URIRef | Variable)):
            yield from _steps(predicate)


def _steps(path: Any) -> Iterator[Any]:
    """The predicates in a property path, with None for a part that may match any."""
    from rdflib import URIRef, paths

    match path:
        case URIRef() if str(path) != TYPE:
            yield path
        case paths.InvPath():
            yield from _steps(path.arg)
        case paths.SequencePath() | paths.AlternativePath():
            for step in path.args:
                yield from _steps(step)
        case paths.MulPath() if not path.zero:  # A path of no steps matches every value that there is.
            yield from _steps(path.path)
        case _:
            yield None
