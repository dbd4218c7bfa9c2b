"""Follows each column through scikit-learn's steps, to the features that a model sees."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rulewright.errors import DataError
from rulewright.extractors.convert.inputs import REJECTED, UNSEEN, Feature, Inexact

# Functions that never fall, each with the start of its domain if it has one.
RISING: dict[Any, float | None] = {np.log1p: -1.0, **dict.fromkeys((np.log, np.log2, np.log10, np.sqrt), 0.0)}
RISING |= dict.fromkeys((np.cbrt, np.arcsinh, np.arctan, np.tanh, np.sign, np.floor, np.ceil, np.rint))


def follow(step: Any, features: list[Feature]) -> list[Feature]:
    """The features that come out of a fitted step. Only scikit-learn's own classes are known, not subclasses."""
    if step is None or step == "passthrough":
        return features
    if step == "drop" or not features:
        return []
    kind = type(step).__name__ if type(step).__module__.startswith("sklearn.") else None
    if kind not in (None, "Pipeline", "FunctionTransformer") and step.__sklearn_tags__().requires_fit:
        require_fitted(step)
    if _rejects_infinity(step, kind):
        features = [replace(feature, finite=True) for feature in features]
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
        case "FunctionTransformer" if isinstance(step.func, np.ufunc) and step.func in RISING and not step.kw_args:
            return [_curved(feature, step.func, RISING[step.func]) for feature in features]
        case "PowerTransformer":
            return follow(step._scaler if step.standardize else None, _powered(step, features))
        case "QuantileTransformer":
            ranks = (partial(_rank, step, quantiles) for quantiles in step.quantiles_.T)
            return [feature.then(rank, scaled=True) for feature, rank in zip(features, ranks)]
        case "SimpleImputer" if pd.isna(step.missing_values):
            return _imputed(step, features)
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
        case "OneHotEncoder" | "OrdinalEncoder" | "TargetEncoder":
            return _coded(step, features)
        case str() if hasattr(step, "get_support"):
            kept = [features[index] for index in step.get_support(indices=True)]
            return kept if step.__sklearn_tags__().input_tags.allow_nan else [each.then(_no_gap) for each in kept]
    raise Inexact(f"it holds a step that rules cannot undo, {' '.join(repr(step).split())[:80]}")


def require_fitted(estimator: Any) -> None:
    if not hasattr(estimator, "n_features_in_"):
        raise DataError(f"This {type(estimator).__name__} has not been fitted.")


def _only_validates(function: Any) -> bool:
    return getattr(getattr(function, "func", None), "__name__", None) == "check_array"


def _rejects_infinity(step: Any, kind: str | None) -> bool:
    if kind == "ColumnTransformer":  # It checks an array, and leaves a frame to its parts.
        return not hasattr(step, "feature_names_in_")
    return step.validate if kind == "FunctionTransformer" else kind != "Pipeline"


def _curved(feature: Feature, function: Callable[[Any], Any], start: float | None) -> Feature:
    """A feature after a function that never falls, and that has no value below `start`."""
    if start is None or feature.levels is not None:
        return feature.then(function, scaled=True)
    (outside,) = feature.last_at_most([np.nextafter(start, -np.inf)])
    lowest = feature.lowest if outside == -np.inf else float(np.nextafter(outside, np.inf)) + 0.0
    return feature.then(lambda cells: function(np.maximum(cells, start)), scaled=True, lowest=lowest)


def _powered(step: Any, features: list[Feature]) -> list[Feature]:
    from scipy.special import boxcox
    from scipy.stats import yeojohnson

    yeo_johnson = getattr(step, "_yeo_johnson_transform", yeojohnson)  # Older versions have their own last bits.

    def curved(feature: Feature, power: float) -> Feature:
        if step.method == "box-cox":
            return _curved(feature, lambda cells: boxcox(cells, power), np.nextafter(0, 1))
        return _curved(feature, lambda cells: yeo_johnson(cells, power), None)

    return list(map(curved, features, step.lambdas_))


def _rank(step: Any, quantiles: np.ndarray, cells: np.ndarray) -> np.ndarray:
    return step._transform_col(np.array(cells, dtype=float), quantiles, False)


def _imputed(step: Any, features: list[Feature]) -> list[Feature]:
    filled = []
    for feature, fill in zip(features, step.statistics_):
        if fill is None:
            raise _none_is_no_gap(feature)
        if step.missing_values is None:
            feature.source.gap = None
        if not pd.isna(fill):  # A column that held only gaps is dropped.
            filled.append(feature.then(partial(_fill, fill), filled=True))
    marked = [features[index] for index in step.indicator_.features_] if step.add_indicator else []
    return filled + [feature.then(_is_gap, scaled=True) for feature in marked]


def _none_is_no_gap(feature: Feature) -> Inexact:
    return Inexact(
        f'it tells None from NaN in "{feature.column}", and to rules both are a gap. Write every gap as NaN, or give '
        "the imputer `missing_values=pd.NA`, and fit it again"
    )


def _fill(fill: Any, cells: np.ndarray) -> np.ndarray:
    if cells.dtype != object and isinstance(fill, str):
        raise Inexact("it fills gaps among numbers with text")
    return np.where(pd.isna(cells), np.array(fill, dtype=cells.dtype), cells)


def _no_gap(cells: np.ndarray) -> np.ndarray:
    return np.where(pd.isna(cells), REJECTED, cells)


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
    if getattr(coder, "target_type_", None) == "multiclass":
        widths = [len(coder.classes_)] * len(features)
    coded = []
    for index, (feature, known, end) in enumerate(zip(features, coder.categories_, np.cumsum(widths))):
        levels, gaps = known[~pd.isna(known)].tolist(), known[pd.isna(known)].tolist()
        if len(gaps) > 1 or (gaps and feature.filled):
            raise _none_is_no_gap(feature)
        if gaps:
            feature.source.gap = gaps[0]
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
