"""Asking any model about rows, in the form in which it was given them."""

from __future__ import annotations

import json
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from rulewright.errors import DataError, Error
from rulewright.extractors.convert import from_lightgbm, from_xgboost
from rulewright.grammar.model import Value
from rulewright.records.inferring.attributes import infer_target

BATCH_ROWS = 20_000


class BlackBox:
    """A model that is asked in batches. Its first answers, on the real rows, settle its classes.

    `y` is its class for each real row, and `chances` is by class and row: its own, or else 1 for the class given.
    A model of an `amount` has no classes, and `y` holds its amounts.
    """

    def __init__(self, model: Any, frame: pd.DataFrame, name: str, amount: bool | None = None) -> None:
        from_arrays = hasattr(model, "n_features_in_") and not hasattr(model, "feature_names_in_")
        own = _own_columns(model)
        # LightGBM remembers a space in a name as an underscore, and takes its columns by position.
        spelt = {str(each).replace(" ", "_"): each for each in frame.columns} | {each: each for each in frame.columns}
        if own is not None and set(own) <= spelt.keys():
            frame = frame[[spelt[each] for each in own]]
        self.frame, self._model = frame, model
        self._feed: Callable[[pd.DataFrame], Any] = pd.DataFrame.to_numpy if from_arrays else _feeder(model)
        if not (hasattr(model, "predict") or hasattr(model, "predict_proba") or callable(model)):
            raise DataError(
                f"A model has a `predict` method or is a function of a frame, not a {type(model).__name__}."
            )
        self._graded: bool | None = None
        self.classes: Sequence[Value] = ()
        if _is_regressor(model) if amount is None else amount:
            self.y = self.amounts(frame)
            if not np.ptp(self.y):
                raise DataError(f"The model gives {self.y[0]:g} for every row, so there is nothing to explain.")
            return
        labels, chances = self._answers(frame)
        if labels.isna().any():
            raise DataError(f"The model gave no class for row {int(labels.isna().argmax()) + 1}.")
        if labels.nunique() == 1:
            raise DataError(f"The model gives {labels[0]} for every row, so there is nothing to explain.")
        column = infer_target(labels.to_frame(name), name)
        self.classes = column.labels
        self.y = column.data.astype(np.intp)
        self._codes = dict(zip(labels.tolist(), self.y.tolist()))
        self.chances = self._chances(labels, chances)

    def ask(self, frame: pd.DataFrame) -> np.ndarray:
        """The chances for other rows. A row whose class no real row has gets none."""
        return self._chances(*self._answers(frame))

    def amounts(self, frame: pd.DataFrame) -> np.ndarray:
        """A regressor's answer for each row."""
        predict = getattr(self._model, "predict", self._model)
        batches = (frame.iloc[at : at + BATCH_ROWS] for at in range(0, len(frame), BATCH_ROWS))
        answers = np.concatenate([self._call(predict, rows) for rows in batches])
        if answers.ndim > 1 or answers.dtype.kind not in "fiu" or not np.isfinite(answers).all():
            raise DataError("For an amount, the model must give one number for each row, and none missing or infinite.")
        return answers.astype(float)

    def _chances(self, labels: pd.Series, own: pd.DataFrame | None) -> np.ndarray:
        given = (labels.map(self._codes).to_numpy(float) == np.arange(len(self.classes))[:, None]).astype(float)
        if own is None or not self._codes.keys() <= set(own.columns):
            return given
        chances = np.zeros_like(given)
        for label, code in self._codes.items():
            chances[code] += own[label].to_numpy(float)
        # A model with a cut-off of its own is explained by what it decides, not by its chances.
        if not np.isfinite(chances).all() or (chances.argmax(axis=0) != given.argmax(axis=0)).mean() > 0.01:
            return given
        return chances / (chances.sum(axis=0) + 1e-300) * given.sum(axis=0)

    def _answers(self, frame: pd.DataFrame) -> tuple[pd.Series, pd.DataFrame | None]:
        parts = [self._batch(frame.iloc[at : at + BATCH_ROWS]) for at in range(0, len(frame), BATCH_ROWS)]
        labels, chances = zip(*parts)
        return pd.concat(labels, ignore_index=True), None if any(c is None for c in chances) else pd.concat(chances)

    def _batch(self, rows: pd.DataFrame) -> tuple[pd.Series, pd.DataFrame | None]:
        model = self._model
        if hasattr(model, "predict_proba") and hasattr(model, "classes_"):
            chances = pd.DataFrame(self._call(model.predict_proba, rows), columns=list(model.classes_))
            labels = self._call(model.predict, rows) if hasattr(model, "predict") else chances.idxmax(axis=1)
            return pd.Series(np.asarray(labels)), chances
        answers = self._call(getattr(model, "predict", None) or getattr(model, "predict_proba", model), rows)
        if self._graded is None:
            self._graded = answers.ndim == 2 or (answers.dtype.kind == "f" and bool((answers % 1 > 0).any()))
        if not self._graded:
            return pd.Series(answers), None
        if answers.dtype.kind not in "fiub" or not np.isfinite(answers).all():
            raise DataError("The model gave a missing or infinite number, or several labels for one row.")
        if answers.ndim == 1:
            if answers.min() < 0 or answers.max() > 1:
                raise DataError(
                    "The model gives numbers that are neither classes nor chances. "
                    "In Python, say `amount=True`, or pass a function that cuts them into classes, such as "
                    "`lambda rows: model.predict(rows) > 0`."
                )
            answers = np.column_stack([1 - answers, answers])
        elif answers.min() < 0 or not np.allclose(answers.sum(axis=1), 1, atol=1e-3):
            answers = np.exp(answers - 1.0 * answers.max(axis=1, keepdims=True))  # logits
        return pd.Series(answers.argmax(axis=1)), pd.DataFrame(answers)

    def _call(self, function: Callable[[Any], Any], rows: pd.DataFrame) -> np.ndarray:
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "X does not have valid feature names")
                answers = function(self._feed(rows.copy()))
            answers = np.asarray(answers.detach().cpu() if hasattr(answers, "detach") else answers)
        except Error:
            raise
        except Exception as error:  # The model is the user's own code, and may raise anything.
            raise DataError(f"The model could not decide the frame's rows: {type(error).__name__}: {error}") from error
        if answers.ndim not in (1, 2) or len(answers) != len(rows):
            raise DataError(
                f"The model must answer for each row, but gave shape {answers.shape} for {len(rows):,} rows."
            )
        return answers[:, 0] if answers.shape[1:] == (1,) else answers


def _is_regressor(model: Any) -> bool:
    """Whether a model says that it gives amounts. Its answers cannot tell, as they may look like classes or chances."""
    library, kind = type(model).__module__.split(".")[0], type(model).__name__
    if (library, kind) == ("xgboost", "Booster"):
        with suppress(ValueError):  # One that is not fitted fails again when it is asked.
            return json.loads(model.save_config())["learner"]["objective"]["name"] in from_xgboost.AMOUNTS
    if (library, kind) == ("lightgbm", "Booster"):
        return model.dump_model(num_iteration=1).get("objective", "").split(" ")[0] in from_lightgbm.AMOUNTS
    with suppress(AttributeError, TypeError):
        return bool(model.__sklearn_tags__().estimator_type == "regressor")
    return getattr(model, "_estimator_type", None) == "regressor"


def _own_columns(model: Any) -> list[str] | None:
    """The columns that a model was fitted on, if it remembers them."""
    names = getattr(model, "feature_names_in_", getattr(model, "feature_names", None))
    if names is None and callable(getattr(model, "feature_name", None)):
        names = model.feature_name()
    return None if names is None else list(names)


def _feeder(model: Any) -> Callable[[pd.DataFrame], Any]:
    if type(model).__module__.startswith("xgboost") and type(model).__name__ == "Booster":
        from xgboost import DMatrix

        return lambda rows: DMatrix(rows, enable_categorical=True)
    return lambda rows: rows
