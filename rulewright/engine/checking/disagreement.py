"""A record to which two rulebooks give different outcomes, or a proof that there is none."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property, partial

from rulewright.engine.deciding.record.compile import decide
from rulewright.engine.snapshot import Snapshot
from rulewright.engine.solver.encode import Encoding, Job
from rulewright.engine.solver.finder import Finder
from rulewright.engine.solver.formulas import Formulas, Truth
from rulewright.engine.solver.inputs import Input
from rulewright.engine.solver.witness import Record, Unsettled
from rulewright.grammar import model as m
from rulewright.grammar.checking.declarations import kind

Outcome = tuple[m.Value, bool]  # a value and whether it is a boolean, since `true` is not the outcome 1


class Disagreement:
    """One decision of two rulebooks, over the records in which each attribute is valid for at least one of them."""

    def __init__(self, snapshots: tuple[Snapshot, Snapshot], decision: str) -> None:
        self.snapshots, self.decision, self.f = snapshots, decision, Formulas()
        self.declared: dict[str, list[m.Attribute]] = {}  # each attribute, as each side that reads it declares it
        for snapshot in snapshots:
            for attribute in snapshot.needs() if snapshot.decisions else ():
                self.declared.setdefault(attribute.name, []).append(attribute)
        having = [snapshot for snapshot in snapshots if decision in snapshot.decisions]
        self.jobs = [Job.of(snapshot, [], [decision]) for snapshot in having]
        read = [set(job.rules.inputs) for job in self.jobs]
        self.shared = [self.declared[name] for name in sorted(read[0] & read[1])] if len(read) == 2 else []

    def find(self, deadline: float) -> Record | None:
        """A record that is decided differently, or None if it is proven that there is none."""
        if retyped := [old.name for old, new in self.shared if kind(old.type) != kind(new.type)]:
            # Only the old rules are reasoned about, and the engine shows the rest.
            decided = self.f.any(self._outcomes(self.jobs[0], self._inputs).values())
            if record := self._finder.search([decided], self._differs, deadline):
                return record
            raise Unsettled(f"the two give {', '.join(retyped)} different types")
        if (record := self._finder.witness([self._unlike], self._differs, deadline)) is not None:
            return record
        for name, spelling, readings in self._respellings():
            sides = [self._inputs | {name: Input.fixed(self.f, self.declared[name][0], each)} for each in readings]
            cell: Record = {name: spelling}
            unlike = self._unlike_on(*sides)
            record = self._finder.search([unlike], partial(self._differs, cells=cell), deadline)
            if record is not None:
                return record | cell
        if reread := [old.name for old, new in self.shared if _notation(old) != _notation(new)]:
            raise Unsettled(f"the two read the cells of {', '.join(reread)} differently")
        return None

    @cached_property
    def _inputs(self) -> dict[str, Input]:
        return {name: self._input(declarations) for name, declarations in self.declared.items()}

    def _input(self, declarations: list[m.Attribute]) -> Input:
        f, old, new = self.f, declarations[0], declarations[-1]
        if old == new or kind(old.type) != kind(new.type):
            return Input.free(f, old)
        widest = m.Attribute(old.name, old.type if old.type == new.type else "number", optional=True)
        cell = Input.free(f, widest)
        f.require(cell.value, f.any(cell.is_valid(f, each) for each in declarations))
        return cell

    @cached_property
    def _finder(self) -> Finder:
        return Finder(self.f, self._inputs)

    @cached_property
    def _unlike(self) -> Truth:
        return self._unlike_on(self._inputs, self._inputs)

    def _unlike_on(self, *inputs: Mapping[str, Input]) -> Truth:
        """Where one side gives an outcome that the other does not, each on its own inputs."""
        f = self.f
        one, two, *_ = *map(self._outcomes, self.jobs, inputs), dict[Outcome, Truth]()
        pairs = ((one.get(outcome, False), two.get(outcome, False)) for outcome in one | two)
        return f.any(f.any([f.all([a, f.negate(b)]), f.all([b, f.negate(a)])]) for a, b in pairs if a != b)

    def _outcomes(self, job: Job, inputs: Mapping[str, Input]) -> dict[Outcome, Truth]:
        """Where one side accepts the record, and gives each outcome."""
        f = self.f
        valid = f.all(inputs[name].is_valid(f, each) for name, each in job.rules.inputs.items())
        giving: dict[Outcome, list[Truth]] = {}
        encoded = Encoding(f, job, inputs).decisions[self.decision]
        for outcome, fired in zip(encoded.outcomes, encoded.fired):
            giving.setdefault((outcome, isinstance(outcome, bool)), []).append(fired)
        return {outcome: f.all([valid, f.any(cases)]) for outcome, cases in giving.items()}

    def _differs(self, record: Record, cells: Record | None = None) -> bool:
        name, record = self.decision, record | (cells or {})
        old, new = (decide(each, record, name)[name] if name in each.decisions else None for each in self.snapshots)
        return old != new or isinstance(old, bool) != isinstance(new, bool)

    def _respellings(self) -> Iterator[tuple[str, str, list[str]]]:
        """Each attribute and cell that one side reads as a listed value in another letter case, and the other not."""
        for pair in self.shared:
            for value in dict.fromkeys(pair[0].values + pair[1].values):
                if isinstance(value, str) and not all(value in each.values for each in pair):
                    spelling = value.swapcase()
                    yield pair[0].name, spelling, [value if value in each.values else spelling for each in pair]


def _notation(attribute: m.Attribute) -> object:
    """What settles how a cell's text becomes a value."""
    if attribute.type == "text":
        return attribute.verbatim
    written_gaps = {each for each in attribute.missing if isinstance(each, str)}
    return attribute.percent, attribute.decimal, attribute.dates, written_gaps
