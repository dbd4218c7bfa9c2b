"""Stored facts keep their meaning when a decision looks them up, and when their declaration changes."""

import pytest

import rulewright as rw

SCREEN = 'decision screen { if bad(%s) then "block". otherwise "pass". }'


@pytest.mark.parametrize(
    "rules, argument",
    [
        ("attribute account: text. bad(12345).", "account"),
        ('attribute account: integer. bad("12345").', "account"),
        ('attribute day: date. bad("2026-01-01").', "day"),
        ("attribute account: text. relation listed(n: integer). listed(1). bad(?n) if listed(?n).", "account"),
        ("attribute account: text. relation bad(n: integer). bad(1).", "trim(account)"),
    ],
)
def test_a_lookup_that_could_never_match_is_refused(rules, argument):
    with pytest.raises(rw.RuleError, match="could never hold"):
        rw.Engine(rw.parse(rules + SCREEN % argument))


def test_a_loaded_blocklist_of_numbers_does_not_let_text_through(tmp_path):
    (tmp_path / "listed.csv").write_text("account\n12345\n")
    kb = rw.KnowledgeBase()
    kb.add("attribute account: text. bad(?n) if listed(?n)." + SCREEN % "account")
    kb.load(tmp_path / "listed.csv")
    with pytest.raises(rw.RuleError, match='account is text, but "bad" holds a number'):
        rw.Engine(kb)
    kb.add("relation listed(account: text).")
    assert rw.Engine(kb).decide({"account": "12345"})["screen"] == "block"


@pytest.mark.parametrize("facts, expected", [('bad(1). bad("a").', "block"), ("relation bad(x: text).", "pass")])
def test_mixed_and_empty_relations_can_be_looked_up(facts, expected):
    engine = rw.Engine(rw.parse("attribute account: text." + facts + SCREEN % "account"))
    assert engine.decide({"account": "a"})["screen"] == expected


def test_a_relation_has_no_special_codes():
    with pytest.raises(rw.RuleError, match="no special codes"):
        rw.parse('relation fee(amount: number codes (-7: "waived")).')


def test_a_new_missing_code_reaches_stored_facts():
    kb = rw.KnowledgeBase()
    kb.add("relation fee(kind: text optional, amount: number optional).")
    kb.insert("fee", [("n/a", -999), ("late", 5)])
    with pytest.raises(rw.RuleError, match="not optional"):
        kb.add("relation fee(kind: text optional, amount: number missing (-999)).")
    kb.add('relation fee(kind: text optional missing ("N/A"), amount: number optional missing (-999)).')
    assert kb.rows("fee") == [(None, None), ("late", 5)]


def test_a_change_of_type_loses_no_spelling():
    kb = rw.KnowledgeBase()
    kb.add("relation bad(account: text).")
    kb.insert("bad", [("007",), ("12",)])
    with pytest.raises(rw.RuleError, match='"007" of "account" would become 7'):
        kb.add("relation bad(account: integer).")
    assert kb.retract("bad", account="007") == 1
    kb.add("relation bad(account: number).")
    kb.restore(1)
    assert kb.rows("bad") == [("12",)]
