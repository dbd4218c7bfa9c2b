"""A score's lines as the columns of a regression, and fitted coefficients as its lines again."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from rulewright.errors import DataError
from rulewright.extractors.cards.points import Part, factors, is_base, plain, with_factors
from rulewright.extractors.measuring.decided import Decided
from rulewright.extractors.training.thresholds import significant
from rulewright.grammar import model as m
from rulewright.grammar.text.printer import show

MOST_PARTS = 500  # Each takes a pass over the table, and a column of the regression.
SLOPE_DIGITS = 3  # significant ones, in the factor of a number
RIDGE = 2.0  # Before the data, an effect has a standard deviation of 0.7 in log odds: a doubling of the odds.
COARSEST = 1 / 4  # Points are rounded to at most this much log odds.


@dataclass(frozen=True, eq=False)
class Design:
    """`values` has a row for each part of `lines`: what it adds to each record if its factor is 1."""

    score: m.Score
    lines: list[m.Line]  # all but the base points
    spans: list[slice]  # each line's parts
    parts: list[Part]
    values: np.ndarray

    @classmethod
    def of(cls, table: Decided, name: str) -> Design:
        score = table.rulebook.scores[name]
        lines = [line for line in score.lines if not is_base(line)]
        parts = factors(*lines)
        if len(parts) > MOST_PARTS:
            raise DataError(f'"{name}" has {len(parts):,} points to fit, and a refit takes at most {MOST_PARTS}.')
        spans: list[slice] = []
        probes = []
        for line in lines:
            size, start = len(factors(line)), spans[-1].stop if spans else 0
            spans.append(slice(start, start + size))
            # The line with 1 for one part and 0 for the others gives that part's column.
            probes += [(with_factors(line, unit),) for unit in np.eye(size).tolist()]
        # One of several classes may have a score of base points alone.
        values = table.sums(probes)[:, table.usable] if probes else np.empty((0, table.usable.sum()))
        for line, span in zip(lines, spans):
            if not np.isfinite(values[span]).all():
                raise DataError(f"This line is infinite for some rows, so it cannot be fitted: {show(line)}")
        return cls(score, lines, spans, parts, values)

    @property
    def spreads(self) -> np.ndarray:
        """Each part's unit, in which one prior suits all: 1 for points, and the standard deviation for a number."""
        deviations = self.values.std(axis=1)
        is_number = np.array([part.rest is not None for part in self.parts], dtype=bool)
        return np.where(is_number & (deviations > 0), deviations, 1.0)

    def is_table(self, position: int) -> bool:
        """Whether a line is a table of plain points in which every record has a bin."""
        line, parts = self.lines[position], self.parts[self.spans[position]]
        if not isinstance(line.points, m.Block) or line.when or any(part.rest for part in parts):
            return False
        return all(not isinstance(rule.then, m.Block) for rule in line.points.rules) and not line.points.rules[-1].when

    def rounded(self, points: np.ndarray, digits: int) -> np.ndarray:
        """The points as they are to be printed. Each table's worst bin has 0, so all its points are earned."""
        points = points.copy()
        for position, span in enumerate(self.spans):
            if self.is_table(position):
                points[span] -= points[span].min()
        pairs = zip(self.parts, points.tolist())
        return np.array([significant(each, SLOPE_DIGITS) if part.rest else round(each, digits) for part, each in pairs])

    def written(self, points: np.ndarray, base: float) -> m.Score:
        """The score with these points. The base stands in its first line of base points, and any others are 0."""
        fitted = (with_factors(line, points[span].tolist()) for line, span in zip(self.lines, self.spans))
        lines = []
        for line in self.score.lines:
            if is_base(line):
                lines.append(with_factors(line, [base]))
                base = 0
            else:
                lines.append(next(fitted))
        if base:  # The score had no such line.
            lines.insert(0, m.Line(m.Const(plain(base))))
        return replace(self.score, lines=tuple(lines))


def digits_for(factor: float, coarsest: float = COARSEST) -> int:
    """The decimals that points need, where so many make one unit of log odds."""
    return max(0, math.ceil(-math.log10(abs(factor) * coarsest)))
