"""`rulewright declare`."""

from __future__ import annotations

from typing import Any

import click

import rulewright as rw
from rulewright.cli.help import Command
from rulewright.cli.output import json_option, out, out_json, say
from rulewright.errors import DataError, did_you_mean

FOR_ACTIONS = {"cost", "per", "costs", "step", "direction", "bounds"}


@click.command("declare", cls=Command)
@click.argument("kb")
@click.argument("attribute")
@click.option("--flexible/--stable", default=None, help="Whether plans and action rules may change it.")
@click.option("--protected/--unprotected", default=None, help="Whether learning, plans and reasons must leave it out.")
@click.option("--cost", type=float, help="The cost of any change, or with --per of each such amount.")
@click.option("--per", type=float, help="The amount of change that --cost pays for, such as 1000.")
@click.option("--costs", type=(str, str, float), multiple=True, metavar="OLD NEW COST", help="The cost of one change.")
@click.option("--step", type=float, help="Change a number only in multiples of this.")
@click.option(
    "--only", "direction", type=click.Choice(["rises", "falls"]), help="Allow changes in only this direction."
)
@click.option("--bounds", nargs=2, metavar="LOW HIGH", help='Keep a changed value in this range. "none" is no bound.')
@click.option("--called", metavar="WORDS", help="Its name in reasons and plans.")
@click.option("--unit", metavar="UNIT", help="Its unit, such as EUR.")
@click.option("--reason", metavar="WORDS", help="Your own wording for a reason about it.")
@click.option("--code", metavar="CODE", help="Your code for that reason, such as R07.")
@click.option("--optional/--required", default=None, help="Whether every decision accepts a record that lacks it.")
@click.option("--allow", multiple=True, metavar="VALUE", help="Accept this value too, in every decision.")
@click.option("--fractions", is_flag=True, default=None, help="Let an integer take fractions, in every decision.")
@click.option("--missing", multiple=True, metavar="VALUE", help="Read this value as missing, such as -999.")
@click.option("--codes", multiple=True, metavar="NUMBER[:WORDS]", help='Add a special code, such as "-7:no file".')
@click.option("--percent", type=click.Choice(["points", "fraction"]), help="Whether it holds 12% as 12 or as 0.12.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, where a table does not show it.")
@click.option("--dates", type=click.Choice(["dmy", "mdy", "ymd"]), help="The order in a date such as 03/04/2025.")
@click.option("--clear", multiple=True, metavar="SETTING", help="Remove a setting, such as cost, only or bounds.")
@json_option
def command(kb: str, attribute: str, as_json: bool, **given: Any) -> None:
    """Set whether an attribute may change, what that costs, and how it is read and worded.

    ATTRIBUTE is an input of the rules, such as income. With no option, this prints its declaration.
    """
    from rulewright.grammar.text.printer import show

    given = {name: value for name, value in given.items() if value not in (None, ())}
    if "codes" in given:
        given["codes"] = _special_codes(given["codes"])
    with rw.open_kb(kb, writing=bool(given)) as base:
        declared = rw.amend(base, attribute, **given) if given else base.rulebook.attributes.get(attribute)
        if declared is None:
            raise DataError(f'There is no attribute "{attribute}".{did_you_mean(attribute, base.rulebook.attributes)}')
        rules = base.rulebook
    readers = [name for name in rules.decisions if attribute in rules.needs([name])]
    if given.get("protected") and readers:
        say(f"{attribute} is protected, yet the rules of {', '.join(readers)} still read it. No reason will name it.")
    if not declared.flexible and given.keys() & FOR_ACTIONS:
        say(f"No action changes {attribute} until it is also --flexible.")
    if as_json:
        fields = {name: value for name, value in vars(declared).items() if name not in ("place", "comments")}
        reason = declared.reason
        out_json(fields | {"reason": reason and reason.text, "code": reason and reason.code, "text": show(declared)})
    else:
        out(show(declared))


def _special_codes(given: tuple[str, ...]) -> dict[str, str | None]:
    parts = (text.partition(":") for text in given)
    return {code: words.strip() or None for code, _, words in parts}
