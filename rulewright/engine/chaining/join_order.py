"""The order in which to meet a body's goals, chosen from the sizes of their facts and the spread of their keys."""

from __future__ import annotations

from collections.abc import Callable, Set
from enum import IntEnum
from typing import NamedTuple

from rulewright.engine.chaining.tables import IdTable, Positions, fan_out
from rulewright.grammar import model as m
from rulewright.grammar.datalog.goals import Body, Goal, Match, Test, gives, matches, reached, schedule

SEEDS = "\0seeds"  # the values that a caller asks about

# A relation that is not derived yet goes late, when most is known about what is wanted of it. With a constant, though,
# it is taken to be small.
UNKNOWN_ROWS, UNKNOWN_ROWS_WITH_CONSTANT, UNKNOWN_FAN_OUT = 1e12, 100, 10
STARTS = 8  # first goals that are tried


class Known(NamedTuple):
    """A goal's facts, less those that lack its constants."""

    pieces: list[IdTable]
    columns: Positions  # the relation's columns that the pieces hold


class _Rank(IntEnum):
    TEST = 0
    FILTER = 1  # a goal on relations that gives no variable
    JOIN = 2
    PRODUCT = 3


class Estimates:
    """How many rows goals will give."""

    def __init__(self, at_hand: Callable[[Match], Known | None]) -> None:
        self._at_hand = at_hand
        self._known: dict[Match, Known | None] = {}

    def known(self, goal: Match) -> Known | None:
        if goal not in self._known:
            self._known[goal] = self._at_hand(goal)
        return self._known[goal]

    def rows(self, goal: Goal, bound: Set[str]) -> float:
        """About how many matches a goal has, for one choice of values of the `bound` variables."""
        if not isinstance(goal, Match):
            return sum(self.rows(each, bound & goal.shared) for each in matches([goal]))
        if (known := self.known(goal)) is None:
            has_constant = any(isinstance(term, m.Const) for term in goal.terms)
            return UNKNOWN_ROWS_WITH_CONSTANT if has_constant and not goal.shared & bound else UNKNOWN_ROWS
        key = tuple(at for at, column in enumerate(known.columns) if goal.terms[column] in bound)
        return sum(fan_out(piece, key) for piece in known.pieces)


def _rank(goal: Goal, bound: Set[str]) -> _Rank:
    if isinstance(goal, Test):
        return _Rank.PRODUCT if isinstance(goal.source, m.In) and not goal.shared <= bound else _Rank.TEST
    return _Rank.FILTER if goal.shared <= bound else _Rank.JOIN if goal.shared & bound else _Rank.PRODUCT


def best_order(body: Body, bound: Set[str], estimates: Estimates) -> Body:
    """The goals in a good order: tests at once, then each time the join that gives the fewest rows."""
    has_choice = sum(not isinstance(goal, Test) for goal in body) > 1

    def cost(goal: Goal, known: Set[str]) -> tuple[_Rank, float]:
        rank = _rank(goal, known)
        if not has_choice or isinstance(goal, Test) or (isinstance(goal, Match) and goal.relation == SEEDS):
            return rank, 0
        if rank == _Rank.FILTER:  # Those that need something derived go last, so that less is asked of them.
            return rank, sum(estimates.known(each) is None for each in matches([goal]))
        return rank, estimates.rows(goal, known)

    def total_cost(goals: Body) -> tuple[int, float]:
        """How many products an order has, and how many rows it makes in all."""
        known, products, rows, total = set(bound), 0, 1.0, 0.0
        for goal in goals:
            rank = _rank(goal, known)
            products += rank == _Rank.PRODUCT
            if isinstance(goal, Match) and rank != _Rank.FILTER:
                is_unknown = rank == _Rank.JOIN and estimates.known(goal) is None
                rows *= UNKNOWN_FAN_OUT if is_unknown else estimates.rows(goal, known)
                total += rows
            known |= gives(goal)
        return products, total

    best = schedule(body, bound, cost)
    starts = [goal for goal in best if isinstance(goal, Match)]
    # The smallest relation may lead straight to a large join, and arithmetic links relations in one direction only.
    if not bound and len(starts) > 1 and (len(starts) > 2 or sum(isinstance(goal, Test) for goal in body)):
        others = [
            (first, *schedule((g for g in body if g is not first), first.shared, cost)) for first in starts[:STARTS]
        ]
        other = min(others, key=total_cost)
        if starts[0].relation != SEEDS or total_cost(other)[0] < total_cost(best)[0]:
            best = min(best, other, key=total_cost)
    return best


def counted_apart(body: Body, bound: Set[str]) -> tuple[Body, list[Match]]:
    """The goals of a count that must be joined, and those whose matches need only be counted for each result.

    The latter are leaves of the join tree (Yannakakis, 1981): no other goal reads the variables that they give.
    """
    core, leaves = body, list[Match]()
    keys: set[str] = set()  # what the leaves need from the core
    for goal in reversed(body):
        if not isinstance(goal, Match):
            continue
        rest = tuple(each for each in core if each is not goal)
        own = goal.shared.difference(bound, keys, *map(gives, rest))
        is_leaf = (bool(own) or None in goal.terms) and all(goal.terms.count(name) == 1 for name in own)
        needed = keys | (goal.shared - own)
        if is_leaf and len(schedule(rest, bound)) == len(rest) and reached(rest, bound) >= needed:
            core, keys = rest, needed
            leaves.append(goal)
    return core, leaves
