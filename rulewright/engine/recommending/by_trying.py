"""The cheapest plan, by letting the engine decide changed records in order of cost.

It needs to know nothing of the rules but their constants, so a forest costs no more than deciding it does. It serves
where few attributes move, or the goal is near.
"""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from heapq import heappop, heappush, merge
from time import monotonic
from typing import NamedTuple

from rulewright.engine.changes.grids import exact, from_exact
from rulewright.engine.changes.reachable import Piece, Reachable
from rulewright.engine.recommending.knapsack import rough
from rulewright.engine.recommending.mentions import Mentions
from rulewright.engine.recommending.question import Answer, Question

TRIES_PER_NODE = 30  # The larger the rules, the slower z3 is, and the more records are worth trying first.


def by_trying(question: Question, mentions: Mentions) -> Answer | None:
    """The proven answer, or None if there are too many records to try."""
    moving = [each for each in question.reach.values() if each.moves]
    if any(each.scale and not each.scale.step and each.attribute.name in mentions.computed for each in moving):
        return None  # A number in arithmetic with no step has endless values to try.
    names = [each.attribute.name for each in moving]
    axes = [_Axis(_values(each, mentions)) for each in moving]
    most = len(axes) if question.max_changes is None else question.max_changes
    give_up = (monotonic() + question.deadline) / 2  # The other half of the time is for z3.
    waiting = [_Trial(0.0, Fraction(0), (0,) * len(axes), last_moved=0)]
    for _ in range(TRIES_PER_NODE * mentions.size):
        if not waiting:
            return Answer(None, proven=True)
        if monotonic() > give_up:
            break
        _, cost, positions, last_moved = heappop(waiting)
        here = [axis.pieces[at] for axis, at in zip(axes, positions)]
        changed = question.record | {name: piece.value for name, piece in zip(names, here)}
        if question.meets(changed):
            return Answer(changed, proven=True) if question.cost(changed) is not None else None
        may_add_a_change = len(axes) - positions.count(0) < most
        for i in range(last_moved, len(axes)):
            rise = axes[i].rise_after(positions[i]) if positions[i] or may_add_a_change else None
            if rise is not None:
                dearer, further = cost + rise, (*positions[:i], positions[i] + 1, *positions[i + 1 :])
                heappush(waiting, _Trial(rough(dearer), dearer, further, last_moved=i))
    return None


class _Trial(NamedTuple):
    """A changed record, as a position on each axis. Trials sort by cost."""

    rough_cost: float
    cost: Fraction
    positions: tuple[int, ...]
    last_moved: int  # It leads on only along this axis or a later one, so that no record comes up twice.


class _Axis:
    """An attribute's values, cheapest first, which are made as they are needed."""

    def __init__(self, values: Iterator[Piece]) -> None:
        self._values, self.pieces = values, [next(values)]
        self._rises: list[Fraction] = []

    def rise_after(self, position: int) -> Fraction | None:
        """How much more the next value costs, or None if this is the last."""
        if position == len(self._rises) and (piece := next(self._values, None)):
            self._rises.append(piece.cost - self.pieces[-1].cost)
            self.pieces.append(piece)
        return self._rises[position] if position < len(self._rises) else None


def _values(reachable: Reachable, mentions: Mentions) -> Iterator[Piece]:
    """The values that are worth trying: the cheapest of each piece, or every step of a number in arithmetic."""
    pieces = mentions.distinct(reachable)
    if reachable.attribute.name not in mentions.computed:
        return iter(pieces)
    return merge(*(_steps(reachable, piece) for piece in pieces), key=lambda piece: piece.cost)


def _steps(reachable: Reachable, piece: Piece) -> Iterator[Piece]:
    yield piece
    if (scale := reachable.scale) and piece.value is not None and piece.length:
        for count in range(1, piece.length // scale.step + 1):
            distance = count * scale.step
            value = from_exact(reachable.attribute, exact(piece.value) + piece.direction * distance)
            yield Piece(piece.cost + scale.rate * distance, value)
