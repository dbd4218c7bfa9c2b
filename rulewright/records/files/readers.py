"""A table in a file of any format, as Arrow batches that hold its cells as they were given."""

from __future__ import annotations

import json
import os
import shutil
import sys
import tempfile
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rulewright.errors import DataError, Error, did_you_mean
from rulewright.grammar.values import spelt
from rulewright.records.arrays import as_text, is_text
from rulewright.records.cells import listed
from rulewright.records.files import delimited
from rulewright.records.files.header import HEAD_ROWS, column_names, find_header
from rulewright.records.notation import fold_name
from rulewright.records.options import ReadOptions
from rulewright.spelling import Setting

BATCH_CELLS = 2_000_000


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

    @property
    def names(self) -> list[str]:
        return column_names(self.header)

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The rows from the top, in at least one batch. Any number of these passes may run at once."""
        names, empty = self.names, True
        with _blame(self.label):
            for columns in self.read():
                batch = pa.record_batch(columns, names=names)
                yield _without_empty_rows(batch) if self.sheetlike else batch
                empty = False
        if empty:
            yield pa.record_batch([pa.array([], kind) for kind in self.types], names=names)


@contextmanager
def open_source(path: str | os.PathLike[str], expect: Collection[str], options: ReadOptions) -> Iterator[Source]:
    """The table in a file, whose format is known by its content. `-` is standard input."""
    file, label = Path(path), "standard input" if str(path) == "-" else str(path)
    if str(path) != "-" and (not file.exists() or file.is_dir()):
        beside = os.listdir(file.parent) if file.parent.is_dir() else ()
        what = "it is a folder." if file.exists() else f"there is no such file.{did_you_mean(file.name, beside)}"
        raise DataError(f"Cannot read {label}: {what}")
    if str(path) != "-" and file.is_file():
        yield _open(file, label, expect, options)
        return
    # A pipe can be read only once, and a table may take more than one pass.
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "table")
        with (
            copy.open("wb") as kept,
            open(sys.stdin.fileno() if str(path) == "-" else file, "rb", closefd=str(path) != "-") as pipe,
        ):
            shutil.copyfileobj(pipe, kept)
        yield _open(copy, label, expect, options)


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
        with pa.input_stream(path) as file:
            start = file.read(256)
        if start.startswith(b"PK\3\4"):
            return _workbook(path, label, expect, options.sheet)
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
        layout = delimited.find_layout(path, expect, options)
        types = [pa.string()] * len(layout.header)
        return Source(label, layout.header, types, lambda: delimited.read_batches(layout), layout.separator, True)


def _parquet(path: Path, label: str) -> Source:
    import pyarrow.parquet as pq

    schema, stored = pq.read_schema(path), pq.read_metadata(path)
    # Text that the file holds as short codes is read as codes, which spares spelling it out and coding it again.
    sizes: Counter[str] = Counter()
    for group in map(stored.row_group, range(stored.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            sizes[chunk.path_in_schema] += chunk.total_uncompressed_size
    texts = (field.name for field in schema if field.type in (pa.string(), pa.large_string()))
    coded = [name for name in texts if sizes[name] < 2 * stored.num_rows]

    def read() -> Iterator[list[pa.Array]]:
        with pq.ParquetFile(path, read_dictionary=coded, pre_buffer=False, buffer_size=1 << 20) as file:
            for batch in file.iter_batches(max(1000, BATCH_CELLS // max(8, len(schema)))):
                yield batch.columns

    return Source(label, schema.names, schema.types, read, metadata=schema.metadata)


def _json(path: Path, label: str, options: ReadOptions) -> Source:
    with delimited.open_text(path, options.encoding or delimited.find_encoding(path)) as file:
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
    return _held(label, header, [[record.get(key) for record in records] for key in header], False)


def _workbook(path: Path, label: str, expect: Collection[str], sheet: str | None) -> Source:
    from openpyxl import load_workbook

    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            book = load_workbook(file, read_only=True, data_only=True)
            rows, at = _best_sheet(book, expect, sheet)
    except (Error, MemoryError):
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise.
        raise DataError(f"it is damaged, or not an xlsx workbook ({error}).") from None
    width = max(place + 1 for row in rows[at:] for place, cell in enumerate(row) if cell is not None)
    header, *body = ([*row[:width], *[None] * (width - len(row))] for row in rows[at:])
    columns = [list(column) for column in zip(*body)] or [[]] * width
    return _held(label, as_text(header).fill_null("").to_pylist(), columns, True)


def _best_sheet(book: Any, expect: Collection[str], name: str | None) -> tuple[list[list[Any]], int]:
    """The rows and the header's position, in the named sheet or the first that best names what is expected."""
    sheets = [sheet for sheet in book.worksheets if (sheet.title == name if name else sheet.sheet_state == "visible")]
    if name and not sheets:
        hint = did_you_mean(name, book.sheetnames) or f" Its sheets are {listed(book.sheetnames, 12)}."
        raise DataError(f'it has no sheet "{name}".{hint}')
    found = []
    for sheet in sheets:
        sheet.reset_dimensions()  # Some programs state a wrong size.
        rows = sheet.iter_rows(max_row=HEAD_ROWS, values_only=True)
        head = [["" if cell is None else spelt(cell) for cell in row] for row in rows]
        if (at := find_header(head, expect)) is not None:
            named = len(set(map(fold_name, expect)).intersection(map(fold_name, head[at])))
            found.append(((named, sum(map(bool, head[at])) > 1), sheet, at))
    if not found:
        raise DataError("it is empty.")
    _, sheet, at = max(found, key=lambda entry: entry[0])
    return [[_shown(cell) for cell in row] for row in sheet.iter_rows()], at


def _shown(cell: Any) -> Any:
    """A cell's value, but as its text where the format is part of what it says: a percentage, or a code such as 007."""
    if type(cell.value) in (int, float) and (style := cell.number_format) and style != "General":
        if style.endswith(("0%", "0 %")):
            return f"{Decimal(repr(cell.value)).scaleb(2):f}%"
        if len(style) > 1 and not style.strip("0") and cell.value == int(cell.value):
            return f"{int(cell.value):0{len(style)}}"
    return cell.value


def _held(label: str, header: list[str], columns: list[list[Any]], sheetlike: bool) -> Source:
    arrays = list(map(_one_type, columns))
    return Source(label, header, [array.type for array in arrays], lambda: [arrays], sheetlike=sheetlike)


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


def _without_empty_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    empty = None
    for column in batch.columns:
        blank = column.is_null()
        if is_text(column):
            blank = pc.or_kleene(blank, pc.utf8_is_space(column))
        empty = blank if empty is None else pc.and_(empty, blank)
        if not empty.true_count:
            return batch
    return batch.filter(pc.invert(empty))
