"""`rulewright recommend`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from textwrap import indent

import click

import rulewright as rw
from rulewright.cli.help import Command
from rulewright.cli.options import reading_options
from rulewright.cli.output import json_option, out, out_json, overwrite_option, progress, say
from rulewright.errors import DataError
from rulewright.records.options import ReadOptions
from rulewright.records.write import FORMATS


@click.command("recommend", cls=Command)
@click.argument("kb", type=Path)
@click.argument("data")
@click.option(
    "--goal",
    "goals",
    multiple=True,
    required=True,
    metavar="NAME=VALUE",
    help="The wanted outcome, or any condition. Repeatable.",
)
@click.option(
    "--count", type=click.IntRange(1), default=1, metavar="N", help="Give up to this many different plans for each row."
)
@click.option("--max-changes", type=click.IntRange(1), metavar="N", help="Change at most this many attributes.")
@click.option("-o", "--output", metavar="FILE", help="Write the rows here, each with its cheapest plan.")
@click.option("--format", type=click.Choice(FORMATS), help="Write the rows in this format, in place of sentences.")
@click.option(
    "--time-limit", type=float, default=10.0, show_default=True, metavar="SECONDS", help="The time for each row."
)
@reading_options
@overwrite_option
@json_option
def command(
    kb: Path,
    data: str,
    goals: tuple[str, ...],
    count: int,
    max_changes: int | None,
    output: str | None,
    format: str | None,
    time_limit: float,
    options: ReadOptions,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Find the cheapest changes that give each row the wanted outcome.

    Only flexible attributes change. To make one flexible: rulewright declare KB ATTRIBUTE --flexible
    """
    engine = rw.Engine(kb)
    if not any(attribute.flexible for attribute in engine.goal_needs(goals)):
        say("No attribute that this goal reads is flexible. To let a plan change one, see: rulewright declare --help")
    if output or format:
        if count > 1:
            raise DataError("A table has room for one plan a row. For more, leave out -o and --format, or use --json.")
        with progress("Planning") as update:
            written = engine.recommend_file(
                data,
                output or "-",
                goals,
                format=format,
                max_changes=max_changes,
                time_limit=time_limit,
                options=options,
                overwrite=overwrite,
                progress=lambda rows: update(f"Planned for {rows:,} rows"),
            )
        tally = Counter(written.plans)
        if as_json and output not in (None, "-"):
            out_json({"output": output, "rows": written.rows, **tally})
    else:
        by_row = engine.recommend_each(
            data, goals, count=count, max_changes=max_changes, time_limit=time_limit, options=options
        )
        tally = _print(by_row, as_json)
    say(", ".join([f"Rows: {tally.total():,}", *(f"{status}: {rows:,}" for status, rows in tally.items())]) + ".")


def _print(by_row: Iterable[rw.Plans], as_json: bool) -> Counter[str]:
    """Print each row's plans, and count the rows of each status."""
    tally: Counter[str] = Counter()
    found = []
    for row, plans in enumerate(by_row, 1):
        tally[plans.status] += 1
        if as_json:
            found.append({"row": row, **plans.to_dict()})
        else:
            head = f"Row {row}: "
            out(head + indent(str(plans), " " * len(head)).lstrip())
    if as_json:
        out_json(found)
    return tally
