"""Looks among all valid records, for one that is plain enough to show to a person."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from time import monotonic

from rulewright.engine.changes.costs import is_measured
from rulewright.engine.solver.formulas import ZERO, Formulas, Truth
from rulewright.engine.solver.inputs import Input
from rulewright.engine.solver.prover import Prover
from rulewright.engine.solver.witness import Record, Unsettled, shorten
from rulewright.errors import DataError
from rulewright.grammar.model import Attribute, Value
from rulewright.records.cells import read_cell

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
            return all(_is_valid(self.inputs[name].attribute, record[name]) for name in changed) and confirm(record)

        record = found
        for name, value in found.items():
            if value is None or _is_negative(value):
                plainer = record | {name: _plain_value(self.inputs[name].attribute)}
                record = plainer if accept(plainer) else record
        return shorten(record, list(record), accept)


def _plain_value(attribute: Attribute) -> Value:
    if attribute.values:
        return attribute.values[0]
    usual: dict[str, Value] = {"text": "other", "boolean": False, "date": date(2000, 1, 1)}
    return usual.get(attribute.type, 0) if attribute.low is None or _is_negative(attribute.low) else attribute.low


def _is_valid(attribute: Attribute, value: Value | None) -> bool:
    try:
        return read_cell(attribute, value) == value
    except DataError:
        return False


def _is_negative(value: object) -> bool:
    return isinstance(value, int | float) and value < 0
