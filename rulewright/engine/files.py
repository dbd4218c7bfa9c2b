"""A table written to a file with its decisions, plans or advice beside each row."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import pyarrow as pa

from rulewright.engine.deciding.frame.run import decide_frame
from rulewright.engine.explaining.reason_columns import reason_columns
from rulewright.engine.goal import Goal
from rulewright.engine.snapshot import Names, Snapshot
from rulewright.grammar.model import Attribute
from rulewright.hints import Table
from rulewright.records.options import DEFAULTS, ReadOptions
from rulewright.records.read import is_path, read_table
from rulewright.records.stream import beside, extend_table
from rulewright.records.text_columns import TEXT
from rulewright.records.write import Destination

Progress = Callable[[int], None]


@dataclass(frozen=True)
class Written:
    """What became of a table's rows."""

    rows: int
    problems: int
    """How many rows have a problem, and so no answer."""
    first_problem: str | None
    """Such as "row 3: `income` is missing". Rows count from 1."""
    plans: dict[str, int] = field(default_factory=dict)
    """With a goal, how many rows have each `plan_status`."""
    advised: int = 0
    """Of advice, how many rows got some."""
    notes: tuple[str, ...] = ()
    """What was guessed or left out in reading the file, such as its encoding or another sheet."""


class _Tally:
    """Counts results as they pass."""

    def __init__(self, progress: Progress | None = None) -> None:
        self.progress = progress
        self.rows = self.problems = 0
        self.first_problem: str | None = None
        self.plans: Counter[str] = Counter()

    def add(self, results: pa.Table) -> None:
        problems = results["problem"]
        bad = len(problems) - problems.null_count
        if bad and not self.problems:
            row = int(problems.is_valid().to_numpy().argmax())
            self.first_problem = f"row {self.rows + row + 1:,}: {problems[row].as_py().rstrip('.')}"
        self.rows += len(results)
        self.problems += bad
        if self.progress:
            self.progress(self.rows)

    def add_with_plans(self, results: pa.Table) -> None:
        self.plans.update(results["plan_status"].to_pylist())
        self.add(results)

    def written(self, notes: Sequence[str], advised: int = 0) -> Written:
        return Written(self.rows, self.problems, self.first_problem, dict(self.plans), advised, tuple(notes))


def decide_file(
    snapshot: Snapshot,
    data: Table,
    destination: Destination,
    decisions: Names,
    *,
    scores: bool,
    probabilities: bool,
    reasons: int,
    goal: Goal | None,
    options: ReadOptions | None,
    progress: Progress | None,
) -> Written:
    layout = snapshot.layout(snapshot.pick(decisions))
    needed = list(layout.plan.inputs.values())
    welcome: Sequence[Attribute] = ()
    if goal is not None:
        from rulewright.engine.recommending.recommend import planner, recommend_frame

        needed += planner(snapshot, goal, ()).attributes.values()
        # A plan obeys each constraint whose columns the table has.
        welcome = list(snapshot.rulebook.attributes.values())

    def compute(records: Any, settled: ReadOptions) -> pd.DataFrame:
        gatherers = reason_columns(layout, reasons)
        results = decide_frame(layout, records, settled, scores, probabilities, gatherers, categorical=True)
        if goal is None:
            return results
        plans = recommend_frame(snapshot, records, goal, options=settled)
        problem = results.pop("problem").astype(TEXT).fillna(plans.pop("problem"))
        return results.join(plans).assign(problem=problem)

    tally = _Tally(progress)
    watch = tally.add if goal is None else tally.add_with_plans
    notes = extend_table(data, destination, needed, compute, options or DEFAULTS, welcome=welcome, watch=watch)
    return tally.written(notes)


def recommend_file(
    snapshot: Snapshot,
    data: Table,
    destination: Destination,
    goal: Goal,
    *,
    max_changes: int | None,
    time_limit: float,
    options: ReadOptions | None,
    progress: Progress | None,
) -> Written:
    from rulewright.engine.recommending.recommend import planner, recommend_frame

    def compute(records: Any, settled: ReadOptions) -> pd.DataFrame:
        return recommend_frame(snapshot, records, goal, max_changes=max_changes, time_limit=time_limit, options=settled)

    needed = list(planner(snapshot, goal, ()).attributes.values())
    # A plan obeys each constraint whose columns the table has.
    welcome = snapshot.rulebook.attributes.values()
    tally = _Tally(progress)
    notes = extend_table(
        data, destination, needed, compute, options or DEFAULTS, welcome=welcome, watch=tally.add_with_plans
    )
    return tally.written(notes)


def advise_file(
    snapshot: Snapshot,
    data: Table,
    destination: Destination,
    *,
    gain: float | None,
    count: int | None,
    options: ReadOptions | None,
) -> Written:
    from rulewright.engine.recommending.advise import advise_frame

    destination = destination.checked(data if is_path(data) else None)
    frame = read_table(data, expect=snapshot.rulebook.attributes.values(), options=options).reset_index(drop=True)
    advice = advise_frame(snapshot, frame, gain=gain, count=count, options=options)
    # A cell of a table holds text, so the changes go in as JSON.
    changes = [each and json.dumps(each, ensure_ascii=False, default=str) for each in advice["changes"]]
    rows = beside(frame.take(advice.index), advice.assign(changes=pd.array(changes, TEXT)))
    destination.write(rows)

    return count_advice(advice, frame.attrs.get("notes", ()))


def count_advice(advice: pd.DataFrame, notes: Sequence[str]) -> Written:
    """The counts for what `advise_frame` gave on a table with the default index."""
    best = advice[~advice.index.duplicated()]
    tally = _Tally()
    tally.add(pa.table({"problem": pa.array(best["problem"], pa.string(), from_pandas=True)}))
    return tally.written(notes, advised=int(best["rule"].count()))
