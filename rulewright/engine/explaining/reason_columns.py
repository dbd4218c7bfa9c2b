"""The reasons of a table's rows, as columns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rulewright.engine.deciding.frame.batch import Batch
from rulewright.engine.deciding.frame.outputs import TEXT
from rulewright.engine.explaining.reasons import Reasoner, check_reason_count
from rulewright.engine.explaining.wording import Reason
from rulewright.engine.snapshot import Layout


class ReasonColumns:
    """One decision's reasons, gathered a batch at a time and in any order."""

    def __init__(self, layout: Layout, decision: str, count: int) -> None:
        self.decision, self.count = decision, count
        self.reasoner = Reasoner.of(layout, decision)
        self.batches: dict[int, tuple[list[Reason], np.ndarray]] = {}  # by first row: reasons, and each row's picks

    def add(self, rows: slice, batch: Batch, found: Mapping[str, np.ndarray]) -> None:
        self.batches[rows.start] = self.reasoner.run(batch, found, self.count)

    def columns(self, categorical: bool) -> Iterator[tuple[str, Any]]:
        """NAME_reason_1 and so on, each followed by its code if the rules give codes."""
        found: list[Reason] = []
        parts = [np.empty((self.count, 0), int)]
        for start in sorted(self.batches):
            reasons, picks = self.batches[start]
            parts.append(np.where(picks < 0, -1, picks + len(found)))
            found += reasons
        texts = {"": pa.array([each.text for each in found], pa.large_string())}
        if self.reasoner.outline.has_codes:
            texts["_code"] = pa.array([each.code for each in found], pa.large_string())
        for rank, picks in enumerate(np.concatenate(parts, axis=1), 1):
            for suffix, values in texts.items():
                cells = pd.array(values.take(pa.array(picks, mask=picks < 0)), TEXT, copy=False)
                yield f"{self.decision}_reason_{rank}{suffix}", pd.Categorical(cells) if categorical else cells


def reason_columns(layout: Layout, count: int) -> list[ReasonColumns]:
    """What gathers `count` reasons for each decision of a layout."""
    count = check_reason_count(count, 0)
    ends = {end for name in layout.wanted for end in layout.rulebook.range_of(name)}  # They share its reasons.
    return [ReasonColumns(layout, name, count) for name in layout.wanted if count and name not in ends]
