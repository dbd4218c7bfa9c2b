"""`rulewright measure`."""

from __future__ import annotations

from pathlib import Path

import click

import rulewright as rw
from rulewright.cli.help import Command
from rulewright.cli.options import decision_option, reading_options, target_option
from rulewright.cli.output import json_option, out_frame, say
from rulewright.records.options import ReadOptions


@click.command("measure", cls=Command)
@click.argument("kb", type=Path)
@click.argument("data", type=Path)
@decision_option
@target_option
@click.option("--store", is_flag=True, help="Also store the measures in KB as facts, which queries can read.")
@click.option(
    "--unexpected", is_flag=True, help="List the rules that contradict a stated belief or a more general rule."
)
@click.option("--min-rows", default=10, show_default=True, metavar="N", help="The fewest rows for an unexpected rule.")
@click.option("--min-confidence", default=0.7, show_default=True, metavar="SHARE", help="Its least confidence.")
@reading_options
@json_option
def command(
    kb: Path,
    data: Path,
    decision: str | None,
    target: str | None,
    store: bool,
    unexpected: bool,
    min_rows: int,
    min_confidence: float,
    options: ReadOptions,
    as_json: bool,
) -> None:
    """Measure each rule's support, confidence and lift on a table with true outcomes."""
    if unexpected and store:
        raise click.UsageError("--store keeps measures, so it does not go with --unexpected.")
    if unexpected:
        found = rw.unexpected(
            kb, data, target, min_rows=min_rows, min_confidence=min_confidence, decision=decision, options=options
        )
    elif store:
        with rw.open_kb(kb, writing=True) as opened:
            found = rw.measure(opened, data, target, store=data.stem, decision=decision, options=options)
        relation = "amount_measure" if "mae" in found else "measure"
        say(f'Stored the measures of {len(found)} rules as facts of {relation}, with sample "{data.stem}".')
    else:
        found = rw.measure(kb, data, target, decision=decision, options=options)
    out_frame(found, as_json)
