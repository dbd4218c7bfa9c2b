"""The routes for those who run the service."""

from __future__ import annotations

from starlette.requests import Request
from starlette.responses import Response

from rulewright.server.replies import reply
from rulewright.server.service import service_of


async def health(request: Request) -> Response:
    """It needs no token, so it says nothing about the rules but whether they are those of the file."""
    return reply({"status": "ok", "rules": "stale" if service_of(request).rules.problem else "current"})
