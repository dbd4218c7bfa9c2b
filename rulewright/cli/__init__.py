"""The command line. Each command lives in the module of its name, and is imported only when it is called for."""

from __future__ import annotations

import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from rulewright.cli.flags import as_flags
from rulewright.cli.output import say
from rulewright.errors import Error
from rulewright.spelling import spelt_by

COMMANDS = (
    *("learn", "extract", "rank", "lags", "show", "measure", "declare", "cutoff", "decide", "recommend", "actions"),
    *("scale", "refit", "evidence"),
    *("advise", "load", "export", "query", "sparql", "repl", "check", "report", "diff", "versions"),
    *("serve", "log", "monitor"),
)


def _write_any_text() -> None:
    """Redirected output is UTF-8, as files of rules are, whatever the system's code page. A terminal keeps its own."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return import_module(f"rulewright.cli.commands.{name}").command if name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        _write_any_text()
        try:
            with spelt_by(as_flags):
                return super().invoke(ctx)
        except BrokenPipeError:
            # The reader, such as `head`, has what it wanted. Python would complain again as it flushes on exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(0)
        except Error as error:
            say(f"Error: {error}")
        except OSError as error:
            say(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}.")
        ctx.exit(1)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="rulewright")
def main() -> None:
    """Learn a few readable rules from a table or a model, then store, query, check and apply them."""
