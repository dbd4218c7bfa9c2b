"""The grammar's own tokens, for tools that read text which may be unfinished or wrong, such as the REPL."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from lark.lexer import BasicLexer, LexerThread

from rulewright.grammar.text.tables import lark_parser

UNKNOWN = "UNKNOWN"


class Token(NamedTuple):
    kind: str  # a terminal of rules.lark, or UNKNOWN
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def is_blank(self) -> bool:
        """Whether it is space or a comment, which the parser skips."""
        return self.kind == "COMMENT" or self.text.isspace()


def tokens(text: str, start: int = 0) -> Iterator[Token]:
    """All of the text from `start` on. A character that begins no token, such as an unclosed quote, is UNKNOWN.

    No parser says what it expects here, so tell a keyword by its text and not by its kind.
    """
    lexer = _lexer()
    state = LexerThread.from_text(lexer, text).state
    assert state is not None
    while start < len(text):
        # Unlike `lex`, `match` gives space and comments too, goes on past a slip, and spends no time counting lines.
        found, kind = lexer.match(state.text, start) or (text[start], UNKNOWN)
        yield Token(kind, found, start)
        start += len(found)


def significant_tokens(text: str) -> list[Token]:
    """The tokens, less space and comments."""
    return [token for token in tokens(text) if not token.is_blank]


@cache
def block_openers() -> frozenset[str]:
    """The words that open a statement which ends with its closing brace, and not with a full stop."""
    lark = lark_parser("start")
    statements = {rule.expansion[0] for rule in lark.rules if rule.origin.name == "_statement"}
    blocks = [rule for rule in lark.rules if rule.origin in statements and rule.expansion[-1].name == "RBRACE"]
    return frozenset(lark.get_terminal(rule.expansion[0].name).pattern.value for rule in blocks)


@cache
def _lexer() -> BasicLexer:
    return BasicLexer(lark_parser("start").lexer_conf)
