"""`rulewright check`."""

from __future__ import annotations

from pathlib import Path

import click

import rulewright as rw
from rulewright.cli.help import Command
from rulewright.cli.output import json_option, out, out_json, progress

SHOWN_OVERLAPS = 10


@click.command("check", cls=Command)
@click.argument("kb", type=Path)
@click.option(
    "--overlaps/--no-overlaps",
    default=None,
    help=f"List all overlapping rules, or none. By default {SHOWN_OVERLAPS} are listed.",
)
@click.option(
    "--time-limit",
    type=float,
    default=30.0,
    show_default=True,
    metavar="SECONDS",
    help="The time for all proofs together.",
)
@json_option
def command(kb: Path, overlaps: bool | None, time_limit: float, as_json: bool) -> None:
    """Find faults in rules, and prove their examples and assertions.

    It finds rules that can never fire (dead rules), records that get no decision (gaps), missing values that slip past
    a rule (holes), and rules that overlap.
    The exit status is 1 if a rule is dead, or if an example or assertion is not proved.
    """
    with progress("Checking"):
        findings = rw.check(kb, time_limit=time_limit, overlaps=overlaps is not False)
    if as_json:
        out_json(findings.to_dict())
    else:
        hidden = set() if overlaps else set(map(id, findings.of("overlap")[SHOWN_OVERLAPS:]))
        lines = [str(each) for each in findings if id(each) not in hidden]
        if hidden:
            lines.append(f"{len(hidden):,} more overlaps are not shown. To list them, add --overlaps.")
        out("\n".join([*lines, findings.summary]))
    click.get_current_context().exit(0 if findings.passed else 1)
