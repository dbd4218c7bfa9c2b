"""`rulewright actions`."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

import rulewright as rw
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


@click.command("actions")
@click.argument("data", type=Path)
@click.option("--target", required=True, metavar="COLUMN", help="The outcome to change.")
@click.option("--undesired", required=True, metavar="VALUE", help="The outcome to move from.")
@click.option("--desired", required=True, metavar="VALUE", help="The outcome to move to.")
@click.option("--stable", multiple=True, metavar="COLUMNS", help="Columns that rules may test but not change.")
@click.option("--flexible", multiple=True, metavar="COLUMNS", help="Columns that rules may change.")
@click.option("--protected", multiple=True, metavar="COLUMNS", help="Columns that no rule or constraint may use.")
@click.option("--min-support", type=float, metavar="N", help="Rows, or a share of them (0.01).")
@click.option("--min-confidence", type=float, metavar="P", help="From 0 to 1 (0.6).")
@click.option("--min-stable", type=int, metavar="N", help="Stable attributes that a rule must have (0).")
@click.option("--min-flexible", type=int, metavar="N", help="Flexible attributes that a rule must have (1).")
@click.option("--max-length", type=int, metavar="N", help="The most attributes in a rule.")
@click.option("--max-rules", type=int, metavar="N", help="Refuse to find more rules than this (2,000,000).")
@click.option("--keep-dominated", is_flag=True, help="Keep rules that a shorter one equals or beats in uplift.")
@click.option(
    "--bands", multiple=True, callback=_bands, metavar="[COLUMN=]N", help='N bands (4), "none", or cuts: 6,24.'
)
@click.option("--cost", "costs", multiple=True, callback=_costs, metavar="COLUMN[:OLD->NEW]=N", help="A change's cost.")
@click.option("--known-cost", type=float, metavar="N", help="The cost of changing the outcome directly.")
@click.option("--rules", type=Path, metavar="KB", help="Take attributes and constraints from here (the output KB).")
@click.option("--dependencies/--no-dependencies", default=True, help="State the table's hard dependencies.")
@click.option("--lowest-cost", is_flag=True, help="Search for the cheapest chain of rules. Needs --known-cost.")
@click.option("--max-cost", type=float, metavar="N", help="The search's goal (0: the cheapest of all).")
@click.option("--min-saving", type=float, metavar="N", help="What each substitution must save (0).")
@click.option("--max-chains", type=int, metavar="N", help="Stop the search after so many chains (200,000).")
@click.option("--top", type=click.IntRange(0), metavar="N", help="Print this many rules (20, or all as JSON).")
@click.option("-o", "--output", type=Path, metavar="FILE", help="A knowledge base, a new .rules file, or a table.")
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
    """Find the changes that go with a better outcome, in a table or between a decision's rules."""
    from rulewright.extractors import actions
    from rulewright.grammar.model import Claim
    from rulewright.kb.store import read_rulebook
    from rulewright.records.write import check_output, write_table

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
            source = read_rulebook(data)
        else:
            source = rw.read_table(data, expect=(target,), options=options)
            for key in settings.keys() & {"stable", "flexible", "protected"}:
                settings[key] = _columns(settings[key], source.columns)
            settings |= {"rulebook": rules and read_rulebook(rules), "options": options}
            if existing and not rules:
                with rw.KnowledgeBase(existing, create=False) as kb:
                    settings["rulebook"] = kb.for_mining(source, options)
        if lowest_cost:
            cheapest = actions.lowest_cost(source, target, undesired, desired, **settings)
            found = cheapest.actions
        elif from_rules:
            found = actions.pair_actions(source, undesired, desired, target, **settings)
        else:
            found = actions.mine_actions(source, target, undesired, desired, **settings)

    notes = list(found.notes)
    # With no rule, a knowledge base still gains the table's hard dependencies, which plans keep to.
    stored = len(found) or (existing and found.rulebook.of(Claim))
    if output and stored:
        if to_table:
            write_table(found.to_frame(), output, inputs=[data, rules], overwrite=overwrite)
        else:
            notes += store(found.rulebook, output, overwrite).notes
    for note in notes:
        say(note)
    if lowest_cost:
        out_json(cheapest.to_dict()) if as_json else out(cheapest)
    elif as_json:
        out_json({"count": len(found), "rules": found.to_frame().iloc[:top].to_dict("records"), "notes": notes})
    else:
        _print(found, SHOWN if top is None else top, from_rules)
    if output:
        without_rules = "Only constraints were stored" if stored else "Nothing was stored"
        say(f"{'Stored' if len(found) else without_rules} in {output}.")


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


def _print(found: Any, top: int, from_rules: bool) -> None:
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
        lines.append([*measures, "yes" if row["feasible"] else "no", "; ".join(sorted(parts, key=lambda p: "->" in p))])
    out_table([*COLUMNS, "rule"], lines, digits=3)
    total = counted(len(found), "action rule")
    say(f"{total}, of which these are the first {top}." if top < len(found) else f"{total}.")
