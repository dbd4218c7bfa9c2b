"""Files to take away: a table with its decisions, the rules in any format, and the report."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import anyio
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import Response

import rulewright as rw
from rulewright.exporting.export import ENDINGS
from rulewright.server.service import service_of
from rulewright.server.workbench.forms import Form, read_form, whole_number, without_folder
from rulewright.server.workbench.pages import LONG_JOB_SECONDS, page, render

TABLE_FORMATS = ("csv", "xlsx", "parquet", "jsonl")
SQL_DIALECTS = ("duckdb", "postgresql", "sqlite", "spark")
# A format that is not named here is offered by its own name.
FORMAT_NAMES = {
    "rules": "Rule text",
    "sql": "SQL",
    "xlsx": "Excel workbook",
    "dmn": "DMN",
    "pmml": "PMML",
    "python": "Python",
    "javascript": "JavaScript",
    "turtle": "RDF as Turtle",
    "ntriples": "RDF as N-Triples",
    "jsonld": "RDF as JSON-LD",
    "trig": "RDF as TriG",
    "nquads": "RDF as N-Quads",
    "rdfxml": "RDF as XML",
}


class Made(NamedTuple):
    file: Path
    summary: Markup


async def files_page(request: Request) -> Response:
    return page(
        request,
        "files",
        decisions=service_of(request).engine.decisions,
        table_formats=TABLE_FORMATS,
        formats={ending: FORMAT_NAMES.get(format, format) for ending, format in ENDINGS.items()},
        dialects=SQL_DIALECTS,
    )


async def download(request: Request) -> Response:
    """A fragment that says what was made, and then the file. A header gives the length of the first."""
    service = service_of(request)
    async with read_form(request) as form:
        make = {"decisions": _decided, "rules": _exported, "report": _report}.get(form.text("what"))
        if make is None:
            raise rw.DataError("Ask for decisions, rules or a report.")
        made = await service.slow(make, form, service.settings.path.stem, seconds=LONG_JOB_SECONDS)
        summary, contents = made.summary.encode(), await anyio.Path(made.file).read_bytes()
    headers = {"rulewright-summary-bytes": str(len(summary))}
    return Response(summary + contents, headers=headers, media_type="application/octet-stream")


# What follows runs in a worker process.


def _output(form: Form, name: str) -> Path:
    """In a folder of its own, as the upload may have the same name."""
    (folder := form.folder / ".made").mkdir()
    return folder / name


def _decided(engine: rw.Engine, form: Form, stem: str) -> Made:
    table, format = form.chosen_table(), form.text("format")
    if format not in TABLE_FORMATS:
        raise rw.DataError(f"The formats are {', '.join(TABLE_FORMATS)}.")
    output = _output(form, f"{table.stem}-decided.{format}")
    written = engine.decide_file(
        table,
        output,
        reasons=whole_number(form.fields, "reasons"),
        scores="scores" in form.fields,
        probabilities="probabilities" in form.fields,
        options=form.options,
    )
    notes = [without_folder(note, form.folder) for note in written.notes]
    return Made(output, render("made", name=output.name, written=written, notes=notes))


def _exported(engine: rw.Engine, form: Form, stem: str) -> Made:
    ending = form.text("ending")
    if ending not in ENDINGS:
        raise rw.DataError(f"The formats are {', '.join(ENDINGS)}.")
    output = _output(form, stem + ending)
    if ENDINGS[ending] == "sql":
        rw.export(engine.kb, output, dialect=form.text("dialect"), table=form.text("sql_table") or "records")
    elif ENDINGS[ending] == "pmml":  # A PMML file holds one decision.
        rw.export(engine.kb, output, decision=form.text("decision") or None)
    else:
        rw.export(engine.kb, output)
    return Made(output, render("made", name=output.name, written=None, notes=()))


def _report(engine: rw.Engine, form: Form, stem: str) -> Made:
    output = _output(form, f"{stem}-report.html")
    report = rw.write_report(engine, form.table, output, options=form.options)
    return Made(output, render("made", name=output.name, written=None, notes=report.notices))
