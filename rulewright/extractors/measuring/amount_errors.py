"""The errors of an amount, in each part of a table."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from rulewright.engine.engine import Engine
from rulewright.extractors.measuring.evaluate import decide_amounts, score_amounts, target_of
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import leaves
from rulewright.hints import Table
from rulewright.records.options import ReadOptions
from rulewright.records.read import read_table
from rulewright.records.text_columns import with_text_columns

FIGURES = ("predicted", "actual", "mae", "rmse", "coverage")


def amount_columns(rulebook: Rulebook, decision: str, target: str | None) -> list[m.Attribute]:
    """The columns of a labelled table: first the true amount, and then what the decision and its range read."""
    needed = rulebook.needs([decision, *rulebook.range_of(decision)])
    truth = m.Attribute(target or target_of(rulebook, decision), "number", optional=True)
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


def errors_by_rule(
    engine: Engine, frame: Table, target: str | None, decision: m.Decision, options: ReadOptions | None
) -> pd.DataFrame:
    """The errors in the rows that each rule decides."""
    frame = read_table(frame, expect=amount_columns(engine.rulebook, decision.name, target), options=options)
    predicted, actual = decide_amounts(engine, frame, target, decision.name, options)
    names = [leaf.name for leaf in leaves(decision)]
    fired = engine.decide_frame(frame, [decision.name], options=options)[f"{decision.name}_rule"]
    table = errors_by_part(names, pd.Index(names).get_indexer(fired.astype(object)), predicted, actual)
    table.insert(1, "decision", decision.name)
    return with_text_columns(table.rename(columns={"name": "rule"}))
