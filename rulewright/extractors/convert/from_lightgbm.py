"""LightGBM's text model format."""

from __future__ import annotations

import json
import math
import re

import numpy as np

from rulewright.extractors.convert.ensemble import Ensemble, Inexact, Inputs, Split, Tree, single

OBJECTIVES = ("binary", "cross_entropy", "multiclass", "multiclassova")
ZERO = float(single(1e-35))  # LightGBM reads anything this small as zero.
CATEGORICAL, DEFAULT_LEFT = 1, 2  # Bits of a node's decision type. The two above them say what a gap is:
NO_GAPS, ZERO_IS_GAP = 0, 1


def read_lightgbm(text: str, inputs: Inputs) -> Ensemble:
    body, rest = text.replace("\r\n", "\n").split("\nend of trees", 1)
    head, *trees = (dict(re.findall(r"^(\w+)=?(.*)$", part, re.MULTILINE)) for part in body.split("\nTree="))
    if head.get("objective", "").split(" ")[0] not in OBJECTIVES:
        raise Inexact(f"it is not a classifier with an objective among {', '.join(OBJECTIVES)}")
    names = head["feature_names"].split(" ")
    features = inputs(len(names), None if names[0] == "Column_0" else names)
    stored = re.search(r"^pandas_categorical:(.*)$", rest, re.MULTILINE)
    if categories := stored and json.loads(stored[1]):
        listed = re.search(r"^\[categorical_feature: ([\d,]+)\]$", rest, re.MULTILINE)
        positions = sorted(map(int, listed[1].split(","))) if listed else []
        if len(positions) != len(categories):
            raise Inexact("LightGBM has not kept which columns its lists of categories belong to")
        for index, levels in zip(positions, categories):
            codes = {level: float(code) for code, level in enumerate(levels)}
            features[index] = features[index].coded(codes, math.nan, math.nan)
    outputs = int(head["num_tree_per_iteration"])
    if not 0 < outputs <= len(trees):
        raise ValueError("it has fewer trees than classes")
    share = outputs / len(trees) if "average_output" in head else 1.0
    return Ensemble(
        "boosting",
        "LightGBM",
        [feature.then(lambda cells: np.where(np.abs(cells) <= ZERO, 0.0, cells)) for feature in features],
        [_tree(tree, index % outputs, share) for index, tree in enumerate(trees)],
        range(max(2, outputs)),
        [0.0] * outputs,
    )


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
            gap_goes_left = float(cut) >= 0 if kind >> 2 == NO_GAPS else bool(kind & DEFAULT_LEFT)
            as_gap = (0.0, 0.0) if kind >> 2 == ZERO_IS_GAP else None
            splits.append(Split(feature, float(cut), gap_goes_left, as_gap=as_gap))
    leaves = [share * float(word) for word in tree["leaf_value"].split()]
    left, right = ([n if n >= 0 else len(splits) + ~n for n in whole(f"{side}_child")] for side in ("left", "right"))
    return Tree([*splits, *[None] * len(leaves)], left, right, [0.0] * len(splits) + leaves, output)
