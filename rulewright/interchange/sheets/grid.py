"""The cells of a workbook or a CSV file as text, each with the place where it stands."""

from __future__ import annotations

import csv
import re
import warnings
from collections.abc import Iterable, Iterator
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

from openpyxl import load_workbook
from openpyxl.utils import get_column_letter

from rulewright.errors import DataError, LimitError, Place, RuleError
from rulewright.interchange.feel.cells import literal

MAX_CELLS = 1_000_000
MAX_BYTES = 100_000_000  # Of a CSV file, or of a workbook once it is unzipped.
_SIGNS = str.maketrans({"≤": "<=", "≥": ">=", "≠": "!=", "…": "..", "\u2212": "-", "\u2013": "-", "\xa0": " "})
_QUOTES = str.maketrans("“”„", '"""')
_SMART_QUOTED = re.compile(r'(not\s*\(|!?=)?\s*[“„]|("[^"\\]*",\s*)+[“„]')
_WORDS = re.compile(r'[^\W\d]|"')
_GUARDED = re.compile(r"^'(?=[-=+@])")


class Cell(NamedTuple):
    """`row` and `column` count from 1. A CSV file has no `sheet`."""

    text: str
    file: str
    sheet: str | None
    row: int
    column: int
    fault: str | None = None  # It matters only if the cell is read.

    @property
    def place(self) -> Place:
        address = f"cell {get_column_letter(self.column)}{self.row}"
        return Place(1, 1, self.text, self.file, f'sheet "{self.sheet}", {address}' if self.sheet else address)

    def error(self, message: str) -> RuleError:
        return RuleError(message, self.place)


Row = list[Cell]


def read_sheets(path: Path, header_holds: str) -> list[list[Row]]:
    """The rows of each sheet, all of one length, without those that are empty.

    The separator of a CSV file is the one that sets most cells apart, from the first line with `header_holds`.
    """
    sheets = _workbook(path) if path.suffix.lower() == ".xlsx" else [_delimited(path, header_holds)]
    return [[row for row in rows if any(cell.text for cell in row)] for rows in sheets]


def refuse_faults(cells: Iterable[Cell]) -> None:
    """Raise an error for the first of these cells that cannot be taken at its word."""
    for cell in cells:
        if cell.fault:
            raise cell.error(cell.fault)


def _delimited(path: Path, header_holds: str) -> list[Row]:
    try:
        _check_size(path, path.stat().st_size)
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = file.readlines()
        header = next((line for line in lines if re.search(header_holds, line, re.IGNORECASE)), "")
        rows = list(csv.reader(lines, delimiter=max(",;\t", key=header.count)))
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        raise DataError(f"Cannot read {path} as CSV in UTF-8: {error}") from None
    width = max(map(len, rows), default=0)
    _check_span(str(path), len(rows) * width)
    padded = (row + [""] * (width - len(row)) for row in rows)
    return [
        [Cell(_text(_GUARDED.sub("", text)), str(path), None, number, column) for column, text in enumerate(row, 1)]
        for number, row in enumerate(padded, 1)
    ]


def _workbook(path: Path) -> Iterator[list[Row]]:
    try:
        with ZipFile(path) as archive:
            _check_size(path, sum(part.file_size for part in archive.infolist()))
        with warnings.catch_warnings(action="ignore"):
            book = load_workbook(path)
    except LimitError:
        raise
    except Exception as error:  # openpyxl lets through whatever a damaged part raises.
        raise DataError(f"Cannot read {path} as a workbook: {error}") from None
    for page in book.worksheets:
        _check_span(f'{path}, sheet "{page.title}"', page.max_row * page.max_column)
        rows = [[_cell(each, str(path), page.title) for each in row] for row in page.iter_rows()]
        for merged in page.merged_cells.ranges:
            first = rows[merged.min_row - 1][merged.min_col - 1]
            for row, column in merged.cells:
                rows[row - 1][column - 1] = rows[row - 1][column - 1]._replace(text=first.text, fault=first.fault)
        yield rows


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise LimitError(f"{path} holds more than {MAX_BYTES:,} bytes, which is the limit for a decision table.")


def _check_span(name: str, cells: int) -> None:
    if cells > MAX_CELLS:
        raise LimitError(f"{name} spans more than {MAX_CELLS:,} cells, which is the limit for a decision table.")


def _cell(stored: Any, file: str, sheet: str) -> Cell:
    value = stored.value
    if stored.data_type == "n" and value is not None and stored.has_style and "%" in stored.number_format:
        value = f"{Decimal(repr(value)).scaleb(2):f}%"
    cell = Cell(_text(value), file, sheet, stored.row, stored.column)
    if stored.data_type in ("f", "e"):
        return cell._replace(fault="This cell holds a formula or its error. Put a value in its place.")
    if cell.text and stored.has_style and stored.font.strike:
        return cell._replace(fault="This cell is struck through. Delete it, or take the line off.")
    return cell


def _text(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, int | float):
        return literal(value)
    text = "" if value is None else str(value).strip()
    if text.isascii():
        return text
    # Autocorrect's marks are put back only where they cannot be part of the user's own text.
    if _SMART_QUOTED.match(text):
        return text.translate(_QUOTES)
    return text if _WORDS.search(text) else text.translate(_SIGNS)
