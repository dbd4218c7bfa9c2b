"""The REPL's dot commands. Each is a function, whose docstring is its help."""

from __future__ import annotations

import inspect
import io
import shlex
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from rulewright.cli.output import out, out_json, say
from rulewright.cli.output_answers import FORMATS, out_rows
from rulewright.cli.repl.session import Session
from rulewright.errors import DataError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.datalog.program import Program, program
from rulewright.grammar.datalog.types import firm
from rulewright.grammar.text.printer import identifier, print_statements, show
from rulewright.grammar.values import counted
from rulewright.kb.built_in import built_in
from rulewright.kb.rule_facts import BUILT_IN
from rulewright.kb.single_rules import clauses
from rulewright.kb.sqlite.history import title
from rulewright.kb.store import KnowledgeBase
from rulewright.records.write import whole_file

ENTRIES = """\
guarantees("c9", "c1").               Add a fact, a rule, or any other statement of the rule language
retract guarantees("c9", "c1")        Remove matching facts, or a rule of a relation
find watched(?who).                   Ask a query
SELECT ?r { ?f attr:rule ?r }         Ask in SPARQL
why watched("c1")                     Prove a fact; "why not" shows the rules that came closest
decide (age: 30, housing: "own")      Decide a record; "decide with (age: 40)" changes the last one
why risk                              Explain the last record's decision; or: why not risk = "good"
recommend risk = "good"               Find the cheapest changes that give the last record this outcome
advise                                List the action rules that apply to the last record"""
KEYS = "Tab completes. Alt-Enter starts a new line. Ctrl-C stops a query or clears the line. Ctrl-D leaves."
LONGEST_HOLDS = 70  # characters, so that a line of .schema fits a screen
MOST_DIGITS = 19  # Python refuses to read a very long number.


def _help(session: Session) -> None:
    """Show this"""
    lines = (f"{usage(name):38}{function.__doc__}" for name, function in COMMANDS.items())
    out("\n".join([ENTRIES, "", *lines, "", KEYS]))


class _SchemaRow(NamedTuple):
    name: str
    kind: str
    facts: int | None
    holds: str


def _schema(session: Session, name: str = "") -> None:
    """List the relations and attributes, or show one in full"""
    kb = session.kb
    with kb.snapshot():
        attributes = kb.rulebook.attributes
        logic = program(kb.rulebook.statements, kb.relations, complete=False)
        declarations = [each[name] for each in (kb.relations, attributes) if name in each]
        if declarations and session.mode == "table":
            return out(print_statements(declarations))
        rows = [*_relation_rows(kb, logic), *map(_attribute_row, attributes.values())]
    if name:
        known = [row.name for row in rows]
        if name not in known:
            raise DataError(f'There is no relation or attribute "{name}".{did_you_mean(name, known)}')
        rows = [row for row in rows if row.name == name]
    elif session.mode == "table":
        rows = [row._replace(holds=_shortened(row.holds)) for row in rows]
    rows.sort(key=lambda row: row.kind == "built in")
    out_rows(_SchemaRow._fields, rows, session.mode)


def _relation_rows(kb: KnowledgeBase, logic: Program) -> Iterator[_SchemaRow]:
    stored, ours = kb.relations, built_in(kb.rulebook)
    for name, labels in logic.columns.items():
        if name in ours and name in stored and stored[name] == BUILT_IN[name]:
            kind = "built in"
        else:
            kind = "derived" if name in logic.rules else "relation"
        typed = zip(map(identifier, labels), logic.typing.columns[name])
        holds = ", ".join(f"{label}: {column.type}" if firm(column) else label for label, column in typed)
        count = kb.count(name) if name in stored else len(logic.facts.get(name, ()))
        # Derived facts are not worked out for this list, so a count of 0 would mislead.
        yield _SchemaRow(name, kind, None if kind == "derived" and not count else count, holds)


def _attribute_row(attribute: m.Attribute) -> _SchemaRow:
    holds = show(attribute).removeprefix(f"attribute {identifier(attribute.name)}: ").removesuffix(".")
    return _SchemaRow(attribute.name, "attribute", None, " ".join(holds.split()))


def _shortened(text: str) -> str:
    return text if len(text) <= LONGEST_HOLDS else text[: LONGEST_HOLDS - len("...")] + "..."


def _rules(session: Session, name: str = "") -> None:
    """Print the rules, or those of one decision, score or relation"""
    statements = session.kb.rulebook.statements
    chosen = [each for each in statements if not name or title(each) == name]
    if name and not chosen:
        raise DataError(f'No statement is about "{name}".{did_you_mean(name, set(map(title, statements)) - {None})}')
    numbered = clauses(session.kb.rulebook, name) if name else ()
    if len(numbered) > 1 and session.mode == "table":
        numbers = {id(each): number for number, each in enumerate(numbered, 1)}
        chosen = [_with_number(each, numbers[id(each)]) if id(each) in numbers else each for each in chosen]
    text = print_statements(chosen)
    if session.mode == "json":
        out_json({"rules": text})
    elif chosen:
        out(text)
    else:
        say("There are no rules yet.")


def _with_number(statement: m.Statement, number: int) -> m.Statement:
    """A rule with its number in a comment, for `.remove` and `.replace`."""
    comments = statement.comments or m.Comments()
    beside = f" rule {number}" + (f":{comments.beside}" if comments.beside else "")
    return replace(statement, comments=comments._replace(beside=beside))


def _load(session: Session, file: str, *more: str) -> None:
    """Add rules, RDF or tables; a table's rows become facts named after its file"""
    results = session.kb.load_all([file, *more])
    loaded = "; ".join(f"{name}: {result}" for name, result in zip([file, *more], results))
    session.changed(f"Loaded {loaded}", [note for result in results for note in result.notes])


def _remove(session: Session, name: str, rule: str = "") -> None:
    """Remove a decision, score, attribute or relation, or just one RULE (its number or name)"""
    session.kb.remove(name, _number_or_word(rule) if rule else None)
    session.changed(f"Removed rule {rule} of {name}" if rule else f"Removed {name}")


def _replace(session: Session, name: str, rule: str, text: str) -> None:
    """Replace one RULE (its number or name) of a decision or relation with TEXT"""
    session.kb.replace_rule(name, _number_or_word(rule), text)
    session.changed(f"Replaced rule {rule} of {name}")


def _number_or_word(word: str) -> int | str:
    return int(word) if word.isdecimal() and len(word) <= MOST_DIGITS else word


def _new_path(file: str) -> Path:
    path = Path(file).expanduser()
    if path.exists():
        raise DataError(f"{file} exists, so it is left as it is. Name a new file.")
    return path


def _export(session: Session, file: str, decision: str = "") -> None:
    """Write a new file, in the format of its ending: .rules, .sql, .dmn, .xlsx, .ttl, ..."""
    from rulewright.exporting.export import export

    export(session.kb, _new_path(file), decision=decision or None)
    say(f"Wrote {file}.")


def _undo(session: Session) -> None:
    """Take back the last change"""
    if not session.changes:
        raise DataError("There is nothing to undo.")
    session.changed(f"Undone: {session.kb.undo()}", undone=True)


def _save(session: Session, file: str = "") -> None:
    """Save to a new knowledge base and continue there, or save the rules to a new .rules file"""
    if not file:
        say(f"{session.status}.")
    elif Path(file).suffix.lower() == ".rules":
        _save_rules(session, file)
    else:
        old, path = session.kb, _new_path(file)
        with whole_file(path) as draft:
            old.copy_to(draft)
        session.kb, session.changes = KnowledgeBase(path, create=False), []
        old.close()
        say(f"Saved to {file}. From here on, every change is saved there at once.")


def _save_rules(session: Session, file: str) -> None:
    kb = session.kb
    with whole_file(_new_path(file)) as draft:
        draft.write_bytes(str(kb.rulebook).encode())
    in_the_text = {show(each) for each in kb.rulebook.of(m.Fact) if each.atom.relation in kb.relations}
    left_out = sum(kb.count(name) for name in kb.relations if name not in BUILT_IN) - len(in_the_text)
    if left_out > 0:
        say(f"Wrote the rules to {file}. {counted(left_out, 'loaded fact')} cannot go in a file of rules.")
    else:
        session.written = frozenset(session.changes)
        say(f"Wrote the rules to {file}.")


def _mode(session: Session, format: str = "") -> None:
    """Print results as table, csv or json"""
    session.mode = _choice(format, FORMATS) if format else session.mode
    say(f"Results are shown as {session.mode}.")


def _timer(session: Session, state: str = "") -> None:
    """Say how long each entry takes: on or off"""
    session.timer = _choice(state, ("on", "off")) == "on" if state else not session.timer
    say(f"The timer is {'on' if session.timer else 'off'}.")


def _rows(session: Session, count: str) -> None:
    """Set how many answers of a find are shown: a number, or all"""
    limit = _number_or_word(count)
    if limit == "all":
        session.rows = None
    elif isinstance(limit, int) and limit > 0:
        session.rows = limit
    else:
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


def run_command(session: Session, line: str) -> None:
    stream = io.StringIO(line)
    words = shlex.shlex(stream, posix=True)
    words.whitespace_split = True
    words.quotes = "'\"`"
    words.escape = words.commenters = ""  # A backslash or a "#" may be part of a path.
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
