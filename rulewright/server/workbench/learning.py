"""From a table to a draft: its columns, learning with its progress, and the result."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, NamedTuple

from markupsafe import Markup
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

import rulewright as rw
from rulewright.server.replies import to_json
from rulewright.server.service import service_of
from rulewright.server.workbench.drafts import pack_learned
from rulewright.server.workbench.forms import Form, read_form, whole_number, without_folder
from rulewright.server.workbench.grids import View
from rulewright.server.workbench.pages import LONG_JOB_SECONDS, fragment, page, render
from rulewright.server.workbench.rules import render_tables

EXAMPLES = 4  # values of each column


class ColumnSummary(NamedTuple):
    name: str
    distinct: int
    gaps: int
    commonest: list[Any]


async def start(request: Request) -> Response:
    service_of(request).require_edit()
    return page(request, "learn")


async def columns(request: Request) -> Response:
    service = service_of(request)
    service.require_edit()
    async with read_form(request) as form:
        return fragment(await service.slow(_columns, form.chosen_table(), form.options, seconds=LONG_JOB_SECONDS))


async def learn(request: Request) -> Response:
    """Lines of JSON: each stage as it begins, and then the draft with a fragment that shows it, or an error."""
    service = service_of(request)
    service.require_edit()
    cleanup = AsyncExitStack()  # The table must outlive this function, which returns before learning starts.
    form = await cleanup.enter_async_context(read_form(request))
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[dict[str, Any]]()
    is_watched = True

    def tell(stage: str) -> None:
        if not is_watched:
            raise rw.Error("Nobody is waiting for these rules.")  # This ends the process that is learning.
        loop.call_soon_threadsafe(lines.put_nowait, {"stage": stage})

    async def work() -> None:
        last: dict[str, Any] = {"error": "Learning failed. The server's own output says why."}
        async with cleanup:
            try:
                last = await service.slow(_learn, form, seconds=LONG_JOB_SECONDS, progress=tell)
            except rw.Error as error:
                last = {"error": without_folder(str(error), form.folder)}
            except HTTPException as error:
                last = {"error": error.detail}
            finally:
                lines.put_nowait(last)

    working = asyncio.create_task(work())

    async def stream() -> AsyncIterator[str]:
        nonlocal is_watched
        try:
            while "stage" in (line := await lines.get()):
                yield to_json(line) + "\n"
            yield to_json(line) + "\n"
            await working
        finally:
            is_watched = False

    return StreamingResponse(stream(), media_type="application/x-ndjson")


# What follows runs in a worker process.


def _columns(saved: rw.Engine, table: Path, options: rw.ReadOptions) -> Markup:
    from rulewright.extractors.learn import METHODS

    frame = rw.read_table(table, options=options)
    summaries = []
    for name, cells in frame.items():
        counts = cells.value_counts()
        summaries.append(ColumnSummary(str(name), len(counts), int(cells.isna().sum()), [*counts.index[:EXAMPLES]]))
    notes = [without_folder(note, table.parent) for note in frame.attrs.get("notes", ())]
    return render("columns", file=table.name, rows=len(frame), columns=summaries, notes=notes, methods=METHODS)


def _learn(saved: rw.Engine, form: Form, progress: Callable[[str], None]) -> dict[str, Any]:
    target, used = form.text("target"), form.under("use:")
    if not target:
        raise rw.DataError("Pick the column to decide.")
    progress("Reading the table")
    frame = rw.read_table(form.chosen_table(), expect=(target,), options=form.options)
    learned = rw.learn(
        frame,
        target,
        method=form.text("method") or "auto",
        max_terms=whole_number(form.fields, "max_terms") or None,
        exclude=[name for name in map(str, frame) if name != target and name not in used],
        beside=saved.rulebook,
        validate=True,
        options=form.options,
        progress=progress,
    )
    # The draft is what adding these rules would give, so they are added to a copy.
    copy = form.folder / ".copy.kb"
    saved.kb.copy_to(copy)
    with rw.KnowledgeBase(copy) as kb:
        base = str(kb.rulebook)
        added = kb.add(learned)
        text = str(kb.rulebook)
    notes = [note for origin in learned.origins for note in origin.notes] + list(added.notes)
    tables = render_tables(added.rulebook, added.rulebook, View(), editable=False)
    html = render("learned", tables=tables, notes=[without_folder(note, form.folder) for note in notes])
    return {"draft": {"text": text, "base": base, "learned": pack_learned(learned)}, "html": html}
