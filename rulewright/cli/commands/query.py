"""`rulewright query`."""

from __future__ import annotations

import sys

import click

import rulewright as rw
from rulewright.cli.help import Command
from rulewright.cli.options import max_facts_option
from rulewright.cli.output import json_option
from rulewright.cli.output_answers import FORMATS, WHY, chosen_format, out_answers, out_proof


@click.command("query", cls=Command)
@click.argument("kb")
@click.argument("text")
@click.option("--format", type=click.Choice(FORMATS), help="A table by default.")
@max_facts_option
@json_option
def command(kb: str, text: str, format: str | None, max_facts: int | None, as_json: bool) -> None:
    """Query facts and rules, or ask why a fact holds.

    TEXT is a query such as 'find watched(?who).', or 'why watched("c1").', or 'why not watched("c4").'
    With - as TEXT, it is read from standard input.
    """
    format = chosen_format(format, as_json)
    text = sys.stdin.buffer.read().decode(errors="surrogateescape") if text == "-" else text
    with rw.open_kb(kb) as base:
        if asked := WHY.match(text):
            from rulewright.engine.explaining.why import prove

            out_proof(prove(base, text[asked.end() :].strip(), max_facts), format)
        else:
            out_answers(base, text, format, max_facts)
