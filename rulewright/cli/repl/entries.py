"""Typed or piped text, cut into the entries that the REPL runs one at a time."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from rulewright.errors import Error
from rulewright.grammar.text.lexer import block_openers, significant_tokens, tokens
from rulewright.grammar.text.parser import Unfinished, read

VERBS = ("decide", "why", "recommend", "advise", "retract")

_FORMS = "select|ask|construct|describe"
_OUR_PREFIX = r"prefix\s+\w*:\s*<[^<>]*>\s*\."  # SPARQL's has no full stop.
_OPENERS = f"{_FORMS}|prefix|base|insert|delete|load|clear|drop"
_SPARQL = rf"(?!{_OUR_PREFIX})(?i:{_OPENERS})\b(?![(:]|\s*$)|SELECT\b|ASK\b|CONSTRUCT\b"
# The name of the group that matches is the entry's kind.
_START = re.compile(
    rf"(?P<dot>\.[a-z?]|(help|quit|exit)[ \t]*$)|(?P<sparql>{_SPARQL})|(?P<verb>({'|'.join(VERBS)})\b)|"
    r"(?P<modifier>(?i:(limit|offset)\s+\d|(order|group)\s+by\b))|(?P<find>find\b)|(?P<statement>)",
    re.M,
)
# SPARQL is another language, with strings of its own, and "#" inside its IRIs.
_SPARQL_STRING = r'"""[\s\S]*?"""|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])*\''
_SPARQL_MARKS = re.compile(rf'{_SPARQL_STRING}|<[^<>\s"{{}}]*>|#.*|[{{}};\n]|\bwhere\b|\bdescribe\b', re.I)
_CONSTRUCT_TEMPLATE = re.compile(r"([^{]*\s)?construct\s*\{", re.I)  # Its braces come before those of the pattern.
_MODIFIER = re.compile(r"\s*((where|from|group|having|order|limit|offset|values)\b|\{|;)", re.I)
# A verb needs no full stop, so it ends with its line, unless one of these is the last thing there.
_GOES_ON = frozenset({"if", "and", "or", "not", "for", "with", "retract", "recommend", ",", "=", "!=", "<=", ">="})

Kind = Literal["dot", "sparql", "modifier", "verb", "find", "statement"]


@dataclass(frozen=True)
class Entry:
    kind: Kind
    text: str  # A statement's includes its comments.
    line: int
    finished: bool


def entries(text: str) -> Iterator[Entry]:
    """Each entry in a text. One is not `finished` if the text, or the start of the next, cuts it short."""
    at, line = 0, 1
    while (start := _next_code(text, at)) < len(text):
        kind: Kind = _kind(text, start)
        if kind in ("dot", "modifier"):
            end, finished = _line_end(text, start), True
        else:
            end, finished = _sparql_end(text, start) if kind == "sparql" else _rule_end(text, start, kind)
        if kind == "statement":
            start -= len(text[at:start].lstrip())  # The comments above it and beside it are its own.
            end = _past_comment(text, end)
        yield Entry(kind, text[start:end].rstrip(), line + text.count("\n", at, start), finished)
        at, line = end, line + text.count("\n", at, end)


def is_ready(text: str) -> bool:
    """Whether Enter should run this text: it is whole, or is already wrong, or ends in a blank line."""
    found = list(entries(text))
    if not found or found[-1].finished:
        return True
    last = found[-1]
    blank_ending = r"\n\s*\n\s*$" if "{" in last.text else r"\n\s*$"  # A block may hold one blank line.
    if re.search(blank_ending, text):
        return True
    marks = [token.text for token in significant_tokens(last.text)]
    if marks.count("{") > marks.count("}"):  # A slip inside a block can still be mended.
        return False
    try:
        any_prefix = dict.fromkeys(re.findall(r"(\w*):\w", last.text), "urn:")  # The session knows the real ones.
        read(last.text if last.kind in ("find", "statement") else "", prefixes=any_prefix)
    except Error as error:
        return not isinstance(error, Unfinished)
    return False


def _next_code(text: str, at: int) -> int:
    """Where the space and the comments from `at` on come to an end."""
    return next((token.start for token in tokens(text, at) if not token.is_blank), len(text))


def _line_end(text: str, at: int) -> int:
    found = text.find("\n", at)
    return len(text) if found < 0 else found


def _past_comment(text: str, at: int) -> int:
    """The end of the comment that follows on this line, or else `at`."""
    for token in tokens(text, at):
        if token.kind == "COMMENT":
            return token.end
        if not token.is_blank or "\n" in token.text:
            break
    return at


def _kind(text: str, at: int) -> Kind:
    return found.lastgroup if (found := _START.match(text, at)) else "statement"  # type: ignore[return-value]


def _rule_end(text: str, start: int, kind: Kind) -> tuple[int, bool]:
    """Where an entry in the rule language ends, and whether it is finished."""
    ends_with_brace = next(tokens(text, start)).text in block_openers()
    braces = brackets = 0
    last = ""

    def is_whole_verb() -> bool:
        return kind == "verb" and braces <= 0 and brackets <= 0 and last not in _GOES_ON

    for token in tokens(text, start):
        if not token.is_blank:
            last = token.text
            braces += (last == "{") - (last == "}")
            brackets += (last == "(") - (last == ")")
            # ".5" is a slip for "0.5", which the parser explains if it gets the whole entry.
            is_full_stop = last == "." and not text[token.end : token.end + 1].isdigit()
            if braces <= 0 and (is_full_stop or (last == "}" and ends_with_brace)):
                return token.end, True
        elif "\n" in token.text:
            if is_whole_verb():
                return token.start, True
            # What starts a line with a command is not swallowed by an entry that lacks its end.
            following = _kind(text, token.end) if token.text.endswith("\n") else "statement"
            is_dot_command = following == "dot" and text.startswith(".", token.end)
            if is_dot_command or (following not in ("statement", "modifier") and braces <= 0 and brackets <= 0):
                return token.start, False
    return len(text), is_whole_verb()


def _sparql_end(text: str, start: int) -> tuple[int, bool]:
    """A query ends with the line that closes its last brace, unless the next line goes on with it."""
    depth, closed = 0, False
    groups_left = 2 if _CONSTRUCT_TEMPLATE.match(text, start) else 1
    for mark in _SPARQL_MARKS.finditer(text, start):
        word = mark[0].lower()
        depth += (word == "{") - (word == "}")
        groups_left -= word == "}" and depth == 0
        # DESCRIBE needs no braces, unless a WHERE follows.
        closed = word == "describe" or (closed and word != "where") or groups_left <= 0
        if word == ";" and depth <= 0:
            return mark.end(), True
        if word == "\n" and depth <= 0 and closed and not _MODIFIER.match(text, mark.end()):
            return mark.start(), True
        if word == "\n" and _kind(text, mark.end()) in ("dot", "find", "verb"):
            return mark.start(), False
    return len(text), closed and depth <= 0
