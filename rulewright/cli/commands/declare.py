from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from rulewright.cli.output import json_option, out, out_json, say
from rulewright.errors import DataError, did_you_mean

if TYPE_CHECKING:
    from rulewright.grammar.model import Attribute

_CLEARS: dict[str, dict[str, Any]] = {
    **{name: {name: None} for name in ("step", "called", "unit", "reason", "percent", "decimal", "dates")},
    "missing": {"missing": ()},
    "codes": {"codes": ()},
    "cost": {"cost": None, "per": None},
    "costs": {"costs": ()},
    "only": {"direction": None},
    "bounds": {"floor": None, "ceiling": None},
}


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
@click.option("--fractions", "type", flag_value="number", help="Make an integer a number, for every decision.")
@click.option("--missing", multiple=True, metavar="VALUE", help="Add a code that stands for a gap, such as -999.")
@click.option("--codes", multiple=True, metavar="NUMBER[:WORDS]", help='Add a special code, such as "-7:no file".')
@click.option("--percent", type=click.Choice(["points", "fraction"]), help="Whether it holds 12% as 12 or as 0.12.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, where a table does not show it.")
@click.option(
    "--dates", type=click.Choice(["dmy", "mdy", "ymd"]), help="The order of a date, if a table leaves it open."
)
@click.option("--clear", multiple=True, type=click.Choice(list(_CLEARS)), help="Take a setting away.")
@json_option
def command(kb: str, attribute: str, as_json: bool, **given: Any) -> None:
    """Make a stored attribute flexible or protected, or set its costs, its wording and how it is read.

    With no option, this shows the attribute as it is declared.
    """
    from rulewright.grammar.text.printer import show
    from rulewright.kb.store import open_kb

    given = {name: value for name, value in given.items() if value not in (None, ())}
    with open_kb(kb, writing=bool(given)) as base, base.transaction() if given else base.snapshot():
        attributes = base.rulebook.attributes
        if attribute not in attributes:
            raise DataError(f'There is no attribute "{attribute}".{did_you_mean(attribute, attributes)}')
        declared = attributes[attribute]
        if given:
            declared = base.declare(attribute, **_fields(declared, given))
    if not declared.flexible and given.keys() & {"cost", "per", "costs", "step", "direction", "bounds"}:
        say(f"No action changes {attribute} until it is also --flexible.")
    if as_json:
        fields = {name: value for name, value in vars(declared).items() if name not in ("place", "comments")}
        reason = declared.reason
        out_json(fields | {"reason": reason and reason.text, "code": reason and reason.code, "text": show(declared)})
    else:
        out(show(declared))


def _fields(old: Attribute, given: dict[str, Any]) -> dict[str, Any]:
    """The options as fields of an attribute, with each value read in its type."""
    from rulewright.grammar.model import Reason
    from rulewright.records.cells import read_cell

    def value(text: str) -> Any:
        return read_cell(replace(old, open=True, low=None, high=None, missing=(), decimal=None), text)

    def gap(text: str) -> Any:
        """A missing code need not be a value of the attribute's type: "n/a" may stand in a column of numbers."""
        try:
            found = value(text)
        except DataError:
            return text
        return text if found is None else found

    fields: dict[str, Any] = {name: empty for each in given.get("clear", ()) for name, empty in _CLEARS[each].items()}
    old = replace(old, **fields)
    for name, option in given.items():
        match name:
            case "bounds":
                ends = [
                    None if end.lower() in ("none", "", "inf", "-inf") and end not in old.values else value(end)
                    for end in option
                ]
                fields |= dict(zip(("floor", "ceiling"), ends))
            case "costs":
                prices = {price[:2]: price[2] for price in old.costs}
                fields[name] = prices | {(value(one), value(two)): cost for one, two, cost in option}
            case "missing":
                fields[name] = tuple(dict.fromkeys([*old.missing, *map(gap, option)]))
            case "codes":
                stated = (text.partition(":") for text in option)
                fields[name] = dict(old.codes) | {value(code): words.strip() or None for code, _, words in stated}
            case "allow":
                if old.ordered or not old.values:
                    why = "is ordered, so load a declaration with the new order" if old.ordered else "lists no values"
                    raise DataError(f"--allow adds to a domain, and {old.name} {why}.")
                fields["values"] = tuple(dict.fromkeys([*old.values, *map(value, option)]))
            case "type" if old.type not in ("integer", "number"):
                raise DataError(f"--fractions is for an integer, and {old.name} is {old.type}.")
            case "reason" | "code":
                words = given.get("reason", old.reason and old.reason.text)
                if words is None:
                    raise DataError("--code goes with a --reason.")
                fields["reason"] = Reason(words, given.get("code", old.reason and old.reason.code))
            case _ if name != "clear":
                fields[name] = option
    return fields
