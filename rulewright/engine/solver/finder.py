"""Looks among all valid records, for one that is plain enough to show to a person."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from time import monotonic
from typing import Any

from rulewright.engine.changes.costs import is_measured
from rulewright.engine.changes.grids import exact
from rulewright.engine.solver.formulas import ZERO, Formulas, Truth
from rulewright.engine.solver.inputs import SLOTS, Input, is_free_text, is_valid_cell, plain_value
from rulewright.engine.solver.prover import Prover
from rulewright.engine.solver.witness import Record, Unsettled, shorten

USUAL_DAYS = date(1930, 1, 1), date(2050, 1, 1)
SECOND_LOOK = 0.1  # seconds, to find a plainer witness than the first


class Finder(Prover):
    """A prover whose `witness` has no gap, negative number, far-off date or long decimal that it does not need."""

    def __init__(self, formulas: Formulas, inputs: Mapping[str, Input], incremental: bool = True) -> None:
        super().__init__(formulas, inputs, incremental)
        # Most numbers that declare no range are ages and amounts, and a witness with a negative one convinces nobody.
        amounts = [each for each in inputs.values() if is_measured(each.attribute)]
        usual = [formulas.compare(each.value, ">=", ZERO) for each in amounts]
        for each in inputs.values():
            if each.attribute.type in ("date", "timestamp") and (each.attribute.low or each.attribute.high) is None:
                usual += [formulas.between(each.value, *map(exact, USUAL_DAYS)), formulas.among(each.offset, [ZERO])]
        self._usual = formulas.all(usual)

    def witness(self, goals: Sequence[Truth], confirm: Callable[[Record], bool], deadline: float) -> Record | None:
        """As `find`, with a plain record."""
        if (record := self.find(goals, confirm, deadline)) is None:
            return None
        record = self.plainer(record, confirm)
        if any(map(_is_odd, record.values())):
            with suppress(Unsettled):
                usual = self.search([*goals, self._usual], confirm, min(deadline, monotonic() + SECOND_LOOK))
                record = self.plainer(usual, confirm) if usual else record
        return record

    def plainer(self, found: Record, confirm: Callable[[Record], bool]) -> Record:
        """The record with each list, gap, odd value and long decimal made as plain as `confirm` lets it be."""

        def accept(record: Record) -> bool:
            changed = (name for name, value in record.items() if value is not found[name])
            return all(is_valid_cell(self.inputs[name].attribute, record[name]) for name in changed) and confirm(record)

        record = found
        for name, value in found.items():
            if isinstance(value, tuple):
                for i in reversed(range(len(value[:SLOTS]))):
                    items: Any = record[name]
                    shorter = record | {name: items[:i] + items[i + 1 :]}
                    record = shorter if accept(shorter) else record
            elif value is None or _is_odd(value) or is_free_text(self.inputs[name].attribute):
                plainer = record | {name: plain_value(self.inputs[name].attribute)}
                record = plainer if accept(plainer) else record
        return shorten(record, list(record), accept)


def _is_odd(value: object) -> bool:
    if isinstance(value, date):
        is_abroad = isinstance(value, datetime) and bool(value.utcoffset())
        return is_abroad or not USUAL_DAYS[0].year <= value.year <= USUAL_DAYS[1].year
    return isinstance(value, int | float) and value < 0
