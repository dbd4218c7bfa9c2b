"""What one question may derive, and how much work it has done."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from rulewright.arguments import check_count
from rulewright.errors import LimitError
from rulewright.grammar import model as m
from rulewright.grammar.datalog.goals import Derivation
from rulewright.grammar.text.printer import show
from rulewright.spelling import Setting

MAX_FACTS = 20_000_000
WIDE = 4  # A fact with more arguments than this counts as several, since it takes that much more memory.
MAX_VALUES = 5_000_000  # that rules compute. Each is a Python object, and takes the memory of some twenty cells.
LONG = 100  # A text counts once more for each so many characters.
# Only arithmetic can keep a recursion going for ever, and it is slow to reach MAX_FACTS, so it has limits of its own.
MAX_ROUNDS = 100_000
MAX_COMPUTED = 1_000_000

JOIN_COST = 300  # What starting a join costs, in rows.


class _Alarm(NamedTuple):
    work: float  # It goes off once `Limits.work` is past this.
    callback: Callable[[], float]  # gives the further work after which to call it again


_NO_ALARM = _Alarm(math.inf, lambda: math.inf)


class OverBudget(Exception):
    """An attempt has done all the work that it was allowed."""


class Limits:
    """Stops a question that derives too much, with an error that names the rule at work."""

    def __init__(self, max_facts: int | None) -> None:
        self.max_facts = None if max_facts is None else check_count("max_facts", max_facts)
        self.limit = self.max_facts or MAX_FACTS
        self.working: list[Derivation] = []  # the rule at work, after those that wait for it
        self.held = 0  # facts of the relations that have been derived whole
        self.work = 0  # rows that joins have made: a measure of time that is the same on every run
        self.computed = 0  # values that no fact had before
        self._deadline = math.inf
        self._alarm = _NO_ALARM

    @contextmanager
    def working_on(self, rule: Derivation) -> Iterator[None]:
        self.working.append(rule)
        try:
            yield
        except OverflowError:
            raise self.error("computes a number that is too large", "Bound it with a test.") from None
        except MemoryError:
            raise self.error("needs more memory than there is", "Bound it with a test, or ask for less.") from None
        finally:
            self.working.pop()

    @contextmanager
    def budget(self, work: float) -> Iterator[None]:
        """Leave the block, with no error, once it has done this much work."""
        outer = self._deadline
        self._deadline = min(outer, self.work + work)
        try:
            yield
        except OverBudget:
            if self.work > outer:
                raise
        finally:
            self._deadline = outer

    @property
    def work_left(self) -> float:
        return self._deadline - self.work

    def spend(self, rows: int) -> None:
        self.work += rows
        if self.work > self._deadline:
            raise OverBudget
        if self.work > self._alarm.work:
            callback = self._alarm.callback
            self._alarm = _NO_ALARM  # The callback's own work must not set it off again.
            pause = callback()
            self._alarm = _Alarm(self.work + pause, callback)

    @contextmanager
    def alarm(self, work: float, callback: Callable[[], float]) -> Iterator[None]:
        """Call back once the block has done this much work. The callback says after how much more to do so again."""
        outer, self._alarm = self._alarm, _Alarm(self.work + work, callback)
        try:
            yield
        finally:
            self._alarm = outer

    def count_values(self, new: Sequence[object]) -> None:
        self.computed += len(new)
        if str in set(map(type, new)):
            self.computed += sum(len(each) // LONG for each in new if type(each) is str)
        if self.computed > (limit := max(MAX_VALUES, self.max_facts or 0)):
            raise self.error(f"is still growing at the limit of {limit:,} computed values")

    def most(self, width: int) -> int:
        """The limit on facts with so many arguments."""
        return self.limit if self.max_facts else self.limit * WIDE // max(width, WIDE)

    def check(self, size: int, width: int) -> None:
        """Refuse so many facts, beside those that are held."""
        # A query's answers are often the very facts that are held, so those are not counted twice.
        held = self.held if isinstance(self.working[-1].source, m.Clause) else 0
        if size + held > (limit := self.most(width)):
            raise self.error(f"is still growing at the limit of {limit:,} derived facts")

    def may_run_away(self, rounds: int, facts: int) -> bool:
        """Whether a recursion that computes numbers has gone far enough to need `check_arithmetic`."""
        return self.max_facts is None and (rounds > MAX_ROUNDS or facts > MAX_COMPUTED)

    def check_arithmetic(self, rounds: int, facts: int, numbers: int, read: int, cure: str = "") -> None:
        """Refuse a runaway. Counting along the facts that are `read` can take a round and a new number for each."""
        if rounds > MAX_ROUNDS + read:
            fault = f"{MAX_ROUNDS:,} rounds"
        elif (facts if rounds > read else numbers) > MAX_COMPUTED + read:
            fault = f"{MAX_COMPUTED:,} facts"
        else:
            return
        raise self.error(f"is still growing at the limit of {fault} for recursion with arithmetic", cure)

    def error(self, fault: str, cure: str = "") -> LimitError:
        source = self.working[-1].source
        what = f'The rule for "{source.head.relation}"' if isinstance(source, m.Clause) else "The query"
        cure = cure or f"Bound it with a test or, if it does end, use {Setting('max_facts')} to raise the limit."
        return LimitError(f"{what} {fault}. {cure}\n  {show(source)}")
