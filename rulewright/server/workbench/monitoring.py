"""The monitor: the logged decisions by period, with true outcomes and a challenger if the analyst has them."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from markupsafe import Markup
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

import rulewright as rw
from rulewright.grammar.html.listing import COLOURS
from rulewright.server.service import service_of
from rulewright.server.workbench.drafts import Draft, engine_for
from rulewright.server.workbench.forms import Form, read_form, without_folder
from rulewright.server.workbench.pages import LONG_JOB_SECONDS, fragment, page, render

MOST_PERIODS = 60


async def monitor_page(request: Request) -> Response:
    return page(request, "monitor" if service_of(request).settings.log else "no_log", title="Monitor")


async def periods(request: Request) -> Response:
    service = service_of(request)
    if service.settings.log is None:
        raise HTTPException(404, "This service keeps no log.")
    async with read_form(request) as form:
        return fragment(await service.slow(_periods, service.settings.log, form, seconds=LONG_JOB_SECONDS))


# What follows runs in a worker process.


def _periods(engine: rw.Engine, log: Path, form: Form) -> Markup:
    draft = Draft.of(form)
    chosen: dict[str, Any] = {name: form.text(name) or None for name in ("since", "key", "target")}
    found = rw.monitor(
        engine,
        rw.DecisionLog(log),
        form.table,
        period=form.text("period"),  # type: ignore[arg-type]
        challenger=engine_for(engine, draft) if draft else None,
        options=form.options,
        **chosen,
    )
    by_decision: dict[str, list[rw.Period]] = {}
    for period in found.periods:
        by_decision.setdefault(period.decision, []).append(period)
    return render(
        "periods",
        alerts=found.alerts,
        notes=[without_folder(note, form.folder) for note in found.notes],
        decisions=by_decision,
        outcomes={name: found.commonest(name, len(COLOURS)) for name in by_decision},
        with_more_outcomes={name: _with_more_outcomes(found, name) for name in by_decision},
        most=MOST_PERIODS,
    )


def _with_more_outcomes(found: rw.Monitoring, decision: str) -> list[str]:
    """The outputs that have more outcomes than there are colours to tell them apart."""
    commonest = found.commonest(decision, len(COLOURS) + 1)
    return [output for output, outcomes in commonest.items() if len(outcomes) > len(COLOURS)]
