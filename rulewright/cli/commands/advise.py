"""`rulewright advise`."""

from __future__ import annotations

from pathlib import Path

import click

import rulewright as rw
from rulewright.cli.options import reading_options
from rulewright.cli.output import json_option, out_json, say
from rulewright.errors import DataError
from rulewright.json_data import json_data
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
@json_option
def command(
    kb: Path,
    data: Path,
    output: Path | None,
    gain: float | None,
    count: int | None,
    every: bool,
    options: ReadOptions,
    as_json: bool,
) -> None:
    """Match action rules to each row of a table, and write the rows with their best advice."""
    import json

    import pandas as pd

    from rulewright.records.write import check_output, write_table

    if every and count:
        raise DataError("Give --count or --all, not both.")
    if output:
        check_output(output, [kb, data])
    engine = rw.Engine(kb)
    frame = rw.read_table(data, expect=engine.rulebook.attributes.values(), options=options).reset_index(drop=True)
    advice = engine.advise_frame(frame, gain=gain, count=None if every else count or 1, options=options)
    given = frame.take(advice.index)
    for name in advice.columns.intersection(frame.columns):
        kept = f"{name}_given"
        while kept in given:
            kept += "_given"
        given = given.rename(columns={name: kept})
    rows = pd.concat([given.reset_index(drop=True), advice.reset_index(drop=True)], axis=1)

    first = advice[~advice.index.duplicated()]
    tally = {"rows": len(frame), "advised": int(first["rule"].count()), "problems": int(first["problem"].count())}
    if as_json and not output:
        out_json(rows.to_dict("records"))
    else:
        texts = [changes and json.dumps(changes, ensure_ascii=False, default=json_data) for changes in rows["changes"]]
        write_table(rows.assign(changes=pd.Series(texts, dtype="str")), output, inputs=[kb, data])
    if as_json and output:
        out_json({"output": output, **tally})
    say(f"Advice for {tally['advised']:,} of {len(frame):,} rows" + f" is in {output}" * bool(output) + ".")
    if tally["problems"]:
        row = first["problem"].first_valid_index()
        say(f"Rows with a problem: {tally['problems']:,}. The first is row {row + 1:,}: {first['problem'][row]}.")
