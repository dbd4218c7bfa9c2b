"""CART (Breiman, Friedman, Olshen and Stone, 1984): scikit-learn's tree, with cost-complexity pruning."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from rulewright.extractors.training.dataset import Dataset, Draft
from rulewright.extractors.training.thresholds import between
from rulewright.extractors.trees.bitsets import at_most
from rulewright.extractors.trees.conditions import columns_of, cut, holds, is_ordered
from rulewright.extractors.trees.grow import MAX_DEPTH
from rulewright.extractors.trees.splits import column_tests
from rulewright.extractors.trees.tree import Tree, cheapest, class_counts, frontier, predict, to_draft
from rulewright.grammar import model as m
from rulewright.records.column import Column

MAX_LEAVES = 128
FOLDS = 5
MAX_FOLD_ROWS = 20_000
# Prices of a leaf, in errors for each thousand rows.
PRICES = np.geomspace(0.05, 50, 13)
AS_GOOD = 1.01  # The highest price is taken whose errors are within this many times the least.


def fit(data: Dataset, *, seed: int, max_terms: int | None = None) -> Draft:
    """The pruning of a Gini tree that does best in cross-validation."""
    leaves = max(MAX_LEAVES, 2 * (max_terms or 0))
    rng = np.random.default_rng(seed)
    sample = at_most(data, MAX_FOLD_ROWS, rng)
    fold = rng.permutation(len(sample)) % FOLDS
    errors = np.zeros(len(PRICES))
    # A few rows cannot be held out and still say anything.
    for held in range(FOLDS if len(sample) >= 4 * FOLDS else 0):
        train, test = sample.take(np.flatnonzero(fold != held)), sample.take(np.flatnonzero(fold == held))
        options = frontier(_grow(train, leaves, seed), max_terms or leaves)
        trees = [cheapest(options, price * train.weights.sum() / 1000) for price in PRICES]
        wrong = {tree: test.weights @ (predict(tree, test) != test.y) for tree in set(trees)}
        errors += [wrong[tree] for tree in trees]
    price = PRICES[errors <= errors.min() * AS_GOOD].max() if errors.any() else PRICES[0]
    options = frontier(_grow(data, leaves, seed), max_terms or leaves)
    return to_draft(cheapest(options, price * data.weights.sum() / 1000), data)


def _grow(data: Dataset, leaves: int, seed: int) -> Tree:
    columns = columns_of(data)
    features: list[Any] = [
        feature
        for column in data.columns
        for feature in ([column] if is_ordered(column) else column_tests(column, data, 0))
    ]
    if not features:
        return Tree(class_counts(data))
    # scikit-learn works in single precision, which holds ranks exactly and large or close numbers not.
    x = np.array(
        [_ranks(each.data) if isinstance(each, Column) else holds(each, columns) for each in features], np.float32
    ).T
    model = DecisionTreeClassifier(max_leaf_nodes=leaves, max_depth=MAX_DEPTH, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # It takes many classes in few rows amiss.
        fitted = model.fit(x, data.y, sample_weight=data.weights).tree_

    def convert(node: int, rows: np.ndarray) -> Tree:
        left, right = fitted.children_left[node], fitted.children_right[node]
        if left < 0:
            return Tree(class_counts(data, rows))
        feature, cells = features[fitted.feature[node]], x[rows, fitted.feature[node]]
        low = np.where(np.isnan(cells), fitted.missing_go_to_left[node], cells <= fitted.threshold[node]).astype(bool)
        test, takes_low = _test(feature, rows, low) if isinstance(feature, Column) else (feature, False)
        sides = convert(right, rows[~low]), convert(left, rows[low])
        return Tree(class_counts(data, rows), (test,), sides[::-1] if takes_low else sides)

    return convert(0, np.arange(len(data)))


def _ranks(cells: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(cells), np.nan, np.unique(cells, return_inverse=True)[1])


def _test(column: Column, rows: np.ndarray, low: np.ndarray) -> tuple[m.Condition, bool]:
    """A round test that parts the rows as `low` does, and whether it is the low ones that pass."""
    cells = column.data[rows]
    gaps = np.isnan(cells)
    below, above = cells[low & ~gaps], cells[~low & ~gaps]
    if not (len(below) and len(above)):
        return m.Missing(m.Name(column.name)), not len(below)
    takes_low = not low[gaps].any() if gaps.any() else len(below) < len(above)
    return cut(column, "<" if takes_low else ">=", between(float(below.max()), float(above.min()))), takes_low
