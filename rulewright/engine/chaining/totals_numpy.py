"""The least or greatest number of each group, on numpy columns."""

from __future__ import annotations

import numpy as np

from rulewright.engine.chaining.expressions_numpy import doubles
from rulewright.engine.chaining.tables import IdTable, distinct
from rulewright.engine.chaining.tables_numpy import Index, take
from rulewright.engine.chaining.values import Values


def extremes(table: IdTable, values: Values, greatest: bool) -> IdTable:
    """At least the rows whose last column is the least, or the greatest, for their other columns."""
    if (amounts := doubles(table.columns[-1], values)) is None:
        return distinct(table)
    found = Index(table, table.width - 1)
    used, amounts = found.sizes > 0, amounts.take(found.order)
    best = (np.maximum if greatest else np.minimum).reduceat(amounts, found.starts[:-1][used])
    return IdTable(table.width, columns=take(table, found.order[amounts == np.repeat(best, found.sizes[used])]))


class BestByKey:
    """The best number so far for groups of one key, such as the nodes of a graph, in arrays by the key's id."""

    def __init__(self, values: Values, greatest: bool) -> None:
        self.values = values
        self.sign = -1 if greatest else 1  # Times this, the best amount is the least.
        self.size = 0  # the groups that have a value
        self.amounts, self.ids = np.empty(0), np.empty(0, np.int32)
        self._trial, self._chosen = np.empty(0), np.empty(0, np.intp)  # scratch space, by key

    def improve(self, offers: IdTable) -> IdTable | None:
        """The groups that these offers improve, with their new values. None if one is not a finite double."""
        keys, ids = offers.columns
        if (amounts := doubles(ids, self.values)) is None or np.isinf(amounts).any():
            return None
        self._make_room(keys)
        amounts *= self.sign
        better = np.flatnonzero(amounts < self.amounts.take(keys))
        np.minimum.at(self.amounts, keys.take(better), amounts.take(better))
        best = better[amounts.take(better) == self.amounts.take(keys.take(better))]
        self._chosen[keys.take(best)] = best  # Of equal offers, one stays written.
        best = best[self._chosen.take(keys.take(best)) == best]
        keys, ids = keys.take(best), ids.take(best)
        self.size += len(keys) - int(np.count_nonzero(self.ids.take(keys)))
        self.ids[keys] = ids
        return IdTable(2, columns=[keys, ids], unique=True)

    def may_improve(self, keys: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        """Which of these offers are neither beaten by another of them, nor matched by what their group has."""
        self._make_room(keys)
        amounts = amounts * self.sign
        best = self.amounts.take(keys)
        wanted = (amounts < best) | np.isinf(amounts)
        keys, amounts = keys[wanted], amounts[wanted]
        self._trial[keys] = np.inf
        np.minimum.at(self._trial, keys, amounts)
        wanted[wanted] = amounts == self._trial.take(keys)
        return wanted

    def _make_room(self, keys: np.ndarray) -> None:
        if keys.max() >= len(self.ids):
            more = int(keys.max()) + 1  # At least double, so that this is seldom needed.
            self.amounts = np.pad(self.amounts, (0, more), constant_values=np.inf)
            self.ids = np.pad(self.ids, (0, more))
            self._trial, self._chosen = np.empty(len(self.ids)), np.empty(len(self.ids), np.intp)

    def table(self) -> IdTable:
        keys = np.flatnonzero(self.ids).astype(np.int32)
        return IdTable(2, columns=[keys, self.ids.take(keys)], unique=True)
