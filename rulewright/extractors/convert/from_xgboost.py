"""XGBoost's JSON model format."""

from __future__ import annotations

import json
import math
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from rulewright.extractors.convert.ensemble import Ensemble, Split, Tree
from rulewright.extractors.convert.inputs import REJECTED, Feature, Inexact, Inputs, single

ADDING = ("reg:squarederror", "reg:squaredlogerror", "reg:pseudohubererror", "reg:absoluteerror", "reg:quantileerror")
MULTIPLYING = ("count:poisson", "reg:gamma", "reg:tweedie")
AMOUNTS = (*ADDING, *MULTIPLYING, "reg:logistic")
OBJECTIVES = ("binary:logistic", "multi:softprob", "multi:softmax", *AMOUNTS)
# The types of categories that are numbers, by XGBoost's codes for them.
CATEGORY_TYPES = dict(enumerate(("f4", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"), 7))
ESTIMATOR_MARK = "scikit_learn"  # an attribute of a model that an XGBClassifier or an XGBRegressor saved
GIVE_DATA = "In Python, give `convert` the training frame as `data`, or else fit the model with a newer XGBoost"


def read_xgboost(
    text: str | bytes, inputs: Inputs, missing: float = math.nan, stop_early: bool | None = None
) -> Ensemble:
    """`missing` is the value that marks a gap.

    An estimator stops at its best iteration, and a `Booster` does not. Unless `stop_early` says which this is, it is
    whichever saved the file.
    """
    learner = json.loads(text)["learner"]
    sizes, booster = learner["learner_model_param"], learner["gradient_booster"]
    objective, attributes = learner["objective"]["name"], learner.get("attributes", {})
    if objective not in OBJECTIVES or int(sizes.get("num_target", 1)) > 1:
        raise Inexact(f"it does not have one target and an objective among {', '.join(OBJECTIVES)}")
    if booster["name"] == "gblinear":
        raise Inexact("it has no trees")
    model = booster.get("gbtree", booster)["model"]
    features = inputs(int(sizes["num_feature"]), learner.get("feature_names") or None)
    features = _with_categories(features, learner, model)

    trees, notes = model["trees"], []
    if stop_early is None:
        stop_early = ESTIMATOR_MARK in attributes
    if "best_iteration" in attributes:
        best = model["iteration_indptr"][int(attributes["best_iteration"]) + 1]
        if stop_early:
            trees = trees[:best]
        elif best < len(trees):
            kind = "Regressor" if objective in AMOUNTS else "Classifier"
            notes.append(
                f"The rules hold all {len(trees):,} trees, as a Booster predicts with all. An XGB{kind} would stop "
                f"at the best {best:,}: for its answers, convert or save the {kind.lower()} itself."
            )
    # A sparse matrix holds no zeros, and XGBoost takes what is not there for a gap.
    gap = 0.0 if any(feature.sparse for feature in features) else float(single(missing))
    as_gap = None if math.isnan(gap) else (gap, gap)
    # DART's weights moved into the model in 3.3.
    weights = booster.get("weight_drop") or model.get("weight_drop") or [1.0] * len(trees)
    classes = int(sizes["num_class"])  # 0 unless each class has a score
    found = Ensemble(
        kind="boosting",
        library="XGBoost",
        features=[feature.then(single) for feature in features],
        trees=[_tree(tree, output, weight, as_gap) for tree, output, weight in zip(trees, model["tree_info"], weights)],
        classes=range(0 if objective in AMOUNTS else classes or 2),
        base=_base(sizes["base_score"], objective, classes, len(trees)),
        single_precision=True,
        curve="exp" if objective in MULTIPLYING else "logistic" if objective == "reg:logistic" else None,
        notes=tuple(notes),
    )
    # Either logistic objective serves either kind of estimator, so the one that saved the file has the last word.
    saved_by = json.loads(attributes.get(ESTIMATOR_MARK, "{}")).get("_estimator_type")
    if saved_by == "classifier":
        return found.as_classifier()
    return found.as_regressor() if saved_by == "regressor" else found


def _base(text: str, objective: str, classes: int, trees: int) -> list[float]:
    """The score that each output starts from. It is stored as a prediction, before the objective's link."""
    base = [float(part) for part in text.strip("[]").split(",")]
    if objective in MULTIPLYING:
        base = [math.log(base[0])]
    elif not classes and objective not in ADDING:
        base = [math.log(base[0] / (1 - base[0]))]
    elif classes and len(base) == 1:
        base *= min(classes, trees)  # A damaged count of classes must not fill the memory.
    if len(base) != (classes or 1) or classes == 1 or not all(map(math.isfinite, base)):
        raise ValueError("its base score does not fit its classes")
    return base


def _with_categories(features: list[Feature], learner: dict[str, Any], model: dict[str, Any]) -> list[Feature]:
    stored = dict(enumerate(model.get("cats", {}).get("enc", ())))
    split_on = {tree["split_indices"][node] for tree in model["trees"] for node in tree.get("categories_nodes", ())}
    declared = {index for index, kind in enumerate(learner.get("feature_types", ())) if kind == "c"}
    found = list(features)
    for index, feature in enumerate(features):
        categories = _stored_categories(stored.get(index, {}), feature)
        if categories is None and index in declared and learner.get("feature_names"):
            # Before 3.1 it kept only positions among the frame's categories. An array holds those positions itself.
            categories, sample = feature.source.sample_categories, feature.source.sample
            if sample is None and index in split_on:
                raise Inexact(f'it has not kept the categories of "{feature.column}". {GIVE_DATA}')
        if categories is not None:
            found[index] = feature.by_position(categories, REJECTED)
    return found


def _stored_categories(stored: dict[str, Any], feature: Feature) -> pd.Index | None:
    values = stored.get("utf8_bytes") or stored.get("values")
    if not values:
        return None
    if "offsets" not in stored:
        return pd.Index(values, dtype=CATEGORY_TYPES.get(stored.get("type", 0)))
    text = bytes(byte % 256 for byte in values)
    if "utf8_bytes" in stored or text.isascii():
        return pd.Index([text[start:end].decode() for start, end in pairwise(stored["offsets"])])
    # Older versions count characters and then keep that many bytes, so the end of the list is lost.
    given = feature.source.sample_categories
    if given is None:
        raise Inexact(
            f'it has kept only part of the categories of "{feature.column}", which are not ASCII. {GIVE_DATA}'
        )
    lengths = [end - start for start, end in pairwise(stored["offsets"])]
    labels = [str(label) for label in given]
    if not "".join(labels).encode().startswith(text) or lengths != [len(label) for label in labels]:
        raise Inexact(f'the categories of "{feature.column}" in `data` are not those that it was fitted on')
    return given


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
