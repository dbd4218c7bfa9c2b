"""A relation while it is being derived."""

from __future__ import annotations

from sys import modules
from typing import Any

from rulewright.engine.chaining.tables import Fixed, IdTable, concat, select, small
from rulewright.engine.chaining.values import Row, Values
from rulewright.engine.chaining.versions import Facts, Lookup

ROUND = 20  # what a round costs, in rows


class Meter:
    """Counts rows handled in Python, to say when loading numba, which takes as long as 600,000 of them, pays."""

    earlier = 0  # by this process's other recursions, other than small ones

    def __init__(self) -> None:
        self.work = 0

    def add(self, rows: int) -> None:
        self.work += rows + ROUND
        if self.work > 20_000:
            Meter.earlier += rows + ROUND

    @property
    def heavy(self) -> bool:
        return self.work > 2_000 if has_kernels() else self.work > 20_000 and Meter.earlier > 600_000


def has_kernels() -> bool:
    return "rulewright.engine.chaining.fact_sets" in modules


class Growing:
    """A set of facts that only gains members, beyond those of its `base`."""

    def __init__(self, width: int, values: Values, meter: Meter, base: Facts | None = None) -> None:
        self.width, self.values, self.meter, self.base = width, values, meter, base
        self._seen: set[Row] = set()
        self._packed: Any = None
        self._tiers: list[IdTable] = []
        self._recent: list[IdTable] = []

    def add(self, table: IdTable) -> IdTable:
        """Add the rows, and return those that are new."""
        if self.base and not (table := self.base.lacking(table)).size:
            return table
        ids = len(self.values.listed)
        outgrown = self._packed and ids > self._packed.room
        if outgrown or (not self._packed and self.width and not small(table.size) and self.meter.heavy):
            from rulewright.engine.chaining.fact_sets import packed_set

            self._packed, self._seen = packed_set(table, ids), set()
            if (known := self.whole()).size:
                self._packed.add(known)
        if self._packed:
            new = self._packed.add(table)
        else:
            seen = self._seen
            new = IdTable(self.width, [row for row in dict.fromkeys(table.rows) if row not in seen], unique=True)
            seen.update(new.rows)
        if new.size:
            self._recent.append(new)
        return new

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
