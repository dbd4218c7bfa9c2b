"""Changes to the RDF in a knowledge base, each of which leaves its relations in step with the rules and the tables."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.terms import TRIPLE, Iri, as_iri
from rulewright.kb.built_in import owns_triple
from rulewright.kb.loading import intake
from rulewright.kb.rule_facts import BUILT_IN
from rulewright.kb.sqlite.history import title
from rulewright.kb.sqlite.rdf_relations import PAIR, View
from rulewright.kb.sqlite.tables import STATED
from rulewright.records.cells import plain

if TYPE_CHECKING:
    from rulewright.kb.sqlite.contents import Contents


class Triples:
    """Every method runs inside a transaction that its caller has begun."""

    def __init__(self, contents: Contents) -> None:
        self.contents, self.rdf, self.tables, self.history = contents, contents.rdf, contents.tables, contents.history

    def settle(self, rulebook: Rulebook) -> None:
        """Bring the relations of RDF in step with the rules, once its quads have changed."""
        self.settle_names(rulebook)
        self.contents.check_logic(rulebook)
        self.contents.state(rulebook)

    def settle_names(self, rulebook: Rulebook) -> None:
        """A predicate's relation that the rules declare or state becomes a table, and `triple` comes or goes."""
        stated = {title(each) for each in rulebook.statements if isinstance(each, m.Relation | m.Fact)}
        for name, view in self.rdf.all().items():
            if name in stated and view.predicate:
                self.make_table(view)
        loaded = self.rdf.quads.exist(f"source IS NULL OR source > {STATED}")
        wanted = TRIPLE not in self.tables.all() and not owns_triple(rulebook, loaded)
        if wanted and not self.rdf.get(TRIPLE):
            self.rdf.create(View(TRIPLE, None))
        elif not wanted and (held := self.rdf.get(TRIPLE)):
            self.rdf.drop(held)

    def name_predicates(self, predicates: Collection[int]) -> dict[int, str]:
        """The relation of each of these predicates. Rules may add to one, if they give it two arguments."""
        unfit = [name for name, columns in self.contents.unstored().items() if len(columns) != len(PAIR)]
        return self.rdf.name_predicates(predicates, {*self.tables.all(), *BUILT_IN, *unfit})

    def make_table(self, view: View) -> None:
        """Give a predicate's name to a table that starts with its facts, so that the user can add to them."""
        if view.predicate is None:
            raise DataError(f'The relation "{TRIPLE}" holds the RDF, so it cannot be a table. Choose another name.')
        self.rdf.rename_to_iri(view)
        self.copy(view.predicate, view.name)

    def copy(self, predicate: int, name: str, only: int | None = None) -> None:
        """Copy a predicate's triples, or those of one source, into a table of subjects and objects."""
        held = self.rdf.quads.matching({"predicate": [predicate]}).values()
        sources = {(quad[0], quad[2]): source for quad, source in held if source != STATED and only in (None, source)}
        values = self.rdf.quads.values({term for pair in sources for term in pair})
        columns = [intake.of_one_kind([values[term] for term in terms]) for terms in zip(*sources)] or [[], []]
        if name not in self.tables.all():
            self.tables.create(intake.declare(name, dict(zip(PAIR, columns))), "inserted")
        for source in dict.fromkeys(sources.values()):
            cells = [[cell for cell, each in zip(column, sources.values()) if each == source] for column in columns]
            self.contents.insert(self.tables.get(name), dict(zip(PAIR, cells)), source)
        self.tables.write_arcs()

    def _stated_triples(self, rulebook: Rulebook) -> dict[int, tuple[Any, ...]]:
        """Each triple that the rules state, by the identity of its statement."""
        view = self.rdf.get(TRIPLE)
        facts = [each for each in rulebook.of(m.Fact) if each.atom.relation == TRIPLE]
        return {id(each): intake.stated(view.relation, each) for each in facts} if view else {}

    def state(self, rulebook: Rulebook) -> None:
        quads = self.rdf.encode(self._stated_triples(rulebook).values())
        self.rdf.state(quads, STATED)
        if quads:
            self.name_predicates({quad[1] for quad in quads})

    def takes(self, facts: Any) -> bool:
        """Whether facts for `triple` are RDF: it holds RDF already, or it is new and they hold an IRI."""
        if self.rdf.get(TRIPLE) or TRIPLE in self.tables.all():
            return TRIPLE not in self.tables.all()
        return any(isinstance(cell, Iri) for cells in intake.gather(facts, None).values() for cell in cells)

    def insert(self, given: Mapping[str, Any], replace: bool) -> int:
        view = View(TRIPLE, None)
        if replace:
            self.rdf.retract(view, [{}])
        columns, _ = intake.align(view.relation, given)
        quads = self.rdf.encode(zip(*(map(plain, column) for column in columns)))
        added, named = self.rdf.insert(quads), set(self.rdf.predicates())
        if (new := {quad[1] for quad in quads} - named) or not self.rdf.get(TRIPLE):
            self.name_predicates(new)
            self.settle(self.history.latest().rulebook)
        return added

    def retract(self, view: View, facts: Any) -> int:
        given = intake.gather(facts, view.names)
        patterns = [dict(zip(given, map(plain, row))) for row in zip(*given.values())]
        for pattern in patterns:
            for place in pattern.keys() - {"object"} if view.predicate is None else pattern:
                pattern[place] = view.shown(as_iri(pattern[place]) if view.predicate is None else pattern[place])
        removed, stated = self.rdf.retract(view, patterns)
        facts = self._stated_triples(self.history.latest().rulebook) if stated else {}
        doomed = {key for key, quad in zip(facts, self.rdf.encode(facts.values())) if quad in stated}
        return self.contents.retracted(view.name, removed, doomed)
