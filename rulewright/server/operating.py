"""The routes for those who run the service."""

from __future__ import annotations

from starlette.requests import Request
from starlette.responses import Response

from rulewright.server.replies import reply
from rulewright.server.service import service_of


async def health(request: Request) -> Response:
    """It needs no token, so it gives no detail.

    Its status is always 200. A worker that a failed write took out of service would never try the log again.
    """
    service = service_of(request)
    state = {"status": "ok", "rules": "stale" if service.rules.problem else "current"}
    if service.log:
        state["log"] = "failing" if service.log.problem else "ok"
    return reply(state)


async def metrics(request: Request) -> Response:
    service = service_of(request)
    text = service.metrics.text(service.engine.rulebook.version, is_stale=service.rules.problem is not None)
    return Response(text.encode(errors="replace"), media_type="text/plain; version=0.0.4")
