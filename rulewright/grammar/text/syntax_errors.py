"""Messages for text that does not parse: what was expected, and what the writer may have meant."""

from __future__ import annotations

import re
from typing import Any

from lark import Lark, Token, UnexpectedCharacters, UnexpectedToken

from rulewright.errors import Place, RuleError, closest
from rulewright.grammar.terms import LOCAL_NAME
from rulewright.grammar.text.printer import OPENERS
from rulewright.grammar.text.transformer import undeclared

# What a message calls these terminals. Any other is given by its own words.
_KINDS = {
    **dict.fromkeys(("NAME", "QUOTED"), "a name"),
    **dict.fromkeys(("STRING", "NUMBER", "DATE", "BOOLEAN", "IRI", "TIMESTAMP", "GAP"), "a value"),
    "COMPARISON": "a comparison",
    "INFINITY": '"inf"',
}
# Terminals that would only crowd a message.
_UNLISTED = {
    *("$END", "PLAIN_RULE", "PREFIX", "PREFIXED", "LANGUAGE", "_DATATYPE", "_LET", "_SEAL", "LSQB"),
    *("PLUS", "MINUS", "TIMES", "AGGREGATE", "LABEL", "MORE", "TREE", "VARIABLE", "AT_LEAST"),
}
# Hints for what people bring from other languages, by the word or the character that was found.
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
_WORD = re.compile(r"\w{1,40}|.", re.DOTALL)
LOOK_BACK = 80  # characters before the fault that a hint may go by
KEYWORD_LIKENESS = 0.75  # A name is taken for a misspelt keyword only if it is this like one.


class Unfinished(RuleError):
    """Text that is right so far, but stops in the middle of a statement."""


def explain(error: Any, accepted: set[str], last: Token | None, lark: Lark, text: str, file: str | None) -> RuleError:
    """Lark's error in a user's words. `accepted` are the terminals that could have come after the token `last`."""
    options = _options(accepted, lark)
    wanted = " or ".join(filter(None, (", ".join(options[:-1]), *options[-1:]))) or "the end"
    after_last = (
        Place(last.end_line or 1, last.end_column or 1, text, file) if last is not None else Place(1, 1, text, file)
    )
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        return Unfinished(f"The text ends too soon: expected {wanted}.", after_last)
    if '"."' in options and error.line > after_last.line:
        return RuleError('Expected "." to end this.', after_last)
    found = _WORD.match(text, error.pos_in_stream)
    word = found[0] if found else ""
    name_before = last if last is not None and last.type == "NAME" else None
    # A quote that starts a whole token is out of place, but does not lack its closing quote.
    habit = _HABITS.get(word, "") if word not in '"`' or isinstance(error, UnexpectedCharacters) else ""
    hint = _by_context(word, name_before, options, text, error.pos_in_stream)
    hint = hint or _by_spelling(word, name_before, options, habit)
    message = f"Expected {wanted}, but found {word!r}. {hint}".rstrip()
    return RuleError(message, Place(error.line, error.column, text, file))


def _options(accepted: set[str], lark: Lark) -> list[str]:
    """What was expected, as a message lists it."""
    options: set[str] = set()
    for name in accepted - _UNLISTED:
        if name in _KINDS:
            options.add(_KINDS[name])
            continue
        pattern = lark.get_terminal(name).pattern
        words = re.findall("[a-z]{2,}", pattern.value) if pattern.type == "re" else [pattern.value]
        options.update(f'"{word}"' for word in words)
    return ['a statement, such as "attribute" or "decision"'] if '"attribute"' in options else sorted(options)


def _by_context(word: str, name_before: str | None, options: list[str], text: str, position: int) -> str:
    """A hint from the text around the fault, or nothing."""
    start = max(0, position - LOOK_BACK)
    if word == ":" and name_before and LOCAL_NAME.match(text, position + 1):
        return undeclared(name_before)
    if word == "<" and "a value" in options:
        return "An IRI is written in full and with no space, as in <http://example.org/a>."
    if _NOTATION.search(text, max(0, position - 1), position + 2):
        return "Write numbers plainly, as in 1000 and 0.5."
    if word == ")" and (clock := _CLOCK.search(text, start, position)):
        return f"There is no clock, so no {clock[1]}(). Give the date as an attribute."
    if word == "," and {'"and"', '"then"'}.intersection(options):
        return 'Join tests with "and".'
    if _DOTTED.search(text, start, position + 2 if word == "." else position):
        return "A name with a dot goes in backticks, as in `applicant.income`."
    return ""


def _by_spelling(word: str, name_before: str | None, options: list[str], habit: str) -> str:
    """A hint from the word that was found and the name before it. `habit` is the word's own hint, if it has one."""
    if meant := closest(word, [option[1:-1] for option in options if option[0] == '"']):
        return f'Did you mean "{meant}"?'
    is_stray_word = word.isidentifier() and not habit
    if name_before is None:
        return "Text goes in double quotes." if is_stray_word and "a value" in options else habit
    if meant := closest(name_before, (*OPENERS, "if", "otherwise"), KEYWORD_LIKENESS):
        return habit if meant == name_before else f'Did you mean "{meant}" before it?'
    return _HABITS.get(name_before, "A name of several words goes in backticks." if is_stray_word else habit)
