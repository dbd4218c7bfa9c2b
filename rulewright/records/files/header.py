"""Which row of a sheet or a text file is the header, and what its columns are called."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from rulewright.records.names import numbered
from rulewright.records.notation import fold_name, number

# How far down the header may be.
HEAD_ROWS = 100


def find_header(rows: Sequence[Sequence[str]], expect: Collection[str]) -> int | None:
    """The position of the row that names most of what is expected, or else of the first that spans the table."""
    filled = {at: [place for place, cell in enumerate(row) if cell.strip()] for at, row in enumerate(rows)}
    filled = {at: places for at, places in filled.items() if places}
    if not filled:
        return None
    first, wanted = _first_wide_row(rows, filled), set(map(fold_name, expect))

    def named(at: int) -> int:
        places = [place for place in filled[at] if fold_name(rows[at][place]) in wanted] if wanted else []
        if at > first and places:  # It may be a record that happens to hold such a word.
            others = (row for other, row in enumerate(rows) if other != at and len(row) > places[0])
            if _holds_numbers(rows[at]) or any(row[places[0]] == rows[at][places[0]] for row in others):
                return 0
        return len(places)

    return max(filled, key=lambda at: (named(at), at == first))


def naming_line(lines: Sequence[str], expect: Collection[str]) -> str | None:
    """The first line of text that names most of what is expected, whatever separates its cells."""
    wanted = set(map(fold_name, expect))
    named = {line: len(wanted.intersection(map(fold_name, re.split('[,;\t|"]', line)))) for line in lines if wanted}
    return max(named, key=named.__getitem__) if any(named.values()) else None


def _first_wide_row(rows: Sequence[Sequence[str]], filled: dict[int, list[int]]) -> int:
    widths = Counter(map(len, filled.values()))
    width = max(widths, key=lambda size: (widths[size] * size, size))
    reach = max(places[-1] for places in filled.values() if len(places) == width)
    wide = next(at for at, places in filled.items() if len(places) >= width)
    # Names may be missing, as above an index. Such a header still reaches the last column, and has a record below it.
    above = max((at for at in filled if at < wide), default=None)
    if above is None or filled[above][-1] < reach - (width > 3) or _holds_numbers(rows[above]):
        return wide
    return above if _holds_numbers(rows[wide]) or (len(filled[above]) >= width - 1 > 1) else wide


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
