"""What a frame remembers of how its file was written, and the check that rules would have read the file alike."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from rulewright.errors import DataError
from rulewright.grammar.model import Attribute
from rulewright.records.notation import currencies

# The key in a frame's `attrs`. Its value is JSON text, as pandas copies `attrs` deeply for each column that is taken.
NOTATION = "notation"
# In a column's notation, the decimal mark or date order that was assumed, as no cell and no option gave it.
ASSUMED = "assumed"


def notation_of(series: Any) -> Mapping[str, Any]:
    """How a column was written in the file that it came from, as `Reading.notation` has it."""
    written = getattr(series, "attrs", {}).get(NOTATION)
    return _parsed(written).get(series.name, {}) if isinstance(written, str) else {}


def move_notation(frame: Any, old: str, new: str) -> None:
    """Keep the notation of a column that has been renamed, in place of any that its new name had."""
    if isinstance(written := frame.attrs.get(NOTATION), str) and (found := _parsed(written)):
        frame.attrs = {**frame.attrs, NOTATION: json.dumps({**found, new: found.get(old, {})}, ensure_ascii=False)}


@lru_cache(8)
def _parsed(written: str) -> Mapping[str, Mapping[str, Any]]:
    try:
        found = json.loads(written)
    except ValueError:  # The key is the user's own.
        return {}
    return found if isinstance(found, dict) else {}


def check_read_alike(attribute: Attribute, series: Any, *, by_range: bool = False) -> None:
    """Refuse a column that was typed without its attribute, if the attribute would have read its text otherwise.

    `by_range` is for an attribute as it was declared, whose range settles centuries. Some readers take the range off.
    """
    written = notation_of(series)
    if written and (conflict := _conflict(attribute, written, by_range)):
        raise DataError(
            f"When this frame was read from its file, `{attribute.name}` {conflict}. Give the file's path in its "
            "place, or give read_table the rules' attributes as `expect`. If you have put the column right since, "
            "clear the frame's attrs."
        )


def _conflict(attribute: Attribute, written: Mapping[str, Any], by_range: bool) -> str | None:
    for setting, assumed in written.get(ASSUMED, {}).items():
        if (declared := getattr(attribute, setting)) not in (None, assumed):
            return f'was taken to have {setting} "{assumed}", and the attribute has "{declared}"'
    borne, wanted = currencies(written.get("unit", "")), currencies(attribute.unit or "")
    if borne and wanted and borne.isdisjoint(wanted):
        return f"was in {written['unit']}, and the attribute is in {attribute.unit}"
    if by_range and written.get("century") and attribute.type == "date" and not (attribute.low or attribute.high):
        return "had two-digit years whose century was guessed"
    return None
