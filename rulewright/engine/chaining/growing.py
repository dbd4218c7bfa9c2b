"""A relation while it is being derived."""

from __future__ import annotations

from sys import modules
from typing import Any

from rulewright.engine.chaining.tables import Fixed, IdTable, arrays, concat, select, small
from rulewright.engine.chaining.values import Row, Values
from rulewright.engine.chaining.versions import Facts, Lookup

ROUND = 20  # what a round costs, in rows
SMALL_WORK = 20_000  # rows. A recursion with fewer is over too soon for numba to matter.
# Loading numba takes as long as so many rows take as tuples, and `ARRAY_SPEED` times as many in arrays.
LOADING = 600_000
ARRAY_SPEED = 10


class Meter:
    """Counts the rows that a recursion handles, to say when loading numba pays."""

    earlier = 0  # rows of this process's recursions, other than small ones

    def __init__(self) -> None:
        self.work = self._cost = 0
        self._expects_more = Meter.earlier > LOADING  # A process that has done much of this is likely to do more.

    def add(self, rows: int) -> None:
        self.work += rows + ROUND
        self._cost += ROUND + (rows if small(rows) else rows // ARRAY_SPEED)
        if self.work > SMALL_WORK:
            Meter.earlier += rows + ROUND

    @property
    def heavy(self) -> bool:
        """Whether to use the compiled kernels. Once they are loaded, calling them costs little."""
        if has_kernels():
            return self.work > SMALL_WORK // 10
        return self._cost > LOADING or (self._expects_more and self.work > SMALL_WORK)


def has_kernels() -> bool:
    return "rulewright.engine.chaining.fact_sets" in modules


class Growing:
    """A set of facts that only gains members, beyond those of its `base`."""

    def __init__(self, width: int, values: Values, meter: Meter, base: Facts | None = None) -> None:
        self.width, self.values, self.meter, self.base = width, values, meter, base
        # To tell which rows are new, the facts are in a set of tuples, or once a large piece comes, in a packed set.
        self._seen: set[Row] = set()
        self._packed: Any = None
        self._is_compiled = False
        # To be joined with, they are in tables as well.
        self._tiers: list[IdTable] = []
        self._recent: list[IdTable] = []

    def add(self, table: IdTable) -> IdTable:
        """Add the rows, and return those that are new."""
        if self.base and not (table := self.base.lacking(table)).size:
            return table
        ids = len(self.values.listed)
        outgrown = self._packed and ids > self._packed.room
        if outgrown or (self.width and not small(table.size) and not self._is_compiled):
            self._pack(table, ids, outgrown)
        if self._packed:
            new = self._packed.add(table)
        else:
            seen = self._seen
            new = IdTable(self.width, [row for row in dict.fromkeys(table.rows) if row not in seen], unique=True)
            seen.update(new.rows)
        if new.size:
            self._recent.append(new)
        return new

    def _pack(self, sample: IdTable, ids: int, outgrown: bool) -> None:
        """Move the facts to the kind of set that the work so far repays."""
        if self.meter.heavy:
            from rulewright.engine.chaining.fact_sets import packed_set

            self._packed, self._is_compiled = packed_set(sample, ids), True
        elif outgrown or not self._packed:
            self._packed = arrays().SortedSet(self.width, ids)
        else:
            return
        self._seen = set()
        if (known := self.whole()).size:
            self._packed.add(known)

    def read(self, lookup: Lookup, bound: IdTable) -> list[IdTable]:
        own = [select(tier, lookup.fixed).view(lookup.positions, False) for tier in self._merged()]
        return own + self.base.read(lookup, bound) if self.base else own

    def pieces(self, fixed: Fixed) -> list[IdTable]:
        own = [select(tier, fixed) for tier in self._merged()]
        return own + self.base.pieces(fixed) if self.base else own

    def _merged(self) -> list[IdTable]:
        """The facts so far, in tables that at least halve in size. So each fact is indexed only log n times."""
        if self._recent:
            merged, self._recent = self._recent, []
            size = sum(part.size for part in merged)
            while self._tiers and self._tiers[-1].size < 2 * size:
                size += self._tiers[-1].size
                merged.insert(0, self._tiers.pop())
            self._tiers.append(concat(self.width, merged))
        return self._tiers

    def whole(self) -> IdTable:
        """The facts that were added."""
        table = concat(self.width, self._tiers + self._recent)
        table.unique = True
        return table
