"""What `advise` answers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

from rulewright.engine.changes.costs import tidy_cost
from rulewright.engine.changes.moves import sentence
from rulewright.grammar import model as m

Moves = tuple[tuple[str, m.Value, m.Value], ...]  # for each change: the attribute, its old value and its new one
Basis = Literal["decision", "score", "rule average"]


@dataclass(frozen=True, slots=True)
class Advice:
    """One action rule, as it applies to one record."""

    rule: str
    moves: Moves
    cost: float
    gain: float
    """What the better outcome is worth, times `shift`."""
    shift: float
    """The expected rise in the chance of the better outcome."""
    risk: float | None
    """The record's chance of the worse outcome, by a decision or a mined score. None where there is neither."""
    basis: Basis
    """Where `shift` comes from. By a "decision" or a "score" it is this record's own. A "rule average" is not."""
    action: m.Action = field(repr=False)
    attributes: Mapping[str, m.Attribute] = field(repr=False, compare=False)

    @property
    def changes(self) -> dict[str, m.Value]:
        return {name: new for name, _, new in self.moves}

    @property
    def net(self) -> float:
        return tidy_cost(self.gain - self.cost)

    @property
    def confidence(self) -> float | None:
        return self.action.confidence

    def __str__(self) -> str:
        return sentence((self.attributes[name], old, new) for name, old, new in self.moves)


class Advised(list[Advice]):
    """Advice, best first. `problem` names the cells that could not be used, whose rules were passed over."""

    problem: str | None = None


def best(ranked: Iterable[Advice], count: int | None) -> Iterable[Advice]:
    """All the advice, or with a `count` the first so many that each have different changes."""
    return ranked if count is None else islice(_without_repeats(ranked), count)


def _without_repeats(ranked: Iterable[Advice]) -> Iterator[Advice]:
    """Without advice whose changes some better advice has already named."""
    seen = set()
    for advice in ranked:
        moves = frozenset(advice.moves)
        if moves not in seen:
            seen.add(moves)
            yield advice
