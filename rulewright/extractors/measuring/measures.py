"""Measures of single rules, as Tzacheva and Ras and Reddy and Kavitha use them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from rulewright.engine.deciding.frame.run import holds_frame
from rulewright.engine.engine import Engine
from rulewright.engine.snapshot import Source
from rulewright.errors import DataError
from rulewright.extractors.measuring.amount_errors import FIGURES, decide_amount_table
from rulewright.extractors.measuring.decided import decide_table
from rulewright.extractors.measuring.evaluate import (
    TrueClasses,
    is_amount,
    refuse_third_class,
    was_learned_on_two_classes,
)
from rulewright.grammar import model as m
from rulewright.grammar.build import all_of
from rulewright.grammar.walk import leaves, outcomes
from rulewright.hints import Table
from rulewright.kb.store import KnowledgeBase
from rulewright.records.options import ReadOptions
from rulewright.records.text_columns import with_text_columns

MEASURES = ("coverage", "support", "confidence", "coverage_factor", "lift", "leverage", "interestingness")
AMOUNT_MEASURES = ("rows", *FIGURES)


def measure(
    rulebook: Source,
    frame: Table | None = None,
    target: str | None = None,
    *,
    decision: str | None = None,
    store: str | None = None,
    options: ReadOptions | None = None,
) -> pd.DataFrame:
    """A row for each rule, with its measures on a labelled table, or without one on the rows that it saw.

    Under `first` a rule covers the rows that it decides. Under `best` and `vote` it covers all that pass its tests.
    A rule of an amount has its `rows`, their mean `predicted` and `actual` amounts, `mae`, `rmse` and `coverage`,
    all of which need a table.

    Args:
        rulebook: A rulebook, a knowledge base, an engine or a path.
        frame: A labelled frame or file.
        target: Its column of true outcomes, if not the one learned from.
        decision: The decision, if there are several.
        store: Keep the measures in the knowledge base under this name of a sample, as facts of `measure`, or for an
            amount of `amount_measure`.
        options: How to read the table.
    """
    if store is not None and not isinstance(rulebook, KnowledgeBase):
        raise DataError("To store measures, pass a KnowledgeBase.")
    engine = Engine(rulebook)
    chosen = engine.rulebook.decision(decision)
    relation = "measure"
    if is_amount(engine.rulebook, chosen.name):
        if frame is None:
            raise DataError(f'"{chosen.name}" gives an amount, so its measures need a labelled table.')
        relation = "amount_measure"
        measured = decide_amount_table(engine, frame, target, chosen.name, options).errors_by_rule()
    elif frame is None:
        measured = _as_stated(chosen)
    else:
        table = decide_table(engine, frame, target, chosen.name, options)
        if was_learned_on_two_classes(engine.rulebook, chosen):
            refuse_third_class(TrueClasses(table.y, table.classes), chosen, table.target)
        covered = Coverage(engine, table.frame, options).of_rules(chosen, table.fired)
        counts = np.array([table.class_counts(rows) for rows in covered])
        measured = _from_counts(chosen, table.classes, counts, table.class_counts(table.y >= 0))
    measured.insert(1, "decision", chosen.name)
    measured = with_text_columns(measured)
    if store is not None and isinstance(rulebook, KnowledgeBase):
        facts = measured.drop(columns="outcome", errors="ignore").assign(sample=store, version=engine.rulebook.version)
        with rulebook.transaction():
            if relation in rulebook.relations:
                rulebook.retract(relation, decision=chosen.name, sample=store)
            rulebook.insert(relation, facts)
    return measured


def _from_counts(
    decision: m.Decision, classes: Sequence[m.Value], counts: np.ndarray, totals: np.ndarray
) -> pd.DataFrame:
    """The measures, from the rows of each class that each rule covers, and that the whole table has."""
    ends = leaves(decision)
    own = [classes.index(leaf.outcome) for leaf in ends]
    covered, right = counts.sum(axis=1), counts[np.arange(len(ends)), own]
    with np.errstate(all="ignore"):  # A rule that covers no row has NaN.
        right_by_chance = covered * totals[own] / totals.sum()
        return pd.DataFrame(
            {
                "rule": [leaf.name for leaf in ends],
                "outcome": [leaf.outcome for leaf in ends],
                "coverage": covered,
                "support": right,
                "confidence": right / covered,
                "coverage_factor": right / totals[own],
                "lift": right / right_by_chance,
                "leverage": (right - right_by_chance) / totals.sum(),
                "interestingness": right - right_by_chance,
            }
        )


def _as_stated(decision: m.Decision) -> pd.DataFrame:
    """The measures from the counts that the rules carry. A support or a confidence that they state is kept."""
    ends, classes = leaves(decision), outcomes(decision)
    counts = np.array([[dict(leaf.rule.seen).get(value, 0) for value in classes] for leaf in ends])
    return _from_counts(decision, classes, counts, counts.sum(axis=0)).assign(
        coverage=pd.array([row.sum() if leaf.rule.seen else None for row, leaf in zip(counts, ends)], "Int64"),
        support=pd.array([leaf.support for leaf in ends], "Int64"),
        confidence=pd.Series([leaf.confidence for leaf in ends], dtype=float),
    )


class Coverage:
    """The rows of a table that pass each test, and that each rule covers. A test is run only once."""

    def __init__(self, engine: Engine, frame: pd.DataFrame, options: ReadOptions | None) -> None:
        self.engine, self.frame, self.options = engine, frame, options
        self._passing: dict[m.Condition, np.ndarray] = {}

    def of_test(self, condition: m.Condition | None) -> np.ndarray:
        if condition is None:
            return np.ones(len(self.frame), dtype=bool)
        if isinstance(condition, m.And):
            return np.logical_and.reduce([self.of_test(part) for part in condition.parts])
        if condition not in self._passing:
            # Rows with a problem are left out when these are counted.
            found = holds_frame(self.engine.snapshot, [condition], self.frame, self.options, lenient=True)
            self._passing[condition] = found[0]
        return self._passing[condition]

    def of_rules(self, decision: m.Decision, fired: np.ndarray) -> Iterator[np.ndarray]:
        """Under `first`, and for an `otherwise`, a rule covers the rows that it decides."""
        for position, leaf in enumerate(leaves(decision)):
            stands_alone = decision.policy != "first" and all(rule.when for rule in leaf.path)
            yield self.of_test(all_of(leaf.conditions)) if stands_alone else fired == position
