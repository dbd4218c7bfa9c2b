"""The cells of a column that are not what they look like: codes for a gap, and categories within a number."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from rulewright.errors import DataError
from rulewright.grammar.model import Attribute, Value
from rulewright.records import notation
from rulewright.records.cells import read_cell


def with_missing_codes(attribute: Attribute, codes: Iterable[str]) -> Attribute:
    """The attribute with those of these codes for a gap that can make a difference to it."""
    kept: dict[Value, None] = dict.fromkeys(attribute.missing)
    for code in codes:
        try:
            if read_cell(attribute, code) is None:
                continue
        except DataError:
            if not attribute.optional:  # Such a cell is a problem either way.
                continue
        number = notation.number(code, attribute.decimal or ".", "points") if attribute.type != "text" else None
        if number is None:
            kept[code] = None
        elif number not in attribute.code_values:
            kept[int(number) if number.is_integer() else number] = None
    return replace(attribute, missing=tuple(code for code in kept if code not in attribute.values))
