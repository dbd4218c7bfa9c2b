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

from rulewright.cli.output import harmless, say
from rulewright.cli.output_answers import FORMATS
from rulewright.cli.repl.dot_commands import COMMANDS
from rulewright.cli.repl.entries import VERBS, is_ready
from rulewright.cli.repl.running import run
from rulewright.cli.repl.session import Session
from rulewright.errors import Error
from rulewright.grammar import model as m
from rulewright.grammar.datalog.goals import matches
from rulewright.grammar.datalog.program import program
from rulewright.grammar.text.lexer import UNKNOWN, Token, significant_tokens, tokens
from rulewright.grammar.text.printer import AGGREGATES, OPENERS, RESERVED, identifier, literal
from rulewright.grammar.walk import outcomes
from rulewright.kb.sqlite.history import title

KEYWORDS = sorted({*RESERVED, *OPENERS, *AGGREGATES, *VERBS, "missing", "with"})
SPARQL_WORDS = (
    *("SELECT", "ASK", "CONSTRUCT", "DESCRIBE", "PREFIX", "WHERE", "DISTINCT", "AS"),
    *("FILTER", "OPTIONAL", "UNION", "GROUP", "ORDER", "BY", "LIMIT"),
)
MOST_OFFERED = 200  # completions
MOST_READ = 200_000  # facts in a relation whose values are offered
ROWS_SHOWN = 200  # of a query's answers, until .rows says otherwise

_TEXT_STYLE, _KEYWORD_STYLE, _RELATION_STYLE = "ansigreen", "ansiblue bold", "bold"
_STYLES = {
    "STRING": _TEXT_STYLE,
    "QUOTED": _TEXT_STYLE,
    "COMMENT": "ansibrightblack italic",
    "VARIABLE": "ansicyan",
    "NUMBER": "ansimagenta",
    "DATE": "ansimagenta",
}
# What may be typed here but is not the rule language, with its style: a dot command, and SPARQL's names.
_FOREIGN = {
    re.compile(r"^\.\w+"): _KEYWORD_STYLE,
    re.compile(r"<\w+:[^<>\s]*>"): _TEXT_STYLE,
    re.compile(r"(rel|attr):\w*"): _RELATION_STYLE,
}


class Highlighter(Lexer):
    def lex_document(self, document: Document) -> Callable[[int], StyleAndTextTuples]:
        return lambda number: list(_styled(document.lines[number]))


def _styled(line: str) -> Iterator[tuple[str, str]]:
    at = 0
    while at < len(line):
        style, text = _next_styled(line, at)
        yield style, text
        at += len(text)


def _next_styled(line: str, at: int) -> tuple[str, str]:
    """The style and the text of the piece that starts here."""
    for pattern, style in _FOREIGN.items():
        if found := pattern.match(line, at):
            return style, found[0]
    token = next(tokens(line, at))
    if _is_open_quote(token):
        return _TEXT_STYLE, line[at:]
    if token.text in KEYWORDS or token.text in SPARQL_WORDS:
        return _KEYWORD_STYLE, token.text
    if token.text.isidentifier() and line.startswith("(", token.end):
        return _RELATION_STYLE, token.text
    return _STYLES.get(token.kind, ""), token.text


def _is_open_quote(token: Token) -> bool:
    return token.kind == UNKNOWN and token.text in '"`'


class Names(Completer):
    """Completes what fits at the cursor, from the knowledge base as it is now."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.stamp: object = None

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        text = document.text_before_cursor
        if path := re.fullmatch(r"\s*\.(?:load|save|export)\s(?:.*\s)?(\S*)", text):
            yield from PathCompleter(expanduser=True).get_completions(Document(path[1]), complete_event)
            return
        word_start = _word_start(text)
        before, typed = text[:word_start], text[word_start:].lstrip()
        with suppress(Error):
            self._refresh()
            start = typed.lstrip('"`').casefold()
            fitting = (each for each in self._choices(before, typed) if each.lstrip('"`').casefold().startswith(start))
            for each in list(dict.fromkeys(fitting))[:MOST_OFFERED]:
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
        name = _awaiting_value(before)
        if relation in columns and name in columns[relation]:
            return self._values([(relation, columns[relation].index(name))])
        if name in rulebook.attributes:
            return map(literal, _domain(rulebook.attributes[name]))
        if name in rulebook.decisions:
            return map(literal, outcomes(rulebook.decisions[name]))
        if relation in columns:
            named_already = [_name(token) for token in given if token.kind == "LABEL"]
            labels = [f"{identifier(each)}: " for each in columns[relation] if each not in named_already]
            position = sum(token.text == "," for token in given)
            values = [] if named_already else self._values([(relation, position)])
            return values if typed.startswith('"') else [*labels, *values]
        if (re.match(r"\s*(decide|advise)\b", before) and "(" in before) or relation in ("for", "with"):
            return (label for each in rulebook.attributes if (label := f"{identifier(each)}: ") not in before)
        names = map(identifier, [*rulebook.decisions, *rulebook.attributes, *rulebook.scores])
        return [*(identifier(name) + "(" for name in columns), *names, *KEYWORDS, *SPARQL_WORDS, "rel:", "attr:"]

    def _values(self, places: Iterable[tuple[str, int]]) -> list[str]:
        """The values that these columns list or hold. A derived one is taken to hold those of what its rules read."""
        kb, logic = self.session.kb, self.logic
        found: set[Any] = set()
        waiting = list(places)
        for relation, at in waiting:  # It grows as we go.
            if at >= len(logic.columns.get(relation, ())):
                continue
            found.update(_domain(logic.typing.columns[relation][at]))
            found.update(row[at] for row in logic.facts.get(relation, ()))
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


def _word_start(text: str) -> int:
    """Where the word being typed starts: at its opening quote, or else after the last space or mark."""
    for token in tokens(text, text.rfind("\n") + 1):
        if _is_open_quote(token) or (token.kind in ("STRING", "QUOTED") and token.end == len(text)):
            return token.start
    word = re.search(r"(?:^\s*\.|\?|\b(?:rel|attr):)?\w*\Z", text)
    return word.start() if word else len(text)


def _name(token: Token) -> str:
    """The name in a token, less its backticks and a label's colon."""
    return token.text.removesuffix(":").rstrip().strip("`")


def _open_bracket(found: list[Token]) -> int | None:
    """The position among these tokens of the last round bracket that is still open."""
    opened = []
    for at, token in enumerate(found):
        if token.text == "(":
            opened.append(at)
        elif token.text == ")" and opened:
            opened.pop()
    return opened[-1] if opened else None


def _enclosing(before: str) -> tuple[str, list[Token]]:
    """The name before the bracket that is still open, and the tokens after that bracket."""
    found = significant_tokens(before)
    bracket = _open_bracket(found)
    return (_name(found[bracket - 1]), found[bracket + 1 :]) if bracket else ("", [])


def _awaiting_value(before: str) -> str:
    """The name whose value comes next, as after `name:`, `name >=` or `name in (1,`. Empty if there is none."""
    found = significant_tokens(before)
    if found and found[-1].kind == "LABEL":
        return _name(found[-1])
    if len(found) > 1 and found[-1].kind == "COMPARISON":
        return _name(found[-2])
    bracket = _open_bracket(found)
    if bracket and bracket > 1 and found[bracket - 1].text == "in":
        return _name(found[bracket - 2])
    return ""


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


def _editor(session: Session) -> PromptSession[str]:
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


def converse(session: Session) -> None:
    """Prompt for entries and run them, until the user leaves."""
    say(f"{session.status}. Type .help for help.")
    editor = _editor(session)
    session.rows = ROWS_SHOWN
    has_warned = False
    while True:
        text = ""  # It stays empty if it is the prompt that is interrupted or fails.
        try:
            text = editor.prompt()
            run(session, text)
            has_warned = False
        except KeyboardInterrupt:
            if text:
                say("\nStopped.")
        except EOFError:
            if has_warned or not session.unsaved:
                return
            say(f"{session.status}. To leave without saving, do that again.")
            has_warned = True
        except Exception as error:  # Not even a fault of ours may cost the user what is only in memory.
            if not text:
                raise
            say(f"Error: {type(error).__name__}: {error}. This is a fault in Rulewright.")
