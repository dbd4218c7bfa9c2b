"""What every page shares: its templates, its frame, and the way that an error is shown."""

from __future__ import annotations

import hashlib
from collections.abc import Awaitable, Callable
from functools import cache, wraps
from typing import Any

from jinja2 import Environment
from markupsafe import Markup
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from rulewright.errors import Error, RuleError
from rulewright.grammar.html.listing import templates
from rulewright.grammar.text.printer import identifier, literal
from rulewright.grammar.values import rounded
from rulewright.json_data import json_data
from rulewright.kb.store import holds_rules
from rulewright.server.replies import status_of
from rulewright.server.service import Service, service_of
from rulewright.server.workbench import wording

Handler = Callable[[Request], Awaitable[Response]]

# The service's own time limit is for queries. Learning, and reading a whole file or log, may rightly take minutes.
LONG_JOB_SECONDS = 3600.0


@cache
def _templates() -> Environment:
    environment = templates("rulewright.server.workbench")
    environment.filters |= {
        "identifier": identifier,
        "literal": literal,
        "json_data": json_data,
        "rounded": rounded,
        "capitalised": lambda text: text[:1].upper() + text[1:],
        "said": wording.said,
        "counted": wording.counted,
        "highlighted": wording.highlighted,
    }
    return environment


def render(name: str, /, **values: Any) -> Markup:
    return Markup(_templates().get_template(f"{name}.html.jinja").render(**values))


def fragment(html: str, status: int = 200) -> Response:
    """HTML that a page's script asked for, and puts into the page."""
    return HTMLResponse(html, status)


def page(request: Request, name: str, /, status: int = 200, **values: Any) -> Response:
    """A whole page: the template of this name, within the frame that all pages share."""
    service = service_of(request)
    path = service.settings.path
    frame = {
        "file": path.name,
        # The browser keeps drafts by this, as one address may serve another knowledge base tomorrow.
        "key": hashlib.sha256(bytes(path.absolute())).hexdigest()[:16],
        "editable": is_editable(service),
        "version": service.engine.rulebook.version,
        "problem": service.rules.problem,
        "here": request.url.path.rpartition("/")[2],
    }
    return HTMLResponse(render(name, frame=frame, **values), status)


def is_editable(service: Service) -> bool:
    return service.settings.edit and not holds_rules(service.settings.path)


def shows_errors(handler: Handler) -> Handler:
    """Answer an error in HTML: as a page to a browser that went there, and as a fragment to a script."""

    @wraps(handler)
    async def handle(request: Request) -> Response:
        try:
            return await handler(request)
        except HTTPException as error:
            status, alert = error.status_code, render("alert", message=error.detail, place=None)
        except Error as error:
            status, alert = status_of(error), alert_of(error)
        return page(request, "refused", status, alert=alert) if request.method == "GET" else fragment(alert, status)

    return handle


def alert_of(error: Error) -> Markup:
    if isinstance(error, RuleError):
        return render("alert", message=error.message, place=error.place)
    return render("alert", message=str(error), place=None)
