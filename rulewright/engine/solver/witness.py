"""Records as people read them, and questions that may go unanswered."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from time import monotonic
from typing import Any, TypeAlias, TypeVar

from rulewright.grammar.model import Node
from rulewright.grammar.text.printer import identifier, literal, show
from rulewright.records.cells import LARGEST_INTEGER

Record: TypeAlias = dict[str, Any]  # A gap is None, and a list is a tuple.
T = TypeVar("T")

SHORT_TURNS = 0.25, 1.0  # seconds for each question in the first rounds
DOUBLE_DIGITS = 16


def shorten(record: Record, names: Iterable[str], accept: Callable[[Record], bool]) -> Record:
    """The record with these numbers cut to as few decimals as `accept` lets them be."""
    # Twice, because one number may have to make room for another.
    for name in [*names] * 2:
        if isinstance(number := record[name], float):
            tries = (record | {name: shorter} for shorter in _shorter(number))
            record = next(filter(accept, tries), record)
    return record


def _shorter(number: float) -> Iterator[float]:
    """The numbers on either side with no decimals, then one decimal, and so on, until it is the number itself."""
    for digits in range(DOUBLE_DIGITS):
        if (nearest := round(number, digits)) == number:
            return
        for each in nearest, round(nearest + math.copysign(10.0**-digits, number - nearest), digits):
            yield int(each) if each.is_integer() and abs(each) <= LARGEST_INTEGER else each


def written(record: Record) -> str:
    """A record as an example in the rule language writes it."""
    cells = (f"{identifier(name)}: {spelt(value)}" for name, value in record.items())
    return f"({', '.join(cells)})"


def spelt(value: Any) -> str:
    """A cell or an outcome as the rule language writes it."""
    if isinstance(value, dict):
        return written(value)
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(spelt, value))}]"
    if isinstance(value, Node):
        return show(value)
    return "missing" if value is None else literal(value)


class Unsettled(Exception):
    """A question that got no answer. Its text says why."""


class OutOfTime(Unsettled):
    def __init__(self) -> None:
        super().__init__("there was not enough time")


def in_turns(questions: Sequence[Callable[[float], T]], deadline: float) -> list[T | Unsettled]:
    """The answers to questions that each take a deadline. Turns grow longer, so a hard one cannot starve the rest."""
    answers: list[T | Unsettled] = [OutOfTime()] * len(questions)
    waiting, short_turns, turn = list(range(len(questions))), list(SHORT_TURNS), 0.0
    while waiting and monotonic() < deadline:
        fair_share = (deadline - monotonic()) / len(waiting)
        turn = short_turns.pop(0) if short_turns else max(2 * turn, fair_share)
        for i in waiting:
            now = monotonic()
            if now >= deadline:
                break
            try:
                answers[i] = questions[i](min(now + turn, deadline))
            except Unsettled as unsettled:
                answers[i] = unsettled.with_traceback(None)  # Its frames would keep z3's memory alive.
        waiting = [i for i in waiting if isinstance(answers[i], OutOfTime)]
    return answers
