"""How well a decision does on labelled rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from rulewright.engine.engine import Engine
from rulewright.engine.snapshot import Source
from rulewright.errors import DataError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.build import type_of
from rulewright.grammar.origin import Evaluation
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import leaves, outcomes
from rulewright.hints import Table
from rulewright.records.columns import find_columns, read_column
from rulewright.records.options import ReadOptions
from rulewright.records.read import read_table


def auc(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The chance that a positive row scores above another, with ties as half. NaN without rows of both kinds."""
    # Not scikit-learn's `roc_auc_score`: learning ends with this, and importing scikit-learn would add over
    # half a second to it.
    levels = np.unique(scores, return_inverse=True)[1]
    weights = np.ones(len(levels)) if weights is None else weights
    ups, downs = np.bincount(levels, weights * positive), np.bincount(levels, weights * (1 - 1.0 * positive))
    pairs = ups.sum() * downs.sum()
    return float(ups @ (np.cumsum(downs) - downs / 2) / pairs) if pairs else float("nan")


def predictions(decision: m.Decision, fired: np.ndarray, classes: Sequence[m.Value]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's class (-1 where no rule fired) and its chance of each class, from the positions of the rules."""
    ends, own = leaves(decision), outcomes(decision)
    chances = np.full((len(ends) + 1, len(classes)), 1 / len(classes))
    for index, leaf in enumerate(ends):
        stated = dict(zip(own, leaf.probabilities(own) or [float(value == leaf.outcome) for value in own]))
        chances[index] = [stated.get(value, 0.0) for value in classes]
    return np.array([*(classes.index(leaf.outcome) for leaf in ends), -1])[fired], chances[fired]


def score(predicted: np.ndarray, chances: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> Evaluation:
    """Accuracy, AUC (the mean of each class against the rest) and the accuracy of always giving the commonest class."""
    present = np.unique(y)
    sizes = np.bincount(y, weights)
    areas = [auc(chances[:, each], y == each, weights) for each in present] if len(present) > 1 else []
    return Evaluation(
        accuracy=float(np.average(predicted == y, weights=weights)),
        auc=float(np.mean(areas)) if areas else None,
        baseline=float(sizes.max() / sizes.sum()),
        rows=len(y),
        undecided=int((predicted < 0).sum()),
    )


def decide_labelled(
    source: Any, frame: Any, target: str | None, decision: str | None, options: ReadOptions | None = None
) -> tuple[m.Decision, np.ndarray, np.ndarray, tuple[m.Value, ...]]:
    """The decision, and for each row the position of its rule and of its true class (-1 for none), and the classes.

    The target is by default the column that the decision was learned from, or else the one of its name.
    """
    engine = Engine(source)
    chosen = engine.rulebook.decision(decision)
    attribute, *inputs = expected(engine.rulebook, decision, target)
    frame = read_table(frame, expect=(attribute, *inputs), options=options)
    if target is None and not find_columns(frame.columns, [attribute.name], required=False):
        hint = did_you_mean(attribute.name, frame.columns)
        raise DataError(
            f'The table has no column "{attribute.name}" of true outcomes. Name another as the target.{hint}'
        )
    target, own = attribute.name, attribute.values
    truth, problems = read_column(attribute, frame[find_columns(frame.columns, [target])[target]], options)
    for row, problem in problems.items():
        raise DataError(f"Row {row + 1}: {problem}")
    classes = tuple(dict.fromkeys((*own, *truth.labels)))
    y = np.array([*map(classes.index, truth.labels), -1])[np.nan_to_num(truth.data, nan=-1).astype(int)]
    if not ((y >= 0) & (y < len(own))).any():
        raise DataError(f'No cell of "{target}" holds an outcome of the decision, such as "{own[0]}".')
    rules = engine.decide_frame(frame, [chosen.name], options=options)[f"{chosen.name}_rule"].astype(object)
    fired = rules.map({leaf.name: index for index, leaf in enumerate(leaves(chosen))}).fillna(-1).to_numpy(dtype=int)
    return chosen, fired, y, classes


def expected(rulebook: Rulebook, decision: str | None, target: str | None) -> list[m.Attribute]:
    """The columns of a labelled table: first the true outcome, and then what the decision reads."""
    chosen = rulebook.decision(decision)
    own, needed = outcomes(chosen), rulebook.needs([chosen.name])
    truth = m.Attribute(target or target_of(rulebook, chosen.name), type_of(own[0]), own, open=True, optional=True)
    return [truth, *(rulebook.attributes[name] for name in needed if name in rulebook.attributes)]


def target_of(rulebook: Rulebook, decision: str) -> str:
    """The column that holds a decision's true outcome."""
    learned = {origin.decision: origin.settings.target for origin in rulebook.origins}
    return learned.get(decision) or decision


def evaluate(
    rulebook: Source,
    frame: Table,
    target: str | None = None,
    *,
    decision: str | None = None,
    options: ReadOptions | None = None,
) -> Evaluation:
    """`accuracy`, `auc`, `baseline`, `rows` and `undecided` on a labelled table. An undecided row counts as wrong."""
    chosen, fired, y, classes = decide_labelled(rulebook, frame, target, decision, options)
    return score(*predictions(chosen, fired[y >= 0], classes), y[y >= 0])
