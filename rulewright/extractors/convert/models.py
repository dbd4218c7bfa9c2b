"""From a fitted model in memory to rules that give its own answer on every row."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from rulewright.errors import DataError
from rulewright.extractors.convert.ensemble import Ensemble, Feature, Inexact, Inputs, named
from rulewright.extractors.convert.files import class_names, convert_file
from rulewright.extractors.convert.from_lightgbm import read_lightgbm
from rulewright.extractors.convert.from_sklearn import KNOWN, read_sklearn
from rulewright.extractors.convert.from_xgboost import read_xgboost
from rulewright.extractors.convert.pipelines import follow, require_fitted
from rulewright.extractors.convert.rules import write_rules
from rulewright.grammar.model import Value
from rulewright.grammar.rulebook import Rulebook


def convert(
    model: Any,
    name: str = "prediction",
    *,
    columns: Sequence[str] | None = None,
    classes: Sequence[Value] | None = None,
) -> Rulebook:
    """A tree, forest or boosted classifier, or a pipeline that ends in one, as a rulebook with the same answers.

    Args:
        model: The fitted model, or the path of one that XGBoost or LightGBM saved in its own format.
        name: The decision's name.
        columns: The inputs, in order, of a model that was fitted without names. They are otherwise x0, x1 and so on.
        classes: Names for the model's classes, in its order. A saved model's are otherwise 0, 1 and so on.
    """
    if isinstance(model, str | PathLike):
        return convert_file(Path(model), name, columns, classes)
    while hasattr(model, "best_estimator_"):
        model = model.best_estimator_
    ensemble = _read(model, named(columns))
    return write_rules(replace(ensemble, classes=class_names(classes, ensemble.classes)), name)


def _read(model: Any, inputs: Inputs) -> Ensemble:
    library, kind = type(model).__module__.split(".")[0], type(model).__name__
    if kind == "Pipeline" and library == "sklearn":

        def prepared(count: int, known: Sequence[Any] | None) -> list[Feature]:
            first = next((step for _, step in model.steps[:-1] if hasattr(step, "n_features_in_")), None)
            if first is not None:
                count, known = first.n_features_in_, getattr(first, "feature_names_in_", None)
            return follow(model[:-1], inputs(count, known))

        return _read(model[-1], prepared)
    if library == "sklearn" and kind.endswith("SearchCV"):
        raise DataError(f"This {kind} has no best model: it has not been fitted, or its refit is off.")
    if library not in ("xgboost", "lightgbm") and (library != "sklearn" or kind not in KNOWN):
        raise Inexact(f"{kind} is not a tree, forest or boosted classifier of scikit-learn, XGBoost or LightGBM")
    if kind == "Booster":
        if library == "lightgbm":
            return read_lightgbm(model.model_to_string(), inputs)
        try:
            saved = model.save_raw("json")
        except ValueError:
            raise DataError("This Booster has not been fitted.") from None
        return read_xgboost(saved, inputs)
    if not kind.endswith("Classifier"):
        raise Inexact(f"{kind} is not a classifier")
    require_fitted(model)
    if library == "sklearn":
        return read_sklearn(model, inputs)
    if library == "lightgbm":
        ensemble = read_lightgbm(model.booster_.model_to_string(), inputs)
    else:
        missing = math.nan if model.missing is None else model.missing
        ensemble = read_xgboost(model.get_booster().save_raw("json"), inputs, missing, stop_early=True)
    return replace(ensemble, classes=list(model.classes_))
