"""The layout of a command's help: what its arguments are, and its own options apart from those for reading tables."""

from __future__ import annotations

import click

# What an argument of this name is in every command. A command's docstring explains its other arguments.
ARGUMENTS = {
    "kb": "A knowledge base (.kb). Where the rules are only read, a .rules file serves too.",
    "data": "A table, such as a CSV, Excel, Parquet or JSON file.",
}


class ReadingOption(click.Option):
    """An option for reading tables."""


class Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": [], "Options for reading tables": []}
        arguments, own, reading = sections.values()
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Argument):
                if parameter.name in ARGUMENTS:
                    arguments.append((parameter.name.upper(), ARGUMENTS[parameter.name]))
            elif line := parameter.get_help_record(ctx):
                (reading if isinstance(parameter, ReadingOption) else own).append(line)
        for title, lines in sections.items():
            if lines:
                with formatter.section(title):
                    formatter.write_dl(lines)
