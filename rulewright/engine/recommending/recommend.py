"""Plans: the cheapest changes to a record after which the rules give a wanted outcome."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from rulewright.arguments import check_count, check_seconds
from rulewright.engine.deciding.record.compile import is_table
from rulewright.engine.goal import Goal, read_goal
from rulewright.engine.recommending.planner import Planner, Request
from rulewright.engine.recommending.plans import Plans
from rulewright.engine.snapshot import Snapshot
from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.grammar.walk import names
from rulewright.json_data import json_data
from rulewright.records.structured import nested_cell
from rulewright.records.text_columns import TEXT

if TYPE_CHECKING:
    import pandas as pd

    from rulewright.records.options import ReadOptions
    from rulewright.records.stream import Records

MAX_BLOCKERS = 5


def recommend(
    snapshot: Snapshot,
    record: Mapping[str, Any],
    goal: Goal,
    *,
    count: int = 1,
    max_changes: int | None = None,
    time_limit: float = 10.0,
) -> Plans:
    """Up to `count` plans that meet a goal. No plan changes all the attributes that a cheaper one does."""
    if is_table(record):
        raise DataError("This is a table, not one record. Use recommend_frame.")
    columns = list(record.keys()) if hasattr(record, "keys") else []
    if columns:
        columns += _keys_within(record, snapshot.rulebook.attributes)
    return planner(snapshot, goal, columns).plans(record, _request(count, max_changes, time_limit))


def _keys_within(record: Mapping[str, Any], wanted: Iterable[str]) -> Iterator[str]:
    """Those of these names that the record holds in a nested part, as it does `a.b` in `{"a": {"b": 1}}`."""
    for name in wanted:
        if "." in name:
            with suppress(KeyError):
                nested_cell(record, name)
                yield name


def _request(count: int, max_changes: int | None, time_limit: float, blockers: int = MAX_BLOCKERS) -> Request:
    max_changes = None if max_changes is None else check_count("max_changes", max_changes)
    return Request(check_count("count", count), max_changes, check_seconds("time_limit", time_limit), blockers)


def recommend_frame(
    snapshot: Snapshot,
    frame: Any,
    goal: Goal,
    *,
    max_changes: int | None = None,
    time_limit: float = 10.0,
    options: ReadOptions | None = None,
) -> pd.DataFrame:
    """Each row's cheapest plan, as plan, plan_changes (JSON), plan_cost, plan_status, plan_blockers and problem.

    The time limit is for each row.
    """
    import pandas as pd

    table, options, notes = _records(snapshot, frame, goal, options)
    found = list(
        plans_by_row(snapshot, table, goal, max_changes=max_changes, time_limit=time_limit, options=options, blockers=1)
    )
    texts = {
        "plan": [str(plans[0]) if plans else None for plans in found],
        "plan_changes": [
            json.dumps(each[0].changes, default=json_data, ensure_ascii=False) if each else None for each in found
        ],
        "plan_status": [plans.status for plans in found],
        "plan_blockers": [" ".join(plans.blockers) or None if plans.status != "problem" else None for plans in found],
        "problem": [plans.blockers[0] if plans.status == "problem" else None for plans in found],
    }
    columns = {name: pd.array(cells, TEXT) for name, cells in texts.items()}
    result = pd.DataFrame(columns, index=frame.index if isinstance(frame, pd.DataFrame) else None)
    result.insert(2, "plan_cost", pd.array([plans[0].cost if plans else math.nan for plans in found], float).to_numpy())
    if notes:
        result.attrs["notes"] = list(notes)
    return result


def _records(snapshot: Snapshot, frame: Any, goal: Goal, options: ReadOptions | None) -> Records:
    """A frame as it is, or those of a file's columns that plans for the goal read."""
    from rulewright.records.options import DEFAULTS
    from rulewright.records.stream import Records, read_records

    if not isinstance(frame, str | os.PathLike):
        return Records(frame, options)
    needed = list(planner(snapshot, goal, ()).attributes.values())
    # A plan obeys each constraint whose columns the table has.
    return read_records(frame, needed, options or DEFAULTS, snapshot.rulebook.attributes.values())


def plans_by_row(
    snapshot: Snapshot,
    frame: Any,
    goal: Goal,
    *,
    count: int = 1,
    max_changes: int | None = None,
    time_limit: float = 10.0,
    options: ReadOptions | None = None,
    blockers: int = MAX_BLOCKERS,
) -> Iterator[Plans]:
    """The plans for each row of a table, in order. Equal rows are solved once."""
    from rulewright.engine.recommending.rows import column_names, read_rows

    frame, options, _ = _records(snapshot, frame, goal, options)
    ready = planner(snapshot, goal, column_names(frame, snapshot.rulebook.attributes))
    request = _request(count, max_changes, time_limit, blockers)

    @lru_cache(100_000)
    def solved(values: tuple[m.Value | None, ...]) -> Plans:
        return ready.plans(dict(zip(ready.attributes, values)), request)

    for values, problem in read_rows(frame, ready.attributes, options):
        yield Plans((), "problem", (problem,)) if problem else solved(values)


def planner(snapshot: Snapshot, goal: Goal, columns: Iterable[str]) -> Planner:
    """The planner for a goal and for records with these columns, which is made once."""
    made, constraints = _planners(snapshot)
    absent = frozenset().union(*constraints.values()).difference(columns)
    if (ready := made.get(key := (repr(goal), absent))) is None:
        condition = read_goal(snapshot.rulebook, goal)
        # A constraint about other columns, which no plan for this goal can touch, does not make the record need them.
        touched = set(snapshot.rulebook.needs(names(condition)))
        flexible = {name for name, attribute in snapshot.rulebook.attributes.items() if attribute.flexible}
        for _ in constraints:
            touched = touched.union(*(n for n in constraints.values() if n & touched & flexible or not n & absent))
        if len(made) > 64:
            made.clear()
        ready = made[key] = Planner(snapshot, condition, [claim for claim, n in constraints.items() if n <= touched])
    return ready


@lru_cache(8)
def _planners(snapshot: Snapshot) -> tuple[dict[object, Planner], dict[m.Claim, frozenset[str]]]:
    """A snapshot's planners so far, and the attributes that each of its constraints needs."""
    rulebook = snapshot.rulebook
    claims = [claim for claim in rulebook.of(m.Claim) if claim.kind == "constraint"]
    return {}, {claim: frozenset(rulebook.attributes.keys() & rulebook.needs(names(claim))) for claim in claims}
