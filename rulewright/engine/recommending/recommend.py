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
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import names
from rulewright.json_data import json_data
from rulewright.records.structured import nested_cell

if TYPE_CHECKING:
    import pandas as pd

    from rulewright.records.options import ReadOptions
    from rulewright.records.stream import Records

MAX_BLOCKERS = 5
MOST_PLANNERS = 64  # that are kept for one snapshot
REMEMBERED_ROWS = 100_000
COLUMNS = ("plan", "plan_changes", "plan_cost", "plan_status", "plan_blockers", "problem")

Needs = dict[m.Claim, frozenset[str]]  # the attributes that each constraint reads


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

    from rulewright.records.text_columns import TEXT

    table, options, notes = _records(snapshot, frame, goal, options)
    found = list(
        plans_by_row(snapshot, table, goal, max_changes=max_changes, time_limit=time_limit, options=options, blockers=1)
    )
    index = frame.index if isinstance(frame, pd.DataFrame) else None
    types = dict.fromkeys(COLUMNS, TEXT) | {"plan_cost": "float"}
    result = pd.DataFrame([_line(plans) for plans in found], columns=list(COLUMNS), index=index).astype(types)
    if notes:
        result.attrs["notes"] = list(notes)
    return result


def _line(plans: Plans) -> tuple[Any, ...]:
    """A row's cell in each of the `COLUMNS`."""
    if plans.status == "problem":
        return None, None, math.nan, plans.status, None, plans.blockers[0]
    if not plans:
        return None, None, math.nan, plans.status, " ".join(plans.blockers) or None, None
    changes = json.dumps(plans[0].changes, default=json_data, ensure_ascii=False)
    return str(plans[0]), changes, plans[0].cost, plans.status, None, None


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

    @lru_cache(REMEMBERED_ROWS)
    def solved(values: tuple[m.Value | None, ...]) -> Plans:
        return ready.plans(dict(zip(ready.attributes, values)), request)

    for values, problem in read_rows(snapshot.rulebook, frame, ready.attributes, options):
        yield Plans((), "problem", (problem,)) if problem else solved(values)


def planner(snapshot: Snapshot, goal: Goal, columns: Iterable[str]) -> Planner:
    """The planner for a goal and for records with these columns, which is made once."""
    made, needs = snapshot.built(_planners, None)
    absent = frozenset().union(*needs.values()).difference(columns)
    key = repr(goal), absent
    ready = made.get(key)
    if ready is None:
        condition = read_goal(snapshot.rulebook, goal)
        if len(made) > MOST_PLANNERS:
            made.clear()
        ready = made[key] = Planner(snapshot, condition, _constraints(snapshot.rulebook, condition, needs, absent))
    return ready


def _constraints(rulebook: Rulebook, goal: m.Condition, needs: Needs, absent: frozenset[str]) -> list[m.Claim]:
    """Those that a plan must keep to: each whose columns the record has, and each on something that it may change.

    So a constraint about other columns, which no plan for this goal can touch, does not make the record need them.
    """
    flexible = {name for name, attribute in rulebook.attributes.items() if attribute.flexible}
    read = set(rulebook.needs(names(goal)))
    for _ in needs:  # One constraint may bring in another, by a flexible attribute that they share.
        for own in needs.values():
            if own & read & flexible or own.isdisjoint(absent):
                read |= own
    return [claim for claim, own in needs.items() if own <= read]


def _planners(snapshot: Snapshot, _key: None) -> tuple[dict[object, Planner], Needs]:
    """A place for a snapshot's planners, and what its constraints need."""
    rulebook = snapshot.rulebook
    claims = [claim for claim in rulebook.of(m.Claim) if claim.kind == "constraint"]
    return {}, {claim: frozenset(rulebook.attributes.keys() & rulebook.needs(names(claim))) for claim in claims}
