"""A table in a file of any format, as Arrow batches that hold its cells as they were given."""

from __future__ import annotations

import json
import logging
import os
import shutil
import sys
import tempfile
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rulewright.errors import DataError, did_you_mean
from rulewright.records.arrays import as_text, is_text
from rulewright.records.files import delimited
from rulewright.records.files.dialect import encoding_notes, find_encoding, open_text
from rulewright.records.files.header import column_names
from rulewright.records.options import ReadOptions
from rulewright.spelling import Setting

BATCH_CELLS = 2_000_000
_LOG = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    """An open table. `header` is as given, and `names` has a distinct name for each of its columns.

    A batch may hold a column of text as a dictionary, whatever `types` says.
    """

    label: str
    header: Sequence[str]
    types: Sequence[pa.DataType]
    read: Callable[[], Iterable[list[pa.Array]]]
    separator: str | None = None
    # Whether it has the empty rows that people leave in a sheet, which are not records.
    sheetlike: bool = False
    metadata: dict[bytes, bytes] | None = None
    head_notes: Sequence[str] = ()
    # The columns whose cells the file does not hold, each with the reason.
    unreadable: Mapping[str, str] = field(default_factory=dict)
    # The columns of a JSON file that hold lists or records. Their cells are JSON text.
    json_columns: Collection[str] = ()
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
        """The rows from the top, in at least one batch. Any number of these passes may run at once.

        A caller that keeps them all need not have them `streamed`, which lets a text file be parsed on every core.
        """
        read = self.read_at_once if self.read_at_once and not streamed else self.read
        names, empty = self.names, True
        left_out: Counter[str] = Counter()
        with _blame(self.label):
            for columns in read():
                batch = pa.record_batch(columns, names=names)
                yield self._records(batch, left_out) if self.sheetlike else batch
                empty = False
        self._left_out.update(left_out)
        if empty:
            yield pa.record_batch([pa.array([], kind) for kind in self.types], names=names)

    def _records(self, batch: pa.RecordBatch, left_out: Counter[str]) -> pa.RecordBatch:
        if (empty := _empty_rows(batch, self.separator is not None and len(self.header) == 1)) is not None:
            left_out["empty row"] += empty.true_count
            batch = batch.filter(pc.invert(empty))
        if (repeats := _header_rows(batch, self.header)) is not None:
            left_out["repeated header row"] += repeats.true_count
            batch = batch.filter(pc.invert(repeats))
        return batch


@contextmanager
def open_source(path: str | os.PathLike[str], expect: Collection[str], options: ReadOptions) -> Iterator[Source]:
    """The table in a file, of any format. A folder holds Parquet files, and `-` is standard input."""
    label = "standard input" if str(path) == "-" else str(path)
    with _rereadable(path, label) as file:
        source = _open(file, label, expect, options)
        yield source
    # Not every result has a place for notes, and through the log they reach whoever asked for it all the same.
    for note in source.notes:
        _LOG.info("%s", note)


@contextmanager
def _rereadable(path: str | os.PathLike[str], label: str) -> Iterator[Path]:
    file = Path(path)
    if str(path) != "-" and not file.exists():
        beside = os.listdir(file.parent) if file.parent.is_dir() else ()
        raise DataError(f"Cannot read {label}: there is no such file.{did_you_mean(file.name, beside)}")
    if str(path) != "-" and (file.is_file() or file.is_dir()):
        yield file
        return
    # A pipe can be read only once, and a table may take more than one pass.
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "table")
        with (
            copy.open("wb") as kept,
            open(sys.stdin.fileno() if str(path) == "-" else file, "rb", closefd=str(path) != "-") as pipe,
        ):
            shutil.copyfileobj(pipe, kept)
        yield copy


@contextmanager
def _blame(label: str) -> Iterator[None]:
    """Turn whatever reading a bad file raises into an error that names the file."""
    try:
        yield
    except UnicodeError as error:
        name = getattr(error, "encoding", "its encoding")
        advice = f"Use {Setting('encoding')} to name the right one."
        raise DataError(f"Cannot read {label}: not all of it is text in {name}. {advice}") from None
    except (DataError, OSError, pa.ArrowException, zlib.error) as error:
        cause = os.strerror(error.errno) + "." if isinstance(error, OSError) and error.errno else error
        raise DataError(f"Cannot read {label}: {cause}") from None


def _open(path: Path, label: str, expect: Collection[str], options: ReadOptions) -> Source:
    with _blame(label):
        if path.is_dir():
            return _parquet_folder(path, label)
        with pa.input_stream(path) as file:
            start = file.read(256)
        if start.startswith(b"PK\3\4"):
            return _workbook(path, label, expect, options)
        if options.sheet is not None:
            raise DataError("it is not a workbook, so it has no sheets.")
        if start.startswith(b"PAR1") and (b"\0" in start or path.suffix.lower() == ".parquet"):
            return _parquet(path, label)
        if start.startswith(b"\xd0\xcf\x11\xe0"):
            raise DataError("it is an old or a locked Excel workbook. Save it as .xlsx, with no password.")
        if start.startswith(b"SQLite format 3"):
            raise DataError("it is a knowledge base or another SQLite file, where a table is needed.")
        layout_start = start.translate(None, b"\xef\xbb\xbf\xfe\xff\0 \t\r\n")
        if layout_start.startswith((b'{"', b"[{")) or path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
            return _json(path, label, options)
        return _delimited(path, label, expect, options)


def _delimited(path: Path, label: str, expect: Collection[str], options: ReadOptions) -> Source:
    layout = delimited.find_layout(path, expect, options)
    return Source(
        label,
        layout.header,
        [pa.string()] * len(layout.header),
        read=partial(delimited.read_batches, layout, streamed=True),
        read_at_once=partial(delimited.read_batches, layout, streamed=False),
        separator=layout.separator,
        sheetlike=True,
        head_notes=layout.notes,
    )


def _parquet(path: Path, label: str) -> Source:
    import pyarrow.parquet as pq

    schema, stored = pq.read_schema(path), pq.read_metadata(path)
    # Text that the file holds as short codes is read as codes, which spares spelling it out and coding it again.
    sizes: Counter[str] = Counter()
    for group in map(stored.row_group, range(stored.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            sizes[chunk.path_in_schema] += chunk.total_uncompressed_size
    texts = (each.name for each in schema if each.type in (pa.string(), pa.large_string()))
    coded = [name for name in texts if sizes[name] < 2 * stored.num_rows]

    def read() -> Iterator[list[pa.Array]]:
        with pq.ParquetFile(path, read_dictionary=coded, pre_buffer=False, buffer_size=1 << 20) as file:
            for batch in file.iter_batches(max(1000, BATCH_CELLS // max(8, len(schema)))):
                yield batch.columns

    return Source(label, schema.names, schema.types, read, metadata=schema.metadata)


def _parquet_folder(folder: Path, label: str) -> Source:
    from rulewright.records.files.folders import ParquetFolder

    parts = ParquetFolder(folder)
    rows = max(1000, BATCH_CELLS // max(8, len(parts.schema)))
    return Source(label, parts.schema.names, parts.schema.types, partial(parts.read, rows))


def _json(path: Path, label: str, options: ReadOptions) -> Source:
    encoding = options.encoding or find_encoding(path)
    with open_text(path, encoding) as file:
        text = file.read()
    whole = text.lstrip().startswith("[")
    records: list[Any] = []
    for number, line in enumerate([text] if whole else text.replace("\r\n", "\n").replace("\r", "\n").split("\n")):
        try:
            found = json.loads(line) if line.strip() else []
        except (ValueError, RecursionError) as error:
            where = number + getattr(error, "lineno", 1)
            raise DataError(f"line {where} is not JSON ({getattr(error, 'msg', 'too large')}).") from None
        records += found if isinstance(found, list) else [found]
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise DataError(f"record {number} is not a JSON object.")
    header = list(dict.fromkeys(key for record in records for key in record))
    if not header:
        raise DataError("it is empty.")
    columns = [[record.get(key) for record in records] for key in header]
    source = _held(label, header, columns, encoding_notes(encoding, options), sheetlike=False)
    kinds = {name: set(map(type, cells)) - {type(None)} for name, cells in zip(source.names, columns)}
    return replace(source, json_columns=[name for name, own in kinds.items() if own <= {list, dict}])


def _workbook(path: Path, label: str, expect: Collection[str], options: ReadOptions) -> Source:
    from rulewright.records.files.workbook import read_sheet

    sheet = read_sheet(path, expect, options)
    source = _held(label, sheet.header, sheet.columns, sheet.notes, sheetlike=True)
    return replace(source, unreadable={source.names[place]: why for place, why in sheet.uncalculated.items()})


def _held(label: str, header: list[str], columns: list[list[Any]], notes: list[str], sheetlike: bool) -> Source:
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
        try:
            # These formats do not tell 12.0 from 12.
            whole = "float" in kinds and all(cell is None or (cell % 1 == 0 and abs(cell) < 1e15) for cell in cells)
            array = pa.array(cells).cast(pa.int64()) if whole else pa.array(cells)
            dates = array.cast(pa.date32()) if kinds == {"datetime"} else None
            return dates if dates is not None and dates.cast(array.type) == array else array
        except (pa.ArrowException, OverflowError):
            pass
    return as_text(cells)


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
