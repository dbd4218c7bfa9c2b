"""Lines much like a score's own, but with one threshold or knot moved.

The search's grid has only a few round knots for each number. Offering it these lines lets it settle each one
anywhere, while it refits the other lines' weights to suit.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from rulewright.extractors.methods.auto.grid import Grid
from rulewright.extractors.methods.auto.lines import Line
from rulewright.extractors.methods.auto.terms import Term
from rulewright.extractors.training.thresholds import between

# A move passes between these shares of the rows. Its length is drawn on a log scale, so that some moves are fine.
SHORTEST_MOVE, LONGEST_MOVE = 0.01, 0.15
ROUNDING = 0.3  # It may be shorter or longer by this share, to end on a round number.


class Nearby:
    """Proposes moves for the lines of one grid."""

    def __init__(self, grid: Grid, rng: np.random.Generator) -> None:
        self.rng = rng
        self.sorted_cells = {
            index: np.sort(column.data[~np.isnan(column.data)])
            for index, column in enumerate(grid.columns)
            if not column.labels and column.attribute.type != "date"
        }
        self.may_ramp = {ramp.column for ramp in grid.ramps.widest}

    def lines(self, lines: Sequence[Line]) -> list[Line]:
        """Each of these lines, changed in one term, in a few ways for each term."""
        found = []
        for line in lines:
            for place, term in enumerate(line.terms):
                others = line.terms[:place] + line.terms[place + 1 :]
                found += [Line.of((*others, moved), line.score) for moved in self._terms(term)]
        return [line for line in found if line.is_readable]

    def _terms(self, term: Term) -> Iterator[Term]:
        """The term with each of its numbers moved down and up, and for a threshold a short ramp across it."""
        if not term.slope or term.column not in self.sorted_cells:
            return
        cells = self.sorted_cells[term.column]
        if term.is_ramp:
            low, high = term.values
            ranges = [(moved, high) for moved in self._either_side(cells, low)]
            ranges += [(low, moved) for moved in self._either_side(cells, high)]
        else:
            below, above = self._either_side(cells, term.values[0])
            yield term._replace(values=(below,))
            yield term._replace(values=(above,))
            ranges = [(below, above)] if term.column in self.may_ramp else []
        for low, high in ranges:
            # With no value strictly between its ends, a ramp is only a threshold.
            if np.searchsorted(cells, low, side="right") < np.searchsorted(cells, high):
                yield Term(term.column, "rising" if term.slope > 0 else "falling", (low, high))

    def _either_side(self, cells: np.ndarray, value: float) -> tuple[float, float]:
        """A round number some rows below a value, and one some rows above it."""
        below, above = len(cells) * np.exp(self.rng.uniform(math.log(SHORTEST_MOVE), math.log(LONGEST_MOVE), 2))
        first, last = np.searchsorted(cells, value), np.searchsorted(cells, value, side="right")
        return _round_cell(cells, int(first) - 1, -below), _round_cell(cells, int(last), above)


def _round_cell(cells: np.ndarray, start: int, rows: float) -> float:
    """The roundest number about so many rows from a position in the sorted cells."""
    ends = start + rows * np.array([1 - ROUNDING, 1 + ROUNDING])
    low, high = np.sort(cells[ends.astype(int).clip(0, len(cells) - 1)]).tolist()
    return between(math.nextafter(low, -math.inf), high)
