"""`POST /decide`."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from time import monotonic
from typing import Any

import anyio
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from rulewright.engine.engine import Engine
from rulewright.engine.result import Result
from rulewright.errors import DataError, LimitError
from rulewright.grammar.values import spelt
from rulewright.json_data import json_data
from rulewright.server import parameters
from rulewright.server.live_rules import Current
from rulewright.server.replies import body_json, reply
from rulewright.server.service import RECORDS_PER_TURN, Service, service_of

PARAMETERS = ("decision", "reasons", "explain", "probabilities", "goal", "plans", "max_changes")
USUAL_REASONS = 4
MOST_LISTED = 100  # reasons or plans, for one record
_LEAST_SEARCH_SECONDS = 0.001
_SEARCH_OVERRUN_SECONDS = (
    5  # A search stops itself at its limit, with the best plans so far, but may first finish a step.
)


@dataclass(frozen=True)
class Asked:
    """What a request wants beside the decisions."""

    decisions: tuple[str, ...] | None = None
    reasons: int = 0
    explain: bool = False
    probabilities: bool = False
    goal: tuple[str, ...] = ()
    plans: int = 1
    max_changes: int | None = None

    @classmethod
    def of(cls, given: QueryParams) -> Asked:
        parameters.check_known(given, PARAMETERS)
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


NOTHING_MORE = Asked()


async def decide(request: Request) -> Response:
    """All the work comes before the log, so that a request that is refused leaves no entry."""
    service = service_of(request)
    asked = Asked.of(request.query_params) if request.scope["query_string"] else NOTHING_MORE
    given = await body_json(request)
    records = _records(given, service.settings.limits.records)
    rules = service.rules.current
    results, answers = [], []
    for record in records:
        results.append(result := rules.engine.decide(record, asked.decisions))
        answers.append(result.to_dict())
        if len(results) % RECORDS_PER_TURN == 0:
            await asyncio.sleep(0)
    if asked is not NOTHING_MORE:
        await _add_extras(service, rules, asked, records, results, answers)
    await service.keep(records, results, answers)
    return reply(answers if isinstance(given, list) else answers[0])


def _records(given: Any, most: int) -> list[dict[str, Any]]:
    if isinstance(given, dict):
        return [given]
    if not isinstance(given, list):
        raise DataError("The body must be a JSON object of attributes and their values, or a list of such objects.")
    if len(given) > most:
        raise HTTPException(413, f"The list has {len(given):,} records, and the limit is {most:,}.")
    for number, record in enumerate(given, 1):
        if not isinstance(record, dict):
            raise DataError(f"Item {number:,} of the list is not a JSON object, so nothing was decided.")
    return given


async def _add_extras(
    service: Service,
    rules: Current,
    asked: Asked,
    records: list[dict[str, Any]],
    results: list[Result],
    answers: list[dict[str, Any]],
) -> None:
    seconds = service.settings.limits.seconds
    if asked.reasons or asked.explain or asked.probabilities:
        await anyio.to_thread.run_sync(_explain_all, asked, results, answers, seconds)
    if asked.goal:
        limit = seconds + _SEARCH_OVERRUN_SECONDS
        found = await service.slow(_plans, records, asked, seconds, seconds=limit, rules=rules, lane="plans")
        for answer, plans in zip(answers, found):
            answer["plans"] = plans


def _explain_all(asked: Asked, results: list[Result], answers: list[dict[str, Any]], seconds: float) -> None:
    deadline = monotonic() + seconds
    for result, answer in zip(results, answers):
        if monotonic() > deadline:
            raise LimitError(f"Explaining was stopped at its time limit of {seconds:g} s. Send fewer records at once.")
        add_explanation(asked, result, answer)


def add_explanation(asked: Asked, result: Result, answer: dict[str, Any]) -> None:
    for name, decided in answer["decisions"].items():
        if asked.reasons:
            decided["reasons"] = [reason._asdict() for reason in result.reasons(name, asked.reasons)]
        if asked.probabilities:
            chances = result.probabilities(name)
            decided["probabilities"] = chances and {spelt(value): chance for value, chance in chances.items()}
    if asked.explain:
        answer["explanation"] = result.explain()


def _plans(engine: Engine, records: Sequence[dict[str, Any]], asked: Asked, seconds: float) -> list[Any]:
    """The records share the time. Those that find none left get what can be said at once, or "unproven"."""
    deadline, found = monotonic() + seconds, []
    for record in records:
        left = max(deadline - monotonic(), _LEAST_SEARCH_SECONDS)
        plans = engine.recommend(record, asked.goal, count=asked.plans, max_changes=asked.max_changes, time_limit=left)
        found.append(json_data(plans.to_dict()))
    return found
