"""Storing an edited copy of all the rules, and comments on versions."""

from dataclasses import replace

import pytest

import rulewright as rw

RULES = """attribute x: number.
let twice = 2 * x.
decision one first { if twice > 2 then "a". otherwise "b". }
decision two first { if x > 5 then "c". otherwise "d". }
"""


@pytest.fixture
def kb():
    with rw.KnowledgeBase() as opened:
        opened.add(replace(rw.parse(RULES), origins=(rw.Origin("one", "auto"), rw.Origin("two", "auto"))))
        yield opened


@pytest.mark.parametrize(
    ("old", "new", "learned"),
    [("x > 5", "x > 6", ["one"]), ("2 * x", "3 * x", ["two"]), ("x: number", "x: number flexible", ["one", "two"])],
)
def test_only_an_edited_decision_loses_its_origin(kb, old, new, learned):
    kb.revise(RULES.replace(old, new))
    assert kb.rulebook == rw.parse(RULES.replace(old, new))
    assert [origin.decision for origin in kb.rulebook.origins] == learned


def test_what_the_text_leaves_out_is_removed(kb):
    kb.revise(RULES[: RULES.index("decision two")])
    assert list(kb.rulebook.decisions) == [origin.decision for origin in kb.rulebook.origins] == ["one"]


def test_no_edit_makes_no_version(kb):
    kb.revise(str(kb.rulebook), comment="nothing")
    assert len(kb.versions()) == 1


def test_versions_keep_their_comments(kb):
    kb.revise(RULES.replace("x > 5", "x > 6"), comment="Stricter,\nas agreed")
    kb.restore(1, comment="Too strict")
    kb.add("attribute y: number.", comment="For later")
    assert [version.change for version in kb.versions()[1:]] == [
        'edited "two": Stricter, as agreed',
        "restored version 1: Too strict",
        "added 1 attribute: For later",
    ]
    with pytest.raises(rw.DataError, match="at most 1,000"):
        kb.restore(1, comment="x" * 1001)
