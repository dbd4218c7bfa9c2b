"""A quick bound on what it costs to bring one sum to its threshold, with a guess at how.

This is the linear relaxation of the multiple-choice knapsack problem, solved greedily along each attribute's convex
hull (Sinha and Zoltners, 1979). A line that tests several attributes is shared among them, never to their loss.
"""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from rulewright.bits import lowest_first
from rulewright.engine.solver.arithmetic import Linear, Point, cells_left
from rulewright.engine.solver.space import Piece, State
from rulewright.engine.solver.variables import Variable, undecided

ROUNDING = 4e-16  # more than one operation on doubles can lose, as a share of its operands


class Step(NamedTuple):
    """A move of one variable from one corner of its hull to the next, which lies at an end of a piece."""

    price: float  # for each unit of gain
    gain: float
    head: float  # the part of the gain that the near end of the piece gives
    variable: Variable
    piece: Piece
    end: float


@dataclass
class Guess:
    """Whole steps for some variables, and part of a last one, which takes its attribute to about `number`."""

    bound: float
    steps: dict[Variable, Step]
    last: Step
    number: float
    doubt: float  # how far rounding could have put `number` out

    def records(self, state: State) -> list[Point]:
        """The records to try, cheapest first."""
        variable, piece = self.last.variable, self.last.piece
        moved = state.best | {v: step.piece.starting(step.end) for v, step in self.steps.items() if v in state.best}
        if variable not in state.best:
            return [Point(moved)]
        short, past = (self.number + side * self.doubt * piece.sign for side in (-1, 2))
        numbers = short if piece.grid.step else float(f"{self.number:.12g}"), past
        return [Point(moved | {variable: end}) for end in dict.fromkeys(map(piece.starting, numbers))]

    def split(self, state: State, fell_short: bool) -> list[State]:
        """Parts of the state that this guess does not fit both of. Empty if it cannot tell."""
        for variable, step in self.steps.items():
            # A guess falls short when it counted on a share of some line, so settle those first.
            if (fell_short or variable not in state.best) and state.masks.get(
                variable, variable.full
            ) & ~step.piece.cells:
                return state.split(variable, step.piece.cells)
        # After a tie, the nearer part must end clearly short of it, or the next guess would be the same.
        piece = self.last.piece
        back = 1 if piece.grid.step else 8 * fell_short
        return state.split_at(self.last.variable, piece, self.number - back * self.doubt * piece.sign)


def relax(form: Linear, state: State, point: Point, gap: float, threshold: float, ceiling: float) -> Guess | float:
    """How a sum could move by `gap` from the state's cheapest point, and so reach a threshold for less than a ceiling.

    Where nothing takes it that far, there is only a bound, which is infinite unless rounding could close the gap.
    """
    budget, steps = ceiling - state.cost, []
    shares, slopes, size = _shares(form, state, point, math.copysign(1.0, gap), budget)
    doubt = ROUNDING * (len(form.weights) + 50) * (size + abs(threshold))
    for variable in shares | slopes:
        steps += _hull(variable, shares.get(variable, []), slopes.get(variable, 0.0), state, point, budget)
    steps.sort(key=lambda step: step.price)
    bound, wanted, taken = state.cost, abs(gap) - doubt, {}
    for step in steps:
        taken[step.variable] = step
        if step.gain >= wanted:
            slope = slopes.get(step.variable, 0.0)
            number = step.end
            if step.end != step.piece.near:
                # Counted from the near end, because the far one may be too far off to keep any digits.
                number = step.piece.near + (wanted + doubt - step.head) / slope
            return Guess(bound + step.price * max(wanted, 0.0), taken, step, number, doubt / abs(slope or 1))
        bound, wanted = bound + step.price * step.gain, wanted - step.gain
    return math.inf if wanted > 0 else bound


def _shares(
    form: Linear, state: State, point: Point, sign: float, budget: float
) -> tuple[dict[Variable, list[tuple[int, float]]], dict[Variable, float], float]:
    """What each variable adds inside some masks and for each unit, and the size of the numbers involved."""
    shares: dict[Variable, list[tuple[int, float]]] = defaultdict(list)
    slopes: dict[Variable, float] = defaultdict(float)
    size, masks = form.size, state.masks
    for weight, tests, attribute in form.weights:
        if (left := undecided(tests, masks)) is None:
            continue
        weight *= sign
        size += abs(weight * point[attribute].near if attribute else weight)
        if attribute:
            slopes[attribute] += weight
        elif len(left) > 1:
            failing = [test for test in left if not point[test[0]].cells & test[1]]
            if weight > 0 and len(failing) > 1:
                # It is won only when all of these move. Shares in proportion to their costs give the tightest bound.
                costs = [state.price(*test) or 1e-9 for test in failing]
                if (total := sum(costs)) < budget + 1e-6:
                    for (variable, mask), cost in zip(failing, costs):
                        shares[variable].append((mask, weight * cost / total))
                continue
            if weight > 0:
                left = failing or left
                weight /= len(left)
            elif failing:
                continue
        for variable, mask in left:
            shares[variable].append((mask, weight))
    return shares, slopes, size


def _hull(
    variable: Variable, shares: list[tuple[int, float]], slope: float, state: State, point: Point, budget: float
) -> list[Step]:
    """The steps that buy the most gain for their cost, in order."""
    home = point[variable]
    start = sum([weight for mask, weight in shares if mask & home.cells])
    if variable not in state.best:
        # What it costs to move a table or another sum is not known yet, so it counts as free.
        cells, gains = cells_left(variable, state), defaultdict[int, float](float)
        for mask, weight in shares:
            for cell in lowest_first(mask & cells):
                gains[cell] += weight
        best = max(lowest_first(cells), key=gains.__getitem__, default=0)
        gain = gains[best] - start
        return [Step(0.0, gain, gain, variable, Piece(0.0, 1 << best), 0.0)] if gain > 0 else []
    corners = []
    for piece in state.left(variable):
        cost, cells, near, far, rate = piece[:5]
        if cost - home.cost >= budget:
            break
        gain = slope * (near - home.near) - start
        for mask, weight in shares:
            if mask & cells:
                gain += weight
        if gain > 0:
            corners.append((cost - home.cost, gain, gain, piece, near))
        if (more := slope * (far - near)) > 0 and gain + more > 0:
            corners.append((cost - home.cost + rate * abs(far - near), gain + more, gain, piece, far))
    steps: list[Step] = []
    spent = won = price = 0.0
    while corners:
        cost, gain, head, piece, end = min(corners, key=lambda c: ((c[0] - spent) / (c[1] - won), c[1]))
        price = max(price, (cost - spent) / (gain - won))
        steps.append(Step(price, gain - won, head - won, variable, piece, end))
        spent, won = cost, gain
        corners = [corner for corner in corners if corner[1] > won]
    return steps
