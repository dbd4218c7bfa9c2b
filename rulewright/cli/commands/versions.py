"""`rulewright versions`."""

from __future__ import annotations

import click

import rulewright as rw
from rulewright.cli.help import Command
from rulewright.cli.output import json_option, out_json, out_table, say


@click.command("versions", cls=Command)
@click.argument("kb")
@click.option("--restore", type=int, metavar="N", help="Make version N the current one. This adds a version.")
@json_option
def command(kb: str, restore: int | None, as_json: bool) -> None:
    """List the versions of the stored rules, or restore one."""
    with rw.open_kb(kb, writing=restore is not None) as base:
        if restore is not None:
            base.restore(restore)
            say(f"The rules are now those of version {restore}.")
        versions = base.versions()
    if as_json:
        out_json([each._asdict() for each in versions])
    elif versions:
        out_table(rw.Version._fields, versions)
    else:
        say("No rules have been stored yet.")
