"""An ONNX file as a black box."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulewright.errors import DataError, import_extra
from rulewright.records.cells import find_columns
from rulewright.spelling import Setting

DTYPES = {"float": "float32", "double": "float64", "string": "object"}  # ONNX's other types have numpy's names.
REGRESSOR_OUTPUT = "variable"  # what skl2onnx and onnxmltools call the one output of a regressor


class OnnxInput(NamedTuple):
    name: str
    dtype: str
    is_matrix: bool  # and not a plain list of cells
    columns: list[str]


class OnnxModel:
    """An ONNX model with an input for each column, or one input for all the columns in order.

    It is a function of a frame, and its answers come from its first output.
    """

    def __init__(self, path: Path, frame: pd.DataFrame, classes: Sequence[Any] | None, amount: bool | None) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        runtime = import_extra("onnxruntime", "onnx")
        runtime.disable_telemetry_events()
        options = runtime.SessionOptions()
        options.log_severity_level = 4  # fatal errors only
        self._path, self._classes = path, classes
        try:
            # By its path, so that weights in a file beside it are found.
            self._session = runtime.InferenceSession(str(path), options, ["CPUExecutionProvider"], enable_fallback=0)
            declared, outputs = self._session.get_inputs(), self._session.get_outputs()
        except Exception as error:  # The runtime's errors share no narrower base.
            raise DataError(f"{path} is damaged, or is not an ONNX model ({str(error)[:200]}).") from None
        self._inputs = _inputs(declared, frame)
        self.columns = [column for each in self._inputs for column in each.columns]
        fixed_rows = (each.shape[0] for each in declared if each.shape and isinstance(each.shape[0], int))
        self._batch_rows = next(fixed_rows, None)
        if amount is None:
            amount = classes is None and [each.name for each in outputs] == [REGRESSOR_OUTPUT]
        self._estimator_type = "regressor" if amount else "classifier"

    def __call__(self, frame: pd.DataFrame) -> np.ndarray:
        """Each row's amount, or its class: the label, the highest output, or whether the only one is over a half."""
        try:
            answer = self._run(frame)
        except Exception as error:
            raise DataError(f"{self._path} cannot be run on this table: {str(error)[:300]}") from None
        if self._estimator_type == "regressor":
            return answer
        if answer.dtype.kind == "f" and answer.shape[1] == 1:
            if answer.min() < 0 or answer.max() > 1:
                raise DataError(
                    f"{self._path} gives a number that is no probability. If it is an amount, say "
                    f"{Setting('amount', True)}. If it is a logit, export the model with its sigmoid."
                )
            answer = np.column_stack([1 - answer, answer])
        labels = answer.argmax(axis=1) if answer.shape[1] > 1 else answer[:, 0]
        if self._classes is None:
            return labels
        if labels.dtype.kind not in "iu" or not 0 <= labels.min() <= labels.max() < len(self._classes):
            raise DataError(f"The model's classes are not numbered from 0 to {len(self._classes) - 1}.")
        return np.array(self._classes)[labels]

    def _run(self, frame: pd.DataFrame) -> np.ndarray:
        """The first output. A model that takes a fixed number of rows has its last batch filled up with repeats."""
        feed = {}
        for each in self._inputs:
            cells = frame[each.columns].astype(each.dtype)
            if each.dtype == "object":
                cells = cells.fillna("")
            feed[each.name] = cells.to_numpy() if each.is_matrix else cells.to_numpy().ravel()
        size, answers = self._batch_rows or len(frame), []
        for start in range(0, len(frame), size):
            taken = np.minimum(np.arange(start, start + size), len(frame) - 1)
            answer = self._session.run(None, {name: cells[taken] for name, cells in feed.items()})[0]
            answers.append(np.asarray(answer).reshape(size, -1))
        return np.concatenate(answers)[: len(frame)]


def _inputs(declared: Sequence[Any], frame: pd.DataFrame) -> list[OnnxInput]:
    """The inputs that a model declares, each with the frame's columns that go into it."""
    width = declared[0].shape[1] if len(declared) == 1 and len(declared[0].shape) == 2 else None
    is_one_matrix = len(declared) == 1 and len(declared[0].shape) == 2 and (width != 1 or frame.shape[1] == 1)
    if is_one_matrix:
        if isinstance(width, int) and width != frame.shape[1]:
            hint = f"Use {Setting('exclude')} to leave out the others."
            raise DataError(f"The model reads {width} columns, and the table has {frame.shape[1]}. {hint}")
        columns = [list(frame.columns)]
    else:
        # Exporters write every character of a name that is no letter or digit as an underscore.
        spelt = {re.sub(r"\W", "_", name): name for name in frame} | {name: name for name in frame}
        names = [spelt.get(each.name, each.name) for each in declared]
        found = find_columns(frame.columns, names)
        columns = [[found[name]] for name in names]
    inputs = []
    for each, own in zip(declared, columns):
        kind = each.type.removeprefix("tensor(").removesuffix(")")
        inputs.append(OnnxInput(each.name, DTYPES.get(kind, kind), len(each.shape) > 1, own))
    return inputs
