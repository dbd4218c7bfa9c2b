"""Two people's edits of one text, joined line by line as diff3 does (Khanna, Kunal and Pierce, 2007)."""

from __future__ import annotations

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

# None of these lines is rule text, so a clash cannot be saved until someone has settled it.
MINE, BETWEEN, THEIRS = "<<<<<<< your draft\n", "=======\n", ">>>>>>> saved meanwhile\n"


class Joined(NamedTuple):
    text: str
    clashes: int


class _Stretch(NamedTuple):
    """The lines between two that both sides left alone, in each of the three texts."""

    base: list[str]
    mine: list[str]
    theirs: list[str]


def join_edits(base: str, mine: str, theirs: str) -> Joined:
    """`base` with the edits of both. Where they changed the same lines differently, both are kept between marks."""
    joined: list[str] = []
    clashes = 0
    for stretch in _stretches(_lines(base), _lines(mine), _lines(theirs)):
        if stretch.theirs in (stretch.base, stretch.mine):
            joined += stretch.mine
        elif stretch.mine == stretch.base:
            joined += stretch.theirs
        else:
            joined += [MINE, *stretch.mine, BETWEEN, *stretch.theirs, THEIRS]
            clashes += 1
    return Joined("".join(joined), clashes)


def _lines(text: str) -> list[str]:
    return [line + "\n" for line in text.removesuffix("\n").split("\n")]


def _stretches(base: list[str], mine: list[str], theirs: list[str]) -> Iterator[_Stretch]:
    """The three texts, cut at each line that both sides left alone, which is a stretch of its own."""
    in_mine, in_theirs = _kept_lines(base, mine), _kept_lines(base, theirs)
    anchors = [(at, in_mine[at], in_theirs[at]) for at in range(len(base)) if at in in_mine and at in in_theirs]
    base_start = my_start = their_start = 0
    for base_end, my_end, their_end in [*anchors, (len(base), len(mine), len(theirs))]:
        yield from _split(_Stretch(base[base_start:base_end], mine[my_start:my_end], theirs[their_start:their_end]))
        anchor = base[base_end : base_end + 1]
        yield _Stretch(anchor, anchor, anchor)
        base_start, my_start, their_start = base_end + 1, my_end + 1, their_end + 1


def _kept_lines(old: list[str], new: list[str]) -> dict[int, int]:
    """Where each line that was left alone now stands."""
    blocks = SequenceMatcher(None, old, new).get_matching_blocks()
    return {block.a + step: block.b + step for block in blocks for step in range(block.size)}


def _split(stretch: _Stretch) -> list[_Stretch]:
    """Line by line if each side only rewrote lines in place, so that edits of neighbouring lines do not clash."""
    base, mine, theirs = stretch
    if not len(base) == len(mine) == len(theirs):
        return [stretch]
    has_moved_line = any(line != old and line in base for side in (mine, theirs) for line, old in zip(side, base))
    if has_moved_line:
        return [stretch]
    return [_Stretch([old], [my_line], [their_line]) for old, my_line, their_line in zip(base, mine, theirs)]
