"""XGBoost's JSON model format."""

from __future__ import annotations

import json
import math
from itertools import pairwise
from typing import Any

import numpy as np

from rulewright.extractors.convert.ensemble import REJECTED, Ensemble, Feature, Inexact, Inputs, Split, Tree, single

OBJECTIVES = ("binary:logistic", "reg:logistic", "multi:softprob", "multi:softmax")


def read_xgboost(text: str | bytes, inputs: Inputs, missing: float = math.nan, stop_early: bool = False) -> Ensemble:
    """`missing` is the value that marks a gap. The scikit-learn interface stops at the best iteration, if any."""
    learner = json.loads(text)["learner"]
    sizes, booster, objective = (
        learner["learner_model_param"],
        learner["gradient_booster"],
        learner["objective"]["name"],
    )
    if objective not in OBJECTIVES or int(sizes.get("num_target", 1)) > 1:
        raise Inexact(f"it is not a classifier with one target and an objective among {', '.join(OBJECTIVES)}")
    if booster["name"] == "gblinear":
        raise Inexact("it has no trees")
    model = booster.get("gbtree", booster)["model"]
    features = inputs(int(sizes["num_feature"]), learner.get("feature_names") or None)
    for index, stored in enumerate(model.get("cats", {}).get("enc", ())):
        if stored["values"]:
            codes = {level: float(code) for code, level in enumerate(_levels(stored, features[index]))}
            features[index] = features[index].coded(codes, REJECTED, math.nan)
    trees, notes = model["trees"], learner.get("attributes", {})
    if "best_iteration" in notes and (stop_early or "scikit_learn" in notes):
        trees = trees[: model["iteration_indptr"][int(notes["best_iteration"]) + 1]]
    # A sparse matrix holds no zeros, and XGBoost takes what is not there for a gap.
    gap = 0.0 if any(feature.sparse for feature in features) else float(single(missing))
    weights = booster.get("weight_drop") or [1.0] * len(trees)
    read = [_tree(*each, None if gap != gap else (gap, gap)) for each in zip(trees, model["tree_info"], weights)]
    base = [float(part) for part in sizes["base_score"].strip("[]").split(",")]
    count = int(sizes["num_class"])
    if not count:
        base = [math.log(base[0] / (1 - base[0]))]
    elif len(base) == 1:
        base *= min(count, len(trees))
    if len(base) != (count or 1) or count == 1 or not all(map(math.isfinite, base)):
        raise ValueError("its base score does not fit its classes")
    return Ensemble("boosting", "XGBoost", [f.then(single) for f in features], read, range(count or 2), base)


def _levels(stored: dict[str, Any], feature: Feature) -> list[Any]:
    if "offsets" not in stored:
        return stored["values"]
    if not all(0 <= byte < 128 for byte in stored["values"]):
        raise Inexact(f'XGBoost keeps only part of the categories of "{feature.column}", as they are not ASCII')
    return [bytes(stored["values"][start:end]).decode() for start, end in pairwise(stored["offsets"])]


def _tree(tree: dict[str, Any], output: int, weight: float, as_gap: tuple[float, float] | None) -> Tree:
    if int(tree["tree_param"].get("size_leaf_vector", 1)) > 1:
        raise Inexact("its leaves hold vectors")
    spans = zip(*(tree.get(f"categories_{part}", ()) for part in ("nodes", "segments", "sizes")))
    codes = {node: frozenset(tree["categories"][start : start + size]) for node, start, size in spans}
    # XGBoost goes left below a threshold, not at it.
    thresholds = np.nextafter(single(tree["split_conditions"]), -np.inf).tolist()
    nodes = enumerate(zip(tree["left_children"], tree["split_indices"], thresholds, tree["default_left"]))
    splits = [
        Split(feature, threshold, bool(default), codes.get(node), False, as_gap) if left >= 0 else None
        for node, (left, feature, threshold, default) in nodes
    ]
    values = [weight * float(value) for value in tree["split_conditions"]]
    return Tree(splits, tree["left_children"], tree["right_children"], values, output)
