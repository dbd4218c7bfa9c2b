"""`rulewright lags`."""

from __future__ import annotations

from pathlib import Path

import click

import rulewright as rw
from rulewright.cli.help import Command
from rulewright.cli.options import reading_options
from rulewright.cli.output import json_option, out_frame, overwrite_option
from rulewright.records.options import ReadOptions


@click.command("lags", cls=Command)
@click.argument("data", type=Path)
@click.option("--target", required=True, metavar="COLUMN", help="The column that holds the series.")
@click.option("--lags", default=3, show_default=True, metavar="N", help="How many rows to look back.")
@click.option("--order", metavar="COLUMN", help="The column that orders the rows.")
@click.option("--amount", is_flag=True, help="For rules that predict the next value, and not whether it rises.")
@click.option("-o", "--output", type=Path, metavar="FILE", help="Where to write the table.")
@reading_options
@overwrite_option
@json_option
def command(
    data: Path,
    target: str,
    lags: int,
    order: str | None,
    amount: bool,
    output: Path | None,
    options: ReadOptions,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Turn a time series into a table of its earlier values.

    Rules from `rulewright learn --lags` decide such a table.
    """
    table = rw.lag_table(data, target, lags, order=order, amount=amount, options=options)
    if as_json and output is None:
        out_frame(table, as_json)
    else:
        rw.write_table(table, output, inputs=[data], overwrite=overwrite)
