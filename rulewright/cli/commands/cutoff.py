"""`rulewright cutoff`."""

from __future__ import annotations

import click

import rulewright as rw
from rulewright.cli.output import json_option, out, out_json, say


@click.command("cutoff")
@click.argument("kb")
@click.option("--outcome", required=True, metavar="CLASS", help="The class whose cut-off moves.")
@click.option("--chance", required=True, type=float, help="Give it where its chance is at least this, from 0 to 1.")
@click.option("--decision", help="Which decision, if there are several.")
@json_option
def command(kb: str, outcome: str, chance: float, decision: str | None, as_json: bool) -> None:
    """Move a stored decision's cut-off, without learning again. The earlier version is kept."""
    from rulewright.kb.store import open_kb

    with open_kb(kb, writing=True) as base, base.transaction():
        whole = rw.move_cutoff(base.rulebook, outcome, chance, decision)
        added = base.add(whole.part(whole.decision(decision).name))
    for note in added.notes:
        say(note)
    if as_json:
        out_json({"rules": str(added.rulebook), "version": added.rulebook.version})
    else:
        out(added.rulebook)
