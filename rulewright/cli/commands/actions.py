"""`rulewright actions`."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

import rulewright as rw
from rulewright.cli.help import Command
from rulewright.cli.options import reading_options
from rulewright.cli.output import json_option, out, out_json, out_table, overwrite_option, progress, say
from rulewright.cli.output_learned import is_rules_file, store, stored_rules
from rulewright.errors import DataError
from rulewright.grammar.values import counted
from rulewright.records.options import ReadOptions

TABLES = (".csv", ".tsv", ".parquet", ".jsonl", ".json", ".xlsx")
SHOWN = 20  # rules, unless --top says otherwise
SEARCH_ONLY = ("max_cost", "min_saving", "max_chains")


def _costs(ctx: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, dict[Any, float]]:
    costs: dict[str, dict[Any, float]] = {}
    for text in given:
        key, _, amount = text.rpartition("=")
        left, arrow, new = key.partition("->")
        name, colon, old = left.partition(":") if arrow else (key, ":", "")
        if not (name and colon):
            raise click.BadParameter(f"write COLUMN=N or COLUMN:OLD->NEW=N, not {text!r}")
        pair = (old.strip(), new.strip()) if arrow else None
        costs.setdefault(name, {})[pair] = click.FLOAT(amount, parameter, ctx)
    return costs


def _bands(ctx: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> Any:
    bands: dict[str, Any] = {}
    for text in given:
        name, _, value = text.rpartition("=")
        if "," in value:
            bands[name] = [click.FLOAT(cut, parameter, ctx) for cut in value.split(",") if cut]
        else:
            bands[name] = None if value == "none" else click.INT(value, parameter, ctx)
    if "" in bands and len(given) > 1:
        raise click.BadParameter("give one number for all columns, or name each column")
    return bands.get("", bands)


@click.command("actions", cls=Command)
@click.argument("data", type=Path)
@click.option("--target", required=True, metavar="COLUMN", help="The column of outcomes. For rules, the decision.")
@click.option("--undesired", required=True, metavar="VALUE", help="The outcome to move from.")
@click.option("--desired", required=True, metavar="VALUE", help="The outcome to move to.")
@click.option("--stable", multiple=True, metavar="COLUMNS", help="Columns that rules may test but not change.")
@click.option("--flexible", multiple=True, metavar="COLUMNS", help="Columns that rules may change.")
@click.option("--protected", multiple=True, metavar="COLUMNS", help="Columns that no rule or constraint may use.")
@click.option(
    "--min-support",
    type=float,
    metavar="N",
    help="The fewest rows behind each side of a rule, or below 1 a share.  [default: 0.01]",
)
@click.option(
    "--min-confidence",
    type=float,
    metavar="P",
    help="The least confidence on each side of a rule, from 0 to 1.  [default: 0.6]",
)
@click.option("--min-stable", type=int, metavar="N", help="The fewest stable columns in a rule.  [default: 0]")
@click.option("--min-flexible", type=int, metavar="N", help="The fewest flexible columns in a rule.  [default: 1]")
@click.option("--max-length", type=int, metavar="N", help="The most columns in a rule.")
@click.option(
    "--max-rules", type=int, metavar="N", help="Stop with an error past this many rules.  [default: 2,000,000]"
)
@click.option("--keep-dominated", is_flag=True, help="Also keep rules that have no more uplift than a shorter one.")
@click.option(
    "--bands",
    multiple=True,
    callback=_bands,
    metavar="[COLUMN=]N",
    help='Cut numbers into N bands, or "none", or at given points, as in months=6,24.  [default: 4]',
)
@click.option(
    "--cost",
    "costs",
    multiple=True,
    callback=_costs,
    metavar="COLUMN[:OLD->NEW]=N",
    help="The cost of any change to a column, or of one change.",
)
@click.option(
    "--known-cost",
    type=float,
    metavar="N",
    help="The cost of changing the outcome directly. A cheaper rule is marked feasible.",
)
@click.option(
    "--rules",
    type=Path,
    metavar="KB",
    help="Take declarations and constraints from here. By default they come from the output.",
)
@click.option(
    "--dependencies/--no-dependencies",
    default=True,
    help="Store what always holds in the table as constraints, so that no plan breaks it. On by default.",
)
@click.option("--lowest-cost", is_flag=True, help="Search for the cheapest chain of rules. Needs --known-cost.")
@click.option(
    "--max-cost",
    type=float,
    metavar="N",
    help="With --lowest-cost, stop at a chain this cheap. By default the cheapest is found.",
)
@click.option(
    "--min-saving",
    type=float,
    metavar="N",
    help="With --lowest-cost, the least that each step must save.  [default: 0]",
)
@click.option(
    "--max-chains", type=int, metavar="N", help="With --lowest-cost, try at most N chains.  [default: 200,000]"
)
@click.option(
    "--top", type=click.IntRange(0), metavar="N", help="Print this many rules. By default 20, or all with --json."
)
@click.option(
    "-o",
    "--output",
    type=Path,
    metavar="FILE",
    help="Store the rules in a knowledge base, a new .rules file or a table.",
)
@reading_options
@overwrite_option
@json_option
def command(
    data: Path,
    target: str,
    undesired: str,
    desired: str,
    rules: Path | None,
    lowest_cost: bool,
    top: int | None,
    output: Path | None,
    options: ReadOptions,
    overwrite: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Mine action rules: changes that go with a better outcome.

    An action rule says, for example, that customers who move to a yearly contract leave less often. DATA may also be a
    knowledge base or a .rules file, whose rules for the two outcomes are then compared.
    COLUMNS are separated by commas.
    """
    from rulewright.grammar.model import Claim
    from rulewright.records.write import check_output

    ctx = click.get_current_context()
    settings = {key: value for key, value in given.items() if ctx.get_parameter_source(key) != ParameterSource.DEFAULT}
    from_rules = data.suffix.lower() in (".rules", ".kb")
    to_table = output is not None and output.suffix.lower() in TABLES
    existing = output if output and output.exists() and not to_table and not is_rules_file(output) else None
    _refuse_unused(ctx, {*settings, "rules"} if rules else set(settings), from_rules, lowest_cost)
    if output and to_table:
        check_output(output, [data, rules])
    else:
        stored_rules(output, overwrite)

    with progress("Finding action rules"):
        source: Any  # rules or a table, by `from_rules`
        if from_rules:
            source = rw.read_rulebook(data)
        else:
            source = rw.read_table(data, expect=(target,), options=options)
            for key in settings.keys() & {"stable", "flexible", "protected"}:
                settings[key] = _columns(settings[key], source.columns)
            settings |= {"rulebook": rules and rw.read_rulebook(rules), "options": options}
            if existing and not rules:
                with rw.KnowledgeBase(existing, create=False) as kb:
                    settings["rulebook"] = kb.for_mining(source, options)
        if lowest_cost:
            cheapest = rw.lowest_cost(source, target, undesired, desired, **settings)
            found = cheapest.actions
        elif from_rules:
            found = rw.pair_actions(source, undesired, desired, target, **settings)
        else:
            found = rw.mine_actions(source, target, undesired, desired, **settings)

    notes = list(found.notes)
    # With no rule, a knowledge base still gains the table's hard dependencies, which plans keep to.
    stored = len(found) or (existing and found.rulebook.of(Claim))
    if output and stored:
        if to_table:
            rw.write_table(found.to_frame(), output, inputs=[data, rules], overwrite=overwrite)
        else:
            notes += store(found.rulebook, output, overwrite).notes
    for note in notes:
        say(note)
    if lowest_cost and as_json:
        out_json(cheapest.to_dict())
    elif lowest_cost:
        out(cheapest)
    elif as_json:
        out_json({"count": len(found), "rules": found.to_frame().iloc[:top].to_dict("records"), "notes": notes})
    else:
        _print(found, SHOWN if top is None else top, from_rules)
    if output and len(found):
        say(f"Stored in {output}.")
    elif output:
        say(f"{'Only constraints were' if stored else 'Nothing was'} stored in {output}.")


def _refuse_unused(ctx: click.Context, given: set[str], from_rules: bool, searching: bool) -> None:
    """Refuse options that would do nothing in this use of the command."""
    if searching and "known_cost" not in given:
        raise DataError("--lowest-cost needs --known-cost, the cost of changing the outcome directly.")
    unused = given & ({"keep_dominated"} if searching else set(SEARCH_ONLY))
    why = "with --lowest-cost" if searching else "without --lowest-cost"
    if from_rules and not unused:
        unused = given - {"known_cost", *((*SEARCH_ONLY, "min_confidence") if searching else ())}
        why = "when DATA holds rules, which declare their own flexible attributes and costs"
    for parameter in ctx.command.params:
        if parameter.name in unused:
            raise DataError(f"{parameter.opts[0]} has no effect {why}.")


def _columns(given: Sequence[str], known: Collection[str]) -> list[str]:
    """Names from repeated options, each a column or a list of them with commas between."""
    return [name for text in given for name in ([text] if text in known else map(str.strip, text.split(","))) if name]


def _print(found: rw.Actions, top: int, from_rules: bool) -> None:
    from rulewright.extractors.actions.results import COLUMNS

    if not len(found):
        hint = "" if from_rules else " Lower --min-support or --min-confidence."
        say(f"No action rule was found.{hint}")
        return
    frame = found.to_frame().head(top)
    items = frame.columns[: -len(COLUMNS)]
    lines = []
    for row in frame.to_dict("records"):
        parts = [f"{name}: {row[name]}" for name in items if isinstance(row[name], str)]
        measures = [row[name] for name in COLUMNS[:-1]]
        parts.sort(key=lambda part: "->" in part)  # The changes go after the tests.
        lines.append([*measures, "yes" if row["feasible"] else "no", "; ".join(parts)])
    out_table([*COLUMNS, "rule"], lines, digits=3)
    total = counted(len(found), "action rule")
    say(f"{total}, of which these are the first {top}." if top < len(found) else f"{total}.")
