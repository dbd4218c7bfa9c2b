"""The stored quads as relations: `triple`, and one for each predicate, such as `knows(subject, object)`.

They hold the triples of all graphs, each once. `triple` has terms as they are. The others are tables like any other,
and so have an IRI or a tagged literal as its text.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

from rulewright.errors import DataError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.terms import TRIPLE, Iri, Literal, Term, as_iri, as_text
from rulewright.kb.rdf.terms import in_triple, value_of
from rulewright.kb.sqlite.columns import Column
from rulewright.kb.sqlite.connection import Database
from rulewright.kb.sqlite.feed import FOLLOWED, QUADS
from rulewright.kb.sqlite.quads import DEFAULT_GRAPH, PLACES, Quad, Quads, cell
from rulewright.kb.sqlite.tables import STATED, mixed

PAIR = ("subject", "object")
_MANY_TRIPLES = 30_000  # Fewer are read in less time than numpy takes to load.
_TRIPLE = m.Relation(TRIPLE, tuple(map(mixed, PLACES)))
_PAIR_COLUMNS = (m.Attribute("subject", "text", optional=True), mixed("object"))


class View(NamedTuple):
    """A relation over the quads of one predicate or, with none, of all."""

    name: str
    predicate: int | None

    @property
    def relation(self) -> m.Relation:
        return _TRIPLE if self.predicate is None else m.Relation(self.name, _PAIR_COLUMNS)

    @property
    def names(self) -> tuple[str, ...]:
        return PLACES if self.predicate is None else PAIR

    def shown(self, value: Any) -> Any:
        return value if self.predicate is None else as_text(value)

    def check(self, attributes: Iterable[str]) -> None:
        for name in attributes:
            if name not in self.names:
                hint = did_you_mean(name, self.names) or f" It has: {', '.join(self.names)}."
                raise DataError(f'"{self.name}" has no attribute "{name}".{hint}')


def short_name(predicate: str) -> str:
    return re.split("[#/:]", predicate)[-1]


class RdfRelations:
    def __init__(self, db: Database) -> None:
        self.db, self.quads = db, Quads(db)

    def all(self) -> dict[str, View]:
        return {row[0]: View(*row) for row in self.db.run("SELECT name, predicate FROM rw_predicates ORDER BY name")}

    def get(self, name: str) -> View | None:
        row = self.db.run("SELECT name, predicate FROM rw_predicates WHERE name = ?", [name]).fetchone()
        return row and View(*row)

    def predicates(self) -> list[int]:
        return [number for (number,) in self.db.run("SELECT predicate FROM rw_predicates WHERE predicate NOT NULL")]

    def create(self, view: View) -> None:
        self.db.append("rw_predicates", name=view.name, predicate=view.predicate)
        self.db.changed(view.name)

    def drop(self, view: View) -> None:
        self.db.delete("rw_predicates", "name = ?", [view.name])
        self.db.changed(view.name)

    def rename_to_iri(self, view: View) -> None:
        """Give up a predicate's short name, which is wanted for another relation."""
        self.drop(view)
        if view.predicate:
            self.name_predicates([view.predicate], {view.name})

    def name_predicates(self, predicates: Collection[int], taken: Collection[str | None]) -> dict[int, str]:
        """The relation of each predicate. A new one has the end of its IRI as its name, if nothing else does."""
        views = self.all()
        names = {view.predicate: name for name, view in views.items() if view.predicate}
        new = {
            number: each.text for number, each in self.quads.values([p for p in predicates if p not in names]).items()
        }
        uses = Counter([*map(short_name, new.values()), *{*taken, *views, *map(short_name, views), TRIPLE, ""}])
        for number, text in new.items():
            names[number] = short_name(text) if uses[short_name(text)] == 1 else text
            if names[number] in taken:  # The user has a table under this very IRI.
                names[number] = f"<{text}>"
            self.create(View(names[number], number))
        return {number: names[number] for number in predicates}

    # Reading

    def rows(self, view: View, columns: Iterable[str] | None, where: Mapping[str, Any], ids: bool) -> list[tuple]:
        """As `KnowledgeBase.rows`."""
        columns = view.names if columns is None else [*columns]
        view.check(columns)
        return self._decoded(view, self.quads.triples(self._ids(view, where)), columns, ids)

    def columns(self, view: View, names: Sequence[str], where: Mapping[str, Any]) -> list[Column]:
        """As `Contents.columns`. Of many triples, each term is read once, and the columns share their `values`."""
        ids = self._ids(view, where)
        if not self.quads.are_more_than(ids, _MANY_TRIPLES):
            rows = self._decoded(view, self.quads.triples(ids), names, ids=False)
            return [Column([row[at] for row in rows]) for at in range(len(names))]
        import numpy as np

        triples = self.quads.triple_columns(ids)
        is_used = np.zeros(1 + max(triples[name].max() for name in names), bool)
        for name in names:
            is_used[triples[name]] = True
        terms = list(map(view.shown, self.quads.values(np.flatnonzero(is_used).tolist()).values()))
        codes = np.cumsum(is_used) - 1
        return [Column(terms, codes.take(triples[name])) for name in names]

    def has_more_than(self, view: View, size: int) -> bool:
        return self.quads.are_more_than(self._ids(view, {}), size)

    def count(self, view: View) -> int:
        return self.quads.count(self._ids(view, {}))

    def _decoded(self, view: View, triples: Sequence[Sequence[int]], columns: Sequence[str], ids: bool) -> list[tuple]:
        if not triples:
            return []
        numbers, *places = zip(*triples)
        chosen = [places[PLACES.index(name)] for name in columns]
        values = {number: view.shown(value) for number, value in self.quads.values(set().union(*chosen)).items()}
        cells = [map(values.__getitem__, column) for column in chosen]
        return list(zip(*[numbers] * ids, *cells)) if ids or cells else [()] * len(triples)

    def _ids(self, view: View, where: Mapping[str, Any]) -> dict[str, list[int]]:
        """For each place, the terms that have its value. As in rules, 1 is 1.0 but is neither "1" nor true."""
        view.check(where)
        found = {} if view.predicate is None else {"predicate": [view.predicate]}
        for place, value in where.items():
            stored = isinstance(value, m.Value | Term) and not (
                isinstance(value, str) and re.search("[\ud800-\udfff]", value)
            )
            terms = self.quads.spellings(cell(value)) if stored else []
            found[place] = [number for number, text in terms if view.shown(value_of(text)) == value]
        return found

    # Changing

    def encode(self, triples: Iterable[Sequence[Any]]) -> list[Quad]:
        """Triples of values as quads of the default graph. Text serves as a subject's or a predicate's IRI."""
        texts: list[str] = []
        for subject, predicate, value in triples:
            terms = (
                as_iri(str(subject)),
                as_iri(str(predicate)),
                as_iri(str(value)) if isinstance(value, Iri) else value,
            )
            for place, given, term in zip(PLACES, (subject, predicate, value), terms):
                if not _fits(place, term):
                    wanted = "a value, or an IRI in full" if place == "object" else "an IRI in full"
                    raise DataError(f"A triple's {place} is {wanted}, such as http://example.org/a, and not {given!r}.")
            texts += map(in_triple, terms)
        ids = iter(self.quads.intern(texts))
        return [(*triple, DEFAULT_GRAPH) for triple in zip(ids, ids, ids)]

    def state(self, quads: Iterable[Quad], source: int) -> None:
        """Make these the quads of a source. Those that it had before stay as they are."""
        held, wanted = self.quads.of_source(source), dict.fromkeys(quads)
        self.add([quad for quad in wanted if quad not in held], source)
        gone = {row: quad for quad, row in held.items() if quad not in wanted}
        self.remove(gone)
        self.drop_empty({quad[1] for quad in gone.values()})

    def insert(self, quads: Iterable[Quad]) -> int:
        """Add the quads that no one has inserted yet, and count those that are new to their graph."""
        copies = {quad: [source for _, graph, source in self.quads.copies(quad) if graph == quad[3]] for quad in quads}
        self.add([quad for quad, sources in copies.items() if None not in sources], None)
        return sum(not sources for sources in copies.values())

    def add(self, quads: Sequence[Quad], source: int | None) -> None:
        before = self._graphs(quads)
        self.quads.add(quads, source)
        self._report(quads, before, 1)

    def remove(self, rows: Mapping[int, Quad]) -> None:
        if not rows:
            return
        quads = list(dict.fromkeys(rows.values()))
        self.quads.delete(rows)
        self._report(quads, self._graphs(quads), -1)
        self.quads.forget_unused(set(chain.from_iterable(quads)))

    def drop_empty(self, predicates: Collection[int]) -> None:
        """Drop the relations of those of these predicates that have no triple. Retracting alone leaves them."""
        for view in self.all().values() if predicates else ():
            if (
                view.predicate
                and view.predicate in predicates
                and not self.quads.exist("predicate = ?", [view.predicate])
            ):
                self.drop(view)
                self.quads.forget_unused([view.predicate])

    def retract(self, view: View, patterns: Iterable[Mapping[str, Any]]) -> tuple[int, set[Quad]]:
        """Remove from every graph the triples that match. Gives their count, and those that the rules still state."""
        found: dict[int, tuple[Quad, int | None]] = {}
        for pattern in patterns:
            found |= self.quads.matching(self._ids(view, pattern))
        self.remove({row: quad for row, (quad, source) in found.items() if source != STATED})
        stated = {quad for quad, source in found.values() if source == STATED}
        return len({quad[:3] for quad, _ in found.values()}), stated

    def _graphs(self, quads: Sequence[Quad]) -> dict[Quad, set[int]] | None:
        """The graphs that hold each quad's triple now, or None if there are too many to follow."""
        if len(quads) > FOLLOWED:
            return None
        return {quad: {graph for _, graph, _ in self.quads.copies(quad)} for quad in quads}

    def _report(self, quads: Sequence[Quad], otherwise: Mapping[Quad, set[int]] | None, sign: int) -> None:
        """Tell the feed of quads that came or went. `otherwise` has the graphs that hold a triple without them."""
        if not quads:
            return
        predicates = {None, *(quad[1] for quad in quads)}
        views = [view for view in self.all().values() if view.predicate in predicates]
        if otherwise is None:
            for name in (QUADS, *(view.name for view in views)):
                self.db.changed(name)
            return
        lines = self.quads.lines([quad for quad in quads if quad[3] not in otherwise[quad]])
        self.db.changed(QUADS, [(None, line) for line in lines], sign)
        triples = list(dict.fromkeys((0, *quad[:3]) for quad in quads if not otherwise[quad]))
        for view in views:
            own = [triple for triple in triples if view.predicate in (None, triple[2])]
            self.db.changed(view.name, self._decoded(view, own, view.names, ids=True), sign)

    # Prefixes

    def prefixes(self) -> dict[str, set[str]]:
        """The IRIs for which the loaded files declare each prefix."""
        found: dict[str, set[str]] = {}
        for name, text in self.db.run("SELECT name, iri FROM rw_prefixes ORDER BY id"):
            found.setdefault(name, set()).add(text)
        return found

    def set_prefixes(self, prefixes: Mapping[str, str], source: int) -> None:
        self.db.delete("rw_prefixes", "source = ?", [source])
        for name, text in prefixes.items():
            self.db.append("rw_prefixes", name=name, iri=text, source=source)


def _fits(place: str, term: Any) -> bool:
    if isinstance(term, Literal):
        tagged = re.fullmatch("[a-zA-Z]+(--?[a-zA-Z0-9]+)*", term.language or "")
        return bool(tagged or (not term.language and as_iri(term.datatype)))
    return isinstance(term, m.Value | Iri) and not (place == "predicate" and str(term).startswith("_:"))
