"""The semantic network: each fact is a star, with an arc to the value of each attribute (Gridin and Solodovnikov)."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from rulewright.errors import DataError, did_you_mean
from rulewright.grammar.build import type_of
from rulewright.grammar.checking.declarations import kind
from rulewright.kb.sqlite.tables import Table, Tables
from rulewright.records.cells import plain

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd


def _arcs(tables: Tables, table: Table, values: Mapping[str, Any]) -> Iterator[tuple[str, str, str, Any]]:
    name, attributes = table.relation.name, table.names
    for number, *row in tables.select(table, None, *table.where(values), first="_fact"):
        yield from ((f"{name}/{number}", name, *arc) for arc in zip(attributes, row) if arc[1] is not None)


def search(tables: Tables, values: Mapping[str, Any]) -> pd.DataFrame:
    from rulewright.kb.frames import frame

    if not values:
        raise DataError('Say what to search for, such as search(customer="c7").')
    stored = tables.all().values()
    known = {name for table in stored for name in table.names}
    for name in values.keys() - known:
        raise DataError(f'No stored relation has an attribute "{name}".{did_you_mean(name, known)}')
    values = {name: plain(value) for name, value in values.items()}
    found = [arc for table in stored if values.keys() <= set(table.names) for arc in _arcs(tables, table, values)]
    return frame(("fact", "relation", "attribute", "value"), zip(*found))


def graph(tables: Tables, relations: Iterable[str] | None) -> nx.MultiDiGraph:
    """A fact's vertex is its name, such as "guarantees/2". A value's is its kind and itself: ("text", "c7")."""
    import networkx as nx

    network = nx.MultiDiGraph()
    names = tables.all() if relations is None else [relations] if isinstance(relations, str) else relations
    for name in names:
        for fact, relation, attribute, value in _arcs(tables, tables.get(name), {}):
            vertex = kind(type_of(value)), value
            network.add_node(fact, bipartite=0, relation=relation)
            network.add_node(vertex, bipartite=1, value=value)
            network.add_edge(fact, vertex, key=attribute, attribute=attribute)
    return network
