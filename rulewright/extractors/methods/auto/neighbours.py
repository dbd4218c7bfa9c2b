"""Columns that tell the class only together, as in parity, which no search by single gains would find.

If rules have missed nothing, a row's error says nothing about the error of the row most like it. That is tested as
in Moran (1950). Where it fails, columns are dropped for as long as nearest neighbours agree no less without them.
"""

from __future__ import annotations

import numpy as np

from rulewright.extractors.methods.auto.grid import Grid
from rulewright.extractors.methods.auto.losses import TINY, Softmax
from rulewright.extractors.methods.auto.terms import is_nominal
from rulewright.records.column import Column

ROWS, ASKED_ROWS = 2000, 700  # the rows that may be neighbours, and those of them whose neighbours are looked at
MOST_COLUMNS = 16  # With more, no row has a near neighbour.
MOST_JOINT_COLUMNS = 5  # A tree on more would not fit on a screen.
MOST_CATEGORIES = 12
SHUFFLE_SEED = 0x4E4E  # It is fixed, so that looking leaves the search's own random numbers as they were.
KEPT_AGREEMENT = 0.85  # A column is dropped if this share of the best agreement is left without it.
TIE_BREAK = 0.1
SIGNIFICANT = 4  # standard errors


def joint_columns(grid: Grid, target: Softmax, chances: np.ndarray) -> list[int]:
    """The few columns that tell what these chances, by class and row, have missed. Mostly there are none."""
    if len(grid.columns) > MOST_COLUMNS:
        return []
    rows = np.random.default_rng(SHUFFLE_SEED).permutation(grid.rows)[:ROWS]
    coordinates = [_coordinates(column, rows) for column in grid.columns]
    mass = target.mass[:, rows]
    weights = mass.sum(axis=0)
    if _agreement(coordinates, mass - weights * chances[:, rows]) < SIGNIFICANT:
        return []
    centred = mass - np.outer(mass.sum(axis=1), weights) / weights.sum()
    kept, best = list(range(len(coordinates))), _agreement(coordinates, centred)
    for column in range(len(coordinates)):
        others = [each for each in kept if each != column]
        without = _agreement([coordinates[each] for each in others], centred) if others else -np.inf
        if without > KEPT_AGREEMENT * best:
            kept, best = others, max(best, without)
    return kept if len(kept) <= MOST_JOINT_COLUMNS else []


def _agreement(coordinates: list[np.ndarray], errors: np.ndarray) -> float:
    """How far rows' errors go with those of their nearest neighbours, in standard errors."""
    # Each row's place in the shuffled order is a small coordinate too, or equal rows would all share one neighbour.
    places = np.linspace(0, TIE_BREAK, errors.shape[1])[:, None]
    points = np.hstack([*coordinates, places], dtype=np.float32)
    asked = points[:ASKED_ROWS]
    distances = (-2 * asked) @ points.T  # This leaves out each asked row's own length, which changes no order.
    distances += (points**2).sum(axis=1)
    np.fill_diagonal(distances, np.inf)
    products = (errors[:, :ASKED_ROWS] * errors[:, distances.argmin(axis=1)]).sum(axis=0)
    return float(products.sum() / np.sqrt((products**2).sum() + TINY))


def _coordinates(column: Column, rows: np.ndarray) -> np.ndarray:
    """By row, numbers between which distance means something: a rank, or a half for each of a few categories."""
    cells = np.nan_to_num(column.data[rows], nan=np.inf)
    if is_nominal(column):
        values, counts = np.unique(cells, return_counts=True)
        return (cells[:, None] == values[np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]]) / 2
    _, places, counts = np.unique(cells, return_inverse=True, return_counts=True)
    return ((np.cumsum(counts) - counts / 2) / len(rows))[places, None]
