"""Learning rules from a table: choose the columns, run a method, and estimate how well it does."""

from __future__ import annotations

import filecmp
import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from rulewright.arguments import check_number, check_search
from rulewright.engine.snapshot import Snapshot, Source
from rulewright.errors import DataError, Error, did_you_mean
from rulewright.extractors.finishing.finish import finish
from rulewright.extractors.keywords import MethodKeywords
from rulewright.extractors.measuring.evaluate import evaluate, measured
from rulewright.extractors.training.dataset import Dataset, Draft
from rulewright.extractors.training.folds import Folds, without_copies
from rulewright.extractors.training.generalise import generalised
from rulewright.extractors.training.information import gain
from rulewright.extractors.training.keyed_folds import KeyedFolds, repeated_customers
from rulewright.extractors.training.labelled import column_names, dataset, read_labelled
from rulewright.extractors.training.protected import declarations, with_protected
from rulewright.extractors.training.special_codes import CodesApart
from rulewright.grammar import model as m
from rulewright.grammar.notes import as_notes
from rulewright.grammar.origin import Scores, Settings
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.stale_counts import with_weights_noted
from rulewright.grammar.walk import walk
from rulewright.hints import Table, Weights
from rulewright.records.columns import find_columns
from rulewright.records.options import ReadOptions
from rulewright.records.read import is_path
from rulewright.records.text_columns import with_text_columns
from rulewright.spelling import Setting

METHODS = ("auto", "scorecard", "local", "neurorule", "neurolinear", "rerx", "trepan", "id3", "c45", "cart", "genetic")

Progress = Callable[[str], None]


def learn(
    frame: Table,
    target: str,
    name: str | None = None,
    method: str = "auto",
    max_terms: int | None = None,
    plain: bool = False,
    seed: int = 0,
    *,
    amount: bool | None = None,
    weights: Weights = None,
    exclude: Iterable[str] = (),
    protected: Iterable[str] = (),
    min_gain: float | None = None,
    generalise: Mapping[str, Any] | None = None,
    validate: bool | int = False,
    group_by: str | None = None,
    split_by: str | None = None,
    test: Table | None = None,
    beside: Source | None = None,
    options: ReadOptions | None = None,
    progress: Progress | None = None,
    **settings: Unpack[MethodKeywords],
) -> Rulebook:
    """Rules that decide `target` from the other columns of a frame or a file, fitted on all its labelled rows.

    Args:
        frame: A frame or a file.
        target: The column to decide: a class, or an amount.
        name: The decision's name, if not the target's.
        method: "auto", or one of the named methods, which learn only classes.
        max_terms: A hard budget on size.
        plain: Allow no sums.
        seed: The same seed gives the same rules.
        amount: Whether a target of numbers is an amount. By default it is if it has too many values for classes.
        weights: A column of row weights, or a weight for each row.
        exclude: Columns that the rules must not use.
        protected: Columns that the rules must not use, and declare as `protected`.
        min_gain: Leave out the columns that tell fewer bits than this.
        generalise: For some columns, the band edges or groups of values that the method is to see.
        validate: Also run the method without some rows and score it on those, into `origin.scores`. It may be a
            number of folds.
        group_by: Validate with the rows that share a value of this column in one fold. The rules do not use it.
        split_by: Validate on the latest rows by this column of dates or numbers. The rules do not use it.
        test: A labelled frame or file of other rows, on which to score the rules in place of validating.
        beside: The stored rules that these are to join. A column that has the name of one of their decisions is left
            out, and one that they protect is protected.
        options: How to read the table.
        progress: Is told what is going on, now and then.
        settings: The method's own.
    """
    if not isinstance(generalise, Mapping | None):
        raise DataError("generalise maps each column to its band edges or its groups of values.")
    if amount and method != "auto":
        raise DataError(f'The method {method} learns only classes. For an amount, use the method "auto".')
    keys = [*column_names(group_by), *column_names(split_by)]
    if keys and settings.get("cross_validate_curve"):
        raise DataError("The curve is cross-validated only in random folds, and not in grouped or dated ones.")
    if test is not None:
        _check_test_table(test, frame, has_folds=bool(validate or keys))
    say, generalise = reporter(progress), dict(generalise or {})

    table = read_labelled(frame, target, options)
    if settings.get("network") is not None:
        from rulewright.extractors.networks.explained import with_codes_of

        options = with_codes_of(settings["network"], options)
    barred = _barred_by(beside, table, target)
    protected = list(dict.fromkeys([*column_names(protected), *barred.protected]))
    kept_out = declarations(table, protected, options)
    data, notes = dataset(
        table,
        target,
        name,
        weights=weights,
        exclude=[*column_names(exclude), *barred.decided, *protected, *keys],
        keep=generalise,
        options=options,
        find_codes=settings.get("network") is None,  # A trained network has settled what its codes are.
        amount=amount if method == "auto" else False,
    )
    labelled = table if data.table_rows is None or data.table_rows.all() else table[data.table_rows]
    if group_by is None:
        notes += repeated_customers(labelled)
    if method != "auto":  # That one looks for itself, as a leak changes how it fits.
        from rulewright.extractors.methods.auto.notes import leaks

        notes += leaks(without_copies(data), np.random.default_rng(0))
    folds: Folds | KeyedFolds | None = None
    if keys:
        folds = KeyedFolds(
            data, labelled, validate or True, seed, group_by=group_by, split_by=split_by, options=options
        )
    spelt = find_columns([column.name for column in data.columns], generalise)
    chosen: dict[str, Any] = {**settings, "max_terms": max_terms, "plain": plain, "seed": seed, "min_gain": min_gain}
    chosen["generalise"] = {spelt[column]: hierarchy for column, hierarchy in generalise.items()}

    def fit(rows: Dataset, stage: str) -> Rulebook:
        say(stage)
        # Only the fit on all rows needs a curve.
        given = {key: value for key, value in chosen.items() if rows is data or key != "cross_validate_curve"}
        return fit_rulebook(rows, method, progress=lambda text: say(f"{stage}: {text}"), **given)

    rulebook = fit(data, f"Learning from {len(data):,} rows")
    if validate and not folds:
        folds = Folds(data, validate, seed)
    origin = rulebook.origins[0]
    scores = origin.scores
    if folds:
        scores = _validate(scores, data, fit, folds)
    elif test is not None:
        how = Path(test).name if is_path(test) else "a test table"
        scores = scores.with_evaluation(evaluate(rulebook, test, str(target), options=options), how)
    weighted_by = weights if weights is None or isinstance(weights, str) else True
    origin = replace(
        origin,
        settings=replace(origin.settings, target=str(target), weights=weighted_by),
        scores=scores,
        notes=as_notes(dict.fromkeys([*notes, *barred.notes(), *origin.notes])),
    )
    rulebook = replace(rulebook, origins=(origin,))
    return with_protected(with_weights_noted(rulebook, data.name, weighted_by), kept_out)


class _Barred(NamedTuple):
    """The columns that stored rules keep from a learner."""

    decided: list[str]
    protected: list[str]

    def notes(self) -> Iterator[str]:
        if self.decided:
            yield f"Left out {', '.join(self.decided)}: the knowledge base has a decision of that name."
        if self.protected:
            yield f"Left out {', '.join(self.protected)}: protected in the knowledge base."


def _barred_by(stored: Source | None, table: pd.DataFrame, target: str) -> _Barred:
    if stored is None:
        return _Barred([], [])
    rulebook = stored if isinstance(stored, Rulebook) else Snapshot.of(stored).rulebook
    inputs = [name for name in table.columns if name.casefold() != str(target).casefold()]
    protected = find_columns(inputs, rulebook.protected, required=False).values()
    return _Barred([name for name in rulebook.decisions if name in inputs], list(protected))


def _check_test_table(test: Table, training: Table, *, has_folds: bool) -> None:
    if has_folds:
        raise DataError(f"{Setting('test')} takes the place of folds. Score the rules in one way.")
    if is_path(test):
        os.stat(test)  # A misspelt name should not wait for the learning to end.
    are_files = is_path(test) and is_path(training) and os.path.isfile(training)
    if test is training or (are_files and filecmp.cmp(str(test), str(training), shallow=False)):
        raise DataError(f"{Setting('test')} is the table to learn from. It needs rows that the fit does not see.")


def reporter(progress: Progress | None) -> Progress:
    """The function to tell each stage to."""
    if not (progress is None or callable(progress)):
        raise DataError(f"progress is a function of one string, such as print, not {progress!r}.")
    return progress or _quiet


def fit_rulebook(
    data: Dataset,
    method: str = "auto",
    *,
    min_gain: float | None = None,
    generalise: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Rulebook:
    """Run one method on a dataset, and finish its draft."""
    fit = _method(method)
    settings = {"seed": 0, "max_terms": None, "plain": False} | settings
    budget = settings["max_terms"]
    check_search(settings["seed"], budget, settings["plain"])
    check_number("min_gain", min_gain or 0)
    passed = _settings_for(method, settings | {"progress": progress or _quiet})

    def run(rows: Dataset) -> Draft:
        classes = rows.as_classes()
        weak = [column.name for column in rows.columns if min_gain and gain(column, classes) < min_gain]
        if len(weak) == len(rows.columns):
            raise DataError(f"No attribute has a gain of {min_gain} bits. Lower min_gain: `rank` shows the gains.")
        given = dict(passed)
        if isinstance(given.get("monotone"), Mapping):
            given["monotone"] = {column: label for column, label in given["monotone"].items() if column not in weak}
        draft = fit(replace(rows, columns=tuple(c for c in rows.columns if c.name not in weak)), **given)
        dropped = [f"Left out for a gain under {min_gain} bits: {', '.join(weak)}."] if weak else []
        return replace(draft, notes=(*dropped, *draft.notes))

    if method == "scorecard" and generalise:
        raise DataError("A scorecard takes edges and groups of values as its bins. Give them as bins.")
    apart = CodesApart(data, wanted=method != "scorecard")  # A card gives each code a bin in its attribute's table.
    stated = settings | {"min_gain": min_gain, "generalise": generalise or None}
    described = {key: _described(value) for key, value in stated.items() if value is not None}

    def finished(terms: int | None) -> Rulebook:
        if "max_terms" in passed:
            passed["max_terms"] = terms
        draft = generalised(apart.data, generalise, run) if generalise else run(apart.data)
        return finish(apart.restore(draft), data, method, Settings.from_dict(described))

    rulebook = apart.within(budget if "max_terms" in passed else None, finished)
    if budget is not None and rulebook.terms > budget:
        raise DataError(f'{method} needs {rulebook.terms} terms, over the budget of {budget}. Try method "auto".')
    if settings["plain"] and any(isinstance(n, m.Score | m.Arith | m.AtLeast) for n in walk(*rulebook.statements)):
        raise DataError(f'{method} gave rules with sums, which plain rules cannot have. Try method "auto" or "c45".')
    return rulebook


def _method(name: str) -> Callable[..., Draft]:
    if name not in METHODS:
        hint = did_you_mean(name, METHODS) or f" The methods are {', '.join(METHODS)}."
        raise DataError(f'There is no method "{name}".{hint}')
    return import_module(f"rulewright.extractors.methods.{name}").fit


def _settings_for(method: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the settings that a method takes. Any other is refused, but for those that every caller gives."""
    accepted = inspect.signature(_method(method)).parameters.keys() - {"data"}
    for key in settings:
        if key not in accepted and key not in ("max_terms", "plain", "progress"):
            hint = did_you_mean(key, accepted) or f" It has {', '.join(sorted(accepted - {'progress'}))}."
            raise DataError(f'The method {method} has no setting "{key}".{hint}')
    return {key: value for key, value in settings.items() if key in accepted}


def rank(frame: Table, target: str, *, exclude: Iterable[str] = (), options: ReadOptions | None = None) -> pd.DataFrame:
    """The attributes by the information that each gives on the target, in bits, highest first.

    Args:
        frame: A labelled frame or file.
        target: The column to decide. An amount counts as its four quartiles.
        exclude: Columns to leave out.
        options: How to read the table.
    """
    data = dataset(frame, target, exclude=exclude, options=options, amount=None)[0].as_classes()
    rows = [(c.name, c.attribute.type, len(np.unique(c.data[~np.isnan(c.data)])), gain(c, data)) for c in data.columns]
    ranking = with_text_columns(pd.DataFrame(rows, columns=["attribute", "type", "values", "gain"]))
    return ranking.sort_values("gain", ascending=False, kind="stable", ignore_index=True)


def _validate(
    scores: Scores, data: Dataset, fit: Callable[[Dataset, str], Rulebook], folds: Folds | KeyedFolds
) -> Scores:
    """The scores, with those on rows that the fit did not see, and how they were measured."""
    parts = []
    for run, (train, test) in enumerate(folds, 1):
        if len(np.unique(train.y)) < 2:
            return replace(scores, how="not measured, as a class has too few rows to hold any out")
        try:
            rulebook = fit(train, f"Scoring on unseen rows, run {run} of {folds.runs}")
        except Error as error:  # The rules on all rows are sound, and must not be lost for want of an estimate.
            return replace(scores, how=f"not measured, as a fit on part of the rows failed: {str(error).rstrip('.')}")
        parts.append((rulebook, test))
    how = f"{folds.how}, by weight" if np.ptp(data.weights) else folds.how
    return scores.with_evaluation(measured(parts), how)


def _described(setting: Any) -> Any:
    """A setting as JSON data. An object, such as a user's network, is kept as the name of its type."""
    if isinstance(setting, Mapping):
        return {str(key): _described(value) for key, value in setting.items()}
    if isinstance(setting, list | tuple | set):
        return [_described(item) for item in setting]
    if isinstance(setting, np.generic | np.ndarray):
        return _described(setting.tolist())
    return setting if isinstance(setting, int | float | str | None) else type(setting).__name__


def _quiet(text: str) -> None:
    """Progress that nobody asked for."""
