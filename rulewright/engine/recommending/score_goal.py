"""A goal that reads flexible attributes only through one score, which it compares with constants."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import pairwise

from rulewright.engine.deciding.record.compile import compile_probe, decider
from rulewright.engine.deciding.record.decided import Decided
from rulewright.engine.lowering.lower import lower, lower_tests
from rulewright.engine.recommending.mentions import Mentions
from rulewright.engine.snapshot import Layout, Snapshot
from rulewright.engine.solver.witness import Record
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import names


@dataclass(frozen=True)
class ScoreGoal:
    """Such a goal, with its `score`, the `cuts` that the score is compared with, and the `flexible` attributes."""

    snapshot: Snapshot
    goal: m.Condition
    score: m.Score
    cuts: list[Fraction]
    flexible: set[str]

    @staticmethod
    def of(snapshot: Snapshot, goal: m.Condition) -> ScoreGoal | None:
        """None if the goal is of another kind."""
        rulebook = snapshot.rulebook
        needed = rulebook.needs(names(goal))
        flexible = {name for name in needed if name in rulebook.attributes and rulebook.attributes[name].flexible}
        statements = [rulebook.derived[name] for name in needed if name in rulebook.derived]
        moved = [each for each in statements if flexible.intersection(rulebook.reads[each.name])]
        if len(moved) != 1 or not isinstance(score := moved[0], m.Score) or flexible.intersection(names(goal)):
            return None
        if any(rulebook.attributes[name].type == "timestamp" for name in needed if name in rulebook.attributes):
            return None  # A cache would mix up timestamps that are at one instant.
        if not rulebook.attributes.keys() >= set(rulebook.reads[score.name]):
            return None
        readers = [replace(each, chances=()) if isinstance(each, m.Decision) else each for each in statements]
        bands = Mentions([goal, *(each for each in readers if each is not score)])
        if score.name in bands.computed:
            return None
        return ScoreGoal(snapshot, goal, score, sorted({edge.number for edge in bands.edges[score.name]}), flexible)

    def cells_meeting(self, record: Record) -> list[bool]:
        """Whether a record would meet the goal with its score in each cell: 2i is below cut i, and 2i + 1 is at it."""
        return [self._meets(record | {self.score.name: sample})[0] for sample in self._cell_scores]

    @cached_property
    def _cell_scores(self) -> list[float]:
        return _samples(self.cuts)

    @cached_property
    def _meets(self) -> Callable[[Record], list[bool]]:
        rulebook, score = self.snapshot.rulebook, self.score
        as_given = (m.Attribute(score.name, "number") if each is score else each for each in rulebook.statements)
        return probe(self.snapshot, replace(rulebook, statements=tuple(as_given)), [self.goal])


def probe(snapshot: Snapshot, rulebook: Rulebook, tests: list[m.Condition]) -> Callable[[Record], list[bool]]:
    """The engine's own answers to some tests, for a record."""
    wanted = tuple(names(*tests))
    layout = Layout(snapshot, lower(rulebook, wanted, snapshot.extension), wanted)
    decide, answer = decider(layout, Decided), compile_probe(*lower_tests(layout.plan, tests, snapshot.extension))
    return lambda record: answer(decide(record))


def _samples(cuts: Sequence[Fraction]) -> list[float]:
    """A score below the first cut, at it, between it and the next, and so on."""
    if not cuts:
        return [0.0]
    inner = [each for low, high in pairwise(cuts) for each in ((low + high) / 2, high)]
    return [float(each) for each in (cuts[0] - 1 - abs(cuts[0]), cuts[0], *inner, cuts[-1] + 1 + abs(cuts[-1]))]
