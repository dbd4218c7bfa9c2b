"""A series' next move or next value, learned from a table of lags, after Gridin and Solodovnikov."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Unpack

import numpy as np
import pandas as pd

from rulewright.arguments import check_count
from rulewright.engine.engine import Engine
from rulewright.errors import DataError
from rulewright.extractors.finishing.declaring import without_ranges
from rulewright.extractors.keywords import SeriesKeywords
from rulewright.extractors.learn import learn
from rulewright.extractors.measuring.evaluate import evaluate
from rulewright.extractors.methods.auto.ranges import fitted_coverage
from rulewright.extractors.training.labelled import column_names
from rulewright.extractors.training.thresholds import significant
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import rewrite
from rulewright.hints import Table
from rulewright.records.column import Column
from rulewright.records.columns import find_columns
from rulewright.records.inferring.attributes import infer_column
from rulewright.records.options import ReadOptions
from rulewright.records.read import read_table
from rulewright.records.targets import as_learned
from rulewright.records.text_columns import with_text_columns

TESTED_SHARE = 0.2
FEWEST_ROWS = 20
MOST_LAGS = 1000
EXACT_DIGITS = 15  # of a double


def lag_table(
    frame: Table,
    column: str,
    lags: int = 3,
    *,
    order: str | None = None,
    amount: bool = False,
    options: ReadOptions | None = None,
) -> pd.DataFrame:
    """The rows in time order, each with what was known then and the move that came next.

    `COLUMN_change_1` is the latest change, `COLUMN_change_2` the one before, and `COLUMN_lag_1` the value a row
    earlier. `COLUMN_next` is "up", "down" or "flat", or with `amount` the next value, and is missing in the last row.
    Rows too early for every lag go.

    Args:
        frame: A frame or a file.
        column: The series.
        lags: How many earlier values and changes each row holds.
        order: The column that orders the rows. By default it is the only date column, or else they are in order.
        amount: Give the next value, and not the next move.
        options: How to read the table.
    """
    table = read_table(frame, expect=(column,), options=options)
    check_count("lags", lags, 1, max(1, min(MOST_LAGS, len(table) - 1)))
    column = find_columns(table.columns, [column])[column]
    order = _ordering_column(table, order, options)
    if order is not None:
        times = infer_column(table[order], options, find_codes=False)
        if times.labels or len(np.unique(times.data[~np.isnan(times.data)])) < len(table):
            raise DataError(f'To order the rows, "{order}" needs a different date or number in each of them.')
        table = table.iloc[np.argsort(times.data)]
    series = infer_column(table[column], options)
    if series.attribute.type not in ("number", "integer") or series.labels:
        raise DataError(f'A series is a column of numbers, and "{column}" is not.')
    values = pd.Series(series.amounts().data, index=table.index)
    changes = values.diff().combine(np.maximum(values.abs(), values.abs().shift()), _denoised)
    added = {f"{column}_change_{lag}": changes.shift(lag - 1) for lag in range(1, lags + 1)}
    added |= {f"{column}_lag_{lag}": values.shift(lag) for lag in range(1, lags + 1)}
    added[f"{column}_next"] = values.shift(-1) if amount else _directions(changes.shift(-1))
    for name in added:
        if name in table.columns:
            raise DataError(f'The table already has a column "{name}". Rename it.')
    lagged = pd.concat([table, with_text_columns(pd.DataFrame(added))], axis=1).iloc[lags:]
    lagged.attrs = table.attrs  # How the file was written, which learning prints.
    return lagged


def learn_series(
    frame: Table,
    column: str,
    lags: int = 3,
    *,
    order: str | None = None,
    options: ReadOptions | None = None,
    **settings: Unpack[SeriesKeywords],
) -> Rulebook:
    """Rules for `COLUMN_next` of `lag_table`, with `learn`'s settings.

    `origin.scores` come from a fit on the earlier rows, tested on the latest fifth. Its `naive` is the accuracy
    there of saying that the last move repeats. With `amount` the rules give the next value, and `naive_mae` is the mean
    error of saying that the value stays.

    Args:
        frame: A frame or a file.
        column: The series.
        lags: How many earlier values and changes the rules may read.
        order: The column that orders the rows. By default it is the only date column, or else they are in order.
        options: How to read the table.
        settings: Those of `learn`.
    """
    given = read_table(frame, expect=(column,), options=options)
    column, order = find_columns(given.columns, [column])[column], _ordering_column(given, order, options)
    target = f"{column}_next"
    amount = bool(settings.get("amount"))
    table = lag_table(given, column, lags, order=order, amount=amount, options=options).dropna(subset=target)
    if len(table) < FEWEST_ROWS:
        raise DataError(f"A series needs {FEWEST_ROWS} moves after its lags, and this one has {len(table)}.")
    if not isinstance(settings.get("weights"), str | None):
        raise DataError("A series is put in order and loses its first rows, so its weights must be one of its columns.")
    if settings.get("test") is not None:
        raise DataError("A series is scored on its own latest rows, so it takes no table to test on.")
    settings["exclude"] = [*column_names(settings.get("exclude")), *column_names(order)]

    def fit(rows: pd.DataFrame) -> Rulebook:
        if not amount:
            return learn(rows, target, options=options, **settings)
        # Rules keep within the amounts that they saw, and a series with a trend does not. Its changes do.
        changes = rows.assign(**{target: _next_changes(rows, column, options)})
        series = infer_column(rows[column], options)
        rules = without_ranges(_from_latest(learn(changes, target, options=options, **settings), series))
        learned = rules.origins[0]  # Its target was the changes, and the next values are written as the series is.
        data = replace(learned.data, target=as_learned(series.attribute, options))
        return _with_range_in_proportion(replace(rules, origins=(replace(learned, data=data),)), rows, series, options)

    split = int(len(table) * (1 - TESTED_SHARE))
    earlier, latest = table.iloc[:split], table.iloc[split:]
    # A series may well leave the span of its past, so its numbers get no range.
    trial, rulebook = (without_ranges(fit(rows)) for rows in (earlier, table))
    origin = rulebook.origins[0]
    how = "the latest fifth of the rows, held out from a second fit"
    scores = origin.scores.with_evaluation(evaluate(trial, latest, options=options), how)
    if amount:
        scores = replace(scores, naive_mae=float(_next_changes(latest, column, options).abs().mean()))
    else:
        scores = replace(scores, naive=float((_directions(latest[f"{column}_change_1"]) == latest[target]).mean()))
    origin = replace(origin, settings=replace(origin.settings, lags=lags), scores=scores)
    return replace(rulebook, origins=(origin,))


def _next_changes(table: pd.DataFrame, column: str, options: ReadOptions | None) -> pd.Series:
    now, then = infer_column(table[column], options).amounts().data, table[f"{column}_next"]
    return (then - now).combine(np.maximum(then.abs(), np.abs(now)), _denoised)


def _from_latest(rulebook: Rulebook, series: Column) -> Rulebook:
    """Rules for the next change as rules for the next value, which is not negative if the series never was."""
    decision, latest = rulebook.decision(), m.Name(series.name)
    is_unsigned = not (series.amounts().data < 0).any()

    def added(change: m.Expr) -> m.Expr:
        total = m.Arith((latest, change), "+")
        return m.Call("max", (total, m.Const(0))) if is_unsigned else total

    def in_rule(node: m.Node) -> m.Node:
        if isinstance(node, m.Rule) and isinstance(node.then, m.Call):
            return replace(node, then=added(node.then))
        if isinstance(node, m.Rule) and isinstance(node.then, int | float):
            return replace(node, then=added(m.Const(node.then)))
        return node

    def in_range(node: m.Node) -> m.Node:
        return m.Arith((m.Name(decision.name), latest), "-") if node == m.Name(decision.name) else node

    statements: list[m.Statement] = [] if series.name in rulebook.attributes else [series.attribute]
    for each in rulebook.statements:
        if isinstance(each, m.Let):
            each = replace(each, value=added(rewrite(each.value, in_range)))
        statements.append(rewrite(each, in_rule) if each is decision else each)
    return replace(rulebook, statements=tuple(statements))


def _with_range_in_proportion(
    rulebook: Rulebook, rows: pd.DataFrame, series: Column, options: ReadOptions | None
) -> Rulebook:
    """The rules with a range that widens as the series rises, if their errors do, as those of prices and sales do."""
    name, latest = rulebook.decision().name, series.amounts().data
    predicted = Engine(rulebook, [name]).decide_frame(rows, options=options)[name].to_numpy(float, na_value=np.nan)
    errors = rows[f"{series.name}_next"].to_numpy(float) - predicted
    errors, latest = errors[~np.isnan(errors + latest)], latest[~np.isnan(errors + latest)]
    if not errors.any() or latest.min() <= 0:
        return rulebook
    shares = errors / latest
    # Either way the errors are taken for Laplace's, and the likelier way is chosen.
    if np.log(np.abs(shares).mean()) + np.log(latest).mean() >= np.log(np.abs(errors).mean()):
        return rulebook
    tail = (1 - fitted_coverage(len(shares), 2 * rulebook.terms)) / 2
    low, high = np.quantile(shares, [tail, 1 - tail]).tolist()
    places = m.Const(2 - math.floor(math.log10(np.abs(shares).mean() * latest.min())))

    def end(sign: str, share: float) -> m.Expr:
        reach = m.Arith((m.Const(significant(max(share, 0), 3)), m.Name(series.name)), "*")
        return m.Call("max", (m.Arith((m.Name(name), m.Call("round", (reach, places))), sign), m.Const(0)))

    ends = dict(zip(rulebook.range_of(name), (end("-", -low), end("+", high))))
    statements = (replace(x, value=ends[x.name]) if isinstance(x, m.Let) else x for x in rulebook.statements)
    return replace(rulebook, statements=tuple(statements))


def _ordering_column(frame: pd.DataFrame, order: str | None, options: ReadOptions | None) -> str | None:
    if order is not None:
        return find_columns(frame.columns, [order])[order]
    dates = [name for name in frame if infer_column(frame[name], options, []).attribute.type == "date"]
    if len(dates) > 1:
        raise DataError(f"Say with `order` which column orders the rows: {', '.join(dates)}.")
    return next(iter(dates), None)


def _denoised(change: float, size: float) -> float:
    """The difference of two numbers of this size, without the binary noise of subtracting, in whatever unit."""
    if not size > 0:
        return change
    return round(change, EXACT_DIGITS - 1 - math.floor(math.log10(size))) + 0.0  # Adding 0.0 turns -0.0 into 0.0.


def _directions(changes: pd.Series) -> pd.Series:
    return np.sign(changes).map({1.0: "up", -1.0: "down", 0.0: "flat"})
