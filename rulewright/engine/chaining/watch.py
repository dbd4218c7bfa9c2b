"""What changes to a knowledge base have added to its relations and taken from them, derived facts included."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from rulewright.engine.chaining.memory import opened
from rulewright.engine.chaining.query import Answers, all_facts, unstored
from rulewright.engine.chaining.solver import Solver
from rulewright.engine.chaining.tables import IdTable, distinct, empty, from_cells
from rulewright.engine.chaining.values import Values
from rulewright.engine.chaining.versions import Facts
from rulewright.errors import DataError
from rulewright.grammar import model as m

if TYPE_CHECKING:
    import pandas as pd

    from rulewright.kb.store import KnowledgeBase

Rows = list[tuple[Any, ...]]


class FactChanges(NamedTuple):
    """The facts that a relation has gained and lost, each as a frame with a column for each of its arguments."""

    added: pd.DataFrame
    removed: pd.DataFrame


class _Seen(NamedTuple):
    """A relation as it was at one time."""

    facts: Facts
    names: tuple[str, ...]
    types: Sequence[m.Attribute | None]
    values: Values

    def answers(self, table: IdTable) -> Answers:
        return Answers(self.names, self.types, table, self.values)

    def nothing(self) -> _Seen:
        return self._replace(facts=Facts(empty(self.facts.width), is_set=True))


class Watch:
    """Follows relations from the moment at which it is made. Nothing is worked out until `changes` is called.

    Args:
        kb: The knowledge base to follow.
        relations: Their names. The default is all that rules derive.
        max_facts: The most facts to derive, in place of the usual limits.
    """

    def __init__(self, kb: KnowledgeBase, relations: str | Iterable[str] | None = None, max_facts: int | None = None):
        if isinstance(relations, str):
            relations = [relations]
        self._kb, self._max_facts = kb, max_facts
        self._relations = tuple(relations) if isinstance(relations, Iterable) else relations
        if relations is not None and not (self._relations and all(isinstance(n, str) for n in self._relations)):
            raise DataError(f"Name the relations to watch, or none for all that rules derive, not {relations!r:.60}.")
        self._seen = self._look(must_exist=True)

    def __repr__(self) -> str:
        return f"<Watch {', '.join(self._seen) or 'no relations'}>"

    def changes(self) -> dict[str, FactChanges]:
        """What each relation has gained and lost since the last call. One that is as it was is left out."""
        return {name: FactChanges(new.frame(), gone.frame()) for name, (new, gone) in self._changes().items()}

    def changed_rows(self) -> dict[str, tuple[Rows, Rows]]:
        """The same as `changes`, with the facts added and removed as tuples."""
        return {name: (new.rows(), gone.rows()) for name, (new, gone) in self._changes().items()}

    def rows(self, relation: str) -> Rows:
        """The facts of `relation`, as they were at the last call of `changes`."""
        seen = self._seen.get(relation)
        return seen.answers(distinct(seen.facts.table())).rows() if seen else []

    def _look(self, must_exist: bool = False) -> dict[str, _Seen]:
        with opened(self._kb) as memory:
            solver, logic = Solver(memory, self._kb, self._max_facts), memory.database.logic
            names = self._relations or unstored(memory.database)
            return {
                name: _Seen(all_facts(solver, name), logic.columns[name], logic.typing.columns[name], solver.values)
                for name in names
                if must_exist or name in logic.columns
            }

    def _changes(self) -> dict[str, tuple[Answers, Answers]]:
        with self._kb.snapshot():  # Values are shared with queries, which may run in other threads.
            before, now, found = self._seen, self._look(), {}
            for name in before | now:
                old = before.get(name) or now[name].nothing()
                new = now.get(name) or old.nothing()
                added, removed = _difference(old, new)
                if added.table.size or removed.table.size:
                    found[name] = added, removed
            self._seen = now
        return found


def _difference(old: _Seen, new: _Seen) -> tuple[Answers, Answers]:
    if old.facts.width != new.facts.width:
        return new.answers(distinct(new.facts.table())), old.answers(distinct(old.facts.table()))
    facts = old.facts
    if old.values is not new.values:  # All was read afresh, so the ids have changed.
        rows, listed = facts.table().rows, old.values.listed
        facts = Facts(from_cells(new.values, [[listed[row[at]] for row in rows] for at in range(facts.width)]))
    change = new.facts.since(facts)
    return new.answers(change.added), old._replace(values=new.values).answers(change.removed)
