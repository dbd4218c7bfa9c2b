"""An ONNX file as a black box."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rulewright.errors import DataError, import_extra
from rulewright.records.cells import find_columns
from rulewright.spelling import Setting


class OnnxModel:
    """An ONNX classifier with an input for each column, or one input for all the columns in order."""

    def __init__(self, path: Path, frame: pd.DataFrame, classes: Sequence[Any] | None) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        runtime = import_extra("onnxruntime", "onnx")
        runtime.disable_telemetry_events()
        options = runtime.SessionOptions()
        options.log_severity_level = 4
        self._path, self._classes = path, classes
        try:
            # By its path, so that weights in a file beside it are found.
            self._session = runtime.InferenceSession(str(path), options, ["CPUExecutionProvider"], enable_fallback=0)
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
        self._batch = next((shape[0] for _, _, shape in inputs if shape and isinstance(shape[0], int)), None)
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
            answer = self._run(feed, len(frame))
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

    def _run(self, feed: dict[str, np.ndarray], rows: int) -> np.ndarray:
        """The first output. A model that takes a fixed number of rows has its last batch filled up with repeats."""
        size, answers = self._batch or rows, []
        for start in range(0, rows, size):
            taken = np.minimum(np.arange(start, start + size), rows - 1)
            answer = self._session.run(None, {name: cells[taken] for name, cells in feed.items()})[0]
            answers.append(np.asarray(answer).reshape(size, -1))
        return np.concatenate(answers)[:rows]
