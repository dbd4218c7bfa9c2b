"""What the REPL does with each entry, whether it was typed or piped in."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from itertools import groupby
from time import perf_counter

from rulewright.cli.output import error_message, say
from rulewright.cli.output_answers import out_answers, out_sparql
from rulewright.cli.repl.dot_commands import run_command
from rulewright.cli.repl.entries import Entry, entries
from rulewright.cli.repl.session import Session
from rulewright.cli.repl.verbs import run_verb
from rulewright.errors import DataError, Error, RuleError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.datalog.program import relation_columns
from rulewright.grammar.walk import walk
from rulewright.kb.sqlite.contents import summary

BULK = 100  # A longer run of statements is saved as one change, since each change writes a whole version.


def run(session: Session, text: str) -> None:
    """Run each entry of a text. One that fails is reported, changes nothing, and does not stop the others."""
    for are_statements, grouped in groupby(entries(text), lambda each: each.kind == "statement"):
        group = list(grouped)
        if are_statements and len(group) > BULK and _state_together(session, group):
            continue
        may_join = are_statements
        for at, entry in enumerate(group):
            try:
                _run_entry(session, entry)
            except BrokenPipeError:
                raise
            except (Error, OSError, MemoryError) as error:
                # As in a file, a statement may read later ones, so it gets a second try together with them.
                if may_join and entry is not group[-1] and _state_together(session, group[at:]):
                    break
                may_join = False  # To try that after every failure would take quadratic time.
                session.failures += 1
                say(f"Error: {_located(error, entry, text)}")


def _state_together(session: Session, statements: Sequence[Entry]) -> bool:
    """Whether the statements could be added as one change."""
    try:
        _state(session, "\n".join(each.text for each in statements))
    except Error:
        return False
    return True


def _run_entry(session: Session, entry: Entry) -> None:
    start = perf_counter()
    last_sparql, session.sparql = session.sparql, ""
    match entry.kind:
        case "dot":
            return run_command(session, entry.text)
        case "statement":
            _state(session, entry.text)
        case "find":
            out_answers(session.kb, entry.text, session.mode, session.max_facts, session.rows)
        case "sparql":
            _sparql(session, entry.text)
        case "modifier" if last_sparql:
            _sparql(session, f"{last_sparql}\n{entry.text}")
        case "modifier":
            raise DataError('This goes on a query: on the line after SPARQL, or before the full stop of a "find".')
        case "verb":
            run_verb(session, entry.text)
    if session.timer:
        say(f"Time: {perf_counter() - start:.3f} s")


def _sparql(session: Session, text: str) -> None:
    session.sparql = text.removesuffix(";")  # It is kept even if it fails, as it may lack only its GROUP BY.
    out_sparql(session.kb, session.sparql, session.mode)


def _state(session: Session, text: str) -> None:
    before = session.kb.rulebook
    added = session.kb.add(text)
    after = session.kb.rulebook
    if after == before and str(after) == str(before):  # Equality ignores comments, and the text does not.
        return say("That is stated already.")
    known = relation_columns(after.statements, session.kb.relations)
    read = dict.fromkeys(node.relation for node in walk(*added.rulebook.statements) if isinstance(node, m.Atom))
    notes = [f'There is no relation "{name}" yet.{did_you_mean(name, known)}' for name in read if name not in known]
    has_replaced = len(after.statements) < len(before.statements) + len(added.rulebook.statements)
    what = summary(added.rulebook)
    done = f"Stated {what}, in place of what was there" if has_replaced else f"Added {what}"
    session.changed(done, [*added.notes, *notes])


def _located(error: BaseException, entry: Entry, whole: str) -> str:
    """An error's message. Where several lines were given at once, it counts them from the first."""
    if isinstance(error, RuleError) and error.place and entry.text.startswith(error.place.text.rstrip("\n.")):
        lines_above = entry.line - 1
        place = error.place._replace(line=error.place.line + lines_above, text="\n" * lines_above + error.place.text)
        return str(RuleError(error.message, place))
    if sys.stdin.isatty() and entry.text == whole.strip():
        return error_message(error)
    return f"in the entry on line {entry.line}: {error_message(error)}"
