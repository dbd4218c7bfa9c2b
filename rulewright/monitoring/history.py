"""Decisions that were made, from a log or a decided table, in one form: columns, with a row for each record."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from math import isnan
from typing import Any

import pandas as pd

from rulewright.engine.deciding.record.compile import decide
from rulewright.engine.deciding.record.decided import Decided
from rulewright.engine.engine import Engine
from rulewright.engine.log.entries import LogEntry
from rulewright.engine.log.log import DecisionLog
from rulewright.engine.log.search import LogFilter
from rulewright.engine.snapshot import Snapshot
from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.grammar.checking.statements import scope_of
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.values import spelt
from rulewright.grammar.walk import is_computed, leaves, outcomes, output_names
from rulewright.json_data import json_data
from rulewright.monitoring.true_outcomes import TrueOutcomes, key_text, refuse_problems
from rulewright.records.cells import find_columns, plain
from rulewright.records.columns import read_column
from rulewright.records.options import ReadOptions
from rulewright.records.structured import nested_cell, read_list


@dataclass
class Answers:
    """What one decision gave. Chances and ranges are by row, and need be there only where the truth is known."""

    outputs: dict[str, list[Any]]
    """JSON data, under the decision's name or the name of each of its outputs."""
    problems: list[bool] = field(default_factory=list)
    rules: list[Any] = field(default_factory=list)
    chances: dict[int, dict[str, float]] = field(default_factory=dict)
    ranges: dict[int, tuple[float, float]] = field(default_factory=dict)


@dataclass
class History:
    """One decision's records. Each list has an item for each of them."""

    days: list[date | None] = field(default_factory=list)
    versions: list[str | None] = field(default_factory=list)
    keys: list[str | None] = field(default_factory=list)
    """The key under which the row's true outcome is found, if it has one."""
    inputs: dict[str, Any] = field(default_factory=dict)
    champion: Answers = field(default_factory=lambda: Answers({}))
    challenger: Answers | None = None
    days_of_other_rules: set[date | None] = field(default_factory=set)
    """A table names no version. These are its days with a record that today's rules would decide by another rule."""


def outputs_of(decision: m.Decision) -> dict[str | None, str]:
    """The column of each of a decision's several outputs, or else its own under None."""
    parts = output_names(decision)
    return dict(parts.items()) if parts else {None: decision.name}


def class_names(decision: m.Decision) -> list[str]:
    """The text of each outcome that a decision lists. One that computes its outcome lists none."""
    return [] if is_computed(decision) else [spelt(json_data(outcome)) for outcome in outcomes(decision)]


def from_log(
    log: DecisionLog,
    wanted: LogFilter,
    rules: Snapshot,
    name: str,
    truths: TrueOutcomes | None,
    challenger: Snapshot | None,
) -> History:
    """The entries that hold this decision. Their chances are worked out again by the rules that decided them."""
    parts = outputs_of(rules.rulebook.decisions[name])
    history = History(inputs={attribute.name: [] for attribute in rules.needs([name])})
    history.champion = Answers({output: [] for output in parts.values()})
    history.challenger = Answers({output: [] for output in parts.values()}) if challenger else None
    entries = (entry for entry in log.entries(**wanted) if name in entry.outcomes)
    for row, entry in enumerate(entries):
        key = _key(entry, truths) if truths else None
        history.days.append(entry.time.date())
        history.versions.append(entry.version)
        history.keys.append(key)
        for attribute, cells in history.inputs.items():
            cells.append(_field(entry.inputs, attribute))
        _add(history.champion, parts, entry.outcomes[name], entry.rules[name], entry.problem)
        if key is not None:
            _add_chances(history.champion, row, name, log.explain(entry), entry.inputs)
        if challenger and history.challenger:
            result = decide(challenger, entry.inputs, [name])
            _add(history.challenger, parts, json_data(result[name]), None, result.problem)
            if key is not None:
                _add_chances(history.challenger, row, name, result, entry.inputs)
    return history


def _key(entry: LogEntry, truths: TrueOutcomes) -> str | None:
    if entry.id in truths.rows:
        return entry.id
    key = key_text(_field(entry.inputs, truths.key))
    return key if key in truths.rows else None


def _field(record: Mapping[str, Any], name: str) -> Any:
    if name in record:
        return record[name]
    with suppress(KeyError, DataError):
        found = find_columns(record, [name], required=False)
        return record[found[name]] if found else nested_cell(record, name)
    return None


def _add(answers: Answers, parts: Mapping[str | None, str], outcome: Any, rule: Any, problem: str | None) -> None:
    for part, output in parts.items():
        answers.outputs[output].append(outcome if part is None else _part(outcome, part))
    answers.rules.append(rule)
    answers.problems.append(problem is not None and outcome is None)  # It may be another decision's problem.


def _part(outcome: Any, part: str) -> Any:
    if isinstance(outcome, list):
        return [_part(each, part) for each in outcome]
    return outcome.get(part) if isinstance(outcome, dict) else None


def _add_chances(answers: Answers, row: int, name: str, result: Decided, record: Mapping[str, Any]) -> None:
    snapshot = result._layout.snapshot
    if chances := result.probabilities(name):
        answers.chances[row] = {spelt(json_data(value)): chance for value, chance in chances.items()}
    if ends := snapshot.rulebook.range_of(name):
        low, high = decide(snapshot, record, ends).values()
        if low is not None and high is not None:
            answers.ranges[row] = low, high


def from_table(
    table: pd.DataFrame,
    days: list[date | None],
    keys: list[str | None],
    rules: Snapshot,
    name: str,
    challenger: Snapshot | None,
    options: ReadOptions | None,
) -> History:
    """A table as `decide` writes it: the inputs, and beside them the decisions."""
    needed = [attribute.name for attribute in rules.needs([name])]
    inputs = {each: table[column] for each, column in find_columns(table.columns, needed, required=False).items()}
    parts = outputs_of(rules.rulebook.decisions[name]).values()
    if f"{name}_rule" not in table:
        raise DataError(f'The table has no column "{name}_rule", so it does not hold decisions. Decide it first.')
    history = History(days, [None] * len(table), keys, inputs, _read_answers(table, rules.rulebook, name, parts))
    if len(inputs) == len(needed) and any(leaf.rule.seen for leaf in leaves(rules.rulebook.decisions[name])):
        again = Engine(rules).decide_frame(table, [name], options=options)[f"{name}_rule"]
        pairs = zip(days, history.champion.rules, again.tolist())
        history.days_of_other_rules = {
            day for day, old, new in pairs if isinstance(old, str) and isinstance(new, str) and old != new
        }
    if challenger:
        names = [name, *challenger.rulebook.range_of(name)]
        decided = Engine(challenger).decide_frame(table, names, probabilities=True, options=options)
        history.challenger = _read_answers(decided, challenger.rulebook, name, parts)
    return history


def _read_answers(table: pd.DataFrame, rulebook: Rulebook, name: str, parts: Iterable[str]) -> Answers:
    domains, columns = scope_of(rulebook).domains, find_columns(table.columns, parts)
    outputs = {output: _cells(table[column], output, domains[output].type) for output, column in columns.items()}
    first = next(iter(outputs.values()))
    problems = table["problem"].map(key_text).notna() if "problem" in table else [False] * len(table)
    classes = class_names(rulebook.decisions[name])
    return Answers(
        outputs,
        # A problem that left this decision its value is another decision's.
        problems=[has_problem and given is None for has_problem, given in zip(problems, first)],
        rules=table[f"{name}_rule"].tolist(),
        chances=_read_chances(table, name, classes, first) if classes else {},
        ranges=_read_ranges(table, rulebook.range_of(name)),
    )


def _read_ranges(table: pd.DataFrame, ends: Sequence[str]) -> dict[int, tuple[float, float]]:
    if not ends or not all(end in table for end in ends):
        return {}
    lows, highs = (_cells(table[end], end, "number") for end in ends)
    return {row: pair for row, pair in enumerate(zip(lows, highs)) if None not in pair}


def _read_chances(table: pd.DataFrame, name: str, classes: list[str], given: list[Any]) -> dict[int, dict[str, float]]:
    """From a column for each class or, of two classes, from the confidence."""
    columns = [f"{name}_probability_{each}" for each in classes]
    if all(column in table for column in columns):
        rows = enumerate(zip(*(_cells(table[column], column, "number") for column in columns)))
        return {row: dict(zip(classes, chances)) for row, chances in rows if None not in chances}
    column = f"{name}_confidence"
    if len(classes) != 2 or column not in table:
        return {}
    return {
        row: {each: confidence if each == spelt(outcome) else 1 - confidence for each in classes}
        for row, (outcome, confidence) in enumerate(zip(given, _cells(table[column], column, "number")))
        if outcome is not None and confidence is not None
    }


def _cells(cells: pd.Series, name: str, kind: m.Type) -> list[Any]:
    """A column that we wrote, as JSON data."""
    attribute = m.Attribute(name, "text" if kind == "timestamp" else kind, optional=True)
    if m.is_list(kind):
        return [json_data(read_list(attribute, cell)) for cell in cells]
    column, problems = read_column(attribute, cells)
    refuse_problems(problems, "the decisions")
    values = {cell: json_data(column.value(cell)) for cell in set(column.data.tolist()) if not isnan(cell)}
    return [values.get(cell) for cell in column.data.tolist()]


def read_days(cells: pd.Series, options: ReadOptions | None) -> list[date | None]:
    """The day of each row. A time with an offset counts in UTC, as the log's do."""
    attribute = m.Attribute(str(cells.name), "date", optional=True)
    column, problems = read_column(attribute, cells, options)
    by_ordinal = {ordinal: column.value(ordinal) for ordinal in set(column.data.tolist()) if not isnan(ordinal)}
    days: list[Any] = [by_ordinal.get(ordinal) for ordinal in column.data.tolist()]
    for row, cell in enumerate(cells.tolist()):
        try:
            moment = datetime.fromisoformat(cell) if isinstance(cell, str) and ":" in cell else cell
            if isinstance(moment, datetime) and plain(moment) is not None:
                days[row] = (moment.astimezone(UTC) if moment.tzinfo else moment).date()
                problems.pop(row, None)
        except ValueError:
            continue  # It is not an ISO time, so it stays as it was read above.
    refuse_problems(problems, "the decisions")
    return days
