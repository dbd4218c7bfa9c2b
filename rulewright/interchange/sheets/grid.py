"""The cells of a sheet as text, each with the place where it stands."""

from __future__ import annotations

import csv
from collections.abc import Iterator
from datetime import datetime, time
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

from openpyxl import load_workbook
from openpyxl.utils import get_column_letter

from rulewright.errors import DataError, LimitError
from rulewright.interchange.feel.cells import literal

MAX_CELLS = 1_000_000
_TYPOGRAPHY = str.maketrans({"“": '"', "”": '"', "≤": "<=", "≥": ">=", "\u2212": "-", "\u2013": "-", "\xa0": " "})


class Sheet(NamedTuple):
    """`title` names the file and, in a workbook, the sheet."""

    title: str
    rows: list[list[str]]

    def error(self, row: int, column: int, message: str) -> DataError:
        """An error about the cell at these positions, which count from 0."""
        return DataError(f"{self.title}, cell {get_column_letter(column + 1)}{row + 1}: {message}")


def read_sheets(path: Path) -> list[Sheet]:
    """Each sheet of a workbook, or a CSV file as it reads with each usual separator."""
    try:
        if path.suffix.lower() == ".xlsx":
            return list(_workbook(path))
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = file.readlines()
        readers = [csv.reader(lines, delimiter=separator) for separator in ",;\t"]
        return [Sheet(str(path), [[_text(cell) for cell in row] for row in reader]) for reader in readers]
    except (OSError, UnicodeDecodeError, BadZipFile, KeyError, csv.Error) as error:
        raise DataError(f"Cannot read {path} as xlsx or as CSV in UTF-8: {error}") from None


def _workbook(path: Path) -> Iterator[Sheet]:
    for page in load_workbook(path).worksheets:
        if page.max_row * page.max_column > MAX_CELLS:
            raise LimitError(f'{path}, sheet "{page.title}" spans more than {MAX_CELLS:,} cells.')
        rows = [[_text(value) for value in row] for row in page.iter_rows(values_only=True)]
        for merged in page.merged_cells.ranges:
            for row, column in merged.cells:
                rows[row - 1][column - 1] = rows[merged.min_row - 1][merged.min_col - 1]
        yield Sheet(f'{path}, sheet "{page.title}"', rows)


def _text(value: object) -> str:
    if isinstance(value, datetime):
        return literal(value.date() if value.time() == time() else value)
    if isinstance(value, int | float):
        return literal(value)
    return "" if value is None else str(value).translate(_TYPOGRAPHY).strip()
