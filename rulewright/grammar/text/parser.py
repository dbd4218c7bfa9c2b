"""Rule text to statements."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, cast

from lark import Lark, Token, UnexpectedCharacters, UnexpectedToken

from rulewright.errors import DataError, LimitError, Place, RuleError, closest
from rulewright.grammar import model as m
from rulewright.grammar.checking import limits
from rulewright.grammar.checking.statements import check
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.stale_counts import without_stale_counts
from rulewright.grammar.terms import LOCAL_NAME, STANDARD_PREFIXES
from rulewright.grammar.text.comments import attach_comments
from rulewright.grammar.text.positions import as_condition, defined_relations, relations_first
from rulewright.grammar.text.printer import OPENERS
from rulewright.grammar.text.transformer import PREFIXES, SOURCE, Nodes, at, undeclared

_KINDS = {
    **dict.fromkeys(("NAME", "QUOTED"), "a name"),
    **dict.fromkeys(("STRING", "NUMBER", "DATE", "BOOLEAN", "IRI", "TIMESTAMP", "GAP"), "a value"),
    **dict.fromkeys(("PREFIX", "PREFIXED", "LANGUAGE", "_DATATYPE"), ""),
    **dict.fromkeys(("PLUS", "MINUS", "TIMES", "AGGREGATE", "LABEL", "MORE", "TREE", "VARIABLE", "AT_LEAST"), ""),
    "_LET": "",
    "_SEAL": "",
    "LSQB": "",
    "COMPARISON": "a comparison",
    "INFINITY": '"inf"',
}
_HABITS = {
    "'": "Text goes in double quotes.",
    "“": "Text goes in straight double quotes.",
    '"': "Text needs its closing quote on the same line.",
    "`": "A name needs its closing backtick on the same line.",
    **dict.fromkeys("=<>", 'The comparisons are "=", "!=", "<", "<=", ">" and ">=". Join two with "and".'),
    "between": "Write a range as: x >= 1 and x <= 5.",
    "/": 'A comment starts with "#".',
    "[": 'The values after "in" go in round brackets.',
    "%": "For a remainder, write remainder(a, b). For a percentage, write 0.35.",
    **dict.fromkeys("^*", "For a power, write power(a, b)."),
    "?": "Write a conditional as: if a > 0 then b else c.",
    "&": 'Write "and".',
    "|": 'Write "or".',
    "!": 'Write "not".',
    "else": 'Write "otherwise".',
    "if": "A conditional within a sum or a test goes in brackets.",
    "like": 'Write starts_with(x, "a"), contains(x, "a") or matches(x, "a.*").',
    **{word: f'Write it first, as in {word}(x, "a").' for word in ("contains", "matches", "starts_with", "ends_with")},
}
_CLOCK = re.compile(r"\b(today|now)\s*\($")
_DOTTED = re.compile(r"[^\W\d]\.[^\W\d]\w*\s*$")
_NOTATION = re.compile(r"\d,\d|\d%|\s\.\d|[$€£]\d")


class Unfinished(RuleError):
    """Text that is right so far, but stops in the middle of a statement."""


def parse(text: str, *, file: str | None = None, known: Rulebook | None = None) -> Rulebook:
    """The checked rulebook that this text states. It may read what `known` declares."""
    statements = read(text, file, {each.name: each.iri for each in known.of(m.Prefix)} if known else None)
    for statement in statements:
        if isinstance(statement, m.Query):
            raise RuleError('"find" asks a question, so it goes in a query and not among rules.', statement.place)
    rulebook = Rulebook(cast(tuple[m.Statement, ...], tuple(statements)))
    rulebook = rulebook.beside(defined_relations(known.statements)) if known else rulebook
    check(rulebook, known=known)
    return without_stale_counts(rulebook, known)


def read(text: str, file: str | None = None, prefixes: Mapping[str, str] | None = None) -> list[m.Statement | m.Query]:
    """The statements and queries in this text, parsed but not checked. It may use these `prefixes` of IRIs."""
    statements = _run(text, file, "start", prefixes)
    limits.check_depth(statements)
    attach_comments(statements, text)
    return list(relations_first(tuple(statements), defined_relations(statements)))


def parse_condition(text: str, prefixes: Mapping[str, str] | None = None) -> m.Condition:
    """One condition, parsed but not checked."""
    condition = as_condition(_run(text, None, "condition", prefixes))
    limits.check_depth([condition])
    return condition


@cache
def lark_parser(start: str) -> Lark:
    """The parser for one rule of the grammar, such as "start" or "condition"."""
    grammar = Path(__file__).with_name("rules.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", start=start, transformer=Nodes())


def _run(text: str, file: str | None, start: str, known: Mapping[str, str] | None) -> Any:
    if not isinstance(text, str):
        raise DataError(f"Rules are text, not {type(text).__name__}. For a file, pass Path(name).read_text().")
    if len(text) > limits.MAX_TEXT:
        raise LimitError(f"The rules are {len(text):,} characters long, and the limit is {limits.MAX_TEXT:,}.")
    if not text.isascii() and re.search("[\ud800-\udfff]", text):
        raise DataError("The rules hold bytes that are not text. Save them as UTF-8.")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    source = SOURCE.set((text, file))
    declaring = PREFIXES.set(declared := {**(known or {}), **STANDARD_PREFIXES})
    parser = lark_parser(start).parse_interactive(text)
    previous = token = None
    depth = {"{": 0, "(": 0}
    prefixes = 0
    try:
        for following in parser.iter_parse():
            previous, token = token, following
            if token in declared:
                _join_prefixed(token, parser, text)
            # Counting as we go refuses a flood of brackets before the rest of it is read.
            prefixes = prefixes + 1 if token.type in ("NOT", "MINUS") else 0
            if token in _BRACKETS:
                bracket, change = _BRACKETS[token]
                depth[bracket] += change
            if depth["{"] > limits.MAX_BLOCK_DEPTH + 1:
                raise RuleError(limits.BLOCKS_TOO_DEEP, at(token))
            if depth["("] + prefixes > limits.MAX_CONDITION_DEPTH:
                raise RuleError(limits.CONDITION_TOO_DEEP, at(token))
        return parser.feed_eof(token)
    except (UnexpectedToken, UnexpectedCharacters) as error:
        last = previous if getattr(error, "token", None) is token else token
        raise _explain(error, parser.accepts(), last, lark_parser(start), text, file) from None
    finally:
        SOURCE.reset(source)
        PREFIXES.reset(declaring)


def _join_prefixed(token: Token, parser: Any, text: str) -> None:
    """Make one IRI of `ex:ann`. Were `ex` no prefix, that would be an argument's name and its value."""
    end = token.end_pos or 0
    if text.startswith(":", end) and (local := LOCAL_NAME.match(text, end + 1)) and "IRI" in parser.choices():
        parser.lexer_thread.state.line_ctr.feed(rest := f":{local[0]}")
        token.type, token.value, token.end_column = "IRI", token + rest, (token.end_column or 0) + len(rest)


_BRACKETS = {"{": ("{", 1), "}": ("{", -1), "(": ("(", 1), "[": ("(", 1), ")": ("(", -1), "]": ("(", -1)}


def _explain(error: Any, accepted: set[str], last: Token | None, lark: Lark, text: str, file: str | None) -> RuleError:
    """Say what was expected, and what the writer may have meant."""
    expected: set[str] = set()
    for name in accepted - {"$END"}:
        pattern = lark.get_terminal(name).pattern
        words = re.findall("[a-z]{2,}", pattern.value) if pattern.type == "re" else [pattern.value]
        expected |= {_KINDS[name]} if name in _KINDS else {f'"{word}"' for word in words}
    options = sorted(expected - {""})
    if '"attribute"' in options:
        options = ['a statement, such as "attribute" or "decision"']
    wanted = " or ".join(filter(None, (", ".join(options[:-1]), *options[-1:]))) or "the end"
    after_last = Place(last.end_line or 1, last.end_column or 1, text, file) if last else Place(1, 1, text, file)
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        return Unfinished(f"The text ends too soon: expected {wanted}.", after_last)
    if '"."' in options and error.line > after_last.line:
        return RuleError('Expected "." to end this.', after_last)
    found = re.compile(r"\w{1,40}|.", re.DOTALL).match(text, error.pos_in_stream)
    word = found[0] if found else ""
    place = Place(error.line, error.column, text, file)
    hint = _HABITS.get(word, "") if word not in '"`' or isinstance(error, UnexpectedCharacters) else ""
    if word == ":" and last and last.type == "NAME" and LOCAL_NAME.match(text, error.pos_in_stream + 1):
        hint = undeclared(last)
    elif word == "<" and "a value" in options:
        hint = "An IRI is written in full and with no space, as in <http://example.org/a>."
    elif _NOTATION.search(text, max(0, error.pos_in_stream - 1), error.pos_in_stream + 2):
        hint = "Write numbers plainly, as in 1000 and 0.5."
    elif word == ")" and (clock := _CLOCK.search(text, max(0, error.pos_in_stream - 20), error.pos_in_stream)):
        hint = f"There is no clock, so no {clock[1]}(). Give the date as an attribute."
    elif word == "," and {'"and"', '"then"'}.intersection(options):
        hint = 'Join tests with "and".'
    elif _DOTTED.search(text, max(0, error.pos_in_stream - 80), error.pos_in_stream + 2 * (word == ".")):
        hint = "A name with a dot goes in backticks, as in `applicant.income`."
    elif meant := closest(word, [option[1:-1] for option in options if option[0] == '"']):
        hint = f'Did you mean "{meant}"?'
    elif last and last.type == "NAME" and (meant := closest(last, (*OPENERS, "if", "otherwise"), 0.75)):
        hint = f'Did you mean "{meant}" before it?' if meant != last else hint
    elif last and last.type == "NAME" and not hint and word.isidentifier():
        hint = _HABITS.get(last, "A name of several words goes in backticks.")
    elif last and last.type == "NAME" and last in _HABITS:
        hint = _HABITS[last]
    elif not hint and word.isidentifier() and "a value" in options:
        hint = "Text goes in double quotes."
    return RuleError(f"Expected {wanted}, but found {word!r}. {hint}".rstrip(), place)
