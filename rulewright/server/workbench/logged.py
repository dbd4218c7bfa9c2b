"""The decision log: searching it, and one entry explained."""

from __future__ import annotations

from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import Response

import rulewright as rw
from rulewright.server.service import service_of
from rulewright.server.workbench.forms import whole_number
from rulewright.server.workbench.pages import alert_of, page, render
from rulewright.server.workbench.trying import explanation

ENTRIES_A_PAGE = 50
FILTERS = ("text", "field", "value", "decision", "outcome", "since", "before", "problems")


async def log_page(request: Request) -> Response:
    service = service_of(request)
    log, given = service.settings.log, request.query_params
    if log is None:
        return page(request, "no_log", title="Log")
    if "id" in given:
        return page(request, "entry", **await service.slow(_entry, log, given["id"]))
    filters = {name: given.get(name, "").strip() for name in FILTERS}
    try:
        entries = await service.slow(_entries, log, filters, whole_number(given, "start"))
    except rw.Error as error:
        entries = alert_of(error)
    return page(request, "log", filters=filters, entries=entries, rulebook=service.engine.rulebook)


# What follows runs in a worker process.


def _entries(engine: rw.Engine, path: Path, filters: dict[str, str], start: int) -> Markup:
    wanted: dict[str, Any] = {name: filters[name] or None for name in ("text", "since", "before")}
    wanted["problems"] = True if filters["problems"] else None
    if bool(filters["field"]) != bool(filters["value"]):
        raise rw.DataError("To search by a field, give both its name and its value.")
    if filters["field"]:
        wanted["where"] = {filters["field"]: filters["value"]}
    if filters["outcome"]:
        wanted["outcomes"] = {filters["decision"]: filters["outcome"]}
    log = rw.DecisionLog(path)
    entries = log.search(limit=ENTRIES_A_PAGE, offset=start, **wanted)
    return render(
        "entries",
        entries=entries,
        decisions=list(dict.fromkeys(name for entry in entries for name in entry.outcomes)),
        total=log.count(**wanted),
        start=start,
        size=ENTRIES_A_PAGE,
        link=f"decisions?{urlencode({name: text for name, text in filters.items() if text})}&start=",
    )


def _entry(engine: rw.Engine, path: Path, id: str) -> dict[str, Any]:
    log = rw.DecisionLog(path)
    entry = log.entry(id)
    return {"entry": entry, "explanation": explanation(log.explain(entry))}
