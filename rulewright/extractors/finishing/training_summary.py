"""What a rulebook's origin keeps of its training rows: enough to see drift, and no row itself."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from rulewright.extractors.training.dataset import Dataset, row_hashes
from rulewright.extractors.training.quantiles import systematic_sample
from rulewright.grammar.model import Value
from rulewright.grammar.origin import Bins, TrainingData
from rulewright.json_data import json_data
from rulewright.records.column import Column
from rulewright.records.inferring.attributes import is_rare

BINS = 10
COMMON_VALUES = 50
SAMPLED_ROWS = 50_000  # enough for deciles


def summarise(data: Dataset, used: Sequence[Column]) -> TrainingData:
    """The rows and classes of `data`, and the spread of the columns that the rules use."""
    sizes = [] if data.is_amount else np.bincount(data.y, minlength=len(data.classes)).tolist()
    by_class = class_weights(data.y, data.weights, data.classes)
    weights = None if by_class is None else np.array([weight for _, weight in by_class])[data.y]
    return TrainingData(
        rows=len(data),
        classes=tuple(zip(map(json_data, data.classes), sizes)),
        fingerprint=fingerprint(used),
        attributes={column.name: bins(column, weights) for column in used},
        class_weights=by_class,
        target=data.target,
    )


def class_weights(
    y: np.ndarray, weights: np.ndarray, classes: Sequence[Value]
) -> tuple[tuple[Value, float], ...] | None:
    """Each class's mean weight, if the weights undo oversampling. They add up to the effective number of rows.

    Such weights make the classes less even. Others, as when a rare class is weighted up, say which rows matter more,
    and the table is then a fair sample as it is.
    """
    if not classes or not np.ptp(weights):
        return None
    sizes, totals = np.bincount(y, minlength=len(classes)), np.bincount(y, weights, len(classes))
    if np.square(totals / totals.sum()).sum() <= np.square(sizes / sizes.sum()).sum():
        return None
    means = totals / np.maximum(sizes, 1)
    return tuple(zip(map(json_data, classes), (means * totals.sum() / (means @ totals)).tolist()))


def bins(column: Column, weights: np.ndarray | None = None) -> Bins:
    """A column's spread over its commonest values, or else its deciles and its special codes."""
    amounts = column.amounts().data
    known = ~np.isnan(amounts)
    cells = amounts[known]
    if column.labels:
        sizes = np.bincount(cells.astype(int))
        common = np.argsort(-sizes, kind="stable")[:COMMON_VALUES]
        # A rare value may point to a person, so it is kept only if the rules list it anyway.
        listed = set(column.attribute.values or compress(column.labels, ~is_rare(sizes)))
        listed |= {False, True} if column.attribute.type == "boolean" else set()
        labels = [column.labels[code] for code in np.sort(common)]
        found = Bins(labels=tuple(json_data(label) for label in labels if label in listed))
    else:
        sample = cells[:: 1 + len(cells) // SAMPLED_ROWS]
        if weights is not None and len(cells):
            sample = cells[systematic_sample(weights[known], SAMPLED_ROWS)]
        deciles = np.quantile(sample, np.arange(1, BINS) / BINS, method="lower") if len(cells) else cells
        codes = column.attribute.code_values
        coded = tuple(zip(codes, count_codes(column, codes, weights)))
        found = Bins(edges=tuple(np.unique(deciles).tolist()), negative=bool((cells < 0).any()), codes=coded or None)
        if len(cells):
            found = replace(found, low=float(cells.min()), high=float(cells.max()))
    return replace(found, counts=tuple(count(column, found, weights).tolist()))


def count(column: Column, bins: Bins, weights: np.ndarray | None = None) -> np.ndarray:
    """The column's rows in each of these bins, in the order of `Bins.counts`."""
    gaps, codes = np.isnan(column.data), [code for code, _ in bins.codes or ()]
    binned = ~gaps & ~np.isin(column.data, codes)
    cells = column.data[binned]
    if bins.labels is not None:
        size, places = len(bins.labels), {value: index for index, value in enumerate(bins.labels)}
        bin_of_label = np.array([places.get(json_data(label), size) for label in column.labels], dtype=int)
        where = bin_of_label[cells.astype(int)]
    else:
        edges = bins.edges or ()
        size, where = len(edges), np.searchsorted(edges, cells)
    sizes = np.bincount(where, None if weights is None else weights[binned], size + 1)
    return np.append(sizes.round().astype(int), _rows(gaps, weights))


def count_codes(column: Column, codes: Iterable[float], weights: np.ndarray | None = None) -> list[int]:
    """The column's rows with each of these special codes."""
    return [_rows(column.data == code, weights) for code in codes]


def _rows(chosen: np.ndarray, weights: np.ndarray | None) -> int:
    return int(np.count_nonzero(chosen)) if weights is None else round(weights[chosen].sum())


def fingerprint(columns: Iterable[Column]) -> str:
    """A hash of these columns' rows, whatever the order of the rows and columns."""
    return hashlib.sha256(np.sort(row_hashes(columns)).tobytes()).hexdigest()[:16]
