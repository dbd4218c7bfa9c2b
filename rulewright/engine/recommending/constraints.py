"""A constraint, as a filter on the action rules that a record could follow."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from rulewright.engine.deciding.record.compile import holds
from rulewright.engine.recommending.steps import Landing, Step
from rulewright.engine.snapshot import Snapshot
from rulewright.grammar import model as m
from rulewright.grammar.build import implication
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import children, names

REMEMBERED = 1024  # combinations of values for which a guard keeps its verdicts
ALL_RULES = -1  # every bit is set
ABSENT = object()  # in place of a value that a record lacks, since None is a gap


class Guard:
    """Sets of rules are bits of an integer. Rules that change the constraint's attributes alike share one verdict."""

    def __init__(self, claim: m.Claim, rulebook: Rulebook, rules_by_step: Mapping[Step, int]) -> None:
        self.condition = implication(claim)
        self.inputs = {
            test: {name for name in rulebook.needs(names(test)) if name in rulebook.attributes}
            for test in _tests(self.condition)
        }
        self.reads = sorted(set().union(*self.inputs.values()))
        # The rules, grouped by the steps that they make on the constraint's attributes. Each step splits each group.
        self.groups: dict[tuple[Step, ...], int] = {(): ALL_RULES}
        for step, rules in rules_by_step.items():
            if step.attribute in self.reads:
                split = {steps: group & ~rules for steps, group in self.groups.items()}
                split |= {(*steps, step): group & rules for steps, group in self.groups.items()}
                self.groups = {steps: group for steps, group in split.items() if group}
        # By the values that the constraint reads: the rules that have been judged, and those of them that passed.
        self._verdicts: dict[tuple[Any, ...], tuple[int, int]] = {}

    def passing(
        self, snapshot: Snapshot, values: Mapping[str, Any], live: int, landings: Mapping[Step, Landing]
    ) -> int:
        """Those of the live rules that leave this record within the constraint."""
        key = tuple([values.get(name, ABSENT) for name in self.reads])
        judged, passed = self._verdicts.get(key, (0, 0))
        unjudged = live & ~judged
        if unjudged:
            for steps, group in self.groups.items():
                if unjudged & group:
                    changed = {step.attribute: landings.get(step, step).new for step in steps}
                    judged |= group
                    if self._allows(snapshot, values, changed):
                        passed |= group
            if len(self._verdicts) >= REMEMBERED:
                self._verdicts.clear()
            self._verdicts[key] = judged, passed
        return live & passed

    def _allows(self, snapshot: Snapshot, values: Mapping[str, Any], changed: Mapping[str, Any]) -> bool:
        """Whether the changed record meets the constraint.

        Where that turns on a value that the record lacks, the change is allowed only if it alters none of the tests.
        """
        known = [test for test, inputs in self.inputs.items() if values.keys() >= inputs]
        record = {**values, **changed}
        after = {test: holds(snapshot, test, record) for test in known}
        if (verdict := _truth(self.condition, after)) is not None:
            return verdict
        return all(
            holds(snapshot, test, values) == after[test] if test in after else inputs.isdisjoint(changed)
            for test, inputs in self.inputs.items()
        )


def _tests(condition: Any) -> Iterator[m.Condition]:
    if isinstance(condition, m.Not | m.And | m.Or):
        for part in children(condition):
            yield from _tests(part)
    else:
        yield condition


def _truth(condition: m.Condition, tests: Mapping[m.Condition, bool]) -> bool | None:
    """Kleene's logic, in which a test that is not given is unknown."""
    match condition:
        case m.Not(part):
            truth = _truth(part, tests)
            return None if truth is None else not truth
        case m.And(parts) | m.Or(parts):
            decisive = isinstance(condition, m.Or)  # One true part settles an `or`, and one false part an `and`.
            truths = [_truth(part, tests) for part in parts]
            if decisive in truths:
                return decisive
            return None if None in truths else not decisive
    return tests.get(condition)
