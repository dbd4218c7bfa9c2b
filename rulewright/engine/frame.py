"""The back end for tables: read the needed columns, run the plan on batches of rows, and gather the results."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from rulewright.engine.plan import lower, lower_tests, number
from rulewright.engine.record import missing
from rulewright.engine.result import Layout
from rulewright.engine.snapshot import Snapshot
from rulewright.engine.steps import Program
from rulewright.engine.vectors import Batch, Cells, Coded, is_missing
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import names
from rulewright.records.table import Column

if TYPE_CHECKING:
    import pandas as pd


def fired(
    rulebook: Rulebook, columns: Mapping[str, Column], rows: int, decision: str | m.Decision | None
) -> np.ndarray:
    """Each row's position among `leaves(decision)`, or -1. Nothing is checked: a gap or unseen value fails each test."""
    name = decision.name if isinstance(decision, m.Decision) else rulebook.decision(decision).name
    plan = Snapshot(rulebook, [name]).layout((name,)).plan
    batch = Batch(plan, rows, {each: _cells(plan.is_numeric(m.Name(each)), columns[each]) for each in plan.inputs})
    return Program(plan).run(batch, {})[name].astype(np.intp)


def _cells(numeric: bool, column: Column) -> Cells:
    if numeric and not column.labels:
        return column.data
    codes = np.nan_to_num(column.data, nan=-1).astype(np.int32)
    return np.array([*map(number, column.labels), np.nan]).take(codes) if numeric else Coded(codes, column.labels)


def _run(plan, frame, options):
    from rulewright.records.columns import find_columns, read_column

    found = find_columns(getattr(frame, "column_names", None) or frame.columns, plan.inputs)
    batch, bad, problems = Batch(plan, len(frame)), {}, {}
    for name, attribute in plan.inputs.items():
        column, faults = read_column(attribute, frame[found[name]], options)
        cells = batch.values[name] = _cells(plan.is_numeric(m.Name(name)), column)
        if not attribute.optional:
            faults = dict.fromkeys(np.flatnonzero(is_missing(cells)).tolist(), missing(attribute)) | faults
        bad[name] = np.array(list(faults), int)
        for row, text in faults.items():
            problems[row] = f"{problems[row]}; {text}" if row in problems else text
    return batch, Program(plan).run(batch, bad), problems


def decide_frame(layout: Layout, frame: Any, options, scores, probabilities, reasons, categorical) -> pd.DataFrame:
    import pandas as pd

    batch, leaves, problems = _run(layout.plan, frame, options)
    out = {}
    for name in layout.wanted:
        ends = layout.choices[name].leaves
        out[name] = pd.array([leaf.outcome for leaf in ends]).take(leaves[name], allow_fill=True)
        out[name + "_rule"] = pd.array([leaf.name for leaf in ends], "str").take(leaves[name], allow_fill=True)
        out[name + "_confidence"] = np.array([*(leaf.confidence for leaf in ends), None], float).take(leaves[name])
    if scores:
        out |= {name: batch.values[name] for name in layout.plan.steps if name not in leaves}
    out["problem"] = pd.array([problems.get(row) for row in range(batch.rows)], "str")
    return pd.DataFrame(out, index=getattr(frame, "index", None))


def holds_frame(snapshot: Snapshot, conditions: list[m.Condition], frame: Any, options) -> list[np.ndarray]:
    plan = snapshot.layout(tuple(sorted(names(*conditions)))).plan
    batch = _run(plan, frame, options)[0]
    batch.plan, tests = lower_tests(plan, conditions, snapshot.extension)
    with np.errstate(all="ignore"):
        return [batch.test(test) for test in tests]
