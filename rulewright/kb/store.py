"""The knowledge base: rules and facts in one SQLite file."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

from rulewright.errors import DataError, Error, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.edits import edits
from rulewright.grammar.rulebook import AttributeKeywords, Rulebook
from rulewright.grammar.stale_counts import stale_notices
from rulewright.grammar.terms import TRIPLE
from rulewright.grammar.text.parser import parse
from rulewright.grammar.text.printer import show
from rulewright.grammar.values import counted
from rulewright.hints import Table
from rulewright.kb import network, single_rules
from rulewright.kb.loading import intake
from rulewright.kb.loading.files import LoadSettings, load
from rulewright.kb.loading.rules import equal_fact_notes
from rulewright.kb.loading.sources import Loaded, Replacing
from rulewright.kb.merging.attributes import READING
from rulewright.kb.merging.merge import merge, origins_still_true, still_inferred
from rulewright.kb.merging.mined import for_mining
from rulewright.kb.merging.renaming import learned_ranges, own_scores, read_by
from rulewright.kb.rdf.entailment import Entailment, entailment_rules
from rulewright.kb.rule_files import holds_rules, read_rules
from rulewright.kb.sqlite.connection import Database
from rulewright.kb.sqlite.contents import NOT_STATED, Contents, summary
from rulewright.kb.sqlite.feed import QUADS, Delta, Stamp
from rulewright.kb.sqlite.history import Version, title
from rulewright.kb.sqlite.migration import Migration
from rulewright.kb.sqlite.quads import PLACES
from rulewright.records.cells import listed
from rulewright.records.options import ReadOptions

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd

LONGEST_COMMENT = 1000

T = TypeVar("T")
FilePath = str | os.PathLike[str]


@dataclass(frozen=True)
class Added:
    """The statements as they were stored, and what a user should know of how they were merged."""

    rulebook: Rulebook
    notes: tuple[str, ...] = ()


class KnowledgeBase:
    """Rules and facts in one SQLite file. Each change is saved whole as it is made.

    Args:
        path: The file. With none, the knowledge base is in memory.
        create: Whether to make the file if there is none.
    """

    def __init__(self, path: FilePath | None = None, *, create: bool = True) -> None:
        self.path = None if path is None else _path(path)
        if create and self.path and self.path.suffix.lower() == ".rules" and not self.path.exists():
            raise DataError(f"{path} would be a knowledge base, but .rules is for rule text. Name it, say, NAME.kb.")
        self._attached: dict[str, Any] = {}  # what other parts keep for it and close with it, such as SPARQL's copies
        self._db = Database(self.path, create or not path)
        self._contents = Contents(self._db)
        self._factless_at: Stamp | None = None
        self._tables, self._history = self._contents.tables, self._contents.history
        try:
            if self._db.empty:
                with self.transaction():
                    self._contents.lay_out()
            if self.path:
                self._db.keep_current(Migration(self._contents))
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> KnowledgeBase:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<KnowledgeBase {self.path or 'in memory'}{', closed' * self.closed}>"

    def close(self) -> None:
        """Close the file, and end any process that SPARQL started. Every change has been saved already."""
        self._db.close()
        while self._attached:
            self._attached.popitem()[1].close()

    @property
    def closed(self) -> bool:
        return self._db.closed

    @property
    def stamp(self) -> object:
        """A value that differs after anyone has changed the knowledge base."""
        return self._db.stamp

    def changes_since(self, stamp: object, *, ids: bool = False) -> dict[str, Delta | None] | None:
        """The facts that each stored relation has gained and lost. One that has not changed is left out.

        None stands for a change that is not known fact by fact: in place of a relation's `Delta` after a large one,
        and in place of them all after another writer's, a rollback or an undo.

        Args:
            stamp: What `stamp` gave at the time to compare with.
            ids: Whether each row starts with the fact's number, as in `rows`.
        """
        with self.snapshot():
            changes = self._db.feed.between(stamp, self._db.stamp, ids) if isinstance(stamp, Stamp) else None
        return changes and {name: delta for name, delta in changes.items() if name != QUADS}

    def snapshot(self) -> AbstractContextManager[None]:
        """Reads inside this block all see one state. Writers wait for it to end."""
        return self._db.reading()

    def transaction(self) -> AbstractContextManager[None]:
        """Changes inside this block are saved together when it ends, or not at all if it raises."""
        return self._db.writing()

    def copy_to(self, path: FilePath) -> None:
        """Save the whole knowledge base, versions and all, as a new file at `path`. Others may use it meanwhile."""
        self._db.copy_to(_path(path))

    def undo(self) -> str:
        """Take back the last change made through this object, and say what it was."""
        return self._db.undo()

    @property
    def rulebook(self) -> Rulebook:
        """Every stored statement, with the origin of each learned decision."""
        with self.snapshot():
            return self._handed_out(self._history.latest().rulebook)

    def _handed_out(self, rulebook: Rulebook) -> Rulebook:
        home = self._history.home
        if not home.had_facts and (stamp := self._db.stamp) != self._factless_at:
            home.had_facts, self._factless_at = self._contents.has_own_facts(), stamp
        return rulebook

    @classmethod
    def _of_facts(cls, db: Database, rulebook: Rulebook) -> KnowledgeBase | None:
        """See `Home.copy_with`."""
        with db.reading():
            if not Contents(db).has_own_facts():
                return None
            copy = cls()
            copy._db.become_copy_of(db)
        copy._contents = Contents(copy._db)
        copy._tables, copy._history = copy._contents.tables, copy._contents.history
        if rulebook != copy.rulebook:
            with copy.transaction():
                copy._contents.set_rules(rulebook, (), "set beside the facts")
        return copy

    def add(self, rules: Rulebook | str, *, replace: bool = False, comment: str = "") -> Added:
        """Store rules. Each takes the place of any stored one of its name.

        Args:
            rules: A rulebook, or rule text.
            replace: Make these all the rules.
            comment: Why, to be kept in the version's `change`.
        """
        if not isinstance(rules, Rulebook | str):
            hint = "Pass its .rulebook." if hasattr(rules, "rulebook") else "For a file, use load()."
            raise DataError(f"add() takes a rulebook or rule text, not {type(rules).__name__}. {hint}")
        if isinstance(rules, str) and re.fullmatch(r"[^\n#]+\.rules", rules):
            raise DataError(f"add() takes a rulebook or rule text. For a file, use load({rules!r}).")
        with self.transaction():
            state = self._history.latest()
            old = Rulebook() if replace else state.rulebook
            known = Rulebook((*old.statements, *(m.Prefix(*each) for each in self.prefixes.items())))
            new = parse(rules, known=known) if isinstance(rules, str) else rules
            merged = merge(old, state.inferred, new, self.path)
            change = _commented(f"added {summary(merged.added)}", comment)
            stored = self._contents.set_rules(merged.whole, merged.inferred, change).rulebook
        stale = stale_notices(stored).values() if merged.added.derived else ()
        return Added(merged.added, (*merged.notes, *equal_fact_notes(old, new.statements), *stale))

    def revise(self, text: str, *, comment: str = "") -> Rulebook:
        """Store an edited copy of all the rules. A learned decision that was left alone keeps its origin.

        Args:
            text: The whole rule text. What it leaves out is removed.
            comment: Why, to be kept in the version's `change`.
        """
        with self.transaction():
            state = self._history.latest()
            new = parse(text, known=Rulebook(tuple(m.Prefix(*each) for each in self.prefixes.items())))
            new = Rulebook(new.statements, origins_still_true(state.rulebook, new))
            inferred = still_inferred(state.rulebook, state.inferred, new)
            edited = [each.within or each.name for each in edits(state.rulebook, new)]
            what = listed(dict.fromkeys(filter(None, edited)), 3) or "the rules"
            return self._contents.set_rules(new, inferred, _commented(f"edited {what}", comment)).rulebook

    def for_mining(self, table: Table, options: ReadOptions | None = None) -> Rulebook:
        """The rulebook to mine a newer table with: less the constraints mined before, and with domains that fit.

        Args:
            table: The newer table, as a frame or a path.
            options: How its cells are written.
        """
        from rulewright.records.read import read_table

        with self.snapshot():
            state = self._history.latest()
        frame = read_table(table, expect=state.rulebook.attributes.values(), options=options)
        return for_mining(state.rulebook, state.inferred, frame, options)

    def declare(self, attribute: str, /, **fields: Unpack[AttributeKeywords]) -> m.Attribute:
        """Change a stored attribute for every decision.

        Args:
            attribute: Its name.
            fields: The settings to change, as for `Rulebook.declare`. None takes one away.
        """
        with self.transaction():
            state = self._history.latest()
            rulebook = state.rulebook.declare(attribute, **fields)
            inferred = state.inferred - ({attribute} if fields.keys() & READING else set())
            self._contents.set_rules(rulebook, inferred, f"declared {attribute}")
        return rulebook.attributes[attribute]

    def replace_rule(self, name: str, rule: int | str, text: str) -> None:
        """Put another rule in the place of one.

        Args:
            name: A decision or a relation.
            rule: Which of its rules: a number from 1, a decision's rule by name, or a relation's rule in full.
            text: The new rule. In a decision it keeps the old one's name, unless it has its own.
        """
        if not isinstance(text, str):
            raise DataError(f"A rule is text, not {type(text).__name__}.")
        self._edit_rule(name, rule, text)

    def _edit_rule(self, name: str, rule: int | str, text: str | None) -> None:
        change = f"{'removed' if text is None else 'replaced'} a rule of {name}"
        with self.transaction():
            state = self._history.latest()
            self._contents.set_rules(single_rules.edited(state.rulebook, name, rule, text), state.inferred, change)

    def remove(self, name: str, rule: int | str | None = None) -> None:
        """Remove a named statement, a learned decision with its scores and range, or a relation with facts and rules.

        Args:
            name: What to remove.
            rule: Remove only this rule of that decision or relation, given as for `replace_rule`.
        """
        if rule is not None:
            return self._edit_rule(name, rule, None)
        with self.transaction():
            if view := self._contents.rdf.get(name):
                self._contents.rdf.retract(view, [{}])
                self._contents.rdf.drop_empty([view.predicate] if view.predicate else self._contents.rdf.predicates())
            state, table = self._history.latest(), None if view else self._contents.changeable(name)
            titles = [title(each) for each in state.rulebook.statements]
            if name not in titles and not table and not view:
                hint = did_you_mean(name, {*titles, *self._tables.all()} - {None})
                raise DataError(f'Nothing named "{name}" is stored.{hint}')
            if table:
                self._tables.drop(table)
            scores = own_scores(state.rulebook, {name} & {each.decision for each in state.rulebook.origins})
            ends = learned_ranges(state.rulebook, [name])
            statements = tuple(
                each
                for each, found in zip(state.rulebook.statements, titles)
                if found != name and not (isinstance(each, m.Score | m.Let) and found in scores | ends)
            )
            named = state.rulebook.attributes | state.rulebook.derived
            if name in named and (
                readers := [title(each) or show(each) for each in statements if {name, *ends} & read_by([each])]
            ):
                raise DataError(f'"{name}" is read by {listed(readers)}. Remove or change that first.')
            origins = tuple(each for each in state.rulebook.origins if each.decision != name)
            self._contents.set_rules(Rulebook(statements, origins), state.inferred - {name}, f"removed {name}")
            if name not in titles:
                self._db.say(f"removed {name}")

    def versions(self) -> list[Version]:
        """Every state that the rulebook has had, oldest first."""
        with self.snapshot():
            return self._history.versions()

    def version(self, number: int) -> Rulebook:
        """The rules of an earlier version. An engine reads them beside the inserted and loaded facts of today.

        Args:
            number: The version's number, as `versions` lists it.
        """
        with self.snapshot():
            return self._handed_out(self._history.at(number).rulebook)

    def restore(self, number: int, *, comment: str = "") -> Rulebook:
        """Make an earlier rulebook the current one, as a new version. Inserted and loaded facts stay.

        Args:
            number: The version, as `versions` lists it.
            comment: Why, to be kept in the new version's `change`.
        """
        with self.transaction():
            state = self._history.at(number)
            change = _commented(f"restored version {number}", comment)
            self._contents.set_rules(state.rulebook, state.inferred, change, state)
        return state.rulebook

    @property
    def relations(self) -> dict[str, m.Relation]:
        """Every stored relation: those of RDF, and the declared, inserted and built-in ones."""
        with self.snapshot():
            return self._contents.relations()

    def insert(self, relation: str, facts: Table, *, replace: bool = False) -> int:
        """Add facts, and count them.

        Args:
            relation: Its name. A new relation is declared from the facts.
            facts: A frame, a file, rows or mappings.
            replace: Put them in the place of the relation's facts, other than those that the rulebook states.
        """
        with self.transaction():
            if relation == TRIPLE:
                facts = list(facts) if isinstance(facts, Iterator) else _read_if_path(facts, None)
                if self._contents.triples.takes(facts):
                    added = self._contents.triples.insert(intake.gather(facts, PLACES), replace)
                    self._db.say(f"put {counted(added, 'fact')} into {relation}")
                    return added
            table = self._contents.changeable(relation)
            facts = _read_if_path(facts, table.relation if table else None)
            given = intake.gather(facts, table.names if table else self._contents.unstored().get(relation))
            if replace:
                table = self._contents.clear(table, NOT_STATED)
            if table is None:
                table = self._contents.create(intake.declare(relation, given))
            added, _ = self._contents.insert(table, given)
            self._db.say(f"put {counted(added, 'fact')} into {relation}" + ", in place of the others" * replace)
        return added

    def retract(self, relation: str, facts: Table | None = None, /, **values: Any) -> int:
        """Remove every fact that matches, and count them. One that the rulebook states is taken out of it.

        Args:
            relation: Its name.
            facts: A frame, a file, rows or mappings. Frames and mappings may name only some attributes.
            values: In place of `facts`, the values of some attributes.
        """
        if (facts is None) == (not values):
            raise DataError('Say which facts to retract: give either rows, or values such as customer="c7".')
        with self.transaction():
            facts = _read_if_path(facts, self.relations.get(relation))
            return self._contents.retract(relation, values or facts)

    def rows(
        self,
        relation: str,
        columns: Iterable[str] | None = None,
        where: Mapping[str, Any] | None = None,
        *,
        ids: bool = False,
    ) -> list[tuple[Any, ...]]:
        """A relation's stored facts as tuples, with None for a missing value.

        Args:
            relation: Its name.
            columns: The attributes to give, if not all.
            where: Give only the facts that have these values of these attributes.
            ids: Start each row with the fact's number.
        """
        with self.snapshot():
            return self._contents.rows(relation, columns, where or {}, ids)

    def count(self, relation: str) -> int:
        """How many stored facts `relation` has."""
        with self.snapshot():
            return self._contents.count(relation)

    def facts(self, relation: str) -> pd.DataFrame:
        """The stored facts of `relation`, as a frame."""
        from rulewright.kb.frames import frame

        with self.snapshot():
            rows = self.rows(relation)
            return frame([each.name for each in self.relations[relation].columns], zip(*rows))

    def search(self, values: Mapping[str, Any] | None = None, /, **more: Any) -> pd.DataFrame:
        """The arcs of every fact, of any relation, that has some values.

        Args:
            values: The value of each attribute to search by.
            more: The same, as keywords.
        """
        with self.snapshot():
            return network.search(self._contents, {**(values or {}), **more})

    def graph(self, relations: Iterable[str] | None = None) -> nx.MultiDiGraph:
        """The semantic network of these `relations`, or of all: an arc from each fact to each of its values."""
        with self.snapshot():
            return network.graph(self._contents, relations)

    def load(
        self,
        path: FilePath,
        *,
        relation: str | None = None,
        replace: bool = False,
        options: ReadOptions | None = None,
        graph: str | None = None,
        base: str | None = None,
        entailment: Entailment | None = None,
    ) -> Loaded:
        """Add a file of rules, RDF or a table. What an earlier load of that file brought is replaced.

        Args:
            path: The file. Its ending says what it holds.
            relation: For a table, its relation, if not the one named by the file.
            replace: Keep only this file's rules, and only its facts in the relations that it fills.
            options: For a table, how it is written.
            graph: For RDF, the IRI of a named graph, which takes the triples that the file puts in none.
            base: For RDF, the IRI that relative ones are resolved by. By default it is the file's own.
            entailment: Also add the rules of "rdfs" or of "owl-rl", so that queries see what follows from the RDF.
        """
        return self.load_all(
            [path], relation=relation, replace=replace, options=options, graph=graph, base=base, entailment=entailment
        )[0]

    def load_all(
        self,
        paths: Iterable[FilePath],
        *,
        relation: str | None = None,
        replace: bool = False,
        options: ReadOptions | None = None,
        graph: str | None = None,
        base: str | None = None,
        entailment: Entailment | None = None,
        progress: Callable[[str], None] = lambda text: None,
    ) -> list[Loaded]:
        """Load several files as one change: all of them, or none.

        Args:
            paths: The files, in the order in which to load them.
            replace: Put them in the place of what was stored. They do not replace each other.
            relation, options, graph, base, entailment: As for `load`.
            progress: Is called with a line of text before each file.
        """
        loaded: list[Loaded] = []
        rules = entailment and entailment_rules(entailment)
        settings = LoadSettings(relation, options, graph, base)
        with self.transaction():
            for path in map(_path, paths):
                progress(f"Loading {path}")
                loaded.append(load(self._contents, path, settings, Replacing(replace, loaded)))
            if rules:
                self.add(rules)
                if not self._contents.rdf.get(TRIPLE):
                    raise DataError(f'These rules need "{TRIPLE}" for RDF, but a relation of your own has that name.')
        return loaded

    @property
    def prefixes(self) -> dict[str, str]:
        """The prefixes that a query may use: the standard ones, those of the loaded files and those of the rules."""
        with self.snapshot():
            return dict(self._contents.prefixes())

    def export(self, format: str = "rules") -> str:
        """The rule text, or the rules and facts as RDF.

        Args:
            format: "rules", or for RDF "turtle", "ntriples", "jsonld", "trig", "nquads" or "rdfxml".
        """
        if format == "rules":
            return str(self.rulebook)
        from rulewright.kb.rdf.writing import write_rdf

        with self.snapshot():
            return write_rdf(self._contents, format)


def _commented(change: str, comment: str) -> str:
    if not isinstance(comment, str) or len(comment) > LONGEST_COMMENT:
        raise DataError(f"A comment is text of at most {LONGEST_COMMENT:,} characters.")
    return f"{change}: {' '.join(comment.split())}" if comment.strip() else change


def _path(path: FilePath) -> Path:
    if not isinstance(path, str | os.PathLike) or not os.fspath(path) or "\0" in os.fspath(path):
        raise DataError(f"Expected the path of a file, but got {path!r:.60}.")
    return Path(path).expanduser()


def _read_if_path(facts: Any, relation: m.Relation | None) -> Any:
    """The table in a file, read for this relation's columns or else typed by its cells. Other facts are left alone."""
    if not isinstance(facts, str | os.PathLike):
        return facts
    from rulewright.records.read import read_table, typed_frame

    frame = read_table(facts, expect=relation.columns) if relation else typed_frame(facts)
    for note in frame.attrs.get("notes", ()):  # `insert` gives only a count, and a row must not vanish without a word.
        warnings.warn(f"{facts}: {note}", stacklevel=3)
    return frame


def open_kb(path: FilePath, *, writing: bool = False) -> KnowledgeBase:
    """The knowledge base in this file, or for a file of rules one in memory that holds them.

    Args:
        path: A knowledge base or a file of rules, which must exist.
        writing: Refuse a file of rules, since changes would not reach it.
    """
    if not holds_rules(file := _path(path)):
        return KnowledgeBase(file, create=False)
    if writing:
        raise DataError(
            f"{path} is rule text. Edit it, or load it into a knowledge base: rulewright load NAME.kb {path}"
        )
    kb = KnowledgeBase()
    kb.add(read_rules(file))
    return kb


def read_rulebook(path: FilePath) -> Rulebook:
    """The rulebook in the knowledge base or the file of rules at `path`."""
    if holds_rules(file := _path(path)):
        return read_rules(file)
    with KnowledgeBase(file, create=False) as kb:
        return kb.rulebook


def update(path: FilePath, change: Callable[[KnowledgeBase], T]) -> T:
    """Make a change as one transaction. A new file appears only once it holds the whole change."""
    file = _path(path)
    if not os.path.lexists(file) and file.absolute().parent.is_dir() and file.suffix.lower() != ".rules":
        draft = file.with_name(f".{file.name[:100]}.{os.urandom(6).hex()}.tmp")
        try:
            with KnowledgeBase(draft) as kb, kb.transaction():
                result = change(kb)
            try:
                os.link(draft, file)  # Unlike renaming, this fails if another writer has made the file meanwhile.
                return result
            except OSError:
                pass  # So it has, or the disk has no links. Either way the change is made in place.
        except Error as error:
            error.args = tuple(
                arg.replace(str(draft), str(file)) if isinstance(arg, str) else arg for arg in error.args
            )
            raise
        finally:
            for leftover in (draft, Path(f"{draft}-journal")):
                if leftover.exists():
                    leftover.unlink()
    with KnowledgeBase(file) as kb, kb.transaction():
        return change(kb)
