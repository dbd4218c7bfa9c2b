"""What a rulebook's origin keeps of its training rows: enough to see drift, and no row itself."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rulewright.json_data import json_data
from rulewright.records.column import Column

BINS = 10
COMMON_VALUES = 50


def bins(column: Column) -> dict[str, Any]:
    """A column's bins, as its commonest `values` or the `edges` of its deciles, and their `counts`.

    For numbers, `negative` says whether any is below 0.
    """
    cells = column.data[~np.isnan(column.data)]
    found: dict[str, Any]
    if column.labels:
        common = np.argsort(-np.bincount(cells.astype(int)), kind="stable")[:COMMON_VALUES]
        listed = set(column.attribute.values or column.labels)
        found = {
            "values": [json_data(column.labels[code]) for code in np.sort(common) if column.labels[code] in listed]
        }
    else:
        sample = cells[:: 1 + len(cells) // 50_000]
        deciles = np.quantile(sample, np.arange(1, BINS) / BINS, method="lower") if len(cells) else cells
        found = {"edges": np.unique(deciles).tolist(), "negative": bool((cells < 0).any())}
    return found | {"counts": count(column, found).tolist()}


def count(column: Column, bins: Mapping[str, Any]) -> np.ndarray:
    """The rows in each bin (a value, or up to and with an edge), then all other rows with a value, then the gaps."""
    cells = column.data[~np.isnan(column.data)]
    if "values" in bins:
        size, places = len(bins["values"]), {value: index for index, value in enumerate(bins["values"])}
        where = np.array([places.get(json_data(label), size) for label in column.labels], dtype=int)[cells.astype(int)]
    else:
        size, where = len(bins["edges"]), np.searchsorted(bins["edges"], cells)
    return np.append(np.bincount(where, minlength=size + 1), len(column.data) - len(cells))


def fingerprint(columns: Iterable[Column]) -> str:
    """A hash of these columns' rows, whatever the order of the rows and columns."""
    return hashlib.sha256(np.sort(row_hashes(columns)).tobytes()).hexdigest()[:16]


def row_hashes(columns: Iterable[Column]) -> np.ndarray:
    """A number for each row, which equal rows share."""
    rows = np.zeros(1, dtype=np.uint64)
    for column in sorted(columns, key=lambda column: column.name):
        cells = column.data + 0.0
        if column.labels:
            codes = [int(hashlib.sha256(str(label).encode()).hexdigest()[:12], 16) for label in column.labels]
            cells = np.array([*codes, np.nan])[np.nan_to_num(cells, nan=-1).astype(int)]
        rows = (rows ^ np.nan_to_num(cells, nan=np.pi).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        rows ^= rows >> np.uint64(29)
    return rows
