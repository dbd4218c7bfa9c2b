"""Asking any model about rows, in the form in which it was given them."""

from __future__ import annotations

import json
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from rulewright.errors import DataError, Error
from rulewright.extractors.convert import from_lightgbm, from_xgboost
from rulewright.grammar.model import Value
from rulewright.records.inferring.attributes import infer_target
from rulewright.spelling import Setting

BATCH_ROWS = 20_000
# If a model's likeliest class is not its answer on more than this share of the rows, it has a cut-off of its own.
OWN_CUTOFF_SHARE = 0.01


class Answers(NamedTuple):
    """A model's answers, by class and row. A row whose class no real row has is given none."""

    given: np.ndarray  # 1 for the class that it gives
    chances: np.ndarray  # its own, or else the same as `given`


class BlackBox:
    """A model that is asked in batches. Its first answers, on the real rows, settle its classes.

    Attributes:
        frame: The real rows, in the columns that the model reads.
        classes: Its classes, or none if it gives amounts.
        y: For each real row, the position of its class, or its amount.
        real: For classes, its answers on the real rows.
        rows_asked: How many rows it has been asked about.
    """

    def __init__(self, model: Any, frame: pd.DataFrame, name: str, amount: bool | None = None) -> None:
        if not (hasattr(model, "predict") or hasattr(model, "predict_proba") or callable(model)):
            raise DataError(
                f"A model has a `predict` method or is a function of a frame, not a {type(model).__name__}."
            )
        self.frame, self._model = _own_columns(model, frame), model
        self.classes: Sequence[Value] = ()
        self.rows_asked = 0
        self._gives_chances: bool | None = None  # Its first batch settles this, as a later one may look like labels.
        if _is_regressor(model) if amount is None else amount:
            self.y = self.amounts(self.frame)
            if not np.ptp(self.y):
                raise DataError(f"The model gives {self.y[0]:g} for every row, so there is nothing to explain.")
            return
        labels, chances = self._labels_and_chances(self.frame)
        if labels.isna().any():
            raise DataError(f"The model gave no class for row {int(labels.isna().argmax()) + 1}.")
        if labels.nunique() == 1:
            raise DataError(f"The model gives {labels[0]} for every row, so there is nothing to explain.")
        column = infer_target(labels.to_frame(name), name)
        self.classes = column.labels
        self.y = column.data.astype(np.intp)
        self._positions = dict(zip(labels.tolist(), self.y.tolist()))
        self.real = self._by_class(labels, chances)

    def classify(self, frame: pd.DataFrame) -> Answers:
        """A classifier's answers for other rows."""
        return self._by_class(*self._labels_and_chances(frame))

    def amounts(self, frame: pd.DataFrame) -> np.ndarray:
        """A regressor's answer for each row."""
        predict = getattr(self._model, "predict", self._model)
        answers = np.concatenate([self._call(predict, rows) for rows in self._batches(frame)])
        if answers.ndim > 1 or answers.dtype.kind not in "fiu" or not np.isfinite(answers).all():
            raise DataError("For an amount, the model must give one number for each row, and none missing or infinite.")
        return answers.astype(float)

    def _batches(self, frame: pd.DataFrame) -> Iterator[pd.DataFrame]:
        self.rows_asked += len(frame)
        return (frame.iloc[start : start + BATCH_ROWS] for start in range(0, len(frame), BATCH_ROWS))

    def _by_class(self, labels: pd.Series, own_chances: pd.DataFrame | None) -> Answers:
        positions = labels.map(self._positions).to_numpy(float)
        given = (positions == np.arange(len(self.classes))[:, None]).astype(float)
        if own_chances is None or not self._positions.keys() <= set(own_chances.columns):
            return Answers(given, given)
        chances = np.zeros_like(given)
        for label, position in self._positions.items():
            chances[position] += own_chances[label].to_numpy(float)
        has_own_cutoff = (chances.argmax(axis=0) != given.argmax(axis=0)).mean() > OWN_CUTOFF_SHARE
        if has_own_cutoff or not np.isfinite(chances).all():
            return Answers(given, given)
        return Answers(given, chances)

    def _labels_and_chances(self, frame: pd.DataFrame) -> tuple[pd.Series, pd.DataFrame | None]:
        """Each row's label, and if the model has them its chances, in a column for each label."""
        labels, chances = zip(*map(self._classify_batch, self._batches(frame)))
        return pd.concat(labels, ignore_index=True), None if chances[0] is None else pd.concat(chances)

    def _classify_batch(self, rows: pd.DataFrame) -> tuple[pd.Series, pd.DataFrame | None]:
        model = self._model
        if hasattr(model, "predict_proba") and hasattr(model, "classes_"):
            chances = pd.DataFrame(self._call(model.predict_proba, rows), columns=list(model.classes_))
            labels = self._call(model.predict, rows) if hasattr(model, "predict") else chances.idxmax(axis=1)
            return pd.Series(np.asarray(labels)), chances
        answers = self._call(getattr(model, "predict", None) or getattr(model, "predict_proba", model), rows)
        if self._gives_chances is None:
            has_fractions = answers.dtype.kind == "f" and bool((answers % 1 > 0).any())
            self._gives_chances = answers.ndim == 2 or has_fractions
        if not self._gives_chances:
            return pd.Series(answers), None
        answers = _as_chances(answers)
        return pd.Series(answers.argmax(axis=1)), pd.DataFrame(answers)

    def _call(self, function: Callable[[Any], Any], rows: pd.DataFrame) -> np.ndarray:
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "X does not have valid feature names")
                answers = function(_as_taken(self._model, rows.copy()))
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


def _as_chances(answers: np.ndarray) -> np.ndarray:
    """Chances by row and class, from those of the second class alone, or from chances or logits for each class."""
    if answers.dtype.kind not in "fiub" or not np.isfinite(answers).all():
        raise DataError("The model gave a missing or infinite number, or several labels for one row.")
    answers = answers.astype(float)
    if answers.ndim == 1:
        if answers.min() < 0 or answers.max() > 1:
            raise DataError(
                "The model gives numbers that are neither classes nor chances. "
                f"If they are amounts, say {Setting('amount', True)}. If they are logits, give the model its sigmoid."
            )
        return np.column_stack([1 - answers, answers])
    are_logits = answers.min() < 0 or not np.allclose(answers.sum(axis=1), 1, atol=1e-3)
    return softmax(answers, axis=1) if are_logits else answers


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


def _own_columns(model: Any, frame: pd.DataFrame) -> pd.DataFrame:
    """The columns that a model was fitted on, in its order, if it remembers them and the frame has them."""
    names = getattr(model, "feature_names_in_", getattr(model, "feature_names", None))
    if names is None and callable(getattr(model, "feature_name", None)):
        names = model.feature_name()
    # LightGBM remembers a space in a name as an underscore, and takes its columns by position.
    spelt = {str(each).replace(" ", "_"): each for each in frame.columns} | {each: each for each in frame.columns}
    if names is None or not set(names) <= spelt.keys():
        return frame
    return frame[[spelt[each] for each in names]]


def _as_taken(model: Any, rows: pd.DataFrame) -> Any:
    """The rows in the form that a model takes."""
    if hasattr(model, "n_features_in_") and not hasattr(model, "feature_names_in_"):
        return rows.to_numpy()
    if type(model).__module__.startswith("xgboost") and type(model).__name__ == "Booster":
        from xgboost import DMatrix

        return DMatrix(rows, enable_categorical=True)
    return rows
