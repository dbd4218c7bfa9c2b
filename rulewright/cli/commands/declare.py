"""`rulewright declare`."""

from __future__ import annotations

from typing import Any

import click

import rulewright as rw
from rulewright.cli.output import json_option, out, out_json, say
from rulewright.errors import DataError, did_you_mean

FOR_ACTIONS = {"cost", "per", "costs", "step", "direction", "bounds"}


@click.command("declare")
@click.argument("kb")
@click.argument("attribute")
@click.option("--flexible/--stable", default=None, help="Whether an action may change it.")
@click.option("--protected/--unprotected", default=None, help="Whether learners, plans and reasons leave it out.")
@click.option("--cost", type=float, help="The cost of a change, or of a move by --per.")
@click.option("--per", type=float, help="The distance that --cost pays for.")
@click.option("--costs", type=(str, str, float), multiple=True, metavar="OLD NEW COST", help="The cost of one change.")
@click.option("--step", type=float, help="The grid that a number moves on.")
@click.option("--only", "direction", type=click.Choice(["rises", "falls"]), help="The one way that it can move.")
@click.option("--bounds", nargs=2, metavar="LOW HIGH", help='What a changed value stays within. "none" is no bound.')
@click.option("--called", metavar="WORDS", help="What reasons and plans call it.")
@click.option("--unit", metavar="UNIT", help="Its unit, such as EUR.")
@click.option("--reason", metavar="WORDS", help="Your own wording of a reason that rests on it.")
@click.option("--code", metavar="CODE", help="The code of that reason.")
@click.option("--optional/--required", default=None, help="Whether every decision accepts a record that lacks it.")
@click.option("--allow", multiple=True, metavar="VALUE", help="Add a value to its domain, for every decision.")
@click.option("--fractions", is_flag=True, default=None, help="Make an integer a number, for every decision.")
@click.option("--missing", multiple=True, metavar="VALUE", help="Add a code that stands for a gap, such as -999.")
@click.option("--codes", multiple=True, metavar="NUMBER[:WORDS]", help='Add a special code, such as "-7:no file".')
@click.option("--percent", type=click.Choice(["points", "fraction"]), help="Whether it holds 12% as 12 or as 0.12.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, where a table does not show it.")
@click.option(
    "--dates", type=click.Choice(["dmy", "mdy", "ymd"]), help="The order of a date, if a table leaves it open."
)
@click.option("--clear", multiple=True, metavar="SETTING", help="Take a setting away, such as cost, only or bounds.")
@json_option
def command(kb: str, attribute: str, as_json: bool, **given: Any) -> None:
    """Make a stored attribute flexible or protected, or set its costs, its wording and how it is read.

    With no option, this shows the attribute as it is declared.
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
