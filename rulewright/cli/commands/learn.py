"""`rulewright learn`."""

from __future__ import annotations

import filecmp
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import rulewright as rw
from rulewright.cli.options import reading_options
from rulewright.cli.output import json_option, overwrite_option, progress, say
from rulewright.cli.output_learned import (
    curve_option,
    deliver,
    output_option,
    protected_option,
    stored_decisions,
    stored_protected,
)
from rulewright.errors import DataError
from rulewright.records.options import ReadOptions

NO_SETTINGS = {"frame", "target", "options", "progress", "validate", "lags", "order", "column"}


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


@click.command("learn")
@click.argument("data", type=Path)
@click.option("--target", required=True, metavar="COLUMN", help="The column to decide.")
@output_option
@click.option("--name", help="The decision's name, if not the target's.")
@click.option(
    "--method",
    default="auto",
    metavar="METHOD",
    help="auto (the default), scorecard, rerx, neurorule, neurolinear, local, trepan, id3, c45, cart or genetic.",
)
@click.option("--amount/--classes", default=None, help="Whether a target of numbers is an amount or a class.")
@click.option("--grades", type=int, metavar="N", help="Give a score with this many grades.")
@click.option("--max-terms", type=int, metavar="N", help="A hard budget on size.")
@click.option("--plain", is_flag=True, help="Allow no sums.")
@click.option("--exclude", multiple=True, metavar="COLUMN", help="A column that the rules must not use.")
@protected_option
@click.option("--weights", metavar="COLUMN", help="The column of row weights.")
@click.option("--cost", "costs", multiple=True, callback=_pairs, metavar="CLASS=N", help="The cost of missing a class.")
@click.option(
    "--monotone", multiple=True, callback=_pairs, metavar="COLUMN=CLASS", help="More of it may only favour this class."
)
@click.option("--min-gain", type=float, metavar="BITS", help="Leave out attributes with less information gain.")
@click.option(
    "--generalise", multiple=True, callback=_pairs, metavar="COLUMN=JSON", help="Band edges, or groups of values."
)
@click.option("--set", "extra", multiple=True, callback=_pairs, metavar="KEY=VALUE", help="A setting of the method.")
@click.option("--flat", is_flag=True, help="Write a tree as a list with a rule for each path.")
@click.option("--test", type=Path, metavar="FILE", help="Score on this table, not on held-out rows.")
@click.option("--folds", type=int, metavar="N", help="Score by this many folds, or with 0 not at all.")
@click.option("--group-by", metavar="COLUMN", help="Keep the rows that share its value in one fold.")
@click.option("--split-by", metavar="COLUMN", help="Score on the latest rows by this date.")
@click.option("--lags", type=int, metavar="N", help="The target is a series: learn its next move from N lags.")
@click.option("--order", metavar="COLUMN", help="The column that orders a series.")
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
    settings = {key: value for key, value in given.items() if value not in (None, {})} | extra
    for key in extra.keys() & (NO_SETTINGS | given.keys() - {"costs", "monotone", "grades"}):
        raise DataError(f'"{key}" is not a setting of a method.')
    if sum(choice is not None for choice in (test, folds, lags)) > 1 or (order and lags is None):
        raise DataError("Give only one of --test, --folds and --lags, and --order only with --lags.")
    is_keyed = not settings.keys().isdisjoint({"group_by", "split_by"})
    if is_keyed and (test or lags is not None or folds == 0):
        raise DataError("--group-by and --split-by choose the folds, so they go without --test, --lags and --folds 0.")
    decisions = stored_decisions(output, overwrite)
    if test and test.is_file() and data.is_file() and filecmp.cmp(test, data, shallow=False):
        raise DataError(f"{test} is the table to learn from. --test needs rows that the fit does not see.")
    if test:
        test.stat()  # A misspelt name should not wait for the learning to end.
    if curve and settings["method"] == "auto" and not is_keyed:
        settings = {"cross_validate_curve": True} | settings
    with progress("Reading the table") as update:
        frame = rw.read_table(data, expect=(target,), options=options)
        taken = [name for name in decisions if name in frame and name.casefold() != target.casefold()]
        guarded = [name for name in stored_protected(output, frame.columns) if name.casefold() != target.casefold()]
        settings["protected"] = (*settings["protected"], *guarded)
        settings |= {"exclude": (*settings["exclude"], *taken), "options": options, "progress": update}
        if lags is not None:
            rulebook = rw.learn_series(frame, target, lags, order=order, **settings)
        else:
            rulebook = rw.learn(frame, target, validate=(test is None) if folds is None else folds, **settings)
    if test:
        scores = rulebook.origins[0].scores.with_evaluation(rw.evaluate(rulebook, test, options=options), test.name)
        rulebook = replace(rulebook, origins=(replace(rulebook.origins[0], scores=scores),))
    deliver(rw.flatten(rulebook) if flat else rulebook, output, as_json, curve, overwrite=overwrite)
    if taken:
        say(f"Left out {', '.join(taken)}: the knowledge base has a decision of that name.")
    if guarded:
        say(f"Left out {', '.join(guarded)}: protected in the knowledge base.")
