"""The semantic network, one value at a time: the facts that hold it, and their other values."""

from __future__ import annotations

import math
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import Response

import rulewright as rw
from rulewright.engine.chaining.query import query_rows
from rulewright.grammar import model as m
from rulewright.grammar.terms import TRIPLE
from rulewright.grammar.text.parser import parse_condition
from rulewright.grammar.text.printer import shortening, show
from rulewright.server.service import service_of
from rulewright.server.workbench.asking import Vertex, ruled_relations
from rulewright.server.workbench.pages import page, render

MOST_FACTS = 50  # of each relation
MOST_DRAWN = 12
RADIUS_ACROSS, RADIUS_DOWN = 360, 215  # of the ellipse that they are drawn on, in the picture's units


class Facts(NamedTuple):
    relation: str
    columns: list[str]
    rows: list[list[Vertex | None]]
    total: int


class Neighbour(NamedTuple):
    vertex: Vertex
    arc: str
    x: int
    y: int


async def network_page(request: Request) -> Response:
    text = request.query_params.get("value", "").strip()
    service = service_of(request)
    rulebook = service.engine.rulebook
    starts = [Vertex.of(name) for name in (*rulebook.decisions, *rulebook.attributes)]
    return page(request, "network", text=text, starts=starts, around=text and await service.slow(_around, text))


# What follows runs in a worker process.


def _value(text: str, prefixes: dict[str, str]) -> Any:
    """A value as the rule language writes it. Anything else is text, so that a name needs no quotes."""
    with suppress(rw.RuleError):
        match parse_condition(f"x = {text}", prefixes):
            case m.Compare(right=m.Const(value)):
                return value
    return text


def _around(engine: rw.Engine, text: str) -> Markup:
    kb = engine.kb
    value = _value(text, kb.prefixes)
    with kb.snapshot(), shortening(kb.prefixes):
        centre = Vertex.of(value)
        # A triple is also a fact of its predicate's relation.
        stored = {name: relation for name, relation in kb.relations.items() if name != TRIPLE}
        ruled = ruled_relations(kb.rulebook)
        found = [_derived(kb, atom, value) for name, atom in ruled.items() if name != TRIPLE]
        found += [_facts(kb, relation, value) for name, relation in stored.items() if name not in ruled]
    groups = [facts for facts in found if facts.total]
    return render("around", centre=centre, groups=groups, neighbours=_neighbours(groups, centre))


def _facts(kb: rw.KnowledgeBase, relation: m.Relation, value: Any) -> Facts:
    columns = [column.name for column in relation.columns]
    by_number: dict[int, list[Any]] = {}
    for at, column in enumerate(columns):
        with suppress(rw.DataError):  # The column cannot hold such a value.
            rows = kb.rows(relation.name, where={column: value}, ids=True)
            by_number |= {number: row for number, *row in rows if _is_same(row[at], value)}
    shown = [list(map(Vertex.of, row)) for row in list(by_number.values())[:MOST_FACTS]]
    return Facts(relation.name, columns, shown, len(by_number))


def _derived(kb: rw.KnowledgeBase, atom: m.Atom, value: Any) -> Facts:
    """The same for a relation that has rules. It is asked with the value in each place in turn."""
    rows: dict[tuple[Any, ...], None] = {}
    for at in range(len(atom.args)):
        asked = replace(atom, args=(*atom.args[:at], m.Const(value), *atom.args[at + 1 :]))
        with suppress(rw.RuleError):  # That place cannot hold such a value.
            _, answers = query_rows(kb, show(m.Query(asked)))
            rows |= dict.fromkeys((*row[:at], value, *row[at:]) for row in answers)
    shown = [list(map(Vertex.of, row)) for row in list(rows)[:MOST_FACTS]]
    return Facts(atom.relation, [show(variable).removeprefix("?") for variable in atom.args], shown, len(rows))


def _is_same(one: Any, two: Any) -> bool:
    """A column reads what it is searched for as its own kind, and Python takes true for 1."""
    return one == two and isinstance(one, bool) == isinstance(two, bool)


def _neighbours(groups: list[Facts], centre: Vertex | None) -> list[Neighbour]:
    """The values that share the most facts with the centre, names before numbers, on an ellipse around it."""
    shared: Counter[Vertex] = Counter()
    arcs: dict[Vertex, str] = {}
    for facts in groups:
        for row in facts.rows:
            for column, vertex in zip(facts.columns, row):
                if vertex and vertex != centre:
                    shared[vertex] += 1
                    arcs.setdefault(vertex, facts.relation if len(row) == 2 else column)

    def rank(vertex: Vertex) -> tuple[bool, int]:
        is_name = vertex.written.startswith(('"', "<"))  # text, or an IRI
        return not is_name, -shared[vertex]

    drawn = sorted(shared, key=rank)[:MOST_DRAWN]
    neighbours = []
    for at, vertex in enumerate(drawn):
        angle = math.tau * at / len(drawn)
        x, y = RADIUS_ACROSS * math.cos(angle), RADIUS_DOWN * math.sin(angle)
        neighbours.append(Neighbour(vertex, arcs[vertex], round(x), round(y)))
    return neighbours
