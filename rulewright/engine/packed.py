"""Forests and sieves as flat arrays, and their application to a batch of rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from rulewright.engine.forest import Feature, Forest
from rulewright.engine.plan import Plan
from rulewright.engine.sieve import Page, Sieve
from rulewright.engine.vectors import Batch, Coded
from rulewright.grammar import model as m

# `next` is where a node goes on failing and on passing. `members` is where its row of flags starts, or 0 for none.
NODE = np.dtype([("low", "f8"), ("high", "f8"), ("next", "i4", 2), ("feature", "u4"), ("members", "u4")], align=True)
CELLS = 2**16  # how many walks through a tree numpy takes at once

Vocabulary = dict[Any, int]


class PackedForest:
    def __init__(self, plan: Plan, forest: Forest) -> None:
        self.features = forest.features
        self.values, self.roots = np.array(forest.values), np.array(forest.roots, np.int32)
        self.nodes = nodes = np.zeros(len(forest.nodes), NODE)
        self.vocabularies = [_vocabulary(plan, feature) for feature in forest.features]
        members: list[bool] = [True]
        rows: dict[tuple[int, frozenset[Any]], tuple[int, int, int]] = {}
        for feature, _, _, labels, _, _ in forest.nodes:
            if labels is not None and (feature, labels) not in rows:
                vocabulary = self.vocabularies[feature]
                codes = {vocabulary.setdefault(label, len(vocabulary)) for label in labels}
                low, high = min(codes), max(codes)
                whole = len(codes) == high - low + 1
                rows[feature, labels] = low, high, 0 if whole else len(members)
                members += [] if whole else [code in codes for code in range(high + 1)]
        if forest.nodes:
            nodes["feature"], nodes["low"], nodes["high"], sets, nodes["next"][:, 1], nodes["next"][:, 0] = zip(
                *forest.nodes
            )
            if listed := [i for i, labels in enumerate(sets) if labels is not None]:
                found = zip(*(rows[forest.nodes[i][0], sets[i]] for i in listed))
                nodes["low"][listed], nodes["high"][listed], nodes["members"][listed] = found
        self.members = np.array(members, np.uint8)

    def add(self, total: np.ndarray, batch: Batch, compiled: bool) -> None:
        """Add each tree's leaf to each row's total, in order."""
        features = _matrix(batch, self.features, self.vocabularies)
        if compiled:
            from rulewright.engine.kernels import walk

            return walk(features, self.nodes, self.members, self.values, self.roots, total)
        step = max(1, CELLS // max(1, batch.rows))
        for start in range(0, len(self.roots), step):
            for leaves in self.values[~self._walk(features, self.roots[start : start + step])]:
                total += leaves

    def _walk(self, features: np.ndarray, roots: np.ndarray) -> np.ndarray:
        """Where each of these trees ends for each row."""
        rows = features.shape[1]
        ends = np.repeat(roots, rows)
        active = np.flatnonzero(ends >= 0)
        while len(active):
            node = self.nodes.take(ends.take(active))
            cells = features.take(node["feature"] * np.intp(rows) + active % rows)
            passes = (cells >= node["low"]) & (cells <= node["high"])
            if len(self.members) > 1:
                codes = np.where(passes & (node["members"] > 0), cells, 0).astype(np.intp)
                passes &= self.members.take(node["members"] + codes).view(bool)
            ends[active] = onward = np.where(passes, node["next"][:, 1], node["next"][:, 0])
            active = active[onward >= 0]
        return ends.reshape(len(roots), rows)


class PackedSieve:
    def __init__(self, plan: Plan, sieve: Sieve) -> None:
        self.pages, self.default = [_PackedPage(plan, page) for page in sieve.pages], sieve.default

    def choose(self, batch: Batch) -> np.ndarray:
        """The preferred candidate in each row, or -1."""
        from rulewright.engine.kernels import sift

        fired = np.full(batch.rows, -1, np.int32)
        for page in self.pages:
            features = _matrix(batch, page.features, page.vocabularies)
            sift(features, page.keys, page.starts, page.masks, page.leaves, fired)
        if self.default >= 0:  # It is the last leaf, so the lesser of the two as unsigned numbers is the right one.
            np.minimum(fired.view(np.uint32), self.default, out=fired.view(np.uint32))
        return fired


class _PackedPage:
    """Every look-up as one of numbers: a label is its code, and a test of several names is 0 or 1."""

    def __init__(self, plan: Plan, page: Page) -> None:
        every = (1 << len(page.leaves)) - 1
        self.features: list[Feature] = [*(m.Name(lookup.name) for lookup in page.lookups), *page.others]
        self.vocabularies = [_vocabulary(plan, feature) for feature in self.features]
        tables = []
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
        self.masks = np.frombuffer(packed, ">u8").astype(np.uint64).reshape(-1, words)
        self.leaves = np.array(page.leaves[::-1], np.int32)


def _vocabulary(plan: Plan, feature: Feature) -> Vocabulary:
    """Codes for a feature's labels. Starting from its domain usually makes them the codes that its cells have."""
    attribute = plan.inputs.get(feature.name) if isinstance(feature, m.Name) else None
    return {label: code for code, label in enumerate(attribute.values if attribute else ())}


def _matrix(batch: Batch, features: Sequence[Feature], vocabularies: Sequence[Vocabulary]) -> np.ndarray:
    """A row of doubles for each feature. A label that no test names is past the last code, and a gap is -1."""
    matrix = np.empty((len(features), batch.rows))
    for row, feature, vocabulary in zip(matrix, features, vocabularies):
        cells = batch.expr(feature) if isinstance(feature, m.Expr) else batch.test(feature)
        if isinstance(cells, Coded):
            table = cells.table(vocabulary, len(vocabulary), -1)
            cells = cells.codes if (table[:-1] == np.arange(len(table) - 1)).all() else table.take(cells.codes)
        row[:] = cells
    return matrix
