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

from rulewright.errors import DataError

MAX_TEXT = 1_000_000  # characters in one expression


class FeelError(DataError):
    """FEEL that does not parse, or that rules cannot say. The caller knows where it stands, and adds that."""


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
        text = _ESCAPE.sub(lambda hit: chr(int(hit[1][1:], 16)) if hit[1][1:] else _ESCAPED.get(hit[1], hit[1]), text)
        return text.encode("utf-16", "surrogatepass").decode("utf-16")  # Two escapes may make one character.
    except ValueError:
        raise FeelError(f"{token} has an escape that is no character") from None


class Parser:
    """Parses FEEL in which these names may stand."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_first_word: dict[str, list[re.Pattern[str]]] = {}
        for name in sorted(set(map(spaced, names)), key=len, reverse=True):
            first = _WORD.match(name)
            if first and (first[0] != name or name in _REFUSED):
                pattern = r"\s+".join(map(re.escape, name.split())) + r"(?!\w)"
                self._by_first_word.setdefault(first[0], []).append(re.compile(pattern))

    def parse(self, text: str, start: str = "expression") -> Tree[Token]:
        """The tree of an "expression", or of unary "tests"."""
        if len(text) > MAX_TEXT:
            raise FeelError(f"it is longer than the limit for an expression, {MAX_TEXT:,} characters")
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
            if kind == "word":
                names = (pattern.match(text, position) for pattern in self._by_first_word.get(spelt, ()))
                if name := next(filter(None, names), None):
                    found, spelt = name, spaced(name[0])
                elif spelt in _REFUSED:
                    raise FeelError(f"rules cannot say {_REFUSED[spelt]}")
                kind = _KEYWORDS.get(spelt, "NAME")
                if kind == "NAME" and tokens and tokens[-1].type == "NAME":  # The words of a name that is new here.
                    spelt = f"{tokens.pop()} {spelt}"
            elif kind == "sign":
                if spelt not in _SIGNS:
                    raise FeelError(f"this is not FEEL, as {spelt} is out of place")
                kind = _SIGNS[spelt]
            if kind != "space":
                tokens.append(Token(kind, spelt))
            position = found.end()
        return tokens


class _Given(Lexer):
    """Hands Lark the tokens that are already made."""

    def __init__(self, settings: object) -> None:
        pass

    def lex(self, tokens: list[Token]) -> Iterator[Token]:  # type: ignore[override]
        return iter(tokens)


@cache
def _lark() -> Lark:
    return Lark.open("feel.lark", __file__, parser="lalr", lexer=_Given, start=["expression", "tests"])
