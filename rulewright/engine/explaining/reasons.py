"""A decision's main reasons, for one record or for a batch. docs/reasons.md says what counts as one.

`attribution` passes weight from the rule that fired, through tests and scores, down to attributes. `ranking` adds it
up, and `wording` puts the heaviest into words. One record is a batch of one row, so records and frames cannot disagree.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rulewright.arguments import check_count
from rulewright.engine.deciding.frame.batch import Batch
from rulewright.engine.deciding.frame.cells import Cells, cells_of_kind, distinct_rows, held_values
from rulewright.engine.deciding.record.decided import Decided
from rulewright.engine.explaining.attribution import attribute
from rulewright.engine.explaining.contributions import Rows
from rulewright.engine.explaining.leads import Lead, weakens
from rulewright.engine.explaining.outline import Outline
from rulewright.engine.explaining.ranking import NO_REASON, Mention
from rulewright.engine.explaining.wording import Reason, Words
from rulewright.engine.snapshot import Layout
from rulewright.grammar import model as m
from rulewright.grammar.functions.table import released
from rulewright.grammar.walk import bins_of, names

MOST_REASONS = 100


def check_reason_count(count: object, least: int) -> int:
    return check_count("The number of reasons", count, least, MOST_REASONS)


def reasons(result: Decided, decision: str, count: int) -> list[Reason]:
    """The main reasons for one of a result's outcomes, strongest first."""
    count = check_reason_count(count, 1)
    layout, row = result._layout, result._row
    reasoner = Reasoner.of(layout, decision)
    plan = reasoner.outline.plan
    fired = {name: np.array([row[slot]]) for name, slot in layout.fired.items()}
    values = {}
    for name, kind in plan.kinds.items():
        value = result._value(name) if name in layout.choices else row[layout.slots[name]]
        values[name] = cells_of_kind([value], kind)
    found, picks = reasoner.run(Batch(plan, 1, values), fired, count)
    return [found[pick] for pick in picks[:, 0] if pick != NO_REASON]


class _Median(NamedTuple):
    """A median as a batch holds it, and as a record does. They differ for a date."""

    cell: float
    value: Any


class Reasoner:
    """Gives the reasons of one decision. Threads may share it."""

    @staticmethod
    def of(layout: Layout, decision: str) -> Reasoner:
        own = layout.snapshot.layout((decision,))
        if Reasoner not in own.cache:
            own.cache[Reasoner] = Reasoner(own)
        return own.cache[Reasoner]

    def __init__(self, layout: Layout) -> None:
        self.outline, self._words = Outline(layout), Words(layout.rulebook)

    def run(self, batch: Batch, fired: Mapping[str, np.ndarray], count: int) -> tuple[list[Reason], np.ndarray]:
        """The distinct reasons of a batch, and for each rank and row the position of one of them, or `NO_REASON`.

        Args:
            batch: Rows that have the value of every step.
            fired: For each step that chooses a rule, the leaf that fired in each row.
            count: The most reasons for a row.
        """
        rows = Rows(self.outline, batch)
        with np.errstate(all="ignore"):
            ranking, leads = attribute(self.outline, rows, fired)
            effects = self._effects_on_amount(rows)
        mention_picks = ranking.best(count)
        picks = mention_picks.copy()
        found: list[Reason] = []
        for number, mention in enumerate(ranking.mentions):
            ranks, at = np.nonzero(mention_picks == number)
            if not len(at):
                continue
            # Rows with the same values share a sentence.
            cells = [batch.values[name][at] for name in mention.names]
            contrasts = self._contrasts(mention, rows, at, leads)
            marks = [*contrasts.values()] if effects is None else [*contrasts.values(), effects[at]]
            first, which = distinct_rows([*cells, *marks], len(at))
            picks[ranks, at] = len(found) + which
            columns = [self._values(name, column[first]) for name, column in zip(mention.names, cells)]
            own_effects = [0] * len(first) if effects is None else effects[at[first]].tolist()
            for row, effect, *values in zip(first.tolist(), own_effects, *columns):
                typical = {name: self._medians[name].value for name, differs in contrasts.items() if differs[row]}
                found.append(self._reason(mention, dict(zip(mention.names, values)), typical, effect))
        return found, picks

    def _contrasts(self, mention: Mention, batch: Rows, rows: np.ndarray, leads: list[Lead]) -> dict[str, np.ndarray]:
        """For each number that is told by its value, whether its median would weaken the outcome in each of the rows.

        Only then is the median worth telling. A contribution does not show this: it is measured from the average
        points, which special codes, gaps and bends all set apart from the points at the median.
        """
        told = mention.names if leads and mention.test is None else ()
        with np.errstate(all="ignore"):
            return {
                name: weakens(leads, batch, rows, batch.decided_with(name, self._medians[name].cell, rows))
                for name in told
                if name in self._medians and name not in self._bin_tests
            }

    def _effects_on_amount(self, rows: Rows) -> np.ndarray | None:
        """Whether each row's amount is above (1) or below (-1) that of the typical score.

        None unless the decision is one formula of one score of attributes, as a learned amount is. Only then do all of
        a row's reasons point the same way.
        """
        outline, rulebook = self.outline, self.outline.rulebook
        match rulebook.decisions.get(outline.decision):
            case m.Decision(rules=(m.Rule(when=None, then=m.Name() | m.Arith() | m.Call() as amount),)):
                read = list(names(amount))
            case _:
                return None
        if len(read) != 1 or read[0] not in rulebook.scores or outline.plan.kinds[outline.decision] != "number":
            return None
        (score,) = read
        if not rulebook.attributes.keys() >= set(rulebook.reads[score]):
            return None
        at_baseline = rows.with_value(score, outline.baseline_of(score))
        return np.nan_to_num(np.sign(outline.evaluate(amount, rows.batch) - outline.evaluate(amount, at_baseline)))

    def _reason(self, mention: Mention, values: dict[str, Any], typical: dict[str, Any], effect: float) -> Reason:
        if mention.test is not None:
            detail = self._words.test(mention.test, mention.truth, values)
        else:
            detail = " and ".join(self._fact(name, values, typical.get(name)) for name in values)
        if effect:
            detail += f", so {self._words.name(self.outline.decision)} is {'higher' if effect > 0 else 'lower'}"
        attributes = self.outline.without_lets(mention.names)
        if mention.wording:
            return Reason(mention.wording.text, mention.wording.code, attributes, detail)
        return Reason(detail, None, attributes, detail)

    def _fact(self, name: str, values: dict[str, Any], typical: Any) -> str:
        # A table's points go by the bin, so a value just above the typical one would seem to count as higher.
        if name in self._bin_tests:
            return self._words.bin(name, values, self._bin_tests[name])
        return self._words.fact(name, values, typical)

    @cached_property
    def _bin_tests(self) -> dict[str, list[m.Condition]]:
        """The tests of each name that the scores read in one table of bins, and nowhere else."""
        lines = [line for step in self.outline.steps.values() if isinstance(step, m.Score) for line in step.lines]
        lines_reading = Counter(name for line in lines for name in names(line))
        return {
            name: [rule.when for rule in bins_of(line) if rule.when]
            for line in lines
            if bins_of(line) and not names(*(rule.then for rule in bins_of(line) if isinstance(rule.then, m.Node)))
            for name in names(line)
            if lines_reading[name] == 1
        }

    @cached_property
    def _medians(self) -> dict[str, _Median]:
        """The median of each number in training."""
        found = {}
        for name, bins in self.outline.bins.items():
            if bins.edges:
                cells = self.outline.typical.amounts.values[name]
                known = np.sort(cells[~np.isnan(cells)])
                if len(known):
                    median = known[len(known) // 2]
                    found[name] = _Median(median, self._values(name, np.array([median]))[0])
        return found

    def _values(self, name: str, cells: Cells) -> list[Any]:
        return [released(value, self.outline.plan.kinds[name]) for value in held_values(cells)]
