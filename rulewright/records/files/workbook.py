"""The sheet of an xlsx workbook that holds the table, with a word on each other sheet that might."""

from __future__ import annotations

import warnings
from collections.abc import Collection
from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple
from zipfile import ZipFile

from openpyxl import load_workbook
from openpyxl.cell.read_only import EMPTY_CELL

from rulewright.errors import DataError, Error, did_you_mean
from rulewright.records.arrays import as_text
from rulewright.records.cells import listed
from rulewright.records.files.header import HEAD_ROWS, Head, read_head
from rulewright.records.notation import fold_name
from rulewright.records.options import ReadOptions
from rulewright.spelling import Setting


class Sheet(NamedTuple):
    header: list[str]
    columns: list[list[Any]]
    notes: list[str]
    uncalculated: dict[int, str]  # By a column's position, a message about its first formula that has no value.


class _Candidate(NamedTuple):
    sheet: Any
    head: Head
    fit: tuple[int, bool]  # How many wanted columns it names, and whether it is wider than a cover note.


def read_sheet(path: Path, expect: Collection[str], options: ReadOptions) -> Sheet:
    """The named sheet, or else the first visible one that best names what is expected."""
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            return _read(file, expect, options)
    except (Error, MemoryError):
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise.
        raise DataError(f"it is damaged, or not an xlsx workbook ({error}).") from None


def _read(file: BinaryIO, expect: Collection[str], options: ReadOptions) -> Sheet:
    candidates = _candidates(load_workbook(file, read_only=True, data_only=True), expect, options)
    sheet, head, fit = max(candidates, key=lambda each: each.fit)
    notes = list(head.notes)
    if others := [each.sheet.title for each in candidates if each.fit >= fit and each.sheet is not sheet]:
        notes.append(
            f'Read only the sheet "{sheet.title}", and not {listed(others)}. Use {Setting("sheet")} for another.'
        )

    zeros_stand_in = _awaits_calculation(file)
    rows = []
    doubtful: set[tuple[int, int]] = set()
    for cells in sheet.iter_rows(min_row=head.first_record + 1):
        rows.append(list(map(_shown, cells)))
        doubtful.update((cell.row, cell.column) for cell in cells if _may_lack_value(cell, zeros_stand_in))
    uncalculated: dict[int, str] = {}
    # A workbook gives either values or formulas, so the second reading is made only if there is a cell to ask about.
    for cell in _formulas(file, sheet.title, doubtful) if doubtful else ():
        rows[cell.row - head.first_record - 1][cell.column - 1] = cell.value if isinstance(cell.value, str) else "="
        message = (
            f'the formula in {cell.coordinate} of "{sheet.title}" has no stored value. '
            "Open the workbook in a spreadsheet and save it, which calculates it."
        )
        uncalculated.setdefault(cell.column - 1, message)

    while rows and all(cell is None for cell in rows[-1]):  # Formatting often runs on below a table.
        rows.pop()
    width = max(place + 1 for row in (head.names, *rows) for place, cell in enumerate(row) if cell not in (None, ""))
    header = [*head.names, *[""] * width][:width]
    columns = [[row[place] if place < len(row) else None for row in rows] for place in range(width)]
    return Sheet(header, columns, notes, uncalculated)


def _candidates(book: Any, expect: Collection[str], options: ReadOptions) -> list[_Candidate]:
    name, wanted = options.sheet, set(map(fold_name, expect))
    sheets = [sheet for sheet in book.worksheets if (sheet.title == name if name else sheet.sheet_state == "visible")]
    if name and not sheets:
        hint = did_you_mean(name, book.sheetnames) or f" Its sheets are {listed(book.sheetnames, 12)}."
        raise DataError(f'it has no sheet "{name}".{hint}')
    found = []
    for sheet in sheets:
        sheet.reset_dimensions()  # Some programs state a wrong size.
        rows = [as_text(map(_shown, row)).fill_null("").to_pylist() for row in sheet.iter_rows(max_row=HEAD_ROWS)]
        if head := read_head(rows, expect, options.header):
            named = len(wanted.intersection(map(fold_name, head.names)))
            found.append(_Candidate(sheet, head, fit=(named, sum(map(bool, head.names)) > 1)))
    if not found:
        raise DataError("it is empty.")
    return found


def _awaits_calculation(file: BinaryIO) -> bool:
    """Whether the program that wrote the file left its formulas to the next. XlsxWriter then stores 0 for each."""
    archive = ZipFile(file)
    return "xl/workbook.xml" in archive.namelist() and b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")


def _may_lack_value(cell: Any, zeros_stand_in: bool) -> bool:
    # A formula whose value is the empty text has the type "str".
    if cell is EMPTY_CELL or cell.data_type != "n":
        return False
    return cell.value is None or (zeros_stand_in and cell.value == 0)


def _formulas(file: BinaryIO, title: str, places: Collection[tuple[int, int]]) -> list[Any]:
    """The cells that hold a formula, among those at these rows and columns."""
    sheet = load_workbook(file, read_only=True)[title]
    sheet.reset_dimensions()
    cells = (cell for row in sheet.iter_rows() for cell in row)
    return [cell for cell in cells if cell.data_type == "f" and (cell.row, cell.column) in places]


def _shown(cell: Any) -> Any:
    """A cell's value, but as its text where the format is part of what it says: a percentage, or a code such as 007."""
    if type(cell.value) in (int, float) and (style := cell.number_format) and style != "General":
        if style.endswith(("0%", "0 %")):
            return f"{Decimal(repr(cell.value)).scaleb(2):f}%"
        if len(style) > 1 and not style.strip("0") and cell.value == int(cell.value):
            return f"{int(cell.value):0{len(style)}}"
    return cell.value
