"""Tables of ids, and the relational algebra on them.

Each operation runs on tuples while its tables are small, and hands them to `tables_numpy` once they
are not. So the work decides what is imported, and a recursion that adds one fact a round stays cheap.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from importlib import import_module
from itertools import chain
from operator import itemgetter
from sys import modules
from typing import Any, NamedTuple, TypeAlias

from rulewright.engine.chaining.values import Row, Values, sort_key

Positions: TypeAlias = tuple[int, ...]
Fixed: TypeAlias = tuple[tuple[int, int], ...]  # a position, and the id that must be there

FEW_USES = 4  # of a middling table, before it gets a dict to look rows up in
FEW_ROWS = 128  # Tuples beat numpy's overhead up to here,
FEW_ROWS_BEFORE_NUMPY = 30_000  # and up to here while it has yet to be loaded.
SELECTIONS = 2000  # that a table keeps, with other things that were built on it


def small(size: int) -> bool:
    """Whether tuples beat arrays for so many rows, counting the time that numpy takes to load."""
    return size <= (FEW_ROWS if "numpy" in modules else FEW_ROWS_BEFORE_NUMPY)


@cache
def arrays(module: str = "tables") -> Any:
    """The numpy twin of a module, loaded when it is first needed."""
    return import_module(f"rulewright.engine.chaining.{module}_numpy")


class IdTable:
    """Rows of ids, held as tuples or as an array for each column. It never changes, so what is built on it is kept."""

    __slots__ = ("_columns", "_rows", "kept", "size", "unique", "width")

    def __init__(
        self, width: int, rows: list[Row] | None = None, columns: Any = None, unique: bool = False, size: int = 0
    ) -> None:
        """A table with no columns needs only its `size`."""
        self.width, self._rows, self._columns, self.unique = width, rows, columns, unique
        self.size = len(rows) if rows is not None else len(columns[0]) if columns else size
        self.kept: dict[Any, Any] = {}

    @property
    def rows(self) -> list[Row]:
        if self._rows is None:
            cells = (column.tolist() for column in self._columns or ())
            self._rows = list(zip(*cells)) if self.width else [()] * self.size
        return self._rows

    @property
    def columns(self) -> list[Any]:
        if self._columns is None:
            self._columns = arrays().to_columns(self._rows, self.width) if self.width else []
        return self._columns

    def project(self, positions: Sequence[int]) -> IdTable:
        """These columns, of every row."""
        if len(positions) == self.width and all(map(int.__eq__, positions, range(self.width))):
            return self
        unique = self.unique and len(set(positions)) == self.width
        if not positions:
            return IdTable(0, size=self.size)
        if self._columns is None and small(self.size):
            return IdTable(len(positions), list(map(picker(tuple(positions)), self.rows)), unique=unique)
        return IdTable(len(positions), columns=[self.columns[at] for at in positions], unique=unique)

    def view(self, positions: tuple[int, ...], unique: bool) -> IdTable:
        """A projection that is kept, along with any index that is later built on it."""
        if (positions, unique) not in self.kept:
            found = distinct(self.project(positions)) if unique else self.project(positions)
            if found is self:
                return self
            self.kept[positions, unique] = found
        return self.kept[positions, unique]


UNIT = IdTable(0, [()], unique=True)  # the one way to give no variables values


def empty(width: int) -> IdTable:
    return IdTable(width, [], unique=True)


@cache
def picker(positions: tuple[int, ...]) -> Callable[[Row], Row]:
    if len(positions) > 1:
        return itemgetter(*positions)
    return itemgetter(slice(positions[0], positions[0] + 1) if positions else slice(0))


def from_cells(values: Values, columns: Sequence[Sequence[Any]]) -> IdTable:
    """A table of the values in these columns."""
    ids = [values.ids(column) for column in columns]
    if small(len(ids[0])):
        return IdTable(len(ids), list(zip(*ids)))
    return IdTable(len(ids), columns=list(map(arrays().to_column, ids)))


def concat(width: int, parts: Iterable[IdTable]) -> IdTable:
    parts = [part for part in parts if part.size]
    if len(parts) == 1:
        return parts[0]
    size = sum(part.size for part in parts)
    if not width:
        return IdTable(0, size=size)
    if small(size):
        return IdTable(width, list(chain.from_iterable(part.rows for part in parts)))
    return arrays().concat(parts)


def distinct(table: IdTable) -> IdTable:
    if table.unique or table.size < 2:
        return table
    if not table.width:
        return UNIT
    if small(table.size):
        return IdTable(table.width, list(dict.fromkeys(table.rows)), unique=True)
    return arrays().distinct(table)


class Rank(NamedTuple):
    """A column to sort by. Missing values come last either way."""

    position: int
    descending: bool = False
    domain: tuple[Any, ...] = ()  # its values in order, if they have one of their own

    def sorted(self, ids: Collection[int], values: Values) -> list[int]:
        """These distinct ids, in this order."""
        key, listed = self.domain.index if self.domain else sort_key, values.listed
        present, gaps = [each for each in ids if each], [each for each in ids if not each]
        return sorted(present, key=lambda each: key(listed[each]), reverse=self.descending) + gaps


def ordered(table: IdTable, values: Values, first: Sequence[Rank] = (), limit: int | None = None) -> IdTable:
    """The rows, or so many, in order of the `first` columns and then of the others."""
    if not table.width or not table.size:
        return IdTable(table.width, table.rows[:limit])
    ranks = {rank.position: rank for rank in reversed(first)}
    order = [ranks.get(at) or Rank(at) for at in dict.fromkeys((*(r.position for r in first), *range(table.width)))]
    if not small(table.size):
        return arrays().ordered(table, values, order, limit)
    rows = list(table.rows)
    for rank in reversed(order):  # Sorting is stable, so the last sort decides first.
        places = dict(zip(rank.sorted({row[rank.position] for row in rows}, values), range(len(rows))))
        rows.sort(key=lambda row: places[row[rank.position]])
    return IdTable(table.width, rows[:limit])


def join(left: IdTable, key: tuple[int, ...], right: IdTable, keep: tuple[int, ...], gaps: bool) -> Iterable[IdTable]:
    """Each left row's `keep` columns, beside the rest of each right row that starts with its `key`, in pieces.

    A missing value matches another only where `gaps` is set.
    """
    if not left.size or not right.size:
        return ()
    width = len(keep) + right.width - len(key)
    if not left.width and left.size == 1:
        return (right,)
    if _suits_tuples(left, right):
        find, pick, kept = _index(right, len(key), gaps).get, picker(key), picker(keep)
        found = [(kept(row), rests) for row in left.rows if (rests := find(pick(row)))]
        if small(sum([len(rests) for _, rests in found]) // 4):
            return (IdTable(width, [start + rest for start, rests in found for rest in rests]),)
    return arrays().join(left, key, right, keep, gaps)


def sift(left: IdTable, key: tuple[int, ...], right: IdTable, wanted: bool, gaps: bool) -> IdTable:
    """The left rows whose `key` is a row of the right table, or those whose key is not."""
    if not key or not right.size or not left.size:
        return left if bool(right.size) == wanted else IdTable(left.width, [])
    if _suits_tuples(left, right):
        index, pick = _index(right, len(key), gaps), picker(key)
        return IdTable(left.width, [row for row in left.rows if (pick(row) in index) == wanted], unique=left.unique)
    return arrays().sift(left, key, right, wanted, gaps)


def _suits_tuples(left: IdTable, right: IdTable) -> bool:
    """Whether to look rows up in a dict. One for a middling table pays only if it is used again and again."""
    if not small(left.size) or not small(right.size // 8):
        return False
    right.kept["uses"] = right.kept.get("uses", 0) + 1
    return small(right.size) or "numpy" not in modules or right.kept["uses"] > FEW_USES


def among(rows: IdTable, others: IdTable) -> IdTable:
    """The rows that the other table has too."""
    return sift(rows, tuple(range(rows.width)), others, wanted=True, gaps=True)


def without(rows: IdTable, others: IdTable) -> IdTable:
    """The rows that the other table lacks."""
    return sift(rows, tuple(range(rows.width)), others, wanted=False, gaps=True)


def less_few(table: IdTable, few: IdTable) -> IdTable:
    """The same as `without`, for a table that is kept. Its own index finds the few rows that go."""
    if not few.size or not table.width or small(table.size):
        return without(table, few)
    return arrays().less_few(table, few)


def select(table: IdTable, fixed: Fixed) -> IdTable:
    """The rows with these ids. They are kept, so goals that share a constant share the work, and any index."""
    for at, wanted in fixed:
        if not table.size:
            break
        if (key := ("select", at, wanted)) not in table.kept:
            if len(table.kept) > SELECTIONS:
                table.kept.clear()
            if small(table.size):
                found = IdTable(table.width, [row for row in table.rows if row[at] == wanted], unique=table.unique)
            else:
                found = arrays().where(table, table.columns[at] == wanted)
            table.kept[key] = None if found is table else found  # A table that held itself would not be freed.
        table = table.kept[key] or table
    return table


def fan_out(table: IdTable, key: Positions) -> float:
    """About how many rows a join finds for one value of the key.

    A key's chance of being asked for lies between even and in proportion to its rows, so this is the geometric mean
    of those two averages.
    """
    if not key or not table.size:
        return table.size
    if ("fan out", key) not in table.kept:
        if small(table.size):
            sizes = Counter(map(picker(key), table.rows)).values()
            keys, squares = len(sizes), sum(size * size for size in sizes)
        else:
            keys, squares = arrays().key_spread(table, key)
        table.kept["fan out", key] = (squares / keys) ** 0.5
    return table.kept["fan out", key]


Factor: TypeAlias = tuple[Positions, list[IdTable]]  # a key, and the tables whose rows that start with it are counted


def tally(groups: IdTable, pieces: Iterable[tuple[IdTable, list[Factor]]]) -> list[int]:
    """For each of the distinct groups, the size of a join that is never built.

    Each row of a piece starts with its group, and counts as the product of its matches in each factor.
    """
    counts, large = Counter[Row](), None
    for piece, factors in pieces:
        if small(piece.size) and all(small(table.size // 8) or not key for key, tables in factors for table in tables):
            for row in piece.rows:
                weight = 1
                for key, tables in factors:
                    weight *= sum(_count(table, picker(key)(row)) for table in tables)
                counts[row[: groups.width]] += weight
        else:
            large = arrays().tally(groups, piece, factors, large)
    totals = [0] * groups.size if large is None else list(map(int, large.tolist()))
    return [total + counts[row] for total, row in zip(totals, groups.rows)] if counts else totals


def _count(table: IdTable, key: Row) -> int:
    return len(_index(table, len(key), gaps=False).get(key, ())) if key else table.size


def _index(table: IdTable, count: int, gaps: bool) -> dict[Row, list[Row]]:
    if ("rows", count, gaps) not in table.kept:
        index: dict[Row, list[Row]] = {}
        for row in table.rows:
            if gaps or all(row[:count]):
                index.setdefault(row[:count], []).append(row[count:])
        table.kept["rows", count, gaps] = index
    return table.kept["rows", count, gaps]


def groups(table: IdTable, values: Values, last: bool) -> tuple[IdTable, Iterable[Sequence[Any]]]:
    """The distinct keys, and each one's values in the last column. Unless `last`, the keys are whole rows."""
    count = table.width - last
    if table.width and not small(table.size):
        return arrays().groups(table, values, count)
    found: dict[Row, list[Any]] = {}
    for row in table.rows:
        found.setdefault(row[:count], []).append(values.listed[row[-1]] if last else True)
    return IdTable(count, list(found), unique=True), found.values()


def beside(table: IdTable, ids: list[int]) -> IdTable:
    """The table with one more column."""
    if small(table.size):
        return IdTable(table.width + 1, [(*row, each) for row, each in zip(table.rows, ids)], unique=table.unique)
    return IdTable(table.width + 1, columns=[*table.columns, arrays().to_column(ids)], unique=table.unique)


def by_gaps(table: IdTable) -> list[tuple[Positions, IdTable]]:
    """The rows, sorted by which columns have a value, and cut down to those."""
    if not table.size:
        return []
    if not small(table.size) and all(column.all() for column in table.columns):
        return [(tuple(range(table.width)), table)]
    found: dict[Positions, list[Row]] = {}
    for row in table.rows:
        found.setdefault(tuple(at for at, cell in enumerate(row) if cell), []).append(tuple(filter(None, row)))
    return [(positions, IdTable(len(positions), rows)) for positions, rows in found.items()]
