"""Options that several commands share, above all those for reading tables."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import click

from rulewright.cli.help import ReadingOption
from rulewright.cli.output import reading_notes
from rulewright.records.notation import PLAIN
from rulewright.records.options import ReadOptions

decision_option = click.option("--decision", metavar="NAME", help="The decision, if there are several.")
target_option = click.option(
    "--target", metavar="COLUMN", help="The column of true outcomes, if not the one learned from."
)
max_facts_option = click.option(
    "--max-facts", type=click.IntRange(1), metavar="N", help="Raise or lower the limit on facts that rules derive."
)

_option = partial(click.option, cls=ReadingOption)
_OPTIONS = (
    _option("--missing", multiple=True, metavar="[COLUMN=]CODE", help="Read this as missing, such as -999 or age=99."),
    _option(
        "--codes",
        multiple=True,
        metavar="COLUMN=CODE[:WORDS]",
        help='A number that is a special code and not an amount, such as "months=-7:no file". With nothing after the '
        '"=", the column has no such codes.',
    ),
    _option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, if the table does not show it."),
    _option("--dates", type=click.Choice(["dmy", "mdy", "ymd"]), help="The order in a date such as 03/04/2025."),
    _option("--percent", type=click.Choice(["points", "fraction"]), help="Read 12% as 12, or as 0.12."),
    _option("--text", "text_columns", multiple=True, metavar="COLUMN", help="Read a column as text, not as numbers."),
    _option("--sheet", metavar="NAME", help="The sheet of a workbook to read."),
    _option("--encoding", metavar="NAME", help="The encoding, if the one detected is wrong."),
    _option("--separator", metavar="CHARACTER", help='The character between cells, or "tab".'),
    _option("--no-header", "header", flag_value=False, default=True, help="The first row is a record, not names."),
)


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command the options for reading tables, which reach it as one argument, `options`."""

    @wraps(command)
    def with_options(*args: Any, text_columns: tuple[str, ...], **given: Any) -> Any:
        names = ("missing", "decimal", "dates", "percent", "sheet", "encoding", "separator", "header")
        settings = {name: given.pop(name) for name in names}
        settings["missing"] = list(map(_missing_code, settings["missing"]))
        settings["codes"] = _special_codes(given.pop("codes"))
        if settings["separator"] in ("tab", "\\t"):
            settings["separator"] = "\t"
        with reading_notes():
            return command(*args, options=ReadOptions(text=text_columns, **settings), **given)

    for option in reversed(_OPTIONS):
        with_options = option(with_options)
    return with_options


def number_or_column(ctx: click.Context, parameter: click.Parameter, given: str | None) -> float | str | None:
    """The callback of an option that takes N|COLUMN."""
    return float(given) if given and PLAIN.fullmatch(given) else given


def _missing_code(given: str) -> str | dict[str, str]:
    column, _, code = given.rpartition("=")
    return {column: code} if column else given


def _special_codes(given: tuple[str, ...]) -> dict[str, dict[float, str | None]]:
    """Each column's codes and their words, from `months=-7:no credit file` or `months=-7,-8`."""
    found: dict[str, dict[float, str | None]] = {}
    for item in given:
        column, equals, rest = item.partition("=")
        codes, _, words = rest.partition(":")
        numbers = [code.strip() for code in codes.split(",") if code.strip()]
        if not column or not equals or not all(map(PLAIN.fullmatch, numbers)):
            raise click.BadParameter(f'"{item}" is not COLUMN=CODE, as in months=-7.', param_hint="--codes")
        found.setdefault(column, {}).update(dict.fromkeys(map(float, numbers), words.strip() or None))
    return found
