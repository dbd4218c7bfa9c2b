"""The rules, as tables and as text, and edits to a draft of them."""

from __future__ import annotations

from collections.abc import Mapping

import anyio
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import Response

import rulewright as rw
from rulewright.grammar import model as m
from rulewright.grammar.text.printer import show
from rulewright.grammar.walk import names
from rulewright.server.replies import reply
from rulewright.server.service import service_of
from rulewright.server.workbench import grids
from rulewright.server.workbench.cell_edits import CellEdit, edited
from rulewright.server.workbench.drafts import Draft, engine_for
from rulewright.server.workbench.forms import read_form, whole_number
from rulewright.server.workbench.pages import fragment, is_editable, page, render

MOST_STATEMENTS = 200  # of those that have no grid


def _view(fields: Mapping[str, str]) -> grids.View:
    # Each line has a decision, a tab, and the heading of a column that the user has added to its table.
    added = (line.partition("\t") for line in fields.get("added_columns", "").split("\n") if line)
    return grids.View(
        find=fields.get("find", "").strip(),
        only=fields.get("only", ""),
        start=whole_number(fields, "start"),
        added_columns=tuple((decision, heading) for decision, _, heading in added),
    )


async def tables_page(request: Request) -> Response:
    service = service_of(request)
    rulebook, view, editable = service.engine.rulebook, _view(request.query_params), is_editable(service)

    def whole_page() -> Response:
        tables = render_tables(rulebook, rulebook, view, editable)
        return page(request, "home", tables=tables, view=view, rulebook=rulebook, saved=str(rulebook))

    return await anyio.to_thread.run_sync(whole_page)


async def text_page(request: Request) -> Response:
    rulebook = service_of(request).engine.rulebook
    return await anyio.to_thread.run_sync(lambda: page(request, "text", saved=str(rulebook)))


async def tables(request: Request) -> Response:
    service = service_of(request)
    async with read_form(request) as form:
        return fragment(await service.slow(_tables, Draft.required(form), _view(form.fields), is_editable(service)))


async def edit(request: Request) -> Response:
    service = service_of(request)
    service.require_edit()
    async with read_form(request) as form:
        change = CellEdit(
            statement=form.text("statement"),
            row=whole_number(form.fields, "row"),
            field=form.text("field"),
            column=form.text("column"),
            text=form.text("text"),
            shown_columns=tuple(form.text("columns").split("\n")),
        )
        return reply(await service.slow(_edit, Draft.required(form), change, _view(form.fields)))


async def parse(request: Request) -> Response:
    async with read_form(request) as form:
        return fragment(await service_of(request).slow(_parsed, Draft.required(form)))


def render_tables(rulebook: rw.Rulebook, saved: rw.Rulebook, view: grids.View, editable: bool) -> Markup:
    wanted = view.find.casefold()
    others = [
        (at, statement)
        for at, statement in enumerate(() if view.only else rulebook.statements)
        if not isinstance(statement, m.Decision | m.Score) and (not wanted or wanted in show(statement).casefold())
    ]
    return render(
        "tables",
        rulebook=rulebook,
        grids=grids.grids(rulebook, saved, view),
        origins={origin.decision: origin for origin in rulebook.origins},
        attributes=[(at, each) for at, each in others if isinstance(each, m.Attribute)],
        lets=[(at, each) for at, each in others if isinstance(each, m.Let)],
        others=[(at, each) for at, each in others if not isinstance(each, m.Attribute | m.Let)],
        unedited=set(saved.statements if saved.statements else rulebook.statements),
        outcome_text=grids.outcome_text,
        names=names,
        view=view,
        editable=editable,
        size=grids.ROWS_A_PAGE,
        most=MOST_STATEMENTS,
    )


# What follows runs in a worker process.


def _tables(saved: rw.Engine, draft: Draft, view: grids.View, editable: bool) -> Markup:
    return render_tables(draft.rulebook(saved.kb), saved.rulebook, view, editable)


def _edit(saved: rw.Engine, draft: Draft, change: CellEdit, view: grids.View) -> dict[str, str]:
    try:
        text = str(edited(draft.rulebook(saved.kb), change))
        return {"text": text, "html": _tables(saved, Draft(text, draft.base, draft.learned), view, editable=True)}
    except rw.RuleError as error:
        raise rw.RuleError(error.message) from None  # It is shown at its cell, and its line would mean nothing there.


def _parsed(saved: rw.Engine, draft: Draft) -> Markup:
    return render("parsed", rulebook=engine_for(saved, draft).rulebook)
