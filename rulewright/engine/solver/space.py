"""The values that each attribute may take and what they cost, as pieces that a search narrows down."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from itertools import islice
from typing import Any, NamedTuple

from rulewright.bits import lowest_first
from rulewright.engine.changes.costs import change_cost, distance_cost, is_measured, position, reach
from rulewright.engine.changes.grids import DOUBLES, Grid, steps, units
from rulewright.engine.solver.variables import Box, Input, Variable
from rulewright.grammar.model import Value
from rulewright.grammar.partition import Partition
from rulewright.records.cells import LARGEST_INTEGER

FAR = 1e150  # where an unbounded number ends: the product of two is still a double
_ENDS = {"number": (-FAR, FAR), "integer": (-LARGEST_INTEGER, LARGEST_INTEGER), "date": (1, date.max.toordinal())}


class Piece(NamedTuple):
    """Values that pass the same tests. Numbers run from `near`, which has this `cost`, to `far`, at `rate` a unit.

    A category has its value in `label`. A missing value has no label, and is 0 as a number.
    """

    cost: float
    cells: int
    near: float = 0.0
    far: float = 0.0
    rate: float = 0.0
    grid: Grid = DOUBLES
    label: Value | None = None
    stand_in: bool = False  # for every value that the rules do not name

    @property
    def sign(self) -> float:
        return math.copysign(1.0, self.far - self.near)

    def distance(self, number: float) -> float:
        near, far = self.near - number, self.far - number
        return min(abs(near), abs(far)) if (near < 0) == (far < 0) else 0.0

    def starting(self, number: float) -> Piece:
        """What is left of it from this number on, or its far end if that comes first."""
        cost, cells, near, far, rate, grid, label, _ = self
        number = grid.onward(number, far - near)
        number = min(max(number, near), far) if near < far else max(min(number, near), far)
        return Piece(cost + rate * abs(number - near), cells, number, far, rate, grid, label)

    def points(self) -> Iterator[Piece]:
        """Each of its values, from the near end on."""
        yield (piece := self)
        while piece.near != piece.far:
            yield (piece := piece.starting(piece.grid.after(piece.near, self.sign)))

    def cut(self, number: float) -> tuple[Piece, Piece]:
        """Two pieces, the second of which starts at this number, or as close to it as leaves something for each."""
        second = self.starting(number)
        if second.near == self.near:
            second = self.starting(self.grid.after(self.near, self.sign))
        return self._replace(far=self.grid.after(second.near, -self.sign)), second


def value_of(variable: Input, piece: Piece) -> Value | None:
    """The value at the near end of a piece, in the user's terms."""
    if not variable.partition.ranged or piece.cells == variable.partition.missing:
        return piece.label
    if variable.attribute.type == "date":
        return date.fromordinal(int(piece.near))
    return int(piece.near) if piece.near.is_integer() and abs(piece.near) <= LARGEST_INTEGER else piece.near


def extent(partition: Partition, first: int, last: int) -> tuple[float, float]:
    """The lowest and highest double in a run of cells."""
    cuts, attribute = partition.cuts, partition.attribute
    low = position(attribute, cuts[(first - 1) // 2]) if first else -math.inf
    high = position(attribute, cuts[last // 2]) if last // 2 < len(cuts) else math.inf
    return (
        math.nextafter(low, math.inf) if first and not first % 2 else float(low),
        math.nextafter(high, -math.inf) if not last % 2 and high < math.inf else float(high),
    )


class Axis:
    """Makes one attribute's pieces. Make it only when every test of the attribute has been lowered."""

    def __init__(self, variable: Input) -> None:
        self.attribute, self.partition = a, partition = variable.attribute, variable.partition
        self._unit, self._grid = units(a), steps(a)
        # Neighbouring cells that no test tells apart make one run.
        self._lasts = list(lowest_first(variable.breaks & partition.present | partition.missing >> 1))
        self._runs: list[tuple[int, float, float]] = []
        if partition.ranged:
            least, most = _ENDS[a.type]
            least = float(least if a.low is None else max(least, position(a, a.low)))
            most = float(most if a.high is None else min(most, position(a, a.high)))
            for first, last in zip([0, *(last + 1 for last in self._lasts)], self._lasts):
                low, high = extent(partition, first, last)
                self._runs.append(((2 << last) - (1 << first) & variable.full, max(low, least), min(high, most)))
        self._changes: dict[Value | None, tuple[Piece, ...]] = {}

    def at(self, value: Value | None, cost: float = 0.0) -> Piece:
        """The piece that holds one value."""
        cell = self.partition.cell(value)
        if value is None or not self.partition.ranged:
            return Piece(cost, 1 << cell, label=value)
        number = float(position(self.attribute, value))
        return Piece(cost, self._runs[bisect_left(self._lasts, cell)][0], number, number)

    def changes(self, old: Value | None, coarse: bool = False) -> tuple[Piece, ...]:
        """A record's value and all that its declaration lets a plan change it to, cheapest first.

        If `coarse`, a number changes only to round values.
        """
        a = self.attribute
        if old is None or not a.flexible:
            return (self.at(old),)
        if is_measured(a):
            home = float(position(a, old))
            grid = Grid(home, self._grid.step) if a.type == "date" and a.low is None else self._grid
            grid = grid.thinned(home) if coarse and a.type != "date" else grid
            return _by_cost(self.at(old), *self._spread(home, *reach(a, old), grid, distance_cost(a, 1.0)))
        if old not in self._changes:
            named = a.values if self.partition.ranged else self.partition.cuts
            prices = ((new, change_cost(a, old, new)) for new in named if new != old)
            self._changes[old] = _by_cost(self.at(old), *(self.at(*price) for price in prices if price[1] < math.inf))
        return self._changes[old]

    def anything(self, *preferred: Value | None) -> tuple[Piece, ...]:
        """Every value that a valid record can have. Costs only steer towards a preferred value, or a plain one."""
        a, partition = self.attribute, self.partition
        pieces = [self.at(value) for value in preferred] + [self.at(None, 2.0)] * a.optional
        if not partition.ranged:
            pieces += [self.at(label, 1.0) for label in partition.cuts]
            if (other := partition.sample(len(partition.cuts))) is not None:
                # Two unnamed values, so that two attributes can differ without either being named.
                another = Partition(a, [*partition.cuts, other]).sample(len(partition.cuts) + 1)
                pieces += [self.at(label, 1.0)._replace(stand_in=True) for label in (other, another)]
            return _by_cost(*pieces)
        marks = [position(a, cut) for cut in partition.cuts]
        plain = date(2000, 1, 1).toordinal() if a.type == "date" else 0.0
        home = float(next((position(a, value) for value in preferred if value is not None), plain))
        rate = 1 / max([1.0, *(abs(mark - home) for mark in marks)])
        return _by_cost(*pieces, *self._spread(home, -math.inf, math.inf, self._unit, rate))

    def _spread(self, home: float, least: float, most: float, grid: Grid, rate: float) -> Iterator[Piece]:
        """The points of a grid between two bounds, as pieces that lead away from `home`."""
        for cells, low, high in self._runs:
            low, high = grid.onward(float(max(low, least)), 1), grid.onward(float(min(high, most)), -1)
            if low <= high and high >= home:
                near = low if low >= home else grid.onward(home, 1)
                yield Piece(rate * (near - home), cells, near, high, rate, grid)
            if low <= high and low < home:
                near = high if high < home else grid.after(home, -1) if grid.step else home
                yield Piece(rate * (home - near), cells, near, low, rate, grid)


def _by_cost(*pieces: Piece) -> tuple[Piece, ...]:
    return tuple(sorted(pieces, key=lambda piece: piece.cost))


@dataclass(slots=True)
class State:
    """A part of the space: the cells left to each variable, and each attribute's cheapest piece among those.

    The mask of a variable that is not an attribute is a requirement, which the attributes have yet to meet.
    """

    masks: dict[Variable, int]
    best: dict[Variable, Piece]
    pieces: Mapping[Variable, tuple[Piece, ...]]  # cheapest first, with some that the masks have since ruled out
    cost: float
    cuts: int = 0  # how often a piece was cut in two on the way here
    found: dict[tuple[Variable, int], list[Piece]] = field(default_factory=dict)  # shared with states of these pieces

    @staticmethod
    def of(pieces: Mapping[Any, tuple[Piece, ...]]) -> State:
        best = {variable: own[0] for variable, own in pieces.items()}
        masks = {variable: _cells(own) for variable, own in pieces.items()}
        return State(masks, best, pieces, sum(piece.cost for piece in best.values()))

    def left(self, variable: Variable) -> list[Piece]:
        mask = self.masks[variable]
        return [piece for piece in self.pieces[variable] if piece.cells & mask]

    def points(self, most: int) -> list[list[Piece]] | None:
        """Each attribute's values, unless they make more than so many records."""
        found = []
        for variable in self.best:
            found.append(list(islice((point for piece in self.left(variable) for point in piece.points()), most + 1)))
            if not (most := most // len(found[-1])):
                return None
        return found

    def price(self, variable: Variable, mask: int) -> float:
        """The least that it adds to the cost to bring a variable inside a mask, as far as is known."""
        mask &= self.masks.get(variable, 0)
        for piece in self.pieces.get(variable, ()):
            if piece.cells & mask:
                return max(piece.cost - self.best[variable].cost, 0.0)
        return 0.0

    def _in(self, variable: Variable, cells: int) -> list[Piece]:
        """The pieces in a few cells, which are asked for again and again."""
        if (pieces := self.found.get((variable, cells))) is None:
            pieces = self.found[variable, cells] = [piece for piece in self.pieces[variable] if piece.cells & cells]
        return pieces

    def span(self, variable: Input) -> tuple[float, float]:
        """The lowest and highest number left to an attribute."""
        mask = self.masks[variable]
        present = mask & variable.partition.present
        outer = present & -present | 1 << present.bit_length() >> 1 | mask & ~present
        ends = [end for piece in self._in(variable, outer) for end in (piece.near, piece.far)]
        return min(ends), max(ends)

    def nearest(self, variable: Input, number: float) -> Piece:
        """The piece that starts at this number, or as close to it as is left to an attribute."""
        cell = 0 if variable.attribute.type == "date" else 1 << variable.partition.cell(number) & self.masks[variable]
        pieces = self._in(variable, cell) or self.left(variable)
        return min(pieces, key=lambda piece: piece.distance(number)).starting(number)

    def starting_from(self, record: Mapping[Variable, Piece]) -> State:
        """The same state, searched outward from a record. For when cost does not matter."""
        best = {v: next(piece for piece in self.pieces[v] if piece.cells & record[v].cells) for v in self.best}
        return State(self.masks, best, self.pieces, sum(piece.cost for piece in best.values()), 0, self.found)

    def within(self, box: Box) -> State | None:
        """The part of it that is in a box, if any is."""
        masks, best, cost = self.masks.copy(), self.best, self.cost
        for variable, mask in box.items():
            masks[variable] = mask = masks.get(variable, variable.full) & mask
            if not mask:
                return None
            if variable in best and not best[variable].cells & mask:
                piece = next(piece for piece in self.pieces[variable] if piece.cells & mask)
                cost += piece.cost - best[variable].cost
                best = best | {variable: piece}
        return State(masks, best, self.pieces, cost, self.cuts, self.found)

    def keeping(self, variable: Variable, pieces: Iterable[Piece], cuts: int = 0) -> State:
        """The part of it where an attribute is in these pieces, which come cheapest first."""
        own = tuple(pieces)
        cost = self.cost + own[0].cost - self.best[variable].cost
        masks, best = self.masks | {variable: _cells(own)}, self.best | {variable: own[0]}
        return State(masks, best, {**self.pieces, variable: own}, cost, self.cuts + cuts)

    def split(self, variable: Variable, mask: int) -> list[State]:
        """The parts where a variable is inside a mask, and outside it."""
        return [part for cells in (mask, ~mask) if (part := self.within({variable: cells}))]

    def split_at(self, variable: Variable, piece: Piece, number: float) -> list[State]:
        """The parts where an attribute is in a piece and in any other. If there is no other, it is cut at a number."""
        if others := [other for other in self.left(variable) if other is not piece]:
            return [self.keeping(variable, [piece]), self.keeping(variable, others)]
        return [self.keeping(variable, [half], 1) for half in reversed(piece.cut(number))]


def _cells(pieces: Iterable[Piece]) -> int:
    mask = 0
    for piece in pieces:
        mask |= piece.cells
    return mask
