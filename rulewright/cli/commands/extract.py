"""`rulewright extract`."""

from __future__ import annotations

from pathlib import Path

import click

import rulewright as rw
from rulewright.cli.help import Command
from rulewright.cli.options import reading_options
from rulewright.cli.output import json_option, overwrite_option, progress
from rulewright.cli.output_learned import (
    curve_option,
    deliver,
    output_option,
    protected_option,
    stored_protected,
    stored_rules,
)
from rulewright.records.options import ReadOptions


@click.command("extract", cls=Command)
@click.argument("model", type=Path)
@click.argument("data", type=Path, required=False)
@output_option
@click.option("--exact", is_flag=True, help="Convert the trees exactly. DATA then only names the columns.")
@click.option("--name", default="prediction", show_default=True, help="The decision's name.")
@click.option(
    "--class", "classes", multiple=True, metavar="NAME", help="A name for class 0. Repeat it for class 1, and so on."
)
@click.option(
    "--amount/--no-amount",
    default=None,
    help="Whether the model predicts an amount or a class, if its file does not say.",
)
@click.option("--exclude", multiple=True, metavar="COLUMN", help="A column that the model does not read.")
@protected_option
@click.option(
    "--max-terms", type=int, metavar="N", help="The most terms (mentions of an attribute) that the rules may have."
)
@click.option("--plain", is_flag=True, help="Give only if-then rules, with no scores or sums.")
@click.option("--seed", default=0, help="The same seed gives the same rules.")
@curve_option
@reading_options
@overwrite_option
@json_option
def command(
    model: Path,
    data: Path | None,
    output: Path | None,
    exact: bool,
    name: str,
    classes: tuple[str, ...],
    amount: bool | None,
    exclude: tuple[str, ...],
    protected: tuple[str, ...],
    max_terms: int | None,
    plain: bool,
    seed: int,
    curve: bool,
    options: ReadOptions,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Explain an XGBoost, LightGBM or ONNX model in a few rules, or convert it exactly.

    MODEL is the model's saved file. DATA holds records like those that it decides, and needs no outcomes.
    """
    if exact and (max_terms is not None or plain):
        raise click.UsageError(
            "Exact rules have the model's size and sums, so --exact takes no --max-terms or --plain."
        )
    if exact and protected:
        raise click.UsageError("Exact rules use all that the model does, so --exact takes no --protected.")
    if exact and amount is not None:
        raise click.UsageError("Exact rules give what the model's objective does, so --exact takes no --amount.")
    if data is None and not exact:
        raise click.UsageError("Give DATA, a table of records like those that the model decides.")
    stored_rules(output, overwrite)
    named = classes or None
    with progress("Reading the model") as update:
        if exact or data is None:
            rulebook = rw.convert(
                model, name, columns=_columns(data, exclude, options) if data else None, classes=named
            )
        else:
            if output and output.exists():
                protected += tuple(stored_protected(output, _columns(data, (), options)))
            rulebook = rw.extract(
                model,
                data,
                name,
                max_terms,
                seed,
                plain=plain,
                amount=amount,
                exclude=exclude,
                protected=protected,
                classes=named,
                options=options,
                progress=update,
            )
    deliver(rulebook, output, as_json, curve, overwrite=overwrite)


def _columns(data: Path, exclude: tuple[str, ...], options: ReadOptions) -> list[str]:
    """The table's columns, less those excluded."""
    from rulewright.records.cells import find_columns

    header = list(rw.read_table(data, expect=exclude, options=options).columns)
    barred = find_columns(header, exclude).values()
    return [name for name in header if name not in barred]
