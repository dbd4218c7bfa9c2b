"""Special codes, for methods that know only numbers and categories.

A method sees a coded column as two: its amounts, with a gap wherever there is a code, and a category that says which
code a row has. So each code can have its own effect. Tests of the two are then written back over the one column.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rulewright.extractors.training.dataset import Dataset, Draft
from rulewright.grammar import build
from rulewright.grammar import model as m
from rulewright.grammar.partition import Partition, simple_test
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.values import spelt
from rulewright.grammar.walk import names, rewrite
from rulewright.records.column import Column

_NO_CODE = "none"
EXACT_DECIMALS = 12  # Rounding a sum of points to these takes off binary noise.


class CodesApart:
    """`data` is the dataset as a method should see it, and `restore` turns its draft back."""

    def __init__(self, given: Dataset, wanted: bool = True) -> None:
        self._coded = {each.name: each.attribute for each in given.columns if wanted and each.attribute.codes}
        # For the name of each added category, the column whose codes it holds.
        self.sources = {given.fresh_name(f"{name} code"): name for name in self._coded}
        columns = {column.name: column for column in given.columns}
        categories = {added: code_category(added, columns[name]) for added, name in self.sources.items()}
        self._cells = {added: Partition(column.attribute) for added, column in categories.items()}
        self.data = given
        if self._coded:
            self.data = replace(given, columns=(*(each.amounts() for each in given.columns), *categories.values()))

    def coded(self, name: str) -> m.Attribute | None:
        """The given attribute whose amounts or codes a column of `data` holds, if it is such a column."""
        return self._coded.get(self.sources.get(name, name))

    def restore(self, draft: Draft) -> Draft:
        """The draft, over the columns that were given."""
        if not self._coded:
            return draft
        return replace(draft, rules=rewrite(draft.rules, self._test), scores=tuple(map(self._score, draft.scores)))

    def within(self, budget: int | None, fit: Callable[[int | None], Rulebook]) -> Rulebook:
        """What `fit` gives for a budget of terms, or for a smaller one if restoring took the rules over it.

        That can happen because the method's one test for a gap is two: for a real gap, and for the codes.
        """
        rulebook, allowed = fit(budget), budget or 0
        while self._coded and budget and rulebook.terms > budget and allowed > 1:
            allowed = max(1, allowed - (rulebook.terms - budget))
            rulebook = fit(allowed)
        return rulebook

    def _score(self, score: m.Score) -> m.Score:
        """The score, with one line for each code in place of lines that would have to be added up to find its points.

        To the method a code was also a gap, so its points are those of the gap and those of its category.
        """
        lines = [rewrite((line,), self._test) for line in score.lines]
        for added, name in self.sources.items():
            gap = m.Missing(m.Name(name))
            found = self._points_by_code(score, added)
            if not any(score.lines[place].when == gap for place in found):
                continue
            total = np.sum(list(found.values()), axis=0).round(EXACT_DECIMALS).tolist()
            for place in found:
                lines[place] = _lines_by_code(self._coded[name], total) if score.lines[place].when == gap else ()
        return replace(score, lines=tuple(line for part in lines for line in part))

    def _points_by_code(self, score: m.Score, added: str) -> dict[int, np.ndarray]:
        """For each line that only codes or gaps meet, by its place: its points for each code, and lastly for a gap."""
        name = self.sources[added]
        size = len(self._coded[name].codes) + 1
        found = {}
        for place, line in enumerate(score.lines):
            if not (isinstance(line.points, m.Const) and isinstance(line.points.value, int | float)):
                continue
            if line.when == m.Missing(m.Name(name)):
                found[place] = np.full(size, line.points.value)
            elif line.when and names(line.when) == [added]:
                mask = self._cells[added].mask(line.when)
                passing = np.array([mask >> at & 1 for at in range(size)])
                if not passing[-1]:  # The last label is that of the rows with no code.
                    found[place] = line.points.value * passing
        return found

    def _test(self, node: m.Node) -> m.Node:
        test = simple_test(node)
        if test is None or not isinstance(node, m.Compare | m.In | m.Missing):
            return node
        name, operator, _ = test
        if name in self.sources:
            return self._test_of_codes(self._coded[self.sources[name]], self._cells[name].mask(node))
        if name not in self._coded or operator not in ("missing", "!="):
            return node  # A code fails it, as a gap does.
        attribute = self._coded[name]
        has_code = build.one_of(name, attribute.code_values)
        if operator == "!=":
            return m.And((node, m.Not(has_code)))
        return m.Or((node, has_code)) if attribute.optional else has_code

    @staticmethod
    def _test_of_codes(attribute: m.Attribute, passing: int) -> m.Condition:
        """The test for a mask of the category's labels, which are the codes and then the lack of one."""
        codes = attribute.code_values
        others_pass = bool(passing >> len(codes) & 1)
        unlike = [code for place, code in enumerate(codes) if bool(passing >> place & 1) != others_pass]
        some = build.one_of(attribute.name, unlike or codes)
        # With no exceptions, the test is one that never holds.
        exceptions = some if unlike else m.And((some, m.Not(some)))
        return m.Not(exceptions) if others_pass else exceptions


def _lines_by_code(attribute: m.Attribute, points: list[float]) -> tuple[m.Line, ...]:
    """A line for the codes of each number of points, and one for a true gap, whose points come last."""
    *by_code, for_gap = points
    lines = []
    for shared in dict.fromkeys(by_code):
        codes = [code for code, own in zip(attribute.code_values, by_code) if own == shared]
        lines.append(m.Line(m.Const(shared), build.one_of(attribute.name, codes)))
    if attribute.optional:
        lines.append(m.Line(m.Const(for_gap), m.Missing(m.Name(attribute.name))))
    return tuple(lines)


def code_category(name: str, column: Column) -> Column:
    """The category that says which of a column's codes each row has, if any."""
    codes = column.attribute.code_values
    labels = (*map(spelt, codes), _NO_CODE)
    places = np.select([column.data == code for code in codes], range(len(codes)), len(codes))
    return Column(m.Attribute(name, "text", labels), places.astype(float), labels)
