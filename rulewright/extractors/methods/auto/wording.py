"""Write settled rules in the rule language, with the least nesting, and with names for scores and bands."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rulewright.extractors.finishing.grade_names import class_words, grade_names, stated, word
from rulewright.extractors.methods.auto.bands import Points
from rulewright.extractors.methods.auto.grid import Test, Tests, condition, plain_number
from rulewright.extractors.methods.auto.outcomes import Rules
from rulewright.extractors.methods.auto.trees import Tree
from rulewright.extractors.training.dataset import Dataset, Draft
from rulewright.grammar import model as m
from rulewright.grammar.build import weighted_sum
from rulewright.records.column import Column


class End(NamedTuple):
    outcome: m.Value
    confidence: float


class Branch(NamedTuple):
    tests: Tests
    yes: Branch | End
    no: Branch | End


def write(rules: Rules, columns: Sequence[Column], data: Dataset) -> Draft:
    """The rules over these columns, as a draft of the decision that `data` names."""
    words = class_words(data.name, data.classes)
    ladder = len(rules.points) == 1 and len(words) > 2
    subjects = [word(data.name)] if ladder else [words[label] for label in rules.counted]
    names = [
        data.fresh_name(f"{subject}_score" + (f"_{place}" if subjects.count(subject) > 1 else ""))
        for place, subject in enumerate(subjects, 1)
    ]
    scores = [_score(name, points, columns) for name, points in zip(names, rules.points) if points]
    columns = rules.with_scores(columns, names)
    ends = (End(data.classes[label], stated(rules.chances[label, at])) for at, label in enumerate(rules.given))
    block = _block(_tidy(_label(rules.tree, ends), columns), columns)
    return Draft(grade_names(block, data.name, data.classes) if scores else block, tuple(reversed(scores)))


def _label(tree: Tree, ends: Iterator[End]) -> Branch | End:
    return next(ends) if tree is None else Branch(tree.tests, _label(tree.yes, ends), _label(tree.no, ends))


def _tidy(tree: Branch | End, columns: Sequence[Column]) -> Branch | End:
    """The same decisions with the least nesting, and with thresholds on one column in falling order."""
    if isinstance(tree, End):
        return tree
    tests, yes, no = tree.tests, _tidy(tree.yes, columns), _tidy(tree.no, columns)
    if yes == no:
        return yes
    test, column = tests[0], columns[tests[0].column]
    if len(tests) > 1 or (test.slope and (column.attribute.optional or np.isnan(column.data).any())):
        return Branch(tests, yes, no)
    if test.kind in ("<", "not in", "present"):
        test, yes, no = test.opposite(), no, yes
    if test.slope:
        yes, no = _facing(yes, test, columns), _facing(no, test, columns)
        if isinstance(yes, Branch) and _continues(yes, test):
            return _tidy(Branch(yes.tests, yes.yes, Branch((test,), yes.no, no)), columns)
        if isinstance(no, Branch) and _continues(no, test) and no.yes == yes:
            return no
    if isinstance(yes, Branch) and isinstance(no, End):
        test, yes, no = test.opposite(), no, yes
    return Branch((test,), yes, no)


def _facing(tree: Branch | End, test: Test, columns: Sequence[Column]) -> Branch | End:
    if isinstance(tree, Branch) and _continues(tree, test.opposite()):
        return Branch((tree.tests[0].opposite(),), tree.no, tree.yes)
    return tree


def _continues(branch: Branch, test: Test) -> bool:
    return len(branch.tests) == 1 and branch.tests[0][:2] == test[:2]


def _block(tree: Branch | End, columns: Sequence[Column]) -> m.Rules:
    def rule(when: m.Condition | None, then: Branch | End) -> m.Rule:
        if isinstance(then, Branch):
            return m.Rule(when, m.Block(_block(then, columns)))
        return m.Rule(when, then.outcome, confidence=then.confidence)

    rules = []
    while isinstance(tree, Branch):
        rules.append(rule(condition(columns, tree.tests), tree.yes))
        tree = tree.no
    return (*rules, rule(None, tree))


def _score(name: str, points: Points, columns: Sequence[Column]) -> m.Score:
    lines = (
        m.Line(m.Const(int(each)), condition(columns, line.tests))
        if line.number is None
        else m.Line(weighted_sum([(plain_number(each), columns[line.number].name)]))
        for line, each in points
    )
    return m.Score(name, tuple(lines))
