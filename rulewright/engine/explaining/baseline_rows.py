"""The baseline that reasons are measured against: made-up rows that stand for the records a decision usually meets."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date
from random import Random
from typing import Any

import numpy as np

from rulewright.engine.deciding.frame.batch import Batch, cells_from
from rulewright.engine.deciding.frame.cells import cells_of_kind
from rulewright.engine.deciding.frame.routes import Program
from rulewright.engine.lowering.lower import LoweredRules, number
from rulewright.grammar import model as m
from rulewright.grammar.origin import Bins
from rulewright.grammar.partition import partitions
from rulewright.grammar.rulebook import Rulebook

ROWS = 2000
DECILES = np.arange(1, 10) / 10

Shares = list[tuple[Any, float]]  # values, each with its weight


def training_bins(rulebook: Rulebook, plan: LoweredRules) -> dict[str, Bins]:
    """What is known of each input's training values, from the origin of one of the plan's decisions if possible."""
    origins = sorted(rulebook.origins, key=lambda origin: origin.decision in plan.steps)
    known = {name: bins for origin in origins for name, bins in origin.data.attributes.items()}
    return {
        name: known[name] for name in plan.inputs if name in known and (any(known[name].counts) or known[name].codes)
    }


def typical_rows(rulebook: Rulebook, plan: LoweredRules, bins: Mapping[str, Bins]) -> Batch:
    """Rows, with every step's value, in which each attribute is spread on its own.

    It is spread as in training, or else evenly over the cells into which the rules' constants cut it.
    """
    steps = [rulebook.derived[name] for name in plan.named if name in rulebook.derived]
    cuts = partitions({name: each for name, each in plan.inputs.items() if name not in bins}, steps)
    batch = Batch(plan, ROWS)
    for name, attribute in plan.inputs.items():
        if attribute.type == "timestamp" or m.is_list(attribute.type):  # Nothing says what is typical of these.
            batch.values[name] = cells_of_kind([None] * ROWS, plan.kinds[name])
            continue
        if name in bins:
            shares = _as_trained(attribute, bins[name])
        else:
            cells = cuts[name]
            shares = [(cells.sample(cell), 1.0) for cell in range(cells.size) if cells.possible >> cell & 1]
        values, weights = zip(*shares or [(None, 1.0)])
        # Each value gets its exact share of the rows. They are shuffled by a seed from the attribute's name, so that
        # attributes are independent, and adding one does not change the others.
        picks = np.searchsorted(np.cumsum(weights) / sum(weights), (np.arange(ROWS) + 0.5) / ROWS)
        order = np.random.default_rng(Random(name).getrandbits(64)).permutation(picks)
        batch.values[name] = cells_from(values, plan.is_numeric(m.Name(name)))[order]
    Program(plan).run(batch, compiled=False, keep=True)
    return batch


def _as_trained(attribute: m.Attribute, bins: Bins) -> Shares:
    """The stored shares of an attribute's values. A number is stood in for by its deciles."""
    *counts, rest, gaps = bins.counts
    if bins.labels is not None:
        values = [number(date.fromisoformat(x)) if attribute.type == "date" else x for x in bins.labels]
        return [*zip(values, counts), ("" if attribute.type == "text" else None, rest), (None, gaps)]
    present = sum(counts) + rest
    without_amount: Shares = [*(bins.codes or ()), (None, gaps)]
    if not bins.edges:
        return without_amount if bins.codes else [(None, 1.0)]
    # Equal deciles were stored once, and the counts tell which they were.
    at = np.searchsorted(np.cumsum(counts), DECILES * present - 1e-6).clip(max=len(counts) - 1)
    return [*((bins.edges[i], present / len(at)) for i in at), *without_amount]
