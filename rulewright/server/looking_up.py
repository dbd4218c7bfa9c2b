"""`GET /log` and `GET /log/{id}`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from rulewright.engine.engine import Engine
from rulewright.engine.log.log import DecisionLog
from rulewright.errors import DataError
from rulewright.server import parameters
from rulewright.server.deciding import USUAL_REASONS, Asked, add_explanation
from rulewright.server.replies import reply
from rulewright.server.service import service_of

PARAMETERS = ("since", "before", "version", "text", "where", "outcome", "problems", "limit", "offset")
USUAL_ENTRIES, MOST_ENTRIES, MOST_SKIPPED = 100, 1_000, 100_000_000


async def search(request: Request) -> Response:
    given = request.query_params
    parameters.check_known(given, PARAMETERS)
    wanted = {name: given.get(name) for name in ("since", "before", "version", "text")} | {
        "where": _pairs(given.getlist("where")),
        "outcomes": _pairs(given.getlist("outcome")),
        "problems": parameters.truth(given, "problems"),
        "limit": parameters.count(given, "limit", MOST_ENTRIES) or USUAL_ENTRIES,
        "offset": parameters.count(given, "offset", MOST_SKIPPED) or 0,
    }
    return reply(await service_of(request).slow(_search, _path(request), wanted))


async def explain(request: Request) -> Response:
    found = await service_of(request).slow(_explained, _path(request), request.path_params["id"])
    if found is None:
        raise HTTPException(404, "The log has no such entry.")
    return reply(found)


def _path(request: Request) -> Path:
    if (path := service_of(request).settings.log) is None:
        raise HTTPException(404, "This service keeps no log.")
    return path


def _pairs(given: list[str]) -> dict[str, str]:
    pairs = {name: value for name, equals, value in (each.partition("=") for each in given) if equals}
    if len(pairs) < len(given):
        raise DataError("Write each as NAME=VALUE, and give a name only once.")
    return pairs


def _search(engine: Engine, path: Path, wanted: dict[str, Any]) -> list[dict[str, Any]]:
    return [entry.to_dict() for entry in DecisionLog(path).search(**wanted)]


def _explained(engine: Engine, path: Path, id: str) -> dict[str, Any] | None:
    log = DecisionLog(path)
    for entry in log.search(id=id):
        result = log.explain(entry)
        answer = result.to_dict()
        add_explanation(Asked(reasons=USUAL_REASONS, explain=True), result, answer)
        return answer | {"id": entry.id, "time": entry.time, "inputs": entry.inputs}
    return None
