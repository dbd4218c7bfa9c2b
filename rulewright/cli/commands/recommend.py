"""`rulewright recommend`."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from textwrap import indent
from typing import Any

import click

import rulewright as rw
from rulewright.cli.options import reading_options
from rulewright.cli.output import json_option, out, out_json, progress, say
from rulewright.errors import DataError
from rulewright.records.options import ReadOptions
from rulewright.records.write import FORMATS, output_format


@click.command("recommend")
@click.argument("kb", type=Path)
@click.argument("data")
@click.option("--goal", "goals", multiple=True, required=True, help="NAME=VALUE, or any condition. Repeatable.")
@click.option("--count", type=click.IntRange(1), default=1, help="Give up to this many different plans for each row.")
@click.option("-o", "--output", metavar="FILE", help="Write the rows here, each with its cheapest plan.")
@click.option("--format", type=click.Choice(FORMATS), help="Write the rows in this format, in place of sentences.")
@click.option("--time-limit", type=float, default=10.0, show_default=True, metavar="SECONDS", help="For each row.")
@reading_options
@json_option
def command(
    kb: Path,
    data: str,
    goals: tuple[str, ...],
    count: int,
    output: str | None,
    format: str | None,
    time_limit: float,
    options: ReadOptions,
    as_json: bool,
) -> None:
    """Find the cheapest changes that would give each row of a table the wanted outcome."""
    from rulewright.engine.recommending.recommend import planner, plans_by_row
    from rulewright.records.hints import options_for
    from rulewright.records.stream import extend_table

    engine = rw.Engine(kb)
    options = options_for(engine.rulebook, options)
    needed = list(planner(engine.snapshot, goals, ()).attributes.values())
    if not any(attribute.flexible for attribute in needed):
        say("No attribute that this goal reads is flexible. To let a plan change one, see: rulewright declare --help")
    tally: Counter[str] = Counter()
    if output or format:
        if count > 1:
            raise DataError("A table has room for one plan a row. For more, leave out -o and --format, or use --json.")

        def compute(records: Any, settled: ReadOptions) -> Any:
            return engine.recommend_frame(records, goals, time_limit=time_limit, options=settled)

        with progress("Planning") as update:

            def watch(results: Any) -> None:
                tally.update(results["plan_status"].to_pylist())
                update(f"Planned for {tally.total():,} rows")

            # A plan obeys each constraint whose columns the table has.
            welcome, format = engine.rulebook.attributes.values(), output_format(output, format)
            extend_table(data, output, format, needed, compute, options, welcome=welcome, inputs=[kb], watch=watch)
        if as_json and output not in (None, "-"):
            out_json({"output": output, "rows": tally.total(), **tally})
    else:
        frame, found = rw.read_table(data, expect=needed, options=options), []
        for row, plans in enumerate(
            plans_by_row(engine.snapshot, frame, goals, count=count, time_limit=time_limit, options=options), 1
        ):
            tally[plans.status] += 1
            if as_json:
                found.append({"row": row, **plans.to_dict()})
            else:
                head = f"Row {row}: "
                out(head + indent(str(plans), " " * len(head)).lstrip())
        if as_json:
            out_json(found)
    say(", ".join([f"Rows: {tally.total():,}", *(f"{status}: {rows:,}" for status, rows in tally.items())]) + ".")
