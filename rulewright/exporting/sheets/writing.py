"""Tables of rules as the bytes of a workbook or the text of a CSV file. No cell of either is a formula."""

from __future__ import annotations

import csv
import io
import re
from typing import Any

from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter

from rulewright.exporting.sheets.tables import Table
from rulewright.interchange.sheets import headings as h

_NUMBER = re.compile(r"0|-?[1-9][0-9]*|-?(0|[1-9][0-9]*)\.[0-9]*[1-9]")
_EXCEL_DIGITS = 15  # A longer number is written as text, as Excel would round it.
_LONGEST_SHEET_NAME = 31
_NARROWEST, _WIDEST = 12, 70  # Of a column, in characters.
_INPUT_FILL, _OUTPUT_FILL, _OTHER_FILL = "DDEBF7", "E2EFDA", "EDEDED"


def to_csv(tables: list[Table]) -> str:
    """The tables one below another, with an empty row after each."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for table in tables:
        for row in (*table.lines, []):
            writer.writerow([*map(_guarded, row), *[""] * (len(table.header) - len(row))])
    return text.getvalue()


def _guarded(text: str) -> str:
    might_run = text.startswith(("=", "+", "-", "@")) and not re.fullmatch(r"-[0-9.]*", text)
    return f"'{text}" if might_run else text


def to_xlsx(tables: list[Table]) -> bytes:
    """A sheet for each table."""
    book = Workbook()
    book.remove(book.worksheets[0])
    for table in tables:
        # openpyxl numbers a name that is taken, so room is left for that.
        name = re.sub(r"[^\w -]", "_", table.name)[: _LONGEST_SHEET_NAME - 4]
        _fill(book.create_sheet(name), table)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def _fill(sheet: Any, table: Table) -> None:
    wrapped = Alignment(horizontal="left", vertical="top", wrap_text=True)
    for number, row in enumerate(table.lines, 1):
        for column, text in enumerate(row, 1):
            if not text:
                continue
            cell = sheet.cell(number, column)
            cell.alignment = wrapped
            if _NUMBER.fullmatch(text) and len(text) <= _EXCEL_DIGITS:
                cell.value = float(text) if "." in text else int(text)
            else:
                cell.value = ILLEGAL_CHARACTERS_RE.sub(" ", text)
                cell.data_type = "s"
                cell.number_format = "@"  # So that it stays text when it is edited, too.
    for cell in sheet[1]:
        cell.font = Font(bold=True, size=13)
    for column, heading in enumerate(table.header, 1):
        cell = sheet.cell(2, column)
        cell.font, cell.fill = Font(bold=True), PatternFill("solid", fgColor=_colour(heading))
        longest = max(len(row[column - 1]) for row in table.lines if len(row) >= column)
        sheet.column_dimensions[get_column_letter(column)].width = min(max(longest + 4, _NARROWEST), _WIDEST)
    sheet.freeze_panes = "A3"


def _colour(heading: str) -> str:
    if heading.startswith(h.IF) or heading in (h.INPUT, h.TEST, h.ALSO):
        return _INPUT_FILL
    return _OUTPUT_FILL if heading.startswith(h.THEN) or heading == h.POINTS else _OTHER_FILL
