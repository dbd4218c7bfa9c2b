"""The questions about one decision: which rules are dead, which records it misses, and which rules overlap."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from time import monotonic
from typing import TYPE_CHECKING

from rulewright.engine.checking.encoded import EncodedRules, Question
from rulewright.engine.checking.findings import Finding
from rulewright.engine.checking.holes import KnockOut, knock_outs, unguarded_leaves
from rulewright.engine.checking.overlaps import Overlaps
from rulewright.engine.deciding.record.compile import decide, holds
from rulewright.engine.lowering.lower import Choice, Matches, Sum
from rulewright.engine.lowering.plan import Fault
from rulewright.engine.solver.witness import Record, spelt
from rulewright.grammar import model as m
from rulewright.grammar.text.printer import identifier, show
from rulewright.grammar.walk import Leaf, leaves

if TYPE_CHECKING:
    from rulewright.engine.checking.samples import Samples

# The decisions for which random records are tried first. On fewer leaves z3 is done before numpy has loaded, and on
# more the records would take too much memory.
SAMPLED_LEAVES = range(150, 10_000)
SAMPLING_SHARE = 0.25  # of the time that is left
EVERY_MATCH_COUNTS = "vote", "collect", "unique"  # Under these policies, a rule that holds is not dead.


class DecisionChecks:
    """Leaves are known by their positions. Each method that answers a question is a `Question.answer`."""

    def __init__(self, rules: EncodedRules, name: str, deadline: float) -> None:
        self.rules, self.snapshot, self.f, self.name, self._deadline = rules, rules.snapshot, rules.f, name, deadline
        self.decision = rules.rulebook.decisions[name]
        self.policy, self.leaves = self.decision.policy, tuple(leaves(self.decision))
        # Where outcomes are computed, a step of another name picks the rules.
        answer = rules.lowered.answers.get(name)
        chooser = rules.lowered.steps[answer.fired if answer and answer.fired else name]
        assert isinstance(chooser, Choice | Matches)
        self.encoded = rules.encoding.decisions[chooser.name]
        self.overlaps = Overlaps(self.snapshot, self.decision, self.leaves, self.encoded.candidates, rules.small_finder)

    def questions(self, with_overlaps: bool) -> Iterator[Question]:
        def about_leaf(leaf: int, text: str) -> Finding:
            name = self.leaves[leaf].name
            return self.rules.whether(f"{name} {text}", self.leaves[leaf].rule, self.name, name)

        def about_decision(text: str) -> Finding:
            return self.rules.whether(text, self.decision, self.name)

        for leaf in range(len(self.leaves)):
            yield Question(about_leaf(leaf, "can fire"), partial(self._dead, leaf))
        if self.policy != "collect":
            yield Question(about_decision(f"{identifier(self.name)} covers every record"), self._gap)
        for fault in self.rules.lowered.faults:
            if fault.kind == "infinite" and fault.decision == self.name:
                sound = "always keeps its digits" if fault.words else "is always finite"
                about = about_decision(f"{identifier(self.name if fault.words else fault.subject)} {sound}")
                yield Question(about, partial(self._infinite, fault))
        for knock_out in knock_outs(self.rules.rulebook, self.decision, self.leaves):
            yield Question(about_leaf(knock_out.leaf, "can be slipped past"), partial(self._hole, knock_out))
        # Under `collect` rules are meant to hold together, and under `unique` that is a fault.
        if self.policy == "unique" or (with_overlaps and self.policy != "collect"):
            for leaf in range(len(self.leaves)):
                yield Question(about_leaf(leaf, "overlaps an earlier rule"), partial(self._overlaps, leaf))

    @cached_property
    def _samples(self) -> Samples | None:
        """For long decisions, and for sums of trees, in which z3 is slow to find a record that chance finds at once."""
        layout = self.snapshot.layout((self.name,))
        lines = (line for step in layout.plan.steps.values() if isinstance(step, Sum) for line in step.lines)
        reads_trees = any(isinstance(line.points, m.Block) for line in lines)
        if len(self.leaves) not in SAMPLED_LEAVES and not (reads_trees and len(self.leaves) < SAMPLED_LEAVES.stop):
            return None
        from rulewright.engine.checking.samples import Samples  # It loads numpy.

        now = monotonic()
        return Samples(layout, self.rules.lowered.inputs, now + SAMPLING_SHARE * (self._deadline - now))

    def _fired(self, record: Record) -> str | None:
        """The name of the rule that decides a record, in the engine."""
        return decide(self.snapshot, record, self.name).rules[self.name]

    def _shows_alive(self, leaf: int, record: Record) -> bool:
        if self.policy in EVERY_MATCH_COUNTS:
            return bool(self.overlaps.candidates(record) >> leaf & 1)
        return self._fired(record) == self.leaves[leaf].name

    def _can_fire(self, leaf: int, deadline: float) -> bool:
        confirm, candidates = partial(self._shows_alive, leaf), self.encoded.candidates
        if self._samples and leaf in self._samples.firing and confirm(self._samples.firing[leaf]):
            return True
        if self.policy in EVERY_MATCH_COUNTS:
            return self.rules.small_finder.find([candidates[leaf]], confirm, deadline) is not None
        # A tree's leaf turns on its own path, where the rules of a list share all that comes before them.
        finder = self.rules.small_finder if len(self.leaves[leaf].path) > 1 else self.rules.finder
        # A dead rule of a list is mostly dead because of a few earlier ones, which these parts let z3 name.
        earlier = candidates[:leaf] if self.policy == "first" else []
        parts = chain([candidates[leaf]], map(self.f.negate, earlier)) if earlier else ()
        return finder.find([self.encoded.fired[leaf]], confirm, deadline, parts) is not None

    def _dead(self, leaf: int, about: Finding, deadline: float) -> list[Finding]:
        if self._can_fire(leaf, deadline):
            return []
        record = self.overlaps.passing_record(leaf, self.encoded.own_tests[leaf], deadline)
        if record is None:
            why = "no valid record passes its tests"
        elif self.policy in EVERY_MATCH_COUNTS:
            why = "an earlier rule holds for all its records"
        else:
            which = "earlier" if self.policy == "first" else "other"
            why = f"{which} rules, such as {self._fired(record)}, take all its records"
        return [replace(about, kind="dead", message=f"{self.leaves[leaf].name} can never fire: {why}.", witness=record)]

    def _gap(self, about: Finding, deadline: float) -> list[Finding]:
        def is_left_out(record: Record) -> bool:
            result = decide(self.snapshot, record, self.name)
            return not result.problem and result.rules[self.name] is None

        is_uncovered = self.f.negate(self.encoded.covered)
        has_no_fault = self.f.negate(self.rules.encoding.voided([self.name]))
        record = self.rules.finder.witness([is_uncovered, has_no_fault], is_left_out, deadline)
        if record is None:
            return []
        message = f"No rule of {identifier(self.name)} covers some records."
        return [replace(about, kind="gap", message=message, witness=record)]

    def _infinite(self, fault: Fault, about: Finding, deadline: float) -> list[Finding]:
        def is_infinite(record: Record) -> bool:
            return decide(self.snapshot, record, self.name).problems.get(self.name) == fault.message()

        in_order, where = self.rules.lowered.faults, self.rules.encoding.faults
        earlier = in_order[: in_order.index(fault)]
        is_first_fault = self.f.negate(self.f.any(where[each] for each in earlier if fault.subject in each.voids))
        record = self.rules.finder.witness([where[fault], is_first_fault], is_infinite, deadline)
        if record is None:
            return []
        message = f"{identifier(fault.subject)} would be infinite for some records, so they get no value."
        if fault.words:
            message = f"Some records get no value, as {fault.words}."
        return [replace(about, kind="gap", message=message, witness=record)]

    def _hole(self, knock_out: KnockOut, about: Finding, deadline: float) -> list[Finding]:
        later = unguarded_leaves(self.leaves, knock_out)
        later_by_name = {self.leaves[each].name: self.leaves[each] for each in later}

        def slips(record: Record) -> bool:
            return self._fired(record) in later_by_name and holds(self.snapshot, knock_out.slips, record)

        goals = [self.rules.truth(knock_out.slips), self.f.any(self.encoded.fired[each] for each in later)]
        record = self.rules.finder.witness(goals, slips, deadline)
        if record is None:
            return []
        passed, winner = self.leaves[knock_out.leaf], later_by_name[str(self._fired(record))]
        lacking = "is missing" if isinstance(knock_out.no_value, m.Missing) else "is a code"
        message = (
            f"A record whose {show(knock_out.no_value.subject)} {lacking} slips past {_with_outcome(passed)}, "
            f"and gets {spelt(winner.outcome)} by {winner.name}."
        )
        return [replace(about, kind="hole", message=message, rules=(passed.name, winner.name), witness=record)]

    def _overlaps(self, leaf: int, about: Finding, deadline: float) -> list[Finding]:
        hint = self._samples.crowded.get(leaf) if self._samples else None
        found = []
        for earlier, record in sorted(self.overlaps.of(leaf, deadline, hint).items()):
            one, other = self.leaves[leaf], self.leaves[earlier]
            if self.policy == "unique":
                effect = f"As {identifier(self.name)} is unique, those get no value."
            else:
                effect = f"For this one, {self._fired(record) or 'no rule'} decides."
            message = f"{_with_outcome(one)} and {_with_outcome(other)} both hold for some records. {effect}"
            found.append(replace(about, kind="overlap", message=message, rules=(one.name, other.name), witness=record))
        return found


def _with_outcome(leaf: Leaf) -> str:
    outcome = spelt(leaf.outcome)
    return f"{leaf.name} {outcome}" if isinstance(leaf.outcome, m.Outputs) else f"{leaf.name} ({outcome})"
