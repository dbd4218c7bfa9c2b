"""What rules predict, as arrays: from an engine's results, or for training columns that are already read."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from rulewright.engine.deciding.frame.batch import Batch, cells_of
from rulewright.engine.deciding.frame.chances import ChanceColumns
from rulewright.engine.deciding.frame.routes import Program
from rulewright.engine.deciding.frame.run import BATCH_ROWS
from rulewright.engine.snapshot import Layout, Snapshot
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.values import spelt
from rulewright.grammar.walk import leaves, outcomes
from rulewright.records.column import Column


def fired_rules(decision: m.Decision, results: pd.DataFrame) -> np.ndarray:
    """The position of each row's rule, or -1 for none, from an engine's results for this one decision."""
    names = pd.Index([leaf.name for leaf in leaves(decision)])
    return names.get_indexer(results.iloc[:, 1].astype(object))  # The outcome comes first, and then its rule.


def chance_columns(decision: m.Decision, results: pd.DataFrame) -> dict[m.Value, np.ndarray]:
    """Each row's own chance of each class, from results with probabilities, if the decision has chance lines."""
    if not decision.chances:
        return {}
    return {
        value: results[f"{decision.name}_probability_{spelt(value)}"].to_numpy(float, na_value=np.nan)
        for value in outcomes(decision)
    }


def predictions(
    decision: m.Decision,
    fired: np.ndarray,
    classes: Sequence[m.Value],
    stated: Mapping[m.Value, np.ndarray] | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's class (-1 where no rule fired) and its chance of each class, from the positions of the rules.

    `stated` has each row's own chances by class, where the decision has lines for them.
    """
    ends, own = leaves(decision), outcomes(decision)
    given = np.array([*(classes.index(leaf.outcome) for leaf in ends), -1])[fired]
    if stated:
        chances = np.column_stack([stated.get(value, np.zeros(len(fired))) for value in classes])
        return given, np.nan_to_num(chances, nan=1 / len(classes))
    chances = np.full((len(ends) + 1, len(classes)), 1 / len(classes))
    for index, leaf in enumerate(ends):
        by_class = dict(zip(own, leaf.probabilities(own) or [float(value == leaf.outcome) for value in own]))
        chances[index] = [by_class.get(value, 0.0) for value in classes]
    return given, chances[fired]


def predict_classes(
    rulebook: Rulebook, decision: str | None, columns: Mapping[str, Column], rows: int, classes: Sequence[m.Value]
) -> tuple[np.ndarray, np.ndarray]:
    """The `predictions` of a decision on these columns, with no checks: a gap or an unseen value fails each test."""
    chosen = rulebook.decision(decision)
    layout = Snapshot(rulebook, [chosen.name]).layout((chosen.name,))
    fired = np.empty(rows, np.intp)
    stated = ChanceColumns(layout, chosen.name, rows, probabilities=True) if chosen.chances else None
    for part, batch, found in _batches(layout, columns, rows):
        fired[part] = found[chosen.name]
        if stated:
            stated.add(part, batch, found)
    return predictions(chosen, fired, classes, dict(zip(stated.classes, stated.probabilities)) if stated else None)


def predict_amounts(rulebook: Rulebook, names: Sequence[str], columns: Mapping[str, Column], rows: int) -> np.ndarray:
    """The numbers that these decisions or `let`s give, by name and row, with NaN where there is none."""
    values = np.empty((len(names), rows))
    for part, batch, _ in _batches(Snapshot(rulebook, list(names)).layout(tuple(names)), columns, rows):
        values[:, part] = [batch.values[name] for name in names]
    return values


def _batches(
    layout: Layout, columns: Mapping[str, Column], rows: int
) -> Iterator[tuple[slice, Batch, dict[str, np.ndarray]]]:
    plan, program = layout.plan, Program(layout.plan)
    for start in range(0, rows, BATCH_ROWS):
        part = slice(start, min(rows, start + BATCH_ROWS))
        cells = {name: cells_of(columns[name], plan.is_numeric(m.Name(name)), part) for name in plan.inputs}
        batch = Batch(plan, part.stop - start, cells)
        yield part, batch, program.run(batch, compiled=False, keep=True)
