"""FEEL text as a parse tree.

A name may hold spaces, keywords and signs, as `Pre-bureau risk and cost` does. So, as the standard says, the longest
name that the model knows is taken wherever one starts.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from lark import Lark, Token, Tree, UnexpectedToken
from lark.lexer import Lexer

from rulewright.errors import DataError, LimitError

MAX_TEXT = 1_000_000  # characters in one expression
MAX_NAME = 1_000  # characters


class FeelError(DataError):
    """FEEL that does not parse, or that rules cannot say. The caller knows where it stands, and adds that."""


class FeelLimitError(FeelError, LimitError):
    """FEEL past a limit of size or depth."""


_WORD = re.compile(r"(?:[^\W\d]|\?)[\w?\u0300-\u036f]*")
_TOKEN = re.compile(
    rf"""(?P<space>\s+|//[^\n]*|/\*.*?(?:\*/|\Z))
    |(?P<NUMBER>(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
    |(?P<STRING>"(?:[^"\\]|\\.)*")
    |(?P<word>{_WORD.pattern})
    |(?P<COMPARISON><=|>=|!=|[<>=])
    |(?P<_EMPTY>\[\s*\])
    |(?P<OPEN_END>\[(?=\s*(?:$|[,)]|(?:and|or|then|else)\b)))
    |(?P<sign>\*\*|\.\.|.)""",
    re.VERBOSE | re.DOTALL,
)
_SIGNS = {"+": "PLUS", "-": "MINUS", "*": "TIMES", "/": "TIMES", "**": "_POWER", ".": "_DOT", "..": "_DOTS"}
_SIGNS |= {"(": "LPAR", ")": "RPAR", "[": "LSQB", "]": "RSQB", "{": "_LBRACE", "}": "_RBRACE"}
_SIGNS |= {",": "_COMMA", ":": "_COLON", "@": "_AT"}
_KEYWORDS = {word: f"_{word.upper()}" for word in ("or", "and", "between", "in", "if", "then", "else")}
_KEYWORDS |= dict.fromkeys(("true", "false", "null"), "CONSTANT")
_REFUSED = {
    "for": 'a "for" loop',
    "some": 'a "some" test',
    "every": 'an "every" test',
    "function": "a function that is defined within an expression",
    "instance": 'an "instance of" test',
}
RESERVED = frozenset({*_KEYWORDS, *_REFUSED, "return", "satisfies", "of", "external", "not"})

_SPACES = re.compile(r"\s+")
_NAME_PIECE = re.compile(r"\s*(?:\w+|\S)")  # a word or a sign, with the spaces before it
_ESCAPE = re.compile(r"""\\(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{6}|["'\\nrt])""")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}


def spaced(name: str) -> str:
    """A name with single spaces, as FEEL compares names."""
    return " ".join(name.split())


def unquoted(token: str) -> str:
    """The text that a string literal stands for."""
    text = token[1:-1]
    if "\\" not in text:
        return text
    try:
        text = _ESCAPE.sub(_escaped_character, text)
        return text.encode("utf-16", "surrogatepass").decode("utf-16")  # Two escapes may make one character.
    except ValueError:
        raise FeelError(f"{token} has an escape that is no character") from None


def _escaped_character(escape: re.Match[str]) -> str:
    letter, hex_digits = escape[1][0], escape[1][1:]
    return chr(int(hex_digits, 16)) if hex_digits else _ESCAPED.get(letter, letter)


class Parser:
    """Parses FEEL in which these names may stand."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = {name for name in map(spaced, names) if len(name) <= MAX_NAME}
        # Each name up to the end of each of its words and signs, so that a search can stop where no name goes on.
        self._beginnings = {name[: piece.end()] for name in self._names for piece in _NAME_PIECE.finditer(name)}

    def parse(self, text: str, start: str = "expression") -> Tree[Token]:
        """The tree of an "expression", or of unary "tests"."""
        if len(text) > MAX_TEXT:
            raise FeelLimitError(f"it is longer than the limit for an expression, {MAX_TEXT:,} characters")
        tokens: Any = self._tokens(text)
        try:
            return _lark().parse(tokens, start)
        except UnexpectedToken as error:
            fault = "it ends too soon" if error.token.type == "$END" else f"{error.token.value} is out of place"
            raise FeelError(f"this is not FEEL, as {fault}") from None

    def _tokens(self, text: str) -> list[Token]:
        tokens: list[Token] = []
        position = 0
        while found := _TOKEN.match(text, position):
            kind, spelt = str(found.lastgroup), found[0]
            position = found.end()
            if kind == "word":
                position = max(position, self._end_of_known_name(text, found.start()))
                self._add_word(tokens, spaced(text[found.start() : position]))
            elif kind == "sign":
                if spelt not in _SIGNS:
                    raise FeelError(f"this is not FEEL, as {spelt} is out of place")
                tokens.append(Token(_SIGNS[spelt], spelt))
            elif kind != "space":
                tokens.append(Token(kind, spelt))
        return tokens

    def _end_of_known_name(self, text: str, start: int) -> int:
        """Where the longest known name that starts here ends. If there is none, that is at the start."""
        name, position, end = "", start, start
        while piece := _NAME_PIECE.match(text, position):
            name += _SPACES.sub(" ", piece[0])
            position = piece.end()
            if name not in self._beginnings:
                break
            if name in self._names:
                end = position
        return end

    def _add_word(self, tokens: list[Token], word: str) -> None:
        """Add a keyword or a name. Words in a row that are neither make one name, such as a new entry has."""
        if word in _REFUSED and word not in self._names:
            raise FeelError(f"rules cannot say {_REFUSED[word]}")
        kind = _KEYWORDS.get(word, "NAME")
        if kind == "NAME" and tokens and tokens[-1].type == "NAME":
            word = f"{tokens.pop()} {word}"
        if len(word) > MAX_NAME:
            raise FeelLimitError(f"a name is longer than the limit, {MAX_NAME:,} characters")
        tokens.append(Token(kind, word))


class _Given(Lexer):
    """Hands Lark the tokens that are already made."""

    def __init__(self, settings: object) -> None:
        pass

    def lex(self, tokens: list[Token]) -> Iterator[Token]:  # type: ignore[override]
        return iter(tokens)


@cache
def _lark() -> Lark:
    return Lark.open("feel.lark", __file__, parser="lalr", lexer=_Given, start=["expression", "tests"])
