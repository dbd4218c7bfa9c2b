"""`monitor`: reading the decisions that were made, and joining their true outcomes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from rulewright.arguments import check_choice
from rulewright.engine.log.file import is_log
from rulewright.engine.log.log import DecisionLog
from rulewright.engine.log.search import LogFilter, Moment, spelt_time
from rulewright.engine.snapshot import Names, Snapshot, Source
from rulewright.errors import DataError
from rulewright.extractors.measuring.evaluate import target_of
from rulewright.grammar.model import Attribute
from rulewright.grammar.walk import is_computed, outcomes
from rulewright.hints import Table
from rulewright.monitoring.alerts import alerts_of, standing, with_defaults
from rulewright.monitoring.history import History, class_names, from_log, from_table, outputs_of, read_days
from rulewright.monitoring.periods import PERIOD_NAMES, amount_outputs, measure_periods, rows_by_period
from rulewright.monitoring.results import Alert, Monitoring, Period, Thresholds
from rulewright.monitoring.shifts import Shifts
from rulewright.monitoring.true_outcomes import (
    COLUMNS_NAMED,
    TrueOutcomes,
    as_text,
    joined,
    key_text,
    read_classes,
    read_true_outcomes,
)
from rulewright.records.cells import find_columns, listed
from rulewright.records.options import ReadOptions
from rulewright.records.read import is_path, read_table
from rulewright.records.targets import learned_target, refuse_other_scale, target_attribute, true_amounts
from rulewright.spelling import Setting


def monitor(
    rules: Source,
    decided: DecisionLog | Table,
    outcomes: Table | None = None,
    *,
    decision: Names = None,
    period: Literal["day", "week", "month", "quarter", "year"] = "month",
    since: Moment | None = None,
    before: Moment | None = None,
    key: str | None = None,
    target: str | None = None,
    time: str | None = None,
    challenger: Source | None = None,
    thresholds: Thresholds | None = None,
    options: ReadOptions | None = None,
) -> Monitoring:
    """By period: the volume, outcomes, problems, drift, ranking and calibration of decisions that were made.

    Args:
        rules: The rules in use, which give the baselines: a rulebook, a knowledge base, an engine or a path.
        decided: A decision log, or a table as `decide_file` writes it.
        outcomes: A table of true outcomes, with a key. A decided table may hold them itself.
        decision: The decision or decisions to watch, if not all.
        period: The length of a period. Days are in UTC.
        since: The start of the time to look at: a date, a time, or an age such as "90d".
        before: Its end.
        key: The column of `outcomes` that holds a decision's id, or a field of its record.
        target: The column of true outcomes, if not the one that was learned from.
        time: A decided table's column of dates. Without one, the table is one period.
        challenger: Other rules, which decide the same records.
        thresholds: When to raise an alert.
        options: How to read the tables.
    """
    check_choice("period", period, PERIOD_NAMES)
    snapshot = Snapshot.of(rules)
    if decision is None and snapshot.decisions:
        decision = snapshot.decisions  # without the ends of ranges
    names = [snapshot.rulebook.decision(name).name for name in snapshot.pick(decision)]
    challenger = None if challenger is None else Snapshot.of(challenger)
    if challenger and challenger.rulebook.decisions.keys().isdisjoint(names):
        raise DataError(f"The challenger has no decision named {listed(names)}.")
    targets = {name: target or target_of(snapshot.rulebook, name) for name in names}
    run = _Run(snapshot, challenger, targets, target is not None, since, before, options)
    if outcomes is not None:
        run.read_outcomes(outcomes, key)
    if is_path(decided) and is_log(Path(decided).expanduser()):
        decided = DecisionLog(decided)

    periods: list[Period] = []
    alerts: list[Alert] = []
    for each in run.read_log(decided) if isinstance(decided, DecisionLog) else run.read_table(decided, time):
        own = run.periods(each, period, thresholds or Thresholds())
        periods += own
        alerts += standing(own)
        if not own:
            alerts.append(Alert(each.name, "", "volume", 0, 1, f"{each.name}: there are no decisions."))
    run.check_outcomes_were_used(must_match=since is None and before is None and bool(periods))
    return Monitoring(tuple(periods), tuple(alerts), tuple(dict.fromkeys(run.notes)))


class _Monitored(NamedTuple):
    """One decision's history, with the true outcome of each of its records, or None."""

    name: str
    history: History
    truths: list[Any]


@dataclass
class _Run:
    """One call of `monitor`: it reads the decisions, joins their true outcomes, and collects notes."""

    rules: Snapshot
    challenger: Snapshot | None
    targets: dict[str, str]  # for each decision, the name that its true outcomes are expected under
    is_target_named: bool
    since: Moment | None
    before: Moment | None
    options: ReadOptions | None
    notes: list[str] = field(default_factory=list)
    outcomes: TrueOutcomes | None = None
    outcome_columns: dict[str, str] = field(default_factory=dict)  # for each decision that has one in `outcomes`
    keys_used: set[str] = field(default_factory=set)

    def read_outcomes(self, table: Table, key: str | None) -> None:
        targets, expect = list(self.targets.values()), self._expected(self.targets)
        self.outcomes = read_true_outcomes(table, key, targets, expect, self.options)
        self.notes += self.outcomes.table.attrs.get("notes", ())
        columns = self.outcomes.table.columns
        present = find_columns(columns, dict.fromkeys(self.targets.values()), required=self.is_target_named)
        self.outcome_columns = {name: present[target] for name, target in self.targets.items() if target in present}
        if not self.outcome_columns:
            others = [column for column in columns if column != self.outcomes.key]
            if len(others) != 1:
                raise DataError(f"Name the column of true outcomes as the target: {listed(others, COLUMNS_NAMED)}.")
            self.outcome_columns = dict.fromkeys(self.targets, others[0])
            if any(each.decimal or each.percent for each in expect):  # The column was read without knowing these.
                expect = [replace(each, name=others[0]) for each in expect]
                self.outcomes = read_true_outcomes(table, self.outcomes.key, others, expect, self.options)

    def read_log(self, log: DecisionLog) -> Iterator[_Monitored]:
        wanted = LogFilter(since=self.since, before=self.before)
        for name in self.targets:
            outcomes = self.outcomes if name in self.outcome_columns else None
            history = from_log(log, wanted, self.rules, name, outcomes, self._challenger(name))
            yield _Monitored(name, history, self._joined(name, history))

    def read_table(self, decided: Table, time: str | None) -> Iterator[_Monitored]:
        texts = [as_text(self.outcomes.key)] if self.outcomes else []
        texts += [as_text(f"{name}_rule") for name in self.targets]
        for name in filter(self._is_amount, self.targets):  # Ours have a decimal point, whatever the options say.
            outputs = outputs_of(self.rules.rulebook.decisions[name]).values()
            texts += map(as_text, [*outputs, *self.rules.rulebook.range_of(name)])
        # `decide` keeps a column that has the decision's own name as NAME_given.
        columns = {name: f"{target}_given" if target == name else target for name, target in self.targets.items()}
        own = [] if self.outcomes else self._expected(columns)
        table = read_table(decided, expect=[*own, *self.rules.needs(list(self.targets)), *texts], options=self.options)
        self.notes += table.attrs.get("notes", ())
        table, days = self._within_time(table, time)
        keys = self._keys(table)
        for name, column in columns.items():
            history = from_table(table, days, keys, self.rules, name, self._challenger(name), self.options)
            if history.days_of_other_rules:
                self.notes.append(
                    f'Some of the table was not decided by these rules for "{name}". Its figures are those of the '
                    "rules that decided it, and the drift of which rules decide is not measured on those days."
                )
            found = {} if self.outcomes else find_columns(table.columns, [column], required=self.is_target_named)
            truths = self._read_truths(name, table[found[column]]) if found else self._joined(name, history)
            yield _Monitored(name, history, truths)

    def _keys(self, table: pd.DataFrame) -> list[str | None]:
        if not self.outcomes:
            return [None] * len(table)
        key = self.outcomes.key
        if key == "id" and key not in table and "decision_id" in table:
            key = "decision_id"
        return list(map(key_text, table[find_columns(table.columns, [key])[key]]))

    def _within_time(self, table: pd.DataFrame, time: str | None) -> tuple[pd.DataFrame, list[date | None]]:
        """The rows from `since` until `before`, and the day of each."""
        is_limited = self.since is not None or self.before is not None
        if time is None:
            if is_limited:
                raise DataError(f"To pick rows by their time, name the column of dates: {Setting('time', 'COLUMN')}.")
            self.notes.append(f"The table is one period. To split it, name its dates: {Setting('time', 'COLUMN')}.")
            return table, [None] * len(table)
        days = read_days(table[find_columns(table.columns, [time])[time]], self.options)
        if not is_limited:
            return table, days
        # A row has only its day, so it is kept if any part of that day is within the time.
        first_day = date.min if self.since is None else datetime.fromisoformat(spelt_time(self.since)).date()
        end = spelt_time(datetime.max if self.before is None else self.before)
        kept_days = {day for day in set(days) if day and first_day <= day and spelt_time(day) < end}
        kept = [row for row, day in enumerate(days) if day in kept_days]
        if undated := days.count(None):
            self.notes.append(f"{undated:,} rows have no date, and are left out.")
        return table.iloc[kept], [days[row] for row in kept]

    def _challenger(self, name: str) -> Snapshot | None:
        if self.challenger and name not in self.challenger.rulebook.decisions:
            self.notes.append(f'The challenger has no decision "{name}".')
            return None
        return self.challenger

    def _joined(self, name: str, history: History) -> list[Any]:
        if not self.outcomes or name not in self.outcome_columns:
            return [None] * len(history.days)
        uses = Counter(key for key in history.keys if key in self.outcomes.rows)
        self.keys_used.update(filter(None, uses))
        if shared := sum(count > 1 for count in uses.values()):
            self.notes.append(f"{shared:,} outcomes each match several decisions, and count for every one of them.")
        truths = self._read_truths(name, self.outcomes.table[self.outcome_columns[name]])
        return joined(self.outcomes, truths, history.keys)

    def _is_amount(self, name: str) -> bool:
        decision = self.rules.rulebook.decisions[name]
        return amount_outputs(self.rules.rulebook, decision) == set(outputs_of(decision).values())

    def _attribute(self, name: str, column: str) -> Attribute:
        """How to read a decision's true outcomes from this column."""
        rulebook = self.rules.rulebook
        decision, learned = rulebook.decisions[name], learned_target(rulebook.origins, name)
        if self._is_amount(name):
            return target_attribute(column, learned)
        classes = () if is_computed(decision) else outcomes(decision)
        return target_attribute(column, learned, classes) if classes else as_text(column)

    def _expected(self, columns: dict[str, str]) -> list[Attribute]:
        """The attributes for these decisions' columns. A policy's true outcomes need not be of its own type."""
        known = [name for name in columns if self._is_amount(name) or learned_target(self.rules.rulebook.origins, name)]
        return [self._attribute(name, columns[name]) for name in known]

    def _read_truths(self, name: str, cells: pd.Series) -> list[Any]:
        rulebook = self.rules.rulebook
        if self._is_amount(name):
            amounts = true_amounts(cells, learned_target(rulebook.origins, name), self.options, self.notes)
            return np.where(np.isnan(amounts), np.array(None), amounts).tolist()
        truths = read_classes(cells, self._attribute(name, str(cells.name)), self.options)
        classes, seen = set(class_names(rulebook.decisions[name])), set(filter(None, truths))
        if seen & classes and seen - classes:  # With none in common it is a policy, which has no accuracy.
            never_given = listed(sorted(seen - classes), COLUMNS_NAMED)
            self.notes.append(f'"{name}" never gives these true outcomes, so each counts as an error: {never_given}.')
        return truths

    def check_outcomes_were_used(self, must_match: bool) -> None:
        if not self.outcomes:
            return
        key, total = self.outcomes.key, len(self.outcomes.table)
        if total and must_match and not self.keys_used:
            raise DataError(f"No outcome matches a decision by `{key}`. Name the key: {Setting('key', 'COLUMN')}.")
        if unused := total - sum(len(self.outcomes.rows[each]) for each in self.keys_used):
            self.notes.append(f"{unused:,} of the {total:,} outcomes match none of these decisions by `{key}`.")

    def periods(self, monitored: _Monitored, length: str, thresholds: Thresholds) -> list[Period]:
        """A decision's periods, each with its own alerts."""
        name, history, truths = monitored
        rulebook, groups = self.rules.rulebook, rows_by_period(history.days, length)
        if not groups:
            return []
        given = history.champion.outputs.get(name)
        if given and self._is_amount(name) and not any(isinstance(each, list) for each in given):
            refuse_other_scale(self.targets[name], np.array(truths, float), np.array(given, float), self.options)
        first = next(iter(groups))
        shifts = Shifts(rulebook, name, history, groups[first], self.options)
        if shifts.against_first:
            self.notes.append(f"Where the rules keep no training counts, drift is measured from the period {first}.")
        periods = measure_periods(rulebook, name, history, groups, truths, shifts)
        origin = next((each for each in rulebook.origins if each.decision == name), None)
        thresholds = with_defaults(thresholds, origin, periods)
        return [replace(period, alerts=tuple(alerts_of(period, thresholds))) for period in periods]
