"""Rules with different outcomes that hold for the same record. Sets of leaves are the bits of an integer."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from functools import cached_property, partial
from itertools import compress, count, islice

from rulewright.bits import lowest, lowest_first, mask_of
from rulewright.engine.deciding.record.compile import compile_probe, decide
from rulewright.engine.deciding.record.decided import Decided
from rulewright.engine.lowering.lower import Choice, lower_tests
from rulewright.engine.snapshot import Snapshot
from rulewright.engine.solver.finder import Finder
from rulewright.engine.solver.formulas import Truth
from rulewright.engine.solver.witness import Record
from rulewright.grammar import model as m

OVERLAPS = 500  # about as many as are listed for one decision, but each rule has at least one listed
FIRST_ASKED = 4  # Where rules overlap at all, one of any few rivals mostly does, and a small question is quick.


class Overlaps:
    """The overlaps of one decision. `holding` is where each of its leaves is a candidate."""

    def __init__(self, snapshot: Snapshot, step: Choice, holding: Sequence[Truth], finder: Finder) -> None:
        self.snapshot, self.step, self.holding, self._finder = snapshot, step, holding, finder
        # One record mostly shows something of many leaves, so each that is found is kept, with its candidates.
        self._examples: dict[int, list[tuple[Record, int]]] = defaultdict(list)
        self._barred = list(_barred(step))
        self._rivals = list(_rivals(step, self._barred, snapshot.rulebook.scores))

    def of(self, leaf: int, deadline: float) -> dict[int, Record]:
        """Earlier leaves that overlap this one, each with a record for which both hold."""
        found: dict[int, Record] = {}
        rivals, asked = self._rivals[leaf], FIRST_ASKED
        while rivals and len(found) < max(1, OVERLAPS // len(self.holding)):
            if example := next((each for each in self._examples[leaf] if each[1] & rivals), None):
                record, candidates = example
                rival = lowest(candidates & rivals)
                found[rival], rivals = dict(record), rivals & ~(1 << rival)
                continue
            some = list(islice(lowest_first(rivals), asked))
            goals = [self.holding[leaf], self._finder.formulas.any(self.holding[each] for each in some)]
            if (witness := self._finder.witness(goals, partial(self._overlap, leaf, rivals), deadline)) is None:
                rivals, asked = rivals & ~mask_of(some), len(self.holding)
            else:
                self.remember(witness)
        return found

    def remember(self, record: Record) -> None:
        candidates = self.candidates(record)
        for leaf in lowest_first(candidates):
            self._examples[leaf].append((record, candidates))

    def example(self, leaf: int) -> Record | None:
        """A record found so far for which a leaf is a candidate."""
        return dict(self._examples[leaf][-1][0]) if self._examples[leaf] else None

    def _overlap(self, leaf: int, rivals: int, record: Record) -> bool:
        candidates = self.candidates(record)
        return bool(candidates >> leaf & 1 and candidates & rivals)

    def passing(self, record: Record) -> Sequence[bool]:
        """Whether the engine finds that the tests along each leaf's path pass."""
        result = decide(self.snapshot, record, self.step.name)
        is_reached = result.problems.keys() <= {self.step.name}
        return self._probe(result) if is_reached else [False] * len(self.step.leaves)

    def candidates(self, record: Record) -> int:
        """The leaves that are candidates for a record, in the engine."""
        found = 0
        for leaf in compress(count(), self.passing(record)):
            if not found & self._barred[leaf]:
                found |= 1 << leaf
        return found

    @cached_property
    def _probe(self) -> Callable[[Decided], Sequence[bool]]:
        tests = [m.And(leaf.conditions) for leaf in self.step.leaves]
        return compile_probe(*lower_tests(self.snapshot.lowered(self.step.name), tests, self.snapshot.extension))


def _barred(step: Choice) -> Iterator[int]:
    """For each leaf, those that rule it out: the leaves before each `otherwise` on its path, in the same block."""
    starts: dict[tuple[int, ...], int] = {}  # the first leaf under each rule
    for i, leaf in enumerate(step.leaves):
        barred, ids = 0, tuple(map(id, leaf.path))
        for depth, rule in enumerate(leaf.path):
            block, own = starts.setdefault(ids[:depth], i), starts.setdefault(ids[: depth + 1], i)
            if rule.when is None:
                barred |= (1 << own) - (1 << block)
        yield barred


def _rivals(step: Choice, barred: Sequence[int], scores: Container[str]) -> Iterator[int]:
    """For each leaf, the earlier ones with another outcome, less those that it is plainly meant to come after.

    Under `first`, a block's thresholds on one subject are a ladder: a score's bands are no rivals of each other, and
    on any other ladder only the rung before is.
    """
    alike: Counter[m.Outcome] = Counter()
    ladders: dict[object, dict[int, int]] = defaultdict(dict)  # the leaves under each rung
    for i, leaf in enumerate(step.leaves):
        earlier, ids = (1 << i) - 1, tuple(map(id, leaf.path))
        rivals = earlier & ~barred[i]
        if step.policy != "unique":  # which allows no two rules, even with one outcome
            rivals &= ~alike[leaf.outcome]
        for depth, rule in enumerate(leaf.path):
            match rule.when:
                case m.Compare(subject, "<" | "<=" | ">" | ">=" as op, m.Const()) if step.policy == "first":
                    rungs = ladders[ids[:depth], subject, op[0]]
                    rungs[id(rule)] = rungs.get(id(rule), 0) | 1 << i
                    banded = isinstance(subject, m.Name) and subject.name in scores
                    rivals &= ~sum([*rungs.values()][: -1 if banded else -2])
        alike[leaf.outcome] |= 1 << i
        yield rivals
