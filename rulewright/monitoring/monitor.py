"""`monitor`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from rulewright.arguments import check_choice
from rulewright.engine.log.file import is_log
from rulewright.engine.log.log import DecisionLog
from rulewright.engine.log.search import Moment, spelt_time
from rulewright.engine.snapshot import Names, Snapshot, Source
from rulewright.errors import DataError
from rulewright.extractors.measuring.evaluate import target_of
from rulewright.grammar import model as m
from rulewright.grammar.checking.statements import scope_of
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.values import spelt
from rulewright.grammar.walk import is_computed, leaves, outcome_values, outcomes
from rulewright.hints import Table
from rulewright.json_data import json_data
from rulewright.monitoring import history as histories
from rulewright.monitoring.alerts import alerts_of, standing, with_defaults
from rulewright.monitoring.history import History, outputs_of
from rulewright.monitoring.results import Alert, Monitoring, Period, Thresholds
from rulewright.monitoring.shifts import Shifts
from rulewright.monitoring.showing import showing
from rulewright.monitoring.truths import Truths, as_text, joined, key_text, read_amounts, read_classes, read_truths
from rulewright.records.cells import find_columns, listed
from rulewright.records.options import ReadOptions
from rulewright.records.read import is_path, read_table
from rulewright.spelling import Setting

PERIODS: dict[str, Callable[[date], str]] = {
    "day": date.isoformat,
    "week": lambda day: f"{day.isocalendar().year}-W{day.isocalendar().week:02}",
    "month": lambda day: f"{day.year}-{day.month:02}",
    "quarter": lambda day: f"{day.year}-Q{(day.month + 2) // 3}",
    "year": lambda day: str(day.year),
}
UNDATED = "(undated)"  # It sorts before every period.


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
    check_choice("period", period, PERIODS)
    snapshot = Snapshot.of(rules)
    picked = snapshot.pick(decision) if decision is not None else snapshot.decisions or snapshot.pick(None)
    names = [snapshot.rulebook.decision(name).name for name in picked]
    rival = None if challenger is None else Snapshot.of(challenger)
    if rival and rival.rulebook.decisions.keys().isdisjoint(names):
        raise DataError(f"The challenger has no decision named {listed(names)}.")
    watch = _Watch(snapshot, rival, PERIODS[period], thresholds or Thresholds(), options)
    targets = {name: target or target_of(snapshot.rulebook, name) for name in names}
    if outcomes is not None:
        watch.read_outcomes(outcomes, key, targets, is_named=target is not None)
    if is_path(decided) and is_log(Path(decided).expanduser()):
        decided = DecisionLog(decided)
    if isinstance(decided, DecisionLog):
        found = watch.in_log(decided, names, since, before)
    else:
        found = watch.in_table(decided, targets, target is not None, time, since, before)
    periods: list[Period] = []
    alerts: list[Alert] = []
    for name, history, truths in found:
        own = watch.periods(name, history, truths)
        periods += own
        alerts += standing(own) if own else [Alert(name, "", "volume", 0, 1, f"{name}: there are no decisions.")]
    watch.account_for_outcomes(is_whole=since is None and before is None and bool(periods))
    return Monitoring(tuple(periods), tuple(alerts), tuple(dict.fromkeys(watch.notes)))


@dataclass
class _Watch:
    """One run of `monitor`."""

    rules: Snapshot
    challenger: Snapshot | None
    period_of: Callable[[date], str]
    thresholds: Thresholds
    options: ReadOptions | None
    notes: list[str] = field(default_factory=list)
    truths: Truths | None = None
    targets: dict[str, str] = field(default_factory=dict)  # for each decision, its column among the outcomes
    keys_used: set[str] = field(default_factory=set)

    def read_outcomes(self, outcomes: Table, key: str | None, targets: dict[str, str], is_named: bool) -> None:
        self.truths = truths = read_truths(outcomes, key, list(targets.values()), self.options)
        self.notes += truths.table.attrs.get("notes", ())
        present = find_columns(truths.table.columns, dict.fromkeys(targets.values()), required=is_named)
        self.targets = {name: present[column] for name, column in targets.items() if column in present}
        if not self.targets:
            others = [column for column in truths.table.columns if column != truths.key]
            if len(others) != 1:
                raise DataError(f"Name the column of true outcomes as the target: {listed(others, 12)}.")
            self.targets = dict.fromkeys(targets, others[0])

    def in_log(
        self, log: DecisionLog, names: Sequence[str], since: Moment | None, before: Moment | None
    ) -> Iterator[tuple[str, History, list[Any]]]:
        for name in names:
            truths = self.truths if name in self.targets else None
            history = histories.from_log(
                log, {"since": since, "before": before}, self.rules, name, truths, self._challenger(name)
            )
            yield name, history, self._joined(name, history)

    def in_table(
        self,
        decided: Table,
        targets: dict[str, str],
        is_named: bool,
        time: str | None,
        since: Moment | None,
        before: Moment | None,
    ) -> Iterator[tuple[str, History, list[Any]]]:
        texts = [as_text(self.truths.key)] if self.truths else []
        texts += [as_text(f"{name}_rule") for name in targets]
        table = read_table(decided, expect=[*self.rules.needs(list(targets)), *texts], options=self.options)
        self.notes += table.attrs.get("notes", ())
        table, days = self._dated(table, time, since, before)
        keys: list[str | None] = [None] * len(table)
        if self.truths:
            key = self.truths.key
            key = "decision_id" if key == "id" and key not in table and "decision_id" in table else key
            keys = list(map(key_text, table[find_columns(table.columns, [key])[key]]))
        for name, target in targets.items():
            history = histories.from_table(table, days, keys, self.rules, name, self._challenger(name), self.options)
            # `decide` keeps a column that has the decision's own name as NAME_given.
            column = f"{target}_given" if target == name else target
            if not self.truths and (found := find_columns(table.columns, [column], required=is_named)):
                yield name, history, self._read_truths(name, table[found[column]])
            else:
                yield name, history, self._joined(name, history)

    def _dated(
        self, table: pd.DataFrame, time: str | None, since: Moment | None, before: Moment | None
    ) -> tuple[pd.DataFrame, list[date | None]]:
        if time is None:
            if since is not None or before is not None:
                raise DataError(f"To pick rows by their time, name the column of dates: {Setting('time', 'COLUMN')}.")
            self.notes.append(f"The table is one period. To split it, name its dates: {Setting('time', 'COLUMN')}.")
            return table, [None] * len(table)
        days = histories.read_days(table[find_columns(table.columns, [time])[time]], self.options)
        if since is None and before is None:
            return table, days
        start, end = "" if since is None else spelt_time(since), "~" if before is None else spelt_time(before)
        kept = [row for row, day in enumerate(days) if day and start[:10] <= day.isoformat() and spelt_time(day) < end]
        if undated := days.count(None):
            self.notes.append(f"{undated:,} rows have no date, and are left out.")
        return table.iloc[kept], [days[row] for row in kept]

    def _challenger(self, name: str) -> Snapshot | None:
        if self.challenger and name not in self.challenger.rulebook.decisions:
            self.notes.append(f'The challenger has no decision "{name}".')
            return None
        return self.challenger

    def _joined(self, name: str, history: History) -> list[Any]:
        if not self.truths or name not in self.targets:
            return [None] * len(history.days)
        uses = Counter(key for key in history.keys if key in self.truths.rows)
        self.keys_used.update(filter(None, uses))
        if shared := sum(count > 1 for count in uses.values()):
            self.notes.append(f"{shared:,} outcomes each match several decisions, and count for every one of them.")
        return joined(self.truths, self._read_truths(name, self.truths.table[self.targets[name]]), history.keys)

    def _read_truths(self, name: str, cells: pd.Series) -> list[Any]:
        rulebook = self.rules.rulebook
        decision = rulebook.decisions[name]
        if _amounts(rulebook, decision) == set(outputs_of(decision).values()):
            return read_amounts(cells, self.options)
        return read_classes(cells, () if is_computed(decision) else outcomes(decision), self.options)

    def account_for_outcomes(self, is_whole: bool) -> None:
        if not self.truths:
            return
        key, total = self.truths.key, len(self.truths.table)
        if total and is_whole and not self.keys_used:
            raise DataError(f"No outcome matches a decision by `{key}`. Name the key: {Setting('key', 'COLUMN')}.")
        if unused := total - sum(len(self.truths.rows[each]) for each in self.keys_used):
            self.notes.append(f"{unused:,} of the {total:,} outcomes match none of these decisions by `{key}`.")

    def periods(self, name: str, history: History, truths: list[Any]) -> list[Period]:
        rulebook, groups = self.rules.rulebook, self._grouped(history)
        if not groups:
            return []
        first = next(iter(groups))
        shifts = Shifts(rulebook, name, history, groups[first], self.options)
        if shifts.against_first:
            self.notes.append(f"Where the rules keep no training counts, drift is measured from the period {first}.")
        decision = rulebook.decisions[name]
        amounts, positive = _amounts(rulebook, decision), _rarer_of_two(decision, truths)
        periods = []
        for label, rows in groups.items():
            rival = history.challenger
            period = Period(
                decision=name,
                name=label,
                rows=len(rows),
                versions=tuple(filter(None, dict.fromkeys(history.versions[row] for row in rows))),
                champion=showing(history.champion, rows, amounts, truths, positive),
                challenger=showing(rival, rows, amounts, truths, positive) if rival else None,
                disagreement=_disagreement(history, rows),
                drift=shifts.of(rows),
            )
            periods.append(period)
        origin = next((each for each in rulebook.origins if each.decision == name), None)
        thresholds = with_defaults(self.thresholds, origin, periods)
        return [replace(period, alerts=tuple(alerts_of(period, thresholds))) for period in periods]

    def _grouped(self, history: History) -> dict[str, list[int]]:
        labels = {day: self.period_of(day) if day else UNDATED for day in set(history.days)}
        groups: dict[str, list[int]] = {label: [] for label in sorted(labels.values())}
        for row, day in enumerate(history.days):
            groups[labels[day]].append(row)
        return groups


def _amounts(rulebook: Rulebook, decision: m.Decision) -> set[str]:
    """The outputs that are computed numbers, or learned as amounts. Their mean says more than each value's share."""
    domains, ends = scope_of(rulebook).domains, leaves(decision)
    learned = any(each.decision == decision.name and each.settings.get("amount") for each in rulebook.origins)
    return {
        output
        for part, output in outputs_of(decision).items()
        if m.item_kind(domains[output].type) in ("number", "integer")
        and (learned or not all(isinstance(value, m.Const) for value in outcome_values(ends, part)))
    }


def _rarer_of_two(decision: m.Decision, truths: Sequence[Any]) -> str | None:
    """Of two classes, the rarer. It is the same in every period, so that periods can be compared."""
    counts = Counter(truth for truth in truths if isinstance(truth, str))
    own = [] if is_computed(decision) else [spelt(json_data(each)) for each in outcomes(decision)]
    classes = own if len(own) == 2 and counts.keys() <= set(own) else sorted(counts)
    return min(classes, key=counts.__getitem__) if len(classes) == 2 else None


def _disagreement(history: History, rows: Sequence[int]) -> float | None:
    if history.challenger is None:
        return None
    pairs = list(zip(history.champion.outputs.values(), history.challenger.outputs.values()))
    return sum(any(ours[row] != theirs[row] for ours, theirs in pairs) for row in rows) / len(rows)
