"""scikit-learn's trees, forests and two kinds of gradient boosting."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from rulewright.extractors.convert.ensemble import Ensemble, Split, Tree
from rulewright.extractors.convert.inputs import Inexact, Inputs, single
from rulewright.extractors.convert.pipelines import follow

TREES = ("DecisionTreeClassifier", "ExtraTreeClassifier", "DecisionTreeRegressor", "ExtraTreeRegressor")
FORESTS = ("RandomForestClassifier", "ExtraTreesClassifier", "RandomForestRegressor", "ExtraTreesRegressor")
GRADIENT = ("GradientBoostingClassifier", "GradientBoostingRegressor")
KNOWN = (*TREES, *FORESTS, *GRADIENT, "HistGradientBoostingClassifier", "HistGradientBoostingRegressor")


def read_sklearn(model: Any, inputs: Inputs) -> Ensemble:
    kind = type(model).__name__
    if getattr(model, "n_outputs_", 1) > 1:
        raise Inexact("it has several targets")
    features = inputs(model.n_features_in_, getattr(model, "feature_names_in_", None))
    gaps = _accepts_gaps(model)
    rounded = [feature.then(single) for feature in features]
    classes = model.classes_.tolist() if kind.endswith("Classifier") else ()
    common = Ensemble("boosting", kind, rounded, (), classes, accepts_gaps=gaps, accepts_infinity=False)
    if common.is_amount and kind in (*TREES, *FORESTS):
        shapes = [each.tree_ for each in getattr(model, "estimators_", [model])]
        means = [_tree(shape, shape.value[:, 0, 0].tolist()) for shape in shapes]
        return replace(common, kind="forest", trees=means, base=[0.0])
    if kind in TREES:
        weights = model.tree_.value[:, 0] * model.tree_.weighted_n_node_samples[:, None]
        return replace(common, kind="forest", trees=_by_class(model.tree_), counts=_tree(model.tree_, weights))
    if kind in FORESTS:
        return replace(common, kind="forest", trees=[tree for x in model.estimators_ for tree in _by_class(x.tree_)])
    if kind in GRADIENT:
        if model.init not in (None, "zero"):
            raise Inexact("it starts from another model")
        trees = [
            _tree(each.tree_, (model.learning_rate * each.tree_.value[:, 0, 0]).tolist(), output)
            for stage in model.estimators_
            for output, each in enumerate(stage)
        ]
        base = model._raw_predict_init(np.zeros((1, model.n_features_in_), dtype=np.float32))[0].tolist()
        slope = 2.0 if model.loss == "exponential" else 1.0
        return replace(common, trees=trees, base=base, slope=slope, zero_is_positive=True)
    trees = [_predictor(each, output) for stage in model._predictors for output, each in enumerate(stage)]
    base = model._baseline_prediction.ravel().tolist()
    features = follow(model._preprocessor, features)
    if model.loss in ("poisson", "gamma"):
        common = replace(common, curve="exp")
    return replace(common, features=features, trees=trees, base=base, accepts_infinity=True)


def _accepts_gaps(model: Any) -> bool:
    """A tree's tags say that it does even where a setting such as `monotonic_cst` rules that out."""
    tree = model.estimators_[0] if type(model).__name__ in FORESTS else model
    if type(tree).__name__ in TREES and not tree._support_missing_values(np.zeros((1, 1))):
        return False
    return bool(model.__sklearn_tags__().input_tags.allow_nan)


def _by_class(tree: Any) -> list[Tree]:
    """The tree once for each class, with that class's share in each leaf."""
    shape = _tree(tree, ())
    return [replace(shape, values=shares.tolist(), output=output) for output, shares in enumerate(tree.value[:, 0].T)]


def _tree(tree: Any, values: Any, output: int = 0) -> Tree:
    nodes = zip(tree.feature.tolist(), tree.threshold.tolist(), tree.missing_go_to_left.astype(bool).tolist())
    splits = [Split(feature, threshold, gap_left) if feature >= 0 else None for feature, threshold, gap_left in nodes]
    return Tree(splits, tree.children_left.tolist(), tree.children_right.tolist(), values, output)


def _predictor(predictor: Any, output: int) -> Tree:
    def split(node: Any) -> Split:
        codes = None
        if node["is_categorical"]:
            bits = np.unpackbits(predictor.raw_left_cat_bitsets[node["bitset_idx"]].view(np.uint8), bitorder="little")
            codes = frozenset(np.flatnonzero(bits).tolist())
        return Split(int(node["feature_idx"]), float(node["num_threshold"]), bool(node["missing_go_to_left"]), codes)

    nodes = predictor.nodes
    splits = [None if node["is_leaf"] else split(node) for node in nodes]
    return Tree(splits, nodes["left"].tolist(), nodes["right"].tolist(), nodes["value"].tolist(), output)
