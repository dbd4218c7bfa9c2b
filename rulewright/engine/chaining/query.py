"""Questions about facts, stored and derived."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from rulewright.engine.chaining.equal_amounts import Check, checks_for
from rulewright.engine.chaining.fact_source import Database, Pattern
from rulewright.engine.chaining.memory import Memory, opened
from rulewright.engine.chaining.solver import Solver
from rulewright.engine.chaining.tables import IdTable, Rank, ordered
from rulewright.engine.chaining.values import Values
from rulewright.engine.chaining.versions import Facts
from rulewright.errors import DataError, RuleError
from rulewright.grammar import model as m
from rulewright.grammar.datalog.goals import Derivation, Goal, Match
from rulewright.grammar.datalog.program import lower_query
from rulewright.grammar.datalog.types import firm
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.parser import Unfinished, read
from rulewright.grammar.text.printer import identifier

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
    order: Sequence[Rank] = ()
    limit: int | None = None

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
        if not self.order and self.limit is None and self.table.size > SORTED:
            return self.table
        if (key := ("ordered", repr(self.order), self.limit)) not in self.table.kept:
            self.table.kept[key] = ordered(self.table, self.values, self.order, self.limit)
        return self.table.kept[key]


class Question(NamedTuple):
    """A query, lowered and checked."""

    rule: Derivation
    types: list[m.Attribute | None]  # of its answers
    orders: Mapping[Goal, tuple[m.Value, ...]]
    database: Database  # with any rules of its own
    signature: str
    checks: list[Check]

    @property
    def ranks(self) -> list[Rank]:
        """What its `order by` asks for."""
        found = []
        for key in self.rule.source.order if isinstance(self.rule.source, m.Query) else ():
            kind = self.types[at := self.rule.head.terms.index(key.variable.name)]
            found.append(Rank(at, key.descending, kind.values if kind and kind.ordered else ()))
        return found


def query(kb: KnowledgeBase, text: str, *, max_facts: int | None = None) -> pd.DataFrame:
    """The distinct answers to `find ...`, with a column for each variable. Rules before it hold for this query only.

    A query without variables gives one row if it holds, and none if not.
    """
    with asking(kb, text, max_facts) as (solver, question):
        return _answers(solver, question).frame()


def query_rows(
    kb: KnowledgeBase, text: str, *, max_facts: int | None = None
) -> tuple[tuple[str, ...], list[tuple[Any, ...]]]:
    """The same as `query`, as column names and tuples, without loading pandas."""
    with asking(kb, text, max_facts) as (solver, question):
        found = _answers(solver, question)
        return found.names, found.rows()


def derived(kb: KnowledgeBase, names: Iterable[str] | None = None) -> dict[str, pd.DataFrame]:
    """Every fact of those relations, of the named ones or of all, that the knowledge base does not hold in full."""
    with opened(kb) as memory:
        solver, own = Solver(memory, kb), unstored(memory.database)
        wanted = set(own if names is None else names)
        return {name: _relation(solver, name).frame() for name in own if name in wanted}


def unstored(database: Database) -> list[str]:
    """The relations that the knowledge base does not hold in full."""
    return [name for name in database.logic.columns if name in database.logic.rules or name not in database.stored]


def extensions(
    rulebook: Rulebook, kb: KnowledgeBase | None, names: Iterable[str]
) -> dict[str, tuple[tuple[str, ...], list[tuple[Any, ...]]]]:
    """The column names and the facts of each of these relations, under a rulebook's rules."""
    if not (names := list(names)):
        return {}
    with opened(kb) if kb else nullcontext(Memory(Database(rulebook, None))) as memory:
        is_current = rulebook is memory.database.rulebook
        solver = Solver(memory, kb, database=None if is_current else Database(rulebook, kb, memory.database.facts))
        return {name: ((found := _relation(solver, name)).names, found.rows()) for name in names}


def check_sums(kb: KnowledgeBase, is_added: Callable[[str, str], bool]) -> None:
    """Refuse what `find` would refuse of a sum over each derived relation's argument that `is_added` picks by name."""
    with opened(kb) as memory:
        logic = memory.database.logic
    for relation in logic.rules:
        for name, column in zip(logic.columns[relation], logic.typing.columns[relation]):
            may_be_number = not firm(column) or column.type in ("number", "integer")
            if may_be_number and is_added(relation, name):
                total = f"find ?total = sum(?amount for {identifier(relation)}({identifier(name)}: ?amount))."
                with asking(kb, total):
                    pass  # The check is made on the way in, and the sum itself is not needed.


@contextmanager
def asking(kb: KnowledgeBase, text: str, max_facts: int | None = None) -> Iterator[tuple[Solver, Question]]:
    """A solver over one state of the knowledge base, and the text's query."""
    if not isinstance(text, str):
        raise DataError(f"A query is text, not {type(text).__name__}.")
    with opened(kb) as memory:
        key = (text, *kb.prefixes.items()) if ":" in text else (text,)
        if key not in memory.questions:
            memory.questions[key] = _lower(kb, text, memory.database)
        question = memory.questions[key]
        solver = Solver(memory, kb, max_facts, question.database)
        solver.orders = question.orders
        solver.check_amounts(question.checks)
        yield solver, question


def _lower(kb: KnowledgeBase, text: str, database: Database) -> Question:
    *statements, asked = (each for each in read_query(text, kb.prefixes) if not isinstance(each, m.Prefix))
    for each in statements:
        is_stored_fact = isinstance(each, m.Fact) and each.atom.relation in database.stored
        if is_stored_fact or not isinstance(each, m.Clause | m.Fact):
            raise RuleError('A query is one "find", after any rules for its own use. It stores nothing.', each.place)
    if statements:
        database = database.beside(kb, statements)
    rule, typing, types = lower_query(asked, database.logic)
    signature = database.describe([rule], typing.orders)
    return Question(rule, types, typing.orders, database, signature, checks_for(rule.body, asked, database))


def read_query(text: str, prefixes: dict[str, str]) -> list[Any]:
    """A text's statements, of which the last is a query. The final full stop may be left out, and a lone `find` too."""
    if re.match(r"\s*(select\s|ask\s*\{|prefix\s[^>]*>(?!\s*\.)|construct\s*\{)", text, re.IGNORECASE):
        raise DataError('This looks like SPARQL, so run it with "sparql". A query here starts with "find".')
    if text.strip() and not re.search(r"(^|[\s.])find\b", re.sub(r'"(\\.|[^"\\])*"', "", text)):
        text = "find " + text
    try:
        statements = read(text, prefixes=prefixes)
    except Unfinished as unfinished:
        try:
            statements = read(text + "\n.", prefixes=prefixes)
        except RuleError:
            raise unfinished from None
    if not statements or not isinstance(statements[-1], m.Query):
        raise RuleError("A query ends with a question, such as: find watched(?who).")
    return statements


def _answers(solver: Solver, question: Question) -> Answers:
    table, asked = solver.answers(question.rule, question.signature), question.rule.source
    assert isinstance(asked, m.Query)
    names = tuple(map(str, question.rule.head.terms))
    return Answers(names, question.types, table, solver.values, question.ranks, asked.limit)


def all_facts(solver: Solver, name: str) -> Facts:
    """Every fact of a relation, stored and derived."""
    database = solver.database
    database.require([Match(name, ())])
    if database.derives(name):
        solver.check_amounts(checks_for((Match(name, ()),), None, database))
        return solver.all(name)
    return database.given(solver.kb, Pattern(name, tuple(range(len(database.logic.columns[name]))), ())).facts


def _relation(solver: Solver, name: str) -> Answers:
    table, logic = all_facts(solver, name).table(), solver.database.logic
    return Answers(logic.columns[name], logic.typing.columns[name], table, solver.values)
