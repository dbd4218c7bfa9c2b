"""`rulewright show`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import click

import rulewright as rw
from rulewright.cli.help import Command
from rulewright.cli.options import reading_options
from rulewright.cli.output import json_option, out, out_frame, out_json, say
from rulewright.cli.output_learned import curve_option, out_curve
from rulewright.errors import DataError
from rulewright.records.options import ReadOptions


@click.command("show", cls=Command)
@click.argument("kb", type=Path)
@click.option("--decision", metavar="NAME", help="Only this decision, and what it reads.")
@click.option("--version", type=int, metavar="N", help="Show an earlier version. `rulewright versions` lists them.")
@click.option("--flat", is_flag=True, help="Write each tree as a list with a rule for each path.")
@click.option("--record", metavar="JSON", help='Mark the path of one record, such as {"age": 30}.')
@click.option("--about", multiple=True, metavar="ATTRIBUTE", help="List the rules that read this attribute.")
@click.option("--outcome", metavar="VALUE", help="List the rules with this outcome.")
@click.option("--where", metavar="CONDITION", help='List the rules whose measures pass, such as "lift > 1.5".')
@click.option("--sort", metavar="MEASURE", help="List the rules by this measure, highest first.")
@click.option("--top", type=click.IntRange(1), metavar="N", help="List only the first N.")
@click.option("--data", type=Path, metavar="FILE", help="Take the measures on this table, not the training rows.")
@click.option("--target", metavar="COLUMN", help="With --data, the column of true outcomes.")
@curve_option
@reading_options
@json_option
def command(
    kb: Path,
    decision: str | None,
    version: int | None,
    flat: bool,
    record: str | None,
    curve: bool,
    options: ReadOptions,
    as_json: bool,
    **search: Any,
) -> None:
    """Print the rules, show the path of one record through them, or search them.

    With --about, --outcome, --where, --sort, --top or --data, this lists the matching rules with their measures.
    """
    is_search = any(search.values())
    if search["target"] and not search["data"]:
        raise click.UsageError("--target names a column of the table that --data gives.")
    if is_search + (record is not None) + curve > 1:
        raise click.UsageError("Give only one of --record, --curve and the options that search the rules.")
    with rw.open_kb(kb) as opened:
        rulebook = opened.rulebook if version is None else opened.version(version)
        if flat:
            rulebook = rw.flatten(rulebook)
        if record is not None:
            return _show_path(rulebook, decision, record, as_json)
        if is_search:
            found = rw.find_rules(rulebook, search.pop("data"), decision=decision, options=options, **search)
            return out_frame(found, as_json)
    if decision is not None:
        rulebook = rulebook.part(decision)
    if as_json:
        return out_json(rulebook.to_dict())
    if curve:
        return out_curve(rulebook)
    if not rulebook.statements:
        return say(f"{kb} holds no rules.")
    out(rulebook)
    for notice in rw.stale_notices(rulebook).values():
        say(notice)
    if rulebook.origins:
        out(f"\n{rulebook.summary()}")


def _show_path(rulebook: rw.Rulebook, decision: str | None, text: str, as_json: bool) -> None:
    try:
        record = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DataError(f'--record takes a JSON object, such as {{"age": 30}}: {error}.') from None
    result = rw.Engine(rulebook).decide(record, None if decision is None else [decision])
    if as_json:
        return out_json(result.to_dict() | {"explanation": result.explain()})
    out(result.marked_rules())
    out(f"\n{result.explain()}")
