"""The REPL's line editor: highlighting, completion, history, and when Enter runs what is typed."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.filters import has_focus
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.lexers import Lexer

from rulewright.cli.commands.query import FORMATS
from rulewright.cli.output import harmless
from rulewright.cli.repl.dot_commands import COMMANDS
from rulewright.cli.repl.entries import TEXT, VERBS, is_ready
from rulewright.cli.repl.session import Session
from rulewright.errors import Error
from rulewright.grammar import model as m
from rulewright.grammar.datalog.goals import matches
from rulewright.grammar.datalog.program import program
from rulewright.grammar.text.printer import AGGREGATES, OPENERS, RESERVED, identifier, literal
from rulewright.grammar.walk import outcomes
from rulewright.kb.sqlite.history import title

KEYWORDS = sorted({*RESERVED, *OPENERS, *AGGREGATES, *VERBS, "missing", "with"})
SPARQL_WORDS: tuple[str, ...] = (
    "SELECT",
    "ASK",
    "CONSTRUCT",
    "DESCRIBE",
    "PREFIX",
    "WHERE",
    "DISTINCT",
    "AS",
    "FILTER",
    "OPTIONAL",
)
SPARQL_WORDS += ("UNION", "GROUP", "ORDER", "BY", "LIMIT")
MOST = 200  # completions offered
MOST_READ = 200_000  # facts in a relation whose values are offered

_NAME = r"(?:`[^`\n]*`|[^\W\d]\w*)"
_STYLES = {
    "ansigreen": rf'{TEXT}|"[^"]*$|<\w+:[^<>\s]*>',
    "ansibrightblack italic": "#.*",
    "ansicyan": r"\?\w+",
    "ansiblue bold": rf"^\.\w+|\b(?:{'|'.join([*KEYWORDS, *SPARQL_WORDS])})\b(?!:)",
    "bold": r"\b(?:rel|attr):\w*|[^\W\d]\w*(?=\()",
    "": r"[^\W\d]\w*",
    "ansimagenta": r"\d[\d-]*(?:\.\d+)?",
}
_TOKEN = re.compile("|".join(f"({pattern})" for pattern in _STYLES.values()) + "|(.)")


class Highlighter(Lexer):
    def lex_document(self, document: Document) -> Callable[[int], StyleAndTextTuples]:
        styles = [*_STYLES, ""]
        return lambda line: [
            (styles[(each.lastindex or 0) - 1], each[0]) for each in _TOKEN.finditer(document.lines[line])
        ]


class Names(Completer):
    """Completes what fits at the cursor, from the knowledge base as it is now."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.stamp: object = None

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        text = document.text_before_cursor
        if path := re.fullmatch(r"\s*\.(?:load|save)\s(?:.*\s)?(\S*)", text):
            yield from PathCompleter(expanduser=True).get_completions(Document(path[1]), complete_event)
            return
        # The word being typed starts at a quote that is still open, or else after the last space or mark.
        masked = re.sub(TEXT, lambda found: "_" * len(found[0]), text)
        word = re.search(r'["`][^\n]*$|(?:^\s*\.|\?|\b(?:rel|attr):)?\w*$', masked)
        before, typed = text[: word.start() if word else None], text[word.start() :].lstrip() if word else ""
        with suppress(Error):
            self._refresh()
            start = typed.lstrip('"`').casefold()
            fitting = (each for each in self._choices(before, typed) if each.lstrip('"`').casefold().startswith(start))
            for each in list(dict.fromkeys(fitting))[:MOST]:
                yield Completion(each, -len(typed), harmless(each))

    def _refresh(self) -> None:
        kb = self.session.kb
        if self.stamp != (kb, kb.stamp):
            self.rulebook, self.stored = kb.rulebook, kb.relations
            self.logic = program(self.rulebook.statements, self.stored, complete=False)
            self.stamp = kb, kb.stamp

    def _choices(self, before: str, typed: str) -> Iterable[str]:
        rulebook, columns = self.rulebook, self.logic.columns
        if typed.startswith("."):
            return COMMANDS
        if dot := re.fullmatch(r"\s*(\.\w+)\s+", before):
            named = map(identifier, filter(None, [*map(title, rulebook.statements), *columns]))
            return {".mode": FORMATS, ".timer": ("on", "off"), ".rows": ("all",)}.get(dot[1], named)
        if typed.startswith("?"):
            return re.findall(r"\?\w+", before)
        if typed.startswith("rel:"):
            return (f"rel:{name}" for name in columns if name.isidentifier())
        if typed.startswith("attr:"):
            return (f"attr:{name}" for each in columns.values() for name in each if name.isidentifier())
        if arc := re.search(r"attr:(\w+)\s+$", before):
            return self._values((name, each.index(arc[1])) for name, each in columns.items() if arc[1] in each)
        relation, given = _enclosing(before)
        named_value = re.search(rf"({_NAME})\s*(?::|[=<>]|!=|<=|>=|\sin\s*\([^()]*)\s*$", before)
        name = named_value[1].strip("`") if named_value else ""
        if relation in columns and name in columns[relation]:
            return self._values([(relation, columns[relation].index(name))])
        if name in rulebook.attributes:
            return map(literal, _domain(rulebook.attributes[name]))
        if name in rulebook.decisions:
            return map(literal, outcomes(rulebook.decisions[name]))
        if relation in columns:
            labels = [f"{identifier(each)}: " for each in columns[relation] if f"{identifier(each)}:" not in given]
            values = self._values([(relation, given.count(","))]) if ":" not in given else []
            return values if typed.startswith('"') else [*labels, *values]
        if (re.match(r"\s*(decide|advise)\b", before) and "(" in before) or relation in ("for", "with"):
            return (label for each in rulebook.attributes if (label := f"{identifier(each)}: ") not in before)
        names = map(identifier, [*rulebook.decisions, *rulebook.attributes, *rulebook.scores])
        return [*(identifier(name) + "(" for name in columns), *names, *KEYWORDS, *SPARQL_WORDS, "rel:", "attr:"]

    def _values(self, places: Iterable[tuple[str, int]]) -> list[str]:
        """The values that these columns list or hold. A derived one is taken to hold those of what its rules read."""
        kb, logic, waiting, found = self.session.kb, self.logic, list(places), set[Any]()
        for relation, at in waiting:
            if at >= len(logic.columns.get(relation, ())):
                continue
            found.update(
                _domain(logic.typing.columns[relation][at]), (row[at] for row in logic.facts.get(relation, ()))
            )
            if relation in self.stored and kb.count(relation) <= MOST_READ:
                found.update(value for (value,) in kb.rows(relation, [logic.columns[relation][at]]))
            for rule in logic.rules.get(relation, ()):
                term = rule.head.terms[at]
                found.add(term.value if isinstance(term, m.Const) else None)
                reads = [(g.relation, g.terms.index(term)) for g in matches(rule.body) if term in g.shared]
                waiting += [each for each in reads if each not in waiting]
        return sorted(map(literal, found - {None}))


def _domain(attribute: m.Attribute) -> Iterable[m.Value]:
    return attribute.values or ((True, False) if attribute.type == "boolean" else ())


def _enclosing(before: str) -> tuple[str, str]:
    """The name before the bracket that is still open, and what stands after that bracket, less its strings."""
    text = re.sub(TEXT, lambda found: found[0] if found[0][0] == "`" else '""', before)
    while (closed := re.sub(r"\([^()]*\)", "", text)) != text:
        text = closed
    found = re.search(rf"({_NAME})\s*\(([^()]*)$", text)
    return (found[1].strip("`"), found[2]) if found else ("", "")


def _history() -> History:
    """Entries can hold people's records, so only their owner may read the file."""
    try:
        folder = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "rulewright"
        file = Path(os.environ.get("RULEWRIGHT_HISTORY", folder / "history"))
        file.parent.mkdir(parents=True, exist_ok=True)
        os.close(os.open(file, os.O_CREAT | os.O_RDWR, 0o600))
    except (OSError, RuntimeError):
        return InMemoryHistory()
    return FileHistory(file)


def editor(session: Session) -> PromptSession[str]:
    keys = KeyBindings()

    @keys.add("enter", filter=has_focus("DEFAULT_BUFFER"))
    def enter(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        chosen = buffer.complete_state and buffer.complete_state.current_completion
        buffer.complete_state = None
        if is_ready(buffer.text):
            buffer.validate_and_handle()
        elif not chosen:
            buffer.newline()

    @keys.add("escape", "enter")
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.newline()

    return PromptSession(
        "rw> ",
        multiline=True,
        prompt_continuation="..> ",
        lexer=Highlighter(),
        completer=Names(session),
        complete_while_typing=False,
        history=_history(),
        key_bindings=keys,
        bottom_toolbar=lambda: harmless(session.status),
    )
