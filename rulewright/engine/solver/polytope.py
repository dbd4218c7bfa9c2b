"""Plain weighted sums, any number at once, where cost does not matter. Most such cases need no linear program.

Narrowing each number's range by each sum shows most of those that cannot be met (Brearley, Mitra and Williams, 1975).
Stepping across whichever threshold is broken finds a record for most of the rest (Motzkin and Schoenberg, 1954).
"""

from __future__ import annotations

import math
from collections.abc import Mapping

from rulewright.engine.solver.arithmetic import Linear, Point, required
from rulewright.engine.solver.space import State
from rulewright.engine.solver.variables import Box, Input, Sum

SWEEPS, STEPS = 4, 25
OVERSHOOT = 1.6  # Below 2 the steps converge, and above 1 they end inside, not on a threshold.
UNBOUNDED = 1e12  # No one wants an example from the middle of a range that reaches this far.
SLACK = 1e-12  # far more than rounding can lose, as a share of the numbers involved

Side = tuple[dict[Input, float], float, float]  # weights, the least that they must add up to, and the constant's size


class Polytope:
    def __init__(self, forms: Mapping[Sum, Linear], state: State) -> None:
        self.state, self.sides = state, list[Side]()
        for total, form in forms.items():
            weights: dict[Input, float] = {}
            for weight, _, x in form.weights:
                assert x
                weights[x] = weights.get(x, 0.0) + weight
            for sign, end in zip((1, -1), required(total, state)):
                if math.isfinite(end):
                    signed = {x: sign * weight for x, weight in weights.items() if weight}
                    self.sides.append((signed, sign * (end - form.constant), form.size + abs(end)))
        self.ranges = {x: state.span(x) for x in dict.fromkeys(x for weights, _, _ in self.sides for x in weights)}

    def narrow(self) -> bool:
        """Narrow the ranges. False if that proves that the sums cannot all be met."""
        ranges = self.ranges
        for _ in range(SWEEPS):
            for weights, least, size in self.sides:
                most = [weight * ranges[x][weight > 0] for x, weight in weights.items()]
                spare = sum(most) - least + SLACK * (size + sum(map(abs, most)))
                if spare < 0:
                    return False
                for x, weight in weights.items():
                    low, high = ranges[x]
                    if spare < abs(weight) * (high - low):
                        ranges[x] = (high - spare / weight, high) if weight > 0 else (low, low - spare / weight)
        return True

    def box(self) -> Box:
        """The cells left to each number whose narrowed range has ruled some out."""
        box: Box = {}
        for x, ends in self.ranges.items():
            if x.attribute.type != "date":
                first, last = map(x.partition.cell, ends)
                if self.state.masks[x] & ~(cells := (2 << last) - (1 << first) | x.partition.missing):
                    box[x] = cells
        return box

    def point(self) -> Point:
        """A record of the state that, with luck, meets them all."""
        at, room = {}, {}
        for x, (low, high) in self.ranges.items():
            home = min(max(self.state.best[x].near, low), high)
            reach = max(
                [1.0, abs(home), *(abs(least / weights[x]) for weights, least, _ in self.sides if x in weights)]
            )
            low, high = (
                end if abs(end) < UNBOUNDED else min(max(home + sign * reach, low), high)
                for sign, end in ((-1, low), (1, high))
            )
            at[x], room[x] = low / 2 + high / 2, (high - low) ** 2
        for _ in range(STEPS):
            moved = False
            for weights, least, _ in self.sides:
                short = least - sum([weight * at[x] for x, weight in weights.items()])
                if short <= 0:
                    continue
                free = {x: weight for x, weight in weights.items() if at[x] != self.ranges[x][weight > 0]}
                if norm := sum([weight * weight * room[x] for x, weight in free.items()]):
                    for x, weight in free.items():
                        low, high = self.ranges[x]
                        at[x] = min(max(at[x] + OVERSHOOT * short * weight * room[x] / norm, low), high)
                    moved = True
            if not moved:
                break
        return Point(self.state.best | {x: self.state.nearest(x, number) for x, number in at.items()})
