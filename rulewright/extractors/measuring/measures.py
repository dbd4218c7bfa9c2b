"""Measures of single rules, and unexpectedness, as Tzacheva and Ras and Reddy and Kavitha use them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from rulewright.arguments import check_count, check_number
from rulewright.engine.engine import Engine
from rulewright.engine.snapshot import Source
from rulewright.errors import DataError
from rulewright.extractors.measuring.amount_errors import errors_by_rule
from rulewright.extractors.measuring.evaluate import decide_labelled, expected, is_amount, target_of
from rulewright.grammar import model as m
from rulewright.grammar.build import all_of, compare
from rulewright.grammar.text.printer import show
from rulewright.grammar.walk import leaves, outcomes
from rulewright.hints import Table
from rulewright.kb.store import KnowledgeBase
from rulewright.records.options import ReadOptions
from rulewright.records.read import read_table
from rulewright.records.text_columns import with_text_columns

MEASURES = ("coverage", "support", "confidence", "coverage_factor", "lift", "leverage", "interestingness")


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
    Given a knowledge base, `store` names the sample under which the measures are kept as facts of `measure`.
    A rule of an amount has its `rows`, their mean `predicted` and `actual` amounts, `mae`, `rmse` and `coverage`.
    """
    if store is not None and not isinstance(rulebook, KnowledgeBase):
        raise DataError("To store measures, pass a KnowledgeBase.")
    engine = Engine(rulebook)
    chosen = engine.rulebook.decision(decision)
    ends = leaves(chosen)
    if is_amount(engine.rulebook, chosen.name):
        if frame is None or store is not None:
            raise DataError(f'"{chosen.name}" gives an amount. Its measures need a labelled table, and are not stored.')
        return errors_by_rule(engine, frame, target, chosen, options)
    if frame is None:
        classes = outcomes(chosen)
        counts = np.array([[dict(leaf.rule.seen).get(value, 0) for value in classes] for leaf in ends])
        totals = counts.sum(axis=0)
    else:
        rows = _Rows(engine, frame, target, chosen.name, options)
        classes, totals = rows.classes, rows.count(slice(None))
        counts = np.array([rows.count(covered) for covered in rows.covered()])
    own = [classes.index(leaf.outcome) for leaf in ends]
    a, b, both, n = counts.sum(axis=1), totals[own], counts[np.arange(len(ends)), own], totals.sum()
    with np.errstate(all="ignore"):
        values = a, both, both / a, both / b, n * both / (a * b), both / n - a * b / n**2, both - a * b / n
    named = {"rule": [leaf.name for leaf in ends], "decision": chosen.name, "outcome": [leaf.outcome for leaf in ends]}
    measured = with_text_columns(pd.DataFrame(named | dict(zip(MEASURES, values))))
    if frame is None:
        measured["coverage"] = pd.array([size if leaf.rule.seen else None for size, leaf in zip(a, ends)], "Int64")
        measured["support"] = pd.array([leaf.support for leaf in ends], "Int64")
        measured["confidence"] = pd.Series([leaf.confidence for leaf in ends], dtype=float)
    if store is not None and isinstance(rulebook, KnowledgeBase):
        with rulebook.transaction():
            if "measure" in rulebook.relations:
                rulebook.retract("measure", decision=chosen.name, sample=store)
            facts = measured.drop(columns="outcome").assign(sample=store, version=engine.rulebook.version)
            rulebook.insert("measure", facts)
    return measured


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

    `rows` meet both the rule and what it goes `against`, and `confidence` is the rule's on those rows.
    """
    check_count("min_rows", min_rows)
    check_number("min_confidence", min_confidence, 0.01, 1)
    engine = Engine(rulebook)
    rows = _Rows(engine, frame, target, decision, options)
    about = rows.decision.name, target or target_of(engine.rulebook, rows.decision.name)
    beliefs = [
        (claim.when, claim.then.right.value, "belief", claim.name or show(claim))
        for claim in engine.rulebook.of(m.Claim)
        if claim.kind == "belief" and isinstance(claim.then, m.Compare) and isinstance(claim.then.right, m.Const)
        if claim.then.left in [m.Name(name) for name in about]
    ]
    found = []
    for leaf, covered in zip(leaves(rows.decision), rows.covered()):
        tests = leaf.conditions
        wider = [*tests, *(all_of(tests[:i] + tests[i + 1 :]) for i in range(len(tests))), all_of(tests)]
        general = []
        for when in filter(None, dict.fromkeys(wider)):
            counts = rows.count(rows.holds(when))
            if counts.max() >= min_confidence * max(1, counts.sum()):
                usual = rows.classes[counts.argmax()]
                text = f"if {show(when)} then {show(compare(about[0], '=', usual))}"
                general.append((when, usual, "general rule", text))
        for when_, believed, kind, text in beliefs + general:
            counts = rows.count(covered & rows.holds(when_))
            confidence = counts[rows.classes.index(leaf.outcome)] / max(1, counts.sum())
            if believed != leaf.outcome and counts.sum() >= min_rows and confidence >= min_confidence:
                found.append((leaf.name, leaf.outcome, kind, text, counts.sum(), confidence))
    return with_text_columns(pd.DataFrame(found, columns=["rule", "outcome", "kind", "against", "rows", "confidence"]))


class _Rows:
    """A labelled table, with the rows that each rule covers and each test passes."""

    def __init__(self, engine: Engine, frame: Any, target: str | None, name: str | None, options: Any) -> None:
        self.engine, self.options = engine, options
        self.frame = read_table(frame, expect=expected(engine.rulebook, name, target), options=options)
        self.decision, self.fired, self.y, self.classes = decide_labelled(engine, self.frame, target, name, options)
        self._passing: dict[m.Condition | None, np.ndarray] = {None: np.ones(len(self.y), dtype=bool)}

    def count(self, rows: Any) -> np.ndarray:
        return np.bincount(self.y[rows] + 1, minlength=len(self.classes) + 1)[1:]

    def holds(self, condition: m.Condition | None) -> np.ndarray:
        if isinstance(condition, m.And):
            return np.logical_and.reduce([self.holds(part) for part in condition.parts])
        if condition is not None and condition not in self._passing:
            self._passing[condition] = self.engine.holds_frame([condition], self.frame, options=self.options)[0]
        return self._passing[condition]

    def covered(self) -> Iterator[np.ndarray]:
        for index, leaf in enumerate(leaves(self.decision)):
            alone = self.decision.policy != "first" and all(rule.when for rule in leaf.path)
            yield self.holds(all_of(leaf.conditions)) if alone else self.fired == index
