"""`learn` as scikit-learn estimators: a classifier and a regressor."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d, validate_data

from rulewright.errors import DataError
from rulewright.extractors.finishing.finish import finish
from rulewright.extractors.learn import fit_rulebook
from rulewright.extractors.measuring.predicting import predict_amounts, predict_classes
from rulewright.extractors.training.dataset import Dataset, Draft
from rulewright.extractors.training.labelled import column_names, results_note
from rulewright.extractors.training.protected import declarations, with_protected
from rulewright.grammar import model as m
from rulewright.grammar.notes import as_notes
from rulewright.grammar.origin import Settings
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import names, walk
from rulewright.records.cells import check_named_columns, find_columns
from rulewright.records.column import Column
from rulewright.records.columns import read_column
from rulewright.records.inferring.attributes import infer_column, infer_columns
from rulewright.records.options import DEFAULTS, ReadOptions
from rulewright.records.read import is_path, read_table
from rulewright.records.true_outcomes import written_by_deciding

MOST_REPEATS = 10  # Whole weights up to this are repeated rows, as scikit-learn expects. More would swell the table.


class _RuleEstimator(BaseEstimator):
    """How both estimators read their rows."""

    name: str | None
    exclude: Sequence[str]
    protected: Sequence[str]
    options: ReadOptions | None
    rulebook_: Rulebook

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        """The rows as a table. Columns that have no names are x0, x1 and so on."""
        X = read_table(X) if is_path(X) else X
        if hasattr(X, "columns") and len(X) and len(X.columns):
            validate_data(self, X, reset=reset, skip_check_array=True)
            frame = read_table(X)
        else:
            cells = validate_data(self, X, reset=reset, dtype=None, ensure_all_finite="allow-nan")
            frame = pd.DataFrame(cells).infer_objects()
        if reset:
            named = hasattr(self, "feature_names_in_")
            self._columns = list(frame.columns) if named else [f"x{at}" for at in range(frame.shape[1])]
        return frame.set_axis(self._columns, axis=1)

    def _read_rows(
        self, frame: pd.DataFrame, rows: np.ndarray, classes: np.ndarray | None
    ) -> tuple[list[Column], list[str]]:
        """The columns to learn from, in these rows, and the notes on reading them."""
        barred = find_columns(frame.columns, [*column_names(self.exclude), *column_names(self.protected)])
        check_named_columns(frame.columns, self.options)
        results = written_by_deciding(frame.columns)
        frame = frame.drop(columns=list({*barred.values(), *results})).take(rows)
        options = (self.options or DEFAULTS).only(frame.columns)
        if hasattr(self, "feature_names_in_"):
            columns, notes = infer_columns(frame, options, classes=classes)
        else:  # Nothing in a bare array is taken for an identifier.
            notes = []
            columns = [infer_column(cells, options, notes, classes=classes) for _, cells in frame.items()]
        return columns, [results_note(results), *notes] if results else notes

    def _named(self, data: Dataset, target: object) -> Dataset:
        """The rows in a fixed order, under the decision's name."""
        columns, weights = data.columns, data.weights
        usual = "amount" if data.is_amount else "class"
        if any(self.name == column.name for column in columns):
            raise DataError(f'The decision needs a name that no column has, not "{self.name}".')
        data = replace(data, name=self.name or data.fresh_name(target if isinstance(target, str) and target else usual))
        # The rules must not depend on the order of the rows.
        return data.take(np.lexsort([weights, data.y, *(column.data for column in columns)]))

    def _keep(self, rulebook: Rulebook, notes: Sequence[str], frame: pd.DataFrame, data: Dataset) -> None:
        """Keep the learned rules, and the median of each number that they calculate with and training always had."""
        protected = declarations(frame, column_names(self.protected), self.options)
        self.rulebook_ = with_protected(_with_notes(rulebook, notes), protected)
        operands = names(*(node for node in walk(*rulebook.statements) if isinstance(node, m.Arith | m.Call)))
        self._medians = {
            column.name: float(np.nanmedian(column.amounts().data))
            for column in data.columns
            if column.name in operands and not column.labels and not column.attribute.optional
        }

    def _read_new_rows(self, X: Any) -> tuple[dict[str, Column], int]:
        """The columns that the rules read, and the number of rows.

        scikit-learn expects an answer for every row, where an engine may give a problem. So such rows get a warning.
        """
        check_is_fitted(self, "rulebook_")
        frame = self._frame(X, reset=False)
        columns, problems = {}, {}
        for name, attribute in self.rulebook_.attributes.items():
            if attribute.protected:
                continue
            column, found = read_column(_with_fractions(attribute), frame[name])
            if found:  # A number outside its range must not pass for a gap.
                column, _ = read_column(_without_range(_with_fractions(attribute)), frame[name])
            gaps = np.isnan(column.data)
            if not attribute.optional:
                problems.update(dict.fromkeys(np.flatnonzero(gaps).tolist(), f"`{name}` is missing"))
            if name in self._medians:  # A gap would count as 0, which may be far from any value seen.
                column = replace(column, data=np.where(gaps, self._medians[name], column.data))
            columns[name] = column
            problems.update(found)
        if problems:
            first = min(problems)
            warnings.warn(
                f"The answers for {len(problems):,} of {len(frame):,} rows are guesses. "
                f"In row {first + 1}, {problems[first].rstrip('.')}.",
                stacklevel=2,
            )
        return columns, len(frame)


class RuleClassifier(ClassifierMixin, _RuleEstimator):
    """Readable rules, fitted as `learn` fits them. After `fit`, they are `rulebook_`.

    Unlike an engine, it labels every row, with a warning if it had to guess: a gap or an unknown value fails each test,
    and a missing number that the rules calculate with counts as its median, if training always had it.

    Args:
        method: "auto", or one of the named methods.
        max_terms: A hard budget on size.
        plain: Allow no sums.
        seed: The same seed gives the same rules.
        name: The decision's name, if not that of `y`.
        exclude: Columns that the rules must not use.
        protected: Columns that the rules must not use, and declare as `protected`.
        costs: The cost of missing each class.
        monotone: For some columns, the only class that more of it may favour.
        settings: The method's other settings.
        options: How to read the cells.
    """

    def __init__(
        self,
        method: str = "auto",
        max_terms: int | None = None,
        plain: bool = False,
        seed: int = 0,
        *,
        name: str | None = None,
        exclude: Sequence[str] = (),
        protected: Sequence[str] = (),
        costs: Mapping[Any, Any] | None = None,
        monotone: Mapping[str, Any] | None = None,
        settings: Mapping[str, Any] | None = None,
        options: ReadOptions | None = None,
    ) -> None:
        self.method = method
        self.max_terms = max_terms
        self.plain = plain
        self.seed = seed
        self.name = name
        self.exclude = exclude
        self.protected = protected
        self.costs = costs
        self.monotone = monotone
        self.settings = settings
        self.options = options

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> RuleClassifier:
        """Learn the rules.

        Args:
            X: The records, as a frame or an array.
            y: Each row's class.
            sample_weight: A weight for each row. Whole weights of up to ten count as repeated rows, and others as
                in `learn`.
        """
        if y is None:
            raise DataError("RuleClassifier requires y to be passed, but the target y is None.")
        if not isinstance(self.settings, Mapping | None):
            raise DataError(f"settings maps the names of the method's settings to values, not {self.settings!r}.")
        for key in ("method", "max_terms", "plain", "seed"):
            if key in (self.settings or ()):
                raise DataError(f"{key} is an argument of RuleClassifier itself, not one of its settings.")
        target = getattr(y, "name", None)
        frame = self._frame(X, reset=True)
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_consistent_length(frame, y)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        rows, weights = _weighted_rows(sample_weight, len(y))
        if len(np.unique(codes[rows])) < 2:
            raise DataError("y has only one class among the rows with a weight. Rules need two to tell apart.")

        columns, notes = self._read_rows(frame, rows, codes[rows])
        self._classes = tuple(_label(each) for each in self.classes_.tolist())
        data = self._named(Dataset("", tuple(columns), codes[rows], self._classes, weights), target)

        settings = {"costs": self.costs, "monotone": self.monotone, **(self.settings or {})}
        settings = {key: value for key, value in settings.items() if value is not None}
        if columns:
            found = fit_rulebook(
                data, self.method, max_terms=self.max_terms, plain=self.plain, seed=self.seed, **settings
            )
        else:
            commonest = self._classes[int(np.bincount(data.y, data.weights).argmax())]
            found = finish(Draft((m.Rule(None, commonest),)), data, self.method, Settings())
        self._keep(found, notes, frame, data)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The outcome of each row's rule. Costs, or a rare class, can make that differ from the likeliest class.

        Args:
            X: The records, with the columns that `fit` was given.
        """
        given, chances = self._classes_and_chances(X)
        return self.classes_[np.where(given < 0, chances.argmax(axis=1), given)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The chance of each of `classes_` for each row of `X`, from its score, or else from its rule."""
        return self._classes_and_chances(X)[1]

    def _classes_and_chances(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        columns, rows = self._read_new_rows(X)
        return predict_classes(self.rulebook_, None, columns, rows, self._classes)


class RuleRegressor(RegressorMixin, _RuleEstimator):
    """Readable rules for an amount, fitted as `learn` fits them. After `fit`, they are `rulebook_`.

    It answers for every row, as `RuleClassifier` does.

    Args:
        max_terms: A hard budget on size.
        plain: Allow no sums.
        seed: The same seed gives the same rules.
        name: The decision's name, if not that of `y`.
        exclude: Columns that the rules must not use.
        protected: Columns that the rules must not use, and declare as `protected`.
        monotone: For some columns, whether the amount only "rises" or only "falls" with it.
        options: How to read the cells.
    """

    def __init__(
        self,
        max_terms: int | None = None,
        plain: bool = False,
        seed: int = 0,
        *,
        name: str | None = None,
        exclude: Sequence[str] = (),
        protected: Sequence[str] = (),
        monotone: Mapping[str, Any] | None = None,
        options: ReadOptions | None = None,
    ) -> None:
        self.max_terms = max_terms
        self.plain = plain
        self.seed = seed
        self.name = name
        self.exclude = exclude
        self.protected = protected
        self.monotone = monotone
        self.options = options

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> RuleRegressor:
        """Learn the rules.

        Args:
            X: The records, as a frame or an array.
            y: Each row's amount.
            sample_weight: A weight for each row. Whole weights of up to ten count as repeated rows, and others as
                in `learn`.
        """
        if y is None:
            raise DataError("RuleRegressor requires y to be passed, but the target y is None.")
        target = getattr(y, "name", None)
        frame = self._frame(X, reset=True)
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=float, input_name="y")
        check_consistent_length(frame, y)
        rows, weights = _weighted_rows(sample_weight, len(y))
        columns, notes = self._read_rows(frame, rows, None)
        data = self._named(Dataset("", tuple(columns), y[rows], (), weights), target)
        if columns and np.ptp(data.y):
            settings: dict[str, Any] = {} if self.monotone is None else {"monotone": self.monotone}
            found = fit_rulebook(data, max_terms=self.max_terms, plain=self.plain, seed=self.seed, **settings)
        else:
            mean = float(np.average(data.y, weights=data.weights))
            found = finish(Draft((m.Rule(None, mean),)), data, "auto", Settings())
        self._keep(found, notes, frame, data)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The amount for each row of `X`."""
        columns, rows = self._read_new_rows(X)
        (amounts,) = predict_amounts(self.rulebook_, [self.rulebook_.decision().name], columns, rows)
        return amounts


def _with_notes(rulebook: Rulebook, notes: Sequence[str]) -> Rulebook:
    origin = rulebook.origins[0]
    return replace(rulebook, origins=(replace(origin, notes=as_notes([*notes, *origin.notes])),))


def _with_fractions(attribute: m.Attribute) -> m.Attribute:
    """The attribute, taking a fraction where training saw only whole numbers, as an imputer's mean in a pipeline is."""
    return replace(attribute, type="number") if attribute.type == "integer" and not attribute.values else attribute


def _without_range(attribute: m.Attribute) -> m.Attribute:
    return replace(attribute, low=None, high=None)


def _label(value: Any) -> m.Value:
    """A class as the rules write it. scikit-learn takes only whole floats for classes."""
    if isinstance(value, float):
        return int(value)
    return value if isinstance(value, int | str) else str(value)


def _weighted_rows(given: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the rows to learn from, and their weights."""
    weights = np.ones(count) if given is None else np.asarray(given, dtype=float)
    if weights.shape != (count,) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise DataError(f"sample_weight must be {count:,} finite numbers, none below zero: one for each row.")
    if not weights.any():
        raise DataError("Sample weights must contain at least one non-zero number.")
    if weights.max() <= MOST_REPEATS and not (weights % 1).any():
        rows = np.repeat(np.arange(count), weights.astype(int))
        return rows, np.ones(len(rows))
    return np.flatnonzero(weights), weights[weights > 0]
