"""`rulewright log`."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import rulewright as rw
from rulewright.cli.help import Command
from rulewright.cli.output import json_option, out, out_json, out_table, say
from rulewright.grammar.values import counted

SHOWN_MOVES = 20


def _pairs(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str] | None:
    pairs: dict[str, str] = {}
    for each in given:
        name, equals, value = each.partition("=")
        if not equals or not name:
            raise click.BadParameter(f"Write NAME=VALUE, not {each!r}.")
        if name in pairs:
            raise click.BadParameter(f"{name!r} is given twice. An entry must match all that is given.")
        pairs[name] = value
    return pairs or None


def _filter_options(command: Callable[..., None]) -> Callable[..., None]:
    pairs: dict[str, Any] = {"multiple": True, "metavar": "NAME=VALUE", "callback": _pairs}
    options = [
        click.argument("log", type=Path),
        click.option("--id", metavar="ID", help="Only the entry with this id."),
        click.option("--since", metavar="TIME", help="From this date or time (UTC), or this long ago, such as 30d."),
        click.option("--before", metavar="TIME", help="Before this date or time, or this long ago."),
        click.option("--where", help="Only records with this field's value. Repeatable.", **pairs),
        click.option("--outcome", "outcomes", help="Only with this decision's outcome. Repeatable.", **pairs),
        click.option("--version", metavar="HASH", help="Only those decided by this version of the rules."),
        click.option("--problems/--no-problems", default=None, help="Only those with a problem, or without."),
        json_option,
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _entries(count: int) -> str:
    return counted(count, "entry", "entries")


def _shown(value: object) -> str:
    if value is None:
        return "(none)"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


@click.group("log")
def command() -> None:
    """Search, explain, replay or erase logged decisions.

    A LOG is the file that `decide --log` or `serve --log` writes. It has an entry for each record that was decided.
    """


@command.command(cls=Command)
@_filter_options
@click.option("--text", help="Only entries that hold this text.")
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True, help="The most entries to list.")
def search(log: Path, limit: int, as_json: bool, **wanted: Any) -> None:
    """List entries, the newest first."""
    opened = rw.DecisionLog(log)
    entries = opened.search(limit=limit, **wanted)
    if as_json:
        return out_json([entry.to_dict() for entry in entries])
    decisions = list(dict.fromkeys(name for entry in entries for name in entry.outcomes))
    rows = [
        [
            *(entry.id, f"{entry.time:%Y-%m-%d %H:%M:%S}", entry.version),
            *(_shown(entry.outcomes[name]) if name in entry.outcomes else "" for name in decisions),
            entry.problem or "",
        ]
        for entry in entries
    ]
    if rows:
        out_table(["id", "time (UTC)", "version", *decisions, "problem"], rows)
    total = opened.count(**wanted) if len(entries) == limit else len(entries)
    say(f"The newest {limit:,} of {_entries(total)}." if total > limit else f"{_entries(total)}.")


@command.command(cls=Command)
@click.argument("log", type=Path)
@click.argument("id")
@json_option
def explain(log: Path, id: str, as_json: bool) -> None:
    """Explain an entry under the rules and facts that decided it."""
    opened = rw.DecisionLog(log)
    entry = opened.entry(id)
    result = opened.explain(entry)
    reasons = {name: result.reasons(name) for name in result}
    if as_json:
        as_data = {name: [reason._asdict() for reason in each] for name, each in reasons.items()}
        return out_json(entry.to_dict() | {"explanation": result.explain(), "reasons": as_data})
    out(f"Decided at {entry.time:%Y-%m-%d %H:%M:%S} UTC by version {entry.version}.\n\n{result.explain()}")
    decisions = [name for name in result if result.rules[name]]  # The ends of a range would repeat its reasons.
    for name in decisions or result:
        if each := reasons[name]:
            out(f"\nMain reasons for {name}:\n" + "\n".join(f"  {reason}" for reason in each))


@command.command(cls=Command)
@_filter_options
@click.argument("kb", type=Path)
@click.option("--decision", "decisions", multiple=True, metavar="NAME", help="Compare only this one. Repeatable.")
@click.option(
    "--limit", type=click.IntRange(0), default=20, show_default=True, help="The most changed decisions to list."
)
def replay(log: Path, kb: Path, decisions: tuple[str, ...], limit: int, as_json: bool, **wanted: Any) -> None:
    """Decide entries again under other rules, and show whose decision would change."""
    found = rw.DecisionLog(log).replay(kb, decisions or None, limit=limit, **wanted)
    if as_json:
        return out_json(found.to_dict())
    out(f"{found.flipped:,} of {_entries(found.entries)} would flip under version {found.version}.")
    if found.problems:
        out(f"{found.problems:,} would have a problem that they did not have.")
    for change in found.amounts:
        out(f"{change}.")
    if found.moves:
        moves = [
            [move.decision, _shown(move.old), _shown(move.new), move.entries] for move in found.moves[:SHOWN_MOVES]
        ]
        out("")
        out_table(["decision", "was", "would be", "entries"], moves)
        if len(found.moves) > SHOWN_MOVES:
            out(f"These are the commonest {SHOWN_MOVES} of {len(found.moves):,} moves. --json lists them all.")
    if found.flips:
        flips = [
            [flip.entry.id, flip.decision, _shown(flip.old), _shown(flip.new), flip.problem or _shown(flip.rule)]
            for flip in found.flips
        ]
        out("")
        out_table(["id", "decision", "was", "would be", "by"], flips)
    for note in found.notes:
        say(note)


@command.command(cls=Command)
@_filter_options
def erase(log: Path, as_json: bool, **wanted: Any) -> None:
    """Erase entries for good. `search` with the same options shows which."""
    erased = rw.DecisionLog(log).erase(**wanted)
    if as_json:
        return out_json({"erased": erased})
    out(f"Erased {_entries(erased)}.")
