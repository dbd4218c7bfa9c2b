"""Hard dependencies: values of two columns that never meet, though chance alone would have brought them together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import log
from typing import Any

import numpy as np

from rulewright.extractors.actions.bitsets import Level
from rulewright.extractors.actions.items import Items
from rulewright.extractors.actions.tables import Table
from rulewright.grammar import build
from rulewright.grammar import model as m

FALSE_ALARMS = 0.01  # the chance that independent columns show any dependency at all
ALL_BUT_CERTAIN = 1 - 1e-9  # in place of 1, whose complement has no logarithm

Banned = dict[tuple[int, int], np.ndarray]  # for two columns, the earlier first: which of their values cannot meet


def dependencies(table: Table, columns: Sequence[Items]) -> list[m.Claim]:
    """Constraints that every row meets, each between a flexible attribute and another of these columns."""
    columns = [each for each in map(_with_gap, columns) if len(each.values) > 1]
    flexible = [each.attribute.flexible for each in columns]
    pairs = [(i, j) for i in range(len(columns)) for j in range(i + 1, len(columns)) if flexible[i] or flexible[j]]
    if not pairs:
        return []
    tables = _cross_tables(table, columns, pairs)
    # Each pair of values is tested from either side, alone and as the only one that a value is seen with.
    log_threshold = log(FALSE_ALARMS / (4 * sum(counts.size for counts in tables)))
    banned = {
        pair: _significant_zeros(counts, log_threshold) | _significant_zeros(counts.T, log_threshold).T
        for pair, counts in zip(pairs, tables)
    }
    for (i, j), flags in banned.items():  # A gap says nothing of what a record is, so it is never ruled out.
        one, two = ([value is not None for value in columns[end].values] for end in (i, j))
        flags &= np.outer(one, two)
    banned = {pair: flags for pair, flags in banned.items() if flags.any()}
    for pair in reversed(list(banned)):
        if _is_implied(pair, banned, columns):
            del banned[pair]
    return [claim for (i, j), flags in banned.items() for claim in _claims(columns[i], columns[j], flags)]


def _with_gap(items: Items) -> Items:
    """With None as one more value, since a blank is often how a table says that an add-on does not apply."""
    if not items.attribute.optional:
        return items
    values: Any = (*items.values, None)
    return replace(
        items, values=values, lookup=np.where(items.lookup < 0, len(items.values), items.lookup.astype(np.int16))
    )


def _cross_tables(table: Table, columns: Sequence[Items], pairs: list[tuple[int, int]]) -> list[np.ndarray]:
    """For each pair of columns, the rows that hold each pair of their values."""
    sizes = [len(each.values) for each in columns]
    items = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    singles = Level(np.zeros(sum(sizes), np.intp), np.arange(sum(sizes)))
    doubles = Level(
        np.concatenate([np.repeat(items[i], sizes[j]) for i, j in pairs]),
        np.concatenate([np.tile(items[j], sizes[i]) for i, j in pairs]),
    )
    every_row = replace(columns[0], lookup=np.zeros_like(columns[0].lookup))
    with table.counter(columns, every_row) as count:
        counts = count([singles, doubles])[:, 0]
    parts = np.split(counts, np.cumsum([sizes[i] * sizes[j] for i, j in pairs])[:-1])
    return [part.reshape(sizes[i], sizes[j]) for part, (i, j) in zip(parts, pairs)]


def _significant_zeros(counts: np.ndarray, log_threshold: float) -> np.ndarray:
    """The zeros whose log-probability, were the rows' values independent of the columns', is below a threshold."""
    zero = counts == 0
    if not zero.any():
        return zero
    share = counts.sum(axis=0) / max(counts.sum(), 1)
    # A value that is only ever seen with one other has avoided all the rest at once.
    avoided = np.where((~zero).sum(axis=1, keepdims=True) == 1, (zero @ share)[:, None], share)
    log_probability = counts.sum(axis=1, keepdims=True) * np.log1p(-np.minimum(avoided, ALL_BUT_CERTAIN))
    return zero & (share > 0) & (log_probability < log_threshold)


def _is_implied(pair: tuple[int, int], banned: Banned, columns: Sequence[Items]) -> bool:
    """Whether some third column has no value that could go with any of the banned pairs."""
    for third, column in enumerate(columns):
        links = [(min(end, third), max(end, third)) for end in pair]
        if all(link in banned for link in links) and not column.attribute.open:
            one, two = (~banned[link] if link[1] == third else ~banned[link].T for link in links)
            if not (one @ two.T & banned[pair]).any():
                return True
    return False


def _claims(one: Items, two: Items, banned: np.ndarray) -> list[m.Claim]:
    """A constraint for each group of the first column's values that rule out the same ones of the second."""
    groups: dict[tuple[bool, ...], list] = {}
    for value, row in zip(one.values, banned.tolist()):
        groups.setdefault(tuple(row), []).append(value)
    claims = []
    for row, values in groups.items():
        ruled_out: list = [value for value, flag in zip(two.values, row) if flag]
        allowed: list = [value for value, flag in zip(two.values, row) if not flag]
        then: m.Condition
        if not ruled_out:
            continue
        if two.attribute.optional:  # Only a negation lets a gap through.
            then = m.Not(build.one_of(two.name, ruled_out))
        elif len(allowed) == 1 and (len(ruled_out) > 1 or not two.attribute.values):
            then = build.one_of(two.name, allowed)
        elif len(ruled_out) == 1:
            then = build.compare(two.name, "!=", ruled_out[0])
        else:
            then = m.Not(build.one_of(two.name, ruled_out))
        claims.append(m.Claim("constraint", build.one_of(one.name, values), then))
    return claims
