"""The multiple-choice knapsack problem in exact fractions: one option from each group, for a gain, at least cost.

Branch and bound, on the linear relaxation that is solved greedily along each group's convex hull (Sinha and Zoltners,
"The multiple-choice knapsack problem", 1979). An option may also have rays: numbers that can be moved further.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from heapq import heappop, heappush
from itertools import chain, count, pairwise
from math import inf
from typing import NamedTuple

from rulewright.grammar.model import Value

MAX_WORK = 1500  # options that are weighed again in branches, before the problem is left to z3
ZERO = Fraction(0)


class Ray(NamedTuple):
    """A number that can move `length` further from `start`, by steps or freely, for a cost and a gain a unit."""

    name: str
    start: Fraction
    direction: int
    length: Fraction
    step: Fraction
    cost: Fraction
    gain: Fraction


@dataclass(frozen=True, eq=False)
class Option:
    """Values for a group's attributes. Its rays come in order of their cost for each unit of gain."""

    cost: Fraction
    gain: Fraction
    values: dict[str, Value | Fraction | None]
    rays: tuple[Ray, ...] = ()

    def moved(self, ray: Ray, distance: Fraction) -> Option:
        """The option with one of its rays followed so far."""
        start = ray.start + ray.direction * distance
        rays = self.with_ray(ray, ray._replace(start=start, length=ray.length - distance)).rays
        cost, gain = self.cost + ray.cost * distance, self.gain + ray.gain * distance
        return Option(cost, gain, self.values | {ray.name: start}, rays)

    def with_ray(self, old: Ray, new: Ray) -> Option:
        rays = (new if each is old else each for each in self.rays)
        return replace(self, rays=tuple(each for each in rays if each.length))


class Corner(NamedTuple):
    """An option with its first few rays followed to their ends, which makes it the option `reached`."""

    option: Option
    reached: Option


class Step(NamedTuple):
    """From one corner of a group's hull to the next. Steps sort by their `price` for each unit of gain."""

    rough_price: float  # which is quicker to compare, and never disagrees
    price: Fraction
    gain: Fraction
    group: int
    start: Corner
    end: Corner


@dataclass(frozen=True, eq=False)
class Group:
    """The options of some attributes that share lines of a score. `index` is its place among the groups."""

    index: int
    options: Sequence[Option]

    @cached_property
    def hull(self) -> list[Corner]:
        """The corners that buy the most gain for their cost, cheapest first."""
        corners = []
        for option in self.options:
            reached = option
            corners.append(Corner(option, reached))
            while reached.rays:
                reached = reached.moved(reached.rays[0], reached.rays[0].length)
                corners.append(Corner(option, reached))
        hull: list[Corner] = []
        for corner in sorted(corners, key=lambda each: (each.reached.cost, -each.reached.gain)):
            if not hull or corner.reached.gain > hull[-1].reached.gain:
                while len(hull) > 1 and _price(hull[-2], hull[-1]) > _price(hull[-1], corner):
                    hull.pop()
                hull.append(corner)
        return hull

    @cached_property
    def steps(self) -> list[Step]:
        found = []
        for start, end in pairwise(self.hull):
            price, gain = _price(start, end), end.reached.gain - start.reached.gain
            found.append(Step(rough(price), price, gain, self.index, start, end))
        return found


def rough(cost: Fraction) -> float:
    """What a cost is sorted by first, because doubles are quick to compare. The fraction settles their ties."""
    try:
        return float(cost)
    except OverflowError:
        return inf


def _price(start: Corner, end: Corner) -> Fraction:
    return (end.reached.cost - start.reached.cost) / (end.reached.gain - start.reached.gain)


class Need(NamedTuple):
    """A gain of `enough` is sure to do. One of less than `least` is sure not to, nor is `least` itself if `open`."""

    enough: Fraction
    least: Fraction
    open: bool = False


class Solution(NamedTuple):
    """An option from each group. No choice that might meet the need costs less than `bound`."""

    options: list[Option]
    bound: Fraction


class TooHard(Exception):
    """The search was too long, or came to a gain of which it cannot be said whether it will do."""


def solve(groups: Sequence[Group], need: Need) -> Solution | None:
    """The cheapest choice that is sure to meet a need, or None if it is proven that none can."""
    waiting: list[tuple[Fraction, int, _Node]] = []
    order, work = count(), 0
    starts = [group.hull[0].reached for group in groups]
    nodes = [_Node(groups, sum((each.cost for each in starts), ZERO), sum((each.gain for each in starts), ZERO))]
    while work < MAX_WORK:
        for node in nodes:
            if (bound := node.relax(need)) is not None:
                heappush(waiting, (bound, next(order), node))
        if not waiting:
            return None
        bound, _, node = heappop(waiting)
        nodes = node.branch()
        if not nodes:
            return Solution(node.chosen, bound)
        work += 1 + (len(node.groups[node.partial.group].options) if node.partial else 0)
    raise TooHard


class _Node:
    """Part of the search. `cost` and `gain` are those of the first corner of each group."""

    def __init__(self, groups: Sequence[Group], cost: Fraction, gain: Fraction) -> None:
        self.groups, self.cost, self.gain = groups, cost, gain
        self.chosen = [group.hull[0].reached for group in groups]
        self.partial: Step | None = None  # the step of which only `wanted` is needed
        self.wanted = ZERO

    def relax(self, need: Need) -> Fraction | None:
        """Take the cheapest steps until there is enough. Gives a bound on the cost, or None if nothing will do."""
        cost, self.wanted = self.cost, need.enough - self.gain
        if self.wanted <= 0:
            return cost
        uncertain = need.enough - need.least
        steps = chain.from_iterable(group.steps for group in self.groups)
        for step in sorted(steps, key=lambda step: (step.rough_price, step.price)):
            if step.gain >= self.wanted:
                self.partial = step
                return max(cost + step.price * (self.wanted - uncertain), self.cost)
            self.chosen[step.group] = step.end.reached
            cost, self.wanted = cost + step.price * step.gain, self.wanted - step.gain
        return None if self.wanted > uncertain or (need.open and self.wanted == uncertain) else cost

    def branch(self) -> list[_Node]:
        """Parts of this node, none of which allows its partial step. If it is allowed, none, and it is `chosen`."""
        step = self.partial
        if step is None:
            if self.wanted > 0:
                raise TooHard
            return []
        if step.gain == self.wanted:
            self.chosen[step.group] = step.end.reached
            return []
        option, start = step.end.option, step.start.reached
        others = [each for each in self.groups[step.group].options if each is not option]
        if step.start.option is not option:  # The step is a blend of two options: take its end, or do not.
            return [self._keeping(step.group, [option]), self._keeping(step.group, others)]
        ray = start.rays[0]
        distance = self.wanted / ray.gain
        if not ray.step or not distance % ray.step:
            self.chosen[step.group] = start.moved(ray, distance)
            return []
        # It stops between two steps of a number: go at least as far as the next, or no further than the last.
        short = distance // ray.step * ray.step
        nearer, farther = option.with_ray(ray, ray._replace(length=short)), option.moved(ray, short + ray.step)
        return [self._keeping(step.group, [farther]), self._keeping(step.group, [*others, nearer])]

    def _keeping(self, index: int, options: Sequence[Option]) -> _Node:
        groups = list(self.groups)
        groups[index] = Group(index, options)
        old, new = self.groups[index].hull[0].reached, groups[index].hull[0].reached
        return _Node(groups, self.cost + new.cost - old.cost, self.gain + new.gain - old.gain)
