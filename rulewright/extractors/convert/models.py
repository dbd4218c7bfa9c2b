"""From a fitted model to rules that give its own class and chances, or its own amount, on every row."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from rulewright.errors import DataError
from rulewright.extractors.convert.ensemble import Ensemble, Model
from rulewright.extractors.convert.files import convert_file
from rulewright.extractors.convert.from_lightgbm import read_lightgbm
from rulewright.extractors.convert.from_sklearn import KNOWN, read_sklearn
from rulewright.extractors.convert.from_xgboost import read_xgboost
from rulewright.extractors.convert.inputs import Feature, Inexact, Inputs, TableInputs
from rulewright.extractors.convert.pipelines import follow, require_fitted
from rulewright.extractors.convert.rules import class_names, write_rules
from rulewright.extractors.convert.self_check import self_check
from rulewright.extractors.convert.wrappers import read_calibrated, read_thresholded
from rulewright.grammar.model import Value
from rulewright.grammar.rulebook import Rulebook


def convert(
    model: Any,
    name: str = "prediction",
    *,
    columns: Sequence[str] | None = None,
    classes: Sequence[Value] | None = None,
    data: pd.DataFrame | None = None,
) -> Rulebook:
    """A tree, forest or boosted model as a rulebook with the same classes and chances or amounts, or a `DataError`.

    The rules are checked against the model before they are returned. For a file, that takes `data` and its library.

    Args:
        model: The fitted model, which may be in a pipeline or be calibrated or thresholded. Or the path of one that
            XGBoost or LightGBM saved in its own format.
        name: The decision's name.
        columns: The inputs, in order, of a model that was fitted without names. They are otherwise x0, x1 and so on.
        classes: Names for the model's classes, in its order. A saved model's are otherwise 0, 1 and so on. With
            them, a `Booster` or a file whose objective is a logistic regression is a classifier.
        data: Some or all of the pandas frame that it was fitted on. Its types tell what a library has not kept, such
            as which columns held which categories, and its rows join the check.
    """
    if data is not None and not isinstance(data, pd.DataFrame):
        raise DataError(f"`data` is the pandas frame that the model was fitted on, not a {type(data).__name__}.")
    inputs = TableInputs(columns, data)
    if isinstance(model, str | PathLike):
        return convert_file(Path(model), name, inputs, classes)
    model = _unwrapped(model)
    read = _read(model, inputs)
    if classes is not None and isinstance(read, Ensemble) and type(model).__name__ == "Booster":
        read = read.as_classifier()
    rulebook, translation = write_rules(read, name, classes)
    self_check(model, read, rulebook, class_names(classes, read.classes), inputs, translation)
    return rulebook


def _unwrapped(model: Any) -> Any:
    """The model that a search found, or that was frozen."""
    while True:
        if type(model).__name__ == "FrozenEstimator":
            model = model.estimator
        elif hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        else:
            return model


def _read(model: Any, inputs: Inputs) -> Model:
    model = _unwrapped(model)
    library, kind = type(model).__module__.split(".")[0], type(model).__name__
    match library, kind:
        case "sklearn", "Pipeline":
            return _read(model[-1], partial(_prepared, model, inputs))
        case "sklearn", "CalibratedClassifierCV":
            return read_calibrated(model, partial(_read, inputs=inputs))
        case "sklearn", "FixedThresholdClassifier" | "TunedThresholdClassifierCV":
            return read_thresholded(model, partial(_read, inputs=inputs))
        case "sklearn", _ if kind.endswith("SearchCV"):
            raise DataError(f"This {kind} has no best model: it has not been fitted, or its refit is off.")
        case "lightgbm", "Booster":
            return read_lightgbm(model.model_to_string(), inputs)
        case "xgboost", "Booster":
            try:
                saved = model.save_raw("json")
            except ValueError:
                raise DataError("This Booster has not been fitted.") from None
            return read_xgboost(saved, inputs, stop_early=False)
    return _read_estimator(model, library, inputs)


def _prepared(pipeline: Any, inputs: Inputs, count: int, known: Sequence[Any] | None) -> list[Feature]:
    """The features that a pipeline hands to its last step."""
    steps = [_unwrapped(step) for _, step in pipeline.steps[:-1]]
    first = next((step for step in steps if hasattr(step, "n_features_in_")), None)
    if first is not None:
        count, known = first.n_features_in_, getattr(first, "feature_names_in_", None)
    features = inputs(count, known)
    for step in steps:
        features = follow(step, features)
    return features


def _read_estimator(model: Any, library: str, inputs: Inputs) -> Ensemble:
    kind = type(model).__name__
    if library not in ("xgboost", "lightgbm") and (library != "sklearn" or kind not in KNOWN):
        raise Inexact(f"{kind} is not a tree, forest or boosted model of scikit-learn, XGBoost or LightGBM")
    if not kind.endswith(("Classifier", "Regressor")):
        raise Inexact(f"{kind} is not a classifier or a regressor")
    require_fitted(model)
    if library == "sklearn":
        return read_sklearn(model, inputs)
    if library == "lightgbm":
        ensemble = read_lightgbm(model.booster_.model_to_string(), inputs)
    else:
        missing = math.nan if model.missing is None else model.missing
        ensemble = read_xgboost(model.get_booster().save_raw("json"), inputs, missing, stop_early=True)
    if kind.endswith("Classifier"):
        ensemble = ensemble.as_classifier()
        if ensemble.is_amount:
            raise Inexact("it is a classifier with a regressor's objective")
        return replace(ensemble, classes=list(model.classes_))
    if len(ensemble.base) > 1:
        raise Inexact("it is a regressor with an objective for several classes")
    return ensemble.as_regressor()
