"""An RDF file into a knowledge base."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from rulewright.grammar.terms import TRIPLE
from rulewright.kb.loading import intake
from rulewright.kb.rdf.document import Document
from rulewright.kb.sqlite.contents import NOT_STATED, Contents
from rulewright.kb.sqlite.quads import DEFAULT_GRAPH, Quad
from rulewright.kb.sqlite.rdf_relations import PAIR, short_name
from rulewright.kb.sqlite.tables import STATED, Table
from rulewright.records.cells import listed


def load_quads(
    contents: Contents, document: Document, source: int, replaces: Callable[[str], bool]
) -> tuple[dict[str, int], list[str]]:
    """Make the document's quads those of this source. Gives the count for each predicate's relation, and notes.

    Other triples of a relation that it `replaces` go.
    """
    rdf, quads = contents.rdf, _stored(contents, document)
    rdf.set_prefixes(document.prefixes, source)
    rdf.state(quads, source)
    sizes = Counter(predicate for _, predicate, _ in {quad[:3] for quad in quads})
    names = contents.triples.name_predicates(sorted(sizes))
    iris = rdf.quads.values(rdf.predicates())
    endings = Counter(short_name(each.text) for each in iris.values())
    facts, in_full = {}, []
    for predicate, name in names.items():
        short = short_name(iris[predicate].text)
        if replaces(name) and (name == short or replaces(short)):
            held = rdf.quads.matching({"predicate": [predicate]})
            rdf.remove({row: quad for row, (quad, other) in held.items() if other not in (source, STATED)})
        table = contents.tables.all().get(short)
        if table and table.kind != "built-in" and tuple(table.names) == PAIR and endings[short] == 1:
            contents.clear(table, NOT_STATED if replaces(short) else f"_source = {source}")
            contents.triples.copy(predicate, short, source)
            name = short
        elif short != name:
            in_full.append(name)
        facts[name] = sizes[predicate]
    contents.triples.settle(contents.history.latest().rulebook)
    notes = []
    if in_full:
        notes.append(f"The short name is not free for {listed(in_full)}, so the relation's name is the whole IRI.")
    if quads and not rdf.get(TRIPLE):
        notes.append(f'Your own relation is named "{TRIPLE}", so rules see these triples only by their predicates.')
    return facts, notes


def _stored(contents: Contents, document: Document) -> list[Quad]:
    """The document's quads, with the ids that their terms have in the knowledge base."""
    used = sorted(place for place in set().union(*zip(*document.quads)) if document.terms[place])
    ids = [DEFAULT_GRAPH] * len(document.terms)
    for place, number in zip(used, contents.rdf.quads.intern([document.terms[place] for place in used])):
        ids[place] = number
    return [(ids[s], ids[p], ids[o], ids[g]) for s, p, o, g in document.quads]


def add_exact(contents: Contents, table: Table, given: dict[str, list], source: int, exported: bool) -> int:
    """Add facts that came in our own vocabulary, and so have their types already."""
    if not any(given.values()):
        return 0
    cells, _ = intake.align(table.relation, given)
    columns = [intake.exact(table.relation.name, each, column) for each, column in zip(table.relation.columns, cells)]
    rows = list(zip(*columns))
    # An export repeats the facts that its rules state, and may be loaded into the knowledge base that it came from.
    held, fresh = Counter(contents.tables.select(table) if exported else ()), []
    for row in rows:
        if held.get(row):
            held[row] -= 1
        else:
            fresh.append(row)
    contents.tables.append(table, list(zip(*fresh)), source)
    return len(rows)
