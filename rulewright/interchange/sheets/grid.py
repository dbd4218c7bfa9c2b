"""The cells of a workbook or a CSV file as text, each with the place where it stands."""

from __future__ import annotations

import csv
import io
import re
import warnings
from collections.abc import Callable, Iterable
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from openpyxl import load_workbook
from openpyxl.utils import get_column_letter, range_boundaries

from rulewright.errors import DataError, Error, Place, RuleError
from rulewright.interchange.feel.cells import ANY, literal
from rulewright.interchange.sheets.archive import MAX_BYTES, MAX_CELLS, Survey, too_large
from rulewright.records.whole import read_whole

MAX_COLUMNS = 16_384  # Excel's limit
_SEPARATORS = ",;\t|"
# What autocorrect makes of the signs and the quotes that people type.
_SIGNS = str.maketrans({"≤": "<=", "≥": ">=", "≠": "!=", "…": "..", "\u2212": "-", "\u2013": "-", "\xa0": " "})
_QUOTES = str.maketrans("“”„", '"""')
_SMART_QUOTED = re.compile(r'(not\s*\(|!?=)?\s*[“„]|("[^"\\]*",\s*)+[“„]')
_WORDS = re.compile(r'[^\W\d]|"')
DOTTED_NUMBER = re.compile(r"\b\d+\.\d+\b")
THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_FORMULA_GUARD = re.compile(r"^'(?=[-=+@])")  # the apostrophe that keeps a spreadsheet from running a CSV cell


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


def read_sheets(path: Path, is_header: Callable[[str], object]) -> list[list[Row]]:
    """The rows of each sheet, all of one length, without those that are empty.

    Args:
        path: A workbook or a CSV file.
        is_header: Picks the line of a CSV file whose commonest separator is the file's.
    """
    return _workbook(path) if path.suffix.lower() == ".xlsx" else [_delimited(path, is_header)]


def names_a_column(line: str, name: str) -> bool:
    """Whether a line of a CSV file has several cells, by any separator, of which one is this name."""
    if name.casefold() not in line.casefold():
        return False
    texts = re.split(f"[{_SEPARATORS}]", line.casefold())
    wanted = re.split(f"[{_SEPARATORS}]", name.casefold())[0].strip()
    return len(texts) > 1 and any(text.strip().strip('"').strip() == wanted for text in texts)


def refuse_faults(cells: Iterable[Cell]) -> None:
    """Raise an error for the first of these cells whose text may not be what its author sees."""
    for cell in cells:
        if cell.fault:
            raise cell.error(cell.fault)


class _Budget:
    """Counts cells and characters as they are read. A small file can stand for many, by merging or repeating them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.cells = self.characters = 0

    def spend(self, cells: int, characters: int = 0) -> None:
        self.cells += cells
        self.characters += characters
        if self.cells > MAX_CELLS:
            raise too_large(self.path, f"{MAX_CELLS:,} cells")
        if self.characters > MAX_BYTES:
            raise too_large(self.path, f"{MAX_BYTES:,} characters")

    def spend_on_row(self, width: int) -> None:
        if width > MAX_COLUMNS:
            raise too_large(self.path, f"{MAX_COLUMNS:,} columns")
        self.spend(max(width, 1))


def _delimited(path: Path, is_header: Callable[[str], object]) -> list[Row]:
    content = read_whole(path, MAX_BYTES, "larger than the limit for decision tables")
    # The csv module builds a whole row before we can count it. The factor leaves room for commas within cells.
    if sum(map(content.count, f"{_SEPARATORS}\n\r".encode())) > 10 * MAX_CELLS:
        raise too_large(path, f"{MAX_CELLS:,} cells")
    budget = _Budget(path)
    rows: list[Row] = []
    lines = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", newline="")
    try:
        header = next(filter(is_header, lines), "")
        separator = max(_SEPARATORS, key=header.count)
        lines.seek(0)
        for number, texts in enumerate(csv.reader(lines, delimiter=separator), 1):
            budget.spend_on_row(len(texts))
            cleaned = (_text(_FORMULA_GUARD.sub("", text)) for text in texts)
            rows.append([Cell(text, str(path), None, number, column) for column, text in enumerate(cleaned, 1)])
    except UnicodeDecodeError:
        raise DataError(f'{path} is not text in UTF-8. Save it as "CSV UTF-8", or as xlsx.') from None
    except csv.Error as error:
        raise DataError(f"Cannot read {path} as CSV: {error}.") from None
    if separator == ";":
        _mark_unclear_dots(rows)
    return _rectangle(rows, budget)


def _mark_unclear_dots(rows: list[Row]) -> None:
    """Excel uses semicolons where 1.500 is fifteen hundred. Only a number such as 1.5 shows that the dot is decimal."""
    dotted = [(cell, number) for row in rows for cell in row for number in DOTTED_NUMBER.findall(cell.text)]
    if all(THOUSANDS.fullmatch(number) for _, number in dotted):
        for cell, number in dotted:
            rows[cell.row - 1][cell.column - 1] = cell._replace(fault=unclear_dot(number))


def unclear_dot(number: str) -> str:
    return f"The dot in {number} may mark thousands. Write {number.replace('.', '')}, or else {number}0."


def _workbook(path: Path) -> list[list[Row]]:
    budget = _Budget(path)
    try:
        merged = Survey(path).merged
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            pages = load_workbook(file, read_only=True, keep_links=False).worksheets
            return [_sheet(page, merged[page._worksheet_path], budget) for page in pages]
    except (Error, MemoryError):
        raise
    except Exception as error:  # openpyxl lets through whatever a damaged part raises.
        raise DataError(f"Cannot read {path} as a workbook: {error}") from None


def _sheet(page: Any, merged: list[str], budget: _Budget) -> list[Row]:
    page.reset_dimensions()  # Some programs state a wrong size, and rows past it would be lost.
    file = str(budget.path)
    rows: list[Row] = []
    for number, stored in enumerate(page.iter_rows(), 1):
        budget.spend_on_row(len(stored))
        rows.append([_cell(each, file, page.title, number, column) for column, each in enumerate(stored, 1)])
        budget.spend(0, sum(len(cell.text) for cell in rows[-1]))
    for cell_range in merged:
        _unmerge(rows, cell_range, budget)
    return _rectangle(rows, budget)


def _unmerge(rows: list[Row], cell_range: str, budget: _Budget) -> None:
    """Copy the first cell of a merged range to the others."""
    left, top, right, bottom = range_boundaries(cell_range)
    if top > len(rows) or left > len(rows[top - 1]):
        return
    first = rows[top - 1][left - 1]
    if right > left and first.text not in ("", ANY):  # A title or a remark is often laid out so.
        first = first._replace(fault="This cell is merged across columns. Delete a remark, or give each its own cell.")
    covered = (bottom - top + 1) * right
    budget.spend(covered, covered * len(first.text))
    rows += [[] for _ in range(len(rows), bottom)]
    for number in range(top, bottom + 1):
        row = rows[number - 1]
        row += [Cell("", first.file, first.sheet, number, column + 1) for column in range(len(row), right)]
        row[left - 1 : right] = [first._replace(row=number, column=column) for column in range(left, right + 1)]


def _rectangle(rows: list[Row], budget: _Budget) -> list[Row]:
    """The rows that hold something, each filled up with empty cells to the length of the longest."""
    rows = [row for row in rows if any(cell.text for cell in row)]
    width = max(map(len, rows), default=0)
    budget.spend(sum(width - len(row) for row in rows))
    for row in rows:
        row += [row[0]._replace(text="", column=column + 1, fault=None) for column in range(len(row), width)]
    return rows


def _cell(stored: Any, file: str, sheet: str, row: int, column: int) -> Cell:
    value, fault = stored.value, None
    if value is None:
        return Cell("", file, sheet, row, column)
    if stored.data_type == "n" and stored.has_style and _is_percent(stored.number_format):
        value = f"{Decimal(repr(value)).scaleb(2):f}%"
    if stored.data_type in ("f", "e"):
        fault = "This cell holds a formula or its error. Put a value in its place."
    elif stored.has_style and stored.font.strike:
        fault = "This cell is struck through. Delete it, or take the line off."
    return Cell(_text(value), file, sheet, row, column, fault)


def _is_percent(number_format: str) -> bool:
    """Whether a format shows 0.35 as 35%. A sign in quotes or after a backslash is only printed beside the number."""
    return "%" in re.sub(r'"[^"]*"|\\.', "", number_format)


def _text(value: object) -> str:
    """A cell's value as one would type it."""
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, int | float):
        return literal(value)
    text = str(value).strip()
    if text.isascii():
        return text
    # Autocorrect's marks are put back only where they cannot be part of the user's own text.
    if _SMART_QUOTED.match(text):
        return text.translate(_QUOTES)
    return text if _WORDS.search(text) else text.translate(_SIGNS)
