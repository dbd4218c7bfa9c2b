"""The operations of `tables`, on numpy columns."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, pairwise, repeat
from typing import Any

import numpy as np

from rulewright.engine.chaining.tables import Factor, IdTable, Rank
from rulewright.engine.chaining.values import EXACT, MISSING, Row, Values

PIECE = 1 << 16  # rows that a join hands on at a time: few enough to stay in cache, and to bound memory
DENSE = 16  # Keys with up to so many possible values for each row may be positions in an array.
SCANNED = 1000  # A table with so many rows for each one that is looked up in it may be scanned,
SCANS = 24  # so many times, before it gets an index.

# Each is a bit, so that one `or` over a column says which of them it holds.
GAP, BOOLEAN, INTEGER, NUMBER, TEXT, OTHER = (1 << bit for bit in range(6))
_KINDS = {type(None): GAP, bool: BOOLEAN, int: INTEGER, float: NUMBER, str: TEXT}


def to_column(ids: Sequence[int]) -> np.ndarray:
    return np.fromiter(ids, np.int32, len(ids))


def to_columns(rows: Sequence[Row], width: int) -> list[np.ndarray]:
    flat = np.fromiter(chain.from_iterable(rows), np.int32, len(rows) * width)
    return list(flat.reshape(len(rows), width).T.copy())


def kinds(listed: Sequence[Any]) -> np.ndarray:
    found = np.fromiter(map(_KINDS.get, map(type, listed), repeat(OTHER)), np.uint8, len(listed))
    whole = np.flatnonzero(found == INTEGER)
    found[whole[np.abs(objects(listed).take(whole)) > EXACT]] = OTHER
    return found


def numbers(listed: Sequence[Any]) -> np.ndarray:
    """Each value that a double holds, and NaN for the others."""
    if set(map(type, listed)) == {float}:
        return np.array(listed)
    found, held = np.full(len(listed), np.nan), np.flatnonzero(kinds(listed) & (INTEGER | NUMBER))
    found[held] = objects(listed).take(held)
    return found


def objects(listed: Sequence[Any]) -> np.ndarray:
    return np.fromiter(listed, object, len(listed))


def view(values: Values, convert: Callable[[Sequence[Any]], np.ndarray]) -> np.ndarray:
    """`convert` of every value, by id. Only values that are new since the last call are converted."""
    known = values.views.setdefault(convert, convert(()))
    if len(known) < len(values.listed):
        known = values.views[convert] = np.concatenate((known, convert(values.listed[len(known) :])))
    return known


def take(table: IdTable, chosen: np.ndarray, positions: Sequence[int] | None = None) -> list[np.ndarray]:
    return [
        table.columns[at].take(chosen, mode="wrap") for at in (range(table.width) if positions is None else positions)
    ]


def where(table: IdTable, mask: np.ndarray) -> IdTable:
    if mask.all():
        return table
    return IdTable(table.width, columns=take(table, np.flatnonzero(mask)), unique=table.unique)


def concat(parts: Sequence[IdTable]) -> IdTable:
    return IdTable(parts[0].width, columns=[np.concatenate(each) for each in zip(*(part.columns for part in parts))])


def _bits(columns: Sequence[np.ndarray]) -> list[int]:
    # One more than is there, so that `_pack` can give larger ids a value that matches nothing.
    return [(int(column.max()) + 1).bit_length() for column in columns]


def _pack(columns: Sequence[np.ndarray], bits: Sequence[int], foreign: bool = False) -> np.ndarray:
    """One sortable key for each row: an integer where `bits` fit in one, and otherwise its bytes."""
    if sum(bits) > 63:
        return np.stack(columns, axis=1).astype(">i4").view(f"S{4 * len(columns)}").ravel()
    if foreign:
        columns = [np.minimum(column, (1 << width) - 1) for column, width in zip(columns, bits)]
    keys = columns[0].astype(np.int64)
    for column, width in zip(columns[1:], bits[1:]):
        keys <<= width
        keys |= column
    return keys


def _unpack(keys: np.ndarray, bits: Sequence[int]) -> list[np.ndarray]:
    if sum(bits) > 63:
        return list(keys.view(">i4").reshape(len(keys), len(bits)).T.astype(np.int32, order="C"))
    return [((keys >> sum(bits[at + 1 :])) & ((1 << width) - 1)).astype(np.int32) for at, width in enumerate(bits)]


def _firsts(keys: np.ndarray) -> np.ndarray:
    """Where each run of equal keys starts."""
    return np.flatnonzero(np.concatenate(([True], keys[1:] != keys[:-1])))


def distinct(table: IdTable) -> IdTable:
    bits = _bits(table.columns)
    keys = np.sort(_pack(table.columns, bits))
    return IdTable(table.width, columns=_unpack(keys.take(_firsts(keys)), bits), unique=True)


class SortedSet:
    """A set of rows, as sorted runs that at least halve in size. It has `room` for ids below that number."""

    def __init__(self, width: int, ids: int) -> None:
        bits = min(63 // width, 31)
        self.bits = [bits if ids <= 1 << bits else 31] * width
        self.room = 1 << self.bits[0]
        self.runs: list[np.ndarray] = []

    def add(self, table: IdTable) -> IdTable:
        """Add the rows, and return those that are new."""
        keys = np.sort(_pack(table.columns, self.bits))
        keys = keys.take(_firsts(keys))
        for run in self.runs:
            keys = keys[run.take(np.searchsorted(run, keys), mode="clip") != keys]
        merged = keys
        while self.runs and len(self.runs[-1]) < 2 * len(merged):
            merged = np.sort(np.concatenate((self.runs.pop(), merged)), kind="stable")  # which merges two runs
        if len(merged):
            self.runs.append(merged)
        return IdTable(table.width, columns=_unpack(keys, self.bits), unique=True)


def ordered(table: IdTable, values: Values, order: Sequence[Rank], limit: int | None) -> IdTable:
    sorted_ids, places = [], []
    for rank in order:
        used = distinct(table.project([rank.position])).columns[0]
        keys = view(values, numbers).take(used)
        if rank.domain or np.isnan(keys).any():
            used = to_column(rank.sorted(used.tolist(), values))
        else:
            used = used.take(np.argsort(-keys if rank.descending else keys))
        place = np.empty(len(values.listed), np.int32)
        place[used] = np.arange(len(used))
        sorted_ids.append(used)
        places.append(place.take(table.columns[rank.position]))
    bits = [len(used).bit_length() for used in sorted_ids]
    rows = np.sort(_pack(places, bits))[:limit]
    columns = {rank.position: used.take(each) for rank, used, each in zip(order, sorted_ids, _unpack(rows, bits))}
    return IdTable(table.width, columns=[columns[at] for at in range(table.width)])


class Index:
    """A table's rows in order of their first `count` columns. Key number n has those from `starts[n]` to the next."""

    def __init__(self, table: IdTable, count: int) -> None:
        self.bits = _bits(table.columns[:count])
        keys = _pack(table.columns[:count], self.bits) if count else np.zeros(table.size, np.int64)
        spare = table.size.bit_length()
        if sum(self.bits) + spare <= 63:  # Sorting numbers is several times as quick as sorting their positions.
            order = np.sort(keys << spare | np.arange(table.size)) & ((1 << spare) - 1)
        else:
            order = np.argsort(keys)
        self.order, keys = order, keys.take(order)
        self.rest = take(table, order, range(count, table.width))
        self.keys: np.ndarray | None = None
        if 1 << sum(self.bits) <= DENSE * table.size + PIECE:  # Dense keys are their own numbers.
            self.sizes = np.bincount(keys, minlength=1 << sum(self.bits))
            self.starts = np.concatenate(([0], np.cumsum(self.sizes)))
        else:
            self.keys = keys.take(firsts := _firsts(keys))
            self.starts = np.concatenate((firsts, [table.size, table.size]))
            self.sizes = np.diff(self.starts)

    def find(self, table: IdTable, key: Sequence[int], gaps: bool) -> tuple[np.ndarray, np.ndarray]:
        """For each row of the table, the number of its key, and how many rows have that key."""
        columns = [table.columns[at] for at in key]
        found = _pack(columns, self.bits, foreign=True) if key else np.zeros(table.size, np.int64)
        if self.keys is not None:
            at = np.searchsorted(self.keys, found)
            found = np.where(self.keys.take(at, mode="clip") == found, at, len(self.keys))
        sizes = self.sizes.take(found)
        for column in () if gaps else columns:
            if not column.all():
                sizes[column == MISSING] = 0
        return found, sizes


def index(table: IdTable, count: int) -> Index:
    if ("columns", count) not in table.kept:
        table.kept["columns", count] = Index(table, count)
    return table.kept["columns", count]


def _scan(table: IdTable, probes: IdTable, key: Sequence[int]) -> np.ndarray | None:
    """Where the rows are that may start with a probe's key, or None if it is time to use an index.

    A few look-ups, as after one insert, do not repay sorting a large table.
    """
    if not key or table.size < SCANNED * probes.size or table.size < PIECE or ("columns", len(key)) in table.kept:
        return None
    table.kept["scans"] = table.kept.get("scans", 0) + 1
    if table.kept["scans"] > SCANS:
        return None
    wanted = [np.unique(probes.columns[at]) for at in key]
    at = min(range(len(key)), key=lambda at: len(wanted[at]))
    if len(wanted[at]) == 1:
        return np.flatnonzero(table.columns[at] == wanted[at][0])
    is_wanted = np.zeros(wanted[at][-1] + 2, bool)
    is_wanted[wanted[at]] = True
    return np.flatnonzero(is_wanted.take(table.columns[at], mode="clip"))


def _narrowed(table: IdTable, probes: IdTable, key: Sequence[int]) -> IdTable:
    rows = _scan(table, probes, key)
    return table if rows is None else IdTable(table.width, columns=take(table, rows))


def join(left: IdTable, key: Sequence[int], right: IdTable, keep: Sequence[int], gaps: bool) -> Iterator[IdTable]:
    if not (right := _narrowed(right, left, key)).size:
        return
    found = index(right, len(key))
    at, sizes = found.find(left, key, gaps)
    if 4 * np.count_nonzero(sizes) < left.size:  # Most rows match nothing, so leave them out of all that follows.
        matched = np.flatnonzero(sizes)
        if not len(matched):
            return
        left, at, sizes = IdTable(left.width, columns=take(left, matched)), at.take(matched), sizes.take(matched)
    ends = np.cumsum(sizes)  # where each left row's results end
    # A result's number, plus its left row's shift, is the position of its right row in the index.
    shifts = found.starts.take(at) - ends + sizes
    cuts = np.searchsorted(ends, np.arange(PIECE, ends[-1], PIECE), "right").tolist() if ends[-1] > PIECE else ()
    for low, high in pairwise(dict.fromkeys((0, *cuts, left.size))):
        first, last = ends[low] - sizes[low], ends[high - 1]
        # The left row of each result. This takes a third of the time of `np.repeat`.
        rows = np.bincount(ends[low : high - 1] - first, minlength=last - first + 1)[:-1]
        rows[:1] += low
        np.cumsum(rows, out=rows)
        chosen = shifts.take(rows, mode="wrap")
        chosen += np.arange(first, last)
        columns = take(left, rows, keep) + [column.take(chosen, mode="wrap") for column in found.rest]
        yield IdTable(len(columns), columns=columns) if columns else IdTable(0, size=len(rows))


def sift(left: IdTable, key: Sequence[int], right: IdTable, wanted: bool, gaps: bool) -> IdTable:
    if not (right := _narrowed(right, left, key)).size:
        return IdTable(left.width, []) if wanted else left
    return where(left, (index(right, len(key)).find(left, key, gaps)[1] > 0) == wanted)


def less_few(table: IdTable, few: IdTable) -> IdTable:
    every, stays = range(table.width), np.ones(table.size, bool)
    if (rows := _scan(table, few, every)) is not None:
        stays[rows] = index(few, few.width).find(IdTable(table.width, columns=take(table, rows)), every, True)[1] == 0
    else:
        found = index(table, table.width)
        at, sizes = found.find(few, every, gaps=True)
        places = np.repeat(found.starts.take(at) - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())
        stays[found.order.take(places)] = False
    return IdTable(table.width, columns=[column[stays] for column in table.columns], unique=table.unique)


def key_spread(table: IdTable, key: Sequence[int]) -> tuple[int, float]:
    """How many values the key has, and the sum of the squares of their counts. Those of a wide key are hashed."""
    keys = table.columns[key[0]]
    for at in key[1:]:
        keys = (keys * np.int64(0x9E3779B1) + table.columns[at]) & ((1 << table.size.bit_length()) - 1)
    sizes = np.bincount(keys) if keys.max() < DENSE * table.size else np.unique(keys, return_counts=True)[1]
    return int(np.count_nonzero(sizes)), float(sizes @ sizes)


def tally(groups: IdTable, piece: IdTable, factors: Sequence[Factor], totals: np.ndarray | None) -> np.ndarray:
    totals = np.zeros(groups.size) if totals is None else totals
    weights: Any = 1.0
    for key, tables in factors:
        sizes = [index(t, len(key)).find(piece, key, gaps=False)[1] if key else t.size for t in tables if t.size]
        weights = weights * sum(sizes)
    if groups.width:
        found = index(groups, groups.width)
        numbers = found.find(piece, range(groups.width), gaps=True)[0]
        np.add.at(totals, found.order.take(found.starts.take(numbers)), weights)
    else:
        totals += np.sum(weights) if np.ndim(weights) else weights * piece.size
    return totals


def groups(table: IdTable, values: Values, count: int) -> tuple[IdTable, Iterator[Sequence[Any]]]:
    found = Index(table, count)
    firsts = found.starts[:-1][found.sizes > 0]
    keys = IdTable(count, columns=take(table, found.order.take(firsts), range(count))) if count else IdTable(0, [()])
    cells = view(values, objects).take(found.rest[0]).tolist() if found.rest else [True] * table.size
    return keys, (cells[low:high] for low, high in pairwise([*firsts.tolist(), table.size]))


def per_distinct(table: IdTable, read: Sequence[int], function: Callable[[Row], Any], dtype: Any) -> np.ndarray:
    """A function of the columns `read`, called once for each combination that the table holds."""
    if not read:
        return np.full(table.size, function(()), dtype)
    columns = [table.columns[at] for at in read]
    bits = _bits(columns)
    keys, inverse = np.unique(_pack(columns, bits), return_inverse=True)
    return np.fromiter(map(function, IdTable(len(read), columns=_unpack(keys, bits)).rows), dtype).take(inverse)
