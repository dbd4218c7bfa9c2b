"""The workbench's addresses. Every page is at the top level, so that links are relative and work under any prefix."""

from __future__ import annotations

from importlib.resources import files as package_files

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from rulewright.server.workbench import asking, files, learning, logged, monitoring, network, reviewing, rules, trying
from rulewright.server.workbench.pages import shows_errors

PAGES = {
    "/": rules.tables_page,
    "/text": rules.text_page,
    "/review": reviewing.review,
    "/versions": reviewing.versions,
    "/learn": learning.start,
    "/try": trying.form_page,
    "/files": files.files_page,
    "/ask": asking.ask_page,
    "/network": network.network_page,
    "/decisions": logged.log_page,
    "/monitor": monitoring.monitor_page,
}
# What the pages' scripts post to. Most answer with a fragment of HTML.
ACTIONS = {
    "tables": rules.tables,
    "edit": rules.edit,
    "parse": rules.parse,
    "changes": reviewing.changes,
    "differences": reviewing.differences,
    "findings": reviewing.findings,
    "flips-in-table": reviewing.flips_in_table,
    "flips-in-log": reviewing.flips_in_log,
    "join": reviewing.join,
    "save": reviewing.save,
    "columns": learning.columns,
    "learn": learning.learn,
    "fields": trying.fields,
    "decide": trying.decide,
    "plan": trying.plan,
    "download": files.download,
    "answer": asking.answer,
    "proof": asking.proof,
    "periods": monitoring.periods,
}


async def shared_style(request: Request) -> Response:
    """The style of tables of rules, which the report and a notebook have too."""
    style = package_files("rulewright.grammar.html") / "templates" / "rules.css"
    return Response(style.read_bytes(), media_type="text/css")


ROUTES: list[BaseRoute] = [
    *(Route(path, shows_errors(handler)) for path, handler in PAGES.items()),
    *(Route(f"/workbench/{name}", shows_errors(handler), methods=["POST"]) for name, handler in ACTIONS.items()),
    Route("/static/rules.css", shared_style),
    Mount("/static", StaticFiles(packages=[("rulewright.server.workbench", "static")])),
]
