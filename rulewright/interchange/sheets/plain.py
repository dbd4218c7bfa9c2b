"""A team's own decision table: a header, then a row for each rule, of which the first that matches wins."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from rulewright.errors import DataError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.build import all_of, type_of
from rulewright.grammar.checking.statements import check
from rulewright.grammar.operators import RANKING
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import walk
from rulewright.interchange.feel.cells import ANY
from rulewright.interchange.sheets.cells import test_in, value_in
from rulewright.interchange.sheets.grid import Cell, Row, names_a_column, read_sheets, refuse_faults
from rulewright.records.notation import fold

_YES_AND_NO = {"yes": "true", "no": "false"}


class _Input(NamedTuple):
    """The attribute that a column tests, of the type of its values, and the condition of each of its cells."""

    attribute: m.Attribute
    tests: list[m.Condition | None]


def read_decision_table(
    path: str | os.PathLike[str], outputs: str | Iterable[str], *, ignore: str | Iterable[str] = ()
) -> Rulebook:
    """The rules of a decision table in an xlsx or CSV file. Each is named after its row.

    Args:
        path: The file. The header is the one row in it that names the outputs.
        outputs: The output columns. Each becomes a decision.
        ignore: Columns that are neither inputs nor outputs, such as comments.
    """
    outputs, ignore = _names(outputs), _names(ignore)
    if not outputs:
        raise DataError("Name at least one output column.")
    header, body, left_out = _find_table(Path(path), outputs)
    columns = _columns(header, body)
    output_columns = [_column(columns, name, path) for name in outputs]
    ignored = {_column(columns, name, path) for name in ignore}
    used = [column for column in columns.values() if column not in ignored or column in output_columns]
    input_columns = [column for column in used if column not in output_columns]
    if not input_columns:
        raise header[0].error("This table has no input column.")
    body = [row for row in body if any(row[column].text for column in used)]
    if not body:
        raise header[0].error("There are no rules below this header.")
    refuse_faults(row[column] for row in (header, *body) for column in used)
    _refuse_remark(body, input_columns, output_columns)

    inputs = [_input(header[column], [row[column] for row in body]) for column in input_columns]
    conditions = [all_of(tests) for tests in zip(*(each.tests for each in inputs))]
    for row, when in zip(body[:-1], conditions):
        if when is None:
            raise row[0].error("This row tests nothing, so no row below it can match. Move it to the end.")
    decisions = []
    for column in output_columns:
        name = header[column].text
        prefix = f"{name}_" if len(outputs) > 1 else ""
        outcomes = _outcomes([row[column] for row in body])
        rules = tuple(
            m.Rule(when, outcome, f"{prefix}row_{row[0].row}", place=row[0].place)
            for row, when, outcome in zip(body, conditions, outcomes)
        )
        comments = m.Comments(left_out) if left_out else None
        decisions.append(m.Decision(name, rules, place=header[column].place, comments=comments))
    rulebook = Rulebook((*(each.attribute for each in inputs), *decisions))
    check(rulebook)
    return rulebook


def _refuse_remark(body: list[Row], input_columns: list[int], output_columns: list[int]) -> None:
    """A last row with empty inputs may be a default, a remark or a total. Only an outcome of other rows settles it."""
    *above, last = body
    if any(last[column].text for column in input_columns):
        return
    for column in output_columns:
        if last[column].text and all(row[column].text != last[column].text for row in above):
            raise last[column].error(
                f"This row has no inputs, so it may be a remark. Delete it, or for a default put {ANY} in an input."
            )


def _names(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _find_table(path: Path, outputs: list[str]) -> tuple[Row, list[Row], tuple[str, ...]]:
    """The header, the rows below it, and a comment on each part of the file that is not in the table."""
    wanted = {name.casefold() for name in outputs}
    sheets = read_sheets(path, lambda line: names_a_column(line, outputs[0]))
    found = []
    for rows in sheets:
        for index, row in enumerate(rows):
            texts = {cell.text.casefold() for cell in row if cell.text}
            if wanted < texts:
                found.append((rows, index))
    if len(found) != 1:
        places = "; ".join(str(rows[index][0].place.cell) for rows, index in found[:5]) or "none"
        raise DataError(f"One row of {path} must be a header with {', '.join(outputs)} and inputs. Found: {places}.")
    rows, index = found[0]
    # Some programs save é as e and an accent. A record's text is composed before it is compared.
    header, *body = ([_composed(cell) for cell in row] for row in rows[index:])
    left_out = [f" Not read: sheet {other[0][0].sheet!r}." for other in sheets if other and other is not rows]
    if index:
        left_out.append(f" Not read: what stands above the header in row {header[0].row}.")
    return header, body, tuple(left_out)


def _composed(cell: Cell) -> Cell:
    return cell if cell.text.isascii() else cell._replace(text=unicodedata.normalize("NFC", cell.text))


def _columns(header: Row, body: list[Row]) -> dict[str, int]:
    """The position of each column, by its name in lower case. Nothing may stand in a column with no name."""
    columns: dict[str, int] = {}
    for column, heading in enumerate(header):
        if heading.text.casefold() in columns:
            raise heading.error("Two columns have this heading.")
        if heading.text:
            columns[heading.text.casefold()] = column
        elif stray := next((row[column] for row in body if row[column].text), None):
            raise stray.error("This cell's column has no heading.")
    return columns


def _column(columns: dict[str, int], name: str, path: object) -> int:
    if name.casefold() not in columns:
        raise DataError(f'{path} has no column "{name}".{did_you_mean(name, columns)}')
    return columns[name.casefold()]


def _input(heading: Cell, column: list[Cell]) -> _Input:
    subject = m.Name(heading.text, place=heading.place)
    if all(cell.text.lower() in (*_YES_AND_NO, "true", "false", "", ANY) for cell in column):
        column = [cell._replace(text=_YES_AND_NO.get(cell.text.lower(), cell.text)) for cell in column]
    tests: dict[str, m.Condition | None] = {}
    values: list[tuple[Cell, m.Value]] = []
    optional = ranked = False
    for cell in column:
        if cell.text in tests:
            continue
        test = tests[cell.text] = test_in(cell, subject, ())
        for node in walk(test) if test else ():
            optional = optional or isinstance(node, m.Missing)
            ranked = ranked or (isinstance(node, m.Compare) and node.op in RANKING)
            if isinstance(node, m.Const):
                values.append((cell, node.value))
            elif isinstance(node, m.In):
                values += [(cell, value) for value in node.values]
    _refuse_two_spellings(values)
    attribute = m.Attribute(heading.text, _one_type(values), optional=optional, place=heading.place)
    if attribute.type == "text" and values and not ranked:
        # Listed values are matched whatever their letter case, so that "rent" in a record meets Rent in a cell.
        attribute = replace(attribute, values=tuple(dict.fromkeys(value for _, value in values)), open=True)
    return _Input(attribute, [tests[cell.text] for cell in column])


def _outcomes(column: list[Cell]) -> list[m.Value]:
    for cell in column:
        if cell.text in ("", ANY):
            raise cell.error("An output needs a value.")
    values = [value_in(cell, cell.text, ()) for cell in column]
    _one_type(list(zip(column, values)))
    _refuse_two_spellings(list(zip(column, values)))
    return values


def _refuse_two_spellings(values: list[tuple[Cell, m.Value]]) -> None:
    """`Refer` and `refer` in one column are most likely one value, but rules would take them for two."""
    first_spelling: dict[str, str] = {}
    for cell, value in values:
        if isinstance(value, str):
            earlier = first_spelling.setdefault(fold(value), value)
            if earlier != value and f'"{value}"' not in cell.text:
                raise cell.error(f'A cell above spells this "{earlier}". Spell both alike, or put this one in quotes.')


def _one_type(values: list[tuple[Cell, m.Value]]) -> m.Type:
    """The type that all of a column's values have."""
    first: m.Type | None = None
    for cell, value in values:
        kind: m.Type = "number" if type_of(value) == "integer" else type_of(value)
        first = first or kind
        if kind != first:
            raise cell.error(f"This cell reads as {kind}, and those above it as {first}. Text may go in quotes.")
    return first or "text"
