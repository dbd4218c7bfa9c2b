"""A record to which two rulebooks give different outcomes, or a proof that there is none."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from functools import cached_property, partial
from math import isclose

from rulewright.engine.checking.answers import Answer, chances_may_differ, values_differ
from rulewright.engine.deciding.record.compile import decide
from rulewright.engine.snapshot import Snapshot
from rulewright.engine.solver.encode import Job
from rulewright.engine.solver.finder import Finder
from rulewright.engine.solver.formulas import Formulas, Truth
from rulewright.engine.solver.inputs import Input
from rulewright.engine.solver.overflow import overflows_only_on_huge_inputs
from rulewright.engine.solver.witness import Record, Unsettled
from rulewright.grammar import model as m
from rulewright.grammar.checking.declarations import kind

SAME_CHANCE = 1e-9  # Chances nearer than this do not show a difference.


class Disagreement:
    """One decision of two rulebooks, over the records in which each attribute is valid for at least one of them."""

    def __init__(self, snapshots: tuple[Snapshot, Snapshot], decision: str) -> None:
        self.snapshots, self.decision, self.f = snapshots, decision, Formulas()
        self.declared: dict[str, list[m.Attribute]] = {}  # each attribute, as each side that reads it declares it
        for snapshot in snapshots:
            for attribute in snapshot.needs() if snapshot.decisions else ():
                self.declared.setdefault(attribute.name, []).append(attribute)
        self.deciding = [snapshot for snapshot in snapshots if decision in snapshot.answered]  # One may lack it.
        jobs = [Job.of(snapshot, [], [decision]) for snapshot in self.deciding]
        samples = tuple(dict.fromkeys(text for job in jobs for text in job.samples))
        self.jobs = [job._replace(samples=samples) for job in jobs]
        read = [set(job.rules.inputs) for job in self.jobs]
        # The old and the new declaration of each attribute that the decision reads on both sides.
        self.shared = [self.declared[name] for name in sorted(read[0] & read[1])] if len(read) == 2 else []

    def find(self, deadline: float) -> Record | None:
        """A record that is decided differently, or None if it is proven that there is none."""
        if retyped := [old.name for old, new in self.shared if kind(old.type) != kind(new.type)]:
            # Only the old rules are reasoned about, and the engine shows the rest.
            decided = Answer(self.f, self.deciding[0], self.jobs[0], self.decision, self._inputs).given
            if record := self._finder.search([decided], self._differs, deadline):
                return record
            raise Unsettled(f"the two give {', '.join(retyped)} different types")
        for search in self._other_outcome, self._other_outcome_by_spelling, self._other_chances:
            record = search(deadline)
            if record is not None:
                return record
        if reread := [old.name for old, new in self.shared if _notation(old) != _notation(new)]:
            raise Unsettled(f"the two read the cells of {', '.join(reread)} differently")
        return None

    @property
    def is_size_limited(self) -> bool:
        """Whether a proof leaves out numbers so large that they overflow. The same rules overflow alike."""
        sides = [snapshot.rulebook for snapshot in self.deciding]
        steps = [{name: side.derived.get(name) for name in job.rules.named} for side, job in zip(sides, self.jobs)]
        is_unedited = len(steps) == 2 and steps[0] == steps[1]
        return not is_unedited and any(overflows_only_on_huge_inputs(job.rules) for job in self.jobs)

    def _other_outcome(self, deadline: float) -> Record | None:
        return self._finder.witness([self._values_differ(self._answers)], self._differs, deadline)

    def _other_outcome_by_spelling(self, deadline: float) -> Record | None:
        """A record with a cell such as "RENT", which only the side that lists "rent" reads as that."""
        for name, spelling, readings in self._respellings():
            sides = [self._inputs | {name: Input.fixed(self.f, self.declared[name][0], each)} for each in readings]
            cell: Record = {name: spelling}
            differs = self._values_differ(self._answers_on(*sides))
            record = self._finder.search([differs], partial(self._differs, cells=cell), deadline)
            if record is not None:
                return record | cell
        return None

    @cached_property
    def _inputs(self) -> dict[str, Input]:
        return {name: self._input(declarations) for name, declarations in self.declared.items()}

    def _input(self, declarations: list[m.Attribute]) -> Input:
        """Any value that at least one of these declarations admits."""
        f, old, new = self.f, declarations[0], declarations[-1]
        if old == new or kind(old.type) != kind(new.type):
            return Input.free(f, old)
        any_number: m.Type = "list of number" if m.is_list(old.type) else "number"
        cell = Input.free(f, m.Attribute(old.name, old.type if old.type == new.type else any_number, optional=True))
        f.require(cell.value, f.any(cell.is_valid(f, each) for each in declarations))
        return cell

    @cached_property
    def _finder(self) -> Finder:
        return Finder(self.f, self._inputs)

    @cached_property
    def _answers(self) -> list[Answer]:
        return self._answers_on(self._inputs, self._inputs)

    def _answers_on(self, *inputs: Mapping[str, Input]) -> list[Answer]:
        """The answer of each side that has one, on its own inputs."""
        sides = zip(self.deciding, self.jobs, inputs)
        return [Answer(self.f, snapshot, job, self.decision, own) for snapshot, job, own in sides]

    def _values_differ(self, answers: list[Answer]) -> Truth:
        return values_differ(self.f, *answers) if len(answers) > 1 else answers[0].given

    def _other_chances(self, deadline: float) -> Record | None:
        """A record for which `chance` lines state other chances, though its outcome is the same."""
        if len(self._answers) < 2 or not any(answer.chances for answer in self._answers):
            return None
        goal = chances_may_differ(self.f, *self._answers)
        old, new = self._answers
        # Where a curve is flat, two arguments give the same chance, so its steep part is searched first.
        for steep in [old.is_steep(), new.is_steep()], [old.is_steep()], [new.is_steep()]:
            with suppress(Unsettled):
                if self._finder.search([goal, *steep], self._chances_differ, deadline) is not None:
                    return self._finder.witness([goal, *steep], self._chances_differ, deadline)
        return self._finder.witness([goal], self._chances_differ, deadline)

    def _chances_differ(self, record: Record) -> bool:
        old, new = (decide(each, record, self.decision).probabilities(self.decision) or {} for each in self.snapshots)
        return any(not isclose(old.get(each, 0), new.get(each, 0), abs_tol=SAME_CHANCE) for each in old | new)

    def _differs(self, record: Record, cells: Record | None = None) -> bool:
        name, record = self.decision, record | (cells or {})
        old, new = (decide(each, record, name)[name] if name in each.answered else None for each in self.snapshots)
        return not is_same(old, new)

    def _respellings(self) -> Iterator[tuple[str, str, list[str]]]:
        """Each attribute and cell that one side reads as a listed value in another letter case, and the other not."""
        for old, new in self.shared:
            if old.type == "text":
                for value in map(str, dict.fromkeys(old.values + new.values)):
                    if (value in old.values) != (value in new.values):
                        spelling = value.swapcase()
                        yield old.name, spelling, [value if value in side.values else spelling for side in (old, new)]


def is_same(old: object, new: object) -> bool:
    """Whether two answers are the same. `true` is not the outcome 1, and a timestamp's offset counts."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(is_same(old[part], new[part]) for part in old)
    if isinstance(old, list | tuple) and isinstance(new, list | tuple):
        return len(old) == len(new) and all(map(is_same, old, new))
    if isinstance(old, datetime) and isinstance(new, datetime):
        return old.isoformat() == new.isoformat()
    return old == new and isinstance(old, bool) == isinstance(new, bool)


def _notation(attribute: m.Attribute) -> object:
    """What settles how a cell's text becomes a value."""
    if attribute.type == "text":
        return attribute.verbatim
    if attribute.type == "list of text":  # Listed values are read in any letter case.
        return attribute.verbatim, set(attribute.values), set(attribute.missing)
    written_gaps = {each for each in attribute.missing if isinstance(each, str)}
    return attribute.percent, attribute.decimal, attribute.dates, written_gaps
