"""The semantic network: each fact is a star, with an arc to the value of each attribute (Gridin and Solodovnikov)."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from rulewright.errors import DataError, did_you_mean
from rulewright.grammar.build import type_of
from rulewright.grammar.checking.declarations import kind
from rulewright.grammar.terms import TRIPLE
from rulewright.kb.sqlite.contents import Contents

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd


def _relations(contents: Contents) -> dict[str, list[str]]:
    """The attributes of each relation. A triple is a fact of its predicate's relation, so `triple` is left out."""
    relations = contents.relations()
    if contents.rdf.get(TRIPLE):
        del relations[TRIPLE]
    return {name: [each.name for each in relation.columns] for name, relation in relations.items()}


def _arcs(contents: Contents, name: str, values: Mapping[str, Any]) -> Iterator[tuple[str, str, str, Any]]:
    attributes = (contents.rdf.get(name) or contents.stored(name)).names
    for number, *row in contents.rows(name, None, values, ids=True):
        yield from ((f"{name}/{number}", name, *arc) for arc in zip(attributes, row) if arc[1] is not None)


def search(contents: Contents, values: Mapping[str, Any]) -> pd.DataFrame:
    from rulewright.kb.frames import frame

    if not values:
        raise DataError('Say what to search for, such as search(customer="c7").')
    stored = _relations(contents)
    known = {name for attributes in stored.values() for name in attributes}
    for name in values.keys() - known:
        raise DataError(f'No stored relation has an attribute "{name}".{did_you_mean(name, known)}')
    having = [name for name, attributes in stored.items() if values.keys() <= set(attributes)]
    found = [arc for name in having for arc in _arcs(contents, name, values)]
    return frame(("fact", "relation", "attribute", "value"), zip(*found))


def graph(contents: Contents, relations: Iterable[str] | None) -> nx.MultiDiGraph:
    """A fact's vertex is its name, such as "guarantees/2". A value's is its kind and itself: ("text", "c7")."""
    import networkx as nx

    network = nx.MultiDiGraph()
    names = _relations(contents) if relations is None else [relations] if isinstance(relations, str) else relations
    for name in names:
        for fact, relation, attribute, value in _arcs(contents, name, {}):
            vertex = kind(type_of(value)), value
            network.add_node(fact, bipartite=0, relation=relation)
            network.add_node(vertex, bipartite=1, value=value)
            network.add_edge(fact, vertex, key=attribute, attribute=attribute)
    return network
