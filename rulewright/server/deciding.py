"""`POST /decide`."""

from __future__ import annotations

from starlette.requests import Request
from starlette.responses import Response

from rulewright.server.replies import body_json, reply
from rulewright.server.service import service_of


async def decide(request: Request) -> Response:
    given = await body_json(request)
    engine = service_of(request).engine
    if isinstance(given, list):
        return reply([engine.decide(record).to_dict() for record in given])
    return reply(engine.decide(given).to_dict())
