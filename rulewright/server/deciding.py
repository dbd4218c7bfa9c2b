"""`POST /decide`."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from time import monotonic
from typing import Any, NamedTuple

import anyio
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response

from rulewright.engine.engine import Engine
from rulewright.engine.log.writing import entry, new_id
from rulewright.engine.result import Result
from rulewright.errors import DataError, LimitError
from rulewright.grammar.values import spelt
from rulewright.json_data import json_data
from rulewright.server import parameters
from rulewright.server.live_rules import Current
from rulewright.server.replies import HAS_PROBLEM, body_json, reply
from rulewright.server.service import Service, service_of
from rulewright.server.settings import ServerLimits

PARAMETERS = ("decision", "reasons", "explain", "probabilities", "goal", "plans", "max_changes")
USUAL_REASONS = 4
MOST_LISTED = 100  # reasons or plans, for one record
# A long list lets other requests have a turn after so long of deciding, and after so many entries for the log.
TURN_SECONDS, ENTRIES_PER_TURN = 0.005, 100
_LEAST_SEARCH_SECONDS = 0.001
# A search stops itself at its limit, with the best plans so far, but may first finish a step.
_SEARCH_OVERRUN_SECONDS = 5


@dataclass(frozen=True)
class Extras:
    """What a request wants beside the decisions."""

    decisions: tuple[str, ...] | None = None
    reasons: int = 0
    explain: bool = False
    probabilities: bool = False
    goal: tuple[str, ...] = ()
    plans: int = 1
    max_changes: int | None = None

    @classmethod
    def of(cls, given: QueryParams) -> Extras:
        parameters.check_known(given, PARAMETERS, repeatable=("decision", "goal"))
        if "goal" not in given and ("plans" in given or "max_changes" in given):
            raise DataError("Plans need a goal, such as ?goal=risk=good.")
        plans = parameters.count(given, "plans", MOST_LISTED, usual=1)
        return cls(
            decisions=tuple(given.getlist("decision")) or None,
            reasons=parameters.count(given, "reasons", MOST_LISTED, USUAL_REASONS) or 0,
            explain=bool(parameters.truth(given, "explain")),
            probabilities=bool(parameters.truth(given, "probabilities")),
            goal=tuple(given.getlist("goal")),
            plans=1 if plans is None else plans,
            max_changes=parameters.count(given, "max_changes", MOST_LISTED),
        )


NO_EXTRAS = Extras()


class Decision(NamedTuple):
    """One record, its result, and the JSON data that is sent for it."""

    record: dict[str, Any]
    result: Result
    answer: dict[str, Any]


async def decide(request: Request) -> Response:
    """All the work comes before the log, so that a request that is refused leaves no entry.

    If any record has a problem the status is 422, so that a client which checks only the status cannot take a null
    for a decision. The answers are sent and logged all the same.
    """
    service = service_of(request)
    limits, rules = service.settings.limits, service.rules.current
    extras = Extras.of(request.query_params) if request.scope["query_string"] else NO_EXTRAS
    body = await body_json(request)
    decisions = await _decide_all(rules.engine, _records(body, limits), extras.decisions, limits.seconds)
    if extras.reasons or extras.explain or extras.probabilities:
        await anyio.to_thread.run_sync(_explain_all, extras, decisions, limits.seconds)
    if extras.goal:
        await _add_plans(service, rules, extras, decisions)
    await _log_and_count(service, decisions)
    answers = [decision.answer for decision in decisions]
    has_problem = any(answer["problem"] for answer in answers)
    return reply(answers if isinstance(body, list) else answers[0], HAS_PROBLEM if has_problem else 200)


def _records(body: Any, limits: ServerLimits) -> list[dict[str, Any]]:
    if not isinstance(body, dict | list):
        raise DataError("The body must be a JSON object of attributes and their values, or a list of such objects.")
    records = body if isinstance(body, list) else [body]
    if len(records) > limits.records:
        raise LimitError(f"The list has {len(records):,} records, and the limit is {limits.records:,}.")
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise DataError(f"Item {number:,} of the list is not a JSON object, so nothing was decided.")
        # Nothing can interrupt one record's decision, so its size is what limits how long other requests wait.
        if (count := _count_values(record)) > limits.values:
            raise LimitError(f"Record {number:,} has {count:,} fields and items, and the limit is {limits.values:,}.")
    return records


def _count_values(data: dict[str, Any] | list[Any]) -> int:
    count = len(data)
    for value in data.values() if isinstance(data, dict) else data:
        if type(value) in (dict, list):
            count += _count_values(value)
    return count


async def _decide_all(
    engine: Engine, records: list[dict[str, Any]], names: tuple[str, ...] | None, seconds: float
) -> list[Decision]:
    decisions: list[Decision] = []
    seconds_used, turn_start = 0.0, monotonic()  # Other requests' turns do not count.
    for record in records:
        turn = monotonic() - turn_start
        if decisions and seconds_used + turn > seconds:
            raise _out_of_time("Deciding", seconds)
        if turn > TURN_SECONDS:
            seconds_used += turn
            await asyncio.sleep(0)
            turn_start = monotonic()
        result = engine.decide(record, names)
        decisions.append(Decision(record, result, result.to_dict()))
    return decisions


def _explain_all(extras: Extras, decisions: list[Decision], seconds: float) -> None:
    deadline = monotonic() + seconds
    for decision in decisions:
        if monotonic() > deadline:
            raise _out_of_time("Explaining", seconds)
        add_explanation(extras, decision.result, decision.answer)


def _out_of_time(work: str, seconds: float) -> LimitError:
    return LimitError(f"{work} was stopped at its time limit of {seconds:g} s. Send fewer records at once.")


def add_explanation(extras: Extras, result: Result, answer: dict[str, Any]) -> None:
    for name, decided in answer["decisions"].items():
        if extras.reasons:
            decided["reasons"] = [reason._asdict() for reason in result.reasons(name, extras.reasons)]
        if extras.probabilities:
            chances = result.probabilities(name)
            decided["probabilities"] = chances and {spelt(value): chance for value, chance in chances.items()}
    if extras.explain:
        answer["explanation"] = result.explain()


async def _add_plans(service: Service, rules: Current, extras: Extras, decisions: list[Decision]) -> None:
    records, seconds = [decision.record for decision in decisions], service.settings.limits.seconds
    limit = seconds + _SEARCH_OVERRUN_SECONDS
    found = await service.slow(_plans, records, extras, seconds, seconds=limit, rules=rules, queue="plans")
    for decision, plans in zip(decisions, found):
        decision.answer["plans"] = plans


async def _log_and_count(service: Service, decisions: list[Decision]) -> None:
    """Give each answer its id. They are logged all or none."""
    entries = []
    for number, (record, result, answer) in enumerate(decisions, 1):
        if service.log:
            entries.append(entry(record, result, answer))
        answer["id"] = result.id or new_id()
        if number % ENTRIES_PER_TURN == 0:
            await asyncio.sleep(0)
    if service.log:
        await service.log.store(entries)
    for decision in decisions:
        service.metrics.count_answer(decision.answer)


# What follows runs in a worker process.


def _plans(engine: Engine, records: Sequence[dict[str, Any]], extras: Extras, seconds: float) -> list[Any]:
    """The records share the time. Once it is used up, the rest get only plans that need no search, or "unproven"."""
    deadline, found = monotonic() + seconds, []
    for record in records:
        left = max(deadline - monotonic(), _LEAST_SEARCH_SECONDS)
        plans = engine.recommend(
            record, extras.goal, count=extras.plans, max_changes=extras.max_changes, time_limit=left
        )
        found.append(json_data(plans.to_dict()))
    return found
