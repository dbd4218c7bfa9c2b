"""`rulewright repl`."""

from __future__ import annotations

import sys
from contextlib import suppress
from pathlib import Path

import click

from rulewright.cli.help import Command
from rulewright.cli.options import max_facts_option
from rulewright.cli.output import json_option, say
from rulewright.errors import DataError


@click.command("repl", cls=Command)
@click.argument("kb", type=Path, required=False)
@max_facts_option
@json_option
def command(kb: Path | None, max_facts: int | None, as_json: bool) -> None:
    """Type facts, rules, queries and records at a prompt.

    Each change to KB is saved as it is made. With no KB, or with a .rules file, changes stay in memory until .save.
    Piped input runs as a script.
    """
    from rulewright.cli.repl.running import run
    from rulewright.cli.repl.session import Session
    from rulewright.kb.store import KnowledgeBase, open_kb

    if sys.stdin is None:
        raise DataError("Standard input is closed, so there is nothing to run.")
    new = kb is not None and not kb.exists() and kb.suffix.lower() != ".rules"
    base = KnowledgeBase(kb) if new or kb is None else open_kb(kb)
    session = Session(base, kb, max_facts, "json" if as_json else "table")
    if new:
        say(f"Created {kb}.")
    try:
        if sys.stdin.isatty():
            from rulewright.cli.repl.editor import converse  # A script has no need of prompt_toolkit.

            converse(session)
            return
        with suppress(EOFError):  # from .quit
            text = sys.stdin.buffer.read().decode("utf-8-sig", errors="surrogateescape")
            run(session, text.replace("\r\n", "\n"))
        sys.exit(1 if session.failures else 0)
    finally:
        session.kb.close()
