"""Questions in the rule language or SPARQL, and the proof of an answer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import Response

import rulewright as rw
from rulewright.engine.chaining.query import query_rows, read_query
from rulewright.grammar import model as m
from rulewright.grammar.text.printer import literal, print_statements, shortening, show
from rulewright.grammar.values import spelt
from rulewright.grammar.walk import conjuncts
from rulewright.records.cells import plain
from rulewright.server.service import service_of
from rulewright.server.workbench.forms import read_form
from rulewright.server.workbench.pages import fragment, page, render

MOST_ANSWERS = 500


class Vertex(NamedTuple):
    """A value as it is shown, and as the rule language writes it, which is how a link to the network names it."""

    shown: str
    written: str

    @classmethod
    def of(cls, value: Any) -> Vertex | None:
        if value is None:
            return None
        with shortening({}):
            written = literal(value)
        return cls(literal(value) if isinstance(value, rw.Iri | rw.Literal) else spelt(value), written)


async def ask_page(request: Request) -> Response:
    return page(request, "ask", relations=await service_of(request).slow(_relations))


async def answer(request: Request) -> Response:
    async with read_form(request) as form:
        work = _solutions if form.text("language") == "sparql" else _answers
        return fragment(await service_of(request).slow(work, form.text("query")))


async def proof(request: Request) -> Response:
    async with read_form(request) as form:
        return fragment(await service_of(request).slow(_proof, form.text("query"), form.text("answer")))


# What follows runs in a worker process.


def ruled_relations(rulebook: rw.Rulebook) -> dict[str, m.Atom]:
    """Each relation that the rules state or derive, with a variable for each of its attributes."""
    atoms = {}
    for atom in [*(each.atom for each in rulebook.of(m.Fact)), *(each.head for each in rulebook.of(m.Clause))]:
        declared = rulebook.relations.get(atom.relation)
        written = [arg.name if isinstance(arg, m.Var) else "" for arg in atom.args]
        names = [column.name for column in declared.columns] if declared else atom.names or written
        atoms[atom.relation] = m.Atom(atom.relation, _variables(names), () if declared else atom.names)
    return atoms


def _variables(names: Sequence[str]) -> tuple[m.Var, ...]:
    are_usable = len(set(names)) == len(names) and all(name.isidentifier() for name in names)
    return tuple(m.Var(name if are_usable else f"arg{at}") for at, name in enumerate(names, 1))


def _relations(engine: rw.Engine) -> dict[str, str]:
    """A query for all of each relation that has facts or rules."""
    kb = engine.kb
    atoms = ruled_relations(kb.rulebook)
    for name, relation in kb.relations.items():
        if name in atoms or kb.count(name):
            atoms[name] = m.Atom(name, _variables([column.name for column in relation.columns]))
    return {name: show(m.Query(atom)) for name, atom in atoms.items()}


def _answers(engine: rw.Engine, text: str) -> Markup:
    names, rows = query_rows(engine.kb, text)
    with shortening(engine.kb.prefixes):
        shown = [list(map(Vertex.of, row)) for row in rows[:MOST_ANSWERS]]
    # For each answer, the condition that picks it out. The page sends that back to ask for its proof.
    tests = [" and ".join(map(_is, names, row)) for row in shown]
    return render("answers", names=names, rows=shown, total=len(rows), query=text, tests=tests)


def _is(variable: str, value: Vertex | None) -> str:
    return f"?{variable} = {value.written}" if value else f"?{variable} is missing"


def _solutions(engine: rw.Engine, text: str) -> Markup:
    found = engine.sparql(text)
    if isinstance(found, bool):
        answers = [()] if found else []  # An ASK that holds has one answer, with no columns.
        return render("answers", names=(), rows=answers, total=len(answers), query=text, tests=None)
    rows = found.head(MOST_ANSWERS).astype(object).itertuples(index=False)
    with shortening(engine.kb.prefixes):
        shown = [list(map(_vertex_of_cell, row)) for row in rows]
    return render("answers", names=list(found), rows=shown, total=len(found), query=text, tests=None)


def _vertex_of_cell(cell: Any) -> Vertex | None:
    return Vertex.of(cell if isinstance(cell, rw.Iri | rw.Literal) else plain(cell))


def _proof(engine: rw.Engine, text: str, answer: str) -> Markup:
    """`why` proves a query's first answer, so the query is narrowed to the one that is meant."""
    *rules, query = read_query(text, engine.kb.prefixes)
    tests = conjuncts(read_query(answer, {})[-1].body) if answer else ()
    narrowed = m.Query(m.And((*conjuncts(query.body), *tests))) if tests else query
    proof = engine.why(print_statements(rules) + show(narrowed)).to_dict()
    if tests and proof["holds"] and len(conjuncts(query.body)) > 1:
        proof["claim"] = answer  # In place of the narrowed query, which ends in tests such as "a" = "a".
    return render("proof", proof=proof)
