"""A table written to a file with its decisions, plans or advice beside each row."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd
import pyarrow as pa

from rulewright.engine.deciding.frame.run import decide_frame
from rulewright.engine.explaining.reason_columns import reason_columns
from rulewright.engine.goal import Goal
from rulewright.engine.log.tables import log_rows, with_ids
from rulewright.engine.log.writing import Writer
from rulewright.engine.snapshot import Names, Snapshot
from rulewright.engine.unit_changes import unit_notes
from rulewright.errors import DataError
from rulewright.grammar.model import Attribute
from rulewright.hints import Table
from rulewright.records.options import DEFAULTS, ReadOptions
from rulewright.records.read import cells_as_given, is_path, read_table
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
    cost: float = 0.0
    """Of advice, the total cost of each row's best piece."""
    gain: float = 0.0
    """Of advice, the total expected gain of each row's best piece."""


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
    max_changes: int | None,
    options: ReadOptions | None,
    progress: Progress | None,
    log: Writer | None,
) -> Written:
    layout = snapshot.layout(snapshot.pick(decisions))
    needed = list(layout.plan.inputs.values())
    # The log keeps every attribute as it was read, since other rules may be replayed on it.
    welcome: Sequence[Attribute] = list(snapshot.rulebook.attributes.values()) if log else ()
    if goal is None and max_changes is not None:
        raise DataError("A limit on changes needs a goal.")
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
        plans = recommend_frame(snapshot, records, goal, max_changes=max_changes, options=settled)
        problem = results.pop("problem").astype(TEXT).fillna(plans.pop("problem"))
        return results.join(plans).assign(problem=problem)

    warnings: list[str] = []

    def look_at_units(records: pa.Table, settled: ReadOptions) -> None:
        warnings.extend(unit_notes(snapshot.rulebook, layout.plan.inputs.values(), records, settled))

    def logged(results: pd.DataFrame, rows: Any, settled: ReadOptions) -> pd.DataFrame:
        return with_ids(results, log_rows(log, layout, rows, settled)) if log else results

    tally = _Tally(progress)
    watch = tally.add if goal is None else tally.add_with_plans
    notes = extend_table(
        data,
        destination,
        needed,
        compute,
        options or DEFAULTS,
        welcome=welcome,
        watch=watch,
        amend=logged,
        preview=look_at_units,
    )
    return tally.written([*notes, *warnings])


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
    snapshot: Snapshot, data: Table, destination: Destination, *, options: ReadOptions | None, **settings: Any
) -> Written:
    destination = destination.checked(data if is_path(data) else None)
    rows, advice, written = _advised(snapshot, data, options, settings)
    if is_path(data):  # Its cells go out as they were written, as in `decide_file`.
        rows = cells_as_given(data, list(snapshot.rulebook.attributes), options or DEFAULTS).take(advice.index)
    # A cell of a table holds text, so the changes go in as JSON.
    changes = [each and json.dumps(each, ensure_ascii=False, default=str) for each in advice["changes"]]
    destination.write(beside(rows, advice.assign(changes=pd.array(changes, TEXT))))
    return written


def advise_records(
    snapshot: Snapshot, data: Table, *, options: ReadOptions | None, **settings: Any
) -> tuple[list[dict[str, Any]], Written]:
    rows, advice, written = _advised(snapshot, data, options, settings)
    return beside(rows, advice).to_dict("records"), written


def _advised(
    snapshot: Snapshot, data: Table, options: ReadOptions | None, settings: dict[str, Any]
) -> tuple[pd.DataFrame, pd.DataFrame, Written]:
    """The table's row for each piece of advice, the advice, and the counts."""
    from rulewright.engine.recommending.campaign import advise_frame

    frame = read_table(data, expect=snapshot.rulebook.attributes.values(), options=options).reset_index(drop=True)
    advice = advise_frame(snapshot, frame, options=options, **settings)
    best = advice[~advice.index.duplicated()]
    tally = _Tally()
    tally.add(pa.table({"problem": pa.array(best["problem"], pa.string(), from_pandas=True)}))
    written = tally.written(advice.attrs["notes"], advised=int(best["rule"].count()))
    totals = replace(written, cost=float(best["cost"].sum()), gain=float(best["gain"].sum()))
    return frame.take(advice.index), advice, totals
