"""A table against the training rows, of which a rulebook keeps only counts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rulewright.extractors.finishing import training_summary
from rulewright.grammar.origin import Bins
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.stale_counts import noted_weights
from rulewright.grammar.values import spelt
from rulewright.grammar.walk import leaves
from rulewright.records.column import Column
from rulewright.report.statistics import psi_by_chance, psi_parts


@dataclass(frozen=True)
class Bin:
    """A bin's share of the training rows and of the table's, and its part of the index."""

    name: str
    before: float
    now: float
    psi: float


@dataclass(frozen=True)
class Drift:
    """`bins` have the largest part first."""

    name: str
    psi: float
    by_chance: float
    bins: list[Bin]

    @property
    def moved(self) -> Bin:
        """The bin whose share changed most."""
        return max(self.bins, key=lambda each: abs(each.now - each.before))


def attribute_drift(column: Column, bins: Bins) -> Drift:
    trained, words = dict(bins.codes or ()), dict(column.attribute.codes)
    coded = [f"code {spelt(code)}" + (f": {words[code]}" if words.get(code) else "") for code in trained]
    now = [*training_summary.count(column, bins), *training_summary.count_codes(column, trained)]
    before = [*bins.counts, *trained.values()]
    return _drift(column.name, [*bin_names(column, bins), *coded], np.array(before), np.array(now))


def rule_drift(rulebook: Rulebook, name: str, fired: np.ndarray) -> Drift | None:
    """The shift in which rules decide, if the rules carry the counts that they saw."""
    decision = rulebook.decisions[name]
    names = np.array(["(no decision)", *(leaf.name for leaf in leaves(decision))])
    before, now = np.append(0, rows_seen(rulebook, name)), np.bincount(fired + 1, minlength=len(names))
    # A grade with no counts has lost them, as when a cut-off splits it. Another rule with none saw no row.
    compared = np.append(True, before[1:] > 0) if decision.chances else np.ones(len(names), bool)
    if not before.any() or not now[compared].any():
        return None
    return _drift(name, names[compared].tolist(), before[compared], now[compared])


def rows_seen(rulebook: Rulebook, name: str) -> np.ndarray:
    """Each rule's training rows. Those of an oversampled table are weighted, so as to stand for its population."""
    origin = next((each for each in rulebook.origins if each.decision == name), None)
    weights = dict(origin.data.class_weights or ()) if origin else {}
    ends = leaves(rulebook.decisions[name])
    if noted_weights(rulebook.decisions[name]) and not (origin and (weights or origin.data.rows)):
        return np.zeros(len(ends))  # The text alone does not tell what population its counts stand for.
    return np.array([sum(size * weights.get(value, 1) for value, size in leaf.rule.seen) for leaf in ends])


def _drift(name: str, names: Sequence[str], before: np.ndarray, now: np.ndarray) -> Drift:
    parts = psi_parts(before, now)
    rows = zip(names, (before / before.sum()).tolist(), (now / now.sum()).tolist(), parts.tolist())
    bins = sorted((Bin(*row) for row in rows if row[1] or row[2]), key=lambda each: (-each.psi, -each.now))
    return Drift(name, float(parts.sum()), psi_by_chance(before, now), bins)


def bin_names(column: Column, bins: Bins) -> list[str]:
    """What to call each of the bins that `training_summary.count` fills."""
    if bins.labels is not None:
        return [*map(spelt, bins.labels), "(other values)", "(missing)"]
    edges = [spelt(column.value(edge)) for edge in bins.edges or ()]
    if not edges:
        return ["(any value)", "(missing)"]
    inner = [f"over {low}, up to {high}" for low, high in pairwise(edges)]
    return [f"up to {edges[0]}", *inner, f"over {edges[-1]}", "(missing)"]
