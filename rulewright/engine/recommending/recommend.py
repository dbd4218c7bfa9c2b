"""Plans: the cheapest changes to a record after which the rules give a wanted outcome."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from heapq import heappop, heappush
from itertools import islice
from time import monotonic
from typing import TYPE_CHECKING, Any, Literal, overload

from rulewright.arguments import check_count, check_seconds
from rulewright.engine.changes.costs import change_cost, tidy_cost
from rulewright.engine.changes.moves import sentence
from rulewright.engine.deciding.record.compile import compile_test, decider, is_table
from rulewright.engine.deciding.record.decided import Decided
from rulewright.engine.goal import Goal, read_goal
from rulewright.engine.lowering.lower import Sum
from rulewright.engine.recommending.blockers import Obstacles
from rulewright.engine.snapshot import Snapshot
from rulewright.engine.solver.encode import Scope
from rulewright.engine.solver.model import Job, Model
from rulewright.engine.solver.search import solve
from rulewright.engine.solver.space import Axis, State, value_of
from rulewright.engine.solver.variables import Box, Input, both
from rulewright.engine.solver.witness import Record, holds, tidy
from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.grammar.build import implication
from rulewright.grammar.text.printer import identifier, show
from rulewright.grammar.walk import names, walk
from rulewright.json_data import json_data
from rulewright.records.text_columns import TEXT

if TYPE_CHECKING:
    import pandas as pd

    from rulewright.engine.snapshot import Snapshot
    from rulewright.records.options import ReadOptions

Status = Literal["optimal", "impossible", "unproven", "problem"]

MAX_BLOCKERS = 5
ROUNDING_ALLOWANCE = 1e-6  # the share of its cost that a plan may spend on shorter numbers


@dataclass(frozen=True)
class Plan:
    """New values for some attributes, and what they cost in all. With no changes, the record meets the goal already."""

    changes: dict[str, m.Value]
    cost: float
    before: dict[str, m.Value]
    attributes: Mapping[str, m.Attribute] = field(repr=False, compare=False)

    def __str__(self) -> str:
        return sentence((self.attributes[name], self.before[name], new) for name, new in self.changes.items())

    def to_dict(self) -> dict[str, Any]:
        return {"changes": self.changes, "before": self.before, "cost": self.cost, "text": str(self)}


@dataclass(frozen=True)
class Plans(Sequence[Plan]):
    """Plans, cheapest first. Where there is none, `blockers` says what stands in the way.

    `status` is "optimal" if it is proven that none is cheaper, "impossible" if it is proven that there is none,
    "unproven" if the search ended before either, and "problem" if the record is not valid.
    """

    plans: tuple[Plan, ...]
    status: Status
    blockers: tuple[str, ...] = ()

    @overload
    def __getitem__(self, index: int) -> Plan: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[Plan, ...]: ...
    def __getitem__(self, index: int | slice) -> Plan | tuple[Plan, ...]:
        return self.plans[index]

    def __len__(self) -> int:
        return len(self.plans)

    @property
    def proven(self) -> bool:
        return self.status in ("optimal", "impossible")

    def __str__(self) -> str:
        lines = [f"{plan} Cost {float(f'{plan.cost:.6g}'):.15g}." if plan.changes else str(plan) for plan in self]
        if self.status == "unproven":
            lines.append(f"It is not proven that there is no {'cheaper ' * bool(self)}way.")
        elif self.status != "optimal":
            lines.append("There is no way." if self.proven else "The record has a problem:")
        return "\n".join([*lines, *self.blockers])

    def to_dict(self) -> dict[str, Any]:
        return {"status": self.status, "plans": [plan.to_dict() for plan in self], "blockers": list(self.blockers)}


def recommend(
    snapshot: Snapshot, record: Mapping[str, Any], goal: Goal, *, count: int = 1, time_limit: float = 10.0
) -> Plans:
    """Up to `count` plans that meet a goal. No plan changes all the attributes that a cheaper one does."""
    if is_table(record):
        raise DataError("This is a table, not one record. Use recommend_frame.")
    columns = list(record.keys()) if hasattr(record, "keys") else []
    return planner(snapshot, goal, columns).plans(
        record, check_count("count", count), check_seconds("time_limit", time_limit)
    )


def recommend_frame(
    snapshot: Snapshot, frame: Any, goal: Goal, *, time_limit: float = 10.0, options: ReadOptions | None = None
) -> pd.DataFrame:
    """Each row's cheapest plan, as plan, plan_changes (JSON), plan_cost, plan_status, plan_blockers and problem.

    The time limit is for each row.
    """
    import pandas as pd

    found = list(plans_by_row(snapshot, frame, goal, time_limit=time_limit, options=options, blockers=1))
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
    return result


def plans_by_row(
    snapshot: Snapshot,
    frame: Any,
    goal: Goal,
    *,
    count: int = 1,
    time_limit: float = 10.0,
    options: ReadOptions | None = None,
    blockers: int = MAX_BLOCKERS,
) -> Iterator[Plans]:
    """The plans for each row of a table, in order. Equal rows are solved once."""
    from rulewright.engine.recommending.rows import column_names, read_rows

    if isinstance(frame, str | os.PathLike):
        from rulewright.records.options import DEFAULTS
        from rulewright.records.stream import read_records

        needed = list(planner(snapshot, goal, ()).attributes.values())
        # A plan obeys each constraint whose columns the table has.
        frame, options = read_records(frame, needed, options or DEFAULTS, snapshot.rulebook.attributes.values())
    ready = planner(snapshot, goal, column_names(frame, snapshot.rulebook.attributes))
    count, time_limit = check_count("count", count), check_seconds("time_limit", time_limit)

    @lru_cache(100_000)
    def solved(values: tuple[m.Value | None, ...]) -> Plans:
        return ready.plans(dict(zip(ready.attributes, values)), count, time_limit, blockers)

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


class Planner:
    """One goal, lowered once for any number of records."""

    def __init__(self, snapshot: Snapshot, goal: m.Condition, constraints: Sequence[m.Claim]) -> None:
        self._conditions = goal, *map(implication, constraints)
        self._names = [identifier(c.name) if c.name else f'"{show(c)[len("constraint ") : -1]}"' for c in constraints]
        self._job = Job.of(snapshot, self._conditions)
        self.attributes = self._job.plan.inputs
        self._read = decider(snapshot.layout(tuple(self.attributes)), Decided)
        self._met, self._allowed = compile_test(snapshot, goal), compile_test(snapshot, m.And(self._conditions))

    @cached_property
    def _lowered(self) -> tuple[dict[Input, Axis], list[Box | None]]:
        scope = Scope(Model(self.attributes, self._job), self._job)
        return {variable: Axis(variable) for variable in scope.inputs.values()}, scope.tests

    def plans(self, given: Mapping[str, Any], count: int, time_limit: float, blockers: int = MAX_BLOCKERS) -> Plans:
        deadline, result = monotonic() + time_limit, self._read(given)
        if result.problem:
            return Plans((), "problem", (result.problem,))
        record = result.record
        if self._met(record):
            return Plans((Plan({}, 0.0, {}, self.attributes),), "optimal")
        found, settled = self._different(record, count, deadline)
        if found or not settled:
            return Plans(tuple(found), "optimal" if settled else "unproven")
        axes, (goal, *constraints) = self._lowered
        reasons = islice(Obstacles(axes, goal, dict(zip(self._names, constraints)), record, deadline), blockers)
        return Plans((), "impossible", tuple(reasons) or ("There was no time left to find what stands in the way.",))

    def _different(self, record: Record, count: int, deadline: float) -> tuple[list[Plan], bool]:
        """The cheapest plans, each of which leaves alone some attribute of each before it (after Lawler, 1972)."""
        found: list[Plan] = []
        waiting: list[tuple[float, int, frozenset[str], Plan]] = []
        tried: set[frozenset[str]] = set()
        holding, settled = [frozenset[str]()], True
        while len(found) < count:
            for held in holding:
                if held not in tried:
                    tried.add(held)
                    plan, proven = self._cheapest(record, held, deadline)
                    settled &= proven
                    if plan:
                        heappush(waiting, (plan.cost, len(tried), held, plan))
            if not waiting:
                break
            _, _, held, plan = heappop(waiting)
            earlier = next((each for each in found if each.changes.keys() <= plan.changes.keys()), None)
            if earlier is None:
                found.append(plan)
            holding = [held | {name} for name in (earlier or plan).changes]
        return found, settled

    def _cheapest(self, record: Record, held: frozenset[str], deadline: float) -> tuple[Plan | None, bool]:
        """The cheapest plan that leaves some attributes alone, and whether it is proven to be."""
        rough = None
        if self._curved:  # Halving a fine grid can spend all its time far from the answer, so round numbers go first.
            rough, _ = self._solve(record, held, (monotonic() + deadline) / 2, coarse=True)
        plan, settled = self._solve(record, held, deadline)
        return (rough, False) if rough and not settled and (not plan or rough.cost < plan.cost) else (plan, settled)

    @cached_property
    def _curved(self) -> bool:
        """Whether the rules multiply values together, or divide by one."""
        steps = self._job.plan.steps.values()
        nodes = walk(*self._job.tests, *(node for s in steps for node in (s.lines if isinstance(s, Sum) else s.rules)))
        for node in nodes:
            if isinstance(node, m.Arith) and node.ops[0] in "*/":
                moving = [op for op, x in zip("*" + node.ops, node.operands) if not isinstance(x, m.Const)]
                if len(moving) > 1 or "/" in moving:
                    return True
        return False

    def _solve(
        self, record: Record, held: frozenset[str], deadline: float, coarse: bool = False
    ) -> tuple[Plan | None, bool]:
        axes, boxes = self._lowered
        olds = {variable: axis.at(record[axis.attribute.name]) for variable, axis in axes.items()}
        space = State.of(
            {
                v: (olds[v],) if v.attribute.name in held else axis.changes(record[v.attribute.name], coarse)
                for v, axis in axes.items()
            }
        )
        goal = both(*boxes)
        found, settled = solve(space, goal, deadline, cheapest=True)
        if found is None or goal is None:
            return None, settled
        for variable in axes:
            piece = found[variable]
            # A change that is free, or part of a plan that is not the cheapest, may not be needed at all.
            if (
                piece != olds[variable]
                and not (piece.cost and settled)
                and holds(goal, found | {variable: olds[variable]})
            ):
                found[variable] = olds[variable]
        found = tidy(space, goal, found, ROUNDING_ALLOWANCE * max(1.0, sum(piece.cost for piece in found.values())))
        news = {variable.attribute.name: value_of(variable, found[variable]) for variable in axes}
        changes: dict[str, Any] = {name: new for name, new in news.items() if new != record[name]}
        cost = math.fsum(change_cost(self.attributes[name], record[name], new) for name, new in changes.items())
        if cost == math.inf or not self._allowed(record | changes):
            return None, False
        before: dict[str, Any] = {name: record[name] for name in changes}
        return Plan(changes, tidy_cost(cost), before, self.attributes), settled
