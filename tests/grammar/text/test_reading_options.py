"""The options that say how an attribute is read: parsed, printed, checked, declared and listed as edits."""

import pytest

import rulewright as rw
from rulewright.grammar.edits import edits
from rulewright.kb.rule_facts import rule_facts

TEXT = """\
attribute searches: integer from 0 optional missing (-999, "n/a") codes (-7: "no credit file", -8).
attribute rate: number percent fraction decimal ",".
attribute born: date missing (1900-01-01) dates dmy.
"""
BARE = "attribute searches: integer from 0 optional. attribute rate: number. attribute born: date."


def test_they_print_as_written():
    assert str(rw.parse(TEXT)) == TEXT


def test_declare_sets_them_and_takes_them_away():
    bare = rw.parse(BARE)
    coded = bare.declare("searches", missing=[-999, "n/a"], codes={-7: "no credit file", -8: None})
    assert coded.attributes["searches"] == rw.parse(TEXT).attributes["searches"]
    assert coded.version != bare.version
    assert [(edit.kind, edit.name) for edit in edits(bare, coded)] == [("changed", "searches")]
    assert coded.declare("searches", missing=None, codes=None) == bare
    assert "missing (-1) codes (-7)" in str(bare.declare("searches", missing=-1, codes=[-7]))


def test_they_are_facts():
    facts = rule_facts(rw.parse(TEXT))["rule_reading"]
    assert {("searches", "codes", -7, "no credit file"), ("born", "dates", "dmy", None)} < set(facts)
    assert len(facts) == 8


@pytest.mark.parametrize("word", ["missing", "codes", "percent", "points", "fraction", "decimal", "dates", "dmy"])
def test_their_words_serve_as_names(word):
    text = f"attribute {word}: number. relation {word}({word}: text, b: text). decision d {{ if {word} > 1 then 1. }}"
    assert rw.parse(str(rw.parse(text))).attributes[word].type == "number"


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ("text codes (1)", "categories within a number"),
        ("integer codes (1.5)", "whole number"),
        ("number missing (1) codes (1)", "lists the code 1 twice"),
        ('{"a"} missing ("a")', "both as a value"),
        ('number decimal ";"', '"." or ","'),
        ("text percent points", "not a number"),
        ("number dates dmy", "not a date"),
    ],
)
def test_one_that_does_not_fit_is_refused(declaration, message):
    with pytest.raises(rw.RuleError, match=message):
        rw.parse(f"attribute x: {declaration}.")
