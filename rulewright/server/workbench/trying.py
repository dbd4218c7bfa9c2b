"""One record, from a form made of the attributes: its decisions, their paths and reasons, and the cheapest change."""

from __future__ import annotations

from typing import Any

from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import Response

import rulewright as rw
from rulewright.engine.deciding.record.compile import holds
from rulewright.grammar import model as m
from rulewright.grammar.text.printer import show
from rulewright.grammar.walk import leaves, outcome_values, output_names
from rulewright.server.service import service_of
from rulewright.server.workbench.drafts import Draft, engine_for
from rulewright.server.workbench.forms import read_form
from rulewright.server.workbench.pages import fragment, page, render
from rulewright.server.workbench.reviewing import PROVING_SHARE

PLANS = 3
MOST_GOALS = 12  # for one decision or output


async def form_page(request: Request) -> Response:
    return page(request, "try", fields=_fields(service_of(request).engine, None))


async def fields(request: Request) -> Response:
    async with read_form(request) as form:
        return fragment(await service_of(request).slow(_fields, Draft.of(form)))


async def decide(request: Request) -> Response:
    async with read_form(request) as form:
        return fragment(await service_of(request).slow(_decided, Draft.of(form), form.under("value:")))


async def plan(request: Request) -> Response:
    service = service_of(request)
    async with read_form(request) as form:
        seconds = service.settings.limits.seconds * PROVING_SHARE
        return fragment(await service.slow(_planned, Draft.of(form), form.under("value:"), form.text("goal"), seconds))


def explanation(result: rw.Result) -> Markup:
    """A card for each decision. An amount's range is in its card."""
    rulebook, ranges = result._layout.rulebook, {}
    for name in result:
        ends = rulebook.range_of(name)
        if ends and all(end in result for end in ends):
            ranges[name] = ends
    ends_shown = {end for ends in ranges.values() for end in ends}
    reasons = {name: result.reasons(name) for name in result if name not in ends_shown}
    return render("result", result=result, reasons=reasons, ranges=ranges)


# What follows runs in a worker process.


def _fields(saved: rw.Engine, draft: Draft | None) -> Markup:
    engine = engine_for(saved, draft)
    return render("fields", attributes=engine.needs() if engine.decisions else (), is_list=m.is_list)


def _record(engine: rw.Engine, typed: dict[str, str]) -> dict[str, Any]:
    """The engine reads each text as it reads a file's cell. A list is typed with one item on each line."""
    record: dict[str, Any] = dict(typed)
    for attribute in engine.needs():
        if m.is_list(attribute.type) and attribute.name in typed:
            record[attribute.name] = [line for line in typed[attribute.name].split("\n") if line.strip()]
    return record


def _decided(saved: rw.Engine, draft: Draft | None, typed: dict[str, str]) -> Markup:
    engine = engine_for(saved, draft)
    record = _record(engine, typed)
    result = engine.decide(record)
    return render(
        "tried",
        result=result,
        explanation=explanation(result),
        goals=[] if result.problem else _unmet_goals(engine, record),
        can_change=any(attribute.flexible for attribute in engine.needs()),
        is_draft=draft is not None,
    )


def _unmet_goals(engine: rw.Engine, record: dict[str, Any]) -> list[str]:
    """The outcomes that the record did not get, as conditions. They are listed from the last rule up,
    since rules start with their knock-outs, which nobody aims for.
    """
    goals = []
    for decision in reversed(engine.rulebook.decisions.values()):
        if decision.policy == "collect":
            continue
        parts: dict[Any, str] = output_names(decision) or {None: decision.name}
        for output, name in parts.items():
            values = dict.fromkeys(outcome_values(leaves(decision), output))
            if all(isinstance(value, m.Const) for value in values):
                tests = [m.Compare(m.Name(name), "=", value) for value in list(values)[::-1][:MOST_GOALS]]
                goals += [show(test) for test in tests if not holds(engine.snapshot, test, record)]
    return goals


def _planned(saved: rw.Engine, draft: Draft | None, typed: dict[str, str], goal: str, seconds: float) -> Markup:
    engine = engine_for(saved, draft)
    return render("plans", plans=engine.recommend(_record(engine, typed), goal, count=PLANS, time_limit=seconds))
