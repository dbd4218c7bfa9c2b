"""Joining two people's edits."""

import pytest

from rulewright.server.workbench.three_way import BETWEEN, MINE, THEIRS, join_edits


def lines(letters):
    return "".join({"<": MINE, "=": BETWEEN, ">": THEIRS}.get(letter, letter + "\n") for letter in letters)


@pytest.mark.parametrize(
    ("mine", "theirs", "joined"),
    [
        ("Abcde", "abcdE", "AbcdE"),
        ("aBcde", "abCde", "aBCde"),
        ("aBcde", "aBcde", "aBcde"),
        ("bcde", "abcdef", "bcdef"),
        ("aXcde", "aYcde", "a<X=Y>cde"),
        ("acde", "aYcde", "a<=Y>cde"),
        ("abcdeX", "abcdeY", "abcde<X=Y>"),
    ],
)
def test_joining(mine, theirs, joined):
    assert join_edits(lines("abcde"), lines(mine), lines(theirs)) == (lines(joined), joined.count("<"))
