"""Two people's edits of one text, joined line by line as diff3 does (Khanna, Kunal and Pierce, 2007)."""

from __future__ import annotations

from difflib import SequenceMatcher
from typing import NamedTuple

# None of these lines is rule text, so a clash cannot be saved until someone has settled it.
MINE, BETWEEN, THEIRS = "<<<<<<< your draft\n", "=======\n", ">>>>>>> saved meanwhile\n"


class Joined(NamedTuple):
    text: str
    clashes: int


def join_edits(base: str, mine: str, theirs: str) -> Joined:
    """`base` with the edits of both. Where they changed the same lines differently, both are kept between marks."""
    old, left, right = ([line + "\n" for line in text.removesuffix("\n").split("\n")] for text in (base, mine, theirs))
    in_left, in_right = _kept_lines(old, left), _kept_lines(old, right)
    anchors = [(at, in_left[at], in_right[at]) for at in range(len(old)) if at in in_left and at in in_right]
    joined: list[str] = []
    clashes = old_start = left_start = right_start = 0
    for old_end, left_end, right_end in [*anchors, (len(old), len(left), len(right))]:
        for was, one, two in _pieces(old[old_start:old_end], left[left_start:left_end], right[right_start:right_end]):
            if two in (was, one):
                joined += one
            elif one == was:
                joined += two
            else:
                joined += [MINE, *one, BETWEEN, *two, THEIRS]
                clashes += 1
        joined += old[old_end : old_end + 1]
        old_start, left_start, right_start = old_end + 1, left_end + 1, right_end + 1
    return Joined("".join(joined), clashes)


def _kept_lines(old: list[str], new: list[str]) -> dict[int, int]:
    """Where each line that was left alone now stands."""
    blocks = SequenceMatcher(None, old, new).get_matching_blocks()
    return {block.a + step: block.b + step for block in blocks for step in range(block.size)}


def _pieces(was: list[str], one: list[str], two: list[str]) -> list[tuple[list[str], list[str], list[str]]]:
    """A stretch that was edited: line by line if each side only rewrote lines in place, and otherwise whole."""
    in_place = len(was) == len(one) == len(two) and not any(
        line != before and line in was for side in (one, two) for line, before in zip(side, was)
    )
    return [([a], [b], [c]) for a, b, c in zip(was, one, two)] if in_place else [(was, one, two)]
