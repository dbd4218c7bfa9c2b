"""Rules with different outcomes that hold for the same record.

A leaf is known by its position, and a set of leaves is the bits of an integer. A leaf's rivals are the earlier leaves
with which an overlap is worth reporting.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from functools import cached_property, partial
from itertools import compress, count, islice
from typing import NamedTuple

from rulewright.bits import lowest, lowest_first, mask_of
from rulewright.engine.deciding.record.compile import compile_probe, decide
from rulewright.engine.deciding.record.decided import Decided
from rulewright.engine.lowering.lower import lower_tests
from rulewright.engine.snapshot import Snapshot
from rulewright.engine.solver.finder import Finder
from rulewright.engine.solver.formulas import Truth
from rulewright.engine.solver.witness import Record
from rulewright.grammar import model as m
from rulewright.grammar.walk import Leaf

MOST_LISTED = 500  # about as many overlaps as are listed for one decision, but each rule has at least one listed
FIRST_ASKED = 4  # Where rules overlap at all, one of any few rivals mostly does, and a small question is quick.


class _Example(NamedTuple):
    record: Record
    candidates: int


class Overlaps:
    """The overlaps of one decision. `holding` is where each of its leaves is a candidate."""

    def __init__(
        self, snapshot: Snapshot, decision: m.Decision, leaves: Sequence[Leaf], holding: Sequence[Truth], finder: Finder
    ) -> None:
        self._snapshot, self._name = snapshot, decision.name
        self._leaves, self._holding, self._finder = leaves, holding, finder
        # One record mostly shows something of many leaves, so each that is found is kept under all its candidates.
        self._examples: dict[int, list[_Example]] = defaultdict(list)
        self._ruled_out_by = list(_ruled_out_by(leaves))
        self._rivals = list(_rivals(decision.policy, leaves, self._ruled_out_by, snapshot.rulebook.scores))

    def of(self, leaf: int, deadline: float, hint: Record | None = None) -> dict[int, Record]:
        """Earlier leaves that overlap this one, each with a record for which both hold. `hint` may be one."""
        found: dict[int, Record] = {}
        rivals, at_once = self._rivals[leaf], FIRST_ASKED
        while rivals and len(found) < max(1, MOST_LISTED // len(self._leaves)):
            example = next((each for each in self._examples[leaf] if each.candidates & rivals), None)
            if example:
                rival = lowest(example.candidates & rivals)
                found[rival] = dict(example.record)
                rivals &= ~(1 << rival)
                continue
            confirm = partial(self._shows_overlap, leaf, rivals)
            if hint and confirm(hint):
                self._remember(self._finder.plainer(hint, confirm))
                continue
            asked = list(islice(lowest_first(rivals), at_once))
            any_rival = self._finder.formulas.any(self._holding[each] for each in asked)
            record = self._finder.witness([self._holding[leaf], any_rival], confirm, deadline)
            if record is None:
                rivals &= ~mask_of(asked)
                at_once = len(self._leaves)  # It is likely that none of the others overlaps either.
            else:
                self._remember(record)
        return found

    def passing_record(self, leaf: int, own_tests: Truth, deadline: float) -> Record | None:
        """A record that passes the tests on a leaf's path, or None if there is none."""
        if self._examples[leaf]:
            return dict(self._examples[leaf][-1].record)
        record = self._finder.witness([own_tests], lambda record: self._passing(record)[leaf], deadline)
        if record is not None:
            self._remember(record)
        return record

    def candidates(self, record: Record) -> int:
        """The leaves that are candidates for a record, in the engine."""
        found = 0
        for leaf in compress(count(), self._passing(record)):
            if not found & self._ruled_out_by[leaf]:
                found |= 1 << leaf
        return found

    def _remember(self, record: Record) -> None:
        example = _Example(record, self.candidates(record))
        for leaf in lowest_first(example.candidates):
            self._examples[leaf].append(example)

    def _shows_overlap(self, leaf: int, rivals: int, record: Record) -> bool:
        candidates = self.candidates(record)
        return bool(candidates >> leaf & 1 and candidates & rivals)

    def _passing(self, record: Record) -> Sequence[bool]:
        """Whether the engine finds that the tests along each leaf's path pass."""
        result = decide(self._snapshot, record, self._name)
        has_its_inputs = result.problems.keys() <= {self._name}
        return self._probe(result) if has_its_inputs else [False] * len(self._leaves)

    @cached_property
    def _probe(self) -> Callable[[Decided], Sequence[bool]]:
        tests = [m.And(leaf.conditions) for leaf in self._leaves]
        return compile_probe(*lower_tests(self._snapshot.lowered(self._name), tests, self._snapshot.extension))


def _ruled_out_by(leaves: Sequence[Leaf]) -> Iterator[int]:
    """For each leaf, those that rule it out: the leaves before each `otherwise` on its path, in the same block."""
    first_leaf_under: dict[tuple[int, ...], int] = {}  # by the ids of the rules on the way to a block
    for position, leaf in enumerate(leaves):
        found, path = 0, tuple(map(id, leaf.path))
        for depth, rule in enumerate(leaf.path):
            block_start = first_leaf_under.setdefault(path[:depth], position)
            rule_start = first_leaf_under.setdefault(path[: depth + 1], position)
            if rule.when is None:
                found |= (1 << rule_start) - (1 << block_start)  # the leaves from one start up to the other
        yield found


def _rivals(
    policy: m.Policy, leaves: Sequence[Leaf], ruled_out_by: Sequence[int], scores: Container[str]
) -> Iterator[int]:
    """For each leaf, the earlier ones with another outcome, less those that it is plainly meant to come after.

    Under `first`, a block's thresholds on one subject are a ladder, as in `x >= 20`, `x >= 10`, `x >= 5`. The rungs of
    a ladder on a score are no rivals of each other. On any other ladder, only the rung before is one.
    """
    with_outcome: dict[object, int] = defaultdict(int)
    ladders: dict[object, dict[int, int]] = defaultdict(dict)  # by block, subject and direction: each rung's leaves
    for position, leaf in enumerate(leaves):
        earlier, path = (1 << position) - 1, tuple(map(id, leaf.path))
        rivals = earlier & ~ruled_out_by[position]
        if policy != "unique":  # which allows no two rules, even with one outcome
            rivals &= ~with_outcome[leaf.outcome]
        for depth, rule in enumerate(leaf.path):
            match rule.when:
                case m.Compare(subject, "<" | "<=" | ">" | ">=" as op, m.Const()) if policy == "first":
                    rungs = ladders[path[:depth], subject, op.removesuffix("=")]
                    rungs[id(rule)] = rungs.get(id(rule), 0) | 1 << position
                    *earlier_rungs, _own = rungs.values()
                    is_score = isinstance(subject, m.Name) and subject.name in scores
                    rivals &= ~sum(earlier_rungs if is_score else earlier_rungs[:-1])
        with_outcome[leaf.outcome] |= 1 << position
        yield rivals
