"""`rulewright advise`."""

from __future__ import annotations

from pathlib import Path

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
@click.option("--gain", type=float, metavar="N", help="What the better outcome is worth, in the unit of costs (100).")
@click.option("--count", type=click.IntRange(1), metavar="N", help="Pieces of advice for each record, a row each (1).")
@click.option("--all", "every", is_flag=True, help="Every rule that applies to each record.")
@reading_options
@overwrite_option
@json_option
def command(
    kb: Path,
    data: Path,
    output: Path | None,
    gain: float | None,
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
    if as_json and not output:
        # Printed JSON nests each row's changes, which a table's cell cannot.
        from rulewright.engine.files import count_advice
        from rulewright.records.stream import beside

        frame = rw.read_table(data, expect=engine.rulebook.attributes.values(), options=options)
        advice = engine.advise_frame(frame, gain=gain, count=count, options=options)
        out_json(beside(frame.take(advice.index), advice).to_dict("records"))
        written = count_advice(advice, frame.attrs.get("notes", ()))
    else:
        written = engine.advise_file(data, output or "-", gain=gain, count=count, options=options, overwrite=overwrite)
    if as_json and output:
        out_json({"output": output, "rows": written.rows, "advised": written.advised, "problems": written.problems})
    say(f"Advice for {written.advised:,} of {written.rows:,} rows" + f" is in {output}" * bool(output) + ".")
    if written.problems:
        say(f"Rows with a problem: {written.problems:,}. The first is {written.first_problem}.")
