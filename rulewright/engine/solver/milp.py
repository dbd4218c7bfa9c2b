"""The hard cases: all the sums that a state requires, as one mixed-integer program for HiGHS.

The program is a relaxation. It leaves out what is not linear, and takes a strict threshold as reached on a tie. So
its bound holds, and it is right when it finds nothing, but a record that it finds still has to be tried.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from time import monotonic
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import csr_array

from rulewright.bits import lowest, lowest_first
from rulewright.engine.changes.grids import WHOLE, units
from rulewright.engine.solver.arithmetic import Linear, Point, cells_left, interval, required
from rulewright.engine.solver.space import Piece, State, extent
from rulewright.engine.solver.variables import Input, Sum, Table, Tests, Variable, undecided

if TYPE_CHECKING:
    from rulewright.engine.solver.search import Search

Row: TypeAlias = dict[int, float]  # a weight for each of some columns

ONE, MARGIN = 0, 1  # the column that is always 1, and the one for the room left at thresholds
STRICT, LOOSE = 1, 2  # which thresholds must leave that room: those that a tie does not meet, or all
LARGEST = 1e9  # past this, a bound is left out, because a switch that is 1e-6 from off would let too much through
OPTIMAL, INFEASIBLE = 0, 2


def settle(search: Search, state: State) -> tuple[float, Point | None, list[State]]:
    """A bound on the cost of meeting a state's sums, and a record that does. Or else how to split the state first."""
    forms = {v: form for v in state.masks if isinstance(v, Sum) and (form := search.form(v, state))}
    for form in forms.values():
        if switch := form.switch(state):
            return state.cost, None, state.split(*switch)
    program = Milp(search, state, forms)
    first = program.solve(0)
    if first.status == INFEASIBLE:
        return math.inf, None, []
    bound = state.cost
    if first.status == OPTIMAL and search.cheapest:
        bound += program.scale * (first.fun if first.mip_dual_bound is None else first.mip_dual_bound)
    if first.x is None:
        return bound, None, []

    def meets(x: np.ndarray) -> Point | None:
        point = program.point(x)
        return point if forms.keys().isdisjoint(search.offer(state, point)) else None

    if found := meets(first.x):
        return bound, found, []
    if parts := program.stray(first.x):
        return bound, None, parts
    if program.margins:
        # The record lies on a threshold, and rounding put it on the wrong side. Edge it towards one with room to spare.
        inner = program.solve(LOOSE, fixed=first.x)
        for share in (1e-13, 1e-11, 1e-9, 1e-8, 1e-7, 1e-4, 1.0) if inner.x is not None else ():
            if found := meets(first.x + (share if search.cheapest else 1.0) * (inner.x - first.x)):
                return bound, found, []
    if any(level == STRICT for _, level in program.margins):
        inner = program.solve(STRICT)
        if inner.x is not None and (found := meets(inner.x)):
            return bound, found, []
        if inner.status == OPTIMAL and inner.x[MARGIN] < 1e-11:
            return math.inf, None, []
    return bound, None, []


class Milp:
    def __init__(self, search: Search, state: State, forms: dict[Sum, Linear]) -> None:
        self.search, self.state = search, state
        self.columns: list[tuple[float, float, bool]] = [(1.0, 1.0, False), (0.0, 1.0, False)]
        self.rows: list[tuple[Row, float, float]] = []
        self.margins: list[tuple[int, int]] = []  # a row, and when it must leave room
        self.costs: Row = {}
        self.switches: dict[Variable, list[tuple[int, int]]] = {}  # cells, and the column that is 1 in them
        self.pieces: dict[Variable, list[tuple[Piece, int, int | None]]] = {}  # its switch, and the steps along it
        self.spans: dict[Input, int] = {}  # attributes that only need a range
        self._guards: dict[Tests, Row] = {}
        # All tests come first, because a number that is tested must be written piece by piece.
        guards = {total: self._guarded(form) for total, form in forms.items()}
        for total, form in forms.items():
            self._require(total, form, _mix((1, guards[total]), (1, self._sloped(form))))
        self.scale = max(self.costs.values(), default=0.0) / 1e3 or 1.0

    def _column(self, low: float = 0.0, high: float = 1.0, whole: bool = False) -> int:
        self.columns.append(
            (low if low > -(LARGEST**1.5) else -math.inf, high if high < LARGEST**1.5 else math.inf, whole)
        )
        return len(self.columns) - 1

    def _at_most(self, small: Row, large: Row) -> None:
        self.rows.append((_mix((1, large), (-1, small)), 0.0, math.inf))

    def _test(self, variable: Variable, mask: int) -> Row:
        if variable not in self.switches:
            self._choose(variable)
        return {column: 1.0 for cells, column in self.switches[variable] if cells & mask}

    def _choose(self, variable: Variable) -> None:
        """Give a variable a switch for each cell, or each piece, and tie those to what it depends on."""
        state = self.state
        if isinstance(variable, Input):
            switches = [(piece.cells, self._piece(variable, piece)) for piece in state.left(variable)]
        elif isinstance(variable, Table):
            switches = list(self._first_match(variable))
        else:
            switches = [(1 << cell, self._column(whole=True)) for cell in lowest_first(cells_left(variable, state))]
        self.switches[variable] = switches
        self.rows.append(({column: 1.0 for _, column in switches}, 1.0, 1.0))
        self.rows.append((self._test(variable, ~state.masks.get(variable, -1)), 0.0, 0.0))
        if isinstance(variable, Sum) and (form := self.search.form(variable, state)) and not form.switch(state):
            value = _mix((1, self._guarded(form)), (1, self._sloped(form, tested=True)))
            least, most = interval(variable.term, state)
            ends = {c: extent(variable.partition, lowest(cells), lowest(cells)) for cells, c in switches}
            if least > -LARGEST:
                self._at_most({c: max(low, least) for c, (low, _) in ends.items()}, value)
            if most < LARGEST:
                self._at_most(value, {c: min(high, most) for c, (_, high) in ends.items()})

    def _piece(self, variable: Input, piece: Piece) -> int:
        switch, along, unit = self._column(whole=True), None, piece.grid.step or 1.0
        self.costs[switch] = piece.cost - self.state.best[variable].cost
        if piece.near != piece.far:
            length = abs(piece.far - piece.near)
            if piece.rate and self.search.cheapest:
                length = min(length, max(0.0, self.search.ceiling - self.state.cost) / piece.rate + unit)
            length = round(length / unit) if piece.grid.step else length
            along = self._column(0.0, length, bool(piece.grid.step))
            self.costs[along] = piece.rate * unit
            if length < LARGEST:
                self._at_most({along: 1.0}, {switch: length})
        self.pieces.setdefault(variable, []).append((piece, switch, along))
        return switch

    def _first_match(self, table: Table) -> Iterator[tuple[int, int]]:
        """A switch for each row: on only if the row holds, and if a row holds, then it or an earlier one is on."""
        masks = self.state.masks
        so_far: Row = {}
        using: dict[tuple[Variable, int], Row] = defaultdict(dict)
        rows = {i: undecided(table.rows.boxes[i].items(), masks) or [] for i in lowest_first(table.examine(masks)[0])}
        for i, left in rows.items():
            switch, total = self._column(whole=True), self._column()
            self.rows.append(({**so_far, switch: 1.0, total: -1.0}, 0.0, 0.0))
            so_far = {total: 1.0}
            self._at_most(_mix((1, {ONE: 1.0 - len(left)}), *((1, self._test(*test)) for test in left)), so_far)
            for test in left:
                using[test][switch] = 1.0
            yield table.cells[i], switch
        for test, switches in using.items():
            self._at_most(switches, self._test(*test))

    def _guard(self, tests: Tests) -> Row:
        """What is 1 where all the tests pass, and else 0."""
        if (left := undecided(tests, self.state.masks)) is None:
            return {}
        if len(left) < 2:
            return self._test(*left[0]) if left else {ONE: 1.0}
        if (key := tuple(left)) not in self._guards:
            guard = self._guards[key] = {self._column(): 1.0}
            parts = [self._test(*test) for test in left]
            for part in parts:
                self._at_most(guard, part)
            self._at_most(_mix((1, {ONE: 1.0 - len(parts)}), *((1, part) for part in parts)), guard)
        return self._guards[key]

    def _guarded(self, form: Linear) -> Row:
        return _mix((form.constant, {ONE: 1.0}), *((w, self._guard(tests)) for w, tests, x in form.weights if not x))

    def _slopes(self, form: Linear) -> list[tuple[float, Input]]:
        return [(w, x) for w, tests, x in form.weights if x and undecided(tests, self.state.masks) is not None]

    def _sloped(self, form: Linear, tested: bool = False) -> Row:
        return _mix(*((weight, self._number(x, tested)) for weight, x in self._slopes(form)))

    def _number(self, x: Input, tested: bool) -> Row:
        pieces = self.state.left(x)
        unit = units(x.attribute)
        plain = {piece.grid for piece in pieces if piece.near != piece.far} == {unit}
        if x not in self.switches and plain and not (tested or self.search.cheapest):
            if x not in self.spans:
                self.spans[x] = self._column(*interval(x, self.state), unit == WHOLE)
            return {self.spans[x]: 1.0}
        self._test(x, 0)
        row = {switch: piece.near for piece, switch, _ in self.pieces[x]}
        return row | {along: p.sign * (p.grid.step or 1.0) for p, _, along in self.pieces[x] if along is not None}

    def _require(self, total: Sum, form: Linear, row: Row) -> None:
        mask, (low, high) = self.state.masks[total], required(total, self.state)
        strict = not lowest(mask) % 2, bool(mask.bit_length() % 2)
        pieces = [piece for _, x in self._slopes(form) for piece in self.state.left(x)]
        smooth = any(piece.near != piece.far and not piece.grid.step for piece in pieces)
        numbers = [form.constant, *(weight for weight, _, _ in form.weights), *(piece.near for piece in pieces)]
        if not smooth and _is_exact(total, [*numbers, *(piece.grid.step for piece in pieces)]):
            # Nothing is ever rounded, so the sum is a multiple of its weights' common divisor.
            unit = math.gcd(*(round(weight * 2**20) for weight in row.values())) / 2**20 or 1.0
            low, high = _multiple(low, unit), -_multiple(-high, unit)
        sizes = [abs(weight) for column, weight in row.items() if column != ONE and abs(weight) > 1e-100] or [1.0]
        scale = math.sqrt(min(sizes) * max(sizes))
        if max(sizes) / min(sizes) > 1e14:  # HiGHS would take the smallest for zero.
            return
        for side, end, is_strict in ((1, low, strict[0]), (-1, high, strict[1])):
            if math.isfinite(end):
                if smooth and low < high:
                    self.margins.append((len(self.rows), STRICT if is_strict else LOOSE))
                self.rows.append((_mix((side / scale, row), (-side / scale, {ONE: end})), 0.0, math.inf))

    def solve(self, margin: int, fixed: np.ndarray | None = None) -> Any:
        """The cheapest solution, or with a `margin`, the one with most room. `fixed` gives the whole columns."""
        entries = [(i, column, weight) for i, (row, _, _) in enumerate(self.rows) for column, weight in row.items()]
        entries += [(i, MARGIN, -1.0) for i, level in self.margins if level <= margin]
        rows, columns, weights = zip(*entries, (0, MARGIN, 0.0))
        matrix = csr_array((weights, (rows, columns)), shape=(len(self.rows) or 1, len(self.columns)))
        sides = np.array([row[1:] for row in self.rows] or [(0.0, 0.0)])
        low, high, whole = np.array(self.columns, float).T
        if fixed is not None:
            low, high = (np.where(whole, fixed.round(), end) for end in (low, high))
        objective = np.zeros(len(low))
        if margin:
            objective[MARGIN] = -1.0
        elif self.search.cheapest:
            objective[list(self.costs)] = np.array(list(self.costs.values())) / self.scale
        # With presolve, HiGHS now and then prints a debugging line to standard output, where our results go.
        return milp(
            objective,
            integrality=whole * (fixed is None),
            bounds=Bounds(low, high),
            constraints=LinearConstraint(matrix, *sides.T),
            options={
                "time_limit": max(self.search.deadline - monotonic(), 1e-3),
                "mip_rel_gap": 1e-9,
                "presolve": False,
            },
        )

    def point(self, x: np.ndarray) -> Point:
        """The record of the state that is nearest to a solution."""
        point = Point(self.state.best)
        for variable, options in self.pieces.items():
            piece, _, along = max(options, key=lambda option: x[option[1]])
            steps = 0.0 if along is None else float(x[along])
            # Half a step short, so that a column that is not quite whole still lands on the point that was meant.
            distance = (round(steps) - 0.5) * piece.grid.step if piece.grid.step else steps
            point[variable] = piece.starting(piece.near + piece.sign * distance) if steps > 0 else piece
        for variable, column in self.spans.items():
            number = float(x[column].round() if self.columns[column][2] else x[column])
            point[variable] = self.state.nearest(variable, number)
        return point

    def stray(self, x: np.ndarray) -> list[State]:
        """A split on an attribute with which a solution took liberties, if there is one."""
        point = self.point(x)
        for variable, options in self.pieces.items():
            for piece, switch, along in options:
                if along is not None and x[switch] < 0.5 and x[along] > 1e-7:
                    return self.state.split_at(variable, piece, piece.near)
        for variable, column in self.spans.items():
            if not math.isclose(point[variable].near, x[column], abs_tol=1e-6) and len(self.state.left(variable)) > 1:
                pieces = sorted(self.state.left(variable), key=lambda piece: piece.near)
                middle = min(max(sum(piece.near < x[column] for piece in pieces), 1), len(pieces) - 1)
                return [
                    self.state.keeping(variable, sorted(half, key=_cost)) for half in (pieces[:middle], pieces[middle:])
                ]
        return []


def _cost(piece: Piece) -> float:
    return piece.cost


def _multiple(number: float, unit: float) -> float:
    """The least multiple of a unit that is at least this number."""
    return float(-(-number // unit) * unit) if math.isfinite(number) else number


def _is_exact(total: Sum, numbers: list[float]) -> bool:
    """Whether a sum is made only of short binary fractions, which doubles add and multiply without rounding."""
    constants = [term for term in total.parts if isinstance(term, float)]
    divides = any("/" in getattr(term, "ops", "") for term in total.parts)
    return not divides and all(abs(n) < LARGEST and (n * 1024).is_integer() for n in (*constants, *numbers))


def _mix(*parts: tuple[float, Row]) -> Row:
    mixed: Row = defaultdict(float)
    for scale, row in parts:
        for column, weight in row.items():
            mixed[column] += scale * weight
    return mixed
