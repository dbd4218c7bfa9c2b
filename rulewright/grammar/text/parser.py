"""Rule text to statements."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, cast

from lark import Token, UnexpectedCharacters, UnexpectedToken

from rulewright.errors import DataError, LimitError, RuleError
from rulewright.grammar import model as m
from rulewright.grammar.checking import limits
from rulewright.grammar.checking.statements import check
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.stale_counts import without_stale_counts
from rulewright.grammar.terms import LOCAL_NAME, STANDARD_PREFIXES
from rulewright.grammar.text.comments import attach_comments
from rulewright.grammar.text.plain_rules import PlainRules
from rulewright.grammar.text.positions import as_condition, defined_relations, relations_first
from rulewright.grammar.text.syntax_errors import Unfinished, explain
from rulewright.grammar.text.tables import lark_parser
from rulewright.grammar.text.transformer import PREFIXES, SOURCE, at
from rulewright.machine import without_collecting_garbage

__all__ = ["Unfinished", "parse", "parse_condition", "read"]

PLAIN_RULE = "PLAIN_RULE"  # The token that stands for a whole rule from `plain_rules.py`.
_BLOCK_STEPS = {"{": 1, "}": -1}
_BRACKET_STEPS = {"(": 1, "[": 1, ")": -1, "]": -1}


@without_collecting_garbage()
def parse(text: str, *, file: str | None = None, known: Rulebook | None = None) -> Rulebook:
    """The checked rulebook that this text states.

    Args:
        text: Rules in the rule language.
        file: The name of the file that they came from, for error messages.
        known: A rulebook whose attributes, decisions, relations and prefixes the text may use.
    """
    statements = read(text, file, {each.name: each.iri for each in known.of(m.Prefix)} if known else None)
    for statement in statements:
        if isinstance(statement, m.Query):
            raise RuleError('"find" asks a question, so it goes in a query and not among rules.', statement.place)
    rulebook = Rulebook(cast(tuple[m.Statement, ...], tuple(statements)))
    rulebook = rulebook.beside(defined_relations(known.statements)) if known else rulebook
    check(rulebook, known=known)
    return without_stale_counts(rulebook, known)


@without_collecting_garbage()
def read(text: str, file: str | None = None, prefixes: Mapping[str, str] | None = None) -> list[m.Statement | m.Query]:
    """The statements and queries in this text, parsed but not checked. It may use these `prefixes` of IRIs."""
    statements, plain_ids = _run(text, file, "start", prefixes)
    limits.check_depth(statements, skip=plain_ids)
    attach_comments(statements, text)
    return list(relations_first(tuple(statements), defined_relations(statements)))


def parse_condition(text: str, prefixes: Mapping[str, str] | None = None) -> m.Condition:
    """One condition, parsed but not checked."""
    parsed, _ = _run(text, None, "condition", prefixes)
    condition = as_condition(parsed)
    limits.check_depth([condition])
    return condition


def _run(text: str, file: str | None, start: str, known: Mapping[str, str] | None) -> tuple[Any, set[int]]:
    """What the grammar's rule `start` gives, and the `id`s of the rules in it that were read as plain ones."""
    text = _normalized(text)
    source = SOURCE.set((text, file))
    declaring = PREFIXES.set(declared := {**(known or {}), **STANDARD_PREFIXES})
    parser: Any = lark_parser(start).parse_interactive(text)
    nesting, plain = _Nesting(), PlainRules(text, file)
    plain_ids: set[int] = set()
    last = None  # the last token that the parser accepted
    try:
        for token in parser.lexer_thread.lex(parser.parser_state):
            if token in declared:
                _join_prefixed(token, parser, text)
            nesting.count(token)
            parser.feed_token(token)
            last = token
            if PLAIN_RULE in parser.choices():
                counter = parser.lexer_thread.state.line_ctr
                for rule, end in plain.read(counter.char_pos, nesting.blocks):
                    counter.feed(text[counter.char_pos : end])
                    last = Token(PLAIN_RULE, "", end, counter.line, counter.column, counter.line, counter.column, end)
                    last.value = rule
                    parser.feed_token(last)
                    plain_ids.add(id(rule))
        return parser.feed_eof(last), plain_ids
    except (UnexpectedToken, UnexpectedCharacters) as error:
        raise explain(error, parser.accepts(), last, lark_parser(start), text, file) from None
    finally:
        SOURCE.reset(source)
        PREFIXES.reset(declaring)


def _normalized(text: str) -> str:
    """Acceptable text without its byte order mark, and with one kind of line end."""
    if not isinstance(text, str):
        raise DataError(f"Rules are text, not {type(text).__name__}. For a file, pass Path(name).read_text().")
    if len(text) > limits.MAX_TEXT:
        raise LimitError(f"The rules are {len(text):,} characters long, and the limit is {limits.MAX_TEXT:,}.")
    if not text.isascii() and re.search("[\ud800-\udfff]", text):
        raise DataError("The rules hold bytes that are not text. Save them as UTF-8.")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


class _Nesting:
    """Counts how deep the tokens nest as they come, to refuse a flood of brackets before the rest of it is read."""

    def __init__(self) -> None:
        self.blocks = self.brackets = self.negations = 0

    def count(self, token: Token) -> None:
        self.negations = self.negations + 1 if token.type in ("NOT", "MINUS") else 0
        self.blocks += _BLOCK_STEPS.get(token, 0)
        self.brackets += _BRACKET_STEPS.get(token, 0)
        if self.blocks > limits.MAX_BLOCK_DEPTH + 1:  # The braces of a score hold lines, and not rules.
            raise RuleError(limits.BLOCKS_TOO_DEEP, at(token))
        if self.brackets + self.negations > limits.MAX_CONDITION_DEPTH:
            raise RuleError(limits.CONDITION_TOO_DEEP, at(token))


def _join_prefixed(token: Token, parser: Any, text: str) -> None:
    """Make one IRI of `ex:ann`. Were `ex` no prefix, that would be an argument's name and its value."""
    end = token.end_pos or 0
    if text.startswith(":", end) and (local := LOCAL_NAME.match(text, end + 1)) and "IRI" in parser.choices():
        parser.lexer_thread.state.line_ctr.feed(rest := f":{local[0]}")
        token.type, token.value, token.end_column = "IRI", token + rest, (token.end_column or 0) + len(rest)
