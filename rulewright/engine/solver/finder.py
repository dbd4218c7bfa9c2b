"""Looks among all valid records, for one that is plain enough to show to a person."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from time import monotonic

from rulewright.engine.changes.costs import is_measured
from rulewright.engine.solver.formulas import ZERO, Formulas, Truth
from rulewright.engine.solver.inputs import Input, is_valid_cell, plain_value
from rulewright.engine.solver.prover import Prover
from rulewright.engine.solver.witness import Record, Unsettled, shorten

SECOND_LOOK = 0.1  # seconds, to find a plainer witness than the first


class Finder(Prover):
    """A prover whose `witness` has no gap, negative number or long decimal that it does not need."""

    def __init__(self, formulas: Formulas, inputs: Mapping[str, Input], learns: bool = True) -> None:
        super().__init__(formulas, inputs, learns)
        # Most numbers that declare no range are ages and amounts, and a witness with a negative one convinces nobody.
        amounts = [each for each in inputs.values() if is_measured(each.attribute)]
        self._usual = formulas.all(formulas.compare(each.value, ">=", ZERO) for each in amounts)

    def witness(self, goals: Sequence[Truth], confirm: Callable[[Record], bool], deadline: float) -> Record | None:
        """As `find`, with a plain record."""
        if (record := self.find(goals, confirm, deadline)) is None:
            return None
        record = self._plainer(record, confirm)
        if any(_is_negative(value) for value in record.values()):
            with suppress(Unsettled):
                usual = self.search([*goals, self._usual], confirm, min(deadline, monotonic() + SECOND_LOOK))
                record = self._plainer(usual, confirm) if usual else record
        return record

    def _plainer(self, found: Record, confirm: Callable[[Record], bool]) -> Record:
        def accept(record: Record) -> bool:
            changed = (name for name, value in record.items() if value is not found[name])
            return all(is_valid_cell(self.inputs[name].attribute, record[name]) for name in changed) and confirm(record)

        record = found
        for name, value in found.items():
            if value is None or _is_negative(value):
                plainer = record | {name: plain_value(self.inputs[name].attribute)}
                record = plainer if accept(plainer) else record
        return shorten(record, list(record), accept)


def _is_negative(value: object) -> bool:
    return isinstance(value, int | float) and value < 0
