"""A decided record as users get it: its outcomes, and their explanation."""

from __future__ import annotations

from rulewright.engine.deciding.record.decided import Decided
from rulewright.engine.explaining.wording import Reason


class Result(Decided):
    """Each decision's outcome by name, with None where no rule matched or the record has a problem."""

    __slots__ = ("_id",)
    _id: str

    @property
    def id(self) -> str | None:
        """The id of its entry in a decision log, if it has one."""
        return getattr(self, "_id", None)

    def explain(self, decision: str | None = None) -> str:
        """Each decision's rule, with the record's values against its tests, and the lines of each score.

        Args:
            decision: The one to explain, if not all.
        """
        from rulewright.engine.explaining.text import explain

        return explain(self, list(self) if decision is None else [self._one(decision)])

    def marked_rules(self) -> str:
        """The text of each decision, with this record's path through its rules marked."""
        from rulewright.engine.explaining.path import marked_decision

        decisions = self._layout.rulebook.decisions
        return "\n".join(marked_decision(decisions[name], *self._fired(name)) for name in self if name in decisions)

    def reasons(self, decision: str | None = None, count: int = 4) -> list[Reason]:
        """The main reasons for an outcome, in the user's own words where the rules give them.

        Args:
            decision: Which decision, if there are several.
            count: The most reasons to give.
        """
        from rulewright.engine.explaining.reasons import reasons

        return reasons(self, self._one(decision), count)
