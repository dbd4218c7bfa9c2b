"""CSV and its kin, as batches of text. Arrow parses them, and the `csv` module takes over at a ragged row."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rulewright.errors import DataError
from rulewright.records.arrays import holds_any
from rulewright.records.files.dialect import encoding_notes, find_encoding, find_separator, open_text
from rulewright.records.files.header import HEAD_ROWS, read_head
from rulewright.records.options import ReadOptions
from rulewright.spelling import Setting

BLOCK = 4 << 20  # The bytes that Arrow parses at a time, and so the longest row.
_SCANNED_BYTES = 1 << 18  # So few that they stay in the processor's cache.
_RAGGED_BATCH_CELLS = 500_000
_FENCE = re.compile(r"\s*```+\w*\s*")  # A line that opens or closes a block in Markdown.


@dataclass(frozen=True)
class Layout:
    """How a file is written. `skip` counts the lines above the first record. A `fenced` table ends at its fence."""

    path: Path
    encoding: str
    separator: str
    header: list[str]
    skip: int
    padded: bool
    fenced: bool
    notes: list[str]


def find_layout(path: Path, expect: Collection[str], options: ReadOptions) -> Layout:
    encoding = options.encoding or find_encoding(path)
    with open_text(path, encoding) as file:
        lines = list(islice(iter(lambda: file.readline(BLOCK), ""), 2 * HEAD_ROWS))
    if lines and lines[0].count("\0") > 1:
        raise DataError(f"it is not a table in text. If it is in UTF-16, give {Setting('encoding', 'utf-16-le')}.")
    separator = options.separator or find_separator(lines, expect)
    padded = any(f'{separator} "' in line for line in lines)
    # A cell may be as long as the block that Arrow reads. The limit is the whole process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), BLOCK))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=padded)
    rows = [(row, reader.line_num) for row in islice(reader, HEAD_ROWS)]
    head = read_head([row for row, _ in rows], expect, options.header)
    if head is None:
        raise DataError("it is empty.")
    header = _unguarded(pa.array(head.names, pa.string())).to_pylist()
    skip = [0, *(line for _, line in rows)][head.first_record]
    notes = [*encoding_notes(encoding, options), *head.notes]
    if fenced := sum(bool(_FENCE.fullmatch(line)) for line in lines[:skip]) % 2 == 1:
        notes.append("The table is in a Markdown block. Left out the fence that closes it, and all below that.")
    return Layout(path, encoding, separator, header, skip, padded, fenced, notes)


def read_batches(layout: Layout, streamed: bool) -> Iterator[list[pa.Array]]:
    """The rows below the header, as a text array for each of its cells, with null for an empty cell."""
    for columns in _parsed(layout, streamed):
        yield list(map(_unguarded, columns))


def _unguarded(cells: pa.Array) -> pa.Array:
    """The cells without the apostrophe that keeps a spreadsheet from running them, which `defused` puts there."""
    return pc.replace_substring_regex(cells, r"^'('*\s*[=+@-])", r"\1") if holds_any(cells, b"'") else cells


def _parsed(layout: Layout, streamed: bool) -> Iterator[list[pa.Array]]:
    done = 0
    if not (layout.padded or layout.fenced):
        try:
            for columns in _regular(layout, streamed):
                done += len(columns[0])
                yield columns
            return
        except pa.ArrowInvalid:
            pass
    rows = islice(_ragged(layout), done, None)
    while batch := list(islice(rows, 1 + _RAGGED_BATCH_CELLS // len(layout.header))):
        yield [pa.array([cell or None for cell in column], pa.string()) for column in zip(*batch)]


def _regular(layout: Layout, streamed: bool) -> Iterator[list[pa.Array]]:
    names = [str(position) for position in range(len(layout.header))]
    reading = pa.csv.ReadOptions(column_names=names, skip_rows=layout.skip, block_size=BLOCK, encoding=layout.encoding)
    # Allowing for line breaks within cells takes a third longer, and only a file with quotes can have any.
    parsing = pa.csv.ParseOptions(delimiter=layout.separator, newlines_in_values=streamed or _has_quotes(layout.path))
    types = dict.fromkeys(names, pa.string())
    converting = pa.csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True)
    read = pa.csv.open_csv if streamed else pa.csv.read_csv
    parsed = read(pa.input_stream(layout.path), reading, parsing, converting)
    with parsed if streamed else parsed.to_reader() as reader:
        for batch in reader:
            # Arrow lets a quote that is never closed swallow the rest of the file.
            if len(batch) and pc.match_substring_regex(batch.columns[-1][-1:], "[\r\n]")[0].as_py():
                raise pa.ArrowInvalid
            yield batch.columns


def _has_quotes(path: Path) -> bool:
    with pa.input_stream(path) as file:
        return any(b'"' in block for block in iter(lambda: file.read(_SCANNED_BYTES), b""))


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
                if layout.fenced and len(row) == 1 and _FENCE.fullmatch(row[0]):
                    return
                if len(row) > width and "".join(row[width:]).strip():
                    raise DataError(
                        f"line {line} has {len(row)} cells, but the header has {width}. "
                        f"A cell that holds {layout.separator!r} needs quotes around it. "
                        f"If that is not what separates cells, use {Setting('separator')}."
                    )
                if row:
                    yield row[:width] + [""] * (width - len(row))
                line = layout.skip + reader.line_num + 1
        except csv.Error:
            raise DataError(f"the row on line {line} is over {BLOCK >> 20} MB. Is a quote left open?") from None
