"""The facts that each recent change added and removed, so that what is derived from them need not start again."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Sequence
from typing import Any, NamedTuple

Row = tuple[Any, ...]

QUADS = ""  # No relation has this name. Its facts are the stored quads, each as a line of N-Quads.
FOLLOWED = 10_000  # The facts of a larger change are not listed, as they would have to be read back.
MAX_ROWS = 100_000  # of the latest changes. Whoever is further behind than that reads everything again.


class Stamp(NamedTuple):
    """One state of a knowledge base, as one connection sees it."""

    others: int  # changes when another connection writes
    resets: int  # counts the times that changes were taken back
    changes: int  # counts the rows that this connection has written


class Delta(NamedTuple):
    """The net change of a relation. Equal facts count apart, so one may be removed while another remains."""

    added: list[Row]
    removed: list[Row]


class _Entry(NamedTuple):
    after: int  # `Stamp.changes` once it was made
    relation: str
    rows: Sequence[Row] | None  # each with its fact's number first; None where they were not kept
    sign: int

    @property
    def size(self) -> int:
        return 1 + len(self.rows or ())


class Feed:
    """The latest changes that were made through one connection."""

    def __init__(self) -> None:
        self._entries: deque[_Entry] = deque()
        self._size = 0
        self._forgotten = 0  # Changes up to this count are no longer held.

    def record(self, after: int, relation: str, rows: Sequence[Row] | None, sign: int = 1) -> None:
        """Note facts that were added or, with a `sign` of -1, removed. None stands for any change at all."""
        self._entries.append(entry := _Entry(after, relation, rows, sign))
        self._size += entry.size
        while self._size > MAX_ROWS:
            oldest = self._entries.popleft()
            self._size -= oldest.size
            self._forgotten = oldest.after

    def between(self, then: Stamp, now: Stamp, ids: bool) -> dict[str, Delta | None] | None:
        """As `KnowledgeBase.changes_since`."""
        if (then.others, then.resets) != (now.others, now.resets) or then.changes < self._forgotten:
            return None
        recent: dict[str, list[_Entry]] = {}
        for entry in reversed(self._entries):
            if entry.after <= then.changes:
                break
            recent.setdefault(entry.relation, []).append(entry)
        deltas = {relation: _net(entries[::-1], ids) for relation, entries in recent.items()}
        return {relation: delta for relation, delta in deltas.items() if delta != Delta([], [])}


def _net(entries: list[_Entry], ids: bool) -> Delta | None:
    counts: Counter[tuple[Row, tuple[type, ...]]] = Counter()
    for entry in entries:
        if entry.rows is None:
            return None
        for numbered in entry.rows:
            row = numbered if ids else numbered[1:]
            counts[row, tuple(map(type, row))] += entry.sign  # Without the types, Python would take true for 1.
    added, removed = ([row for row, _ in side.elements()] for side in (counts, -counts))
    return Delta(added, removed)
