"""The back end for Spark: the plan's SQL as native columns of the user's own DataFrame."""

from __future__ import annotations

from typing import Any

from rulewright.engine.deciding.sql.dialects import Spark
from rulewright.engine.deciding.sql.outputs import added_columns
from rulewright.engine.deciding.sql.statements import struct
from rulewright.engine.deciding.sql.steps import Steps
from rulewright.engine.deciding.sql.structured import find_sources
from rulewright.engine.deciding.sql.syntax import finished
from rulewright.engine.deciding.sql.translate import Translation
from rulewright.engine.snapshot import Names, Snapshot
from rulewright.errors import DataError, import_extra
from rulewright.records.names import kept_names


def decide_spark(snapshot: Snapshot, frame: Any, decisions: Names, scores: bool, probabilities: bool) -> Any:
    """See `Engine.decide_spark`."""
    expr = import_extra("pyspark.sql.functions", "spark").expr
    if not hasattr(frame, "sparkSession"):
        raise DataError(f"decide_spark takes a Spark DataFrame, not a {type(frame).__name__}. Try decide_frame.")
    layout, dialect = snapshot.layout(snapshot.pick(decisions)), Spark()
    steps = Steps(frame.columns, as_structs=True)
    translation = Translation(layout.plan, dialect, steps, find_sources(frame.columns, list(layout.plan.inputs)))
    added = added_columns(layout, translation, scores, probabilities)
    kept = dict(zip(kept_names(frame.columns, added), map(dialect.column, frame.columns)))
    for step in steps.steps:
        frame = frame.withColumn(step.name, expr(finished(struct(step))))
    return frame.select(*(expr(finished(text)).alias(name) for name, text in (kept | added).items()))
