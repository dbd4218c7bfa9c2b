"""A relation's facts at one moment. A change makes a new version, which shares the old one's rows and indexes."""

from __future__ import annotations

from collections import Counter
from itertools import count
from typing import NamedTuple, Protocol

from rulewright.engine.chaining.tables import (
    Fixed,
    IdTable,
    Positions,
    among,
    concat,
    distinct,
    empty,
    join,
    less_few,
    select,
    without,
)

PATCH_SHARE = 32  # Changes are merged into the main table once they are this fraction of it.
LOGGED = 64  # changes that a version remembers

_numbers = count()


class Lookup(NamedTuple):
    """What a goal wants of a relation."""

    positions: Positions  # these columns, of which those that it has values for come first
    fixed: Fixed  # of the facts with these constants
    unique: bool  # whether repeated rows are of no use to it


class Readable(Protocol):
    """Facts that a pipeline can join with."""

    def read(self, lookup: Lookup, bound: IdTable) -> list[IdTable]:
        """At least the facts that start with a row of `bound`."""

    def pieces(self, fixed: Fixed) -> list[IdTable]:
        """The facts with these constants, and perhaps a few that have gone. They serve for estimates."""


class Change(NamedTuple):
    added: IdTable
    removed: IdTable
    touched: IdTable  # those, and any rows of which there may now be more or fewer copies


class _Logged(NamedTuple):
    before: int  # the number of the version that was changed
    touched: IdTable


class Facts:
    """The rows of `main` other than those `hidden`, and those `added`. Only stored facts have equal rows."""

    def __init__(self, main: IdTable, is_set: bool = False) -> None:
        self.is_set = is_set
        main.unique |= is_set
        self.main, self.width, self.size = main, main.width, main.size
        self.added = self.hidden = empty(main.width)
        self.number = next(_numbers)
        self._log: tuple[_Logged, ...] = ()
        self._selected: dict[Fixed, IdTable] = {}

    def table(self, fixed: Fixed = ()) -> IdTable:
        """The facts with these constants, as one table."""
        main = select(self.main, fixed)
        if not self.added.size and not self.hidden.size:
            return main
        if fixed not in self._selected:
            found = concat(self.width, (less_few(main, select(self.hidden, fixed)), select(self.added, fixed)))
            found.unique |= self.is_set
            self._selected[fixed] = found
        return self._selected[fixed]

    def pieces(self, fixed: Fixed) -> list[IdTable]:
        return [select(piece, fixed) for piece in (self.main, self.added) if piece.size]

    def read(self, lookup: Lookup, bound: IdTable) -> list[IdTable]:
        positions, fixed, unique = lookup
        if not positions and not fixed:
            return [IdTable(0, size=min(self.size, 1) if unique else self.size)]
        main, hidden = select(self.main, fixed), select(self.hidden, fixed)
        if not bound.width or (hidden.size and bound.size > main.size // 8):
            return [self.table(fixed).view(positions, unique)]
        if hidden.size:
            # Only whole rows can be told from those that are hidden, so fetch the few that are wanted.
            order = (*positions, *(at for at in range(self.width) if at not in positions))
            key = tuple(range(bound.width))
            rows = concat(self.width, join(distinct(bound), key, main.view(order, False), key, gaps=False))
            found = without(rows, hidden.view(order, False)).project(range(len(positions)))
        else:
            found = main.view(positions, unique)
        return [found, select(self.added, fixed).view(positions, unique)] if self.added.size else [found]

    def having(self, rows: IdTable) -> IdTable:
        """Those of these distinct rows that are facts."""
        in_main = without(among(rows, self.main), self.hidden)
        return distinct(concat(self.width, (in_main, among(rows, self.added))))

    def lacking(self, rows: IdTable) -> IdTable:
        """Those of these rows that are not facts."""
        return without(rows, self.having(rows))

    def changed(self, added: IdTable, removed: IdTable) -> Facts:
        """The version with these new rows, and without a copy of each removed one."""
        if not added.size and not removed.size:
            return self
        gone = distinct(removed)
        new = Facts(self.main, self.is_set)
        new.size = self.size + added.size - removed.size
        new.hidden = distinct(concat(self.width, (self.hidden, gone)))
        new.added = concat(self.width, (without(self.added, gone), added, self._other_copies(removed)))
        if new.added.size + new.hidden.size > self.size // PATCH_SHARE + 8:
            new = Facts(new.table(), self.is_set)
        log = [*self._log[-LOGGED:], _Logged(self.number, concat(self.width, (added, gone)))]
        while len(log) > 1 and sum(entry.touched.size for entry in log) > new.size:
            del log[0]
        new._log = tuple(log)
        return new

    def _other_copies(self, removed: IdTable) -> IdTable:
        """The equal rows that stay when these go."""
        if self.is_set or not removed.size:
            return empty(self.width)
        gone, every = distinct(removed), tuple(range(self.width))
        copies = Counter[tuple[int, ...]]()
        for rows, table in ((without(gone, self.hidden), self.main), (gone, self.added)):
            for piece in join(rows, every, table, every, gaps=True):
                copies.update(piece.rows)
        return IdTable(self.width, list((copies - Counter(removed.rows)).elements()))

    def since(self, old: Facts) -> Change:
        """What has changed since another version."""
        versions = [entry.before for entry in self._log]
        if old is self:
            touched = empty(self.width)
        elif old.number in versions:
            later = self._log[versions.index(old.number) :]
            touched = distinct(concat(self.width, (entry.touched for entry in later)))
        else:
            before, now = old.table(), self.table()
            added, removed = distinct(without(now, before)), distinct(without(before, now))
            repeated = [] if self.is_set and old.is_set else [repeats(before), repeats(now)]
            return Change(added, removed, distinct(concat(self.width, (added, removed, *repeated))))
        before, now = old.having(touched), self.having(touched)
        return Change(without(now, before), without(before, now), touched)


def repeats(table: IdTable) -> IdTable:
    """The second and later copies of each row."""
    if "repeats" not in table.kept:
        counts = Counter(table.rows if distinct(table).size < table.size else ())
        table.kept["repeats"] = IdTable(table.width, [row for row, copies in counts.items() for _ in range(copies - 1)])
    return table.kept["repeats"]
