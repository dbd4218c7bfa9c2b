"""`rulewright decide`."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

import rulewright as rw
from rulewright.cli.options import reading_options
from rulewright.cli.output import json_option, out_json, progress, say
from rulewright.records.options import ReadOptions
from rulewright.records.write import FORMATS, output_format


@click.command("decide")
@click.argument("kb", type=Path)
@click.argument("data")
@click.option("-o", "--output", metavar="FILE", help="Write here: .csv, .tsv, .parquet, .jsonl, .json or .xlsx.")
@click.option("--format", type=click.Choice(FORMATS), help="The output's format, whatever its ending.")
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
@click.option("--goal", "goals", multiple=True, metavar="NAME=VALUE", help="Add the cheapest way to this outcome.")
@reading_options
@json_option
def command(
    kb: Path,
    data: str,
    output: str | None,
    format: str | None,
    decisions: tuple[str, ...],
    goals: tuple[str, ...],
    options: ReadOptions,
    as_json: bool,
    **extras: Any,
) -> None:
    """Decide each row of a table, and write the rows with their decisions."""
    from rulewright.records.hints import options_for
    from rulewright.records.stream import extend_table

    to_file = output not in (None, "-")
    format = output_format(output, format or ("json" if as_json and not to_file else None))
    engine = rw.Engine(kb, list(decisions) or None)
    rulebook = engine.rulebook
    attributes = list(engine.needs(engine.decisions or rulebook.decision().name))
    if goals:
        from rulewright.engine.recommending.recommend import planner

        attributes += planner(engine.snapshot, goals, ()).attributes.values()
    # A plan obeys each constraint whose columns the table has.
    welcome = rulebook.attributes.values() if goals else ()

    def compute(records: Any, settled: ReadOptions) -> Any:
        results = engine.decide_frame(records, options=settled, categorical=True, **extras)
        if goals:
            plans = engine.recommend_frame(records, goals, options=settled)
            problem = results.pop("problem").astype("str").fillna(plans.pop("problem"))
            results = results.join(plans).assign(problem=problem)
        return results

    tally: dict[str, Any] = {"rows": 0, "problems": 0, "first_problem": None}
    # A spinner would garble rows that go to the same terminal.
    with progress("Deciding") if to_file else nullcontext(lambda text: None) as update:
        watch = _counter(tally, update)
        extend_table(
            data,
            output,
            format,
            attributes,
            compute,
            options_for(rulebook, options),
            welcome=welcome,
            inputs=[kb],
            watch=watch,
        )
    if to_file and as_json:
        out_json({"output": output, **tally})
    elif to_file:
        say(f"Wrote {tally['rows']:,} row{'s' * (tally['rows'] != 1)} to {output}.")
    if tally["problems"]:
        say(f"Rows with a problem: {tally['problems']:,} of {tally['rows']:,}. The first is {tally['first_problem']}.")


def _counter(tally: dict[str, Any], update: Callable[[str], None]) -> Callable[[Any], None]:
    def count(results: Any) -> None:
        problems = results["problem"]
        bad = len(problems) - problems.null_count
        if bad and not tally["problems"]:
            row = int(problems.is_valid().to_numpy().argmax())
            tally["first_problem"] = f"row {tally['rows'] + row + 1:,}: {problems[row].as_py().rstrip('.')}"
        tally["rows"] += len(results)
        tally["problems"] += bad
        update(f"Decided {tally['rows']:,} rows")

    return count
