"""From fitted weights to a score as people read one: round points, by attribute, in bins that do not overlap."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rulewright.extractors.methods.auto.fitting import quadratic, with_intercepts
from rulewright.extractors.methods.auto.grid import Grid
from rulewright.extractors.methods.auto.lines import Line, design, share_for_a_gap
from rulewright.extractors.methods.auto.losses import AmountLoss
from rulewright.extractors.methods.auto.stepwise import Card
from rulewright.extractors.methods.auto.terms import Term, condition, plain_number
from rulewright.extractors.training.thresholds import between, significant
from rulewright.grammar import model as m
from rulewright.records.column import Column

# What rounding may lose: this many nats, and this share of what the lines explain, or of what they leave if less.
ROUNDING_NATS, ROUNDING_SHARE = 0.1, 0.003
# The points that the strongest line may have, of which the fewest that lose no more than that are taken.
TOP_POINTS = np.array([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16, 18, 20, 25, 30, 40, 50, 75, 99, 200, 500])
RAMP_SIZE = 0.25  # A ramp need not have whole points, so this share of its weight counts in finding the strongest.
DIGITS_FROM = np.array([0, 10, 99, 999])  # A slope has one more digit as the top points reach each of these.
MOST_AMOUNT_DIGITS = 6
GAP_SLACK = 0.1  # in log odds, or as a share of an amount's usual error


class Points(NamedTuple):
    """For each line, the points that it gives in full, and the points for each unit of the fitted output."""

    by_line: dict[Line, float]
    scale: float
    slack: float  # the points by which a gap's line may be moved to be round


def round_points(grid: Grid, card: Card) -> Points:
    """The smallest whole points that lose next to nothing. For an amount, the roundest figures in its own units."""
    card = _with_ramps_apart(card)
    loss, intercepts = card.loss, len(card.fit.intercepts)
    at = loss.derivatives(card.fit.outputs)
    _, hessian = quadratic(loss, design(grid, card.lines), at)
    covariance = np.linalg.inv(hessian + np.diag(with_intercepts(loss, card.ridge)))[intercepts:, intercepts:]
    sizes = np.abs(card.fit.weights) * [RAMP_SIZE if line.has_ramp else 1 for line in card.lines]
    strongest = max(sizes.max(), 1e-12)

    # Every scale is tried at once. A scale is the whole points for each unit of weight, and a point is worth a step.
    scales, steps = TOP_POINTS / strongest, np.ones(len(TOP_POINTS))
    if isinstance(loss, AmountLoss):
        steps = 10.0 ** (np.floor(np.log10(strongest * loss.output_unit)) - np.arange(MOST_AMOUNT_DIGITS))
        scales = loss.output_unit / steps
    digits = np.searchsorted(DIGITS_FROM, scales * strongest * 1.001, side="right")  # The factor clears binary dust.
    points, lost = _rounded(card, covariance, scales, digits)

    explained = max(min(loss.null - card.fit.loss, card.fit.loss), 0)
    allowed = ROUNDING_NATS * loss.dispersion(at) + ROUNDING_SHARE * explained
    best = int(np.argmax(lost <= max(lost.min(), allowed)))
    by_line = {line: each for line, each in zip(card.lines, (points[best] * steps[best]).tolist()) if each}
    scale = float(scales[best] * steps[best])
    return Points(by_line, scale, GAP_SLACK * scale * loss.dispersion(at) ** 0.5)


def _rounded(card: Card, covariance: np.ndarray, scales: np.ndarray, digits: np.ndarray) -> tuple[np.ndarray, ...]:
    """The round points by scale and line, and the loss that rounding adds at each scale.

    Each weight is rounded in turn and the others make up for it, as in Babai's nearest plane method (1986).
    """
    weights, is_test = card.fit.weights, np.array([not line.has_ramp for line in card.lines])
    wanted = np.outer(scales, weights)
    points, lost = np.zeros_like(wanted), np.zeros(len(scales))
    for index in np.lexsort((np.abs(weights), is_test)):  # ramps and then tests, each from the weakest up
        sign = np.sign(weights[index])  # It is kept, for the sake of monotone effects.
        size = wanted[:, index] * sign
        if is_test[index]:
            points[:, index] = sign * np.maximum(1, size.round())
        else:
            width = _width(card.lines[index])
            slopes = [significant(max(each, 0) / width, count) for each, count in zip(size, digits)]
            points[:, index] = sign * width * np.array(slopes)
        error, variance = wanted[:, index] - points[:, index], covariance[index, index]
        lost += (error / scales) ** 2 / (2 * variance)
        wanted = wanted - np.outer(error, covariance[index] / variance)
        covariance = covariance - np.outer(covariance[index], covariance[index] / variance)
    return points, lost


def _with_ramps_apart(card: Card) -> Card:
    """The same score, with ramps that overlap cut into the ranges that are printed, so that those get round slopes."""
    weights: dict[Line, float] = defaultdict(float)
    ridges: dict[Line, float] = {}
    ramps = [line for line in card.lines if len(line.terms) == 1 and line.has_ramp]
    for line, weight, ridge in zip(card.lines, card.fit.weights, card.ridge):
        parts = [line]
        if line in ramps:
            (ramp,) = line.terms
            beside = [
                each.terms[0] for each in ramps if (each.score, each.terms[0].column) == (line.score, ramp.column)
            ]
            knots = sorted(
                {knot for each in beside for knot in each.values if ramp.values[0] <= knot <= ramp.values[1]}
            )
            parts = [Line((ramp._replace(values=ends),), line.score) for ends in pairwise(knots)]
        for part in parts:
            weights[part] += weight * _width(part) / _width(line)
            ridges[part] = ridge
    fit = card.fit._replace(weights=np.array(list(weights.values())))
    return replace(card, lines=tuple(weights), fit=fit, ridge=np.array(list(ridges.values())))


def score_lines(grid: Grid, points: dict[Line, float], slack: float) -> list[m.Line]:
    """The lines of one score: each attribute's together, the strongest attribute first, and products last.

    They add up to the points of the lines that are given, apart from a constant.
    """
    by_column: dict[int, dict[Term, float]] = defaultdict(dict)
    effects: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(grid.rows))
    products = []
    for (line, each), values in zip(points.items(), design(grid, list(points)).x):
        if len(line.terms) > 1:
            products.append((-abs(each) * values.std(), line, each))
        else:
            by_column[line.terms[0].column][line.terms[0]] = each
            effects[line.terms[0].column] += each * values
    strongest = sorted(by_column, key=lambda column: -effects[column].std())
    lines = [line for column in strongest for line in _attribute_lines(grid, column, by_column[column], slack)]
    return lines + [_product(grid.columns, line, each) for _, line, each in sorted(products)]


def _attribute_lines(grid: Grid, column: int, points: dict[Term, float], slack: float) -> Iterator[m.Line]:
    """One attribute's main effects, and lastly a line for its gaps if it has any."""
    columns = grid.columns
    if grid.gaps[column] and not grid.gap_lines:
        # A gap was fitted as adding nothing, which stays true only while each line keeps its own form.
        yield from (_product(columns, Line((term,)), each) for term, each in sorted(points.items()))
        return
    gap = sum(each * share_for_a_gap(grid, Line((term,))) for term, each in points.items())
    gap += points.get(Term(column, "missing"), 0)

    # A gap adds nothing in the lines below, so whatever they add to every known value is added to the gap's own line.
    ramps = {term.values: each / _width(Line((term,))) for term, each in points.items() if term.is_ramp}
    for low, high in pairwise(sorted({knot for ends in ramps for knot in ends})):
        slope = tidy(sum(each for (start, end), each in ramps.items() if start <= low and high <= end))
        if slope:
            gap += slope * low
            yield m.Line(times(slope, _clipped(columns[column], low, high)))

    steps = sorted((term, each) for term, each in points.items() if term.is_threshold)
    if steps:
        levels = np.cumsum([0, *(each for _, each in steps)])
        gap -= levels.min()
        yield _bins(grid, [term for term, _ in steps], [tidy(each) for each in levels - levels.min()])

    by_category: dict[float, float] = defaultdict(float)
    for term, each in points.items():
        for code in term.values if term.kind == "in" else ():
            by_category[code] = tidy(by_category[code] + each)
    if len(columns[column].labels) == 2 and len(by_category) == 1 and min(by_category.values()) < 0:
        ((code, level),) = by_category.items()  # The other of two categories spares a minus sign.
        by_category, gap = {1 - code: -level}, gap - level
    for level in sorted(set(by_category.values()) - {0}, reverse=True):
        codes = tuple(sorted(code for code, each in by_category.items() if each == level))
        yield m.Line(m.Const(level), condition(columns, (Term(column, "in", codes),)))

    if grid.gaps[column]:
        rounded = between(gap - slack, gap + slack)
        yield m.Line(m.Const(tidy(rounded)), condition(columns, (Term(column, "missing"),)))


def _bins(grid: Grid, thresholds: list[Term], levels: list[float]) -> m.Line:
    """Points that change at these rising thresholds: a plain line for one, and else a table from the lowest bin up."""
    columns, column = grid.columns, thresholds[0].column
    if len(thresholds) == 1:
        test = thresholds[0] if levels[1] else thresholds[0].opposite()
        return m.Line(m.Const(max(levels)), condition(columns, (test,)))
    rules = [m.Rule(condition(columns, (test.opposite(),)), level) for test, level in zip(thresholds, levels)]
    if not grid.gaps[column]:
        rules.append(m.Rule(None, levels[-1]))
    elif levels[-1]:
        rules.append(m.Rule(condition(columns, (thresholds[-1],)), levels[-1]))
    return m.Line(m.Block(tuple(rules)))


def _product(columns: Sequence[Column], line: Line, points: float) -> m.Line:
    factors: list[m.Expr] = []
    for term in line.terms:
        if term.is_ramp:
            low, high = term.values
            factor: m.Expr = _clipped(columns[term.column], low, high)
            if term.kind == "falling" and not high:
                points = -points
            elif term.kind == "falling":
                factor = m.Arith((m.Const(plain_number(high)), factor), "-")
            factors.append(plus(factor, -low) if term.kind == "rising" else factor)
    return m.Line(times(tidy(points / _width(line)), *factors), condition(columns, line.terms))


def _clipped(column: Column, low: float, high: float) -> m.Call:
    return m.Call("clip", (m.Name(column.name), m.Const(plain_number(low)), m.Const(plain_number(high))))


def _width(line: Line) -> float:
    """The product of the ranges of a line's ramps: its points in full over its points for each unit."""
    return float(np.prod([term.values[1] - term.values[0] for term in line.terms if term.is_ramp]))


def times(number: float, *factors: m.Expr) -> m.Expr:
    operands = factors if number == 1 and factors else (m.Const(number), *factors)
    return m.Arith(operands, "*" * (len(operands) - 1)) if len(operands) > 1 else operands[0]


def plus(value: m.Expr, number: float) -> m.Expr:
    return m.Arith((value, m.Const(plain_number(abs(number)))), "+" if number > 0 else "-") if number else value


def tidy(number: float) -> float:
    """A sum of round numbers, without its binary dust."""
    return plain_number(significant(number, 11))
