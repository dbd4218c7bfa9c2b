"""An open table of any format, as Arrow batches that hold its cells as they were given."""

from __future__ import annotations

import json
import os
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rulewright.errors import DataError, LimitError
from rulewright.records.arrays import as_text, is_text
from rulewright.records.cells import EXACTLY_WHOLE
from rulewright.records.files.header import column_names
from rulewright.spelling import Setting


@dataclass(frozen=True)
class Source:
    """An open table. `header` is as given, and `names` has a distinct name for each of its columns.

    A batch may hold a column of text as a dictionary, whatever `types` says.
    """

    label: str
    header: Sequence[str]
    types: Sequence[pa.DataType]
    read: Callable[[], Iterable[list[pa.Array]]]
    separator: str | None = None  # if it is a text file
    # Whether it has the empty rows that people leave in a sheet, which are not records.
    sheetlike: bool = False
    metadata: dict[bytes, bytes] | None = None  # a Parquet file's
    head_notes: Sequence[str] = ()  # on its encoding, its sheet and its header
    # The columns whose cells the file does not hold, each with the reason.
    unreadable: Mapping[str, str] = field(default_factory=dict)
    # The columns of a JSON file that hold lists or records. Their cells are JSON text.
    json_columns: Collection[str] = ()
    # A quicker way than `read`, for a caller that keeps all the batches.
    read_at_once: Callable[[], Iterable[list[pa.Array]]] | None = None
    # How many rows of each kind the last whole pass left out.
    _left_out: dict[str, int] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return column_names(self.header)

    @property
    def notes(self) -> list[str]:
        """All that was guessed or left out. It is whole once the batches have been read."""
        notes, names = list(self.head_notes), self.names
        taken = set(names)
        for given, name in zip(self.header, names):
            if given.strip() != name and given.strip() in taken:
                notes.append(f'Another column is named "{given.strip()}". It is read as "{name}".')
        for kind, count in self._left_out.items():
            notes.append(f"Left out {count:,} {kind}{'s' * (count != 1)}.")
        return notes

    def require(self, names: Iterable[str]) -> None:
        """Refuse the table if the cells of one of these columns cannot be read."""
        for name in names:
            if name in self.unreadable:
                raise DataError(f"Cannot read {self.label}: {self.unreadable[name]}")

    def batches(self, streamed: bool = True) -> Iterator[pa.RecordBatch]:
        """The rows from the top, in at least one batch. Any number of these passes may run at once."""
        read = self.read_at_once if self.read_at_once and not streamed else self.read
        names, empty = self.names, True
        left_out: Counter[str] = Counter()
        with naming_the_file(self.label):
            for columns in read():
                batch = pa.record_batch(columns, names=names)
                yield self._without_other_rows(batch, left_out) if self.sheetlike else batch
                empty = False
        self._left_out.update(left_out)
        if empty:
            yield pa.record_batch([pa.array([], kind) for kind in self.types], names=names)

    def _without_other_rows(self, batch: pa.RecordBatch, left_out: Counter[str]) -> pa.RecordBatch:
        if (empty := _empty_rows(batch, self.separator is not None and len(self.header) == 1)) is not None:
            left_out["empty row"] += empty.true_count
            batch = batch.filter(pc.invert(empty))
        if (repeats := _header_rows(batch, self.header)) is not None:
            left_out["repeated header row"] += repeats.true_count
            batch = batch.filter(pc.invert(repeats))
        return batch


@contextmanager
def naming_the_file(label: str) -> Iterator[None]:
    """Turn whatever reading a bad file raises into an error that names the file."""
    try:
        yield
    except UnicodeError as error:
        name = getattr(error, "encoding", "its encoding")
        advice = f"Use {Setting('encoding')} to name the right one."
        raise DataError(f"Cannot read {label}: not all of it is text in {name}. {advice}") from None
    except LimitError as error:
        raise LimitError(f"Cannot read {label}: {error}") from None
    except (DataError, OSError, pa.ArrowException, zlib.error) as error:
        cause = os.strerror(error.errno) + "." if isinstance(error, OSError) and error.errno else error
        raise DataError(f"Cannot read {label}: {cause}") from None


def in_memory(label: str, header: list[str], columns: list[list[Any]], notes: list[str], sheetlike: bool) -> Source:
    """A table whose columns have all been read already, as lists of Python's values."""
    arrays = list(map(_one_type, columns))
    return Source(
        label, header, [array.type for array in arrays], lambda: [arrays], sheetlike=sheetlike, head_notes=notes
    )


def _one_type(cells: list[Any]) -> pa.Array:
    """The cells in their own type if they share one, or else as text."""
    kinds = {type(cell).__name__ for cell in cells} - {"NoneType"}
    if kinds & {"list", "dict"}:
        cells = [json.dumps(cell, ensure_ascii=False) if isinstance(cell, list | dict) else cell for cell in cells]
    elif kinds in ({"int"}, {"float"}, {"int", "float"}, {"bool"}, {"datetime"}):
        with suppress(pa.ArrowException, OverflowError):  # Such as a whole number of more than 64 bits.
            return _narrowed(pa.array(cells))
    return as_text(cells)


def _narrowed(array: pa.Array) -> pa.Array:
    """Floats that are all whole as integers, and times that are all midnight as dates. These formats have one type."""
    if pa.types.is_floating(array.type):
        whole = all(cell is None or (cell % 1 == 0 and abs(cell) < EXACTLY_WHOLE) for cell in array.to_pylist())
        return array.cast(pa.int64()) if whole else array
    if pa.types.is_timestamp(array.type):
        dates = array.cast(pa.date32())
        return dates if dates.cast(array.type) == array else array
    return array


def _empty_rows(batch: pa.RecordBatch, one_column_of_text: bool) -> pa.Array | None:
    """Which rows have nothing in them, or None if none. In a single column of text, `""` is a record with a gap."""
    empty = None
    for column in batch.columns:
        blank = pc.utf8_is_space(column) if is_text(column) else column.is_null()
        blank = blank.fill_null(not one_column_of_text)
        empty = blank if empty is None else pc.and_(empty, blank)
        if not empty.true_count:
            return None
    return empty


def _header_rows(batch: pa.RecordBatch, header: Sequence[str]) -> pa.Array | None:
    """Which rows say the header again, as where files or pages were joined, or None if none."""
    named = [(name, column) for name, column in zip(header, batch.columns) if name.strip()]
    if len(named) < 2:  # In a single column, it may as well be a value.
        return None
    same = None
    # From the right, since only the first cell can have the byte-order mark of a joined file.
    for name, column in reversed(named):
        if not is_text(column):
            return None
        equal = pc.equal(column if same is None else pc.utf8_ltrim(column, "\ufeff"), name).fill_null(False)
        same = equal if same is None else pc.and_(same, equal)
        if not same.true_count:
            return None
    return same
