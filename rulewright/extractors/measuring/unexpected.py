"""Rules that go against a belief or a more general rule, after Padmanabhan and Tuzhilin (1998)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from rulewright.arguments import check_count, check_number
from rulewright.engine.engine import Engine
from rulewright.engine.snapshot import Source
from rulewright.extractors.measuring.amount_errors import decide_amount_table
from rulewright.extractors.measuring.decided import decide_table
from rulewright.extractors.measuring.evaluate import is_amount
from rulewright.extractors.measuring.measures import Coverage
from rulewright.extractors.training.thresholds import significant
from rulewright.grammar import model as m
from rulewright.grammar.build import all_of, compare, type_of
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.printer import show
from rulewright.grammar.walk import Leaf, leaves, names
from rulewright.hints import Table
from rulewright.records.options import ReadOptions
from rulewright.records.text_columns import with_text_columns

MEDIAN_DIGITS = 3


class Expectation(NamedTuple):
    """That the outcome meets `then` where a row meets `when`."""

    when: m.Condition | None
    then: m.Condition
    kind: str
    text: str


def unexpected(
    rulebook: Source,
    frame: Table,
    target: str | None = None,
    *,
    decision: str | None = None,
    min_rows: int = 10,
    min_confidence: float = 0.7,
    options: ReadOptions | None = None,
) -> pd.DataFrame:
    """The rules that contradict a stated belief, or a more general rule that the table bears out.

    On its `rows` a rule goes `against` that, and `confidence` is the share of those on which the rule is right. For an
    amount, the `outcome` is the mean that it gives there, and it is right if the true amount goes against that too.

    Args:
        rulebook: A rulebook, a knowledge base, an engine or a path.
        frame: A labelled frame or file.
        target: Its column of true outcomes, if not the one learned from.
        decision: The decision, if there are several.
        min_rows: The rows that an unexpected rule needs.
        min_confidence: The confidence that it needs, as does a general rule.
        options: How to read the table.
    """
    check_count("min_rows", min_rows)
    check_number("min_confidence", min_confidence, 0.01, 1)
    engine = Engine(rulebook)
    name = engine.rulebook.decision(decision).name
    kind = _Amounts if is_amount(engine.rulebook, name) else _Classes
    outcomes = kind(engine, frame, target, name, options)
    table = outcomes.table
    coverage = Coverage(engine, table.frame, options)
    beliefs = [
        Expectation(claim.when, claim.then, "belief", claim.name or show(claim))
        for claim in engine.rulebook.of(m.Claim)
        if claim.kind == "belief" and names(claim.then) in ([name], [table.target])
    ]
    found = []
    for leaf, covered in zip(leaves(table.decision), coverage.of_rules(table.decision, table.fired)):
        for expected in (*beliefs, *_general_rules(leaf, outcomes, coverage, min_confidence)):
            rows = covered & coverage.of_test(expected.when) & outcomes.against(leaf, expected.then)
            if rows.sum() < min_rows:
                continue
            outcome, confidence = outcomes.verdict(leaf, expected.then, rows)
            if confidence >= min_confidence:
                found.append((leaf.name, outcome, expected.kind, expected.text, rows.sum(), confidence))
    return with_text_columns(pd.DataFrame(found, columns=["rule", "outcome", "kind", "against", "rows", "confidence"]))


def _general_rules(
    leaf: Leaf, outcomes: _Classes | _Amounts, coverage: Coverage, min_confidence: float
) -> Iterator[Expectation]:
    """What the table bears out for each of a rule's tests, for all but one of them, and for all."""
    tests = leaf.conditions
    all_but_one = [all_of(tests[:at] + tests[at + 1 :]) for at in range(len(tests))]
    for when in dict.fromkeys([*tests, *all_but_one, all_of(tests)]):
        if when is not None:
            then, confidence = outcomes.usual(coverage.of_test(when))
            if confidence >= min_confidence:
                yield Expectation(when, then, "general rule", f"if {show(when)} then {show(then)}")


class _Classes:
    """A labelled table, for a decision of classes."""

    def __init__(self, engine: Engine, frame: Table, target: str | None, name: str, options: ReadOptions | None):
        self.table = decide_table(engine, frame, target, name, options)
        self._allowed: dict[m.Condition, np.ndarray] = {}

    def usual(self, rows: np.ndarray) -> tuple[m.Condition, float]:
        """The commonest class of these rows, as a test, and its share of them."""
        counts = self.table.class_counts(rows)
        then = compare(self.table.decision.name, "=", self.table.classes[counts.argmax()])
        return then, counts.max() / max(1, counts.sum())

    def against(self, leaf: Leaf, then: m.Condition) -> np.ndarray:
        """The labelled rows in which the rule's outcome would fail this test: all or none."""
        classes = self.table.classes
        if then not in self._allowed:
            self._allowed[then] = _meet(then, type_of(classes[0]), classes)
        return (self.table.y >= 0) & ~self._allowed[then][classes.index(leaf.outcome)]

    def verdict(self, leaf: Leaf, then: m.Condition, rows: np.ndarray) -> tuple[m.Value, float]:
        """What the rule gives these rows, and the share of them in which it is right."""
        return leaf.outcome, float(np.mean(self.table.y[rows] == self.table.classes.index(leaf.outcome)))


class _Amounts:
    """The same for an amount, where a general rule says on which side of the table's median it lies."""

    def __init__(self, engine: Engine, frame: Table, target: str | None, name: str, options: ReadOptions | None):
        self.table = decide_amount_table(engine, frame, target, name, options)
        actual = self.table.actual[self.table.usable]
        self.median = significant(float(np.median(actual)), MEDIAN_DIGITS) if len(actual) else 0

    def usual(self, rows: np.ndarray) -> tuple[m.Condition, float]:
        is_high = self.table.actual[rows & self.table.usable] > self.median
        high, low = int(is_high.sum()), int((~is_high).sum())
        then = compare(self.table.decision.name, ">" if high > low else "<=", self.median)
        return then, max(high, low) / max(1, len(is_high))

    def against(self, leaf: Leaf, then: m.Condition) -> np.ndarray:
        return self.table.usable & ~_meet(then, "number", self.table.given)

    def verdict(self, leaf: Leaf, then: m.Condition, rows: np.ndarray) -> tuple[m.Value, float]:
        return float(self.table.given[rows].mean()), float(np.mean(~_meet(then, "number", self.table.actual[rows])))


def _meet(then: m.Condition, kind: m.Type, values: Sequence[m.Value] | np.ndarray) -> np.ndarray:
    """Whether each of these outcomes passes a test that reads nothing else."""
    (name,) = names(then)
    attribute = m.Attribute(name, kind, optional=True, verbatim=kind == "text")
    return Engine(Rulebook((attribute,))).holds_frame([then], pd.DataFrame({name: values}))[0]
