"""SPARQL's copy of a knowledge base: loaded as far as queries need it, and then given only what changes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, count
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from rulewright.grammar import model as m
from rulewright.grammar.datalog.program import relation_columns
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.terms import TRIPLE
from rulewright.kb.rdf.derived import Watch, Watcher, derived_lines, row_key
from rulewright.kb.rdf.entailment import HELPERS
from rulewright.kb.rdf.relations_read import relations_read
from rulewright.kb.rdf.terms import REL, RW, iri, ntriples, stars, value_of
from rulewright.kb.sqlite.feed import QUADS, Delta, Row, Stamp
from rulewright.kb.sqlite.quads import cell
from rulewright.kb.store import KnowledgeBase

if TYPE_CHECKING:
    from rulewright.kb.rdf.answering import Answerer, Worker

_CHEAP = 20_000  # triples that load in less time than it takes to find out whether they are needed
_WIDE = 4  # A relation is loaded whole once one in this many of its attributes is wanted.


@dataclass
class _Derived:
    """The facts that rules add to a relation's stored ones, each with the N-Triples that the copy has for it."""

    watch: Watch
    write: Callable[[list[Row]], Iterable[str]]
    stored: Counter[Row]  # These three go by `row_key`.
    holding: set[Row] = field(default_factory=set)  # all of the relation's facts, stored or derived
    shown: dict[Row, str] = field(default_factory=dict)  # the triples of those that are only derived

    def follow(self, added: Iterable[Row], removed: Iterable[Row], stored: Delta | None = None) -> tuple[str, str]:
        """The triples that come, and those that go, when derived and stored facts change like this."""
        new, gone = ({row_key(row): row for row in rows} for rows in (added, removed))
        self.holding -= gone.keys()
        self.holding |= new.keys()
        touched = new | gone
        if stored:
            self.stored.update(map(row_key, stored.added))
            self.stored.subtract(map(row_key, stored.removed))
            touched |= {row_key(row): row for row in (*stored.added, *stored.removed)}
        wanted = {key: row for key, row in touched.items() if key in self.holding and not self.stored.get(key)}
        going = [self.shown.pop(key) for key in touched if key in self.shown and key not in wanted]
        coming = {key: row for key, row in wanted.items() if key not in self.shown}
        texts = list(self.write(list(coming.values())))
        self.shown.update(zip(coming, texts))
        return "".join(texts), "".join(going)


class Mirror:
    """Every method runs inside a snapshot of the knowledge base. After one has failed, the copy is of no use."""

    def __init__(self, kb: KnowledgeBase, answerer: Answerer | Worker, watcher: Watcher) -> None:
        self.kb, self.answerer, self.watcher = kb, answerer, watcher
        self.rdf = kb._contents.rdf
        self.stamp: Stamp | None = None
        self.rulebook: Rulebook | None = None
        self.columns: dict[str, tuple[str, ...]] = {}  # of each relation whose facts are stars
        self.ruled: set[str] = set()  # the relations that have facts which are not stored
        # A loaded file must answer as it would alone, so these are in the copy only while a query names them.
        self.hidden: set[str] = set()
        self.held: dict[str, list[str]] = {}  # the attributes of each relation that the copy has
        self.derived: dict[str, _Derived] = {}

    def prepare(self, text: str, prefixes: Mapping[str, str], stamp: Stamp) -> None:
        """Hold at least all that this query can match, as the knowledge base is now."""
        if stamp != self.stamp:
            self._catch_up(stamp)
        named = self._named(text) if self.hidden else set()
        for name in self.hidden.intersection(self.held) - named:
            self._drop(name)
        waiting = {
            name: own
            for name, own in self.columns.items()
            if len(self.held.get(name, ())) < len(own) and name not in self.hidden
        }
        wanted = relations_read(text, waiting, prefixes) if waiting else {}
        for name, attributes in (wanted | {name: self.columns[name] for name in named}).items():
            self._load(name, attributes)

    def _named(self, text: str) -> set[str]:
        """The hidden relations that a query names, or those of all predicates if it names only their attributes."""
        start = ":" if RW in text else "rel:"
        named = self.hidden.intersection(map(unquote, re.findall(rf"{start}([\w%-]+)", text)))
        if named or not re.search(r"(attr|urn:rulewright:attribute):(subject|object)\b", text):
            return named
        return self.hidden.intersection(self.rdf.all())

    def _catch_up(self, stamp: Stamp) -> None:
        changes = self.stamp and self.kb._db.feed.between(self.stamp, stamp, ids=True)
        if changes is None or (QUADS in changes and changes[QUADS] is None):
            self.answerer.clear()
            self.held, self.derived, self.rulebook, changes = {}, {}, None, {}
            for piece in self.rdf.quads.nquads():
                self.answerer.add(piece)
        self.stamp = stamp
        reshaped = None in changes.values() or self.rulebook is not self.kb.rulebook
        views = self.rdf.all().keys() - {TRIPLE}
        # The facts of a predicate's relation have no numbers in the feed, so they are loaded again.
        stale = {name for name, delta in changes.items() if delta is None or name in views}
        going: list[str] = []
        if reshaped:
            if triples := self.derived.pop(TRIPLE, None):
                going += triples.shown.values()
            stale |= self.ruled
            self._survey()
            stale |= self.ruled
        for name in stale.intersection(self.held):
            self._drop(name)
        self._apply({name: delta for name, delta in changes.items() if delta}, going)
        if reshaped:
            self._load_unasked()

    def _apply(self, changes: Mapping[str, Delta], going: list[str]) -> None:
        """A triple may turn from derived to stored or back, so all that goes does so before any comes."""
        coming: list[str] = []
        if quads := changes.get(QUADS):
            going += [line for _, line in quads.removed]
            coming += [line for _, line in quads.added]
            coming += self._respelt(line for _, line in quads.removed)
        for name in changes.keys() & self.held.keys():
            # Each row starts with its fact's number.
            places = [0, *(1 + self.columns[name].index(each) for each in self.held[name])]
            for rows, side in (changes[name].added, coming), (changes[name].removed, going):
                side += ntriples(name, self.held[name], [[row[at] for at in places] for row in rows])
        for name, derived in self.derived.items():
            added, removed = derived.watch.changed_rows().get(name, ((), ()))
            stored = Delta(*([row[1:] for row in rows] for rows in changes[name])) if name in changes else None
            new, gone = derived.follow(added, removed, stored)
            coming.append(new)
            going.append(gone)
        if text := "".join(going):
            self.answerer.remove(text)
        if text := "".join(coming):
            self.answerer.add(text)

    def _respelt(self, removed: Iterable[str]) -> Iterator[str]:
        """pyoxigraph holds 1 and 01 as one term, so the other values of a subject that lost one are put back."""
        quads = self.rdf.quads
        for subject, predicate in {tuple(line.split(" ", 2)[:2]) for line in removed if '"^^<' in line}:
            places = {"subject": subject, "predicate": predicate}
            ids = {
                place: [number for number, text in quads.spellings(cell(value_of(term))) if text == term]
                for place, term in places.items()
            }
            yield from quads.lines([quad for quad, _ in quads.matching(ids).values()])

    def _survey(self) -> None:
        """Find out which relations there are."""
        self.rulebook, stored, views = self.kb.rulebook, self.kb.relations, self.rdf.all()
        self.columns = relation_columns(self.rulebook.statements, stored)
        heads = {each.head.relation for each in self.rulebook.of(m.Clause)}
        self.ruled = heads | (self.columns.keys() - stored.keys())
        if TRIPLE in views:
            del self.columns[TRIPLE]
        self.hidden = {name for name in self.columns if name in views or name.startswith(HELPERS)}

    def _load_unasked(self) -> None:
        """Load the derived triples, which any query may match, and the small stored relations."""
        if TRIPLE in self.ruled and TRIPLE not in self.columns:
            self._derive(TRIPLE, lambda rows: map("".join, derived_lines(self.rdf.quads, rows)))
        stored = self.columns.keys() - self.ruled - self.hidden - self.held.keys()
        sizes = sorted((self.kb.count(name) * (len(self.columns[name]) + 1), name) for name in stored)
        for (_, name), total in zip(sizes, accumulate(size for size, _ in sizes)):
            if total <= _CHEAP:
                self._load(name, self.columns[name])

    def _load(self, name: str, wanted: Collection[str]) -> None:
        held, every = self.held.get(name, []), self.columns[name]
        # Once a relation is whole, queries need not be read to see what they want of it. So only a wide one waits.
        whole = name in self.ruled or _WIDE * len({*held, *wanted}) >= len(every)
        columns = [each for each in (every if whole else wanted) if each not in held]
        if name in self.held and not columns:
            return
        self.held[name] = held + columns
        for piece in ntriples(name, columns, self._stored(name, columns, ids=True)):
            self.answerer.add(piece)
        if name in self.ruled:
            numbers = (f"d{number}" for number in count(1))
            self._derive(name, lambda rows: stars(name, every, zip(rows, numbers)))

    def _derive(self, name: str, write: Callable[[list[Row]], Iterable[str]]) -> None:
        watch = self.watcher(self.kb, [name])
        self.derived[name] = derived = _Derived(watch, write, Counter(map(row_key, self._stored(name))))
        self.answerer.add(derived.follow(watch.rows(name), ())[0])

    def _stored(self, name: str, columns: Sequence[str] | None = None, ids: bool = False) -> list[Any]:
        return self.kb.rows(name, columns, ids=ids) if name in self.kb.relations else []

    def _drop(self, name: str) -> None:
        self.answerer.remove_facts(iri(REL, name))
        del self.held[name]
        self.derived.pop(name, None)
