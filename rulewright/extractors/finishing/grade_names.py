"""Words for classes and for degrees of confidence, as they appear in the names of scores and their bands."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from unicodedata import category, normalize

from rulewright.errors import DataError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.walk import leaves, rewrite

# The word for a confidence, and the least that earns it.
GRADES = {"surely": 0.97, "very_likely": 0.9, "likely": 0.75, "probably": 0.6, "leaning": 0.5, "possibly": 0.0}
# The decimals of a chance, by how far it is from 0 and from 1.
DIGITS_FROM = ((0.05, 2), (0.003, 3), (-math.inf, 4))
NEVER_CERTAIN = 0.0001
LONGEST_WORD = 40
YES = frozenset({"yes", "y", "true", "t", "1", "1.0", "+", "positive", "pos"})
NO = frozenset({"no", "n", "false", "f", "0", "0.0", "-", "-1", "negative", "neg"})
_SIGNS = {"<=": " up to ", ">=": " from ", "<": " under ", ">": " over ", "+": " plus", "-": " minus"}


def words_of(text: str) -> list[str]:
    """The runs of letters and digits, with their marks, which in many scripts are the vowels."""
    return "".join(each if category(each)[0] in "LMN" else " " for each in normalize("NFC", text)).split()


def word(text: object, prefix: str = "class") -> str:
    """Any text as a short name. One that would start with a digit gets the prefix."""
    spelt = re.sub(r"[<>]=?|(?<=\w)[+-]$", lambda sign: _SIGNS[sign[0]], str(text).lower())
    joined = "_".join(words_of(spelt))[:LONGEST_WORD]
    return joined if joined[:1].isalpha() else f"{prefix}_{joined}".strip("_")


def class_words(decision: str, classes: Sequence[m.Value]) -> list[str]:
    """A word for each class: `bad`, or `churn` and `not_churn` where the classes only say yes and no."""
    subject, texts = word(decision), [str(label).lower() for label in classes]
    if len(texts) == 2 and YES.intersection(texts) and NO.intersection(texts):
        if subject in ("class", "label", "target", "y", "prediction"):
            return ["positive" if text in YES else "negative" for text in texts]
        return [subject if text in YES else f"not_{subject}" for text in texts]
    return [word(text, subject) for text in texts]


def stated(chance: float) -> float:
    """A chance to two decimals, or more near the ends, and never certain."""
    rarer = min(chance, 1 - chance)
    digits = next(digits for least, digits in DIGITS_FROM if rarer >= least)
    return min(max(round(float(chance), digits), NEVER_CERTAIN), 1 - NEVER_CERTAIN)


def grade_names(block: m.Rules, decision: str, classes: Sequence[m.Value]) -> m.Rules:
    """The rules, named by confidence and outcome, as `very_likely_bad`. Namesakes are numbered, surest first."""
    words = dict(zip(classes, class_words(decision, classes)))
    ends = leaves(m.Decision(decision, block))
    confidences = [end.confidence or 0 for end in ends]
    names = [
        f"{next(grade for grade, least in GRADES.items() if confidence >= least)}_{words[end.outcome]}"
        for end, confidence in zip(ends, confidences)
    ]
    counts, taken = Counter(names), set(names)
    for index in sorted(range(len(names)), key=lambda index: -confidences[index]):
        if counts[names[index]] > 1:
            numbered = (f"{names[index]}_{number}" for number in count(1))
            names[index] = next(each for each in numbered if each not in taken)
            taken.add(names[index])
    waiting = iter(names)
    return rewrite(block, lambda node: replace(node, name=next(waiting)) if is_leaf(node) else node)


def is_leaf(node: m.Node) -> bool:
    return isinstance(node, m.Rule) and not isinstance(node.then, m.Block)


def find_class(label: object, classes: Sequence[m.Value]) -> int:
    """The position of a class, given as itself or as text."""
    if label in classes:
        return classes.index(label)
    spellings = [str(each).lower() for each in classes]
    if str(label).lower() in spellings:
        return spellings.index(str(label).lower())
    hint = did_you_mean(label, classes) or f" The classes are {', '.join(map(str, classes[:20]))}."
    raise DataError(f'There is no class "{label}".{hint}')
