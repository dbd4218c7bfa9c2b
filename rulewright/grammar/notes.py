"""Notes: sentences for the user, each with a kind for programs to act on."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, Self

NoteKind = Literal[
    "general",
    "cutoff",  # which classes the rules give, which no longer holds once the cut-off moves
    "read_as_labels",  # why a column that looks like numbers or dates was read as labels
    "sensitive",  # the rules use a column that looks like sex, race, religion or marital status
    "repeats",  # several rows are about one customer
    "ambiguous",  # a cell has two readings
]


class Note(str):
    """A sentence for the user, usable as any string is. Its wording may change, so programs go by its `kind`."""

    kind: NoteKind

    def __new__(cls, text: str, kind: NoteKind = "general") -> Self:
        note = super().__new__(cls, text)
        note.kind = kind
        return note


def kind_of(text: str) -> NoteKind:
    """The kind of a note. A plain string is a general one."""
    return text.kind if isinstance(text, Note) else "general"


def as_notes(texts: Iterable[str]) -> tuple[Note, ...]:
    """Notes and plain strings, all as notes."""
    return tuple(Note(text, kind_of(text)) for text in texts)
