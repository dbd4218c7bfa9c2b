"""The errors of an amount, in each part of a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rulewright.engine.engine import Engine
from rulewright.extractors.measuring.evaluate import decide_amounts, score_amounts, target_of
from rulewright.extractors.measuring.predicting import fired_rules
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import leaves
from rulewright.hints import Table
from rulewright.records.options import ReadOptions
from rulewright.records.read import read_table
from rulewright.records.targets import learned_target, target_attribute, with_given
from rulewright.records.text_columns import with_text_columns
from rulewright.records.true_outcomes import with_true_outcomes, written_by_deciding

FIGURES = ("predicted", "actual", "mae", "rmse", "coverage")


def amount_columns(rulebook: Rulebook, decision: str, target: str | None) -> list[m.Attribute]:
    """The columns of a labelled table: first the true amount, and then what the decision and its range read."""
    needed = rulebook.needs([decision, *rulebook.range_of(decision)])
    truth = target_attribute(target or target_of(rulebook, decision), learned_target(rulebook.origins, decision))
    return [truth, *(rulebook.attributes[name] for name in needed if name in rulebook.attributes)]


def errors_by_part(names: Sequence[str], parts: np.ndarray, predicted: np.ndarray, actual: np.ndarray) -> pd.DataFrame:
    """A row for each part, with `FIGURES` over its `rows`: those with an amount given and, if any has one, a true one.

    Args:
        names: The name of each part.
        parts: The position of each row's part, or -1 for none.
        predicted: The amounts given, and then the ends of any range.
        actual: The true amounts, with NaN where there is none.
    """
    is_labelled = not np.isnan(actual).all()
    counted = ~np.isnan(predicted[0]) & ~(np.isnan(actual) & is_labelled)
    found = []
    for position, name in enumerate(names):
        rows = counted & (parts == position)
        figures: dict[str, object] = {"name": name, "rows": int(rows.sum())}
        if rows.any():
            figures["predicted"] = predicted[0, rows].mean()
        if rows.any() and is_labelled:
            figures |= {**score_amounts(predicted[:, rows], actual[rows]), "actual": actual[rows].mean()}
        found.append(figures)
    table = pd.DataFrame(found, columns=["name", "rows", *FIGURES])
    return with_text_columns(table.astype(dict.fromkeys(FIGURES, float)))


@dataclass(frozen=True, eq=False)
class DecidedAmounts:
    """A labelled table as the decision of an amount sees it. The arrays are by row, with NaN or -1 for none."""

    engine: Engine
    decision: m.Decision
    frame: pd.DataFrame  # with the true amounts under `target`, and without any results of deciding it before
    options: ReadOptions | None
    target: str
    predicted: np.ndarray  # the amounts given, and then the ends of any range
    actual: np.ndarray
    fired: np.ndarray

    @property
    def given(self) -> np.ndarray:
        return self.predicted[0]

    @property
    def usable(self) -> np.ndarray:
        """The rows that have an amount given and a true one."""
        return ~np.isnan(self.given) & ~np.isnan(self.actual)

    def errors_by_rule(self) -> pd.DataFrame:
        """The errors in the rows that each rule decides."""
        names = [leaf.name for leaf in leaves(self.decision)]
        return errors_by_part(names, self.fired, self.predicted, self.actual).rename(columns={"name": "rule"})


def decide_amount_table(
    engine: Engine, table: Table, target: str | None, decision: str, options: ReadOptions | None
) -> DecidedAmounts:
    """Decide a table that has true amounts."""
    truth, *inputs = amount_columns(engine.rulebook, decision, target)
    frame = read_table(table, expect=(*with_given(truth), *inputs), options=options)
    earlier_results = set(written_by_deciding(frame.columns)) - {each.name for each in (truth, *inputs)}
    frame = with_true_outcomes(frame, truth.name).drop(columns=list(earlier_results), errors="ignore")
    predicted, actual = decide_amounts(engine, frame, target, decision, options)
    chosen = engine.rulebook.decisions[decision]
    fired = fired_rules(chosen, engine.decide_frame(frame, [decision], options=options))
    return DecidedAmounts(engine, chosen, frame, options, truth.name, predicted, actual, fired)
