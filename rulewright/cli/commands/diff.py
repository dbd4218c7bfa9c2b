"""`rulewright diff`."""

from __future__ import annotations

from pathlib import Path

import click

import rulewright as rw
from rulewright.cli.help import Command
from rulewright.cli.options import reading_options, target_option
from rulewright.cli.output import json_option, out, out_json, out_table, overwrite_option, progress, say
from rulewright.errors import DataError
from rulewright.grammar.values import counted
from rulewright.records.options import ReadOptions

SHOWN_FLIPS = 20


@click.command("diff", cls=Command)
@click.argument("old")
@click.argument("new", required=False)
@click.argument("data", required=False)
@click.option("-o", "--output", metavar="FILE", help="Write the rows of DATA whose decision changes here.")
@target_option
@click.option("--exit-code", is_flag=True, help="Exit with 1 unless the two are proven to decide alike.")
@click.option(
    "--time-limit",
    type=float,
    default=30.0,
    show_default=True,
    metavar="SECONDS",
    help="The time for all proofs together.",
)
@reading_options
@overwrite_option
@json_option
def command(
    old: str,
    new: str | None,
    data: str | None,
    output: str | None,
    target: str | None,
    exit_code: bool,
    time_limit: float,
    options: ReadOptions,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Compare two sets of rules, and the decisions that they give.

    It lists the edits, finds a record that they decide differently, and counts the rows of DATA whose decision flips.
    OLD and NEW are knowledge bases or .rules files, and loans.kb@3 is version 3 of one. With no NEW, this shows
    the last change to OLD.
    """
    if output and not data:
        raise DataError("-o writes the rows of a table that flip, so give a table too: diff OLD NEW DATA -o FILE")
    first, first_version = _path_and_version(old)
    second, second_version = _path_and_version(new) if new else (None, None)
    with progress("Comparing"):
        found = rw.diff(
            first,
            second,
            data,
            old_version=first_version,
            new_version=second_version,
            target=target,
            time_limit=time_limit,
            options=options,
        )
    if output and found.flips is not None:
        rw.write_table(found.flips, output, inputs=[first, second, data], overwrite=overwrite)
        say(f"Wrote {counted(len(found.flips), 'flip')} to {output}.")
    if as_json:
        out_json(found.to_dict())
    else:
        out(found)
        if found.flips is not None and len(found.flips) and not output:
            click.echo()
            out_table(found.flips.columns, found.flips.head(SHOWN_FLIPS).itertuples(index=False))
            if len(found.flips) > SHOWN_FLIPS:
                say(f"These are the first {SHOWN_FLIPS} of {len(found.flips):,}. To write them all, add -o FILE.")
    click.get_current_context().exit(int(exit_code and not found.equivalent))


def _path_and_version(text: str) -> tuple[Path, int | None]:
    """The path and the version in KB@N, unless a file has that very name."""
    path, _, number = text.rpartition("@")
    if path and number.isdecimal() and not Path(text).exists():
        return Path(path), int(number)
    return Path(text), None
