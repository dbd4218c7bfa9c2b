"""Questions about facts, stored and derived."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from threading import RLock
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from rulewright.engine.chaining.fact_source import Database
from rulewright.engine.chaining.seminaive import Solver
from rulewright.engine.chaining.tables import IdTable, ordered
from rulewright.engine.chaining.values import Values
from rulewright.errors import DataError, RuleError
from rulewright.grammar import model as m
from rulewright.grammar.datalog.goals import Derivation, Match
from rulewright.grammar.datalog.program import lower_query
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.parser import Unfinished, read

if TYPE_CHECKING:
    import pandas as pd

    from rulewright.kb.store import KnowledgeBase

SORTED = 50_000  # Up to so many answers come in order.


@dataclass(frozen=True)
class Answers:
    """A table of ids, with what it takes to show it."""

    names: tuple[str, ...]
    types: Sequence[m.Attribute | None]
    table: IdTable
    values: Values

    def rows(self) -> list[tuple[Any, ...]]:
        listed, rows = self.values.listed, self._ordered().rows
        columns = [[listed[row[at]] for row in rows] for at in range(len(self.names))]
        for cells, kind in zip(columns, self.types):
            if kind and kind.type == "number":
                cells[:] = [float(cell) if type(cell) is int else cell for cell in cells]
        return list(zip(*columns)) if columns else list(rows)

    def frame(self) -> pd.DataFrame:
        from rulewright.engine.chaining.frames import to_frame

        return to_frame(self._ordered(), self.values, self.names, self.types)

    def _ordered(self) -> IdTable:
        return ordered(self.table, self.values) if 1 < self.table.size <= SORTED else self.table


def query(kb: KnowledgeBase, text: str, *, max_facts: int | None = None) -> pd.DataFrame:
    """The distinct answers to `find ...`, with a column for each variable. Rules before it hold for this query only.

    A query without variables gives one row if it holds, and none if not.
    """
    with asking(kb, text, max_facts) as (solver, question, types):
        return _answers(solver, question, types).frame()


def query_rows(
    kb: KnowledgeBase, text: str, *, max_facts: int | None = None
) -> tuple[tuple[str, ...], list[tuple[Any, ...]]]:
    """The same as `query`, as column names and tuples, without loading pandas."""
    with asking(kb, text, max_facts) as (solver, question, types):
        found = _answers(solver, question, types)
        return found.names, found.rows()


def derived(kb: KnowledgeBase, names: Iterable[str] | None = None) -> dict[str, pd.DataFrame]:
    """Every fact of those relations, of the named ones or of all, that the knowledge base does not hold in full."""
    with _opened(kb) as database:
        solver, logic = Solver(database, kb), database.logic
        wanted = logic.columns.keys() if names is None else set(names)
        own = [name for name in logic.columns if name in logic.rules or name not in database.stored]
        return {name: _relation(solver, name).frame() for name in own if name in wanted}


def extensions(
    rulebook: Rulebook, kb: KnowledgeBase | None, names: Iterable[str]
) -> dict[str, tuple[tuple[str, ...], list[tuple[Any, ...]]]]:
    """The column names and the facts of each of these relations, under a rulebook's rules."""
    if not (names := list(names)):
        return {}
    with kb.snapshot() if kb else nullcontext():
        solver = Solver(Database(rulebook, kb), kb)
        return {name: ((found := _relation(solver, name)).names, found.rows()) for name in names}


@contextmanager
def asking(
    kb: KnowledgeBase, text: str, max_facts: int | None = None
) -> Iterator[tuple[Solver, Derivation, list[m.Attribute | None]]]:
    """A solver over one state of the knowledge base, the text's query as goals, and the kind of each answer."""
    *statements, question = _read(text)
    with _opened(kb) as database:
        for each in statements:
            if not isinstance(each, m.Clause | m.Fact) or (
                isinstance(each, m.Fact) and each.atom.relation in database.stored
            ):
                raise RuleError(
                    'A query is one "find", after any rules for its own use. It stores nothing.', each.place
                )
        if statements:
            database = database.beside(kb, statements)
        lowered, typing, types = lower_query(question, database.logic)
        solver = Solver(database, kb, max_facts)
        solver.orders = typing.orders
        yield solver, lowered, types


def _read(text: str) -> list[Any]:
    """A text's statements, of which the last is a query. The final full stop may be left out, and a lone `find` too."""
    if not isinstance(text, str):
        raise DataError(f"A query is text, not {type(text).__name__}.")
    if re.match(r"\s*(select\s|ask\s*\{|prefix\s|construct\s*\{)", text, re.IGNORECASE):
        raise DataError('This looks like SPARQL, so run it with "sparql". A query here starts with "find".')
    if text.strip() and not re.search(r"(^|[\s.])find\b", re.sub(r'"(\\.|[^"\\])*"', "", text)):
        text = "find " + text
    try:
        statements = read(text)
    except Unfinished as unfinished:
        try:
            statements = read(text + "\n.")
        except RuleError:
            raise unfinished from None
    if not statements or not isinstance(statements[-1], m.Query):
        raise RuleError("A query ends with a question, such as: find watched(?who).")
    return statements


@dataclass
class _Cache:
    lock: RLock = field(default_factory=RLock)
    stamp: object = None
    database: Database | None = None


_CACHES: WeakKeyDictionary[KnowledgeBase, _Cache] = WeakKeyDictionary()


@contextmanager
def _opened(kb: KnowledgeBase) -> Iterator[Database]:
    """The knowledge base as it is now. Facts that were read stay in memory until it changes; derived ones do not."""
    cache = _CACHES.setdefault(kb, _Cache())
    with kb.snapshot(), cache.lock:
        if cache.database is None or cache.stamp != kb.stamp:
            cache.database, cache.stamp = Database(kb.rulebook, kb), kb.stamp
        database, cache.database = cache.database, None
        try:
            yield database
        except RuleError:
            cache.database = database
            raise
        # A query that was stopped may have left the values half updated, and computed numbers pile up among them.
        cache.database = database if len(database.values.listed) < 200_000 + database.cells else None


def _answers(solver: Solver, question: Derivation, types: Sequence[m.Attribute | None]) -> Answers:
    return Answers(tuple(map(str, question.head.terms)), types, solver.answers(question), solver.values)


def _relation(solver: Solver, name: str) -> Answers:
    database, logic = solver.database, solver.database.logic
    database.require([Match(name, ())])
    every = tuple(range(len(logic.columns[name])))
    table = solver.all(name) if database.derives(name) else database.table(solver.kb, name, every, {})[0]
    return Answers(logic.columns[name], logic.typing.columns[name], table, solver.values)
