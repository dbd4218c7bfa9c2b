"""CSV and its kin, as batches of text. Arrow parses them, and the `csv` module takes over at a ragged row."""

from __future__ import annotations

import csv
import io
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rulewright.errors import DataError
from rulewright.records.files.header import HEAD_ROWS, find_header, naming_line
from rulewright.records.options import ReadOptions
from rulewright.spelling import Setting

BLOCK = 4 << 20
_SAMPLE = 1 << 16
_SEPARATOR_SAMPLE = 1 << 13  # CleverCSV takes quadratic time on a long cell.
# With more code pages to choose from, a few accents in Windows-1252 are often taken for another's letters.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]
_SEPARATORS = [",", ";", "\t", "|"]
_NO_SEPARATOR = "\x1f"  # For a single column.


@dataclass(frozen=True)
class Layout:
    """How a file is written. `skip` counts the lines up to the end of the header."""

    path: Path
    encoding: str
    separator: str
    header: list[str]
    skip: int
    padded: bool


def find_layout(path: Path, expect: Collection[str], options: ReadOptions) -> Layout:
    encoding = options.encoding or find_encoding(path)
    with open_text(path, encoding) as file:
        lines = list(islice(iter(lambda: file.readline(BLOCK), ""), 2 * HEAD_ROWS))
    if lines and lines[0].count("\0") > 1:
        raise DataError(f"it is not a table in text. If it is in UTF-16, give {Setting('encoding', 'utf-16-le')}.")
    separator = options.separator or _separator(naming_line(lines[:HEAD_ROWS], expect) or "".join(lines[:50]))
    padded = any(f'{separator} "' in line for line in lines)
    # A cell may be as long as the block that Arrow reads. The limit is the whole process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), BLOCK))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=padded)
    rows = [(row, reader.line_num) for row in islice(reader, HEAD_ROWS)]
    at = find_header([row for row, _ in rows], expect)
    if at is None:
        raise DataError("it is empty.")
    return Layout(path, encoding, separator, *rows[at], padded)


def read_batches(layout: Layout) -> Iterator[list[pa.Array]]:
    """The rows below the header, as a text array for each of its cells, with null for an empty cell."""
    done = 0
    if not layout.padded:
        try:
            for columns in _regular(layout):
                done += len(columns[0])
                yield columns
            return
        except pa.ArrowInvalid:
            pass
    rows = islice(_ragged(layout), done, None)
    while batch := list(islice(rows, 1 + 500_000 // len(layout.header))):
        yield [pa.array([cell or None for cell in column], pa.string()) for column in zip(*batch)]


def _regular(layout: Layout) -> Iterator[list[pa.Array]]:
    names = [str(position) for position in range(len(layout.header))]
    reading = pa.csv.ReadOptions(column_names=names, skip_rows=layout.skip, block_size=BLOCK, encoding=layout.encoding)
    parsing = pa.csv.ParseOptions(delimiter=layout.separator, newlines_in_values=True)
    types = dict.fromkeys(names, pa.string())
    converting = pa.csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True)
    with pa.csv.open_csv(pa.input_stream(layout.path), reading, parsing, converting) as reader:
        for batch in reader:
            # Arrow lets a quote that is never closed swallow the rest of the file.
            if len(batch) and pc.match_substring_regex(batch.columns[-1][-1:], "[\r\n]")[0].as_py():
                raise pa.ArrowInvalid
            yield batch.columns


def _ragged(layout: Layout) -> Iterator[list[str]]:
    """The rows, with short ones filled out, since programs leave out the empty cells at the end of a row."""
    width, ended = len(layout.header), False

    def lines(file: io.TextIOWrapper) -> Iterator[str]:
        nonlocal ended
        yield from islice(file, layout.skip, None)
        ended = True

    with open_text(layout.path, layout.encoding) as file:
        reader = csv.reader(lines(file), delimiter=layout.separator, skipinitialspace=layout.padded)
        line = layout.skip + 1
        try:
            for row in reader:
                if ended:
                    raise DataError(f"the row that starts on line {line} opens a quote and never closes it.")
                if len(row) > width and "".join(row[width:]).strip():
                    raise DataError(
                        f"line {line} has {len(row)} cells, but the header has {width}. "
                        f"A cell that holds {layout.separator!r} needs quotes around it."
                    )
                if row:
                    yield row[:width] + [""] * (width - len(row))
                line = layout.skip + reader.line_num + 1
        except csv.Error:
            raise DataError(f"the row on line {line} is over {BLOCK >> 20} MB. Is a quote left open?") from None


def open_text(path: Path, encoding: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(pa.input_stream(path), "utf-8-sig" if encoding == "utf-8" else encoding, newline="")


def find_encoding(path: Path) -> str:
    """The file's encoding, judged from its first stretch that is not ASCII, however far down that is."""
    with pa.input_stream(path) as file:
        blocks = iter(lambda: file.read(_SAMPLE), b"")
        sample = next((block + file.read(_SAMPLE) for block in blocks if not block.isascii()), None)
    if sample is None:
        return "utf-8"
    import chardet

    found = chardet.detect(sample, include_encodings=_ENCODINGS, no_match_encoding=None)["encoding"]
    if found is None:
        raise DataError(
            f"it is not a table in UTF-8, UTF-16 or Windows-1252. If it is text, use {Setting('encoding')} to say how."
        )
    return found.lower().removesuffix("-sig")


def _separator(sample: str) -> str:
    from clevercsv import Detector

    dialect = Detector().detect(sample[:_SEPARATOR_SAMPLE].replace("\0", ""), delimiters=_SEPARATORS)
    if dialect is None:
        raise DataError(f"it does not show what separates its cells. Use {Setting('separator')} to name it.")
    return dialect.delimiter or _NO_SEPARATOR
