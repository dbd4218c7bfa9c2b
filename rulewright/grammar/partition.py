"""The cells into which constants cut an attribute's values.

Two values in one cell pass the same tests against those constants. So any such test is a bit mask over the
cells, and `and`, `or`, `not` and implication are exact operations on integers.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date
from functools import cached_property, reduce
from itertools import count, groupby
from operator import and_, or_
from typing import Any, NamedTuple

from rulewright.bits import lowest_first
from rulewright.grammar import build
from rulewright.grammar import model as m
from rulewright.grammar.operators import MIRRORED, OPERATORS
from rulewright.grammar.walk import walk


class SimpleTest(NamedTuple):
    name: str
    op: str  # an operator, "in" or "missing"
    values: tuple[m.Value, ...]


def simple_test(node: m.Node) -> SimpleTest | None:
    """The node's parts, if it is a test of one name against constants."""
    match node:
        case m.Compare(m.Name(name), op, m.Const(value)):
            return SimpleTest(name, op, (value,))
        case m.Compare(m.Const(value), op, m.Name(name)):
            return SimpleTest(name, MIRRORED[op], (value,))
        case m.In(m.Name(name), values):
            return SimpleTest(name, "in", values)
        case m.Missing(m.Name(name)):
            return SimpleTest(name, "missing", ())
    return None


def subject(condition: m.Condition) -> str | None:
    """The name, if the condition is made only of tests of that one name against constants."""
    match condition:
        case m.Not(part):
            return subject(part)
        case m.And(parts) | m.Or(parts):
            found = set(map(subject, parts))
            return found.pop() if len(found) == 1 else None
    test = simple_test(condition)
    return test.name if test else None


class Partition:
    """One attribute's cells. The last one holds the missing value.

    A number or date with no listed domain is `ranged`: cell 2i + 1 is `cuts[i]` itself, and cell 2i is what
    lies between it and the cut before. Otherwise cell i is `cuts[i]`, and the next cell is every other value.
    Each special code is a cut, whose cell fails `<`, `<=`, `>` and `>=`. So is each missing code, whose cell is empty.
    """

    def __init__(self, attribute: m.Attribute, cuts: Iterable[Any] = ()) -> None:
        self.attribute = a = attribute
        closed = (a.values and not a.open) or a.type == "boolean"
        self.ranged = not closed and a.type in ("number", "integer", "date")
        if self.ranged:
            gaps = (gap for gap in a.missing if isinstance(gap, date if a.type == "date" else int | float))
            self.cuts: list[Any] = sorted({*cuts, *a.values, *a.code_values, *gaps, a.low, a.high} - {None})
        else:
            self.cuts = list(a.values or (False, True) if closed else dict.fromkeys((*a.values, *cuts)))
        self.size = (2 if self.ranged else 1) * len(self.cuts) + 2
        self.missing = 1 << (self.size - 1)
        self.present = self.missing - 1
        self._closed = bool(closed)
        self._cells = {cut: 2 * i + 1 if self.ranged else i for i, cut in enumerate(self.cuts)}
        self.codes = sum(1 << self._cells[code] for code in a.code_values if self.ranged)

    def cell(self, value: m.Value | None) -> int:
        if value is None:
            return self.size - 1
        if value in self._cells:
            return self._cells[value]
        return 2 * bisect_left(self.cuts, value) if self.ranged else self.size - 2

    @cached_property
    def possible(self) -> int:
        """The cells that a valid record can be in."""
        bits = "".join("0" if self.sample(cell) is None else "1" for cell in reversed(range(self.size - 1)))
        return int(bits, 2) | (self.missing if self.attribute.optional else 0)

    def sample(self, cell: int) -> m.Value | None:
        """A plain, valid value in a cell. None for the missing cell, and for one that holds no valid value."""
        a: Any = self.attribute
        if cell == self.size - 1:
            return None
        if not self.ranged:
            if cell < len(self.cuts):
                return self.cuts[cell]
            others = (f"other {number}" if number else "other" for number in count())
            return None if self._closed else next(text for text in others if text not in self._cells)
        value = self.cuts[cell // 2] if cell % 2 else self._inside(cell // 2)
        if self.codes >> cell & 1:
            return int(value) if a.type == "integer" else value
        if value is None or value in a.missing:
            return None
        if (a.low is not None and value < a.low) or (a.high is not None and value > a.high):
            return None
        if a.type == "integer":
            return int(value) if value == int(value) else None
        return value

    def _inside(self, index: int) -> Any:
        """A value strictly between the cut at this index and the one before, and a whole one if there is one."""
        dated = self.attribute.type == "date"
        ends = [self.cuts[i] if 0 <= i < len(self.cuts) else None for i in (index - 1, index)]
        low, high = (end.toordinal() if dated and end else end for end in ends)
        if low is not None:
            whole = math.floor(low) + 1
        elif high is not None:
            whole = math.ceil(high) - 1
        else:
            whole = date(2000, 1, 1).toordinal() if dated else 0
        low, high = -math.inf if low is None else low, math.inf if high is None else high
        if dated:
            return date.fromordinal(whole) if whole < high and 1 <= whole <= date.max.toordinal() else None
        tries = (whole, low / 2 + high / 2, math.nextafter(low, high), math.nextafter(high, low))
        return next((value for value in tries if low < float(value) < high), None)

    def mask(self, condition: m.Condition) -> int:
        """The cells in which a condition holds, possible or not. Its constants must be among the cuts."""
        match condition:
            case m.Not(part):
                return self.mask(part) ^ (self.present | self.missing)
            case m.And(parts) | m.Or(parts):
                return reduce(and_ if isinstance(condition, m.And) else or_, map(self.mask, parts))
        test = simple_test(condition)
        assert test, condition
        _, op, values = test
        if op == "missing":
            return self.missing
        equal = reduce(or_, (1 << self._cells[value] for value in values if value in self._cells), 0)
        if op in ("=", "in", "!="):
            return equal ^ self.present if op == "!=" else equal
        if not (self.ranged or self.attribute.ordered):
            return sum(1 << i for i, cut in enumerate(self.cuts) if OPERATORS[op](cut, values[0]))
        below = equal - 1  # every cell under the constant's own
        if op in ("<=", ">"):
            below |= equal
        return (below if op in ("<", "<=") else below ^ self.present) & ~self.codes

    def condition(self, mask: int, within: int | None = None) -> m.Condition | None:
        """The shortest test that picks the cells of `mask` from those of `within`, by default the possible ones.

        None if that is all of them. It must be at least one.
        """
        within = self.possible & (self.possible if within is None else within)
        yes, no = mask & within, ~mask & within
        if not no:
            return None
        gap = m.Missing(m.Name(self.attribute.name))
        if self.missing in (yes, no):
            return gap if yes == self.missing else m.Not(gap)
        if within & self.codes:
            ways = [*self._ways_with_codes(yes, no), *map(m.Not, self._ways_with_codes(no, yes))]
            return min((way for way in ways if self.mask(way) & within == yes), key=length)
        ways = self._ways(yes & self.present, no & self.present)
        if yes & self.missing:
            # A gap fails every test, so it passes the negation of a test for the other cells.
            ways = [build.any_of((way, gap)) for way in ways]
            ways += map(m.Not, self._ways(no, yes & self.present))
        elif not no & self.missing and not self.ranged:
            ways += [m.Not(way) for way in self._ways(no, yes) if isinstance(way, m.In)]
        return min(ways, key=length)

    def _ways_with_codes(self, yes: int, no: int) -> list[m.Condition]:
        """Tests that hold in the cells `yes`. Some may hold in a cell of `no` too, so the caller tries them."""
        name, amounts = self.attribute.name, self.present & ~self.codes
        gap: list[m.Condition] = [m.Missing(m.Name(name))] if yes & self.missing else []
        codes = [build.one_of(name, self._values(list(lowest_first(yes & self.codes))))] if yes & self.codes else []
        if not yes & amounts:
            return [build.any_of([*codes, *gap])]
        ways: list[m.Condition] = []
        if no & amounts:
            ways += [build.any_of([way, *codes, *gap]) for way in self._ways(yes & amounts, no & amounts)]
        if no & self.present:
            ways += [build.any_of([way, *gap]) for way in self._ways(yes & self.present, no & self.present)]
        return ways

    def _ways(self, yes: int, no: int) -> list[m.Condition]:
        """Tests that hold in the cells `yes`, and fail in the cells `no` and for a gap."""
        name = self.attribute.name
        inside, outside = list(lowest_first(yes)), list(lowest_first(no))
        ways: list[m.Condition] = []
        if self.ranged or self.attribute.ordered:
            cells = sorted([(cell, True) for cell in inside] + [(cell, False) for cell in outside])
            runs = [(holds, [cell for cell, _ in run]) for holds, run in groupby(cells, key=lambda pair: pair[1])]
            ways.append(build.any_of(self._run(runs, i) for i, (holds, _) in enumerate(runs) if holds))
        listed, others = self._values(inside), self._values(outside)
        if listed:
            ways.insert(0 if len(listed) == 1 and not self.ranged else len(ways), build.one_of(name, listed))
        if others and len(others) == 1:
            ways.append(build.compare(name, "!=", others[0]))
        elif others:
            ways.append(m.And((m.Not(m.In(m.Name(name), tuple(others))), m.Not(m.Missing(m.Name(name))))))
        return ways

    def _values(self, cells: list[int]) -> list[m.Value]:
        """The value of each cell, if each is one value."""
        if self.ranged:
            return [self.cuts[cell // 2] for cell in cells] if all(cell % 2 for cell in cells) else []
        return [self.cuts[cell] for cell in cells] if cells[-1] < len(self.cuts) else []

    def _run(self, runs: list[tuple[bool, list[int]]], index: int) -> m.Condition:
        """The bounds of one run of neighbouring cells. The first and last runs need only one."""
        name, cells = self.attribute.name, runs[index][1]
        first, last = cells[0], cells[-1]
        if self.ranged:
            lower = ((">=" if first % 2 else ">"), (first - 1) // 2)
            upper = (("<=" if last % 2 else "<"), last // 2)
        else:
            lower, upper = (">=", first), ("<=", last)
        bounds: list[Any] = [lower] if index > 0 else []
        if index < len(runs) - 1:
            bounds.append(upper)
        tests = tuple(build.compare(name, op, self.cuts[cut]) for op, cut in bounds)
        return m.And(tests) if len(tests) > 1 else tests[0]


def length(condition: m.Condition) -> tuple[int, int, int]:
    """How long a condition's tests against constants are: in terms, then in constants, then in negations."""
    sizes = [max(1, len(test.values)) for node in walk(condition) if (test := simple_test(node))]
    negations = sum(isinstance(node, m.Not) for node in walk(condition))
    return sum(math.ceil(size / m.VALUES_PER_TERM) for size in sizes), sum(sizes), negations


def partitions(attributes: Mapping[str, m.Attribute], nodes: Iterable[m.Node | None]) -> dict[str, Partition]:
    """Each attribute's partition, cut by the constants that it is tested against inside these nodes."""
    cuts: dict[str, list[m.Value]] = defaultdict(list)
    for node in walk(*nodes):
        if test := simple_test(node):
            cuts[test.name] += test.values
    return {name: Partition(attribute, cuts[name]) for name, attribute in attributes.items()}
