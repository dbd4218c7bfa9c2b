"""Follows each column through scikit-learn's imputers, scalers and coders, to the features that a model sees."""

from __future__ import annotations

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rulewright.errors import DataError
from rulewright.extractors.convert.ensemble import REJECTED, UNSEEN, Feature, Inexact


def follow(step: Any, features: list[Feature]) -> list[Feature]:
    """The features that come out of a fitted step. Only scikit-learn's own classes are known, not subclasses."""
    if step is None or step == "passthrough":
        return features
    if step == "drop" or not features:
        return []
    kind = type(step).__name__ if type(step).__module__.startswith("sklearn.") else None
    if kind not in (None, "Pipeline", "FunctionTransformer") and step.__sklearn_tags__().requires_fit:
        require_fitted(step)
    match kind:
        case "Pipeline":
            for _, inner in step.steps:
                features = follow(inner, features)
            return features
        case "ColumnTransformer":
            positions = step._transformer_to_input_indices
            if step.transformer_weights:
                raise Inexact("its ColumnTransformer has weights")
            parts = (follow(inner, [features[i] for i in positions[name]]) for name, inner, _ in step.transformers_)
            return [replace(feature, sparse=step.sparse_output_) for part in parts for feature in part]
        case "FunctionTransformer" if step.func is None or _only_validates(step.func):
            return features
        case "SimpleImputer" if pd.isna(step.missing_values):
            kept = [(f, fill) for f, fill in zip(features, step.statistics_) if not pd.isna(fill)]
            marked = [features[index] for index in step.indicator_.features_] if step.add_indicator else []
            return [f.then(partial(_fill, fill)) for f, fill in kept] + [f.then(_is_gap, scaled=True) for f in marked]
        case "StandardScaler":
            return _scaled(features, step.mean_ if step.with_mean else None, step.scale_)
        case "RobustScaler":
            return _scaled(features, step.center_, step.scale_)
        case "MaxAbsScaler" if not getattr(step, "clip", False):
            return _scaled(features, None, step.scale_)
        case "MinMaxScaler":
            ends = step.feature_range if step.clip else (-np.inf, np.inf)
            steps = (partial(_stretch, *terms, ends) for terms in zip(step.scale_, step.min_))
            return [feature.then(each, scaled=True) for feature, each in zip(features, steps)]
        case "OneHotEncoder" | "OrdinalEncoder":
            return _coded(step, features)
        case str() if hasattr(step, "get_support"):
            return [features[index] for index in step.get_support(indices=True)]
    raise Inexact(f"it holds a step that rules cannot undo, {' '.join(repr(step).split())[:80]}")


def require_fitted(estimator: Any) -> None:
    if not hasattr(estimator, "n_features_in_"):
        raise DataError(f"This {type(estimator).__name__} has not been fitted.")


def _only_validates(function: Any) -> bool:
    return getattr(getattr(function, "func", None), "__name__", None) == "check_array"


def _fill(fill: Any, cells: np.ndarray) -> np.ndarray:
    if cells.dtype != object and isinstance(fill, str):
        raise Inexact("it fills gaps among numbers with text")
    return np.where(pd.isna(cells), np.array(fill, dtype=cells.dtype), cells)


def _is_gap(cells: np.ndarray) -> np.ndarray:
    return pd.isna(cells).astype(float)


def _stretch(scale: float, shift: float, ends: tuple[float, float], cells: np.ndarray) -> np.ndarray:
    return np.clip(cells * scale + shift, *ends)


def _scaled(features: list[Feature], centres: Any, scales: Any) -> list[Feature]:
    def step(index: int, cells: np.ndarray) -> np.ndarray:
        return (cells - (0.0 if centres is None else centres[index])) / (1.0 if scales is None else scales[index])

    return [feature.then(partial(step, index), scaled=True) for index, feature in enumerate(features)]


def _coded(coder: Any, features: list[Feature]) -> list[Feature]:
    """Ask the coder itself what each category becomes, so that dropped, rare and unknown ones come out right."""
    one_hot = type(coder).__name__ == "OneHotEncoder"
    widths = coder._n_features_outs if one_hot else [1] * len(features)
    coded = []
    for index, (feature, known, end) in enumerate(zip(features, coder.categories_, np.cumsum(widths))):
        levels, gaps = known[~pd.isna(known)].tolist(), known[pd.isna(known)].tolist()
        if len(gaps) > 1:
            raise Inexact(f'it tells None from NaN in "{feature.column}"')
        unseen = UNSEEN if any(isinstance(level, str) for level in levels) else max(levels, default=0) + 1
        ask = partial(_ask, coder, index, slice(end - widths[index], end))
        answers = np.vstack([ask(levels), ask([unseen]), ask(gaps or [np.nan])])
        for *codes, other, gap in answers.T.tolist():
            each = feature.coded(dict(zip(levels, codes)), other, gap)
            coded.append(replace(each, sparse=one_hot and coder.sparse_output))
    return coded


def _ask(coder: Any, index: int, outputs: slice, cells: list[Any]) -> np.ndarray:
    probe = pd.DataFrame({position: known[:1].repeat(len(cells)) for position, known in enumerate(coder.categories_)})
    probe[index] = pd.Series(cells, dtype=object if coder.categories_[index].dtype.kind in "OU" else None)
    probe.columns = getattr(coder, "feature_names_in_", probe.columns)
    try:
        with warnings.catch_warnings(action="ignore"):
            answer = coder.transform(probe)
    except (ValueError, TypeError):
        return np.full((len(cells), outputs.stop - outputs.start), REJECTED)
    return np.asarray(answer.toarray() if hasattr(answer, "toarray") else answer, dtype=float)[:, outputs]
