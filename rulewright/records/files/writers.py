"""A writer for each format. `encode` prepares a batch, in any thread, and `write` takes the results in order."""

from __future__ import annotations

import errno
import json
import math
import re
import sys
from base64 import b64encode
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulewright.errors import LimitError
from rulewright.json_data import json_data
from rulewright.records import notation
from rulewright.records.arrays import as_array, as_text, holds_any, is_numeric, text_bytes
from rulewright.records.files.header import column_names

_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL = 1_048_576, 16_384, 32_767
_SHEET_DIGITS = 15  # A spreadsheet rounds a number that has more.
# Parquet gets a dictionary for a column if at most this share of its first cells are distinct.
_DICTIONARY_SAMPLE, _DISTINCT_SHARE = 20_000, 0.3
_CONTROL = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"
# Not 1.234, which may be a thousand: as text it stays for its column to settle.
_PLAIN_NUMBER = re.compile(r"-?(?![1-9][0-9]{0,2}\.[0-9]{3}$)(0|[1-9][0-9]*)(\.[0-9]*[1-9])?")
_STARTS_FORMULA = np.zeros(256, bool)
_STARTS_FORMULA[list(b"'=+-@\t\r\n ")] = True


class Writer:
    """What every format's writer does."""

    def __init__(self, stream: BinaryIO) -> None:
        self.stream, self.started = stream, False
        # The types and metadata that a typed format is to state, where they are not those of the batches.
        self.declared: pa.Schema | None = None
        self.json_columns: Collection[str] = ()  # those whose cells are the JSON text of lists or records

    def encode(self, batch: Any) -> Any:
        return batch

    def write(self, encoded: Any) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """End a file that is whole."""

    def abandon(self) -> None:
        """Let go of what a failed file holds."""


@contextmanager
def writer(format: str, stream: BinaryIO) -> Iterator[Writer]:
    opened: Writer
    match format:
        case "csv" | "tsv":
            opened = _Delimited(stream, "," if format == "csv" else "\t")
        case "json" | "jsonl":
            opened = _Json(stream, lines=format == "jsonl")
        case _:
            opened = _Parquet(stream) if format == "parquet" else _Workbook(stream)
    try:
        yield opened
        opened.finish()
    except BaseException:
        with suppress(Exception):
            opened.abandon()
        raise


def as_table(frame: Any) -> pa.Table:
    """A pandas frame as an Arrow table, with any column of mixed types as text."""
    if isinstance(frame, pa.Table | pa.RecordBatch):
        return pa.table(frame)
    arrays = (as_array(series) for _, series in frame.items())
    return pa.table([as_text(a) if isinstance(a, np.ndarray) else a for a in arrays], list(map(str, frame.columns)))


class _Delimited(Writer):
    def __init__(self, stream: BinaryIO, separator: str) -> None:
        super().__init__(stream)
        self.separator, self.on_screen = separator, stream.isatty()

    def encode(self, batch: Any) -> tuple[list[str], Any]:
        return batch.schema.names, self._lines([self._cells(as_array(column)) for column in batch.columns])

    def write(self, encoded: tuple[list[str], Any]) -> None:
        names, lines = encoded
        if not self.started:
            self.stream.write(self._lines([self._cells(pa.array([name])) for name in names]))
        self.started = True
        self.stream.write(lines)

    def _lines(self, columns: list[pa.Array]) -> Any:
        """The rows as bytes. A lone missing cell is `""`, since a blank line would be no record."""
        if not columns:
            return b""
        gaps = {"null_handling": "replace", "null_replacement": '""' if len(columns) == 1 else ""}
        last = pc.binary_join_element_wise(columns[-1], "\n", "", **gaps)
        data, offsets = text_bytes(pc.binary_join_element_wise(*columns[:-1], last, self.separator, **gaps))
        return data[offsets[0] : offsets[-1]].data

    def _cells(self, array: pa.Array) -> pa.Array:
        if pa.types.is_dictionary(array.type):
            return self._cells(array.dictionary).take(array.indices)
        text = _as_text(array)
        if is_numeric(array):
            return text
        text = defused(text)
        if self.on_screen:
            text = pc.replace_substring_regex(text, _CONTROL + r"|\r", "\ufffd")
        # A spreadsheet may split at semicolons or tabs whatever we chose, and find a formula after one.
        if holds_any(text, b'",;\t\r\n'):
            quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
            text = pc.if_else(pc.match_substring_regex(text, f'["{self.separator}\r\n]|[,;\t] *[=+@-]'), quoted, text)
        return text


def _as_text(array: pa.Array) -> pa.Array:
    if pa.types.is_floating(array.type):
        array = pc.if_else(pc.is_nan(array), None, array)
    if pa.types.is_timestamp(array.type):
        text = pc.replace_substring_regex(array.cast(pa.string()), r"\.0+($|[Z+-])", r"\1")
        return pc.replace_substring_regex(text, " 00:00:00$", "")
    if not pa.types.is_duration(array.type):
        with suppress(pa.ArrowNotImplementedError, pa.ArrowInvalid):
            return array.cast(pa.string())
    cells = array.to_pylist()
    return as_text(_to_json(cell) if isinstance(cell, list | dict) else cell for cell in cells)


def defused(text: pa.Array) -> pa.Array:
    """The text, with an apostrophe before each cell that a spreadsheet would take for a formula.

    Reading takes one off again, so such a cell that starts with apostrophes of its own gets one more as well.
    """
    if not holds_any(text, b"=+-@"):
        return text
    data, offsets = text_bytes(text)
    suspects = text.filter(_STARTS_FORMULA.take(data.take(offsets[:-1], mode="clip")))
    suspects = suspects.filter(pc.match_substring_regex(suspects, r"^'*\s*[=+@-]"))
    suspects = suspects.filter(pc.invert(pc.match_substring_regex(suspects, r"^\s*[+-][\d.,]*\s*$")))
    formulas = [
        cell
        for cell in suspects.unique().to_pylist()
        if all(notation.number(cell.strip(), mark, "points") is None for mark in ".,")
    ]
    if not formulas:
        return text
    return pc.if_else(pc.is_in(text, pa.array(formulas)), pc.binary_join_element_wise("'", text, ""), text)


def _to_json(value: Any) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False, default=json_data)
    except ValueError:  # Few records hold a NaN or an infinity, so only those pay for a walk through their values.
        return json.dumps(json_data(value, spell_infinity=True), ensure_ascii=False)


class _Json(Writer):
    def __init__(self, stream: BinaryIO, lines: bool) -> None:
        super().__init__(stream)
        self.opening, self.between, self.closing = (b"", b"\n", b"\n") if lines else (b"[\n", b",\n", b"\n]\n")
        self.nothing = b"" if lines else b"[]\n"

    def encode(self, batch: Any) -> bytes:
        records = batch.rename_columns(column_names(batch.schema.names)).to_pylist()
        for name in self.json_columns:
            if f"{name}_given" in batch.schema.names:  # One of our own columns has taken its name.
                continue
            for record in records:
                record[name] = record[name] and json.loads(record[name])
        # JSON allows these characters, but terminals act on them and some readers take them for line ends.
        texts = (re.sub("[\x7f-\x9f\u2028\u2029]", _escaped, _to_json(record)) for record in records)
        return self.between.join(text.encode() for text in texts)

    def write(self, encoded: bytes) -> None:
        if encoded:
            self.stream.write((self.between if self.started else self.opening) + encoded)
            self.started = True

    def finish(self) -> None:
        self.stream.write(self.closing if self.started else self.nothing)


def _escaped(found: re.Match[str]) -> str:
    return f"\\u{ord(found[0]):04x}"


class _Parquet(Writer):
    file: Any = None

    def encode(self, batch: Any) -> pa.Table:
        return pa.table(batch).rename_columns(column_names(batch.schema.names))

    def write(self, encoded: pa.Table) -> None:
        import pyarrow.parquet as pq

        if self.file is None:
            # Looking for repeats where there are few takes half of the time, and makes the file larger.
            coded = [name for name, column in zip(encoded.column_names, encoded.columns) if _repeats(column)]
            self.file = pq.ParquetWriter(self.stream, encoded.schema, use_dictionary=coded, store_schema=False)
            stated = self.declared or encoded.schema
            stated = pa.schema(zip(encoded.column_names, stated.types), stated.metadata)
            self.file.add_key_value_metadata(
                {**(stated.metadata or {}), b"ARROW:schema": b64encode(stated.serialize())}
            )
        self.file.write_table(encoded if encoded.schema == self.file.schema else encoded.cast(self.file.schema))

    def finish(self) -> None:
        if self.file:
            self.file.close()

    abandon = finish


def _repeats(column: pa.ChunkedArray) -> bool:
    if pa.types.is_dictionary(column.type):
        return True
    sample = column[:_DICTIONARY_SAMPLE]
    try:
        return len(sample.unique()) <= _DISTINCT_SHARE * len(sample)
    except pa.ArrowNotImplementedError:
        return False


@contextmanager
def _system_errors() -> Iterator[None]:
    """Raise a failed write as an OSError. Where lxml is installed openpyxl writes with it, and it has its own error."""
    try:
        yield
    except Exception as error:
        lxml = sys.modules.get("lxml.etree")
        if lxml is None or not isinstance(error, lxml.SerialisationError):
            raise
        # Its message is the name of the system's code, such as IO_ENOSPC.
        code = getattr(errno, str(error).removeprefix("IO_"), errno.EIO)
        raise OSError(code, str(error)) from error


class _Workbook(Writer):
    def __init__(self, stream: BinaryIO) -> None:
        from openpyxl import Workbook

        super().__init__(stream)
        self.book, self.rows = Workbook(write_only=True), 0
        self.sheet = self.book.create_sheet("Results")

    def write(self, encoded: Any) -> None:
        self.rows += len(encoded)
        if self.rows >= _SHEET_ROWS or encoded.num_columns > _SHEET_COLUMNS:
            raise LimitError(f"A sheet holds {_SHEET_ROWS:,} rows of {_SHEET_COLUMNS:,} cells. Write CSV or Parquet.")
        with _system_errors():
            if not self.started:
                self.sheet.append(list(map(self._text, encoded.schema.names)))
            self.started = True
            for row in zip(*(column.to_pylist() for column in encoded.columns)):
                self.sheet.append(list(map(self._cell, row)))

    def finish(self) -> None:
        with _system_errors():
            self.book.save(self.stream)

    def abandon(self) -> None:
        self.sheet.close()

    def _cell(self, value: Any) -> Any:
        match value:
            case str() if _PLAIN_NUMBER.fullmatch(value) and len(value) <= _SHEET_DIGITS:
                return float(value)  # A number from a text file, which the sheet will show just as it was written.
            case float() if not math.isfinite(value):
                return None if math.isnan(value) else str(value)
            case int() if abs(value) >= 10**_SHEET_DIGITS:
                return str(value)
            case datetime() | time() if value.tzinfo:
                return value.isoformat()
            case None | int() | float() | Decimal() | date() | time():
                return value
        return self._text(_to_json(value) if isinstance(value, list | dict) else str(value))

    def _text(self, text: str) -> Any:
        from openpyxl.cell import WriteOnlyCell

        text = re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", lambda found: f"_x{ord(found[0]):04X}_", text)
        if len(text) > _SHEET_CELL:
            raise LimitError(f"A sheet's cell holds {_SHEET_CELL:,} characters. Write CSV or Parquet.")
        cell = WriteOnlyCell(self.sheet, text)
        cell.data_type = "s"
        if len(text) > 1 and text[0] in "=+-@":
            cell.quotePrefix = True  # It stays text when someone edits it, too.
        return cell
