"""How well a decision does on labelled rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulewright.engine.engine import Engine
from rulewright.engine.snapshot import Source
from rulewright.errors import DataError, did_you_mean
from rulewright.extractors.measuring.predicting import (
    chance_columns,
    fired_rules,
    predict_amounts,
    predict_classes,
    predictions,
)
from rulewright.extractors.training.dataset import Dataset
from rulewright.grammar import model as m
from rulewright.grammar.origin import Evaluation
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import leaves, outcomes
from rulewright.hints import Table
from rulewright.records.columns import find_columns, read_column
from rulewright.records.options import ReadOptions
from rulewright.records.read import read_table
from rulewright.records.targets import learned_target, refuse_other_scale, target_attribute, true_amounts, with_given
from rulewright.records.true_outcomes import with_true_outcomes


class TrueClasses(NamedTuple):
    y: np.ndarray  # each row's position in `classes`, or -1 for none
    classes: tuple[m.Value, ...]  # the decision's own, and then any others that the table holds


class Labelled(NamedTuple):
    decision: m.Decision
    fired: np.ndarray  # each row's position among the rules, or -1 for none
    y: np.ndarray
    classes: tuple[m.Value, ...]


def auc(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The chance that a positive row scores above another, with ties as half. NaN without rows of both kinds."""
    # Not scikit-learn's `roc_auc_score`: learning ends with this, and importing scikit-learn would add over
    # half a second to it.
    levels = np.unique(scores, return_inverse=True)[1]
    weights = np.ones(len(levels)) if weights is None else weights
    positives = np.bincount(levels, weights * positive)
    negatives = np.bincount(levels, weights * (1 - 1.0 * positive))
    negatives_below = np.cumsum(negatives) - negatives / 2
    pairs = positives.sum() * negatives.sum()
    return float(positives @ negatives_below / pairs) if pairs else float("nan")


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


def score_amounts(predicted: np.ndarray, amounts: np.ndarray, weights: np.ndarray | None = None) -> Evaluation:
    """R squared, the errors and the coverage. `predicted` has the amounts given, and then the ends of any range."""
    given, *ends = predicted
    mean = np.average(amounts, weights=weights)
    errors = amounts - np.nan_to_num(given, nan=mean)
    squared = float(np.average(errors**2, weights=weights))
    variance = float(np.average((amounts - mean) ** 2, weights=weights))
    return Evaluation(
        r2=1 - squared / variance if variance else None,
        mae=float(np.average(np.abs(errors), weights=weights)),
        rmse=squared**0.5,
        coverage=float(np.average((ends[0] <= amounts) & (amounts <= ends[1]), weights=weights)) if ends else None,
        rows=len(amounts),
        undecided=int(np.isnan(given).sum()),
    )


def measured(folds: Sequence[tuple[Rulebook, Dataset]]) -> Evaluation:
    """How rules did, over all folds. Each has learned rules, and the rows to score them on."""
    y = np.concatenate([data.y for _, data in folds])
    weights = np.concatenate([data.weights for _, data in folds])
    amounts, classes = [], []
    for rulebook, data in folds:
        columns = {column.name: column for column in data.columns}
        if data.is_amount:
            amounts.append(predict_amounts(rulebook, [data.name, *rulebook.range_of(data.name)], columns, len(data)))
        else:
            classes.append(predict_classes(rulebook, data.name, columns, len(data), data.classes))
    if amounts:
        return score_amounts(np.hstack(amounts), y, weights)
    given, chances = map(np.concatenate, zip(*classes))
    return score(given, chances, y, weights)


def stated_chances(
    engine: Engine, frame: Any, decision: m.Decision, options: ReadOptions | None = None
) -> dict[m.Value, np.ndarray]:
    """Each row's own chance of each class, if the decision has lines for them, and else nothing."""
    if not decision.chances:
        return {}
    return chance_columns(decision, engine.decide_frame(frame, [decision.name], probabilities=True, options=options))


def is_amount(rulebook: Rulebook, decision: str | None = None) -> bool:
    """Whether a decision gives an amount: it was learned as one, or has a range, or computes its outcome."""
    chosen = rulebook.decision(decision)
    computes = any(isinstance(leaf.rule.then, m.Name | m.Arith | m.Call) for leaf in leaves(chosen))
    return computes or rulebook.gives_amount(chosen.name)


def decide_amounts(
    engine: Engine, frame: Any, target: str | None, decision: str | None, options: ReadOptions | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """What `score_amounts` takes, for every row of a labelled table. A row with no true amount has NaN."""
    rulebook = engine.rulebook
    name = rulebook.decision(decision).name
    target = target or target_of(rulebook, name)
    inputs = [rulebook.attributes[each] for each in rulebook.needs([name]) if each in rulebook.attributes]
    learned = learned_target(rulebook.origins, name)
    frame = read_table(frame, expect=(target, *with_given(target_attribute(target, learned)), *inputs), options=options)
    frame = with_true_outcomes(frame, target)
    amounts = true_amounts(frame[find_columns(frame.columns, [target])[target]], learned, options, [])
    names = [name, *rulebook.range_of(name)]
    decided = engine.decide_frame(frame, names, options=options)
    if decided[name].notna().any() and decided[name].dropna().infer_objects().dtype.kind not in "fiu":
        raise DataError(f'"{name}" computes an outcome that is not a number, so it cannot be scored.')
    predicted = decided[names].to_numpy(float, na_value=np.nan).T
    refuse_other_scale(target, amounts, predicted[0], options)
    return predicted, amounts


def decide_labelled(
    source: Any, frame: Any, target: str | None, decision: str | None, options: ReadOptions | None = None
) -> Labelled:
    """Each row's rule beside its true class.

    The target is by default the column that the decision was learned from, or else the one of its name.
    """
    engine = Engine(source)
    chosen = engine.rulebook.decision(decision)
    attribute, *inputs = expected(engine.rulebook, decision, target)
    frame = read_table(frame, expect=(*with_given(attribute), *inputs), options=options)
    frame = with_true_outcomes(frame, attribute.name)
    y, classes = true_classes(frame, attribute, options, is_named=target is not None)
    if was_learned_on_two_classes(engine.rulebook, chosen):
        refuse_third_class(TrueClasses(y, classes), chosen, attribute.name)
    fired = fired_rules(chosen, engine.decide_frame(frame, [chosen.name], options=options))
    return Labelled(chosen, fired, y, classes)


def was_learned_on_two_classes(rulebook: Rulebook, decision: m.Decision) -> bool:
    return any(each.decision == decision.name and len(each.data.classes) == 2 for each in rulebook.origins)


def refuse_third_class(truth: TrueClasses, decision: m.Decision, target: str) -> None:
    """Beside a decision of two classes, a third true outcome is an error.

    It may be another word for one of the two, such as "written off", and would be counted against it.
    """
    own = outcomes(decision)
    is_unknown = truth.y >= len(own)
    if len(own) == 2 and is_unknown.any():
        row = int(is_unknown.argmax())
        raise DataError(
            f'Row {row + 1}: "{target}" holds "{truth.classes[truth.y[row]]}", '
            f'which is no class of the decision "{decision.name}". '
            f'Make it "{own[0]}" or "{own[1]}", or leave the cell empty.'
        )


def true_classes(
    frame: pd.DataFrame, attribute: m.Attribute, options: ReadOptions | None, *, is_named: bool
) -> TrueClasses:
    """The column of true outcomes, whose `attribute` lists the decision's own. The user may have named it."""
    if not is_named and not find_columns(frame.columns, [attribute.name], required=False):
        hint = did_you_mean(attribute.name, frame.columns)
        raise DataError(
            f'The table has no column "{attribute.name}" of true outcomes. Name another as the target.{hint}'
        )
    target, own = attribute.name, attribute.values
    truth, problems = read_column(attribute, frame[find_columns(frame.columns, [target])[target]], options)
    if problems:
        row, problem = next(iter(problems.items()))
        raise DataError(f"Row {row + 1}: {problem}")
    classes = tuple(dict.fromkeys((*own, *truth.labels)))
    class_of_label = np.array([*map(classes.index, truth.labels), -1])  # The last is for a gap.
    y = class_of_label[np.nan_to_num(truth.data, nan=-1).astype(int)]
    if not ((y >= 0) & (y < len(own))).any():
        raise DataError(f'No cell of "{target}" holds an outcome of the decision, such as "{own[0]}".')
    return TrueClasses(y, classes)


def expected(rulebook: Rulebook, decision: str | None, target: str | None) -> list[m.Attribute]:
    """The columns of a labelled table: first the true outcome, and then what the decision reads."""
    chosen = rulebook.decision(decision)
    if is_amount(rulebook, decision):
        raise DataError(f'"{chosen.name}" gives an amount, and this is measured only for classes. Use `evaluate`.')
    own, needed = outcomes(chosen), rulebook.needs([chosen.name])
    learned = learned_target(rulebook.origins, chosen.name)
    truth = target_attribute(target or target_of(rulebook, chosen.name), learned, own)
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
    """How a decision does on a labelled table.

    For classes that is `accuracy`, `auc` and `baseline`, and for an amount `r2`, `mae`, `rmse` and `coverage`. Both
    have `rows` and `undecided`. An undecided row counts as wrong.

    Args:
        rulebook: A rulebook, a knowledge base, an engine or a path.
        frame: A labelled frame or file.
        target: Its column of true outcomes, if not the one learned from.
        decision: The decision to score, if there are several.
        options: How to read the table.
    """
    engine = Engine(rulebook)
    if is_amount(engine.rulebook, decision):
        predicted, amounts = decide_amounts(engine, frame, target, decision, options)
        if np.isnan(amounts).all():
            raise DataError("The table has no true amounts.")
        return score_amounts(predicted[:, ~np.isnan(amounts)], amounts[~np.isnan(amounts)])
    truth, *inputs = expected(engine.rulebook, decision, target)
    frame = read_table(frame, expect=(*with_given(truth), *inputs), options=options)
    chosen, fired, y, classes = decide_labelled(engine, frame, target, decision, options)
    given, chances = predictions(chosen, fired, classes, stated_chances(engine, frame, chosen, options))
    return score(given[y >= 0], chances[y >= 0], y[y >= 0])
