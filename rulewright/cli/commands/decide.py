"""`rulewright decide`."""

from __future__ import annotations

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

import rulewright as rw
from rulewright.cli.help import Command
from rulewright.cli.options import reading_options
from rulewright.cli.output import json_option, out_json, overwrite_option, progress, say
from rulewright.errors import DataError
from rulewright.grammar.values import counted
from rulewright.records.options import ReadOptions
from rulewright.records.write import FORMATS


@click.command("decide", cls=Command)
@click.argument("kb", type=Path)
@click.argument("data")
@click.option("-o", "--output", metavar="FILE", help="Write here: .csv, .tsv, .parquet, .jsonl, .json or .xlsx.")
@click.option("--format", type=click.Choice(FORMATS), help="The output's format, if not that of its name.")
@click.option("--decision", "decisions", multiple=True, metavar="NAME", help="Make only this decision. Repeatable.")
@click.option("--scores", is_flag=True, help="Add each score's value.")
@click.option("--probabilities", is_flag=True, help="Add each class's probability.")
@click.option(
    "--reasons",
    type=click.IntRange(0),
    default=0,
    is_flag=False,
    flag_value=4,
    metavar="[N]",
    help="Add the N main reasons for each decision (4 if N is left out).",
)
@click.option(
    "--goal", "goals", multiple=True, metavar="NAME=VALUE", help="Add the cheapest change that gives this outcome."
)
@click.option("--max-changes", type=click.IntRange(1), metavar="N", help="With --goal, change at most N attributes.")
@click.option("--log", type=Path, metavar="FILE", help="Store each decision in this log, and add its id.")
@reading_options
@overwrite_option
@json_option
def command(
    kb: Path,
    data: str,
    output: str | None,
    format: str | None,
    decisions: tuple[str, ...],
    goals: tuple[str, ...],
    log: Path | None,
    options: ReadOptions,
    overwrite: bool,
    as_json: bool,
    **extras: Any,
) -> None:
    """Decide each row of a table, and write the rows with their decisions.

    They go to standard output as CSV, unless -o names a file.
    """
    to_file = output not in (None, "-")
    if as_json and not to_file:
        format = format or "json"
    engine = rw.Engine(kb, list(decisions) or None, log=log)
    for name, notice in rw.stale_notices(engine.rulebook).items():
        if not decisions or name in engine.rulebook.needs(decisions):
            say(notice)
    # A spinner would garble rows that go to the same terminal.
    with engine, progress("Deciding") if to_file else nullcontext(lambda text: None) as update:
        written = engine.decide_file(
            data,
            output or "-",
            format=format,
            goal=goals or None,
            options=options,
            overwrite=overwrite,
            progress=lambda rows: update(f"Decided {rows:,} rows"),
            **extras,
        )
    rows, problems = written.rows, written.problems
    if to_file and as_json:
        out_json({"output": output, "rows": rows, "problems": problems, "first_problem": written.first_problem})
    elif to_file:
        say(f"Wrote {counted(rows, 'row')} to {output}.")
    if problems:
        say(f"Rows with a problem: {problems:,} of {rows:,}. The first is {written.first_problem}.")
    if rows and problems == rows:
        raise DataError("No row could be decided.")
