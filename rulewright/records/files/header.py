"""Which row of a sheet or a text file is the header, and what its columns are called."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from rulewright.records.names import numbered
from rulewright.records.notation import fold_name, number
from rulewright.spelling import Setting

# How far down the header may be.
HEAD_ROWS = 100

# A word that is not known for a unit may be a bad cell of a real record, so it stays and is reported as one.
_UNIT = re.compile(
    r"[(\[]\D*[)\]]|(in )?(k|m|'?000 ?)?([%‰$€£¥]|eur(os?)?|usd|gbp|chf|jpy|cny|pln|inr|cad|aud|dollars|percent"
    r"|(year|yr|month|week|day|hour|hr|minute|min|second|sec|point|unit|lb)s?|count|[kmµ]?g|[kcm]?m[²³23]?|m?l|m?s|h"
    r"|[kmg]?wh?|[kh]?pa|mmhg|mm?ol|ppm|bpm|mph|ft|°[cf]?)(/\w+)?",
    re.IGNORECASE,
)
_DASHES = re.compile(r":?[-=–—]+:?")
_DIGITS_DATE = re.compile(r"\d{1,4}[./-]\d\d?[./-]\d{1,4}")


class Head(NamedTuple):
    """The top of a table: its columns' names as given, and the position of the row at which its records start."""

    names: list[str]
    first_record: int
    notes: list[str]


def read_head(rows: Sequence[Sequence[str]], expect: Collection[str], has_header: bool) -> Head | None:
    """What a table's first rows hold besides records, with a note on all that is passed over. None if it is empty."""
    filled = [at for at, row in enumerate(rows) if "".join(row).strip()]
    if not filled:
        return None
    if not has_header:
        width = max(map(len, rows))
        return Head([f"column_{place + 1}" for place in range(width)], filled[0], [])
    at = _find_header(rows, expect)
    names, notes = list(rows[at]), []
    if above := [row for row in filled if row < at and not rows[row][0].startswith("sep=")]:
        count = "1 row" if len(above) == 1 else f"{len(above)} rows"
        notes.append(f'Left out {count} above the header, starting with "{_opening(rows[above[0]])}".')
    if _looks_like_record(names, expect):
        notes.append(
            f'Took the row that starts with "{_opening(names)}" for the header, though it looks like a record. '
            f"If the table has no header, give {Setting('header', False)}."
        )
    if len(rows) > at + 1 and _is_dashes(rows[at + 1]):
        return Head(names, at + 2, [*notes, "Left out the row of dashes below the header."])
    if _is_units_row(rows[at + 1 :]):
        units = ", ".join(cell.strip() for cell in rows[at + 1] if cell.strip())
        return Head(names, at + 2, [*notes, f"Left out the row of units below the header: {units}."])
    return Head(names, at + 1, notes)


def _opening(row: Sequence[str]) -> str:
    return next(cell.strip() for cell in row if cell.strip())[:40]


def _looks_like_record(names: Sequence[str], expect: Collection[str]) -> bool:
    if set(map(fold_name, expect)).intersection(map(fold_name, names)):
        return False
    return _holds_numbers(names) or any(_DIGITS_DATE.match(name.strip()) for name in names)


def _is_dashes(row: Sequence[str]) -> bool:
    """Whether a row only underlines the header, or says that no column has a unit."""
    filled = [cell.strip() for cell in row if cell.strip()]
    return len(filled) > 1 and all(_DASHES.fullmatch(cell) for cell in filled)


def _is_units_row(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first row holds only units, of which one at least stands above a column of numbers."""
    if not rows:
        return False
    first, *below = rows
    units = {place: cell.strip() for place, cell in enumerate(first) if cell.strip() not in ("", "-")}
    if not all(map(_UNIT.fullmatch, units.values())):
        return False
    for place in units:
        cells = [row[place] for row in below if len(row) > place and row[place].strip()]
        if 2 * sum(_holds_numbers([cell]) for cell in cells) > len(cells):
            return True
    return False


def _find_header(rows: Sequence[Sequence[str]], expect: Collection[str]) -> int:
    """The position of the row that names most of what is expected, or else of the first that spans the table."""
    # For each row that is not empty, the places of its cells that are not.
    filled = {at: [place for place, cell in enumerate(row) if cell.strip()] for at, row in enumerate(rows)}
    filled = {at: places for at, places in filled.items() if places}
    first, wanted = _first_wide_row(rows, filled), set(map(fold_name, expect))

    def expected_names(at: int) -> int:
        places = [place for place in filled[at] if fold_name(rows[at][place]) in wanted] if wanted else []
        # Further down, it may be a record that happens to hold such a word.
        if at > first and places and (_holds_numbers(rows[at]) or _recurs(rows, at, places[0])):
            return 0
        return len(places)

    return max(filled, key=lambda at: (expected_names(at), at == first))


def _recurs(rows: Sequence[Sequence[str]], at: int, place: int) -> bool:
    """Whether another row has the same cell in that place."""
    return any(len(row) > place and row[place] == rows[at][place] for other, row in enumerate(rows) if other != at)


def _first_wide_row(rows: Sequence[Sequence[str]], filled: dict[int, list[int]]) -> int:
    """The first row that is as full as the table's usual one, or the row above if that is a header with gaps."""
    widths = Counter(map(len, filled.values()))
    width = max(widths, key=lambda size: (widths[size] * size, size))  # The one that accounts for most cells.
    wide = next(at for at, places in filled.items() if len(places) >= width)
    above = max((at for at in filled if at < wide), default=None)
    if above is None or _holds_numbers(rows[above]):
        return wide
    # Names may be missing, as above an index. Such a header still reaches the last column, or in a table of more than
    # three the one before it. It has a record below it, or lacks only one name.
    last_column = max(places[-1] for places in filled.values() if len(places) == width)
    if filled[above][-1] < (last_column - 1 if width > 3 else last_column):
        return wide
    lacks_one_name = width > 2 and len(filled[above]) >= width - 1
    return above if lacks_one_name or _holds_numbers(rows[wide]) else wide


def _holds_numbers(row: Sequence[str]) -> bool:
    return any(number(cell.strip(), mark, "points") is not None for cell in row for mark in ".,")


def column_names(header: Iterable[object]) -> list[str]:
    """A distinct name for each column. A blank one is `column_3`, and the second `age` is `age_2`."""
    given = [unicodedata.normalize("NFC", "" if cell is None else str(cell)).strip() for cell in header]
    names: dict[str, None] = {}
    reserved = set(given)
    # Each stem goes on from its last number, or a header of many equal names would take quadratic time.
    untried: dict[str, Iterator[str]] = {}
    for position, name in enumerate(given, 1):
        stem = name or f"column_{position}"
        if name and name not in names:
            fresh = name
        else:
            candidates = untried.setdefault(stem, numbered(stem))
            fresh = next(each for each in candidates if each not in names and each not in reserved)
        names[fresh] = None
    return list(names)
