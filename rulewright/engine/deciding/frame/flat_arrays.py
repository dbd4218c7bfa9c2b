"""Forests and sieves as flat arrays, and their application to a batch of rows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from rulewright.engine.deciding.frame.batch import Batch, Coded
from rulewright.engine.deciding.frame.forest_nodes import CELLS, NODE, TILE
from rulewright.engine.deciding.frame.quickscorer import Masks, masked
from rulewright.engine.lowering.jump_tables import Feature, Forest
from rulewright.engine.lowering.lower import LoweredRules
from rulewright.engine.lowering.rule_masks import Page, Sieve
from rulewright.grammar import model as m

Vocabulary = dict[Any, int]


class PackedForest:
    """The forest's nodes, and after them its leaves, as nodes that lead to themselves and hold their value in `low`."""

    def __init__(self, plan: LoweredRules, forest: Forest) -> None:
        self.features, self.inner = forest.features, len(forest.nodes)
        self.vocabularies = [_vocabulary(plan, feature) for feature in forest.features]
        self._flags = bytearray([1])
        self._sets: dict[tuple[int, frozenset[Any]], tuple[int, int, int, int]] = {}
        fields = [
            (feature, yes, no, *((low, high, 0, 0) if labels is None else self._among(feature, labels)))
            for feature, low, high, labels, yes, no in forest.nodes
        ]
        features, yes, no, low, high, members, wrap = np.array(fields, float).reshape(-1, 7).T
        self.nodes = np.zeros(self.inner + len(forest.values), NODE)
        inner, leaves = np.split(self.nodes, [self.inner])
        inner["low"], inner["high"], inner["offset"] = low, high, features * TILE
        inner["members"], inner["wrap"] = members, wrap
        inner["next"] = self._positions(np.column_stack([no, yes]))
        leaves["low"], leaves["next"] = forest.values, np.arange(self.inner, len(self.nodes))[:, None]
        self.roots, self.members = self._positions(np.array(forest.roots)), np.array(self._flags, np.uint8)

    def _positions(self, targets: np.ndarray) -> np.ndarray:
        return np.where(targets < 0, self.inner - 1 - targets, targets).astype(np.uint32)

    def _among(self, feature: int, labels: frozenset[Any]) -> tuple[int, int, int, int]:
        """A set of labels as `low`, `high`, `members` and `wrap`."""
        if (feature, labels) not in self._sets:
            vocabulary = self.vocabularies[feature]
            codes = {vocabulary.setdefault(label, len(vocabulary)) for label in labels}
            low, high = min(codes), max(codes)
            if len(codes) == high - low + 1:
                self._sets[feature, labels] = low, high, 0, 0
            else:
                start, wrap = len(self._flags), 2 ** (high - low).bit_length() - 1
                self._sets[feature, labels] = low, high, start, wrap
                self._flags += bytes(wrap + 1)
                for code in codes:
                    self._flags[start + (code & wrap)] = 1
        return self._sets[feature, labels]

    def add(self, total: np.ndarray, batch: Batch, compiled: bool) -> None:
        """Add each tree's leaf to each row's total, in order."""
        features = _matrix(batch, self.features, self.vocabularies)
        if compiled:
            from rulewright.engine.deciding.frame.kernels import walk

            return walk(features, self.nodes, self.members, self.inner, self.roots, total)
        if self._masks:
            return self._masks.add(total, features)
        step = max(1, CELLS // max(1, batch.rows))
        for start in range(0, len(self.roots), step):
            for leaves in self.nodes["low"][self._walk(features, self.roots[start : start + step])]:
                total += leaves

    def _walk(self, features: np.ndarray, roots: np.ndarray) -> np.ndarray:
        """Where each of these trees ends for each row."""
        rows = features.shape[1]
        ends = np.repeat(roots, rows)
        active = np.flatnonzero(ends < self.inner)
        while len(active):
            node = self.nodes.take(ends.take(active))
            cells = features.take(node["offset"] // TILE * np.intp(rows) + active % rows)
            ends[active] = onward = np.where(self.passes(node, cells), node["next"][:, 1], node["next"][:, 0])
            active = active[onward < self.inner]
        return ends.reshape(len(roots), rows)

    def passes(self, nodes: np.ndarray, cells: np.ndarray) -> np.ndarray:
        passes = (cells >= nodes["low"]) & (cells <= nodes["high"])
        if len(self.members) > 1:
            passes &= self.members.take(nodes["members"] + (cells.astype(np.intp) & nodes["wrap"])).view(bool)
        return passes

    @cached_property
    def _masks(self) -> Masks | None:
        return masked(self)


class PackedSieve:
    def __init__(self, plan: LoweredRules, sieve: Sieve) -> None:
        self.pages, self.default = [_PackedPage(plan, page) for page in sieve.pages], sieve.default

    def choose(self, batch: Batch) -> np.ndarray:
        """The preferred candidate in each row, or -1."""
        from rulewright.engine.deciding.frame.kernels import sift

        fired = np.full(batch.rows, -1, np.int32)
        for page in self.pages:
            features = _matrix(batch, page.features, page.vocabularies)
            sift(features, page.keys, page.starts, page.coded, page.masks, page.leaves, fired)
        if self.default >= 0:  # It is the last leaf, so the lesser of the two as unsigned numbers is the right one.
            np.minimum(fired.view(np.uint32), self.default, out=fired.view(np.uint32))
        return fired


class _PackedPage:
    """Every look-up as one of numbers: a label is its code, and a test of several names is 0 or 1."""

    def __init__(self, plan: LoweredRules, page: Page) -> None:
        every = (1 << len(page.leaves)) - 1
        self.features: list[Feature] = [*(m.Name(lookup.name) for lookup in page.lookups), *page.others]
        self.vocabularies = [_vocabulary(plan, feature) for feature in self.features]
        tables: list[tuple[Sequence[float], list[int]]] = []
        for lookup, vocabulary in zip(page.lookups, self.vocabularies):
            if plan.is_numeric(m.Name(lookup.name)):
                tables.append((lookup.keys, lookup.masks))
                continue
            (other, gap), own = lookup.masks[-2:], dict(zip(lookup.keys, lookup.masks))
            vocabulary |= {label: code for code, label in enumerate(vocabulary | own)}
            tables.append((range(len(vocabulary) + 1), [gap, *(own.get(x, other) for x in vocabulary), other, gap]))
        tables += [([1], [every ^ users, every, every]) for users in page.others.values()]
        self.keys = np.array([key for keys, _ in tables for key in keys], float)
        self.starts = np.cumsum([0, *(len(keys) for keys, _ in tables)])
        words = -(-len(page.leaves) // 64)
        spare = 64 * words - len(page.leaves)
        packed = b"".join((mask << spare).to_bytes(8 * words, "big") for _, masks in tables for mask in masks)
        self.masks = np.frombuffer(packed, ">u8").astype(np.uint64).reshape(-1, words).T.copy()
        self.coded = np.array([isinstance(keys, range) for keys, _ in tables], bool)
        self.leaves = np.full((words, 65), -1, np.int32)
        self.leaves[:, :64] = np.reshape(page.leaves[::-1] + [-1] * spare, (words, 64))


def _vocabulary(plan: LoweredRules, feature: Feature) -> Vocabulary:
    """Codes for a feature's labels. Starting from its domain usually makes them the codes that its cells have."""
    attribute = plan.inputs.get(feature.name) if isinstance(feature, m.Name) else None
    return {label: code for code, label in enumerate(attribute.values if attribute else ())}


def _matrix(batch: Batch, features: Sequence[Feature], vocabularies: Sequence[Vocabulary]) -> np.ndarray:
    """A row of doubles for each feature. A label that no test names is past the last code, and a gap is -1."""
    matrix = np.empty((len(features), batch.rows))
    for row, feature, vocabulary in zip(matrix, features, vocabularies):
        cells = batch.cells(feature) if isinstance(feature, m.Expr) else batch.test(feature)
        if isinstance(cells, Coded):
            table = cells.table(vocabulary, len(vocabulary), -1)
            cells = cells.codes if (table[:-1] == np.arange(len(table) - 1)).all() else table.take(cells.codes)
        row[:] = cells
    return matrix
