"""Converted rules against the model itself, on rows built at and beside each threshold, category and gap."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulewright.engine.engine import Engine
from rulewright.extractors.convert.ensemble import Calibrated, Ensemble, Model, Thresholded, ensembles
from rulewright.extractors.convert.inputs import Inexact, Input, TableInputs, single
from rulewright.extractors.convert.splits import Translation
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.values import spelt

TOLERANCE = 1e-5  # on a probability
TIE = 1e-6  # Sums in single precision, and the logistic of a threshold, may fall on either side of a tie this close.
# An amount may be off by this share of the score's size for each tree, as it adds them in single or double precision.
SINGLE_ERROR, DOUBLE_ERROR = 2.0**-22, 1e-12
LEAST_ROWS = 1_000
MOST_CELLS = 10_000_000
ODD_SHARE = 0.05  # About this share of a column's cells are gaps, unseen categories or infinities, of each kind.
UNSEEN_TEXT = "(unseen)"
SHOWN_CELLS = 4  # of a row on which the check failed


class Answers(NamedTuple):
    labels: np.ndarray  # the position of each row's class
    chances: np.ndarray | None  # by row and class, unless the model gives none


class Fault(NamedTuple):
    what: str
    row: int


def self_check(
    original: Any, model: Model, rulebook: Rulebook, classes: Sequence[m.Value], inputs: TableInputs, found: Translation
) -> None:
    """Refuse unless the rules give the `original`'s classes and chances, or amounts. `model` is what was read of it."""
    name, engine = rulebook.decision().name, Engine(rulebook)
    probes = _probes(inputs.found, found)
    tables = [probes]
    if inputs.data is not None and len(inputs.data):
        own = pd.DataFrame({each.name: each.sample for each in inputs.found}).head(MOST_CELLS // len(inputs.found))
        tables.append(own.reset_index(drop=True))
    for rows in tables:
        decided = engine.decide_frame(rows, probabilities=True)
        valid = decided["problem"].isna().to_numpy()
        # Some of the user's own rows may be ones that the model rejects too.
        if not (valid.all() if rows is probes else valid.any()):
            raise Inexact(f"the rules cannot read a row that the model should: {decided['problem'][~valid].iloc[0]}")
        rows, decided = rows[valid], decided[valid]
        given = _as_given(rows, inputs)
        if isinstance(model, Ensemble) and model.is_amount:
            fault = _wrong_amounts(decided[name].to_numpy(float, na_value=np.nan), original, given, model)
        else:
            labels = pd.Index(classes).get_indexer(decided[name].astype(object))
            chances = decided[[f"{name}_probability_{spelt(value)}" for value in classes]].to_numpy(float)
            fault = _wrong_classes(Answers(labels, chances), _answers(original, given, model), model)
        if fault:
            raise Inexact(f"in a check of the rules, {fault.what}{_example(rows.iloc[fault.row], found)}")


def _wrong_amounts(ours: np.ndarray, original: Any, rows: Any, model: Ensemble) -> Fault | None:
    with _asking():
        theirs = np.ravel(_predict(original, rows)).astype(float)
    differences = np.abs(ours - theirs)
    wrong = np.flatnonzero(~(differences <= _allowed(theirs, model)))  # NaN is wrong too.
    return Fault(f"an amount was {differences[wrong[0]]:.2g} off", int(wrong[0])) if len(wrong) else None


def _wrong_classes(ours: Answers, theirs: Answers, model: Model) -> Fault | None:
    assert ours.chances is not None
    if theirs.chances is not None:
        differences = np.abs(ours.chances - theirs.chances).max(axis=1)
        if not differences.max() <= TOLERANCE:
            return Fault(f"a probability was {differences.max():.2g} off", int(differences.argmax()))
    wrong = np.flatnonzero((ours.labels != theirs.labels) & ~_is_near_tie(ours.chances, model))
    if len(wrong):
        return Fault(f"{len(wrong):,} of {len(ours.labels):,} rows got another class", int(wrong[0]))
    return None


def _allowed(amounts: np.ndarray, model: Ensemble) -> np.ndarray | float:
    """How far the library's own rounding may take each amount. Its errors add up as a random walk does."""
    error = (SINGLE_ERROR if model.single_precision else DOUBLE_ERROR) * math.sqrt(len(model.trees) + 1)
    if model.curve == "exp":
        return error * amounts * max(1.0, np.abs(np.log(amounts[amounts > 0])).max(initial=0))
    return error * (1.0 if model.curve else max(np.abs(amounts).max(), abs(model.base[0])))


@contextmanager
def _asking() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            yield
    except Exception as error:  # Each library has errors of its own.
        cause = f"{type(error).__name__}: {error}".splitlines()[0][:200]
        raise Inexact(f"the rules could not be checked, as the model failed on rows made for that ({cause})") from error


def _example(row: pd.Series, found: Translation) -> str:
    """The end of a message, with a few of the cells that rules test."""
    cells = [f"{name} = {row[name]}" for name in list(found.constants)[:SHOWN_CELLS]]
    if len(found.constants) > SHOWN_CELLS:
        cells.append("...")
    return f", as at {', '.join(cells)}" if cells else ""


def _probes(columns: Sequence[Input], found: Translation) -> pd.DataFrame:
    """Rows in which each column takes each value that a rule turns on, in an order of its own, so that they mix."""
    values = {each.name: _values(each, found) for each in columns}
    most = max(len(usual) + len(odd) * math.ceil(ODD_SHARE * len(usual)) for usual, odd in values.values())
    rows = max(1, min(max(LEAST_ROWS, most), MOST_CELLS // len(columns)))
    random, table = np.random.default_rng(0), {}
    for each in columns:
        usual, odd = values[each.name]
        pool = usual + odd * math.ceil(ODD_SHARE * len(usual))
        is_number = all(type(cell) in (int, float) for cell in pool)
        cells = pd.Series(pool, dtype=None if is_number else object)
        order = random.permutation(np.resize(random.permutation(len(pool)), rows))
        table[each.name] = cells.take(order).reset_index(drop=True)
    return pd.DataFrame(table)


def _values(column: Input, found: Translation) -> tuple[list[Any], list[Any]]:
    """A column's categories or the values at and beside its thresholds, and the odd cells that it also takes."""
    attribute, constants = found.attributes.get(column.name), found.constants.get(column.name)
    known = [column.levels[value] for value in attribute.values if value in column.levels] if attribute else []
    if attribute is None or constants is None:  # No rule reads it, so any valid cell will do.
        low = attribute.low if attribute and isinstance(attribute.low, float) else 0.0
        return known[:1] or [*column.levels.values()][:1] or [max(low, 0.0) + 1], []
    odd = [column.gap] if attribute.optional else []
    if known:
        if attribute.open and attribute.type == "text":
            odd += [UNSEEN_TEXT, f"{known[0]} ", str(known[0]).swapcase()]
        elif attribute.open:
            odd.append(max(known) + 1)
        return known, odd
    if attribute.type == "integer":  # the codes of categories
        return sorted({0, *constants, max(constants, default=0) + 1}), odd
    cuts = np.array(sorted(constants) or [1.0], dtype=float)
    near = np.concatenate([cuts, np.nextafter(cuts, np.inf), [0.0]])
    # A cut at the end of the doubles sets infinity apart, and a model that rejects that rejects all beyond singles.
    largest = float(np.finfo(float if attribute.verbatim else np.float32).max)
    low = attribute.low if isinstance(attribute.low, float) else -largest
    if attribute.verbatim:
        odd += [math.inf] if attribute.low is not None else [math.inf, -math.inf]
    return near[(low <= near) & (near <= largest)].tolist() or [max(low, 0.0) + 1], odd


def _as_given(rows: pd.DataFrame, inputs: TableInputs) -> Any:
    """The rows in the form that the model was fitted on."""
    given = rows.copy()
    for each in inputs.found:
        if each.in_single:
            given[each.name] = single(rows[each.name])
        if each.categories is not None:
            given[each.name] = pd.Categorical.from_codes(each.categories.get_indexer(rows[each.name]), each.categories)
    if inputs.labels is None and all(each.categories is None for each in inputs.found):
        return given.to_numpy()
    return given.set_axis(inputs.labels or range(len(inputs.found)), axis=1)


def _predict(original: Any, rows: Any) -> np.ndarray:
    """A model's own answers. Only by `inplace_predict` does an XGBoost `Booster` take a frame."""
    return np.asarray(getattr(original, "inplace_predict", original.predict)(rows))


def _answers(original: Any, rows: Any, model: Model) -> Answers:
    with _asking():
        answers = _predict(original, rows)
        if hasattr(original, "predict_proba"):
            # Under a softmax for two classes, XGBoost's `predict` gives a column for each.
            labels = answers.argmax(axis=1) if answers.ndim == 2 else pd.Index(model.classes).get_indexer(answers)
            return Answers(labels, original.predict_proba(rows))
    if answers.ndim == 2:
        return Answers(answers.argmax(axis=1), answers)
    if len(ensembles(model)[0].base) > 1:  # A Booster with the objective multi:softmax gives only classes.
        return Answers(answers.astype(int), None)
    return Answers((answers > 0.5).astype(int), np.column_stack([1 - answers, answers]))


def _is_near_tie(chances: np.ndarray, model: Model) -> np.ndarray:
    """Where the library's last bits, which rules do not share, may settle the class. Forests have no such rows."""
    inner = model.inner if isinstance(model, Thresholded) else model
    if not isinstance(inner, Calibrated) and inner.kind == "forest":
        return np.zeros(len(chances), bool)
    if isinstance(model, Thresholded):
        return (np.abs(chances[:, model.positive] - model.threshold) <= TIE) & (model.response == "chance")
    ranked = np.sort(chances, axis=1)
    return ranked[:, -1] - ranked[:, -2] <= TIE
