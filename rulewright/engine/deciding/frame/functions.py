"""Each function's form for a batch of rows, by its key in `grammar/functions/table.py`.

A form gives None where it has no quick way with its arguments. The function on single values then takes each
distinct combination of them, as it does for a function that has no form here.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from rulewright.engine import array_math
from rulewright.engine.deciding.frame.cells import (
    TRUTHS,
    Cells,
    Coded,
    Lists,
    Stamps,
    Texts,
    as_coded,
    cells_of_kind,
    distinct_rows,
    held_values,
    length,
)
from rulewright.engine.lowering.plan import Kind
from rulewright.grammar.functions import dates, texts
from rulewright.grammar.functions.table import BY_KEY
from rulewright.grammar.tolerances import ROUNDING

UNIX_DAY = date(1970, 1, 1).toordinal()
MONTH_SPAN = 31  # In a day's `_calendar` number, every month takes this many.
MICROSECONDS = {"second": 10**6, "minute": 60 * 10**6, "hour": 3600 * 10**6, "day": 86400 * 10**6}


class Constant(NamedTuple):
    """An argument that is the same in every row, as one record holds it."""

    value: Any


def apply(key: str, args: Sequence[Cells | Constant], kind: Kind, rows: int) -> Cells:
    """The function's result, which is of this kind."""
    varying = [arg for arg in args if not isinstance(arg, Constant)]
    found = FORMS[key](*args) if varying and key in FORMS else None
    if found is not None:
        return found
    columns: list[Cells]
    if len(varying) == 1 and isinstance(only := varying[0], Coded | Texts):
        coded = as_coded(only)
        columns, which = [Coded(np.arange(-1, len(coded.labels)), coded.labels)], coded.codes.astype(int) + 1
    else:
        first, which = distinct_rows(varying, rows)
        columns = [cells[first] for cells in varying]
    count, taken = length(columns[0]) if columns else 1, map(held_values, columns)
    given = [[arg.value] * count if isinstance(arg, Constant) else next(taken) for arg in args]
    run = BY_KEY[key].run
    return cells_of_kind([run(*each) for each in zip(*given)] if args else [run()], kind)[which]


def _plain(form: Callable[..., Any]) -> Callable[..., Any]:
    """A form whose arguments are all numbers or dates."""
    return lambda *args: form(*(np.float64(arg.value) if isinstance(arg, Constant) else arg for arg in args))


# Dates and timestamps


def _calendar(days: Any) -> Any:
    """For each day, `MONTH_SPAN` times the months since the year 0 began, plus the days since its month began."""
    first, last = np.fmin.reduce(days, axis=None, initial=np.inf), np.fmax.reduce(days, axis=None, initial=0)
    if first > last:
        return days
    if last - first > np.size(days):
        return np.where(np.isnan(days), np.nan, _calendar_of(np.fmax(days, first)))
    # Dividing into months is slow, so it is done once for each day of the span.
    table = np.append(_calendar_of(np.arange(first, last + 1)), np.nan)
    return table.take(np.fmin(days - first, len(table) - 1).astype(np.intp))


def _calendar_of(days: Any) -> Any:
    day = (days - UNIX_DAY).astype(np.int64).astype("datetime64[D]")
    month = day.astype("datetime64[M]")
    return (month.astype(np.int64) + 1970 * 12.0) * MONTH_SPAN + (day - month).astype(np.int64)


def _whole_spans(start: Any, end: Any, months: int) -> Any:
    """How many whole spans of so many months lie between two days."""
    return np.trunc((_calendar(end) - _calendar(start)) / (months * MONTH_SPAN)) + 0.0


def _add_days(days: Any, count: Any) -> Any:
    later = days + count
    return np.where((later >= 1) & (later <= dates.LAST_DAY) & (count % 1 == 0), later, np.nan)


def _add_months(days: Any, count: Any) -> Any:
    months, day = np.divmod(_calendar(days), MONTH_SPAN)
    months = months + count
    fits = (months >= 12) & (months < 12 * (date.max.year + 1)) & (count % 1 == 0)
    month = (np.where(fits, months, 12) - 1970 * 12).astype(np.int64).astype("datetime64[M]")
    next_month = month + np.timedelta64(1, "M")
    first, following = (each.astype("datetime64[D]").astype(np.int64) + UNIX_DAY for each in (month, next_month))
    return np.where(fits, np.minimum(first + day, following - 1), np.nan)


def _elapsed(stamps: Stamps, unit: str) -> np.ndarray:
    """The whole units since 1970 began, by the clock as it is written."""
    seconds = np.floor(stamps.instants / MICROSECONDS["second"]) + stamps.offsets
    return np.floor(seconds / (MICROSECONDS[unit] // MICROSECONDS["second"]))


def _clock(unit: str, within: int) -> Callable[[Stamps], np.ndarray]:
    def part(stamps: Stamps) -> np.ndarray:
        units = _elapsed(stamps, unit)
        return units - within * np.floor(units / within)  # numpy's own remainder takes ten times as long.

    return part


def _instants(stamps: Stamps | Constant) -> Any:
    if isinstance(stamps, Stamps):
        return stamps.instants
    return np.nan if stamps.value is None else dates.instant(stamps.value)


# Text


def _arrow(function: str, *extra: Any, ascii_only: bool = False) -> Callable[..., Cells | None]:
    """One of Arrow's functions, for `Texts` and then constants."""

    def form(cells: Any, *constants: Any) -> Cells | None:
        import pyarrow.compute as pc

        if not isinstance(cells, Texts) or not all(isinstance(each, Constant) for each in constants):
            return None
        given = [each.value for each in constants]
        # Beyond ASCII, Arrow changes case by other rules than Python does.
        if None in given or "" in given or (ascii_only and not is_ascii(cells.array)):
            return None
        return _from_arrow(getattr(pc, function)(cells.array, *given, *extra))

    return form


def is_ascii(array: Any) -> bool:
    from rulewright.records.arrays import text_bytes

    data, offsets = text_bytes(array)
    return bool(data[offsets[0] : offsets[-1]].max(initial=0) < 128)


def _from_arrow(array: Any) -> Cells:
    import pyarrow as pa

    if pa.types.is_boolean(array.type):
        return Coded(array.cast(pa.int8()).fill_null(-1).to_numpy(), TRUTHS)
    return array.cast(pa.float64()).to_numpy(zero_copy_only=False) if pa.types.is_integer(array.type) else Texts(array)


def _substring(cells: Any, start: Any, count: Any = None) -> Cells | None:
    numbers = [each.value if isinstance(each, Constant) else 0 for each in (start, count) if each is not None]
    if not all(0 < each < 2**30 and each % 1 == 0 for each in numbers):
        return None
    first = int(numbers[0]) - 1
    return _arrow("utf8_slice_codeunits", first, first + int(numbers[1]) if count else 2**31 - 1)(cells)


def _concat(*parts: Any) -> Cells | None:
    import pyarrow as pa
    import pyarrow.compute as pc

    if not any(isinstance(part, Texts) for part in parts):
        return None
    text = pa.large_string()
    given = [pa.scalar(part.value, text) if isinstance(part, Constant) else as_arrow(part).cast(text) for part in parts]
    if sum(map(_longest, given)) > texts.LONGEST_MADE:
        return None  # The function on single values says whether any row passes the limit.
    return Texts(pc.binary_join_element_wise(*given, pa.scalar("", text)))


def _replace(cells: Any, old: Any, new: Any) -> Cells | None:
    if not isinstance(cells, Texts) or not isinstance(new, Constant):
        return None
    if _longest(cells.array) * len(new.value or "") > texts.LONGEST_MADE:
        return None  # As for `_concat`.
    return _arrow("replace_substring")(cells, old, new)


def _longest(text: Any) -> int:
    """The most bytes in any cell of an Arrow array or scalar."""
    import pyarrow.compute as pc

    return pc.max(pc.binary_length(text)).as_py() or 0


def as_arrow(cells: Coded | Texts) -> Any:
    import pyarrow as pa

    if isinstance(cells, Texts):
        return cells.array
    return pa.array(cells.labels, pa.large_string()).take(pa.array(cells.codes, mask=cells.codes < 0))


# Lists


def _size(lists: Lists) -> np.ndarray:
    return np.where(lists.sizes < 0, np.nan, lists.sizes)


def _has_item(lists: Any, sought: Any) -> Cells | None:
    if not isinstance(sought, Constant) or sought.value is None or sought.value != sought.value:
        return None
    items = lists.items
    hits = items == sought.value if isinstance(items, np.ndarray) else as_coded(items).among([sought.value])
    before = np.zeros(len(hits) + 1, np.int32)  # how many hits come before each item
    np.cumsum(hits, out=before[1:])
    found = before.take(lists.starts + np.maximum(lists.sizes, 0)) > before.take(lists.starts)
    return Coded(found.view(np.int8) - (lists.sizes < 0), TRUTHS)


def _total(lists: Lists) -> np.ndarray:
    lists = lists.packed()
    owners, rows = lists.owners(), len(lists.sizes)
    total, size = (np.bincount(owners, each, rows).astype(float) for each in (lists.items, np.abs(lists.items)))
    return array_math.tidy(total, _size(lists) * ROUNDING * size) + 0 * _size(lists)


def _extreme(reduction: np.ufunc) -> Callable[[Lists], np.ndarray]:
    def form(lists: Lists) -> np.ndarray:
        lists, found = lists.packed(), np.full(len(lists.sizes), np.nan)
        found[lists.sizes > 0] = reduction.reduceat(lists.items, lists.starts[lists.sizes > 0])
        return found

    return form


FORMS: dict[str, Callable[..., Any]] = {
    "year": lambda days: np.floor(_calendar(days) / (12 * MONTH_SPAN)),
    "month": lambda days: np.floor(_calendar(days) / MONTH_SPAN) % 12 + 1,
    "day": lambda days: _calendar(days) % MONTH_SPAN + 1,
    "weekday": lambda days: (days - 1) % 7 + 1,
    "days_between": _plain(lambda start, end: end - start),
    "months_between": _plain(lambda start, end: _whole_spans(start, end, 1)),
    "years_between": _plain(lambda start, end: _whole_spans(start, end, 12)),
    "add_days": _plain(_add_days),
    "add_months": _plain(_add_months),
    "add_years": _plain(lambda days, count: _add_months(days, np.where(count % 1 == 0, 12 * count, np.nan))),
    "timestamp_to_date": lambda stamps: _elapsed(stamps, "day") + UNIX_DAY,
    "hour": _clock("hour", 24),
    "minute": _clock("minute", 60),
    "second": _clock("second", 60),
    "instant": _instants,
    "seconds_between": lambda start, end: (_instants(end) - _instants(start)) / MICROSECONDS["second"],
    "upper": _arrow("ascii_upper", ascii_only=True),
    "lower": _arrow("ascii_lower", ascii_only=True),
    "trim": _arrow("ascii_trim", texts.SPACE),
    "length": _arrow("utf8_length"),
    "substring": _substring,
    "concat": _concat,
    "replace": _replace,
    "starts_with": _arrow("starts_with"),
    "ends_with": _arrow("ends_with"),
    "contains": _arrow("match_substring"),
    "matches": _arrow("match_substring_regex"),
    "size": _size,
    "has_item": _has_item,
    "sum": _total,
    "mean": lambda lists: _total(lists) / lists.sizes,
    "least_item": _extreme(np.minimum),
    "greatest_item": _extreme(np.maximum),
    "earliest_item": _extreme(np.minimum),
    "latest_item": _extreme(np.maximum),
}
