"""Protected columns, which no learner sees, and columns that look as if they should be protected."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import pandas as pd

from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.grammar.notes import Note
from rulewright.grammar.rulebook import Rulebook
from rulewright.records.cells import find_columns
from rulewright.records.inferring.attributes import infer_column
from rulewright.records.options import ReadOptions
from rulewright.spelling import Setting

# For each trait, the words that give it away in a column's name, and those that do among its values.
_NAMES = {
    "sex": {"sex", "gender", "male", "female"},
    "race": {"race", "racial", "ethnic", "ethnicity", "hispanic"},
    "religion": {"religion", "religious", "faith"},
    "marital status": {"marital", "maritalstatus", "married", "marriage", "divorced", "widowed"},
}
_VALUES = {
    "sex": {"male", "female", "man", "woman", "men", "women", "husband", "wife", "mr", "mrs"},
    "race": {"asian", "hispanic", "latino", "caucasian", "african"},
    "religion": {"christian", "catholic", "protestant", "muslim", "jewish", "hindu", "buddhist", "sikh"},
    "marital status": {"married", "unmarried", "single", "divorced", "widowed", "separated"},
}
TELLING_VALUES = 2  # One such word alone, as in "single ticket", is often about something else.


def words_of(text: str) -> list[str]:
    """The words of a name such as `maritalStatus` or `SEX_1`, in lower case."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())


def declarations(table: pd.DataFrame, protected: Iterable[str], options: ReadOptions | None) -> list[m.Attribute]:
    """An attribute for each protected column. It has only a type, so that the rules list nobody's values."""
    found = []
    for name in dict.fromkeys(find_columns(table.columns, protected).values()):
        inferred = infer_column(table[name], options, [], find_codes=False).attribute
        found.append(m.Attribute(name, inferred.type, optional=inferred.optional, protected=True))
    return found


def with_protected(rulebook: Rulebook, protected: Sequence[m.Attribute]) -> Rulebook:
    """Learned rules that also declare these attributes, and whose first notes name any that look sensitive."""
    for each in protected:
        if each.name in rulebook.derived:
            raise DataError(f'"{each.name}" is protected, so the rules cannot also decide something of that name.')
    used = rulebook.of(m.Attribute)
    rest = [each for each in rulebook.statements if not isinstance(each, m.Attribute)]
    notes = [_warning(each.name, trait) for each in used if (trait := looks_like(each))]
    origins = tuple(replace(origin, notes=(*notes, *origin.notes)) for origin in rulebook.origins)
    return replace(rulebook, statements=(*used, *protected, *rest), origins=origins)


def looks_like(attribute: m.Attribute) -> str | None:
    """The trait that an attribute seems to hold, by its English name or values, if any."""
    in_name = set(words_of(attribute.name))
    in_values = {word for value in attribute.values if isinstance(value, str) for word in words_of(value)}
    traits = [trait for trait in _NAMES if in_name & _NAMES[trait] or len(in_values & _VALUES[trait]) >= TELLING_VALUES]
    return " and ".join(traits) or None


def _warning(name: str, trait: str) -> Note:
    remedy = Setting("protected", name)
    return Note(f"The rules use `{name}`, which looks like {trait}. To leave it out, use {remedy}.", "sensitive")
