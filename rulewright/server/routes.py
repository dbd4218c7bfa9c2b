"""Every route of the service, behind its guard."""

from __future__ import annotations

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect
from starlette.routing import BaseRoute, Route

from rulewright.errors import Error
from rulewright.server import deciding, looking_up, openapi, operating, querying
from rulewright.server.guard import Guard
from rulewright.server.metrics import Counting
from rulewright.server.replies import on_error
from rulewright.server.service import Service
from rulewright.server.settings import Settings
from rulewright.server.workbench.routes import ROUTES as WORKBENCH

API: list[BaseRoute] = [
    Route("/decide", deciding.decide, methods=["POST"]),
    Route("/query", querying.query, methods=["GET", "POST"]),
    Route("/why", querying.why, methods=["GET", "POST"]),
    Route("/sparql", querying.sparql, methods=["GET", "POST"]),
    Route("/log", looking_up.search),
    Route("/log/{id}", looking_up.explain),
    Route("/openapi.json", openapi.openapi),
    Route("/health", operating.health),
    Route("/metrics", operating.metrics),
]


def build_app(settings: Settings) -> Starlette:
    service = Service(settings)
    app = Starlette(
        routes=[*API, *WORKBENCH],
        middleware=[Middleware(Counting, service.metrics), Middleware(Guard, settings)],
        exception_handlers=dict.fromkeys((Error, HTTPException, ClientDisconnect), on_error),
        lifespan=service.running,
    )
    app.state.service = service
    return app
