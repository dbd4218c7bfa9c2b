"""Which row of a sheet or a text file is the header, and what its columns are called."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from rulewright.records.notation import fold

# How far down the header may be.
HEAD_ROWS = 100


def find_header(rows: Sequence[Sequence[str]], expect: Collection[str]) -> int | None:
    """The position of the row that names most of what is expected, or else of the first that spans the table."""
    filled = {at: [place for place, cell in enumerate(row) if cell.strip()] for at, row in enumerate(rows)}
    filled = {at: places for at, places in filled.items() if places}
    if not filled:
        return None
    wanted = set(map(fold, expect))
    named = {at: len(wanted.intersection(map(fold, rows[at]))) for at in filled}
    widths = Counter(map(len, filled.values()))
    width = max(widths, key=lambda size: (widths[size] * size, size))
    # One name may be missing, as it is above an index.
    spans = {
        at: len(places) >= width or len(places) + (places[0] > 0) >= max(width, 3) for at, places in filled.items()
    }
    if any(named.values()):
        return max(filled, key=lambda at: (named[at], spans[at]))
    # A header with gaps still reaches the table's last column, which a title or a row of group names seldom does.
    reach = max(places[-1] for places in filled.values() if len(places) == width)
    return next(
        at
        for at, places in filled.items()
        if spans[at] or (places[-1] >= reach and (2 * len(places) > width or places == [1]))
    )


def column_names(header: Iterable[object]) -> list[str]:
    """A distinct name for each column. A blank one is `column_3`, and the second `age` is `age_2`."""
    given = [unicodedata.normalize("NFC", "" if cell is None else str(cell)).strip() for cell in header]
    names: dict[str, None] = {}
    reserved, copies = set(given), Counter[str]()
    for position, name in enumerate(given, 1):
        stem = name or f"column_{position}"
        fresh = stem
        while fresh in names or (fresh != name and fresh in reserved):
            copies[stem] += 1
            fresh = f"{stem}_{copies[stem] + 1}"
        names[fresh] = None
    return list(names)
