"""Opening a table in a file, whose format is told from its first bytes."""

from __future__ import annotations

import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from rulewright.errors import DataError, did_you_mean
from rulewright.records.files import delimited
from rulewright.records.files.json_records import json_source
from rulewright.records.files.source import Source, in_memory, naming_the_file
from rulewright.records.options import ReadOptions

_BEFORE_JSON = b"\xef\xbb\xbf\xfe\xff\0 \t\r\n"  # Byte-order marks, the zeros of UTF-16, and white space.
_LOG = logging.getLogger(__name__)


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
    is_stdin = str(path) == "-"
    if not is_stdin and not file.exists():
        beside = os.listdir(file.parent) if file.parent.is_dir() else ()
        raise DataError(f"Cannot read {label}: there is no such file.{did_you_mean(file.name, beside)}")
    if not is_stdin and (file.is_file() or file.is_dir()):
        yield file
        return
    # A pipe can be read only once, and a table may take more than one pass.
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "table")
        with (
            copy.open("wb") as kept,
            open(sys.stdin.fileno() if is_stdin else file, "rb", closefd=not is_stdin) as pipe,
        ):
            shutil.copyfileobj(pipe, kept)
        yield copy


def _open(path: Path, label: str, expect: Collection[str], options: ReadOptions) -> Source:
    with naming_the_file(label):
        if path.is_dir():
            return _parquet(path, label)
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
        opening = start.translate(None, _BEFORE_JSON)
        if opening.startswith((b'{"', b"[{")) or path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
            return json_source(path, label, options)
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
    from rulewright.records.files import parquet

    return parquet.folder_source(path, label) if path.is_dir() else parquet.file_source(path, label)


def _workbook(path: Path, label: str, expect: Collection[str], options: ReadOptions) -> Source:
    from rulewright.records.files.workbook import read_sheet

    sheet = read_sheet(path, expect, options)
    source = in_memory(label, sheet.header, sheet.columns, sheet.notes, sheetlike=True)
    return replace(source, unreadable={source.names[place]: why for place, why in sheet.uncalculated.items()})
