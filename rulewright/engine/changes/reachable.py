"""Every value that a plan may give one attribute of one record, with its cost, in exact fractions."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from rulewright.engine.changes.costs import change_cost, is_measured, reach
from rulewright.engine.changes.grids import exact, from_exact, steps
from rulewright.engine.lowering.lower import limits
from rulewright.grammar.model import Attribute, Value

UP, DOWN = 1, -1


class Edge(NamedTuple):
    """Where a test against a constant changes its answer: just below a number, or just above it."""

    number: Fraction
    above: bool


class Piece(NamedTuple):
    """Values that pass the same tests. The cheapest is `value`, and a number may go `length` further on from it."""

    cost: Fraction
    value: Value | None
    direction: int = 0
    length: Fraction = Fraction(0)


@dataclass(frozen=True)
class Scale:
    """The numbers `anchor + k * step` from `low` to `high`, but for `holes`. With no step, every double."""

    home: Fraction
    rate: Fraction  # the cost of moving one unit from home
    low: Fraction
    high: Fraction
    anchor: Fraction
    step: Fraction
    holes: frozenset[Fraction]

    def onward(self, number: Fraction, direction: int, past: bool = False) -> Fraction:
        """The first point at a number or beyond it, or only beyond it if `past`. Bounds and holes are not minded."""
        if not self.step:
            if not past:
                return number
            next_double = math.nextafter(float(number), direction * math.inf)
            return exact(next_double) if math.isfinite(next_double) else number + direction
        count = direction * (number - self.anchor) / self.step
        return self.anchor + direction * self.step * (math.floor(count) + 1 if past else math.ceil(count))

    def runs(self, edges: Sequence[Edge], direction: int) -> Iterator[tuple[Fraction, Fraction]]:
        """The nearest and the farthest point between each two edges, leading away from home."""
        start, end = (self.low, self.high) if direction == UP else (self.high, self.low)
        near = self.onward(self.home, direction, past=True)
        if direction * (start - near) > 0:
            near = self.onward(start, direction)
        last = self.onward(end, -direction)
        around_holes = (Edge(hole, above) for hole in self.holes for above in (False, True))
        for edge in sorted({*edges, *around_holes}, reverse=direction == DOWN):
            includes_edge = edge.above == (direction == UP)
            following = self.onward(edge.number, direction, past=includes_edge)
            if direction * (following - last) > 0:
                break
            if direction * (following - near) > 0:
                if near not in self.holes:
                    yield near, self.onward(edge.number, -direction, past=not includes_edge)
                near = following
        if direction * (last - near) >= 0 and near not in self.holes:
            yield near, last


@dataclass(frozen=True, eq=False)
class Reachable:
    """An attribute's `old` value, the values that are `listed` with their costs, and the numbers on a `scale`."""

    attribute: Attribute
    old: Value | None
    listed: dict[Value, Fraction]
    scale: Scale | None = None

    @staticmethod
    def fixed(attribute: Attribute, old: Value | None) -> Reachable:
        return Reachable(attribute, old, {})

    @staticmethod
    def of(attribute: Attribute, old: Value | None, named: Iterable[Value]) -> Reachable:
        """What a declaration allows. Text only changes to the values that it lists, or that rules have `named`."""
        if old is None or isinstance(old, tuple) or not attribute.flexible or old in attribute.code_values:
            return Reachable.fixed(attribute, old)
        scale = _scale(attribute, old) if is_measured(attribute) else None
        if scale:
            values = [new for start, new, _ in attribute.costs if start == old]
        elif attribute.type == "boolean":
            values = [False, True]
        else:
            values = [*attribute.values, *(named if attribute.type == "text" else ())]
        costs = {new: change_cost(attribute, old, new) for new in values if new != old}
        return Reachable(attribute, old, {new: exact(cost) for new, cost in costs.items() if cost < math.inf}, scale)

    @property
    def moves(self) -> bool:
        return bool(self.listed or self.scale)

    def cost(self, new: Value | None) -> Fraction | None:
        """What it costs to end at a value, or None if that is not allowed."""
        if new == self.old:
            return Fraction(0)
        if new in self.listed:
            return self.listed[new]
        scale = self.scale
        if new is None or scale is None:
            return None
        number = exact(new)
        on_step = not scale.step or not (number - scale.anchor) % scale.step
        if on_step and scale.low <= number <= scale.high and number not in scale.holes:
            return scale.rate * abs(number - scale.home)
        return None

    def pieces(self, edges: Sequence[Edge]) -> list[Piece]:
        """All its values as pieces that no edge cuts, the cheapest first. The very first is the old value."""
        found = [Piece(Fraction(0), self.old), *(Piece(cost, new) for new, cost in self.listed.items())]
        if scale := self.scale:
            for direction in UP, DOWN:
                for near, far in scale.runs(edges, direction):
                    cost = scale.rate * abs(near - scale.home)
                    found.append(Piece(cost, from_exact(self.attribute, near), direction, abs(far - near)))
        return sorted(found, key=lambda piece: piece.cost)


def _scale(attribute: Attribute, old: Value) -> Scale:
    home, grid = exact(old), steps(attribute)
    (least, most), (floor, ceiling) = limits(attribute), reach(attribute, old)
    rate = exact(1 if attribute.cost is None else attribute.cost) / exact(attribute.per or attribute.step or 1)
    # A date with no first day moves by whole steps from its own.
    anchor = home if attribute.type == "date" and attribute.low is None else exact(grid.anchor)
    special = [*attribute.code_values, *attribute.missing, *(new for start, new, _ in attribute.costs if start == old)]
    holes = frozenset(exact(each) for each in special if not isinstance(each, str))
    return Scale(home, rate, exact(max(least, floor)), exact(min(most, ceiling)), anchor, exact(grid.step), holes)
