"""LightGBM's text model format."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

import numpy as np

from rulewright.extractors.convert.ensemble import Curve, Ensemble, Split, Tree
from rulewright.extractors.convert.inputs import Feature, Inexact, Inputs, single
from rulewright.extractors.convert.lightgbm_categories import Seen, with_categories

CURVES: dict[str, Curve] = {"poisson": "exp", "gamma": "exp", "tweedie": "exp", "cross_entropy": "logistic"}
AMOUNTS = ("regression", "regression_l1", "huber", "fair", "quantile", "mape", *CURVES)
OBJECTIVES = ("binary", "multiclass", "multiclassova", *AMOUNTS)
ZERO = float(single(1e-35))  # LightGBM reads anything this small as zero.
CATEGORICAL, DEFAULT_LEFT = 1, 2  # Bits of a node's decision type. The two above them say what a gap is:
NO_GAPS, ZERO_IS_GAP = 0, 1
EXACT_IN_SINGLE = 2**24  # Single precision holds every whole number up to here.


def read_lightgbm(text: str, inputs: Inputs) -> Ensemble:
    """The model in a text that is a header, each tree and then the settings, all as lines of `key=value`."""
    body, rest = text.replace("\r\n", "\n").split("\nend of trees", 1)
    head, *trees = (dict(re.findall(r"^(\w+)=?(.*)$", part, re.MULTILINE)) for part in body.split("\nTree="))
    objective, *settings = head.get("objective", "").split(" ")
    if objective not in OBJECTIVES:
        raise Inexact(f"its objective is not among {', '.join(OBJECTIVES)}")
    if "sqrt" in settings:
        raise Inexact("it was fitted to the square root of its target")
    outputs = int(head["num_tree_per_iteration"])
    if not 0 < outputs <= len(trees):
        raise ValueError("it has fewer trees than classes")
    share = outputs / len(trees) if "average_output" in head else 1.0
    read = [_tree(tree, index % outputs, share) for index, tree in enumerate(trees)]
    slope = float(dict(setting.split(":") for setting in settings if ":" in setting).get("sigmoid", 1))
    if not 0 < slope < np.inf:
        raise ValueError("its sigmoid is not above zero")

    names = head["feature_names"].split(" ")
    from_array = names[0] == "Column_0"
    features = inputs(len(names), None if from_array else names)
    seen = [Seen.of(word) for word in head["feature_infos"].split(" ")]
    stored = re.search(r"^pandas_categorical:(.*)$", rest, re.MULTILINE)
    categories = json.loads(stored[1]) if stored else None
    notes: list[str] = []
    if categories:
        listed = re.search(r"^\[categorical_feature: ([\d,]+)\]$", rest, re.MULTILINE)
        declared = sorted(map(int, listed[1].split(","))) if listed else []
        features = with_categories(features, categories, declared, seen, notes)
    elif from_array and _was_fitted_in_single(features, seen, read):
        for feature in features:
            feature.source.in_single = True
        features = [feature.then(single) for feature in features]
    return Ensemble(
        kind="boosting",
        library="LightGBM",
        features=[feature.then(lambda cells: np.where(np.abs(cells) <= ZERO, 0.0, cells)) for feature in features],
        trees=read,
        classes=range(0 if objective in AMOUNTS else max(2, outputs)),
        base=[0.0] * outputs,
        slope=slope,
        one_against_rest=objective == "multiclassova",
        curve=CURVES.get(objective),
        notes=tuple(notes),
    )


def _was_fitted_in_single(features: Sequence[Feature], seen: Sequence[Seen], trees: Sequence[Tree]) -> bool:
    """Whether it was given an array of whole numbers, which it reads in single precision, and some were large.

    It does not say so. But then each large column's ends are singles, and each large threshold is midway between two.
    """
    if any(feature.scaled for feature in features) or not all(each.is_whole for each in seen):
        return False
    large = np.array([end for each in seen for end in each.span or () if abs(end) > EXACT_IN_SINGLE])
    if not len(large):
        return False
    samples = [feature.source.sample for feature in features]
    if all(sample is not None for sample in samples):
        return all(sample is not None and sample.dtype.kind in "iub" for sample in samples)
    splits = [split for tree in trees for split in tree.splits if split and split.codes is None]
    # A threshold is stored as the double just above the midpoint.
    cuts = np.array([split.threshold for split in splits if 2 * EXACT_IN_SINGLE < abs(split.threshold) < 2.0**127])
    midway = np.nextafter(cuts, -np.inf) % (np.spacing(np.abs(cuts).astype(np.float32)) / 4) == 0
    if (single(large) != large).any() or not midway.all():
        return False
    if (large % 100 == 0).all():  # Round amounts are singles in any case.
        raise Inexact(
            "it does not show whether it read its large whole numbers in single precision, as it does an array of "
            "integers. In Python, give `convert` some training rows as `data`"
        )
    return True


def _tree(tree: dict[str, str], output: int, share: float) -> Tree:
    def whole(key: str) -> list[int]:
        return [int(word) for word in tree.get(key, "").split()]

    if tree.get("is_linear") == "1":
        raise Inexact("its leaves hold linear models")
    starts, words = whole("cat_boundaries"), np.array(whole("cat_threshold"), dtype=np.uint32)
    splits = []
    for feature, cut, kind in zip(whole("split_feature"), tree.get("threshold", "").split(), whole("decision_type")):
        if kind & CATEGORICAL:
            bits = np.unpackbits(words[starts[int(cut)] : starts[int(cut) + 1]].view(np.uint8), bitorder="little")
            splits.append(Split(feature, codes=frozenset(np.flatnonzero(bits).tolist())))
        else:
            gap_kind = kind >> 2
            # Where it saw no gaps, it takes one for zero.
            gap_goes_left = float(cut) >= 0 if gap_kind == NO_GAPS else bool(kind & DEFAULT_LEFT)
            as_gap = (0.0, 0.0) if gap_kind == ZERO_IS_GAP else None
            splits.append(Split(feature, float(cut), gap_goes_left, as_gap=as_gap))
    leaves = [share * float(word) for word in tree["leaf_value"].split()]
    # A child below zero is a leaf, by the complement of its number. Here the leaves come after the splits.
    left, right = ([n if n >= 0 else len(splits) + ~n for n in whole(f"{side}_child")] for side in ("left", "right"))
    return Tree([*splits, *[None] * len(leaves)], left, right, [0.0] * len(splits) + leaves, output)
