"""The command line. Each command lives in the module of its name, and is imported only when it is called for."""

from __future__ import annotations

import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from rulewright.cli.flags import as_flags
from rulewright.cli.output import error_message, say
from rulewright.errors import Error, did_you_mean
from rulewright.spelling import spelt_by

JOBS = {
    "Get rules": ("learn", "extract", "load", "rank", "lags"),
    "Apply them": ("decide", "recommend", "actions", "advise", "serve", "export"),
    "Read and ask": ("show", "query", "sparql", "repl"),
    "Change them": ("declare", "cutoff", "scale", "refit", "versions"),
    "Review them": ("check", "diff", "measure", "evidence", "report"),
    "Follow them in use": ("log", "monitor"),
}
COMMANDS = tuple(name for names in JOBS.values() for name in names)
HELP_WIDTH = 110


def _write_any_text() -> None:
    """Redirected output is UTF-8, as files of rules are, whatever the system's code page. A terminal keeps its own."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


def _command(name: str) -> click.Command:
    return import_module(f"rulewright.cli.commands.{name}").command


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return _command(name) if name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for job, names in JOBS.items():
            with formatter.section(job):
                formatter.write_dl(
                    [(name.ljust(width), _command(name).get_short_help_str(HELP_WIDTH)) for name in names]
                )

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        if name not in COMMANDS and not name.startswith("-") and not ctx.resilient_parsing:
            ctx.fail(f"No such command {name!r}.{did_you_mean(name, COMMANDS)}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        _write_any_text()
        try:
            with spelt_by(as_flags):
                return super().invoke(ctx)
        except BrokenPipeError:
            # The reader, such as `head`, has what it wanted. Python would complain again as it flushes on exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(0)
        except (Error, OSError, MemoryError) as error:
            say(f"Error: {error_message(error)}")
        ctx.exit(1)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": HELP_WIDTH})
@click.version_option(package_name="rulewright")
def main() -> None:
    """Learn a few readable rules from a table or a model, then store, query, check and apply them.

    \b
    To start:
      rulewright learn loans.csv --target status -o loans.kb
      rulewright decide loans.kb applicants.csv --reasons
    """
