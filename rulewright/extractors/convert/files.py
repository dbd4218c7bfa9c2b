"""Model files: XGBoost's JSON and UBJSON, LightGBM's text, and ONNX. Nothing here unpickles."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rulewright.engine.engine import Engine
from rulewright.errors import DataError, Error, LimitError, import_extra
from rulewright.extractors.convert.ensemble import Inexact, named
from rulewright.extractors.convert.from_lightgbm import read_lightgbm
from rulewright.extractors.convert.from_xgboost import read_xgboost
from rulewright.extractors.convert.rules import write_rules
from rulewright.grammar.rulebook import Rulebook
from rulewright.records.cells import find_columns
from rulewright.spelling import Setting

MAX_BYTES = 2**30
FORMATS = "Save it as XGBoost's .json or .ubj, LightGBM's .txt, or .onnx, or pass the model itself in Python."


def convert_file(
    path: Path, name: str, columns: Sequence[str] | None = None, classes: Sequence[Any] | None = None
) -> Rulebook:
    """The exact rules of a saved XGBoost or LightGBM model. Its classes are 0, 1 and so on unless they are named."""
    content = _content(path)
    if _is_onnx(path):
        raise Inexact("it is in ONNX")
    try:
        if content.startswith(b"tree"):
            ensemble = read_lightgbm(content.decode(), named(columns))
        elif content.startswith(b"{L"):
            booster = import_extra("xgboost", "xgboost").Booster(model_file=bytearray(content))
            ensemble = read_xgboost(booster.save_raw("json"), named(columns))
        elif content.lstrip().startswith(b"{"):
            ensemble = read_xgboost(content, named(columns))
        else:
            raise DataError(f"{path} is not a model file that Rulewright reads. {FORMATS}")
        return write_rules(replace(ensemble, classes=class_names(classes, ensemble.classes)), name)
    except Error:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        cause = f"{type(error).__name__}: {error}".splitlines()[0][:200]
        raise DataError(f"{path} is damaged, or is not a saved model ({cause}).") from None


def open_model(path: Path, frame: pd.DataFrame, classes: Sequence[Any] | None = None) -> Any:
    """A saved model as a black box for `extract`, which reads this frame's columns."""
    if _is_onnx(path):
        return OnnxModel(path, frame, classes)
    return TreeModel(convert_file(path, "(model)", list(frame.columns), classes), frame)


class TreeModel:
    """Converted boosted trees, with the probabilities that their scores stand for."""

    def __init__(self, rulebook: Rulebook, frame: pd.DataFrame) -> None:
        self._engine = Engine(rulebook)
        self.columns = list(find_columns(frame.columns, rulebook.attributes).values())
        given = list(dict.fromkeys(rule.then for rule in rulebook.decision().rules))
        self.classes_ = np.array(given[::-1] if len(rulebook.scores) == 1 else given)

    def predict_proba(self, frame: pd.DataFrame) -> np.ndarray:
        decided = self._engine.decide_frame(frame, scores=True)
        for problem in decided["problem"].dropna():
            raise DataError(f"The model cannot read a row: {problem}.")
        scores = decided[list(self._engine.rulebook.scores)].to_numpy(float)
        scores = np.c_[np.zeros(len(scores)), scores] if scores.shape[1] == 1 else scores
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        return self.classes_[self.predict_proba(frame).argmax(axis=1)]


class OnnxModel:
    """An ONNX classifier with an input for each column, or one input for all the columns in order."""

    def __init__(self, path: Path, frame: pd.DataFrame, classes: Sequence[Any] | None) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        runtime = import_extra("onnxruntime", "onnx")
        runtime.disable_telemetry_events()
        options = runtime.SessionOptions()
        options.log_severity_level = 4
        content, self._path, self._classes = _content(path), path, classes
        try:
            self._session = runtime.InferenceSession(content, options, ["CPUExecutionProvider"], enable_fallback=0)
            inputs = [(each.name, each.type, each.shape) for each in self._session.get_inputs()]
        except Exception as error:  # The runtime's errors share no narrower base.
            raise DataError(f"{path} is damaged, or is not an ONNX model ({str(error)[:200]}).") from None
        if len(inputs) == 1 and len(inputs[0][2]) == 2 and (inputs[0][2][1] != 1 or frame.shape[1] == 1):
            if isinstance(width := inputs[0][2][1], int) and width != frame.shape[1]:
                hint = f"Use {Setting('exclude')} to leave out the others."
                raise DataError(f"The model reads {width} columns, and the table has {frame.shape[1]}. {hint}")
            self._inputs = [(*inputs[0], list(frame.columns))]
        else:
            # Exporters write every other character of a name as an underscore.
            spelt = {"".join(c if c.isalnum() else "_" for c in name): name for name in frame} | {n: n for n in frame}
            found = find_columns(frame.columns, [spelt.get(name, name) for name, _, _ in inputs])
            self._inputs = [(*each, [found[spelt.get(each[0], each[0])]]) for each in inputs]
        self.columns = [column for *_, columns in self._inputs for column in columns]

    def __call__(self, frame: pd.DataFrame) -> np.ndarray:
        """Each row's class: the model's label, or its highest output, or whether its only output is over a half."""
        types = {"tensor(float)": "float32", "tensor(double)": "float64", "tensor(string)": "object"}
        try:
            feed = {}
            for name, kind, shape, columns in self._inputs:
                cells = frame[columns].astype(types.get(kind, kind[7:-1]))
                cells = cells.fillna("") if kind == "tensor(string)" else cells
                feed[name] = cells.to_numpy().reshape(-1, *[len(columns)] * (len(shape) > 1))
            answer = np.asarray(self._session.run(None, feed)[0]).reshape(len(frame), -1)
        except Exception as error:
            raise DataError(f"{self._path} cannot be run on this table: {str(error)[:300]}") from None
        if answer.dtype.kind == "f" and answer.shape[1] == 1:
            if answer.min() < 0 or answer.max() > 1:
                raise DataError(f"{self._path} gives a number that is no probability. Export it with its sigmoid.")
            answer = np.c_[1 - answer, answer]
        labels = answer.argmax(axis=1) if answer.shape[1] > 1 else answer[:, 0]
        if self._classes is None:
            return labels
        if labels.dtype.kind not in "iu" or not 0 <= labels.min() <= labels.max() < len(self._classes):
            raise DataError(f"The model's classes are not numbered from 0 to {len(self._classes) - 1}.")
        return np.array(self._classes)[labels]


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


def class_names(names: Sequence[Any] | None, own: Sequence[Any]) -> Sequence[Any]:
    if names is not None and not len(own) == len(names) == len(set(names)):
        raise DataError(f"The model has {len(own)} classes, so it needs that many different names.")
    return own if names is None else names
