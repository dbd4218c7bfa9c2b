"""scikit-learn's wrappers that calibrate a model's chances or move its cut-off."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulewright.errors import DataError
from rulewright.extractors.convert.ensemble import (
    Calibrated,
    Ensemble,
    Fold,
    Isotonic,
    Model,
    Response,
    Sigmoid,
    Temperature,
    Thresholded,
)
from rulewright.extractors.convert.inputs import Inexact
from rulewright.extractors.convert.self_check import TOLERANCE

Reader = Callable[[Any], Model]
SINGLE_ERROR = 1e-7  # about how far a chance that was worked out in single precision is off
OLD_LEAST_CHANCE = 1e-12  # what scikit-learn before 1.10 adds to a chance, to take its logarithm


def read_calibrated(model: Any, read: Reader) -> Calibrated:
    if not hasattr(model, "calibrated_classifiers_"):
        raise DataError("This CalibratedClassifierCV has not been fitted.")
    folds = []
    for fitted in model.calibrated_classifiers_:
        inner = read(fitted.estimator)
        if not isinstance(inner, Ensemble):
            raise Inexact("it calibrates a model that is itself wrapped")
        if len(inner.classes) != len(model.classes_):
            raise Inexact("one of its folds saw only some of the classes")
        folds.append(_fold(fitted, inner))
    return Calibrated(folds, model.classes_.tolist())


def read_thresholded(model: Any, read: Reader) -> Thresholded:
    tuned = type(model).__name__ == "TunedThresholdClassifierCV"
    if tuned and not hasattr(model, "best_threshold_"):
        raise DataError("This TunedThresholdClassifierCV has not been fitted.")
    estimator = getattr(model, "estimator_", model.estimator)
    inner, classes = read(estimator), estimator.classes_.tolist()
    if isinstance(inner, Thresholded) or len(classes) != 2:
        raise Inexact("its threshold is not on a plain model of two classes")
    response: Response = "score" if model.response_method == "decision_function" else "chance"
    label = model._curve_scorer._get_pos_label() if tuned else model.pos_label
    threshold = model.best_threshold_ if tuned else model.threshold
    if threshold == "auto":
        threshold = 0.5 if response == "chance" else 0.0
    return Thresholded(inner, response, float(threshold), 1 if label is None else classes.index(label), classes)


def _fold(fitted: Any, inner: Ensemble) -> Fold:
    from sklearn import __version__ as version

    # From 1.10 on, a model's chances are read even if it has scores, and a sigmoid is applied to their log-odds.
    takes_logs = tuple(map(int, version.split(".")[:2])) >= (1, 10)
    least = float(np.finfo(np.float32 if inner.single_precision else float).eps) if takes_logs else OLD_LEAST_CHANCE
    scored = hasattr(fitted.estimator, "decision_function") and not takes_logs
    two = len(inner.classes) == 2
    response: Response = "score" if scored else "chance"
    match fitted.method:
        case "isotonic":
            points = [Isotonic(x.X_thresholds_.tolist(), x.y_thresholds_.tolist()) for x in fitted.calibrators]
            return Fold(_with_note_on_steepness(inner, points), response, points)
        case "sigmoid":
            curves = [Sigmoid(-float(each.a_), -float(each.b_)) for each in fitted.calibrators]
            return Fold(inner, "log_odds" if takes_logs else response, curves, least)
        case "temperature" if not two:
            slope = float(fitted.calibrators[0].beta_)
            return Fold(inner, "score" if scored else "log_chance", Temperature(slope), least)
        case "temperature" if not scored:
            return Fold(inner, "log_odds", [Sigmoid(float(fitted.calibrators[0].beta_), 0.0)], least)
        case "temperature":  # The softmax of a score and its negative.
            return Fold(inner, response, [Sigmoid(2 * float(fitted.calibrators[0].beta_), 0.0)])
    raise Inexact(f"it is calibrated by the method {fitted.method!r}")


def _with_note_on_steepness(ensemble: Ensemble, curves: Sequence[Isotonic]) -> Ensemble:
    """A steep step magnifies the rounding of a library that works in single precision, which rules do not share."""
    errors = [np.diff(each.chances) * np.minimum(SINGLE_ERROR / np.diff(each.responses), 1) for each in curves]
    worst = max(each.max(initial=0) for each in errors)
    if not ensemble.single_precision or worst <= TOLERANCE:
        return ensemble
    note = (
        "The isotonic curve has steep steps, which magnify XGBoost's rounding to single precision. A record that falls "
        f"on one may get a probability about {worst:.1g} from the model's. A sigmoid has no such steps."
    )
    return replace(ensemble, notes=(*ensemble.notes, note))
