"""The lines of a score: their values on rows, and the rules for which of them may stand together."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from rulewright.extractors.methods.auto.fitting import Design
from rulewright.extractors.methods.auto.grid import Grid
from rulewright.extractors.methods.auto.terms import Term, Terms, conjoin

TERMS_PER_LINE = 3


class Line(NamedTuple):
    """A product of terms, which adds to the score of this number. With one term it is a *main effect*."""

    terms: Terms
    score: int = 0

    @classmethod
    def of(cls, terms: Terms, score: int) -> Line:
        """The line of these terms. A main effect and its opposite differ by a constant, and so have one form."""
        terms = conjoin(terms)
        if len(terms) == 1 and terms[0].kind in ("<", "not in", "present", "falling"):
            terms = (terms[0].opposite(),)
        return cls(terms, score)

    @property
    def has_ramp(self) -> bool:
        return any(term.is_ramp for term in self.terms)

    @property
    def is_all_ramps(self) -> bool:
        return all(term.is_ramp for term in self.terms)

    @property
    def is_readable(self) -> bool:
        """Whether it multiplies at most two numbers, and tests neither of them too."""
        columns = [term.column for term in self.terms]
        ramps = [term.column for term in self.terms if term.is_ramp]
        return len(ramps) <= 2 and all(columns.count(column) == 1 for column in ramps)

    def signs(self, slopes: Mapping[int, int]) -> set[int]:
        """The signs that its monotone columns demand of its weight."""
        return {slopes.get(term.column, 0) * term.slope for term in self.terms} - {0}


def design(grid: Grid, lines: Sequence[Line]) -> Design:
    """The lines' values on a grid's rows. In a main effect a gap counts as average, until its own line says more."""
    x = np.empty((len(lines), grid.rows), np.float32)
    for values, line in zip(x, lines):
        values[:] = grid.values(line.terms)
        if share := share_for_a_gap(grid, line):
            values[grid.values((Term(line.terms[0].column, "missing"),))] = share
    return Design(x, np.array([line.score for line in lines], int))


def share_for_a_gap(grid: Grid, line: Line) -> float:
    """The value of a line on a row that lacks its column."""
    term = line.terms[0]
    if term.kind == "missing" or _gap_line(grid, line) is None:
        return 0.0
    known = grid.rows - int(grid.values((Term(term.column, "missing"),)).sum())
    return float(grid.values(line.terms).sum()) / max(known, 1)


def printed_terms(grid: Grid, lines: Sequence[Line]) -> int:
    """The size of these lines once each main effect on a column with gaps has a line for them beside it."""
    gap_lines = {_gap_line(grid, line) for line in lines} - {None, *lines}
    return sum(len(line.terms) for line in lines) + len(gap_lines)


def added_terms(grid: Grid, lines: Sequence[Line], present: Sequence[Line]) -> np.ndarray:
    """The terms that each line accounts for, beside the present ones."""
    there, needing = set(present), Counter(_gap_line(grid, line) for line in present)
    sizes = []
    for line in lines:
        gap = _gap_line(grid, line)
        # A column's gap line is counted against the only line that needs it, which may be the gap line itself.
        others_needing = needing[gap] - (line in there)
        own_terms = 0 if line == gap else len(line.terms)
        sizes.append(own_terms + (gap is not None and not others_needing))
    return np.array(sizes)


def _gap_line(grid: Grid, line: Line) -> Line | None:
    """The line for gaps that is printed beside a main effect, if there is one."""
    column = line.terms[0].column
    if len(line.terms) == 1 and grid.gaps[column] and grid.gap_lines:
        return Line((Term(column, "missing"),), line.score)
    return None


def straightened(grid: Grid, lines: Sequence[Line]) -> tuple[Line, ...]:
    """Main effects in place of these lines, with each number that they read over its whole range."""
    widest = {ramp.column: ramp for ramp in grid.ramps.widest}
    found = []
    for line in lines:
        for term in line.terms:
            if term.slope and term.column in widest:
                found.append(Line((widest[term.column],), line.score))
            elif len(line.terms) == 1:
                found.append(line)
    return tuple(dict.fromkeys(found))


def clashes(lines: Sequence[Line]) -> np.ndarray:
    """Which pairs of lines would need a third if they were printed as bins that do not overlap."""
    found = np.zeros((len(lines), len(lines)), bool)
    for group in _sets_and_ramps(lines).values():
        for first, second in combinations(group, 2):
            if _cross(lines[first].terms[0], lines[second].terms[0]):
                found[first, second] = found[second, first] = True
    return found


def pieces(lines: Sequence[Line], present: Sequence[Line]) -> list[Line]:
    """The parts into which present main effects cut the lines that clash with them, which can stand beside them."""
    found, standing = [], _sets_and_ramps(present)
    for (score, column), group in _sets_and_ramps(lines).items():
        for new, old in product(group, standing.get((score, column), ())):
            term, other = lines[new].terms[0], present[old].terms[0]
            if _cross(term, other):
                found += [Line((term._replace(values=part),), score) for part in _parts(term, other)]
    return found


def _sets_and_ramps(lines: Sequence[Line]) -> dict[tuple[int, int], list[int]]:
    """The positions of the main effects that are sets or ramps, by score and column."""
    found = defaultdict(list)
    for index, (terms, score) in enumerate(lines):
        if len(terms) == 1 and terms[0].kind in ("in", "rising"):
            found[score, terms[0].column].append(index)
    return found


def _cross(one: Term, other: Term) -> bool:
    """Whether two sets overlap with neither inside the other, or two ramps overlap with no end in common."""
    if one.is_ramp:
        (low, high), (other_low, other_high) = one.values, other.values
        return low < other_high and other_low < high and low != other_low and high != other_high
    shared = len(set(one.values) & set(other.values))
    return 0 < shared < min(len(one.values), len(other.values))


def _parts(term: Term, other: Term) -> list[tuple[float, ...]]:
    """The ranges from an end of one ramp to an end of the other, or a set's categories in and out of the other."""
    if term.is_ramp:
        return [(min(own, end), max(own, end)) for own in term.values for end in other.values if own != end]
    inside = tuple(value for value in term.values if value in other.values)
    return [inside, tuple(value for value in term.values if value not in inside)]
