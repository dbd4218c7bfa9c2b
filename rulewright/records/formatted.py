"""A column of formatted amounts, such as `$1,234.50`, read without a call of `read_cell` for each amount.

Cells that differ only in their digits have one *shape*, and a column has few. `read_cell` reads an example of each
shape, which shows its sign and its decimal places. A cell's value is then its digits, scaled as its shape says:

    cell        shape       example     reads as    so the cell is
    ($7,050.25) ($9,999.99) ($1,234.56) -1234.56    705025 / -100

So what a notation means is still written once, in `notation`.
"""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import count

import numpy as np
import pyarrow as pa

from rulewright.errors import DataError
from rulewright.grammar.model import Attribute
from rulewright.records.arrays import text_bytes
from rulewright.records.cells import gap_codes, percent_scale, read_cell
from rulewright.records.notation import PLAIN
from rulewright.records.options import ReadOptions

# A double holds this many digits and each such power of ten exactly, so their quotient is the nearest double.
_MOST_DIGITS = 15
_EXAMPLE_DIGITS = "123456789123456"
_MOST_SHAPES = 500  # The cells of any others are left to `read_cell`.
_EXPONENT = re.compile(r"[eEｅＥ]\W?9")
_TO_NINES = bytes.maketrans(b"012345678", b"9" * 9)
_NOT_DIGITS = bytes(set(range(256)) - set(b"0123456789"))


def formatted_numbers(attribute: Attribute, cells: pa.Array, options: ReadOptions) -> np.ndarray:
    """The number that each cell spells, or NaN where `read_cell` must be asked. Ranges and codes are not checked."""
    data, offsets = text_bytes(cells)
    text = data[offsets[0] : offsets[-1]].tobytes()
    if not text or _codes_go_by_spelling(attribute, options, text):
        return np.full(len(cells), np.nan)
    coded = _text_array(text.translate(_TO_NINES), offsets - offsets[0]).dictionary_encode()
    shapes, shape_of_row = coded.dictionary.to_pylist(), coded.indices.to_numpy().astype(np.intp)
    digit_counts = np.array([shape.count("9") for shape in shapes])
    digits = _whole_numbers(text.translate(None, _NOT_DIGITS), digit_counts.take(shape_of_row))

    # A leading zero may change the reading, since `0,125` cannot be a group of thousands. Each shape has two examples.
    reading = replace(
        Attribute(attribute.name, "number", unit=attribute.unit, decimal=attribute.decimal),
        percent=percent_scale(attribute),  # type: ignore[arg-type]
    )
    options = replace(options, missing=())
    divisors = np.full((len(shapes), 2), np.nan)
    for place, shape in enumerate(shapes[:_MOST_SHAPES]):
        divisors[place] = [_divisor(reading, shape, lead + _EXAMPLE_DIGITS, options) for lead in ("", "0")]
    least_without_zero = 10 ** np.clip(digit_counts - 1, 0, _MOST_DIGITS)
    has_leading_zero = digits < least_without_zero.take(shape_of_row)
    numbers = digits / divisors.take(2 * shape_of_row + has_leading_zero)
    if cells.null_count:  # A null's slot may hold any bytes.
        numbers[cells.is_null().to_numpy(zero_copy_only=False)] = np.nan
    return numbers


def _codes_go_by_spelling(attribute: Attribute, options: ReadOptions, text: bytes) -> bool:
    """Whether a cell may be a code though its value is not: one listed as `"$0"`, or `-999%` among fractions."""
    gaps = gap_codes(attribute, options)
    if any(not PLAIN.fullmatch(code) and any(map(str.isdigit, code)) for code in gaps.texts):
        return True
    return bool(gaps.numbers or attribute.codes) and (b"%" in text or "％".encode() in text)


def _text_array(text: bytes, offsets: np.ndarray, valid: np.ndarray | None = None) -> pa.Array:
    kind = pa.string() if offsets.dtype == np.int32 else pa.large_string()
    bits = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    return pa.Array.from_buffers(kind, len(offsets) - 1, [bits, pa.py_buffer(offsets), pa.py_buffer(text)])


def _whole_numbers(digits: bytes, lengths: np.ndarray) -> np.ndarray:
    """The digits, cut into numbers of these lengths. One that is empty or too long is 0."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    usable = (lengths > 0) & (lengths <= _MOST_DIGITS)
    return _text_array(digits, offsets, usable).cast(pa.int64()).fill_null(0).to_numpy()


def _divisor(attribute: Attribute, shape: str, example_digits: str, options: ReadOptions) -> float:
    """The power of ten, with its sign, by which a shape's digits are divided. NaN if it has none, as `9e9` has not."""
    size = shape.count("9")
    if not 0 < size <= _MOST_DIGITS or not (whole := int(example_digits[:size])):
        return np.nan
    places = count()
    example = "".join(example_digits[next(places)] if character == "9" else character for character in shape)
    try:
        number = read_cell(attribute, example, options)
    except DataError:
        return np.nan
    if _EXPONENT.search(shape):
        return np.nan
    most_decimals = size + 2  # as in .125%, which is 0.00125
    powers = (float(sign * 10**decimals) for decimals in range(most_decimals + 1) for sign in (1, -1))
    return next((power for power in powers if whole / power == number), np.nan)
