"""`rulewright measure`."""

from __future__ import annotations

from pathlib import Path

import click

import rulewright as rw
from rulewright.cli.options import reading_options
from rulewright.cli.output import json_option, out_frame, say
from rulewright.records.options import ReadOptions


@click.command("measure")
@click.argument("kb", type=Path)
@click.argument("data", type=Path)
@click.option("--decision", metavar="NAME", help="The decision, if there are several.")
@click.option("--target", metavar="COLUMN", help="The column of true outcomes, if not the one learned from.")
@click.option("--store", is_flag=True, help="Store the measures as facts of `measure`, or of `amount_measure`.")
@click.option("--unexpected", is_flag=True, help="List the rules that go against a belief or a more general rule.")
@click.option("--min-rows", default=10, metavar="N", help="The rows that an unexpected rule needs.")
@click.option("--min-confidence", default=0.7, metavar="SHARE", help="The confidence that it needs.")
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
    """Measure each rule on a labelled table."""
    if unexpected and store:
        raise click.UsageError("--store keeps measures, so it does not go with --unexpected.")
    if unexpected:
        found = rw.unexpected(
            kb, data, target, min_rows=min_rows, min_confidence=min_confidence, decision=decision, options=options
        )
    elif store:
        from rulewright.kb.store import open_kb

        with open_kb(kb, writing=True) as opened:
            found = rw.measure(opened, data, target, store=data.stem, decision=decision, options=options)
        relation = "amount_measure" if "mae" in found else "measure"
        say(f'Stored the measures of {len(found)} rules as facts of {relation}, with sample "{data.stem}".')
    else:
        found = rw.measure(kb, data, target, decision=decision, options=options)
    out_frame(found, as_json)
