"""Attributes worked out from a table that declares none."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulewright.errors import DataError, LimitError
from rulewright.grammar.model import Attribute, Type, Value
from rulewright.grammar.notes import Note, kind_of
from rulewright.grammar.values import spelt
from rulewright.records import notation
from rulewright.records.arrays import as_array, distinct
from rulewright.records.cells import EXACTLY_WHOLE, LARGEST_INTEGER, find_columns, listed, plain, read_cell
from rulewright.records.column import Column
from rulewright.records.columns import read_column
from rulewright.records.files.header import column_names
from rulewright.records.inferring.codes import with_missing_codes, with_special_codes
from rulewright.records.inferring.column_types import (
    Reading,
    examine,
    has_measure,
    is_named_text,
    with_notation,
)
from rulewright.records.inferring.letter_case import OtherColumns, merged
from rulewright.records.inferring.locale import with_inferred_notation
from rulewright.records.options import DEFAULTS, ReadOptions
from rulewright.records.read import read_table, typed_frame
from rulewright.records.text_columns import TEXT
from rulewright.records.threads import map_columns
from rulewright.records.written import notation_of
from rulewright.spelling import Setting

__all__ = ["MAX_CATEGORIES", "MAX_CLASSES", "infer_column", "infer_columns", "infer_target", "is_rare", "typed_frame"]

MAX_CLASSES = 200
MAX_CATEGORIES = 10_000
# Small whole numbers are counts. Larger ones are amounts, and the next record may well bring one with cents.
_LARGEST_COUNT = 1000
_TOO_MANY_CATEGORIES = f"more than {MAX_CATEGORIES:,} categories"
_LABEL_SAMPLE = 12_000  # rows: enough to hold more than MAX_CATEGORIES labels
_MOST_LISTED = 50  # values in a printed domain
_MOST_STRAYS = 10  # different stray words that an attribute lists as missing
_LEVELS = 6  # into which another column is cut, to see whether spellings differ in it
_SHORT_TABLE = 50  # rows. In fewer, even categories seldom repeat.
_DISTINCT_IN_SHORT_TABLES = 0.9  # The share of distinct values that marks identifiers there.
_DISTINCT_IN_KEYS = 0.1  # The same under a name such as `customer_id`, where each customer may have several rows.
_LEAST_IDENTIFIERS = 4
_HIGHEST_MARK = 20
_LEAST_RUN = 200  # A shorter run of distinct whole numbers may be a made-up example.
_TELLING_REPEATS = 15  # Where so many are expected, having none is no chance.
_SPACES_IN_PROSE = 3  # in the average label
_IDENTIFIERS = "identifier-like, with few repeated values"
_ID_WORDS = {"id", "uuid", "guid", "key", "ref", "pk", "ssn", "iban", "rowid", "unnamed"}
_AMOUNT = re.compile(r"(?i)^[xyzt]\d*$|(^|[^a-z])age|amount|income|salary|price|balance|debt|cost|score|value|days")
_DATE_WORDS = {"date", "dt", "dob", "birthdate", "datum", "fecha", "opened", "closed", "created", "updated", "born"}
_ID_ENDINGS = {"no", "nr", "num", "number", "code", "#", "reference"}


def infer_column(
    series: Any,
    options: ReadOptions | None = None,
    notes: list[str] | None = None,
    *,
    classes: np.ndarray | None = None,
    find_codes: bool = True,
) -> Column:
    """One column with the attribute that fits it, and that says how it was read.

    Args:
        series: The cells, under their column's name.
        options: What the user said of the table.
        notes: Is told of what was guessed. Without it, a stray word among numbers is an error and not a gap.
        classes: Each row's class, which may show labels that differ only in letter case to be different things.
        find_codes: Whether to look for special codes that were not named.
    """
    name = column_names([getattr(series, "name", None)])[0]
    options = (options or DEFAULTS).of(name)
    said: list[str] = []
    gaps = list(options.missing)
    reading = None
    if isinstance(getattr(series, "dtype", None), pd.CategoricalDtype):
        column = _from_categorical(name, series, options)
    else:
        reading = examine(name, series, options)
        reading = _as_serial_dates(name, reading, options) or reading
        said += filter(None, [reading.remark, _note_on_strays(reading, strict=notes is None)])
        if reading.column:
            attribute = with_notation(reading.column.attribute, {**reading.notation, **notation_of(series)})
            column = replace(reading.column, attribute=attribute)
            gaps += _stray_words(reading)
        else:
            column = _labelled(name, reading.cells, options, said, None if classes is None else lambda: [classes])
    if find_codes or options.codes_of(name):
        column = with_special_codes(column, options, said)
    if column.attribute.type == "date" and column.attribute.low:
        said.append(f"The two-digit years of `{name}` are read as 1930 to 2029, which is therefore its range.")
    if notes is not None:
        notes += said
    column = _as_integers_if_counts(column) if reading and reading.column else column
    attribute = replace(column.attribute, optional=bool(np.isnan(column.data).any()))
    return replace(column, attribute=with_missing_codes(attribute, gaps))


def infer_columns(
    frame: Any, options: ReadOptions | None = None, *, classes: np.ndarray | None = None, find_codes: bool = True
) -> tuple[list[Column], list[str]]:
    """The columns that rules can be learned from, and notes on what was left out or read in a way worth knowing.

    Args:
        frame: A frame or a file's path.
        options, classes, find_codes: As in `infer_column`.
    """
    frame = read_table(frame)
    columns, notes = [], list(frame.attrs.get("notes", ()))
    find_columns(frame.columns, (options or DEFAULTS).text)
    options = with_inferred_notation(frame, options or DEFAULTS)

    infer = partial(_inferred, options=options, classes=classes, find_codes=find_codes)
    left_out: dict[str, list[str]] = {}
    for name, inferred in zip(frame.columns, map_columns(infer, [series for _, series in frame.items()], len(frame))):
        notes += inferred.notes
        if inferred.column:
            columns.append(inferred.column)
        else:
            left_out.setdefault(inferred.why_left_out, []).append(f"`{name}`")
    for reason, names in left_out.items():
        more = f" and {len(names) - 12:,} more" if len(names) > 12 else ""
        notes.append(f"Left out {', '.join(names[:12])}{more}: {reason}.")
    return columns, notes


class _Inferred(NamedTuple):
    column: Column | None  # None if it is left out.
    notes: list[str]
    why_left_out: str = ""


def _inferred(series: pd.Series, options: ReadOptions, classes: np.ndarray | None, find_codes: bool) -> _Inferred:
    notes: list[str] = []
    if _sample_has_too_many_labels(series, options, notes):
        reason = _TOO_MANY_CATEGORIES
    else:
        notes = []
        column = infer_column(series, options, notes, classes=classes, find_codes=find_codes)
        reason = _why_useless(column, series)
        if not reason:
            return _Inferred(column, notes)
    # A few odd cells may have made labels of numbers, and the user should hear of that.
    may_be_numbers = series.dtype.kind == "O" and not _named_as_id(str(series.name))
    return _Inferred(None, [note for note in notes if may_be_numbers and kind_of(note) == "read_as_labels"], reason)


def _sample_has_too_many_labels(series: pd.Series, options: ReadOptions, notes: list[str]) -> bool:
    """Whether even a sample of a long column has too many labels to learn from. It spares listing a million names."""
    if series.dtype != TEXT or len(series) < 10 * _LABEL_SAMPLE:
        return False
    sample = series.iloc[:: len(series) // _LABEL_SAMPLE]
    if sample.nunique() <= MAX_CATEGORIES or examine(str(series.name), sample, options).column:
        return False
    return len(infer_column(sample, options, notes).labels) > MAX_CATEGORIES


def infer_target(frame: Any, target: Any, options: ReadOptions | None = None, notes: list[str] | None = None) -> Column:
    """The column of classes. They are its `labels`, in their own type, and a row with no class is NaN.

    Spellings of one class are merged only if there are `notes` to tell.
    """
    frame, options = read_table(frame), options or DEFAULTS
    name = find_columns(frame.columns, [str(target)])[str(target)]
    series = frame[name]
    if not len(series):
        raise DataError("The table has no rows.")
    if isinstance(series.dtype, pd.CategoricalDtype):
        column = _from_categorical(name, series.cat.remove_unused_categories(), options)
    else:
        cells, positions = distinct(as_array(series))
        if len(cells) > 20 * MAX_CLASSES:
            _check_classes(name, cells, len(series))
        labels = _labels(name, cells, options)
        if notes is not None and not is_named_text(name, options):
            labels = merged(name, labels, positions, notes, partial(_levels, frame, name))
        column = _category(name, labels, positions)
    _check_classes(name, column.labels, len(series))
    if notes is not None and len(column.labels) > 2:
        notes += [
            f'"{label}" in `{name}` is learned as a class. If it means that the outcome is not known, leave those rows '
            f"out with {Setting('missing', {name: [label]})}."
            for label in column.labels
            if isinstance(label, str) and notation.is_gap(label)
        ]
    return replace(column, attribute=Attribute(name, column.attribute.type, column.labels))


def _levels(frame: pd.DataFrame, target: str) -> Iterator[np.ndarray]:
    """Each other column's rows, in a few bands of its numbers or by its commonest values."""
    for name, series in frame.items():
        if name == target:
            continue
        if series.dtype.kind in "fiu":
            yield series.rank(pct=True).mul(_LEVELS).fillna(-1).to_numpy(float).astype(int)
        else:
            positions = distinct(as_array(series))[1] + 1
            places = np.argsort(np.argsort(-np.bincount(positions), kind="stable"))
            yield np.minimum(places, _LEVELS)[positions]


def _check_classes(name: str, classes: Sequence[Any], rows: int) -> None:
    if len(classes) < 2:
        held = f"only one class, {listed(classes)}" if classes else "no values"
        raise DataError(f"The target `{name}` has {held}. Rules need at least two classes to tell apart.")
    if _is_continuous(name, classes, rows):
        raise DataError(
            f"The target `{name}` is continuous: it has {len(classes):,} different values, such as "
            f"{listed(classes[:3])}. Learn it as an amount, with the default method, or cut it into bands."
        )
    if len(classes) > MAX_CLASSES:
        raise LimitError(f"The target `{name}` has {len(classes):,} classes, and the limit is {MAX_CLASSES}.")
    if len(classes) > max(30, rows // 2):
        raise DataError(f"The target `{name}` has {len(classes)} classes in {rows} rows, too many to learn.")


def _is_continuous(name: str, classes: Sequence[Any], rows: int) -> bool:
    """Whether a target's values are numbers or dates, and too many to be classes."""
    if len(classes) <= 5:  # So few are classes, whatever they look like.
        return False
    values = examine(name, list(classes[:1000]), DEFAULTS).column
    if values is None or values.attribute.type == "boolean":
        return False
    seldom_repeat = len(classes) > 0.7 * rows
    if values.attribute.type == "date" or np.nansum(values.data % 1):
        return seldom_repeat or len(classes) > 10
    # Whole numbers may be marks from 0 to 20, or up to a hundred numbered classes that have twenty rows each.
    if len(classes) > max(_HIGHEST_MARK + 1, min(100, rows // 20)):
        return True
    # A truth table has a row for each class, but its classes are small numbers.
    return seldom_repeat and values.largest_size() > _HIGHEST_MARK


def _as_serial_dates(name: str, reading: Reading, options: ReadOptions) -> Reading | None:
    """The column as dates, if its name says so and its numbers are all days: a spreadsheet's, or such as 20250413."""
    column, words = reading.column, _words_of(name)
    if column is None or column.attribute.type != "number" or reading.strays or reading.notation.get("unit"):
        return None
    if _DATE_WORDS.isdisjoint((words[0], words[-1])) or words[-2:] == ["to", "date"] or _AMOUNT.search(name):
        return None
    known = column.data[~np.isnan(column.data)]
    first = spelt(float(known[0])) if len(known) else ""
    first_day = notation.serial_day(first)
    if first_day is None and len(first) != len("yyyymmdd"):
        return None
    dates, problems = read_column(Attribute(name, "date"), reading.cells, options)
    how = f"a spreadsheet's dates, so {first} is {first_day}" if first_day else f"dates, such as {first}"
    remark = f"`{name}` is read as {how}. If it holds amounts, rename it."
    return None if problems else Reading(reading.cells, dates, remark=Note(remark))


def _note_on_strays(reading: Reading, strict: bool) -> str | None:
    if not reading.strays:
        return None
    if strict or reading.ambiguous:
        raise reading.refusal()
    row, problem = next(iter(reading.strays.items()))
    others = f", as are {len(reading.strays) - 1:,} more such cells" if len(reading.strays) > 1 else ""
    return f"Row {row + 1}: {problem}. It is read as missing{others}."


def _stray_words(reading: Reading) -> list[str]:
    """The commonest cells that were read as gaps for not fitting, so that deciding can read them so too."""
    strays = reading.cells.take(list(reading.strays)).to_pylist() if reading.strays else []
    cells = Counter(spelt(cell).strip() for cell in strays)
    # A number or a date that is merely in another notation is no mark of a gap.
    words = (
        word for word, _ in cells.most_common() if not notation.decimal_mark(word) and not notation.date_order(word)
    )
    return sorted(islice(words, _MOST_STRAYS))


def _as_integers_if_counts(column: Column) -> Column:
    attribute = column.attribute
    if attribute.type == "number" and not has_measure(attribute) and not attribute.percent:
        whole_codes = all(code % 1 == 0 and abs(code) <= LARGEST_INTEGER for code in attribute.code_values)
        amounts = column.amounts()
        if whole_codes and amounts.largest_size() <= _LARGEST_COUNT and amounts.is_whole():
            return replace(column, attribute=replace(attribute, type="integer"))
    return column


def _labelled(name: str, cells: Any, options: ReadOptions, notes: list[str], others: OtherColumns | None) -> Column:
    given, positions = distinct(cells)
    attribute = Attribute(name, "text")
    labels = [read_cell(attribute, cell, options) for cell in given]
    if len(labels) <= 2 * MAX_CATEGORIES and not is_named_text(name, options):
        labels = merged(name, labels, positions, notes, others)
    return _category(name, labels, positions)


def _from_categorical(name: str, series: pd.Series, options: ReadOptions) -> Column:
    """A pandas categorical, whose labels, and their order if it has one, are its user's own."""
    labels = _labels(name, list(series.cat.categories.array), options)
    return _category(name, labels, series.cat.codes.to_numpy(), ordered=bool(series.cat.ordered))


def _labels(name: str, cells: list[Any], options: ReadOptions) -> list[Value | None]:
    """Cells as labels that keep their type if they share one. Floats that are all whole become integers."""
    cells = list(map(plain, cells))
    given = [cell for cell in cells if cell is not None]
    kind: Type = "text"
    if given and all(isinstance(cell, bool) for cell in given):
        kind = "boolean"
    elif given and all(type(cell) in (int, float) and abs(cell) < EXACTLY_WHOLE for cell in given):
        kind = "number" if any(cell % 1 for cell in given) else "integer"
    else:
        cells = [None if cell is None else spelt(cell) for cell in cells]
    return [read_cell(Attribute(name, kind), cell, options) for cell in cells]


def _category(name: str, cells: list[Any], positions: np.ndarray, ordered: bool = False) -> Column:
    """A column of labels, from each row's position among cells that may repeat or be None."""
    rows_of_cells = np.bincount(positions.astype(np.intp) + 1, minlength=len(cells) + 1)[1:].tolist()
    rows_of_labels: dict[Any, int] = {}
    for cell, rows in zip(cells, rows_of_cells):
        if cell is not None and (rows or ordered):  # An order keeps its steps, even those that no row has.
            rows_of_labels[cell] = rows_of_labels.get(cell, 0) + rows
    labels = tuple(rows_of_labels if ordered else sorted(rows_of_labels))
    kinds: dict[type, Type] = {bool: "boolean", int: "integer", float: "number"}
    kind = kinds.get(type(labels[0]), "text") if labels else "text"
    # Each table of codes ends in a gap, which the position -1 takes.
    if kind == "boolean":
        return Column(Attribute(name, kind), np.array([*cells, None], float)[positions], (False, True))
    code = {label: at for at, label in enumerate(labels)}
    codes = np.array([*(code.get(cell, np.nan) for cell in cells), np.nan])

    counts = np.array([rows_of_labels[label] for label in labels], int)
    # Where some values were seen only a few times, others will not have been seen at all.
    is_open = not ordered and (len(labels) > _MOST_LISTED or bool(is_rare(counts).any()))
    commonest = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LISTED])
    values = tuple(labels[at] for at in commonest) if is_open else labels
    return Column(Attribute(name, kind, values, open=is_open, ordered=ordered), codes.take(positions), labels)


def is_rare(counts: np.ndarray) -> np.ndarray:
    """Which of a column's values, given the rows of each, are seen once, or in under five rows and under 1% of all."""
    return counts < np.clip(counts.sum() / 100, 2, 5)


def _why_useless(column: Column, series: pd.Series) -> str:
    """Why no rule should be learned from a column. It is empty if there is no reason."""
    known = column.data[~np.isnan(column.data)] if column.attribute.optional else column.data
    if not len(known):
        return "no values"
    if series.dtype == object and isinstance(series.dropna().iloc[0], list | tuple | set | dict | np.ndarray):
        return "lists or records, where a rule needs one value"
    # One value and gaps, as in a column of ticks, still tells rows apart.
    if known.min() == known.max() and len(known) == len(column.data):
        return "the same value in every row"
    if not column.labels:
        return _IDENTIFIERS if column.attribute.type != "date" and _are_row_numbers(column.name, known) else ""
    if column.attribute.ordered:
        return ""
    if _are_identifiers(column.name, len(column.labels), len(known)):
        spaces = np.mean([str(label).count(" ") for label in column.labels[:200]])
        return "free text" if spaces >= _SPACES_IN_PROSE else _IDENTIFIERS
    return _TOO_MANY_CATEGORIES if len(column.labels) > MAX_CATEGORIES else ""


def _are_identifiers(name: str, labels: int, rows: int) -> bool:
    """Whether labels repeat too seldom to be categories."""
    if labels < _LEAST_IDENTIFIERS:
        return False
    if _named_as_id(name) and labels > 20 and labels > _DISTINCT_IN_KEYS * rows:
        return True
    return labels > (_DISTINCT_IN_SHORT_TABLES if rows < _SHORT_TABLE else 0.5) * rows


def _are_row_numbers(name: str, known: np.ndarray) -> bool:
    """Whether whole numbers only number the rows. Amounts may all differ too, but only by being far apart."""
    rows, head = len(known), known[:1000]
    if rows < _LEAST_IDENTIFIERS or (head % 1).any() or len(np.unique(head)) < 0.5 * len(head):
        return False
    if _named_as_id(name):
        return len(pd.unique(known)) > (_DISTINCT_IN_SHORT_TABLES if rows < _SHORT_TABLE else _DISTINCT_IN_KEYS) * rows
    if rows < _LEAST_RUN or _AMOUNT.search(name):
        return False
    # Of so many numbers drawn at random from a span, about rows² / (2 * span) pairs are equal (the birthday problem).
    span = known.max() - known.min() + 1
    expected_repeats = rows**2 / (2 * span)
    return rows <= span and expected_repeats > _TELLING_REPEATS and len(pd.unique(known)) == rows


def _words_of(name: str) -> list[str]:
    """The words in `loanID`, `Loan ID` or `loan_id`, in lower case. There is at least one, which may be empty."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#", name)] or [""]


def _named_as_id(name: str) -> bool:
    words = _words_of(name)
    return (
        not _ID_WORDS.isdisjoint((words[0], words[-1]))
        or words[-1] in _ID_ENDINGS
        or words in (["index"], ["row"], ["column"])
        or bool(re.fullmatch(r"(cust|customer|client|user|account|loan|member|order|case|app)id", words[-1]))
    )
