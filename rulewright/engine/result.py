"""A decided record as users get it: its outcomes, and their explanation."""

from __future__ import annotations

from rulewright.engine.deciding.record.decided import Decided
from rulewright.engine.explaining.wording import Reason


class Result(Decided):
    """Each decision's outcome by name, with None where no rule matched or the record has a problem."""

    __slots__ = ()

    def explain(self, decision: str | None = None) -> str:
        """Each decision's rule, with the record's values against its tests, and the lines of each score."""
        from rulewright.engine.explaining.text import explain

        return explain(self, list(self) if decision is None else [self._one(decision)])

    def reasons(self, decision: str | None = None, count: int = 4) -> list[Reason]:
        """The main reasons for an outcome, in the user's own words where the rules give them."""
        from rulewright.engine.explaining.reasons import reasons

        return reasons(self, self._one(decision), count)
