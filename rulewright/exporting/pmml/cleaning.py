"""Expressions that read a text input as we read a record's text, so that " Rent" is "rent" to an evaluator too."""

from __future__ import annotations

from collections import Counter

from rulewright.exporting.pmml.expressions import Term, apply, choose
from rulewright.grammar import model as m
from rulewright.records.notation import fold

SPACE = r"[\s\p{Z}]"
# These capture what is kept. To PyPMML an empty replacement is a missing one, and replaces nothing.
WITHIN_SPACES = rf"^{SPACE}*([\s\S]*?){SPACE}*$"
BEFORE_FULL_STOP = "^(.*)[.]$"


def folded(attribute: m.Attribute) -> Term:
    """The input in the form in which it is matched to its domain's values."""
    given = m.Name(attribute.name)
    single_spaced = _replaced(_replaced(given, WITHIN_SPACES, "$1"), f"{SPACE}+", " ")
    lower = apply("lowercase", _replaced(single_spaced, BEFORE_FULL_STOP, "$1"))
    return choose([(_has_text(given), lower)], None)


def cleaned(attribute: m.Attribute, key: m.Name) -> Term:
    """The input: trimmed, missing if it is blank or a code for a gap, and spelt as its domain has it.

    `key` is the field that holds it `folded`.
    """
    given = m.Name(attribute.name)
    value = _replaced(given, WITHIN_SPACES, "$1")
    keys = {each: fold(str(each)) for each in attribute.values}
    uses = Counter(keys.values())
    spellings = [(text, each) for each, text in keys.items() if text and uses[text] == 1]
    if spellings:
        value = apply("if", _is_among(key, spellings), _looked_up(key, spellings), value)
    if attribute.missing:
        value = choose([(apply("isNotIn", key, *(fold(str(code)) for code in attribute.missing)), value)], None)
    return choose([(_has_text(given), value)], None)


def _has_text(given: m.Name) -> Term:
    return choose([(apply("isMissing", given), False)], apply("not", apply("matches", given, f"^{SPACE}+$")))


def _replaced(text: Term, pattern: str, replacement: str) -> Term:
    return apply("replace", text, pattern, replacement)


def _is_among(key: m.Name, spellings: list[tuple[str, m.Value]]) -> Term:
    return apply("isIn", key, *(text for text, _ in spellings))


def _looked_up(key: m.Name, spellings: list[tuple[str, m.Value]]) -> Term:
    """The value for a key that is among these. Halving keeps a long list within XML's limit of depth."""
    if len(spellings) == 1:
        return spellings[0][1]
    first, second = spellings[: len(spellings) // 2], spellings[len(spellings) // 2 :]
    return apply("if", _is_among(key, first), _looked_up(key, first), _looked_up(key, second))
