"""What a column's cells are: numbers, dates, booleans or labels."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulewright.errors import DataError
from rulewright.grammar.model import Attribute, Type
from rulewright.grammar.notes import Note, kind_of
from rulewright.records import notation
from rulewright.records.arrays import (
    as_array,
    as_text,
    distinct,
    holds_any,
    is_numeric,
    is_text,
    text_bytes,
)
from rulewright.records.cells import LARGEST_INTEGER, AmbiguousCell, quoted, read_cell
from rulewright.records.clues import EITHER, clues, proven, settle
from rulewright.records.column import Column
from rulewright.records.columns import read_column
from rulewright.records.inferring.letter_case import RECURS, merged
from rulewright.records.inferring.locale import SETTING_OF_TYPE
from rulewright.records.options import ReadOptions
from rulewright.spelling import Setting

_SAMPLE = 300  # cells, spread over a column, from which its type is guessed
_FITTING_SHARE = 0.3  # of the sample, for a type to be tried on the whole column
_FEW_VALUES = 50  # A column with no more may be a list of categories or of versions.
_FEW_AMOUNTS = 12  # "36 months" and "60 months" are labels, but more amounts of one unit than this are numbers.
_RARE_SHARE = 0.05  # Cells that are rarer are taken for slips.
_CACHED_ROWS = 2**15  # So few that several passes over them stay in the processor's cache.
_LAST_ASCII = 127
_EXACT_DIGITS = 15  # A double holds any whole number of this many.
_CODE = rf"^(0\d+|\d{{16,}}|{notation.PHONE_NUMBER})$"
_UNIT = re.compile(r".*\d ?(%|[^\W\d][^\d\s]{0,11})")  # A short word after a number.


class StrayCell(DataError):
    """A cell that does not fit its column. `row` counts from 0, and `problem` is the message without the row."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(row, problem)
        self.row, self.problem = row, problem

    def __str__(self) -> str:
        return f"Row {self.row + 1}: {self.problem}"


@dataclass(frozen=True)
class Reading:
    """A column's cells, and the same as numbers, dates or booleans unless they are labels."""

    cells: pa.Array
    column: Column | None = None  # None for labels
    strays: dict[int, str] = field(default_factory=dict)  # The problem of each row that holds something else.
    remark: Note | None = None  # for the user
    ambiguous: bool = False  # The strays are cells with two readings.
    # What an attribute must say for such text to read the same later. See `with_notation`.
    notation: dict[str, Any] = field(default_factory=dict)
    has_clues: bool = False  # Some cell depends on the decimal mark or the date order.

    def refusal(self) -> StrayCell:
        """The error for the first stray cell."""
        row, problem = next(iter(self.strays.items()))
        advice = f" Correct it, name it with {Setting('missing')}, or read the column as labels with {Setting('text')}."
        return StrayCell(row, f"{problem}.{'' if self.ambiguous else advice}")


def examine(name: str, given: Any, options: ReadOptions) -> Reading:
    """How a column is best read."""
    cells, options = _as_scalars(given), options.of(name)
    if is_named_text(name, options):
        return Reading(cells)
    kind = _stored_type(cells)
    attribute = Attribute(name, kind) if kind else _likely_attribute(name, cells, options)
    if attribute is None:
        return Reading(cells)
    if attribute.type == "number" and (code := _first_code(cells) or _version_number(cells)):
        remark = f"`{name}` is read as labels, not numbers, because of codes such as {quoted(code)}."
        return Reading(cells, remark=Note(remark, "read_as_labels"))

    column, strays = read_column(attribute, cells, options)
    if attribute.type == "date" and _ambiguous(strays):  # It may be only the century that is in doubt.
        attribute = with_notation(attribute, {"century": True})
        column, strays = read_column(attribute, cells, options)
    setting = SETTING_OF_TYPE.get(attribute.type)
    has_clues = setting is not None and next(clues(cells, setting), None) is not None
    ambiguous = (
        _ambiguous(strays)
        or _written_both_ways(attribute, cells, strays, options)
        or _in_two_percent_scales(column, cells, options)
    )
    if ambiguous:
        return Reading(cells, column, ambiguous, ambiguous=True, has_clues=has_clues)
    if strays and not kind and _are_labels(column, cells.take(list(strays))):
        remark = f"`{name}` is read as labels, because {next(iter(strays.values()))}."
        surprising = len(strays) < _FITTING_SHARE * len(cells) or len(set(strays.values())) == 1
        return Reading(cells, remark=Note(remark, "read_as_labels") if surprising else None)
    written = _notation(attribute, cells, options, has_clues) if is_text(cells) else {}
    return Reading(cells, column, strays, notation=written, has_clues=has_clues)


def _as_scalars(given: Any) -> pa.Array:
    """The cells as numbers, dates or booleans if they are stored so, and otherwise as text. A duration is seconds."""
    cells = as_array(given)
    if isinstance(cells, np.ndarray):
        return as_text(cells)
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_duration(cells.type):
        microseconds = cells.cast(pa.duration("us"), safe=False).cast(pa.int64())
        return pc.divide(microseconds.cast(pa.float64(), safe=False), 1e6)
    return cells if _stored_type(cells) or is_text(cells) else as_text(cells.to_pylist())


def with_notation(attribute: Attribute, written: Mapping[str, Any]) -> Attribute:
    """The attribute, saying how its cells are written. What does not fit its type is of some earlier column."""
    if attribute.type in ("number", "integer"):
        return replace(attribute, **{key: written[key] for key in ("decimal", "percent", "unit") if key in written})
    if attribute.type != "date":
        return attribute
    low, high = notation.SPREADSHEET_CENTURY if "century" in written else (attribute.low, attribute.high)
    return replace(attribute, dates=written.get("dates", attribute.dates), low=low, high=high)


def has_measure(attribute: Attribute) -> bool:
    """Whether it has a unit, other than a currency."""
    return bool(attribute.unit and notation.currency(attribute.unit) != attribute.unit)


def _notation(attribute: Attribute, cells: pa.Array, options: ReadOptions, has_clues: bool) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if attribute.type == "date":
        found["century"] = bool(attribute.low)
        if has_clues:
            found["dates"] = settle(cells, "dates", options).dates
    elif attribute.type == "number":
        found["unit"] = attribute.unit
        if holds_any(cells, b"%"):
            found["percent"] = options.percent or "points"
        if has_clues:
            shown = proven([cells], "decimal")
            # A column that shows a decimal point and has no commas is written as any program writes it.
            if shown != "." or options.decimal == "," or holds_any(cells, b","):
                found["decimal"] = options.decimal or shown
    return {key: value for key, value in found.items() if value}


def _ambiguous(strays: dict[int, str]) -> dict[int, str]:
    return {row: problem for row, problem in strays.items() if kind_of(problem) == "ambiguous"}


def trimmed(name: str, cells: pa.Array, options: ReadOptions, notes: list[str] | None = None) -> pa.Array:
    """Labels as text with no spaces around it, and with null for each missing one.

    With `notes` to tell, a few categories that recur are also merged. Keys, where case may matter, never are.
    """
    if notes is None and not options.of(name).missing and _is_tidy(cells):
        return cells
    given, positions = distinct(cells)
    attribute = Attribute(name, "text")
    labels = [read_cell(attribute, cell, options) for cell in given]
    if notes is not None and len(labels) <= min(_FEW_VALUES, len(cells) / 2) and not is_named_text(name, options):
        labels = merged(name, labels, positions, notes)
    if labels == given and is_text(cells):
        return cells
    return as_text(labels).take(pa.array(positions, mask=positions < 0))


def _is_tidy(cells: pa.Array) -> bool:
    """Whether each cell is ASCII text with no space at either end, and so is its own label."""
    if not is_text(cells):
        return False
    data, offsets = text_bytes(cells)
    text = data[offsets[0] : offsets[-1]]
    if not len(text) or text.max() > _LAST_ASCII or pc.min(pc.binary_length(cells)).as_py() == 0:
        return False
    if text.min() > ord(" "):
        return True
    filled = offsets[1:] > offsets[:-1]
    firsts, lasts = data.take(offsets[:-1][filled]), data.take(offsets[1:][filled] - 1)
    return bool(min(firsts.min(), lasts.min()) > ord(" "))


def is_named_text(name: str, options: ReadOptions) -> bool:
    return notation.fold_name(name) in map(notation.fold_name, options.text)


def _stored_type(cells: pa.Array) -> Type | None:
    if is_numeric(cells) or pa.types.is_decimal(cells.type):
        return "number"
    if pa.types.is_date(cells.type) or pa.types.is_timestamp(cells.type):
        return "date"
    return "boolean" if pa.types.is_boolean(cells.type) else None


def _likely_attribute(name: str, cells: pa.Array, options: ReadOptions) -> Attribute | None:
    """The attribute that fits a good part of a sample of the text, if any does. The whole column then confirms it."""
    sample = _sample(cells, options)
    if not any(re.search(r"(?i)\d|^(true|false)$", text) for text in sample):
        return None
    if all(map(notation.PLAIN.fullmatch, sample)):
        return Attribute(name, "number")
    truths = sum(count for text, count in sample.items() if text.lower() in ("true", "false"))
    if truths > (1 - _RARE_SHARE) * sample.total():
        return Attribute(name, "boolean")
    return next((each for each in _candidates(name, sample, options) if _fits_enough(each, sample, options)), None)


def _sample(cells: pa.Array, options: ReadOptions) -> Counter[str]:
    """Texts from all over a column, without those that stand for a gap, since they say nothing of its type."""
    codes = {"", *map(str.lower, options.missing)}

    def counted(texts: pa.Array) -> Counter[str]:
        stripped = map(str.strip, texts.to_pylist())
        return Counter(text for text in stripped if not notation.is_gap(text) and text.lower() not in codes)

    filled = cells.drop_null() if cells.null_count else cells
    rows = np.unique(np.linspace(0, len(filled) - 1, min(len(filled), _SAMPLE)).astype(int))
    return counted(filled.take(rows)) or counted(filled.unique()[:_SAMPLE])


def _candidates(name: str, sample: Counter[str], options: ReadOptions) -> Iterator[Attribute]:
    """In the order in which to try them: amounts or percentages, dates, and numbers with a unit."""
    units = Counter(found[1] for text in sample.elements() if (found := _UNIT.fullmatch(text[:60])))
    unit = next((unit for unit, count in units.most_common(1) if count > _FITTING_SHARE * sample.total()), None)
    number = Attribute(name, "number")
    if unit == "%" and options.percent != "fraction":
        yield replace(number, unit="%")
    else:
        signs = ((notation.currency(text), text) for text in sample.elements())
        counts = Counter(sign for sign, text in signs if sign and _fits(number, text, options))
        yield replace(number, unit=max(counts, key=counts.__getitem__, default=None))
    yield Attribute(name, "date")
    if unit and len(sample) > _FEW_AMOUNTS:
        yield replace(number, unit=unit)


def _fits_enough(attribute: Attribute, sample: Counter[str], options: ReadOptions) -> bool:
    fitting = accumulate(count for text, count in sample.items() if _fits(attribute, text, options))
    enough = _FITTING_SHARE * sample.total()
    return any(count > enough for count in fitting)


def _fits(attribute: Attribute, text: str, options: ReadOptions) -> bool:
    try:
        read_cell(attribute, text, options)
    except DataError as error:
        return isinstance(error, AmbiguousCell)
    return True


def _first_code(cells: pa.Array) -> object:
    """A cell that would not survive as a double: a phone number, or one with a leading zero or too many digits."""
    if pa.types.is_integer(cells.type) or pa.types.is_decimal(cells.type):
        ends = [end.as_py() or 0 for end in pc.min_max(cells).values()]
        return next((int(end) for end in ends if abs(end) > LARGEST_INTEGER and end == int(end)), None)
    if not is_text(cells):
        return None
    stretches = (cells[start : start + _CACHED_ROWS] for start in range(0, len(cells), _CACHED_ROWS))
    return next(filter(None, map(_first_code_in_text, stretches)), None)


def _first_code_in_text(cells: pa.Array) -> str | None:
    data, offsets = text_bytes(cells)
    if not len(data):
        return None
    lengths, first = np.diff(offsets), data.take(offsets[:-1], mode="clip")
    # A space sorts before "0" too, so this finds the cells that are padded.
    is_suspect = (lengths > _EXACT_DIGITS) | ((lengths > 1) & (first <= ord("0")))
    if not is_suspect.any():
        return None
    suspects = pc.ascii_trim_whitespace(cells.filter(is_suspect))
    whole = suspects.filter(pc.or_(pc.ascii_is_decimal(suspects), pc.starts_with(suspects, "+")))
    codes = whole.filter(pc.match_substring_regex(whole, _CODE))
    return codes[0].as_py() if len(codes) else None


def _version_number(cells: pa.Array) -> str | None:
    """A cell such as 3.10, in a column that also holds 3.1 but does not pad its other numbers with a zero."""
    if not is_text(cells) or len(cells[:_SAMPLE].unique()) > _FEW_VALUES:
        return None
    counts = Counter(cells[:: 1 + len(cells) // (10 * _SAMPLE)].drop_null().to_pylist())
    short = [text for text in counts if re.fullmatch(r"\d+\.[1-9]", text)]
    twins = [text for text in short if min(counts[text], counts[text + "0"]) >= RECURS]
    unpadded = [text for text in short if counts[text] >= RECURS and not counts[text + "0"]]
    return twins[0] + "0" if twins and (unpadded or len(counts) == 2) else None


def _written_both_ways(
    attribute: Attribute, cells: pa.Array, strays: dict[int, str], options: ReadOptions
) -> dict[int, str]:
    """The first cell with two readings, if its column is written both ways and so does not say which is meant."""
    setting = "dates" if attribute.type == "date" else "decimal"
    if not strays or getattr(options, setting) or not proven([cells.take(list(strays))], setting):
        return {}
    first = {clue.verdict: clue.text for clue in reversed(list(clues(cells, setting)))}
    doubtful = first.pop(EITHER, None)
    if doubtful is None or len(first) < 2:
        return {}
    both = f"`{attribute.name}` holds both {' and '.join(map(quoted, list(first.values())[:2]))}"
    problem = f"{quoted(doubtful)} has two readings, as {both}: correct the column, or give {Setting(setting)}"
    return {cells.index(doubtful).as_py(): problem}


def _in_two_percent_scales(column: Column, cells: pa.Array, options: ReadOptions) -> dict[int, str]:
    """The first fraction among percentages, unless the user has given the scale."""
    row = None if options.percent else first_fraction_among_percentages(column, cells)
    if row is None:
        return {}
    cell = f"{quoted(cells[row].as_py())} in `{column.name}` has no % sign, as other cells have"
    scales = f"{Setting('percent', 'fraction')} or {Setting('percent', 'points')}"
    return {row: f"{cell}, so it could be a fraction or in points: give {scales}"}


def first_fraction_among_percentages(column: Column, cells: pa.Array) -> int | None:
    """The row of a cell such as 0.54 among others such as 54%, as a spreadsheet writes one that lost its format."""
    if column.attribute.unit != "%" or not is_text(cells):
        return None
    has_sign = pc.match_substring(cells, "%").fill_null(False).to_numpy(zero_copy_only=False)
    sizes = np.abs(column.amounts().data)
    is_bare, is_signed = ~has_sign & (sizes > 0), has_sign & (sizes > 0)
    if not is_bare.any() or not is_signed.any():
        return None
    # The bare cells are in doubt if they lie nearer to a hundredth of the others than to the others.
    return int(is_bare.argmax()) if 10 * np.median(sizes[is_bare]) < np.median(sizes[is_signed]) else None


def _are_labels(column: Column, strays: pa.Array) -> bool:
    """Whether a column with such words is a list of labels, as in 1, 2, 3+, and not numbers with slips among them."""
    known = column.data[~np.isnan(column.data)]
    values, words = len(np.unique(known)), len(strays.unique())
    share = len(strays) / (len(strays) + len(known))
    if column.attribute.type == "boolean":
        return share > _RARE_SHARE
    if len(strays) == 1:  # One word is a slip, unless there is hardly anything else.
        return len(known) < 2
    if words > 10:  # Many different words, as among product codes.
        return share > 0.02
    if values > 20:  # Many different numbers are amounts, unless words outnumber them.
        return share > 0.5
    recurs = len(strays) >= 3 * words
    return share > 0.3 or (share > 0.02 and recurs)
