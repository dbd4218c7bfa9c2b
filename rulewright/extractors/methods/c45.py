"""C4.5 (Quinlan, 1993 and 1996): gain ratio, rows with gaps shared among branches, and error-based pruning."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from statistics import NormalDist

from rulewright.arguments import check_number
from rulewright.extractors.training.dataset import Dataset, Draft
from rulewright.extractors.trees.grow import Sample, grow
from rulewright.extractors.trees.splits import best_split
from rulewright.extractors.trees.tree import Tree, cut_back, to_draft

MAX_GROWN_TERMS = 20_000
MAX_TERMS = 1000
# As in Quinlan's program: a subtree must save this many errors, and where nearly every row is one, this share of the
# others count as errors too.
LEAST_SAVING, OTHERS_SHARE = 0.1, 0.67


def fit(
    data: Dataset, *, seed: int, max_terms: int | None = None, confidence: float = 0.25, min_rows: float = 2
) -> Draft:
    """A pruned tree. A lower `confidence` prunes more, and two branches of each test must hold `min_rows`."""
    check_number("confidence", confidence, 1e-6, 0.5)
    check_number("min_rows", min_rows)
    sample = Sample.of(replace(data, weights=data.weights / data.weights.mean()), share_gaps=True)
    split = partial(best_split, ratio=True, each_value=True, min_rows=min_rows)
    tree, _ = _prune(grow(sample, split, MAX_GROWN_TERMS), confidence)
    return to_draft(cut_back(tree, max_terms or MAX_TERMS), data)


def _prune(tree: Tree, confidence: float) -> tuple[Tree, float]:
    """The tree with a leaf for each subtree that is not expected to err less than one, and its expected errors."""
    as_leaf = expected_errors(float(tree.counts.sum()), tree.errors, confidence)
    pruned = [_prune(child, confidence) for child in tree.children]
    below = sum(errors for _, errors in pruned)
    if not pruned or as_leaf <= below + LEAST_SAVING:
        return Tree(tree.counts), as_leaf
    return replace(tree, children=tuple(child for child, _ in pruned)), below


def expected_errors(rows: float, errors: float, confidence: float) -> float:
    """The upper confidence limit on a leaf's errors: exact for none, and otherwise by the normal approximation."""
    if rows < 1e-6:
        return 0.0
    if errors < 1:
        none = rows * (1 - confidence ** (1 / rows))
        return none + errors * (expected_errors(rows, 1, confidence) - none)
    if errors + 0.5 >= rows:
        return errors + OTHERS_SHARE * max(rows - errors, 0)
    z, seen = NormalDist().inv_cdf(1 - confidence), errors + 0.5
    return rows * (seen + z * z / 2 + z * (seen * (1 - seen / rows) + z * z / 4) ** 0.5) / (rows + z * z)
