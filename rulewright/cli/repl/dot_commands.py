"""The REPL's dot commands. Each is a function, whose docstring is its help."""

from __future__ import annotations

import inspect
import io
import shlex
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from rulewright.cli.commands.query import FORMATS, out_rows
from rulewright.cli.output import out, out_json, say
from rulewright.errors import DataError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.datalog.program import program
from rulewright.grammar.datalog.types import firm
from rulewright.grammar.text.printer import identifier, print_statements, show
from rulewright.grammar.values import counted
from rulewright.kb.built_in import built_in
from rulewright.kb.rule_facts import BUILT_IN
from rulewright.kb.single_rules import clauses
from rulewright.kb.sqlite.history import title
from rulewright.kb.store import KnowledgeBase

if TYPE_CHECKING:
    from rulewright.cli.repl.session import Session

ENTRIES = """\
guarantees("c9", "c1").               State a fact, or any other statement of the rule language
retract guarantees("c9", "c1")        Take facts back, or a relation's rule
find watched(?who).                   Ask a query
SELECT ?r { ?f attr:rule ?r }         Ask in SPARQL
why watched("c1")                     Prove a fact; "why not" shows the nearest rules
decide (age: 30, housing: "own")      Decide a record; "decide with (age: 40)" changes the last one
why risk                              Prove the last record's decision; or: why not risk = "good"
recommend risk = "good"               The cheapest changes that give the last record this outcome
advise                                The action rules that the last record can follow"""
KEYS = "Tab completes. Alt-Enter starts a new line. Ctrl-C stops a query or clears the line. Ctrl-D leaves."


def _help(session: Session) -> None:
    """Show this"""
    lines = (f"{usage(name):38}{function.__doc__}" for name, function in COMMANDS.items())
    out("\n".join([ENTRIES, "", *lines, "", KEYS]))


def _schema(session: Session, name: str = "") -> None:
    """List the relations and attributes, or show one in full"""
    kb = session.kb
    with kb.snapshot():
        rulebook, stored = kb.rulebook, kb.relations
        logic = program(rulebook.statements, stored, complete=False)
        if name:
            found = [each[name] for each in (stored, rulebook.attributes) if name in each]
            if found and session.mode == "table":
                return out(print_statements(found))
            if name not in logic.columns and not found:
                hint = did_you_mean(name, [*logic.columns, *rulebook.attributes])
                raise DataError(f'There is no relation or attribute "{name}".{hint}')
        rows = []
        ours = built_in(rulebook).keys() & stored.keys()
        for each in logic.columns:
            is_built_in = each in ours and stored[each] == BUILT_IN[each]
            kind = "built in" if is_built_in else "derived" if each in logic.rules else "relation"
            typed = zip(map(identifier, logic.columns[each]), logic.typing.columns[each])
            holds = ", ".join(f"{label}: {column.type}" if firm(column) else label for label, column in typed)
            count = kb.count(each) if each in stored else len(logic.facts.get(each, ()))
            rows.append((each, kind, count or (None if kind == "derived" else 0), holds))
    for each, attribute in rulebook.attributes.items():
        holds = show(attribute).removeprefix(f"attribute {identifier(each)}: ").removesuffix(".")
        rows.append((each, "attribute", None, " ".join(holds.split())))
    rows = sorted((row for row in rows if name in ("", row[0])), key=lambda row: row[1] == "built in")
    if session.mode == "table":
        rows = [(*row[:3], row[3] if len(row[3]) <= 70 or name else row[3][:67] + "...") for row in rows]
    out_rows(("name", "kind", "facts", "holds"), rows, session.mode)


def _rules(session: Session, name: str = "") -> None:
    """Print the rules, or those of one decision, score or relation"""
    statements = session.kb.rulebook.statements
    chosen = [each for each in statements if not name or title(each) == name]
    if name and not chosen:
        raise DataError(f'No statement is about "{name}".{did_you_mean(name, set(map(title, statements)) - {None})}')
    if name and len(numbered := clauses(session.kb.rulebook, name)) > 1 and session.mode == "table":
        numbers = {id(each): number for number, each in enumerate(numbered, 1)}
        chosen = [_with_number(each, numbers[id(each)]) if id(each) in numbers else each for each in chosen]
    text = print_statements(chosen)
    out_json({"rules": text}) if session.mode == "json" else out(text) if chosen else say("There are no rules yet.")


def _with_number(statement: m.Statement, number: int) -> m.Statement:
    """A rule with its number in a comment, for `.remove` and `.replace`."""
    comments = statement.comments or m.Comments()
    beside = f" rule {number}" + (f":{comments.beside}" if comments.beside else "")
    return replace(statement, comments=comments._replace(beside=beside))


def _load(session: Session, file: str, *more: str) -> None:
    """Add rules, RDF or tables; a table goes into the relation of its file's name"""
    results = session.kb.load_all([file, *more])
    loaded = "; ".join(f"{name}: {result}" for name, result in zip([file, *more], results))
    session.changed(f"Loaded {loaded}", [note for result in results for note in result.notes])


def _remove(session: Session, name: str, rule: str = "") -> None:
    """Remove a named statement or a relation, or one of its rules, by number or name"""
    session.kb.remove(name, _which(rule) if rule else None)
    session.changed(f"Removed rule {rule} of {name}" if rule else f"Removed {name}")


def _replace(session: Session, name: str, rule: str, text: str) -> None:
    """Put this text in place of one rule of a decision or a relation"""
    session.kb.replace_rule(name, _which(rule), text)
    session.changed(f"Replaced rule {rule} of {name}")


def _which(rule: str) -> int | str:
    return int(rule) if rule.isdecimal() and len(rule) < 20 else rule


def _export(session: Session, file: str, decision: str = "") -> None:
    """Write the rules, RDF or a decision's SQL, as the file's ending says"""
    from rulewright.exporting.export import export

    path = Path(file).expanduser()
    if path.exists():
        raise DataError(f"{file} exists, so it is left as it is. Name a new file.")
    export(session.kb, path, decision=decision or None)
    say(f"Wrote {file}.")


def _undo(session: Session) -> None:
    """Take back the last change"""
    if not session.changes:
        raise DataError("There is nothing to undo.")
    session.changed(f"Undone: {session.kb.undo()}", undone=True)


def _save(session: Session, file: str = "") -> None:
    """Write everything to a new knowledge base and go on in it, or the rules to a new .rules file"""
    from rulewright.records.write import whole_file

    kb, path = session.kb, Path(file).expanduser()
    if not file:
        return say(f"{session.status}.")
    if path.exists():
        raise DataError(f"{file} exists, so it is left as it is. Name a new file.")
    as_text = path.suffix.lower() == ".rules"
    with whole_file(path) as draft:
        draft.write_bytes(str(kb.rulebook).encode()) if as_text else kb.copy_to(draft)
    if not as_text:
        session.kb, session.changes = KnowledgeBase(path, create=False), []
        kb.close()
        return say(f"Saved to {file}. From here on, every change is saved there at once.")
    stated = {show(each) for each in kb.rulebook.of(m.Fact) if each.atom.relation in kb.relations}
    left = sum(kb.count(name) for name in kb.relations if name not in BUILT_IN) - len(stated)
    if left <= 0:
        session.written = frozenset(session.changes)
    say(f"Wrote the rules to {file}." + f" {counted(left, 'loaded fact')} cannot go in a file of rules." * (left > 0))


def _mode(session: Session, format: str = "") -> None:
    """Print results as table, csv or json"""
    session.mode = _choice(format, FORMATS) if format else session.mode
    say(f"Results are shown as {session.mode}.")


def _timer(session: Session, state: str = "") -> None:
    """Say how long each entry takes: on or off"""
    session.timer = _choice(state, ("on", "off")) == "on" if state else not session.timer
    say(f"The timer is {'on' if session.timer else 'off'}.")


def _rows(session: Session, count: str) -> None:
    """Show up to so many of a find's answers in a table, or all"""
    session.rows = int(count) if count.isdecimal() and len(count) < 20 and int(count) else None
    if not session.rows and count != "all":
        raise DataError('.rows takes a number of 1 or more, or "all".')


def _quit(session: Session) -> None:
    """Leave"""
    raise EOFError


_ALL = (_help, _schema, _rules, _load, _remove, _replace, _undo, _save, _export, _mode, _timer, _rows, _quit)
COMMANDS: dict[str, Callable[..., None]] = {"." + function.__name__[1:]: function for function in _ALL}
_SYNONYMS = {".exit": ".quit", ".q": ".quit", ".?": ".help", ".timing": ".timer", ".output": ".mode"}


def usage(name: str) -> str:
    words = [name]
    for each in list(inspect.signature(COMMANDS[name]).parameters.values())[1:]:
        word = "..." if each.kind is each.VAR_POSITIONAL else each.name.upper()
        words.append(word if each.default is each.empty else f"[{word}]")
    return " ".join(words)


def command(session: Session, line: str) -> None:
    stream = io.StringIO(line)
    words = shlex.shlex(stream, posix=True)
    words.whitespace_split, words.escape, words.commenters, words.quotes = True, "", "", "'\"`"
    try:
        name = "." + next(words).removeprefix(".")
        # What follows the two words of .replace is rule text, with quotes of its own.
        arguments = list(islice(words, 2 if name == ".replace" else None))
        arguments += filter(None, [stream.read().strip()])
    except ValueError:
        raise DataError("A quote is not closed.") from None
    name = _SYNONYMS.get(name, name)
    if name not in COMMANDS:
        raise DataError(f"There is no command {name}.{did_you_mean(name, COMMANDS) or ' .help lists them.'}")
    try:
        inspect.signature(COMMANDS[name]).bind(session, *arguments)
    except TypeError:
        raise DataError(f"Write it as: {usage(name)}") from None
    COMMANDS[name](session, *arguments)


def _choice(word: str, choices: tuple[str, ...]) -> str:
    if word.lower() not in choices:
        raise DataError(f'"{word}" is not one of: {", ".join(choices)}.')
    return word.lower()
