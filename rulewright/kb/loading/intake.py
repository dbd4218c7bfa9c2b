"""Facts as users give them (frames, rows, mappings), as columns of values that fit a relation."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, time
from typing import Any

from rulewright.errors import DataError, RuleError
from rulewright.grammar import model as m
from rulewright.grammar.build import type_of
from rulewright.grammar.checking.declarations import check_values, repeated
from rulewright.grammar.values import counted, spelt
from rulewright.json_data import json_data
from rulewright.records.cells import LARGEST_INTEGER, find_columns, gap_codes, listed, plain, read_cell
from rulewright.records.notation import PHONE_NUMBER, fold
from rulewright.records.options import ReadOptions
from rulewright.records.structured import check_depth

_CODE = re.compile(rf"\s*(0[0-9]+|{PHONE_NUMBER})\s*")
_TIME_OF_DAY = re.compile(r"[T ]([0-9]{1,2}:[0-9:.]+)")
LOSSY = ("integer", "number", "date")  # These types read more than they hold.
_NESTING = {"list", "dict", "ndarray"}  # By name, so that numpy is not imported.
_FEW = 1000  # Up to here, reading a cell at a time is quicker than importing numpy and Arrow.


def gather(facts: Any, names: Sequence[str] | None) -> dict[str, Any]:
    """The cells of each column. `names` are those of the values in a row that does not name its own."""
    return {name: _without_structure(name, cells) for name, cells in _columns(facts, names).items()}


def _without_structure(name: str, cells: Any) -> Any:
    """The cells with each list or nested record as JSON text, as a CSV file has it. A relation holds neither."""
    dtype: Any = getattr(cells, "dtype", None)
    may_nest = dtype is None or dtype == "object" or hasattr(getattr(dtype, "pyarrow_dtype", None), "value_type")
    if not may_nest or not {kind.__name__ for kind in set(map(type, cells))} & _NESTING:
        return cells
    check_depth(cells := list(cells), name)
    return [
        json.dumps(json_data(cell), ensure_ascii=False) if type(cell).__name__ in _NESTING else cell for cell in cells
    ]


def _columns(facts: Any, names: Sequence[str] | None) -> dict[str, Any]:
    if hasattr(facts, "columns"):
        return _of_frame(facts, names)
    if isinstance(facts, Mapping):
        if not all(map(_is_row, facts.values())):
            facts = [facts]
        elif len(set(map(len, facts.values()))) > 1:
            raise DataError("The columns are of different lengths.")
        else:
            return {str(name): list(cells) for name, cells in facts.items()}
    if not _is_row(facts):
        raise DataError(f"Facts come as a frame, a path or rows, not as {type(facts).__name__}.")
    is_one_row = isinstance(facts, tuple) and facts and not any(map(_is_row, facts))
    return _of_rows([facts] if is_one_row else list(facts), names)


def _of_frame(frame: Any, names: Sequence[str] | None) -> dict[str, Any]:
    if not hasattr(frame, "iloc"):  # It is another library's.
        from rulewright.records.read import read_table

        frame = read_table(frame)
    if names and list(frame.columns) == list(range(len(names))):
        frame = frame.set_axis(names, axis=1)
    # A named index holds data, often the key. A relation that has no place for it does without.
    wanted = {name.casefold() for name in names or ()}
    levels = [each for each in frame.index.names if each is not None and each not in frame.columns]
    levels = [each for each in levels if not names or str(each).casefold() in wanted]
    if levels:
        frame = frame.reset_index(levels)
    twice = repeated(map(str, frame.columns))
    if twice is not None:
        raise DataError(f'Two columns are named "{twice}". Rename or remove one.')
    return {str(name): cells for name, cells in frame.items()}


def _of_rows(rows: list[Any], names: Sequence[str] | None) -> dict[str, Any]:
    if rows and all(isinstance(row, Mapping) for row in rows):
        keys = dict.fromkeys(key for row in rows for key in row)
        return {str(key): [row.get(key) for row in rows] for key in keys}
    if not set(map(type, rows)) <= {tuple, list}:
        if any(isinstance(row, Mapping) for row in rows):
            raise DataError("Some rows name their values and others do not. Give them all in one way.")
        rows = [tuple(row) if _is_row(row) else (row,) for row in rows]
    width = len(rows[0]) if rows else 0
    names = names or [f"arg{number}" for number in range(1, width + 1)]
    if set(map(len, rows)) - {len(names)}:
        number, row = next((number, row) for number, row in enumerate(rows, 1) if len(row) != len(names))
        raise DataError(f"Row {number} has {len(row)} values, but a fact has {len(names)}: {listed(names, 12)}.")
    return {name: [row[position] for row in rows] for position, name in enumerate(names)}


def _is_row(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def align(relation: m.Relation, given: Mapping[str, Any], spare: bool = False) -> tuple[list[Any], list[str]]:
    """The cells for each of a relation's attributes, and the columns left over, which only `spare` allows."""
    found = find_columns(given, [each.name for each in relation.columns], required=False)
    extra = [name for name in given if name not in found.values()]
    # Beside a column that we do not know, one that is absent is more likely misspelt than left out.
    find_columns(given, [each.name for each in relation.columns if extra or not each.optional])
    if extra and not spare:
        raise DataError(f'"{relation.name}" has no attribute {listed(extra)}. Leave that out, or use a new relation.')
    size = len(next(iter(given.values()), ()))
    return [given[found[each.name]] if each.name in found else [None] * size for each in relation.columns], extra


def declare(name: str, given: Mapping[str, Any]) -> m.Relation:
    """The relation that holds these cells as they are. It lists no values and allows gaps, so that more can come."""
    return m.Relation(name, tuple(infer(column, cells) for column, cells in given.items()))


def infer(name: str, cells: Any) -> m.Attribute:
    """The type that holds these cells as they are. Text holds what no other type can."""
    if not name:
        raise DataError("A column has no name.")
    dtype = getattr(cells, "dtype", None)
    if dtype is not None and (dtype.kind == "b" or dtype in ("str", "string")):
        return m.Attribute(name, "boolean" if dtype.kind == "b" else "text", optional=True)
    if dtype is not None:
        known = cells.dropna()
        if dtype.kind == "f":
            # One gap makes pandas hold whole numbers as floats, and in SPARQL such keys would join with no integer.
            whole = 0 < len(known) < len(cells) and known.abs().max() < LARGEST_INTEGER and known.round().equals(known)
            return m.Attribute(name, "integer" if whole else "number", optional=True)
        if dtype.kind in "iu" and len(known):
            cells = [known.min(), known.max()]
        else:
            cells = known if dtype == "object" else known.drop_duplicates()
    values = cells if set(map(type, cells)) <= {str, int, bool} else [v for v in map(plain, cells) if v is not None]
    one_of_each_type = {type(value): value for value in values}.values()
    types = {type_of(value) if isinstance(value, m.Value) else "text" for value in one_of_each_type}
    if "integer" in types and any(isinstance(v, int) and abs(v) > LARGEST_INTEGER for v in values):
        types = {"text"}
    if "date" in types and any(map(_has_time, cells)):
        types = {"text"}
    types = {"number"} if types == {"number", "integer"} else types
    return m.Attribute(name, types.pop() if len(types) == 1 else "text", optional=True)


def of_one_kind(terms: list[Any]) -> list[Any]:
    """The values of RDF terms as one column can hold them. One that mixes kinds of value is all text."""
    types = set(map(type, terms)) - {type(None)}
    if types <= {int, float} or types in ({bool}, {date}):
        return terms
    return [None if each is None else spelt(each) for each in terms]


def _has_time(cell: object) -> bool:
    return isinstance(cell, datetime) and plain(cell) is not None and cell.time() != time()


def read(relation: str, attribute: m.Attribute, cells: Any, options: ReadOptions | None = None) -> list[Any]:
    """The cells' values, with None for a gap. The first cell that does not fit is an error."""
    if attribute.type == "text" and _holds_times(cells):
        cells = [cell.isoformat(" ") if _has_time(cell) or getattr(cell, "tzinfo", None) else cell for cell in cells]
    if isinstance(cells, list) and len(cells) <= _FEW:
        values, problems = _read_few(attribute, cells, options)
    elif attribute.type == "text" and not attribute.values and not gap_codes(attribute, options).texts:
        values, problems = _read_text(attribute, cells, options)
    else:
        values, problems = _read_many(attribute, cells, options)
    if not problems and not attribute.optional and None in values:
        problems = {values.index(None): f"`{attribute.name}` is missing, and is not optional"}
    if problems:
        more = f" ({len(problems):,} rows do not fit)" if len(problems) > 1 else ""
        raise DataError(f'Row {min(problems) + 1} does not fit "{relation}": {problems[min(problems)]}{more}.')
    return values


def _holds_times(cells: Any) -> bool:
    dtype: Any = getattr(cells, "dtype", "object")
    return any(issubclass(kind, datetime) for kind in set(map(type, cells))) if dtype == "object" else dtype.kind == "M"


def _read_few(
    attribute: m.Attribute, cells: list[Any], options: ReadOptions | None
) -> tuple[list[Any], dict[int, str]]:
    values, problems = [], {}
    for row, cell in enumerate(cells):
        try:
            values.append(read_cell(attribute, cell, options))
        except DataError as error:
            problems[row] = str(error)
    return values, problems


def _read_text(attribute: m.Attribute, cells: Any, options: ReadOptions | None) -> tuple[list[Any], dict[int, str]]:
    """Keys and names are mostly distinct, and mostly read as they stand, so only the others are looked at."""
    import pyarrow.compute as pc

    from rulewright.records.arrays import as_array, is_text

    array: Any = as_array(cells)
    if not is_text(array):
        return _read_many(attribute, cells, options)
    values = array.to_numpy(zero_copy_only=False)
    clean = pc.and_(pc.ascii_is_printable(array), pc.equal(pc.ascii_trim_whitespace(array), array))
    rows = pc.indices_nonzero(pc.invert(pc.and_(clean, pc.not_equal(array, "")))).to_numpy()
    if len(rows):
        values[rows] = _read_many(attribute, array.take(rows), options)[0]
    return values.tolist(), {}


def _read_many(attribute: m.Attribute, cells: Any, options: ReadOptions | None) -> tuple[list[Any], dict[int, str]]:
    import numpy as np

    from rulewright.records.columns import read_column

    column, problems = read_column(attribute, cells, options)
    gaps = np.isnan(column.data)
    if column.labels or attribute.type in ("text", "date"):
        codes = np.where(gaps, -1, column.data).astype(np.int64)
        labels: Sequence[Any] = column.labels
        if attribute.type == "date":
            days, codes = np.unique(codes, return_inverse=True)
            labels = [date.fromordinal(day) if day > 0 else None for day in days.tolist()]
        return np.array([*labels, None], object)[codes].tolist(), problems
    numbers = np.nan_to_num(column.data).astype(np.int64) if attribute.type == "integer" else column.data
    return (np.where(gaps, np.array(None), numbers.astype(object)) if gaps.any() else numbers).tolist(), problems


def exact(relation: str, attribute: m.Attribute, values: list[Any]) -> list[Any]:
    """Values that already have their type, checked but not read again, so that " a" stays " a"."""
    if not attribute.optional and None in values:
        raise DataError(f'A fact of "{relation}" has no "{attribute.name}", which is not optional.')
    try:
        check_values(attribute, {(type(v), v): v for v in values if v is not None}.values(), None, held=True)
    except RuleError as error:
        raise DataError(f'A fact does not fit "{relation}": {error}') from None
    return values


def with_gaps(attribute: m.Attribute, values: list[Any]) -> list[Any]:
    """Values that already have their type, with None for each that the attribute's `missing (...)` lists."""
    if not attribute.missing:
        return values
    gaps = gap_codes(attribute)
    if attribute.type == "text":
        return [None if value is None or fold(value) in gaps.texts else value for value in values]
    return [None if value in attribute.missing else value for value in values]


def check_values_kept(attribute: m.Attribute, stored: list[Any], values: list[Any]) -> None:
    """Refuse to make gaps of stored values, as a new `missing (...)` would. Facts have no versions to restore."""
    if lost := [cell for cell, value in zip(stored, values) if value is None and cell is not None]:
        raise DataError(
            f'It would make a gap of "{attribute.name}" in {counted(len(lost), "fact")}, such as one that holds '
            f'"{spelt(lost[0])}", and no earlier version could bring that back. If that is meant, retract those facts, '
            "and insert or load them under the new declaration."
        )


def check_spellings_kept(attribute: m.Attribute, texts: list[Any], values: list[Any]) -> None:
    """Refuse to turn "007" into 7. Facts have no versions, so restoring the old declaration would then give "7"."""
    for text, value in zip(texts, values):
        if value is not None and spelt(value) != spelt(text):
            raise DataError(
                f'The text "{text}" of "{attribute.name}" would become {spelt(value)}, and no earlier version could '
                "bring it back. If that is meant, retract the facts, and insert or load them under the new declaration."
            )


def check_nothing_lost(relation: str, attribute: m.Attribute, cells: Any) -> None:
    """Refuse "007" for a number, or a time of day for a date, where only the first facts gave a column that type."""
    if attribute.type not in LOSSY or getattr(getattr(cells, "dtype", None), "kind", "O") in "iufb":
        return
    loses, part = (_shows_time, "time of day") if attribute.type == "date" else (_is_code, "leading zeros or plus sign")
    kind = "date" if attribute.type == "date" else "number"
    for cell in filter(loses, cells):
        raise DataError(
            f'"{cell}" would lose its {part}, as the earlier facts of "{relation}" made "{attribute.name}" a {kind}. '
            f"Declare the relation first, with {attribute.name} as text to keep it whole, or as a {kind}."
        )


def _is_code(cell: object) -> bool:
    return isinstance(cell, str) and bool(_CODE.fullmatch(cell))


def _shows_time(cell: object) -> bool:
    written = _TIME_OF_DAY.search(cell) if isinstance(cell, str) else None
    return bool(written[1].strip("0:.")) if written else _has_time(cell)


def check_spellings_known(attribute: m.Attribute, numbers: Iterable[Any]) -> None:
    """Refuse to make text of a file's fractions, since 401.1 may have been the code "401.10"."""
    for number in numbers:
        if isinstance(number, float) and not number.is_integer():
            raise DataError(
                f'"{attribute.name}" was loaded as numbers, so how the file spelt {spelt(number)} is not known. '
                "Remove the relation, and load the file after this declaration."
            )


def stated(relation: m.Relation, fact: m.Fact) -> tuple[Any, ...]:
    """A stated fact as a row of its relation."""
    given = dict(zip(fact.atom.names or [each.name for each in relation.columns], fact.atom.args))
    return tuple(getattr(given.get(each.name), "value", None) for each in relation.columns)
