"""Words for classes and for degrees of confidence, as they appear in the names of scores and their bands."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from unicodedata import category, normalize

from rulewright.errors import DataError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.walk import leaves, rewrite

GRADES = {"surely": 0.97, "very_likely": 0.9, "likely": 0.75, "probably": 0.6, "leaning": 0.5, "possibly": 0.0}
YES = frozenset({"yes", "y", "true", "t", "1", "1.0", "+", "positive", "pos"})
NO = frozenset({"no", "n", "false", "f", "0", "0.0", "-", "-1", "negative", "neg"})
_SIGNS = {"<=": " up to ", ">=": " from ", "<": " under ", ">": " over ", "+": " plus", "-": " minus"}


def words_of(text: str) -> list[str]:
    """The runs of letters and digits, with their marks, which in many scripts are the vowels."""
    return "".join(each if category(each)[0] in "LMN" else " " for each in normalize("NFC", text)).split()


def word(text: object, prefix: str = "class") -> str:
    """Any text as a short name. One that would start with a digit gets the prefix."""
    spelt = re.sub(r"[<>]=?|(?<=\w)[+-]$", lambda sign: _SIGNS[sign[0]], str(text).lower())
    joined = "_".join(words_of(spelt))[:40]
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
    return min(max(round(float(chance), 2 if rarer >= 0.05 else 3 if rarer >= 0.003 else 4), 0.0001), 0.9999)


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
        if counts[name := names[index]] > 1:
            names[index] = next(each for n in range(1, 2 * len(names) + 1) if (each := f"{name}_{n}") not in taken)
            taken.add(names[index])
    waiting = iter(names)
    return rewrite(block, lambda node: replace(node, name=next(waiting)) if is_leaf(node) else node)


def is_leaf(node: m.Node) -> bool:
    return isinstance(node, m.Rule) and not isinstance(node.then, m.Block)


def find_class(label: object, classes: Sequence[m.Value]) -> int:
    """The position of a class, given as itself or as text."""
    for found in ([label == each for each in classes], [str(label).lower() == str(each).lower() for each in classes]):
        if any(found):
            return found.index(True)
    hint = did_you_mean(label, classes) or f" The classes are {', '.join(map(str, classes[:20]))}."
    raise DataError(f'There is no class "{label}".{hint}')
