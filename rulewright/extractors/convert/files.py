"""Model files: XGBoost's JSON and UBJSON, LightGBM's text, and ONNX. Nothing here unpickles."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rulewright.engine.engine import Engine
from rulewright.errors import DataError, Error, LimitError, import_extra
from rulewright.extractors.convert.ensemble import Ensemble
from rulewright.extractors.convert.from_lightgbm import read_lightgbm
from rulewright.extractors.convert.from_xgboost import ESTIMATOR_MARK, read_xgboost
from rulewright.extractors.convert.inputs import Inexact, TableInputs
from rulewright.extractors.convert.onnx_model import OnnxModel
from rulewright.extractors.convert.rules import class_names, write_rules
from rulewright.extractors.convert.self_check import self_check
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.values import spelt
from rulewright.records.cells import find_columns

MAX_BYTES = 2**30
FORMATS = "Save it as XGBoost's .json or .ubj, LightGBM's .txt, or .onnx, or pass the model itself in Python."


def convert_file(
    path: Path, name: str, inputs: TableInputs | None = None, classes: Sequence[Any] | None = None
) -> Rulebook:
    """The exact rules of a saved XGBoost or LightGBM model. Its classes are 0, 1 and so on unless they are named."""
    inputs = inputs or TableInputs(None)
    with _naming_damage(path):
        ensemble = _read(path, inputs)
        if classes is not None:
            ensemble = ensemble.as_classifier()
        rulebook, translation = write_rules(ensemble, name, classes)
        # A library may crash on a damaged file, so it is given only one that its owner vouches for with its data.
        booster = None if inputs.data is None else _booster(path, ensemble.library)
    if booster is not None:
        self_check(booster, ensemble, rulebook, class_names(classes, ensemble.classes), inputs, translation)
    return rulebook


def _booster(path: Path, library: str) -> Any:
    """The file as its own library loads it, or None if that is not installed."""
    try:
        module = import_module(library.lower())
    except ImportError:
        return None
    if library == "LightGBM":
        return module.Booster(model_str=_content(path).decode().replace("\r\n", "\n"))
    booster = module.Booster(model_file=bytearray(_content(path)))
    if booster.attr(ESTIMATOR_MARK) and booster.attr("best_iteration"):
        return booster[: booster.best_iteration + 1]
    return booster


def open_model(
    path: Path, frame: pd.DataFrame, classes: Sequence[Any] | None = None, amount: bool | None = None
) -> Any:
    """A saved model as a black box for `extract`, which reads this frame's columns."""
    if amount and classes is not None:
        raise DataError("An amount has no classes to name.")
    if _is_onnx(path):
        _content(path)
        return OnnxModel(path, frame, classes, amount)
    with _naming_damage(path):
        ensemble = _read(path, TableInputs(list(frame.columns)))
        if amount:
            ensemble = ensemble.as_regressor()
        elif amount is not None or classes is not None:
            ensemble = ensemble.as_classifier()
        if amount is not None and amount != ensemble.is_amount:
            gives = "an amount, and no classes" if ensemble.is_amount else "classes, and no amount"
            raise DataError(f"{path} gives {gives}.")
        rulebook = write_rules(ensemble, "(model)", classes)[0]
        if ensemble.is_amount:
            return TreeRegressor(rulebook, frame)
        return TreeModel(rulebook, class_names(classes, ensemble.classes), frame)


class TreeModel:
    """Converted boosted trees, which answer as a scikit-learn classifier does."""

    def __init__(self, rulebook: Rulebook, classes: Sequence[Any], frame: pd.DataFrame) -> None:
        self._engine = Engine(rulebook)
        self._chances = [f"{rulebook.decision().name}_probability_{spelt(value)}" for value in classes]
        self.columns = list(find_columns(frame.columns, rulebook.attributes).values())
        self.classes_ = np.array(classes)

    def predict_proba(self, frame: pd.DataFrame) -> np.ndarray:
        return _decided(self._engine, frame)[self._chances].to_numpy(float)

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        return self.classes_[self.predict_proba(frame).argmax(axis=1)]


class TreeRegressor:
    """Converted boosted trees, which answer as a scikit-learn regressor does."""

    _estimator_type = "regressor"

    def __init__(self, rulebook: Rulebook, frame: pd.DataFrame) -> None:
        self._engine, self._name = Engine(rulebook), rulebook.decision().name
        self.columns = list(find_columns(frame.columns, rulebook.attributes).values())

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        return _decided(self._engine, frame)[self._name].to_numpy(float)


def _decided(engine: Engine, frame: pd.DataFrame) -> pd.DataFrame:
    decided = engine.decide_frame(frame, probabilities=True)
    for problem in decided["problem"].dropna():
        raise DataError(f"The model cannot read a row: {problem}.")
    return decided


def _read(path: Path, inputs: TableInputs) -> Ensemble:
    content = _content(path)
    if _is_onnx(path):
        raise Inexact("it is in ONNX")
    if content.startswith(b"tree"):
        return read_lightgbm(content.decode(), inputs)
    if content.startswith(b"{L"):
        booster = import_extra("xgboost", "xgboost").Booster(model_file=bytearray(content))
        return read_xgboost(booster.save_raw("json"), inputs)
    if content.lstrip().startswith(b"{"):
        return read_xgboost(content, inputs)
    raise DataError(f"{path} is not a model file that Rulewright reads. {FORMATS}")


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        cause = f"{type(error).__name__}: {error}".splitlines()[0][:200]
        raise DataError(f"{path} is damaged, or is not a saved model ({cause}).") from None


def _is_onnx(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"


def _content(path: Path) -> bytes:
    if not path.is_file():
        raise DataError(f"Cannot read {path}: there is no such file.")
    if path.stat().st_size > MAX_BYTES:
        raise LimitError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes for a model.")
    content = path.read_bytes()
    if content.startswith(b"\x80") or path.suffix.lower() in (".pkl", ".pickle", ".joblib", ".pt", ".pth"):
        raise DataError(f"{path} is a pickle, and opening one can run any code. {FORMATS}")
    return content
