"""`rulewright repl`."""

from __future__ import annotations

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rulewright.cli.commands.query import max_facts_option
from rulewright.cli.output import json_option, say
from rulewright.errors import DataError

if TYPE_CHECKING:
    from rulewright.cli.repl.session import Session

ROWS = 200  # shown on a terminal


@click.command("repl")
@click.argument("kb", type=Path, required=False)
@max_facts_option
@json_option
def command(kb: Path | None, max_facts: int | None, as_json: bool) -> None:
    """State facts and rules, ask queries and decide records, one entry at a time.

    Each change to KB is saved as it is made. With no KB, or with a .rules file, changes stay in memory until .save.
    Piped input runs as a script.
    """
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
            _converse(session)
            return
        with suppress(EOFError):
            text = sys.stdin.buffer.read().decode("utf-8-sig", errors="surrogateescape")
            session.run(text.replace("\r\n", "\n"))
        sys.exit(1 if session.failures else 0)
    finally:
        session.kb.close()


def _converse(session: Session) -> None:
    from rulewright.cli.repl.editor import editor

    say(f"{session.status}. Type .help for help.")
    prompt, warned = editor(session), False
    session.rows = ROWS
    while True:
        text = ""
        try:
            session.run(text := prompt.prompt())
            warned = False
        except KeyboardInterrupt:
            if text:
                say("\nStopped.")
        except EOFError:
            if warned or not session.unsaved:
                return
            say(f"{session.status}. To leave without saving, do that again.")
            warned = True
        except Exception as error:  # Not even a fault of ours may cost the user what is only in memory.
            if not text:
                raise
            say(f"Error: {type(error).__name__}: {error}. This is a fault in Rulewright.")
