"""ID3 (Quinlan, 1986): a branch for each category, chosen by information gain, and no pruning."""

from __future__ import annotations

from functools import partial

from rulewright.extractors.training.dataset import Dataset, Draft
from rulewright.extractors.trees.conditions import terms
from rulewright.extractors.trees.grow import Sample, grow
from rulewright.extractors.trees.splits import best_split
from rulewright.extractors.trees.tree import nodes, to_draft

MAX_TERMS = 500


def fit(data: Dataset, *, seed: int, max_terms: int | None = None) -> Draft:
    """A tree grown until its leaves are pure or it has `max_terms`. Numbers are split in two at a threshold."""
    tree = grow(Sample.of(data), partial(best_split, each_value=True), max_terms or MAX_TERMS)
    stopped = max_terms is None and sum(terms(*node.tests) for node in nodes(tree)) == MAX_TERMS
    note = f'The tree stopped growing at {MAX_TERMS} terms. Raise max_terms, or try method="c45", which prunes.'
    return to_draft(tree, data, notes=(note,) if stopped else ())
