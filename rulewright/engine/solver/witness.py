"""Records as people read them: in the user's terms, with numbers no longer than they need be."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from time import monotonic
from typing import TypeAlias, TypeVar

from rulewright.engine.solver.arithmetic import Point
from rulewright.engine.solver.search import solve
from rulewright.engine.solver.space import Axis, Piece, State, value_of
from rulewright.engine.solver.variables import Box, Input, Variable
from rulewright.grammar.model import Value
from rulewright.grammar.text.printer import identifier, literal

Record: TypeAlias = dict[str, Value | None]
T = TypeVar("T")

SHORT_TURNS = 0.05, 0.1, 0.2  # seconds. A search that starts afresh, from elsewhere, often gets out of a rut.
SECOND_LOOK = 0.02  # seconds, to find a witness with no negative number


def holds(goal: Box, record: dict[Variable, Piece]) -> bool:
    point = Point(record)
    return all(point[variable].cells & mask for variable, mask in goal.items())


def tidy(space: State, goal: Box, record: dict[Variable, Piece], allowance: float = math.inf) -> dict[Variable, Piece]:
    """The record with its unstepped numbers cut short, as far as the goal and an allowance of extra cost let them."""
    # Twice, because one number may have to make room for another.
    for variable in [variable for variable in record if isinstance(variable, Input)] * 2:
        piece = record[variable]
        for number in () if piece.grid.step or piece.near.is_integer() else _shorter(piece.near):
            end = space.nearest(variable, number)
            if end.near == number and end.cost - piece.cost <= allowance and holds(goal, record | {variable: end}):
                record, allowance = record | {variable: end}, allowance - (end.cost - piece.cost)
                break
    return record


def _shorter(number: float) -> Iterator[float]:
    """The numbers on either side with no decimals, then one decimal, and so on."""
    for digits in range(16):
        yield (nearest := round(number, digits) + 0.0)
        yield round(nearest + math.copysign(10.0**-digits, number - nearest), digits) + 0.0


def written(record: Record) -> str:
    """A record as an example in the rule language writes it."""
    cells = (f"{identifier(name)}: {'missing' if value is None else literal(value)}" for name, value in record.items())
    return f"({', '.join(cells)})"


class Unsettled(Exception):
    """A question that got no answer. Its text says why."""

    @staticmethod
    def unless(confirmed: bool) -> None:
        if not confirmed:
            raise Unsettled("the engine did not confirm the record that was found")


class OutOfTime(Unsettled):
    def __init__(self) -> None:
        super().__init__("there was not enough time")


def in_turns(questions: Sequence[Callable[[float], T]], deadline: float) -> list[T | Unsettled]:
    """The answers to questions that each take a deadline. Turns grow longer, so a hard one cannot starve the rest."""
    answers: list[T | Unsettled] = [OutOfTime()] * len(questions)
    waiting, short, turn = list(range(len(questions))), iter(SHORT_TURNS), 0.0
    while waiting and monotonic() < deadline:
        turn = next(short, 0.0) or max(turn * 2, (deadline - monotonic()) / len(waiting))
        for i in waiting:
            if (now := monotonic()) < deadline:
                try:
                    answers[i] = questions[i](min(now + turn, deadline))
                except Unsettled as unsettled:
                    answers[i] = unsettled.with_traceback(None)
        waiting = [i for i in waiting if isinstance(answers[i], OutOfTime)]
    return answers


class Finder:
    """Looks among all valid records. Make it only when every goal has been lowered."""

    def __init__(self, inputs: Mapping[str, Input]) -> None:
        self.inputs = inputs
        pieces = {variable: Axis(variable).anything() for variable in inputs.values()}
        self.space = self._latest = State.of(pieces) if all(pieces.values()) else None
        # Most numbers that declare no range are ages and amounts, and a witness with a negative one convinces nobody.
        usual = {v: tuple(each for each in own if min(each.near, each.far) >= 0) or own for v, own in pieces.items()}
        self._usual = self.space and State.of(usual)

    def find(self, goal: Box | None, deadline: float, plain: bool = True) -> Record | None:
        """A record for which a goal holds, or None if it is proven that there is none. Else it raises `Unsettled`."""
        if self.space is None or self._latest is None or goal is None:
            return None
        record, settled = solve(self.space if plain else self._latest, goal, deadline)
        if record is not None:
            if plain:
                if self._usual and any(record[variable].near < 0 for variable in self.inputs.values()):
                    record = solve(self._usual, goal, min(deadline, monotonic() + SECOND_LOOK))[0] or record
                record = tidy(self.space, goal, record)
            else:  # A record that got past the rules before one rule is a good start for the next.
                self._latest = self.space.starting_from(record)
            return {name: value_of(variable, record[variable]) for name, variable in self.inputs.items()}
        if settled:
            return None
        if monotonic() > deadline:
            raise OutOfTime
        raise Unsettled(
            "it turns on arithmetic that is not linear, on rounding, or on values that the rules do not name"
        )

    def each(self, cases: Iterable[Box | None], deadline: float) -> Iterator[Record]:
        """A record for each case that has one. After the last, it raises `Unsettled` if some case was."""
        left: Unsettled | None = None
        for case in cases:
            try:
                if (record := self.find(case, deadline)) is not None:
                    yield record
            except OutOfTime:
                raise
            except Unsettled as unsettled:
                left = unsettled
        if left:
            raise left
