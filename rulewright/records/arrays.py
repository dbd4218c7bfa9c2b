"""Any library's column as an Arrow array, and the few things that the readers ask of one."""

from __future__ import annotations

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rulewright.grammar.values import spelt
from rulewright.records import notation
from rulewright.records.cells import plain

_SPANS = (pd.IntervalDtype, pd.PeriodDtype)
_UNMIXED = ("string", "floating", "integer", "boolean", "date", "empty")
_CACHED_CELLS = 2**13  # So few that several passes over them stay in the processor's cache.
_CACHED_BYTES = 2**18
_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])  # Those that a double holds exactly.


def as_array(cells: Any) -> pa.Array | np.ndarray:
    """The cells in one Arrow array, or as an array of objects if they are of mixed types."""
    if not isinstance(cells, pa.Array | pa.ChunkedArray):
        if hasattr(cells, "to_arrow"):
            return as_array(cells.to_arrow())
        if not hasattr(cells, "dtype"):
            cells = np.fromiter(cells, object)
        # Bands and periods are labels. Arrow would hold them as pairs of numbers, and as counts.
        if isinstance(getattr(getattr(cells.dtype, "categories", cells), "dtype", None), _SPANS):
            cells = pd.Categorical(cells).rename_categories(str)
        try:
            if cells.dtype == object and pd.api.types.infer_dtype(cells) not in _UNMIXED:
                return np.asarray(cells)
            held = getattr(cells, "array", cells)
            cells = held.__arrow_array__() if hasattr(held, "__arrow_array__") else pa.array(cells, from_pandas=True)
        except (pa.ArrowException, OverflowError, UnicodeError, TypeError):
            return np.asarray(cells, dtype=object)
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    return cells.cast(pa.large_string()) if pa.types.is_string_view(cells.type) else cells


def is_text(array: pa.Array | np.ndarray) -> bool:
    return not isinstance(array, np.ndarray) and array.type in (pa.string(), pa.large_string())


def is_numeric(array: pa.Array | np.ndarray) -> bool:
    return not isinstance(array, np.ndarray) and (pa.types.is_floating(array.type) or pa.types.is_integer(array.type))


def widened(numbers: np.ndarray) -> np.ndarray:
    """The numbers as doubles. A narrower float means its shortest decimal form: 0.1, and not 0.10000000149."""
    doubles = numbers.astype(float, copy=False)
    if numbers.dtype.kind != "f" or numbers.itemsize >= doubles.itemsize:
        return doubles
    if numbers.dtype != np.float32:
        return numbers.astype(str).astype(float)
    with np.errstate(all="ignore"):
        for start in range(0, len(numbers), _CACHED_CELLS):
            part = slice(start, start + _CACHED_CELLS)
            doubles[part] = _shortest_decimals(numbers[part], doubles[part])
    return doubles


def _shortest_decimals(floats: np.ndarray, doubles: np.ndarray) -> np.ndarray:
    """Each float32, rounded to the fewest digits from which it comes back. Printing gives the same, far more slowly."""
    # Six significant digits always survive in a float32, and nine always tell two apart.
    wanted = 5 - np.floor(np.log10(np.abs(floats)))
    places = np.fmin(np.fmax(wanted, 0), len(_POWERS_OF_TEN) - 4).astype(np.intp)
    unusual = np.flatnonzero((places != wanted) & np.isfinite(wanted))
    for _ in range(6, 10):
        scales = _POWERS_OF_TEN.take(places)
        rounded = np.rint(doubles * scales) / scales
        too_short = (rounded.astype(np.float32) != floats) & (floats == floats)
        if not too_short.any():
            break
        places += too_short
    unusual = unusual[(np.abs(doubles[unusual]) > 2**24) | (doubles[unusual] % 1 != 0)]
    rounded[unusual] = floats[unusual].astype(str).astype(float)
    return rounded


def text_bytes(array: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """A text array's bytes, and the offset in them at which each cell starts and the last one ends. Not copied."""
    _, offsets, data = array.buffers()
    if not len(array) or data is None:
        return np.zeros(0, np.uint8), np.zeros(len(array) + 1, np.int32)
    starts = np.frombuffer(offsets, np.int32 if array.type == pa.string() else np.int64)
    return np.frombuffer(data, np.uint8), starts[array.offset : array.offset + len(array) + 1]


def holds_any(array: pa.Array, characters: bytes) -> bool:
    """Whether any of these bytes is anywhere in a text array: far quicker than a search of each cell."""
    data, offsets = text_bytes(array)
    text = data[offsets[0] : offsets[-1]]
    for start in range(0, len(text), _CACHED_BYTES):
        stretch = text[start : start + _CACHED_BYTES].tobytes()
        if any(character in stretch for character in characters):
            return True
    return False


def distinct(array: pa.Array | np.ndarray) -> tuple[list[Any], np.ndarray]:
    """The different cells, in order of appearance, and each row's position among them, which is -1 for a null."""
    if isinstance(array, np.ndarray):
        seen: dict[tuple[type, object], int] = {}
        cells: list[Any] = []
        positions = np.empty(len(array), np.int32)
        for row, cell in enumerate(map(plain, array)):
            key = (type(cell), cell if isinstance(cell, str | int | float) else repr(cell))
            if key not in seen:
                seen[key] = len(cells)
                cells.append(cell)
            positions[row] = seen[key]
        return cells, positions
    if pa.types.is_null(array.type):
        return [], np.full(len(array), -1, np.int32)
    try:
        coded = array if pa.types.is_dictionary(array.type) else array.dictionary_encode()
    except pa.ArrowNotImplementedError:
        return distinct(np.fromiter(array.to_pylist(), object))
    indices = coded.indices.cast(pa.int32()) if coded.indices.type != pa.int32() else coded.indices
    values = coded.dictionary
    if values.type in (pa.float32(), pa.float16()):
        values = pa.array(widened(values.to_numpy(zero_copy_only=False)))
    return values.to_pylist(), (indices.fill_null(-1) if indices.null_count else indices).to_numpy()


def as_text(cells: Iterable[Any]) -> pa.Array:
    """Cells of mixed types as text that reads back the same, whatever notation the text among them is in."""

    def text(cell: Any) -> str | None:
        if isinstance(cell, bytes | Decimal | np.floating):
            cell = plain(cell)
        if cell is None or isinstance(cell, str):
            return cell and cell.encode(errors="replace").decode()
        written = spelt(cell).removesuffix(" 00:00:00")
        return written + "0" if isinstance(cell, float) and notation.decimal_mark(written) == "either" else written

    return pa.array([None if plain(cell) is None else text(cell) for cell in cells], pa.string())
