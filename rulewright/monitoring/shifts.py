"""Drift by period: against the training rows where the rules keep their counts, and else against the first period."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from rulewright.extractors.finishing import training_summary
from rulewright.grammar import model as m
from rulewright.grammar.origin import Bins
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import leaves
from rulewright.monitoring.history import History
from rulewright.monitoring.results import Shift
from rulewright.records.column import Column
from rulewright.records.columns import read_column
from rulewright.records.options import ReadOptions
from rulewright.report.drift import Drift, attribute_drift, rule_drift

RULES = "(rules)"  # stands for the attribute, in the shift of which rules decide
_LEAST_COVERED = 0.5  # Text whose commonest values cover less is a name or a key, which is always new.


class Shifts:
    """The drift of one decision's inputs and rules. `first` has the rows of the first period."""

    def __init__(
        self, rulebook: Rulebook, name: str, history: History, first: Sequence[int], options: ReadOptions | None
    ) -> None:
        self._decision, self._history, self._version = rulebook.decisions[name], history, rulebook.version
        needed = rulebook.needs([name])
        origins = [origin for origin in rulebook.origins if origin.decision in needed]
        self._bins: dict[str, Bins] = {key: bins for each in origins for key, bins in each.data.attributes.items()}
        self._columns: dict[str, Column] = {}
        self._rulebook, self._first = rulebook, first
        self.against_first: list[str] = []
        """The attributes whose baseline is the first period."""
        for key, cells in history.inputs.items():
            attribute = rulebook.attributes[key]
            if m.is_list(attribute.type) or attribute.type == "timestamp":
                continue
            # A value outside a domain or a range is refused by the engine, but it is just what drift should show.
            lenient = replace(attribute, open=True, ordered=False, low=None, high=None, optional=True)
            series = pd.Series(cells, dtype=object) if isinstance(cells, list) else cells
            column, _ = read_column(lenient, series, options)
            if key not in self._bins:
                bins = _own_baseline(column.take(np.array(first)))
                if not bins:
                    continue
                self._bins[key] = bins
                self.against_first.append(key)
            self._columns[key] = column

    def of(self, rows: Sequence[int]) -> tuple[Shift, ...]:
        taken = np.array(rows)
        # The first period's distance from itself would pass for evidence that nothing has moved.
        measured = [key for key in self._columns if rows is not self._first or key not in self.against_first]
        found = [_shift(key, attribute_drift(self._columns[key].take(taken), self._bins[key])) for key in measured]
        if drift := self._of_rules(rows):
            found.append(_shift(RULES, drift))
        return tuple(sorted(found, key=lambda each: -each.psi))

    def _of_rules(self, rows: Sequence[int]) -> Drift | None:
        """Only the current version's records count, as another's rules may share its names."""
        places = {leaf.name: position for position, leaf in enumerate(leaves(self._decision))}
        history = self._history
        rules = (
            history.champion.rules[row]
            for row in rows
            if history.versions[row] in (None, self._version) and history.days[row] not in history.days_of_other_rules
        )
        fired = [places[rule] for rule in rules if isinstance(rule, str) and rule in places]
        return rule_drift(self._rulebook, self._decision.name, np.array(fired)) if fired else None


def _own_baseline(column: Column) -> Bins | None:
    """None where a change means nothing: dates move on with time."""
    if column.attribute.type == "date":
        return None
    bins = training_summary.bins(replace(column, attribute=replace(column.attribute, values=())))
    if bins.labels is not None:
        *listed, others, _ = bins.counts
        values = sum(listed) + others
        if sum(count for count in listed if count > 1) < _LEAST_COVERED * values:
            return None
    return bins


def _shift(name: str, drift: Drift) -> Shift:
    return Shift(name, drift.psi, drift.by_chance, drift.moved.name, drift.moved.before, drift.moved.now)
