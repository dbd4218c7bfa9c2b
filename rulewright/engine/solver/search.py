"""The search: branch and bound (Land and Doig, 1960), with unit propagation (Davis, Logemann and Loveland, 1962).

Each step takes the cheapest record of a state, works out exactly which requirement it breaks, and splits the state
where that could be mended. So rules that the record never comes near cost nothing.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from heapq import heappop, heappush
from itertools import count, product
from time import monotonic
from typing import NamedTuple

from rulewright.bits import lowest, lowest_first
from rulewright.engine.solver.arithmetic import Linear, Point, linear, out_of_reach, required
from rulewright.engine.solver.knapsack import Guess, relax
from rulewright.engine.solver.polytope import Polytope
from rulewright.engine.solver.space import FAR, Piece, State
from rulewright.engine.solver.variables import (
    Box,
    Input,
    Opaque,
    Pick,
    Sum,
    Table,
    Term,
    Variable,
    When,
    both,
    undecided,
)

GAP = 1e-7  # costs closer than this share are taken as equal
QUICK_STEPS = 600  # before an integer program is worth its start-up. A step on a long sum or on trees counts for more.
QUICK_CUTS = 6  # how deep pieces are cut before that, when several sums pull against each other
PATIENCE, FEW_RECORDS = 40, 5000  # steps before it tries every record, and of how many at most
MAX_HALVINGS = 3000  # of numbers with no step, which could be halved for ever


class Answer(NamedTuple):
    """The record found, if any. `settled` says that none is cheaper, or else that there is none."""

    record: dict[Variable, Piece] | None
    settled: bool


def solve(space: State, goal: Box | None, deadline: float, cheapest: bool = False) -> Answer:
    """A record of the space that is in the box, or the `cheapest`. It stops at a `time.monotonic` deadline."""
    root = None if goal is None else space.within(goal)
    if root is None:
        return Answer(None, True)
    search = Search(root, deadline, cheapest)
    settled = search.run()
    if search.stuck:
        search.hard, search.stuck = True, False
        settled = search.run()
    return Answer(search.found, settled)


class Search:
    def __init__(self, root: State, deadline: float, cheapest: bool) -> None:
        self.root, self.deadline, self.cheapest = root, deadline, cheapest
        self.found: dict[Variable, Piece] | None = None
        self.ceiling = math.inf  # only what costs less is still of interest
        self.hard = self.stuck = False
        self._forms: dict[Sum, Linear | None] = {}
        self._steps = self._halvings = 0
        self._abandoned = math.inf  # the lowest bound of a state that could not be settled

    def run(self) -> bool:
        """Search until done, stuck or out of time. True if the outcome is proven."""
        order, turns, self._abandoned = count(0, -1), count(), math.inf
        heap = [(0.0, 0, self.root.cost, self.root)]
        while heap and not self.stuck:
            _, _, bound, state = heappop(heap)
            if bound >= self.ceiling:
                continue
            if monotonic() > self.deadline:
                return False
            if next(turns) == PATIENCE and None in self._forms.values() and (points := self.root.points(FEW_RECORDS)):
                return self._try_all(points)
            higher, parts = self._expand(state)
            for part in reversed(parts):
                lower = max(bound, higher, part.cost)
                # With no cost to go by, go deep, but not down one endless run of cuts.
                heappush(heap, (lower if self.cheapest else part.cuts // 8, next(order), lower, part))
        return not self.stuck and self._abandoned >= self.ceiling

    def _try_all(self, points: list[list[Piece]]) -> bool:
        """Try every record, which beats splitting when there are few and the arithmetic is not linear."""
        proven = True
        for pieces in product(*points):
            if monotonic() > self.deadline:
                return False
            if sum(piece.cost for piece in pieces) < self.ceiling:
                self.offer(self.root, point := Point(zip(self.root.best, pieces)))
                proven &= not (any(piece.stand_in for piece in pieces) and any(isinstance(v, Opaque) for v in point))
        return proven

    def offer(self, state: State, point: Point) -> list[Variable]:
        """Keep a record if it is the best so far. Gives the requirements that it breaks."""
        broken = point.broken(state)
        if not broken:
            record = {variable: point[variable] for variable in state.best}
            if (cost := sum(piece.cost for piece in record.values())) < self.ceiling:
                self.found = record
                self.ceiling = cost * (1 - GAP) - GAP / 100 if self.cheapest else -math.inf
        return broken

    def form(self, total: Sum, state: State) -> Linear | None:
        if total not in self._forms:
            self._forms[total] = linear(total, self.root)
        return self._forms[total] or linear(total, state)

    def abandon(self, bound: float) -> list[State]:
        self._abandoned = min(self._abandoned, bound)
        return []

    def _expand(self, given: State) -> tuple[float, list[State]]:
        """A bound on the cost in a state, and the parts of it that are left to search, the most promising first."""
        state = propagate(given)
        if state is None or state.cost >= self.ceiling:
            return math.inf, []
        point = Point(state.best)
        broken = self.offer(state, point)
        if not broken:
            return math.inf, []
        if not self.cheapest and (plain := self._plain(state, broken)):
            polytope = Polytope(plain, state)
            if not polytope.narrow() or not (still := self.offer(state, inside := polytope.point())):
                return math.inf, []
            if box := polytope.box():
                return state.cost, [part] if (part := state.within(box)) else []
            if plain.keys().isdisjoint(still) and (parts := self._split_logic(state, inside, still)):
                return state.cost, parts
        if len(broken) > 1 and any(isinstance(v, Sum) and out_of_reach(v, state) for v in broken):
            return math.inf, []
        if parts := self._split_logic(state, point, broken):
            return state.cost, parts
        total = broken[0]
        form = self.form(total, state) if isinstance(total, Sum) else None
        if not (form and isinstance(total, Sum)):
            return state.cost, self._split_blindly(state, total, state.cost)
        if switch := form.switch(state):
            return state.cost, [] if out_of_reach(total, state) else state.split(*switch)
        low, high = required(total, state)
        threshold = low if point[total].near < low else high
        guess = relax(form, state, point, threshold - point[total].near, threshold, self.ceiling)
        if not isinstance(guess, Guess):
            return guess, self._split_blindly(state, total, guess) if guess < self.ceiling else []
        return self._follow(state, total, guess)

    def _plain(self, state: State, broken: list[Variable]) -> dict[Sum, Linear]:
        """The plain weighted sums that a state requires, if some sum is broken."""
        if not any(isinstance(variable, Sum) for variable in broken):
            return {}
        sums = [variable for variable in state.masks if isinstance(variable, Sum)]
        return {total: form for total in sums if (form := self.form(total, state)) and form.is_plain}

    def _follow(self, state: State, total: Sum, guess: Guess) -> tuple[float, list[State]]:
        """Try what the knapsack suggests for a sum, and split the state where that is not the end of it."""
        bound = guess.bound
        if bound >= self.ceiling:
            return bound, []
        for point in guess.records(state):
            if total not in (broken := self.offer(state, point)):
                break
        if bound >= self.ceiling:
            return bound, []
        if parts := self._split_logic(state, point, broken):
            return bound, parts
        if total in broken and out_of_reach(total, state):
            return math.inf, []
        if self.hard:
            from rulewright.engine.solver.milp import settle

            higher, found, parts = settle(self, state)
            if (bound := max(bound, higher)) >= self.ceiling:
                return bound, []
            if parts := parts or (self._split_logic(state, found, found.broken(state)) if found else []):
                return bound, parts
        else:
            self._steps += max(1, len(total.parts) // 100) + sum(v not in state.best for v in guess.steps)
            several = state.cuts >= QUICK_CUTS and any(v is not total and isinstance(v, Sum) for v in broken)
            self.stuck = several or self._steps > (QUICK_STEPS if self.cheapest else QUICK_STEPS / 4)
        # Cuts that keep falling short are chasing a tie, which ranges can refute once every test is decided.
        parts = []
        if total in broken and state.cuts >= 2:
            parts = _split_cells(state, total.parts) or (
                [] if guess.last.piece.grid.step else _split_step(state, total)
            )
        parts = parts or guess.split(state, total in broken)
        return bound, self._counted(parts, state, guess.last.piece, bound)

    def _split_logic(self, state: State, point: Point, broken: list[Variable]) -> list[State]:
        """Split on a test of a broken table, or around a hole in what a sum may be. Empty if there is neither."""
        for variable in broken:
            mask = state.masks[variable]
            if isinstance(variable, Table) and (parts := self._split_table(state, point, variable)):
                return parts
            if isinstance(variable, Sum) and mask & (below := point[variable].cells - 1) and mask & ~below:
                return state.split(variable, below)
        return []

    def _split_table(self, state: State, point: Point, table: Table) -> list[State]:
        alive, short = table.examine(state.masks)
        good = alive & table.giving(state.masks[table])
        if good == alive:
            return []
        hit = 1 << point.row(table) & alive & ~short[0]
        in_the_way = alive & (good & -good) - 1
        rows = (
            (hit & ~good if self.cheapest or not in_the_way & short[min(1, len(short) - 1)] else 0)
            or in_the_way
            or good & ~short[0]
        )
        row = lowest(next(rows & fewest for fewest in short if rows & fewest))
        tests = undecided(table.rows.boxes[row].items(), state.masks) or []
        variable, mask = next((test for test in tests if not point[test[0]].cells & test[1]), tests[0])
        return state.split(variable, mask if good >> row & 1 else ~mask)

    def _split_blindly(self, state: State, broken: Variable, bound: float) -> list[State]:
        """Split whatever a sum or an opaque test reads, until its value is certain. For when nothing shows the way."""
        if isinstance(broken, Sum) and out_of_reach(broken, state):
            return []
        terms = broken.parts if isinstance(broken, Sum) else broken.inputs if isinstance(broken, Opaque) else ()
        if parts := _split_cells(state, terms):
            return parts
        inputs = [term for term in dict.fromkeys(terms) if isinstance(term, Input)]
        if wide := [variable for variable in inputs if state.best[variable].near != state.best[variable].far]:
            variable = wide[state.cuts % len(wide)]
            piece = state.best[variable]
            stride = min(abs(piece.far - piece.near) / 2, max(1.0, abs(piece.near)) * 2 ** min(state.cuts + 4, 40), FAR)
            parts = state.split_at(variable, piece, piece.near + stride * piece.sign)
            return self._counted(parts[::-1], state, piece, bound)
        # A stand-in for all unnamed values shows nothing about the rest of them.
        return self.abandon(bound) if any(state.best[variable].stand_in for variable in inputs) else []

    def _counted(self, parts: list[State], state: State, piece: Piece, bound: float) -> list[State]:
        """The parts, unless they go on cutting a number that has no step past all hope."""
        self._halvings += parts[0].cuts > state.cuts and not piece.grid.step and (50 if self.hard else 1)
        return self.abandon(bound) if self._halvings > MAX_HALVINGS and parts[0].cuts > state.cuts else parts


def _split_cells(state: State, terms: Sequence[Term]) -> list[State]:
    """Split on a test in these terms that is not decided, or else between the pieces of a number in them."""
    for term in terms:
        if isinstance(term, When) and (left := undecided(term.tests, state.masks)):
            return state.split(*left[0])
        if isinstance(term, Pick) and (cells := state.masks.get(term.variable, term.variable.full)) & cells - 1:
            return state.split(term.variable, cells & -cells)
    for term in terms:
        if isinstance(term, Input) and len(pieces := state.left(term)) > 1:
            return state.split_at(term, pieces[0], 0.0)
    return []


def _split_step(state: State, total: Sum) -> list[State]:
    """Split a stepped number in a sum into its cheapest value and the rest."""
    for term in total.parts:
        if isinstance(term, Input) and (piece := state.best[term]).grid.step and piece.near != piece.far:
            return state.split_at(term, piece, piece.near)
    return []


def propagate(state: State | None) -> State | None:
    """The state with all that its tables force. None if one of them cannot be met."""
    while state:
        before = state
        for table in [variable for variable in state.masks if isinstance(variable, Table)]:
            forced = _forced(table, state)
            if forced is None or not (state := state.within(forced) if forced else state):
                return None
        if state is before:
            break
    return state


def _forced(table: Table, state: State) -> Box | None:
    masks = state.masks
    alive, short = table.examine(masks)
    good = alive & table.giving(masks[table])
    if not good:
        return None
    # A wrong row ahead of every right one must fail, and if just one test of it is left, then that must.
    forced: Box = {}
    for row in lowest_first(alive & (good & -good) - 1 & short[min(1, len(short) - 1)]):
        for variable, mask in undecided(table.rows.boxes[row].items(), masks) or ():
            forced[variable] = forced.get(variable, -1) & ~mask
    if good & good - 1:
        return forced
    return both(forced, dict(undecided(table.rows.boxes[lowest(good)].items(), masks) or ()))
