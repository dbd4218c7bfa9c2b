"""What the solver reasons about: variables, each of which lies in one of a few cells, and boxes of tests on them.

A set of cells is a bit mask. A box gives a mask to each of some variables, and holds when all are inside theirs.
So the empty box always holds. None stands for a box that never does.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import TypeAlias

from rulewright.bits import lowest_first
from rulewright.grammar.model import Attribute
from rulewright.grammar.partition import Partition

NO, YES = 1, 2  # the two cells of a variable that is false or true
REMEMBERED = 100_000  # answers that one index keeps

_ranks = count()


class Variable:
    """`full` is the cells that it can be in. Its `rank` is above that of every variable that it depends on."""

    def __init__(self, full: int) -> None:
        self.full, self.rank = full, next(_ranks)


Box: TypeAlias = dict[Variable, int]
Tests: TypeAlias = tuple[tuple[Variable, int], ...]  # a box that can be hashed


class Input(Variable):
    """An attribute. Bit i of `breaks` is set if some test tells cell i from the next."""

    def __init__(self, attribute: Attribute, partition: Partition) -> None:
        super().__init__(partition.possible)
        self.attribute, self.partition, self.breaks = attribute, partition, 0


class _Verdicts(dict[tuple[Variable, int], tuple[int, int]]):
    """For a variable and its cells, the rows that are not ruled out, and those whose test of it is sure to pass."""

    def __init__(self, columns: Mapping[Variable, Mapping[int, int]], possible: int) -> None:
        self.columns, self.possible = columns, possible

    def __missing__(self, key: tuple[Variable, int]) -> tuple[int, int]:
        (variable, cells), failed, passed = key, 0, 0
        for mask, rows in self.columns[variable].items():
            if not (shared := cells & mask):
                failed |= rows
            elif shared == cells:
                passed |= rows
        if len(self) > REMEMBERED:
            self.clear()
        self[key] = found = self.possible & ~failed, passed
        return found


class Rows:
    """Boxes in order, indexed so that a few operations on big integers test them all. Bit i stands for row i."""

    def __init__(self, boxes: Sequence[Box | None]) -> None:
        self.boxes = [box or {} for box in boxes]
        self.possible = sum(1 << i for i, box in enumerate(boxes) if box is not None)
        self.columns: dict[Variable, dict[int, int]] = defaultdict(lambda: defaultdict(int))
        self._short = [0] * (max(map(len, self.boxes)) + 1)
        for i, box in enumerate(self.boxes):
            self._short[len(box)] |= 1 << i
            for variable, mask in box.items():
                self.columns[variable][mask] |= 1 << i
        for length in range(1, len(self._short)):
            self._short[length] |= self._short[length - 1]
        self.inputs = [variable for variable in self.columns if isinstance(variable, Input)]
        self.verdicts = _Verdicts(self.columns, self.possible)

    def examine(self, masks: Mapping[Variable, int]) -> tuple[int, list[int]]:
        """The rows that can still hold, and for each k, the rows with at most k tests that are not sure to pass."""
        alive, short, columns = self.possible, self._short.copy(), self.columns
        lengths = range(len(short) - 1)
        for variable in columns if len(columns) < len(masks) else masks:
            if variable in columns and variable in masks:
                kept, passed = self.verdicts[variable, masks[variable]]
                alive &= kept
                if passed:
                    for k in lengths:
                        short[k] |= short[k + 1] & passed
        return alive, short


class Table(Variable):
    """A variable that is in `cells[i]` when row i is the first to hold. The last row always holds."""

    def __init__(self, rows: Rows, cells: Sequence[int]) -> None:
        self.rows, self.cells = rows, cells
        self._rows: dict[int, int] = defaultdict(int)
        for i in lowest_first(rows.possible):
            self._rows[cells[i]] |= 1 << i
        self._cells = list(self._rows)
        self._last: tuple[object, tuple[int, list[int]]] = None, (0, [])
        super().__init__(sum(self._cells))

    def giving(self, mask: int) -> int:
        """The rows that give one of these cells."""
        if mask not in self._rows:
            self._rows[mask] = sum(self._rows[cell] for cell in self._cells if cell & mask)
        return self._rows[mask]

    def examine(self, masks: Mapping[Variable, int]) -> tuple[int, list[int]]:
        """As `Rows.examine`, without the rows that follow one that is sure to hold."""
        seen, answer = self._last
        if seen is not masks:
            alive, short = self.rows.examine(masks)
            sure = alive & short[0]
            answer = alive & (sure ^ sure - 1), short
            self._last = masks, answer
        return answer

    def reachable(self, masks: Mapping[Variable, int]) -> int:
        alive, _ = self.examine(masks)
        return sum(cell for cell in self._cells if self._rows[cell] & alive) & masks.get(self, self.full)


@dataclass(frozen=True)
class When:
    """A term where the tests pass, and else 0."""

    tests: Tests
    term: Term


@dataclass(frozen=True)
class Pick:
    """A number for each of a variable's cells."""

    variable: Variable
    numbers: tuple[float, ...]


@dataclass(frozen=True)
class Op:
    """As `Arith`: operands joined from left to right, in doubles."""

    operands: tuple[Term, ...]
    ops: str


Term: TypeAlias = float | Input | When | Pick | Op  # A missing number is 0 here. Boxes say where it is missing.


class Sum(Variable):
    """A score or other arithmetic, in the cells between the constants that it is compared with."""

    def __init__(self, term: Term, partition: Partition) -> None:
        super().__init__(partition.present)
        self.term, self.partition = term, partition

    @cached_property
    def parts(self) -> list[Term]:
        """Every term inside it."""
        found = [self.term]
        for term in found:
            found += term.operands if isinstance(term, Op) else [term.term] if isinstance(term, When) else []
        return found


class Opaque(Variable):
    """A test that can be run on the values of some attributes, but not reasoned about."""

    def __init__(self, inputs: Sequence[Input], test: Callable[[tuple[object, ...]], bool]) -> None:
        super().__init__(NO | YES)
        self.inputs, self.test = inputs, test


def literal(variable: Variable, mask: int) -> Box | None:
    """The box in which one variable is in these cells."""
    if isinstance(variable, Input):
        variable.breaks |= mask ^ mask >> 1
    elif isinstance(variable, Table) and len(variable.rows.columns) == 1:
        # A table over one variable, such as the bands of a score, comes down to a test of that variable.
        (inner,) = variable.rows.columns
        chosen, left = 0, inner.full
        for i in lowest_first(variable.rows.possible):
            taken = left & variable.rows.boxes[i].get(inner, left)
            chosen, left = chosen | (taken if variable.cells[i] & mask else 0), left & ~taken
        return literal(inner, chosen)
    mask &= variable.full
    return None if not mask else {} if mask == variable.full else {variable: mask}


def both(*boxes: Box | None) -> Box | None:
    """The box in which all of these hold."""
    merged: Box = {}
    for box in boxes:
        if box is None:
            return None
        for variable, mask in box.items():
            merged[variable] = mask = merged.get(variable, mask) & mask
            if not mask:
                return None
    return merged


def undecided(
    tests: Iterable[tuple[Variable, int]], masks: Mapping[Variable, int]
) -> list[tuple[Variable, int]] | None:
    """The tests that could yet go either way, or None if one is sure to fail."""
    left = []
    for test in tests:
        variable, mask = test
        cells = masks.get(variable) or variable.full
        if not cells & mask:
            return None
        if cells & ~mask:
            left.append(test)
    return left
