"""Reading one record. Generated tests pass the cells that are plainly valid, and `records` judges the others."""

from __future__ import annotations

import re
from datetime import date
from functools import partial
from math import nan
from sys import intern
from typing import Any

from rulewright.engine.deciding.record.codegen import Source
from rulewright.engine.lowering.plan import LoweredRules, limits, number
from rulewright.errors import DataError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.functions import table
from rulewright.grammar.rulebook import Rulebook
from rulewright.records.cells import SpeltText, find_columns, gap_codes, read_cell
from rulewright.records.notation import decimal_mark
from rulewright.records.options import ReadOptions
from rulewright.records.structured import nested_cell, read_list, read_timestamp

_MAYBE_THOUSANDS = re.compile(r"\.[0-9]{3}(?![0-9])")
_IN_DOUBT = ReadOptions(in_doubt=True)


def is_table(given: object) -> bool:
    """Whether it has rows and columns, as a frame of any library has."""
    return len(getattr(given, "shape", ())) == 2


def missing(attribute: m.Attribute) -> str:
    """The problem of a record in which a required attribute has no value."""
    return f"`{attribute.name}` is missing"


def held(value: m.Value | None, numeric: bool) -> Any:
    """A value as generated code holds it."""
    if not numeric:
        return value
    if value is None:
        return nan
    return value.toordinal() if isinstance(value, date) else value


def write_check(source: Source, attribute: m.Attribute) -> None:
    """Write the lines that set an input's variable from `record`. They raise if the cell is absent or bad."""
    cell, numeric = source.variables[attribute.name], source.plan.is_numeric(m.Name(attribute.name))
    key = source.bind(intern(str(attribute.name)))
    if "." in attribute.name:
        source.write(f"{cell} = record[{key}] if {key} in record else {source.bind(nested_cell)}(record, {key})", 1)
    else:
        source.write(f"{cell} = record[{key}]", 1)

    read = f"{source.bind(partial(_read, attribute, numeric))}({cell}, record)"
    is_valid = _quick_test(source, attribute, cell)
    if is_valid is None:
        source.write(f"{cell} = {read}", 1)
        return
    if attribute.type == "number":  # JSON gives 52000 as an int, which is too common to leave to the slow path.
        read = f"t if type({cell}) is int and {_in_range(source, attribute, f'(t := {cell} + 0.0)', 't')} else {read}"
    if attribute.optional:
        read = f"{'nan' if numeric else None} if {cell} is None else {read}"
    source.write(f"if not ({is_valid}): {cell} = {read}", 1)
    if attribute.type == "date":
        source.write(f"else: {cell} = t", 1)


def _quick_test(source: Source, attribute: m.Attribute, cell: str) -> str | None:
    """The test that a cell is valid as it stands, if its attribute has one. A date's test leaves its ordinal in `t`."""
    match attribute.type:
        case "number":
            return f"type({cell}) is float and {_in_range(source, attribute, cell, cell)}"
        case "integer":
            return f"type({cell}) is int and {_in_range(source, attribute, cell, cell)}"
        case "text" if attribute.values:
            return f"{cell} in {source.bind(frozenset(attribute.values))}"
        case _ if attribute.missing:  # Any other cell may spell a code for a missing value.
            return None
        case "text":  # `read_cell` changes only text that is empty, has space at an end, or is not ASCII.
            test = f"type({cell}) is str and {cell}.isascii() and {cell}.strip() == {cell} != ''"
            return f"{test} and '.0' not in {cell}" if isinstance(attribute, SpeltText) else test
        case "boolean":
            return " or ".join(f"{cell} is {bool(value)}" for value in attribute.values or (True, False))
        case "date":
            return f"type({cell}) is date and {_in_range(source, attribute, f'(t := {cell}.toordinal())', 't')}"
    return None


def _in_range(source: Source, attribute: m.Attribute, first: str, again: str) -> str:
    """The test of a number's range and domain. The number is first written as `first`, and then as `again`."""
    low, high = limits(attribute)
    test = f"{first} >= {low!r} and {again} <= {high!r}"
    if attribute.values and not attribute.open:
        test += f" and {again} in {source.bind(frozenset(map(number, attribute.values)))}"
    if codes := frozenset(code for code in gap_codes(attribute).numbers if low <= code <= high):
        test += f" and {again} not in {source.bind(codes)}"
    return test


def _read(attribute: m.Attribute, numeric: bool, cell: object, record: Any) -> Any:
    value: Any
    if attribute.type == "timestamp":
        value = read_timestamp(attribute, cell)
    elif m.is_list(attribute.type):
        value = table.held(read_list(attribute, cell))
    elif isinstance(cell, str) and attribute.type in ("number", "integer") and _may_be_thousands(attribute, cell):
        # Beside `2,5`, a table would read `8.108` as thousands. One record is too little to go by.
        value = read_cell(attribute, cell, _IN_DOUBT if _has_decimal_comma(record) else None)
    else:
        value = read_cell(attribute, cell)
    if value is None and not attribute.optional:
        raise DataError(missing(attribute))
    return held(value, numeric)


def _may_be_thousands(attribute: m.Attribute, cell: str) -> bool:
    return not attribute.decimal and bool(_MAYBE_THOUSANDS.search(cell))


def _has_decimal_comma(record: Any) -> bool:
    cells = map(record.__getitem__, record.keys())
    return any(isinstance(cell, str) and "," in cell and decimal_mark(cell) == "," for cell in cells)


def read_with_problems(plan: LoweredRules, rulebook: Rulebook, record: Any) -> tuple[dict[str, str] | None, list[Any]]:
    """The problem of each bad or absent cell, and each input's value, which is missing where it has a problem."""
    if is_table(record):
        raise DataError("This is a table, not one record. Use decide_frame.") from None
    if not hasattr(record, "keys"):
        given = type(record).__name__
        raise DataError(f"A record is a mapping from attribute names to values, not a {given}.") from None
    keys = set(record.keys())
    spelt_as = find_columns(keys, plan.inputs, required=False)  # As a table's columns are found.
    problems, values = {}, []
    for name, attribute in plan.inputs.items():
        numeric = plan.is_numeric(m.Name(name))
        value = held(None, numeric)
        try:
            cell = record[spelt_as[name]] if name in spelt_as else nested_cell(record, name)
            value = _read(attribute, numeric, cell, record)
        except DataError as error:
            problems[name] = str(error)
        except KeyError:
            problems[name] = _absent(attribute, unknown_keys=keys - rulebook.attributes.keys())
        values.append(value)
    return problems or None, values


def _absent(attribute: m.Attribute, unknown_keys: set[str]) -> str:
    problem = missing(attribute)
    if attribute.optional:
        problem += " from the record. Give it as None if it has no value"
    hint = did_you_mean(attribute.name, unknown_keys)
    return f"{problem}.{hint}" if hint else problem
