"""What the commands for scorecards share: their options, and changing a stored decision."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple

import click

import rulewright as rw
from rulewright.cli.options import decision_option, number_or_column, reading_options, target_option
from rulewright.cli.output import json_option, out, out_json, overwrite_option, say
from rulewright.cli.output_learned import is_rules_file, store, stored_rules

output_option = click.option(
    "-o", "--output", type=Path, metavar="KB", help="Leave KB as it is, and store here: a .kb or a new .rules file."
)


class Destination(NamedTuple):
    """Where changed rules are stored, and how they are printed."""

    output: Path | None
    overwrite: bool
    as_json: bool


def revising_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The options of each command that changes a decision. They reach it as `decision` and `destination`."""

    @wraps(command)
    def with_destination(*args: Any, output: Path | None, overwrite: bool, as_json: bool, **given: Any) -> Any:
        return command(*args, destination=Destination(output, overwrite, as_json), **given)

    return decision_option(output_option(overwrite_option(json_option(with_destination))))


def fitting_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Those, and the options for the table on which the decision is fitted."""
    grades = click.option("--grades", type=int, metavar="N", help="Also cut the score into this many new grades.")
    weights = click.option("--weights", metavar="COLUMN", help="Row weights, if not the column learned with.")
    return grades(weights(target_option(reading_options(revising_options(command)))))


def money_options(command: Callable[..., Any]) -> Callable[..., Any]:
    gain = click.option(
        "--gain",
        callback=number_or_column,
        metavar="N|COLUMN",
        help="The profit on an approved row that turns out good.",
    )
    loss = click.option(
        "--loss", callback=number_or_column, metavar="N|COLUMN", help="The loss on an approved row that turns out bad."
    )
    return gain(loss(command))


def evidence_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The options of `evidence`, which `report` takes too."""
    options = (
        click.option("--outcome", metavar="CLASS", help="The bad class. By default it is the rarest."),
        click.option("--period", metavar="COLUMN", help="Also measure each period in this column of dates."),
        click.option(
            "--resamples",
            default=0,
            metavar="N",
            help="Learn again on N resamples, to see how often each attribute is chosen.",
        ),
        click.option("--exclude", multiple=True, metavar="COLUMN", help="With --resamples, a column to leave out."),
    )
    for option in reversed(options):
        command = option(command)
    return command


def revise(
    kb: Path,
    change: Callable[[rw.KnowledgeBase | Path], rw.Rulebook],
    decision: str | None,
    destination: Destination,
) -> None:
    """Change a decision, and store it in `output`, or else as the next version of a knowledge base.

    A file of rules is never changed in place, so with no output its new rules are only printed.
    """
    from rulewright.kb.store import holds_rules, open_kb, read_rulebook

    output, overwrite, as_json = destination
    stored_rules(output, overwrite)  # It refuses a bad output before the work is done.
    old_notes = [note for origin in read_rulebook(kb).origins for note in origin.notes]
    notes: Sequence[str]
    if output is None and not holds_rules(kb):
        with open_kb(kb, writing=True) as base, base.transaction():
            changed = change(base)
            command = click.get_current_context().info_name or ""
            added = base.add(changed.part(changed.decision(decision).name), comment=f"by {command}")
        rulebook, notes, output = added.rulebook, added.notes, kb
    else:
        rulebook = changed = change(kb)
        notes = ()
        if output is not None:
            whole = changed if is_rules_file(output) else changed.part(changed.decision(decision).name)
            rulebook, notes = store(whole, output, overwrite)
    said = [note for origin in changed.origins for note in origin.notes if note not in old_notes] + list(notes)
    for note in said:
        say(note)
    if as_json:
        out_json({"rules": str(rulebook), "version": rulebook.version, "notes": said})
    else:
        out(rulebook)
    say(f"Stored in {output}." if output else f"{kb} is unchanged. To keep these rules, add -o FILE.")
