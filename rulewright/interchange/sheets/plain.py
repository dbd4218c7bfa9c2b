"""A team's own decision table: a header, then a row for each rule, of which the first that matches wins."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.grammar.build import all_of
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.parser import parse
from rulewright.interchange.feel.cells import ANY, CellReader, literal
from rulewright.interchange.feel.syntax import FeelError
from rulewright.interchange.sheets.grid import Sheet, read_sheets

_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")
_NUMBER_TEST = re.compile(r"(not\()?[-\d\s.,<>=!\[\]()]+")
_CODE = re.compile(r"0\d+")
# Bare text that may well be meant as something else: a test, a formula, a list, a date, a percentage or an error.
_UNCLEAR = re.compile(r"""^[<>=!\[\]("#*]|,|\.\.|^[$€£]?[-\d.\s/:]+[%+]?$|^(any|otherwise|else|null)$|^not\b""", re.I)


def read_decision_table(
    path: str | os.PathLike[str], outputs: str | Iterable[str], *, ignore: str | Iterable[str] = ()
) -> Rulebook:
    """The rules of a decision table in an xlsx or CSV file. Each is named after its row.

    Args:
        path: The file. The header is the row that names the outputs, and only one sheet may have it.
        outputs: The output columns. Each becomes a decision.
        ignore: Columns that are neither inputs nor outputs, such as comments.
    """
    outputs, ignore = _names(outputs), _names(ignore)
    sheet, header_row = _find_header(Path(path), outputs)
    body = [row for row in range(header_row + 1, len(sheet.rows)) if any(sheet.rows[row])]
    if not body:
        raise DataError(f"{sheet.title} has no rules below its header.")
    columns = _columns(sheet, header_row, body)
    if unknown := [name for name in ignore if name not in columns]:
        raise DataError(f'{sheet.title} has no column "{unknown[0]}" to ignore.')
    inputs = {
        name: m.Attribute(name, _column_type(sheet, body, column))
        for name, column in columns.items()
        if name not in outputs and name not in ignore
    }
    reader = CellReader(inputs)
    conditions = {
        row: all_of([_condition(sheet, row, columns[name], each, reader) for name, each in inputs.items()])
        for row in body
    }
    for row in body[:-1]:
        if conditions[row] is None:
            raise sheet.error(row, 0, "This row tests nothing, so no row below it can match. Move it to the end.")
    decisions = []
    for name in outputs:
        column = columns[name]
        kind = _column_type(sheet, body, column)
        prefix = f"output_{len(decisions) + 1}_" if len(outputs) > 1 else ""
        rules = (
            m.Rule(when, _outcome(sheet, row, column, kind, reader), f"{prefix}row_{row + 1}")
            for row, when in conditions.items()
        )
        decisions.append(m.Decision(name, tuple(rules)))
    return parse(str(Rulebook((*inputs.values(), *decisions))))


def _names(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _find_header(path: Path, outputs: list[str]) -> tuple[Sheet, int]:
    if not outputs:
        raise DataError("Name at least one output column.")
    found = []
    for sheet in read_sheets(path):
        headers = [row for row, cells in enumerate(sheet.rows) if set(outputs) <= set(cells) and len(set(cells)) > 1]
        found += [(sheet, row) for row in headers]
    if len(found) != 1:
        places = "; ".join(f"{sheet.title}, row {row + 1}" for sheet, row in found[:5]) or "none"
        raise DataError(f"One row of {path} must be the header that names {', '.join(outputs)}. Found: {places}.")
    return found[0]


def _columns(sheet: Sheet, header_row: int, body: list[int]) -> dict[str, int]:
    """The position of each named column. Nothing may stand in a column with no name."""
    header = sheet.rows[header_row]
    columns: dict[str, int] = {}
    for column, name in enumerate(header):
        if name in columns:
            raise sheet.error(header_row, column, f'Two columns are named "{name}".')
        if name:
            columns[name] = column
    for row in body:
        cells = sheet.rows[row]
        if len(cells) < len(header):
            raise sheet.error(row, len(cells), "This row is shorter than the header.")
        for column, text in enumerate(cells):
            if text and (column >= len(header) or not header[column]):
                raise sheet.error(row, column, "This cell's column has no heading.")
    return columns


def _cell_type(text: str) -> m.Type:
    if text.lower() in ("true", "false"):
        return "boolean"
    if 'date("' in text:
        return "date"
    if 'date and time("' in text:
        return "timestamp"
    return "number" if _NUMBER_TEST.fullmatch(text) and not _CODE.fullmatch(text) else "text"


def _column_type(sheet: Sheet, body: list[int], column: int) -> m.Type:
    types = {row: _cell_type(sheet.rows[row][column]) for row in body if sheet.rows[row][column] not in ("", ANY)}
    first: m.Type = next(iter(types.values()), "text")
    for row, kind in types.items():
        if kind != first:
            raise sheet.error(row, column, f"This cell reads as {kind}, and those above it as {first}.")
    return first


def _feel(text: str, kind: m.Type) -> str:
    """A cell as FEEL, which quotes text."""
    if kind == "boolean":
        return text.lower()
    if kind == "number" and re.search(r"\d[-,]\d|\d\s+-\s*\d|^\(\d+(\.\d+)?\)$", text):
        raise FeelError("It can be read in two ways. Write a number as 1000.5, a range as [1..5], a list as 1, 2.")
    if kind != "text" or text.startswith(('"', 'not("')):
        return text
    if _UNCLEAR.search(text):
        raise FeelError('Put each text in double quotes, as in "rent", "free", or write - for any value.')
    return literal(text)


def _condition(sheet: Sheet, row: int, column: int, attribute: m.Attribute, reader: CellReader) -> m.Condition | None:
    text = sheet.rows[row][column]
    if text in ("", ANY):
        return None
    try:
        return reader.condition(_feel(text, attribute.type), m.Name(attribute.name))
    except FeelError as error:
        raise sheet.error(row, column, f"Cannot read {text!r}. {error}") from None


def _outcome(sheet: Sheet, row: int, column: int, kind: m.Type, reader: CellReader) -> m.Value:
    text = sheet.rows[row][column]
    if text in ("", ANY) or (kind == "number" and not _NUMBER.fullmatch(text)):
        raise sheet.error(row, column, "An output needs one value.")
    try:
        value = reader.value(_feel(text, kind))
    except FeelError as error:
        raise sheet.error(row, column, f"Cannot read {text!r}. {error}") from None
    if not isinstance(value, m.Const):
        raise sheet.error(row, column, "An output needs one value.")
    return value.value
