"""`rulewright learn`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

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
    stored_rules,
)
from rulewright.errors import DataError
from rulewright.records.options import ReadOptions

NO_SETTINGS = {"frame", "target", "options", "progress", "validate", "lags", "order", "column", "test", "beside"}
METHOD_FLAGS = {"costs", "monotone", "grades"}  # A method's own settings, which --set may also give.


def _pairs(ctx: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    """KEY=VALUE options as a mapping. A value is JSON where it reads as that, and otherwise text."""
    pairs = {}
    for text in given:
        # A class may be called "<=50K", and a number holds no "=", so a cost is cut at the last one.
        key, equals, value = text.rpartition("=") if parameter.name == "costs" else text.partition("=")
        if not equals:
            raise click.BadParameter(f"write {parameter.metavar}, not {text!r}")
        try:
            pairs[key] = json.loads(value)
        except (ValueError, RecursionError):
            pairs[key] = value
    return pairs


@click.command("learn", cls=Command)
@click.argument("data", type=Path)
@click.option("--target", required=True, metavar="COLUMN", help="The column to predict.")
@output_option
@click.option("--name", help="The decision's name, if not the target's.")
@click.option(
    "--method",
    default="auto",
    metavar="METHOD",
    help="auto (the default), scorecard, rerx, neurorule, neurolinear, local, trepan, id3, c45, cart or genetic.",
)
@click.option("--amount/--classes", default=None, help="Whether a target of numbers is an amount or a class.")
@click.option("--grades", type=int, metavar="N", help="Learn a score, cut into this many grades.")
@click.option(
    "--max-terms", type=int, metavar="N", help="The most terms (mentions of an attribute) that the rules may have."
)
@click.option("--plain", is_flag=True, help="Give only if-then rules, with no scores or sums.")
@click.option("--exclude", multiple=True, metavar="COLUMN", help="A column that the rules must not use.")
@protected_option
@click.option("--weights", metavar="COLUMN", help="The column of row weights.")
@click.option(
    "--cost",
    "costs",
    multiple=True,
    callback=_pairs,
    metavar="CLASS=N",
    help="The cost of getting a row of this class wrong, where others cost 1.",
)
@click.option(
    "--monotone",
    multiple=True,
    callback=_pairs,
    metavar="COLUMN=CLASS",
    help="A higher value of the column may only make this class more likely.",
)
@click.option("--min-gain", type=float, metavar="BITS", help="Leave out attributes with less information gain.")
@click.option(
    "--generalise",
    multiple=True,
    callback=_pairs,
    metavar="COLUMN=JSON",
    help="Coarsen a column before learning, by a list of band edges or by groups of values.",
)
@click.option(
    "--set", "extra", multiple=True, callback=_pairs, metavar="KEY=VALUE", help="One of the method's own settings."
)
@click.option("--flat", is_flag=True, help="Write a tree as a list with a rule for each path.")
@click.option("--test", type=Path, metavar="FILE", help="Measure accuracy on this table, not on held-out rows.")
@click.option(
    "--folds", type=int, metavar="N", help="Measure accuracy by N-fold cross-validation, or with 0 not at all."
)
@click.option(
    "--group-by",
    metavar="COLUMN",
    help="When measuring, hold out rows with the same value together, such as one customer.",
)
@click.option("--split-by", metavar="COLUMN", help="Measure accuracy on the latest rows, by this column of dates.")
@click.option("--lags", type=int, metavar="N", help="For a time series: learn its next move from the last N values.")
@click.option("--order", metavar="COLUMN", help="With --lags, the column that orders the rows.")
@click.option("--seed", default=0, help="The same seed gives the same rules.")
@curve_option
@reading_options
@overwrite_option
@json_option
def command(
    data: Path,
    target: str,
    output: Path | None,
    test: Path | None,
    folds: int | None,
    lags: int | None,
    order: str | None,
    extra: dict[str, Any],
    flat: bool,
    curve: bool,
    options: ReadOptions,
    overwrite: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Learn rules from a table, and say how well they do."""
    settings = {key: value for key, value in given.items() if value not in (None, {})}
    for key in extra:
        if key in NO_SETTINGS or (key in given and key not in METHOD_FLAGS):
            raise DataError(f'"{key}" is not a setting of a method.')
    is_keyed = "group_by" in settings or "split_by" in settings
    if sum(choice is not None for choice in (test, folds, lags)) > 1 or (order and lags is None):
        raise DataError("Give only one of --test, --folds and --lags, and --order only with --lags.")
    if is_keyed and (test or lags is not None or folds == 0):
        raise DataError("--group-by and --split-by choose the folds, so they go without --test, --lags and --folds 0.")
    if curve and settings["method"] == "auto" and not is_keyed:
        settings["cross_validate_curve"] = True
    settings |= extra | {"beside": stored_rules(output, overwrite), "options": options}
    with progress("Reading the table") as update:
        if lags is not None:
            rulebook = rw.learn_series(data, target, lags, order=order, progress=update, **settings)
        else:
            validate = (test is None) if folds is None else folds
            rulebook = rw.learn(data, target, validate=validate, test=test, progress=update, **settings)
    deliver(rw.flatten(rulebook) if flat else rulebook, output, as_json, curve, overwrite=overwrite)
