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
from rulewright.server.deciding import USUAL_REASONS, Extras, add_explanation
from rulewright.server.replies import reply
from rulewright.server.service import service_of

PARAMETERS = ("since", "before", "version", "text", "where", "outcome", "problems", "limit", "offset")
USUAL_ENTRIES, MOST_ENTRIES, MOST_SKIPPED = 100, 1_000, 100_000_000


async def search(request: Request) -> Response:
    given = request.query_params
    parameters.check_known(given, PARAMETERS, repeatable=("where", "outcome"))
    limit = parameters.count(given, "limit", MOST_ENTRIES)
    wanted = {name: given.get(name) for name in ("since", "before", "version", "text")} | {
        "where": _pairs(given.getlist("where")),
        "outcomes": _pairs(given.getlist("outcome")),
        "problems": parameters.truth(given, "problems"),
        "limit": USUAL_ENTRIES if limit is None else limit,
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
    pairs: dict[str, str] = {}
    for pair in given:
        name, equals, value = pair.partition("=")
        if not equals or name in pairs:
            raise DataError('Write "where" and "outcome" as NAME=VALUE, and give each name only once.')
        pairs[name] = value
    return pairs


# What follows runs in a worker process.


def _search(engine: Engine, path: Path, wanted: dict[str, Any]) -> list[dict[str, Any]]:
    return [entry.to_dict() for entry in DecisionLog(path).search(**wanted)]


def _explained(engine: Engine, path: Path, id: str) -> dict[str, Any] | None:
    log = DecisionLog(path)
    entries = log.search(id=id)
    if not entries:
        return None
    (entry,) = entries
    result = log.explain(entry)
    answer = result.to_dict()
    add_explanation(Extras(reasons=USUAL_REASONS, explain=True), result, answer)
    return answer | {"id": entry.id, "time": entry.time, "inputs": entry.inputs}
