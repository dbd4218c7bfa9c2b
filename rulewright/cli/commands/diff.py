"""`rulewright diff`."""

from __future__ import annotations

from pathlib import Path

import click

import rulewright as rw
from rulewright.cli.options import reading_options
from rulewright.cli.output import json_option, out, out_json, out_table, overwrite_option, progress, say
from rulewright.errors import DataError
from rulewright.grammar.values import counted
from rulewright.records.options import ReadOptions

SHOWN_FLIPS = 20


@click.command("diff")
@click.argument("old")
@click.argument("new", required=False)
@click.argument("data", required=False)
@click.option("-o", "--output", metavar="FILE", help="Write every flip in DATA here.")
@click.option("--target", metavar="COLUMN", help="The column of true outcomes, if not the one learned from.")
@click.option("--exit-code", is_flag=True, help="Exit with 1 unless the two are proven to decide alike.")
@click.option("--time-limit", type=float, default=30.0, show_default=True, metavar="SECONDS", help="For all proofs.")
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
    """Compare two rulebooks: what changed, a record that they decide differently, and who in DATA flips.

    KB@N is version N of a knowledge base. Given only a knowledge base, this shows its last change.
    """
    if output and not data:
        raise DataError("-o writes the rows of a table that flip, so give a table too: diff OLD NEW DATA -o FILE")
    first, first_version = _named(old)
    second, second_version = _named(new) if new else (None, None)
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


def _named(text: str) -> tuple[Path, int | None]:
    path, _, number = text.rpartition("@")
    return (Path(path), int(number)) if path and number.isdecimal() and not Path(text).exists() else (Path(text), None)
