"""Converted rules against the model itself, on rows built at and beside each threshold, category and gap."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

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


def self_check(
    original: Any, model: Model, rulebook: Rulebook, classes: Sequence[m.Value], inputs: TableInputs, found: Translation
) -> None:
    """Refuse unless the rules give the `original`'s classes and chances, or amounts. `model` is what was read of it."""
    name, engine = rulebook.decision().name, Engine(rulebook)
    tables = [_probes(inputs.found, found)]
    if inputs.data is not None and len(inputs.data):
        own = pd.DataFrame({each.name: each.sample for each in inputs.found}).head(MOST_CELLS // len(inputs.found))
        tables.append(own.reset_index(drop=True))
    as_codes = ensembles(model)[0].library == "XGBoost" and _xgboost_misreads_categories()
    for rows in tables:
        decided = engine.decide_frame(rows, probabilities=True)
        valid = decided["problem"].isna().to_numpy()
        if not valid.all() and (rows is tables[0] or not valid.any()):
            raise Inexact(f"the rules cannot read a row that the model should: {decided['problem'][~valid].iloc[0]}")
        rows, decided = rows[valid], decided[valid]
        if isinstance(model, Ensemble) and model.is_amount:
            with _asking():
                theirs = getattr(original, "inplace_predict", original.predict)(_as_given(rows, inputs, as_codes))
            gaps = np.abs(decided[name].to_numpy(float, na_value=np.nan) - np.ravel(theirs))
            if (wrong := ~(gaps <= _allowed(np.ravel(theirs).astype(float), model))).any():
                off = f"{gaps[wrong][0]:.2g} off{_at(rows, wrong, found)}"
                raise Inexact(f"in a check of the rules, an amount was {off}")
            continue
        labels, chances = _answers(original, _as_given(rows, inputs, as_codes), model)
        ours = decided[[f"{name}_probability_{spelt(value)}" for value in classes]].to_numpy(float)
        if chances is not None and not (gaps := np.abs(ours - chances).max(axis=1)).max() <= TOLERANCE:
            raise Inexact(f"in a check of the rules, a probability was {gaps.max():.2g} off{_at(rows, gaps, found)}")
        given = pd.Index(classes).get_indexer(decided[name].astype(object))
        if (wrong := (given != labels) & ~_is_near_tie(ours, model)).any():
            count = f"{wrong.sum():,} of {len(rows):,}"
            raise Inexact(f"in a check of the rules, {count} rows got another class{_at(rows, wrong, found)}")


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


def _at(rows: pd.DataFrame, badness: np.ndarray, found: Translation) -> str:
    worst = rows.iloc[int(np.argmax(badness))]
    cells = [f"{name} = {worst[name]}" for name in list(found.constants)[:4]]
    return f", as at {', '.join(cells)}{', ...' * (len(found.constants) > len(cells))}" if cells else ""


def _probes(columns: Sequence[Input], found: Translation) -> pd.DataFrame:
    """Rows in which each column takes each of its telling values, in an order of its own, so that they mix."""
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
    """A column's telling values, and the odd ones that its attribute also takes."""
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


def _xgboost_misreads_categories() -> bool:
    """XGBoost 3.1.0 may give nonsense, or crash, when it predicts from pandas categories. 3.1.3 does not."""
    from xgboost import __version__ as version

    return version in ("3.1.0", "3.1.1", "3.1.2")


def _as_given(rows: pd.DataFrame, inputs: TableInputs, as_codes: bool) -> Any:
    """The rows in the form that the model was fitted on. With `as_codes`, categories are positions in an array."""
    given = rows.copy()
    for each in inputs.found:
        if each.in_single:
            given[each.name] = single(rows[each.name])
        if each.categories is not None:
            codes = each.categories.get_indexer(rows[each.name])
            if as_codes:
                given[each.name] = np.where(codes < 0, np.nan, codes)
            else:
                given[each.name] = pd.Categorical.from_codes(codes, each.categories)
    has_categories = any(each.categories is not None for each in inputs.found)
    if (has_categories and as_codes) or (not has_categories and inputs.labels is None):
        return given.to_numpy()
    return given.set_axis(inputs.labels or range(len(inputs.found)), axis=1)


def _answers(original: Any, rows: Any, model: Model) -> tuple[np.ndarray, np.ndarray | None]:
    """The position of each row's class, and the chances unless the model gives none."""
    with _asking():
        if hasattr(original, "predict_proba"):
            labels, chances = np.asarray(original.predict(rows)), original.predict_proba(rows)
            if labels.ndim == 2:  # XGBoost's answer for two classes under a softmax
                return labels.argmax(axis=1), chances
            return pd.Index(model.classes).get_indexer(labels), chances
        answers = getattr(original, "inplace_predict", original.predict)(rows)
    if answers.ndim == 2:
        return answers.argmax(axis=1), answers
    if len(ensembles(model)[0].base) > 1:  # A Booster with the objective multi:softmax gives only classes.
        return answers.astype(int), None
    return (answers > 0.5).astype(int), np.column_stack([1 - answers, answers])


def _is_near_tie(chances: np.ndarray, model: Model) -> np.ndarray:
    """Where the library's last bits, which rules do not share, may settle the class. Forests have no such rows."""
    inner = model.inner if isinstance(model, Thresholded) else model
    if not isinstance(inner, Calibrated) and inner.kind == "forest":
        return np.zeros(len(chances), bool)
    if isinstance(model, Thresholded):
        return (np.abs(chances[:, model.positive] - model.threshold) <= TIE) & (model.response == "chance")
    ranked = np.sort(chances, axis=1)
    return ranked[:, -1] - ranked[:, -2] <= TIE
