"""`rulewright advise`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

import rulewright as rw
from rulewright.cli.help import Command
from rulewright.cli.options import number_or_column, reading_options
from rulewright.cli.output import json_option, out_json, overwrite_option, say
from rulewright.errors import DataError
from rulewright.records.options import ReadOptions


@click.command("advise", cls=Command)
@click.argument("kb", type=Path)
@click.argument("data", type=Path)
@click.option(
    "-o", "--output", type=Path, metavar="FILE", help="Write here: .csv, .tsv, .parquet, .jsonl, .json, .xlsx."
)
@click.option(
    "--gain",
    callback=number_or_column,
    metavar="N|COLUMN",
    help="What the better outcome is worth, in the same unit as costs.  [default: 100]",
)
@click.option(
    "--budget",
    type=float,
    metavar="N",
    help="The most to spend on all rows together. Advice goes to the rows that gain most.",
)
@click.option(
    "--count",
    type=click.IntRange(1),
    metavar="N",
    help="Give up to N rules for a record, a row each.  [default: 1]",
)
@click.option("--all", "every", is_flag=True, help="Give every rule that applies to a record.")
@reading_options
@overwrite_option
@json_option
def command(
    kb: Path,
    data: Path,
    output: Path | None,
    gain: float | str | None,
    budget: float | None,
    count: int | None,
    every: bool,
    options: ReadOptions,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Give each row of a table the best action rule that applies to it.

    KB holds the action rules, as `rulewright actions -o KB` stores them.
    """
    if every and count:
        raise DataError("Give --count or --all, not both.")
    count = None if every else count or 1
    engine = rw.Engine(kb)
    settings: dict[str, Any] = {"gain": gain, "count": count, "budget": budget, "options": options}
    if as_json and not output:
        records, written = engine.advise_records(data, **settings)
        out_json(records)
    else:
        written = engine.advise_file(data, output or "-", overwrite=overwrite, **settings)
    if as_json and output:
        counts = {name: getattr(written, name) for name in ("rows", "advised", "problems", "cost", "gain")}
        out_json({"output": output} | counts)
    advised = f"Advice for {written.advised:,} of {written.rows:,} rows"
    say(f"{advised} is in {output}." if output else f"{advised}.")
    if written.advised:
        say(f"The best for each row costs {written.cost:,.2f} in all, for an expected gain of {written.gain:,.2f}.")
    for note in written.notes:
        say(note)
    if written.problems:
        say(f"Rows with a problem: {written.problems:,}. The first is {written.first_problem}.")
