"""The back end for Spark: the plan's SQL as native columns of the user's own DataFrame."""

from __future__ import annotations

from typing import Any

from rulewright.engine.deciding.sql.dialects import Spark
from rulewright.engine.deciding.sql.translate import Translation
from rulewright.engine.snapshot import Names, Snapshot
from rulewright.errors import DataError, import_extra
from rulewright.records.cells import find_columns
from rulewright.records.names import kept_names


def decide_spark(snapshot: Snapshot, frame: Any, decisions: Names = None) -> Any:
    """The frame with each decision's value, rule and confidence, and `problem`. Nothing runs until an action does.

    An input column with one of those names is kept as NAME_given.
    """
    expr = import_extra("pyspark.sql.functions", "spark").expr
    if not hasattr(frame, "sparkSession"):
        raise DataError(f"decide_spark takes a Spark DataFrame, not a {type(frame).__name__}. Try decide_frame.")
    plan, dialect = snapshot.lowered(decisions), Spark()
    wanted = snapshot.pick(decisions)
    alias = "step"
    while any(column.lower().startswith(alias) for column in (*frame.columns, *wanted)):
        alias += "_"
    sql = Translation(plan, dialect, find_columns(frame.columns, plan.inputs), alias)
    suffixes = {"value": "", "rule": "_rule", "confidence": "_confidence"}
    added = {name + suffix: sql.result(name, part) for name in wanted for part, suffix in suffixes.items()}
    added["problem"] = sql.problem()
    names = kept_names(frame.columns, added)
    kept = [expr(dialect.column(column)).alias(name) for column, name in zip(frame.columns, names)]
    for name, values in sql.levels():
        frame = frame.withColumn(name, expr(dialect.struct(values)))
    return frame.select(*kept, *(expr(text).alias(name) for name, text in added.items()))
