"""Fine classing: a column cut into the small cells from which its bins are made."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from numbers import Real
from typing import Any

import numpy as np

from rulewright.errors import DataError, did_you_mean
from rulewright.extractors.training.quantiles import round_cuts
from rulewright.extractors.training.thresholds import between
from rulewright.grammar import build
from rulewright.grammar import model as m
from rulewright.records.column import Column

FINE_CELLS = 40  # Each holds about half the rows of the smallest usual bin.
RARE_ROWS = 10  # Categories with fewer rows share one cell, and no rule names them.


@dataclass(frozen=True, eq=False)
class Cells:
    """Each row's cell. The `regular` cells come first, and then one for each of `specials`: the codes and the gap.

    Ordered cells lie between `cuts`. Others hold `groups` of labels, and the cell `rest` holds all other values.
    """

    column: Column
    of_row: np.ndarray
    regular: int
    specials: tuple[m.Condition, ...]
    cuts: Sequence[float] | None = None
    groups: Sequence[tuple[m.Value, ...]] = ()
    rest: int | None = None

    @property
    def ordered(self) -> bool:
        return self.cuts is not None

    def sums(self, values: np.ndarray | None = None) -> np.ndarray:
        """The sum of the rows' values in each cell, or else their number."""
        return np.bincount(self.of_row, values, self.regular + len(self.specials))

    def table(self, bins: np.ndarray, points: Sequence[int]) -> m.Block:
        """The table in the rule language, from the bin of each regular cell and the points of every cell."""
        rules = [m.Rule(test, each) for test, each in zip(self.specials, points[self.regular :])]
        name = self.column.name
        if self.cuts is not None:
            for last in np.flatnonzero(np.diff(bins)).tolist():
                rules.append(m.Rule(build.compare(name, "<", self._threshold(self.cuts[last])), points[last]))
            return m.Block((*rules, m.Rule(None, points[self.regular - 1])))
        members = sorted((np.flatnonzero(bins == each) for each in np.unique(bins)), key=lambda at: points[at[0]])
        # `otherwise` takes the bin of the rare values, or else the one with the longest list.
        rest = max(members, key=lambda at: (self.rest in at.tolist(), len(at), self.sums()[at].sum()))
        for cells in members:
            if cells is not rest:
                labels = [label for cell in cells.tolist() for label in self.groups[cell]]
                rules.append(m.Rule(build.one_of(name, labels), points[cells[0]]))
        return m.Block((*rules, m.Rule(None, points[rest[0]])))

    def _threshold(self, cut: float) -> m.Value:
        is_whole = self.column.labels or self.column.attribute.type in ("integer", "date")
        return self.column.value(float(np.ceil(cut)) if is_whole else cut)


def is_ordered(column: Column) -> bool:
    return not column.labels or column.attribute.ordered


def cut_into_cells(column: Column, given: Any = None) -> Cells:
    """The column's cells, which are the user's own bins if those are `given`."""
    attribute, amounts = column.attribute, column.amounts().data
    present = ~np.isnan(amounts)
    specials: list[m.Condition] = [build.compare(column.name, "=", code) for code in attribute.code_values]
    special = np.full(len(amounts), len(specials))
    for position, code in enumerate(attribute.code_values):
        special[column.data == code] = position
    if attribute.optional or np.isnan(column.data).any():
        specials.append(m.Missing(m.Name(column.name)))

    if is_ordered(column) and not (column.labels and given is not None):
        cuts = _fine_cuts(amounts[present]) if given is None else _given_cuts(column, given)
        of_row = np.where(present, np.searchsorted(cuts, amounts, side="right"), len(cuts) + 1 + special)
        return Cells(column, of_row, len(cuts) + 1, tuple(specials), cuts=cuts)

    codes = np.where(present, amounts, 0).astype(np.intp)
    sizes = np.bincount(codes[present], minlength=len(column.labels))
    groups: list[tuple[m.Value, ...]]
    if given is None:
        groups = [(label,) for label, size in zip(column.labels, sizes) if size >= RARE_ROWS]
    else:
        groups = _given_groups(column, given)
    cell_of = {label: cell for cell, group in enumerate(groups) for label in group}
    cells = np.array([cell_of.get(label, len(groups)) for label in column.labels])
    rest = len(groups) if sizes[cells == len(groups)].any() or not groups else None
    if rest is not None:
        groups.append(())
    of_row = np.where(present, cells[codes], len(groups) + special)
    return Cells(column, of_row, len(groups), tuple(specials), groups=groups, rest=rest)


def _fine_cuts(amounts: np.ndarray) -> list[float]:
    values, counts = np.unique(amounts, return_counts=True)
    if len(values) <= FINE_CELLS:
        return list(map(between, values[:-1].tolist(), values[1:].tolist()))
    return round_cuts(values, counts, FINE_CELLS)


def _listed(column: Column, given: Any, example: str) -> list[Any]:
    listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes) else []
    if not listed:
        raise DataError(f'The bins of "{column.name}" are a list, such as {example}, not {given!r}.')
    return listed


def _given_cuts(column: Column, given: Any) -> list[float]:
    is_date = column.attribute.type == "date"
    cuts = []
    for edge in _listed(column, given, '["2024-01-01"]' if is_date else "[25, 40]"):
        try:
            cut = date.fromisoformat(str(edge)[:10]).toordinal() if is_date else edge
        except ValueError:
            cut = None
        if isinstance(cut, bool) or not isinstance(cut, Real) or np.isnan(float(cut)):
            raise DataError(f'A bin of "{column.name}" starts at a {"date" if is_date else "number"}, not {edge!r}.')
        cuts.append(float(cut))
    if (np.diff(cuts) <= 0).any():
        raise DataError(f'The edges of the bins of "{column.name}" must rise.')
    return [cut for cut in cuts if np.isfinite(cut)]


def _given_groups(column: Column, given: Any) -> list[tuple[m.Value, ...]]:
    spelt = {str(label).casefold(): label for label in column.labels} | {str(label): label for label in column.labels}
    groups: list[tuple[m.Value, ...]] = []
    taken: set[m.Value] = set()
    for group in _listed(column, given, '[["own"], ["rent", "free"]]'):
        labels = []
        for value in group if isinstance(group, list | tuple) else [group]:
            label = spelt.get(str(value), spelt.get(str(value).casefold()))
            if label is None:
                raise DataError(f'"{column.name}" has no value "{value}".{did_you_mean(value, column.labels)}')
            if label in taken:
                raise DataError(f'"{value}" is in two bins of "{column.name}".')
            taken.add(label)
            labels.append(label)
        if not labels:
            raise DataError(f'A bin of "{column.name}" is empty.')
        groups.append(tuple(labels))
    return groups
