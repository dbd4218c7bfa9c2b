"""Triples that rules derive, as RDF. Rules hold a literal as its value, so its spelling is found again here."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, Protocol

from rulewright.grammar.terms import Iri
from rulewright.kb.rdf.terms import in_triple, value_of
from rulewright.kb.sqlite.feed import Row
from rulewright.kb.sqlite.quads import Quads, cell
from rulewright.kb.store import KnowledgeBase


class Watch(Protocol):
    """The facts of derived relations, and how they have changed since the last call."""

    def rows(self, name: str) -> Iterable[Row]: ...

    def changed_rows(self) -> Mapping[str, tuple[Iterable[Row], Iterable[Row]]]: ...


Watcher = Callable[[KnowledgeBase, list[str]], Watch]


def row_key(row: Row) -> Row:
    """A row as a set can hold it. Python would take true for 1."""
    return (*row, tuple(type(each) is bool for each in row)) if bool in map(type, row) else row


def derived_lines(quads: Quads, triples: Iterable[Sequence[Any]]) -> Iterator[list[str]]:
    """For each triple, its lines of N-Triples. A literal is spelt as its subject has it, or else as it was loaded.

    Rules may reason through a triple that RDF cannot hold, such as one about a literal. As in CONSTRUCT, it has none.
    """

    @lru_cache(None, typed=True)
    def loaded(value: Any) -> list[tuple[int, str]]:
        return [(number, text) for number, text in quads.spellings(cell(value)) if value_of(text) == value]

    def spellings(subject: Iri, value: Any) -> list[str]:
        if isinstance(value, Iri | str):
            return [in_triple(value)]
        found = loaded(value)
        if len(found) > 1:
            ids = {"subject": [n for n, _ in loaded(subject)], "object": [n for n, _ in found]}
            own = {quad[2] for quad, _ in quads.matching(ids).values()}
            if own:
                return [text for number, text in found if number in own]
        texts = [text for _, text in found]
        return texts[:1] if texts and in_triple(value) not in texts else [in_triple(value)]

    for subject, predicate, value in triples:
        if isinstance(subject, Iri) and isinstance(predicate, Iri) and predicate.text[0] != "_" and value is not None:
            yield [f"{in_triple(subject)} {in_triple(predicate)} {text} .\n" for text in spellings(subject, value)]
        else:
            yield []
