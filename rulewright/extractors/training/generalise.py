"""Generalising an attribute by a concept hierarchy or by bands, after Reddy and Kavitha.

A method sees only the groups. Its tests on groups are then written back over the original column.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rulewright.errors import DataError, did_you_mean
from rulewright.extractors.training.dataset import Dataset, Draft
from rulewright.grammar import model as m
from rulewright.grammar.build import compare
from rulewright.grammar.partition import Partition, simple_test
from rulewright.grammar.walk import rewrite
from rulewright.records.cells import read_cell
from rulewright.records.column import Column


def generalised(data: Dataset, hierarchies: Mapping[str, Any], fit: Callable[[Dataset], Draft]) -> Draft:
    """Fit on grouped columns. Each has band edges, or a mapping from a group to its values or the reverse."""
    columns = {column.name: column for column in data.columns}
    groupings = {name: _Grouping(columns[name], hierarchy) for name, hierarchy in hierarchies.items()}
    seen = tuple(groupings[each.name].grouped if each.name in groupings else each for each in data.columns)
    draft = fit(replace(data, columns=seen))

    def restore(node: m.Node) -> m.Node:
        match simple_test(node):
            case (name, _, _) if name in groupings:
                return groupings[name].restore(node)
        return node

    return replace(draft, rules=rewrite(draft.rules, restore), scores=rewrite(draft.scores, restore))


class _Grouping:
    """A column as the method sees it, `grouped`, and the group of each cell into which its values are cut."""

    def __init__(self, column: Column, hierarchy: Any) -> None:
        attribute = column.attribute
        hierarchy = hierarchy.tolist() if isinstance(hierarchy, np.ndarray) else hierarchy
        if not (isinstance(hierarchy, Mapping if column.labels else list | tuple | range) and hierarchy):
            needed = "a mapping from each group to its values" if column.labels else "a list of band edges"
            raise DataError(f'To generalise "{column.name}", give {needed}.')
        cut = _by_hierarchy(column, hierarchy) if isinstance(hierarchy, Mapping) else _by_edges(column, hierarchy)
        self.cells, self.group_of_cell = cut.cells, cut.group_of_cell
        labels = tuple(f"group {number}" for number in range(cut.groups))
        is_open = attribute.open or (bool(column.labels) and not attribute.values)
        grouped = m.Attribute(
            column.name, "text", labels, open=is_open, ordered=not column.labels, optional=attribute.optional
        )
        self.grouped = Column(grouped, np.where(np.isnan(column.data), np.nan, cut.group_of_row), labels)
        self.groups = Partition(grouped)

    def restore(self, test: Any) -> m.Condition:
        """A test of the groups, as a test of the column's own values."""
        if isinstance(test, m.Missing):
            return test
        passing_groups = self.groups.mask(test)
        passing = sum(1 << cell for cell, group in enumerate(self.group_of_cell) if passing_groups >> group & 1)
        # The language has no bare true or false, so those are written with any test, which the simplifier drops.
        any_test = compare(self.grouped.name, "=", self.cells.cuts[0])
        if not passing & self.cells.possible:
            return m.And((any_test, m.Not(any_test)))
        return self.cells.condition(passing) or m.Or((any_test, m.Not(any_test)))


class _Cut(NamedTuple):
    cells: Partition
    group_of_cell: list[int]
    group_of_row: np.ndarray
    groups: int


def _by_hierarchy(column: Column, hierarchy: Mapping[Any, Any]) -> _Cut:
    groups: dict[m.Value, Any] = {}
    for value, group in _members(column, hierarchy):
        if groups.setdefault(value, group) != group:
            raise DataError(f'The hierarchy for "{column.name}" puts "{value}" in two groups.')
    cells = Partition(column.attribute, column.labels)
    group_of_value = [groups.get(value, ("itself", value)) for value in cells.cuts]
    numbers = {group: number for number, group in enumerate(dict.fromkeys(group_of_value))}
    group_of_cell = [*(numbers[group] for group in group_of_value), len(numbers)]  # The last is for unlisted values.
    group_of_label = np.array([group_of_cell[cells.cell(label)] for label in column.labels])
    return _Cut(cells, group_of_cell, group_of_label[np.nan_to_num(column.data).astype(int)], len(numbers))


def _by_edges(column: Column, given: Iterable[Any]) -> _Cut:
    is_date = column.attribute.type == "date"
    unlimited = m.Attribute(column.name, "date" if is_date else "number")
    cells = Partition(column.attribute, [read_cell(unlimited, edge) for edge in given])
    if not cells.cuts:
        raise DataError(f'The band edges for "{column.name}" are blank.')
    edges = [cut.toordinal() if is_date else cut for cut in cells.cuts]
    # The cells lie by turns between edges and on one, and an edge belongs to the band above it.
    group_of_cell = [(cell + 1) // 2 for cell in range(cells.size - 1)]
    return _Cut(cells, group_of_cell, np.searchsorted(edges, column.data, side="right"), len(edges) + 1)


def _members(column: Column, hierarchy: Mapping[Any, Any]) -> Iterable[tuple[m.Value, Any]]:
    """Each value with its group. Values that the table lacks are passed over, as a hierarchy may serve many tables."""
    if any(isinstance(entry, Mapping) for entry in hierarchy.values()):
        raise DataError(f'The hierarchy for "{column.name}" has several levels. Give the one level to learn at.')
    labels = {str(label).casefold(): label for label in column.labels}
    pairs = []
    for key, entry in hierarchy.items():
        if isinstance(entry, list | tuple | set):  # A group, and its values.
            pairs += [(value, key) for value in entry]
        else:  # A value, and its group.
            pairs.append((key, entry))
    found = [(labels[str(value).casefold()], group) for value, group in pairs if str(value).casefold() in labels]
    if not found:
        hint = did_you_mean(pairs[0][0], column.labels) if pairs else ""
        raise DataError(f'The hierarchy for "{column.name}" names none of its values.{hint}')
    return found
