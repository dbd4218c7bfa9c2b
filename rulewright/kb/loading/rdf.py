"""An RDF file into a knowledge base: its triples and, if it is one of our exports, its rules and tables."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

from rulewright.errors import DataError
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.terms import TRIPLE
from rulewright.kb.loading import intake
from rulewright.kb.loading.sources import Loaded, Replacing, Source, remember
from rulewright.kb.merging.merge import merge
from rulewright.kb.rdf.document import Document, read_rdf
from rulewright.kb.sqlite.contents import Contents, summary
from rulewright.kb.sqlite.quads import DEFAULT_GRAPH, Quad
from rulewright.kb.sqlite.rdf_relations import PAIR, short_name
from rulewright.kb.sqlite.tables import STATED
from rulewright.records.cells import listed


def load_rdf(contents: Contents, path: Path, replacing: Replacing, graph: str | None, base: str | None) -> Loaded:
    """Load a file of RDF. `graph` and `base` are as for `KnowledgeBase.load`."""
    source = remember(contents.db, path, f" {graph}" if graph else "")
    document = read_rdf(path, base, graph, blank=f"f{source.id}b")
    for name, table in contents.tables.all().items():
        if table.kind != "built-in":
            contents.clear(table, source.outdated_facts(name in document.facts and replacing.facts_of(name)))
    loaded = Loaded() if document.rulebook is None else _load_rules(contents, document.rulebook, replacing.rules)
    try:
        facts = {name: _load_facts(contents, document, name, source) for name in document.facts}
        triples = _load_quads(contents, document, source, replacing)
    except DataError as error:
        raise DataError(f"{path}: {error}") from None
    contents.tables.write_arcs()
    return Loaded(loaded.rulebook, triples.facts | facts, loaded.notes + triples.notes)


def _load_rules(contents: Contents, rulebook: Rulebook, replace: bool) -> Loaded:
    state = contents.history.latest()
    merged = merge(Rulebook() if replace else state.rulebook, state.inferred, rulebook, contents.db.path)
    contents.set_rules(merged.whole, merged.inferred, f"loaded RDF: {summary(merged.added)}")
    return Loaded(merged.added, notes=list(merged.notes))


def _load_facts(contents: Contents, document: Document, name: str, source: Source) -> int:
    """Add a relation's facts that came in our own vocabulary, and so have their types already. Gives their count."""
    given = document.facts[name]
    table = contents.changeable(name) or contents.create(document.relations.get(name) or intake.declare(name, given))
    if not any(given.values()):
        return 0
    cells, _ = intake.align(table.relation, given)
    columns = [intake.exact(name, attribute, column) for attribute, column in zip(table.relation.columns, cells)]
    rows = list(zip(*columns))
    # An export repeats the facts that its rules state, and may be loaded into the knowledge base that it came from.
    stored = Counter(() if document.rulebook is None else contents.tables.select(table))
    new = []
    for row in rows:
        if stored.get(row):
            stored[row] -= 1
        else:
            new.append(row)
    contents.tables.append(table, list(zip(*new)), source.id)
    return len(rows)


def _load_quads(contents: Contents, document: Document, source: Source, replacing: Replacing) -> Loaded:
    """Make the document's quads those of this source, and count the triples of each predicate's relation."""
    rdf, quads = contents.rdf, _with_stored_ids(contents, document)
    rdf.set_prefixes(document.prefixes, source.id)
    rdf.state(quads, source.id)
    sizes = Counter(predicate for _, predicate, _ in {quad[:3] for quad in quads})
    names = contents.triples.name_predicates(sorted(sizes))
    short_names = {predicate: short_name(iri.text) for predicate, iri in rdf.quads.values(rdf.predicates()).items()}
    uses, tables = Counter(short_names.values()), contents.tables.all()
    loaded, named_in_full = Loaded(), []
    for predicate, name in names.items():
        short = short_names[predicate]
        if replacing.facts_of(name) and replacing.facts_of(short):
            held = rdf.quads.matching({"predicate": [predicate]})
            rdf.remove({row: quad for row, (quad, owner) in held.items() if owner not in (source.id, STATED)})
        table = tables.get(short)
        if table and table.kind != "built-in" and tuple(table.names) == PAIR and uses[short] == 1:
            # The user has made this predicate's relation a table of their own, which each load fills again.
            contents.clear(table, source.outdated_facts(replacing.facts_of(short)))
            contents.triples.copy(predicate, short, source.id)
            name = short
        elif short != name:
            named_in_full.append(name)
        loaded.facts[name] = sizes[predicate]
    contents.triples.settle(contents.history.latest().rulebook)
    if named_in_full:
        names_shown = listed(named_in_full)
        loaded.notes.append(f"The short name is not free for {names_shown}, so the relation's name is the whole IRI.")
    if quads and not rdf.get(TRIPLE):
        loaded.notes.append(
            f'Your own relation is named "{TRIPLE}", so rules see these triples only by their predicates.'
        )
    return loaded


def _with_stored_ids(contents: Contents, document: Document) -> list[Quad]:
    """The document's quads, with the ids that their terms have in the knowledge base."""
    used = sorted(place for place in set().union(*zip(*document.quads)) if document.terms[place])
    ids = [DEFAULT_GRAPH] * len(document.terms)
    for place, number in zip(used, contents.rdf.quads.intern([document.terms[place] for place in used])):
        ids[place] = number
    return [(ids[s], ids[p], ids[o], ids[g]) for s, p, o, g in document.quads]
