"""Generalising an attribute by a concept hierarchy or by bands, after Reddy and Kavitha.

A method sees only the groups. Its tests on groups are then written back over the original column.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Any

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
    draft = fit(replace(data, columns=tuple((columns | {n: g.grouped for n, g in groupings.items()}).values())))

    def restore(node: m.Node) -> m.Node:
        test = simple_test(node)
        return groupings[test[0]].restore(node) if test and test[0] in groupings else node

    return replace(draft, rules=rewrite(draft.rules, restore), scores=rewrite(draft.scores, restore))


class _Grouping:
    def __init__(self, column: Column, hierarchy: Any) -> None:
        attribute = column.attribute
        hierarchy = hierarchy.tolist() if isinstance(hierarchy, np.ndarray) else hierarchy
        if not (isinstance(hierarchy, Mapping if column.labels else list | tuple | range) and hierarchy):
            needed = "a mapping from each group to its values" if column.labels else "a list of band edges"
            raise DataError(f'To generalise "{column.name}", give {needed}.')
        if isinstance(hierarchy, Mapping):
            groups: dict[m.Value, Any] = {}
            for value, group in _members(column, hierarchy):
                if groups.setdefault(value, group) != group:
                    raise DataError(f'The hierarchy for "{column.name}" puts "{value}" in two groups.')
            self.cells = Partition(attribute, column.labels)
            homes = [groups.get(value, ("itself", value)) for value in self.cells.cuts]
            order = {home: index for index, home in enumerate(dict.fromkeys(homes))}
            self.group_of = [*map(order.__getitem__, homes), len(order)]
            codes = np.array([self.group_of[self.cells.cell(label)] for label in column.labels])
            data, size = codes[np.nan_to_num(column.data).astype(int)], len(order)
        else:
            unlimited = m.Attribute(column.name, "date" if attribute.type == "date" else "number")
            self.cells = Partition(attribute, [read_cell(unlimited, edge) for edge in hierarchy])
            if not self.cells.cuts:
                raise DataError(f'The band edges for "{column.name}" are blank.')
            edges = [cut.toordinal() if attribute.type == "date" else cut for cut in self.cells.cuts]
            self.group_of = [(cell + 1) // 2 for cell in range(self.cells.size - 1)]
            data, size = np.searchsorted(edges, column.data, side="right"), len(edges) + 1
        labels = tuple(f"group {number}" for number in range(size))
        is_open = attribute.open or (bool(column.labels) and not attribute.values)
        grouped = m.Attribute(column.name, "text", labels, is_open, not column.labels, optional=attribute.optional)
        self.grouped = Column(grouped, np.where(np.isnan(column.data), np.nan, data), labels)
        self.groups = Partition(grouped)

    def restore(self, test: Any) -> m.Condition:
        if isinstance(test, m.Missing):
            return test
        passing = self.groups.mask(test)
        mask = reduce(or_, (1 << cell for cell, group in enumerate(self.group_of) if passing >> group & 1), 0)
        some = compare(self.grouped.name, "=", self.cells.cuts[0])
        if not mask & self.cells.possible:
            return m.And((some, m.Not(some)))
        return self.cells.condition(mask) or m.Or((some, m.Not(some)))


def _members(column: Column, hierarchy: Mapping[Any, Any]) -> Iterable[tuple[m.Value, Any]]:
    """Each value with its group. Values that the table lacks are passed over, as a hierarchy may serve many tables."""
    if any(isinstance(entry, Mapping) for entry in hierarchy.values()):
        raise DataError(f'The hierarchy for "{column.name}" has several levels. Give the one level to learn at.')
    labels = {str(label).casefold(): label for label in column.labels}
    pairs = [
        (value, group)
        for key, entry in hierarchy.items()
        for value, group in ([(v, key) for v in entry] if isinstance(entry, list | tuple | set) else [(key, entry)])
    ]
    found = [(labels[str(value).casefold()], group) for value, group in pairs if str(value).casefold() in labels]
    if not found:
        hint = did_you_mean(pairs[0][0], column.labels) if pairs else ""
        raise DataError(f'The hierarchy for "{column.name}" names none of its values.{hint}')
    return found
