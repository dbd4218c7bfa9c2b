"""Write a tree and its scores in the rule language, with an outcome, a confidence and a name for each rule."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from rulewright.extractors.auto.bands import Points
from rulewright.extractors.auto.grid import condition, plain_number
from rulewright.extractors.auto.trees import Split, Tree
from rulewright.grammar import model as m
from rulewright.grammar.build import weighted_sum
from rulewright.records.table import Column

GRADES = (
    (0.97, "surely"),
    (0.9, "very_likely"),
    (0.75, "likely"),
    (0.6, "probably"),
    (0.5, "leaning"),
    (0, "possibly"),
)
YES = {"yes", "y", "true", "t", "1", "1.0", "+", "positive", "pos"}
NO = {"no", "n", "false", "f", "0", "0.0", "-", "-1", "negative", "neg"}


def _word(text: object) -> str:
    return re.sub(r"\W+", "_", str(text)).strip("_").lower()[:40]


def class_words(decision: str, classes: Sequence[m.Value]) -> list[str]:
    """A word for each class to use in names: `bad`, or `churn` and `not_churn` where the classes are yes and no."""
    subject = _word(decision) if _word(decision)[:1].isalpha() else "class"
    texts = [str(label).lower() for label in classes]
    if len(texts) == 2 and YES & set(texts) and NO & set(texts):
        return [subject if text in YES else f"not_{subject}" for text in texts]
    for sign, word in (("<=", "up_to_"), (">=", "from_"), ("<", "under_"), (">", "over_")):
        texts = [text.replace(sign, word) for text in texts]
    return [word if word[:1].isalpha() else f"{subject}_{word}".strip("_") for word in map(_word, texts)]


def band_names(words: Sequence[str], confidences: Sequence[float]) -> list[str]:
    """A name for each band, such as `very_likely_bad`. Bands that would share one are numbered, surest first."""
    names = [
        f"{next(grade for least, grade in GRADES if confidence >= least)}_{word}"
        for word, confidence in zip(words, confidences)
    ]
    counts, used = Counter(names), Counter[str]()
    for index in sorted(range(len(names)), key=lambda index: -confidences[index]):
        if counts[name := names[index]] > 1:
            used[name] += 1
            names[index] = f"{name}_{used[name]}"
    return names


def stated(chance: float) -> float:
    """A chance to two decimals, or more near the ends, and never certain."""
    rarer = min(chance, 1 - chance)
    return min(max(round(chance, 2 if rarer >= 0.05 else 3 if rarer >= 0.005 else 4), 0.0001), 0.9999)


def tidy(tree: Tree, columns: Sequence[Column], gaps: Sequence[bool]) -> Tree:
    """The same tree with the least nesting, and with thresholds on one column in falling order."""
    if tree is None:
        return None
    tests, yes, no = tree.tests, tidy(tree.yes, columns, gaps), tidy(tree.no, columns, gaps)
    if len(tests) == 1 and not (tests[0].slope and gaps[tests[0].column]):
        if tests[0].slope < 0 or tests[0].kind in ("not in", "present"):
            tests, yes, no = (tests[0].opposite(),), no, yes
        if tests[0].slope and yes and len(yes.tests) == 1 and yes.tests[0][:2] == tests[0][:2]:
            return Split(yes.tests, yes.yes, tidy(Split(tests, yes.no, no), columns, gaps))
        if yes and not no and not (tests[0].slope and all(test[:2] == tests[0][:2] for test in yes.tests)):
            tests, yes, no = (tests[0].opposite(),), no, yes
    return Split(tests, yes, no)


def write_rules(tree: Tree, columns: Sequence[Column], ends: Iterator[tuple[m.Value, float, str | None]]) -> m.Block:
    """A tree as a block. `ends` gives each leaf's outcome, confidence and name, in printed order."""
    rules = []
    while True:
        when = None if tree is None else condition(columns, tree.tests)
        if tree is not None and tree.yes is not None:
            rules.append(m.Rule(when, write_rules(tree.yes, columns, ends)))
        else:
            outcome, confidence, name = next(ends)
            rules.append(m.Rule(when, outcome, name, confidence=confidence))
        if tree is None:
            return tuple(rules)
        tree = tree.no


def write_score(name: str, points: Points, columns: Sequence[Column]) -> m.Score:
    return m.Score(
        name,
        tuple(
            m.Line(m.Const(int(each)), condition(columns, line.tests))
            if line.number is None
            else m.Line(weighted_sum([(plain_number(each), columns[line.number].name)]))  # type: ignore[list-item]
            for line, each in points
        ),
    )
