"""`rulewright report`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from rulewright.cli.help import Command
from rulewright.cli.options import reading_options, target_option
from rulewright.cli.output import json_option, out, out_json, overwrite_option, say
from rulewright.cli.output_revised import evidence_options, money_options
from rulewright.records.options import ReadOptions


@click.command("report", cls=Command)
@click.argument("kb", type=Path)
@click.argument("data", type=Path, required=False)
@click.option(
    "-o", "--output", type=Path, metavar="FILE", help="The HTML file to write. By default it is named after KB."
)
@click.option("--decision", metavar="NAME", help="Only this decision. The default is all.")
@target_option
@click.option(
    "--group",
    "groups",
    multiple=True,
    metavar="COLUMN",
    help="Compare outcome rates between the groups in this column.",
)
@click.option("--title", metavar="TEXT", help="The heading of the page.")
@click.option("--pictures", type=Path, metavar="FOLDER", help="Also save each picture there, as a file of its own.")
@click.option(
    "--picture-format", type=click.Choice(["svg", "png", "pdf"]), default="svg", help="For --pictures.  [default: svg]"
)
@evidence_options
@money_options
@reading_options
@overwrite_option
@json_option
def command(
    kb: Path,
    data: Path | None,
    output: Path | None,
    decision: str | None,
    target: str | None,
    groups: tuple[str, ...],
    title: str | None,
    pictures: Path | None,
    picture_format: str,
    options: ReadOptions,
    overwrite: bool,
    as_json: bool,
    **evidence: Any,
) -> None:
    """Write one HTML page for a reviewer: the rules, pictures, accuracy and drift."""
    from rulewright.records.write import check_output
    from rulewright.report import report

    output = output or Path(f"{kb.stem}.html")
    check_output(output, [kb, data])
    made = report(kb, data, target, decision=decision, groups=groups, title=title, options=options, **evidence)
    saved = made.save_pictures(pictures, picture_format, overwrite=overwrite) if pictures else []
    made.save(output, overwrite=overwrite)
    if as_json:
        return out_json({"report": str(output), "pictures": list(map(str, saved))} | made.to_dict())
    for notice in made.notices:
        say(notice)
    out(f"Wrote {output}" + (f", and {len(saved)} pictures in {pictures}." if pictures else "."))
