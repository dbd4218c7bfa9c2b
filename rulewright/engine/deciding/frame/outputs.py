"""Result columns, each made by picking from a short list of values with an array of positions, in which -1 is none."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rulewright.records.text_columns import TEXT


class Picker:
    """A column's type depends on the values that it could hold, never on the rows at hand."""

    def __init__(self, values: Sequence[Any]) -> None:
        kinds = set(map(type, values)) - {type(None)}
        self.texts: Sequence[str] = ()
        self.labels: list[str] = []  # the distinct texts, where `values` has each text's position among them
        self.values: Any
        if kinds and all(issubclass(kind, str) for kind in kinds):
            codes: dict[str, int] = {}
            self.values = np.array([*(codes.setdefault(value, len(codes)) for value in values), -1], np.int32)
            self.texts, self.labels = values, list(codes)
        elif kinds == {date}:
            self.values = pd.array(values, pd.ArrowDtype(pa.date32()))
        elif kinds == {bool}:
            self.values = pd.array(values, "boolean")
        elif kinds == {int}:
            self.values = pd.array(values, "Int64" if max(map(abs, values)) < 2**63 else object)
        else:
            self.values = np.array([*values, None], float)

    def pick(self, positions: np.ndarray, categorical: bool, compiled: bool) -> Any:
        if not isinstance(self.values, np.ndarray):
            return self.values.take(positions, allow_fill=True)
        if not self.labels:
            if not compiled:
                return self.values.take(positions)
            from rulewright.engine.deciding.frame.kernels import gather

            gather(self.values, positions, numbers := np.empty(len(positions)))
            return numbers
        if categorical:
            return pd.Categorical.from_codes(self.values.take(positions), pd.Index(self.labels, TEXT), validate=False)
        return pd.array(text_array(positions, self.texts, compiled), TEXT, copy=False)


def text_array(codes: np.ndarray, labels: Sequence[str], compiled: bool) -> pa.Array:
    """The label of each code, with null for -1."""
    if compiled:
        from rulewright.engine.deciding.frame.arrow_text import spell

        if (texts := spell(codes, labels)) is not None:
            return texts
    return pa.array(labels, pa.large_string()).take(pa.array(codes, mask=codes < 0))


def sparse_text(texts: dict[int, str], rows: int, categorical: bool) -> Any:
    """A column with these texts in their rows, and nothing in the others."""
    if not texts and not categorical:
        # Chunks that share one small buffer save clearing a large one.
        piece = pa.nulls(min(rows, 2**16), pa.large_string())
        chunks = [piece[: rows - start] for start in range(0, rows, 2**16)]
        return pd.array(pa.chunked_array(chunks, pa.large_string()), TEXT, copy=False)
    codes: dict[str, int] = {}
    positions = np.full(rows, -1, np.int32)
    positions[list(texts)] = [codes.setdefault(text, len(codes)) for text in texts.values()]
    labels = [text.encode(errors="replace").decode() for text in codes]  # A bad cell may not even be Unicode.
    if not labels:
        return pd.Categorical.from_codes(positions, pd.Index([], TEXT), validate=False)
    return Picker(labels).pick(positions, categorical, compiled=False)
