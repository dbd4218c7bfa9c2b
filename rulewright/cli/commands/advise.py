"""`rulewright advise`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

import rulewright as rw
from rulewright.cli.options import reading_options
from rulewright.cli.output import json_option, out_json, overwrite_option, say
from rulewright.errors import DataError
from rulewright.records.options import ReadOptions


@click.command("advise")
@click.argument("kb", type=Path)
@click.argument("data", type=Path)
@click.option(
    "-o", "--output", type=Path, metavar="FILE", help="Write here: .csv, .tsv, .parquet, .jsonl, .json, .xlsx."
)
@click.option("--gain", metavar="N|COLUMN", help="What the better outcome is worth, in the unit of costs (100).")
@click.option("--budget", type=float, metavar="N", help="The most to spend in all. Gives the best list within it.")
@click.option("--count", type=click.IntRange(1), metavar="N", help="Pieces of advice for each record, a row each (1).")
@click.option("--all", "every", is_flag=True, help="Every rule that applies to each record.")
@reading_options
@overwrite_option
@json_option
def command(
    kb: Path,
    data: Path,
    output: Path | None,
    gain: str | None,
    budget: float | None,
    count: int | None,
    every: bool,
    options: ReadOptions,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Match action rules to each row of a table, and write the rows with their best advice."""
    if every and count:
        raise DataError("Give --count or --all, not both.")
    count = None if every else count or 1
    engine = rw.Engine(kb)
    settings: dict[str, Any] = {"gain": _number_or_name(gain), "count": count, "budget": budget, "options": options}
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


def _number_or_name(text: str | None) -> float | str | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        return text
