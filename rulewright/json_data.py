"""Values as JSON holds them. This needs only the standard library."""

from __future__ import annotations

import math
from collections.abc import Mapping
from datetime import date, time
from typing import Any


def json_data(value: Any, *, spell_infinity: bool = False) -> Any:
    """A value, and all that it holds, as strict JSON data. It also serves as the `default` of `json.dumps`.

    Any library's mark of a gap is None, a date or a time is its ISO text, and what JSON has no form for is its text.
    An infinity is None too, or with `spell_infinity`, "inf" or "-inf".
    """
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        if math.isfinite(value):
            return value
        return str(value) if spell_infinity and math.isinf(value) else None
    if isinstance(value, Mapping):
        return {str(key): json_data(item, spell_infinity=spell_infinity) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_data(item, spell_infinity=spell_infinity) for item in value]
    if type(value).__name__ in ("NAType", "NaTType"):  # Before dates, since pandas' NaT passes for one.
        return None
    if isinstance(value, date | time):
        return value.isoformat()
    if hasattr(value, "tolist"):  # numpy's arrays and scalars
        return json_data(value.tolist(), spell_infinity=spell_infinity)
    return str(value)
