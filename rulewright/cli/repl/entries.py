"""Typed or piped text, cut into the entries that the REPL runs one at a time."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from rulewright.errors import Error
from rulewright.grammar.text.parser import Unfinished, read

VERBS = ("decide", "why", "recommend", "advise", "retract")
TEXT = r'"(?:\\.|[^"\\\n])*"|`(?:\\.|[^`\\\n])*`'

_FORMS = "select|ask|construct|describe"
_SPARQL = rf"(?i:{_FORMS}|prefix|base|insert|delete|load|clear|drop)\b(?![(:]|\s*$)|SELECT\b|ASK\b|CONSTRUCT\b"
_START = re.compile(
    rf"(?P<dot>\.[a-z?]|(help|quit|exit)[ \t]*$)|(?P<sparql>{_SPARQL})|(?P<verb>({'|'.join(VERBS)})\b)|"
    r"(?P<find>find\b)|(?P<statement>)",
    re.M,
)
_SPACE = re.compile(r"(?:\s+|#.*)*")
_RULE_MARKS = re.compile(rf"{TEXT}|#.*|\.(?!\d)|[(){{}}\n]")
_SPARQL_MARKS = re.compile(
    rf'"""[\s\S]*?"""|{TEXT}|\'(?:\\.|[^\'\\\n])*\'|<[^<>\s"{{}}]*>|#.*|[{{}};\n]|\bwhere\b|\bdescribe\b', re.I
)
_MODIFIER = re.compile(r"\s*((where|from|group|having|order|limit|offset|values)\b|\{|;)", re.I)
_GOES_ON = re.compile(r"(\b(and|or|not|for|with|retract|recommend)|[,=])\s*$")
_REST_OF_LINE = re.compile(r"[ \t]*(#.*)?")

Kind = Literal["dot", "sparql", "verb", "find", "statement"]


@dataclass(frozen=True)
class Entry:
    kind: Kind
    text: str  # A statement's includes its comments.
    line: int
    finished: bool


def entries(text: str) -> Iterator[Entry]:
    """Each entry in a text. One is not `finished` if the text, or the start of the next, cuts it short."""
    at, line = 0, 1
    while (start := _after(_SPACE, text, at)) < len(text):
        kind: Kind = _kind(text, start)
        if kind == "dot":
            end, finished = _after(re.compile(".*"), text, start), True
        else:
            end, finished = _sparql_end(text, start) if kind == "sparql" else _rule_end(text, start, kind)
        if kind == "statement":
            start, end = _after(re.compile(r"\s*"), text, at), _after(_REST_OF_LINE, text, end)
        yield Entry(kind, text[start:end].rstrip(), line + text.count("\n", at, start), finished)
        at, line = end, line + text.count("\n", at, end)


def is_ready(text: str) -> bool:
    """Whether Enter should run this text: it is whole, or is already wrong, or ends in a blank line."""
    last = next(reversed(list(entries(text))), None)
    if last is None or last.finished or re.search(r"\n\s*\n\s*$" if "{" in last.text else r"\n\s*$", text):
        return True
    if last.text.count("{") > last.text.count("}"):  # A slip inside a block can still be mended.
        return False
    try:
        read(last.text if last.kind in ("find", "statement") else "")
    except Error as error:
        return not isinstance(error, Unfinished)
    return False


def _after(pattern: re.Pattern[str], text: str, at: int) -> int:
    return found.end() if (found := pattern.match(text, at)) else at


def _kind(text: str, at: int) -> Kind:
    return found.lastgroup if (found := _START.match(text, at)) else "statement"  # type: ignore[return-value]


def _rule_end(text: str, start: int, kind: Kind) -> tuple[int, bool]:
    braces = brackets = 0
    line, last = start, ""
    for mark in _RULE_MARKS.finditer(text, start):
        braces += (mark[0] == "{") - (mark[0] == "}")
        brackets += (mark[0] == "(") - (mark[0] == ")")
        if mark[0][0] == "#":
            last, line = text[line : mark.start()].strip() or last, mark.end()
        elif braces <= 0 and (mark[0] == "." or (mark[0] == "}" and not _is_domain(text, start))):
            return mark.end(), True
        elif mark[0] == "\n":
            last, line = text[line : mark.start()].strip() or last, mark.end()
            if kind == "verb" and braces <= 0 >= brackets and not _GOES_ON.search(last):
                return mark.start(), True
            # What starts a line with a command is not swallowed by an entry that lacks its end.
            following = _kind(text, mark.end()) if mark.end() < len(text) else "statement"
            if text.startswith(".", mark.end()) and following == "dot":
                return mark.start(), False
            if following != "statement" and braces <= 0 >= brackets:
                return mark.start(), False
    return len(text), kind == "verb" and braces <= 0 >= brackets and not _GOES_ON.search(text[line:].strip() or last)


def _is_domain(text: str, start: int) -> bool:
    return not text.startswith(("score", "decision"), start)


def _sparql_end(text: str, start: int) -> tuple[int, bool]:
    """A query ends with the line that closes its last brace, unless the next line goes on with it."""
    depth, closed = 0, False
    needed = 2 if re.compile(r"([^{]*\s)?construct\s*\{", re.I).match(text, start) else 1
    for mark in _SPARQL_MARKS.finditer(text, start):
        word = mark[0].lower()
        depth += (word == "{") - (word == "}")
        needed -= word == "}" and depth == 0
        closed = word == "describe" or (closed and word != "where") or needed <= 0
        if word == ";" and depth <= 0:
            return mark.end(), True
        if word == "\n" and depth <= 0 and closed and not _MODIFIER.match(text, mark.end()):
            return mark.start(), True
        if word == "\n" and _kind(text, mark.end()) in ("dot", "find", "verb"):
            return mark.start(), False
    return len(text), closed and depth <= 0
