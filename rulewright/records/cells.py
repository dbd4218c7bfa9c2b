"""One cell, read as its attribute says. This needs only the standard library."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import lru_cache, partial
from numbers import Number
from sys import float_info
from typing import Any, NamedTuple

from rulewright.errors import DataError, did_you_mean
from rulewright.grammar.model import Attribute, Value
from rulewright.grammar.values import spelt
from rulewright.records import notation
from rulewright.records.options import DEFAULTS, ReadOptions

# Past this, doubles no longer hold every whole number.
LARGEST_INTEGER = 2**53 - 1
EXACTLY_WHOLE = 1e15  # A number of more digits may have lost the last ones.
_LONGEST_QUOTE = 60  # characters of a cell, in a message
_LONGEST_DECIMAL = 76  # digits, as in Arrow

BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True)
BOOLEANS |= dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False)
_WHOLE_FLOAT = re.compile(r"-?[0-9]+\.0")  # How pandas writes a code, once a gap has made floats of its column.
_KINDS = {"number": "a number", "integer": "a whole number", "boolean": "true or false", "date": "a date"}
_SINGLE = frozenset({"text", *_KINDS})
# The cell of `a.b` in a row whose `a` is no record. Unicode keeps this character for a program's own use.
NOT_IN_A_RECORD = "\ufdd0"


class AmbiguousCell(DataError):
    """A cell with two readings and nothing that picks one, or an amount in another currency."""


class SpeltText(Attribute):
    """A text attribute whose spelling the rules look at, so that it matters whether `101.0` stands for `101`."""


def either_spelling(name: str) -> str:
    """The problem of such a cell."""
    return (
        f"`{name}` has a number that ends in .0, which a program may have added, and the rules look at its spelling. "
        "Write the cell without it or, if it belongs there, declare the attribute verbatim"
    )


class Gaps(NamedTuple):
    """The codes for a missing value, in the forms in which cells are matched with them."""

    texts: frozenset[str]  # folded
    numbers: frozenset[float]
    days: frozenset[date]


def read_cell(attribute: Attribute, cell: object, options: ReadOptions | None = None) -> Value | None:
    """The cell's value, or None if it is missing. A `DataError` says why a cell has no value of this attribute.

    A special code comes back as its number, whatever the attribute's range. A list comes back as a tuple.
    """
    if type(cell) is str and cell == NOT_IN_A_RECORD:
        raise DataError(f'what should hold `{attribute.name}` is not a record, such as {{"key": 1}}')
    if attribute.type not in _SINGLE:
        from rulewright.records.structured import read_structured  # It reads a list's items with this function.

        return read_structured(attribute, cell, options)
    options = options.of(attribute.name) if options else DEFAULTS
    given = _verbatim_number(cell) if attribute.verbatim and attribute.type == "number" else plain(cell)
    if isinstance(given, str):
        if attribute.type == "text" and given in _domain(_Listed(attribute.values)):
            return given
        given = _stripped(attribute, given)
    gaps = gap_codes(attribute, options) if attribute.missing or options.missing else None
    if given is None or (gaps and _spells_a_gap(attribute, given, gaps, options)):
        return None
    try:
        value = _typed(attribute, given, options)
    except notation.Ambiguous as readings:
        raise AmbiguousCell(f"{quoted(given)} in `{attribute.name}` {readings}") from None
    if gaps and not isinstance(value, bool) and (value in gaps.numbers or value in gaps.days):
        return None
    if value is not None and attribute.type == "integer":
        value = _whole(attribute, value)
    if value is None:
        raise DataError(f"{quoted(given)} in `{attribute.name}` is not {_KINDS.get(attribute.type, 'text')}")
    if not (attribute.codes and value in attribute.code_values):
        _check_allowed(attribute, value, given)
    return value


def _stripped(attribute: Attribute, text: str) -> str | None:
    """The text without spaces around it, or None if it stands for a gap."""
    if attribute.type != "text":
        text = text.strip()
        return None if not text or notation.is_gap(text) else text
    return (text if attribute.verbatim and not text.isspace() else text.strip()) or None


def _check_allowed(attribute: Attribute, value: Any, given: object) -> None:
    if attribute.values and not attribute.open and value not in _domain(_Listed(attribute.values)):
        raise DataError(f"{quoted(given)} is not a value of `{attribute.name}`")
    if attribute.low is not None and value < attribute.low:
        raise DataError(f"{quoted(value)} in `{attribute.name}` is below its lowest value, {quoted(attribute.low)}")
    if attribute.high is not None and value > attribute.high:
        raise DataError(f"{quoted(value)} in `{attribute.name}` is above its highest value, {quoted(attribute.high)}")


def plain(cell: Any) -> Any:
    """The cell as one of Python's own types, or None for any library's mark of a gap."""
    kind = type(cell).__name__  # By name, so that neither numpy nor pandas is imported.
    if kind == "datetime64":
        cell = cell.astype("datetime64[D]").item()
    elif kind == "timedelta64":
        cell = cell.astype("timedelta64[us]").item()
    elif kind in ("float32", "float16"):  # It means its shortest decimal form: 0.1, and not 0.10000000149.
        cell = float(str(cell))
    elif hasattr(cell, "item") and getattr(cell, "ndim", None) == 0:
        cell = cell.item()
    if kind in ("NAType", "NaTType"):
        return None
    if kind in ("Interval", "Period", "UUID", "time"):
        return str(cell)
    if kind == "bytes":  # As some programs store text in Parquet.
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, str):
        return str.__str__(cell)  # Not `str(cell)`, which for a member of an enum is its name.
    if isinstance(cell, datetime):
        return cell.date()
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    if isinstance(cell, Decimal) and cell.is_finite() and cell.adjusted() < _LONGEST_DECIMAL and cell == int(cell):
        return int(cell)  # A double would lose the last digits of a long identifier.
    if isinstance(cell, Number) and not isinstance(cell, int):
        try:
            cell = float(cell)  # type: ignore[arg-type]
        except (TypeError, ValueError, OverflowError):
            return cell
        return None if math.isnan(cell) else cell
    return cell


def _verbatim_number(cell: Any) -> Any:
    """As `plain`, but a narrow float keeps its binary value, and an infinity is the largest double on its side."""
    given = plain(float(cell) if type(cell).__name__ in ("float32", "float16") else cell)
    if isinstance(given, str) and given.strip().lower().lstrip("+-") in ("inf", "infinity"):
        given = -math.inf if given.strip().startswith("-") else math.inf
    return math.copysign(float_info.max, given) if isinstance(given, float) and math.isinf(given) else given


def quoted(value: object) -> str:
    """A value as a message shows it."""
    text = spelt(value)
    text = text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - len("...")] + "..."
    return f'"{text}"' if isinstance(value, str) else text


def find_columns(available: Iterable[Any], wanted: Iterable[Any], *, required: bool = True) -> dict[Any, Any]:
    """The column that each wanted name means: the one so named, or else the one that differs only in case or spaces."""
    names, wanted = list(available), list(wanted)
    exact = set(names)
    if len(exact) == len(names) and exact.issuperset(wanted):
        return {name: name for name in wanted}
    similar: dict[str, list[Any]] = {}
    for name in names:
        similar.setdefault(notation.fold_name(str(name)), []).append(name)
    found, absent, taken = {}, [], set(wanted)
    for name in wanted:
        near = similar.get(notation.fold_name(str(name)), [])
        matches = [other for other in near if other == name] or [other for other in near if other not in taken]
        if len(matches) > 1:
            raise DataError(f'{len(matches)} columns are named "{name}". Rename or remove all but one.')
        if matches:
            found[name] = matches[0]
        else:
            absent.append(name)
    if absent and required:
        raise _no_such_columns(absent, names, unused=[name for name in names if name not in found.values()])
    return found


def _no_such_columns(absent: list[Any], names: list[Any], unused: list[Any]) -> DataError:
    hint = "".join(dict.fromkeys(did_you_mean(name, unused) for name in absent[:3]))
    if names and not hint:
        hint = f" The columns are {listed(map(str, names), 12)}."
    noun = "columns" if len(absent) > 1 else "column"
    return DataError(f"The table has no {noun} {listed(map(str, absent), 12)}.{hint}")


def check_named_columns(available: Iterable[Any], options: ReadOptions | None) -> None:
    """Refuse codes that were named for a column that the table lacks, as they would do nothing."""
    if options and (named := options.coded_columns):
        find_columns(available, named)


def listed(values: Iterable[object], most: int = 5) -> str:
    """The first few values, as a message shows them."""
    values = list(values)
    return ", ".join(map(quoted, values[:most])) + (f" and {len(values) - most:,} more" if len(values) > most else "")


def _typed(attribute: Attribute, given: Any, options: ReadOptions) -> Any:
    """The value of the attribute's kind that a cell stands for, or None if there is none."""
    match attribute.type:
        case "text":
            return _text(attribute, given)
        case "boolean":
            return BOOLEANS.get(spelt(given).lower()) if isinstance(given, str | int | float) else None
        case "date":
            if isinstance(given, str | int | float):
                return _day(attribute, spelt(given), options)
            return given if isinstance(given, date) else None
    if attribute.values == (0, 1) and spelt(given).lower() in ("true", "false"):
        given = int(spelt(given).lower() == "true")
    if isinstance(given, str):
        given = _number(attribute, given, options)
    if isinstance(given, bool) or not isinstance(given, int | float) or not abs(given) <= float_info.max:
        return None
    return float(given) if attribute.type == "number" else given


def _day(attribute: Attribute, text: str, options: ReadOptions) -> date | None:
    span: Any = attribute.low, attribute.high
    written = notation.day(text, options.dates, usual=attribute.dates, span=span, in_doubt=options.in_doubt)
    return written or notation.serial_day(text)


def _number(attribute: Attribute, cell: str, options: ReadOptions) -> float | None:
    unit = attribute.unit or ""
    currency = notation.currency(cell) if notation.currencies(unit) else None
    text = cell if unit in ("%", currency) else cell.removesuffix(unit).rstrip()
    read = partial(notation.number, text, options.decimal, usual=attribute.decimal, in_doubt=options.in_doubt)
    # Unlike a decimal mark, the scale belongs to the rules and not to the file, so no option overrides a stated one.
    scale = attribute.percent or options.percent or percent_scale(attribute)
    if scale != "points" and (attribute.missing or attribute.codes or options.missing):
        points = read("points")
        is_code = points in gap_codes(attribute, options).numbers or points in attribute.code_values
        if points and is_code and points != (fraction := read("fraction")):
            if abs(points) > 100:  # Such as -999%, where a whole column was given its percent sign.
                return points
            raise AmbiguousCell(
                f"{quoted(cell)} in `{attribute.name}` could be {fraction:g} or the code {points:g}: "
                "write it without the percent sign"
            )
    number = read(scale)
    if number and currency and notation.currencies(currency).isdisjoint(notation.currencies(unit)):
        raise AmbiguousCell(f"{quoted(cell)} in `{attribute.name}` is in {currency}, and the attribute is in {unit}")
    return number


def _whole(attribute: Attribute, number: float) -> int | None:
    if abs(number) > LARGEST_INTEGER:
        raise DataError(f"{quoted(float(number))} in `{attribute.name}` is too large for a whole number")
    return int(number) if number == int(number) else None


def percent_scale(attribute: Attribute) -> str | None:
    """Whether the attribute holds 12% as 12 "points" or as the "fraction" 0.12, where its declaration shows which."""
    if attribute.percent:
        return attribute.percent
    if attribute.unit in ("%", "percent") or attribute.type == "integer":
        return "points"
    if attribute.high == 1:
        return "fraction"
    return "points" if isinstance(attribute.high, int | float) and attribute.high >= 100 else None


def _text(attribute: Attribute, given: object) -> Value | None:
    if not isinstance(given, str | int | float | date):
        return None
    if attribute.verbatim and isinstance(given, str):
        return given
    text = unicodedata.normalize("NFC", spelt(given))
    if text in _domain(_Listed(attribute.values)):
        return text
    if isinstance(given, float) and LARGEST_INTEGER < abs(given) < math.inf:
        raise DataError(f"{quoted(given)} in `{attribute.name}` has lost its last digits: hold the column as text")
    spellings = _spellings(_Listed(attribute.values))
    # A number is matched by its value, because whatever read "007" or "1.50" as one has lost the spelling.
    if type(given) in (int, float):
        return spellings.get(given) or text
    if listed_value := spellings.get(notation.fold(text)):
        return listed_value
    if not _WHOLE_FLOAT.fullmatch(text):
        return text
    if isinstance(attribute, SpeltText) and not spellings.get(float(text)):
        raise AmbiguousCell(either_spelling(attribute.name))
    return spellings.get(float(text)) or text


class _Listed:
    """A domain as a key that is found by identity. Hashing its values for each cell would take quadratic time."""

    def __init__(self, values: tuple[Value, ...]) -> None:
        self.values = values

    def __hash__(self) -> int:
        return id(self.values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Listed) and self.values is other.values


@lru_cache(256)
def _domain(listed: _Listed) -> frozenset[Value]:
    return frozenset(listed.values)


@lru_cache(256)
def _spellings(listed: _Listed) -> dict[object, Value | None]:
    """Each value by its folded text and by the number that it spells. None stands where two values would."""
    found: dict[object, Value | None] = {}
    for value in listed.values:
        number = notation.number(str(value), ".", "fraction")
        keys: list[object] = [notation.fold(str(value))]
        if number is not None and abs(number) < EXACTLY_WHOLE:
            keys.append(number)
        for key in keys:
            found[key] = None if key in found else value
    return found


def _spells_a_gap(attribute: Attribute, given: object, gaps: Gaps, options: ReadOptions) -> bool:
    if notation.fold(spelt(given)) in gaps.texts:
        return True
    if attribute.type in ("number", "integer"):  # Its value is looked at, once its notation has been settled.
        return False
    number = notation.number(given, options.decimal or ".", "points") if isinstance(given, str) else given
    return type(number) in (int, float) and number in gaps.numbers


def gap_codes(attribute: Attribute, options: ReadOptions | None = None) -> Gaps:
    """The codes for a missing value in an attribute's column: its own, and those that the user gave."""
    options = options.of(attribute.name) if options else DEFAULTS
    return _gaps(tuple(map(spelt, attribute.missing)), tuple(options.missing), options.decimal or ".")


@lru_cache(256)
def _gaps(declared: tuple[str, ...], given: tuple[str, ...], decimal: str) -> Gaps:
    numbers = [float(code) for code in declared if notation.PLAIN.fullmatch(code)]
    numbers += [number for code in given if (number := notation.number(code, decimal, "points")) is not None]
    days = []
    for code in (*declared, *given):
        if "-" in code:
            with suppress(ValueError):
                days.append(date.fromisoformat(code))
    return Gaps(frozenset(map(notation.fold, (*declared, *given))), frozenset(numbers), frozenset(days))
