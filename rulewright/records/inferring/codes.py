"""The cells of a column that are not what they look like: codes for a gap, and categories within a number."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from rulewright.errors import DataError
from rulewright.grammar.model import Attribute, Code, Value
from rulewright.grammar.values import spelt
from rulewright.records import notation
from rulewright.records.cells import listed, read_cell
from rulewright.records.column import Column
from rulewright.records.inferring.letter_case import RECURS
from rulewright.records.options import ReadOptions
from rulewright.spelling import Setting

# Nines with any last digit (96, 998, 999.9), one digit repeated (77, 8888), or the end of a 16- or 32-bit integer.
_CODE = re.compile(r"9+[0-9](\.9+)?|([1-8])\2+|3276[78]|65535|214748364[78]")
_NINES = re.compile(r"-9+[789](\.9+)?")
_MOST_CODES = 9  # as in -1 to -9
_LEAST_ROWS = 3  # Fewer may be slips.
_NEAR = 10  # The distinct amounts beside a number that show what is usual there.
_SPIKE = 5  # times the rows that is usual
_STEPS_APART = 3  # times the usual step between amounts
# Times the span of the amounts. A capped tail, such as 99999 after amounts up to 41310, is nearer.
_SPANS_APART = 2
# A number that does not look like a code must be this far off, and in this share of the rows.
_LONE_SPANS_APART, _LONE_SPIKE_SHARE = 10, 0.01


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


def with_special_codes(
    column: Column, options: ReadOptions, notes: list[str], counts: np.ndarray | None = None
) -> Column:
    """The column with the special codes that were named for it, or else with those that its numbers show.

    `counts` has the rows that each cell stands for, if that is not one.
    """
    attribute, codes = column.attribute, options.codes_of(column.name)
    if column.labels or attribute.type not in ("number", "integer"):
        if codes:
            raise DataError(
                f"Special codes are categories within a number, and `{column.name}` is not read as numbers."
            )
        return column
    if codes is None:
        if counts is None:
            values, rows = _value_counts(column.data)
        else:
            known = ~np.isnan(column.data)
            values, places = np.unique(column.data[known], return_inverse=True)
            rows = np.bincount(places, counts[known], len(values))
        found = _likely_codes(values, rows)
        codes = tuple(Code(int(value) if value.is_integer() else value) for value in sorted(found, key=abs))
        if codes:
            what = "are read as codes, not amounts" if len(codes) > 1 else "is read as a code, not an amount"
            advice = f"If that is wrong, use {Setting('codes', {column.name: []})}."
            notes.append(f"In `{column.name}`, {listed((code.value for code in codes), _MOST_CODES)} {what}. {advice}")
    if any(code.value % 1 for code in codes):
        attribute = replace(attribute, type="number")
    return replace(column, attribute=replace(attribute, codes=codes))


def _value_counts(data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct numbers in order, and the rows of each. `np.unique` gives the same, with three more copies."""
    ordered = np.sort(data)
    ordered = ordered[: ordered.searchsorted(np.nan)]  # Gaps sort last.
    is_first = np.ones(len(ordered) + 1, bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_first[1:-1])
    starts = np.flatnonzero(is_first)
    return ordered[starts[:-1]], np.diff(starts)


def _likely_codes(values: np.ndarray, rows: np.ndarray) -> list[float]:
    """Those of a column's distinct numbers, given in order with the rows that hold each, that seem to be codes.

    A code recurs, and stands apart from the amounts. A zero never is one, nor is a cap that the amounts run up to.
    """
    codes = _negative_codes(values, rows)
    if codes:
        kept = ~np.isin(values, codes)
        values, rows = values[kept], rows[kept]
    return [*codes, *_far_codes(values, rows), *(-code for code in _far_codes(-values[::-1], rows[::-1]))]


def _negative_codes(values: np.ndarray, rows: np.ndarray) -> list[float]:
    """The few negative numbers of a quantity that is otherwise never negative, or a spike such as -999 among many."""
    count = int(values.searchsorted(0))
    negatives, amounts = values[: min(count, _MOST_CODES)].tolist(), values[count:]
    if count > _MOST_CODES or not all(value in range(-9, 0) or _looks_like_a_code(value) for value in negatives):
        return _spikes_of_nines(values, rows, count)
    if not count or len(amounts) < 2 or rows[:count].sum() < _LEAST_ROWS:
        return []
    step = np.median(np.diff(amounts[:_NEAR]))
    if amounts[0] - negatives[-1] > _STEPS_APART * step:
        return negatives
    # Such as -1 beside a count of days. A short scale, such as -2 to 8, is left alone.
    is_spike = rows[:count].max() >= _SPIKE * np.median(rows[count : count + _NEAR])
    peaks_at_zero = negatives[-1] == -1 and amounts[0] == 0 and count > 2
    return negatives if is_spike and len(amounts) > 2 * _NEAR and not peaks_at_zero else []


def _spikes_of_nines(values: np.ndarray, rows: np.ndarray, count: int) -> list[float]:
    """Those of the first `count` numbers that are written as -999 is, and are far commoner than their neighbours."""
    recurring = np.flatnonzero(rows[:count] >= 2 * RECURS).tolist()
    nines = [at for at in recurring if _NINES.fullmatch(spelt(float(values[at])))]
    return [float(values[at]) for at in nines if rows[at] >= _SPIKE * np.median(rows[max(0, at - _NEAR) : at + _NEAR])]


def _far_codes(values: np.ndarray, rows: np.ndarray) -> list[float]:
    """The largest numbers, if they recur and lie far beyond all the others."""
    for count in range(min(_MOST_CODES, len(values) - 2), 0, -1):
        amounts, codes = values[:-count], values[-count:].tolist()
        # There may be codes at the other end too, and they are no part of the amounts' span.
        low_end = amounts[:-1][:_MOST_CODES].tolist()
        lowest = next((low for low in low_end if not _looks_like_a_code(low)), amounts[0])
        span = amounts[-1] - lowest
        distance = (codes[0] - amounts[-1]) / span
        if 0 in codes or distance <= _SPANS_APART or rows[-count:].sum() < _LEAST_ROWS:
            continue
        if all(map(_looks_like_a_code, codes)):
            return codes
        # Other numbers must be one spike or a run such as 9001 to 9003, and much further off.
        is_run = count == 1 or (codes[-1] - codes[0] < _MOST_CODES and not any(code % 1 for code in codes))
        is_spike = rows[-count:].sum() >= max(count * RECURS, _LONE_SPIKE_SHARE * rows.sum())
        if is_run and is_spike and len(amounts) > _NEAR and distance > _LONE_SPANS_APART:
            return codes
    return []


def _looks_like_a_code(value: float) -> bool:
    return bool(_CODE.fullmatch(spelt(abs(value))))
