"""Cutting a score into grades: the bands that keep most of what it tells, by Fisher's (1958) dynamic programme."""

from __future__ import annotations

import math
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from rulewright.arguments import check_count
from rulewright.extractors.cards.points import plain
from rulewright.extractors.finishing.grade_names import stated
from rulewright.extractors.training.quantiles import equal_bands
from rulewright.extractors.training.thresholds import between
from rulewright.grammar import model as m
from rulewright.grammar.build import compare

FEWEST_ROWS = 20  # in a grade
MOST_USUAL, MOST_GRADES = 8, len(ascii_lowercase)
PLACES = 100  # Cuts are sought among this many quantiles of the score.
STANDARD_ERRORS = 1.96  # A chance contradicts its counts if it lies outside their 95% interval.
CONTRADICTION = 1.0  # The cost of that. All the entropy of two classes is under one nat, so this outweighs it.
TINY = 1e-12  # in place of a divisor of 0
FINE_DIGITS = 5  # of a chance that its usual two or three would take outside that interval


class _Path(NamedTuple):
    cost: float
    inner_edges: list[int]


class Scored(NamedTuple):
    """Rows, each with its score, its chance of the class that points favour, and whether it has that class."""

    score: np.ndarray
    chance: np.ndarray
    favoured: np.ndarray
    weights: np.ndarray


def within_counts(chance: np.ndarray, hits: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each chance, moved if need be into Wilson's (1927) interval for its counts."""
    rows, square = np.maximum(rows, TINY), STANDARD_ERRORS**2
    middle = (hits + square / 2) / (rows + square)
    reach = STANDARD_ERRORS * np.sqrt(np.maximum(hits * (rows - hits), 0) / rows + square / 4) / (rows + square)
    return np.clip(chance, middle - reach, middle + reach)


def stated_within_counts(chance: float, hits: float, rows: float) -> float:
    """A chance as it is printed, with further digits only where rounding would take it outside the counts' interval."""

    def inside(value: float) -> float:
        return float(within_counts(np.array(value), np.array(hits), np.array(rows)))

    short = stated(inside(chance))
    if inside(short) == short:
        return short
    inwards = math.ceil if inside(short) > short else math.floor
    return inwards(inside(short) * 10**FINE_DIGITS) / 10**FINE_DIGITS


def check_grades(count: int | None) -> None:
    if count is not None:
        check_count("grades", count, 2, MOST_GRADES)


def grade_cuts(rows: Scored, cutoff: float | None, count: int | None) -> list[float]:
    """The rising scores at which grades start, of which `cutoff` is one. Too few rows give fewer than `count` grades.

    A grade has `FEWEST_ROWS`, unless the cut-off itself leaves fewer on one side. Wherever the rows allow it, its mean
    chance agrees with its counts.
    """
    values, places, sizes = np.unique(rows.score, return_inverse=True, return_counts=True)
    bands = equal_bands(sizes, PLACES) if len(values) > PLACES else np.arange(len(values))
    # A grade may start at the edge of any band, and must start at the cut-off.
    forced = int(np.searchsorted(values, cutoff)) if cutoff is not None else 0
    edges = np.unique([0, forced, len(values), *(np.flatnonzero(np.diff(bands)) + 1)])

    cost, sizes_of_spans = _costs_of_spans(rows, places, edges)
    starts, stops = edges[:, None], edges[None, :]
    is_whole_side = np.isin(starts, (0, forced)) & np.isin(stops, (forced, len(values))) & (sizes_of_spans > 0)
    is_too_small = (sizes_of_spans < FEWEST_ROWS) & ~is_whole_side
    crosses_cutoff = (starts < forced) & (forced < stops)
    cost[is_too_small | crosses_cutoff] = np.inf

    options = _cheapest_paths(cost, count or _usual_count(rows.favoured))
    chosen = options[-1]
    if not count:  # Fewer grades are better than one that contradicts its counts.
        chosen = min(reversed(options), key=lambda option: option.cost // CONTRADICTION)
    cuts = [between(*values[edge - 1 : edge + 1].tolist()) for edge in edges[chosen.inner_edges] if edge != forced]
    return sorted(cuts if cutoff is None else [*cuts, cutoff])


def _costs_of_spans(rows: Scored, places: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For a grade from each edge up to each other: its part of the classes' entropy, and its rows.

    `places` has each row's position among the distinct scores, and `edges` are such positions too.
    """

    def sums(by_row: np.ndarray | None) -> np.ndarray:
        below = np.append(0, np.bincount(places, by_row).cumsum())[edges]
        return below[None, :] - below[:, None]

    size, weight = sums(None), np.maximum(sums(rows.weights), TINY)
    chance = (sums(rows.weights * rows.chance) / weight).clip(0, 1)
    hits = size * sums(rows.weights * rows.favoured) / weight
    entropy = weight / rows.weights.sum() * (entr(chance) + entr(1 - chance))
    return entropy + CONTRADICTION * (within_counts(chance, hits, size) != chance), size


def _usual_count(favoured: np.ndarray) -> int:
    """More grades for more rows of the rarer class: 3 for 100 of them, and 8 from about 600."""
    rarer = min(favoured.sum(), len(favoured) - favoured.sum())
    return int(np.clip(math.sqrt(rarer) / 3, 2, MOST_USUAL))


def _cheapest_paths(cost: np.ndarray, most: int) -> list[_Path]:
    """For each number of spans that can lead from the first edge to the last, the least cost and its inner edges."""
    total = cost[0]
    paths: list[list[int]] = [[] for _ in total]
    found = []
    for _ in range(most):
        if np.isfinite(total[-1]):
            found.append(_Path(float(total[-1]), paths[-1]))
        through = total[:, None] + cost
        total = through.min(axis=0)
        paths = [[*paths[last], last] for last in through.argmin(axis=0).tolist()]
    return found


def grade_rules(score: str, cuts: list[float], cutoff: float, favoured: m.Value, other: m.Value) -> m.Rules:
    """`grade_a` and so on, from the highest score down. Those from `cutoff` up give the favoured class."""
    rules = []
    for position, start in enumerate([*reversed(cuts), -math.inf]):
        when = compare(score, ">=", plain(start)) if start > -math.inf else None
        name = f"grade_{ascii_lowercase[position] if position < MOST_GRADES else position + 1}"
        rules.append(m.Rule(when, favoured if start >= cutoff else other, name))
    return tuple(rules)
